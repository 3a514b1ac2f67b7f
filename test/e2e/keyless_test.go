package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

// keepWriting runs what next returns, on several sessions, until the function that it returns is called.
func keepWriting(t *testing.T, source *Source, sessions int, pause time.Duration, next func(*rand.Rand) string) (stop func()) {
	running, cancel := context.WithCancel(t.Context())
	var writers sync.WaitGroup
	seed := Seed(t)
	source.DB.SetMaxIdleConns(sessions + 2)
	for session := range sessions {
		random := rand.New(rand.NewPCG(seed, uint64(session)))
		writers.Go(func() {
			for running.Err() == nil {
				if _, err := source.DB.Exec(next(random)); err != nil && !isConflict(err) {
					t.Errorf("writer: %v", err)
					return
				}
				time.Sleep(pause)
			}
		})
	}
	stop = func() {
		cancel()
		writers.Wait()
	}
	t.Cleanup(stop)
	return stop
}

func TestKeylessTablesStayExactThroughWritesAndKills(t *testing.T) {
	for _, mode := range GTIDModes {
		t.Run(string(mode), func(t *testing.T) {
			// Each row has many equals, and some that only a collation would take for equals.
			f := fleetAfter(t, mode, "CREATE TABLE t (n INT, s VARCHAR(5), pad TEXT, KEY (n)); INSERT INTO t "+
				"SELECT i % 50, ELT(i % 4, 'a', 'A', 'a '), REPEAT('x', 200) FROM "+countTo(1000), Set("sink.batch.bytes", "64KiB"))
			stop := keepWriting(t, f.source, 2, 20*time.Millisecond, func(r *rand.Rand) string {
				return fmt.Sprintf([]string{
					"INSERT INTO t VALUES (%d, 'a', ''), (%[1]d, 'a', ''), (%d, NULL, NULL)",
					"UPDATE t SET n = %d WHERE n = %d LIMIT 3",
					"DELETE FROM t WHERE n IN (%d, %d) LIMIT 2",
				}[r.IntN(3)], r.IntN(50), r.IntN(50))
			})
			var jobs []*Job
			for _, point := range []string{"last-chunk-written", "went-live", "rows-written:2", "rows-written", "checkpoint-committed:3", "rows-written:3"} {
				jobs = f.start(CrashAt(point))
				for _, job := range jobs {
					job.WaitCrash()
				}
			}
			stop()
			// A new copy would hide a replay that went wrong.
			f.requireCopied(jobs, "t", 0)
			jobs = f.live()
			f.finish(jobs)
			f.requireCopied(jobs, "t", 0)
		})
	}
}

// busyTable writes to a table on a server whose commits are logged well
// before they can be seen, so that no snapshot has a quiet moment.
func busyTable(t *testing.T, mode GTIDMode, create string, write func(*rand.Rand) string) (f fleet, stop func()) {
	t.Parallel()
	server := testenv.StartMySQL(t, testenv.MySQLOptions{GTID: mode == GTIDOn, Args: []string{"--sync-binlog=1", "--binlog-group-commit-sync-delay=30000"}})
	f = fleetFrom(t, NewSourceOn(t, server))
	f.source.Script(create)
	f.connectAs("SELECT ON *.*", "LOCK TABLES ON "+f.source.Database+".*")
	return f, keepWriting(t, f.source, 12, 0, func(r *rand.Rand) string {
		return fmt.Sprintf("DO SLEEP(%d/1000); %s", r.IntN(30), write(r))
	})
}

const recounting = "table is busy and has no key, so the rows that were changing are counted in later snapshots"

// finishCopyAgain has the busy table copied once more, until it has gone live so many times.
func (f fleet) finishCopyAgain(jobs []*Job, copies int) {
	f.resync("busy")
	for _, job := range jobs {
		job.WaitLogCount(copies, TableLive)
	}
}

func TestABusyKeylessTableIsCopiedWithoutALock(t *testing.T) {
	for _, mode := range GTIDModes {
		t.Run(string(mode), func(t *testing.T) {
			f, stop := busyTable(t, mode, "CREATE TABLE busy (n INT, s VARCHAR(5) CHARSET latin1, f FLOAT, j JSON, KEY (n)); "+
				"INSERT INTO busy SELECT i % 200, ELT(i % 4, 'é', 'É', 'é '), 0.1, '{\"a\": 1.0}' FROM "+countTo(1000), func(r *rand.Rand) string {
				return fmt.Sprintf([]string{
					"INSERT INTO busy VALUES (%d, 'é', 0.1, '{\"a\": 1.0}'), (%d, NULL, NULL, NULL)",
					"UPDATE busy SET n = %d WHERE n = %d LIMIT 2",
					"DELETE FROM busy WHERE n IN (%d, %d) LIMIT 1",
				}[max(0, r.IntN(12)-9)], r.IntN(200), r.IntN(200))
			})
			jobs, copies := f.live(), 1
			foundQuiet := func(job *Job) bool { return len(job.Logged(recounting)) == 0 }
			for ; slices.ContainsFunc(jobs, foundQuiet); copies++ {
				if copies > 10 {
					t.Fatal("some job always found a quiet moment")
				}
				f.finishCopyAgain(jobs, copies+1)
			}
			stop()
			f.finish(jobs)
			f.requireCopied(jobs, "busy", copies) // a new copy would hide a wrong count
			if locks := f.source.Query("SHOW GLOBAL STATUS LIKE 'Com_lock_tables'")[0][1]; locks != "0" {
				t.Errorf("tables were locked %s times", locks)
			}
		})
	}
}

func TestTheAuditTrailOfABusyTableStartsWithoutALock(t *testing.T) {
	f, stop := busyTable(t, GTIDOn, "CREATE TABLE busy (id INT PRIMARY KEY, n INT); INSERT INTO busy SELECT i, 0 FROM "+countTo(20), func(r *rand.Rand) string {
		return fmt.Sprintf("UPDATE busy SET n = n + 1 WHERE id = %d", r.IntN(20))
	})
	p := NewPipeline(t, f.source, NewSink(t, SQLite), Set("transform", "[{row_kind_extractor: {}}]"))
	job := p.Start()
	job.WaitLog(AllLive)
	stop()
	printed[verdict](t, p, "verify", 0)
	requireReads(t, p.Sink, "SELECT COUNT(*) FROM "+p.Sink.Table("busy")+" WHERE row_kind = '+I'", "20")
	job.Stop()
}

// One value changes between the watermarks of nearly every snapshot, so none can count it.
func TestATableWhoseOneValueIsAlwaysChangingIsCopiedUnderALock(t *testing.T) {
	f, stop := busyTable(t, GTIDOn, "CREATE TABLE busy (n INT)", func(*rand.Rand) string { return "INSERT INTO busy VALUES (1)" })
	jobs := f.live(Set("source.snapshot.lock-keyless-tables", "true"))
	for copies := 2; f.source.Query("SHOW GLOBAL STATUS LIKE 'Com_lock_tables'")[0][1] == "0"; copies++ {
		if copies > 10 {
			t.Fatal("no job ever locked the table")
		}
		f.finishCopyAgain(jobs, copies) // all were lucky
	}
	stop()
	f.finish(jobs)
}
