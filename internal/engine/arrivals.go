package engine

import (
	"context"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A ceiling tells the rows that are surely new from those that may take the key of another. Most keys only rise.
type ceiling struct {
	// known is false while the copy has no row. highest orders as the values do.
	known   bool
	highest uint64
}

// admit raises the ceiling to a value of an integer type, and reports whether that was above it.
func (c *ceiling) admit(t *change.Type, value []byte) (above bool) {
	n := change.Uint(value)
	if !t.Unsigned {
		n = uint64(change.Signed(value)) + 1<<63
	}
	if above = !c.known || n > c.highest; above {
		c.known, c.highest = true, n
	}
	return above
}

// takeArrivals goes through the rows that a parent's event gives a key. If that hides a row which a
// cascade has deleted, no repair would find its children, so each such row counts as a deleted parent.
func (c *cascader) takeArrivals(r *route, hides bool) error {
	var arrivals []int
	for row, op := range r.rows.Ops {
		if op == change.Insert || op == change.Update {
			arrivals = append(arrivals, row)
		}
	}
	if hides && len(arrivals) > 0 && r.rising >= 0 && c.ceilings[r.feed] == nil {
		if err := c.measure(r); err != nil {
			return err
		}
	}
	if top := c.ceilings[r.feed]; top != nil && r.rising >= 0 {
		v := &r.rows.Columns[r.rising]
		arrivals = slices.DeleteFunc(arrivals, func(row int) bool { return top.admit(&r.column(r.rising).Type, v.Value(row)) })
	}
	for _, l := range r.links {
		if !hides || len(arrivals) == 0 || l.fields == nil {
			continue
		}
		values := make([]change.RowKey, len(arrivals))
		for i, row := range arrivals {
			values[i] = r.value(l, row)
		}
		// The hidden row had the same values only in the key.
		inKey := !slices.ContainsFunc(l.fields, func(at int) bool { return !slices.Contains(r.feed.Copy.Layout.KeyPositions(), at) })
		c.start(l, true, values, l.byValue && inKey)
	}
	return nil
}

// measure finds a copy's ceiling.
func (c *cascader) measure(r *route) error {
	column := r.column(r.rising)
	var text []byte
	err := c.committer.flush()
	if err == nil {
		err = c.committer.courier.use(func(ctx context.Context) (err error) {
			text, err = c.pipeline.Sink.Reader.Highest(ctx, r.feed.Copy, r.feed.Copy.Layout.PositionOfColumn(column.ID))
			return err
		})
	}
	if value, fits := column.Type.Parse(nil, text); err == nil && (text == nil || fits) {
		if c.ceilings[r.feed] = (&ceiling{}); fits {
			c.ceilings[r.feed].admit(&column.Type, value)
		}
	}
	return err
}
