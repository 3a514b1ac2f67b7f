package backfill

import (
	"context"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A chunkRead is a windowedRead of the next rows in a range of keys.
type chunkRead struct {
	windowedRead
	turn    *rangeRead
	readers *Readers
	// order is good for the rows that its window has kept.
	order change.Ordering
}

// startChunk gives a reader a span of the table, if one is free.
func (rs *Readers) startChunk(f *Feed) bool {
	turn := takeRange(&f.Table.Progress, change.ChunkLimit{Rows: f.chunkRows, Bytes: rs.config.maxChunk().Bytes}, rs.config.Parallelism)
	if turn == nil {
		return false
	}
	rs.chunks++
	rs.queue.Start(f.ctx, &chunkRead{windowedRead: openWindow(f), turn: turn, readers: rs})
	return true
}

// Fetch implements Task.
func (c *chunkRead) Fetch(ctx context.Context) (bool, error) {
	return c.fetch(ctx, func(ctx context.Context) error {
		err := c.turn.fetch(ctx, c.of.config.Reader, c.of.Source, c.rows)
		if err == nil {
			c.of.config.pace(ctx, c.rows)
		}
		return err
	})
}

// Fetched implements Task. Other readers may go on with the rest of the span while this one waits for the stream.
func (c *chunkRead) Fetched() {
	c.windowedRead.Fetched()
	f := c.of
	c.turn.narrow(&f.Table.Progress)
	f.config.Tables.NoteProgress(f.Table)
	f.chunkRows = c.turn.nextRows(f.chunkRows, f.config.maxChunk().Rows, c.rows)
}

func (c *chunkRead) settle() Outcome {
	f, progress := c.of, &c.of.Table.Progress
	if !c.closeWindow() {
		f.config.Logger.Debug("too many keys changed while a chunk was read, so it is read again", "table", f.Table.Name.String())
		f.chunkRows = max(1, f.chunkRows/2)
		return Outcome{Ending: StreamLags}
	}
	f.gatherRead(c.rows, c.window, f.config.Sequence.Current())
	f.gatherFolded(c.window, func(b *change.Batch, row int) bool { return c.turn.span.Holds(c.order, b, row) })
	progress.Remove(c.turn.span)
	progress.Rows += int64(c.rows.Len())
	f.config.Tables.NoteProgress(f.Table)
	f.config.Buffer.contents.Chunk = true
	if len(progress.Left) > 0 {
		return Outcome{Ending: Emitted}
	}
	f.config.Buffer.contents.LastChunk = true
	return Outcome{Ending: LastChunk}
}

func (c *chunkRead) release() {
	c.windowedRead.release()
	c.readers.chunks--
	c.turn.span.Busy = false
	c.of.scratch.Put(c.rows)
}
