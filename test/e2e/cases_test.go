package e2e

import (
	"hash/crc32"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// serverWideCases rotate the binlog, use fixed XA ids or set global variables, so they run alone.
var serverWideCases = []string{"binlog-rotation", "binlog-xa-rollback", "mariadb-compressed-events", "mariadb-old-temporal", "mariadb-own-values"}

var createdTable = regexp.MustCompile(`CREATE TABLE (\w+)`)

// A scenario is one file of testdata/cases.
type scenario struct {
	name, before, during string
}

func caseNames(t *testing.T) (names []string) {
	files, err := filepath.Glob("testdata/cases/*.sql")
	if err != nil || len(files) == 0 {
		t.Fatalf("found no cases: %v", err)
	}
	for _, file := range files {
		if name := filepath.Base(file); !strings.HasPrefix(name, "mariadb-") || strings.HasPrefix(sourceRelease, "mariadb") {
			names = append(names, strings.TrimSuffix(name, ".sql"))
		}
	}
	return names
}

// forEachCase runs a subtest for each file of testdata/cases, and for more.
func forEachCase(t *testing.T, test func(*testing.T, scenario), more ...scenario) {
	for _, name := range caseNames(t) {
		more = append(more, loadScenario(t, name))
	}
	for _, s := range more {
		t.Run(s.name, func(t *testing.T) {
			if !slices.Contains(serverWideCases, s.name) {
				t.Parallel()
			}
			test(t, s)
		})
	}
}

// TestCases covers both GTID modes. TestLongCases has every case live, and also with the job stopped during the changes.
func TestCases(t *testing.T) {
	forEachCase(t, func(t *testing.T, s scenario) {
		if strings.HasPrefix(s.name, "ddl-") || strings.HasPrefix(s.name, "binlog-") || strings.HasPrefix(s.name, "statement-") {
			t.Run("live", func(t *testing.T) { s.runLive(s.prepare(t, s.mode(0), sampled(t, SinkKinds...)...)) })
		}
		t.Run("killed", func(t *testing.T) { s.runKilled(s.prepare(t, s.mode(1), sampled(t, SinkKinds...)...)) })
	})
}

// mode shares the GTID modes between turns, by name so that a new case changes no other.
func (s scenario) mode(turn uint32) GTIDMode {
	return GTIDModes[(crc32.ChecksumIEEE([]byte(s.name))+turn)%2]
}

func TestDatesKeptAsTextAreExact(t *testing.T) {
	t.Parallel()
	for name, columns := range map[string]string{
		"value-zero-dates": "loans.due,loans.s*,loans.back",
		"value-far-dates":  "*.leases.d*,*.*.fine",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, source := loadScenario(t, name), NewSource(t, GTIDOn)
			source.Script(s.before)
			pipeline := NewPipeline(t, source, NewSink(t, ClickHouse), Set("sink.columns-as-text", columns))
			pipeline.Compare.ExactDates = true
			s.runLive(fleet{t, source, []*Pipeline{pipeline}})
		})
	}
}

func loadScenario(t *testing.T, name string) scenario {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", "cases", name+".sql"))
	if err != nil {
		t.Fatal(err)
	}
	return parseScenario(t, name, string(text))
}

func parseScenario(t *testing.T, name, text string) scenario {
	t.Helper()
	_, parts, hasBefore := strings.Cut(text, "-- == before\n")
	before, during, hasDuring := strings.Cut(parts, "-- == during\n")
	if !hasBefore || !hasDuring {
		t.Fatalf("case %s needs the lines %q and %q, in that order", name, "-- == before", "-- == during")
	}
	return scenario{name, before, during}
}

// prepare runs the first part, and describes a job for each kind of sink.
func (s scenario) prepare(t *testing.T, mode GTIDMode, kinds ...SinkKind) fleet {
	t.Logf("the source is followed by %s", mode)
	return s.prepareOn(t, NewSource(t, mode), kinds...)
}

func (s scenario) prepareOn(t *testing.T, source *Source, kinds ...SinkKind) fleet {
	f := fleet{t: t, source: source}
	f.source.Script(s.before)
	for _, kind := range kinds {
		// Chunks are small enough for the larger cases to have several.
		options := []Option{FollowNewTables(), Set("source.snapshot.split.size", "2000")}
		sink := NewSink(t, kind)
		if changelog, is := sink.(*ChangelogSink); is && strings.Contains(s.before, "FOREIGN KEY") {
			options = append(options, Set("source.cascades", "follow"))
			for _, created := range createdTable.FindAllStringSubmatch(s.before+s.during, -1) {
				changelog.Upserted = append(changelog.Upserted, created[1])
			}
		}
		if kind != PostgreSQL || s.name != "wide-row-numbers" { // which TestATableThatNoSinkTableHoldsIsRefused covers
			f.pipelines = append(f.pipelines, NewPipeline(t, f.source, sink, options...))
		}
	}
	return f
}

func (s scenario) runLive(f fleet) {
	jobs := f.stream()
	for i, job := range jobs {
		job.WaitLog(AllLive)
		f.pipelines[i].WaitEqual(job)
	}
	f.source.Script(s.during)
	f.finish(jobs)
}

func (s scenario) runStopped(f fleet) {
	jobs := f.stream()
	for _, job := range jobs {
		job.WaitLog(AllLive)
		job.Stop()
	}
	f.source.Script(s.during)
	f.finish(f.stream())
}

func (s scenario) runKilled(f fleet) {
	// The first kill is certain to fall between a change to the sink and the
	// checkpoint that covers it. The later ones fall if enough work is left.
	first, later := "rows-written", []string{"checkpoint-committed:2"}
	if strings.HasPrefix(s.name, "ddl-") || s.name == "partitions-changing" {
		first, later = "step-applied", []string{"rows-written", "intent-recorded", "step-applied:2"}
	}

	f.catchUp() // so that only the second part can reach a crash point
	jobs := f.stream(CrashAt(first))
	if early := firstEnded(jobs); early != nil {
		f.t.Fatalf("%v ended before the changes began", early)
	}
	f.source.Script(s.during)
	for _, job := range jobs {
		job.WaitCrash()
	}

	for _, point := range later {
		for _, job := range f.start(StopAtLatest(), CrashAt(point)) {
			if !job.Crashed() {
				job.WaitExit(0)
			}
		}
	}
	f.finish(f.stream())
}

// A fleet is several pipelines from one source, run side by side so that a
// case's SQL is executed once for all sinks.
type fleet struct {
	t         *testing.T
	source    *Source
	pipelines []*Pipeline
}

func (f fleet) start(options ...Option) []*Job {
	jobs := make([]*Job, len(f.pipelines))
	for i, pipeline := range f.pipelines {
		jobs[i] = pipeline.Start(options...)
	}
	return jobs
}

func (f fleet) stream(options ...Option) []*Job {
	jobs := f.start(options...)
	for _, job := range jobs {
		job.WaitLog(Following)
	}
	return jobs
}

func (f fleet) catchUp() {
	for _, job := range f.start(StopAtLatest()) {
		job.WaitExit(0)
	}
}

// finish waits for equal copies and stops the jobs. A copy can be equal early,
// before changes that should leave it alone, so it is judged again at the end
// of the binlog.
func (f fleet) finish(jobs []*Job) {
	for i, job := range jobs {
		f.pipelines[i].WaitEqual(job)
	}
	for _, job := range jobs {
		job.Stop()
	}
	f.catchUp()
	for _, pipeline := range f.pipelines {
		pipeline.RequireEqual()
	}
}
