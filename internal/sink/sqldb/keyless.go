package sqldb

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// A tally holds the inserts of one value that no delete has met, or counts the deletes that met none.
type tally struct {
	row, deleted int
	inserted     []int
}

// writeKeyless nets the batch out, since equal rows are interchangeable.
func (s *Sink) writeKeyless(ctx context.Context, w change.Write) error {
	defer s.workOn(w.Copy.Name)()
	var tallies []*tally
	byValue, identity := map[string]*tally{}, w.Copy.Layout.IdentityPositions()
	var spelt []byte
	for row, op := range w.Batch.Ops {
		spelt = w.Batch.AppendKey(spelt[:0], row, identity)
		t := byValue[string(spelt)]
		if t == nil {
			t = &tally{row: row}
			byValue[string(spelt)], tallies = t, append(tallies, t)
		}
		switch {
		case op != change.Delete:
			t.inserted = append(t.inserted, row)
		case len(t.inserted) > 0:
			t.inserted = t.inserted[1:]
		default:
			t.deleted++
		}
	}
	var inserted []int
	for _, t := range tallies {
		inserted = append(inserted, t.inserted...)
	}
	if err := s.deleteValues(ctx, w, slices.DeleteFunc(tallies, func(t *tally) bool { return t.deleted == 0 })); err != nil {
		return err
	}
	if slices.Sort(inserted); !w.Repeats {
		return s.insert(ctx, w, inserted)
	}
	for row := range slices.Chunk(inserted, 1) { // without a key, half an insert can't be taken back
		if err := s.insert(ctx, w, row); err != nil && !errors.Is(err, change.ErrTaken) {
			return err
		}
	}
	return nil
}

// deleteValues has many values share a scan of the table, as long as their statement stays small.
func (s *Sink) deleteValues(ctx context.Context, w change.Write, tallies []*tally) error {
	const fewestShared, mostValues, mostColumns, mostBytes = 4, 8000, 200, 128 << 10
	identity := w.Copy.Layout.IdentityPositions()
	for len(tallies) > 0 {
		count, size := 0, 0
		for ; count < len(tallies) && count*len(identity) < mostValues; count++ {
			if size += len(w.Batch.AppendKey(nil, tallies[count].row, identity)); size > mostBytes {
				break
			}
		}
		single := tallies[:max(count, 1)]
		if tallies = tallies[len(single):]; count >= min(fewestShared, bulkRows) && len(identity) <= mostColumns {
			var err error
			if single, err = s.deleteTogether(ctx, w, single); err != nil {
				return err
			}
		}
		for _, t := range single {
			if removed, err := s.deleteEqual(ctx, w, t.row, t.deleted); err != nil {
				return err
			} else if removed != int64(t.deleted) && !w.Lenient {
				return sink.MissingRow()
			}
		}
	}
	return nil
}

// deleteTogether counts some values in one scan, and deletes in another those of which no row is to stay. It returns the others.
func (s *Sink) deleteTogether(ctx context.Context, w change.Write, tallies []*tally) (left []*tally, err error) {
	table := s.quoteTable(w.Copy.Name)
	which, arguments := s.numbering(w, tallies)
	near, more := s.narrowing(w, tallies)
	rows, err := s.session.query(ctx, "SELECT "+which+", COUNT(*) FROM "+table+" WHERE "+near+" GROUP BY 1", append(arguments, more...)...)
	if err != nil {
		return nil, err
	}
	counts := map[string]string{}
	for _, row := range rows {
		counts[row[0]] = row[1]
	}
	var whole []*tally
	for i, t := range tallies {
		if counts[strconv.Itoa(i)] == strconv.Itoa(t.deleted) {
			whole = append(whole, t)
		} else {
			left = append(left, t)
		}
	}
	if len(whole) == 0 {
		return left, nil
	}
	which, more = s.numbering(w, whole)
	near, arguments = s.narrowing(w, whole)
	return left, s.session.exec(ctx, "DELETE FROM "+table+" WHERE "+near+" AND "+which+" IS NOT NULL", append(arguments, more...)...)
}

// numbering returns an expression for the place among some values that a row has, which is NULL for any other row.
func (s *Sink) numbering(w change.Write, tallies []*tally) (_ string, arguments []any) {
	var text strings.Builder
	for i, t := range tallies {
		fmt.Fprintf(&text, " WHEN %s THEN %d", list(w.Copy.Layout.IdentityPositions(), " AND ", func(at int) string {
			condition, more := s.exactMatch(&w.Copy.Layout.Fields[at], &w.Batch.Columns[at], t.row)
			arguments = append(arguments, more...)
			return condition
		}), i)
	}
	return "CASE" + text.String() + " END", arguments
}

// narrowing returns a cheap condition that each row with one of the values meets. It is on the column in which they differ most.
func (s *Sink) narrowing(w change.Write, tallies []*tally) (_ string, arguments []any) {
	layout, best, bestRows := w.Copy.Layout, 0, []int{}
	for _, at := range layout.IdentityPositions() {
		f, v := &layout.Fields[at], &w.Batch.Columns[at]
		isPlain := slices.Contains([]change.Kind{change.Int, change.Decimal, change.Date, change.DateTime, change.Timestamp}, f.Type.Kind) ||
			f.Type.Kind == change.Text && f.Type.Native == ""
		if !isPlain || f.Boolean || slices.ContainsFunc(tallies, func(t *tally) bool { return v.IsNull(t.row) }) {
			continue
		}
		seen, rows := map[string]bool{}, []int{}
		for _, t := range tallies {
			if !seen[string(v.Value(t.row))] {
				seen[string(v.Value(t.row))], rows = true, append(rows, t.row)
			}
		}
		if len(rows) > len(bestRows) {
			best, bestRows = at, rows
		}
	}
	if len(bestRows) == 0 {
		return "1 = 1", nil
	}
	f := &layout.Fields[best]
	return s.quoteColumn(f.Name) + " IN (" + list(bestRows, ", ", func(row int) string {
		condition, more := s.keyEquals(f, w.Batch.Columns[best].Value(row))
		arguments = append(arguments, more...)
		return strings.TrimPrefix(condition, s.quoteColumn(f.Name)+" = ")
	}) + ")", arguments
}
