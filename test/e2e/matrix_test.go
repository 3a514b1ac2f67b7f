//go:build matrix

package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var lackedByMariaDB = map[string]string{
	"binlog-compressed-transactions": "it has no binlog_transaction_compression; mariadb-compressed-events covers its own",
	"binlog-partial-json":            "its JSON is text, which is logged whole",
	"key-generated-invisible":        "it generates no primary keys",
}

// notApplicable gives, for each release, the cases of a feature that it lacks.
var notApplicable = map[string]map[string]string{
	"mysql-5.7": {
		"binlog-compressed-transactions": "binlog_transaction_compression came with MySQL 8.0",
		"binlog-partial-json":            "partial updates came with MySQL 8.0",
		"ddl-invisible-columns":          "invisible columns came with MySQL 8.0",
		"key-generated-invisible":        "it generates no primary keys",
	},
	"mariadb-10.11": lackedByMariaDB, "mariadb-11.8": lackedByMariaDB,
}

var haveVectors = []string{"mysql-9.6", "mariadb-11.8"}

var mariaDBDialect = strings.NewReplacer(
	"cte_max_recursion_depth", "max_recursive_iterations",
	"utf8mb4_0900_bin", "utf8mb4_nopad_bin",
	"/*!50700", "/*M!100100", "/*!80000", "/*M!100100", // it passes over MySQL's later versions
	"x'BEEF'", "HEX(x'BEEF')", // its JSON is text
	"NOT NULL SRID 4326", "REF_SYSTEM_ID=4326 NOT NULL",
	"((LOWER(nick)))", "(nick)", "((legacy*2))", "(legacy)", // it has no functional indexes
	"ALTER nick SET INVISIBLE, ALTER legacy SET VISIBLE", "MODIFY nick VARCHAR(10) INVISIBLE, MODIFY legacy INT DEFAULT 7",
	"TO_VECTOR", "VEC_FromText", "3.4e38", "3.4e18", "[1e-37]", "[1e-37, 0]", "[16777217]", "[16777217, 0, 0]", // its vectors have one length
).Replace

var (
	counting   = regexp.MustCompile(`WITH RECURSIVE (\w)\(i\) AS \(SELECT (\d+) UNION ALL SELECT i ?\+ ?1 FROM \w WHERE i ?< ?(\d+)\)\s+(.*?) FROM \w\b`)
	renamedInt = regexp.MustCompile(`RENAME COLUMN (\w+) TO (\w+)`)
)

func mysql57Dialect(script string) string {
	digits := "(SELECT 0 d UNION SELECT 1 UNION SELECT 2 UNION SELECT 3 UNION SELECT 4 UNION SELECT 5 UNION SELECT 6 UNION SELECT 7 UNION SELECT 8 UNION SELECT 9)"
	script = counting.ReplaceAllString(script, fmt.Sprintf("$4 FROM (SELECT a.d + 10*b.d + 100*c.d + 1000*e.d + 10000*f.d i "+
		"FROM %s a, %[1]s b, %[1]s c, %[1]s e, %[1]s f HAVING i BETWEEN $2 AND $3 ORDER BY i) $1", digits))
	return renamedInt.ReplaceAllString(strings.NewReplacer(
		"SESSION cte_max_recursion_depth", "@unused", "cte_max_recursion_depth", "@unused",
		"utf8mb4_0900_bin", "utf8mb4_bin", "('k ',3)", "('k .',3)", "utf8mb4_0900_ai_ci", "utf8mb4_general_ci", "/*!80000", "/*!50700",
		" SRID 4326", "", "GEOMETRYCOLLECTION EMPTY", "GEOMETRYCOLLECTION()", "TRIGGER IF NOT EXISTS", "TRIGGER",
		"DEFAULT (qty*3)", "DEFAULT 3", " DEFAULT (JSON_ARRAY())", "", "RENAME COLUMN title TO heading", "CHANGE title heading VARCHAR(20)",
	).Replace(script), "CHANGE $1 $2 INT")
}

// dialects spell the cases for a release that says the same in other words.
var dialects = map[string]func(string) string{"mysql-5.7": mysql57Dialect, "mariadb-10.11": mariaDBDialect, "mariadb-11.8": mariaDBDialect}

// TestMatrix runs the cases with the release in TAILRACE_SOURCE as the source.
func TestMatrix(t *testing.T) {
	modes := GTIDModes
	if strings.HasPrefix(sourceRelease, "mariadb") { // it is always followed by offset
		modes = []GTIDMode{GTIDOff}
	}
	forEachCase(t, func(t *testing.T, s scenario) {
		if reason := notApplicable[sourceRelease][s.name]; reason != "" {
			t.Skipf("not applicable to %s: %s", sourceRelease, reason)
		}
		if s.name == vectorScenario.name && !slices.Contains(haveVectors, sourceRelease) {
			t.Skipf("not applicable to %s, which has no VECTOR", sourceRelease)
		}
		modes := modes
		if sourceRelease == "mysql-5.7" && s.name == "ddl-create-as-select" { // which it refuses under GTIDs
			modes = []GTIDMode{GTIDOff}
		}
		if dialect := dialects[sourceRelease]; dialect != nil {
			s.before, s.during = dialect(s.before), dialect(s.during)
		}
		prepare := func(t *testing.T, mode GTIDMode) fleet {
			f := s.prepare(t, mode, append(SinkKinds, Files)...)
			for _, p := range f.pipelines { // the MySQL sink is 8.4, which keeps a vector as a BLOB
				p.Compare.AnyTypes = s.name == vectorScenario.name && p.Sink.Kind() == MySQL
			}
			return f
		}
		for _, mode := range modes {
			t.Run("live-"+string(mode), func(t *testing.T) { s.runLive(prepare(t, mode)) })
		}
		t.Run("stopped", func(t *testing.T) { s.runStopped(prepare(t, modes[0])) })
		t.Run("killed", func(t *testing.T) { s.runKilled(prepare(t, modes[len(modes)-1])) })
	}, vectorScenario)
}

// vectorScenario is not among the files, since the server of "make test" has no such type.
var vectorScenario = scenario{
	name: "value-vector",
	before: `CREATE TABLE embeddings (id INT PRIMARY KEY, v VECTOR(3), fixed VECTOR(2) NOT NULL);
		INSERT INTO embeddings VALUES (1, TO_VECTOR('[0.1, -0, 3.4e38]'), TO_VECTOR('[1, 2]')), (2, NULL, TO_VECTOR('[1e-37]'));`,
	during: `INSERT INTO embeddings SELECT id+2, v, fixed FROM embeddings;
		UPDATE embeddings SET v = TO_VECTOR('[16777217]') WHERE id = 2;
		ALTER TABLE embeddings ADD later VECTOR(4);
		UPDATE embeddings SET later = TO_VECTOR('[1, 2, 3, 4]') WHERE id > 2;`,
}
