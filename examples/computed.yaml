# Give each order its amount, a size and its month.
#   MYSQL_PASSWORD=... tailrace run examples/computed.yaml
name: computed
source:
  url: mysql://cdc:${MYSQL_PASSWORD}@${MYSQL_HOST:localhost}/shop
  tables: [orders]
transform:
  - sql:
      query: >
        SELECT *, price * quantity AS amount,
          CASE WHEN quantity >= 10 THEN 'bulk' ELSE 'retail' END AS size,
          FORMATDATETIME(placed_at, 'yyyy-MM') AS month
        FROM orders
sink:
  url: clickhouse://default@${CLICKHOUSE_HOST:localhost}/computed
