package merge

import (
	"context"
	"math"
	"slices"
	"strconv"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A reader reads a member's rows in its own layout.
type reader struct {
	change.CopyReader
	sink *sink
}

// locate returns the table that holds a member's rows, and where that has the fields at some positions.
func (r reader) locate(c *change.Copy, positions []int) (holder *change.Copy, located []int, err error) {
	s := r.sink
	if holder = s.own(c); s.isPart(c.Name) {
		published, _ := s.opener.published.Load(s.Sink.Fold(c.Name.Whole()))
		if t := s.tableOf(c.Name); t != nil {
			published = &t.Copy
		}
		if holder, _ = published.(*change.Copy); holder == nil {
			return nil, nil, &change.LostCopyError{Name: c.Name}
		}
	}
	for _, at := range positions {
		if located = append(located, holder.Layout.Find(c.Layout.Fields[at].Name)); slices.Contains(located, -1) {
			return nil, nil, &change.LostCopyError{Name: c.Name}
		}
	}
	return holder, located, nil
}

func (r reader) Scan(ctx context.Context, c *change.Copy, l change.Lookup, each func(row [][]byte) error) error {
	if c.Name.Member == "" {
		return r.CopyReader.Scan(ctx, c, l, each)
	}
	if l.Fields == nil {
		for at := range c.Layout.Fields {
			l.Fields = append(l.Fields, at)
		}
	}
	holder, located, err := r.locate(c, slices.Concat(l.Positions, l.Fields))
	if err != nil {
		return err
	}
	label, values := change.RowKey{[]byte(r.sink.label(c.Name.Member))}, l.Values
	if l.Values = nil; l.Positions == nil {
		values = []change.RowKey{nil}
	}
	for _, value := range values {
		l.Values = append(l.Values, slices.Concat(label, value))
	}
	l.Positions, l.Fields = append([]int{0}, located[:len(l.Positions)]...), located[len(l.Positions):]
	return r.CopyReader.Scan(ctx, holder, l, each)
}

func (r reader) Highest(ctx context.Context, c *change.Copy, position int) ([]byte, error) {
	if c.Name.Member == "" {
		return r.CopyReader.Highest(ctx, c, position)
	}
	holder, located, err := r.locate(c, []int{position})
	if err != nil || holder.Layout.Fields[located[0]].Type.Kind != change.Int {
		return strconv.AppendUint(nil, math.MaxUint64, 10), err
	}
	return r.CopyReader.Highest(ctx, holder, located[0])
}

func (r reader) Index(ctx context.Context, c *change.Copy, positions []int) error {
	if c.Name.Member == "" {
		return r.CopyReader.Index(ctx, c, positions)
	}
	holder, located, err := r.locate(c, positions)
	if err != nil {
		return err
	}
	return r.CopyReader.Index(ctx, holder, append([]int{0}, located...))
}
