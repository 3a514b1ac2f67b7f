package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

const peopleTable = `CREATE TABLE people (id INT PRIMARY KEY, name VARCHAR(10), ssn INT, age INT);
	INSERT INTO people VALUES (1, 'ann', 111, 30), (2, 'bob', 222, 10), (3, 'cy', 333, 50);`

func peopleConf(t *testing.T, sink Sink, transforms string) *conf {
	source := NewSource(t, GTIDOn)
	source.Script(peopleTable)
	c := newConf(t, source, sink)
	c.source, c.transforms = "schema-changes.enabled = true", transforms
	return c
}

func TestColumnTransformsFollowSchemaChanges(t *testing.T) {
	t.Parallel()
	ForEachSink(t, func(t *testing.T, sink Sink) {
		c := peopleConf(t, sink, `
			Filter { exclude_fields = [ssn] }
			FieldRename { convert_case = UPPER, prefix = "P_", specific = [{ field_name = name, target_name = who }] }
			TableRename { suffix = _copy, replacements_with_regex = [{ replace_from = "peo+", replace_to = "sam" }] }`)
		c.catchUp()
		c.requireColumns("sample_copy", "P_ID,who,P_AGE")

		c.from.Script(`ALTER TABLE people RENAME COLUMN ssn TO tax_id, RENAME COLUMN name TO nick, ADD town INT DEFAULT 7 AFTER id;
			UPDATE people SET nick = 'Ann', tax_id = 5 WHERE id = 1; DELETE FROM people WHERE id = 2`)
		if copies := c.catchUp().Logged(TableCopying); len(copies) > 0 {
			t.Errorf("a cheap change copied the table again: %v", copies)
		}
		c.requireColumns("sample_copy", "P_ID,P_TOWN,who,P_AGE") // the excluded column stays out under its new name
		c.requireRows("sample_copy", `P_ID, P_TOWN, who`, "1,7,Ann;3,7,cy")
		c.exits("verify", 0)
		tamper(sink, "sample_copy", "who = 'x'", "P_AGE = 50")
		c.exits("verify", 3, "P_ID=3", "in who")

		c.transforms = `FieldMapper { field_mapper { age = years, id = id } }`
		c.exits("verify", 3, "other transforms")
		c.catchUp()
		c.requireColumns("people", "years,id")
		c.requireRows("people", "years, id", "30,1;50,3")
	})
}

func TestWhereTurnsUpdatesIntoInsertsAndDeletes(t *testing.T) {
	t.Parallel()
	for table, query := range map[string]string{
		"keyed":   "select id, name as who, age from dual where age >= 18 and name not like 'x%'",
		"keyless": "select name as who, age from dual where age >= 18 and name not like 'x%'",
	} {
		t.Run(table, func(t *testing.T) {
			ForEachSink(t, func(t *testing.T, sink Sink) {
				c := peopleConf(t, sink, fmt.Sprintf("Sql { query = %q }", query))
				c.catchUp()
				c.requireRows("people", "who, age", "ann,30;cy,50")
				c.from.Script(`UPDATE people SET age = 17 WHERE id = 1; UPDATE people SET age = 18 WHERE id = 2; UPDATE people SET age = 51, id = 9 WHERE id = 3;
					INSERT INTO people VALUES (4, 'xia', 4, 40), (5, 'eve', 5, NULL), (6, 'cy', 6, 51); UPDATE people SET ssn = 0`)
				c.command("run", CrashAt("rows-written")).WaitCrash()
				c.catchUp()
				c.requireRows("people", "who, age", "bob,18;cy,51;cy,51")
				c.exits("verify", 0)

				c.from.Script("SET sql_mode = ''; ALTER TABLE people MODIFY name VARCHAR(2), MODIFY age DECIMAL(1)") // every age becomes 9
				c.catchUp()
				c.requireRows("people", "who", "")
			})
		})
	}
}

func TestFilterRowKindKeepsDeletedRows(t *testing.T) {
	t.Parallel()
	ForEachSink(t, func(t *testing.T, sink Sink) {
		c := peopleConf(t, sink, `FilterRowKind { exclude_kinds = [DELETE, UPDATE_BEFORE] }`)
		c.catchUp()
		c.from.Script("UPDATE people SET age = 31 WHERE id = 1; DELETE FROM people WHERE id = 2")
		c.catchUp()
		c.requireRows("people", "id, age", "1,31;2,10;3,50")
		c.exits("verify", 0)

		c.command("resync", Args("people")).WaitExit(0)
		c.catchUp()
		if kept := tablesOfCopy(t, sink, "people_kept_"); len(kept) != 1 {
			t.Fatalf("the rows that only the old copy had are in %v", kept)
		}
	})
}

func TestAnAuditTrailSurvivesReplays(t *testing.T) {
	t.Parallel()
	ForEachSink(t, func(t *testing.T, sink Sink) {
		c := peopleConf(t, sink, `
			Metadata { metadata_fields { EventTime = seen, BinlogPos = pos } }
			RowKindExtractor { custom_field_name = op }`)
		c.command("run", CrashAt("last-chunk-written")).WaitCrash()
		c.catchUp()
		c.from.Script("UPDATE people SET age = 31 WHERE id = 1; UPDATE people SET age = 30 WHERE id = 1; DELETE FROM people WHERE id = 2")
		c.command("run", CrashAt("rows-written")).WaitCrash()
		c.catchUp()
		rows, err := sink.Query("SELECT id, age, op FROM " + sink.Final("people") + " ORDER BY COALESCE(pos, 0), id, op DESC")
		if want := "1,30,+I;2,10,+I;3,50,+I;1,30,-U;1,31,+U;1,31,-U;1,30,+U;2,10,-D"; err != nil || rows.String() != want {
			t.Fatalf("the trail is %v (%v), want %s", rows, err, want)
		}
		c.exits("verify", 0)
		tamper(sink, "people", "", "op = '-D'")
		c.exits("verify", 3, "extra row (2, bob")
	})
}

func TestUnsupportedTransformsAreRefusedBeforeAnyWrite(t *testing.T) {
	t.Parallel()
	c := peopleConf(t, NewSink(t, SQLite), "")
	for transforms, want := range map[string]string{
		`Sql { query = "select sum(age) s from dual" }`: "function SUM is not supported",
		`Filter { include_fields = [id, nom] }`:         "names the column nom",
		`Metadata { metadata_fields { Table = name } }`: `"name"`,
	} {
		c.transforms = transforms
		c.exits("run", 2, "job.conf:", want)
	}
	c.transforms = ""
	c.exits("status", 2, "no checkpoint")
}

var (
	binlogOffset = regexp.MustCompile(`^# at (\d+)`)
	binlogGTID   = regexp.MustCompile(`GTID_NEXT= '(.*)'`)
	binlogCommit = regexp.MustCompile(`^# immediate_commit_timestamp=(\d+)\d{3} `)
	binlogID     = regexp.MustCompile(`^###   @1=(\d+)`)
)

// loggedRows reads mysqlbinlog's output as "id,file,offset,row,gtid,milliseconds", for each row's latest change.
func loggedRows(file, output string) map[string]string {
	logged := map[string]string{}
	var offset, gtid, millis string
	row := 0
	for line := range strings.Lines(output) {
		if m := binlogOffset.FindStringSubmatch(line); m != nil {
			offset, row = m[1], -1
		} else if m := binlogGTID.FindStringSubmatch(line); m != nil {
			gtid = strings.Replace(m[1], "ANONYMOUS", Null, 1)
		} else if m := binlogCommit.FindStringSubmatch(line); m != nil {
			millis = m[1]
		} else if strings.HasPrefix(line, "### INSERT") || strings.HasPrefix(line, "### UPDATE") {
			row++
		} else if m := binlogID.FindStringSubmatch(line); m != nil {
			logged[m[1]] = fmt.Sprint(m[1], ",", file, ",", offset, ",", row, ",", gtid, ",", millis)
		}
	}
	return logged
}

func TestMetadataAgreesWithMysqlbinlog(t *testing.T) {
	for _, mode := range GTIDModes {
		t.Run(string(mode), func(t *testing.T) {
			t.Parallel()
			source := NewSourceOn(t, testenv.StartMySQL(t, testenv.MySQLOptions{GTID: mode == GTIDOn}))
			source.Script(peopleTable)
			var confs []*conf
			for _, kind := range SinkKinds {
				c := newConf(t, source, NewSink(t, kind))
				c.source = "int_type_narrowing = false"
				c.transforms = `Metadata { metadata_fields { Database = db, Table = tbl, RowKind = kind, IsSnapshot = snap, BinlogFile = file, BinlogPos = pos
					BinlogRow = nth, Gtid = gtid, SourceTimestamp = stamp, EventTime = seen, Delay = delay } }`
				c.catchUp()
				confs = append(confs, c)
			}
			source.Exec("FLUSH BINARY LOGS")
			source.Script("INSERT INTO people (id) VALUES (4), (5), (6); BEGIN; UPDATE people SET age = 1 WHERE id IN (2, 3); INSERT INTO people (id) VALUES (7); COMMIT")
			file := source.Query("SHOW BINARY LOG STATUS")[0][0]
			logged := loggedRows(file, source.Server.Mysqlbinlog(t, file))
			want := []string{strings.Join([]string{"1", Null, Null, Null, Null, "0"}, ",")}
			for id := 2; id <= 7; id++ {
				want = append(want, logged[fmt.Sprint(id)])
			}
			for _, c := range confs {
				c.catchUp()
				c.requireRows("people", "id, file, pos, nth, gtid, stamp * (1 - snap)", strings.Join(want, ";"))
				rows, err := c.to.Query("SELECT id, db, tbl, kind, snap, seen - stamp - delay FROM " + c.to.Final("people") + " WHERE id IN (1, 2, 4) AND delay >= 0 ORDER BY id")
				if want := fmt.Sprintf("1,%[1]s,people,+I,1,0;2,%[1]s,people,+U,0,0;4,%[1]s,people,+I,0,0", source.Database); err != nil || rows.String() != want {
					t.Errorf("%s has %v (%v), want %s", c.to.Kind(), rows, err, want)
				}
				c.exits("verify", 0)
			}
		})
	}
}

func TestTransformsThroughACutOver(t *testing.T) {
	t.Parallel()
	c := peopleConf(t, NewSink(t, SQLite), `Filter { table_match_regex = ".*people", exclude_fields = [ssn] }`)
	c.source += "\nschema-changes.exclude = [drop.column]"
	cutOver := func(alteration, values string) {
		c.from.Script("CREATE TABLE next LIKE people; ALTER TABLE next " + alteration + "; INSERT INTO next SELECT " + values +
			" FROM people; RENAME TABLE people TO old, next TO people; DROP TABLE old")
	}
	c.catchUp()
	c.from.Exec("ALTER TABLE people DROP age")
	cutOver("ADD town INT", "*, 7")
	c.catchUp()
	c.requireRows("people", "id, age, town", "1,30,7;2,10,7;3,50,7")

	cutOver("RENAME COLUMN ssn TO tax_id", "*")
	c.exits("run", 1, "its column ssn, which a transform names")
	c.requireColumns("people", "id,name,age,town")

	// The binlog has yet to tell the job of a column that the new transform names.
	c.from.Exec("ALTER TABLE people ADD secret INT")
	c.transforms = `Filter { table_match_regex = ".*people", exclude_fields = [tax_id, secret] }`
	c.catchUp()
	c.requireColumns("people", "id,name,town")
	c.from.Exec("ALTER TABLE people ADD pin INT")
	c.transforms = `Filter { table_match_regex = ".*people", exclude_fields = [tax_id, secret, pin] }`
	c.catchUp()
	c.requireColumns("people", "id,name,town")
}
