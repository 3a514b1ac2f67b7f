package e2e

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

// lenient lets the server store every value that it can, and clamp the others.
const lenient = "SET sql_mode = 'ALLOW_INVALID_DATES', time_zone = '+05:45' /*!80000 , cte_max_recursion_depth = 1000000 */;\n"

// toEverySink describes a job for each kind of sink.
func toEverySink(t *testing.T, source *Source, options ...Option) fleet {
	f := fleet{t: t, source: source}
	for _, kind := range SinkKinds {
		f.pipelines = append(f.pipelines, NewPipeline(t, source, NewSink(t, kind), options...))
	}
	return f
}

// requireCaughtUp catches up, and expects equal copies for which the jobs read so many tables.
func (f fleet) requireCaughtUp(copies int) {
	f.t.Helper()
	for i, job := range f.start(StopAtLatest()) {
		job.WaitExit(0)
		if got := job.Logged(TableCopying); len(got) != copies {
			f.t.Errorf("%v copied %d tables, want %d: %v", job, len(got), copies, got)
		}
		if err := f.pipelines[i].Equal(); err != nil {
			f.t.Errorf("%v: %v", job, err)
		}
	}
	if f.t.Failed() {
		f.t.FailNow()
	}
}

// requireStreamAndSnapshot runs changes between two runs of a job, so that the stream alone delivers
// them, and then snapshots the result. The judge holds both to the same bytes.
func requireStreamAndSnapshot(t *testing.T, source *Source, tables int, changes string) {
	t.Helper()
	everyWay := func() fleet {
		f := toEverySink(t, source)
		for _, kind := range serverSinks {
			f.pipelines = append(f.pipelines, NewPipeline(t, source, NewSink(t, kind), InBulk()))
		}
		return f
	}
	streamed := everyWay()
	streamed.requireCaughtUp(tables)
	source.Script(changes)
	streamed.requireCaughtUp(0)
	everyWay().requireCaughtUp(tables)
}

// numbered selects n from 0 to count-1.
func numbered(count int) string {
	return fmt.Sprintf("(WITH RECURSIVE s(n) AS (SELECT 0 UNION ALL SELECT n+1 FROM s WHERE n < %d) SELECT n FROM s) numbers", count-1)
}

func TestRandomValuesAreTheSameInSnapshotAndStream(t *testing.T) {
	t.Parallel()
	requireRandomValues(t, NewSource(t, GTIDOn))
}

func requireRandomValues(t *testing.T, source *Source) {
	const tables, rows = 6, 60
	dice := typeDice{rand.New(rand.NewPCG(Seed(t), 0))}
	var before, changes strings.Builder
	for table := range tables {
		types := dice.everyType()
		var columns []string
		for i, column := range types {
			columns = append(columns, fmt.Sprintf("c%d %s %s", i, column.sql, dice.oneOf("NULL", "NULL", "NOT NULL")))
		}
		// Without a key, a delete finds its row only if the stream's bytes are the snapshot's.
		key := " PRIMARY KEY"
		if table == 0 {
			key = ""
		}
		fmt.Fprintf(&before, "CREATE TABLE t%d (id INT%s, %s);\n", table, key, strings.Join(columns, ", "))
		for id := range rows {
			values := make([]string, len(types))
			for i, column := range types {
				if values[i] = column.value(); !strings.HasSuffix(columns[i], "NOT NULL") && dice.IntN(8) == 0 {
					values[i] = "NULL"
				}
			}
			script := []*strings.Builder{&before, &changes, &changes}[id%3]
			fmt.Fprintf(script, "INSERT IGNORE INTO t%d VALUES (%d, %s);\n", table, id, strings.Join(values, ", "))
		}
		fmt.Fprintf(&changes, "UPDATE t%d SET id = -id WHERE id %% 4 = 0; DELETE FROM t%[1]d WHERE id %% 10 = 1;\n", table)
		for i, column := range types {
			fmt.Fprintf(&changes, "UPDATE IGNORE t%d SET c%d = %s WHERE id = %d;\n", table, i, column.value(), dice.IntN(rows))
		}
	}
	source.Script(lenient + before.String())
	requireStreamAndSnapshot(t, source, tables, lenient+changes.String())
}

func TestRandomJSONSurvivesPartialUpdates(t *testing.T) {
	t.Parallel()
	const rows = 300
	dice, source := typeDice{rand.New(rand.NewPCG(Seed(t), 0))}, NewSource(t, GTIDOff)
	source.Script("CREATE TABLE docs (id INT PRIMARY KEY, a JSON, n INT, b JSON)")
	var changes strings.Builder
	changes.WriteString(lenient + "SET binlog_row_value_options = 'PARTIAL_JSON'; BEGIN;\n")
	for id := range rows {
		// A difference is logged only where it is shorter than the document.
		fmt.Fprintf(&changes, "INSERT INTO docs VALUES (%d, JSON_ARRAY(%s, %s, REPEAT('x', 2000), %s), 0, JSON_OBJECT('a', %s, 'é', %s, 'pad', REPEAT('x', 2000)));\n",
			id, dice.json(2), dice.json(2), dice.json(2), dice.json(2), dice.json(2))
	}
	for range rows {
		id := dice.IntN(rows)
		fmt.Fprintf(&changes, "UPDATE docs SET a = %s, b = %s WHERE id IN (%d, %d);\n", dice.jsonEdit("a"), dice.jsonEdit("b"), id, id+1)
	}
	requireStreamAndSnapshot(t, source, 1, changes.String()+"UPDATE docs SET n = 1, b = JSON_SET(b, '$.pad', 1) WHERE id < 9; COMMIT")
}

func TestEveryCharacterSetReadsAsTheServerConvertsIt(t *testing.T) {
	t.Parallel()
	source := NewSource(t, GTIDOn)
	// Each character of the Basic Multilingual Plane and some beyond, each byte, and each pair of bytes.
	source.Script(lenient + `CREATE TABLE samples (id INT AUTO_INCREMENT PRIMARY KEY, letters TEXT CHARACTER SET utf32);
		INSERT INTO samples (letters) SELECT CONVERT(UNHEX(GROUP_CONCAT(LPAD(HEX(IF(n < 65536, n, 65536 + (n-65536) * 2047)), 8, 0) SEPARATOR '')) USING utf32)
		FROM ` + numbered(66048) + ` WHERE n NOT BETWEEN 0xD800 AND 0xDFFF GROUP BY n DIV 128;
		CREATE TABLE codes (code VARBINARY(2) PRIMARY KEY);
		INSERT INTO codes SELECT CHAR(n) FROM ` + numbered(65536) + ` WHERE n < 256 OR n >= 0x8000;
		CREATE TABLE texts (id INT AUTO_INCREMENT PRIMARY KEY)`)
	var columns []string
	changes := lenient + "SET group_concat_max_len = 1000000;\n"
	for _, row := range source.Query("SELECT character_set_name FROM information_schema.character_sets WHERE character_set_name <> 'binary'") {
		name := row[0]
		columns = append(columns, fmt.Sprintf("ADD c_%s MEDIUMTEXT CHARACTER SET %[1]s, ADD p_%[1]s CHAR(4) CHARACTER SET %[1]s", name))
		changes += fmt.Sprintf("INSERT IGNORE INTO texts (c_%s, p_%[1]s) SELECT GROUP_CONCAT(CONVERT(letters USING %[1]s)), 'é表 ' FROM samples;\n", name)
		if !strings.HasPrefix(name, "u") || name == "ujis" { // the Unicode sets have no codes but those above
			changes += fmt.Sprintf("INSERT IGNORE INTO texts (c_%s) SELECT GROUP_CONCAT(CAST(code AS CHAR CHARACTER SET %[1]s)) FROM codes;\n", name)
		}
	}
	source.Script("ALTER TABLE texts " + strings.Join(columns, ", "))
	for _, copies := range []int{0, 1} { // by stream, then by snapshot
		pipeline := NewPipeline(t, source, NewSink(t, SQLite), Args("--tables", "texts"))
		pipeline.Compare.Tables = []string{"texts"}
		if copies == 0 {
			pipeline.CatchUp()
			source.Script(changes)
		}
		fleet{t, source, []*Pipeline{pipeline}}.requireCaughtUp(copies)
	}
}

func TestLabelsThatShowCreateTableCannotSpell(t *testing.T) {
	t.Parallel()
	source := NewSource(t, GTIDOn)
	source.Script(`CREATE TABLE moods (id INT PRIMARY KEY, e ENUM('😀','?','😡','why?','🙂x'), s SET('😀','?','a','😡'))
		COLLATE utf8mb4_bin;
		INSERT INTO moods VALUES (1, '😀', '😀,a'), (2, '?', '?,a'), (3, 'why?', '😀,?')`)
	f := toEverySink(t, source)
	for _, pipeline := range f.pipelines {
		pipeline.Compare.AnyTypes = true // information_schema can't spell them either
	}
	f.requireCaughtUp(1)
	source.Exec("INSERT INTO moods VALUES (4, '?', '😀,?,a'), (5, '😀', '')")
	f.requireCaughtUp(0)
	// No row had shown these, so it takes a new copy to learn them.
	source.Exec("INSERT INTO moods VALUES (6, '😡', 'a,😡')")
	f.requireCaughtUp(1)
	source.Exec("INSERT INTO moods VALUES (7, '😡', '😡')")
	f.requireCaughtUp(0)
}

const hiddenColumnTables = `
	CREATE TABLE functional (id INT PRIMARY KEY, a INT, s VARCHAR(300), d DATETIME(3), j JSON,
		twice BIGINT AS (a * 2) VIRTUAL, loud VARCHAR(300) AS (UPPER(s)) VIRTUAL, kept INT AS (a + 1) STORED,
		KEY ((a + 7)), KEY ((LOWER(s)), (DATE(d))), KEY ((a / 3)), KEY (twice), KEY ((CAST(j->>'$.n[0]' AS CHAR(9)))));
	ALTER TABLE functional ADD later TINYINT UNSIGNED DEFAULT 200;
	CREATE TABLE multi (id INT PRIMARY KEY, j JSON, j2 JSON, j3 JSON, j4 JSON, j5 JSON, j6 JSON, j7 JSON, j8 JSON,
		KEY ((CAST(j->'$.n' AS UNSIGNED ARRAY))), KEY ((CAST(j->'$.s' AS CHAR(300) ARRAY))), KEY ((CAST(j->'$.n' AS DECIMAL(9,2) ARRAY))),
		KEY ((CAST(j->'$.d' AS DATE ARRAY))), KEY ((CAST(j->'$.d' AS DATETIME(3) ARRAY))), KEY ((CAST(j->'$.t' AS TIME(2) ARRAY))),
		KEY ((CAST(j->'$.s' AS BINARY(9) ARRAY))), KEY ((CAST(j->'$.n' AS SIGNED ARRAY))));
	CREATE TABLE keyless (a INT, twice BIGINT AS (a * 2) VIRTUAL, note TEXT AS (CONCAT('n', a)) VIRTUAL, KEY ((a + 7)));
	CREATE TABLE mixed (y YEAR, b BIT(3), id INT UNSIGNED PRIMARY KEY, g POINT, e ENUM('a') CHARACTER SET latin1,
		l CHAR(3) CHARACTER SET latin1, j JSON, v VARBINARY(3), t TEXT, i INT INVISIBLE)`

const hiddenColumnChanges = `
	SET @j = JSON_OBJECT('n', JSON_ARRAY(1, 2), 's', JSON_ARRAY('a', 'é'), 'd', JSON_ARRAY(DATE'2020-01-02'),
		't', JSON_ARRAY(TIME'01:02:03'), 'pad', REPEAT('x', 300));
	INSERT INTO functional (id, a, s, d, j) VALUES (1, 1, 'é', NOW(), @j), (2, NULL, NULL, NULL, NULL), (3, 3, '', NOW(), '{}');
	UPDATE functional SET a = 5 WHERE id < 3; UPDATE functional SET later = 255; DELETE FROM functional WHERE id = 3;
	INSERT INTO multi (id, j, j8) VALUES (1, @j, @j), (2, NULL, NULL), (3, '{"n": []}', @j), (4, @j, @j);
	UPDATE multi SET j2 = '1'; DELETE FROM multi WHERE id = 4;
	SET binlog_row_value_options = 'PARTIAL_JSON';
	UPDATE multi SET j = JSON_SET(j, '$.n[0]', 9), j8 = JSON_REMOVE(j8, '$.s');
	INSERT INTO keyless (a) VALUES (1), (2), (2), (3); UPDATE keyless SET a = 4 WHERE a = 1; DELETE FROM keyless WHERE a = 2 LIMIT 1;
	INSERT INTO mixed VALUES (2000, 5, 4000000000, POINT(1, 2), 'a', 'é', '1', 'v', 't')`

func TestHiddenColumnsStreamWithoutANewCopy(t *testing.T) {
	t.Parallel()
	source := NewSource(t, GTIDOff)
	source.Script(hiddenColumnTables)
	requireStreamAndSnapshot(t, source, 4, hiddenColumnChanges)
}

func TestFullMetadataNoChecksumsAndTaggedGTIDs(t *testing.T) {
	t.Parallel()
	source := NewSourceOn(t, testenv.StartMySQL(t, testenv.MySQLOptions{GTID: true,
		Args: []string{"--binlog-row-metadata=FULL", "--binlog-checksum=NONE", "--binlog-rows-query-log-events"}}))
	source.Script(hiddenColumnTables + "; SET gtid_next = 'AUTOMATIC:early'; INSERT INTO mixed (id) VALUES (1)")
	f := toEverySink(t, source)
	f.requireCaughtUp(4)
	source.Script("SET gtid_next = 'AUTOMATIC:tagged';" + hiddenColumnChanges +
		"; XA START 'x'; INSERT INTO keyless (a) VALUES (6); XA END 'x'; XA PREPARE 'x'")
	f.requireCaughtUp(0)
	// A keyless table would show a transaction that came twice.
	source.Script(`XA COMMIT 'x'; SET binlog_transaction_compression = ON; INSERT INTO keyless (a) VALUES (7);
		SET GLOBAL binlog_checksum = CRC32; INSERT INTO keyless (a) VALUES (8);
		SET gtid_next = 'ffeeddcc-bbaa-9988-7766-554433221100:a_tag_of_the_full_32_characters_:9000000000000000000';
		INSERT INTO keyless (a) VALUES (9); SET gtid_next = AUTOMATIC;
		SET GLOBAL binlog_checksum = NONE; INSERT INTO keyless (a) VALUES (10)`)
	f.requireCaughtUp(0)
	f.requireCaughtUp(0)
}
