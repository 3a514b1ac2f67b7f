package engine

import (
	"bytes"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/backfill"
	"github.com/tailrace-cdc/tailrace/internal/cascade"
	"github.com/tailrace-cdc/tailrace/internal/change"
)

// readAgain follows an event whose rows lack their generated columns. Like those that a cascade changes, they are left to a repair.
func (c *cascader) readAgain(f *backfill.Feed) error {
	schema, layout, from := f.Source.Schema, f.Copy.Layout.Plain(), c.causeNow(f.Table.Name)
	keys, narrow := &change.Table{Name: f.Source.Name, Schema: schema, Befores: true}, &change.Schema{}
	var kept, moved cascade.Group
	for _, part := range layout.Key {
		at := schema.Position(layout.Field(part.FieldID).ColumnID)
		keys.Watched, narrow.Columns, kept.Columns = append(keys.Watched, at), append(narrow.Columns, schema.Columns[at]), append(kept.Columns, schema.Columns[at].ID)
	}
	for _, column := range schema.Columns {
		if moved.Changed = append(moved.Changed, column.ID); !slices.Contains(kept.Columns, column.ID) {
			kept.Changed = append(kept.Changed, column.ID)
		}
	}
	rows := change.NewBatch(narrow)
	var err error = change.ErrLacksGenerated
	if !layout.Keyless() {
		err = c.stream.Decode(c.ctx, keys, 0, rows)
	}
	if change.IsTransient(err) {
		return err
	} else if err != nil {
		c.add(f, cascade.Group{All: true, Changed: moved.Changed}, nil, from)
		return nil
	}
	moved.Columns = kept.Columns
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
