package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/checkpoint"
	"github.com/tailrace-cdc/tailrace/internal/job"
	"github.com/tailrace-cdc/tailrace/internal/sched"
)

// shardsProbed is how many of the first shards are looked for. Any one that has run tells how many there are.
const shardsProbed = 3

// Shards returns the shards that a job has run as, or just the job as it is given if it has never run.
func Shards(ctx context.Context, config Config) ([]job.Shard, error) {
	found, err := FindShard(ctx, config, func(*checkpoint.Checkpoint) bool { return true })
	if found == nil {
		return job.ShardsOf(config.Job.Shard.Count), err
	}
	return job.ShardsOf(found.Shards), err
}

// FindShard returns the first of the job's checkpoints that is wanted, or nil.
func FindShard(ctx context.Context, config Config, wanted func(*checkpoint.Checkpoint) bool) (*checkpoint.Checkpoint, error) {
	candidates := []job.Shard{config.Job.Shard, {}}
	for i := 0; i < shardsProbed && config.Job.Sink.CanShard(); i++ {
		candidates = append(candidates, job.Shard{Index: i, Count: shardsProbed})
	}
	candidates = slices.Compact(candidates)
	// Each takes a connection of its own, so they share the wait for those.
	saved, errs := make([]*checkpoint.Checkpoint, len(candidates)), make([]error, len(candidates))
	workers := sched.NewWorkers(config.Runtime)
	for i, shard := range candidates {
		workers.Go(func() { saved[i], errs[i] = LoadShard(ctx, config, shard) })
	}
	workers.Wait()
	for i, shard := range candidates {
		if change.IsTransient(errs[i]) { // the server may not take so many at once
			saved[i], errs[i] = LoadShard(ctx, config, shard)
		}
		if errs[i] == nil && wanted(saved[i]) {
			return saved[i], nil
		} else if errs[i] != nil && !errors.Is(errs[i], checkpoint.ErrNone) {
			return nil, errs[i]
		}
	}
	return nil, nil
}

// LoadShard reads the checkpoint of one of the job's shards.
func LoadShard(ctx context.Context, config Config, shard job.Shard) (*checkpoint.Checkpoint, error) {
	sink, err := config.AsShard(shard).OpenSink(ctx)
	if err != nil {
		return nil, err
	}
	defer sink.Close()
	return checkpoint.Load(ctx, sink)
}

// ErrHandover says that the job's tables must change hands before it can start as it is given.
var ErrHandover = errors.New("its tables are handed over at its next start, once all of its earlier processes have stopped")

// CheckShardCount returns ErrHandover if the job's checkpoints divide its tables otherwise than it does, or may.
func CheckShardCount(ctx context.Context, config Config, saved *checkpoint.Checkpoint) (err error) {
	wanted := config.Job.Shard.Count
	if config.Job.AlignAt != "" || !config.Job.Sink.CanShard() {
		return nil
	}
	found := saved
	if saved.Position == nil {
		found, err = FindShard(ctx, config, func(other *checkpoint.Checkpoint) bool { return other.Shards != wanted })
	} else if wanted > 0 && saved.Shards == wanted && saved.HandingTo == nil {
		return checkSiblings(ctx, config)
	}
	switch {
	case found == nil:
		return err
	case found.Shards != wanted:
		return fmt.Errorf("the job has run as %s, and is now given as %s; %w", Processes(found.Shards), Processes(wanted), ErrHandover)
	case found.HandingTo != nil:
		return fmt.Errorf("the number of the job's shards has been changed; %w", ErrHandover)
	}
	return nil
}

// checkSiblings refuses shards that began at one moment with different numbers, and so may have tables in common.
func checkSiblings(ctx context.Context, config Config) error {
	other, err := FindShard(ctx, config, func(other *checkpoint.Checkpoint) bool {
		return other.Shards != config.Job.Shard.Count && other.HandingTo == nil
	})
	if other == nil {
		return err
	}
	return fmt.Errorf("this shard is one of %d, and another has run as one of %s; stop them all, and start them under another --name with sink.data_save_mode = DROP_DATA",
		config.Job.Shard.Count, Processes(other.Shards))
}

// Processes words a number of shards.
func Processes(shards int) string {
	if shards == 0 {
		return "one process"
	}
	return fmt.Sprint(shards, " shards")
}
