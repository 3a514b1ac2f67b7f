package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// An adoption is a SeaTunnel job file, run against tables that the test made in the sink.
type adoption struct {
	*Pipeline
	t *testing.T
}

func newAdoption(t *testing.T, sink Sink, sourceKeys, sinkKeys string) adoption {
	t.Helper()
	source := NewSource(t, GTIDOn)
	plugin := `Jdbc { url = "jdbc:mysql://localhost/replaced", generate_sink_sql = true`
	if sink.Kind() == ClickHouse {
		plugin = `Clickhouse { host = "localhost:8123", username = default, password = ""`
	}
	path := filepath.Join(t.TempDir(), "job.conf")
	text := fmt.Sprintf("env { job.mode = STREAMING }\nsource { MySQL-CDC {\nschema-changes.enabled = true\ntable-names = [%q]\n%s\n} }\nsink { %s\n%s\n} }\n",
		source.Qualified("t"), sourceKeys, plugin, strings.ReplaceAll(sinkKeys, "SINK.", strings.TrimRight(sink.Table(""), "`\"")))
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	sink.Create()
	return adoption{NewPipeline(t, source, sink, Args(path)), t}
}

func forEachTableSink(t *testing.T, test func(t *testing.T, sink Sink)) {
	forEachKind(t, tableSinkKinds, test)
}

// overHTTP makes a job reach ClickHouse as a SeaTunnel file's does.
func (a adoption) overHTTP() Option {
	sink := a.Sink.(clickhouseSink)
	return Flag("--to", "clickhouse+http://default@"+sink.server.HTTPAddr+"/"+sink.database)
}

// inSink runs statements in which @ stands for the sink's table t.
func (a adoption) inSink(statements ...string) {
	a.t.Helper()
	for _, statement := range statements {
		a.Sink.Exec(strings.ReplaceAll(statement, "@", a.Sink.Table("t")))
	}
}

func (a adoption) ask(query string) string {
	a.t.Helper()
	rows, err := a.Sink.Query(strings.ReplaceAll(query, "@", a.Sink.Table("t")))
	if err != nil {
		a.t.Fatal(err)
	}
	return rows.String()
}

func (a adoption) holds(query, want string) {
	a.t.Helper()
	if got := a.ask(query); got != want {
		a.t.Fatalf("%s gives\n%s, want\n%s", query, got, want)
	}
}

func (a adoption) mentions(text string, words ...string) {
	a.t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			a.t.Fatalf("%q is not in:\n%s", word, text)
		}
	}
}

func (a adoption) verifies(code int, options ...Option) {
	a.t.Helper()
	job := a.Command("verify", options...)
	if got := job.Wait(); got != code {
		a.t.Fatalf("verify exits with %d, want %d:\n%s", got, code, job.Stdout())
	}
}

// fails runs the job, and expects an exit code and these words in its log.
func (a adoption) fails(code int, words []string, options ...Option) {
	a.t.Helper()
	job := a.Start(append(options, StopAtLatest())...)
	job.WaitExit(code)
	a.mentions(job.Stderr(), words...)
}

func (a adoption) resync(options ...Option) *Job {
	a.t.Helper()
	a.Command("resync", append(options, Args("--all"))...).WaitExit(0)
	return a.CatchUp(options...)
}
