package backfill

import (
	"cmp"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// Apply follows one statement.
func (r *Registry) Apply(effects change.Effects) error {
	if effects.AnyTable != "" {
		for _, t := range r.All() {
			if t.State != Absent {
				r.Distrust(t, effects.AnyTable)
			}
		}
	}
	for _, u := range effects.Unlogged {
		r.NoteUnlogged(u)
	}
	r.trace(effects.Tables)
	var renames, creations []*change.SchemaChange
	for i := range effects.Tables {
		c := &effects.Tables[i]
		switch t := r.present(c.From); {
		case c.From.IsZero():
			creations = append(creations, c)
			continue
		case t == nil:
		case c.To.IsZero():
			r.drop(t, "it was dropped at the source")
		default:
			if err := r.alter(t, c); err != nil {
				return err
			}
		}
		if !c.To.IsZero() && c.From != c.To {
			renames = append(renames, c)
		}
	}
	if err := r.rename(renames); err != nil {
		return err
	}
	for _, c := range creations {
		if err := r.create(c); err != nil {
			return err
		}
	}
	return nil
}

func (r *Registry) drop(t *Table, reason string) {
	if t.Copy != nil && t.Copy.ID != "" && r.rules.Allows(change.DropTable) && !t.HasHistory && !t.Copy.Adopted() {
		r.plan(t, change.Drop, t.Copy, nil)
		r.rules.Log.Info("table is dropped", "table", t.Name.String(), "reason", reason)
		t.Copy = nil
	}
	t.HasRowsMissingAtSource = t.Copy != nil
	r.Forget(t, reason)
}

func (r *Registry) create(c *change.SchemaChange) error {
	t := r.byName[c.To]
	switch {
	case !r.rules.Selects(c.To):
		return nil
	case t != nil && t.State != Absent:
		r.Distrust(t, "it was created anew")
		return nil
	case t == nil && (!r.rules.FollowCreated || !r.rules.Allows(change.CreateTable)):
		r.strangers = append(r.strangers, c.To)
		return nil
	}
	t = r.Want(c.To, cmp.Or(c.Recopy, "it was created"))
	if c.Schema == nil || c.Recopy != "" {
		return nil
	}
	if ready, err := r.prepare(t, c.Schema); !ready {
		return err
	}
	r.Finish(t) // it has no history
	return nil
}

func (r *Registry) alter(t *Table, c *change.SchemaChange) error {
	if c.Schema == nil || t.Stale || t.Schema == nil {
		r.Distrust(t, cmp.Or(c.Recopy, "a statement changed it in a way that can't be followed"))
		return nil
	}
	layout, recopy, err := r.rules.LayoutRules.Follow(t.Layout.Plain(), t.Schema, c)
	if err != nil {
		if t.Stale = true; !t.Followed() { // its admission will tell whether the error still holds
			r.touch(t)
			return nil
		}
		return r.Fail(t, err)
	}
	if layout.TransformsHash != t.Layout.TransformsHash { // the layout stays, as another table may be taking this one's place
		r.Distrust(t, recopy)
		return nil
	}
	if customized, stale := t.Layout.Recustomize(layout); customized == nil {
		recopy = cmp.Or(recopy, "a column that its copy is sorted or partitioned by is gone")
	} else if layout = customized; stale != "" {
		recopy = cmp.Or(recopy, "column "+stale+" changed its type, and its copy is of another")
	}
	r.announceLineage(c.To, t.Layout, layout)
	r.noteAliases(layout, c.Schema)
	before := t.Source()
	t.Schema, t.Layout = c.Schema, layout
	r.touch(t)
	truncate := c.Truncated && r.rules.Allows(change.TruncateTable)
	t.HasRowsMissingAtSource = t.HasRowsMissingAtSource || c.Truncated && !truncate
	if !t.Followed() {
		return nil
	}
	if recopy = cmp.Or(c.Recopy, recopy, r.obstacle(t, before)); recopy != "" {
		r.Readmit(t, recopy)
		return nil
	}
	if truncate && t.HasHistory {
		r.Readmit(t, "it was truncated, so its trail starts anew")
		return nil
	}
	r.reshape(t)
	if truncate {
		if t.HasRowsMissingAtSource && t.Copy.Adopted() {
			r.setAside(t)
		}
		r.planPast(t, change.Truncate, t.Destination(), nil)
		r.rules.Log.Info("table is truncated", "table", t.Name.String())
		if t.State == Backfilling {
			r.Finish(t)
		}
	}
	return nil
}

// obstacle says why a table can't carry on under its new schema though its rows could, or returns "".
func (r *Registry) obstacle(t *Table, before *change.Table) string {
	after := t.Source()
	sameOrder := slices.EqualFunc(before.Order, after.Order, func(a, b change.IndexPart) bool {
		return a == b && before.Schema.Columns[before.Schema.Position(a.ColumnID)].Type.
			Equal(&after.Schema.Columns[after.Schema.Position(b.ColumnID)].Type)
	})
	switch {
	case t.ReadsWhole():
		return "it changed while it was being read whole"
	case t.State == Backfilling && !sameOrder:
		return "the key that its chunks are cut by changed"
	case !r.rules.Sink.CanAlter(t.Destination().Layout, t.Layout):
		return "the sink can't make this change in place"
	default:
		return ""
	}
}

// reshape brings a table's destination to its layout.
func (r *Registry) reshape(t *Table) {
	old := t.Destination()
	next := &change.Copy{ID: old.ID, Name: old.Name, Layout: t.Layout}
	if !old.Layout.SameTable(t.Layout) {
		r.planPast(t, change.Alter, next, old)
		r.rules.Log.Info("table is altered", "table", t.Name.String())
	}
	if t.Shadow != nil {
		t.Shadow = next
	} else {
		t.Copy = next
	}
}
