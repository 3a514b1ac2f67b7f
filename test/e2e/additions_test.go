package e2e

import (
	"fmt"
	"strings"
	"testing"
)

const parts = "CREATE TABLE t (id INT PRIMARY KEY, n SMALLINT, note VARCHAR(20)); INSERT INTO t VALUES (1, 10, 'a'), (2, 20, 'b');"

// newCopies are changes at the source, of which each has t copied again, widened or swapped.
var newCopies = []string{
	"ALTER TABLE t MODIFY n INT; UPDATE t SET n = n + 1",
	"ALTER TABLE t ADD at DATETIME DEFAULT NOW(); UPDATE t SET n = n + 1",
	"ALTER TABLE t MODIFY n DOUBLE NOT NULL, DROP PRIMARY KEY, ADD PRIMARY KEY (id, note); UPDATE t SET n = n + 1",
	"CREATE TABLE _t_gho LIKE t; INSERT INTO _t_gho SELECT * FROM t; UPDATE _t_gho SET n = n + 1; RENAME TABLE t TO _t_del, _t_gho TO t; DROP TABLE _t_del",
}

// throughNewCopies checks a sink after a resync and after each of newCopies, given the sum that n then has.
func throughNewCopies(p *Pipeline, check func(sum string)) {
	p.t.Helper()
	p.Command("resync", Args("t")).WaitExit(0)
	for i, script := range append([]string{"DO 0"}, newCopies...) {
		p.Source.Script(script)
		p.CatchUp(FollowNewTables())
		p.RequireEqual()
		check(fmt.Sprint(30 + 2*i))
	}
}

func TestIndexesOfTheUsersSurviveNewCopies(t *testing.T) {
	t.Parallel()
	forEachTableSink(t, func(t *testing.T, sink Sink) {
		source := NewSource(t, GTIDOn)
		source.Script(parts)
		p := NewPipeline(t, source, sink)
		p.CatchUp()
		table, database := sink.Table("t"), databaseOfCopy(sink)
		create, list := "CREATE INDEX by_note ON "+table+" (note DESC)", map[SinkKind]string{
			ClickHouse: "SELECT COUNT(*) FROM system.data_skipping_indices WHERE database = '" + database + "' AND table = 't' AND name = 'by_note'",
			MySQL:      "SELECT COUNT(*) FROM information_schema.STATISTICS WHERE TABLE_SCHEMA = '" + database + "' AND TABLE_NAME = 't' AND INDEX_NAME = 'by_note'",
			PostgreSQL: "SELECT COUNT(*) FROM pg_indexes WHERE schemaname = '" + database + "' AND tablename = 't' AND indexdef LIKE '%note DESC%'",
			SQLite:     "SELECT COUNT(*) FROM pragma_index_list('t') WHERE name = 'by_note'",
		}[sink.Kind()]
		if sink.Kind() == ClickHouse {
			create = "ALTER TABLE " + table + " ADD INDEX by_note note TYPE bloom_filter(0.01) GRANULARITY 2"
		}
		sink.Exec(create)
		throughNewCopies(p, func(string) { requireReads(t, sink, list, "1") })

		source.Script("ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (id), DROP note")
		if job := p.CatchUp(); !strings.Contains(job.Stderr(), "an index of yours can't be made") {
			t.Error("an index was lost without a word")
		}
		p.RequireEqual()
	})
}

func TestPostgreSQLKeepsGrantsAndViews(t *testing.T) {
	t.Parallel()
	for _, withViews := range []bool{false, true} {
		source, sink := NewSource(t, GTIDOn), NewSink(t, PostgreSQL)
		source.Script(parts)
		p, reader := NewPipeline(t, source, sink), databaseOfCopy(sink)
		p.CatchUp()
		in := strings.NewReplacer("@", reader+".", "READER", reader).Replace
		sink.Exec(in("CREATE ROLE READER; GRANT SELECT ON @t TO READER; CREATE INDEX by_note ON @t (note)"))
		if withViews {
			sink.Exec(in(`CREATE VIEW @v WITH (security_barrier) AS SELECT id, n FROM @t WHERE note LIKE '_%?' IS NOT NULL; CREATE VIEW @total AS SELECT SUM(n) AS n FROM @v;
				GRANT SELECT (n) ON @total TO READER; COMMENT ON VIEW @v IS 'mine'; ALTER VIEW @v OWNER TO READER;
				CREATE MATERIALIZED VIEW @frozen AS SELECT n FROM @t; CREATE INDEX ON @frozen (n)`))
		}
		throughNewCopies(p, func(sum string) {
			requireReads(t, sink, in("SELECT has_table_privilege('READER', '@t', 'SELECT'), has_table_privilege('READER', '@t', 'INSERT')"), "true,false")
			if withViews {
				requireReads(t, sink, in("SELECT n, has_column_privilege('READER', '@total', 'n', 'SELECT'), obj_description('@v'::regclass), "+
					"(SELECT relowner::regrole::text || reloptions::text FROM pg_class WHERE oid = '@v'::regclass), "+
					"(SELECT COUNT(*) FROM pg_indexes WHERE schemaname = 'READER' AND indexname IN ('by_note', 'frozen_n_idx')) FROM @total"),
					sum+",true,mine,"+reader+"{security_barrier=true},2")
			}
		})
		requireReads(t, sink, in("SELECT COUNT(*) FROM pg_tables WHERE schemaname = 'READER'"), "1")
	}
}

func TestAViewThatIsInTheWayParksOnlyItsTable(t *testing.T) {
	t.Parallel()
	source, sink := NewSource(t, GTIDOn), NewSink(t, PostgreSQL)
	source.Script(parts + twoTables)
	p := NewPipeline(t, source, sink, Set("source.on-table-error", "park"))
	p.CatchUp()
	sink.Exec("CREATE VIEW " + sink.Table("v") + " AS SELECT note FROM " + sink.Table("t") + "; CREATE VIEW " + sink.Table("w") + " AS SELECT * FROM " + sink.Table("b"))
	source.Script("ALTER TABLE t DROP note; DROP TABLE b; INSERT INTO a VALUES (7)")
	if parked := p.CatchUp().Logged("table is still parked, so its copy is not current"); len(parked) != 1 || !strings.Contains(parked[0]["reason"], "drop the view") {
		t.Fatalf("the parked tables are %v", parked)
	}
	requireReads(t, sink, "SELECT MAX(id) FROM "+sink.Table("a"), "7")
	requireReads(t, sink, "SELECT view_name, table_name FROM information_schema.view_table_usage WHERE view_schema = '"+databaseOfCopy(sink)+"' ORDER BY 1", "v,t;w,b")
	sink.Exec("DROP VIEW " + sink.Table("v") + "; DROP TABLE " + sink.Table("b") + " CASCADE")
	p.Command("resync", Args("t")).WaitExit(0)
	p.CatchUp()
	p.RequireEqual()
}
