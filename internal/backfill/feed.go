package backfill

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/tailrace-cdc/tailrace/internal/catalog"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/transform"
)

// A Feed takes one revision of a table to the buffer: its changes, and the rows that are read for it.
// The next revision retires it, which voids its reads. Rows that it has gathered still go to the copy
// that they were meant for.
type Feed struct {
	Table *catalog.Table
	// Source, Plan and Copy are nil unless the table is followed.
	Source *change.Table
	Plan   *transform.Plan
	Copy   *change.Copy
	Lock   LockWait

	config   *Config
	revision uint64
	// ctx ends soon after the feed retires.
	ctx    context.Context
	cancel context.CancelFunc

	// gathered holds rows for the sink. delivered recycles such batches, and scratch all others, which stay far smaller.
	gathered  *change.Batch
	delivered sync.Pool
	scratch   *sync.Pool
	buffered  bool
	// rowsBefore is how many rows were there when the transaction with this number first changed the table.
	transaction uint64
	rowsBefore  int

	windows    []*Window
	comparison *Comparison
	// orderer is set while changes that precede their chunks are withheld.
	orderer   change.Orderer
	unjudged  *unjudged
	chunkRows int
	whole     *wholeRead
	tries     wholeTries
}

// Retired reports whether the table has changed since the feed was made, or the pipeline is ending.
func (f *Feed) Retired() bool { return f.revision != f.Table.Revision() || f.ctx.Err() != nil }

// Taken is what one event added to a feed.
type Taken struct {
	Rows, Bytes int
	batch       *change.Batch
}

// Follows reports whether the table's changes are wanted now. Those before a whole read begins are in its snapshot.
func (f *Feed) Follows() bool {
	return f.whole != nil || f.Source != nil && !f.Table.ReadsWhole()
}

// Decode takes in the stream's current event, which belongs to the transaction with this number. Route must follow.
func (f *Feed) Decode(ctx context.Context, e *change.Event, transaction uint64) (Taken, error) {
	batch := f.receiving()
	rows, bytes, sequence := batch.Len(), batch.Bytes(), f.config.Sequence.Current()
	if f.transaction != transaction {
		f.transaction, f.rowsBefore = transaction, rows
	}
	if err := f.config.Stream.Decode(ctx, f.Source, sequence, batch); err != nil {
		batch.Truncate(rows)
		return Taken{}, err
	}
	f.Plan.Stamp(batch, e.Origin, sequence)
	return Taken{Rows: batch.Len() - rows, Bytes: batch.Bytes() - bytes, batch: batch}, nil
}

func (f *Feed) receiving() *change.Batch {
	if f.whole != nil {
		return f.whole.changes
	}
	return f.gathering()
}

// Abandon follows a Decode that has failed for good, so that the copy doesn't show half of the transaction.
func (f *Feed) Abandon() {
	batch := f.receiving()
	batch.Truncate(min(f.rowsBefore, batch.Len()))
}

// Route shows decoded changes to the reads that are under way, and buffers those that need not wait for one.
func (f *Feed) Route(taken Taken) error {
	from, bytes := taken.batch.Len()-taken.Rows, taken.Bytes
	switch {
	case f.whole != nil:
		return f.whole.holdBack(from)
	case f.orderer != nil:
		f.awaitJudgement(from)
	default:
		for _, window := range f.windows {
			window.Note(taken.batch, from)
		}
		if f.comparison != nil {
			f.comparison.note(taken.batch, from)
		}
	}
	f.config.Buffer.add(f, bytes)
	return nil
}

func (f *Feed) emptyBatch() *change.Batch { return f.recycled(f.scratch) }

func (f *Feed) recycled(pool *sync.Pool) *change.Batch {
	if b, ok := pool.Get().(*change.Batch); ok {
		b.Truncate(0)
		return b
	}
	return f.Plan.NewBatch()
}

func (f *Feed) gathering() *change.Batch {
	if f.gathered == nil {
		f.gathered, f.rowsBefore = f.recycled(&f.delivered), 0
	}
	return f.gathered
}

// gatherRead buffers rows that were read, but for those that a window, if there is one, has noted.
func (f *Feed) gatherRead(rows *change.Batch, window *Window, version uint64) {
	rows.SetVersions(version)
	origin := f.config.Stream.Origin()
	origin.Time = f.config.Runtime.Now()
	f.Plan.StampSnapshot(rows, &origin)
	batch := f.gathering()
	before := batch.Bytes()
	if window == nil {
		batch.AppendRows(rows, 0, rows.Len())
	} else {
		window.Emit(rows, batch)
	}
	f.config.Buffer.add(f, batch.Bytes()-before)
}

// gatherFolded buffers, as rows that were read, those that a window has kept and that within wants.
func (f *Feed) gatherFolded(window *Window, within func(*change.Batch, int) bool) {
	rows := f.emptyBatch()
	window.Folded(rows, within)
	f.gatherRead(rows, nil, f.config.Sequence.Current())
	f.scratch.Put(rows)
}

// Feeds holds a feed for each table of a catalog. Each of its methods first catches up with the catalog's changes.
type Feeds struct {
	ctx     context.Context
	config  *Config
	byTable map[*catalog.Table]*Feed
	// wholeReads holds the feeds that have one.
	wholeReads []*Feed
	// scratch holds a pool for each shape of batch, so that many small tables of one shape don't each grow their own.
	scratch map[string]*sync.Pool
}

// NewFeeds returns feeds whose reads end with ctx.
func NewFeeds(ctx context.Context, config *Config) *Feeds {
	return &Feeds{ctx: ctx, config: config, byTable: map[*catalog.Table]*Feed{}, scratch: map[string]*sync.Pool{}}
}

// Of returns the feed of a table's present revision.
func (fs *Feeds) Of(t *catalog.Table) *Feed {
	fs.CancelRetired()
	return fs.byTable[t]
}

// CancelRetired ends the reads of tables that have changed, and gives those tables new feeds.
func (fs *Feeds) CancelRetired() {
	for _, t := range fs.config.Tables.TakeRevised() {
		if old := fs.byTable[t]; old != nil {
			old.cancel()
			fs.endWholeRead(old)
		}
		if fs.config.Tables.Holds(t) {
			fs.byTable[t] = fs.newFeed(t)
		} else {
			delete(fs.byTable, t)
		}
	}
}

func (fs *Feeds) newFeed(t *catalog.Table) *Feed {
	f := &Feed{Table: t, config: fs.config, revision: t.Revision(), chunkRows: min(firstRows, fs.config.maxChunk().Rows)}
	f.ctx, f.cancel = context.WithCancel(fs.ctx)
	if !t.Followed() {
		return f
	}
	// It fails only for transforms that have changed, and then the table is admitted again before any row.
	if plan, err := fs.config.Transforms.Plan(t.Name, t.Schema, t.Layout); err == nil {
		f.Source, f.Plan, f.Copy = t.Source(), plan, t.Destination()
		f.Source.Befores, f.Source.Unused = plan.NeedsBefore(), plan.Unused()
		f.scratch = fs.scratchFor(plan.NewBatch())
		if fs.config.Withholds && t.State == catalog.Backfilling && !t.ReadsWhole() {
			f.orderer = fs.config.Reader.Orderer(f.Source)
		}
	}
	return f
}

func (fs *Feeds) scratchFor(b *change.Batch) *sync.Pool {
	var shape []byte
	for i := range b.Columns {
		shape = fmt.Append(shape, b.Columns[i].Width, b.Columns[i].Nullable)
	}
	if fs.scratch[string(shape)] == nil {
		fs.scratch[string(shape)] = &sync.Pool{}
	}
	return fs.scratch[string(shape)]
}

// EndTransaction follows the boundary of the transaction with this number, if that changed rows.
func (fs *Feeds) EndTransaction(transaction uint64) {
	fs.CancelRetired()
	for _, f := range fs.wholeReads {
		if f.transaction == transaction {
			f.whole.noteTransaction()
		}
	}
}

// endWholeRead frees what a feed holds back. Ending the feed's context closes its snapshot.
func (fs *Feeds) endWholeRead(f *Feed) {
	if f.whole != nil {
		f.whole.spool.close()
		f.whole, fs.wholeReads = nil, slices.DeleteFunc(fs.wholeReads, func(other *Feed) bool { return other == f })
	}
}

// Close frees what the feeds hold, once their workers have ended.
func (fs *Feeds) Close() {
	for _, f := range fs.wholeReads {
		f.whole.spool.close()
	}
}
