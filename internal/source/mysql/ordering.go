package mysql

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source/mysql/wire"
)

// unicodeRoundTrips holds the character sets in which no two texts read alike, so that a row's text finds its bytes again.
var unicodeRoundTrips = []string{"utf8mb4", "utf8mb3", "utf8", "latin1", "ascii", "ucs2", "utf16", "utf16le", "utf32"}

// Orderer implements change.Reader. Only the server knows its collations.
func (s *Source) Orderer(t *change.Table) change.Orderer {
	if len(t.Order) == 0 || len(t.Order) != len(t.Key) {
		return nil
	}
	var parts []change.Comparer
	for i, part := range orderOf(t) {
		c, kind := change.Comparer{Position: t.Schema.Position(part.ID), Descending: part.descending}, part.Type.Kind
		var bound []byte
		switch {
		case t.Order[i].Prefix > 0 || !slices.Contains(t.Key, c.Position):
			return nil
		case part.Type.IsCollated() && slices.Contains(unicodeRoundTrips, part.Type.Charset):
			c.Ask = func(ctx context.Context, values, bounds [][]byte) ([]string, error) {
				return s.compareTexts(ctx, &part, values, bounds)
			}
		case kind == change.Binary || part.Type.Width() > 0 && kind != change.Float && kind != change.Double:
			c.Compare = func(value, text []byte) int {
				var fits bool
				if bound, fits = part.Type.Parse(bound[:0], text); !fits {
					return 0 // reading the range fails, with errBadBound
				}
				return compareValues(&part.Type, value, bound)
			}
		default:
			return nil
		}
		parts = append(parts, c)
	}
	return change.NewOrderer(parts)
}

// compareTexts is change.Comparer.Ask. It reads no table, so no lock can hold it up.
func (s *Source) compareTexts(ctx context.Context, part *orderPart, values, bounds [][]byte) (digits []string, err error) {
	var comparisons, rows []string
	for _, bound := range bounds {
		literal, _ := part.literal(bound) // any bytes are a text's
		comparisons = append(comparisons, "STRCMP(v, "+literal+" COLLATE "+wire.QuoteName(part.Type.Collation)+") + 1")
	}
	for i, value := range values {
		rows = append(rows, fmt.Sprintf("SELECT %d AS i, %s AS v", i, collated(&part.Type, value)))
	}
	err = s.with(ctx, func(conn *wire.Conn) error {
		found, err := conn.Query("SELECT CONCAT(" + strings.Join(comparisons, ", ") + ") FROM (" + strings.Join(rows, " UNION ALL ") + ") t ORDER BY i")
		digits = slices.Concat(found...)
		return err
	})
	return digits, err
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
