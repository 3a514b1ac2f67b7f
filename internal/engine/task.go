package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/backfill"
	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A task reads the source as it is now, while the stream may be anywhere before
// that. So its result, or its error, waits until the stream has reached the high
// watermark: by then all that could have disturbed the read has been seen.
type task struct {
	// flow, if there is one, voids the task when it retires.
	flow *flow
	// read runs in a goroutine of its own.
	read func(context.Context) error
	// timeless spares a read from waiting for the stream, unless it fails.
	timeless bool
	// arrive, if set, runs as soon as read has succeeded. release runs last, whatever happened.
	arrive, release func()
	settle          func(err error) error

	high change.Position
	err  error
}

func (t *task) void() bool { return t.flow != nil && t.flow.retired() }

// tasks are those under way.
type tasks struct {
	finished chan *task
	waiting  []*task
	// running counts tasks from their start until they are settled, and readers those of them that read rows.
	running, readers int
	describing       bool
	// horizon is a position that the stream must reach before more chunks are worth reading.
	horizon change.Position
	// turn is where among the unsettled tables the next reader starts to look.
	turn       int
	wholeReads []*flow
	// complete holds the flows whose history has all been gathered.
	complete []*flow
	admitted bool
}

func (a *attempt) initTasks() { a.finished = make(chan *task, a.job.Source.Parallelism) }

func (a *attempt) start(t *task) {
	a.running++
	ctx := a.ctx
	if t.flow != nil {
		ctx = t.flow.ctx
	}
	a.goroutines.Go(func() {
		if t.err = t.read(ctx); !t.timeless || t.err != nil {
			var err error
			if t.high, err = a.source.Head(ctx); err != nil {
				t.high, t.err = nil, change.Transient(err)
			}
		}
		select {
		case a.finished <- t:
		case <-a.ctx.Done():
		}
	})
}

func (a *attempt) arrived(t *task) {
	if t.err == nil && t.arrive != nil && !t.void() {
		t.arrive()
	}
	if t.err == nil && t.flow != nil {
		t.flow.lock = lockWait{}
	}
	a.waiting = append(a.waiting, t)
}

func (a *attempt) settleTasks() error {
	for i := 0; i < len(a.waiting); {
		t := a.waiting[i]
		if !t.void() && change.IsTransient(t.err) && (t.flow == nil || !errors.Is(t.err, change.ErrLocked)) {
			return t.err
		}
		if !t.void() && t.high != nil && !a.stream.Reached(t.high) {
			i++
			continue
		}
		a.waiting, a.running = slices.Delete(a.waiting, i, i+1), a.running-1
		if !t.void() {
			if err := t.settle(t.err); err != nil {
				return err
			}
		}
		if t.release != nil {
			t.release()
		}
		a.refreshFlows()
		if err := a.applyIfPlanned(); err != nil { // before any more rows are gathered
			return err
		}
	}
	return nil
}

func (a *attempt) startTasks() {
	a.announceSettled()
	a.startDiscovery()
	if a.stop.Err() != nil || !a.stream.Reached(a.horizon) {
		return
	}
	unsettled := a.registry.Unsettled()
	if a.undescribed && !a.describing {
		a.startDescribing(unsettled)
	}
	// Tables take turns, so that a small one doesn't wait for a large one.
	now := time.Now()
	for idle := 0; idle < len(unsettled) && a.readers+len(a.wholeReads) < a.job.Source.Parallelism; idle++ {
		a.turn = (a.turn + 1) % len(unsettled)
		f := a.byTable[unsettled[a.turn]]
		if f.state != backfill.Backfilling || now.Before(f.lock.retryAt) {
			continue
		}
		if f.table.ReadsWhole() && a.startWholeRead(f, now) || a.startChunk(f) {
			if idle = -1; f.lock.active() { // one reader is enough to find out whether it still is
				f.lock.retryAt = now.Add(2 * lockPause)
			}
		}
	}
}
