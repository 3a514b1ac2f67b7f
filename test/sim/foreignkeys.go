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
func newForeignKey(r *rand.Rand, tx *transaction, child *table, parents []change.TableName) change.ForeignKey {
	parent, _ := pickName(r, parents, tx.exists)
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

// relateAll gives the first tables their foreign keys: a chain through those that the job selects, or any at all.
func (w *world) relateAll(r *rand.Rand, tx *transaction) {
	isChain := r.IntN(3) > 0
	for i, name := range tableNames {
		t := tx.tables[name]
		switch {
		case t == nil:
			continue
		case isChain && i > 0 && isSelected(name):
			t.keys = append(t.keys, newForeignKey(r, tx, t, tableNames[i-1:i]))
		case !isChain:
			for range pick(r, 0, 1, 1, 1, 2) {
				t.keys = append(t.keys, newForeignKey(r, tx, t, tableNames))
			}
		}
		w.trace("%s has the foreign keys %v", name.Table, t.keys)
	}
}

// raiseFamily gives each table a row that has one value wherever a foreign key looks. It then moves or deletes
// some of those, and puts one back, in transactions that follow each other closely. Random rows seldom line up so.
func (w *world) raiseFamily(r *rand.Rand) {
	if !w.settings.Cascades {
		return
	}
	const families = 3 * keySpace
	value := r.Int64N(families)
	write := func(name change.TableName, next func(t *table) rowChange) {
		if tx := w.db.begin(); tx.takesDDL(name) {
			if c := next(tx.tables[name]); c.before != nil || c.after != nil {
				tx.changeChecked(name, func() []rowChange { return []rowChange{c} }, 1)
				w.commit(r, tx)
			}
		}
	}
	member := func(t *table, reference int64) rowChange {
		values := w.newRow(r, t, value)
		values[referenceAt] = reference
		return rowChange{after: values}
	}
	for _, name := range tableNames {
		write(name, func(t *table) rowChange { return member(t, value) })
	}
	// Where the job is never left in peace, sweeps would heal what a repair has missed before any check could see it.
	if r.IntN(4) == 0 {
		w.calmDown()
		defer w.calmDown()
		w.newest().diesRepairing = r.IntN(2) == 0
	}
	for range 1 + r.IntN(4) {
		for range pick(r, 0, 0, 5, 50) {
			w.step()
		}
		write(pick(r, tableNames[0], tableNames[1], pick(r, tableNames...)), func(t *table) rowChange {
			c := rowChange{before: t.find(value)}
			switch {
			case c.before == nil:
				return member(t, null)
			case r.IntN(3) > 0:
				c.after, value = slices.Clone(c.before), r.Int64N(families)
				c.after[0] = value
			}
			return c
		})
	}
}

// calmDown gives the job a while to catch up.
func (w *world) calmDown() {
	w.downFor = 0
	for steps := 0; steps < 3000 && w.checker.failure == nil && !w.checker.caughtUp(isSelected) || len(w.processes) == 0; steps++ {
		w.step()
	}
}

// relate adds a foreign key to a table, or drops one.
func (w *world) relate(r *rand.Rand) {
	if !w.settings.Cascades {
		return
	}
	w.ddl(r, func(tx *transaction, name change.TableName) {
		key, drops := newForeignKey(r, tx, tx.tables[name], tableNames), len(tx.tables[name].keys) > r.IntN(2)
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
