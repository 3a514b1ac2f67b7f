// Package handover changes the number of a job's shards, and hands their tables over with no new copy.
//
// Invariant: at any moment either the old checkpoints are the job's, or one stored plan holds all the new
// ones. Every checkpoint bears a mark while a plan may exist, and no process starts from one that does.
package handover

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/checkpoint"
	"github.com/tailrace-cdc/tailrace/internal/crash"
	"github.com/tailrace-cdc/tailrace/internal/job"
	"github.com/tailrace-cdc/tailrace/internal/pipeline"
	"github.com/tailrace-cdc/tailrace/internal/preflight"
)

const (
	// patience is for the leases of the processes that have started with this one, which let go as soon as they see the marks.
	patience = 8 * time.Second
	// maxTries is how often the shards are brought to one position.
	maxTries = 5
)

// A handover is the work of the one process that has the lease of the job's plan.
type handover struct {
	config pipeline.Config
	plan   *pipeline.Held
	run    func(context.Context, pipeline.Config) error
	// held holds the shards whose leases it has, by the names of their checkpoints.
	held map[string]*pipeline.Held
}

// Settle makes the job's checkpoints those of the number of shards that config has. run runs a pipeline to its end.
func Settle(ctx context.Context, config pipeline.Config, run func(context.Context, pipeline.Config) error) (err error) {
	h := &handover{config: config, run: run, held: map[string]*pipeline.Held{}}
	defer config.Monitor.Await(change.Wait{For: "the job's tables to be handed over to " + pipeline.Processes(config.Job.Shard.Count)}, nil)()
	h.plan, err = pipeline.Hold(ctx, config.AsShard(job.HandoverShard), 24*time.Hour)
	defer h.plan.Close()
	defer h.release()
	if err == nil {
		err = h.finishPlan()
	}
	if err != nil {
		return err
	}
	old, err := pipeline.Shards(h.plan.Context, config)
	if err != nil {
		return err
	} else if old[0].Count == config.Job.Shard.Count {
		return h.unmark()
	}
	if err := h.makePlan(old); errors.Is(err, pipeline.ErrRunning) {
		return fmt.Errorf("the job has run as %s, and is now started as %s; its tables are handed over once all the earlier processes have stopped, but %w",
			pipeline.Processes(old[0].Count), pipeline.Processes(config.Job.Shard.Count), err)
	} else if err != nil {
		return err
	}
	return h.finishPlan()
}

// hold keeps what it has taken until release. Where an old and a new shard have one checkpoint, they have one lease too.
func (h *handover) hold(shard job.Shard) (*pipeline.Held, error) {
	config := h.config.AsShard(shard)
	name := config.Job.CheckpointName()
	if held := h.held[name]; held != nil && held.Job.Shard == shard {
		return held, nil
	} else if held != nil {
		held.Close()
	}
	held, err := pipeline.Hold(h.plan.Context, config, patience)
	if h.held[name] = held; err != nil {
		held.Close()
		delete(h.held, name)
	}
	return held, err
}

func (h *handover) release() {
	for name, held := range h.held {
		held.Close()
		delete(h.held, name)
	}
}

// each holds some shards, and then gives them to use in turn.
func (h *handover) each(shards []job.Shard, use func(*pipeline.Held) error) error {
	var all []*pipeline.Held
	for _, shard := range shards {
		held, err := h.hold(shard)
		if err != nil {
			return err
		}
		all = append(all, held)
	}
	for _, held := range all {
		if err := use(held); err != nil {
			return err
		}
	}
	return nil
}

// without returns the shards whose checkpoints are not those of the others.
func (h *handover) without(shards, others []job.Shard) []job.Shard {
	nameOf := func(s job.Shard) string { return h.config.Job.AsShard(s).CheckpointName() }
	return slices.DeleteFunc(slices.Clone(shards), func(s job.Shard) bool {
		return slices.ContainsFunc(others, func(other job.Shard) bool { return nameOf(other) == nameOf(s) })
	})
}

func removeSlot(held *pipeline.Held) (err error) {
	if held.Source.Slot != nil {
		_, err = held.Source.Slot.Remove(held.Context, held.LeaseName(), true)
	}
	return err
}

// unmark lets this process's shard start, once there is no plan. A handover that was given up may have made slots, which would hold the source's log.
func (h *handover) unmark() error {
	saved, err := pipeline.LoadShard(h.plan.Context, h.config, h.config.Job.Shard)
	if errors.Is(err, checkpoint.ErrNone) || err == nil && saved.HandingTo == nil {
		return nil
	} else if err != nil {
		return err
	}
	h.config = h.config.Rewire(h.config.Job.FirstKnownAs(saved.FirstJob, saved.FirstName))
	if err := h.each(h.without(job.ShardsOf(*saved.HandingTo), job.ShardsOf(saved.Shards)), removeSlot); err != nil {
		return err
	}
	return h.each([]job.Shard{h.config.Job.Shard}, func(own *pipeline.Held) error {
		return own.Amend(func(head *checkpoint.Head) { head.HandingTo = nil })
	})
}

// makePlan brings the old shards to one position, and stores the new checkpoints.
func (h *handover) makePlan(old []job.Shard) error {
	count := h.config.Job.Shard.Count
	if mode := h.config.Job.Source.Stop.Mode; mode == job.StopSpecific || mode == job.StopTimestamp {
		return fmt.Errorf("the job has run as %s, and handing its tables over takes it to the end of the source's log; start it as before, or without its stop.mode",
			pipeline.Processes(old[0].Count))
	}
	var abandoned, ran []job.Shard
	all := &checkpoint.Checkpoint{}
	if err := h.each(old, func(held *pipeline.Held) error {
		saved, err := checkpoint.Load(held.Context, held.Sink)
		if errors.Is(err, checkpoint.ErrNone) {
			return nil
		} else if err = errors.Join(err, checkOwner(held, saved)); err != nil {
			return err
		}
		if ran = append(ran, held.Job.Shard); saved.HandingTo != nil {
			abandoned = job.ShardsOf(*saved.HandingTo)
		}
		all.Tables, all.Ledger.Ancestries = append(all.Tables, saved.Tables...), append(all.Ledger.Ancestries, saved.Ledger.Ancestries...)
		h.config = h.config.Rewire(h.config.Job.FirstKnownAs(saved.FirstJob, saved.FirstName))
		return nil
	}); err != nil {
		return err
	}
	if err := h.review(h.held[h.config.Job.AsShard(old[0]).CheckpointName()], all); err != nil {
		return err
	}
	fresh := job.ShardsOf(count)
	h.config.Logger.Info("the number of shards has changed, so the tables are handed over", "from", len(old), "to", len(fresh))
	if err := h.each(h.without(abandoned, slices.Concat(old, fresh)), removeSlot); err != nil {
		return err
	}
	if err := h.each(ran, func(held *pipeline.Held) error {
		defer crash.At(crash.HandoverStep)
		return held.Amend(func(head *checkpoint.Head) { head.HandingTo = &count })
	}); err != nil {
		return err
	}
	adopters, err := h.prepareSlots(fresh, namesOf(all))
	if err != nil {
		return err
	}
	estate, err := h.align(ran)
	if err != nil {
		return err
	}
	estate.isWhole = len(ran) == len(old)
	return h.storePlan(estate, old[0].Count, adopters)
}

// review refuses a job file whose tables are mistyped, before the old shards run with it and so let go of those tables.
func (h *handover) review(held *pipeline.Held, all *checkpoint.Checkpoint) error {
	r := preflight.New(held.Pipeline)
	if err := r.Source(held.Context); err != nil {
		return err
	}
	r.Selection(held.Context, all)
	r.EnforceStrict()
	return change.Fatal(r.Findings)
}

// checkOwner takes a checkpoint that could be read.
func checkOwner(held *pipeline.Held, saved *checkpoint.Checkpoint) error {
	if saved == nil {
		return nil
	}
	return errors.Join(pipeline.CheckIdentity(held.Job, saved), pipeline.CheckRenamed(saved))
}

// prepareSlots has the source keep, from now on, all that each new shard will need.
func (h *handover) prepareSlots(fresh []job.Shard, tables []change.TableName) (adopters []change.AdoptFunc, _ error) {
	defer h.release()
	err := h.each(fresh, func(held *pipeline.Held) error {
		adopt, err := prepareSlot(held, tables)
		adopters = append(adopters, adopt)
		crash.At(crash.HandoverStep)
		return err
	})
	return adopters, err
}

// prepareSlot takes those of some tables that are the shard's. It returns nil for a source that keeps nothing.
func prepareSlot(held *pipeline.Held, tables []change.TableName) (change.AdoptFunc, error) {
	if held.Source.Slot == nil || held.Source.Log == nil {
		return nil, nil
	}
	own, _, _ := held.Selection.Divide(tables)
	return held.Source.Slot.Prepare(held.Context, held.LeaseName(), own)
}

// align runs each old shard up to where the log ends now, without its backfills, and returns what they then have.
func (h *handover) align(old []job.Shard) (*estate, error) {
	for tries := 1; ; tries++ {
		if h.release(); h.plan.Source.Log != nil {
			head, err := h.plan.Log.Head(h.plan.Context)
			for i := 0; i < len(old) && err == nil; i++ {
				err = h.run(h.plan.Context, h.config.Rewire(h.config.Job.AsShard(old[i]).AligningAt(head.String())))
				crash.At(crash.HandoverStep)
			}
			if err = errors.Join(err, h.plan.Context.Err()); err != nil {
				return nil, err
			}
		}
		e := &estate{}
		if err := h.each(old, e.add); err != nil {
			return nil, err
		}
		var aligned bool
		if e.position, aligned = h.plan.Source.Unite(e.bookmarks()); aligned {
			return e, nil
		} else if tries == maxTries {
			return nil, change.Transient(errors.New("the shards didn't stop at one position, so their tables can't be handed over yet"))
		}
	}
}
