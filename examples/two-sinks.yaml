# Feed ClickHouse and a directory of events from one job. The events go without the customers' phone numbers.
#   MYSQL_PASSWORD=... tailrace run examples/two-sinks.yaml
name: two-sinks
source:
  url: mysql://cdc:${MYSQL_PASSWORD}@${MYSQL_HOST:localhost}/shop
sinks:
  warehouse:
    url: clickhouse://default@${CLICKHOUSE_HOST:localhost}/warehouse
  archive:
    url: file:${ARCHIVE:archive}
    transform:
      - filter: {table_match_regex: 'shop\.customers', exclude_fields: [phone]}
