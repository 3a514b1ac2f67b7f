package backfill

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/crash"
)

// A Task reads something from the source as it is now: rows, definitions or a list of tables.
type Task interface {
	// Fetch runs in a worker. It reports whether its result must wait for a high watermark.
	Fetch(ctx context.Context) (waits bool, err error)
	// Fetched runs in the loop as soon as Fetch has succeeded, unless the task is void.
	Fetched()
	// Void reports whether the result is no longer wanted.
	Void() bool
}

// A Queue runs tasks, and holds each result, or error, until the stream has reached its high watermark.
type Queue[T Task] struct {
	config *Config
	// count runs from a task's start until Next has returned it.
	count   int
	waiting []*Result[T]

	mu      sync.Mutex
	fetched []*Result[T]
}

// A Result is a task that is over.
type Result[T Task] struct {
	Task T
	Err  error
	high change.Position
}

// NewQueue returns an empty queue.
func NewQueue[T Task](config *Config) *Queue[T] { return &Queue[T]{config: config} }

// Len counts the tasks that are under way.
func (q *Queue[T]) Len() int { return q.count }

// Start has a worker fetch a task.
func (q *Queue[T]) Start(ctx context.Context, task T) {
	q.count++
	q.config.Workers.Go(func() {
		r := &Result[T]{Task: task}
		var waits bool
		if waits, r.Err = task.Fetch(ctx); waits || r.Err != nil { // a statement in the log may explain the error
			var err error
			if r.high, err = q.config.Log.Head(ctx); err != nil {
				r.high, r.Err = nil, change.Transient(err)
			}
		}
		q.mu.Lock()
		defer q.mu.Unlock()
		q.fetched = append(q.fetched, r)
	})
}

// Add takes a task that was fetched before a position.
func (q *Queue[T]) Add(task T, high change.Position) {
	q.count++
	q.waiting = append(q.waiting, &Result[T]{Task: task, high: high})
}

// Next returns a collected result that is void or whose time has come, or nil. Its error is a lost connection, which no statement explains.
func (q *Queue[T]) Next() (*Result[T], error) {

	for i, r := range q.waiting {
		switch {
		case r.Task.Void():
		case change.IsTransient(r.Err) && !errors.Is(r.Err, change.ErrLocked):
			return nil, r.Err
		case r.high != nil && !q.config.Stream.Reached(r.high) && !crash.Disabled(crash.HighWatermark):
			continue
		}
		q.waiting, q.count = slices.Delete(q.waiting, i, i+1), q.count-1
		return r, nil
	}
	return nil, nil
}

// Collect takes in what workers have fetched so far. One call for each of the loop's turns bounds that turn's work.
func (q *Queue[T]) Collect() {
	if q.count == len(q.waiting) {
		return
	}
	q.mu.Lock()
	fetched := q.fetched
	q.fetched = nil
	q.mu.Unlock()
	for _, r := range fetched {
		if r.Err == nil && !r.Task.Void() {
			r.Task.Fetched()
		}
	}
	q.waiting = append(q.waiting, fetched...)
}
