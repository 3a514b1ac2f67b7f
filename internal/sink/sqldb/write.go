package sqldb

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/crash"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// bulkRows is how many rows pay for the round trip that finds out whether a faster way is safe.
var bulkRows = crash.BulkRows(256)

// A replacer writes rows over those with their keys. Triggers and defaults see a delete and an insert.
type replacer interface {
	// hasOnlyKey reports whether the key is a table's one unique index. Any other could have a row displace one that must stay.
	hasOnlyKey(ctx context.Context, c *change.Copy) (bool, error)
	overwrite(ctx context.Context, w change.Write, rows []int) error
}

// isOnlyKey takes the unique indexes as rows of index and column.
func isOnlyKey(parts [][]string, key []string) bool {
	return len(parts) == len(key) && !slices.ContainsFunc(parts, func(part []string) bool {
		return part[0] != parts[0][0] || !slices.ContainsFunc(key, func(name string) bool { return strings.EqualFold(name, part[1]) })
	})
}

// Write implements change.RowWriter.
func (s *Sink) Write(ctx context.Context, writes []change.Write) error {
	for _, w := range writes {
		if err := s.vetFloats(w); err != nil {
			return sink.CopyError(w.Copy, err)
		}
	}
	writes, err := s.writeAhead(ctx, writes)
	for i := 0; i < len(writes) && err == nil; i++ {
		w := writes[i]
		done := s.workOn(w.Copy.Name)
		err = s.ensureOpen(ctx)
		if done(); err != nil {
			break
		} else if w.Copy.Layout.Keyless() {
			err = sink.CopyError(w.Copy, s.writeKeyless(ctx, w))
		} else {
			err = sink.CopyError(w.Copy, s.writeKeyed(ctx, collapse(w)))
		}
	}
	return err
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

// A netChange is what a write does to each key, as the last row with that key, in the batch's order.
type netChange struct {
	change.Write
	// gone holds the keys that end deleted, survivors the others, and stale those of the survivors that the copy is known to hold.
	gone, survivors, stale []int
}

func collapse(w change.Write) netChange {
	b, net := w.Batch, netChange{Write: w, survivors: make([]int, 0, w.Batch.Len())}
	const superseded, held = 1, 2
	marks := make([]byte, b.Len())
	if slices.ContainsFunc(b.Ops, func(op change.Op) bool { return op != change.Read }) {
		// The keys share one string, so that none costs an allocation.
		key, spelt, ends := w.Copy.Layout.KeyPositions(), []byte{}, make([]int, b.Len()+1)
		for row := range b.Ops {
			spelt = b.AppendKey(spelt, row, key)
			ends[row+1] = len(spelt)
		}
		keys, last := string(spelt), make(map[string]int32, b.Len())
		for row, op := range b.Ops {
			if earlier, seen := last[keys[ends[row]:ends[row+1]]]; seen {
				marks[row], marks[earlier] = marks[earlier], superseded
			}
			if last[keys[ends[row]:ends[row+1]]] = int32(row); op == change.Delete || op == change.Update {
				marks[row] = held
			}
		}
	}
	for row, op := range b.Ops {
		switch {
		case marks[row] == superseded:
		case op == change.Delete:
			net.gone = append(net.gone, row)
		case marks[row] == held:
			net.stale, net.survivors = append(net.stale, row), append(net.survivors, row)
		default:
			net.survivors = append(net.survivors, row)
		}
	}
	return net
}

// writeKeyed removes every row that the batch touches and then inserts the
// survivors. So rows may trade unique values, and no row ever displaces another.
func (s *Sink) writeKeyed(ctx context.Context, net netChange) error {
	w, layout := net.Write, net.Copy.Layout
	defer s.workOn(w.Copy.Name)()
	if s.replacer != nil && len(net.survivors) >= bulkRows && layout.DeclaredKey == nil {
		if safe, err := s.replacer.hasOnlyKey(ctx, w.Copy); err != nil {
			return err
		} else if safe {
			if err := s.deleteByKey(ctx, w, net.gone); err != nil {
				return err
			}
			return s.replacer.overwrite(ctx, w, net.survivors)
		}
	}
	// No insert would tell of a row that is there in a table without an index. One that has just told is likely to again.
	if layout.Custom != nil && layout.Custom.Unindexed || layout.Custom == nil && !s.indexesKey(layout) || s.collided[w.Copy.ID] {
		net.stale = net.survivors
		delete(s.collided, w.Copy.ID)
	}
	if err := s.deleteByKey(ctx, w, slices.Concat(net.gone, net.stale)); err != nil {
		return err
	}
	err := s.insertAll(ctx, w, net.survivors)
	if errors.Is(err, change.ErrTaken) {
		return s.replace(ctx, w, net.survivors)
	}
	return err
}

// insertAll gives a piece of the rows a second try if some of its keys are taken. That happens
// where the stream has delivered a row before its chunk came, or a filtered TRUNCATE has left it.
func (s *Sink) insertAll(ctx context.Context, w change.Write, rows []int) error {
	const pieceRows = 32 << 10
	for piece := range slices.Chunk(rows, pieceRows) {
		err := s.insert(ctx, w, piece)
		// Two rows may share a declared key, which only one insert of both shows.
		if errors.Is(err, change.ErrTaken) && w.Copy.Layout.DeclaredKey == nil {
			s.collided[w.Copy.ID] = true
			if err = s.deleteByKey(ctx, w, piece); err == nil {
				err = s.insert(ctx, w, piece)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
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

// list joins what spell makes of each item.
func list[T any](items []T, separator string, spell func(T) string) string {
	spelt := make([]string, len(items))
	for i, item := range items {
		spelt[i] = spell(item)
	}
	return strings.Join(spelt, separator)
}
