package catalog

import (
	"errors"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// Admit begins the backfill of a pending table, given its definition as of the stream's position. Decide must follow.
func (c *Catalog) Admit(t *Table, schema *change.Schema, estimate int64) {
	a := &admission{table: t, schema: schema, pastDeadWriters: true}
	c.admit(a, func() {
		c.Tables.setState(t, Backfilling, t.Reason)
		t.Progress = Progress{Estimate: estimate, Whole: !t.Layout.Keyless() && c.options.CannotChunk(t.Source())}
		if !t.ReadsWhole() {
			t.Progress.Left, t.Progress.ByCopiedKey = []*Span{{}}, true
		} else if c.options.LateWrites && t.Shadow == nil && t.Copy.Name.Member != "" {
			a.planReplacement(t.Layout) // its rows keep the version of their start, which another member's step would put below the floor
		}
		c.options.Log.Info("table is being copied", "table", t.Name.String(), "reason", t.Reason)
	})
}

// Assume makes a table live with an empty copy, for a job that copies no history. Decide must follow.
func (c *Catalog) Assume(name change.TableName, schema *change.Schema) {
	t := c.List(name, false)
	c.admit(&admission{table: t, schema: schema}, func() {
		if t.StaleBelow > 0 { // no backfill will write the old rows again
			t.StaleBelow, t.HasRowsMissingAtSource = 0, true
		}
		c.Finish(t)
	})
}

// An admission plans an empty table or shadow for a table to fill.
type admission struct {
	catalog *Catalog
	options *Options
	steps   *Steps
	table   *Table
	schema  *change.Schema
	// pastDeadWriters means that the stream has passed all that an earlier process can have written.
	pastDeadWriters bool
	// plain is the layout that the sink would give the table unasked.
	plain *change.Layout
	// decision has the sink's answers.
	decision *decision
}

// admit calls ready if the table has got an empty destination.
func (c *Catalog) admit(a *admission, ready func()) {
	t := a.table
	a.catalog, a.options, a.steps = c, &c.options, c.Steps
	c.queue(func(*decision) error {
		if err := a.chooseLayout(); err != nil {
			return c.Fail(t, err)
		}
		c.queue(func(d *decision) error {
			a.decision = d
			if err := a.planDestination(); errors.Is(err, errUnanswered) {
				return err
			} else if err != nil {
				return c.Fail(t, err)
			}
			t.Schema, t.Stale = a.schema, false
			ready()
			return nil
		})
		return nil
	})
}

func (a *admission) chooseLayout() (err error) {
	t, lineage := a.table, a.catalog.Lineage
	if t.Schema != nil {
		a.schema = alignedByName(t.Schema, a.schema)
	}
	a.plain, err = a.options.Layouts.Fit(t.Name, a.schema, lineage.startingLayout(t, a.schema))
	switch {
	case err != nil:
	case t.Layout == nil && a.options.CheckName != nil:
		err = a.options.CheckName(t.Name, a.catalog.Tables)
	case t.Layout != nil && t.Layout.TransformsHash == a.plain.TransformsHash:
		err = lostBinding(t.Layout, a.plain, t.Schema, a.schema)
	}
	target := a.options.Sink.Target(t.Name)
	if t.Copy != nil {
		target = t.Copy.Name
	}
	if err == nil {
		err = a.catalog.Tables.checkMerge(t, target, a.plain)
	}
	if err != nil {
		return err
	}
	lineage.noteLayout(t.Name, t.Layout, a.plain, a.schema)
	if t.Layout != nil && slices.ContainsFunc(t.Layout.Retained(), func(f change.Field) bool { return a.plain.Field(f.ID) == nil }) {
		t.HasRowsMissingAtSource = true // the new copy goes without values that only the old one has
	}
	a.steps.dropShadow(t)
	a.catalog.makeRoom(target, a.plain)
	if t.Copy != nil && !t.Copy.Adopted() && t.Copy.Layout.KeepsDeleted() && a.plain.KeepsDeleted() {
		allowForDeleted(a.plain, t.Copy.Layout)
	}
	return nil
}

// allowForDeleted lets a field be NULL where the deleted rows of an older copy have no value for it.
func allowForDeleted(next, old *change.Layout) {
	for i := range next.Fields {
		if f := &next.Fields[i]; !next.InKey(f.ID) {
			at, _ := next.Counterpart(f, old)
			f.Nullable = f.Nullable || at < 0 || old.Fields[at].Nullable
		}
	}
}

func (a *admission) planDestination() error {
	switch {
	case a.table.Copy.Adopted():
		return a.planRefill()
	case a.table.Copy == nil:
		return a.planFirstCopy()
	default:
		return a.planNextCopy()
	}
}

func (a *admission) newID() change.CopyID {
	return change.CopyID{Instance: a.catalog.instance, Serial: a.steps.nextID()}
}

// ownLayout is that of a table which the job creates.
func (a *admission) ownLayout() (*change.Layout, error) {
	answer, err := a.decision.ask(Question{Kind: ApplyOptions, Name: a.table.Name, Layout: a.plain})
	if err == nil {
		err = a.schema.CheckKey(answer.Layout)
	}
	return answer.Layout, err
}

func (a *admission) planFirstCopy() error {
	t, name := a.table, a.options.Sink.Target(a.table.Name)
	statement, err := a.options.SaveModes.customSQL(t)
	if err != nil {
		return err
	}
	v, err := a.judgeTarget(name)
	var layout *change.Layout
	if err == nil && !v.adopts() {
		if layout, err = a.ownLayout(); err == nil {
			err = a.options.Sink.Refusal(layout)
		}
	}
	if err != nil {
		return err
	}

	t.ConfiguredName, t.StaleBelow = name, 0
	if v.retired != nil {
		a.takeNameOf(v.retired)
	}
	if v.fit.Mismatch != "" {
		a.options.Log.Warn("the sink's table can't serve as the copy, so DROP_DATA replaces it", "target", name.String(), "reason", v.fit.Mismatch)
	}
	if v.replace {
		t.Copy = &change.Copy{Unstamped: true, Name: name}
	}
	switch {
	case v.adopts():
		a.planAdoption(name, v)
	case t.Copy == nil:
		t.Copy, t.Layout = &change.Copy{ID: a.newID(), Name: name, Layout: layout}, layout
		a.steps.plan(t, change.Create, t.Copy, nil)
	default:
		a.planReplacement(layout)
	}
	a.catalog.Tables.indexCopy(t)
	if statement != "" {
		a.steps.plan(t, change.Run, t.Destination(), nil).SQL = statement
	}
	return nil
}

// takeNameOf ends a copy that the job no longer updates. If the job made it, it is set aside when the new one is whole.
func (a *admission) takeNameOf(retired *Table) {
	switch t := a.table; {
	case retired.Copy.Adopted(): // the user has emptied it
	case a.options.Changelog:
		a.steps.plan(retired, change.Drop, retired.Copy, nil)
	default:
		t.Copy, t.HasRowsMissingAtSource = retired.Copy.WithLayout(nil), true
	}
	retired.Copy = nil
	a.catalog.Forget(retired, retired.Reason)
}

// planNextCopy forgets the layout of an old copy that no longer has it, so that the new one is neither made like it nor takes values from it.
func (a *admission) planNextCopy() error {
	t := a.table
	layout, err := a.ownLayout()
	var old Answer
	if err == nil && !a.options.Changelog && t.Copy.Layout != nil && !a.steps.concern(t.Copy) {
		old, err = a.decision.ask(Question{Kind: Inspect, Name: t.Copy.Name, Layout: t.Copy.Layout})
	}
	if err != nil {
		return err
	}
	if old.Existing.Mismatch != "" {
		a.options.Log.Warn("the old copy is not as the job would make it, so the new one is made afresh", "table", t.Name.String(), "reason", old.Existing.Mismatch)
		t.Copy = t.Copy.WithLayout(nil)
	}
	a.planReplacement(layout)
	return nil
}

// planReplacement plans a shadow beside the copy, or starts a changelog's stream anew.
func (a *admission) planReplacement(layout *change.Layout) {
	t, fresh := a.table, &change.Copy{ID: a.newID(), Name: a.table.Copy.Name, Layout: layout}
	var like *change.Copy
	if a.options.Changelog {
		like, t.Copy = t.Copy, fresh
	} else {
		if old := t.Copy.Layout; old != nil && fresh.Name.Member == "" && old.SameTable(layout) && a.options.Sink.CanAlter(old, layout) && !a.options.OptionsChanged(t.Name, t.Copy) {
			like = t.Copy
		}
		if a.pastDeadWriters { // the shadow takes the old copy's name, where its floor must turn their late rows away
			a.steps.sequence.RaiseAbove(0)
		}
		fresh.Name.Table, t.Shadow = change.BookkeepingPrefix+"_shadow_"+fresh.ID.String(), fresh
	}
	t.Layout = layout
	a.steps.plan(t, change.Create, fresh, like)
	if like != nil && !a.options.Changelog && !like.Layout.SameAnnotations(layout) {
		a.steps.plan(t, change.Alter, fresh, fresh.WithLayout(like.Layout))
	}
}

// alignedByName gives a freshly read schema the column IDs of the tracked one, so that fields keep their columns. A verbatim column stays so.
func alignedByName(tracked, read *change.Schema) *change.Schema {
	aligned, ids := read.Clone(), map[int]int{}
	aligned.LastColumnID = tracked.LastColumnID
	for i := range aligned.Columns {
		c := &aligned.Columns[i]
		if at := tracked.Find(c.Name); at >= 0 && read.Find(tracked.Columns[at].Name) == i {
			if was := &tracked.Columns[at].Type; was.IsVerbatim() && was.Native == c.Type.Native {
				c.Type, c.Default = *was, &change.Default{}
			}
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
