package backfill

import (
	"context"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/catalog"
	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A rangeRead is one reader's turn at a span. Backfills and scans divide their tables by it.
type rangeRead struct {
	span *catalog.Span
	// bounds is the span's range when the turn began.
	bounds change.Range
	limit  change.ChunkLimit
	// findsEnd means that it only looks for the table's highest key. That bounds the work, which could
	// otherwise chase a growing table's end for ever. What lies beyond is a range that was read empty.
	findsEnd bool
	// splits means that it first hands half of the span to an idle reader.
	splits bool

	// highest, middle and last are the table's end, where the span was divided, and where the read stopped.
	highest, middle, last change.Key
}

// takeRange marks a free span as busy, or returns nil if there is none. A table's first
// turn only reads, as that is often its only one; the next cuts its open end off.
func takeRange(p *catalog.Progress, limit change.ChunkLimit, readers int) *rangeRead {
	span := p.Free()
	if span == nil {
		return nil
	}
	span.Busy = true
	return &rangeRead{span: span, bounds: span.Range, limit: limit,
		findsEnd: span.IsTail(), splits: span.Through != nil && !span.Narrow && len(p.Left) < readers}
}

// fetch touches nothing that other turns do.
func (r *rangeRead) fetch(ctx context.Context, reader change.Reader, t *change.Table, into *change.Batch) (err error) {
	if r.findsEnd {
		r.highest, err = reader.LastKey(ctx, t, r.bounds)
		return err
	}
	if r.splits {
		if r.middle, err = reader.Split(ctx, t, r.bounds, r.limit.Rows); err != nil {
			return err
		}
		if r.middle != nil {
			r.bounds.Through = r.middle
		}
	}
	r.last, err = reader.ReadChunk(ctx, t, r.bounds, r.limit, into)
	return err
}

// narrow frees the parts of the span that the turn doesn't cover.
func (r *rangeRead) narrow(p *catalog.Progress) {
	switch {
	case r.highest != nil:
		beyond := p.Cut(r.span, r.highest)
		r.span.Busy, beyond.Busy = false, true
		r.span = beyond
	case r.middle != nil:
		p.Cut(r.span, r.middle)
	case r.splits:
		r.span.Narrow = true
	}
	if r.last != nil {
		p.Cut(r.span, r.last)
	}
}

// firstRows is the most rows in a table's first chunks, before their size is known.
const firstRows = 8192

// nextRows sizes a table's next chunks, which had current rows, by the rows that this turn read.
func (r *rangeRead) nextRows(current, most int, read *change.Batch) int {
	switch {
	case r.last == nil:
		return current
	case read.Len() < r.limit.Rows: // stopping at the byte limit costs a connection
		return max(1, read.Len()*3/4)
	case read.Bytes() < r.limit.Bytes*2/3: // each chunk costs round trips
		return min(2*current, most, max(current, read.Len()*(r.limit.Bytes*3/4)/max(1, read.Bytes())))
	default:
		return current
	}
}

// Scan reads a table that has a key, with several readers and no regard for the log. It calls use from
// several goroutines, each time with a batch from newBatch. Rows past the table's end at the start may be left out.
func Scan(ctx context.Context, reader change.Reader, t *change.Table, limit change.ChunkLimit, readers int,
	newBatch func() *change.Batch, use func(*change.Batch) error) (err error) {
	type turn struct {
		*rangeRead
		rows *change.Batch
		err  error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	progress, most := catalog.Progress{Left: []*catalog.Span{{}}}, limit.Rows
	limit.Rows = min(most, firstRows)
	done, idle := make(chan turn), slices.Repeat([]*change.Batch{nil}, readers)
	for {
		for len(idle) > 0 && err == nil && progress.Free() != nil {
			next := turn{rangeRead: takeRange(&progress, limit, readers), rows: idle[0]}
			if idle = idle[1:]; next.rows == nil {
				next.rows = newBatch()
			}
			go func() {
				if next.err = next.fetch(ctx, reader, t, next.rows); next.err == nil {
					next.err = use(next.rows)
				}
				done <- next
			}()
		}
		if len(idle) == readers {
			return err
		}
		ended := <-done
		if ended.err != nil && err == nil {
			err = ended.err
			cancel()
		}
		ended.narrow(&progress)
		progress.Remove(ended.span)
		limit.Rows = ended.nextRows(limit.Rows, most, ended.rows)
		ended.rows.Truncate(0)
		idle = append(idle, ended.rows)
	}
}
