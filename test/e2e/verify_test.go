package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

// A verdict is what verify --json prints.
type verdict struct {
	Equal     bool `json:"equal"`
	JobBehind bool `json:"job_behind"`
	Tables    []struct {
		Name, State, Reason string
		Rows                int
		Differences         []struct {
			Kind, Row string
			Key       map[string]string
			Columns   []string
		}
	}
}

// differences spells them as "table kind key columns", sorted.
func (v verdict) differences() (spelt []string) {
	for _, t := range v.Tables {
		_, table, _ := strings.Cut(t.Name, ".")
		for _, d := range t.Differences {
			spelt = append(spelt, strings.TrimSpace(fmt.Sprint(table, " ", d.Kind, " ", d.Key["id"], d.Row, " ", strings.Join(d.Columns, ","))))
		}
	}
	slices.Sort(spelt)
	return spelt
}

// printed runs a subcommand with --json, expects an exit code, and decodes its output.
func printed[T any](t *testing.T, p *Pipeline, subcommand string, code int, options ...Option) (result T) {
	t.Helper()
	job := p.Command(subcommand, append(options, Args("--json"))...)
	if got := job.Wait(); got != code {
		t.Fatalf("%s exited with %d, want %d:\n%s", subcommand, got, code, job.Stdout())
	}
	if err := json.Unmarshal([]byte(job.Stdout()), &result); err != nil {
		t.Fatalf("%s printed no JSON: %v\n%s", subcommand, err, job.Stdout())
	}
	return result
}

// tamper changes a copy behind the job's back.
func tamper(sink Sink, table, assignment, condition string) {
	switch clickHouse := sink.Kind() == ClickHouse || sink.Kind() == ClickHouseHTTP; {
	case clickHouse && assignment == "":
		sink.Exec("ALTER TABLE " + sink.Table(table) + " DELETE WHERE " + condition + " SETTINGS mutations_sync = 2")
	case clickHouse:
		sink.Exec("ALTER TABLE " + sink.Table(table) + " UPDATE " + assignment + " WHERE " + condition + " SETTINGS mutations_sync = 2")
	case assignment == "":
		sink.Exec("DELETE FROM " + sink.Table(table) + " WHERE " + condition)
	default:
		sink.Exec("UPDATE " + sink.Table(table) + " SET " + assignment + " WHERE " + condition)
	}
}

func TestVerifyNamesAndRepairsDifferences(t *testing.T) {
	t.Parallel()
	ForEachSink(t, func(t *testing.T, sink Sink) {
		source := NewSource(t, GTIDOn)
		source.Script(`
			CREATE TABLE parts (id INT PRIMARY KEY, name VARCHAR(20), price DECIMAL(8,2), made DATE);
			INSERT INTO parts WITH RECURSIVE s(i) AS (SELECT 1 UNION ALL SELECT i+1 FROM s WHERE i < 900) SELECT i, CONCAT('p', i), i/4, '2020-01-01' FROM s;
			CREATE TABLE codes (id VARCHAR(8) CHARSET latin1, part ENUM('a','b'), n INT, PRIMARY KEY (id, part));
			INSERT INTO codes VALUES ('é', 'b', 1), ('x', 'a', 2);
			CREATE TABLE knocks (door VARCHAR(8), n INT);
			INSERT INTO knocks VALUES ('front', 1), ('front', 1), ('back', 2)`)
		pipeline := NewPipeline(t, source, sink, Set("source.snapshot.split.size", "100"))
		job := pipeline.Start()
		job.WaitLog(AllLive)
		if v := printed[verdict](t, pipeline, "verify", 0); !v.Equal || len(v.Tables) != 3 || v.Tables[2].Rows != 900 {
			t.Fatalf("an exact copy gave %+v", v)
		}

		tamper(sink, "parts", "name = 'P5', price = NULL", "id = 5")
		tamper(sink, "parts", "", "id = 700")
		tamper(sink, "codes", "n = 9", "n = 1")
		tamper(sink, "knocks", "", "n = 2")
		ghost := " (id, name) VALUES (1000, 'ghost')"
		if sink.Kind() == ClickHouse { // the table's floor depends on what else the shared source has logged
			ghost = " (id, name, _version) SELECT 1000, 'ghost', min(_version) FROM " + sink.Table("parts")
		}
		sink.Exec("INSERT INTO " + sink.Table("parts") + ghost)
		want := []string{"codes differing é n", "knocks missing back, 2", "parts differing 5 name,price", "parts extra 1000", "parts missing 700"}
		job.Stop()
		if got := printed[verdict](t, pipeline, "verify", 3).differences(); !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}

		job = pipeline.Start()
		job.WaitLog(AllLive)
		source.Exec("UPDATE parts SET price = 1 WHERE id = 1") // so that the job's versions are above the planted one
		repaired := printed[verdict](t, pipeline, "verify", 0, Args("--repair"))
		if got := repaired.differences(); !slices.Equal(got, want) || repaired.Tables[2].State != "repaired" {
			t.Fatalf("the repair gave %+v", repaired)
		}
		pipeline.RequireEqual()
		if copies := job.Logged(TableCopying); len(copies) != 1 || copies[0]["table"] != source.Qualified("knocks") {
			t.Errorf("only the keyless table needed a new copy, and these got one: %v", copies)
		}
	})
}

func TestVerifyRepairsARowThatOutranksTheJob(t *testing.T) {
	t.Parallel()
	source, sink := NewSource(t, GTIDOff), NewSink(t, ClickHouse)
	source.Script("CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 1), (2, 2)")
	pipeline := NewPipeline(t, source, sink)
	pipeline.CatchUp()
	sink.Exec("INSERT INTO " + sink.Table("t") + " VALUES (2, 99, 18446744073709551615, 0)")

	if v := printed[verdict](t, pipeline, "verify", 3, Args("--repair")); !strings.Contains(v.Tables[0].Reason, "next start") {
		t.Fatalf("a stopped job gave %+v", v)
	}
	pipeline.CatchUp()
	pipeline.RequireEqual()
}

func TestVerifyTakesLagForNoDifference(t *testing.T) {
	t.Parallel()
	ForEachSink(t, func(t *testing.T, sink Sink) {
		source := NewSource(t, GTIDOff)
		writer := NewWriter(source, WriterOptions{})
		pipeline := NewPipeline(t, source, sink, Set("sink.flush.interval", "700ms"), Set("source.snapshot.split.size", "300"))
		job := pipeline.Start()
		job.WaitLog(AllLive)
		writer.Start()
		writer.WaitCommits(100)
		if v := printed[verdict](t, pipeline, "verify", 0); v.Tables[0].Rows == 0 {
			t.Fatalf("nothing was compared: %+v", v)
		}

		job.Stop()
		writer.WaitCommits(100)
		writer.Stop()
		if v := printed[verdict](t, pipeline, "verify", 3); !v.JobBehind || len(v.differences()) == 0 {
			t.Fatalf("a stopped job gave %+v", v)
		}
	})
}

func TestVerifyDoesNotPassATableThatIsNotCopied(t *testing.T) {
	t.Parallel()
	source := NewSource(t, GTIDOn)
	source.Exec("CREATE TABLE early (id INT PRIMARY KEY)")
	pipeline := NewPipeline(t, source, NewSink(t, SQLite))
	pipeline.Command("verify").WaitExit(2)
	pipeline.CatchUp()
	source.Exec("CREATE TABLE late (id INT PRIMARY KEY)")
	if v := printed[verdict](t, pipeline, "verify", 3); v.Tables[0].State != "equal" || v.Tables[1].State != "unverified" {
		t.Fatalf("got %+v", v)
	}
	pipeline.Command("verify", Args("--only", "early")).WaitExit(0)
}

func TestVerifyNeedsNoPerformanceSchemaOnASourceWithGTIDs(t *testing.T) {
	t.Parallel()
	source := NewSourceOn(t, testenv.StartMySQL(t, testenv.MySQLOptions{GTID: true, Args: []string{"--performance-schema=OFF"}}))
	source.Script("CREATE TABLE keyless (n INT); INSERT INTO keyless VALUES (1), (1), (2)")
	pipeline := NewPipeline(t, source, NewSink(t, SQLite))
	pipeline.CatchUp()
	if v := printed[verdict](t, pipeline, "verify", 0); v.Tables[0].State != "equal" {
		t.Fatalf("got %+v", v)
	}
}

// Every awkward value and key of the cases is equal by verify's reading too, under each sink's rules.
func TestVerifyKnowsEveryValue(t *testing.T) {
	t.Parallel()
	source := NewSource(t, GTIDOn)
	files, _ := filepath.Glob("testdata/cases/[vk]*.sql")
	for _, file := range files {
		source.Script(loadScenario(t, strings.TrimSuffix(filepath.Base(file), ".sql")).before)
	}
	source.Script("CREATE TABLE odd (id TIME(2) PRIMARY KEY, b BIT(64), y YEAR, z DOUBLE, f FLOAT, c BINARY(3)); " +
		"INSERT INTO odd VALUES ('-838:00:00.01', ~0, 0, -0e0, 7.038531e-26, 'a'), ('00:00:00', 1, 2155, 0, NULL, '')")
	ForEachSink(t, func(t *testing.T, sink Sink) {
		pipeline := NewPipeline(t, source, sink)
		pipeline.CatchUp()
		if v := printed[verdict](t, pipeline, "verify", 0); len(v.Tables) < len(files) {
			t.Fatalf("only %d tables were compared", len(v.Tables))
		}
	})
}

func TestVerifyNoticesAColumnThatTheJobNeverHeardOf(t *testing.T) {
	t.Parallel()
	source := NewSource(t, GTIDOn)
	source.Script("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
	pipeline := NewPipeline(t, source, NewSink(t, SQLite))
	pipeline.CatchUp()
	source.Script("SET sql_log_bin = 0; ALTER TABLE t ADD v INT DEFAULT 5")
	if v := printed[verdict](t, pipeline, "verify", 3); !strings.Contains(v.Tables[0].Reason, "columns at the source") {
		t.Fatalf("got %+v", v)
	}
}

func TestRepairOfACopyThatRefusesBlanks(t *testing.T) {
	t.Parallel()
	source, sink := NewSource(t, GTIDOn), NewSink(t, SQLite)
	source.Script("CREATE TABLE t (id INT PRIMARY KEY, v INT NOT NULL); INSERT INTO t VALUES (1, 1)")
	pipeline := NewPipeline(t, source, sink, Set("source.schema-changes.exclude", "modify.column"))
	pipeline.CatchUp()
	source.Exec("ALTER TABLE t MODIFY v INT NULL")
	pipeline.CatchUp()
	sink.Exec("INSERT INTO t VALUES (2, 2)")
	printed[verdict](t, pipeline, "verify", 3, Args("--repair"))
	pipeline.CatchUp()
	printed[verdict](t, pipeline, "verify", 0)
}
