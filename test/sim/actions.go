package sim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// The job selects all of these but the last two. The first is never dropped or renamed, so that the job always has a table.
var tableNames = []change.TableName{{Database: "db", Table: "a"}, {Database: "db", Table: "b"}, {Database: "db", Table: "c"},
	{Database: "db", Table: "d"}, {Database: "db", Table: "x"}, {Database: "db", Table: "y"}}

func isSelected(name change.TableName) bool { return slices.Contains(tableNames[:4], name) }

// An actionKind is run with its action's own randomness.
type actionKind struct {
	name   string
	weight int
	// always keeps it in every scenario.
	always bool
	run    func(w *world, r *rand.Rand)
}

var actionKinds = []actionKind{
	{"write", 30, true, (*world).write},
	{"rush", 2, false, (*world).rush},
	{"xa", 3, false, (*world).stepXA},
	{"alter", 4, false, (*world).alter},
	{"family", 10, true, (*world).raiseFamily},
	{"relate", 2, false, (*world).relate},
	{"truncate", 2, false, (*world).truncate},
	{"rewrite", 1, false, (*world).rewrite},
	{"create or drop", 2, false, (*world).createOrDrop},
	{"rename", 2, false, (*world).rename},
	{"lock", 1, false, (*world).lockTable},
	{"resync", 2, false, (*world).resync},
	{"repair", 1, false, (*world).repair},
	{"purge", 1, false, (*world).purge},
	{"failover", 1, false, (*world).failOver},
	{"crash", 8, true, (*world).crash},
	{"freeze", 1, false, (*world).freeze},
	{"stop", 1, false, (*world).stop},
	{"break", 2, false, (*world).breakConnection},
	{"land", 2, false, (*world).land},
}

const keySpace = 16

// newRow has few distinct values in a table without a key, so that rows repeat.
func (w *world) newRow(r *rand.Rand, t *table, key int64) row {
	values := make(row, len(t.columns))
	for i, column := range t.columns {
		if values[i] = w.db.newValue(); !t.keyed {
			values[i] = r.Int64N(2)
		}
		if column == secretColumn {
			values[i] += firstSecret
		} else if isReference(column) {
			values[i] = pick(r, null, key, r.Int64N(keySpace), r.Int64N(keySpace), r.Int64N(keySpace))
		}
	}
	values[0] = key
	return values
}

func (w *world) hasKey(unlessMerged bool) bool {
	if w.settings.Merges {
		return w.settings.KeyedMembers
	}
	return unlessMerged
}

func (w *world) newTable(r *rand.Rand) *table {
	t := &table{identity: int(w.db.newValue()), columns: []string{"id", secretColumn, "v"}, keyed: w.hasKey(r.IntN(4) > 0)}
	if w.settings.Cascades {
		t.columns = slices.Insert(t.columns, referenceAt, referencePrefix)
	}
	return t
}

// changeRows returns a few inserts, updates and deletes. None touches a key that a prepared transaction holds.
func (w *world) changeRows(r *rand.Rand, tx *transaction, name change.TableName, count int) (changes []rowChange) {
	isHeld := func(values row) bool {
		return values != nil && tx.prepared != nil && tx.prepared.name == name && slices.ContainsFunc(tx.prepared.changes, func(c rowChange) bool {
			return c.before != nil && c.before[0] == values[0] || c.after != nil && c.after[0] == values[0]
		})
	}
	for t := tx.tables[name]; count > 0; count-- {
		c, key := rowChange{}, r.Int64N(keySpace)
		choice := r.IntN(10)
		if len(t.rows) > 0 && choice >= 3 {
			c.before = pick(r, t.rows...)
		}
		if c.before != nil && choice < 7 {
			key = c.before[0]
		}
		if c.before == nil || choice < 8 {
			c.after = w.newRow(r, t, key)
		}
		takesKey := c.after != nil && t.keyed && t.find(key) != nil && (c.before == nil || c.before[0] != key)
		if !takesKey && !isHeld(c.before) && !isHeld(c.after) {
			changes, t = append(changes, c), t.with([]rowChange{c})
		}
	}
	return changes
}

// commit logs a transaction. Now and then it is slow to reach the job, or, unless it is DDL, to become visible.
func (w *world) commit(r *rand.Rand, tx *transaction) {
	delay := func() time.Duration { return milliseconds(pick(r, 0, 0, 0, 0, 0, 1, 10, 150)) }
	sendDelay, visibleDelay := delay(), delay()
	for _, e := range tx.events {
		if e.statement == nil {
			w.trace("%s %s: %v, with foreign keys at work: %t", position(tx.number), e.name.Table, e.changes, e.cascades)
			continue
		}
		w.trace("%s %s", position(tx.number), e.statement.text)
		visibleDelay = 0
		w.db.makeVisible(tx.previous)
	}
	w.result.Cascaded += tx.cascaded
	w.db.commit(tx, sendDelay, visibleDelay)
}

// pickName returns one of some names that wanted accepts, if there is any.
func pickName(r *rand.Rand, names []change.TableName, wanted func(change.TableName) bool) (change.TableName, bool) {
	names = slices.DeleteFunc(slices.Clone(names), func(name change.TableName) bool { return !wanted(name) })
	if len(names) == 0 {
		return change.TableName{}, false
	}
	return pick(r, names...), true
}

func (t *transaction) exists(name change.TableName) bool { return t.tables[name] != nil }

// takesDDL reports whether a table exists, and no prepared transaction holds it.
func (t *transaction) takesDDL(name change.TableName) bool {
	return t.exists(name) && (t.prepared == nil || t.prepared.name != name)
}

func (w *world) write(r *rand.Rand) {
	tx := w.db.begin()
	for range pick(r, 1, 1, 2, 3) {
		name, _ := pickName(r, tableNames, tx.exists)
		if count := pick(r, 1, 1, 3, 8); w.settings.Cascades && r.IntN(8) > 0 {
			tx.changeChecked(name, func() []rowChange { return w.changeRows(r, tx, name, 1) }, count)
		} else if changes := w.changeRows(r, tx, name, count); changes != nil {
			tx.change(name, changes...)
		}
	}
	w.commit(r, tx)
}

// rush copies a table without a key again, and keeps a change to it under way for a while, so that no snapshot has a quiet moment.
func (w *world) rush(r *rand.Rand) {
	isKeyless := func(name change.TableName) bool { return w.db.last().exists(name) && !w.db.last().tables[name].keyed }
	name, found := pickName(r, tableNames[:4], isKeyless)
	if !found {
		return
	}
	w.ask(change.Request{Tables: []change.TableName{name}})
	for writes := 0; writes < 40 && isKeyless(name) && w.checker.failure == nil; w.step() {
		if w.db.last().visibleAt.Sub(w.db.now()) < 60*time.Millisecond {
			tx := w.db.begin()
			if changes := w.changeRows(r, tx, name, 2); changes != nil {
				tx.change(name, changes...)
				w.trace("%s %s: %v", position(tx.number), name.Table, changes)
			}
			w.db.commit(tx, 0, 100*time.Millisecond)
			writes++
		}
	}
}

// stepXA prepares a transaction, or commits or rolls back the one that is prepared. Its rows reach the job only with its commit.
func (w *world) stepXA(r *rand.Rand) {
	tx := w.db.begin()
	if prepared := tx.prepared; prepared != nil {
		if tx.prepared = nil; r.IntN(4) > 0 && prepared.changes != nil {
			tx.change(prepared.name, prepared.changes...)
		}
	} else {
		name, _ := pickName(r, tableNames, tx.exists)
		tx.prepared, tx.preparedIn = &event{name: name, changes: w.changeRows(r, tx, name, 3)}, tx.number
		w.trace("%s XA PREPARE on %s", position(tx.number), name.Table)
	}
	w.commit(r, tx)
}

// ddl runs a statement on one of the tables that can take it.
func (w *world) ddl(r *rand.Rand, run func(tx *transaction, name change.TableName)) {
	tx := w.db.begin()
	if name, found := pickName(r, tableNames, tx.takesDDL); found {
		run(tx, name)
		w.commit(r, tx)
	}
}

func (w *world) alter(r *rand.Rand) {
	w.ddl(r, func(tx *transaction, name change.TableName) {
		columns, initial := tx.tables[name].columns[2:], w.db.newValue()
		free, fresh := slices.DeleteFunc(slices.Clone(columns), isReference), fmt.Sprint("c", initial)
		switch choice := r.IntN(5); {
		case w.settings.Cascades && r.IntN(4) == 0:
			tx.renameColumns(name, map[string]string{columns[0]: fmt.Sprint(referencePrefix, initial)})
		case len(free) == 0 || choice == 0 && len(free) < 3:
			tx.replaceColumn(name, "", fresh, initial)
		case choice <= 1:
			tx.replaceColumn(name, pick(r, free...), "", 0)
		case choice == 2:
			column := pick(r, free...)
			tx.replaceColumn(name, column, column, initial)
		case choice == 3 && len(free) > 1:
			tx.renameColumns(name, map[string]string{free[0]: free[1], free[1]: free[0]})
		default:
			tx.renameColumns(name, map[string]string{pick(r, free...): fresh})
		}
	})
}

func (w *world) truncate(r *rand.Rand) { w.ddl(r, (*transaction).truncate) }

func (w *world) rewrite(r *rand.Rand) {
	w.ddl(r, func(tx *transaction, name change.TableName) {
		t := tx.tables[name]
		distinct := len(slices.CompactFunc(slices.Clone(t.rows), func(a, b row) bool { return a[0] == b[0] })) == len(t.rows)
		if choice := r.IntN(3); choice == 0 && distinct {
			tx.setKey(name, w.hasKey(!t.keyed))
		} else {
			tx.rewrite(name, choice == 1)
		}
	})
}

func (w *world) createOrDrop(r *rand.Rand) {
	tx, name := w.db.begin(), pick(r, tableNames[1:]...)
	switch {
	case tx.takesDDL(name):
		tx.drop(name)
	case tx.exists(name):
		return
	case r.IntN(2) == 0:
		created := w.newTable(r)
		if w.settings.Cascades {
			created.keys = []change.ForeignKey{newForeignKey(r, tx, created, tableNames)}
		}
		tx.create(name, created)
	default: // CREATE ... SELECT. A crash within it leaves the table made and the statement unread.
		tx.create(name, w.newTable(r)).needsCopy = true
		tx.change(name, w.changeRows(r, tx, name, 6)...)
	}
	w.commit(r, tx)
}

// rename moves one table, swaps two, or cuts one over to another's name.
func (w *world) rename(r *rand.Rand) {
	tx := w.db.begin()
	first, hasFirst := pickName(r, tableNames[1:], tx.takesDDL)
	second, hasSecond := pickName(r, tableNames[1:], func(name change.TableName) bool { return name != first && tx.takesDDL(name) })
	free, hasFree := pickName(r, tableNames[1:], func(name change.TableName) bool { return !tx.exists(name) })
	switch choice := r.IntN(3); {
	case choice == 0 && hasSecond:
		tx.rename(change.SchemaChange{From: first, To: second}, change.SchemaChange{From: second, To: first})
	case choice == 1 && hasSecond && hasFree:
		tx.rename(change.SchemaChange{From: first, To: free}, change.SchemaChange{From: second, To: first})
	case hasFirst && hasFree:
		tx.rename(change.SchemaChange{From: first, To: free})
	default:
		return
	}
	w.commit(r, tx)
}

func (w *world) lockTable(r *rand.Rand) {
	name := pick(r, tableNames[:4]...)
	w.trace("lock %s", name.Table)
	w.db.lockedUntil[name] = w.db.now().Add(milliseconds(pick(r, 5, 200)))
}

func (w *world) ask(request change.Request) {
	request.ID = fmt.Sprint("request ", w.db.newValue())
	w.trace("%s: all %t, tables %v, keys %s", request.ID, request.All, request.Tables, request.Keys)
	job := w.sink.state().job(jobName)
	job.requests = append(job.requests, request)
}

func (w *world) resync(r *rand.Rand) {
	w.ask(change.Request{Tables: []change.TableName{pick(r, tableNames[:4]...)}})
}

// repair asks for rows that are right already, which must stay so whatever changes while they are read again.
func (w *world) repair(r *rand.Rand) {
	if t := w.checker.saved.Lookup(pick(r, tableNames[:4]...)); t != nil && t.Followed() && !t.Layout.Keyless() && w.settings.Sink != Changelog {
		request := change.Request{Tables: []change.TableName{t.Name}, CopyID: t.Copy.ID}
		for _, key := range r.Perm(keySpace)[:8] {
			request.Keys = append(request.Keys, change.RowKey(keyOf(int64(key))))
		}
		w.ask(request)
	}
}
