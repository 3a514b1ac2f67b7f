package merge

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// led returns a member's rows in the layout that withMember gives.
func (s *sink) led(member string, b *change.Batch) *change.Batch {
	label := memberField.Constant(&change.Literal{Text: []byte(s.label(member))}, b.Len())
	return &change.Batch{Ops: b.Ops, Versions: b.Versions, Columns: slices.Insert(slices.Clip(b.Columns), 0, label)}
}

// widened returns rows that are led by their member in a merged table's layout.
func widened(b *change.Batch, from, to *change.Layout) *change.Batch {
	return b.Widened(from, to, func(f *change.Field) int { return from.Find(f.Name) })
}

// Write implements change.RowWriter. The members of a table share one write, as each may cost the sink a part or a round trip.
func (s *sink) Write(ctx context.Context, writes []change.Write) error {
	if !slices.ContainsFunc(writes, func(w change.Write) bool { return w.Copy.Name.Member != "" }) {
		return s.Sink.Write(ctx, writes)
	}
	clear(s.highest)
	var inner []change.Write
	open, places := map[*table]*change.Batch{}, map[*table]int{}
	for _, w := range writes {
		c := w.Copy
		if c.Name.Member == "" {
			inner = append(inner, w)
			continue
		}
		if w.Copy, w.Batch = s.withName(c), s.led(c.Name.Member, w.Batch); !s.isPart(c.Name) {
			inner = append(inner, w)
			continue
		}
		t := s.tableOf(c.Name)
		if t.memberOf(c) == nil {
			return change.Transient(&change.LostCopyError{Name: c.Name})
		}
		w.Copy, w.Batch = new(t.Copy), widened(w.Batch, w.Copy.Layout, t.Copy.Layout)
		switch _, apart := s.opener.apart.Load(t.Name); {
		case apart || w.Repeats || c.Layout.Keyless():
			w.Copy.ID, w.Ahead = c.ID, false
			inner, s.wroteApart = append(inner, w), s.wroteApart || apart
			delete(open, t)
			continue
		case open[t] == nil:
			open[t], s.joined[t.Copy.ID], places[t] = t.batch(), t, len(inner)
			inner = append(inner, change.Write{Copy: w.Copy, Batch: open[t], Ahead: true})
		}
		inner[places[t]].Ahead = inner[places[t]].Ahead && w.Ahead
		open[t].AppendRows(w.Batch, 0, w.Batch.Len())
	}
	err := s.blame(s.Sink.Write(ctx, inner), writes)
	for t, b := range open {
		t.spare.Put(b)
	}
	return err
}

// batch returns an empty one in the table's layout.
func (t *table) batch() *change.Batch {
	if b, recycled := t.spare.Get().(*change.Batch); recycled {
		b.Truncate(0)
		return b
	}
	return t.Copy.Layout.NewBatch()
}

// withName is own for a copy that is written to again and again.
func (s *sink) withName(c *change.Copy) *change.Copy {
	if s.named[c] == nil {
		s.named[c] = s.own(c)
	}
	return s.named[c]
}

// blame makes the sink's refusal of a merged table's rows that of one member. If several have shared the write, that takes another try.
func (s *sink) blame(err error, writes []change.Write) error {
	refusal, isRefusal := errors.AsType[*change.CopyError](err)
	if !isRefusal {
		return err
	}
	if t := s.joined[refusal.CopyID]; t != nil {
		s.opener.apart.Store(t.Name, true)
		return change.Transient(fmt.Errorf("%s refuses a row, so its members are written one by one to find whose: %s", t.Copy.Name, err.Error()))
	}
	at := slices.IndexFunc(writes, func(w change.Write) bool { return w.Copy.ID == refusal.CopyID && s.isPart(w.Copy.Name) })
	if at < 0 {
		return err
	}
	member := writes[at].Copy
	if unfit, is := errors.AsType[*change.RecopyError](err); is && unfit.Verbatim != 0 {
		merged := s.tableOf(member.Name).Copy.Layout
		for _, f := range member.Layout.Fields {
			if merged.Fields[merged.Find(f.Name)].ColumnID == unfit.Verbatim {
				unfit.Verbatim = f.ColumnID
				break
			}
		}
	}
	return &change.CopyError{CopyID: refusal.CopyID, Err: fmt.Errorf("member %s: %w", member.Name.Member, refusal.Err)}
}

// Commit implements change.RowWriter.
func (s *sink) Commit(ctx context.Context, changed change.Entries) error {
	err := s.blame(s.commit(ctx, changed), nil)
	if err == nil && s.wroteApart {
		s.wroteApart = false
		s.opener.apart.Clear()
	}
	clear(s.joined)
	return err
}
