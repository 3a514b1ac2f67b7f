package sim

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// In a scenario with foreign keys each table has a third column, which may be renamed and is never dropped. Only it can be NULL.
const (
	referenceAt     = 2
	referencePrefix = "ref"
)

func isReference(column string) bool { return strings.HasPrefix(column, referencePrefix) }

// newForeignKey leads from a table's key or reference to those of any table, itself too. The model
// lets a row refer to nothing, as a server does while foreign_key_checks is off.
func newForeignKey(r *rand.Rand, tx *transaction, child *table) change.ForeignKey {
	parent, _ := pickName(r, tableNames, tx.exists)
	from, to := pick(r, 0, referenceAt, referenceAt), pick(r, 0, 0, 0, referenceAt)
	actions := []change.ReferentialAction{change.Cascade, change.Cascade, change.SetNull}
	if from == 0 {
		actions, to = actions[:1], 0
	}
	key := change.ForeignKey{Parent: parent, Columns: []string{child.columns[from]}, Referenced: []string{tx.tables[parent].columns[to]},
		OnDelete: pick(r, actions...), OnUpdate: pick(r, actions...)}
	switch r.IntN(6) {
	case 0:
		key.OnDelete = change.Restrict
	case 1:
		key.OnUpdate = change.Restrict
	}
	return key
}

// keysOf returns a table's foreign keys as a source reports them.
func (t *table) keysOf(name change.TableName) []change.ForeignKey {
	keys := slices.Clone(t.keys)
	for i := range keys {
		keys[i].Child = name
	}
	return keys
}

// relate adds a foreign key to a table, or drops one.
func (w *world) relate(r *rand.Rand) {
	if !w.settings.Cascades {
		return
	}
	w.ddl(r, func(tx *transaction, name change.TableName) {
		key, drops := newForeignKey(r, tx, tx.tables[name]), len(tx.tables[name].keys) > r.IntN(2)
		text := fmt.Sprintf("ADD FOREIGN KEY %v", key)
		if drops {
			text = "DROP FOREIGN KEY"
		}
		tx.alter(name, text, func(next *table) {
			if drops {
				next.keys = next.keys[1:]
			} else {
				next.keys = append(slices.Clip(next.keys), key)
			}
		}, func(*change.SchemaChange) {}).always(func(c *change.SchemaChange) {
			if c.DropsForeignKey = drops; !drops {
				c.ForeignKeys = []change.ForeignKey{key}
			}
		})
	})
}

// editKeys changes a copy of each table's foreign keys.
func (t *transaction) editKeys(edit func(key *change.ForeignKey)) {
	for name, old := range t.tables {
		if next := *old; len(old.keys) > 0 {
			next.keys = old.keysOf(name)
			for i := range next.keys {
				edit(&next.keys[i])
			}
			t.tables[name] = &next
		}
	}
}

// changeChecked is change with foreign keys at work. It logs none of what those do, and leaves out a change that the server would refuse.
func (t *transaction) changeChecked(name change.TableName, next func() []rowChange, count int) {
	e := event{name: name, columns: t.tables[name].columns, cascades: true}
	for range count {
		for _, c := range next() {
			if before := maps.Clone(t.tables); t.cascade(name, c, nil) {
				e.changes = append(e.changes, c)
			} else {
				t.tables = before
			}
		}
	}
	if e.changes != nil {
		t.events = append(t.events, e)
	}
}

// cascade changes a row and then its children, by InnoDB's rules: at most 15 deep, and with no update below another of the same table.
func (t *transaction) cascade(name change.TableName, c rowChange, above []event) (allowed bool) {
	const deepest = 15
	parent := t.tables[name]
	updatesAgain := c.after != nil && slices.ContainsFunc(above, func(e event) bool { return e.name == name && e.changes[0].after != nil })
	takesKey := c.after != nil && parent.keyed && parent.find(c.after[0]) != nil && (c.before == nil || c.before[0] != c.after[0])
	if len(above) == deepest || updatesAgain || takesKey || len(above) > 0 && !t.takesDDL(name) {
		return false
	}
	t.tables[name], above = parent.with([]rowChange{c}), append(above, event{name: name, changes: []rowChange{c}})
	for _, child := range tableNames {
		if !t.exists(child) || c.before == nil {
			continue
		}
		for _, key := range t.tables[child].keysOf(child) {
			if at := slices.Index(parent.columns, key.Referenced[0]); key.Parent == name && at >= 0 && !t.act(&key, at, c, above) {
				return false
			}
		}
	}
	return true
}

// act carries out a key's action for a change to its parent, in which the referenced column stands at a position.
func (t *transaction) act(key *change.ForeignKey, at int, c rowChange, above []event) (allowed bool) {
	old, action, column := c.before[at], key.OnDelete, slices.Index(t.tables[key.Child].columns, key.Columns[0])
	if c.after != nil {
		action = key.OnUpdate
	}
	for old != null && (c.after == nil || c.after[at] != old) {
		rows := t.tables[key.Child].rows
		found := slices.IndexFunc(rows, func(r row) bool { return r[column] == old })
		if found < 0 {
			break
		}
		next := rowChange{rows[found], slices.Clone(rows[found])}
		switch {
		case action == change.Restrict:
			return false
		case action == change.SetNull:
			next.after[column] = null
		case c.after == nil:
			next.after = nil
		default:
			next.after[column] = c.after[at]
		}
		if t.cascaded++; !t.cascade(key.Child, next, above) {
			return false
		}
	}
	return true
}
