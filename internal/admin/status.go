package admin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/checkpoint"
	"github.com/tailrace-cdc/tailrace/internal/job"
	"github.com/tailrace-cdc/tailrace/internal/pipeline"
	"github.com/tailrace-cdc/tailrace/internal/status"
)

// Inspect tells how a job stands, running or not, with all of its tables or the named ones. It fails only if no pipeline's checkpoint can be read.
func Inspect(ctx context.Context, configs []pipeline.Config, names []string, maxLag time.Duration) (status.Status, error) {
	statuses, errs := make([]status.Status, len(configs)), make([]error, len(configs))
	var inspections sync.WaitGroup
	for i, config := range configs {
		inspections.Go(func() {
			s := &statuses[i]
			if *s, errs[i] = inspectShards(ctx, config, maxLag); errs[i] != nil {
				*s = status.Status{Job: config.Job.Name, Phase: status.Unknown, Problems: []string{config.Job.Redact(errs[i].Error())}}
			}
			s.Pipeline, errs[i] = config.Job.Pipeline, config.About(errs[i])
		})
	}
	if inspections.Wait(); !slices.Contains(errs, nil) {
		return status.Status{}, errors.Join(errs...)
	}
	all := status.Combine(statuses)
	if len(names) == 0 {
		return all, nil
	}
	chosen := map[[2]string]bool{}
	err := ForEach(ctx, configs, names, func(config pipeline.Config, _ []job.Shard, choice Choice) error {
		for _, name := range slices.Concat(slices.Collect(maps.Values(choice))...) {
			chosen[[2]string{config.Job.Pipeline.Label(), name.String()}] = true
		}
		return nil
	})
	if all.Tables = slices.DeleteFunc(all.Tables, func(t status.TableStatus) bool { return !chosen[[2]string{t.Label(), t.Name}] }); len(chosen) > 0 {
		return all, nil
	}
	return all, err
}

// inspectShards tells how a pipeline stands, which is as its worst shard does.
func inspectShards(ctx context.Context, config pipeline.Config, maxLag time.Duration) (status.Status, error) {
	shards, err := pipeline.Shards(ctx, config)
	if err != nil {
		return status.Status{}, pipeline.Refused(err)
	} else if len(shards) == 1 {
		return inspect(ctx, config.AsShard(shards[0]), maxLag)
	}
	all := status.Status{Job: config.Job.Name, Phase: status.Running, Problems: []string{}, Tables: []status.TableStatus{}}
	for _, shard := range shards {
		s, err := inspect(ctx, config.AsShard(shard), maxLag)
		if errors.Is(err, checkpoint.ErrNone) {
			s.Phase, s.Problems = status.Stopped, []string{"it has never run, so none of its tables is copied"}
		} else if err != nil {
			return all, err
		}
		for i := range s.Tables {
			s.Tables[i].Shard = shard.String()
		}
		all.Absorb(&s, func(problem string) string { return fmt.Sprintf("shard %s: %s", shard, problem) })
		all.Shards = append(all.Shards, status.ShardStatus{Shard: shard.String(), Phase: s.Phase, Healthy: s.Healthy, Position: s.Position, LagSeconds: s.LagSeconds})
	}
	return all, nil
}

// inspect tells how one shard stands, from its checkpoint and its lease.
func inspect(ctx context.Context, config pipeline.Config, maxLag time.Duration) (status.Status, error) {
	p := pipeline.New(config)
	defer p.Close()
	if err := p.ConnectSink(ctx); err != nil {
		return status.Status{}, pipeline.Refused(err)
	}
	saved, err := checkpoint.Load(ctx, p.Sink)
	if err != nil {
		return status.Status{}, pipeline.Refused(err)
	}
	s, problem := status.Status{Job: p.Job.Name, Phase: status.Running}, ""
	running, current, err := askSource(ctx, p, saved)
	switch {
	case err != nil:
		s.Phase, problem = status.Unknown, "can't ask the source whether the job runs: "+p.Job.Redact(err.Error())
	case !running:
		s.Phase, problem = status.Stopped, "no process runs the job"
	case saved.Heartbeat.Overdue(time.Now()):
		s.Phase = status.Stuck
	}
	if err == nil {
		s.Slots, s.NeededLog = readSlots(ctx, p.Source), readNeeds(ctx, p.Source, &saved.Head)
	}
	if s.Phase == status.Stopped && p.Source.Slot != nil && p.Source.Log != nil && s.Slots == nil {
		current, problem = false, "no process runs the job, and its replication slot is gone or lost; run tailrace resync --all, and start it"
	}
	// While the sink holds the job up, the waits of its last commit are out of date.
	if s.Phase != status.Stopped {
		if s.Waits = p.PostedWait(ctx, &saved.Heartbeat); s.Waits == nil && !saved.Heartbeat.Stopped {
			s.Waits = saved.Heartbeat.Stalls
		}
	}
	if s.Phase == status.Stuck {
		problem = status.StuckProblem(&saved.Heartbeat, s.Waits)
	}
	if saved.Shards != p.Job.Shard.Count {
		problem = fmt.Sprintf("it has run as one of %s, and the others have not; if their number was changed, start the job to finish that", pipeline.Processes(saved.Shards))
	}
	if err := pipeline.CheckOverlap(p.Job, saved); err != nil {
		problem = err.Error()
	}
	if current {
		s.LagSeconds = new(0.0)
	}
	return status.OfCheckpoint(s, problem, saved, maxLag), nil
}

// askSource tells whether a process has the job, and whether the checkpoint is at the log's end.
func askSource(ctx context.Context, p *pipeline.Pipeline, saved *checkpoint.Checkpoint) (running, current bool, err error) {
	if err := p.ConnectSource(ctx); err != nil {
		return false, false, err
	}
	head, err := p.Log.Head(ctx)
	if err != nil {
		return false, false, err
	}
	running, err = p.Source.Lease.Held(ctx, p.LeaseName())
	return running, p.Log.Passed(saved.Position, head), err
}

// readSlots returns the job's, if the source has one and answers.
func readSlots(ctx context.Context, source *change.Source) []change.Retention {
	if source.Slot != nil {
		if held, _ := source.Slot.Retention(ctx); held != nil {
			return []change.Retention{*held}
		}
	}
	return nil
}

// readNeeds returns the oldest log that a restart from a checkpoint reads, if the source tells.
func readNeeds(ctx context.Context, source *change.Source, head *checkpoint.Head) *change.NeededLog {
	if source.Needs == nil || source.Log == nil || head.Position == nil {
		return nil
	}
	needed, err := source.Needs(ctx, head.Position, head.Heartbeat.CurrentAsOf)
	if err != nil {
		return nil
	}
	return needed
}

// WatchLog keeps the monitor told of the log that the job needs of the source, until ctx ends. It needs no sink, since that matters most while the sink is down.
func WatchLog(ctx context.Context, config pipeline.Config) {
	const every = 5 * time.Second
	for ; ctx.Err() == nil; config.Runtime.Wait(ctx, every) {
		source, err := config.OpenSource(ctx)
		if err != nil { // the job itself says why
			continue
		}
		for ; ctx.Err() == nil; config.Runtime.Wait(ctx, every) {
			slots := readSlots(ctx, source)
			if config.Monitor.ShowLog(slots, readNeeds(ctx, source, config.Monitor.Head())); source.Slot != nil && slots == nil {
				break
			}
		}
		source.Close()
	}
}
