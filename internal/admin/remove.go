package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/checkpoint"
	"github.com/tailrace-cdc/tailrace/internal/job"
	"github.com/tailrace-cdc/tailrace/internal/pipeline"
)

// Remove ends a job with all of its pipelines and shards: it drops what they have at the source, and then their checkpoints. The copies stay.
// It first gives confirm a list of those things, and goes on only if that returns nil.
func Remove(ctx context.Context, configs []pipeline.Config, confirm func(things []string) error) error {
	var removals []*removal
	var things []string
	defer func() {
		for _, r := range removals {
			r.Close()
		}
	}()
	if err := ForEach(ctx, configs, nil, func(config pipeline.Config, shards []job.Shard, _ Choice) error {
		for _, shard := range shards {
			r := &removal{Pipeline: pipeline.New(config.AsShard(shard))}
			own, err := r.prepare(ctx)
			if removals, things = append(removals, r), append(things, own...); err != nil {
				return pipeline.Refused(err)
			}
		}
		return nil
	}); err != nil {
		return err
	}
	if len(things) == 0 {
		return pipeline.Refused(fmt.Errorf("the job %q has no checkpoint in this sink, and nothing at the source; check --name, the sink and --shard", configs[0].Job.Name))
	}
	if err := confirm(slices.Compact(things)); err != nil {
		return pipeline.Refused(err)
	}
	for _, r := range removals {
		if err := r.run(); err != nil {
			return fmt.Errorf("%w; run the command again for what is left", r.About(err))
		}
	}
	return nil
}

// A removal is that of one shard. It holds the shard's lease, so that no process starts meanwhile.
type removal struct {
	*pipeline.Pipeline
	// held ends with the lease.
	held          context.Context
	hasCheckpoint bool
}

func (r *removal) prepare(ctx context.Context) (things []string, err error) {
	if err := r.ConnectSink(ctx); err != nil {
		return nil, err
	}
	if err := r.ConnectSource(ctx); err != nil {
		return nil, err
	}
	if r.held, err = r.Source.Lease.Acquire(ctx, r.LeaseName(), func() error {
		return fmt.Errorf("a process runs the job %q; stop it and its standbys first", r.Job.CheckpointName())
	}); err != nil {
		return nil, err
	}
	entries, err := r.Sink.Load(ctx)
	if err != nil {
		return nil, err
	}
	if saved, damage := checkpoint.Decode(entries); damage == nil {
		if err := r.checkOwner(saved); err != nil {
			return nil, err
		}
	}
	if r.Source.Slot != nil {
		things, err = r.Source.Slot.Remove(ctx, r.LeaseName(), false)
	}
	if r.hasCheckpoint = len(entries) > 0; r.hasCheckpoint {
		things = append(things, fmt.Sprintf("the checkpoint %q", r.Job.CheckpointName()))
		if sink := r.Job.Pipeline.Sink; sink != "" {
			things[len(things)-1] += " in " + sink
		}
	}
	return things, err
}

// checkOwner refuses the checkpoint of another job, whose process would hold its lease elsewhere.
func (r *removal) checkOwner(saved *checkpoint.Checkpoint) error {
	if saved.Position == nil {
		return nil
	}
	if gap, is := errors.AsType[*change.GapError](r.Log.Probe(r.held, r.LeaseName(), saved.Position)); is && gap.Foreign && !r.Job.Named {
		return fmt.Errorf("%s; if it is the one to remove, pass --name %s", gap.Cause, r.Job.Name)
	}
	return pipeline.CheckIdentity(r.Job, saved)
}

// run takes the slot first, as only that can do harm if it is forgotten.
func (r *removal) run() (err error) {
	if r.Source.Slot != nil {
		_, err = r.Source.Slot.Remove(r.held, r.LeaseName(), true)
	}
	if err != nil || !r.hasCheckpoint {
		return err
	}
	if _, err := r.Sink.Claim(r.held); err != nil {
		return err
	}
	return r.Sink.Erase(r.held)
}
