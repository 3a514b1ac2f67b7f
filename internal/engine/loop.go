package engine

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/backfill"
	"github.com/tailrace-cdc/tailrace/internal/cascade"
	"github.com/tailrace-cdc/tailrace/internal/catalog"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/checkpoint"
	"github.com/tailrace-cdc/tailrace/internal/job"
	"github.com/tailrace-cdc/tailrace/internal/pipeline"
	"github.com/tailrace-cdc/tailrace/internal/sched"
)

// A Loop takes turns between the stream and all that happens between two of its transactions.
type Loop struct {
	ctx, stop context.Context
	pipeline  *pipeline.Pipeline
	log       *slog.Logger
	stream    change.Stream
	sequence  *change.Sequence
	catalog   *catalog.Catalog
	feeds     *backfill.Feeds
	workers   *sched.Workers

	stopRule   *stopRule
	follower   *follower
	inbox      *inbox
	backfiller *backfiller
	discovery  *discovery
	surveyor   *surveyor
	repairer   *repairer
	cascader   *cascader
	healer     *healer
	committer  *committer
	reporter   *reporter
	// settled is whether no backfill was left after the last step.
	settled bool
	// endedAt is when the job first had nothing left but repairs. It doesn't wait for those that arise later.
	endedAt time.Time
}

func newLoop(s *startup) *Loop {
	p, source := s.pipeline, &s.pipeline.Job.Source
	l := &Loop{ctx: s.ctx, stop: s.stop, pipeline: p, log: p.Logger, stream: s.stream,
		sequence: change.NewSequence(s.saved.Sequence), workers: sched.NewWorkers(p.Runtime)}
	l.catalog = catalog.New(p.CatalogOptions(), l.sequence, s.saved.Ledger, s.saved.Tables)
	reads := &backfill.Config{Reader: p.Source.Reader, Log: p.Log, Stream: s.stream, Sequence: l.sequence, Tables: l.catalog.Tables,
		Buffer: &backfill.Buffer{}, Transforms: p.Transforms, Parallelism: source.Parallelism, ChunkRows: source.ChunkRows,
		Rate: backfill.Rate{Rows: source.RowsPerSecond, Bytes: source.BytesPerSecond}, SpillDir: source.SpillDir, LockKeyless: source.LockKeyless,
		Withholds: p.KeepsChangelogValid(), Limits: s.limits, Runtime: p.Runtime, Workers: l.workers, Logger: p.Logger}
	l.feeds = backfill.NewFeeds(s.ctx, reads)
	readers := backfill.NewReaders(l.feeds, s.head)

	l.committer = newCommitter(s, l.catalog, reads, l.describe)
	l.reporter = &reporter{pipeline: p, tables: l.catalog.Tables, feeds: l.feeds, readers: readers, samples: map[uint64][2]sample{}}
	l.healer = newHealer(p, l.catalog, l.committer)
	l.addCascadeRoles(s, reads, readers)
	l.discovery = newDiscovery(s, l.catalog, reads, l.healer)
	l.backfiller = &backfiller{ctx: s.ctx, pipeline: p, catalog: l.catalog, feeds: l.feeds, readers: readers,
		descriptions: backfill.NewQueue[*descriptions](reads), discovery: l.discovery, surveyor: l.surveyor, healer: l.healer, committer: l.committer}
	l.inbox = &inbox{log: p.Logger, catalog: l.catalog, sequence: l.sequence, feeds: l.feeds, readers: readers,
		changelog: p.Sink.Changelog, cascader: l.cascader, healer: l.healer, committer: l.committer, repaired: map[string]int{}}
	l.stopRule = &stopRule{stop: &source.Stop, stream: s.stream, goal: s.history.goal, at: s.stopAt,
		passed: l.aligns() && s.stream.Reached(s.stopAt)}
	l.follower = &follower{ctx: s.ctx, stop: s.stop, pipeline: p, stream: s.stream, sequence: l.sequence, catalog: l.catalog, feeds: l.feeds,
		buffer: reads.Buffer, pacer: backfill.Pacer{Rate: reads.Rate, Runtime: p.Runtime},
		stopRule: l.stopRule, discovery: l.discovery, surveyor: l.surveyor, cascader: l.cascader, healer: l.healer, committer: l.committer,
		currentAsOf: s.saved.Heartbeat.CurrentAsOf}
	if s.saved.Position == nil { // a new job starts at the log's end
		l.follower.currentAsOf = p.Runtime.Now()
	}
	p.Monitor.ShowTables(l.catalog.Tables, l.catalog.Tables.All(), true)
	return l
}

func (l *Loop) addCascadeRoles(s *startup, reads *backfill.Config, readers *backfill.Readers) {
	p, repairs := s.pipeline, cascade.NewRepairs(s.saved.Repairs)
	routes := &routes{pipeline: p, tables: l.catalog.Tables, feeds: l.feeds, graph: s.graph}
	l.cascader = &cascader{ctx: s.ctx, pipeline: p, stream: s.stream, catalog: l.catalog, graph: s.graph, repairs: repairs, routes: routes,
		committer: l.committer, limit: s.limits.RepairBytes, ceilings: map[*backfill.Feed]*ceiling{}}
	l.repairer = &repairer{ctx: s.ctx, pipeline: p, catalog: l.catalog, sequence: l.sequence, repairs: repairs, routes: routes, readers: readers,
		queue: backfill.NewQueue[*backfill.Comparison](reads), lookups: lookups{pipeline: p}, cascader: l.cascader, healer: l.healer, committer: l.committer,
		tables: map[*backfill.Feed]*repairedTable{}}
	l.surveyor = &surveyor{ctx: s.ctx, pipeline: p, graph: s.graph, readers: readers, queue: backfill.NewQueue[*survey](reads), cascader: l.cascader,
		unread: map[change.TableName]error{}}
	l.committer.awaitsRepair, l.committer.repeats, l.committer.beforeCommit = l.cascader.awaitsRepair, l.cascader.repeat, l.repairer.reserveVersions
}

// describe adds to a checkpoint what the roles ahead of the committer know.
func (l *Loop) describe(head *checkpoint.Head) checkpoint.State {
	l.cascader.review()
	head.Discovered, head.Surveyed, head.Heartbeat.Backlogs = l.discovery.hasFirstTables(), true, l.repairer.backlogs()
	head.Heartbeat.CurrentAsOf, head.Heartbeat.Risks, head.Heartbeat.Waits = l.follower.current(), append(l.surveyor.risks(), l.healer.currentRisks()...), l.reporter.waits()
	head.Heartbeat.Stalls, head.Heartbeat.Rates = l.pipeline.Monitor.Waits(), l.reporter.rates()
	return checkpoint.State{Tables: l.catalog.Tables, Graph: l.cascader.graph, Repairs: l.cascader.repairs}
}

func (l *Loop) close() {
	l.reporter.close()
	l.workers.Wait()
	l.feeds.Close()
	l.repairer.close()
}

// A Turn says what a Step has left to do.
type Turn uint8

// The results of a step.
const (
	Busy     Turn = iota // the stream has more
	Idle                 // nothing, until the stream, a worker or the clock has news
	Finished             // the job has committed for the last time
)

func (l *Loop) run() error {
	// Before any row is read, as a resync may be the cure for one that stopped the job.
	if err := l.inbox.serve(); err != nil {
		return err
	}
	tick := min(max(l.pipeline.Job.Sink.FlushInterval/10, 5*time.Millisecond), 50*time.Millisecond)
	for {
		turn, err := l.Step()
		if err != nil || turn == Finished {
			return err
		}
		if turn == Idle {
			runtime := l.pipeline.Runtime
			runtime.Wait(l.ctx, l.committer.cadence.patience(runtime.Now(), tick), l.stream.Ready(), l.workers.Finished, l.stop.Done())
		}
	}
}

// Step reads a few whole transactions, and then does all that is due between two.
func (l *Loop) Step() (_ Turn, err error) {
	drained := true
	if !l.holdsStream() {
		if drained, err = l.follower.read(); err != nil {
			return Busy, err
		}
	}
	if err := l.betweenTransactions(drained); err != nil {
		return Busy, err
	}
	if l.stop.Err() != nil || l.atEnd() && !l.awaitsRepairs() {
		if done, err := l.conclude(); done || err != nil {
			return Finished, err
		}
	}
	if drained {
		return Idle, nil
	}
	return Busy, nil
}

func (l *Loop) betweenTransactions(drained bool) error {
	if err := errors.Join(l.committer.collect(), l.ctx.Err()); err != nil {
		return err
	}
	l.cascader.review()
	if err := l.committer.applyIfPlanned(); err != nil {
		return err
	}
	if err := errors.Join(l.discovery.settle(), l.surveyor.settle()); err != nil {
		return err
	}
	if err := l.backfiller.settle(l.inbox.repair); err != nil {
		return err
	}
	l.healer.ageMismatches()
	l.healer.recopyOutdated(l.stopRule.reached())
	if err := l.inbox.serve(); err != nil {
		return err
	}
	l.feeds.CancelRetired()
	l.announceSettled()
	l.discovery.start()
	if l.startsReads() {
		l.backfiller.start()
	}
	l.reporter.look()
	urgent, err := l.repair()
	if err != nil {
		return err
	}
	moment := lull{current: drained && l.pipeline.Runtime.Now().Sub(l.follower.current()) < behindBy,
		idle: drained && !l.backfiller.busy() && !l.discovery.busy(), urgent: urgent && drained}
	if current, err := l.committer.deliverIfDue(moment); err != nil || !current || !drained {
		return err
	}
	l.pipeline.Monitor.Advance(l.follower.current())
	return nil
}

// repair gives cascades their turn, and reports whether a commit should follow at once. While
// other rows flow, repairs wait for the commits that those make, and so don't cut their batches short.
func (l *Loop) repair() (urgent bool, err error) {
	ending := !l.endedAt.IsZero()
	l.cascader.review()
	if l.startsReads() {
		l.surveyor.start()
		if err := l.repairer.start(ending); err != nil {
			return false, err
		}
	}
	awaitsCommit, err := l.repairer.advance()
	return awaitsCommit && (ending || !l.follower.buffer.HasChanges()), err
}

// aligns reports whether the run only takes the stream to a position for a handover. A read would take it further.
func (l *Loop) aligns() bool { return l.pipeline.Job.AlignAt != "" }

func (l *Loop) startsReads() bool { return l.stop.Err() == nil && !l.aligns() }

// announceSettled logs each time that no backfill is left.
func (l *Loop) announceSettled() {
	tables := l.catalog.Tables
	settled := l.discovery.hasListed() && len(tables.Unsettled()) == 0 && !tables.HasWentLive()
	if settled && !l.settled {
		if slices.ContainsFunc(tables.All(), func(t *catalog.Table) bool { return t.State == catalog.Parked }) {
			l.log.Warn("no backfill is left, but some tables are parked; see tailrace status")
		} else {
			l.log.Info("all tables are live")
		}
	}
	l.settled = settled
}

// holdsStream reports whether the stream must stay where it is. Only a backfill
// takes it past the stop, as that reads the table as it is now.
func (l *Loop) holdsStream() bool {
	return l.stopRule.hasPassed() && (l.aligns() || l.discovery.hasFirstTables() && len(l.catalog.Tables.Unsettled()) == 0)
}

// atEnd reports whether the job has done all that its modes ask.
func (l *Loop) atEnd() bool {
	if l.pipeline.Job.Source.Stop.Mode != job.StopLatest && l.pipeline.Source.Log != nil {
		return l.holdsStream()
	}
	return l.stopRule.reachedGoal() && !l.discovery.expectsMore() && len(l.committer.requests()) == 0 && len(l.catalog.Tables.Unsettled()) == 0
}

// awaitsRepairs follows atEnd. A repair reads the source as it is now, so a job that stops short of the log's end leaves them pending.
func (l *Loop) awaitsRepairs() bool {
	if l.endedAt.IsZero() || l.surveyor.busy() {
		l.endedAt = l.pipeline.Runtime.Now()
	}
	if l.aligns() || !l.repairer.owes(l.endedAt) && !l.surveyor.busy() {
		return false
	} else if !l.holdsStream() {
		return true
	}
	head, err := l.pipeline.Log.Head(l.ctx)
	return err == nil && l.stream.Reached(head)
}

// conclude commits for the last time, unless that turns up more to do.
func (l *Loop) conclude() (done bool, err error) {
	if err := l.committer.lastBarrier(); err != nil {
		return false, err
	}
	if l.stop.Err() != nil {
		l.log.Info("stopped", "at", l.stream.Position().String())
		return true, nil
	}
	if !l.atEnd() || l.awaitsRepairs() {
		return false, nil
	}
	if l.aligns() {
		return true, nil
	}
	l.discovery.warnOfUnlisted()
	l.log.Info("caught up", "at", l.stream.Position().String())
	for _, t := range l.catalog.Tables.All() {
		switch {
		case t.Outdated != "":
			l.log.Warn("table has changed again since it was copied, so its copy is not current", "table", t.Name.String(), "reason", t.Outdated)
		case l.cascader.awaitsRepair(t):
			l.log.Warn("a cascade has yet to be repaired in the table, so its copy is not current", "table", t.Name.String(),
				"cure", "run the job again with stop.mode = latest or never")
		case t.State != catalog.Parked:
		case l.pipeline.Job.Source.ParkOnError:
			l.log.Warn("table is still parked, so its copy is not current", "table", t.Name.String(), "reason", t.Reason)
		default:
			err = errors.Join(err, &catalog.TableError{Table: t.Name, Err: errors.New(t.Reason)})
		}
	}
	return true, err
}
