package mysql

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// Ordering implements change.Reader. It leaves out collations and labels, which
// only the server can order, and floats, whose two zeros are one key.
func (s *Source) Ordering(t *change.Table) change.Ordering {
	if len(t.Order) == 0 || len(t.Order) != len(t.Key) {
		return nil
	}
	parts, positions := orderOf(t), make([]int, len(t.Order))
	for i, part := range t.Order {
		positions[i] = t.Schema.Position(part.ColumnID)
		kind := parts[i].Type.Kind
		exact := kind == change.Binary || parts[i].Type.Width() > 0 && kind != change.Float && kind != change.Double
		if !exact || part.Prefix > 0 || !slices.Contains(t.Key, positions[i]) {
			return nil
		}
	}
	var bound []byte
	return func(b *change.Batch, row int, key change.Key) int {
		for i, part := range parts[:min(len(parts), len(key))] {
			var fits bool
			if bound, fits = part.Type.Parse(bound[:0], key[i]); !fits {
				return 0 // reading the range fails, with errBadBound
			}
			order := compareValues(&part.Type, b.Columns[positions[i]].Value(row), bound)
			if part.descending {
				order = -order
			}
			if order != 0 {
				return order
			}
		}
		return 0
	}
}

func compareValues(t *change.Type, a, b []byte) int {
	if t.Width() == 0 {
		return bytes.Compare(a, b)
	}
	top := len(a) - 1
	signed := t.Kind == change.Int && !t.Unsigned || t.Kind == change.Decimal || t.Kind == change.Time
	if signed && a[top] != b[top] {
		return cmp.Compare(int8(a[top]), int8(b[top]))
	}
	for top > 0 && a[top] == b[top] {
		top--
	}
	return cmp.Compare(a[top], b[top])
}
