package debezium

import (
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/job/tree"
)

// tuning starts the keys that change nothing that consumers see.
var tuning = strings.Fields(`tasks.max schema.history. database.history. max.batch.size max.queue. poll.interval.ms snapshot.fetch.size snapshot.locking.mode
	snapshot.lock.timeout.ms snapshot.delay.ms streaming.delay.ms snapshot.isolation.mode snapshot.tables.order.by.row.count min.row.count.to.stream.results
	incremental.snapshot. signal. read.only errors. retriable.restart. connect.keep.alive connect.timeout.ms database.query.timeout.ms database.tcpKeepAlive
	database.allowPublicKeyRetrieval binlog.buffer.size plugin.name status.update.interval.ms slot.max.retries slot.retry.delay.ms slot.failover xmin.fetch.interval.ms
	publication.autocreate.mode flush.lsn.source lsn.flush.mode schema.refresh.mode offset. custom.metric.tags topic.cache.size topic.creation.enable exactly.once.support
	transaction.boundary config.action.reload config.providers include.unknown.datatypes unavailable.value.placeholder extended.headers.enabled
	event.processing.failure.handling.mode event.deserialization.failure.handling.mode inconsistent.schema.handling.mode table.ignore.builtin`)

// Translate fills in the Translator's other fields.
func (t *Translator) Translate() {
	switch class, at := t.text("", keyClass); class[strings.LastIndex(class, ".")+1:] {
	case "MySqlConnector", "MariaDbConnector":
	case "PostgresConnector":
		t.isPostgres = true
	default:
		t.refuse(at, "the connector "+tree.Shown(class), "use Debezium's MySqlConnector or PostgresConnector")
		return
	}
	t.move("name", "name")
	t.translateConnection()
	t.translateTables()
	t.translateColumns()
	t.translateSnapshot()
	t.translateEvents()
	t.translateConverters()
	t.translateTransforms()
	t.translateProducer()
	t.takeAll(tuning...)
	for _, f := range t.left.Fields {
		t.refuse(f.At, tree.KeyCharacters.FindString(f.Key), "remove it if consumers don't rely on it")
	}
}

func (t *Translator) translateConnection() {
	u, port, query := url.URL{Scheme: "mysql"}, "3306", url.Values{}
	if t.isPostgres {
		database, _ := t.text("", "database.dbname")
		u.Scheme, u.Path, port = "postgres", "/"+database, "5432"
		t.set("source.slot.name", "debezium")
		t.set("source.publication.name", "dbz_publication")
		t.move("source.slot.name", "slot.name")
		t.move("source.publication.name", "publication.name")
		t.only("slot.drop.on.stop", "run tailrace remove when you give the job up", "false")
		t.move("source.tls.ca-file", "database.sslrootcert")
		t.move("source.tls.cert-file", "database.sslcert")
		t.move("source.tls.key-file", "database.sslkey")
	}
	host, at := t.text("", "database.hostname")
	port, _ = t.text(port, "database.port")
	if mode, _ := t.text("", "database.sslmode", "database.ssl.mode"); mode != "" {
		query.Set(map[bool]string{true: "sslmode", false: "sslMode"}[t.isPostgres], mode)
	}
	if u.Host, u.RawQuery = net.JoinHostPort(host, port), query.Encode(); host != "" {
		t.Given["source.url"] = literal(u.String(), at)
	}
	t.move("source.username", "database.user")
	t.move("source.password", "database.password")
	t.move("source.server-id", "database.server.id")
	t.move("source.server-time-zone", "database.connectionTimeZone", "database.serverTimezone")
	t.move("source.parallelism", "snapshot.max.threads")
}

// items are parted by the commas that no backslash comes before.
var item = regexp.MustCompile(`(?:\\.|[^,\\])+`)

func items(list string) (texts []string) {
	for _, text := range item.FindAllString(list, -1) {
		if text = strings.TrimSpace(strings.ReplaceAll(text, `\,`, ",")); text != "" {
			texts = append(texts, text)
		}
	}
	return texts
}

// patterns reads a list, each of which matches a whole name in any case.
func (t *Translator) patterns(key string, v *tree.Value) (all []*regexp.Regexp) {
	for _, text := range items(v.Text) {
		pattern, err := t.Pattern("(?i)" + text)
		if t.Problems.Add(v.At, key, err); err == nil {
			all = append(all, pattern)
		}
	}
	return all
}

// lists returns the include list and the exclude list of some things, of which at most one is not nil.
func (t *Translator) lists(things string) (included, excluded *tree.Value) {
	included, excluded = t.take(things+".include.list", things+".whitelist"), t.take(things+".exclude.list", things+".blacklist")
	if included != nil && excluded != nil {
		t.Problems.Addf(excluded.At, "%s.include.list and %[1]s.exclude.list are both given; keep one", things)
	}
	return included, excluded
}

func (t *Translator) translateTables() {
	group, option := "database", "source.database-pattern"
	if t.isPostgres {
		group, option = "schema", "source.schema-names"
		t.lists("database") // which Debezium ignores too
	}
	t.set("source.table-pattern", ".*")
	for _, level := range []struct {
		things, option string
		part           func(change.TableName) string
	}{{group, option, func(name change.TableName) string { return name.Database }}, {"table", "source.table-pattern", change.TableName.String}} {
		included, excluded := t.lists(level.things)
		if included != nil && t.patterns(level.things+".include.list", included) != nil {
			t.Given[level.option] = literal("(?i)"+strings.Join(items(included.Text), "|"), included.At)
		} else if excluded != nil {
			patterns := t.patterns(level.things+".exclude.list", excluded)
			t.Excluded = append(t.Excluded, func(name change.TableName) bool {
				return slices.ContainsFunc(patterns, func(p *regexp.Regexp) bool { return p.MatchString(level.part(name)) })
			})
		}
	}
}

var (
	lengthKey = regexp.MustCompile(`^column\.(mask\.with|truncate\.to)\.(\d{1,6})\.chars$`)
	hashKey   = regexp.MustCompile(`^column\.mask\.hash\.(v2\.)?([\w/-]+)\.with\.salt\.(.+)$`)
)

func (t *Translator) translateColumns() {
	add := func(key string, v *tree.Value, c change.Concealment, keeps bool) {
		if v != nil {
			c.Glob = key + " = " + v.Text
			t.Columns = append(t.Columns, ColumnList{c, v.At, t.patterns(key, v), keeps})
		}
	}
	included, excluded := t.lists("column")
	add("column.include.list", included, change.Concealment{How: change.Exclude}, true)
	add("column.exclude.list", excluded, change.Concealment{How: change.Exclude}, false)
	for _, f := range t.takeAll("column.mask.", "column.truncate.") {
		v := literal(t.resolved(f), f.At)
		if m := lengthKey.FindStringSubmatch(f.Key); m != nil {
			length, _ := strconv.Atoi(m[2]) // it is digits
			add(f.Key, v, change.Concealment{How: map[bool]string{true: change.Stars, false: change.Cut}[m[1] == "mask.with"], Length: length}, false)
		} else if m := hashKey.FindStringSubmatch(f.Key); m != nil && change.Digests[strings.ToUpper(m[2])] != nil {
			add("column.mask.hash", v, change.Concealment{How: change.Salted, Algorithm: strings.ToUpper(m[2]), Serialized: m[1] == "", Key: func() string { return m[3] }}, false)
		} else { // its key may hold a salt
			t.refuse(f.At, "this column.mask or column.truncate", "write column.mask.with.N.chars, column.truncate.to.N.chars, or column.mask.hash.v2.SHA-256.with.salt.SALT")
		}
	}
}

func (t *Translator) translateSnapshot() {
	const prefix = "source.scan.binlog.newly-added-table."
	t.set(prefix+"enabled", "true")
	switch mode, at := t.text("initial", "snapshot.mode"); strings.ToLower(mode) {
	case "initial", "when_needed":
	case "initial_only":
		t.Given["source.startup.mode"] = literal("snapshot", at)
		delete(t.Given, prefix+"enabled")
	case "no_data", "schema_only":
		t.Given["source.startup.mode"] = literal(map[bool]string{true: "earliest", false: "latest"}[t.isPostgres], at)
	case "never":
		t.Given["source.startup.mode"] = literal("earliest", at)
	default:
		t.refuse(at, "snapshot.mode = "+tree.Shown(mode), "write initial, when_needed, initial_only, no_data or never, and copy tables again with tailrace resync")
	}
	if v := t.take("heartbeat.action.query"); v != nil {
		t.Warnings = append(t.Warnings, fmt.Sprintf("%s: heartbeat.action.query is not run, so its table gets no events; tailrace keeps an idle slot moving by itself", v.At))
	}
}
