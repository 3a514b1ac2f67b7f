package backfill

import (
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// Progress is how far a table's backfill has come. Its size follows the number
// of readers, not of rows.
type Progress struct {
	// Left holds the ranges that are not yet in the sink. They never overlap.
	Left []*Span `json:"left,omitempty"`
	Rows int64   `json:"rows"`
	// Estimate is about how many rows there are in all.
	Estimate int64 `json:"estimate"`
	// Whole means that the table is read in one piece although it has a key.
	Whole bool `json:"whole,omitempty"`
	// ByCopiedKey means that the ranges follow Table.Source. Without it they follow the source's own key, even an excluded one.
	ByCopiedKey bool `json:"by_copied_key,omitempty"`
}

// A Span is a range that is left to copy.
type Span struct {
	change.Range
	// Busy means that a reader has it.
	Busy bool `json:"-"`
	// Narrow means that it is too small to be worth splitting.
	Narrow bool `json:"-"`
}

// IsTail reports whether the span is the open end of a table that has been begun.
func (s *Span) IsTail() bool { return s.After != nil && s.Through == nil }

// Free returns a span that no reader has, or nil. The tail goes first, as it grows with the table.
func (p *Progress) Free() *Span {
	if last := len(p.Left) - 1; last >= 0 && p.Left[last].IsTail() && !p.Left[last].Busy {
		return p.Left[last]
	}
	if at := slices.IndexFunc(p.Left, func(s *Span) bool { return !s.Busy }); at >= 0 {
		return p.Left[at]
	}
	return nil
}

// Awaits reports whether a row lies in a range that is left.
func (p *Progress) Awaits(order change.Ordering, b *change.Batch, row int) bool {
	return slices.ContainsFunc(p.Left, func(s *Span) bool { return s.Holds(order, b, row) })
}

// Cut ends a span at a key within it, and returns the rest as a free span of its own.
func (r *Registry) Cut(t *Table, span *Span, at change.Key) (rest *Span) {
	rest = &Span{Range: change.Range{After: at, Through: span.Through}, Narrow: span.Narrow}
	span.Through = at
	t.Progress.Left = slices.Insert(t.Progress.Left, slices.Index(t.Progress.Left, span)+1, rest)
	r.progressed[t] = true
	return rest
}

// Copied records rows of a table's history as handed to the sink, and with them a span, if one is given.
func (r *Registry) Copied(t *Table, span *Span, rows int) {
	t.Progress.Left = slices.DeleteFunc(t.Progress.Left, func(s *Span) bool { return s == span })
	t.Progress.Rows += int64(rows)
	r.progressed[t] = true
}
