package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/backfill"
	"github.com/tailrace-cdc/tailrace/internal/change"
)

// All readers together hold at most readerBytes, and each at most maxChunkBytes.
const (
	readerBytes   = 16 << 20
	maxChunkBytes = 4 << 20
)

func (a *attempt) chunkBytes() int {
	return atMost(min(maxChunkBytes, readerBytes/a.job.Source.Parallelism), a.job.Source.BytesPerSecond)
}

func (a *attempt) maxChunkRows() int {
	return atMost(a.job.Source.ChunkRows, a.job.Source.RowsPerSecond)
}

// A chunk is one reader's turn at a span.
type chunk struct {
	flow   *flow
	span   *backfill.Span
	window *backfill.Window
	rows   *change.Batch
	limit  change.ChunkLimit

	// low is the stream's position when the window opened.
	low    change.Position
	bounds change.Range
	split  bool
	// tail means that it only looks for the table's highest key. That bounds the backfill, which could
	// otherwise chase a growing table's end for ever. What lies beyond is a chunk that was read empty.
	tail    bool
	highest change.Key
	// middle and last are where the span was divided, and where the read stopped.
	middle, last change.Key
}

// startChunk gives a reader a span of the table, if one is free.
func (a *attempt) startChunk(f *flow) bool {
	span := f.table.Progress.Free()
	if span == nil {
		return false
	}
	c := &chunk{flow: f, span: span, window: f.newWindow(), rows: f.emptyBatch(),
		limit: change.ChunkLimit{Rows: f.chunkRows, Bytes: a.chunkBytes()}, low: a.stream.Position(), bounds: span.Range,
		// A table's first chunk is often its only one, and then its tail is cut off.
		tail: span.IsTail(), split: span.Through != nil && !span.Narrow && len(f.table.Progress.Left) < a.job.Source.Parallelism}
	span.Busy, f.windows = true, append(f.windows, c.window)
	a.readers++
	t := &task{flow: f, arrive: func() { a.cut(c) }}
	t.read = func(ctx context.Context) error {
		return a.paced(ctx, c.rows, func() error { return c.read(ctx, a.source) })
	}
	t.settle = func(err error) error { return a.emit(c, err) }
	t.release = func() {
		a.readers--
		c.span.Busy, f.windows = false, slices.DeleteFunc(f.windows, func(w *backfill.Window) bool { return w == c.window })
		f.batches.Put(c.rows)
	}
	a.start(t)
	return true
}

func (c *chunk) read(ctx context.Context, source change.Source) (err error) {
	if err := source.Fence(ctx, c.low); err != nil {
		return err
	}
	if c.tail {
		c.highest, err = source.LastKey(ctx, c.flow.source, c.bounds)
		return err
	}
	if c.split {
		if c.middle, err = source.Split(ctx, c.flow.source, c.bounds, c.limit.Rows); err != nil {
			return err
		}
		if c.middle != nil {
			c.bounds.Through = c.middle
		}
	}
	c.last, err = source.ReadChunk(ctx, c.flow.source, c.bounds, c.limit, c.rows)
	return err
}

// cut frees the part of the span that the chunk doesn't cover, and sizes the table's next chunks.
func (a *attempt) cut(c *chunk) {
	f := c.flow
	if c.highest != nil {
		beyond := a.registry.Cut(f.table, c.span, c.highest)
		c.span.Busy, beyond.Busy = false, true
		c.span = beyond
	} else if c.middle != nil {
		a.registry.Cut(f.table, c.span, c.middle)
	} else if c.split {
		c.span.Narrow = true
	}
	if c.last == nil {
		return
	}
	a.registry.Cut(f.table, c.span, c.last)
	if c.rows.Len() < c.limit.Rows { // stopping at the byte limit costs a connection
		f.chunkRows = max(1, c.rows.Len()*3/4)
	} else if c.rows.Bytes() < c.limit.Bytes/3 {
		f.chunkRows = min(2*f.chunkRows, a.maxChunkRows())
	}
}

// emit puts a chunk into the flow at the stream's position, which is at or past its high watermark.
func (a *attempt) emit(c *chunk, err error) error {
	f := c.flow
	if err != nil {
		return a.readFailed(f, err)
	}
	if c.window.Overflowed() {
		a.log.Debug("too many keys changed while a chunk was read, so it is read again", "table", f.table.Name.String())
		f.chunkRows = max(1, f.chunkRows/2)
		a.horizon, err = a.source.Head(a.ctx) // the stream is far behind
		return err
	}
	a.gatherSnapshot(f, c.rows, c.window, a.sequence)
	a.gatherFolded(f, c.window, func(b *change.Batch, row int) bool { return c.span.Holds(f.ordering, b, row) })
	a.registry.Copied(f.table, c.span, c.rows.Len())
	if a.next.hasChunk = true; len(f.table.Progress.Left) == 0 {
		a.complete = append(a.complete, f)
	}
	return nil
}

// readFailed deals with an error that no statement in the binlog explains. The
// table may have been changed with sql_log_bin = 0, so its definition is read once more.
func (a *attempt) readFailed(f *flow, err error) error {
	if errors.Is(err, change.ErrLocked) { // a whole read meets a lock only before its first row
		if a.noteLocked(f); f.whole != nil && f.whole.snapshot != nil {
			f.whole.snapshot.Close()
		}
		a.endWholeRead(f)
		return nil
	}
	if recopy := new(*change.RecopyError); errors.As(err, recopy) && !(*recopy).SchemaDiffers {
		return a.tableFailed(f.table, err)
	}
	return a.doubtSchema(f.table, err)
}
