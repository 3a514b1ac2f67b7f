package catalog

import (
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// Progress is how far a table's backfill has come. Its size follows the number
// of readers, not of rows.
type Progress struct {
	// Left holds the ranges that are not yet in the sink. They never overlap.
	Left []*Span
	Rows int64
	// Estimate is about how many rows there are in all.
	Estimate int64
	// Whole means that the table is read in one piece although it has a key.
	Whole bool
	// ByCopiedKey means that the ranges follow Table.Source. Without it they follow the source's own key, even an excluded one.
	ByCopiedKey bool
}

// A Span is a range that is left to copy.
type Span struct {
	change.Range
	// Busy means that a reader has it.
	Busy bool
	// Narrow means that it is too small to be worth splitting.
	Narrow bool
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

// Cut ends a span at a key within it, and returns the rest as a free span of its own.
func (p *Progress) Cut(span *Span, at change.Key) (rest *Span) {
	rest = &Span{Range: change.Range{After: at, Through: span.Through}, Narrow: span.Narrow}
	span.Through = at
	p.Left = slices.Insert(p.Left, slices.Index(p.Left, span)+1, rest)
	return rest
}

// Remove takes out a span whose rows have been handed on.
func (p *Progress) Remove(span *Span) {
	p.Left = slices.DeleteFunc(p.Left, func(s *Span) bool { return s == span })
}

// NoteProgress has the next checkpoint store a table's Progress.
func (ts *Tables) NoteProgress(t *Table) {
	ts.progressed[t] = true
}
