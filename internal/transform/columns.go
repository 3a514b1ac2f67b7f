package transform

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/transform/query"
)

// A binder finds the columns that one step names.
type binder struct {
	*Plan
	step int
	zone *time.Location
}

// find returns where in the view the named column is: the one that the name
// meant earlier, else the one that has the name. If there is neither, dropped
// tells whether there once was.
func (b binder) find(name string) (at int, dropped bool) {
	key := fmt.Sprint(b.step, ":", strings.ToLower(name))
	id, bound := b.earlier[key]
	if at = slices.IndexFunc(b.view, func(c viewColumn) bool { return bound && c.ID == id }); at < 0 {
		at = slices.IndexFunc(b.view, func(c viewColumn) bool { return change.SameColumnName(c.Name, name) })
	}
	if at >= 0 {
		b.bindings[key] = b.view[at].ID
	} else if bound {
		b.bindings[key] = id
	}
	return at, at < 0 && bound
}

func noColumn(name string) error {
	return fmt.Errorf("it names the column %s, which the table doesn't have; correct it, or narrow the step with table_match_regex", name)
}

// exclude removes every column that bears one of the names, or ever has.
func (b binder) exclude(names []string) error {
	var excluded []int
	for _, name := range names {
		_, dropped := b.find(name)
		key, ids := strings.ToLower(name), b.bearers(name)
		at := b.source.Find(name)
		isGone := b.excluded[key] != nil || at >= 0 && b.concealed[b.source.Columns[at].ID] == change.Exclude // by an inherited step, or by a glob
		if len(ids) == 0 && !dropped && !isGone {
			return noColumn(name)
		}
		if excluded = append(excluded, ids...); len(ids) > 0 {
			b.excluded[key] = append(b.excluded[key], ids...)
		}
	}
	b.view = slices.DeleteFunc(b.view, func(c viewColumn) bool { return slices.Contains(excluded, c.ID) })
	return nil
}

// bearers returns the columns in the view that have a name, or had it while it was excluded, under whichever transforms.
func (b binder) bearers(name string) (ids []int) {
	key := strings.ToLower(name)
	earlier := slices.Clone(b.last.Excluded[key])
	for binding, id := range b.last.Bindings {
		if _, bound, _ := strings.Cut(binding, ":"); bound == key && !b.last.Holds(id) {
			earlier = append(earlier, id)
		}
	}
	for _, c := range b.view {
		if change.SameColumnName(c.Name, name) || c.Role != change.Metadata && c.Role != change.Computed && slices.Contains(earlier, c.ID) {
			ids = append(ids, c.ID)
		}
	}
	return ids
}

// choose makes the view that of a select list.
func (b binder) choose(items []query.Item) error {
	var chosen []viewColumn
	keep := func(c viewColumn) {
		for slices.ContainsFunc(chosen, func(other viewColumn) bool { return other.ID == c.ID }) {
			if c.Role == change.Copied {
				c.Role = change.Repeated
			}
			c.repeats++
			c.ID = addedID(c.Role, c.baseID, c.repeats)
		}
		chosen = append(chosen, c)
	}
	for _, item := range items {
		if item.IsStar() {
			for _, c := range b.view {
				keep(c)
			}
		} else if item.Value != nil {
			c, err := b.computed(item.Alias, item.Value, guardIt)
			if err != nil {
				return err
			}
			keep(c)
		} else if at, dropped := b.find(item.Column); at >= 0 {
			c := b.view[at]
			c.Name = cmp.Or(item.Alias, c.Name)
			keep(c)
		} else if !dropped {
			return noColumn(item.Column)
		}
	}
	b.view = chosen
	return nil
}

func (b binder) renameAll(r *change.Renaming) {
	specific := map[int]string{}
	for _, m := range r.Specific {
		if at, _ := b.find(m.From); at >= 0 {
			specific[at] = m.To
		}
	}
	for i := range b.view {
		name, given := specific[i]
		if !given {
			name = r.Rename(b.view[i].Name)
		}
		b.view[i].Name = name
	}
}
