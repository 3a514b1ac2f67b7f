# Merge the tables of every tenant's database, on two servers, by their names.
# A tenant that is created later is taken in with its rows.
#   MYSQL_PASSWORD=... tailrace run examples/tenants.yaml
name: tenants
sources:
  eu:
    url: mysql://cdc:${MYSQL_PASSWORD}@${EU_HOST:mysql-eu}
    tables: [tenant_*.*]
    scan.binlog.newly-added-table: {enabled: true, snapshot.enabled: true}
  us:
    url: mysql://cdc:${MYSQL_PASSWORD}@${US_HOST:mysql-us}
    tables: [tenant_*.*]
    scan.binlog.newly-added-table: {enabled: true, snapshot.enabled: true}
transform:
  - table_merge: {table_match_regex: 'tenant_\d+\.(.+)', database: saas, table: $1}
sink:
  url: clickhouse://default@${CLICKHOUSE_HOST:localhost}/saas
