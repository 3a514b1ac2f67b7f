package e2e

import (
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

// A report is what check --json prints.
type report struct {
	OK       bool
	Findings []struct {
		Fatal bool
		Text  string
	}
	Tables []struct {
		Name, Copy, State string
		Key               []string
	}
}

func (r report) require(t *testing.T, fatal bool, wanted ...string) {
	t.Helper()
	for _, text := range wanted {
		found := false
		for _, finding := range r.Findings {
			found = found || finding.Fatal == fatal && strings.Contains(finding.Text, text)
		}
		if !found {
			t.Errorf("no finding with fatal=%t says %q: %+v", fatal, text, r.Findings)
		}
	}
}

const familyTables = `
	CREATE TABLE parents (id INT PRIMARY KEY, born DATE);
	CREATE TABLE children (id INT PRIMARY KEY, parent INT, FOREIGN KEY (parent) REFERENCES parents (id) ON DELETE CASCADE ON UPDATE CASCADE);
	CREATE TABLE notes (body TEXT);
	INSERT INTO parents VALUES (1, NULL), (2, NULL); INSERT INTO children VALUES (1, 1), (2, 2)`

func TestCheckListsTablesAndWarningsAndChangesNothing(t *testing.T) {
	t.Parallel()
	ForEachSink(t, func(t *testing.T, sink Sink) {
		source := NewSource(t, GTIDOff)
		source.Script(familyTables)
		pipeline := NewPipeline(t, source, sink, flagCascades())
		r := printed[report](t, pipeline, "check", 0)
		if got := fmt.Sprint(r.Tables[0].Key, r.Tables[1].Key, r.Tables[2].State); !r.OK || got != "[id] []new" {
			t.Errorf("got %s from %+v", got, r)
		}
		r.require(t, false, "notes has no key", "children has a foreign key")
		if sink.Kind() == ClickHouse {
			r.require(t, false, "born can't hold zero dates")
		}
		if path, isFile := strings.CutPrefix(sink.URL(), "sqlite:"); isFile {
			if _, err := os.Stat(path); err == nil {
				t.Error("check created the file")
			}
		} else if _, err := sink.Query("SELECT 1 FROM " + sink.Table("_tailrace_checkpoint")); err == nil {
			t.Error("check created the checkpoint")
		}

		job := pipeline.Start(Set("source.server-id", "4711"+fmt.Sprint(slices.Index(SinkKinds, sink.Kind()))))
		job.WaitLog(AllLive)
		if r := printed[report](t, pipeline, "check", 0); r.Tables[0].State != "live" {
			t.Errorf("a running job gave %+v", r)
		}
		source.Exec("INSERT INTO notes VALUES ('still followed')")
		pipeline.WaitEqual(job)
	})
}

func TestCheckReportsAllProblemsAtOnce(t *testing.T) {
	t.Parallel()
	server := testenv.StartMySQL(t, testenv.MySQLOptions{Args: []string{
		"--binlog-format=MIXED", "--binlog-row-image=MINIMAL", "--binlog-expire-logs-seconds=3600"}})
	server.Script(t, "", `CREATE DATABASE shop; CREATE TABLE shop.orders (id INT PRIMARY KEY); CREATE TABLE shop.taken (id INT PRIMARY KEY);
		CREATE DATABASE copy; CREATE TABLE copy.taken (id INT PRIMARY KEY); INSERT INTO copy.taken VALUES (1);
		CREATE USER weak IDENTIFIED BY 'hush-hush-1'; GRANT SELECT ON shop.* TO weak; GRANT SELECT, INSERT ON copy.* TO weak`)
	address := func(database string) string {
		return (&url.URL{Scheme: "mysql", User: url.UserPassword("weak", "hush-hush-1"), Host: server.Addr, Path: database}).String()
	}
	check := func(to string) string {
		job := StartJob(t, Args("check", "--from", address("shop"), "--to", to, "--tables", "shop.*,shop.typo"))
		job.WaitExit(2)
		return job.Stdout() + job.Stderr()
	}
	ofSource := []string{"SET PERSIST binlog_format = 'ROW'", "SET PERSIST binlog_row_image = 'FULL'", "GRANT REPLICATION CLIENT ON *.* TO 'weak'@'%'",
		"GRANT REPLICATION SLAVE ON *.* TO 'weak'@'%'", "GRANT SELECT ON performance_schema.metadata_locks", "binlog_expire_logs_seconds", "shop.typo"}
	for to, wanted := range map[string][]string{
		address("copy"): append([]string{"GRANT UPDATE, DELETE, CREATE, ALTER, DROP ON `copy`.* TO 'weak'@'%'", "rows that this job didn't write"}, ofSource...),
		// The server's own port doesn't speak ClickHouse's protocol.
		"clickhouse://default@" + server.Addr + "/copy": append([]string{"connect to the sink"}, ofSource...),
	} {
		output := check(to)
		for _, text := range wanted {
			if !strings.Contains(output, text) {
				t.Errorf("check doesn't say %q:\n%s", text, output)
			}
		}
		if strings.Contains(output, "hush-hush-1") {
			t.Errorf("check shows the password:\n%s", output)
		}
	}
}

func TestCheckEndsWithStatementsThatCureTheJob(t *testing.T) {
	t.Parallel()
	mysql := testenv.StartMySQL(t, testenv.MySQLOptions{Args: []string{"--binlog-format=MIXED", "--binlog-row-image=MINIMAL"}})
	mysql.Script(t, "", "CREATE DATABASE shop; CREATE TABLE shop.orders (id INT PRIMARY KEY); CREATE DATABASE copy; CREATE USER `o'neil`; GRANT INSERT ON shop.* TO `o'neil`; GRANT INSERT ON copy.* TO `o'neil`")
	postgres := testenv.StartPostgres(t)
	asOwner := func(script string) {
		if err := postgres.RunScript("postgres", "postgres", script); err != nil {
			t.Fatal(err)
		}
	}
	asOwner("CREATE ROLE weak LOGIN; CREATE TABLE orders (id int PRIMARY KEY); CREATE TABLE visits (v int)")
	for _, c := range []struct {
		from, to string
		paste    func(string)
	}{
		{"mysql://o'neil@" + mysql.Addr + "/shop", "mysql://o'neil@" + mysql.Addr + "/copy", func(script string) { mysql.Script(t, "", script) }},
		{postgres.URL("weak", "postgres"), "sqlite:" + t.TempDir() + "/copy.db", func(script string) {
			asOwner(script)
			if postgres.Kill(); postgres.Restart() != nil {
				t.Fatal(postgres.LogTail())
			}
		}},
	} {
		// A table that the user can't read yet shows its own needs at the second look.
		for pastes := 0; ; pastes++ {
			check := StartJob(t, Args("check", "--from", c.from, "--to", c.to))
			if check.Wait() == 0 && pastes > 0 {
				break
			}
			at := strings.Index(check.Stdout(), "-- Run this at ")
			if at < 0 || pastes == 2 {
				t.Fatalf("after %d pastes, check says:\n%s", pastes, check.Stdout())
			}
			c.paste(check.Stdout()[at:])
		}
		StartJob(t, Args("run", "--from", c.from, "--to", c.to), StopAtLatest()).WaitExit(0)
	}
}

// A standing is what status --json prints.
type standing struct {
	State, Position string
	Healthy         bool
	Problems        []string
	Lag             *float64 `json:"lag_seconds"`
	Age             *float64 `json:"checkpoint_age_seconds"`
	Tables          []struct {
		Name, State, Warning string
		Copied               int `json:"rows_copied"`
		PendingRepairs       int `json:"pending_repairs"`
	}
}

func awaitStanding(t *testing.T, p *Pipeline, what string, holds func(standing) bool, jobs ...*Job) {
	t.Helper()
	Eventually(t, what, func() error {
		if s := printed[standing](t, p, "status", 0); !holds(s) {
			return fmt.Errorf("the status is %+v", s)
		}
		return nil
	}, jobs...)
}

func TestStatusOfARunningAndAStoppedJob(t *testing.T) {
	t.Parallel()
	ForEachSink(t, func(t *testing.T, sink Sink) {
		source := NewSource(t, GTIDOn)
		NewWriter(source, WriterOptions{})
		pipeline := NewPipeline(t, source, sink, Set("source.snapshot.split.size", "50"), Set("source.parallelism", "1"), Set("sink.flush.interval", "1ms"))
		pipeline.Command("status").WaitExit(2)

		pipeline.Start(CrashAt("chunk-committed")).WaitCrash()
		awaitStanding(t, pipeline, "a stopped backfill", func(s standing) bool {
			return s.State == "stopped" && !s.Healthy && s.Tables[0].State == "backfilling" && s.Tables[0].Copied > 0 && s.Tables[0].Copied < 2000
		})

		job := pipeline.Start()
		job.WaitLog(AllLive)
		s := printed[standing](t, pipeline, "status", 0)
		if s.State != "running" || !s.Healthy || s.Tables[0].State != "live" || !strings.Contains(s.Position, ":") || s.Lag == nil || s.Age == nil {
			t.Errorf("a running job gave %+v", s)
		}
		text := pipeline.Command("status")
		if text.WaitExit(0); !strings.Contains(text.Stdout(), "running, healthy") {
			t.Errorf("status printed:\n%s", text.Stdout())
		}
	})
}

func TestAFrozenJobNeverLooksHealthy(t *testing.T) {
	t.Parallel()
	source := NewSource(t, GTIDOn)
	source.Exec("CREATE TABLE t (id INT PRIMARY KEY)")
	pipeline := NewPipeline(t, source, NewSink(t, ClickHouse), Set("source.connect.timeout.ms", "600000")) // it keeps its lock
	job := pipeline.Start()
	job.WaitLog(AllLive)
	job.Signal(syscall.SIGSTOP)
	awaitStanding(t, pipeline, "the job to look stuck", func(s standing) bool { return s.State == "stuck" && !s.Healthy })
	job.Signal(syscall.SIGCONT)
	awaitStanding(t, pipeline, "the job to recover", func(s standing) bool { return s.Healthy }, job)
}

func TestStatusFlagsATableThatACascadeMayHaveChanged(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]string{"delete": "DELETE FROM parents WHERE id = 1", "key change": "UPDATE parents SET id = 5 WHERE id = 1"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source := NewSource(t, GTIDOn)
			source.Script(familyTables)
			pipeline := NewPipeline(t, source, NewSink(t, SQLite), flagCascades(), Args("--tables", "children")) // the parent need not be copied
			pipeline.Compare.Tables = []string{"children"}
			warning := func() string {
				pipeline.CatchUp()
				return printed[standing](t, pipeline, "status", 0).Tables[0].Warning
			}
			pipeline.CatchUp()
			source.Exec("UPDATE parents SET born = '2000-01-01'")
			if got := warning(); got != "" {
				t.Fatalf("a change that can't cascade gave the warning %q", got)
			}
			source.Exec(change)
			if got := warning(); !strings.Contains(got, "tailrace resync "+source.Qualified("children")) || pipeline.Equal() == nil {
				t.Fatalf("the warning is %q, and the copy's difference %v", got, pipeline.Equal())
			}
			pipeline.Command("resync", Args("children")).WaitExit(0)
			if got := warning(); got != "" {
				t.Fatalf("after a resync the warning is %q", got)
			}
			pipeline.RequireEqual()
		})
	}
}

func TestASignalCommitsWhatTheJobHasRead(t *testing.T) {
	t.Parallel()
	ForEachSink(t, func(t *testing.T, sink Sink) {
		source := NewSource(t, GTIDOn)
		source.Exec("CREATE TABLE t (id INT PRIMARY KEY)")
		pipeline := NewPipeline(t, source, sink, Set("sink.flush.interval", "1h"))
		pipeline.Compare.Tables = []string{"t"}
		job := pipeline.Start()
		job.WaitLog(AllLive)
		// The job remarks on the second insert, and so shows that it has read the first.
		source.Script("SET sql_log_bin = 0; CREATE TABLE marker (id INT); SET sql_log_bin = 1; INSERT INTO t VALUES (1); INSERT INTO marker VALUES (1)")
		job.WaitLog("table matches the job but is not copied")
		if pipeline.Equal() == nil {
			t.Fatal("the row was committed before its time")
		}
		job.Stop()
		pipeline.RequireEqual()
	})
}
