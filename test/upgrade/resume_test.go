//go:build upgrade

package upgrade

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
	"github.com/tailrace-cdc/tailrace/test/e2e"
)

var everySink = slices.Concat(e2e.SinkKinds, e2e.OtherSinkKinds)

const shop = `CREATE TABLE orders (id INT PRIMARY KEY, state ENUM('new', 'paid'), total DECIMAL(8,2), note VARCHAR(9) CHARSET latin1, at TIMESTAMP(3) NULL);
	INSERT INTO orders VALUES (1, 'new', 9.90, 'née', '2020-01-02 03:04:05.678'), (2, NULL, NULL, NULL, NULL);
	CREATE TABLE visits (id INT, note VARCHAR(9)); INSERT INTO visits VALUES (1, 'a'), (1, 'a'), (2, NULL);`

func pipelines(t *testing.T, source *e2e.Source, options ...e2e.Option) (all []*e2e.Pipeline) {
	for _, kind := range everySink {
		all = append(all, e2e.NewPipeline(t, source, e2e.NewSink(t, kind), options...))
	}
	return all
}

func finishAll(t *testing.T, all []*e2e.Pipeline) {
	t.Helper()
	for _, p := range all {
		finish(t, p)
		p.RequireEqual()
	}
}

func TestAHalfDoneBackfillIsFinished(t *testing.T) {
	forEachRelease(t, func(t *testing.T, old release) {
		source := e2e.NewSource(t, e2e.GTIDOn)
		source.Script(shop)
		all := pipelines(t, source, e2e.Set("source.snapshot.split.size", "100"))
		for _, p := range all {
			p.CatchUp(old.binary())
		}
		writer := e2e.NewWriter(source, e2e.WriterOptions{Rows: 3000, Workers: 1})
		for _, p := range all {
			p.Start(old.binary(), e2e.CrashAt("chunk-committed:2"), e2e.Set("source.read_limit.rows_per_second", "400")).WaitCrash()
			status := p.Command("status")
			if status.WaitExit(0); !strings.Contains(status.Stdout(), "backfilling") {
				t.Fatalf("the release left no backfill half done:\n%s", status.Stdout())
			}
		}
		writer.Start()
		writer.WaitCommits(100)
		writer.Stop()
		finishAll(t, all)
	})
}

func TestAHalfDoneSchemaChangeIsFinished(t *testing.T) {
	forEachRelease(t, func(t *testing.T, old release) {
		for _, c := range []struct{ point, statement string }{
			{"intent-recorded", "ALTER TABLE orders DROP note, ADD note INT DEFAULT 4, CHANGE total amount DECIMAL(12,2)"},
			{"step-applied", "ALTER TABLE orders DROP note, ADD note INT DEFAULT 4, CHANGE total amount DECIMAL(12,2)"},
			{"intent-recorded", "TRUNCATE orders"},
			{"intent-recorded", "CREATE TABLE later LIKE orders"},
			{"intent-recorded", "DROP TABLE visits"},
			{"step-applied:3", "RENAME TABLE visits TO spare, orders TO visits, spare TO orders"},
		} {
			t.Run(c.point+" "+strings.Fields(c.statement)[0], func(t *testing.T) {
				t.Parallel()
				source := e2e.NewSource(t, e2e.GTIDOff)
				source.Script(shop)
				all := pipelines(t, source, e2e.FollowNewTables())
				if strings.HasPrefix(c.statement, "RENAME") { // in a changelog that is a new copy, in every release
					all = slices.DeleteFunc(all, func(p *e2e.Pipeline) bool { return p.Sink.Kind() == e2e.Kafka || p.Sink.Kind() == e2e.Files })
				}
				for _, p := range all {
					p.CatchUp(old.binary())
				}
				source.Script(c.statement + "; INSERT INTO orders (id) VALUES (3)")
				for _, p := range all {
					p.Start(old.binary(), e2e.CrashAt(c.point)).WaitCrash()
				}
				finishAll(t, all)
			})
		}
	})
}

// The first release stored no foreign keys, and no defaults.
func TestCascadesFromBeforeTheUpgradeAreRepaired(t *testing.T) {
	forEachRelease(t, func(t *testing.T, old release) {
		source := e2e.NewSource(t, e2e.GTIDOn)
		source.Script(shop + `CREATE TABLE items (id INT PRIMARY KEY, parent INT DEFAULT 1, FOREIGN KEY (parent) REFERENCES orders (id) ON DELETE CASCADE);
			INSERT INTO items VALUES (1, 1), (2, 2)`)
		all := slices.DeleteFunc(pipelines(t, source), func(p *e2e.Pipeline) bool { return p.Sink.Kind() == e2e.Kafka || p.Sink.Kind() == e2e.Files })
		for _, p := range all {
			p.CatchUp(old.binary())
		}
		source.Script("DELETE FROM orders WHERE id = 1; ALTER TABLE items ADD n INT DEFAULT 3 COMMENT 'new'")
		finishAll(t, all)
		source.Script("DELETE FROM orders")
		finishAll(t, all)
	})
}

// An XA commit whose prepare a job never saw has it copy its tables again, so these have servers of their own.
func TestAPreparedXATransactionIsFinished(t *testing.T) {
	forEachRelease(t, func(t *testing.T, old release) {
		for _, mode := range e2e.GTIDModes {
			source := e2e.NewSourceOn(t, testenv.StartMySQL(t, testenv.MySQLOptions{GTID: mode == e2e.GTIDOn}))
			source.Script(shop)
			all := pipelines(t, source)
			for _, script := range []string{"DO 0", `XA START 'x'; UPDATE orders SET state = 'paid'; INSERT INTO visits VALUES (1, 'a');
				XA END 'x'; XA PREPARE 'x'; INSERT INTO visits VALUES (3, 'after')`} {
				source.Script(script)
				for _, p := range all {
					p.CatchUp(old.binary())
				}
			}
			source.Script("XA COMMIT 'x'")
			finishAll(t, all)
		}
	})
}

// everyTransform has a step of each kind, and leaves an audit trail of visits in the sink.
const everyTransform = `[
	{filter: {table_match_regex: '.*\.orders', exclude_fields: [note]}},
	{sql: {table_match_regex: '.*\.orders', query: "SELECT * FROM orders WHERE id < 100"}},
	{field_mapper: {table_match_regex: '.*\.orders', field_mapper: {id: id, state: state, total: amount}}},
	{field_rename: {table_match_regex: '.*\.orders', replacements_with_regex: [{replace_from: '^st', replace_to: St, is_regex: true}],
		specific: [{field_name: amount, target_name: due}]}},
	{filter: {table_match_regex: '.*\.visits', include_fields: [id]}},
	{filter_row_kind: {table_match_regex: '.*\.visits', exclude_kinds: [UPDATE_BEFORE]}},
	{row_kind_extractor: {table_match_regex: '.*\.visits', transform_type: FULL}},
	{metadata: {BinlogPos: pos}},
	{table_rename: {prefix: ods_}}]`

func TestTransformsAndTableOptionsCopyNothingAgain(t *testing.T) {
	forEachRelease(t, func(t *testing.T, old release) {
		source := e2e.NewSource(t, e2e.GTIDOn)
		source.Script(shop)
		var all []*e2e.Pipeline
		for _, kind := range everySink {
			options := []e2e.Option{e2e.Set("transform", everyTransform), e2e.Set("source.server-time-zone", "Asia/Tokyo")}
			if kind == e2e.ClickHouse {
				options = append(options, e2e.Set("sink.tables", "[{table: orders, order-by: [id], partition-by: 'intDiv(id, 10)', column-types: {State: Nullable(String)}}]"))
			}
			all = append(all, e2e.NewPipeline(t, source, e2e.NewSink(t, kind), options...))
		}
		for _, script := range []string{"DO 0", "DELETE FROM visits WHERE id = 2; ALTER TABLE orders RENAME COLUMN note TO remark"} {
			source.Script(script)
			for _, p := range all {
				p.CatchUp(old.binary())
			}
		}
		source.Script("INSERT INTO visits VALUES (7, 'b'); INSERT INTO orders (id, remark) VALUES (3, 'secret'), (100, 'secret')")
		for _, p := range all {
			finish(t, p)
			if changelog, is := p.Sink.(*e2e.ChangelogSink); is {
				if events, err := json.Marshal(changelog.Events()); err != nil || !strings.Contains(string(events), "orders") || strings.Contains(string(events), "secret") {
					t.Errorf("want orders without the excluded column, got %s and %v", events, err)
				}
				continue
			}
			if got := read(t, p.Sink, "SELECT id, row_kind FROM "+p.Sink.Final("ods_visits")+" ORDER BY 1, 2"); got != "1,INSERT;1,INSERT;2,DELETE;2,INSERT;7,INSERT" {
				t.Errorf("%s: the trail holds %s", p.Sink.Kind(), got)
			}
			if got := read(t, p.Sink, "SELECT * FROM "+p.Sink.Final("ods_orders")); strings.Contains(got, "secret") || strings.Count(got, ";") != 2 {
				t.Errorf("%s: the copy holds %s", p.Sink.Kind(), got)
			}
		}
	})
}

func TestPendingStepsOnATableOfTheUsersAreFinished(t *testing.T) {
	forEachRelease(t, func(t *testing.T, old release) {
		source, sink := e2e.NewSource(t, e2e.GTIDOn), e2e.NewSink(t, e2e.MySQL)
		source.Script("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
		sink.Create()
		sink.Exec("CREATE TABLE " + sink.Table("t") + " (id BIGINT PRIMARY KEY); INSERT INTO " + sink.Table("t") + " VALUES (8), (9)")
		p := e2e.NewPipeline(t, source, sink, e2e.Set("sink.data_save_mode", "CUSTOM_PROCESSING"), e2e.Set("sink.custom_sql", "DELETE FROM ${table_name} WHERE id = 9"))
		p.Start(old.binary(), e2e.CrashAt("intent-recorded")).WaitCrash()
		finish(t, p)
		if got := read(t, sink, "SELECT id FROM "+sink.Table("t")+" ORDER BY 1"); got != "1;8" {
			t.Errorf("the table holds %s", got)
		}
	})
}

func TestAPipeCarriesOnFromItsStateFile(t *testing.T) {
	forEachRelease(t, func(t *testing.T, old release) {
		for _, to := range []string{"stdout:", "console:"} {
			source := e2e.NewSource(t, e2e.GTIDOn)
			source.Script("CREATE TABLE t (id INT PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1, 'earlier')")
			run := e2e.Args("run", "--from", source.URL(), "--to", to, "--state", filepath.Join(t.TempDir(), "state"))
			e2e.StartJob(t, run, e2e.StopAtLatest(), old.binary()).WaitExit(0)
			source.Exec("INSERT INTO t VALUES (2, 'later')")
			job := e2e.StartJob(t, run, e2e.StopAtLatest())
			if job.WaitExit(0); strings.Contains(job.Stdout(), "earlier") || !strings.Contains(job.Stdout(), "later") {
				t.Errorf("%s printed %s", to, job.Stdout())
			}
		}
	})
}

func TestTodaysStandbyTakesOverFromARelease(t *testing.T) {
	forEachRelease(t, func(t *testing.T, old release) {
		source := e2e.NewSource(t, e2e.GTIDOn)
		source.Script(shop)
		p := e2e.NewPipeline(t, source, e2e.NewSink(t, e2e.MySQL))
		p.Name = ""
		first := p.Start(old.binary())
		first.WaitLog(e2e.AllLive)
		second := p.Start()
		second.WaitLog(e2e.Standby)
		source.Exec("DELETE FROM visits")
		p.WaitEqual(first)
		first.Kill()
		source.Exec("DELETE FROM orders")
		p.WaitEqual(second)
		if copies := second.Logged(e2e.TableCopying); len(copies) > 0 {
			t.Errorf("the standby copied tables again: %v", copies)
		}
	})
}
