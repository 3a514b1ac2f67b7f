package seatunnel

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/job/tree"
)

func (t *Translator) translateSource(b *block) error {
	tuning := ""
	switch strings.ToLower(b.name) {
	case "mysql-cdc":
	case "postgres-cdc":
		b.move("source.publication.name", "publication.name", "debezium.publication.name")
		b.move("source.slot.name", "slot.name", "debezium.slot.name")
		b.only("debezium.slot.drop.on.stop", "run tailrace remove when you give the job up", "false")
		tuning = " decoding.plugin.name require-replica-identity-full"
	case "opengauss-cdc":
		return tree.ProblemAt(b.At, "the source Opengauss-CDC is not supported, as tailrace has never been tested against openGauss; for PostgreSQL use Postgres-CDC")
	default:
		return tree.ProblemAt(b.At, "the source %s is not supported; use MySQL-CDC or Postgres-CDC", tree.Shown(b.name))
	}
	b.move("source.url", "url", "base-url")
	b.move("source.username", "username", "user")
	b.move("source.parallelism", "parallelism")
	b.only("format", "remove it to copy the tables' own columns, or set compatible_debezium_json in a Kafka sink too", "DEFAULT")
	b.only("schema-changes.behavior", "choose changes with schema-changes.include and .exclude", "evolve")
	b.only("startup.snapshot-table-names", "run a job for each startup mode")
	for _, key := range []string{"table-operations.include", "table-operations.exclude"} {
		b.only(key, "TRUNCATE is the one table operation, so table-operations.enabled is enough")
	}
	debezium := b.takeGroup("debezium")
	b.finish(`hostname port snapshot.fetch.size incremental.parallelism connect.max-retries connection.pool.size chunk-key.*
		sample-sharding.threshold inverse-sampling.rate split.allow-sampling enable_concurrent_read catalog.*` + tuning)
	t.translateDebezium(debezium)
	return nil
}

// debeziumDataKeys start the names of Debezium's settings that select or alter data, or secure the connection.
var debeziumDataKeys = strings.Fields(`column. table.include table.exclude table.whitelist table.blacklist database.include
	database.exclude database.whitelist database.blacklist database.ssl database.initial.statements snapshot.select snapshot.include
	converters transforms message.key.columns gtid.source. schema.include schema.exclude schema.whitelist schema.blacklist
	hstore.handling interval.handling`)

func (t *Translator) translateDebezium(b *block) {
	if t.Given["source.schema-changes.enabled"] == nil {
		b.move("source.schema-changes.enabled", "include.schema.changes")
	}
	b.only("snapshot.mode", "use startup.mode", "initial")
	b.only("skipped.operations", "use the FilterRowKind transform", "none")
	b.only("decimal.handling.mode", "remove it to keep decimals exact", "precise")
	b.only("bigint.unsigned.handling.mode", "remove it to keep numbers exact", "precise")
	b.only("binary.handling.mode", "remove it to keep bytes as they are", "bytes")
	b.only("time.precision.mode", "remove it to keep times exact", "adaptive_time_microseconds")
	if f, ok := b.Take("column.include.list"); ok {
		t.translateColumnList(f, "include_fields")
	}
	if f, ok := b.Take("column.exclude.list"); ok {
		t.translateColumnList(f, "exclude_fields")
	}
	for _, f := range b.Fields {
		switch {
		case f.Key == "heartbeat.action.query":
			t.warnf("%s: %s.%s is not run, since tailrace writes to no table of the source", f.At, b.section, f.Key)
		case f.Key == "heartbeat.interval.ms" || f.Key == "provide.transaction.metadata":
			t.warnf("%s: %s.%s makes events only in the format compatible_debezium_json, so here it is ignored", f.At, b.section, f.Key)
		case slices.ContainsFunc(debeziumDataKeys, func(prefix string) bool { return strings.HasPrefix(f.Key, prefix) }):
			t.Problems.Addf(f.At, "%s.%s is not supported; use the source's own options, or a transform", b.section, tree.KeyCharacters.FindString(f.Key))
		default:
			b.ignore(f)
		}
	}
}

var plainColumn = regexp.MustCompile(`^([\pL\pN_-]+\.[\pL\pN_-]+)\.([\pL\pN_]+)$`)

// translateColumnList turns one of Debezium's column lists into a Filter for each table.
func (t *Translator) translateColumnList(f tree.Field, filterKey string) {
	var tables []string
	columns := map[string][]string{}
	for _, item := range t.strings(f) {
		m := plainColumn.FindStringSubmatch(strings.ReplaceAll(item, `\.`, "."))
		if m == nil {
			t.Problems.Addf(f.At, "debezium.%s: patterns are not supported; list db.table.column names, or use the Filter transform", f.Key)
			return
		}
		if columns[m[1]] == nil {
			tables = append(tables, m[1])
		}
		columns[m[1]] = append(columns[m[1]], m[2])
	}
	unlisted := func(table string) bool {
		_, withoutDatabase, _ := strings.Cut(table, ".") // Debezium names a PostgreSQL table by its schema alone
		return columns[table] == nil && columns[withoutDatabase] == nil
	}
	if named := t.Given["source.tables"]; filterKey == "include_fields" &&
		(named == nil || slices.ContainsFunc(t.strings(tree.Field{Key: "source.tables", At: named.At, Value: named}), unlisted)) {
		t.Problems.Addf(f.At, "debezium.%s must list columns of every table in table-names; add them, or use the Filter transform", f.Key)
	}
	for _, table := range tables {
		t.addStep("Filter", f.At,
			tree.Field{Key: "table_match_regex", At: f.At, Value: literal(regexp.QuoteMeta(table), f.At)},
			tree.Field{Key: filterKey, At: f.At, Value: literal(strings.Join(columns[table], ","), f.At)})
	}
}

func (t *Translator) translateSink(b *block) error {
	const anySink = "parallelism multi_table_sink_replica "
	b.move("sink.username", "username", "user")
	switch strings.ToLower(b.name) {
	case "jdbc":
		t.translateJdbc(b)
		b.finish(anySink + `enable_upsert is_primary_key_updated support_upsert_by_insert_only support_upsert_by_query_primary_key_exist
			use_copy_statement batch_size batch_interval_ms max_retries auto_commit create_index is_exactly_once
			xa_data_source_class_name max_commit_attempts transaction_timeout_sec connection_check_timeout_sec`)
	case "clickhouse":
		t.translateClickhouse(b)
		b.finish(anySink + "support_upsert allow_experimental_lightweight_delete sharding_key bulk_size server_time_zone")
	case "kafka":
		t.translateKafka(b)
		b.Take("semantics") // every setting gets the strongest
		b.finish(anySink + "field_delimiter")
	case "console":
		t.Given["sink.url"] = literal("console:", b.At)
		b.finish(anySink + "log.print.delay.ms")
	default:
		return tree.ProblemAt(b.At, "the sink %s is not supported; use Jdbc, Clickhouse, Kafka or Console", tree.Shown(b.name))
	}
	return nil
}

func (t *Translator) translateJdbc(b *block) {
	b.move("sink.url", "url", "base-url")
	b.Take("driver", "generate_sink_sql") // the URL and the presence of a query say the same
	for _, key := range []string{"compatible_mode", "compatibleMode", "dialect"} {
		b.only(key, "only MySQL, PostgreSQL and SQLite are written", "mysql", "postgres", "postgresql", "postgresLow", "sqlite")
	}
	address := t.Given["sink.url"]
	for _, f := range b.takeGroup("properties").Fields {
		if address == nil {
			break
		}
		separator := "?"
		if strings.Contains(address.Text, "?") {
			separator = "&"
		}
		address.Text += separator + url.QueryEscape(f.Key) + "=" + url.QueryEscape(f.Value.Text)
	}
}

func (t *Translator) translateClickhouse(b *block) {
	b.only("split_mode", "write to one server, or set cluster", "false")
	b.only("save_mode_create_template", "create the table yourself, or give order-by, partition-by and column-types under tables")
	if !slices.ContainsFunc(b.Fields, func(f tree.Field) bool { return strings.HasPrefix(f.Key, "primary_key") }) {
		t.warnf("%s: with no primary_key SeaTunnel appends every change, whereas tailrace applies it by the table's own key; "+
			"set primary_key, or use RowKindExtractor to append", b.At)
	}
	config := b.takeGroup("clickhouse.config")
	hosts, at := b.text("host")
	host, _, several := strings.Cut(hosts, ",")
	if several {
		t.warnf("%s: sink.host lists several servers, and only the first is written to", at)
	}
	ssl, sslAt := config.text("ssl")
	secure, err := tree.ParseBool(ssl)
	if ssl != "" {
		t.Problems.Add(sslAt, "clickhouse.config.ssl", err)
	}
	scheme := "clickhouse+http"
	if secure || strings.HasPrefix(host, "https://") {
		scheme = "clickhouse+https"
		config.move("sink.tls.ca-file", "sslrootcert")
		config.move("sink.tls.cert-file", "sslcert")
		config.move("sink.tls.key-file", "sslkey")
		if mode, at := config.text("sslmode"); strings.EqualFold(mode, "none") {
			t.Given["sink.tls.skip-verify"] = literal("true", at)
		}
	}
	if host != "" {
		host = strings.TrimPrefix(strings.TrimPrefix(strings.TrimSpace(host), "http://"), "https://")
		t.Given["sink.url"] = literal(scheme+"://"+host, at)
	}
	for _, f := range config.Fields {
		config.ignore(f)
	}
}
