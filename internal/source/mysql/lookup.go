package mysql

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source/mysql/wire"
)

const keysPerLookup = 500

// ReadRows implements change.Reader.
func (s *Source) ReadRows(ctx context.Context, t *change.Table, keys []change.RowKey, bytes int, into *change.Batch) (int, error) {
	for count := min(len(keys), keysPerLookup); ; count = max(1, min(count, into.Len())*3/4) {
		alternatives := []string{"FALSE"}
		for _, key := range keys[:count] {
			condition, err := keyCondition(t, key)
			if err == nil {
				alternatives = append(alternatives, condition)
			} else if !errors.Is(err, errBadBound) { // no row has a key that its columns can't hold
				return 0, err
			}
		}
		if into.Truncate(0); count == 1 {
			bytes = math.MaxInt
		}
		clauses := " FROM " + wire.QuoteTable(t.Name) + " WHERE " + strings.Join(alternatives, " OR ")
		if cutShort, err := s.readUpTo(ctx, t, clauses, change.ChunkLimit{Rows: math.MaxInt, Bytes: bytes}, into); err != nil || cutShort == nil {
			return count, err
		}
	}
}

func keyCondition(t *change.Table, key change.RowKey) (condition string, err error) {
	if len(key) != len(t.Key) {
		return "", fmt.Errorf("a key of %d values doesn't fit table %s", len(key), t.Name)
	}
	equal := make([]string, len(key))
	for i, at := range t.Key {
		c := &t.Schema.Columns[at]
		var literal string
		if c.Type.IsText() {
			literal = fmt.Sprintf("CONVERT(%s USING %s) COLLATE %s", wire.QuoteText(string(key[i])),
				wire.QuoteName(c.Type.Charset), wire.QuoteName(c.Type.Collation))
		} else if literal, err = (&orderPart{Column: c}).literal(key[i]); err != nil {
			return "", err
		}
		equal[i] = wire.QuoteName(c.Name) + " = " + literal
	}
	return strings.Join(equal, " AND "), nil
}
