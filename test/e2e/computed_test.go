package e2e

import (
	"fmt"
	"testing"
)

const linesTable = `CREATE TABLE items (id INT PRIMARY KEY, price DECIMAL(10,2), qty INT, code VARCHAR(20), doc JSON);
	INSERT INTO items VALUES (1, 0.10, 3, 'ab-12', '{"size": {"w": 4}}'), (2, 19.99, 0, 'cd-7', '{"size": {"w": 5}}');`

func computingJob(t *testing.T, sink Sink, transforms string) (*Source, *jobFile) {
	source := NewSource(t, GTIDOn)
	source.Script(linesTable)
	return source, newJobFile(t, sink, fmt.Sprintf("source.url: %q\ntransform:\n%s", source.URL(), transforms))
}

func TestComputedColumnsFollowRowsAndSchemaChanges(t *testing.T) {
	t.Parallel()
	forEachTableSink(t, func(t *testing.T, sink Sink) {
		source, f := computingJob(t, sink, `
- sql: {query: "select *, cast(price * qty as varchar) as total, case when qty > 1 then upper(code) end as loud from t where qty * 2 < 100"}`)
		f.catchUp()
		requireRows(t, sink, "items", "id, total, loud", `1,0.30,AB-12;2,0.00,\N`)
		source.Script("UPDATE items SET qty = 50 WHERE id = 1; ALTER TABLE items ADD town INT DEFAULT 7, MODIFY qty BIGINT; UPDATE items SET qty = 2 WHERE id = 2")
		f.catchUp()
		requireRows(t, sink, "items", "id, total, loud, town", "2,39.98,CD-7,7")
		source.Script("ALTER TABLE items MODIFY price DECIMAL(12,3)")
		f.catchUp()
		requireRows(t, sink, "items", "total", "39.980")
		f.exits("verify", 0)
		tamper(sink, "items", "total = '1'", "id = 2")
		f.exits("verify", 3, "id=2", "in total")
	})
}

func TestARowThatCantBeComputedStopsItsTableUntilEitherCure(t *testing.T) {
	t.Parallel()
	sink := NewSink(t, SQLite)
	source, f := computingJob(t, sink, `- sql: {query: "select id, cast(qty * 10 as tinyint) as small from t"}`)
	f.catchUp()
	source.Script("UPDATE items SET qty = 13 WHERE id = 2")
	f.exits("run", 1, source.Qualified("items"), `its column small can't be computed for the row with id = "2"`, "overflows TINYINT")
	requireRows(t, sink, "items", "id, small", "1,30;2,0")

	source.Script("UPDATE items SET qty = 12 WHERE id = 2")
	f.exits("resync items", 0)
	f.catchUp()
	requireRows(t, sink, "items", "id, small", "1,30;2,120")

	source.Script("UPDATE items SET qty = 14 WHERE id = 1")
	f.exits("run", 1, `id = "1"`)
	f.replace("cast(", "try_cast(")
	f.catchUp()
	requireRows(t, sink, "items", "id, small", `1,\N;2,120`)
}

func TestSeaTunnelsOtherTransforms(t *testing.T) {
	t.Parallel()
	ForEachSink(t, func(t *testing.T, sink Sink) {
		source := NewSource(t, GTIDOn)
		source.Script(linesTable + "CREATE TABLE scratch (id INT PRIMARY KEY)")
		c := newConf(t, source, sink)
		c.transforms = `
			TableFilter { table_pattern = "scr.*", pattern_mode = EXCLUDE }
			Copy { fields { was = code } }
			Split { split_field = code, separator = "-", output_fields = [head, tail] }
			RegexExtract { source_field = code, regex_pattern = "(\\d\\d)", output_fields = [pair], default_values = [none] }
			Replace { replace_field = code, pattern = "[a-z]", replacement = "#", is_regex = true, replace_first = true }
			JsonPath { columns = [{ src_field = doc, path = "$.size.w", dest_field = width, dest_type = int }] }
			DefineSinkType { columns = [{ column = qty, type = "varchar(9)" }] }`
		c.catchUp()
		source.Script(`UPDATE items SET code = 'x', doc = '{"size": {"w": 6}}' WHERE id = 2`)
		c.catchUp()
		c.requireRows("items", "id, code, was, head, tail, pair, width + 1, LENGTH(qty)", `1,#b-12,ab-12,ab,12,12,5,1;2,#,x,x,\N,none,7,1`)
		if c.exits("verify", 0); tablesOfCopy(t, sink, "scratch") != nil {
			t.Error("the table that TableFilter leaves out is copied")
		}
	})
}

func TestAFilterMayLeaveOutAListedTableButNotAll(t *testing.T) {
	t.Parallel()
	source, sink := NewSource(t, GTIDOn), NewSink(t, SQLite)
	source.Script("CREATE TABLE kept (id INT PRIMARY KEY); CREATE TABLE scratch (id INT PRIMARY KEY); INSERT INTO kept VALUES (1)")
	listed, onlyLater := Args("--tables", "kept,scratch"), Set("transform", "[{TableFilter: {table_pattern: later}}]")
	requireRefusal(t, source.URL(), sink.URL(), []string{"filters leave out every table", source.Qualified("kept"), "correct their patterns", "--follow-new-tables"},
		listed, onlyLater)
	requireUntouched(t, sink)

	waiting := NewPipeline(t, source, NewSink(t, SQLite), onlyLater, FollowNewTables())
	waiting.CatchUp()
	source.Script("CREATE TABLE later (id INT PRIMARY KEY); INSERT INTO later VALUES (2)")
	waiting.CatchUp()
	requireRows(t, waiting.Sink, "later", "id", "2")

	NewPipeline(t, source, sink, listed, Set("transform", "[{TableFilter: {table_pattern: kept}}]")).CatchUp()
	if requireRows(t, sink, "kept", "id", "1"); tablesOfCopy(t, sink, "scratch") != nil {
		t.Error("the table that TableFilter leaves out is copied")
	}
}
