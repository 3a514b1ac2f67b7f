package engine

import (
	"errors"
	"fmt"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/backfill"
	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A busy stream pauses for the rest of the work after this many transactions or this much of the log.
const (
	transactionsPerTurn = 32
	bytesPerTurn        = 256 << 10
)

// transactions is the loop's place among the source's transactions.
type transactions struct {
	// serial numbers the current one.
	serial uint64
	// hasRows means that it has changed a followed table, and hasStatements that it holds a statement.
	hasRows, hasStatements bool
}

func (a *attempt) loop() error {
	clock := time.NewTicker(min(max(a.job.Sink.FlushInterval/10, 5*time.Millisecond), 50*time.Millisecond))
	defer clock.Stop()
	// Before any row is read, as a resync may be the cure for one that stopped the job.
	if err := a.serveRequests(); err != nil {
		return err
	}
	for {
		var err error
		drained := true
		if !a.holdsStream() {
			drained, err = a.readStream()
		}
		if err == nil {
			err = a.tend(drained)
		}
		if err != nil {
			return err
		}
		if a.stop.Err() != nil || a.atEnd() {
			if done, err := a.conclude(); done || err != nil {
				return err
			}
		}
		if !drained {
			continue
		}
		select {
		case <-a.stream.Ready():
		case t := <-a.finished:
			a.arrived(t)
		case d := <-a.delivered:
			a.received(d)
		case <-clock.C:
		case <-a.stop.Done():
		case <-a.ctx.Done():
		}
	}
}

// readStream takes in whole transactions until it is time for other work, and reports whether none is left.
func (a *attempt) readStream() (drained bool, err error) {
	first, began := a.serial, a.sequence
	for {
		e, err := a.stream.Next()
		if e == nil {
			return true, err
		}
		for _, child := range e.Cascades {
			a.warnOfCascade(child, e.Table)
		}
		if e.Unlogged != nil {
			a.registry.NoteUnlogged(e.Unlogged)
		}
		switch e.Kind {
		case change.Rows:
			err = a.takeRows(e)
		case change.Statement:
			err = a.takeStatement(e)
		case change.Boundary:
			urgent := a.hasStatements || a.buffered >= a.job.Sink.BatchBytes
			a.endTransaction(e)
			if a.passesStop(e) || urgent || a.serial-first >= transactionsPerTurn || a.sequence-began >= bytesPerTurn {
				return false, nil
			}
		case change.Skipped:
		}
		if a.sequence += e.Advance; err != nil {
			return false, err
		}
	}
}

func (a *attempt) endTransaction(e *change.Event) {
	if a.hasRows {
		a.noteTouchedSnapshots()
	}
	a.transactions = transactions{serial: a.serial + 1}
	a.registry.Sequence = a.sequence
	// A server that is skipping what the job has read also sends signs of life.
	if !e.Time.IsZero() && (!e.Idle || a.stream.Reached(a.past.goal)) {
		a.currentAsOf = e.Time
	}
}

func (a *attempt) takeRows(e *change.Event) error {
	t := a.registry.Lookup(e.Table)
	if t == nil || t.State == backfill.Absent {
		a.notice(e.Table)
		return nil
	}
	if e.Discarded && !a.changelog && t.Followed() && !t.Layout.AppendOnly { // those hold the log, and other copies the table
		return nil
	}
	if err := a.sealChunks(); err != nil {
		return err
	}
	f := a.byTable[t]
	batch := f.changes(a.serial)
	if batch == nil {
		return nil
	}
	a.hasRows = true
	rows, bytes := batch.Len(), batch.Bytes()
	if err := a.stream.Decode(a.ctx, f.source, a.sequence, batch); err != nil {
		batch.Truncate(min(f.rowsBefore, rows)) // the copy must not show half of the transaction
		if err := a.tableFailed(t, err); err != nil {
			return err
		}
		a.refreshFlows()
		return nil
	}
	f.plan.Stamp(batch, e.Origin, a.sequence)
	a.pace.take(a.stop, &a.job.Source, batch.Len()-rows, batch.Bytes()-bytes)
	switch {
	case f.whole != nil:
		return a.holdBack(f)
	case f.ordering != nil:
		f.withhold(batch, rows)
	default:
		for _, window := range f.windows {
			window.Note(batch, rows)
		}
	}
	a.enqueue(f, batch.Bytes()-bytes)
	// Past the limit, a boundary usually comes soon enough to share a commit.
	if a.buffered >= a.job.Sink.BatchBytes+a.job.Sink.BatchBytes/4 {
		return a.deliver(false)
	}
	return nil
}

// takeStatement follows DDL. Its steps are applied at the boundary after it, or
// at once if rows follow it, as in CREATE TABLE ... SELECT.
func (a *attempt) takeStatement(e *change.Event) error {
	effects, err := a.stream.Interpret(a.ctx, a.registry)
	if err != nil || len(effects.Tables) == 0 && effects.AnyTable == "" && len(effects.Unlogged) == 0 {
		return err
	}
	if !a.hasRows && !a.hasStatements && a.dirty() && a.concerns(effects) {
		// Should the statement stop the job, the checkpoint then stands right before it.
		if err := a.barrier(); err != nil {
			return err
		}
	}
	a.hasStatements = true
	if err := a.registry.Apply(effects); err != nil {
		return fmt.Errorf("follow the statement after %s: %w", a.stream.Position(), err)
	}
	a.registry.Locate(e.Origin)
	a.noteStatement(effects)
	a.refreshFlows()
	switch {
	case !e.MoreFollows || len(a.registry.Steps) == 0:
		return nil
	case a.hasRows:
		return errors.New("a transaction changes a table's definition after it has changed rows, which no known server logs")
	default:
		return a.barrier()
	}
}

func (a *attempt) concerns(effects change.Effects) bool {
	for _, c := range effects.Tables {
		if a.source.Selects(c.From) || a.source.Selects(c.To) {
			return true
		}
	}
	return false
}

// tend does all that happens between two transactions.
func (a *attempt) tend(drained bool) error {
	a.collect()
	if err := errors.Join(a.failure, a.ctx.Err()); err != nil {
		return err
	}
	for _, step := range []func() error{a.applyIfPlanned, a.settleTasks, a.finishBackfills, a.applyIfPlanned, a.startRecopies, a.serveRequests} {
		if err := step(); err != nil {
			return err
		}
	}
	a.startTasks()
	return a.deliverIfDue(drained)
}

// collect takes in, without waiting, what other goroutines have finished.
func (a *attempt) collect() {
	for {
		select {
		case t := <-a.finished:
			a.arrived(t)
		case d := <-a.delivered:
			a.received(d)
		default:
			return
		}
	}
}

// conclude commits for the last time, unless that turns up more to do.
func (a *attempt) conclude() (done bool, err error) {
	a.concluding = true
	err = a.barrier()
	if a.concluding = false; err != nil {
		return false, err
	}
	if a.stop.Err() != nil {
		a.log.Info("stopped", "at", a.stream.Position().String())
		return true, nil
	}
	if !a.atEnd() {
		return false, nil
	}
	a.warnOfUnsurveyed()
	a.log.Info("caught up", "at", a.stream.Position().String())
	for _, t := range a.registry.All() {
		switch {
		case t.Outdated != "":
			a.log.Warn("table has changed again since it was copied, so its copy is not current", "table", t.Name.String(), "reason", t.Outdated)
		case t.State != backfill.Parked:
		case a.job.Source.ParkOnError:
			a.log.Warn("table is still parked, so its copy is not current", "table", t.Name.String(), "reason", t.Reason)
		default:
			err = errors.Join(err, &backfill.TableError{Table: t.Name, Err: errors.New(t.Reason)})
		}
	}
	return true, err
}
