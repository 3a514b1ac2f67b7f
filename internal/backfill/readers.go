package backfill

import (
	"context"
	"errors"

	"github.com/tailrace-cdc/tailrace/internal/catalog"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/crash"
)

// An Ending says what became of a read.
type Ending uint8

// The endings. The first three leave the engine nothing to do.
const (
	Discarded   Ending = iota // its table has changed, or it is tried again
	Emitted                   // its rows so far are in the buffer, and it goes on
	StreamLags                // so much changed meanwhile that no read starts until the stream has caught up
	LastChunk                 // the table's last rows are in the buffer
	SnapshotEnd               // so are a whole read's, and Feed.Replay must follow
	KeysRead                  // Outcome.Keys has rows, which its Emit buffers
	Locked                    // the table is locked at the source
	NeverQuiet                // in a table without a key, some row's value has not stood still for any snapshot
	Failed                    // with Outcome.Err, which no statement in the log explains
)

// An Outcome is how a read of a feed's table has ended.
type Outcome struct {
	Ending Ending
	Feed   *Feed
	Keys   *KeyRead
	Err    error
}

// A read is a Task that gives rows.
type read interface {
	Task
	feed() *Feed
	// settle runs once the stream has reached the high watermark of a read that succeeded.
	settle() Outcome
	// release runs last, whatever happened.
	release()
}

// Readers shares the job's parallelism among the tables that are backfilling.
type Readers struct {
	config *Config
	feeds  *Feeds
	queue  *Queue[read]
	// chunks counts the chunk reads that are under way, and readingKeys tells of a KeyRead.
	chunks      int
	readingKeys bool
	// horizon is a position that the stream must reach before anything more is worth reading.
	horizon change.Position
	// turn is where among the unsettled tables the next reader starts to look.
	turn int
}

// NewReaders returns readers that start nothing until the stream has reached a position.
func NewReaders(feeds *Feeds, horizon change.Position) *Readers {
	return &Readers{config: feeds.config, feeds: feeds, queue: NewQueue[read](feeds.config), horizon: horizon}
}

// Len counts the reads that are under way.
func (rs *Readers) Len() int { return rs.queue.Len() }

// StreamIsNear reports whether the stream is close enough to the source's present for a read to be worth starting.
func (rs *Readers) StreamIsNear() bool { return rs.config.Stream.Reached(rs.horizon) }

// AwaitStream puts reads off until the stream has got to where the log ends now.
func (rs *Readers) AwaitStream(ctx context.Context) error {
	head, err := rs.config.Log.Head(ctx)
	if err == nil {
		rs.horizon = head
	}
	return err
}

// Start gives each idle reader something to read. Tables take turns, so that a small one doesn't wait for a large one.
func (rs *Readers) Start() {
	rs.feeds.CancelRetired()
	unsettled := rs.config.Tables.Unsettled()
	if len(unsettled) == 0 {
		return
	}
	now := rs.config.Runtime.Now()
	for idle := 0; idle < len(unsettled) && rs.chunks+len(rs.feeds.wholeReads) < rs.config.Parallelism; idle++ {
		rs.turn = (rs.turn + 1) % len(unsettled)
		f := rs.feeds.Of(unsettled[rs.turn])
		if f.Table.State != catalog.Backfilling || now.Before(f.Lock.RetryAt) {
			continue
		}
		if f.Table.ReadsWhole() && rs.startWholeRead(f, now) || rs.startChunk(f) {
			idle = -1
			if f.Lock.Active() { // one reader is enough to find out whether it still is
				f.Lock.RetryAt = now.Add(2 * LockPause)
			}
		}
	}
}

// Collect is Queue.Collect.
func (rs *Readers) Collect() { rs.queue.Collect() }

// Settle ends a collected read whose time has come, and returns nil if there is none. The stream must be between two transactions.
func (rs *Readers) Settle(ctx context.Context) (*Outcome, error) {
	result, err := rs.queue.Next()
	if result == nil {
		return nil, err
	}
	r, f := result.Task, result.Task.feed()
	defer r.release()
	if chunk, is := r.(*chunkRead); is && !r.Void() && result.Err == nil {
		if result.Err = chunk.judge(ctx); change.IsTransient(result.Err) {
			return nil, result.Err
		} else if result.Err != nil {
			result.Err = &change.RecopyError{Reason: UnplacedChanges}
		}
	}
	var outcome Outcome
	switch {
	case r.Void():
	case errors.Is(result.Err, change.ErrLocked): // a whole read meets a lock only before its first row
		outcome.Ending = Locked
		if f.whole != nil {
			f.whole.abandon()
		}
	case result.Err != nil:
		outcome = Outcome{Ending: Failed, Err: result.Err}
	default:
		outcome = r.settle()
	}
	if outcome.Ending == StreamLags {
		err = rs.AwaitStream(ctx)
	}
	outcome.Feed = f
	return &outcome, err
}

// fence returns once a read sees all that the stream had delivered at a position.
func (c *Config) fence(ctx context.Context, low change.Position) error {
	if crash.Disabled(crash.Fence) {
		return nil
	}
	return c.Log.Fence(ctx, low)
}
