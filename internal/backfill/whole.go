package backfill

import (
	"context"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/crash"
)

// A wholeState is how far a wholeRead is. In each, the table's changes are held back.
type wholeState uint8

const (
	opening   wholeState = iota // a snapshot is opened, and the stream catches up with its high watermark
	reading                     // the snapshot has its place among the changes, and is read a batch at a time
	replaying                   // its rows are buffered, and the changes after it may follow
)

// A wholeRead copies a table that can't be cut into chunks. It reads one snapshot
// at a known position, and holds the later changes back until that is done.
// Without a key, the position is known if no change to the table falls between the
// snapshot's watermarks. With one, such changes are folded in, as for a chunk.
type wholeRead struct {
	of      *Feed
	readers *Readers
	state   wholeState
	// low is the stream's position when the changes began to be held back. version is the sequence then, and that of the snapshot's rows.
	low     change.Position
	version uint64
	lock    bool

	snapshot change.Snapshot
	rows     *change.Batch
	more     bool

	changes *change.Batch
	spool   spool
	// While opening, the changes of a table with a key go to window, and transactions lists those of a table without.
	window       *Window
	transactions []transactionEnd
	// seen is the sequence up to which changes are in the snapshot.
	seen uint64
}

type transactionEnd struct {
	position change.Position
	sequence uint64
}

// wholeTries paces the attempts to find a quiet moment.
type wholeTries struct {
	count int
	next  time.Time
}

const (
	triesBeforeLock = 10
	maxTries        = 300
	maxTransactions = 50_000
)

func (rs *Readers) startWholeRead(f *Feed, now time.Time) bool {
	if f.whole != nil || now.Before(f.tries.next) {
		return false
	}
	c := rs.config
	w := &wholeRead{of: f, readers: rs, low: c.Stream.Position(), version: c.Sequence.Current(), lock: c.LockKeyless && f.tries.count >= triesBeforeLock,
		changes: f.emptyBatch(), spool: spool{runtime: c.Runtime, dir: c.SpillDir}}
	if len(f.Source.Key) > 0 {
		w.window = NewFoldingWindow(f.Source.Key, f.Plan.NewBatch(), c.Limits.WindowBytes)
	}
	f.whole, rs.feeds.wholeReads = w, append(rs.feeds.wholeReads, f)
	rs.queue.Start(f.ctx, w)
	return true
}

func (w *wholeRead) feed() *Feed { return w.of }
func (w *wholeRead) release()    {}

// Void implements Task.
func (w *wholeRead) Void() bool { return w.of.Retired() }

// Fetched implements Task.
func (w *wholeRead) Fetched() { w.of.Lock = LockWait{} }

// Fetch implements Task. Once the snapshot has its place, its rows need not wait for the stream.
func (w *wholeRead) Fetch(ctx context.Context) (waits bool, err error) {
	c := w.of.config
	if w.state == opening {
		if err = c.fence(ctx, w.low); err == nil {
			w.snapshot, err = c.Reader.OpenSnapshot(ctx, w.of.Source, w.lock)
		}
		return true, err
	}
	if w.more, err = w.snapshot.Read(w.rows, c.maxChunk().Bytes); err == nil {
		c.pace(ctx, w.rows)
	}
	return false, err
}

func (w *wholeRead) settle() Outcome {
	f, contents := w.of, &w.of.config.Buffer.contents
	switch {
	case w.state == opening && !w.place():
		return w.tryAgain()
	case w.state == opening:
		w.state, w.rows, w.more = reading, f.emptyBatch(), true
		if w.window != nil {
			f.gatherFolded(w.window, func(*change.Batch, int) bool { return true })
			contents.Chunk = true
		}
	default:
		f.gatherRead(w.rows, w.window, w.version)
		f.Table.Progress.Rows += int64(w.rows.Len())
		f.config.Tables.NoteProgress(f.Table)
		contents.Chunk = contents.Chunk || w.more
		w.rows.Truncate(0)
	}
	if w.more {
		w.readers.queue.Start(f.ctx, w)
		return Outcome{Ending: Emitted}
	}
	w.snapshot.Close()
	w.state, contents.LastChunk = replaying, true
	return Outcome{Ending: SnapshotEnd}
}

// holdBack keeps the changes just decoded within bounds.
func (w *wholeRead) holdBack() error {
	if w.state == opening && w.window != nil {
		w.window.Note(w.changes, 0)
		w.changes.Truncate(0)
		w.of.rowsBefore = 0
	}
	if w.changes.Bytes() < w.of.config.Limits.HeldBytes {
		return nil
	}
	w.of.rowsBefore = 0
	return w.spool.move(w.changes)
}

// noteTransaction follows the end of one that changed the table.
func (w *wholeRead) noteTransaction() {
	if c := w.of.config; w.state == opening && w.window == nil && len(w.transactions) <= maxTransactions {
		w.transactions = append(w.transactions, transactionEnd{c.Stream.Position(), c.Sequence.Current()})
	}
}

// place reports whether each change is known to be either in the snapshot or after it.
func (w *wholeRead) place() bool {
	low, high := w.snapshot.Watermarks()
	known := len(w.transactions) <= maxTransactions && (w.window == nil || !w.window.Overflowed())
	for _, end := range w.transactions {
		if low.Covers(end.position) {
			w.seen = end.sequence
		} else if high.Covers(end.position) {
			known = false
		}
	}
	w.transactions = nil
	return known
}

func (w *wholeRead) abandon() {
	if w.snapshot != nil {
		w.snapshot.Close()
	}
	w.readers.feeds.endWholeRead(w.of)
}

func (w *wholeRead) tryAgain() Outcome {
	w.abandon()
	if w.window != nil {
		return Outcome{Ending: StreamLags}
	}
	tries := &w.of.tries
	tries.count++
	tries.next = w.of.config.Runtime.Now().Add(time.Duration(tries.count) * time.Millisecond / 2)
	if tries.count == maxTries {
		return Outcome{Ending: NeverQuiet}
	}
	return Outcome{Ending: Discarded}
}

// Replay buffers the changes that a whole read has held back, and calls drain after each batch of them. They must not
// share a batch with the snapshot's rows, so the buffer must have been taken since SnapshotEnd. The table is then complete.
func (f *Feed) Replay(drain func() error) error {
	w := f.whole
	if f.Retired() || w.state != replaying {
		return nil
	}
	pass := func(held *change.Batch) error {
		if f.Retired() {
			return nil
		}
		f.gathering().AppendKept(held, func(row int) bool { return held.Versions[row] > w.seen || crash.Disabled(crash.SeenChanges) })
		f.config.Buffer.add(f, held.Bytes())
		return drain()
	}
	if err := w.spool.each(pass); err != nil && !f.Retired() {
		return err
	}
	return pass(w.changes)
}
