package backfill

import (
	"context"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/crash"
)

// A valid changelog must not show a change to a row whose chunk is yet to come. It may take the source to tell where a
// key lies, so changes are judged many at a time.
//
// Invariant: a change is judged by the ranges that were left when it came, and before any chunk or delivery follows it.

// UnplacedChanges is why a table is copied again if they can't be judged. The source's own words might quote a key.
const UnplacedChanges = "the source can't tell where its changed keys lie, as after a change of their type"

// unjudged is the last of a feed's gathered rows.
type unjudged struct {
	from int
	left []change.Range
}

func (f *Feed) awaitJudgement(from int) {
	if f.unjudged != nil {
		return
	}
	f.unjudged = &unjudged{from: from}
	for _, span := range f.Table.Progress.Left {
		f.unjudged.left = append(f.unjudged.left, span.Range)
	}
}

// judge takes back the changes whose chunks are yet to be emitted. A chunk that is being read folds them in, and a later one sees them.
// After an error that is not transient, the table must be copied again.
func (f *Feed) judge(ctx context.Context) error {
	if f.unjudged == nil {
		return nil
	}
	b, left, changes, early := f.gathered, f.unjudged.left, f.emptyBatch(), f.emptyBatch()
	defer f.scratch.Put(changes)
	defer f.scratch.Put(early)
	from, bytes := min(f.unjudged.from, b.Len()), b.Bytes()
	changes.AppendRows(b, from, b.Len())
	b.Truncate(from)
	order, err := f.orderer(ctx, changes, left)
	for row := 0; row < changes.Len() && err == nil; row++ {
		into := b
		if slices.ContainsFunc(left, func(r change.Range) bool { return r.Holds(order, changes, row) }) {
			into = early
		}
		into.AppendRows(changes, row, row+1)
	}
	for _, window := range f.windows {
		window.Note(early, 0)
	}
	f.unjudged, f.config.Buffer.bytes = nil, f.config.Buffer.bytes-bytes+b.Bytes()
	return err
}

// Judge readies the buffer for Take. It calls failed for each feed whose changes the source can't place.
func (b *Buffer) Judge(ctx context.Context, failed func(*Feed)) error {
	for _, f := range b.feeds {
		if err := f.judge(ctx); change.IsTransient(err) || err != nil && ctx.Err() != nil {
			return err
		} else if err != nil {
			failed(f)
		}
	}
	return nil
}

// judge readies a chunk for its end, which takes knowing which of the rows that its window has kept lie in its range.
func (c *chunkRead) judge(ctx context.Context) (err error) {
	if !crash.Disabled(crash.JudgeFirst) {
		err = c.of.judge(ctx)
	}
	if kept := c.window.kept; err == nil && kept != nil {
		c.order, err = c.of.orderer(ctx, kept, []change.Range{c.turn.span.Range})
	}
	return err
}
