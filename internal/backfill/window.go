package backfill

import (
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/crash"
)

// A Window notes the keys that the stream changes while a chunk is being read.
// The stream has delivered the latest state of those rows, so the chunk's may be
// older. Every other row stood still, and the chunk's is as good as any.
type Window struct {
	key   []int
	omits func(change.Op) bool
	// noted gives each key's last row in kept, which only a folding window has.
	noted        map[string]int
	kept         *change.Batch
	bytes, limit int
	scratch      []byte
}

// NewWindow opens a window on a table whose key has these column positions. Changes
// that the copy omits are not noted, as the stream doesn't deliver them.
func NewWindow(key []int, omits func(change.Op) bool, limit int) *Window {
	return &Window{limit: limit, key: key, omits: omits, noted: map[string]int{}}
}

// NewFoldingWindow opens a window for changes that the stream withholds. It keeps their rows, in an empty batch.
func NewFoldingWindow(key []int, kept *change.Batch, limit int) *Window {
	return &Window{limit: limit, key: key, omits: func(op change.Op) bool { return op == change.Before }, noted: map[string]int{}, kept: kept}
}

// Note records the keys of a batch's rows, from one row on.
func (w *Window) Note(b *change.Batch, from int) {
	const entryOverhead = 48
	for row := from; row < b.Len() && !w.Overflowed(); row++ {
		if w.omits(b.Ops[row]) || crash.Disabled(crash.WindowKeys) {
			continue
		}
		w.scratch = b.AppendKey(w.scratch[:0], row, w.key)
		_, found := w.noted[string(w.scratch)]
		if w.kept != nil {
			w.noted[string(w.scratch)] = w.kept.Len()
			w.kept.AppendRows(b, row, row+1)
		} else if !found {
			w.noted[string(w.scratch)] = 0
		}
		if !found {
			w.bytes += len(w.scratch) + entryOverhead
		}
	}
	if w.kept != nil && w.kept.Bytes() > w.limit {
		w.bytes = w.kept.Bytes()
	}
	if w.Overflowed() {
		w.noted, w.kept = nil, nil
	}
}

// Overflowed reports whether too many keys changed, so that the chunk must be read again.
func (w *Window) Overflowed() bool { return w.bytes > w.limit }

// Emit appends the chunk's rows whose keys were not noted.
func (w *Window) Emit(chunk, into *change.Batch) {
	if len(w.noted) == 0 {
		into.AppendRows(chunk, 0, chunk.Len())
		return
	}
	into.AppendKept(chunk, func(row int) bool {
		w.scratch = chunk.AppendKey(w.scratch[:0], row, w.key)
		_, changed := w.noted[string(w.scratch)]
		return !changed
	})
}

// Folded appends, as rows read, the latest state of the kept rows that still exist and that within wants.
func (w *Window) Folded(into *change.Batch, within func(b *change.Batch, row int) bool) {
	if w.kept == nil {
		return
	}
	from := into.Len()
	into.AppendKept(w.kept, func(row int) bool {
		w.scratch = w.kept.AppendKey(w.scratch[:0], row, w.key)
		return w.noted[string(w.scratch)] == row && w.kept.Ops[row] != change.Delete && within(w.kept, row)
	})
	for row := from; row < into.Len(); row++ {
		into.Ops[row] = change.Read
	}
}
