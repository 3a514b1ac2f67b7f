package e2e

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

const (
	lockedTable = "table is locked at the source, so it waits while the others go on"
	interrupted = "interrupted; trying again from the last checkpoint"
)

func TestALockedTableWaitsAlone(t *testing.T) {
	t.Parallel()
	source := NewSource(t, GTIDOn)
	source.Script(twoTables + "CREATE TABLE big LIKE a; INSERT INTO big SELECT n FROM " + numbered(1000))
	p := NewPipeline(t, source, NewSink(t, SQLite), Set("source.snapshot.split.size", "10"))
	release := lockTables(t, source, "a")
	printed[report](t, p, "check", 0).require(t, false, "is locked at the source")
	job := p.Start(Set("source.read_limit.rows_per_second", "10"))
	job.WaitLog(lockedTable, "table", source.Qualified("a"))
	job.WaitLog(TableLive, "table", source.Qualified("b"))
	Eventually(t, "the wait in the status", func() error {
		if status := p.Command("status"); status.Wait() != 0 || !strings.Contains(status.Stdout(), "waits for a lock at the source, since") {
			return errors.New(status.Stdout())
		}
		return nil
	}, job)
	release()
	job.WaitLog(TableLive, "table", source.Qualified("a"))

	// Now the table whose chunks all readers have is locked.
	release = lockTables(t, source, "big")
	job.WaitLog(lockedTable, "table", source.Qualified("big"))
	p.Command("resync", Args("b")).WaitExit(0)
	job.WaitLogCount(2, TableLive, "table", source.Qualified("b"))
	release()
	if job.Stop(); len(job.Logged(interrupted)) > 0 {
		t.Error("a lock interrupted the job")
	}
	p.CatchUp()
	p.RequireEqual()
}

func TestABackfillEndsThoughItsTableGrowsFaster(t *testing.T) {
	t.Parallel()
	forEachKind(t, []SinkKind{SQLite, Files}, func(t *testing.T, sink Sink) {
		source := NewSource(t, GTIDOff)
		source.Script("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY); INSERT INTO t SELECT n + 1 FROM " + numbered(500))
		// Each chunk takes a tenth of a second, in which the table gains several times as many rows.
		p := NewPipeline(t, source, sink, Set("source.snapshot.split.size", "10"), Set("source.read_limit.rows_per_second", "100"), Set("source.parallelism", "1"))
		stop := keepWriting(t, source, 1, 10*time.Millisecond, func(*rand.Rand) string { return "INSERT INTO t VALUES ()" })
		job := p.Start()
		job.WaitLog(AllLive)
		stop()
		job.Stop()
		p.CatchUp(Set("source.read_limit.rows_per_second", "0"))
		p.RequireEqual()
	})
}

// These change the settings of both servers, so they have one of their own.
func TestTheLimitsOfAMySQLServer(t *testing.T) {
	t.Parallel()
	server := testenv.StartMySQL(t, testenv.MySQLOptions{})
	source, sink := NewSourceOn(t, server), NewMySQLSinkOn(t, server)
	source.Script(lenient + "CREATE TABLE t (id INT PRIMARY KEY, v TEXT); INSERT INTO t SELECT n, MD5(n) FROM " + numbered(30000) + "; CREATE USER writer; GRANT ALL ON *.* TO writer")
	p := NewPipeline(t, source, sink, Set("sink.username", "writer"))
	job := p.Start()
	job.WaitLog(AllLive)
	for _, c := range []struct{ code, fault, cure string }{
		{"1226", "ALTER USER writer WITH MAX_QUERIES_PER_HOUR 1", "ALTER USER writer WITH MAX_QUERIES_PER_HOUR 0"},
		{"1226", "ALTER USER cdc WITH MAX_CONNECTIONS_PER_HOUR 1", "ALTER USER cdc WITH MAX_CONNECTIONS_PER_HOUR 0"},
		{"1792", "SET GLOBAL transaction_read_only = ON", "SET GLOBAL transaction_read_only = OFF"},
	} {
		earlier := len(job.Stderr())
		source.Script(c.fault)
		for _, session := range source.Query("SELECT ID FROM information_schema.PROCESSLIST WHERE USER = 'writer'") {
			_, _ = source.DB.ExecContext(t.Context(), "KILL "+session[0]) // the job closes the others once it has lost one
		}
		Eventually(t, "the error "+c.code, func() error {
			if !strings.Contains(job.Stderr()[earlier:], " "+c.code+" ") {
				return errors.New("it is not in the log")
			}
			return nil
		}, job)
		source.Script(c.cure + "; SET SESSION transaction_read_only = OFF; UPDATE t SET v = RAND() WHERE id = 1")
		p.WaitEqual(job)
	}
	source.Script("SET GLOBAL max_execution_time = 1")
	printed[verdict](t, p, "verify", 0)
}

func TestVerifyTakesRowsThatFlipForNoDifference(t *testing.T) {
	t.Parallel()
	source := NewSource(t, GTIDOn)
	source.Script("CREATE TABLE keyed (id INT PRIMARY KEY, v INT); CREATE TABLE keyless (id INT, v INT); " +
		"INSERT INTO keyed SELECT n, 0 FROM " + numbered(201) + "; INSERT INTO keyless SELECT * FROM keyed")
	p := NewPipeline(t, source, NewSink(t, SQLite))
	p.Start().WaitLog(AllLive)
	defer keepWriting(t, source, 1, 20*time.Millisecond, func(random *rand.Rand) string {
		return fmt.Sprintf("UPDATE keyed SET v = 1 - v WHERE id < 200 AND id %% 10 = %d; UPDATE keyless SET v = 1 - v WHERE id < 200 AND id %% 10 = %[1]d", random.IntN(10))
	})()
	for range 4 {
		printed[verdict](t, p, "verify", 0)
	}
	// A row that is wrong still shows among them.
	tamper(p.Sink, "keyed", "v = 7", "id = 200")
	tamper(p.Sink, "keyless", "", "id = 200")
	if got := printed[verdict](t, p, "verify", 3).differences(); strings.Join(got, "; ") != "keyed differing 200 v; keyless missing 200, 0" {
		t.Errorf("verify found %q", got)
	}
}
