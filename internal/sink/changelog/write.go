package changelog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
	"github.com/tailrace-cdc/tailrace/internal/sink/events"
)

// A transaction is the records that await their Commit.
//
// One that would outlast the transport's limit is committed early, with the
// version that each stream has got to in the place of a checkpoint. A replay
// gives changes their old versions, so it leaves those out.
type transaction struct {
	timer   *time.Timer
	overdue atomic.Bool
	// indivisible means that it holds a snapshot's rows or a step, which a replay would not give alike.
	indivisible bool
	// failure ends the sink's use.
	failure error
}

// An encoder belongs to one copy.
type encoder struct {
	events.Encoder
	copy *change.Copy
}

func (s *Sink) fail(err error) { s.failure = cmp.Or(s.failure, err) }

func (s *Sink) beginTransaction() {
	limit := s.Guarantees().CommitWithin
	if s.timer != nil || limit == 0 {
		return
	}
	s.timer = time.AfterFunc(limit, func() {
		s.overdue.Store(true)
		s.mutex.Lock()
		defer s.mutex.Unlock()
		ctx, cancel := context.WithTimeout(s.life, max(time.Minute, 3*limit))
		defer cancel()
		s.commitIfOverdue(ctx)
	})
}

func (s *Sink) endTransaction() {
	if s.timer != nil {
		s.timer.Stop()
	}
	s.timer, s.indivisible = nil, false
	s.overdue.Store(false)
}

func (s *Sink) commitIfOverdue(ctx context.Context) {
	if !s.overdue.Load() || s.timer == nil || s.indivisible || s.failure != nil {
		return
	}
	for entry, stream := range s.streams {
		if stream.reached > stream.Ahead {
			stream.Ahead, s.unsaved[entry] = stream.reached, true
		}
	}
	s.fail(s.commit(ctx, nil))
}

// A cursor is how far a write has been appended.
type cursor struct {
	change.Write
	// rank is its place among the writes, which settles equal versions.
	rank, row int
	stream    *Stream
	encoder   *encoder
	// rows is the encoder, or a lookahead.
	rows events.Encoder
	// emit appends a record. Its error is also the sink's failure, unless only that record is refused.
	emit func(*events.Record) error
}

func (c *cursor) compare(other *cursor) int {
	return cmp.Or(cmp.Compare(c.Batch.Versions[c.row], other.Batch.Versions[other.row]), c.rank-other.rank)
}

// Write implements change.RowWriter. It merges the tables' rows into the source's order.
func (s *Sink) Write(ctx context.Context, writes []change.Write) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	var all, waiting []*cursor
	defer func() {
		for _, c := range all {
			c.rows.Report(s.config.Adjust)
		}
	}()
	wait := func(c *cursor) {
		if c.row == c.Batch.Len() {
			return
		}
		at, _ := slices.BinarySearchFunc(waiting, c, func(a, b *cursor) int { return b.compare(a) })
		waiting = slices.Insert(waiting, at, c)
	}
	for rank, w := range writes {
		c, err := s.open(ctx, w, rank)
		if s.fail(err); s.failure != nil {
			return s.failure
		}
		all = append(all, c)
		wait(c)
	}
	if len(all) > 0 {
		s.fail(s.lookAhead(slices.MaxFunc(all, func(a, b *cursor) int { return a.Batch.Bytes() - b.Batch.Bytes() })))
	}
	for len(waiting) > 0 && s.failure == nil {
		c := waiting[len(waiting)-1]
		waiting = waiting[:len(waiting)-1]
		for ; c.row < c.Batch.Len() && s.failure == nil && (len(waiting) == 0 || c.compare(waiting[len(waiting)-1]) < 0); c.row++ {
			s.appendRow(ctx, c)
		}
		wait(c)
	}
	if s.failure == nil {
		s.fail(s.Flush(ctx))
	}
	return s.failure
}

func (s *Sink) open(ctx context.Context, w change.Write, rank int) (*cursor, error) {
	entry := entryOf(w.Copy.Name)
	c := &cursor{Write: w, rank: rank, stream: s.streams[entry], encoder: s.encoders[entry]}
	if c.stream == nil || c.stream.CopyID != w.Copy.ID {
		return nil, change.Transient(&change.LostCopyError{Name: w.Copy.Name})
	}
	if c.encoder == nil || c.encoder.copy != w.Copy {
		format, err := s.format.Table(w.Copy)
		if err == nil {
			err = s.registerAll(ctx, c.stream, format)
		}
		if err != nil {
			return nil, sink.CopyError(w.Copy, err)
		}
		c.encoder = &encoder{Encoder: format, copy: w.Copy}
		s.encoders[entry] = c.encoder
	}
	c.rows = c.encoder
	c.emit = func(r *events.Record) error {
		err := s.send(ctx, c.stream, r)
		if err != nil && !errors.Is(err, ErrRefused) {
			s.fail(err)
		}
		return err
	}
	return c, nil
}

func (s *Sink) appendRow(ctx context.Context, c *cursor) {
	op, version := c.Batch.Ops[c.row], c.Batch.Versions[c.row]
	if op == change.Before {
		return
	}
	if s.beginTransaction(); s.current != nil && op != change.Read {
		s.fail(s.enter(ctx, c.Batch, c.row))
	}
	if op != change.Read && version <= c.stream.Ahead {
		if s.current != nil { // its transaction counts it all the same
			s.fail(c.encoder.Encode(c.Batch, c.row, func(*events.Record) error { return nil }))
		}
		return
	}
	if err := c.rows.Encode(c.Batch, c.row, c.emit); err != nil {
		s.fail(sink.CopyError(c.Copy, fmt.Errorf("the row %s: %w", keyOf(c.Write, c.row), err)))
	}
	if op == change.Read {
		s.indivisible = true
	} else {
		c.stream.reached = version
	}
	s.commitIfOverdue(ctx)
}

// ErrRefused marks the error of a Transport that takes no such record, whatever else it takes.
var ErrRefused = errors.New("its record is refused")

// keyOf spells a row's key for a message.
func keyOf(w change.Write, row int) string {
	text := ""
	for _, at := range w.Copy.Layout.KeyPositions() {
		f := &w.Copy.Layout.Fields[at]
		text += fmt.Sprintf(", %s = %.80q", f.Name, f.Type.AppendText(nil, w.Batch.Columns[at].Value(row)))
	}
	if text == "" {
		return "without a key"
	}
	return "with " + text[len(", "):]
}

// Commit implements change.RowWriter.
func (s *Sink) Commit(ctx context.Context, changed change.Entries) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.failure == nil {
		s.fail(cmp.Or(s.leave(ctx), s.beat(ctx)))
	}
	if s.failure == nil {
		s.fail(s.commit(ctx, changed))
	}
	return s.failure
}

func (s *Sink) commit(ctx context.Context, changed change.Entries) (err error) {
	defer s.endTransaction()
	entries := change.Entries{}
	maps.Copy(entries, changed)
	for entry := range s.unsaved {
		if entries[entry], err = s.streams[entry].encode(); err != nil {
			return err
		}
	}
	clear(s.unsaved)
	return s.Transport.Commit(ctx, entries)
}
