//go:build system

package e2e

import (
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

func startMariaDB(t *testing.T, args ...string) *testenv.MySQL {
	t.Helper()
	return startRelease(t, "mariadb-10.11", args...)
}

func startRelease(t *testing.T, release string, args ...string) *testenv.MySQL {
	t.Helper()
	server, err := testenv.LaunchRelease(release, testenv.MySQLOptions{Args: args})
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

// TestMariaDBsOwnCases runs alone on each server, as some of them set global variables. TestMatrix takes the other ways and sinks.
func TestMariaDBsOwnCases(t *testing.T) {
	t.Parallel()
	for release, kinds := range map[string][]SinkKind{"mariadb-10.11": {ClickHouse}, "mariadb-11.8": {MySQL, PostgreSQL}} {
		t.Run(release, func(t *testing.T) {
			t.Parallel()
			var all scenario
			for _, name := range []string{"mariadb-compressed-column", "mariadb-compressed-events", "mariadb-generated", "mariadb-history", "mariadb-long-key", "mariadb-long-unique",
				"mariadb-old-temporal", "mariadb-own-values", "mariadb-system-versioned", "mariadb-uuid-inet", "cascade-keys", "cascade-statements"} {
				s := loadScenario(t, name)
				all.before, all.during = all.before+s.before, all.during+strings.ReplaceAll(s.during, "DO SLEEP", "DO ")
			}
			f := all.prepareOn(t, NewSourceOn(t, startRelease(t, release)), kinds...)
			f.catchUp()
			f.source.Script(all.during)
			for i, job := range f.start(StopAtLatest()) {
				job.WaitExit(0)
				for _, copying := range job.Logged(TableCopying) {
					if copying["table"] != f.source.Qualified("mirrors") { // whose new column's default only the server can spell
						t.Errorf("a new copy hides how the stream was read: %v", copying)
					}
				}
				f.pipelines[i].RequireEqual()
				printed[verdict](t, f.pipelines[i], "verify", 0)
			}
		})
	}
}

func TestATimeThatOnlyMariaDBHoldsIsKeptAsText(t *testing.T) {
	t.Parallel()
	source := NewSourceOn(t, startRelease(t, "mariadb-11.8"))
	source.Script("SET time_zone = '+00:00'; CREATE TABLE t (id INT PRIMARY KEY, at TIMESTAMP NULL, span TIME(1)); INSERT INTO t VALUES (1, '2100-01-01', '838:59:59.9')")
	p := NewPipeline(t, source, NewSink(t, MySQL))
	expectEnd(t, p.Start(StopAtLatest()), 1, "sink.columns-as-text")
	p.Command("resync", Args("t")).WaitExit(0)
	p.CatchUp(Set("sink.columns-as-text", "t.at,t.span"))
	requireReads(t, p.Sink, "SELECT at, span FROM "+p.Sink.Table("t"), "2100-01-01 00:00:00,838:59:59.9")
	fleet{t, source, []*Pipeline{NewPipeline(t, source, NewSink(t, ClickHouse)), NewPipeline(t, source, NewSink(t, PostgreSQL))}}.requireCaughtUp(1)
}

func TestAChangelogFromMariaDB118DoesWithoutGeneratedColumns(t *testing.T) {
	t.Parallel()
	source := NewSourceOn(t, startRelease(t, "mariadb-11.8"))
	source.Script("CREATE TABLE t (id INT PRIMARY KEY, twice INT AS (2*n) STORED, n INT); INSERT INTO t (id, n) VALUES (1, 1), (2, NULL)")
	f := fleet{t, source, []*Pipeline{NewPipeline(t, source, NewSink(t, Files))}}
	f.requireCaughtUp(1)
	source.Exec("UPDATE t SET n = 2 WHERE id = 1")
	expectEnd(t, f.pipelines[0].CatchUp(), 0, "leave those columns out with a filter transform")
	f.requireEqual()

	f.pipelines[0] = NewPipeline(t, source, NewSink(t, Files), Set("transform", "[{filter: {exclude_fields: [twice]}}]"))
	f.pipelines[0].Compare.Columns = map[string][]string{"t": {"id", "n"}}
	f.requireCaughtUp(1)
	source.Script("UPDATE t SET n = IF(id = 1, NULL, 3); DELETE FROM t WHERE id = 1")
	f.requireCaughtUp(0)
}

func TestMySQL57WithoutGTIDs(t *testing.T) {
	t.Parallel()
	server := startRelease(t, "mysql-5.7", "--plugin-load-add=semisync_master.so", "--rpl-semi-sync-master-timeout=3600000")
	requireFence(t, server, "update") // it holds no XA COMMIT back

	t.Run("random values", func(t *testing.T) { requireRandomValues(t, NewSourceOn(t, server)) })

	// Some commit is always under way, so the fence can't wait for a moment without any.
	source := NewSourceOn(t, server)
	source.Script(dynasty + "SET GLOBAL sync_binlog = 1, GLOBAL binlog_group_commit_sync_delay = 30000")
	stop := keepWriting(t, source, 12, 0, func(r *rand.Rand) string {
		return fmt.Sprintf("DO SLEEP(%d/1000); REPLACE INTO kings VALUES (%d); INSERT IGNORE INTO dukes VALUES (%d, %[2]d)", r.IntN(30), r.IntN(99), r.IntN(999))
	})
	p := NewPipeline(t, source, NewSink(t, SQLite))
	p.CatchUp()
	stop()
	fleet{t, source, []*Pipeline{p}}.requireCaughtUp(0)

	// The way to GTIDs takes no restart, and no new copy.
	source.Script("SET GLOBAL enforce_gtid_consistency = ON; SET GLOBAL gtid_mode = OFF_PERMISSIVE")
	printed[report](t, p, "check", 2).require(t, true, "SET GLOBAL gtid_mode = ON")
	source.Script("SET GLOBAL gtid_mode = ON_PERMISSIVE; SET GLOBAL gtid_mode = ON; DELETE FROM kings LIMIT 9")
	fleet{t, source, []*Pipeline{p}}.requireCaughtUp(0)
}

// No such service was at hand. These servers only bear the marks by which its documentation says that one is known.
func TestAManagedSourceGetsItsOwnCure(t *testing.T) {
	t.Parallel()
	checked := func(setUp string, args ...string) (*Source, func() string) {
		source := NewSourceOn(t, startMariaDB(t, args...))
		source.Script("CREATE TABLE t (id INT PRIMARY KEY);" + setUp)
		p := NewPipeline(t, source, NewSink(t, SQLite))
		return source, func() string { return fmt.Sprint(printed[report](t, p, "check", 0).Findings) }
	}
	for cure, c := range map[string]struct{ arg, setUp, follow string }{
		"rds_set_configuration('binlog retention hours', 168)": {"--basedir=/rdsdbbin/mariadb",
			"CREATE TABLE mysql.rds_configuration (name TEXT, value TEXT); INSERT INTO mysql.rds_configuration VALUES ('binlog retention hours', NULL)",
			"UPDATE mysql.rds_configuration SET value = 168"},
		"--name binlog_expire_logs_seconds --value 604800": {"--version=10.11.9-MariaDB-azure", "", "SET GLOBAL binlog_expire_logs_seconds = 604800"},
	} {
		source, findings := checked(c.setUp, c.arg)
		if got := findings(); !strings.Contains(got, "purges its binlog as soon as it can") || !strings.Contains(got, cure) {
			t.Errorf("check found %s, want %s", got, cure)
		}
		source.Script(c.follow)
		if got := findings(); strings.Contains(got, cure) {
			t.Errorf("after the cure, check found %s", got)
		}
	}
}

func TestPgBouncer(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"session", "transaction", "statement"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			source, direct := NewSource(t, GTIDOn), NewSink(t, PostgreSQL)
			pooler := &testenv.Postgres{Addr: testenv.StartPgBouncer(t, sinkPostgres(t), mode)}
			source.Script(dynasty + "CREATE TABLE t (id INT PRIMARY KEY, at TIMESTAMP NULL, f DOUBLE); INSERT INTO t VALUES (1, '2020-01-02 03:04:05', 0.1e0 + 0.2e0)")
			p := NewPipeline(t, source, sinkAt{direct, strings.Replace(direct.URL(), sinkPostgres(t).Addr, pooler.Addr, 1)})
			if mode == "statement" {
				expectEnd(t, p.Command("check"), 2, "pool_mode")
				return
			}
			job := p.Start()
			job.WaitLog(AllLive)
			job.Kill()

			// Other clients get the backends that the job had, and must neither find its settings nor be killed for its lock.
			var others []*sql.Tx
			for pool := pooler.DB(t); len(others) < 4; {
				other, err := pool.Begin()
				if err != nil {
					t.Fatal(err)
				}
				others = append(others, other)
			}
			source.Script("DELETE FROM kings WHERE id = 1; ALTER TABLE t ADD n INT DEFAULT 3")
			p.CatchUp()
			for _, other := range others {
				var left int
				err := other.QueryRow("SELECT (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()) + " +
					"(SELECT count(*) FROM pg_settings WHERE source = 'session' AND name NOT IN " +
					"('application_name', 'client_encoding', 'DateStyle', 'TimeZone', 'standard_conforming_strings'))").Scan(&left) // the pooler sets those for each client
				if err = errors.Join(err, other.Commit()); err != nil || left > 0 {
					t.Errorf("another client found %d locks and settings; %v", left, err)
				}
			}
			p.RequireEqual()
			printed[verdict](t, p, "verify", 0)
			p.Command("resync", Args("--all")).WaitExit(0)
			fleet{t, source, []*Pipeline{p}}.requireCaughtUp(4)
		})
	}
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
