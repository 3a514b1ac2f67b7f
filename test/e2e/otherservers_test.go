//go:build system

package e2e

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

func startMariaDB(t *testing.T, args ...string) *testenv.MySQL {
	t.Helper()
	server, err := testenv.LaunchRelease("mariadb-10.11", testenv.MySQLOptions{Args: args})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	return server
}

func TestMariaDB(t *testing.T) {
	t.Parallel()
	server := startMariaDB(t)
	for _, name := range []string{"mariadb-two-phase-alter", "mariadb-two-phase-rollback", "statement-session", "statement-temporary-shadow",
		"statement-temporary-ddl", "statement-view-and-function", "engine-merge", "engine-merge-writes"} {
		t.Run(name, func(t *testing.T) {
			s, source := loadScenario(t, name), NewSourceOn(t, server)
			source.Script(s.before)
			f := fleet{t, source, []*Pipeline{NewPipeline(t, source, NewSink(t, SQLite), FollowNewTables())}}
			f.catchUp()
			source.Script(s.during)
			if copies := f.pipelines[0].CatchUp().Logged(TableCopying); strings.HasPrefix(name, "mariadb") && len(copies) > 0 {
				t.Errorf("it took a new copy: %v", copies)
			}
			f.requireEqual()
		})
	}

	t.Run("a statement in another database", func(t *testing.T) {
		source, other := NewSourceOn(t, server), NewSourceOn(t, server)
		source.Script("CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE mysql.heartbeat (id INT)")
		p := NewPipeline(t, source, NewSink(t, SQLite))
		job := p.Start()
		job.WaitLog(AllLive)
		source.Script("SET binlog_format = STATEMENT; INSERT INTO mysql.heartbeat VALUES (1); SET binlog_format = ROW; INSERT INTO t VALUES (1)")
		p.WaitEqual(job)
		awaitStanding(t, p, "health", isHealthy, job)
		other.Script("CREATE TABLE loud (id INT); SET binlog_format = STATEMENT; INSERT INTO loud VALUES (1)")
		awaitStanding(t, p, "a flag", isUnhealthy("through a trigger"), job)
	})

	t.Run("keys whose trailing spaces count", func(t *testing.T) {
		source, sink := NewSourceOn(t, server), NewSink(t, MySQL)
		for _, collation := range []string{"latin1_swedish_nopad_ci", "utf8mb3_nopad_bin", "utf8mb4_unicode_nopad_ci"} {
			source.Script(fmt.Sprintf("CREATE TABLE %s (id VARCHAR(8) COLLATE %[1]s PRIMARY KEY); INSERT INTO %[1]s VALUES ('é'), ('a')", collation))
		}
		f := fleet{t, source, []*Pipeline{NewPipeline(t, source, sink)}}
		f.pipelines[0].Compare.AnyTypes = true
		f.requireCaughtUp(3)
		// This is how the first release made such a key.
		sink.Exec("ALTER TABLE " + sink.Table("utf8mb3_nopad_bin") + " MODIFY id VARCHAR(8) COLLATE utf8mb3_bin")
		f.requireCaughtUp(1)
		source.Script("INSERT INTO latin1_swedish_nopad_ci VALUES ('a '); INSERT INTO utf8mb3_nopad_bin VALUES ('a '); INSERT INTO utf8mb4_unicode_nopad_ci VALUES ('a ')")
		f.requireCaughtUp(0)
	})

	t.Run("a replica that doesn't log", func(t *testing.T) {
		replica := startMariaDB(t, "--server-id=2")
		source := NewSourceOn(t, replica)
		source.Script("CREATE TABLE t (id INT PRIMARY KEY)")
		p := NewPipeline(t, source, NewSink(t, SQLite), lookEverySecond())
		job := p.Start()
		job.WaitLog(AllLive)
		host, port, _ := net.SplitHostPort(server.Addr)
		// Far ahead of the replica's own, as after years of replication.
		server.Script(t, "", "SET gtid_seq_no = 1000000; CREATE DATABASE marker")
		replica.Script(t, "", fmt.Sprintf("SET GLOBAL gtid_slave_pos = '0-1-1000000'; CHANGE MASTER 'named' TO MASTER_HOST = '%s', MASTER_PORT = %s, "+
			"MASTER_USER = 'root', MASTER_USE_GTID = slave_pos; START SLAVE 'named'", host, port))
		const cure = "--log-slave-updates"
		awaitStanding(t, p, "a flag", isUnhealthy(cure), job)
		job.Stop()
		for _, script := range []string{"DO 0", "STOP SLAVE 'named'"} {
			replica.Script(t, "", script)
			printed[report](t, p, "check", 2).require(t, true, cure)
			printed[report](t, p, "check", 2, Flag("--from", replica.RootURL(source.Database))).require(t, true, cure)
		}
		replica.Script(t, "", "RESET SLAVE 'named' ALL; GRANT SLAVE MONITOR ON *.* TO "+testenv.CDCUser)
		printed[report](t, p, "check", 0)

		logging := NewSourceOn(t, startMariaDB(t, "--server-id=3", cure))
		logging.Script(fmt.Sprintf("CREATE TABLE t (id INT); SET GLOBAL gtid_slave_pos = '0-1-1000000'; CHANGE MASTER TO MASTER_HOST = '%s', MASTER_PORT = %s, "+
			"MASTER_USER = 'root', MASTER_USE_GTID = slave_pos; START SLAVE", host, port))
		printed[report](t, NewPipeline(t, logging, NewSink(t, SQLite)), "check", 0)
	})
}

func TestOlderClickHouses(t *testing.T) {
	t.Parallel()
	for _, release := range []string{"24.8", "25.8"} {
		t.Run(release, func(t *testing.T) {
			server := testenv.StartOldClickHouse(t, release)
			newSink := func(t *testing.T) clickhouseHTTPSink {
				return clickhouseHTTPSink{NewClickHouseSinkOn(t, server).(clickhouseSink)}
			}
			t.Run("times", func(t *testing.T) { getsOnlyTimesThatItCanRead(t, newSink(t)) })
			t.Run("a dead remote database", func(t *testing.T) {
				remote := testenv.StartMySQL(t, testenv.MySQLOptions{})
				server.Query(t, "CREATE DATABASE theirs ENGINE = MySQL('"+remote.Addr+"', 'mysql', 'root', '')")
				remote.Kill()
				if _, err := server.Do(t.Context(), "SELECT comment FROM system.tables"); err == nil {
					t.Fatal("the server lists its tables all the same")
				}
				source := NewSource(t, GTIDOn)
				source.Script(parts)
				f := fleet{t, source, []*Pipeline{NewPipeline(t, source, newSink(t))}}
				f.requireCaughtUp(1)
				source.Script("ALTER TABLE t ADD more TEXT")
				f.requireCaughtUp(0)
			})
		})
	}
}

func getsOnlyTimesThatItCanRead(t *testing.T, sink clickhouseHTTPSink) {
	source := NewSource(t, GTIDOn)
	source.Script(`CREATE TABLE t (id INT PRIMARY KEY, at DATETIME(3)); CREATE TABLE keyed (at DATETIME PRIMARY KEY);
		INSERT INTO t VALUES (1, '2500-06-15 12:00'), (2, '2299-12-31 23:59:59.999'); INSERT INTO keyed VALUES ('2500-06-15'), ('2600-06-15')`)
	p := NewPipeline(t, source, sink)
	if changed := p.CatchUp().Logged("values are changed to fit", "column", "at"); len(changed) != 1 {
		t.Errorf("the log tells of %d changed columns", len(changed))
	}
	source.Script("INSERT INTO t VALUES (3, '1000-01-01 12:00'); ALTER TABLE t ADD due DATETIME DEFAULT '9999-12-31'")
	p.CatchUp()
	const last = "2299-12-31 23:59:59"
	requireReads(t, sink, "SELECT at, due FROM "+sink.Final("t")+" ORDER BY id",
		fmt.Sprintf("%s.000,%[1]s;%[1]s.999,%[1]s;1900-01-01 00:00:00.000,%[1]s", last))
	requireReads(t, sink, "SELECT at FROM "+sink.Final("keyed")+" ORDER BY 1", "2500-06-15 00:00:00;2600-06-15 00:00:00")
	printed[verdict](t, p, "verify", 0)

	// The first release stored such a time as it was, and the server misreads it.
	tamper(sink, "t", "at = fromUnixTimestamp64Milli(toInt64(16739524800000))", "id = 1")
	printed[verdict](t, p, "verify", 3)
}
