package engine

import (
	"context"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/backfill"
	"github.com/tailrace-cdc/tailrace/internal/catalog"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/checkpoint"
	"github.com/tailrace-cdc/tailrace/internal/crash"
	"github.com/tailrace-cdc/tailrace/internal/pipeline"
	"github.com/tailrace-cdc/tailrace/internal/sched"
)

// A delivery is one turn of the sink's. A worker runs it while the loop gathers the next.
type delivery struct {
	writes []change.Write
	// gathered holds the batches that the writes share memory with, and tables the source of each write.
	gathered []backfill.Gathered
	tables   []change.TableName
	contents backfill.Contents
	// head and entries are nil unless it commits.
	head    *checkpoint.Head
	entries change.Entries
	// renews means that they only repeat the last commit's, as a sign of life.
	renews bool
	// poll asks for the job's requests, and stamps, if set, for those of its copies.
	poll   bool
	stamps *stampCheck

	// done is closed once the fields below it are set.
	done     chan struct{}
	requests []change.Request
	err      error
}

// run is the only place where the checkpoint advances.
func (d *delivery) run(ctx context.Context, sink *change.Sink) (err error) {
	if len(d.writes) > 0 {
		if err := sink.Write(ctx, d.writes); err != nil {
			return err
		}
		crash.At(crash.RowsWritten)
		if d.contents.Mended {
			crash.At(crash.RepairWritten)
		}
		if d.contents.LastChunk {
			crash.At(crash.LastChunkWritten)
		} else if d.contents.Chunk {
			crash.At(crash.ChunkWritten)
		}
	}
	if d.entries != nil {
		if err := sink.Commit(ctx, d.entries); err != nil {
			return err
		}
		if d.contents.Chunk {
			crash.At(crash.ChunkCommitted)
		}
		if len(d.writes) > 0 {
			crash.At(crash.CheckpointCommitted)
		}
	}
	if d.poll {
		d.requests, err = sink.Requests(ctx)
	}
	if d.stamps != nil && err == nil {
		d.stamps.found, err = sink.Stamps(ctx, d.stamps.databases)
	}
	return err
}

// purpose words the wait for it.
func (d *delivery) purpose() (to string, table change.TableName) {
	switch {
	case len(d.writes) == 1:
		return "take rows", d.writes[0].Copy.Name.Whole()
	case len(d.writes) > 0:
		return "take rows", table
	case d.entries != nil:
		return "store the checkpoint", table
	default:
		return "answer", table
	}
}

// A courier takes deliveries to the sink, one at a time, and lends the sink out between them.
type courier struct {
	ctx      context.Context
	pipeline *pipeline.Pipeline
	history  *History
	stream   change.Stream
	workers  *sched.Workers
	catalog  *catalog.Catalog

	inFlight *delivery
	// commits counts those that have ended.
	commits uint64
	// lastHead is that of the last commit that was sent, and lastEntry that head as it is stored.
	lastHead  checkpoint.Head
	lastEntry []byte
	// failure is the error of a delivery. Nothing is delivered after it.
	failure error
	// requests are the job's, as of the last poll.
	requests []change.Request
}

// send starts a delivery. The sink must be free.
func (c *courier) send(d *delivery) {
	p := c.pipeline
	c.inFlight, d.done = d, make(chan struct{})
	if d.head != nil {
		c.lastHead, c.lastEntry = *d.head, d.entries[checkpoint.HeadEntry]
	}
	c.workers.Go(func() {
		began := p.Runtime.Now()
		to, table := d.purpose()
		if d.err = p.UseSinkTo(c.ctx, to, table, func(ctx context.Context) error { return d.run(ctx, p.Sink) }); d.err == nil {
			p.Monitor.Delivered(d.writes, d.tables, d.head, p.Runtime.Now().Sub(began))
		}
		close(d.done)
	})
}

// renew sends the last checkpoint again, since others tell by its age whether the job runs.
func (c *courier) renew(now time.Time) error {
	head := c.lastHead
	head.Heartbeat.SavedAt = now
	entry, err := checkpoint.Amend(c.lastEntry, func(stored *checkpoint.Head) { stored.Heartbeat.SavedAt = now })
	if err == nil {
		c.send(&delivery{head: &head, entries: change.Entries{checkpoint.HeadEntry: entry}, renews: true})
	}
	return err
}

func (c *courier) busy() bool { return c.inFlight != nil }

// collect takes in a delivery that has ended, without waiting for one that hasn't.
func (c *courier) collect() error {
	d := c.inFlight
	if d == nil {
		return c.failure
	}
	select {
	case <-d.done:
	default:
		return nil
	}
	c.inFlight, c.failure = nil, d.err
	for _, g := range d.gathered {
		g.Recycle()
	}
	if d.err != nil {
		return d.err
	}
	if d.poll {
		c.requests = d.requests
	}
	if d.head != nil && !d.renews {
		c.commits++
		c.history.Progressed = c.history.Progressed || len(d.writes) > 0
		c.stream.Acknowledge(d.head.Position)
	}
	if d.stamps != nil {
		c.failure = d.stamps.judge(c.catalog, c.pipeline.Sink)
	}
	return c.failure
}

// await returns once the sink is free.
func (c *courier) await() error {
	if c.inFlight != nil {
		c.pipeline.Runtime.Wait(context.Background(), sched.Forever, c.inFlight.done)
	}
	return c.collect()
}

// use waits for the sink to be free, and lends it out.
func (c *courier) use(use func(context.Context) error) error {
	if err := c.await(); err != nil {
		return err
	}
	return c.pipeline.UseSink(c.ctx, use)
}

// dismiss removes requests whose effect has been committed.
func (c *courier) dismiss(served []change.Request) error {
	err := c.use(func(ctx context.Context) error { return c.pipeline.Sink.Dismiss(ctx, served) })
	c.requests = slices.DeleteFunc(c.requests, func(r change.Request) bool { return hasID(served, r.ID) })
	return err
}
