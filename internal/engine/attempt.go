package engine

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/backfill"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/crash"
	"github.com/tailrace-cdc/tailrace/internal/job"
	"github.com/tailrace-cdc/tailrace/internal/transform"
)

// An attempt is one run from a checkpoint. Only its loop touches it, apart from
// what tasks and deliveries are handed.
type attempt struct {
	ctx     context.Context
	stop    context.Context
	job     *job.Job
	chain   transform.Chain
	log     *slog.Logger
	monitor *Monitor
	past    *history

	source   change.Source
	sink     change.Sink
	stream   change.Stream
	registry *backfill.Registry
	// goroutines counts the tasks and deliveries that are under way.
	goroutines sync.WaitGroup

	// sequence counts the log up to the current event. The registry has it as of the last boundary.
	sequence uint64
	// currentAsOf is the moment up to which the stream has been read.
	currentAsOf time.Time
	// discovered means that the job's first tables have been taken in.
	discovered bool

	logging
	transactions
	flows
	tasks
	deliveries
	discovery
	inbox
	healing
	ownership
	ending
	// pace holds the stream to read_limit.
	pace pacer
}

func runAttempt(abort, stop context.Context, config *Config, past *history) (err error) {
	ctx, cancel := context.WithCancel(abort)
	defer cancel()
	// Until the loop runs there is nothing to commit, so a stop need not wait.
	stopsAtOnce := context.AfterFunc(stop, cancel)
	defer stopsAtOnce()

	a := &attempt{ctx: ctx, stop: stop, job: config.Job, chain: config.Chain, log: config.Log, monitor: config.Monitor, past: past}
	if a.source, err = config.OpenSource(ctx); err != nil {
		return err
	}
	defer a.source.Close()
	sink, err := config.OpenSink(ctx)
	if err != nil {
		return err
	}
	defer sink.Close()
	a.useSink(sink)
	defer func() {
		if err != nil && a.ctx.Err() != nil { // whatever else went wrong follows from that
			err = context.Cause(a.ctx)
		}
		cancel()
		a.release()
	}()
	if err := a.begin(config); err != nil {
		return err
	}
	if !stopsAtOnce() {
		return context.Canceled
	}
	return a.loop()
}

// release frees what the attempt holds, once its context has ended.
func (a *attempt) release() {
	a.goroutines.Wait()
	for _, f := range a.byTable {
		a.retire(f)
	}
	if a.stream != nil {
		a.stream.Close()
	}
}

// LockName is the same for every process that runs this job.
func LockName(j *job.Job, sink change.Sink) string { return lockName(j.CheckpointName(), sink) }

func lockName(job string, sink change.Sink) string { return job + "\x00" + sink.Identity() }

// begin checks all that it can before it writes anything, then claims the job.
func (a *attempt) begin(config *Config) error {
	held, err := a.source.Lock(a.ctx, LockName(a.job, a.sink), a.awaitTurn())
	if err != nil {
		return err
	}
	a.ctx = held

	var entries change.Entries
	var requests []change.Request
	if err := a.withSink(func(ctx context.Context) (err error) {
		if entries, err = a.sink.Load(ctx); err == nil {
			requests, err = a.sink.Requests(ctx)
		}
		return err
	}); err != nil {
		return err
	}
	a.past.reached = true
	saved, err := decodeCheckpoint(entries)
	if err == nil {
		err = saved.checkIdentity(a.job)
	}
	if err != nil {
		return err
	}
	if err := a.withSink(func(ctx context.Context) error { return checkShardCount(ctx, *config, saved) }); err != nil {
		return err
	}
	if len(entries) == 0 {
		saved.Instance += shardMark(a.job.Shard)
	}
	a.instance = saved.Instance
	tables, err := a.preflight(entries)
	if err != nil {
		return err
	}
	doubts, err := a.source.Audit(a.ctx)
	if err != nil {
		return err
	}
	head, err := a.source.Head(a.ctx)
	if err != nil {
		return err
	}
	opening, err := a.open(saved, tables)
	if err != nil {
		return err
	}
	lost, err := a.follow(saved, requests)
	if err != nil {
		return err
	}
	if err := a.claim(entries); err != nil {
		return err
	}
	if a.past.goal == nil || a.past.goalServer != a.source.Server() || lost != "" {
		a.past.goal, a.past.goalServer = head, a.source.Server()
	}
	if saved.Position == nil { // a new job starts at the log's end
		saved.CurrentAsOf = time.Now()
	}
	a.sequence, a.currentAsOf, a.discovered, a.horizon = saved.Sequence, saved.CurrentAsOf, saved.Discovered, head
	a.registry = backfill.New(a.rules(), saved.Ledger, saved.Tables)
	a.registry.Sequence, a.inbox = a.sequence, inbox{requests: requests, repaired: map[string]int{}}
	if err := a.addModels(); err != nil {
		return err
	}
	a.initDeliveries(saved)
	a.initFlows()
	a.initTasks()
	a.takeDoubts(doubts)
	a.survey(tables, head, lost != "")
	if err := a.takeUp(opening); err != nil {
		return err
	}
	if err := a.recover(lost); err != nil {
		return err
	}
	a.monitor.setPhase(Running, "")
	if a.job.Source.Start.Mode == job.StartSnapshot {
		a.log.Info("copying a snapshot, without the binlog", "tables", len(tables))
	} else {
		a.log.Info("following the binlog", "from", a.stream.Position().String(), "tables", len(tables))
	}
	return nil
}

// follow opens the stream. Unless lost is empty, it says why the stream doesn't carry on from the checkpoint.
func (a *attempt) follow(saved *Checkpoint, requests []change.Request) (lost string, err error) {
	name := LockName(a.job, a.sink)
	a.stream, err = a.source.Follow(a.ctx, name, saved.Position)
	if errors.As(err, new(*change.GapError)) && asksForAll(requests) {
		a.stream, err = a.source.Follow(a.ctx, name, nil)
		return "resync --all was asked for, and the binlog can't be followed from the checkpoint", err
	}
	if err == nil && a.stream.Continuity() == change.ServerBehind {
		lost = "the source has failed over to a server that lacks transactions which the copy has"
	}
	return lost, err
}

func (a *attempt) claim(loaded change.Entries) error {
	var claimed change.Entries
	if err := a.withSink(func(ctx context.Context) (err error) {
		claimed, err = a.sink.Claim(ctx)
		return err
	}); err != nil {
		return err
	}
	a.past.started = true
	crash.At(crash.Claimed)
	if !maps.EqualFunc(loaded, claimed, func(x, y []byte) bool { return string(x) == string(y) }) {
		return change.Transient(errors.New("the job's earlier writer committed once more"))
	}
	return nil
}
