package sim

import (
	"context"
	"errors"
	"math"
	"slices"
	"strconv"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// textOf spells a value as Type.AppendText does, with nil for NULL.
func textOf(value int64) []byte {
	if value == null {
		return nil
	} else if label, is := memberLabel(value); is {
		return []byte(label)
	}
	return strconv.AppendInt(nil, value, 10)
}

func matches(m change.Match, values row) bool {
	return m.Positions == nil || slices.ContainsFunc(m.Values, func(wanted change.RowKey) bool {
		return slices.EqualFunc(m.Positions, wanted, func(at int, text []byte) bool { return string(textOf(values[at])) == string(text) })
	})
}

// current returns what has been committed to a copy, or has landed in it. It goes by the names of the
// columns, as a server does, since another member may have changed a merged table. It must have the needed ones.
func (s *tableSession) current(ctx context.Context, c *change.Copy, needed ...int) (rows []row, err error) {
	err = s.link.call(ctx, func() (err error) {
		if t := s.uncommitted[c.Name]; t != nil {
			rows, err = t.rows(false, math.MaxUint64)
			return err
		}
		columns, stored, err := s.warehouse.read(c.Name, math.MaxUint64)
		if err == nil && slices.ContainsFunc(needed, func(at int) bool { return !slices.Contains(columns, c.Layout.Fields[at].Name) }) {
			return errors.New("the table has other columns")
		}
		for _, r := range stored {
			named := slices.Repeat(row{null}, len(c.Layout.Fields))
			for i, name := range columns {
				if at := c.Layout.Find(name); at >= 0 {
					named[at] = r[i]
				}
			}
			rows = append(rows, named)
		}
		return err
	})
	return rows, err
}

func (s *tableSession) Scan(ctx context.Context, c *change.Copy, l change.Lookup, each func([][]byte) error) error {
	needed := slices.Clone(l.Positions)
	for _, f := range l.Selected(c.Layout) {
		needed = append(needed, c.Layout.Position(f.ID))
	}
	rows, err := s.current(ctx, c, needed...)
	for i := 0; i < len(rows) && err == nil; i++ {
		var texts [][]byte
		for _, f := range l.Selected(c.Layout) {
			texts = append(texts, textOf(rows[i][c.Layout.Position(f.ID)]))
		}
		if matches(l.Match, rows[i]) {
			err = each(texts)
		}
	}
	return err
}

func (s *tableSession) Highest(ctx context.Context, c *change.Copy, position int) ([]byte, error) {
	rows, err := s.current(ctx, c, position)
	highest := null
	for _, r := range rows {
		highest = max(highest, r[position])
	}
	return textOf(highest), err
}

func (s *tableSession) Index(ctx context.Context, _ *change.Copy, _ []int) error {
	return s.asWriter(ctx, func() error { return nil })
}

func (s *tableSession) Stored(_ *change.Field, value []byte) []byte { return value }
