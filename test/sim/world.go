package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"log/slog"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/checkpoint"
	"github.com/tailrace-cdc/tailrace/internal/job"
	"github.com/tailrace-cdc/tailrace/internal/merge"
	"github.com/tailrace-cdc/tailrace/internal/pipeline"
	"github.com/tailrace-cdc/tailrace/internal/status"
	"github.com/tailrace-cdc/tailrace/internal/supervisor"
	"github.com/tailrace-cdc/tailrace/internal/transform"
)

const jobName = "default"

// Counts tell how much a run, or several, went through.
type Counts struct{ Crashes, Commits, Failovers, LateInserts, Gaps, NewCopies, Cascaded int }

// Add adds another run's.
func (c *Counts) Add(o Counts) {
	*c = Counts{c.Crashes + o.Crashes, c.Commits + o.Commits, c.Failovers + o.Failovers, c.LateInserts + o.LateInserts, c.Gaps + o.Gaps, c.NewCopies + o.NewCopies,
		c.Cascaded + o.Cascaded}
}

// A Result is how a run ended.
type Result struct {
	Counts
	// Failure is the first invariant that it broke.
	Failure error
	// Digest covers every checkpoint, with its time.
	Digest uint64
}

// A world is one run.
type world struct {
	settings  *Settings
	scheduler *scheduler
	db        *Database
	sink      modelSink
	checker   *checker
	job       *job.Job
	out       io.Writer
	began     time.Time

	// processes holds those that run, the newest last. With none, one starts once downFor more actions have passed.
	processes        []*process
	started, downFor int
	// failoverAtCommit, unless 0, is the number of the commit that a failover follows at once.
	failoverAtCommit int
	// mayHaveGap means that log was purged which the job had not acknowledged.
	mayHaveGap bool
	result     Result
}

// Run runs a scenario. Unless trace is nil, it is told of each action, commit and line of the job's log.
func Run(s Scenario, trace io.Writer) Result {
	w := newWorld(&s, trace)
	w.populate(rand.New(rand.NewPCG(s.Seed, 2)))
	for _, action := range s.Actions {
		for range action.After {
			w.step()
		}
		if w.checker.failure != nil {
			break
		}
		w.scheduler.source.Seed(action.Seed, 0) // so that taking an action out disturbs the later ones less
		w.downFor = max(0, w.downFor-1)
		kind := actionKinds[slices.IndexFunc(actionKinds, func(kind actionKind) bool { return kind.name == action.Kind })]
		kind.run(w, rand.New(rand.NewPCG(action.Seed, 1)))
	}
	w.settle()
	w.result.Failure, w.result.Digest, w.result.Commits, w.result.NewCopies = w.checker.failure, w.checker.digest.Sum64(), w.checker.commits, w.checker.copies.repeats
	for _, p := range w.processes {
		w.scheduler.kill(p)
	}
	return w.result
}

func loadJob(set ...string) *job.Job {
	loaded, err := job.Load(job.Input{From: "mysql://user@source/db", To: "sqlite:unused", Tables: []string{"*,!x,!y"}, Set: set})
	if err != nil {
		panic(err)
	}
	return loaded[0]
}

// jobs holds one for each list of transforms.
var jobs sync.Map

func jobFor(s *Settings) *job.Job {
	transforms := ""
	if s.ExcludesSecret {
		transforms = "{filter: {exclude_fields: [" + secretColumn + "]}},"
	}
	if s.Merges {
		transforms += "{table_merge: {table: all}}"
	}
	load, _ := jobs.LoadOrStore(transforms, sync.OnceValue(func() *job.Job { return loadJob("transform=[" + transforms + "]") }))
	return new(*load.(func() *job.Job)())
}

func newWorld(s *Scenario, trace io.Writer) *world {
	settings := &s.Settings
	w := &world{settings: settings, scheduler: newScheduler(s.Seed), db: NewDatabase(), out: trace, job: jobFor(settings)}
	w.began = w.scheduler.now
	source, sink := &w.job.Source, &w.job.Sink
	source.Parallelism, source.ChunkRows, source.ExactlyOnce = settings.Parallelism, settings.ChunkRows, settings.ExactlyOnce
	source.FollowCreated, source.BackfillAppeared, source.PollInterval = settings.FollowsNew, settings.FollowsNew, 2*time.Second
	if source.LockKeyless = settings.LocksKeyless; settings.StopsAtLatest {
		source.Stop.Mode = job.StopLatest
	}
	sink.BatchBytes, sink.FlushInterval = settings.BatchBytes, settings.FlushInterval
	sink.Parallelism, sink.PartsPerSecond = settings.Sessions, cmp.Or(settings.PartsPerSecond, sink.PartsPerSecond)

	if w.sink = NewWarehouse(settings.Sink == Versioned); settings.Sink == Changelog {
		w.sink, source.Cascades = NewBroker(settings.ExactlyOnce), job.FollowCascades
	}
	w.checker = &checker{db: w.db, sink: w.sink, settings: settings, trace: w.trace, digest: fnv.New64a(),
		saved: &checkpoint.Checkpoint{}, copies: newCopyLedger(settings)}
	w.sink.state().observer, w.db.hasSlot = w.checker, settings.Slot
	w.db.now, w.db.ordersKeys, w.db.onGap = func() time.Time { return w.scheduler.now }, settings.OrdersKeys, w.checker.copies.excuseAll
	return w
}

// populate gives the source its tables, in the one transaction that no failover loses.
func (w *world) populate(r *rand.Rand) {
	tx := w.db.begin()
	for i, name := range tableNames {
		if i < 4 || r.IntN(2) == 0 {
			tx.tables[name] = w.newTable(r)
			tx.tables[name] = tx.tables[name].with(w.changeRows(r, tx, name, pick(r, 0, 10, 40)))
			w.trace("%s starts as %v, keyed %t", name.Table, tx.tables[name].rows, tx.tables[name].keyed)
		}
	}
	if w.settings.Cascades {
		w.relateAll(r, tx)
	}
	w.db.commit(tx, 0, 0)
}

func (w *world) trace(format string, arguments ...any) {
	if w.out != nil {
		_, _ = fmt.Fprintf(w.out, "%10s  %s\n", w.scheduler.now.Sub(w.began), fmt.Sprintf(format, arguments...))
	}
}

// Write takes a line of the job's log.
func (w *world) Write(line []byte) (int, error) {
	w.trace("    %s", line[:len(line)-1])
	return len(line), nil
}

func (w *world) logger() *slog.Logger {
	if w.out == nil {
		return slog.New(slog.DiscardHandler)
	}
	return slog.New(slog.NewTextHandler(w, &slog.HandlerOptions{Level: slog.LevelDebug, ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey || a.Key == slog.LevelKey {
			return slog.Attr{}
		}
		return a
	}}))
}

func (w *world) start() {
	w.started++
	p, log := &process{scheduler: w.scheduler, number: w.started, head: w.db.last(), slowness: w.settings.Slows}, w.logger()
	transforms, err := transform.NewChain(w.job.Transforms, nil)
	if err != nil {
		panic(err)
	}
	merging := &merge.Opener{Inner: func(context.Context) (*change.Sink, error) { return w.sink.open(p, jobName), nil }}
	config := pipeline.Config{Job: w.job, Transforms: transforms, Runtime: p, Logger: log, Monitor: status.NewMonitor(jobName, change.Pipeline{}, log),
		OpenSource: func(context.Context) (*change.Source, error) { return w.db.open(p, w.job.Selection(false)), nil },
		OpenSink:   merging.Open}
	config.Rewire = func(shard *job.Job) pipeline.Config {
		other := config
		other.OpenSink = func(context.Context) (*change.Sink, error) {
			return w.sink.open(p, shard.CheckpointName()), nil
		}
		return other
	}
	var stop context.Context
	stop, p.stop = context.WithCancel(context.Background())
	w.processes = append(w.processes, p)
	w.trace("process %d starts", p.number)
	p.Go(func() {
		p.err = supervisor.Run(stop, config, w.settings.Limits)
		p.exited = true
	})
}

func (w *world) end(p *process) {
	w.scheduler.kill(p)
	w.processes = slices.DeleteFunc(w.processes, func(other *process) bool { return other == p })
	if !p.exited {
		w.result.Crashes++
		w.trace("process %d is killed", p.number)
	}
}

func (w *world) killAll() {
	for len(w.processes) > 0 {
		w.end(w.newest())
	}
}

// step runs the scheduler once, and does what an operator would about a process that has ended.
func (w *world) step() {
	if w.downFor == 0 && !slices.ContainsFunc(w.processes, func(p *process) bool { return !p.frozen }) {
		w.start()
	}
	w.scheduler.step()
	if w.failoverAtCommit > 0 && w.checker.commits >= w.failoverAtCommit {
		w.failoverAtCommit = 0
		w.promote(max(0, w.db.last().number-w.checker.at.number))
	}
	if every := w.settings.LandEvery; every > 0 && w.scheduler.random.IntN(every) == 0 {
		w.land(nil)
	}
	if w.scheduler.panicked != nil {
		w.checker.fail("%w", w.scheduler.panicked)
	}
	if acknowledged := w.db.acknowledged; acknowledged.id > 0 && (w.checker.copies.before[acknowledged] == nil) {
		w.checker.fail("the source was told of %s, which no checkpoint has held", position(acknowledged.number))
	}
	at := slices.IndexFunc(w.processes, func(p *process) bool { return p.blown || p.exited })
	if at < 0 {
		return
	}
	p := w.processes[at]
	switch w.end(p); {
	case p.exited && p.err == nil && !p.stopped:
		w.checker.endedByItself(p.head)
	case p.err == nil || errors.Is(p.err, change.ErrDeposed):
	case errors.As(p.err, new(*change.GapError)) && w.mayHaveGap && !errors.Is(p.err, errSlotAhead):
		w.result.Gaps++
		w.ask(change.Request{All: true})
	case change.IsTransient(p.err) && errors.As(p.err, new(*pipeline.RefusedError)): // it has never reached both ends
	default:
		w.checker.fail("process %d has failed: %w", p.number, p.err)
	}
}

// settle ends the faults, lets the job catch up, and checks the result.
func (w *world) settle() {
	const longest = 30 * time.Minute
	w.trace("the faults end")
	w.thaw()
	w.downFor, w.failoverAtCommit = 0, 0
	if !w.settings.FollowsNew { // only a start takes new tables in
		w.killAll()
	}
	for _, p := range w.processes {
		p.fuse, p.breakIn, p.diesRepairing = 0, 0, false
	}
	deadline, commits := w.scheduler.now.Add(longest), -1
	for steps := 0; w.checker.failure == nil; steps++ {
		if w.checker.commits != commits && w.checker.caughtUp(isSelected) {
			w.result.LateInserts += w.sink.landLate(math.MaxInt)
			w.checker.finish()
			return
		}
		commits = w.checker.commits
		w.step()
		if w.scheduler.now.After(deadline) || steps > 2_000_000 {
			w.checker.fail("the job has not caught up within %s", w.scheduler.now.Sub(deadline.Add(-longest)))
		}
	}
}
