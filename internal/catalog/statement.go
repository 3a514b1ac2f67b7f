package catalog

import (
	"cmp"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A statement is one of the log's, as the catalog follows it.
type statement struct {
	catalog *Catalog
	options *Options
	tables  *Tables
	steps   *Steps
	// existing holds what stands in the sink at the names that its tables' copies would move to.
	existing map[change.TableName]Answer
}

// Apply follows one statement. Decide must follow.
func (c *Catalog) Apply(effects change.Effects) {
	s := &statement{catalog: c, options: &c.options, tables: c.Tables, steps: c.Steps, existing: map[change.TableName]Answer{}}
	for i := range effects.Tables {
		c.queue(func(d *decision) error { return s.inspectNewName(d, &effects.Tables[i]) })
	}
	c.queue(func(*decision) error { return s.apply(effects) })
}

func (s *statement) apply(effects change.Effects) error {
	if effects.AnyTable != "" {
		for _, t := range s.tables.All() {
			if t.State != Absent {
				s.catalog.Distrust(t, effects.AnyTable)
			}
		}
	}
	for _, u := range effects.Unlogged {
		s.catalog.NoteUnlogged(u)
	}
	s.catalog.Lineage.trace(effects.Tables)
	var renames, creations []*change.SchemaChange
	for i := range effects.Tables {
		c := &effects.Tables[i]
		switch t := s.tables.Present(c.From); {
		case c.From.IsZero():
			creations = append(creations, c)
			continue
		case t == nil:
		case c.To.IsZero():
			s.drop(t, "it was dropped at the source")
		default:
			if err := s.alter(t, c); err != nil {
				return err
			}
		}
		if !c.To.IsZero() && c.From != c.To {
			renames = append(renames, c)
		}
	}
	if err := s.rename(renames); err != nil {
		return err
	}
	for _, c := range creations {
		s.create(c)
	}
	return nil
}

func (s *statement) drop(t *Table, reason string) {
	if t.Copy.Stamped() && s.options.Allows(change.DropTable) && !t.HasHistory && !t.Copy.Adopted() {
		s.steps.plan(t, change.Drop, t.Copy, nil)
		s.options.Log.Info("table is dropped", "table", t.Name.String(), "reason", reason)
		t.Copy = nil
	}
	t.HasRowsMissingAtSource = t.Copy != nil
	s.catalog.Forget(t, reason)
}

func (s *statement) create(c *change.SchemaChange) {
	switch t := s.tables.Lookup(c.To); {
	case !s.options.Selects(c.To):
	case t != nil && t.State != Absent:
		s.catalog.Distrust(t, "it was created anew")
	case t == nil && (!s.options.FollowCreated || !s.options.Allows(change.CreateTable)):
		s.catalog.unfollowed = append(s.catalog.unfollowed, c.To)
	default:
		t = s.catalog.Want(c.To, cmp.Or(c.Recopy, "it was created"))
		if c.Schema != nil && c.Recopy == "" { // it has no history
			s.catalog.admit(&admission{table: t, schema: c.Schema}, func() { s.catalog.Finish(t) })
		}
	}
}

func (s *statement) alter(t *Table, c *change.SchemaChange) error {
	if c.Schema == nil || t.Stale || t.Schema == nil {
		s.catalog.Distrust(t, cmp.Or(c.Recopy, "a statement changed it in a way that can't be followed"))
		return nil
	}
	layout, recopy, err := s.options.Layouts.Follow(t.Layout.Plain(), t.Schema, c)
	if err != nil {
		if t.Stale = true; !t.Followed() { // its admission will tell whether the error still holds
			s.tables.revise(t)
			return nil
		}
		return s.catalog.Fail(t, err)
	}
	if layout.TransformsHash != t.Layout.TransformsHash { // the layout stays, as another table may be taking this one's place
		s.catalog.Distrust(t, recopy)
		return nil
	}
	if customized, stale := t.Layout.Recustomize(layout); customized == nil {
		recopy = cmp.Or(recopy, "a column that its copy is sorted or partitioned by is gone")
	} else if layout = customized; stale != "" {
		recopy = cmp.Or(recopy, "column "+stale+" changed its type, and its copy is of another")
	}
	if c.Schema.CheckKey(layout) != nil { // its admission gives the cure
		recopy = cmp.Or(recopy, "the source no longer logs its rows as they were")
	}
	s.catalog.Lineage.noteLayout(c.To, t.Layout, layout, c.Schema)
	before := t.Source()
	t.Schema, t.Layout = c.Schema, layout
	s.tables.revise(t)
	truncate := c.Truncated && s.options.Allows(change.TruncateTable)
	t.HasRowsMissingAtSource = t.HasRowsMissingAtSource || c.Truncated && !truncate
	if !t.Followed() {
		return nil
	}
	if recopy = cmp.Or(c.Recopy, recopy, s.obstacle(t, before)); recopy != "" {
		s.catalog.Readmit(t, recopy)
		return nil
	}
	if truncate && t.HasHistory {
		s.catalog.Readmit(t, "it was truncated, and its copy holds rows that must outlast that")
		return nil
	}
	s.reshape(t)
	if truncate {
		if t.HasRowsMissingAtSource && t.Copy.Adopted() {
			s.catalog.setAside(t)
		}
		s.steps.planStatement(t, change.Truncate, t.Destination(), nil)
		s.options.Log.Info("table is truncated", "table", t.Name.String())
		if t.State == Backfilling {
			s.catalog.Finish(t)
		}
	}
	return nil
}

// obstacle says why a table can't carry on under its new schema though its rows could, or returns "".
func (s *statement) obstacle(t *Table, before *change.Table) string {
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
	case s.tables.checkMerge(t, t.Copy.Name, t.Layout) != nil: // its admission tells why
		return "it can't be merged with the other members as it is now"
	case !s.options.Sink.CanAlter(t.Destination().Layout, t.Layout):
		return "the sink can't make this change in place"
	default:
		return ""
	}
}

// reshape brings a table's destination to its layout.
func (s *statement) reshape(t *Table) {
	old := t.Destination()
	next := old.WithLayout(t.Layout)
	if !old.Layout.SameTable(t.Layout) || !old.Adopted() && !old.Layout.SameAnnotations(t.Layout) {
		s.steps.planStatement(t, change.Alter, next, old)
		s.options.Log.Info("table is altered", "table", t.Name.String())
	}
	if t.Shadow != nil {
		t.Shadow = next
	} else {
		t.Copy = next
	}
}
