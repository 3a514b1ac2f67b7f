package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/crash"
)

// startAs starts each of a number of shards, or one process for 0.
func startAs(p *Pipeline, count int, options ...Option) (jobs []*Job) {
	if count == 0 {
		return []*Job{p.Start(options...)}
	}
	for i := range count {
		jobs = append(jobs, p.Start(append([]Option{Args("--shard", fmt.Sprintf("%d/%d", i, count))}, options...)...))
	}
	return jobs
}

func catchUpAs(p *Pipeline, count int) []*Job {
	jobs := startAs(p, count, StopAtLatest())
	for _, job := range jobs {
		job.WaitExit(0)
	}
	return jobs
}

// sixTables are spread over any two or three shards, in all likelihood. change writes to each.
func sixTables(source *Source) (change func()) {
	names, round := strings.Fields("a b c d e f"), 0
	createFilled(source, names...)
	return func() {
		round++
		var script strings.Builder
		for _, name := range names {
			fmt.Fprintf(&script, "INSERT INTO %s VALUES (%d, 0); UPDATE %[1]s SET v = v + 1; DELETE FROM %[1]s WHERE id = %[3]d;", name, 200+round, 198+round)
		}
		source.Script(script.String())
	}
}

func TestAnotherNumberOfShardsTakesTheTablesOver(t *testing.T) {
	t.Parallel()
	for name, newSource := range map[string]func(testing.TB) *Source{"postgres": NewPostgresSource,
		"gtid": func(t testing.TB) *Source { return NewSource(t, GTIDOn) }, "file": func(t testing.TB) *Source { return NewSource(t, GTIDOff) }} {
		kinds := map[string][]SinkKind{"gtid": {ClickHouse, Kafka, SQLite}, "file": {MySQL}, "postgres": {PostgreSQL, Kafka}}[name]
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			forEachKind(t, kinds, func(t *testing.T, sink Sink) {
				source := newSource(t)
				change := sixTables(source)
				p := NewPipeline(t, source, sink)
				p.CatchUp()
				for _, count := range []int{3, 2, 0} {
					change()
					source.Script(fmt.Sprintf("ALTER TABLE a ADD w%d INT", count) + "; ALTER TABLE a DROP COLUMN w" + fmt.Sprint(count))
					requireNoCopying(t, catchUpAs(p, count)...)
					change()
					if count > 0 { // the shards are now at different positions
						p.CatchUp(Args("--shard", fmt.Sprint("0/", count)))
					}
				}
				p.CatchUp()
				p.RequireEqual()
				p.Command("verify").WaitExit(0)
				if requireJobs(t, "0 stopped 6", p); source.Postgres != nil {
					awaitAnswer(t, source, slotsAndPublications, "1,1")
				}
			})
		})
	}
}

// Each round is killed one step later than the last, and the next start has yet another number.
func TestAHandoverSurvivesAKillAtEachStep(t *testing.T) {
	t.Parallel()
	forEachKind(t, []SinkKind{ClickHouse, Kafka}, func(t *testing.T, sink Sink) {
		source := NewSource(t, GTIDOn)
		if sink.Kind() == Kafka {
			source = NewPostgresSource(t)
		}
		change := sixTables(source)
		p := NewPipeline(t, source, sink)
		catchUpAs(p, 2)
		for step, crashed := 1, true; crashed; step++ {
			change()
			killed := p.Start(Args("--shard", "1/3"), StopAtLatest(), CrashAt(fmt.Sprint(crash.HandoverStep, ":", step)))
			if crashed = killed.Crashed(); !crashed && step < 8 {
				t.Fatalf("a handover has only %d steps", step)
			}
			change()
			requireNoCopying(t, catchUpAs(p, 2)...)
			p.RequireEqual()
		}
		if source.Postgres != nil {
			awaitAnswer(t, source, slotsAndPublications, "2,2")
		}
	})
}

func TestAHandoverWaitsForTheOldShardsAndGoesOnWithTheirBackfills(t *testing.T) {
	t.Parallel()
	source := NewSource(t, GTIDOn)
	source.Script(cascadeScript)
	writer := NewWriter(source, WriterOptions{Rows: 4000, Workers: 1, Pause: 10 * time.Millisecond})
	writer.Start()
	p := NewPipeline(t, source, NewSink(t, ClickHouse), inManyBatches()...)
	old := p.Start(Set("source.read_limit.rows_per_second", "200"))
	old.WaitLog(TableLive, "table", source.Qualified("child"))
	expectEnd(t, p.Start(shard(1)), 2, "once all the earlier processes have stopped")
	old.Kill()

	source.Exec("DELETE FROM parent")
	expectEnd(t, p.Command("check", shard(0)), 0, "handed over")
	catchUpShards(p)
	writer.Stop()
	catchUpShards(p)
	p.RequireEqual()
	expectEnd(t, p.Start(Args("--shard", "3/3")), 2, "is no shard")
}

func TestAHandoverLosesNoRequestNoTableAndNoGuard(t *testing.T) {
	t.Parallel()
	source, sink := NewSource(t, GTIDOn), NewSink(t, SQLite)
	first, second := nameIn(source, 0, "a"), nameIn(source, 1, "b")
	createFilled(source, first, second)
	p := NewPipeline(t, source, sink, Args("--tables", first+","+second))
	p.CatchUp()
	mistyped := Flag("--tables", first+",typo")
	expectEnd(t, p.Command("check", shard(0), mistyped), 2, "typo")
	expectEnd(t, p.Start(shard(0), mistyped), 2, "typo")
	requireNoCopying(t, catchUpShards(p)...)

	// The second table's new name in the sink is that of the other shard's copy, which has the stamp of the one process.
	onto := Set("transform", fmt.Sprintf("[{table_rename: {replacements_with_regex: [{replace_from: '%s', replace_to: '%s'}]}}]", second, first))
	if job := p.Start(shard(1), onto, Set("sink.data_save_mode", "DROP_DATA"), StopAtLatest()); job.Wait() == 0 || !strings.Contains(job.Stderr(), "another shard copies a table to it") {
		t.Errorf("a shard has taken another's copy:\n%s", job.Stderr())
	}

	// A job without a log serves no request while it is handed over.
	once := NewPipeline(t, source, NewSink(t, SQLite), Set("source.startup.mode", "snapshot"))
	once.Start().WaitExit(0)
	source.Script("DELETE FROM " + second)
	once.Command("resync", Args(second)).WaitExit(0)
	for _, job := range startShards(once) {
		job.WaitExit(0)
	}
	once.RequireEqual()
}

func TestRemoveTakesThePlanOfAHandoverAlong(t *testing.T) {
	t.Parallel()
	source, sink := NewSource(t, GTIDOn), NewSink(t, SQLite)
	sixTables(source)
	p := NewPipeline(t, source, sink)
	p.CatchUp()
	hasPlan := "SELECT count(*) > 0 FROM _tailrace_checkpoint WHERE job LIKE '%.handover' AND entry = 'handover'"
	for step := 1; readsAs(sink, hasPlan, "1") != nil; step++ {
		p.Start(shard(0), CrashAt(fmt.Sprint(crash.HandoverStep, ":", step))).WaitCrash()
	}
	expectEnd(t, p.Command("remove", Args("--yes")), 2, "start it once")
	StartJob(t, Args("remove", p.Name, "--to", sink.URL(), "--yes")).WaitExit(0)
	requireReads(t, sink, hasPlan, "0")
}

func TestAHandoverKeepsAMergedTableWhole(t *testing.T) {
	t.Parallel()
	forEachKind(t, []SinkKind{ClickHouse, MySQL}, func(t *testing.T, sink Sink) {
		m := newTenants(t, sink, twoTenants)
		m.catchUp()
		m.script("UPDATE $a.orders SET total = 5; ALTER TABLE $b.orders ADD extra INT DEFAULT 3")
		for i := range 2 {
			requireNoCopying(t, m.catchUp(Args("--shard", fmt.Sprint(i, "/2"))))
		}
		m.script("DELETE FROM $b.orders WHERE id = 1; TRUNCATE $a.orders")
		requireNoCopying(t, m.catchUp())
		m.verified()
	})
}

func TestAHandoverOfFilesGoesOnInTheNewShardsDirectories(t *testing.T) {
	t.Parallel()
	source, sink := NewSource(t, GTIDOn), NewSink(t, Files)
	change := sixTables(source)
	p := NewPipeline(t, source, sink)
	catchUpAs(p, 2)
	change()
	requireNoCopying(t, catchUpShards(p)...)
	change()
	catchUpShards(p)
	events := 0
	lanes, err := shardedFiles{sink.(*ChangelogSink)}.Lanes(t.Context())
	for _, lane := range lanes {
		for _, event := range lane {
			if event.Op != "" {
				events++
			}
		}
	}
	if want := 6 * (2 + 1 + 3 + 1 + 4); err != nil || events != want {
		t.Errorf("the files have %d events (%v), want %d", events, err, want)
	}
}
