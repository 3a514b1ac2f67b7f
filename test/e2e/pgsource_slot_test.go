package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

const oneTable = "CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t SELECT i, 0 FROM generate_series(1, 3) i;"

func postgresAfter(t *testing.T, kind SinkKind, script string, options ...Option) *Pipeline {
	t.Helper()
	source := NewPostgresSource(t)
	source.Script(script)
	return NewPipeline(t, source, NewSink(t, kind), options...)
}

// ownPostgres is postgresAfter on a server that the test may restart.
func ownPostgres(t *testing.T, options testenv.PostgresOptions) (*testenv.Postgres, *Pipeline) {
	t.Helper()
	options.Logical = true
	server := testenv.StartPostgresWith(t, options)
	source := NewPostgresSourceOn(t, server)
	source.DB.SetMaxIdleConns(0)
	source.Script(oneTable)
	return server, NewPipeline(t, source, NewSink(t, SQLite))
}

func asSuperuser(t *testing.T, source *Source, script string) {
	t.Helper()
	if err := source.Postgres.RunScript("postgres", source.Database, script); err != nil {
		t.Fatal(err)
	}
}

func awaitAnswer(t *testing.T, source *Source, query, want string, jobs ...*Job) {
	t.Helper()
	Eventually(t, query+" to give "+want, func() error {
		if got := source.Query(query).String(); got != want {
			return fmt.Errorf("it gives %s", got)
		}
		return nil
	}, jobs...)
}

const slotsAndPublications = "SELECT (SELECT count(*) FROM pg_replication_slots WHERE database = current_database()), (SELECT count(*) FROM pg_publication)"

func slotOf(p *Pipeline) string { return "tailrace_" + p.Name }

// requireGap expects the job to stop for a cause, and resync --all to cure it.
func requireGap(t *testing.T, p *Pipeline, cause string) {
	t.Helper()
	printed[report](t, p, "check", 2).require(t, true, cause)
	job := p.Start(StopAtLatest())
	expectEnd(t, job, 1, cause)
	expectEnd(t, job, 1, "resync --all")
	p.Command("resync", Args("--all")).WaitExit(0)
	p.CatchUp()
	p.RequireEqual()
	p.Source.Exec("INSERT INTO t VALUES (1000, 1)")
	p.CatchUp()
	p.RequireEqual()
}

func TestASlotThatHasMissedChangesStopsTheJob(t *testing.T) {
	t.Parallel()
	const drop = "SELECT pg_drop_replication_slot('%[1]s');"
	for name, c := range map[string]struct{ script, cause string }{
		"dropped":        {drop, "is gone"},
		"made anew":      {drop + "SELECT pg_create_logical_replication_slot('%[1]s', 'pgoutput')", "past the checkpoint"},
		"advanced":       {"SELECT pg_replication_slot_advance('%s', pg_current_wal_lsn())", "past the checkpoint"},
		"no publication": {"DROP PUBLICATION %s; UPDATE t SET v = 2", "the publication"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := postgresAfter(t, SQLite, oneTable)
			p.CatchUp()
			p.Source.Script("UPDATE t SET v = 1;" + fmt.Sprintf(c.script, slotOf(p)))
			requireGap(t, p, c.cause)
		})
	}
}

func TestASlotThatTheServerGivesUpStopsTheJob(t *testing.T) {
	t.Parallel()
	_, p := ownPostgres(t, testenv.PostgresOptions{Args: []string{"--max_slot_wal_keep_size=32MB"}})
	job := p.Start(listenAnywhere())
	siteOf(job).await("/metrics", 200, `tailrace_slot_held_bytes{job_name="`+p.Name+`",slot="`+slotOf(p)+`"}`, "tailrace_slot_safe_bytes{")
	job.WaitLog(AllLive)
	job.Stop()
	asSuperuser(t, p.Source, "UPDATE t SET v = 1; SELECT pg_switch_wal(); UPDATE t SET v = 2")
	type held struct {
		Name      string
		HeldBytes int64 `json:"held_bytes"`
	}
	if slots := printed[struct{ Slots []held }](t, p, "status", 0).Slots; len(slots) != 1 || slots[0].Name != slotOf(p) || slots[0].HeldBytes < 1<<20 {
		t.Errorf("status shows the slots %+v", slots)
	}
	expectEnd(t, p.Command("status"), 0, "MiB of WAL, and is given up after")
	asSuperuser(t, p.Source, strings.Repeat("UPDATE t SET v = v + 1; SELECT pg_switch_wal();", 5)+"CHECKPOINT")
	requireGap(t, p, "max_slot_wal_keep_size")
}

func TestARestoredPostgresStopsTheJob(t *testing.T) {
	t.Parallel()
	for name, since := range map[string]string{"behind": "", "grown past the checkpoint": "INSERT INTO t SELECT -i, 0 FROM generate_series(1, 9000) i"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, p := ownPostgres(t, testenv.PostgresOptions{})
			p.CatchUp()
			restore, err := server.Backup()
			if err != nil {
				t.Fatal(err)
			}
			p.Source.Script("INSERT INTO t SELECT i, 0 FROM generate_series(2000, 4000) i; CREATE TABLE lost (id int PRIMARY KEY); INSERT INTO lost VALUES (7)")
			p.CatchUp()
			if err := restore(); err != nil {
				t.Fatal(err)
			}
			p.Source.Script(since)
			job := p.Start(StopAtLatest())
			expectEnd(t, job, 1, "as after a restore")
			p.Command("resync", Args("--all")).WaitExit(0)
			p.CatchUp()
			requireReads(t, p.Sink, "SELECT id FROM lost", "7") // the only copy that is left of it
			requireReads(t, p.Sink, "DROP TABLE lost", "")
			p.RequireEqual()
		})
	}
}

func TestAJobOutlivesACrashOfPostgres(t *testing.T) {
	t.Parallel()
	server, p := ownPostgres(t, testenv.PostgresOptions{})
	job := p.Start()
	job.WaitLog(AllLive)
	for range 2 {
		p.Source.Exec("UPDATE t SET v = v + 1")
		p.WaitEqual(job)
		if err := server.Restart(); err != nil {
			t.Fatal(err)
		}
	}
	p.Source.Exec("DELETE FROM t WHERE id = 1")
	p.WaitEqual(job)
	fleet{t: t, source: p.Source}.requireCopied([]*Job{job}, "t", 1)
}

func TestAnIdleJobsSlotMovesOnButNeverPastTheCheckpoint(t *testing.T) {
	t.Parallel()
	p, neighbour := postgresAfter(t, MySQL, oneTable), NewPostgresSource(t)
	job := p.Start()
	job.WaitLog(AllLive)
	neighbour.Script(oneTable)
	confirms := func(op, position string) string {
		return fmt.Sprintf("SELECT confirmed_flush_lsn %s '%s' FROM pg_replication_slots WHERE slot_name = '%s'", op, position, slotOf(p))
	}
	awaitAnswer(t, p.Source, confirms(">=", neighbour.Query("SELECT pg_current_wal_lsn()").String()), "true", job)
	job.Stop()

	p.Source.Exec("UPDATE t SET v = 1")
	written := p.Source.Query("SELECT pg_current_wal_lsn()").String()
	p.Start(CrashAt("rows-written")).WaitCrash()
	awaitAnswer(t, p.Source, confirms("<", written)+" AND NOT active", "true")
	p.CatchUp()
	p.RequireEqual()
}

func TestASnapshotOfPostgresLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	p := postgresAfter(t, ClickHouse, oneTable+"CREATE TABLE bag (a int); INSERT INTO bag VALUES (1), (1); CREATE UNLOGGED TABLE scratch AS SELECT 1 AS one")
	asSuperuser(t, p.Source, "ALTER ROLE "+p.Source.Database+" NOREPLICATION")
	p.Start(Set("source.startup.mode", "snapshot")).WaitExit(0)
	p.RequireEqual()
	awaitAnswer(t, p.Source, slotsAndPublications, "0,0")

	follower := NewPipeline(t, p.Source, NewSink(t, SQLite), Args("--tables", "t"))
	printed[report](t, follower, "check", 2).require(t, true, "REPLICATION")
	asSuperuser(t, p.Source, "ALTER ROLE "+p.Source.Database+" REPLICATION")
	printed[report](t, follower, "check", 0)
	awaitAnswer(t, p.Source, slotsAndPublications, "0,0")
}

func TestRemoveDropsWhatTheJobHasMade(t *testing.T) {
	t.Parallel()
	forEachKind(t, everySink, func(t *testing.T, sink Sink) {
		source := NewPostgresSource(t)
		source.Script(oneTable)
		p := NewPipeline(t, source, sink)
		job := p.Start()
		job.WaitLog(AllLive)
		expectEnd(t, p.Command("remove", Args("--yes")), 2, "stop it")
		job.Stop()
		expectEnd(t, p.Command("remove"), 2, "the replication slot "+slotOf(p)+"\n  the publication "+slotOf(p)+"\n  the checkpoint")
		awaitAnswer(t, source, slotsAndPublications, "1,1")
		p.Command("remove", Args("--yes")).WaitExit(0)
		awaitAnswer(t, source, slotsAndPublications, "0,0")
		p.RequireEqual()
		p.Command("status").WaitExit(2)
		expectEnd(t, p.Command("remove", Args("--yes")), 2, "has no checkpoint")
	})
}

func TestRemoveTakesAMySQLJobsCheckpointAndNoOthers(t *testing.T) {
	t.Parallel()
	source, sink := NewSource(t, GTIDOn), NewSink(t, SQLite)
	source.Script("CREATE TABLE a (id INT PRIMARY KEY); CREATE TABLE b LIKE a")
	gone, kept := NewPipeline(t, source, sink, Args("--tables", "a")), NewPipeline(t, source, sink, Args("--tables", "b"))
	gone.CatchUp()
	kept.CatchUp()
	gone.Command("remove", Args("--yes")).WaitExit(0)
	requireReads(t, sink, "SELECT DISTINCT job FROM _tailrace_checkpoint", kept.Name)
	source.Exec("INSERT INTO a VALUES (1)")
	gone.CatchUp(Set("sink.data_save_mode", "DROP_DATA"))
	gone.RequireEqual()
}

func TestPostgresShardsHaveASlotEach(t *testing.T) {
	t.Parallel()
	p := postgresAfter(t, ClickHouse, `SELECT format('CREATE TABLE t%s (id int PRIMARY KEY); INSERT INTO t%1$s VALUES (%1$s)', i) FROM generate_series(1, 12) i \gexec`)
	catchUpShards(p)
	p.Source.Script(`SELECT format('UPDATE t%s SET id = -id', i) FROM generate_series(1, 12) i \gexec`)
	catchUpShards(p)
	p.RequireEqual()
	awaitAnswer(t, p.Source, slotsAndPublications+", (SELECT count(*) FROM pg_publication_rel)", fmt.Sprintf("%d,%[1]d,12", shardCount))
	p.Command("remove", Args("--yes")).WaitExit(0)
	awaitAnswer(t, p.Source, slotsAndPublications, "0,0")
}

func TestTwoJobsOfOneNameDoNotShareASlot(t *testing.T) {
	t.Parallel()
	first := postgresAfter(t, SQLite, oneTable)
	first.CatchUp()
	second := NewPipeline(t, first.Source, NewSink(t, SQLite))
	second.Name = first.Name
	first.Source.Exec("UPDATE t SET v = 1")
	expectEnd(t, second.Start(), 2, "--name of its own")
	second.Command("remove", Args("--yes")).WaitExit(2)
	second.Name += "_too"
	for _, p := range []*Pipeline{second, first} {
		p.CatchUp()
		p.RequireEqual()
	}
}

func TestAStandbyProcessTakesTheSlotOver(t *testing.T) {
	t.Parallel()
	p := postgresAfter(t, PostgreSQL, oneTable)
	first := p.Start()
	first.WaitLog(AllLive)
	second := p.Start()
	second.WaitLog(Standby)
	first.Kill()
	p.Source.Exec("UPDATE t SET v = 1")
	p.WaitEqual(second)
}

func TestPostgresJobsStartAndStopWhereTheyAreTold(t *testing.T) {
	t.Parallel()
	source := NewPostgresSource(t)
	source.Script(oneTable + "CREATE PUBLICATION ours FOR TABLE t")
	slots := []string{"earliest", "specific", "timestamp", "latest"}
	for _, mode := range slots {
		source.Exec("SELECT pg_create_logical_replication_slot($1, 'pgoutput')", source.Database+"_"+mode)
	}
	var positions, times []string
	for id := 11; id <= 14; id++ {
		source.Exec("INSERT INTO t VALUES ($1, 0)", id)
		row := source.Query(`SELECT pg_current_wal_lsn(), to_char(clock_timestamp() AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"')`)[0]
		positions, times = append(positions, row[0]), append(times, row[1])
	}
	for mode, c := range map[string]struct {
		options []Option
		want    string
	}{
		"earliest":  {[]Option{StopAtLatest()}, "11;12;13;14"},
		"latest":    {[]Option{StopAtLatest()}, ""},
		"specific":  {[]Option{Set("source.startup.specific-offset.lsn", positions[0]), Set("source.stop.mode", "specific"), Set("source.stop.specific-offset.lsn", positions[2])}, "12;13"},
		"timestamp": {[]Option{Set("source.startup.timestamp", times[1]), Set("source.stop.mode", "timestamp"), Set("source.stop.timestamp", times[2])}, "13"},
	} {
		p := NewPipeline(t, source, NewSink(t, SQLite), Set("source.startup.mode", mode), Set("source.slot.name", source.Database+"_"+mode), Set("source.publication.name", "ours"))
		p.Start(c.options...).WaitExit(0)
		requireReads(t, p.Sink, "SELECT id FROM t ORDER BY id", c.want)
	}
	slotless := NewPipeline(t, source, NewSink(t, SQLite), Set("source.startup.mode", "timestamp"), Set("source.startup.timestamp", times[0]))
	expectEnd(t, slotless.Start(), 2, "only a slot keeps earlier changes")
}

func TestStatusSaysThatAStoppedJobsSlotIsGone(t *testing.T) {
	t.Parallel()
	p := postgresAfter(t, SQLite, oneTable)
	p.CatchUp()
	awaitAnswer(t, p.Source, "SELECT active FROM pg_replication_slots WHERE slot_name = '"+slotOf(p)+"'", "false")
	asSuperuser(t, p.Source, "SELECT pg_drop_replication_slot('"+slotOf(p)+"')")
	expectEnd(t, p.Command("status"), 0, "its replication slot is gone")
	requireGap(t, p, "is gone")
}
