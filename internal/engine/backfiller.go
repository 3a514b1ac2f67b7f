package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/backfill"
	"github.com/tailrace-cdc/tailrace/internal/catalog"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/pipeline"
)

// A backfiller takes tables from pending to live: it has them described and admitted, starts their reads, and acts on how those end.
type backfiller struct {
	ctx          context.Context
	pipeline     *pipeline.Pipeline
	catalog      *catalog.Catalog
	feeds        *backfill.Feeds
	readers      *backfill.Readers
	descriptions *backfill.Queue[*descriptions]

	discovery *discovery
	surveyor  *surveyor
	healer    *healer
	committer *committer
	// complete holds the feeds whose history has all been buffered.
	complete []*backfill.Feed
}

func (b *backfiller) busy() bool { return b.readers.Len()+b.descriptions.Len() > 0 }

func (b *backfiller) start() {
	if !b.readers.StreamIsNear() {
		return
	}
	if b.catalog.Tables.HasPending() && b.descriptions.Len() == 0 {
		b.startDescribing()
	}
	b.readers.Start()
}

// tablesPerDescription is how many tables share a task, and with it a barrier.
const tablesPerDescription = 64

func (b *backfiller) startDescribing() {
	task := &descriptions{source: b.pipeline.Source.Tables}
	var locked *backfill.Feed
	for _, t := range b.catalog.Tables.Unsettled() {
		if len(task.tables) == tablesPerDescription {
			break
		} else if t.State != catalog.Pending {
			continue
		}
		if f := b.feeds.Of(t); !f.Lock.Active() {
			task.add(f)
		} else if locked == nil || f.Lock.RetryAt.Before(locked.Lock.RetryAt) {
			locked = f
		}
	}
	if locked != nil && b.pipeline.Runtime.Now().After(locked.Lock.RetryAt) { // it goes last, as a lock ends the task
		task.add(locked)
	}
	if len(task.tables) > 0 {
		names := make([]change.TableName, len(task.tables))
		for i, d := range task.tables {
			names[i] = d.name
		}
		task.survey = b.surveyor.begin(names)
		b.descriptions.Start(b.ctx, task)
	}
}

// settle acts on each task whose high watermark the stream has reached. It gives the rows that were read for a repair to repair.
func (b *backfiller) settle(repair func(*backfill.Feed, *backfill.KeyRead) error) error {
	b.descriptions.Collect()
	b.readers.Collect()
	if err := b.settleDescriptions(); err != nil {
		return err
	}
	for {
		if err := b.committer.applyIfPlanned(); err != nil { // before any more rows are gathered
			return err
		}
		outcome, err := b.readers.Settle(b.ctx)
		switch {
		case err != nil:
		case outcome == nil:
			return b.finishBackfills()
		case outcome.Ending == backfill.KeysRead:
			err = repair(outcome.Feed, outcome.Keys)
		default:
			err = b.act(outcome)
		}
		if err != nil {
			return err
		}
	}
}

func (b *backfiller) settleDescriptions() error {
	result, err := b.descriptions.Next()
	if result == nil {
		return err
	}
	if result.Err != nil {
		return result.Err
	}
	surveyed := b.surveyor.learn(result.Task.survey)
	for _, d := range result.Task.tables {
		// A table whose keys are not settled is described again.
		if err == nil && !d.feed.Retired() && (surveyed[d.name] || d.err != nil || b.pipeline.Source.Log == nil) {
			err = b.admit(d)
		}
	}
	return err
}

func (b *backfiller) admit(d *description) error {
	switch t := d.feed.Table; {
	case errors.Is(d.err, change.ErrLocked):
		b.noteLocked(d.feed)
		return nil
	case errors.Is(d.err, change.ErrNoTable):
		b.catalog.Forget(t, "it is not at the source")
		return nil
	case d.err != nil:
		return b.catalog.Fail(t, d.err)
	default:
		if d.schema.Storage != "" { // a listing audits the source
			b.discovery.listSoon()
		}
		b.catalog.Admit(t, d.schema, d.estimate)
		b.committer.noteAdmission()
		return b.committer.decide()
	}
}

func (b *backfiller) act(outcome *backfill.Outcome) error {
	switch f := outcome.Feed; outcome.Ending {
	case backfill.LastChunk:
		b.complete = append(b.complete, f)
	case backfill.SnapshotEnd:
		b.complete = append(b.complete, f)
		return b.replay(f)
	case backfill.Locked:
		b.noteLocked(f)
	case backfill.NeverQuiet:
		b.catalog.Park(f.Table, "it has no key, and the same rows keep changing too fast for any snapshot to count them; give it a primary key, "+
			"or set source.snapshot.lock-keyless-tables = true, then run tailrace resync for it")
	case backfill.Failed:
		return b.healer.readFailed(f.Table, outcome.Err)
	case backfill.Discarded, backfill.Emitted, backfill.StreamLags, backfill.KeysRead:
	}
	return nil
}

// replay passes on the changes that a whole read has held back. A changelog
// commits as it goes, since a crash has the table copied again anyway.
func (b *backfiller) replay(f *backfill.Feed) error {
	deliver := b.committer.flush
	if b.pipeline.Sink.Changelog {
		deliver = b.committer.startCommit
	}
	if err := deliver(); err != nil {
		return err
	}
	return f.Replay(func() error {
		if !b.committer.full() {
			return nil
		}
		return deliver()
	})
}

// finishBackfills makes the complete tables live. One that replaces older rows waits until it is known that the sink takes its last.
func (b *backfiller) finishBackfills() error {
	if len(b.complete) == 0 {
		return nil
	}
	if slices.ContainsFunc(b.complete, func(f *backfill.Feed) bool {
		return f.Table.Shadow != nil || f.Table.Copy.Adopted() || f.Table.ReadsWhole()
	}) {
		if err := b.committer.flush(); err != nil {
			return err
		}
	}
	for _, f := range b.complete {
		if !f.Retired() {
			b.catalog.Finish(f.Table)
		}
	}
	b.complete = nil
	return b.committer.applyIfPlanned()
}

func (b *backfiller) noteLocked(f *backfill.Feed) {
	if b.feeds.NoteLocked(f) {
		b.pipeline.Logger.Warn("table is locked at the source, so it waits while the others go on", "table", f.Table.Name.String(),
			"cure", "none; it goes on once the session that holds the lock, or the DDL that waits for one, has ended (see "+b.pipeline.Source.LockHint+")")
		b.committer.markDirty()
	}
}
