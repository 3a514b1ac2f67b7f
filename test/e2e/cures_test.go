package e2e

import (
	"strings"
	"testing"
)

func TestResyncMendsACopyThatWasAlteredByHand(t *testing.T) {
	t.Parallel()
	forEachTableSink(t, func(t *testing.T, sink Sink) {
		source := NewSource(t, GTIDOn)
		source.Script(parts)
		p := NewPipeline(t, source, sink)
		p.CatchUp()
		sink.Exec("ALTER TABLE " + sink.Table("t") + " DROP COLUMN note")
		source.Script("UPDATE t SET n = 30000")
		expectEnd(t, p.Start(StopAtLatest()), 1, "run tailrace resync")
		for _, retype := range []string{"", map[SinkKind]string{ClickHouse: "MODIFY COLUMN n Nullable(Int8)", MySQL: "MODIFY n FLOAT", PostgreSQL: "ALTER n TYPE real"}[sink.Kind()]} {
			if retype != "" {
				sink.Exec("ALTER TABLE " + sink.Table("t") + " " + retype)
			}
			p.Command("resync", Args("t")).WaitExit(0)
			p.CatchUp()
			p.RequireEqual()
		}
	})
}

func TestLeavingOneOfTwoTablesOutFreesItsName(t *testing.T) {
	t.Parallel()
	forEachTableSink(t, func(t *testing.T, sink Sink) {
		first, second := NewSource(t, GTIDOn), NewSource(t, GTIDOn)
		first.Script(parts)
		second.Script(parts + "DELETE FROM t WHERE id = 1")
		p := NewPipeline(t, first, sink)
		p.CatchUp()
		expectEnd(t, p.Start(Args("--tables", "t,"+second.Qualified("t"))), 2, "leave one of them out of source.tables")
		p.Source = second
		kept := p.CatchUp().Logged("the old copy holds data that the source no longer has and the new one can't take over, so it is set aside")
		p.Compare.Tables = []string{"t"}
		if p.RequireEqual(); len(kept) != 1 {
			t.Fatal("the old copy was not set aside")
		}
		_, name, _ := strings.Cut(kept[0]["kept_as"], "t_kept_")
		requireReads(t, sink, "SELECT COUNT(*) FROM "+sink.Final("t_kept_"+name), "2")
	})
}

func TestAppendDataTakesOverAStoppedJobsTable(t *testing.T) {
	t.Parallel()
	forEachTableSink(t, func(t *testing.T, sink Sink) {
		source := NewSource(t, GTIDOn)
		source.Script("CREATE TABLE t (id INT PRIMARY KEY, b BLOB, j JSON); INSERT INTO t VALUES (1, 'a', '[1]'); CREATE TABLE log (n INT); INSERT INTO log VALUES (1)")
		keyed, appendData := Args("--tables", "t"), Set("sink.data_save_mode", "APPEND_DATA")
		p := NewPipeline(t, source, sink)
		p.Compare.Tables = []string{"t"}
		p.CatchUp()
		p.CatchUp(keyed, Set("sink.tablePrefix", "ods_"))
		source.Script("INSERT INTO t VALUES (2, 'b', NULL)")
		expectEnd(t, p.Start(keyed), 1, "APPEND_DATA")
		p.CatchUp(keyed, appendData)
		p.RequireEqual()

		p.Name += "_renamed"
		source.Script("UPDATE t SET b = 'c'")
		expectEnd(t, p.Start(keyed), 2, "APPEND_DATA")
		if sink.Kind() == ClickHouse { // a table that was taken over may spell bytes in any way
			expectEnd(t, p.Start(keyed, appendData), 2, "set sink.binary-encoding")
			p.CatchUp(keyed, appendData, Set("sink.binary-encoding", "raw"))
		} else {
			p.CatchUp(keyed, appendData)
		}
		p.RequireEqual()

		// Without a key it would double the rows, so it is neither offered nor taken.
		p.Name += "_again"
		for _, options := range [][]Option{nil, {appendData}} {
			job := p.Start(append(options, Args("--tables", "log"))...)
			if expectEnd(t, job, 2, "DROP_DATA"); strings.Contains(job.Stderr(), "APPEND_DATA") {
				t.Errorf("it offers APPEND_DATA: %s", job.Stderr())
			}
		}
	})
}

func TestAValueThatADeclaredTypeCannotHoldNamesTheOption(t *testing.T) {
	t.Parallel()
	source := NewSource(t, GTIDOn)
	source.Script("CREATE TABLE t (id INT PRIMARY KEY, n INT NOT NULL, day DATE NOT NULL); INSERT INTO t VALUES (1, 1, '2020-01-01')")
	p := NewPipeline(t, source, NewSink(t, ClickHouse))
	types := func(n, day string) Option {
		return Set("sink.tables", "[{table: t, column-types: {n: "+n+", day: "+day+"}}]")
	}
	p.CatchUp(types("Int8", "Date"))
	const cure = "another type in column-types"
	source.Script("UPDATE t SET n = 300")
	expectEnd(t, p.Start(types("Int8", "Date")), 1, cure)
	p.CatchUp(types("Int32", "Date"))
	// Enough rows to share an INSERT, in which the error must not pass for a lost connection.
	source.Script(lenient + "INSERT INTO t SELECT n + 2, n, IF(n = 199999, '1950-01-01', '2020-01-01') FROM " + numbered(200000))
	expectEnd(t, p.Start(types("Int32", "Date")), 1, cure)
	p.CatchUp(types("Int32", "Date32"))
	requireReads(t, p.Sink, "SELECT COUNT(*), MIN(day) FROM "+p.Sink.Final("t"), "200001,1950-01-01")
}

func TestAChangeThatIsNoLongerFilteredOutIsMade(t *testing.T) {
	t.Parallel()
	source := NewSource(t, GTIDOn)
	source.Script(parts)
	f, clauses := fleet{t: t, source: source}, []string{"add.column", "drop.column", "change.column", "modify.column"}
	for _, clause := range clauses {
		f.pipelines = append(f.pipelines, NewPipeline(t, source, NewSink(t, MySQL), excluding(clause)))
	}
	f.catchUp()
	f.after("ALTER TABLE t ADD extra INT DEFAULT 5; ALTER TABLE t DROP note; ALTER TABLE t RENAME COLUMN id TO part; ALTER TABLE t MODIFY n BIGINT")
	for i, p := range f.pipelines {
		if copies := p.CatchUp().Logged(TableCopying); len(copies) > 0 {
			t.Errorf("without %s, a restart copied again: %v", clauses[i], copies)
		}
		p.options, p.Compare.Tables = nil, []string{"t"}
		if v := printed[verdict](t, p, "verify", 3); v.Tables[0].State != "unverified" {
			t.Errorf("once %s is allowed, verify finds %+v", clauses[i], v)
		}
	}
	f.requireCaughtUp(1)
	f.requireCaughtUp(0)
}

func TestAJobResumesInAnotherDatabaseThanItsURLs(t *testing.T) {
	t.Parallel()
	for _, kind := range []SinkKind{ClickHouse, MySQL} {
		source, home, sink := NewSource(t, GTIDOn), NewSink(t, kind), NewSink(t, kind)
		source.Script(parts)
		f := fleet{t, source, []*Pipeline{NewPipeline(t, source, sink, Flag("--to", home.URL()), Set("sink.database", databaseOfCopy(sink)))}}
		f.requireCaughtUp(1)
		source.Script("UPDATE t SET n = 0")
		f.requireCaughtUp(0)
	}
}
