package sqldb

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// Write implements change.RowWriter.
func (s *Sink) Write(ctx context.Context, writes []change.Write) error {
	if err := s.ensureOpen(ctx); err != nil {
		return err
	}
	for _, w := range writes {
		write := s.writeKeyed
		if w.Copy.Layout.Keyless() {
			write = s.writeKeyless
		}
		err := s.vetFloats(w)
		if err == nil {
			err = write(ctx, w)
		}
		if err != nil {
			return sink.CopyError(w.Copy, err)
		}
	}
	return nil
}

// vetFloats finds those that only PostgreSQL can hold.
func (s *Sink) vetFloats(w change.Write) error {
	for i := range w.Copy.Layout.Fields {
		f, v := &w.Copy.Layout.Fields[i], &w.Batch.Columns[i]
		if s.holdsNaN || f.Type.Native == "" || f.Type.Kind != change.Float && f.Type.Kind != change.Double {
			continue
		}
		for row := range w.Batch.Len() {
			if n := f.Type.Float(v.Value(row)); math.IsNaN(n) || math.IsInf(n, 0) {
				return change.Unfit(f.ColumnID, f.Name, "NaN or an infinity")
			}
		}
	}
	return nil
}

// writeKeyed removes every row that the batch touches and then inserts the
// survivors. So rows may trade unique values, and no row ever displaces another.
func (s *Sink) writeKeyed(ctx context.Context, w change.Write) error {
	stale, survivors := collapse(w.Batch, w.Copy.Layout.KeyPositions())
	if custom := w.Copy.Layout.Custom; custom != nil && custom.Unindexed || custom == nil && !s.indexesKey(w.Copy.Layout) { // no insert would tell of a row that is there
		stale = append(stale, survivors...)
	}
	if err := s.deleteByKey(ctx, w, stale); err != nil {
		return err
	}
	err := s.insert(ctx, w, survivors)
	if !errors.Is(err, change.ErrTaken) {
		return err
	}
	// The stream had delivered a row before its chunk came, or a filtered TRUNCATE left it.
	return s.replace(ctx, w, survivors)
}

// replace finds the rows that it may leave out by halving.
func (s *Sink) replace(ctx context.Context, w change.Write, rows []int) error {
	if err := s.deleteByKey(ctx, w, rows); err != nil {
		return err
	}
	switch err := s.insert(ctx, w, rows); {
	case !w.Repeats || !errors.Is(err, change.ErrTaken):
		return err
	case len(rows) == 1:
		return nil
	}
	if err := s.deleteByKey(ctx, w, rows); err != nil {
		return err
	}
	if err := s.replace(ctx, w, rows[:len(rows)/2]); err != nil {
		return err
	}
	return s.replace(ctx, w, rows[len(rows)/2:])
}

// collapse returns a row for each key that the copy may hold already, and the last row of each key that survives.
func collapse(b *change.Batch, key []int) (stale, survivors []int) {
	distinct := !slices.ContainsFunc(b.Ops, func(op change.Op) bool { return op != change.Read })
	type history struct {
		last  int
		stale bool
	}
	keys := map[string]history{}
	superseded := make([]bool, b.Len())
	var spelt []byte
	for row := 0; row < b.Len() && !distinct; row++ {
		spelt = b.AppendKey(spelt[:0], row, key)
		h, seen := keys[string(spelt)]
		if seen {
			superseded[h.last] = true
		}
		if op := b.Ops[row]; !h.stale && (op == change.Delete || op == change.Update) {
			stale, h.stale = append(stale, row), true
		}
		h.last = row
		keys[string(spelt)] = h
	}
	for row, op := range b.Ops {
		if op != change.Delete && !superseded[row] {
			survivors = append(survivors, row)
		}
	}
	return stale, survivors
}

// writeKeyless nets the batch out, since equal rows are interchangeable.
func (s *Sink) writeKeyless(ctx context.Context, w change.Write) error {
	// A tally holds the inserts that no delete has met, or counts the deletes that met none.
	type tally struct {
		row, deleted int
		inserted     []int
	}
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
		if inserted = append(inserted, t.inserted...); t.deleted == 0 {
			continue
		}
		if removed, err := s.deleteEqual(ctx, w, t.row, t.deleted); err != nil {
			return err
		} else if removed != int64(t.deleted) && !w.Lenient {
			return sink.MissingRow()
		}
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

// list joins what spell makes of each item.
func list[T any](items []T, separator string, spell func(T) string) string {
	spelt := make([]string, len(items))
	for i, item := range items {
		spelt[i] = spell(item)
	}
	return strings.Join(spelt, separator)
}
