package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func requireSmall(t *testing.T, job *Job, mebibytes int64) {
	t.Helper()
	peak := job.PeakRSS() >> 20
	if t.Logf("%v took %d MiB", job, peak); peak >= mebibytes {
		t.Errorf("that is not under %d", mebibytes)
	}
}

func TestARepairOfLargeRowsStaysInBounds(t *testing.T) {
	t.Parallel()
	source := NewSource(t, GTIDOn)
	source.Script(lenient + "CREATE TABLE t (id INT PRIMARY KEY, n INT, body MEDIUMTEXT); INSERT INTO t SELECT n, 0, REPEAT(MD5(n), 2048) FROM " + numbered(2500))
	p := NewPipeline(t, source, NewSink(t, ClickHouse), Plain())
	job := p.Start()
	job.WaitLog(AllLive)
	tamper(p.Sink, "t", "n = 1", "1")
	verify := p.Command("verify", Args("--repair"))
	expectEnd(t, verify, 0, "repaired")
	if job.Stop(); len(job.Logged(TableCopying)) != 1 {
		t.Error("the repair took a new copy")
	}
	requireSmall(t, verify, 256)
	requireSmall(t, job, 256)
}

func TestASnapshotOfManyNullsStaysInBounds(t *testing.T) {
	t.Parallel()
	source, columns := NewSource(t, GTIDOn), ""
	for i := range 900 {
		columns += fmt.Sprintf(", c%d %s", i, []string{"BIGINT", "VARCHAR(1)", "DATETIME"}[i%3])
	}
	source.Script(lenient + "CREATE TABLE t (id INT PRIMARY KEY" + columns + "); INSERT INTO t (id) SELECT n FROM " + numbered(60000))
	p := NewPipeline(t, source, NewSink(t, ClickHouse), Plain())
	requireSmall(t, p.CatchUp(), 256)
	requireReads(t, p.Sink, "SELECT COUNT(*) FROM "+p.Sink.Table("t"), "60000")
}

func TestAJobFileThatWouldSwellIsRefused(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("a", 100_000)
	for want, text := range map[string]string{
		"aliases expand":    "source: {tables: [&a " + long + strings.Repeat(", *a", 15_000) + "]}",
		"variables add":     "source: {tables: '" + strings.Repeat("${LONG}", 15_000) + "'}",
		"table-pattern: th": "source: {table-pattern: '" + strings.Repeat("[ab]{1000}", 3000) + "'}",
		"database-names":    "source: {database-names: ['a'" + strings.Repeat(", '[ab]{1000}'", 3000) + "]}",
		"table_match_regex": "transform: [{filter: {exclude_fields: [a], table_match_regex: '" + strings.Repeat(`\pL`, 50_000) + "'}}]",
		"replace_from":      "transform: [{table_rename: {replacements_with_regex: [{replace_from: '" + strings.Repeat("[ab]{1000}", 3000) + "'}]}}]",
	} {
		path := filepath.Join(t.TempDir(), "job.yaml")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		job := StartJob(t, Plain(), Args("check", path, "--from", "mysql://127.0.0.1:1/shop", "--to", "console:"), Env("LONG="+long))
		expectEnd(t, job, 2, want)
		requireSmall(t, job, 128)
	}
}
