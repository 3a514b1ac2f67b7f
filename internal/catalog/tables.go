package catalog

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// Tables indexes a job's tables and targets, and notes which have changed.
type Tables struct {
	byName map[change.TableName]*Table
	// holders has, by folded name, the table whose copy last took each name in the sink, and members those that have had a copy in each merged table.
	holders map[change.TableName]*Table
	members map[change.TableName]tableSet
	fold    func(change.TableName) change.TableName
	// unsettled holds the pending and backfilling tables, and if untidy some that were.
	unsettled []*Table
	untidy    bool
	pending   int
	wentLive  []*Table
	outdated  tableSet
	// These hold the tables that have changed since they were last taken.
	revised, unsaved, progressed tableSet
	revision                     uint64
}

type tableSet map[*Table]bool

func newTables(tables []*Table, fold func(change.TableName) change.TableName) *Tables {
	ts := &Tables{byName: map[change.TableName]*Table{}, holders: map[change.TableName]*Table{}, members: map[change.TableName]tableSet{}, fold: fold,
		outdated: tableSet{}, revised: tableSet{}, unsaved: tableSet{}, progressed: tableSet{}}
	for _, t := range tables {
		ts.byName[t.Name], ts.revised[t], ts.outdated[t], t.queued = t, true, true, true
		ts.indexCopy(t)
		if t.State == Pending {
			ts.pending++
		}
		if t.Warning != "" { // it may have come from the checkpoint's head, which no longer holds it
			ts.unsaved[t] = true
		}
	}
	ts.unsettled, ts.untidy = ts.All(), true
	return ts
}

// Lookup returns the entry for a name, or nil.
func (ts *Tables) Lookup(name change.TableName) *Table { return ts.byName[name] }

// Present returns the entry for a name, or nil if there is none or it is Absent.
func (ts *Tables) Present(name change.TableName) *Table {
	if t := ts.byName[name]; t != nil && t.State != Absent {
		return t
	}
	return nil
}

// OfStep returns the table for which a step was planned, or nil if it is no longer an entry. It searches them all.
func (ts *Tables) OfStep(step *Step) *Table {
	for _, t := range ts.byName {
		if t.ID == step.TableID {
			return t
		}
	}
	return nil
}

// Len is the number of entries.
func (ts *Tables) Len() int { return len(ts.byName) }

// Revision rises whenever that of any table does.
func (ts *Tables) Revision() uint64 { return ts.revision }

// Holds reports whether t is still an entry.
func (ts *Tables) Holds(t *Table) bool { return ts.byName[t.Name] == t }

// All returns the entries in the order of their names.
func (ts *Tables) All() []*Table { return sorted(maps.Values(ts.byName)) }

// Unsettled returns the tables that are pending or backfilling. The slice is good until the next change.
func (ts *Tables) Unsettled() []*Table {
	if ts.untidy {
		ts.untidy, ts.unsettled = false, slices.DeleteFunc(ts.unsettled, func(t *Table) bool {
			t.queued = t.State.Unsettled()
			return !t.queued
		})
	}
	return ts.unsettled
}

// HasPending reports whether any table is Pending.
func (ts *Tables) HasPending() bool { return ts.pending > 0 }

// HasWentLive reports whether TakeWentLive has anything.
func (ts *Tables) HasWentLive() bool { return len(ts.wentLive) > 0 }

// TakeWentLive returns the tables that have become Live since the last call, and still are.
func (ts *Tables) TakeWentLive() []*Table {
	tables := slices.DeleteFunc(ts.wentLive, func(t *Table) bool { return t.State != Live })
	ts.wentLive = nil
	return tables
}

// Outdated returns the live tables that wait to be copied again.
func (ts *Tables) Outdated() []*Table {
	if len(ts.outdated) == 0 {
		return nil
	}
	maps.DeleteFunc(ts.outdated, func(t *Table, _ bool) bool { return t.Outdated == "" })
	return slices.DeleteFunc(sorted(maps.Keys(ts.outdated)), func(t *Table) bool { return t.State != Live })
}

// Schema implements change.Schemas.
func (ts *Tables) Schema(name change.TableName) (schema *change.Schema, followed bool) {
	t := ts.Present(name)
	if t != nil && !t.Stale {
		schema = t.Schema
	}
	return schema, t != nil
}

// Tables implements change.Schemas.
func (ts *Tables) Tables(database string) (names []change.TableName) {
	for _, t := range ts.All() {
		if (database == "" || t.Name.Database == database) && t.State != Absent {
			names = append(names, t.Name)
		}
	}
	return names
}

// SetTentative sets or clears a table's Tentative.
func (ts *Tables) SetTentative(t *Table, tentative bool) {
	t.Tentative, ts.unsaved[t] = tentative, true
}

// TakeRevised returns the tables whose Revision has risen since the last call.
func (ts *Tables) TakeRevised() []*Table { return ts.revised.take() }

// TakeUnsaved returns the tables, and the tables whose progress, the next checkpoint must store.
func (ts *Tables) TakeUnsaved() (tables, progress []*Table) {
	return ts.unsaved.take(), ts.progressed.take()
}

// Unsaved reports whether anything awaits the next checkpoint.
func (ts *Tables) Unsaved() bool { return len(ts.unsaved)+len(ts.progressed) > 0 }

// take empties a set. It makes a new one, as a map that once was large stays slow to go through.
func (set *tableSet) take() []*Table {
	if len(*set) == 0 {
		return nil
	}
	tables := sorted(maps.Keys(*set))
	*set = tableSet{}
	return tables
}

// sorted goes by ID too, since a table that is gone may share its name with the one that took it.
func sorted(tables iter.Seq[*Table]) []*Table {
	return slices.SortedFunc(tables, func(a, b *Table) int { return cmp.Or(a.Name.Compare(b.Name), cmp.Compare(a.ID, b.ID)) })
}

func (ts *Tables) revise(t *Table) {
	t.revision++
	ts.revision++
	ts.revised[t], ts.unsaved[t] = true, true
}

func (ts *Tables) setState(t *Table, state State, reason string) {
	if !state.Unsettled() {
		ts.untidy = true
	} else if !t.queued {
		ts.unsettled, t.queued = append(ts.unsettled, t), true
	}
	if state == Pending || state == Absent {
		t.Warning, t.Outdated, t.Tentative = "", "", false
	}
	if t.State == Backfilling || state == Backfilling {
		t.Progress, ts.progressed[t] = Progress{}, true
	}
	switch {
	case state == Pending && t.State != Pending:
		ts.pending++
	case state != Pending && t.State == Pending:
		ts.pending--
	}
	if state == Live && t.State != Live {
		ts.wentLive = append(ts.wentLive, t)
	}
	t.State, t.Reason = state, reason
	ts.revise(t)
}

// remove drops an entry.
func (ts *Tables) remove(t *Table) {
	delete(ts.byName, t.Name)
	if len(ts.holders) > 2*len(ts.byName) { // tables may come and go without end
		maps.DeleteFunc(ts.holders, func(_ change.TableName, holder *Table) bool { return !ts.Holds(holder) })
		maps.DeleteFunc(ts.members, func(name change.TableName, _ tableSet) bool { return len(ts.membersOf(name, anyTable)) == 0 })
	}
}

// indexCopy lets holderOf and membersOf find a table under the name that its copy has now.
func (ts *Tables) indexCopy(t *Table) {
	if t.Copy == nil {
		return
	}
	folded := ts.fold(t.Copy.Name)
	if ts.holders[folded] = t; folded.Member != "" {
		if ts.members[folded.Whole()] == nil {
			ts.members[folded.Whole()] = tableSet{}
		}
		ts.members[folded.Whole()][t] = true
	}
}

// holderOf returns the table whose copy has a name in the sink, or nil. A merged table and any other are in each other's way.
func (ts *Tables) holderOf(name change.TableName) *Table {
	for _, folded := range slices.Compact([]change.TableName{ts.fold(name), ts.fold(name.Whole())}) {
		if t := ts.holders[folded]; t != nil && ts.Holds(t) && t.Copy != nil && ts.fold(t.Copy.Name) == folded {
			return t
		}
	}
	if members := ts.membersOf(name, func(*Table) bool { return name.Member == "" }); len(members) > 0 {
		return members[0]
	}
	return nil
}
