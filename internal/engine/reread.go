package engine

import (
	"bytes"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/backfill"
	"github.com/tailrace-cdc/tailrace/internal/cascade"
	"github.com/tailrace-cdc/tailrace/internal/change"
)

// rereadOf is the group of a repair that reads whole rows again by their keys.
func rereadOf(f *backfill.Feed) cascade.Group {
	layout := f.Copy.Layout.Plain()
	group := cascade.Group{All: layout.Keyless() || layout.HidesKey()}
	for _, part := range layout.Key {
		group.Columns = append(group.Columns, layout.Field(part.FieldID).ColumnID)
	}
	for _, column := range f.Source.Schema.Columns {
		group.Changed = append(group.Changed, column.ID)
	}
	return group
}

// repeat has rows that are about to be written read again, if the copy may hold others that a cascade has changed
// unlogged. It reports whether it has. Once those are repaired, a unique value that is still taken is an error.
func (c *cascader) repeat(g backfill.Gathered, rows *change.Batch) bool {
	f, reach := g.Feed, c.reach()[g.Feed.Table.Name]
	if reach == nil || !f.Table.Followed() || !c.routes.canRepair(f) {
		return false
	}
	group := rereadOf(f)
	findsStaleRows := func(r *cascade.Repair) bool {
		switch {
		case g.Mended && r.Carries > 0: // the repair of these very rows may have led to it
			return false
		case r.Table == f.Table:
			return r.All || !slices.Equal(r.Columns, group.Columns) || !slices.Equal(r.Changed, group.Changed)
		default:
			return slices.ContainsFunc(c.graph.Spread(r.Table.Name, cascade.Anything), func(below cascade.Reach) bool { return below.Table == f.Table.Name })
		}
	}
	if !slices.ContainsFunc(c.repairs.All(), findsStaleRows) {
		return false
	}
	var positions []int
	for _, id := range group.Columns {
		positions = append(positions, f.Copy.Layout.PositionOfColumn(id))
	}
	var keys []change.RowKey
	for row, op := range rows.Ops {
		if op != change.Delete {
			keys = append(keys, f.Copy.Layout.Texts(rows, row, positions))
		}
	}
	if len(keys) > 0 {
		c.add(f, group, keys, c.causeOf(reach))
	}
	return true
}

// readAgain follows an event whose rows lack their generated columns. Like those that a cascade changes, they are left to a repair.
func (c *cascader) readAgain(f *backfill.Feed) error {
	schema, from := f.Source.Schema, c.causeNow(f.Table.Name)
	keys, narrow := &change.Table{Name: f.Source.Name, Schema: schema, Befores: true}, &change.Schema{}
	moved := rereadOf(f)
	kept := cascade.Group{Columns: moved.Columns, Changed: slices.DeleteFunc(slices.Clone(moved.Changed), func(id int) bool { return slices.Contains(moved.Columns, id) })}
	for _, id := range moved.Columns {
		keys.Watched, narrow.Columns = append(keys.Watched, schema.Position(id)), append(narrow.Columns, schema.Columns[schema.Position(id)])
	}
	rows := change.NewBatch(narrow)
	var err error = change.ErrLacksGenerated
	if !moved.All {
		err = c.stream.Decode(c.ctx, keys, 0, rows)
	}
	if change.IsTransient(err) {
		return err
	} else if err != nil {
		c.add(f, cascade.Group{All: true, Changed: moved.Changed}, nil, from)
		return nil
	}

	for row := 0; row < rows.Len(); row++ {
		keyAt := func(row int) (key change.RowKey) {
			for i := range narrow.Columns {
				key = append(key, rows.Columns[i].Text(&narrow.Columns[i].Type, row))
			}
			return key
		}
		group, values := kept, []change.RowKey{keyAt(row)}
		if rows.Ops[row] == change.Before {
			row++
		}
		if next := keyAt(row); rows.Ops[row] == change.Insert || !slices.EqualFunc(next, values[0], bytes.Equal) {
			group, values = moved, append(values, next)
		}
		c.add(f, group, values, from)
	}
	return nil
}
