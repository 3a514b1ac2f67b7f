package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
	"github.com/tailrace-cdc/tailrace/test/judge"
)

func expectPostgres(t *testing.T, sink Sink, query, want string) {
	t.Helper()
	if got, err := sink.Query(query); err != nil || got.String() != want {
		t.Fatalf("%s gave %q, %v; want %q", query, got, err, want)
	}
}

func expectEnd(t *testing.T, job *Job, code int, want string) {
	t.Helper()
	if job.WaitExit(code); !strings.Contains(job.Stdout()+job.Stderr(), want) {
		t.Fatalf("%v didn't say %q:\n%s", job, want, job.Stdout())
	}
}

func TestPostgreSQLHoldsEveryTypeWithAndWithoutAKey(t *testing.T) {
	t.Parallel()
	const keyable = "u BIGINT UNSIGNED, b BIT(64), d DECIMAL(65,30), f FLOAT, g DOUBLE, y YEAR, tm TIME(2), ts TIMESTAMP(1), da DATE, dt DATETIME, bin VARBINARY(9), s VARCHAR(9)"
	const rows = `(18446744073709551615, ~0, -1.5, 1e-45, -0e0, 0, '-838:59:58.99', 0, 0, '2021-02-30 01:02:03', x'005c27', 'a\\\t''?', '{"a": 1.10}'),
		(0, 0, 0, 3.4e38, 0, 2155, '24:00:00', '2038-01-19 03:14:07.9', '0001-01-01', '9999-12-31 23:59:59', '', '', 'null')`
	source := NewSource(t, GTIDOn)
	source.Script(`SET sql_mode = 'ALLOW_INVALID_DATES', time_zone = '+00:00';
		CREATE TABLE keyed (` + keyable + `, j JSON, PRIMARY KEY (u, b, d, f, g, y, tm, ts, da, dt, bin, s));
		CREATE TABLE keyless (` + keyable + `, j JSON);
		INSERT INTO keyed VALUES ` + rows + `; INSERT INTO keyless VALUES ` + rows + `, ` + rows)
	p := NewPipeline(t, source, NewSink(t, PostgreSQL))
	if job := p.CatchUp(); len(job.Logged("values are changed to fit", "column", "da")) != 1 {
		t.Error("the zero date outside the key should be logged, and only that one")
	}
	p.RequireEqual()
	printed[verdict](t, p, "verify", 0)
	expectPostgres(t, p.Sink, "SELECT da, dt FROM "+p.Sink.Table("keyed")+" WHERE u > 0", "0000-00-00,2021-02-30 01:02:03")

	source.Script(`SET sql_mode = 'ALLOW_INVALID_DATES'; UPDATE keyed SET y = 2000; UPDATE keyless SET y = 2000 LIMIT 3;
		ALTER TABLE keyless MODIFY f DOUBLE, MODIFY u DECIMAL(30,2), MODIFY dt DATETIME(4), MODIFY tm TIME(6), ADD z VARCHAR(9) NOT NULL DEFAULT 'a\0''' FIRST;
		DELETE FROM keyless LIMIT 1`)
	p.CatchUp()
	p.RequireEqual()
	printed[verdict](t, p, "verify", 0)
}

func TestPostgreSQLKeepsLongNamesApart(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("é", 40)
	source := NewSource(t, GTIDOn)
	for i := range 2 {
		source.Script(fmt.Sprintf("CREATE TABLE %s%d (%[1]s1 INT PRIMARY KEY, %[1]s2 INT, xmin INT); INSERT INTO %[1]s%[2]d VALUES (%[2]d, 5, 6)", long, i))
	}
	p := NewPipeline(t, source, NewSink(t, PostgreSQL))
	p.CatchUp()
	source.Script(fmt.Sprintf("UPDATE %s1 SET xmin = 7; ALTER TABLE %[1]s1 RENAME COLUMN %[1]s2 TO %[1]s3", long))
	if job := p.CatchUp(); len(job.Logged("table is being copied")) > 0 {
		t.Error("a table with a long name was not found again")
	}
	printed[verdict](t, p, "verify", 0)
	source.Script(fmt.Sprintf("RENAME TABLE %s0 TO a, %[1]s1 TO b", long))
	p.CatchUp(FollowNewTables())
	p.RequireEqual()
}

func TestPostgreSQLRefusesWhatNoRuleCovers(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ change, cure string }{
		"NUL in a key":   {`INSERT INTO t VALUES ('a\0', 1)`, "make the column binary"},
		"2 in a boolean": {"INSERT INTO t VALUES ('b', 2)", "set int_type_narrowing = false"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source := NewSource(t, GTIDOn)
			source.Script("CREATE TABLE t (id VARCHAR(9) COLLATE utf8mb4_0900_bin PRIMARY KEY, flag TINYINT(1)); INSERT INTO t VALUES ('a\uFFFD', 1)")
			p := NewPipeline(t, source, NewSink(t, PostgreSQL), Set("source.int_type_narrowing", "true"))
			p.CatchUp()
			printed[verdict](t, p, "verify", 0)
			source.Exec(c.change)
			expectEnd(t, p.Start(StopAtLatest()), 1, c.cure)
			expectPostgres(t, p.Sink, "SELECT id, flag FROM "+p.Sink.Table("t"), "a\uFFFD,true")
		})
	}
}

func TestPostgreSQLNeedsOnlyOneSchema(t *testing.T) {
	t.Parallel()
	source, admin, user := NewSource(t, GTIDOn), NewSink(t, PostgreSQL).(postgresSink), uniqueName(t)
	source.Script("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
	admin.Create()
	admin.Exec("CREATE ROLE " + user + " LOGIN")
	limited, schema := admin, strings.TrimSuffix(admin.tablePrefix, ".")
	limited.url = strings.Replace(admin.url, "user=postgres", "user="+user, 1)
	p := NewPipeline(t, source, limited)

	grant := fmt.Sprintf("GRANT USAGE, CREATE ON SCHEMA %q TO %q", schema, user)
	expectEnd(t, p.Command("check"), 2, grant)
	admin.Exec(grant)
	p.CatchUp()
	p.RequireEqual()
	expectPostgres(t, admin, "SELECT count(*) > 0 FROM "+admin.Table("_tailrace_checkpoint"), "true")

	// A later grant must not move the checkpoint, when the job has to connect again.
	job := p.Start()
	job.WaitLog(Following)
	admin.Exec("ALTER ROLE " + user + " SUPERUSER")
	admin.Exec("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = '" + user + "'")
	job.WaitLogCount(2, Following)
	source.Exec("INSERT INTO t VALUES (2)")
	p.WaitEqual(job)
	job.Stop()
}

func TestPostgreSQLSchemasFollowTheSourcesDatabases(t *testing.T) {
	t.Parallel()
	one, other, server := NewSource(t, GTIDOn), NewSource(t, GTIDOn), sinkPostgres(t)
	one.Script("CREATE TABLE a (id INT PRIMARY KEY); INSERT INTO a VALUES (1)")
	other.Script("CREATE TABLE a (id INT PRIMARY KEY); INSERT INTO a VALUES (2)")
	run := []Option{Args("run", "--from", one.Server.CDCURL(""), "--to", "postgres://postgres@"+server.Addr+"/postgres", "--name", uniqueName(t)),
		Set("source.tables", one.Qualified("*")+","+other.Qualified("*")), StopAtLatest(), Env("PGHOST=/absent", "PGSSLMODE=require", "PGOPTIONS=-c absent=1")}
	StartJob(t, run...).WaitExit(0)
	one.Script(fmt.Sprintf("RENAME TABLE a TO spare, %s TO a, spare TO %[1]s; INSERT INTO a VALUES (3)", other.Qualified("a")))
	StartJob(t, run...).WaitExit(0)
	expectPostgres(t, NewSink(t, PostgreSQL), fmt.Sprintf("SELECT (SELECT sum(id) FROM %s), (SELECT sum(id) FROM %s)", one.Qualified("a"), other.Qualified("a")), "5,1")
}

func TestPostgreSQLLogsInOverTLS(t *testing.T) {
	t.Parallel()
	certificate, key := selfSigned(t)
	stranger, _ := selfSigned(t)
	source, server := NewSource(t, GTIDOn), testenv.StartPostgres(t)
	if err := server.Secure(readFile(t, certificate), readFile(t, key)); err != nil {
		t.Fatal(err)
	}
	sink := NewPostgresSinkOn(t, server)
	sink.Exec("CREATE ROLE writer LOGIN SUPERUSER PASSWORD 'pg-secret'")
	source.Script("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
	p := NewPipeline(t, source, sinkAt{sink, "postgres://writer:pg-secret@" + server.Addr + "/postgres"}, Set("sink.schema", sink.Judge().(judge.Postgres).Schema))
	trust := Set("sink.tls.ca-file", certificate)
	expectEnd(t, p.Start(), 2, "no encryption")
	expectEnd(t, p.Start(Set("sink.tls.ca-file", stranger)), 2, "unknown authority")
	expectEnd(t, p.Start(trust, Set("sink.password", "wrong")), 2, "password authentication failed")
	p.CatchUp(trust)
	p.RequireEqual()
}
