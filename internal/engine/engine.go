// Package engine runs one pipeline from its checkpoint. A single loop puts the stream's
// changes and the backfills' rows in one order, and has the sink commit them with a checkpoint.
//
// A change passes through the roles in one direction: the follower takes it from the stream, its
// table's feed shows it to the reads that are under way, and the committer hands it to the sink.
// Each role keeps its state to itself, and calls only those that come after it in this list:
//
//	Loop       takes turns between the stream and all other work
//	follower   reads the stream
//	inbox      serves resync and repair requests
//	backfiller admits tables, and acts on the ends of their reads
//	discovery  finds the tables that the log doesn't introduce
//	surveyor   finds the foreign keys that it doesn't
//	repairer   mends the rows that foreign keys have changed unlogged
//	cascader   works out which those may be
//	healer     has tables copied again, flagged or parked
//	committer  is the only one to write to the sink, through its courier
//
// Invariant: a checkpoint lies between two source transactions, and the sink
// durably holds all that came before it. Nothing else lasts, so there is one
// way to recover, from a lost connection as from a crash: start again from the
// checkpoint.
package engine

import (
	"context"
	"errors"

	"github.com/tailrace-cdc/tailrace/internal/backfill"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/pipeline"
)

// History is what a process remembers from one Run to the next.
type History struct {
	// Reached means that both ends have answered once, so that losing one is no fault of the job's.
	Reached bool
	// Claimed means that the process has become the job's writer.
	Claimed bool
	// Progressed means that the last Run committed rows.
	Progressed bool
	// Refusal is the sink's refusal of a copy's rows, for the next Run to act on.
	Refusal *change.CopyError

	// colliding holds the copies in which a unique value has been found taken.
	colliding map[change.CopyID]bool
	// listed means that the tables which the process found at its start have been taken in.
	listed bool
	// goal is where the source's log ended when the process first looked, and goalServer on which server.
	goal       change.Position
	goalServer string
}

// NoteCollision reports whether err is a copy's first ErrTaken. The row in the way may be one that a
// cascade has changed unlogged, which the next Run allows for.
func (h *History) NoteCollision(err error) (first bool) {
	var refusal *change.CopyError
	if !errors.Is(err, change.ErrTaken) || !errors.As(err, &refusal) || h.colliding[refusal.CopyID] {
		return false
	}
	if h.colliding == nil {
		h.colliding = map[change.CopyID]bool{}
	}
	h.colliding[refusal.CopyID] = true
	return true
}

// Run connects a pipeline and runs it until it finishes or fails. When stop ends it commits what it has, and returns nil.
func Run(abort, stop context.Context, p *pipeline.Pipeline, history *History, limits backfill.Limits) (err error) {
	ctx, cancel := context.WithCancel(abort)
	defer cancel()
	// Until the loop runs there is nothing to commit, so a stop need not wait.
	stopsAtOnce := p.Runtime.AfterFunc(stop, cancel)
	defer stopsAtOnce()

	history.Progressed = false
	defer p.Close()
	if err := p.ConnectSource(ctx); err != nil {
		return err
	}
	if err := p.ConnectSink(ctx); err != nil {
		return err
	}
	s := &startup{ctx: ctx, stop: stop, pipeline: p, history: history, limits: limits}
	defer func() {
		if err != nil && s.ctx.Err() != nil { // whatever else went wrong follows from that
			err = context.Cause(s.ctx)
		}
		cancel()
		s.close()
	}()
	loop, err := s.start()
	if err != nil {
		return err
	}
	if !stopsAtOnce() {
		return context.Canceled
	}
	return loop.run()
}
