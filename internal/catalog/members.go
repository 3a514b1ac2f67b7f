package catalog

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// membersOf returns, in order, those that pass a test of the tables whose copies are in the same merged table as a name.
func (ts *Tables) membersOf(name change.TableName, test func(*Table) bool) []*Table {
	whole, found := ts.fold(name.Whole()), tableSet{}
	for t := range ts.members[whole] {
		if t.Copy == nil || t.Copy.Name.Member == "" || !ts.Holds(t) {
			delete(ts.members[whole], t)
		} else if test(t) && ts.fold(t.Copy.Name.Whole()) == whole {
			found[t] = true
		}
	}
	return sorted(maps.Keys(found))
}

func anyTable(*Table) bool { return true }

// clash says why the rows of two members can't share a table, or returns nil. other may be nil.
func clash(layout, other *change.Layout) error {
	if other == nil || layout.MemberColumn == other.MemberColumn && layout.SameTable(other) {
		return nil
	}
	_, err := other.Union(layout)
	return err
}

// checkMerge refuses a layout that can't be united with those of the other members that are followed.
func (ts *Tables) checkMerge(t *Table, name change.TableName, layout *change.Layout) error {
	if name.Member == "" {
		return nil
	}
	if others := ts.membersOf(name, func(other *Table) bool { return other != t && other.Followed() && clash(layout, other.Layout) != nil }); len(others) > 0 {
		return fmt.Errorf("it can't be merged into %s beside %s, as %w", name, others[0].Name, clash(layout, others[0].Layout))
	}
	return nil
}

// makeRoom takes the old copies out of a merged table that can't be united with a new layout. Their tables are copied again or not followed.
func (c *Catalog) makeRoom(name change.TableName, layout *change.Layout) {
	if name.Member == "" {
		return
	}
	for _, t := range c.Tables.membersOf(name, func(t *Table) bool { return clash(layout, t.Copy.Layout) != nil }) {
		c.options.Log.Warn("the member's old rows can't stay in its merged table, whose columns change", "table", t.Name.String(), "target", name.String())
		c.evict(t, "its rows had to make room in "+name.String())
	}
}

// evict takes a member's rows out of its merged table. What the source no longer has is set aside.
func (c *Catalog) evict(t *Table, reason string) {
	c.Steps.dropShadow(t)
	isPrecious := t.HasRowsMissingAtSource || t.HasHistory || t.State == Absent || t.Copy.Layout != nil && slices.ContainsFunc(t.Copy.Layout.Fields, func(f change.Field) bool {
		return f.Role == change.Retained
	})
	if isPrecious && !c.options.Changelog {
		c.setAside(t)
	}
	c.Steps.plan(t, change.Drop, t.Copy, nil)
	t.Copy = nil
	c.Readmit(t, reason)
}
