package e2e

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// A keyShape is a table whose key is computed from a number n.
type keyShape struct {
	name string
	// columns defines a, perhaps b, and the key; values computes a and b.
	columns, values string
}

func labelList(count int) string {
	labels := make([]string, count)
	for i := range labels {
		labels[i] = fmt.Sprintf("'%d'", count-i) // sorted otherwise by text than by position
	}
	return strings.Join(labels, ",")
}

const awkwardText = "CONCAT(ELT(1 + n % 12, '', 'a', 'A', 'é', 'Z', 'ß', 'ss', '€', 'a\\t', 'a ', '\\0', '😀'), IF(n < 12, '', n DIV 7), ELT(1 + n % 5, '', ' ', '\\t', '', '\\0'))"

var keyShapes = []keyShape{
	{"descending", "a INT, b VARCHAR(9), PRIMARY KEY (a DESC, b)", "n % 7, n"},
	{"descending_last", "a INT, b INT, PRIMARY KEY (a, b DESC)", "n % 7, n"},
	{"descending_only", "a BIGINT, b INT, PRIMARY KEY (a DESC)", "n * 3, 0"},
	{"collated", "a VARCHAR(20) PRIMARY KEY, b INT", awkwardText + ", 0"},
	{"fixed_text", "a CHAR(20) PRIMARY KEY, b INT", awkwardText + ", 0"},
	{"padded", "a VARCHAR(20) COLLATE utf8mb4_general_ci PRIMARY KEY, b INT", awkwardText + ", 0"},
	{"latin1", "a CHAR(20) COLLATE latin1_german2_ci PRIMARY KEY, b INT", awkwardText + ", 0"},
	{"utf16", "a VARCHAR(20) COLLATE utf16_unicode_ci PRIMARY KEY, b INT", awkwardText + ", 0"},
	{"bytes", "a VARBINARY(20) PRIMARY KEY, b INT", awkwardText + ", 0"},
	{"fixed_bytes", "a BINARY(4) PRIMARY KEY, b INT", "LEFT(UNHEX(MD5(n)), n % 5), 0"},
	{"prefix", "a TEXT, b INT, PRIMARY KEY (a(2), b)", "CONCAT(n % 3, 'é', MD5(n)), n"},
	{"blob_prefix", "a BLOB, b INT, PRIMARY KEY (a(6))", "UNHEX(MD5(n)), 0"},
	{"labels", "a ENUM(" + labelList(20) + "), b INT, PRIMARY KEY (a, b)", "n % 21, n"},
	{"members", "a SET(" + labelList(64) + ") PRIMARY KEY, b INT", "(n % 4) << 62 | n, 0"},
	{"members_first", "a SET(" + labelList(64) + "), b INT, PRIMARY KEY (a, b)", "(n % 4) << 62 | n % 5, n"},
	{"bits", "a BIT(64), b INT, PRIMARY KEY (a, b)", "(n % 4) << 62 | n % 25, n"},
	{"decimals", "a DECIMAL(65,30) PRIMARY KEY, b INT", "(n % 3 - 1) * 10000000000000000000000000000000000 + n * 0.000000000000000000000000000001, 0"},
	{"floats", "a FLOAT, b INT, PRIMARY KEY (a, b)", "(n % 41 - 20) / 7e0, n"},
	{"rounded_floats", "a FLOAT(9,2), b INT, PRIMARY KEY (a, b)", "(n % 41 - 20) / 7e0, n"},
	{"doubles", "a DOUBLE PRIMARY KEY, b INT", "POW(-1.7, n - 200), 0"},
	{"dates", "a DATE, b INT, PRIMARY KEY (a, b)", "CONCAT(ELT(1 + n % 5, '0000', '0001', '2024', '2999', '9999'), '-0', n % 3, '-', ELT(1 + n % 4, '00', '01', '30', '31')), n"},
	{"datetimes", "a DATETIME(6) PRIMARY KEY, b INT", "CONCAT(ELT(1 + n % 5, '0000-00-00', '0001-01-01', '2024-02-00', '2024-02-31', '9999-12-31'), ' 23:59:59.', n), 0"},
	{"timestamps", "a TIMESTAMP(3), b INT, PRIMARY KEY (a, b)", "IF(n % 9 = 0, '0000-00-00', FROM_UNIXTIME(1 + n % 50 * 40000000.001)), n"},
	{"times", "a TIME(2), b INT, PRIMARY KEY (a, b)", "SEC_TO_TIME(POW(n % 41 - 20, 7) / 100), n"},
	{"years", "a YEAR, b INT, PRIMARY KEY (a, b)", "IF(n % 9 = 0, 0, 1901 + n % 6 * 50), n"},
	{"sparse", "a BIGINT UNSIGNED PRIMARY KEY, b INT", "IF(n % 2, ~0 - n, CAST(n AS UNSIGNED) << n % 55), 0"},
	{"skewed", "a BIGINT PRIMARY KEY, b INT", "CASE n WHEN 0 THEN -9223372036854775808 WHEN 1 THEN 9223372036854775807 ELSE n END, 0"},
	{"unique_only", "a VARCHAR(32) NOT NULL, b INT, UNIQUE (b), UNIQUE (a)", "MD5(n), NULL"},
	{"declared", "a INT NOT NULL, b VARCHAR(9) NOT NULL", "n % 7, n"},
	{"invisible", "a INT, b INT", "n, 0"},
}

func (k keyShape) insert(numbers string) string {
	return fmt.Sprintf("INSERT IGNORE INTO %s (a, b, origin) SELECT %s, n FROM %s;\n", k.name, k.values, numbers)
}

func TestChunksCoverEveryKindOfKeyUnderWrites(t *testing.T) {
	t.Parallel()
	const rows = 200
	source, random := NewSource(t, GTIDOff), rand.New(rand.NewPCG(Seed(t), 0))
	script := lenient
	for _, k := range keyShapes {
		script += fmt.Sprintf("SET sql_generate_invisible_primary_key = %t; CREATE TABLE %s (origin INT, revision INT DEFAULT 0, %s);\n",
			k.name == "invisible", k.name, k.columns) + k.insert(numbered(rows))
	}
	source.Script(script)
	f := toEverySink(t, source, Set("source.snapshot.split.size", "7"), Set("sink.flush.interval", "500ms"),
		Set("source.table-names-config", fmt.Sprintf("[{table: %s, primaryKeys: [a, b]}]", source.Qualified("declared"))))
	f.pipelines[0].Compare.ExactDates = true

	// Most rows are left alone, or the stream would make up for a chunk that missed them.
	jobs, next := f.start(StopAtLatest()), rows
	for ; next < 2*rows && firstEnded(jobs) == nil; next++ {
		script = lenient
		for _, k := range keyShapes {
			script += k.insert(fmt.Sprintf("(SELECT %d n) one", next)) + fmt.Sprintf(
				"UPDATE %s SET revision = revision + 1 WHERE origin = %d; DELETE FROM %[1]s WHERE origin = %[3]d;\n",
				k.name, 5*random.IntN(rows/5), 7*random.IntN(rows/7))
		}
		source.Script(script)
	}
	for _, job := range jobs {
		job.WaitExit(0)
	}
	f.requireCaughtUp(0)
}

func TestRowsLargerThanAChunksBudget(t *testing.T) {
	t.Parallel()
	source := NewSource(t, GTIDOn)
	source.Script(`CREATE TABLE big (id VARCHAR(9), body LONGBLOB, doc JSON, PRIMARY KEY (id(4)));
		INSERT INTO big SELECT n, REPEAT(CHAR(n), IF(n = 3, 17 << 20, 70000)), JSON_ARRAY(REPEAT('x', IF(n = 5, 1 << 20, 1))) FROM ` + numbered(12))
	f := toEverySink(t, source, Set("sink.batch.bytes", "64KiB"), Set("source.snapshot.split.size", "5"))
	f.requireCaughtUp(1)
	source.Exec("UPDATE big SET id = 'moved' WHERE id = '3'")
	f.requireCaughtUp(0)
}

func TestKeysThatCannotIdentifyARowAreRefused(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ table, cause string }{
		"null first":       {"(a INT, b INT); INSERT INTO t SELECT 1, NULLIF(n, 20) FROM " + numbered(30), "NULL"},
		"null in a chunk":  {"(a INT, b INT); INSERT INTO t VALUES (1, 1), (2, NULL), (3, 1)", "NULL"},
		"empty enum label": {"(a ENUM('', 'x'), b INT, PRIMARY KEY (a, b)); INSERT INTO t VALUES (0, 1), (1, 1)", "could merge"},
		"empty set member": {"(a SET('', 'x'), b INT, PRIMARY KEY (a, b)); INSERT INTO t VALUES (2, 1), (3, 1)", "could merge"},
		"repeated label":   {"(a ENUM('x', 'x'), b INT, PRIMARY KEY (a, b)); INSERT INTO t VALUES (1, 1), (2, 1)", "could merge"},
		"beyond unicode":   {"(a CHAR(1) CHARACTER SET cp1250, b INT, PRIMARY KEY (a, b)); INSERT INTO t VALUES (x'81', 1), ('?', 1)", "could merge"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source := NewSource(t, GTIDOn)
			source.Script(lenient + "CREATE TABLE t " + c.table)
			job := NewPipeline(t, source, NewSink(t, SQLite), StopAtLatest(), Set("source.snapshot.split.size", "7"),
				Set("source.table-names-config", fmt.Sprintf("[{table: %s, primaryKeys: [a, b]}]", source.Qualified("t")))).Start()
			job.WaitExit(1)
			if !strings.Contains(job.Stderr(), c.cause) {
				t.Errorf("the error doesn't say %q", c.cause)
			}
		})
	}
}
