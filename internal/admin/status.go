package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/checkpoint"
	"github.com/tailrace-cdc/tailrace/internal/job"
	"github.com/tailrace-cdc/tailrace/internal/pipeline"
	"github.com/tailrace-cdc/tailrace/internal/status"
)

// worstPhases orders the phases that Inspect finds.
var worstPhases = []status.Phase{status.Running, status.Stopped, status.Stuck, status.Unknown}

// Inspect tells how a job stands, running or not, which is as its worst shard does.
func Inspect(ctx context.Context, config pipeline.Config, shards []job.Shard, maxLag time.Duration) (status.Status, error) {
	if len(shards) == 1 {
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
		for _, problem := range s.Problems {
			all.Problems = append(all.Problems, fmt.Sprintf("shard %s: %s", shard, problem))
		}
		for _, t := range s.Tables {
			t.Shard = shard.String()
			all.Tables = append(all.Tables, t)
		}
		all.Slots = append(all.Slots, s.Slots...)
		all.Phase = worstPhases[max(slices.Index(worstPhases, all.Phase), slices.Index(worstPhases, s.Phase))]
		if exceeds(s.LagSeconds, all.LagSeconds) {
			all.LagSeconds, all.Position = s.LagSeconds, s.Position
		}
		if exceeds(s.CheckpointAgeSeconds, all.CheckpointAgeSeconds) {
			all.CheckpointAgeSeconds = s.CheckpointAgeSeconds
		}
		all.Shards = append(all.Shards, status.ShardStatus{Shard: shard.String(), Phase: s.Phase, Healthy: s.Healthy, Position: s.Position, LagSeconds: s.LagSeconds})
	}
	slices.SortFunc(all.Tables, func(a, b status.TableStatus) int { return strings.Compare(a.Name, b.Name) })
	all.Healthy = len(all.Problems) == 0
	return all, nil
}

func exceeds(value, worst *float64) bool { return value != nil && (worst == nil || *value > *worst) }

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
		s.Phase, problem = status.Stuck, status.StuckProblem(&saved.Heartbeat)
	}
	if err == nil {
		s.Slots = readSlots(ctx, p.Source)
	}
	if saved.Shards != p.Job.Shard.Count {
		problem = fmt.Sprintf("it has run as one of %s, so some tables are in no shard; see the manual on changing their number", pipeline.Processes(saved.Shards))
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

// WatchSlot keeps the monitor told of the log that the source holds for the job, until ctx ends. It needs no sink, since that log grows most while the sink is down.
func WatchSlot(ctx context.Context, config pipeline.Config) {
	const every = 5 * time.Second
	for ; ctx.Err() == nil; config.Runtime.Wait(ctx, every) {
		source, err := config.OpenSource(ctx)
		if err != nil { // the job itself says why
			continue
		}
		for slots := readSlots(ctx, source); ctx.Err() == nil; slots = readSlots(ctx, source) {
			if config.Monitor.ShowSlots(slots); slots == nil {
				break
			}
			config.Runtime.Wait(ctx, every)
		}
		source.Close()
	}
}
