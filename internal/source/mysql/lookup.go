package mysql

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source/mysql/wire"
)

const valuesPerLookup = 500

// ReadRows implements change.Reader.
func (s *Source) ReadRows(ctx context.Context, t *change.Table, keys []change.RowKey, bytes int, into *change.Batch) (int, error) {
	for count := min(len(keys), valuesPerLookup); ; count = max(1, min(count, into.Len())*3/4) {
		clauses, err := matchClauses(t, change.Match{Positions: t.Key, Values: keys[:count]})
		if err != nil {
			return 0, err
		}
		if into.Truncate(0); count == 1 {
			bytes = math.MaxInt
		}
		if cutShort, err := s.readUpTo(ctx, t, clauses, change.ChunkLimit{Rows: math.MaxInt, Bytes: bytes}, into); err != nil || cutShort == nil {
			return count, err
		}
	}
}

// ReadMatching implements change.Reader.
func (s *Source) ReadMatching(ctx context.Context, t *change.Table, m change.Match, each func(*change.Batch) error) error {
	if m.Positions == nil {
		return s.readAll(ctx, t, " FROM "+wire.QuoteTable(t.Name), each)
	}
	for some := range slices.Chunk(m.Values, valuesPerLookup) {
		clauses, err := matchClauses(t, change.Match{Positions: m.Positions, Values: some})
		if err == nil {
			err = s.readAll(ctx, t, clauses, each)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Source) readAll(ctx context.Context, t *change.Table, clauses string, each func(*change.Batch) error) error {
	const batchBytes = 1 << 20
	return s.with(ctx, func(conn *wire.Conn) error {
		result, decoder, err := s.selectRows(ctx, conn, t, clauses)
		for b, more := change.NewBatch(t.Schema), true; more && err == nil; b.Truncate(0) {
			if more, err = readSome(result, decoder, b, batchBytes); err == nil {
				err = each(b)
			}
		}
		return err
	})
}

// matchClauses returns the FROM and WHERE that choose a match's rows.
func matchClauses(t *change.Table, m change.Match) (string, error) {
	alternatives, listed := []string{"FALSE"}, []string{}
	for _, value := range m.Values {
		if len(value) != len(m.Positions) {
			return "", fmt.Errorf("a key of %d values doesn't fit table %s", len(value), t.Name)
		}
		var equal []string
		for i, at := range m.Positions {
			c := &t.Schema.Columns[at]
			switch literal, err := literalOfText(c, value[i]); {
			case value[i] == nil:
				equal = append(equal, wire.QuoteName(c.Name)+" IS NULL")
			case errors.Is(err, errBadBound): // no row has a value that its column can't hold
			case len(value) == 1:
				listed = append(listed, literal)
			default:
				equal = append(equal, wire.QuoteName(c.Name)+" = "+literal)
			}
		}
		if len(equal) == len(value) {
			alternatives = append(alternatives, strings.Join(equal, " AND "))
		}
	}
	if len(listed) > 0 {
		alternatives = append(alternatives, wire.QuoteName(t.Schema.Columns[m.Positions[0]].Name)+" IN ("+strings.Join(listed, ", ")+")")
	}
	return " FROM " + wire.QuoteTable(t.Name) + " WHERE " + strings.Join(alternatives, " OR "), nil
}

// literalOfText spells a value that is given as Type.AppendText prints it.
func literalOfText(c *change.Column, text []byte) (string, error) {
	if !c.Type.IsText() {
		return (&orderPart{Column: c}).literal(text)
	}
	return collated(&c.Type, text), nil
}

func collated(t *change.Type, text []byte) string {

	return fmt.Sprintf("CONVERT(%s USING %s) COLLATE %s", wire.QuoteText(string(text)), wire.QuoteName(t.Charset), wire.QuoteName(t.Collation))
}

// Weigh implements change.Reader. It leaves out what trailing spaces weigh, which most collations ignore.
func (s *Source) Weigh(ctx context.Context, t *change.Type, texts [][]byte) (weights []string, err error) {
	err = s.with(ctx, func(conn *wire.Conn) error {
		for some := range slices.Chunk(texts, valuesPerLookup) {
			list := []string{"HEX(WEIGHT_STRING(" + collated(t, []byte(" ")) + "))"}
			for _, text := range some {
				list = append(list, "HEX(WEIGHT_STRING(RTRIM("+collated(t, text)+"))) w")
			}
			row, err := conn.QueryRow("SELECT " + strings.Join(list, ", "))
			if err != nil {
				return err
			}
			for _, weight := range row[1:] {
				for padded := row[0] != ""; padded; {
					weight, padded = strings.CutSuffix(weight, row[0])
				}
				weights = append(weights, weight)
			}
		}
		return nil
	})
	return weights, err
}
