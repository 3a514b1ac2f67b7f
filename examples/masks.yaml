# Copy a shop without its personal data. Orders can still be joined to customers by e-mail address.
#   MYSQL_PASSWORD=... MASK_KEY=... tailrace run examples/masks.yaml
name: masks
source:
  url: mysql://cdc:${MYSQL_PASSWORD}@${MYSQL_HOST:localhost}/shop
  columns.exclude: [customers.password_hash]
transform:
  - mask:
      columns: {"*.email": hash, customers.phone: last4}
      key: ${MASK_KEY}
sink:
  url: clickhouse://default@${CLICKHOUSE_HOST:localhost}/masked
