package engine

import (
	"cmp"
	"context"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/backfill"
	"github.com/tailrace-cdc/tailrace/internal/catalog"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/checkpoint"
	"github.com/tailrace-cdc/tailrace/internal/pipeline"
)

const (
	pollEvery = time.Second
	// bulkCommitEvery is how long full batches go to a sink with BulkBytes before their commit.
	bulkCommitEvery = 4 * time.Second
	// Stamps are checked at this interval, and less often for each table.
	stampsEvery, stampsPerTable = 5 * time.Second, 10 * time.Millisecond
)

// A committer decides when the buffer's rows go to the sink, and when a checkpoint goes with them.
type committer struct {
	ctx       context.Context
	pipeline  *pipeline.Pipeline
	inspector *pipeline.Inspector
	catalog   *catalog.Catalog
	stream    change.Stream
	sequence  *change.Sequence
	buffer    *backfill.Buffer
	courier   *courier
	cadence   cadence
	// describe adds to a checkpoint what the other roles know.
	describe func(*checkpoint.Head) checkpoint.State
	// awaitsRepair tells which tables may have rows that have changed unlogged.
	awaitsRepair func(*catalog.Table) bool
	// repeats has a write's rows read again, and says so, if rows that await a repair may be in their way.
	repeats func(g backfill.Gathered, rows *change.Batch) bool
	// beforeCommit is called ahead of each commit that falls due.
	beforeCommit func()
	// lasting holds the parts of the head that no run changes.
	lasting checkpoint.Head

	// recoveredPosition is the loaded checkpoint's, which commits keep until recovery is done.
	recoveredPosition change.Bookmark
	// uncommittedChunk means that a chunk has been written since the last checkpoint, and admitted that a table has been admitted.
	uncommittedChunk, admitted bool
	// concluding marks the checkpoints as the process's last.
	concluding bool
	// checkpoints counts those that have been made.
	checkpoints uint64

	dirtySince, filledAt, committedAt, polledAt, stampsAt, backfilledAt, wentLiveAt time.Time
}

func newCommitter(s *startup, c *catalog.Catalog, reads *backfill.Config, describe func(*checkpoint.Head) checkpoint.State) *committer {
	p, now := s.pipeline, s.pipeline.Runtime.Now()
	return &committer{ctx: s.ctx, pipeline: p, inspector: s.inspector, catalog: c, stream: s.stream, sequence: reads.Sequence, buffer: reads.Buffer,
		courier: &courier{ctx: s.ctx, pipeline: p, history: s.history, stream: s.stream, workers: reads.Workers, catalog: c, requests: s.requests},
		lasting: checkpoint.Head{Shards: p.Job.Shard.Count, Definition: p.Definition(), FirstName: s.saved.FirstName, Job: p.Job.CheckpointName(),
			FirstJob: s.saved.FirstJob, FormerJob: s.saved.FormerJob, HandingTo: s.saved.HandingTo},
		cadence: newCadence(&p.Job.Sink, p.Sink), describe: describe, recoveredPosition: s.saved.Position, polledAt: now, stampsAt: now, backfilledAt: now}
}

// endRecovery lets commits store the stream's own position, which may be on another server.
func (c *committer) endRecovery() { c.recoveredPosition = nil }

func (c *committer) collect() error                        { return c.courier.collect() }
func (c *committer) requests() []change.Request            { return c.courier.requests }
func (c *committer) dismiss(served []change.Request) error { return c.courier.dismiss(served) }
func (c *committer) noteAdmission()                        { c.admitted = true }

// full reports whether the buffer holds a whole batch.
func (c *committer) full() bool { return c.buffer.Bytes() >= c.pipeline.Job.Sink.BatchBytes }

// dirty reports whether anything awaits a commit.
func (c *committer) dirty() bool { return !c.dirtySince.IsZero() || !c.buffer.Empty() }

// markDirty has a commit follow within the flush interval.
func (c *committer) markDirty() {
	if c.dirtySince.IsZero() {
		c.dirtySince = c.pipeline.Runtime.Now()
	}
}

// nextCommit has one follow that covers all so far, and returns its number.
func (c *committer) nextCommit() uint64 {
	c.markDirty()
	return c.checkpoints + 1
}

func (c *committer) hasCommitted(number uint64) bool { return c.courier.commits >= number }

func (c *committer) commitEvery() time.Duration {
	every := max(pipeline.IdleCommitEvery, c.pipeline.Job.Sink.FlushInterval)
	return min(every, cmp.Or(c.pipeline.Sink.CommitEvery, every))
}

// A lull is what the loop knows of the moment, which decides whether rows wait for more.
type lull struct {
	// current means that the stream has nothing more and is not behind, and idle that it has nothing more and no read is under way.
	current, idle bool
	// urgent means that a repair awaits the next commit.
	urgent bool
}

// deliverIfDue sends a full batch at once, and any other as the cadence allows. A sink that is busy
// gets larger batches, not more of them. It reports whether the sink has all there is to give it.
func (c *committer) deliverIfDue(l lull) (current bool, err error) {
	if c.catalog.Tables.Unsaved() || !c.buffer.Empty() {
		c.markDirty()
	}
	now, interval := c.pipeline.Runtime.Now(), c.pipeline.Job.Sink.FlushInterval
	quiet := l.idle && min(now.Sub(c.committedAt), now.Sub(c.filledAt)) >= interval
	isDue := c.dirty() && (quiet || l.urgent || now.Sub(c.dirtySince) >= interval) || now.Sub(c.committedAt) >= c.commitEvery()
	streams := c.buffer.HasChanges() && !c.buffer.HasChunk()
	switch bulk := c.pipeline.Sink.BulkBytes; {
	case c.full():
		c.dirtySince, c.filledAt = now, now
		if bulk > 0 && c.buffer.Bytes() >= bulk && now.Sub(c.committedAt) < bulkCommitEvery {
			return false, c.flush()
		}
		c.beforeCommit()
		return false, c.startCommit()
	case c.courier.busy():
		return false, nil
	case streams && !l.urgent && now.Before(c.cadence.affordableAt()):
		if now.Sub(c.courier.lastHead.Heartbeat.SavedAt) >= c.commitEvery() {
			return false, c.courier.renew(now)
		}
	case isDue || streams && l.current && c.cadence.early && !now.Before(c.cadence.earliest()):
		if streams {
			c.cadence.spend(now, c.buffer.Targets())
		}
		if !isDue && c.pipeline.Sink.MakesParts { // a checkpoint would be a part too
			return false, c.flush()
		}
		c.beforeCommit()
		return false, c.startCommit()
	}
	if now.Sub(c.polledAt) >= pollEvery {
		poll := &delivery{}
		c.addPoll(poll, now)
		c.courier.send(poll)
	}
	return !c.dirty(), nil
}

// flush hands the buffer's rows to the sink, once that is free. It may be called within a transaction.
func (c *committer) flush() error { return c.deliver(false) }

// startCommit is flush with a checkpoint as of the last boundary. It doesn't wait for the result.
func (c *committer) startCommit() error { return c.deliver(true) }

// commit makes all that was gathered durable, with the catalog as it is.
func (c *committer) commit() error {
	if err := c.startCommit(); err != nil {
		return err
	}
	return c.courier.await()
}

// sealChunks commits a changelog's chunks ahead of a transaction's first row. It may
// then publish a part of the transaction early, as a replay gives the same rows.
func (c *committer) sealChunks() error {
	if c.pipeline.Sink.Changelog && (c.buffer.HasChunk() || c.uncommittedChunk) {
		return c.startCommit()
	}
	return nil
}

func (c *committer) deliver(commit bool) error {
	if !c.buffer.Empty() {
		c.markDirty()
	}
	if err := c.buffer.Judge(c.ctx, func(f *backfill.Feed) {
		if f.Table.Followed() {
			c.catalog.Readmit(f.Table, backfill.UnplacedChanges)
		}
	}); err != nil {
		return err
	}
	gathered, contents := c.buffer.Take()
	d := &delivery{gathered: gathered, contents: contents}
	for _, g := range gathered {
		if err := c.addWrite(d, g); err != nil {
			return err
		}
	}
	c.uncommittedChunk = c.uncommittedChunk || contents.Chunk
	if commit {
		if err := c.addCheckpoint(d); err != nil {
			return err
		}
	}
	if err := c.courier.await(); err != nil {
		return err
	}
	if commit || len(d.writes) > 0 {
		c.courier.send(d)
	}
	return nil
}

// addWrite puts a feed's rows into the layout of their copy. Rows that it can't hold fail their table.
func (c *committer) addWrite(d *delivery, g backfill.Gathered) error {
	t, to, rows := g.Feed.Table, g.Feed.Copy, g.Rows
	var err error
	if !g.Mended {
		rows, err = g.Feed.Plan.Apply(to.Layout, g.Rows)
	}
	switch {
	case err != nil && (t.State == catalog.Absent || t.State == catalog.Parked):
		return nil
	case err != nil:
		return c.catalog.Fail(t, err)
	case rows.Len() == 0:
		return nil
	}
	if at := c.pipeline.Sink.LossyKey(to.Layout, rows); at < 0 {
		lenient := to.Layout.Keyless() && !g.Mended && (!t.Followed() || c.awaitsRepair(t))
		repeats := c.courier.history.colliding[to.ID] && c.repeats(g, rows)
		d.writes = append(d.writes, change.Write{Copy: to, Batch: rows, Lenient: lenient, Repeats: repeats, Ahead: !repeats && mayGoAhead(g, c.pipeline.Job.Sink.Parallelism)})
		d.tables = append(d.tables, g.Feed.Source.Name)
	} else if t.Layout != nil {
		c.catalog.StoreAsText(t, to.Layout.Fields[at].ID)
	}
	return nil
}

// mayGoAhead reports whether a replay would write these rows over, and no reader is promised whole transactions of them.
// A repair's rows are not replayed, and a copy that keeps history would keep what a replay finds.
func mayGoAhead(g backfill.Gathered, sessions int) bool {
	t, to := g.Feed.Table, g.Feed.Copy
	if l := to.Layout; g.Mended || g.Feed.Retired() || t.ReadsWhole() || l.Keyless() || l.DeclaredKey != nil || l.History || l.DeletedAt != 0 {
		return false
	}
	return sessions > 1 || t.State == catalog.Backfilling && !to.Adopted()
}

func (c *committer) addCheckpoint(d *delivery) (err error) {
	p, tables, now := c.pipeline, c.catalog.Tables, c.pipeline.Runtime.Now()
	if p.Sink.Changelog {
		origin := c.stream.Origin()
		origin.Time = now
		c.catalog.Steps.SetOrigin(&origin)
	}
	if c.uncommittedChunk || len(tables.Unsettled()) == 0 {
		c.backfilledAt = now
	}
	d.head = new(c.lasting)
	d.head.Position, d.head.Sequence, d.head.Ledger = c.recoveredPosition, c.sequence.AtBoundary(), c.catalog.Ledger()
	d.head.Heartbeat = checkpoint.Heartbeat{Position: c.stream.Position().String(), SavedAt: now, BackfilledAt: c.backfilledAt,
		CommitEvery: max(c.commitEvery(), pipeline.IdleCommitEvery), Stopped: c.concluding}
	state := c.describe(d.head)
	if d.head.Position == nil {
		if d.head.Position, err = c.stream.Bookmark(); err != nil {
			return err
		}
	}
	var changed []*catalog.Table
	if d.entries, changed, err = checkpoint.Encode(d.head, state); err != nil {
		return err
	}

	p.Monitor.ShowTables(tables, changed, false)
	d.contents.Chunk, c.uncommittedChunk = c.uncommittedChunk, false
	c.dirtySince, c.committedAt, c.checkpoints = time.Time{}, now, c.checkpoints+1
	if now.Sub(c.polledAt) >= pollEvery {
		c.addPoll(d, now)
	}
	return nil
}

// addPoll also has the stamps checked, if that is due and the sink is as the catalog says.
func (c *committer) addPoll(d *delivery, now time.Time) {
	d.poll, c.polledAt = true, now
	due := now.Sub(c.stampsAt) >= stampsEvery+time.Duration(c.catalog.Tables.Len())*stampsPerTable
	if due && !c.pipeline.Sink.Changelog && len(c.catalog.Steps.Pending()) == 0 {
		d.stamps, c.stampsAt = newStampCheck(c.catalog.Tables.All()), now
	}
}

func (c *committer) readStamps() (stamps map[change.TableName]change.CopyID, err error) {
	err = c.courier.use(func(ctx context.Context) (err error) {
		stamps, err = c.pipeline.Sink.Stamps(ctx, newStampCheck(c.catalog.Tables.All()).databases)
		return err
	})
	return stamps, err
}

func (c *committer) highestVersion(of *change.Copy) (highest uint64, err error) {
	err = c.courier.use(func(ctx context.Context) (err error) {
		highest, err = c.pipeline.Sink.HighestVersion(ctx, of)
		return err
	})
	return highest, err
}
