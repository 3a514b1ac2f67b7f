package cascade

import (
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// An Impact is what may have happened to some rows of a table.
type Impact struct {
	Deletes bool
	// Changed names the columns that may have new values. AnyColumn stands for all.
	Changed   []string
	AnyColumn bool
}

// Anything is the impact of a change that is not known.
var Anything = Impact{Deletes: true, AnyColumn: true}

// IsZero reports whether nothing has happened.
func (i Impact) IsZero() bool { return !i.Deletes && !i.Changes() }

// Changes reports whether rows may have new values.
func (i Impact) Changes() bool { return i.AnyColumn || len(i.Changed) > 0 }

// Through returns what an impact on a key's parent does to its child.
func (i Impact) Through(key *change.ForeignKey) Impact {
	moves := i.AnyColumn || i.Changes() && key.Referenced == nil || slices.ContainsFunc(key.Referenced, func(column string) bool { return hasName(i.Changed, column) })
	child := Impact{Deletes: i.Deletes && key.OnDelete == change.Cascade}
	if i.Deletes && key.OnDelete == change.SetNull || moves && key.OnUpdate != change.Restrict {
		child.Changed = key.Columns
	}
	return child
}

// A Reach is an impact on a table, and the columns by which it came.
type Reach struct {
	Impact
	Table   change.TableName
	Columns []string
}

// Add merges another reach of the same table in, and reports whether that has added anything.
func (r *Reach) Add(o Reach) (grew bool) {
	before := len(r.Changed) + len(r.Columns)
	grew = o.Deletes && !r.Deletes || o.AnyColumn && !r.AnyColumn
	r.Deletes, r.AnyColumn = r.Deletes || o.Deletes, r.AnyColumn || o.AnyColumn
	r.Changed, r.Columns = unite(r.Changed, o.Changed), unite(r.Columns, o.Columns)
	return grew || len(r.Changed)+len(r.Columns) > before
}

// Spread returns each table that an impact on one reaches, at any depth. That may be the table itself.
func (g *Graph) Spread(table change.TableName, impact Impact) (reached []Reach) {
	places := map[change.TableName]int{}
	for todo := []Reach{{Impact: impact, Table: table}}; len(todo) > 0; todo = todo[1:] {
		for _, key := range g.Below(todo[0].Table) {
			next := Reach{Impact: todo[0].Through(&key), Table: key.Child, Columns: key.Columns}
			if next.IsZero() {
				continue
			}
			if _, seen := places[key.Child]; !seen {
				places[key.Child], reached = len(reached), append(reached, Reach{Table: key.Child})
			}
			if r := &reached[places[key.Child]]; r.Add(next) {
				todo = append(todo, *r)
			}
		}
	}
	return reached
}

func hasName(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return change.SameColumnName(other, name) })
}

func unite(names, more []string) []string {
	for _, name := range more {
		if !hasName(names, name) {
			names = append(slices.Clip(names), name)
		}
	}
	return names
}
