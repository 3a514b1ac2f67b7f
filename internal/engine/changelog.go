package engine

import (
	"time"

	"github.com/tailrace-cdc/tailrace/internal/backfill"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/job"
)

// logging is what the job owes a sink that is a change.Changelog.
type logging struct {
	changelog bool
	// introduces means that each row must reach the sink once, before any change to it.
	introduces bool
}

func (a *attempt) useSink(sink change.Sink) {
	a.sink, a.ownership = sink, ownership{idle: map[string]time.Time{}, busy: map[string]bool{}, watchedAt: time.Now()}
	if log, is := sink.(change.Changelog); is {
		a.chain, a.changelog = a.chain.ForChangelog(), true
		a.introduces = log.Atomic() && a.job.Source.ExactlyOnce && a.job.Source.Start.Mode != job.StartSnapshot
	}
}

// cannotChunk reports whether nothing could tell which of a table's changes precede their chunks.
func (a *attempt) cannotChunk(t *change.Table) bool {
	return a.introduces && a.source.Ordering(t) == nil
}

// here is the stream's last boundary, as the origin of whatever has no event of its own.
func (a *attempt) here() *change.Origin {
	file, offset := a.stream.Place()
	return &change.Origin{File: file, Offset: offset, Time: time.Now()}
}

// newWindow opens a window, which keeps the changed rows if they are withheld.
func (f *flow) newWindow() *backfill.Window {
	if f.ordering != nil {
		return backfill.NewFoldingWindow(f.source.Key, f.plan.NewBatch())
	}
	return backfill.NewWindow(f.source.Key, f.plan.Omits)
}

// withhold takes back the changes from one row on whose chunks are yet to be
// emitted. A chunk that is being read folds them in, and a later one sees them.
func (f *flow) withhold(b *change.Batch, from int) {
	changes, early := f.emptyBatch(), f.emptyBatch()
	defer f.batches.Put(changes)
	defer f.batches.Put(early)
	changes.AppendRows(b, from, b.Len())
	b.Truncate(from)
	for row := range changes.Len() {
		into := b
		if f.table.Progress.Awaits(f.ordering, changes, row) {
			into = early
		}
		into.AppendRows(changes, row, row+1)
	}
	for _, window := range f.windows {
		window.Note(early, 0)
	}
}

// gatherFolded adds the rows that a window has kept, if within wants them, as a snapshot's.
func (a *attempt) gatherFolded(f *flow, window *backfill.Window, within func(*change.Batch, int) bool) {
	rows := f.emptyBatch()
	window.Folded(rows, within)
	a.gatherSnapshot(f, rows, nil, a.sequence)
	f.batches.Put(rows)
}

// sealChunks commits the chunks ahead of a transaction's first row. A changelog may
// then publish a part of the transaction early, as a replay gives the same rows.
func (a *attempt) sealChunks() error {
	if !a.changelog || a.hasRows || a.hasStatements || !a.next.hasChunk && !a.uncommittedChunk {
		return nil
	}
	return a.deliver(true)
}
