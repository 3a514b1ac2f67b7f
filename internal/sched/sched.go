// Package sched is all that makes one run of a pipeline differ from the next: the
// clock, randomness, the order of concurrent work, and temporary files.
//
// Invariant: the core reaches these only through a Runtime. So a simulation that
// supplies its own repeats a run exactly.
package sched

import (
	"context"
	"math"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/spill"
)

// Forever is the limit of a Wait that has none.
const Forever = time.Duration(math.MaxInt64)

// A Runtime runs a pipeline's work.
type Runtime interface {
	Now() time.Time
	Random() uint64
	// Go starts work that runs beside its caller.
	Go(work func())
	// Wait returns once ctx ends, the limit has passed, or one of up to three signals is received from.
	Wait(ctx context.Context, limit time.Duration, signals ...<-chan struct{})
	// WithTimeout and AfterFunc are those of package context. A timeout shows in context.Cause.
	WithTimeout(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc)
	AfterFunc(ctx context.Context, f func()) (stop func() bool)
	// CreateSpill makes a temporary file in a directory, or for "" in the system's.
	CreateSpill(dir string) (spill.Storage, error)
}

// System is the Runtime of goroutines, the wall clock and the disk.
type System struct{}

// Now implements Runtime.
func (System) Now() time.Time { return time.Now() }

// Random implements Runtime.
func (System) Random() uint64 { return rand.Uint64() }

// Go implements Runtime.
func (System) Go(work func()) { go work() }

// Wait implements Runtime.
func (System) Wait(ctx context.Context, limit time.Duration, signals ...<-chan struct{}) {
	var padded [3]<-chan struct{}
	copy(padded[:], signals)
	timer := time.NewTimer(limit)
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-timer.C:
	case <-padded[0]:
	case <-padded[1]:
	case <-padded[2]:
	}
}

// WithTimeout implements Runtime.
func (System) WithTimeout(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, limit)
}

// AfterFunc implements Runtime.
func (System) AfterFunc(ctx context.Context, f func()) func() bool { return context.AfterFunc(ctx, f) }

// CreateSpill implements Runtime.
func (System) CreateSpill(dir string) (spill.Storage, error) {
	file, err := spill.Create(dir)
	if err != nil {
		return nil, err
	}
	return file, nil
}

// A Signal wakes one waiter. Notices that come before it waits count as one.
type Signal chan struct{}

// NewSignal returns a signal that has no notice.
func NewSignal() Signal { return make(Signal, 1) }

// Notify never blocks.
func (s Signal) Notify() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Workers are those that one loop starts.
type Workers struct {
	runtime Runtime
	running atomic.Int64
	// Finished is notified whenever one has ended.
	Finished Signal
}

// NewWorkers returns an empty group.
func NewWorkers(runtime Runtime) *Workers { return &Workers{runtime: runtime, Finished: NewSignal()} }

// Go starts a worker.
func (w *Workers) Go(work func()) {
	w.running.Add(1)
	w.runtime.Go(func() {
		work()
		w.running.Add(-1)
		w.Finished.Notify()
	})
}

// Wait returns once all have ended.
func (w *Workers) Wait() {
	for w.running.Load() > 0 {
		w.runtime.Wait(context.Background(), Forever, w.Finished)
	}
}
