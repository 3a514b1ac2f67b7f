package backfill

import (
	"context"
	"errors"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/crash"
)

// A wholeState is how far a wholeRead is. In each, the table's changes are held back.
type wholeState uint8

const (
	opening   wholeState = iota // a snapshot is opened, and the stream catches up with its high watermark
	reopening                   // the same for a later snapshot, in which a recount may count some values
	counting                    // that one is scanned
	reading                     // the first snapshot has its place among the changes, and is read a batch at a time
	replaying                   // its rows are buffered, and the changes after it may follow
)

// A wholeRead copies a table that can't be cut into chunks. It reads one snapshot at a known position, and
// holds the later changes back until that is done. The changes between the snapshot's watermarks may or may
// not be in it. With a key they are folded in, as for a chunk. Without one, a recount settles their values.
type wholeRead struct {
	of      *Feed
	readers *Readers
	state   wholeState
	// version is the sequence when the changes began to be held back, and that of the snapshot's rows.
	version uint64

	// first is the snapshot that is copied, and later the one that a recount has open.
	first, later openedSnapshot
	rows         *change.Batch
	more         bool

	changes *change.Batch
	spool   spool
	// While opening, the changes of a table with a key go to window.
	window *Window
	// seen is the sequence up to which changes are in the rows that are read.
	seen uint64

	// recount is nil unless values are being counted. The later snapshot gives counts for those in countable.
	recount   *recount
	countable []int
	counts    []int64
}

// An openedSnapshot finds a snapshot's place among a table's transactions.
type openedSnapshot struct {
	// Snapshot is nil until a worker has opened it.
	change.Snapshot
	// after is the stream's position before that, and lock says how it is opened.
	after change.Position
	lock  bool
	// transactions holds the table's since then, and uncertain, once placed, those that it may or may not hold.
	transactions []transactionEnd
	uncertain    versionRange
}

type transactionEnd struct {
	position change.Position
	sequence uint64
}

// place reports whether all of the table's transactions were noted. The stream must have reached the high watermark.
func (s *openedSnapshot) place() (known bool) {
	low, high := s.Watermarks()
	for _, end := range s.transactions {
		if low.Covers(end.position) {
			s.uncertain = versionRange{end.sequence, end.sequence}
		} else if high.Covers(end.position) {
			s.uncertain.through = end.sequence
		}
	}
	known, s.transactions = len(s.transactions) <= maxTransactions, nil
	return known
}

func (s *openedSnapshot) close() {
	if s.Snapshot != nil {
		s.Close()
		s.Snapshot = nil
	}
}

// wholeTries counts the snapshots that were of no use, and paces the next.
type wholeTries struct {
	count int
	// since is when the first was given up.
	since, next time.Time
}

const (
	// A recount takes further scans of the table, so a quiet moment is tried for first.
	triesBeforeRecount = 3
	triesBeforeLock    = 10
	maxTries           = 300
	maxTransactions    = 50_000
)

func (rs *Readers) startWholeRead(f *Feed, now time.Time) bool {
	if f.whole != nil || now.Before(f.tries.next) {
		return false
	}
	c := rs.config
	w := &wholeRead{of: f, readers: rs, version: c.Sequence.Current(), changes: f.emptyBatch(), rows: f.emptyBatch(), spool: spool{runtime: c.Runtime, dir: c.SpillDir}}
	if w.first = w.nextSnapshot(); len(f.Source.Key) > 0 {
		w.window = NewFoldingWindow(f.Source.Key, f.Plan.NewBatch(), c.Limits.WindowBytes)
	}
	f.whole, rs.feeds.wholeReads = w, append(rs.feeds.wholeReads, f)
	rs.queue.Start(f.ctx, w)
	return true
}

func (w *wholeRead) nextSnapshot() openedSnapshot {
	c := w.of.config
	return openedSnapshot{after: c.Stream.Position(), lock: c.LockKeyless && w.of.tries.count >= triesBeforeLock,
		uncertain: versionRange{c.Sequence.Current(), c.Sequence.Current()}}
}

func (w *wholeRead) feed() *Feed { return w.of }
func (w *wholeRead) release()    {}

// Void implements Task.
func (w *wholeRead) Void() bool { return w.of.Retired() }

// Fetched implements Task.
func (w *wholeRead) Fetched() { w.of.Lock = LockWait{} }

// Fetch implements Task. Once a snapshot has its place, its rows need not wait for the stream.
func (w *wholeRead) Fetch(ctx context.Context) (waits bool, err error) {
	switch c := w.of.config; w.state {
	case opening:
		return true, w.open(ctx, &w.first)
	case reopening:
		c.Runtime.Wait(ctx, w.of.tries.next.Sub(c.Runtime.Now()))
		return true, w.open(ctx, &w.later)
	case counting:
		for w.more = true; w.more && err == nil; w.rows.Truncate(0) {
			if err = w.readOn(ctx, w.later.Snapshot); err == nil {
				w.recount.tally(w.rows, w.counts)
			}
		}
		return false, err
	default:
		return false, w.readOn(ctx, w.first.Snapshot)
	}
}

func (w *wholeRead) open(ctx context.Context, s *openedSnapshot) (err error) {
	if err = w.of.config.fence(ctx, s.after); err == nil {
		s.Snapshot, err = w.of.config.Reader.OpenSnapshot(ctx, w.of.Source, s.lock)
	}
	return err
}

func (w *wholeRead) readOn(ctx context.Context, from change.Snapshot) (err error) {
	if w.more, err = from.Read(w.rows, w.of.config.maxChunk().Bytes); err == nil {
		w.of.config.pace(ctx, w.rows)
	}
	return err
}

func (w *wholeRead) settle() Outcome {
	switch w.state {
	case opening:
		return w.settleFirst()
	case reopening:
		return w.settleLater()
	case counting:
		return w.settleCounts()
	default:
		return w.emit()
	}
}

// enter has a worker fetch what a state needs.
func (w *wholeRead) enter(state wholeState) Outcome {
	if w.state = state; state == reopening {
		w.later = w.nextSnapshot()
	}
	w.readers.queue.Start(w.of.ctx, w)
	return Outcome{Ending: Emitted}
}

func (w *wholeRead) settleFirst() Outcome {
	f := w.of
	if w.window != nil {
		if w.window.Overflowed() {
			w.abandon()
			return Outcome{Ending: StreamLags}
		}
		f.gatherFolded(w.window, func(*change.Batch, int) bool { return true })
		f.config.Buffer.contents.Chunk = true
		return w.enter(reading)
	}
	known := w.first.place()
	switch w.seen = w.first.uncertain.through; {
	case known && w.first.uncertain.after == w.seen:
		return w.enter(reading)
	case !known || f.tries.count < triesBeforeRecount:
		return w.startOver()
	}
	switch err := w.beginRecount(); {
	case errors.Is(err, errTooManyValues):
		return w.startOver()
	case err != nil:
		return Outcome{Ending: Failed, Err: err}
	default:
		f.config.Logger.Info("table is busy and has no key, so the rows that were changing are counted in later snapshots",
			"table", f.Table.Name.String(), "values", w.recount.left)
		return w.enter(reopening)
	}
}

var errTooManyValues = errors.New("too many values changed between a snapshot's watermarks")

// beginRecount goes through the changes so far, which come in the order of their versions.
func (w *wholeRead) beginRecount() error {
	w.recount = newRecount(w.of.Source.Schema)
	take := func(held *change.Batch) error {
		if !w.recount.add(held, w.first.uncertain, w.of.config.Limits.WindowBytes) {
			return errTooManyValues
		}
		w.recount.note(held, 0, w.seen)
		return nil
	}
	if err := w.spool.each(take); err != nil {
		return err
	}
	return take(w.changes)
}

func (w *wholeRead) settleLater() Outcome {
	if !w.later.place() || w.recount.overflowed() {
		return w.startOver()
	}
	if w.countable = w.recount.countable(w.later.uncertain); w.countable != nil {
		w.counts = make([]int64, len(w.recount.values))
		return w.enter(counting)
	}
	if w.later.close(); !w.countTry() {
		w.abandon()
		return Outcome{Ending: NeverQuiet}
	}
	return w.enter(reopening)
}

func (w *wholeRead) settleCounts() Outcome {
	w.later.close()
	switch r := w.recount; {
	case !r.settle(w.countable, w.counts, w.later.uncertain.after):
		return w.startOver()
	case r.left > 0:
		return w.enter(reopening)
	default:
		w.first.Snapshot, w.recount = &recountedSnapshot{Snapshot: w.first.Snapshot, recount: r, read: change.NewBatch(w.of.Source.Schema)}, nil
		return w.enter(reading)
	}
}

func (w *wholeRead) emit() Outcome {
	f, contents := w.of, &w.of.config.Buffer.contents
	f.gatherRead(w.rows, w.window, w.version)
	f.Table.Progress.Rows += int64(w.rows.Len())
	f.config.Tables.NoteProgress(f.Table)
	w.rows.Truncate(0)
	if w.more {
		contents.Chunk = true
		return w.enter(reading)
	}
	w.first.close()
	w.state, contents.LastChunk = replaying, true
	return Outcome{Ending: SnapshotEnd}
}

// holdBack keeps the changes just decoded, from one row on, within bounds.
func (w *wholeRead) holdBack(from int) error {
	if w.recount != nil {
		w.recount.note(w.changes, from, w.seen)
	}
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
	c, s := w.of.config, &w.first
	if w.state == reopening {
		s = &w.later
	}
	if w.state <= reopening && w.window == nil && len(s.transactions) <= maxTransactions {
		s.transactions = append(s.transactions, transactionEnd{c.Stream.Position(), c.Sequence.Current()})
	}
}

func (w *wholeRead) abandon() {
	w.first.close()
	w.later.close()
	w.readers.feeds.endWholeRead(w.of)
}

// countTry counts a snapshot that was of no use, and reports whether another may be tried.
func (w *wholeRead) countTry() bool {
	tries := &w.of.tries
	if tries.count++; tries.since.IsZero() {
		tries.since = w.of.config.Runtime.Now()
	}
	tries.next = w.of.config.Runtime.Now().Add(time.Duration(tries.count) * time.Millisecond / 2)
	return tries.count < maxTries
}

func (w *wholeRead) startOver() Outcome {
	if w.abandon(); !w.countTry() {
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
