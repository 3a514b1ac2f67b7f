package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

func TestATableThatNoSinkTableHoldsIsRefused(t *testing.T) {
	t.Parallel()
	source, s := NewSource(t, GTIDOn), loadScenario(t, "wide-row-numbers")
	source.Script(s.before)
	p := NewPipeline(t, source, NewSink(t, PostgreSQL))
	printed[report](t, p, "check", 2).require(t, true, source.Qualified("metrics"), "leave some columns out with a filter transform")
	expectEnd(t, p.Start(), 2, "a page holds 8160")

	p.Compare.Columns = map[string][]string{"metrics": {"id", "m2", "m3"}}
	source.Script(s.during)
	p.CatchUp(Set("transform", "[{filter: {include_fields: [id, m2, m3]}}]"))
	p.RequireEqual()

	// Rows that are never that wide fit a table of the user's own.
	own, columns := NewPipeline(t, source, NewSink(t, PostgreSQL)), "id integer PRIMARY KEY"
	nulls := "m1 = NULL"
	for i := range 900 {
		columns += fmt.Sprintf(", m%d numeric(14,4)", i+1)
		nulls += fmt.Sprintf(", m%d = NULL", i/2+2)
	}
	source.Exec("UPDATE metrics SET " + nulls)
	own.Sink.Create()
	own.Sink.Exec("CREATE TABLE " + own.Sink.Table("metrics") + " (" + columns + ")")
	own.CatchUp()
	own.RequireEqual()
}

func TestASinkThatRequiresPrimaryKeysGetsHiddenOnes(t *testing.T) {
	t.Parallel()
	server, s := testenv.StartMySQL(t, testenv.MySQLOptions{Args: []string{"--sql-require-primary-key=ON"}}), loadScenario(t, "sink-requires-primary-key")
	source, sink := NewSource(t, GTIDOn), NewMySQLSinkOn(t, server)
	source.Script(s.before)
	f := fleet{t, source, []*Pipeline{NewPipeline(t, source, sink, FollowNewTables())}}
	f.requireCaughtUp(1)
	source.Script(s.during + "ALTER TABLE tags ADD n INT DEFAULT 1; CREATE TABLE more LIKE tags; INSERT INTO more SELECT * FROM tags; TRUNCATE tags; INSERT INTO tags VALUES (1, 'a', 2)")
	f.requireCaughtUp(0)
	f.resync("tags")
	f.requireCaughtUp(1)
	printed[verdict](t, f.pipelines[0], "verify", 0)
	requireReads(t, sink, "SELECT * FROM "+sink.Table("tags"), "1,a,2")
}

// fullText draws a value that takes all the room of its type, and doesn't compress.
func (d typeDice) fullText(length int, charset string) string {
	text := make([]rune, length)
	for i := range text {
		switch charset {
		case "utf8mb4":
			text[i] = 0x20000 + rune(d.IntN(0x9000))
		case "latin1":
			text[i] = []rune("€‰œž™†abcdefghijkéèêëàâ")[d.IntN(23)]
		default:
			text[i] = '!' + rune(d.IntN(90))
		}
	}
	return fmt.Sprintf("_utf8mb4 x'%x'", string(text))
}

// bulky draws a type whose values strain some limit of a sink.
func (d typeDice) bulky() drawnType {
	charset, length := d.oneOf("utf8mb4", "latin1", "ascii", "binary"), []int{3, 9, 20, 60, 250, 700, 3000}[d.IntN(7)]
	constant := func(sql, value string) drawnType { return drawnType{sql, func() string { return value }} }
	full := func() string { return d.fullText(length, charset) }
	return []drawnType{
		{fmt.Sprintf("VARCHAR(%d) CHARSET %s", length, charset), full}, {fmt.Sprintf("VARCHAR(%d) CHARSET %s", length, charset), full},
		{fmt.Sprintf("CHAR(%d) CHARSET %s", length, charset), full}, {"TEXT CHARSET " + charset, full},
		{"JSON", func() string { return "JSON_ARRAY(" + d.fullText(length, "ascii") + ")" }},
		constant("TINYINT", "1"), constant("BIGINT UNSIGNED", "18446744073709551615"), constant("TIME", "'100:00:01'"), constant("BIT(64)", "~0"),
		constant("DECIMAL(65,30)", strings.Repeat("1234567", 5)+"."+strings.Repeat("654321", 5)), constant("DATETIME(6)", "'2020-01-02 03:04:05.678901'"),
		constant("ENUM('"+strings.Repeat("long", 60)+"')", "1"),
	}[d.IntN(12)]
}

func (d typeDice) awkwardName(plain string) string {
	return []string{plain, plain, strings.Repeat("ж", 64-len(plain)) + plain, strings.Repeat("表", 45-len(plain)) + plain, strings.Repeat("x", 64-len(plain)) + plain}[d.IntN(5)]
}

// awkwardTable returns a definition that the source may well refuse, and a source of rows for it.
func (d typeDice) awkwardTable(name string) (create string, row func() string) {
	reserved := []string{"_version", "_is_deleted", "_sign", "_part", "_data", "_row_exists", "_block_number", "_row_hash", "_row_id", "_table", "xmin", "ctid",
		"rowid", "oid", "_rowid_", "DB_ROW_ID", "DB_TRX_ID", "FTS_DOC_ID", "_tailrace_row", "my_row_id"}
	d.Shuffle(len(reserved), func(i, j int) { reserved[i], reserved[j] = reserved[j], reserved[i] })
	reserved = reserved[:d.edgy(len(reserved))]
	kinds, keyParts := []drawnType{d.bulky(), d.bulky(), d.bulky()}[:1+d.IntN(3)], d.edgy(3)
	var columns, key []string
	var types []drawnType
	for i := range []int{3, 25, 70, 200, 450, 1015, 1700}[d.IntN(7)] {
		column, kind := fmt.Sprint("c", i), kinds[d.IntN(len(kinds))]
		if i < len(reserved) {
			column = reserved[i]
		} else if i < 25 {
			column = d.awkwardName(column)
		}
		if i < keyParts {
			kind = d.bulky()
			key = append(key, quote(column)+map[bool]string{true: "(200)"}[strings.HasPrefix(kind.sql, "TEXT") || strings.Contains(kind.sql, "(3000)")])
		}
		columns, types = append(columns, quote(column)+" "+kind.sql), append(types, kind)
	}
	if columns = append(columns, "serial INT"); key != nil {
		columns = append(columns, "PRIMARY KEY ("+strings.Join(key, ", ")+", serial)")
	}
	serial := 0
	return "CREATE TABLE " + quote(name) + " (" + strings.Join(columns, ", ") + ") ENGINE = " + d.oneOf("InnoDB", "InnoDB", "MyISAM"), func() string {
		var values []string
		for _, kind := range types {
			values = append(values, kind.value())
		}
		serial++
		return fmt.Sprintf("INSERT INTO %s VALUES (%s, %d)", quote(name), strings.Join(values, ", "), serial)
	}
}

func TestWhatCheckAcceptsRunCopies(t *testing.T) {
	t.Parallel()
	source, d := NewSource(t, GTIDOn), typeDice{rand.New(rand.NewPCG(Seed(t), 0))}
	var names []string
	var changes string
	for len(names) < 8 {
		name := d.awkwardName(fmt.Sprint("t", len(names)))
		create, row := d.awkwardTable(name)
		if _, err := source.DB.Exec(create + ";" + row() + ";" + row()); err != nil {
			_, _ = source.DB.Exec("DROP TABLE " + quote(name)) // if it was made
			continue
		}
		names = append(names, name)
		changes += fmt.Sprintf("%s; UPDATE %s SET serial = 9 WHERE serial = 3; DELETE FROM %[2]s WHERE serial = 1;\n", row(), quote(name))
	}
	f := fleet{t: t, source: source}
	for _, kind := range append(slices.Clone(tableSinkKinds), Kafka, Files) {
		sink := NewSink(t, kind)
		var r report
		check := NewPipeline(t, source, sink).Command("check", Args("--json"))
		if check.Wait(); json.Unmarshal([]byte(check.Stdout()), &r) != nil {
			t.Fatalf("%v gave no report", check)
		}
		accepted := slices.Clone(names)
		for _, finding := range r.Findings {
			accepted = slices.DeleteFunc(accepted, func(name string) bool { return finding.Fatal && strings.Contains(finding.Text, source.Qualified(name)) })
		}
		if t.Logf("%s takes %d of %d tables", kind, len(accepted), len(names)); len(accepted) > 0 {
			p := NewPipeline(t, source, sink, Args("--tables", strings.Join(accepted, ",")))
			p.Compare.Tables, f.pipelines = accepted, append(f.pipelines, p)
			printed[report](t, p, "check", 0)
		}
	}
	f.catchUp()
	source.Script(changes)
	f.requireCaughtUp(0)
}
