package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/backfill"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/crash"
)

const (
	// idleCommitEvery keeps the position fresh when only other tables change, and shows that the job is alive.
	idleCommitEvery = 5 * time.Second
	pollEvery       = time.Second
	// bulkCommitEvery is how long full batches go to a change.Bulky before their commit.
	bulkCommitEvery = 4 * time.Second
)

// A delivery is one turn of the sink's, which overlaps with gathering the next.
type delivery struct {
	writes []change.Write
	// tables names the source of each write.
	tables     []change.TableName
	checkpoint change.Entries
	poll       bool
	watch      *stampWatch
	// hasChunk and hasLastChunk tell the crash points apart.
	hasChunk, hasLastChunk bool

	recycle  []func()
	vitals   vitals
	requests []change.Request
	err      error
}

// deliveries is the loop's side of the sink.
type deliveries struct {
	delivered chan *delivery
	inFlight  bool
	// failure is the error of a delivery. Nothing is delivered after it.
	failure error
	// next collects what the next delivery should know.
	next delivery
	// uncommittedChunk means that a chunk has been written since the last checkpoint.
	uncommittedChunk bool

	dirtySince, filledAt, committedAt, polledAt time.Time
	// heldPosition is the checkpoint's position, which commits keep until recovery is done.
	heldPosition json.RawMessage
	// backfilledAt and concluding go into the vitals, and ownDefinition into the head.
	backfilledAt  time.Time
	concluding    bool
	ownDefinition string
}

func (a *attempt) initDeliveries(saved *Checkpoint) {
	a.delivered, a.heldPosition, a.polledAt = make(chan *delivery, 1), saved.Position, time.Now()
	a.backfilledAt, a.ownDefinition = time.Now(), a.definition()
}

func (a *attempt) commitEvery() time.Duration { return max(idleCommitEvery, a.job.Sink.FlushInterval) }

func (a *attempt) markDirty() {
	if a.dirtySince.IsZero() {
		a.dirtySince = time.Now()
	}
}

func (a *attempt) dirty() bool { return !a.dirtySince.IsZero() }

// deliverIfDue commits at most once per interval, unless a batch fills first. A
// sink that is busy gets larger batches, not more of them.
func (a *attempt) deliverIfDue(drained bool) error {
	if a.registry.Unsaved() {
		a.markDirty()
	}
	now, interval := time.Now(), a.job.Sink.FlushInterval
	quiet := drained && a.running == 0 && min(now.Sub(a.committedAt), now.Sub(a.filledAt)) >= interval
	switch {
	case a.buffered >= a.job.Sink.BatchBytes:
		bulky, is := a.sink.(change.Bulky)
		a.dirtySince, a.filledAt = now, now
		return a.deliver(!is || a.buffered < bulky.BulkBytes() || now.Sub(a.committedAt) >= bulkCommitEvery)
	case a.inFlight:
	case a.dirty() && (quiet || now.Sub(a.dirtySince) >= interval) || now.Sub(a.committedAt) >= a.commitEvery():
		return a.deliver(true)
	case now.Sub(a.polledAt) >= pollEvery:
		a.polledAt = now
		a.send(&delivery{poll: true, watch: a.dueWatch()})
	case !a.dirty() && drained:
		a.monitor.advance(a.currentAsOf)
	}
	return nil
}

// deliver hands the gathered rows to the sink, once it is free, and if asked a checkpoint with them.
func (a *attempt) deliver(commit bool) (err error) {
	d := new(a.next)
	a.next = delivery{}
	queue := a.queue
	a.queue, a.buffered = nil, 0
	for _, f := range queue {
		if err := a.prepareWrite(f, d); err != nil {
			return err
		}
	}
	a.refreshFlows()
	a.uncommittedChunk = a.uncommittedChunk || d.hasChunk
	if commit {
		a.registry.Locate(a.here())
		if a.uncommittedChunk || len(a.registry.Unsettled()) == 0 {
			a.backfilledAt = time.Now()
		}
		d.vitals = vitals{Place: a.stream.Position().String(), SavedAt: time.Now().UTC(), CurrentAsOf: a.currentAsOf.UTC(),
			BackfilledAt: a.backfilledAt.UTC(), CommitEvery: a.commitEvery(), Doubts: a.risks, Waits: a.lockWaits(), Stopped: a.concluding}
		if d.checkpoint, err = a.encodeCheckpoint(d.vitals); err != nil {
			return err
		}
		d.hasChunk, a.uncommittedChunk = a.uncommittedChunk, false
		a.dirtySince, a.committedAt = time.Time{}, time.Now()
		if d.poll = a.committedAt.Sub(a.polledAt) >= pollEvery; d.poll {
			a.polledAt, d.watch = a.committedAt, a.dueWatch()
		}
	}
	if err := a.awaitDelivery(); err != nil {
		return err
	}
	if commit || len(d.writes) > 0 {
		a.send(d)
	}
	return nil
}

func (a *attempt) prepareWrite(f *flow, d *delivery) error {
	batch := f.batch
	if f.batch, f.queued = nil, false; batch.Len() == 0 {
		return nil
	}
	projected, err := f.plan.Apply(f.copy.Layout, batch)
	if err != nil {
		if f.table.State == backfill.Absent || f.table.State == backfill.Parked {
			return nil
		}
		return a.registry.Fail(f.table, err)
	}
	if projected.Len() == 0 {
		f.delivered.Put(batch)
		return nil
	}
	if at := a.sink.LossyKey(f.copy.Layout, projected); at >= 0 {
		if f.table.Layout != nil {
			a.registry.StoreAsText(f.table, f.copy.Layout.Fields[at].ID)
		}
		return nil
	}
	d.writes, d.tables = append(d.writes, change.Write{Copy: f.copy, Batch: projected}), append(d.tables, f.source.Name)
	d.recycle = append(d.recycle, func() { f.delivered.Put(batch) })
	return nil
}

func (a *attempt) send(d *delivery) {
	a.inFlight = true
	a.goroutines.Go(func() {
		began := time.Now()
		if d.err = a.withSink(func(ctx context.Context) error { return d.run(ctx, a.sink) }); d.err == nil {
			a.monitor.delivered(d, time.Since(began))
		}
		a.delivered <- d
	})
}

// run is the only place where the checkpoint advances.
func (d *delivery) run(ctx context.Context, sink change.Sink) (err error) {
	if len(d.writes) > 0 {
		if err := sink.Write(ctx, d.writes); err != nil {
			return err
		}
		crash.At(crash.RowsWritten)
		if d.hasLastChunk {
			crash.At(crash.LastChunkWritten)
		} else if d.hasChunk {
			crash.At(crash.ChunkWritten)
		}
	}
	if d.checkpoint != nil {
		if err := sink.Commit(ctx, d.checkpoint); err != nil {
			return err
		}
		if d.hasChunk {
			crash.At(crash.ChunkCommitted)
		}
		if len(d.writes) > 0 {
			crash.At(crash.CheckpointCommitted)
		}
	}
	if d.poll {
		d.requests, err = sink.Requests(ctx)
	}
	if d.watch != nil && err == nil {
		d.watch.stamps, err = sink.Stamps(ctx, d.watch.databases)
	}
	return err
}

func (a *attempt) received(d *delivery) {
	a.inFlight, a.failure = false, d.err
	if d.poll {
		a.requests = d.requests
	}
	if d.watch != nil && d.err == nil {
		a.failure = d.watch.judge(a)
	}
	a.past.committed = a.past.committed || d.err == nil && d.checkpoint != nil && len(d.writes) > 0
	for _, recycle := range d.recycle {
		recycle()
	}
}

// awaitDelivery returns once the sink is free.
func (a *attempt) awaitDelivery() error {
	if a.inFlight {
		a.received(<-a.delivered)
	}
	return a.failure
}

// withSink gives up on a sink that has gone silent. The caller must have the sink to itself.
func (a *attempt) withSink(use func(context.Context) error) error {
	limit := a.past.sinkTimeout
	ctx, cancel := context.WithTimeout(a.ctx, limit)
	defer cancel()
	err := use(ctx)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		a.past.sinkTimeout *= 2
		return change.Transient(fmt.Errorf("the sink didn't answer within %s", limit))
	}
	return err
}
