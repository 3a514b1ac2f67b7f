package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

const (
	card      = "4111-SECRET"
	customers = "CREATE TABLE customers (id INT PRIMARY KEY, card VARCHAR(20), name VARCHAR(20)); INSERT INTO customers VALUES (1, '" + card + "', 'Ann');"
)

func withoutCard() Option {
	return Set("transform", `[{filter: {table_match_regex: '\w+\.customers', exclude_fields: [card]}}]`)
}

// contentsOf spells all that a SQLite sink or a changelog holds, the checkpoint and the shadows included.
func contentsOf(t *testing.T, sink Sink) string {
	t.Helper()
	if changelog, is := sink.(*ChangelogSink); is {
		text, err := json.Marshal(changelog.Events())
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	var all strings.Builder
	for _, table := range tablesOfCopy(t, sink, "") {
		fmt.Fprintf(&all, "%s: %s\n", table, mustRead(t, sink, "SELECT * FROM "+sink.Table(table)))
	}
	return all.String()
}

func requireNoCard(t *testing.T, sink Sink, jobs ...*Job) {
	t.Helper()
	text := contentsOf(t, sink)
	for _, job := range jobs {
		text += job.Stderr()
	}
	if strings.Contains(text, card) || strings.Contains(text, base64.StdEncoding.EncodeToString([]byte(card[:9]))) {
		t.Fatalf("the card has left:\n%s", text)
	}
}

func TestAnExcludedColumnStaysOut(t *testing.T) {
	t.Parallel()
	const fill = "INSERT INTO %s SELECT * FROM customers"
	for name, c := range map[string]struct {
		// The job catches up after each script. Then the table must hold Ann and Bob.
		scripts []string
		table   string
	}{
		"renamed table":           {[]string{"RENAME TABLE customers TO clients", "ALTER TABLE clients RENAME TO people"}, "people"},
		"renamed out and back":    {[]string{"RENAME TABLE customers TO unselected", "RENAME TABLE unselected TO clients"}, "clients"},
		"renamed twice":           {[]string{"ALTER TABLE customers RENAME COLUMN card TO a", "ALTER TABLE customers ADD card VARCHAR(20); UPDATE customers SET card = a", "ALTER TABLE customers RENAME COLUMN card TO b"}, "customers"},
		"renamed with its table":  {[]string{"ALTER TABLE customers RENAME COLUMN card TO pan, RENAME TO clients"}, "clients"},
		"swapped with its backup": {[]string{"CREATE TABLE backup AS SELECT * FROM customers", "RENAME TABLE customers TO x, backup TO customers, x TO backup"}, "backup"},
		"gh-ost": {[]string{
			"ALTER TABLE customers RENAME COLUMN card TO pan; CREATE TABLE _customers_gho LIKE customers; " + fmt.Sprintf(fill, "_customers_gho"),
			"ALTER TABLE _customers_gho RENAME COLUMN pan TO number", "RENAME TABLE customers TO _customers_del, _customers_gho TO customers"}, "customers"},
		"pt-online-schema-change": {[]string{
			"CREATE TABLE __customers_new (id INT PRIMARY KEY, card VARCHAR(20)); ALTER TABLE __customers_new ADD name VARCHAR(20); " + fmt.Sprintf(fill, "__customers_new"),
			"RENAME TABLE customers TO _customers_old, __customers_new TO customers"}, "customers"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source := NewSource(t, GTIDOn)
			source.Script(customers + "CREATE TABLE decks (id INT PRIMARY KEY, card VARCHAR(20)); INSERT INTO decks VALUES (1, 'ace')")
			options := []Option{withoutCard(), FollowNewTables(), Args("--tables", "*,!unselected")}
			tables, files := NewPipeline(t, source, NewSink(t, SQLite), options...), NewPipeline(t, source, NewSink(t, Files), options...)
			for _, script := range append(append([]string{"DO 0"}, c.scripts...), "INSERT INTO "+c.table+" (id, name) VALUES (2, 'Bob')") {
				source.Script(script)
				requireNoCard(t, tables.Sink, tables.CatchUp())
				requireNoCard(t, files.Sink, files.CatchUp())
			}
			// Neither a new copy nor other transforms forget what is excluded.
			more := Set("transform", `[{metadata: {Table: origin}}, {filter: {table_match_regex: '\w+\.customers', exclude_fields: [card]}}]`)
			requireNoCard(t, tables.Sink, tables.CatchUp(more))
			requireReads(t, tables.Sink, "SELECT * FROM "+c.table, fmt.Sprintf("1,Ann,%s;2,Bob,%[1]s", c.table))
			requireReads(t, tables.Sink, "SELECT card FROM decks", "ace")
			printed[verdict](t, tables, "verify", 0, more)
		})
	}
}

// Each case is a list of scripts, and the job catches up after each. It takes in new tables only at a start.
func TestAnExcludedColumnStaysOutOfBackupsAndSuccessors(t *testing.T) {
	t.Parallel()
	const rename = "ALTER TABLE customers RENAME COLUMN card TO pan, ADD card INT; "
	like := func(name string) string {
		return fmt.Sprintf("CREATE TABLE %s LIKE customers; INSERT INTO %[1]s SELECT * FROM customers; ", name)
	}
	for name, c := range map[string]struct {
		scripts []string
		table   string
	}{
		"successor":         {[]string{rename, like("n") + "DROP TABLE customers; RENAME TABLE n TO customers"}, "customers"},
		"altered backup":    {[]string{like("bak") + "ALTER TABLE bak CHANGE card pan VARCHAR(20), ADD card INT"}, "bak"},
		"of a renamed":      {[]string{rename, "RENAME TABLE customers TO c2", "CREATE TABLE bak AS SELECT * FROM c2"}, "bak"},
		"of a dropped":      {[]string{rename, "CREATE TABLE bak AS SELECT * FROM customers; DROP TABLE customers"}, "bak"},
		"by a statement":    {[]string{"SET binlog_format = MIXED; CREATE TABLE bak AS SELECT * FROM customers"}, "bak"},
		"unlogged":          {[]string{"SET sql_log_bin = 0; " + like("bak")}, "bak"},
		"if not exists":     {[]string{strings.Replace(like("bak"), "TABLE", "TABLE IF NOT EXISTS", 1) + "ALTER TABLE bak RENAME COLUMN name TO title"}, "bak"},
		"through each name": {[]string{rename, "RENAME TABLE customers TO c1", "RENAME TABLE c1 TO c2", "RENAME TABLE c2 TO c3", "RENAME TABLE c3 TO c4"}, "c4"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source := NewSource(t, GTIDOff)
			source.Script(customers)
			p := NewPipeline(t, source, NewSink(t, SQLite), withoutCard())
			for _, script := range append([]string{"DO 0"}, c.scripts...) {
				source.Script(script)
				requireNoCard(t, p.Sink, p.CatchUp())
			}
			requireReads(t, p.Sink, "SELECT * FROM "+c.table, "1,Ann")
		})
	}
}

func TestAnExcludedColumnStaysOutOfOtherShards(t *testing.T) {
	t.Parallel()
	source := NewSource(t, GTIDOff)
	source.Script(customers)
	p := NewPipeline(t, source, NewSink(t, SQLite), withoutCard(), FollowNewTables())
	// Of so many names, some are the other shard's.
	scripts := []string{"DO 0", "", "ALTER TABLE customers RENAME COLUMN card TO pan, ADD card INT; RENAME TABLE customers TO c0"}
	for i := range 4 {
		scripts[1] += fmt.Sprintf("CREATE TABLE a%d AS SELECT * FROM customers; CREATE TABLE b%[1]d LIKE customers; INSERT INTO b%[1]d SELECT * FROM customers;", i)
		scripts = append(scripts, fmt.Sprintf("RENAME TABLE c%d TO c%d", i, i+1))
	}
	for _, script := range scripts {
		source.Script(script)
		requireNoCard(t, p.Sink, p.CatchUp(Args("--shard", "0/2")), p.CatchUp(Args("--shard", "1/2")))
	}
	for _, table := range []string{"a0", "a1", "a2", "a3", "b0", "b1", "b2", "b3", "c4"} {
		requireReads(t, p.Sink, "SELECT * FROM "+table, "1,Ann")
	}
}

func TestEveryKindOfRestrictionFollowsARename(t *testing.T) {
	t.Parallel()
	source := NewSource(t, GTIDOff)
	source.Script(customers)
	var all []*Pipeline
	for _, step := range []string{"filter: {include_fields: [id, name]", "field_mapper: {field_mapper: {id: id}", "sql: {query: 'SELECT id FROM t'", "sql: {query: 'SELECT * FROM t WHERE id > 1'"} {
		all = append(all, NewPipeline(t, source, NewSink(t, SQLite), Set("transform", "[{"+step+`, table_match_regex: '\w+\.customers'}}]`)))
	}
	for _, script := range []string{"DO 0", "RENAME TABLE customers TO clients; UPDATE clients SET name = 'Anne'"} {
		source.Script(script)
		for _, p := range all {
			requireNoCard(t, p.Sink, p.CatchUp())
		}
	}
	// The cure for a table that should not take another's transforms.
	all[0].CatchUp(Set("transform", `[{filter: {include_fields: [id, name], table_match_regex: '\w+\.customers'}}, {filter: {include_fields: [id, card], table_match_regex: '\w+\.clients'}}]`))
	requireReads(t, all[0].Sink, "SELECT * FROM clients", "1,"+card)
}

func TestARenameThatNoStatementShowsStopsTheTable(t *testing.T) {
	t.Parallel()
	source := NewSource(t, GTIDOn)
	source.Script(customers)
	p := NewPipeline(t, source, NewSink(t, SQLite), withoutCard(), Args("--tables", "customers"))
	p.CatchUp()
	source.Script(`CREATE TABLE next LIKE customers; INSERT INTO next SELECT * FROM customers; ALTER TABLE next RENAME COLUMN card TO pan, ADD card VARCHAR(20);
		RENAME TABLE customers TO old, next TO customers`)
	job := p.Start(StopAtLatest())
	expectEnd(t, job, 1, "add it to exclude_fields")
	requireNoCard(t, p.Sink, job, p.CatchUp(Set("transform", "[{filter: {exclude_fields: [card, pan]}}]")))
	requireReads(t, p.Sink, "SELECT * FROM customers", "1,Ann")
}

func TestAWorkingTableThatIsThereAtTheStartLosesTheColumnToo(t *testing.T) {
	t.Parallel()
	source := NewSource(t, GTIDOn)
	source.Script(customers + "CREATE TABLE _customers_gho AS SELECT * FROM customers; CREATE TABLE _customers_new AS SELECT id, card AS pan FROM customers")
	p := NewPipeline(t, source, NewSink(t, SQLite), withoutCard())
	expectEnd(t, p.Start(), 2, "leave this table out of source.tables")
	requireNoCard(t, p.Sink, p.CatchUp(Args("--tables", "*,!_customers_new")))
	requireReads(t, p.Sink, "SELECT * FROM _customers_gho", "1,Ann")
}

func TestChunkBoundsHoldNoExcludedKey(t *testing.T) {
	t.Parallel()
	source := NewSource(t, GTIDOn)
	source.Script("CREATE TABLE customers (card VARCHAR(20) PRIMARY KEY, id INT NOT NULL UNIQUE); INSERT INTO customers SELECT CONCAT('" + card + "', n), n FROM " + numbered(500))
	p := NewPipeline(t, source, NewSink(t, SQLite), withoutCard(), Set("source.snapshot.split.size", "50"))
	job := p.Start(CrashAt("chunk-committed"), Set("source.read_limit.rows_per_second", "100"))
	job.WaitCrash()
	if !strings.Contains(contentsOf(t, p.Sink), `"after"`) {
		t.Fatal("the checkpoint holds no bound")
	}
	requireNoCard(t, p.Sink, job)
	p.CatchUp()
	requireReads(t, p.Sink, "SELECT COUNT(*), SUM(id) FROM customers", "500,124750")
}

func TestPatternsThatMatchNothing(t *testing.T) {
	t.Parallel()
	source := NewSource(t, GTIDOn)
	source.Script(customers)
	p := NewPipeline(t, source, NewSink(t, SQLite))
	filter := func(pattern string) Option {
		return Set("transform", "[{filter: {table_match_regex: '"+pattern+"', exclude_fields: [card]}}]")
	}
	cured := source.Database + `\.customers`
	for _, pattern := range []string{"customers", "cust[a-z]+", `\w+\.orders|customers`} {
		expectEnd(t, p.Start(filter(pattern)), 2, "lacks the database")
	}
	for _, pattern := range []string{"customers", "^customers", "Customers", "(?i)^customers$", source.Database + `\.Customers`} {
		printed[report](t, p, "check", 2, filter(pattern)).require(t, true, "write '"+cured+"'")
	}
	for _, idle := range []Option{filter(`\w+\.custmers`), filter(`\w+\.(customers|custmers)`), filter(cured + `|\w+\.gone`), Set("sink.columns-as-text", "custmers.id"),
		Set("transform", "[{filter: {table_transform: [{table_path: shop.customers, exclude_fields: [card]}]}}]")} {
		printed[report](t, p, "check", 0, idle).require(t, false, "matches none of the job's tables")
		printed[report](t, p, "check", 2, idle, Args("--strict")).require(t, true, "matches none of the job's tables")
		expectEnd(t, p.Start(idle, Args("--strict")), 2, "--strict")
	}
	expectEnd(t, p.Start(Args("--strict"), Set("sink.schema", "unused")), 2, "sink.schema is ignored")
	requireUntouched(t, p.Sink)
	requireNoCard(t, p.Sink, p.CatchUp(filter(cured), Args("--strict")))

	// A table that comes later shows the same mistake.
	later := NewPipeline(t, source, NewSink(t, SQLite), filter("clients"), FollowNewTables(), Args("--tables", "cl*"))
	job := later.Start()
	job.WaitLog(Following)
	source.Script("CREATE TABLE clients (n INT, card TEXT); INSERT INTO clients VALUES (1, '" + card + "')")
	expectEnd(t, job, 1, "lacks the database")
	requireNoCard(t, later.Sink, job)
}

func TestCustomSQLTakesAnyTablesName(t *testing.T) {
	t.Parallel()
	forEachTableSink(t, func(t *testing.T, sink Sink) {
		const hostile = "x'); DROP TABLE canary; -- \\' \"q"
		source := NewSource(t, GTIDOn)
		source.Exec("CREATE TABLE " + quote(hostile) + " (id INT PRIMARY KEY)")
		sink.Create()
		sink.Exec("CREATE TABLE " + sink.Table("canary") + " (name TEXT)" + map[SinkKind]string{ClickHouse: " ENGINE = Log"}[sink.Kind()])
		NewPipeline(t, source, sink, Set("sink.data_save_mode", "CUSTOM_PROCESSING"), Set("sink.custom_sql", "INSERT INTO "+sink.Table("canary")+
			" SELECT '${table_name}' FROM (SELECT COUNT(*) AS n FROM "+strings.TrimRight(sink.Table(""), "`\"")+"${table_name}) counted")).CatchUp()
		requireReads(t, sink, "SELECT name FROM "+sink.Table("canary"), hostile)
	})
}
