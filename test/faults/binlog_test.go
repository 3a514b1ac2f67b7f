package faults

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
	"github.com/tailrace-cdc/tailrace/test/e2e"
)

// The steps share a server and a job, and each leaves the copy equal.
func TestSourceAndItsBinlog(t *testing.T) {
	t.Parallel()
	for _, mode := range e2e.GTIDModes {
		t.Run(string(mode), func(t *testing.T) {
			t.Parallel()
			server := testenv.StartMySQL(t, testenv.MySQLOptions{GTID: mode == e2e.GTIDOn, Args: crashSafe})
			s := newShop(e2e.NewSourceOn(t, server))
			p := e2e.NewPipeline(t, s.Source, e2e.NewSink(t, e2e.ClickHouse))
			p.CatchUp()
			for _, step := range []func(*testing.T, *shop, *e2e.Pipeline){
				restartSource, purgeBehindIdleJob, purgeDuringABackfill, purgeAheadOfStoppedJob, resetToEarlierFile, resetToSameFile, resetAndOutgrow, passFileNumberLimit,
			} {
				step(t, s, p)
			}
		})
	}
}

func restartSource(t *testing.T, shop *shop, p *e2e.Pipeline) {
	job := p.Start()
	job.WaitLog(e2e.Following)
	shop.sell(500)
	// MySQL 8.4 can leave the rows of a transaction locked for good if its recovery has to commit that.
	shop.Exec("FLUSH LOCAL ENGINE LOGS")
	shop.Server.Kill()
	waitRetry(t, job, "connect to the source")
	must(t, shop.Server.Restart())
	shop.sell(10)
	finish(p, job)
	requireCopies(t, job, 0)
}

func purgeBehindIdleJob(t *testing.T, shop *shop, p *e2e.Pipeline) {
	job := p.Start()
	job.WaitLog(e2e.Following)
	shop.Exec("CREATE DATABASE other; CREATE TABLE other.t (id INT); INSERT INTO other.t VALUES (1)")
	killAndPurge(t, shop, p, job)
	shop.sell(10)
	requireCopies(t, p.CatchUp(), 0)
	p.RequireEqual()
}

// The stream is read while a slow backfill runs, so the file in which it began is not needed to finish it.
func purgeDuringABackfill(t *testing.T, shop *shop, p *e2e.Pipeline) {
	p.Command("resync", e2e.Args("orders")).WaitExit(0)
	job := p.Start(e2e.Set("env.read_limit.rows_per_second", "1"), e2e.Set("source.parallelism", "1"))
	job.WaitLog(e2e.TableCopying)
	shop.Exec("UPDATE orders SET note = 'changed meanwhile' WHERE id = 300")
	killAndPurge(t, shop, p, job)
	if len(job.Logged(e2e.TableLive)) > 0 {
		t.Fatal("the backfill ended before the purge")
	}
	requireCopies(t, p.CatchUp(), 0)
	p.RequireEqual()
}

// killAndPurge removes all binlog files but a new one, once the job's checkpoint is in that.
func killAndPurge(t *testing.T, shop *shop, p *e2e.Pipeline, job *e2e.Job) {
	file := shop.rotate()
	e2e.Eventually(t, "the checkpoint to reach "+file, func() error {
		if saved := checkpoint(t, p.Sink).String(); !strings.Contains(saved, file) {
			return fmt.Errorf("it is %s", saved)
		}
		return nil
	}, job)
	job.Kill()
	shop.purgeTo(t, file)
}

func purgeAheadOfStoppedJob(t *testing.T, shop *shop, p *e2e.Pipeline) {
	shop.sell(10)
	shop.Exec("DELETE FROM orders WHERE id = 1")
	shop.purgeTo(t, shop.rotate())
	requireGap(t, shop, p)
}

// The new logs hold more transactions than the old, so the checkpoint's GTIDs all exist again.
func resetToEarlierFile(t *testing.T, shop *shop, p *e2e.Pipeline) {
	shop.Exec("RESET BINARY LOGS AND GTIDS")
	for range 50 {
		shop.sell(1)
	}
	requireGap(t, shop, p)
}

// The checkpoint's file exists again, and is longer than it was.
// The new log has all of the checkpoint's GTIDs in a file of its name and size, and goes on in another.
func resetAndOutgrow(t *testing.T, shop *shop, p *e2e.Pipeline) {
	executed, _ := strconv.Atoi(shop.Query("SELECT SUBSTRING_INDEX(@@gtid_executed, '-', -1)")[0][0]) // none without GTIDs
	shop.Exec("DO SLEEP(1); RESET BINARY LOGS AND GTIDS")
	for range max(executed, 100) {
		shop.sell(10)
	}
	shop.rotate()
	shop.sell(1)
	requireGap(t, shop, p)
}

func resetToSameFile(t *testing.T, shop *shop, p *e2e.Pipeline) {
	shop.Exec("DO SLEEP(1); RESET BINARY LOGS AND GTIDS") // files are told apart by the second of their creation
	for range 100 {
		shop.sell(1)
	}
	requireGap(t, shop, p)
}

func passFileNumberLimit(t *testing.T, shop *shop, p *e2e.Pipeline) {
	shop.Exec("RESET BINARY LOGS AND GTIDS TO 999999")
	requireGap(t, shop, p)
	for range 2 {
		shop.sell(10)
		shop.rotate()
		shop.sell(10)
		requireCopies(t, p.CatchUp(), 0)
		p.RequireEqual()
	}
}

// requireGap expects that the job stops with its checkpoint intact, and that the cure it names works.
func requireGap(t *testing.T, shop *shop, p *e2e.Pipeline) {
	t.Helper()
	requireRefusal(t, p, 1, "cannot resume", "the checkpoint is unchanged", "tailrace resync --all")
	p.Command("resync", e2e.Args("--all")).WaitExit(0)
	p.CatchUp()
	p.RequireEqual()
	shop.Exec("UPDATE orders SET note = UUID()") // the new binlog's changes must outrank the old one's
	requireCopies(t, p.CatchUp(), 0)
	p.RequireEqual()
}

// rotate starts a new binlog file, and returns its name.
func (s *shop) rotate() string {
	s.Exec("FLUSH BINARY LOGS")
	return s.Query("SHOW BINARY LOG STATUS")[0][0]
}

// purgeTo tries until the server has noticed that an ended job no longer reads the older files.
func (s *shop) purgeTo(t *testing.T, file string) {
	e2e.Eventually(t, "the purge", func() error {
		s.Exec("PURGE BINARY LOGS TO '" + file + "'")
		if first := s.Query("SHOW BINARY LOGS")[0][0]; first != file {
			return fmt.Errorf("%s is still there", first)
		}
		return nil
	})
}

func TestGTIDSetWithHolesAndSeveralOrigins(t *testing.T) {
	t.Parallel()
	shop := newShop(e2e.NewSource(t, e2e.GTIDOn))
	a, b := shop.Query("SELECT UUID()").String(), shop.Query("SELECT UUID()").String()
	visitAs := func(gtids ...string) {
		for _, gtid := range gtids {
			shop.Script(fmt.Sprintf("SET gtid_next = '%s'; INSERT INTO visits VALUES (0, '%[1]s')", gtid))
		}
	}
	p := e2e.NewPipeline(t, shop.Source, e2e.NewSink(t, e2e.SQLite))
	visitAs(a+":2", a+":5")
	p.CatchUp()
	for _, gtids := range [][]string{{a + ":9", b + ":3", b + ":tag:2"}, {a + ":4", a + ":1", b + ":1", b + ":tag:1"}, {a + ":3", a + ":7", b + ":2"}} {
		visitAs(gtids...)
		requireCopies(t, p.CatchUp(), 0)
		p.RequireEqual()
	}
}
