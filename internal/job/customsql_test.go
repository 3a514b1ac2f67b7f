package job

import (
	"database/sql"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	_ "modernc.org/sqlite"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

func customSQL(scheme, statement, table string) (string, error) {
	return Sink{Endpoint: Endpoint{Scheme: scheme}, CustomSQL: statement}.CustomSQLFor(change.TableName{Database: "shop", Table: table})
}

func TestCustomSQLKeepsANameAName(t *testing.T) {
	const name = "a'\"`\\"
	for _, c := range []struct{ scheme, statement, want string }{
		{schemeMySQL, "DO '${table_name}', `${table_name}`, old_${table_name}", "DO 'a''\"`\\\\', `a'\"``\\`, `old_a'\"``\\`"},
		{schemePostgres, `DO '${table_name}', ${database_name}.${table_name}`, "DO 'a''\"`\\', shop.\"a'\"\"`\\\""},
		{"clickhouse", "DO 'it\\'s', ${table_name}", "DO 'it\\'s', `a'\"``\\\\`"},
		{schemeMySQL, "DO 1 -- ${table_name}", ""},
		{schemePostgres, "DO $$ ${table_name} $$", ""},
		{schemePostgres, "DO E'${table_name}'", ""},
		{schemeSQLite, "DO [${table_name}]", ""},
	} {
		if got, err := customSQL(c.scheme, c.statement, name); got != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%s in %s gave %s and %v, want %s", c.statement, c.scheme, got, err, c.want)
		}
		if got, err := customSQL(c.scheme, c.statement, "t"); err != nil || strings.Contains(got, "_name}") {
			t.Errorf("%s with a plain name gave %s and %v", c.statement, got, err)
		}
	}
}

// FuzzCustomSQL has SQLite read a name back from a text and from a column's name.
func FuzzCustomSQL(f *testing.F) {
	db, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		f.Fatal(err)
	}
	defer db.Close()
	f.Add("x'); DROP TABLE canary; --")
	f.Add(`"${table_name}\`)
	f.Fuzz(func(t *testing.T, name string) {
		if !utf8.ValidString(name) || strings.Contains(name, "\x00") { // no source has such a name
			return
		}
		statement, err := customSQL(schemeSQLite, `SELECT /* ' */ '${table_name}' AS t_${table_name} -- "`, name)
		if err != nil {
			t.Fatal(err)
		}
		rows, err := db.Query(statement)
		if err != nil {
			t.Fatalf("%s: %v", statement, err)
		}
		defer rows.Close()
		var text string
		if columns, _ := rows.Columns(); !rows.Next() || rows.Scan(&text) != nil || rows.Err() != nil || text != name || !slices.Equal(columns, []string{"t_" + name}) {
			t.Fatalf("%s gave %q in %q", statement, text, columns)
		}
	})
}
