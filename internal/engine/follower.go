package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/backfill"
	"github.com/tailrace-cdc/tailrace/internal/catalog"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/pipeline"
)

// A busy stream pauses for the rest of the work after this many transactions or this much of the log.
const (
	transactionsPerTurn = 32
	bytesPerTurn        = 256 << 10
)

// A follower reads the stream. It gives rows to their tables' feeds and statements to the catalog, and advances the sequence.
type follower struct {
	ctx, stop context.Context
	pipeline  *pipeline.Pipeline
	stream    change.Stream
	sequence  *change.Sequence
	catalog   *catalog.Catalog
	feeds     *backfill.Feeds
	buffer    *backfill.Buffer
	pacer     backfill.Pacer

	stopRule  *stopRule
	discovery *discovery
	surveyor  *surveyor
	cascader  *cascader
	healer    *healer
	committer *committer

	// currentAsOf is the moment up to which the stream has been read.
	currentAsOf time.Time
	// transaction numbers the one in hand, and began is its change.Origin.Began.
	transaction, began uint64
	// hasRows means that it has changed a followed table, and hasStatements that it holds a statement.
	hasRows, hasStatements bool
	// created holds the tables that it has made for its rows.
	created []*catalog.Table
}

func (f *follower) current() time.Time { return f.currentAsOf }

// read takes in whole transactions until it is time for other work, and reports whether none is left.
func (f *follower) read() (drained bool, err error) {
	first, began := f.transaction, f.sequence.Current()
	for {
		e, err := f.stream.Next()
		if e == nil {
			return true, err
		}

		if e.Unlogged != nil {
			f.catalog.NoteUnlogged(e.Unlogged)
		}
		switch e.Kind {
		case change.Rows:
			if err = f.cascader.takeRows(e); err == nil {
				err = f.takeRows(e)
			}
		case change.Statement:
			err = f.takeStatement(e)
		case change.Boundary:
			urgent := f.hasStatements || f.buffer.Bytes() >= f.pipeline.Job.Sink.BatchBytes
			f.endTransaction(e)
			if f.stopRule.passes(e, f.currentAsOf) || urgent || f.transaction-first >= transactionsPerTurn || f.sequence.Current()-began >= bytesPerTurn {
				return false, nil
			}
		case change.Skipped:
			err = f.cascader.takeRows(e)
		}
		if err != nil {
			return false, err
		}
		f.sequence.Advance(e.Advance)
	}
}

func (f *follower) endTransaction(e *change.Event) {
	if f.hasRows {
		f.feeds.EndTransaction(f.transaction)
	}
	for _, t := range f.created {
		f.catalog.Tables.SetTentative(t, false)
	}
	f.transaction, f.hasRows, f.hasStatements, f.created = f.transaction+1, false, false, nil
	f.sequence.EndTransaction()
	// A server that is skipping what the job has read also sends signs of life.
	if !e.Time.IsZero() && (!e.Idle || f.stopRule.reachedGoal()) {
		f.currentAsOf = e.Time
	}
}

func (f *follower) takeRows(e *change.Event) error {
	t := f.catalog.Tables.Present(e.Table)
	if t == nil {
		f.discovery.notice(e.Table)
		return nil
	}
	if e.Discarded && !f.pipeline.Sink.Changelog && t.Followed() && !t.Layout.AppendOnly { // those hold the log, and other copies the table
		return nil
	}
	if !f.hasRows && !f.hasStatements {
		if err := f.committer.sealChunks(); err != nil {
			return err
		}
	}
	feed := f.feeds.Of(t)
	if !feed.Follows() {
		return nil
	}
	if e.Origin != nil {
		if !f.hasRows {
			f.began = e.Origin.Offset
		}
		e.Origin.Began = f.began
	}
	f.hasRows = true
	taken, err := feed.Decode(f.ctx, e, f.transaction)
	if errors.Is(err, change.ErrLacksGenerated) && f.cascader.routes.canRepair(feed) {
		return f.cascader.readAgain(feed)
	} else if err != nil {
		feed.Abandon()
		return f.healer.tableFailed(t, err)
	}
	f.pacer.Take(f.stop, taken.Rows, taken.Bytes)
	if err := feed.Route(taken); err != nil {
		return err
	}
	// Past the limit, a boundary usually comes soon enough to share a commit.
	if limit := f.pipeline.Job.Sink.BatchBytes; f.buffer.Bytes() >= limit+limit/4 {
		return f.committer.flush()
	}
	return nil
}

// takeStatement follows DDL. Its steps are applied at the boundary after it, or
// at once if rows follow it, as in CREATE TABLE ... SELECT.
func (f *follower) takeStatement(e *change.Event) error {
	effects, err := f.stream.Interpret(f.ctx, f.cascader.graph.Schemas(f.catalog.Tables))
	if err != nil || len(effects.Tables) == 0 && effects.AnyTable == "" && len(effects.Unlogged) == 0 {
		return err
	}
	if !f.hasRows && !f.hasStatements && f.committer.dirty() && f.concerns(effects) {
		// Should the statement stop the job, the checkpoint then stands right before it.
		if err := f.committer.barrier(); err != nil {
			return err
		}
	}
	f.hasStatements = true
	f.cascader.beforeStatement(effects)
	f.catalog.Apply(effects)
	if err := f.committer.decide(); err != nil {
		return fmt.Errorf("follow the statement after %s: %w", f.stream.Position(), err)
	}
	if e.Polled && len(f.catalog.Steps.Pending()) > 0 { // the next chunk must reach the steps' floors
		f.sequence.RaiseAbove(0)
	}
	if f.pipeline.Sink.Changelog {
		f.catalog.Steps.SetOrigin(e.Origin)
	}
	f.feeds.CancelRetired() // before the steps, which may take long
	f.discovery.noteStatement(effects)
	f.surveyor.noteStatement(effects)
	f.cascader.afterStatement(effects)
	switch {
	case !e.MoreFollows || len(f.catalog.Steps.Pending()) == 0:
		return nil
	case f.hasRows:
		return errors.New("a transaction changes a table's definition after it has changed rows, which no known server logs")
	}
	for _, c := range effects.Tables {
		if t := f.catalog.Tables.Present(c.To); c.From.IsZero() && t != nil && t.Followed() {
			f.catalog.Tables.SetTentative(t, true)
			f.created = append(f.created, t)
		}
	}
	return f.committer.barrier()
}

func (f *follower) concerns(effects change.Effects) bool {
	selects := f.pipeline.Selection.Selects
	return slices.ContainsFunc(effects.Tables, func(c change.SchemaChange) bool { return selects(c.From) || selects(c.To) })
}
