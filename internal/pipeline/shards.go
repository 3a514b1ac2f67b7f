package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/checkpoint"
	"github.com/tailrace-cdc/tailrace/internal/job"
)

// shardsProbed is how many of the first shards are looked for. Any one that has run tells how many there are.
const shardsProbed = 3

// Shards returns the shards that a job has run as, or just the job as it is given if it has never run.
func Shards(ctx context.Context, config Config) ([]job.Shard, error) {
	count, found, err := findShardCount(ctx, config, func(int) bool { return true })
	if !found {
		count = config.Job.Shard.Count
	}
	shards := []job.Shard{{}}
	for i := range count {
		shards = append(shards[:i], job.Shard{Index: i, Count: count})
	}
	return shards, err
}

// findShardCount returns the first count in the job's checkpoints that is wanted.
func findShardCount(ctx context.Context, config Config, wanted func(count int) bool) (count int, found bool, err error) {
	candidates := []job.Shard{config.Job.Shard, {}}
	for i := 0; i < shardsProbed && config.Job.Sink.CanShard(); i++ {
		candidates = append(candidates, job.Shard{Index: i, Count: shardsProbed})
	}
	for _, shard := range slices.Compact(candidates) {
		saved, err := LoadShard(ctx, config, shard)
		if err == nil && wanted(saved.Shards) {
			return saved.Shards, true, nil
		} else if err != nil && !errors.Is(err, checkpoint.ErrNone) {
			return 0, false, err
		}
	}
	return 0, false, nil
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

// CheckShardCount refuses to divide a job's tables otherwise than its checkpoints do.
func CheckShardCount(ctx context.Context, config Config, saved *checkpoint.Checkpoint) (err error) {
	stored, wanted, differs := saved.Shards, config.Job.Shard.Count, false
	if config.Job.Sink.CanShard() && (saved.Position == nil || wanted > 0) {
		stored, differs, err = findShardCount(ctx, config, func(count int) bool { return count != wanted })
	}
	if differs {
		return fmt.Errorf("the job has run as %s, and is now started as %s, which would move tables between checkpoints; start it as before, "+
			"or else: stop all of its processes, then start the new ones under another --name with sink.data_save_mode = DROP_DATA, "+
			"which copies each table again beside its old copy (for Kafka keep sink.topic.prefix; for files choose another directory)", Processes(stored), Processes(wanted))
	}
	return err
}

// Processes words a number of shards.
func Processes(shards int) string {
	if shards == 0 {
		return "one process"
	}
	return fmt.Sprint(shards, " shards")
}
