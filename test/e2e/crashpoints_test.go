package e2e

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/crash"
)

// inManyBatches makes a Writer's table take several chunks and several writes.
func inManyBatches() []Option {
	return []Option{Set("source.snapshot.split.size", "200"), Set("sink.batch.bytes", "64KiB")}
}

func TestKilledAtEveryCrashPointUnderWrites(t *testing.T) {
	t.Parallel()
	forEachKind(t, append(SinkKinds, PostgreSQL, Kafka, Files), func(t *testing.T, sink Sink) {
		mode := GTIDOn
		if sink.Kind() == MySQL {
			mode = GTIDOff
		}
		source := NewSource(t, mode)
		writer := NewWriter(source, WriterOptions{Rows: 4000, Workers: 2, Pause: 10 * time.Millisecond})
		writer.Start()

		// Each point has a copy of its own, so that no later copying repairs what it broke.
		var pipelines []*Pipeline
		for _, point := range crash.Points {
			stepsAreTransactions := sink.Kind() != ClickHouse && sink.Kind() != MySQL
			if point == crash.StepHalfApplied && stepsAreTransactions || point == crash.LinesCommitted && sink.Kind() != Files ||
				point == crash.RepairWritten || point == crash.ShareCommitted { // which have tests of their own
				continue
			}
			pipeline := NewPipeline(t, source, NewSink(t, sink.Kind()), inManyBatches()...)
			switch point {
			case crash.StepHalfApplied, crash.RequestCommitted:
				pipeline.CatchUp()
				pipeline.Command("resync", Args(source.Qualified("accounts"))).WaitExit(0)
			case crash.RowsWritten, crash.LinesCommitted, crash.CheckpointCommitted:
				pipeline.CatchUp() // so that the rows are the stream's
			default:
			}
			pipeline.Start(CrashAt(string(point))).WaitCrash()
			writer.WaitCommits(10)
			pipeline.CatchUp()
			pipelines = append(pipelines, pipeline)
		}
		writer.Stop()
		for _, pipeline := range pipelines {
			pipeline.CatchUp()
			pipeline.RequireEqual()
		}
	})
}

func mustRead(t *testing.T, sink Sink, query string) Rows {
	t.Helper()
	rows, err := sink.Query(query)
	if err != nil {
		t.Fatalf("%s: %v", query, err)
	}
	return rows
}

func requireReads(t *testing.T, sink Sink, query, want string) {
	t.Helper()
	if err := readsAs(sink, query, want); err != nil {
		t.Fatal(err)
	}
}

func readsAs(sink Sink, query, want string) error {
	rows, err := sink.Query(query)
	if err != nil {
		return fmt.Errorf("%s: %w", query, err)
	} else if rows.String() != want {
		return fmt.Errorf("%s gives %s, want %s", query, rows, want)
	}
	return nil
}

func TestReplayKeepsVersionsAndLaterChangesOutrankThem(t *testing.T) {
	for _, mode := range GTIDModes {
		t.Run(string(mode), func(t *testing.T) {
			t.Parallel()
			source, sink := NewSource(t, mode), NewSink(t, ClickHouse)
			source.Script("CREATE TABLE t (id INT PRIMARY KEY, v INT); CREATE TABLE other (id INT); INSERT INTO t SELECT n, 0 FROM " + numbered(30))
			pipeline := NewPipeline(t, source, sink, Args("--tables", "t"))
			pipeline.Compare.Tables = []string{"t"}
			pipeline.CatchUp()
			table := sink.Table("t")
			sink.Exec("SYSTEM STOP MERGES " + table)
			copied := mustRead(t, sink, "SELECT max(_version) FROM "+table).String()

			// Each key changes once, and all in one transaction, so the first write has them all.
			source.Script(`INSERT INTO other VALUES (1); BEGIN; UPDATE t SET v = 1 WHERE id < 10; INSERT INTO other VALUES (2);
				DELETE FROM t WHERE id BETWEEN 10 AND 19; UPDATE t SET id = id + 100 WHERE id >= 20; COMMIT`)
			pipeline.Start(CrashAt(string(crash.RowsWritten))).WaitCrash()
			pipeline.CatchUp()
			requireReads(t, sink, fmt.Sprintf("SELECT count(), min(times), max(times) FROM "+
				"(SELECT count() times FROM %s WHERE _version > %s GROUP BY id, v, _version, _is_deleted)", table, copied), "40,2,2")

			for v := 2; v < 5; v++ {
				highest := mustRead(t, sink, "SELECT max(_version) FROM "+table).String()
				job := pipeline.Start()
				source.Exec("UPDATE t SET v = ? WHERE id = 0", v)
				pipeline.WaitEqual(job)
				job.Kill()
				requireReads(t, sink, fmt.Sprintf("SELECT min(_version) > %s FROM %s WHERE v = %d", highest, table, v), "1")
			}
		})
	}
}

func TestSQLSinksNeverShowPartOfATransaction(t *testing.T) {
	t.Parallel()
	for _, kind := range []SinkKind{MySQL, SQLite} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			source, sink := NewSource(t, GTIDOn), NewSink(t, kind)
			source.Script("CREATE TABLE a (id INT PRIMARY KEY, pad TEXT); CREATE TABLE b LIKE a")
			pipeline := NewPipeline(t, source, sink, Set("sink.batch.bytes", "64KiB"), Set("sink.flush.interval", "1ms"))
			pipeline.CatchUp()
			for round := range 2 {
				source.Script(lenient + fmt.Sprintf("BEGIN; INSERT INTO a SELECT n + %d, REPEAT('x', 200) FROM %s; "+
					"INSERT INTO b SELECT * FROM a WHERE id >= %[1]d; COMMIT", round*5000, numbered(5000)))
			}
			count := "SELECT (SELECT COUNT(*) FROM " + sink.Table("a") + ") + (SELECT COUNT(*) FROM " + sink.Table("b") + ")"

			pipeline.Start(CrashAt("rows-written:3")).WaitCrash()
			requireReads(t, sink, count, "0")
			job := pipeline.Start(StopAtLatest())
			for running := true; running; {
				running = job.Running()
				if got := mustRead(t, sink, count).String(); got != "0" && got != "10000" && got != "20000" {
					t.Fatalf("a reader saw %s rows, and each transaction has 10000", got)
				}
			}
			job.WaitExit(0)
			pipeline.RequireEqual()
		})
	}
}

func TestSignalsCommitAndStopAtLatestRunsAgain(t *testing.T) {
	t.Parallel()
	ForEachSink(t, func(t *testing.T, sink Sink) {
		source := NewSource(t, GTIDOn)
		source.Script("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
		// Only the stop can flush.
		f := fleet{t, source, []*Pipeline{NewPipeline(t, source, sink, Plain(), Set("sink.flush.interval", "1h"))}}
		f.requireCaughtUp(1)
		f.requireCaughtUp(0)
		for i, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
			job := f.stream()[0]
			source.Exec("INSERT INTO t VALUES (?)", i+2)
			job.Signal(signal)
			job.WaitExit(0)
			f.requireCaughtUp(0)
		}
	})
}
