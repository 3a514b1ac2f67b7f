package e2e

import (
	"net"
	"os"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

// requireRefusal runs a job, and expects exit code 2, an error with all the given words, and no password.
func requireRefusal(t *testing.T, from, to string, words []string, options ...Option) {
	t.Helper()
	job := StartJob(t, append([]Option{Plain(), Args("run", "--from", from, "--to", to, "--name", uniqueName(t)), StopAtLatest()}, options...)...)
	job.WaitExit(2)
	output := job.Stdout() + job.Stderr()
	for _, word := range words {
		if !strings.Contains(output, word) {
			t.Errorf("the refusal doesn't say %q", word)
		}
	}
	if strings.Contains(output, testenv.CDCPassword) {
		t.Error("the refusal shows the password")
	}
}

// requireUntouched expects that a sink's database or file doesn't exist.
func requireUntouched(t *testing.T, sink Sink) {
	t.Helper()
	if path, isFile := strings.CutPrefix(sink.URL(), "sqlite:"); isFile {
		if _, err := os.Stat(path); err == nil {
			t.Errorf("the refused job made %s", path)
		}
		return
	}
	database, _, _ := strings.Cut(sink.Table(""), ".")
	requireReads(t, sink, "SHOW DATABASES LIKE '"+database+"'", "")
}

// hangsUp returns the address of a listener that closes each connection at once.
func hangsUp(t *testing.T) string {
	return serveLoopback(t, func(net.Conn) {})
}

// serveLoopback serves each connection to a new address until the test ends.
func serveLoopback(t *testing.T, serve func(net.Conn)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				serve(conn)
			}()
		}
	}()
	return listener.Addr().String()
}

func TestBadJobsAreRefusedWithNothingWritten(t *testing.T) {
	t.Parallel()
	ForEachSink(t, func(t *testing.T, sink Sink) {
		source, twin := NewSource(t, GTIDOn), NewSource(t, GTIDOn)
		source.Exec("CREATE TABLE t (id INT PRIMARY KEY)")
		twin.Exec("CREATE TABLE t (id INT PRIMARY KEY)")
		from, nobody := source.URL(), hangsUp(t)
		for name, c := range map[string]struct {
			from   string
			option Option
			words  []string
		}{
			"unknown key":    {from, Set("source.paralelism", "2"), []string{"paralelism", "parallelism"}},
			"bad URL":        {from + "?colour=red", Args(), []string{"colour"}},
			"no source":      {strings.Replace(from, source.Server.Addr, nobody, 1), Args(), []string{nobody, "check source.url"}},
			"wrong password": {strings.Replace(from, "@", "2@", 1), Args(), []string{"Access denied", "check the user and password"}},
			"no match":       {from, Args("--tables", "t,absent*"), []string{"absent*", "matches no table", "correct it"}},
			"no such key":    {from, Set("source.table-names-config", "[{table: "+source.Qualified("t")+", primaryKeys: [absent]}]"), []string{"absent", "table-names-config"}},
			"one target":     {from, Args("--tables", "t,"+twin.Qualified("t")), []string{source.Qualified("t"), twin.Qualified("t")}},
		} {
			t.Run(name, func(t *testing.T) {
				requireRefusal(t, c.from, sink.URL(), c.words, c.option)
				requireUntouched(t, sink)
			})
		}
	})
}

func TestUnreachableSinksAreRefused(t *testing.T) {
	t.Parallel()
	source, nobody := NewSource(t, GTIDOn), hangsUp(t)
	source.Exec("CREATE TABLE t (id INT PRIMARY KEY)")
	for _, scheme := range []string{"mysql", "clickhouse"} {
		requireRefusal(t, source.URL(), scheme+"://me:"+testenv.CDCPassword+"@"+nobody+"/copy", []string{nobody, "sink.url"})
	}
	directory := t.TempDir()
	requireRefusal(t, source.URL(), "sqlite:"+directory, []string{directory, "sink.url"})
}

func TestSourcesThatCannotBeFollowedAreRefused(t *testing.T) {
	t.Parallel()
	source := NewSourceOn(t, testenv.StartMySQL(t, testenv.MySQLOptions{}))
	source.Exec("CREATE TABLE t (id INT PRIMARY KEY)")
	const instrument = "UPDATE performance_schema.setup_instruments SET enabled = '%' WHERE name = 'wait/lock/metadata/sql/mdl'"
	for name, c := range map[string]struct {
		spoil string
		words []string
	}{
		"replication slave":  {"REVOKE REPLICATION SLAVE ON *.* FROM cdc", []string{"GRANT REPLICATION SLAVE ON *.* TO 'cdc'"}},
		"replication client": {"REVOKE REPLICATION CLIENT ON *.* FROM cdc", []string{"GRANT REPLICATION CLIENT ON *.* TO 'cdc'"}},
		"select":             {"REVOKE SELECT ON *.* FROM cdc", []string{"matches no table", "GRANT SELECT"}},
		"statements":         {"SET GLOBAL binlog_format = MIXED", []string{"binlog_format = MIXED", "SET PERSIST binlog_format = 'ROW'"}},
		"minimal rows":       {"SET GLOBAL binlog_row_image = MINIMAL", []string{"MINIMAL", "SET PERSIST binlog_row_image = 'FULL'"}},
		"no instrument":      {strings.Replace(instrument, "%", "NO", 1), []string{"metadata_locks", "gtid_mode = ON"}},
	} {
		t.Run(name, func(t *testing.T) {
			source.Script("GRANT SELECT, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO cdc; SET GLOBAL binlog_format = ROW, " +
				"GLOBAL binlog_row_image = FULL;" + strings.Replace(instrument, "%", "YES", 1) + ";" + c.spoil)
			for _, kind := range SinkKinds {
				sink := NewSink(t, kind)
				requireRefusal(t, source.URL(), sink.URL(), c.words)
				requireUntouched(t, sink)
			}
		})
	}
}

func TestForeignRowsAreRefusedOrReplaced(t *testing.T) {
	t.Parallel()
	ForEachSink(t, func(t *testing.T, sink Sink) {
		source := NewSource(t, GTIDOn)
		source.Script("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
		sink.Create()
		sink.Exec("CREATE TABLE " + sink.Table("t") + " (id INT PRIMARY KEY)")
		sink.Exec("INSERT INTO " + sink.Table("t") + " VALUES (7)")

		requireRefusal(t, source.URL(), sink.URL(), []string{"data_save_mode", "DROP_DATA"})
		requireReads(t, sink, "SELECT id FROM "+sink.Table("t"), "7")
		database, _, _ := strings.Cut(sink.Table(""), ".")
		tables := "SHOW TABLES FROM " + database
		if sink.Kind() == SQLite {
			tables = "SELECT name FROM sqlite_schema WHERE type = 'table'"
		}
		requireReads(t, sink, tables, "t")

		f := fleet{t, source, []*Pipeline{NewPipeline(t, source, sink, Set("sink.data_save_mode", "DROP_DATA"))}}
		f.requireCaughtUp(1)
		f.requireCaughtUp(0)
	})
}
