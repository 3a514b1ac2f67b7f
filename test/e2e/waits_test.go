package e2e

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/status"
	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

const (
	waiting   = "the job is waiting"
	waitEnded = "the wait has ended"
)

// holdOpen runs statements in a session that keeps their locks until release is called. It returns the session's name.
func holdOpen(t *testing.T, db *sql.DB, kind SinkKind, statements ...string) (holder string, release func()) {
	t.Helper()
	session, err := db.Conn(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if query := map[SinkKind]string{MySQL: "SELECT CONNECTION_ID()", PostgreSQL: "SELECT pg_backend_pid()"}[kind]; query != "" {
		err = session.QueryRowContext(t.Context(), query).Scan(&holder)
		holder = "session " + holder + " of "
	}
	for _, statement := range statements {
		if err == nil {
			_, err = session.ExecContext(t.Context(), statement)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	release = sync.OnceFunc(func() {
		_, _ = session.ExecContext(context.Background(), "ROLLBACK") // the test has ended, or it notices a lock that stays
		_ = session.Close()
	})
	t.Cleanup(release)
	return holder, release
}

func databaseOf(sink Sink) *sql.DB {
	if postgres, is := sink.(postgresSink); is {
		return postgres.db
	}
	return sink.(sqlSink).db
}

// awaitWait waits until the log, the job's own route and the status command all name one wait.
func awaitWait(t *testing.T, p *Pipeline, job *Job, what, table, holder string) {
	t.Helper()
	matches := func(w change.Wait) bool {
		return strings.Contains(w.For, what) && strings.HasSuffix(w.Table, table) && strings.Contains(w.Holder, holder)
	}
	Eventually(t, "the wait in the log", func() error {
		for _, r := range job.Logged(waiting) {
			if matches(change.Wait{For: r["for"], Table: r["table"], Holder: r["holder"]}) && r["since"] != "" {
				return nil
			}
		}
		return fmt.Errorf("it has %v", job.Logged(waiting))
	}, job)
	siteOf(job).await("/status", 200, `"waits"`, what, holder)
	Eventually(t, "the wait in the status", func() error {
		s := printed[status.Status](t, p, "status", 0)
		if len(s.Waits) == 0 || !matches(s.Waits[0]) || s.Waits[0].Since.IsZero() {
			return fmt.Errorf("it is %+v", s)
		}
		return nil
	}, job)
}

func TestALockedSinkTableIsNamedWithItsHolder(t *testing.T) {
	t.Parallel()
	forEachKind(t, []SinkKind{MySQL, PostgreSQL, SQLite}, func(t *testing.T, sink Sink) {
		source := NewSource(t, GTIDOn)
		source.Script("CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 0)")
		p := NewPipeline(t, source, sink)
		job := p.Start(listenAnywhere())
		job.WaitLog(AllLive)
		holder, release := holdOpen(t, databaseOf(sink), sink.Kind(), "BEGIN", "UPDATE "+sink.Table("t")+" SET v = 5")
		source.Exec("UPDATE t SET v = 1")
		table := "t"
		if sink.Kind() == SQLite { // which locks its whole file
			table = ""
		}
		awaitWait(t, p, job, "the sink", table, holder)
		expectEnd(t, p.Command("status"), 0, "waiting for")
		if strings.Contains(siteOf(job).await("/metrics", 200), fmt.Sprintf("tailrace_waiting_seconds{job_name=%q} 0\n", p.Name)) {
			t.Error("the metric shows no wait")
		}
		release()
		job.WaitLog(waitEnded)
		p.WaitEqual(job)
		Eventually(t, "a status without the wait", func() error {
			if s := printed[status.Status](t, p, "status", 0); len(s.Waits) > 0 {
				return fmt.Errorf("it has %v", s.Waits)
			}
			return nil
		}, job)
	})
}

func TestAnAlterBehindAReaderIsNamedAndLetsOtherReadersPass(t *testing.T) {
	t.Parallel()
	forEachKind(t, serverSinks, func(t *testing.T, sink Sink) {
		source := NewSource(t, GTIDOn)
		source.Script("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
		p := NewPipeline(t, source, sink)
		job := p.Start(listenAnywhere())
		job.WaitLog(AllLive)
		holder, release := holdOpen(t, databaseOf(sink), sink.Kind(), "BEGIN", "SELECT * FROM "+sink.Table("t"))
		source.Script("ALTER TABLE t ADD v INT DEFAULT 7; INSERT INTO t VALUES (2, 2)")
		awaitWait(t, p, job, "the sink", "t", holder)
		// Behind an ALTER that kept its place in the queue, this would wait until the release.
		ctx, cancel := context.WithTimeout(t.Context(), patience(t))
		defer cancel()
		for range 3 {
			if _, err := databaseOf(sink).ExecContext(ctx, "SELECT * FROM "+sink.Table("t")); err != nil {
				t.Fatal(err)
			}
		}
		release()
		if p.WaitEqual(job); len(job.Logged(interrupted)) > 0 {
			t.Error("the wait interrupted the job")
		}
	})
}

func TestALockAtTheSourceIsNamed(t *testing.T) {
	t.Parallel()
	p := postgresAfter(t, SQLite, oneTable)
	job := p.Start(listenAnywhere())
	job.WaitLog(AllLive)
	holder, release := holdOpen(t, p.Source.DB, PostgreSQL, "BEGIN", "LOCK TABLE t")
	p.Command("resync", Args("--all")).WaitExit(0)
	awaitWait(t, p, job, "a lock at the source", "public.t", holder)
	release()
	job.WaitLogCount(2, TableLive)
}

func TestAKeylessTableThatCannotStartIsNamed(t *testing.T) {
	t.Parallel()
	source := NewSourceOn(t, testenv.StartMySQL(t, testenv.MySQLOptions{GTID: true}))
	source.Script("CREATE TABLE busy (n INT)")
	// Between two regions a snapshot takes a while to open, so the table's one value changes during each.
	stop := keepWriting(t, source, 2, 5*time.Millisecond, func(*rand.Rand) string { return "INSERT INTO busy VALUES (1)" })
	p := NewPipeline(t, source, NewSink(t, SQLite), Flag("--from", strings.Replace(source.URL(), source.Server.Addr, testenv.StartDelay(t.Context(), source.Server.Addr, 10*time.Millisecond), 1)))
	job, copies := p.Start(), 0
	Eventually(t, "the wait", func() error {
		if live := len(job.Logged(TableLive)); live > copies { // it was lucky
			copies = live
			p.Command("resync", Args("busy")).WaitExit(0)
		}
		if len(job.Logged(waiting, "table", source.Qualified("busy"))) == 0 {
			return fmt.Errorf("none after %d copies", copies)
		}
		return nil
	}, job)
	stop()
	p.WaitEqual(job)
}

func TestAForgottenXAPrepareShowsAsTheOldestLogNeeded(t *testing.T) {
	t.Parallel()
	source := NewSourceOn(t, testenv.StartMySQL(t, testenv.MySQLOptions{GTID: true, Args: []string{"--binlog-expire-logs-seconds=7200"}}))
	source.Script("CREATE TABLE t (id INT PRIMARY KEY)")
	p := NewPipeline(t, source, NewSink(t, SQLite))
	job := p.Start(listenAnywhere())
	job.WaitLog(AllLive)
	needs := func(isOldest bool, heldBy string) {
		t.Helper()
		files := source.Query("SHOW BINARY LOGS")
		file := files[len(files)-map[bool]int{false: 1, true: 2}[isOldest]][0]
		Eventually(t, "the needed log", func() error {
			log := printed[status.Status](t, p, "status", 0).NeededLog
			if log == nil || log.PurgeSeconds == nil {
				return fmt.Errorf("it is %+v", log)
			} else if log.Position != file || !strings.HasPrefix(log.HeldBy, heldBy) || math.Round(*log.PurgeSeconds+*log.AgeSeconds) != 7200 {
				return fmt.Errorf("it is %+v with %v s left, want %s", log, *log.PurgeSeconds, file)
			}
			return nil
		}, job)
	}
	needs(false, "")

	source.Script("XA START 'forgotten'; INSERT INTO t VALUES (1); XA END 'forgotten'; XA PREPARE 'forgotten'")
	source.Script("FLUSH BINARY LOGS; INSERT INTO t VALUES (2)")
	needs(true, "the prepared XA transaction")
	expectEnd(t, p.Command("status"), 0, "the source may purge it in")
	siteOf(job).await("/metrics", 200, fmt.Sprintf("tailrace_needed_log_purge_seconds{job_name=%q} ", p.Name))

	source.Script("XA COMMIT 'forgotten'")
	needs(false, "")
	p.WaitEqual(job)
}

func TestABackfillShowsItsRateAndTheTimeLeft(t *testing.T) {
	t.Parallel()
	source := NewSource(t, GTIDOn)
	p := NewPipeline(t, source, NewSink(t, SQLite), slowBackfill(source))
	job := p.Start(Set("source.read_limit.rows_per_second", "50"))
	job.WaitLog(TableCopying)
	Eventually(t, "a rate", func() error {
		s := printed[status.Status](t, p, "status", 0)
		if len(s.Tables) == 0 || s.Tables[0].RowsPerSecond == 0 {
			return fmt.Errorf("the status is %+v", s)
		}
		table := s.Tables[0]
		if rows, left := table.RowsPerSecond*table.SecondsLeft, table.RowsEstimated-table.RowsCopied; rows < left || rows >= left+table.RowsPerSecond {
			t.Errorf("the time left doesn't follow from the rest: %+v", table)
		}
		return nil
	}, job)
	expectEnd(t, p.Command("status"), 0, " a second, ")
}
