package e2e

import (
	"fmt"
	"strings"
	"testing"
)

// crawl runs the jobs again and again, killing each at the nth hit of a crash
// point, until all finish. It returns how often each sink's job was killed.
func (f fleet) crawl(point string, nth int) map[SinkKind]int {
	kills := map[SinkKind]int{}
	for len(f.pipelines) > 0 {
		var unfinished []*Pipeline
		for i, job := range f.start(StopAtLatest(), CrashAt(fmt.Sprint(point, ":", nth))) {
			if p := f.pipelines[i]; !job.Crashed() {
				job.WaitExit(0)
			} else if kills[p.Sink.Kind()]++; kills[p.Sink.Kind()] > 60 {
				f.t.Fatalf("%v gets no further", job)
			} else {
				unfinished = append(unfinished, p)
			}
		}
		f.pipelines = unfinished
	}
	return kills
}

// Every process starts in a directory of its own, so nothing but the sink carries over.
func TestKillsAtEachStepOfDDL(t *testing.T) {
	t.Parallel()
	const tables = `CREATE TABLE a (id INT PRIMARY KEY, x INT, y INT, c INT); CREATE TABLE b LIKE a; CREATE TABLE c LIKE a;
		INSERT INTO a VALUES (1, 10, 20, 30), (2, 11, 21, 31); INSERT INTO b VALUES (7, 70, 80, 90); INSERT INTO c VALUES (5, 5, 5, 5)`
	const changes = `ALTER TABLE a DROP c, ADD c INT DEFAULT 4; INSERT INTO a VALUES (3, 12, 22, 32);
		ALTER TABLE a RENAME COLUMN x TO y, RENAME COLUMN y TO x; INSERT INTO a VALUES (4, 13, 23, 33);
		RENAME TABLE a TO spare, b TO a, spare TO b; INSERT INTO a VALUES (8, 71, 81, 91);
		TRUNCATE c; INSERT INTO c VALUES (6, 6, 6, 6);
		ALTER TABLE b MODIFY id BIGINT; DELETE FROM b WHERE id = 1`
	// A restart repeats the step in doubt, so it takes a second hit to get further.
	for point, nth := range map[string]int{"intent-recorded": 1, "step-applied": 2} {
		t.Run(point, func(t *testing.T) {
			f := fleetAfter(t, GTIDOn, tables)
			f.catchUp()
			f.source.Script(changes)
			for _, job := range f.start(CrashAt(point)) {
				job.WaitCrash()
			}
			kills := f.crawl(point, nth)
			for _, kind := range SinkKinds {
				if kills[kind] < 4 {
					t.Errorf("the job for %s was killed %d times, want at least once a statement", kind, kills[kind]+1)
				}
			}
			f.requireEqual()
			f.requireNoLeftovers()
		})
	}

	// Only ClickHouse takes several statements for these steps. Some start over, so each kill has a job of its own.
	t.Run("step-half-applied", func(t *testing.T) {
		const gaps = 2 + 2 + 4 + 5
		t.Parallel()
		f := fleet{t: t, source: NewSource(t, GTIDOff)}
		f.source.Script(tables)
		for range gaps + 1 {
			f.pipelines = append(f.pipelines, NewPipeline(t, f.source, NewSink(t, ClickHouse)))
		}
		f.catchUp()
		f.source.Script(changes)
		var jobs []*Job
		for i, p := range f.pipelines {
			jobs = append(jobs, p.Start(StopAtLatest(), CrashAt(fmt.Sprint("step-half-applied:", i+1))))
		}
		for i, job := range jobs {
			if crashed := job.Crashed(); crashed != (i < gaps) {
				t.Fatalf("hit %d: crashed is %t, and the steps should have %d gaps", i+1, crashed, gaps)
			}
		}
		for i, job := range f.start(StopAtLatest()) {
			job.WaitExit(0)
			if again := job.Logged(TableCopying); len(again) > 0 {
				t.Errorf("after hit %d a table was copied again: %v", i+1, again)
			}
		}
		f.requireEqual()
		f.requireNoLeftovers()
	})
}

func TestReadersKeepTheOldCopyUntilTheNewOneIsWhole(t *testing.T) {
	f := fleetAfter(t, GTIDOn, "CREATE TABLE t (id INT PRIMARY KEY, v DECIMAL(3,1)); INSERT INTO t VALUES (1, 1.5), (2, 2.5)")
	f.catchUp()
	f.source.Script("ALTER TABLE t MODIFY v INT")
	for _, point := range []string{"admitted", "last-chunk-written"} {
		for _, job := range f.start(CrashAt(point)) {
			job.WaitCrash()
		}
		f.requireRows("t", "id, v", "1,1.5;2,2.5")
	}
	f.catchUp()
	f.requireRows("t", "id, v", "1,2;2,3")
}

// A writer that has lost the job may still have an insert on its way.
func TestClickHouseTurnsAwayALateInsert(t *testing.T) {
	t.Parallel()
	for name, statement := range map[string]string{
		"truncate": "TRUNCATE a",
		"alter":    "ALTER TABLE a DROP v, ADD v INT",
		"swap":     "RENAME TABLE a TO spare, b TO a, spare TO b",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source, sink := NewSource(t, GTIDOn), NewSink(t, ClickHouse)
			source.Script("CREATE TABLE a (id INT PRIMARY KEY, v INT); CREATE TABLE b LIKE a; INSERT INTO a VALUES (1, 1); INSERT INTO b VALUES (2, 2)")
			p := NewPipeline(t, source, sink)
			p.CatchUp()
			late := map[string]Rows{}
			for _, table := range []string{"a", "b"} {
				var err error
				if late[table], err = sink.Query("SELECT * FROM " + sink.Table(table)); err != nil {
					t.Fatal(err)
				}
			}
			source.Script(statement)
			p.CatchUp()
			if name != "swap" {
				delete(late, "b")
			}
			for table, row := range late {
				_, err := sinkClickHouse(t).Do(t.Context(), "INSERT INTO "+sink.Table(table)+" VALUES ("+row.String()+")")
				if err == nil || !strings.Contains(err.Error(), "_tailrace_floor") {
					t.Errorf("a late insert of %v into %s gave %v, want a violated floor", row, table, err)
				}
			}
			p.RequireEqual()
		})
	}
}

func TestAStepOnACopyThatWasDroppedByHandIsNoDeadEnd(t *testing.T) {
	f := fleetAfter(t, GTIDOn, `CREATE TABLE a (id INT PRIMARY KEY); CREATE TABLE b LIKE a; CREATE TABLE c LIKE a;
		INSERT INTO a VALUES (1); INSERT INTO b VALUES (2); INSERT INTO c VALUES (3)`)
	jobs := f.live()
	for table, statement := range map[string]string{"a": "TRUNCATE a", "b": "RENAME TABLE b TO d", "c": "ALTER TABLE c ADD v INT"} {
		for _, p := range f.pipelines {
			p.Sink.Exec("DROP TABLE " + p.Sink.Table(table))
		}
		f.source.Script(statement)
		f.waitEqual(jobs)
	}
}
