package mysql

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/big"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source/mysql/rows"
	"github.com/tailrace-cdc/tailrace/internal/source/mysql/wire"
)

// ReadChunk implements change.Reader.
func (s *Source) ReadChunk(ctx context.Context, t *change.Table, r change.Range, limit change.ChunkLimit, into *change.Batch) (change.Key, error) {
	clauses, err := rangeClauses(t, r, false)
	if err != nil {
		return nil, err
	}
	return s.readUpTo(ctx, t, fmt.Sprintf("%s LIMIT %d", clauses, limit.Rows), limit, into)
}

// readUpTo reads the rows that clauses select, and returns the last one's key if it met a limit.
func (s *Source) readUpTo(ctx context.Context, t *change.Table, clauses string, limit change.ChunkLimit, into *change.Batch) (last change.Key, err error) {
	err = s.with(ctx, func(conn *wire.Conn) error {
		result, decoder, err := s.selectRows(ctx, conn, t, clauses)
		if err != nil {
			return err
		}
		defer decoder.Report()
		for received, overhead := 0, into.RowOverhead(); ; {
			packet, err := result.Next()
			switch {
			case errors.Is(err, io.EOF):
				return nil
			case err != nil:
				return err
			case last != nil:
				return errAbandoned
			}
			if err := decoder.Decode(packet, into); err != nil {
				return err
			}
			if received += len(packet) + overhead; into.Len() == limit.Rows || received >= limit.Bytes {
				if last, err = decoder.LastKey(into); err != nil {
					return err
				}
			}
		}
	})
	return last, err
}

func (s *Source) selectRows(ctx context.Context, conn *wire.Conn, t *change.Table, clauses string) (*wire.Result, *rows.ResultDecoder, error) {
	result, err := conn.Select("SELECT " + rows.SelectList(t.Schema) + clauses)
	if err != nil {
		return nil, nil, err
	}
	decoder, err := rows.NewResultDecoder(result.Types, t, s.charsets(ctx), s.config.Adjust)
	return result, decoder, err
}

// chunksPerProbe is how many chunks a reader takes for itself when a key has no midpoint.
const chunksPerProbe = 4

// Split implements change.Reader. Any key divides a range correctly; a good one keeps the readers busy.
func (s *Source) Split(ctx context.Context, t *change.Table, r change.Range, chunkRows int) (change.Key, error) {
	order := orderOf(t)
	if len(order) == 1 && order[0].Type.Kind == change.Int {
		return s.midpoint(ctx, t, order, r, chunkRows)
	}
	return s.readKey(ctx, t, r, false, chunksPerProbe*chunkRows-2)
}

// LastKey implements change.Reader.
func (s *Source) LastKey(ctx context.Context, t *change.Table, r change.Range) (change.Key, error) {
	return s.readKey(ctx, t, r, true, 0)
}

// readKey returns the key that comes so many rows into a range, from either end, or nil.
func (s *Source) readKey(ctx context.Context, t *change.Table, r change.Range, backwards bool, offset int) (change.Key, error) {
	keyOnly := &change.Table{Name: t.Name, Schema: &change.Schema{}, Order: t.Order}
	for _, part := range orderOf(t) {
		keyOnly.Schema.Columns = append(keyOnly.Schema.Columns, *part.Column)
	}
	clauses, err := rangeClauses(keyOnly, r, backwards)
	if err != nil {
		return nil, err
	}
	return s.readUpTo(ctx, keyOnly, fmt.Sprintf("%s LIMIT 1 OFFSET %d", clauses, offset), change.ChunkLimit{Rows: 1}, change.NewBatch(keyOnly.Schema))
}

// midpoint halves the span of an integer key, which takes no scan.
func (s *Source) midpoint(ctx context.Context, t *change.Table, order []orderPart, r change.Range, chunkRows int) (key change.Key, err error) {
	where, err := rangeCondition(order, r)
	if err != nil {
		return nil, err
	}
	err = s.with(ctx, func(conn *wire.Conn) error {
		end := fmt.Sprintf("(SELECT %s FROM %s WHERE %s ORDER BY %[1]s", order[0].quoted, wire.QuoteTable(t.Name), where)
		row, err := conn.QueryRow("SELECT " + end + " LIMIT 1), " + end + " DESC LIMIT 1)")
		if err != nil {
			return err
		}
		low, found := new(big.Int).SetString(row[0], 10)
		high, foundToo := new(big.Int).SetString(row[1], 10)
		if !found || !foundToo {
			return nil
		}
		if half := high.Rsh(high.Sub(high, low), 1); half.Cmp(big.NewInt(int64(chunkRows))) >= 0 {
			key = change.Key{low.Add(low, half).Append(nil, 10)}
		}
		return nil
	})
	return key, err
}
