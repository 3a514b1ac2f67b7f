package e2e

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/test/judge"
)

var everySinkKind = []SinkKind{ClickHouse, MySQL, SQLite, PostgreSQL, Kafka, Files}

// tenants is a job that merges the tables called orders, or orders and a number, of some databases. Scripts call those $a, $b and so on.
type tenants struct {
	*jobFile
	source *Source
	sink   Sink
}

const twoTenants = `CREATE TABLE $a.orders (id INT PRIMARY KEY, total INT NOT NULL, note VARCHAR(10));
	CREATE TABLE $b.orders LIKE $a.orders;
	INSERT INTO $a.orders VALUES (1, 10, 'a'), (2, 20, 'a'); INSERT INTO $b.orders VALUES (1, 11, 'b'), (3, 33, NULL);`

func newTenants(t *testing.T, sink Sink, script string) *tenants {
	source := NewSource(t, GTIDOn)
	m := &tenants{source: source, sink: sink, jobFile: newJobFile(t, sink, fmt.Sprintf(`
source: {url: %q, table-pattern: '%s_\w\.orders\d*'}
transform: [{table_merge: {table_match_regex: '.*', database: saas, table: orders}}]
`, source.URL(), source.Database))}
	m.options = append(m.options, FollowNewTables())
	if log, is := sink.(*ChangelogSink); is && sink.Kind() == Kafka {
		topics := log.Log.(judge.Kafka)
		topics.Merged = "saas.orders"
		log.Log = topics
	}
	m.script("CREATE DATABASE $a; CREATE DATABASE $b; CREATE DATABASE $c;" + script)
	t.Cleanup(func() {
		for _, name := range []string{"$a", "$b", "$c"} {
			dropMySQLDatabase(source.DB, m.spell(name))
		}
	})
	return m
}

var tenantName = regexp.MustCompile(`\$([a-c])\b`)

func (m *tenants) spell(text string) string {
	return tenantName.ReplaceAllString(text, m.source.Database+"_$1")
}

func (m *tenants) script(script string) { m.t.Helper(); m.source.Script(m.spell(script)) }

// spellRow leaves out NULL, which is also what a member has in a column that it lacks.
func spellRow(columns, values []string) string {
	var parts []string
	for i, column := range columns {
		if values[i] != Null {
			parts = append(parts, column+"="+values[i])
		}
	}
	slices.Sort(parts)
	return strings.Join(parts, " ")
}

// atSource returns the members' rows, and the names of all their columns.
func (m *tenants) atSource() (rows, union []string) {
	for _, table := range m.source.Query(`SELECT CONCAT(table_schema, '.', table_name), GROUP_CONCAT(column_name) FROM information_schema.columns
		WHERE table_schema IN (?, ?, ?) AND table_name REGEXP '^orders[0-9]*$' GROUP BY 1`, m.spell("$a"), m.spell("$b"), m.spell("$c")) {
		columns := strings.Split("_source,"+table[1], ",")
		for _, row := range m.source.Query("SELECT '" + table[0] + "', " + table[1] + " FROM " + table[0]) {
			rows = append(rows, spellRow(columns, row))
		}
		union = append(union, columns...)
	}
	return slices.Sorted(slices.Values(rows)), slices.Compact(slices.Sorted(slices.Values(union)))
}

// replayed is what a consumer has that knows the op x, and no schema changes.
func (m *tenants) replayed(log *ChangelogSink) (rows []string, _ error) {
	lanes, err := log.Log.Lanes(m.t.Context())
	for _, lane := range lanes {
		held := map[string]int{}
		for _, e := range lane {
			if e.Op == "t" {
				return nil, fmt.Errorf("the changelog has a truncation of %s", e.Source.Table)
			}
			maps.DeleteFunc(held, func(row string, _ int) bool {
				return e.Op == "x" && slices.Contains(strings.Fields(row), "_source="+e.Member)
			})
			for i, image := range []judge.Row{e.Before, e.After} {
				var columns, values []string
				for column, value := range image {
					columns, values = append(columns, column), append(values, strings.Trim(strings.Replace(string(value), "null", Null, 1), `"`))
				}
				if row := spellRow(columns, values); image != nil {
					if held[row] += 2*i - 1; held[row] < 0 {
						return nil, fmt.Errorf("%s is changed, and was never introduced", row)
					}
				}
			}
		}
		for row, count := range held {
			rows = append(rows, slices.Repeat([]string{row}, count)...)
		}
	}
	return rows, err
}

func (m *tenants) equal() (err error) {
	var got []string
	want, columns := m.atSource()
	if log, is := m.sink.(*ChangelogSink); is {
		got, err = m.replayed(log)
	} else {
		var rows Rows
		rows, err = m.sink.Query("SELECT " + strings.Join(columns, ", ") + " FROM " + m.sink.Final("orders"))
		for _, row := range rows {
			got = append(got, spellRow(columns, row))
		}
	}
	if slices.Sort(got); err == nil && !slices.Equal(got, want) {
		return fmt.Errorf("%s has %.2000q, want %.2000q", m.sink.Kind(), got, want)
	}
	return err
}

func (m *tenants) waitEqual(jobs ...*Job) {
	m.t.Helper()
	Eventually(m.t, "an equal merged table", m.equal, jobs...)
}

// verified catches up, and has both the test and verify compare.
func (m *tenants) verified() {
	m.t.Helper()
	m.catchUp()
	if m.waitEqual(); m.sink.Kind() != Kafka && m.sink.Kind() != Files {
		m.exits("verify", 0)
	}
}
