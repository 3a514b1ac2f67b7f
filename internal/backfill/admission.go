package backfill

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// Want starts the admission of a table, unless it is already in the registry.
func (r *Registry) Want(name change.TableName, reason string) *Table {
	t := r.byName[name]
	if t == nil {
		t = &Table{ID: r.nextID(), Name: name, State: Absent}
		r.byName[name] = t
	}
	if t.State == Absent {
		t.Stale = true
		r.setState(t, Pending, reason)
	}
	return t
}

// ListLate is List for a table that was not there, or not selected, when the job first started.
func (r *Registry) ListLate(name change.TableName) *Table {
	t := r.List(name)
	t.ListedLate = true
	return t
}

// List is Want for a table that the job has at its start.
func (r *Registry) List(name change.TableName) *Table {
	t := r.Want(name, "it is new to the job")
	if !t.Listed {
		t.Listed, r.unsaved[t] = true, true
	}
	return t
}

// Readmit has a table copied again. A parked one stays parked.
func (r *Registry) Readmit(t *Table, reason string) {
	if t.Followed() {
		r.setState(t, Pending, reason)
	}
	r.touch(t)
}

// Resync is Readmit for a parked table too.
func (r *Registry) Resync(t *Table, reason string) {
	if t.State != Absent {
		r.setState(t, Pending, reason)
	}
}

// Distrust has a table copied again because its tracked schema is wrong.
func (r *Registry) Distrust(t *Table, reason string) {
	t.Stale = true
	r.Readmit(t, reason)
}

// StoreAsText has a table copied again with one key field as text.
func (r *Registry) StoreAsText(t *Table, fieldID int) {
	layout := t.Layout.Plain().Clone()
	if f := layout.Field(fieldID); f != nil {
		f.AsText, t.Layout = change.TextForKey, layout
		r.Readmit(t, "its key column "+f.Name+" holds a value that the sink's type would merge with others, so it is now stored as text")
	}
}

// Admit starts the backfill of a pending table, given its definition as of the stream's position.
func (r *Registry) Admit(t *Table, schema *change.Schema) error {
	if ready, err := r.prepare(t, schema); !ready {
		return err
	}
	r.setState(t, Backfilling, t.Reason)
	t.Progress.Whole = !t.Layout.Keyless() && r.rules.CannotChunk != nil && r.rules.CannotChunk(t.Source())
	if !t.ReadsWhole() {
		t.Progress.Left, t.Progress.ByCopiedKey = []*Span{{}}, true
	}
	r.rules.Log.Info("table is being copied", "table", t.Name.String(), "reason", t.Reason)
	return nil
}

// Assume makes a table live with an empty copy, for a job that copies no history.
func (r *Registry) Assume(name change.TableName, schema *change.Schema) error {
	t := r.List(name)
	if ready, err := r.prepare(t, schema); !ready {
		return err
	}
	if t.StaleBelow > 0 { // no backfill will write the old rows again
		t.StaleBelow, t.HasRowsMissingAtSource = 0, true
	}
	r.Finish(t)
	return nil
}

// Await lists a name whose table the stream has yet to create.
func (r *Registry) Await(name change.TableName) {
	r.setState(r.List(name), Absent, "it is created later in the binlog")
}

// prepare plans an empty table or shadow for a table to fill.
func (r *Registry) prepare(t *Table, schema *change.Schema) (ready bool, err error) {
	if t.Schema != nil {
		schema = alignedByName(t.Schema, schema)
	}
	plain, err := r.rules.LayoutRules.Fit(t.Name, schema, r.heritage(t, schema))
	switch {
	case err != nil:
	case t.Layout == nil && r.rules.Vet != nil:
		err = r.rules.Vet(t.Name)
	case t.Layout != nil && t.Layout.TransformsHash == plain.TransformsHash:
		err = lostBinding(t.Layout, t.Schema, schema)
	}
	if err != nil {
		return false, r.Fail(t, err)
	}
	r.announceLineage(t.Name, t.Layout, plain)
	r.noteAliases(plain, schema)
	if t.Layout != nil && slices.ContainsFunc(t.Layout.Retained(), func(f change.Field) bool { return plain.Field(f.ID) == nil }) {
		t.HasRowsMissingAtSource = true // the new copy goes without values that only the old one has
	}
	r.dropShadow(t)
	switch {
	case t.Copy.Adopted():
		err = r.refill(t, plain)
	case t.Copy == nil:
		err = r.takeIn(t, plain)
	default:
		err = r.planTable(t, r.freshCopy(t), plain)
	}
	if err != nil {
		return false, r.Fail(t, err)
	}
	t.Schema, t.Stale = schema, false
	return true, nil
}

func (r *Registry) freshCopy(t *Table) *change.Copy {
	return &change.Copy{ID: fmt.Sprintf("%s-%d", r.Instance, r.nextID()), Name: r.rules.Sink.Target(t.Name)}
}

// takeIn plans a table's first copy.
func (r *Registry) takeIn(t *Table, plain *change.Layout) error {
	statement, err := r.customSQL(t)
	if err != nil {
		return err
	}
	fresh := r.freshCopy(t)
	t.Target, t.StaleBelow = fresh.Name, 0
	v, err := r.vetTarget(fresh.Name, plain)
	if err != nil {
		return err
	}
	if v.displaces != nil {
		r.displace(t, v.displaces)
	} else if v.replace {
		t.Copy = &change.Copy{Name: fresh.Name}
	}
	if v.Exists && !v.replace {
		r.adopt(t, fresh, v)
	} else if err := r.planTable(t, fresh, plain); err != nil {
		t.Copy = nil
		return err
	}
	if r.own(t); statement != "" {
		r.plan(t, change.Run, t.Destination(), nil)
		r.Steps[len(r.Steps)-1].SQL = statement
	}
	return nil
}

// displace gives a table the name of a copy that the job no longer updates. Its rows are set aside when the new copy is whole.
func (r *Registry) displace(t, former *Table) {
	if r.rules.Changelog {
		r.plan(former, change.Drop, former.Copy, nil)
	} else {
		t.Copy, t.HasRowsMissingAtSource = &change.Copy{ID: former.Copy.ID, Name: former.Copy.Name}, true
	}
	former.Copy = nil
	r.Forget(former, former.Reason)
}

// planTable plans a table of the job's own: the copy, or a shadow if there is one already.
func (r *Registry) planTable(t *Table, fresh *change.Copy, plain *change.Layout) (err error) {
	if fresh.Layout = plain; r.rules.Framer != nil {
		if fresh.Layout, err = r.rules.Framer.Tailor(t.Name, plain); err != nil {
			return err
		}
	}
	var like *change.Copy
	switch {
	case t.Copy == nil:
		t.Copy = fresh
	case r.rules.Changelog:
		fresh.Name, like, t.Copy = t.Copy.Name, t.Copy, fresh
	default:
		fresh.Name = change.TableName{Database: t.Copy.Name.Database, Table: change.BookkeepingPrefix + "_shadow_" + fresh.ID}
		if err := r.vetCopy(t); err != nil {
			return err
		}
		if old := t.Copy.Layout; old != nil && old.SameTable(fresh.Layout) && r.rules.Sink.CanAlter(old, fresh.Layout) && !r.reframed(t.Name, t.Copy) {
			like = t.Copy
		}
		t.Shadow = fresh
	}
	t.Layout = fresh.Layout
	r.plan(t, change.Create, fresh, like)
	return nil
}

// vetCopy forgets the layout of a copy that no longer has it, so that its successor is neither made like it nor takes values from it.
func (r *Registry) vetCopy(t *Table) error {
	if t.Copy.Layout == nil || slices.ContainsFunc(r.Steps, func(s Step) bool { return s.TableID == t.ID && s.Copy.ID == t.Copy.ID }) {
		return nil
	}
	existing, err := r.rules.Sink.Inspect(t.Copy.Name, t.Copy.Layout)
	if existing.Mismatch != "" {
		r.rules.Log.Warn("the old copy is not as the job would make it, so the new one is made afresh", "table", t.Name.String(), "reason", existing.Mismatch)
		t.Copy = &change.Copy{ID: t.Copy.ID, Name: t.Copy.Name}
	}
	return err
}

// reframed reports whether today's options would shape a copy otherwise.
func (r *Registry) reframed(source change.TableName, c *change.Copy) bool {
	return r.rules.Framer != nil && r.rules.Framer.Outdated(source, c)
}

const keepApart = "leave one of them out of source.tables, give one another name with a TableRename transform " +
	"(a Kafka topic keeps only ASCII letters, digits, . and -), or leave the database out of sink.url so that each keeps its own"

func (r *Registry) collision(target change.TableName, owner *Table) error {
	if r.isRetired(owner) {
		return fmt.Errorf("it would land on %s in the sink, which holds the rows of %s from when the job copied that; "+
			"drop or rename it there, and start the job again", target, owner.Name)
	}
	return fmt.Errorf("it would land on %s in the sink, which is the copy of %s; "+keepApart, target, owner.Name)
}

// isRetired reports whether all that the job has of a table is a copy from when it was selected.
func (r *Registry) isRetired(t *Table) bool { return t.State == Absent && !r.rules.Selects(t.Name) }

// own must follow each time that a table's copy takes a name.
func (r *Registry) own(t *Table) {
	if t.Copy != nil {
		r.owners[r.rules.Sink.Fold(t.Copy.Name)] = t
	}
}

func (r *Registry) ownerOf(target change.TableName) *Table {
	folded := r.rules.Sink.Fold(target)
	if t := r.owners[folded]; t != nil && r.Holds(t) && t.Copy != nil && r.rules.Sink.Fold(t.Copy.Name) == folded {
		return t
	}
	delete(r.owners, folded)
	return nil
}

// vacated reports whether a planned step takes a table away from a name.
func (r *Registry) vacated(name change.TableName) bool {
	return slices.ContainsFunc(r.Steps, func(s Step) bool {
		return s.Action == change.Drop && s.Copy.Name == name || s.Action == change.Move && s.Other.Name == name
	})
}

// alignedByName gives a freshly read schema the column IDs of the tracked one, so that fields keep their columns.
func alignedByName(tracked, read *change.Schema) *change.Schema {
	aligned, ids := read.Clone(), map[int]int{}
	aligned.LastColumnID = tracked.LastColumnID
	for i := range aligned.Columns {
		c := &aligned.Columns[i]
		if at := tracked.Find(c.Name); at >= 0 {
			ids[c.ID] = tracked.Columns[at].ID
		} else {
			aligned.LastColumnID++
			ids[c.ID] = aligned.LastColumnID
		}
		c.ID = ids[c.ID]
	}
	for _, index := range aligned.Indexes {
		for i := range index.Parts {
			index.Parts[i].ColumnID = ids[index.Parts[i].ColumnID]
		}
	}
	return aligned
}

func (r *Registry) dropShadow(t *Table) {
	if t.Shadow != nil {
		r.plan(t, change.Drop, t.Shadow, nil)
		t.Shadow = nil
	}
}

// Finish makes a table live once all of its history is in its destination.
func (r *Registry) Finish(t *Table) {
	r.setState(t, Live, "")
	old, shadow, wasTrail := t.Copy, t.Shadow, t.HasHistory
	t.HasHistory = t.Layout.History
	if r.sweep(t); shadow == nil {
		return
	}
	carried, whole := carriedFields(old.Layout, shadow.Layout)
	if carried {
		r.plan(t, change.CarryOver, shadow, old)
	}
	t.Copy, t.Shadow = &change.Copy{ID: shadow.ID, Name: old.Name, Layout: shadow.Layout}, nil
	r.plan(t, change.Move, t.Copy, shadow)

	displaced := &change.Copy{ID: old.ID, Name: shadow.Name}
	if old.ID == "" || whole && !t.HasRowsMissingAtSource && !wasTrail {
		r.Steps[len(r.Steps)-1].Discards = true
		r.plan(t, change.Drop, displaced, nil)
		return
	}
	aside := &change.Copy{ID: old.ID, Name: old.Name}
	aside.Name.Table = change.Suffixed(old.Name.Table, "_kept_"+shadow.ID)
	r.plan(t, change.Move, aside, displaced)
	t.HasRowsMissingAtSource = false
	r.rules.Log.Warn("the old copy holds data that the source no longer has and the new one can't take over, so it is set aside",
		"table", t.Name.String(), "kept_as", aside.Name.String())
}

// carriedFields reports whether a CarryOver step has anything to do, and whether it then saves every retained value.
func carriedFields(old, next *change.Layout) (carried, whole bool) {
	retained := next.Retained()
	if len(retained) == 0 || old == nil {
		return false, len(retained) == 0
	}
	matchable := !old.Keyless() && !next.Keyless() && !slices.ContainsFunc(old.Key, func(part change.KeyPart) bool {
		before, after := old.Field(part.FieldID), next.Field(part.FieldID)
		return after == nil || after.ColumnID == 0 || !before.Type.WidensTo(&after.Type) ||
			before.Type.Kind != after.Type.Kind || before.Type.Scale != after.Type.Scale
	})
	carried = matchable && len(next.CarriedFrom(old)) > 0
	return carried, !slices.ContainsFunc(retained, func(f change.Field) bool {
		before := old.Field(f.ID)
		return before != nil && (!matchable || !before.Type.Equal(&f.Type))
	})
}

// Forget gives up a name, as when its table is gone. A copy that it still has is kept.
func (r *Registry) Forget(t *Table, reason string) {
	r.dropShadow(t)
	r.setState(t, Absent, reason)
	if len(r.owners) > 2*len(r.byName) { // tables may come and go without end
		maps.DeleteFunc(r.owners, func(_ change.TableName, owner *Table) bool { return !r.Holds(owner) })
	}
	if t.Copy != nil && t.Copy.ID == "" {
		t.Copy = nil
	}
	if t.Copy != nil {
		r.rules.Log.Warn("table is no longer followed, and its copy stays as it is", "table", t.Name.String(), "reason", reason)
	} else if t.Schema, t.Layout, t.HasRowsMissingAtSource = nil, nil, false; !t.Listed && r.Holds(t) {
		delete(r.byName, t.Name)
	}
}
