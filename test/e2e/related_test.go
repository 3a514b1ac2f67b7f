package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

// A relatedTable has the column id, and for each parent as many more as that one's key.
type relatedTable struct {
	name    string
	id      relatedColumn
	key     []relatedColumn
	parents []*relatedTable
}

type relatedColumn struct{ name, kind string }

const collatedKind = "VARCHAR(12) CHARSET utf8mb4 COLLATE utf8mb4_general_ci"

func namesOf(columns []relatedColumn) string {
	var names []string
	for _, c := range columns {
		names = append(names, c.name)
	}
	return strings.Join(names, ", ")
}

// drawRelated returns tables that are roots, children of one or two parents or of themselves, keyed by their parents, or without a key.
func drawRelated(r *rand.Rand, count int) (tables []*relatedTable, script string) {
	var keyed []*relatedTable
	for i := range count {
		t := &relatedTable{name: fmt.Sprintf("t%02d", i), id: relatedColumn{"id", []string{"INT", "BIGINT UNSIGNED", collatedKind}[r.IntN(3)]}}
		parts, isKeyless := []string{"id " + t.id.kind + " NOT NULL", "n INT"}, i%7 == 6
		if t.key = []relatedColumn{t.id}; i%10 == 5 {
			t.parents = append(t.parents, t)
		}
		for more := 1 + r.IntN(4)/3; more > 0 && i > 3; more-- {
			t.parents = append(t.parents, keyed[r.IntN(len(keyed))])
		}
		for at, parent := range t.parents {
			var columns []relatedColumn
			for j, c := range parent.key {
				columns = append(columns, relatedColumn{fmt.Sprintf("p%d_%d", at, j), c.kind})
				parts = append(parts, columns[j].name+" "+c.kind)
			}
			actions := []string{"CASCADE", "CASCADE", "SET NULL"}
			if !slices.Contains(t.parents, t) && len(t.key)+len(columns) <= 3 && r.IntN(3) == 0 {
				t.key, actions = append(columns, t.key...), actions[:1]
			}
			parts = append(parts, fmt.Sprintf("FOREIGN KEY (%s) REFERENCES %s (%s) ON DELETE %s ON UPDATE %s", namesOf(columns), parent.name, namesOf(parent.key),
				actions[r.IntN(len(actions))], actions[r.IntN(len(actions))]))
		}
		if !isKeyless {
			parts, keyed = append(parts, "PRIMARY KEY ("+namesOf(t.key)+")"), append(keyed, t)
		}
		tables, script = append(tables, t), script+"CREATE TABLE "+t.name+" ("+strings.Join(parts, ", ")+");\n"
	}
	return tables, script
}

func (t *relatedTable) someID(r *rand.Rand) string {
	if t.id.kind == collatedKind {
		return fmt.Sprintf("'ké%d'", r.IntN(60))
	}
	return fmt.Sprint(r.IntN(60))
}

// insert spells some parents' keys in capitals. A table's first rows can have no parent in itself.
func (t *relatedTable) insert(r *rand.Rand, verb string) string {
	values, from := []string{t.someID(r), fmt.Sprint(r.IntN(2))}, "(SELECT 1) one"
	for at, parent := range t.parents {
		join := "JOIN"
		if parent == t {
			join = "LEFT JOIN"
		}
		from += fmt.Sprintf(" %s (SELECT * FROM %s ORDER BY RAND(%d) LIMIT 1) p%d ON TRUE", join, parent.name, r.Int32(), at)
		for _, c := range parent.key {
			spelt := "p%d.%s"
			if c.kind == collatedKind && r.IntN(2) == 0 {
				spelt = "UPPER(p%d.%s)"
			}
			values = append(values, fmt.Sprintf(spelt, at, c.name))
		}
	}
	return fmt.Sprintf("%s INTO %s SELECT %s FROM %s", verb, t.name, strings.Join(values, ", "), from)
}

func (t *relatedTable) write(r *rand.Rand) string {
	someRow := fmt.Sprintf(" ORDER BY RAND(%d) LIMIT 1", r.Int32())
	switch choice := r.IntN(20); {
	case choice < 2:
		return "DELETE FROM " + t.name + someRow
	case choice < 5:
		return "UPDATE " + t.name + " SET id = " + t.someID(r) + someRow
	case choice < 7:
		return "UPDATE " + t.name + " SET n = n + 1" + someRow
	case choice < 8:
		return t.insert(r, "REPLACE")
	default:
		return t.insert(r, "INSERT IGNORE")
	}
}

func TestRelatedTablesStayExactThroughWritesAndKills(t *testing.T) {
	t.Parallel()
	requireRelatedTablesExact(t, 20)
}

func requireRelatedTablesExact(t *testing.T, count int) {
	r := rand.New(rand.NewPCG(Seed(t), 0))
	tables, script := drawRelated(r, count)
	for _, table := range tables {
		for range 15 {
			script += table.insert(r, "INSERT IGNORE") + ";\n"
		}
	}
	f := scenario{before: script}.prepare(t, GTIDOn, sampled(t, tableSinkKinds...)...)
	stop := keepWriting(t, f.source, 2, 10*time.Millisecond, func(r *rand.Rand) string { return tables[r.IntN(len(tables))].write(r) })
	for _, job := range f.start(CrashAt("last-chunk-written")) {
		job.WaitCrash()
	}
	f.catchUp()
	var all []*Job
	for _, point := range []string{"repair-written", "checkpoint-committed:5", "repair-written:3", "rows-written:4", "repair-written:2"} {
		jobs := f.start(CrashAt(point))
		for _, job := range jobs {
			job.WaitCrash()
		}
		all = append(all, jobs...)
	}
	stop()
	f.requireCaughtUp(0)
	for _, job := range all {
		if copies := job.Logged(TableCopying); len(copies) > 0 {
			t.Errorf("%v took a new copy, which would hide a missed cascade: %v", job, copies)
		}
	}
}
