package e2e

import "testing"

func TestAViewShowsCurrentRowsThroughSchemaChanges(t *testing.T) {
	t.Parallel()
	source, sink := NewSource(t, GTIDOn), NewSink(t, ClickHouse)
	source.Script("CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 1), (2, 2); CREATE TABLE visits (v INT); INSERT INTO visits VALUES (7), (7), (7); CREATE TABLE u LIKE t")
	p := NewPipeline(t, source, sink)
	p.CatchUp()
	sink.Exec("SYSTEM STOP MERGES " + sink.Table("t"))
	sink.Exec("CREATE VIEW " + sink.Table("u_now") + " AS SELECT 'mine'")
	views := "SELECT name FROM system.tables WHERE engine = 'View' AND database = '" + parseURL(t, sink.URL()).Path[1:] + "' ORDER BY 1"
	withViews := Set("sink.view-suffix", "_now")

	source.Script("UPDATE t SET v = 9 WHERE id = 1; DELETE FROM t WHERE id = 2; DELETE FROM visits LIMIT 1")
	if job := p.CatchUp(withViews); len(job.Logged("a copy goes without its view of current rows")) != 1 {
		t.Error("the view that is in the way is not logged once")
	}
	requireReads(t, sink, "SELECT * FROM "+sink.Table("t_now"), "1,9")
	requireReads(t, sink, "SELECT count(), sum(v) FROM (SELECT * FROM "+sink.Table("visits_now")+")", "2,14")
	requireReads(t, sink, "SELECT * FROM "+sink.Table("u_now"), "mine")
	sink.Exec("SYSTEM START MERGES " + sink.Table("t"))

	job := p.Start(withViews)
	for _, c := range [][3]string{
		{"ALTER TABLE t ADD note VARCHAR(9) DEFAULT 'x' FIRST", "t_now", "x,1,9"},
		{"ALTER TABLE t MODIFY v BIGINT; UPDATE t SET v = 1 << 40", "t_now", "x,1,1099511627776"},
		{"ALTER TABLE t DROP note, RENAME COLUMN v TO w; UPDATE t SET w = 3", "t_now", "1,3"},
		{"ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (w); UPDATE t SET id = 4", "t_now", "4,3"},
		{"RENAME TABLE t TO renamed", "renamed_now", "4,3"},
	} {
		source.Script(c[0])
		Eventually(t, "the view after "+c[0], func() error { return readsAs(sink, "SELECT * FROM "+sink.Table(c[1]), c[2]) }, job)
	}
	job.Stop()
	requireReads(t, sink, views, Rows{{"renamed_now"}, {"u_now"}, {"visits_now"}}.String())

	p.CatchUp(Set("sink.view-suffix", "_v"))
	requireReads(t, sink, views, Rows{{"renamed_v"}, {"u_now"}, {"u_v"}, {"visits_v"}}.String())
	p.Command("remove", Args("--copies", "--yes")).WaitExit(0)
	requireReads(t, sink, views, "u_now")
}

func TestAViewOfAMergedTableAndOfOneThatKeepsDeletedRows(t *testing.T) {
	t.Parallel()
	sink := NewSink(t, ClickHouse)
	m := newTenants(t, sink, twoTenants)
	m.options = append(m.options, Set("sink.view-suffix", "_now"))
	m.catchUp()
	m.script("DELETE FROM $a.orders WHERE id = 2; ALTER TABLE $b.orders ADD extra INT DEFAULT 3")
	m.catchUp()
	requireReads(t, sink, "SELECT count(), sum(total), sum(extra), uniq(_source) FROM "+sink.Table("orders_now"), "3,54,6,2")

	source := NewSource(t, GTIDOn)
	createFilled(source, "t")
	f := newJobFile(t, sink, "source: {url: '"+source.URL()+"'}\ntransform: [{soft_delete: {column: deleted_at}}]\nsink: {view-suffix: _now}")
	f.catchUp()
	source.Exec("DELETE FROM t WHERE id = 0")
	f.catchUp()
	requireReads(t, sink, "SELECT * FROM "+sink.Table("t_now"), "100,0")
}

// These are the claims of docs/tasks/reading-clickhouse.md that the page doesn't show.
func TestWhatAMaterializedViewOnACopySees(t *testing.T) {
	t.Parallel()
	source, sink := NewSource(t, GTIDOn), NewSink(t, ClickHouse)
	createFilled(source, "t")
	p := NewPipeline(t, source, sink)
	p.CatchUp()
	sink.Exec("CREATE MATERIALIZED VIEW " + sink.Table("seen") + " ENGINE = MergeTree ORDER BY id AS SELECT id, v, _is_deleted FROM " + sink.Table("t"))
	seen := "SELECT groupArray((id, _is_deleted)) FROM (SELECT * FROM " + sink.Table("seen") + " ORDER BY id)"
	source.Exec("DELETE FROM t WHERE id = 0")
	p.CatchUp()
	p.Command("resync", Args("t")).WaitExit(0)
	p.CatchUp()
	requireReads(t, sink, seen, "[(0,1)]")
	source.Script("TRUNCATE t; INSERT INTO t VALUES (5, 5)")
	p.CatchUp()
	requireReads(t, sink, seen, "[(0,1),(5,0)]")

	source.Script("ALTER TABLE t DROP v")
	p.Start(StopAtLatest()).Wait()
	source.Script("INSERT INTO t VALUES (6)")
	expectEnd(t, p.Start(StopAtLatest()), 1, "seen")
	sink.Exec("DROP VIEW " + sink.Table("seen"))
	p.CatchUp()
	p.RequireEqual()
}
