# Keep the orders that the shop deletes, each with the time of its deletion.
#   MYSQL_PASSWORD=... tailrace run examples/soft-delete.yaml
name: soft-delete
source:
  url: mysql://cdc:${MYSQL_PASSWORD}@${MYSQL_HOST:localhost}/shop
  tables: [orders]
transform:
  - soft_delete: {column: deleted_at}
sink:
  url: clickhouse://default@${CLICKHOUSE_HOST:localhost}/history
