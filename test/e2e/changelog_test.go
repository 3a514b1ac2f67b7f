package e2e

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/crash"
	"github.com/tailrace-cdc/tailrace/test/judge"
)

func forEachChangelog(t *testing.T, test func(t *testing.T, sink *ChangelogSink)) {
	t.Parallel()
	forEachKind(t, []SinkKind{Kafka, Files}, func(t *testing.T, sink Sink) { test(t, sink.(*ChangelogSink)) })
}

// operations counts a table's events by their op. Truncations are counted once, however many partitions have them.
func operations(t *testing.T, sink *ChangelogSink, table string) map[string]int {
	t.Helper()
	lanes, err := sink.Log.Lanes(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	counts := map[string]int{}
	for _, lane := range lanes {
		truncations := 0
		for _, e := range lane {
			if e.Source.Table == table && e.Op == "t" {
				truncations++
			} else if e.Source.Table == table && e.Op != "" {
				counts[e.Op]++
			}
		}
		if truncations > counts["t"] {
			counts["t"] = truncations
		}
	}
	return counts
}

// keyedEveryWay gives a Writer's tables keys that are ordered by us, and one that only the server can order.
var keyedEveryWay = map[string]string{
	"plain":      "",
	"descending": "DROP PRIMARY KEY, ADD PRIMARY KEY (id DESC)",
	"amounts":    "MODIFY id DECIMAL(30,2) NOT NULL",
	"bytes":      "MODIFY id VARBINARY(20) NOT NULL",
	"collated":   "MODIFY id VARCHAR(20) NOT NULL",
}

func TestChangelogStaysValidAcrossKillsInBackfillAndStream(t *testing.T) {
	forEachChangelog(t, func(t *testing.T, sink *ChangelogSink) {
		source, random := NewSource(t, map[SinkKind]GTIDMode{Kafka: GTIDOn, Files: GTIDOff}[sink.Kind()]), rand.New(rand.NewPCG(Seed(t), 0))
		writer := NewWriter(source, WriterOptions{Tables: slices.Sorted(maps.Keys(keyedEveryWay)), Rows: 1500})
		for table, change := range keyedEveryWay {
			source.Exec("ALTER TABLE " + table + " " + change)
		}
		// Slow readers keep windows open, so that changes fall into them.
		p := NewPipeline(t, source, sink, Set("source.snapshot.split.size", "100"), Set("sink.batch.bytes", "64KiB"), Set("source.read_limit.rows_per_second", "2500"))
		writer.Start()
		points := []crash.Point{crash.ChunkWritten, crash.ChunkCommitted, crash.RowsWritten, crash.CheckpointCommitted}
		for round := range 12 {
			job := p.Start(CrashAt(fmt.Sprintf("%s:%d", points[round%len(points)], 1+random.IntN(3))))
			Eventually(t, "a crash, or the end of the backfills", func() error {
				if job.Running() && len(job.Logged(AllLive)) == 0 {
					return errors.New("neither has come")
				}
				return nil
			})
			writer.WaitCommits(random.Int64N(20))
			job.Kill()
		}
		job := p.Start(Set("source.read_limit.rows_per_second", "0"))
		job.WaitLog(AllLive)
		writer.WaitCommits(100)
		writer.Stop()
		job.Kill()
		p.CatchUp()
		p.RequireEqual()
		for table := range keyedEveryWay {

			if got := operations(t, sink, table); got["u"] == 0 || got["d"] == 0 || got["t"] > 0 {
				t.Errorf("the events of %s are %v", table, got)
			}
		}
	})
}

func TestChangelogWithoutExactlyOncePassesChangesOnAtOnce(t *testing.T) {
	forEachChangelog(t, func(t *testing.T, sink *ChangelogSink) {
		source := NewSource(t, GTIDOn)
		source.Script("CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t SELECT n, 0 FROM " + numbered(900))
		p := NewPipeline(t, source, sink, Set("source.exactly_once", "false"), Set("source.parallelism", "1"))
		job := p.Start(Set("source.read_limit.rows_per_second", "2"))
		job.WaitLog(TableCopying)
		source.Exec("UPDATE t SET v = 1 WHERE id = 899")
		Eventually(t, "the update", func() error {
			if got := operations(t, sink, "t"); got["u"] != 1 {
				return fmt.Errorf("the events are %v", got)
			}
			return nil
		}, job)
		job.Stop()
		p.CatchUp()
		if err := p.Equal(); err == nil || !strings.Contains(err.Error(), "never introduced") {
			t.Errorf("a strict replay gave %v", err)
		}
		differences, err := judge.Compare(t.Context(), source.Judge(), judge.Changelog{Log: sink.Log, Upserts: true}, judge.Options{})
		if err = cmp.Or(err, differences.Err()); err != nil {
			t.Fatal(err)
		}
	})
}

func TestChangelogTellsOfSchemaChangesAfterTheFilter(t *testing.T) {
	forEachChangelog(t, func(t *testing.T, sink *ChangelogSink) {
		source := NewSource(t, GTIDOn)
		source.Script("CREATE TABLE t (id INT PRIMARY KEY, a INT, price DECIMAL(5,2), secret INT); INSERT INTO t VALUES (1, 1, 1, 1)")
		p := NewPipeline(t, source, sink, Set("source.schema-changes.exclude", "drop.column"), Set("transform", "[{Filter: {exclude_fields: [secret]}}]"))
		if sink.Kind() == Kafka {
			p.options = append(p.options, Set("sink.topic.partitions", "1"))
		}
		step := func(script string, want ...string) {
			t.Helper()
			known := len(sink.Events())
			source.Script(script)
			p.CatchUp()
			var got []string
			for _, e := range sink.Events()[known:] {
				after, _ := json.Marshal(e.After)
				got = append(got, cmp.Or(e.DDL, e.Op+" "+string(after)))
			}
			if !slices.Equal(got, want) {
				t.Fatalf("after %s came\n%s\nwant\n%s", script, strings.Join(got, "\n"), strings.Join(want, "\n"))
			}
		}
		step("DO 1", "CREATE TABLE `t` (`id` int NOT NULL, `a` int NULL, `price` decimal(5,2) NULL, PRIMARY KEY (`id`))", `r {"a":1,"id":1,"price":"ZA=="}`)
		step("ALTER TABLE t DROP a, ADD b INT NOT NULL DEFAULT 7, MODIFY secret BIGINT; INSERT INTO t VALUES (2, 1, 2, 2)",
			"ALTER TABLE `t` ADD COLUMN `b` int NOT NULL DEFAULT '7' AFTER `price`", `c {"a":null,"b":2,"id":2,"price":"ZA=="}`)
		step("DELETE FROM t WHERE id = 1; ALTER TABLE t CHANGE b c BIGINT NOT NULL", "d null", "ALTER TABLE `t` CHANGE COLUMN `b` `c` bigint NOT NULL")
		// The same price is now other bytes, so the old events would no longer read as the new.
		step("ALTER TABLE t MODIFY price DECIMAL(6,3)", "t null", "ALTER TABLE `t` CHANGE COLUMN `price` `price` decimal(6,3) NULL", `r {"a":null,"c":2,"id":2,"price":"A+g="}`)
		step("TRUNCATE t", "t null")
		step("DROP TABLE t", "t null", "DROP TABLE `t`")
	})
}

func TestChangelogResyncTruncatesAndStatusReadsIt(t *testing.T) {
	forEachChangelog(t, func(t *testing.T, sink *ChangelogSink) {
		source := NewSource(t, GTIDOn)
		source.Script("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t SELECT n FROM " + numbered(30))
		p := NewPipeline(t, source, sink)
		p.Command("check").WaitExit(0)
		job := p.Start()
		job.WaitLog(AllLive)
		source.Script("SET sql_log_bin = 0; DELETE FROM t WHERE id < 20")
		p.Command("resync", Args("t")).WaitExit(0)
		p.WaitEqual(job)
		if got := operations(t, sink, "t"); got["t"] != 1 || got["r"] != 40 {
			t.Errorf("the events are %v", got)
		}
		expectEnd(t, p.Command("status"), 0, "running")
		p.Command("verify").WaitExit(0)
		job.Stop()
	})
}

func TestChangelogKeepsZeroDatesOfAKeyApart(t *testing.T) {
	forEachChangelog(t, func(t *testing.T, sink *ChangelogSink) {
		source := NewSource(t, GTIDOn)
		source.Script("CREATE TABLE t (day DATE PRIMARY KEY, other DATE); INSERT INTO t VALUES ('1970-01-01', NULL)")
		p := NewPipeline(t, source, sink)
		p.CatchUp()
		source.Script("SET sql_mode = ''; INSERT INTO t VALUES (0, 0), ('2020-00-00', 0)")
		if job := p.CatchUp(); len(job.Logged("values are changed to fit", "column", "other")) != 1 {
			t.Error("the zero date outside the key should be logged once")
		}
		p.RequireEqual()
	})
}

func TestFilesRollAndLeaveOthersAlone(t *testing.T) {
	t.Parallel()
	source, sink := NewSource(t, GTIDOn), newFileSink(t)
	source.Script("CREATE TABLE t (id INT PRIMARY KEY)")
	p, dir := NewPipeline(t, source, sink, Set("sink.roll.bytes", "64KiB")), sink.Log.(judge.Files).Dir
	files := func() []string {
		paths, _ := filepath.Glob(filepath.Join(dir, "*.jsonl"))
		return paths
	}
	job := p.Start()
	job.WaitLog(AllLive)
	for round := range 12 {
		source.Exec(fmt.Sprintf("INSERT INTO t SELECT n + %d FROM %s", 20*round, numbered(20)))
		p.WaitEqual(job)
	}
	job.Stop()
	if paths := files(); len(paths) != 2 {
		t.Fatalf("twelve commits of 10 KB are in the files %q", paths)
	}

	// A crash after the commit, in the middle of the line.
	source.Exec("INSERT INTO t VALUES (1000)")
	p.Start(CrashAt(string(crash.LinesCommitted))).WaitCrash()
	last, err := os.OpenFile(files()[1], os.O_WRONLY|os.O_APPEND, 0)
	if err == nil {
		_, err = last.WriteString(`{"before":nu`)
	}
	if err = errors.Join(err, last.Close()); err != nil {
		t.Fatal(err)
	}
	p.CatchUp()
	p.RequireEqual()

	// A reader takes the files away.
	for _, path := range files() {
		if err := os.Remove(path); err != nil {
			t.Fatal(err)
		}
	}
	source.Exec("INSERT INTO t VALUES (1001)")
	p.CatchUp()
	if events := sink.Events(); len(events) != 1 || filepath.Base(files()[0]) != "000000000003.jsonl" {
		t.Fatalf("%q hold %d events", files(), len(events))
	}

	expectEnd(t, p.Start(Flag("--name", "other")), 2, "is the checkpoint of the job")
	if err := os.RemoveAll(filepath.Join(dir, "_tailrace")); err != nil {
		t.Fatal(err)
	}
	expectEnd(t, p.Start(), 2, "which this job's checkpoint doesn't know")
}

func TestStdoutPrintsBareEnvelopesAtLeastOnce(t *testing.T) {
	t.Parallel()
	source, state := NewSource(t, GTIDOn), filepath.Join(t.TempDir(), "state")
	source.Script("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
	run := func(options ...Option) (ops string) {
		job := StartJob(t, append(options, Args("run", "--from", source.URL(), "--to", "stdout:", "--state", state), StopAtLatest())...)
		if !job.Crashed() {
			job.WaitExit(0)
		}
		for line := range strings.Lines(job.Stdout()) {
			var e judge.Event
			if err := json.Unmarshal([]byte(line), &e); err != nil {
				t.Fatal(err)
			}
			ops += cmp.Or(e.Op, "S")
		}
		return ops
	}
	first := run()
	source.Script("UPDATE t SET id = 2")
	if got := strings.Join([]string{first, run(CrashAt("rows-written")), run(), run()}, " "); got != "Sr dc dc " {
		t.Fatalf("four runs printed %q", got)
	}
}

func TestChangelogStartsAnewWhenItsSpellingChanges(t *testing.T) {
	forEachChangelog(t, func(t *testing.T, sink *ChangelogSink) {
		source := NewSource(t, GTIDOn)
		source.Script("CREATE TABLE t (id INT PRIMARY KEY, price DECIMAL(5,2)); INSERT INTO t SELECT n, 1 FROM " + numbered(20))
		p := NewPipeline(t, source, sink)
		p.CatchUp(Set("sink.decimal.handling.mode", "string"))
		for _, schemas := range []string{"false", "true"} {
			source.Script("UPDATE t SET price = price + 1; DELETE FROM t LIMIT 1")
			p.CatchUp(Set("sink.schemas.enable", schemas))
			p.RequireEqual()
		}
		// Only Kafka has keys, which a schema changes.
		if got := operations(t, sink, "t")["t"]; got != map[SinkKind]int{Kafka: 2, Files: 1}[sink.Kind()] {
			t.Errorf("the table was truncated %d times", got)
		}
	})
}

func TestFilesKeepTheSourcesOrderAcrossTablesAndPrefixes(t *testing.T) {
	t.Parallel()
	source, sink := NewSource(t, GTIDOn), newFileSink(t)
	source.Script("CREATE TABLE a (id INT PRIMARY KEY); CREATE TABLE b LIKE a; CREATE TABLE c LIKE a")
	p := NewPipeline(t, source, sink, Set("sink.flush.interval", "1h"))
	p.CatchUp()
	source.Script("INSERT INTO b VALUES (1); BEGIN; INSERT INTO a VALUES (1), (2); UPDATE b SET id = 2; INSERT INTO c VALUES (1); DELETE FROM a LIMIT 1; COMMIT")
	p.CatchUp(Set("sink.topic.prefix", "another"))
	got := ""
	for _, e := range sink.Events()[3:] {
		got += e.Source.Table + e.Op + " "
	}
	if got != "bc ac ac bd bc cc ad " {
		t.Errorf("the events are %s", got)
	}
}

func TestEventsAreTheSameFromOneCoreAndFromSeveral(t *testing.T) {
	t.Parallel()
	source := NewSource(t, GTIDOn)
	source.Script("CREATE TABLE t (id INT PRIMARY KEY, note TEXT, day DATE NOT NULL); CREATE TABLE small (id INT PRIMARY KEY)")
	var pipelines []*Pipeline
	for _, format := range []Option{Args(), Set("sink.format", "canal_json"), Set("sink.unwrap.delete.tombstone.handling.mode", "rewrite")} {
		for _, cores := range []string{"1", "4"} {
			p := NewPipeline(t, source, NewSink(t, Files), format, Env("GOMAXPROCS="+cores), Set("sink.flush.interval", "1h"), Set("sink.roll.bytes", "1GiB"))
			p.Name = "cores"
			p.CatchUp()
			pipelines = append(pipelines, p)
		}
	}
	source.Script(lenient + "INSERT INTO t SELECT n, REPEAT('é', n % 300), IF(n % 7, '2020-01-01', 0) FROM " + numbered(4000) +
		"; INSERT INTO small VALUES (1); UPDATE t SET note = NULL WHERE id % 3 = 0; UPDATE t SET id = -id WHERE id % 5 = 1; DELETE FROM t WHERE id % 4 = 0")
	// The time of an event, and the position at which a table is first described, are each job's own.
	own, texts := regexp.MustCompile(`"ts_[mun]s":\d+|.*"ddl":.*`), make([]string, len(pipelines))
	for i, p := range pipelines {
		p.CatchUp()
		events, err := os.ReadFile(filepath.Join(p.Sink.(*ChangelogSink).Log.(judge.Files).Dir, "000000000001.jsonl"))
		if texts[i] = own.ReplaceAllString(string(events), ""); err != nil || strings.Count(texts[i], "\n") < 6000 {
			t.Fatalf("pipeline %d wrote %d lines (%v)", i, strings.Count(texts[i], "\n"), err)
		} else if i%2 == 1 && texts[i] != texts[i-1] {
			at := 0
			for at < min(len(texts[i]), len(texts[i-1])) && texts[i][at] == texts[i-1][at] {
				at++
			}
			at = strings.LastIndexByte(texts[i][:at], '\n') + 1
			t.Errorf("pipeline %d wrote\n%.2000s\nwhere one core wrote\n%.2000s", i, texts[i][at:], texts[i-1][at:])
		}
	}
}
