package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/crash"
	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

var serverSinks = []SinkKind{MySQL, PostgreSQL}

func (f fleet) inBulk() fleet {
	for _, p := range f.pipelines {
		p.options = append(p.options, InBulk(), Set("sink.parallelism", "3"))
	}
	return f
}

// LOAD DATA, binary COPY, REPLACE, shared scans and further sessions must give the copies that plain statements do.
func TestValuesAndKeysInBulk(t *testing.T) {
	t.Parallel()
	isAboutRows := regexp.MustCompile(`^(value|key)-|cascade-chain|ddl-generated`)
	for _, name := range caseNames(t) {
		if isAboutRows.MatchString(name) {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				s := loadScenario(t, name)
				s.runStopped(s.prepare(t, GTIDOn, serverSinks...).inBulk())
			})
		}
	}
	t.Run("postgres", func(t *testing.T) {
		forEachPostgresCase(t, func(t *testing.T, c postgresCase) { c.run(c.prepare(t, serverSinks...).inBulk(), false) }, regexp.MustCompile(`^(type|value|key)`))
	})
}

func statusOf(t *testing.T, sink Sink, name string) (count int) {
	t.Helper()
	if _, err := fmt.Sscan(mustRead(t, sink, "SHOW GLOBAL STATUS LIKE '"+name+"'")[0][1], &count); err != nil {
		t.Fatal(err)
	}
	return count
}

// The server is the test's own, so that its counters tell which way the rows took.
func TestMySQLTakesTheCheapWaysOnlyWhereTheyAreExact(t *testing.T) {
	t.Parallel()
	server := testenv.StartMySQL(t, testenv.MySQLOptions{Args: []string{"--skip-log-bin", "--local-infile=1"}})
	source, sink := NewSource(t, GTIDOn), NewMySQLSinkOn(t, server)
	source.Script(lenient + "CREATE TABLE t (id INT PRIMARY KEY, v INT, note VARCHAR(20), y YEAR, b BIT(9), raw VARBINARY(4)); CREATE TABLE visits (v INT, note VARCHAR(20));" +
		`INSERT INTO t SELECT n, n, 'a\t\\N', 0, 257, x'005c09' FROM ` + numbered(5000) + "; INSERT INTO visits SELECT id % 4000, note FROM t")
	p := NewPipeline(t, source, sink)
	p.CatchUp()
	source.Exec("UPDATE t SET v = v + 10000")
	deletes := statusOf(t, sink, "Handler_delete")
	p.CatchUp()
	if loads, undone := statusOf(t, sink, "Com_load"), statusOf(t, sink, "Com_rollback_to_savepoint"); loads < 2 || undone > 0 || statusOf(t, sink, "Handler_delete") > deletes+100 {
		t.Errorf("the sink ran %d loads and took %d back, or it deleted the updated rows", loads, undone)
	}

	source.Script("DELETE FROM visits WHERE v BETWEEN 500 AND 1499; DELETE FROM visits WHERE v = 7 LIMIT 1")
	read := statusOf(t, sink, "Handler_read_rnd_next")
	p.CatchUp()
	if read = statusOf(t, sink, "Handler_read_rnd_next") - read; read > 10*5000 {
		t.Errorf("1,500 deletes from 5,000 rows without a key read %d rows", read)
	}
	p.RequireEqual()

	// LOAD DATA only warns of a value that it cuts short.
	sink.Exec("ALTER TABLE " + sink.Table("t") + " MODIFY note VARCHAR(5)")
	source.Exec("UPDATE t SET note = IF(id = 4321, 'far too long', 'short')")
	expectEnd(t, p.Start(StopAtLatest()), 1, "Data truncated for column 'note'")
	requireReads(t, sink, "SELECT COUNT(*) FROM "+sink.Table("t")+" WHERE note = 'short'", "0")
	sink.Exec("ALTER TABLE " + sink.Table("t") + " MODIFY note VARCHAR(20)")
	p.CatchUp()

	// A REPLACE would have one row displace the other.
	sink.Exec("ALTER TABLE " + sink.Table("t") + " ADD UNIQUE INDEX mine (v)")
	source.Exec("UPDATE t SET v = IF(id = 4321, 1, v - 10000)")
	expectEnd(t, p.Start(StopAtLatest()), 1, "drop the unique index")
	sink.Exec("ALTER TABLE " + sink.Table("t") + " DROP INDEX mine")
	sink.Exec("SET GLOBAL local_infile = 0")
	p.CatchUp()
	p.RequireEqual()
}

func TestPostgreSQLTakesBinaryRowsOnlyInTheTypesThatItHas(t *testing.T) {
	t.Parallel()
	source, sink := NewSource(t, GTIDOn), NewSink(t, PostgreSQL)
	source.Script("CREATE TABLE t (id BIGINT UNSIGNED PRIMARY KEY, v BIGINT, d DECIMAL(9,3), at DATETIME, took TIME, note TEXT, ok BOOL)")
	p, table, seen := NewPipeline(t, source, sink), sink.Table("t"), sink.Table("seen")
	p.Compare.Tables = []string{"t"}
	p.CatchUp()
	sink.Exec(fmt.Sprintf(`CREATE TABLE %s (statement text); CREATE FUNCTION %[1]s() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO %[1]s VALUES (current_query()); RETURN NULL; END';
		CREATE TRIGGER seen AFTER INSERT ON %s EXECUTE FUNCTION %[1]s()`, seen, table))
	source.Script(lenient + "INSERT INTO t SELECT n, -n, -n / 1000, '1999-12-31 23:59:59', '-100:00:01', 'née', n % 2 FROM " + numbered(1000))
	p.CatchUp()
	p.RequireEqual()
	expectPostgres(t, sink, "SELECT count(*) FROM "+seen+" WHERE statement LIKE '%FORMAT binary%'", "1")

	sink.Exec("ALTER TABLE " + table + " ALTER v TYPE double precision") // as wide as it was
	source.Exec("UPDATE t SET v = 7")
	p.CatchUp()
	expectPostgres(t, sink, "SELECT DISTINCT v::text FROM "+table, "7")
}

func TestFurtherSessionsLoseNothingInAKill(t *testing.T) {
	t.Parallel()
	forEachKind(t, serverSinks, func(t *testing.T, sink Sink) {
		source := NewSource(t, GTIDOn)
		source.Script(lenient + "CREATE TABLE t (id INT PRIMARY KEY, v INT); CREATE TABLE named (name VARCHAR(9) PRIMARY KEY, v INT); CREATE TABLE visits (v INT);" +
			"INSERT INTO t SELECT n, n FROM " + numbered(20_000))
		p := NewPipeline(t, source, sink)
		count := func(table, condition string) string {
			return mustRead(t, sink, "SELECT COUNT(*) FROM "+sink.Table(table)+" WHERE "+condition).String()
		}
		p.Start(Set("source.snapshot.split.size", "3000"), Set("sink.batch.bytes", "64KiB"), CrashAt(string(crash.ShareCommitted))).WaitCrash()
		if count("t", "v >= 0") == "0" {
			t.Fatal("no rows of the backfill are ahead of its checkpoint")
		}
		source.Exec("DELETE FROM t WHERE id % 3 = 0")
		p.CatchUp()
		p.RequireEqual()

		// The stream takes one session unless the job asks for more.
		source.Exec("UPDATE t SET v = -v - 1")
		p.Start(CrashAt(string(crash.RowsWritten))).WaitCrash()
		if got := count("t", "v < 0"); got != "0" {
			t.Fatalf("a reader sees %s rows of a transaction that is not committed", got)
		}
		source.Script("INSERT INTO named SELECT CONCAT('k', id), id FROM t; INSERT INTO visits SELECT id FROM t; UPDATE named SET name = UPPER(name) WHERE v % 2; DELETE FROM t WHERE id % 5 = 0")
		for _, point := range []crash.Point{crash.ShareCommitted, crash.RowsWritten} {
			p.Start(Set("sink.parallelism", "3"), Set("sink.flush.interval", "1h"), StopAtLatest(), CrashAt(string(point))).WaitCrash()
			source.Exec("UPDATE t SET v = v - 1")
		}
		if count("t", "v < 0") == "0" || count("visits", "v >= 0") != "0" {
			t.Fatal("only the rows with a key should be ahead of the checkpoint")
		}
		if job := p.CatchUp(); len(job.Logged(TableCopying)) > 0 {
			t.Error("a table was copied again")
		}
		p.RequireEqual()

		// Rows that trade unique values need one transaction.
		sink.Exec("CREATE UNIQUE INDEX mine ON " + sink.Table("t") + " (v)")
		source.Exec("UPDATE t SET v = -20005 - v")
		p.Start(Set("sink.parallelism", "3"), StopAtLatest(), CrashAt(string(crash.ShareCommitted))).WaitExit(0)
		p.RequireEqual()
	})
}

func TestABackfillMakesDoWithTheSessionsThatItGets(t *testing.T) {
	t.Parallel()
	source, sink := NewSource(t, GTIDOn), NewSink(t, MySQL)
	source.Script(lenient + "CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t SELECT n FROM " + numbered(20_000))
	user := uniqueName(t)[:16]
	sink.Exec(fmt.Sprintf("CREATE USER %s WITH MAX_USER_CONNECTIONS 2; GRANT ALL ON *.* TO %[1]s", user))
	p := NewPipeline(t, source, sink, Set("sink.url", strings.Replace(sink.URL(), "root", user, 1)),
		Set("source.snapshot.split.size", "3000"), Set("sink.batch.bytes", "64KiB"))
	p.CatchUp().WaitLog("the sink lets in fewer sessions than the job would use")
	p.RequireEqual()
}
