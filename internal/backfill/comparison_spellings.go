package backfill

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// typeAt is the source's type of a field.
func (c *Comparison) typeAt(position int) *change.Type {
	schema := c.of.Source.Schema
	return &schema.Columns[schema.Position(c.layout.Fields[position].ColumnID)].Type
}

// spellings returns the scope as the copy spells it. Under a collation a child may spell a value
// otherwise than its parent. Only the source can tell which are equal, so it weighs all that the copy has.
func (c *Comparison) spellings(ctx context.Context) (change.Match, error) {
	positions := c.scope.Positions
	if !slices.ContainsFunc(positions, func(at int) bool { return c.typeAt(at).IsCollated() }) {
		return c.scope.Match, nil
	}
	wanted, found := map[string]bool{}, change.Match{Positions: positions}
	if err := c.weigh(ctx, c.scope.Rows(c.layout), func(weight string, _ change.RowKey) { wanted[weight] = true }); err != nil {
		return found, err
	}
	held := c.layout.NewBatch()
	weighHeld := func() error {
		defer held.Truncate(0)
		return c.weigh(ctx, held, func(weight string, value change.RowKey) {
			// A sink may hold the replacement character for one that it can't store.
			if wanted[weight] || slices.ContainsFunc(value, func(part []byte) bool { return bytes.Contains(part, []byte("\uFFFD")) }) {
				found.Values = append(found.Values, value)
			}
		})
	}
	if err := c.scanCopy(ctx, change.Lookup{Fields: positions, Distinct: true}, func(b *change.Batch) error {
		if held.AppendRows(b, 0, 1); held.Len() < keysPerRead {
			return nil
		}
		return weighHeld()
	}); err != nil {
		return found, err
	}
	err := weighHeld()
	return found, err
}

// weigh passes each row's values in the scope's fields, with a text that is the same for those which the source deems equal.
func (c *Comparison) weigh(ctx context.Context, b *change.Batch, each func(weight string, value change.RowKey)) error {
	values, weights := make([]change.RowKey, b.Len()), make([][]byte, b.Len())
	for row := range values {
		values[row] = c.layout.Texts(b, row, c.scope.Positions)
	}
	for i, at := range c.scope.Positions {
		texts, parts := make([][]byte, len(values)), make([]string, len(values))
		for row, value := range values {
			texts[row], parts[row] = value[i], string(value[i])
		}
		if t := c.typeAt(at); t.IsCollated() {
			var err error
			if parts, err = c.of.config.Reader.Weigh(ctx, t, texts); err != nil {
				return err
			}
		}
		for row, part := range parts {
			weights[row] = fmt.Appendf(weights[row], "%t%q", texts[row] == nil, part)
		}
	}
	for row, value := range values {
		each(string(weights[row]), value)
	}
	return nil
}
