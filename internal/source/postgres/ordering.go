package postgres

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// Orderer implements change.Reader. Only the server knows its collations, and the order of other types that travel as text.
func (s *Source) Orderer(t *change.Table) change.Orderer {
	var parts []change.Comparer
	for _, at := range newStatement(t).order() {
		c, part := &t.Schema.Columns[at], change.Comparer{Position: at}
		switch {
		case c.Type.Native == "uuid" || slices.Contains([]change.Kind{change.Int, change.Date, change.DateTime, change.Time, change.Binary}, c.Type.Kind):
			part.Compare = comparing(c)
		case c.Type.Kind == change.Text:
			part.Ask = s.asking(stateOf(t.Schema).OID, c.Name)
		default:
			return nil
		}
		parts = append(parts, part)
	}
	return change.NewOrderer(parts)
}

func comparing(c *change.Column) func(value, text []byte) int {
	bound := change.NewVector(&c.Type, false)
	return func(value, text []byte) int {
		bound.Truncate(0)
		switch err := appendValue(&bound, c, text); {
		case err != nil: // its chunk has the table copied again
			return -1
		case bound.Width == 0:
			return bytes.Compare(value, bound.Value(0))
		case c.Type.Unsigned:
			return cmp.Compare(change.Uint(value), change.Uint(bound.Value(0)))
		default:
			return cmp.Compare(change.Signed(value), change.Signed(bound.Value(0)))
		}
	}
}

// asking returns a change.Comparer.Ask. It reads only the catalog, so no lock can hold it up.
func (s *Source) asking(table oid, column string) func(ctx context.Context, values, bounds [][]byte) ([]string, error) {
	var cast string
	return func(ctx context.Context, values, bounds [][]byte) (digits []string, err error) {
		err = s.pool.with(ctx, func(c conn) error {
			if cast == "" {
				found, err := c.run(ctx, fmt.Sprintf(`SELECT '::' || format_type(atttypid, atttypmod) || COALESCE(' COLLATE ' || NULLIF(attcollation, 0)::regcollation, '')
					FROM pg_attribute WHERE attrelid = %d AND attname = %s`, table, quoteText(column)))
				if err != nil || len(found) == 0 {
					return cmp.Or[error](err, errRedefined)
				}
				cast = found[0][0]
			}
			var comparisons, rows []string
			for _, bound := range bounds {
				comparisons = append(comparisons, fmt.Sprintf("CASE WHEN v < %s%s THEN 0 WHEN v > %[1]s%[2]s THEN 2 ELSE 1 END", quoteText(string(bound)), cast))
			}
			for i, value := range values {
				rows = append(rows, fmt.Sprintf("(%d, %s%s)", i, quoteText(string(value)), cast))
			}
			found, err := c.run(ctx, "SELECT concat("+strings.Join(comparisons, ", ")+") FROM (VALUES "+strings.Join(rows, ", ")+") t (i, v) ORDER BY i")
			digits = slices.Concat(found...)
			return err
		})
		return digits, err
	}
}
