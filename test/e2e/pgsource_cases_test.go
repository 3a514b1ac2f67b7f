package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// A postgresCase is one file of testdata/postgres. Its first line may ask for more, in the words that the methods below look for.
type postgresCase struct {
	scenario
	heading string
}

func (c postgresCase) staysInPlace() bool { return strings.Contains(c.heading, "In place.") }
func (c postgresCase) speltAsText() bool  { return strings.Contains(c.heading, "Spelt as text.") }

// forEachPostgresCase runs a subtest for each whose name matches all the patterns.
func forEachPostgresCase(t *testing.T, test func(*testing.T, postgresCase), patterns ...*regexp.Regexp) {
	files, err := filepath.Glob("testdata/postgres/*.sql")
	if err != nil || len(files) == 0 {
		t.Fatalf("found no cases: %v", err)
	}
	for _, file := range files {
		if slices.ContainsFunc(patterns, func(p *regexp.Regexp) bool { return !p.MatchString(filepath.Base(file)) }) {
			continue
		}
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		c := postgresCase{scenario: parseScenario(t, strings.TrimSuffix(filepath.Base(file), ".sql"), string(text))}
		c.heading, _, _ = strings.Cut(string(text), "\n")
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			test(t, c)
		})
	}
}

func (c postgresCase) prepare(t *testing.T, kinds ...SinkKind) fleet {
	f := fleet{t: t, source: NewPostgresSource(t)}
	f.source.Script(c.before)
	for _, kind := range kinds {
		options := []Option{FollowNewTables(), Set("source.snapshot.split.size", "2000")}
		if c.speltAsText() && (kind == Files || kind == Kafka) { // the comparison with Debezium covers its own forms
			options = append(options, Set("sink.columns-as-text", "*.ints,*.words,*.ms,*.i,*.tt,*.mo,*.bits,*.vb,*.pt"))
		}
		f.pipelines = append(f.pipelines, NewPipeline(t, f.source, NewSink(t, kind), options...))
	}
	return f
}

// run makes the changes while the jobs are live, or else while they are stopped.
func (c postgresCase) run(f fleet, live bool) {
	f.catchUp()
	f.requireEqual()
	if !live {
		f.source.Script(c.during)
	}
	jobs := f.stream()
	if live {
		f.source.Script(c.during)
	}
	f.finish(jobs)
	for i, job := range jobs {
		if copies := job.Logged(TableCopying); c.staysInPlace() && len(copies) > 0 {
			f.t.Errorf("%v took a new copy: %v", job, copies)
		}
		if _, isChangelog := f.pipelines[i].Sink.(*ChangelogSink); !isChangelog && !live {
			f.pipelines[i].Command("verify").WaitExit(0)
		}
	}
}

func TestPostgresCases(t *testing.T) {
	forEachPostgresCase(t, func(t *testing.T, c postgresCase) {
		t.Run("stopped", func(t *testing.T) {
			c.run(c.prepare(t, sampled(t, ClickHouse, MySQL, SQLite, PostgreSQL, Files)...), false)
		})
		t.Run("live", func(t *testing.T) { c.run(c.prepare(t, sampled(t, PostgreSQL, Kafka)...), true) })
		t.Run("killed", func(t *testing.T) { c.runKilled(c.prepare(t, ClickHouse)) })
	})
}

// Nothing tells of the rewrite, so the update has a before image that no copy has seen.
func TestPostgresTableThatIsRewrittenAndDroppedBehindTheJob(t *testing.T) {
	t.Parallel()
	const create = "CREATE TABLE t (a int, b int); ALTER TABLE t REPLICA IDENTITY FULL; INSERT INTO t VALUES (1, 1), (2, 2);"
	f := postgresCase{scenario: scenario{before: create + "CREATE TABLE other (id int PRIMARY KEY)"}}.prepare(t, ClickHouse, SQLite, PostgreSQL, Files)
	f.catchUp()
	f.source.Script("ALTER TABLE t ALTER b TYPE int USING b * 10; UPDATE t SET a = 3 WHERE a = 1; DROP TABLE t; INSERT INTO other VALUES (1)")
	f.catchUp()
	f.requireEqual()
	var ops string
	for _, e := range f.pipelines[3].Sink.(*ChangelogSink).Events() {
		if e.Source.Table == "t" {
			ops += e.Op
		}
	}
	if ops != "rrut" {
		t.Errorf("the table's events are %q, want its two rows, the update and a truncation", ops)
	}
	f.source.Script(create)
	f.catchUp()
	for _, p := range f.pipelines {
		p.Command("verify").WaitExit(0)
	}
}

func TestPostgresTableThatIsDroppedWhileItAwaitsANewCopy(t *testing.T) {
	t.Parallel()
	for _, kind := range []SinkKind{SQLite, Files} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			p := postgresAfter(t, kind, oneTable+"CREATE TABLE u (id int PRIMARY KEY)", Args("--tables", "public.t,public.u"))
			p.CatchUp()
			p.Source.Script("CREATE TABLE next (id int PRIMARY KEY); ALTER TABLE t RENAME TO last; ALTER TABLE next RENAME TO t")
			_, release := holdOpen(t, p.Source.DB, PostgreSQL, "BEGIN", "INSERT INTO t VALUES (1)")
			job := p.Start()
			job.WaitLog("table is locked at the source, so it waits while the others go on")
			job.Stop()
			release()
			p.Source.Script("DROP TABLE t, last")
			p.CatchUp()
			p.RequireEqual()
		})
	}
}
