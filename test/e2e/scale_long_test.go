//go:build long

package e2e

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

const (
	manyOrders  = 2_000_000
	memoryLimit = 256 << 20
)

func bePatient(t *testing.T) {
	t.Setenv("TAILRACE_PATIENCE", cmp.Or(os.Getenv("TAILRACE_PATIENCE"), "30m"))
}

// ordersSource has the benchmark's empty table, on a server that no other test writes to.
func ordersSource(t *testing.T) *Source {
	bePatient(t)
	script, err := os.ReadFile("../bench/testdata/orders.sql")
	if err != nil {
		t.Fatal(err)
	}
	source := NewSourceOn(t, testenv.StartMySQL(t, testenv.MySQLOptions{GTID: true}))
	source.Script(string(script))
	return source
}

// withDefaults undoes the harness's short flush interval.
func withDefaults(t *testing.T, source *Source) fleet {
	return toEverySink(t, source, Plain(), Set("sink.flush.interval", "500ms"))
}

// requireBoundedMemory has the jobs take in the orders, one job at a time.
func (f fleet) requireBoundedMemory(copies int) {
	plainBinary(f.t) // so that building it is not timed
	for _, pipeline := range f.pipelines {
		start := time.Now()
		job := pipeline.CatchUp()
		elapsed, peak := time.Since(start), job.PeakRSS()
		f.t.Logf("%s: %.0f rows/s, %v, peak RSS %d MiB", pipeline.Sink.Kind(), manyOrders/elapsed.Seconds(), elapsed.Round(time.Millisecond), peak>>20)
		if peak >= memoryLimit {
			f.t.Errorf("%v held %d MiB, want under %d", job, peak>>20, memoryLimit>>20)
		}
		if got := job.Logged(TableCopying); len(got) != copies {
			f.t.Errorf("%v copied %d tables, want %d", job, len(got), copies)
		}
		pipeline.RequireEqual()
	}
}

func TestLongSnapshotInBoundedMemory(t *testing.T) {
	source := ordersSource(t)
	source.Script(fmt.Sprintf("CALL fill(%d)", manyOrders))
	withDefaults(t, source).requireBoundedMemory(1)
}

func TestLongTransactionInBoundedMemory(t *testing.T) {
	for name, compression := range map[string]string{"plain": "OFF", "compressed": "ON"} {
		t.Run(name, func(t *testing.T) {
			source := ordersSource(t)
			f := withDefaults(t, source)
			f.catchUp()
			source.Script(fmt.Sprintf("SET binlog_transaction_compression = %s; BEGIN; CALL fill(%d); COMMIT", compression, manyOrders))
			f.requireBoundedMemory(0)
		})
	}
}

// The server rotates a binlog once the transaction that fills it has committed.
// Holding that commit in a semi-sync wait keeps the file current.
func TestLongBinlogPast4GiB(t *testing.T) {
	bePatient(t)
	for _, mode := range GTIDModes {
		t.Run(string(mode), func(t *testing.T) {
			source, sink := NewSourceOn(t, startSemiSyncServer(t, mode)), NewSink(t, SQLite)
			// The keyless table would show a transaction that came twice.
			source.Script("CREATE TABLE tally (n INT); CREATE TABLE ballast (b LONGBLOB) ENGINE = BLACKHOLE")
			pipeline := NewPipeline(t, source, sink, Args("--tables", "tally"))
			pipeline.Compare.Tables = []string{"tally"}
			f := fleet{t, source, []*Pipeline{pipeline}}
			f.requireCaughtUp(1)

			release := holdInSemiSync(t, source, lenient+"BEGIN; INSERT INTO tally VALUES (1); INSERT INTO ballast SELECT REPEAT('x', 1 << 20) FROM "+
				numbered(4200)+"; INSERT INTO tally VALUES (2); COMMIT")
			requireCaughtUpPast4GiB := func(want string) {
				t.Helper()
				status := source.Query("SHOW BINARY LOG STATUS")[0]
				if offset, _ := strconv.ParseUint(status[1], 10, 64); offset < 1<<32 {
					t.Fatalf("the binlog ends at %v", status)
				}
				if job := pipeline.CatchUp(); len(job.Logged("caught up", "at", status[0]+":"+status[1])) != 1 {
					t.Fatalf("%v didn't stop at %v", job, status)
				}
				requireReads(t, sink, "SELECT n FROM tally ORDER BY n", want)
			}
			requireCaughtUpPast4GiB("1;2")

			end, inserted := source.Query("SHOW BINARY LOG STATUS").String(), make(chan error, 1)
			go func() { inserted <- source.Server.RunScript(source.Database, "INSERT INTO tally VALUES (3)") }()
			Eventually(t, "the next transaction in the binlog", func() error {
				if source.Query("SHOW BINARY LOG STATUS").String() == end {
					return errors.New("it still ends at " + end)
				}
				return nil
			})
			requireCaughtUpPast4GiB("1;2;3")

			release()
			if err := <-inserted; err != nil {
				t.Fatal(err)
			}
			source.Exec("INSERT INTO tally VALUES (4)")
			f.requireCaughtUp(0)
		})
	}
}

// TestLongCases takes the ways and sinks that TestCases and TestCasesInOtherSinks leave out.
func TestLongCases(t *testing.T) {
	forEachCase(t, func(t *testing.T, s scenario) {
		t.Run("live", func(t *testing.T) { s.runLive(s.prepare(t, s.mode(0), slices.Concat(SinkKinds, OtherSinkKinds)...)) })
		t.Run("stopped", func(t *testing.T) { s.runStopped(s.prepare(t, s.mode(0), slices.Concat(SinkKinds, OtherSinkKinds)...)) })
		t.Run("killed", func(t *testing.T) { s.runKilled(s.prepare(t, s.mode(1), OtherSinkKinds...)) })
	})
}

func TestLongFiftyRelatedTables(t *testing.T) {
	t.Setenv("TAILRACE_PATIENCE", cmp.Or(os.Getenv("TAILRACE_PATIENCE"), "30m"))
	requireRelatedTablesExact(t, 50)
}
