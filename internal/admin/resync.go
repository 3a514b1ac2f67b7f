package admin

import (
	"context"
	"crypto/rand"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/checkpoint"
	"github.com/tailrace-cdc/tailrace/internal/job"
	"github.com/tailrace-cdc/tailrace/internal/pipeline"
)

// Resync stores a request to copy the named tables again, or for no names all, or all of the job's own shard.
// The job acts on it within seconds, or at its next start.
func Resync(ctx context.Context, configs []pipeline.Config, names []string) error {
	return ForEach(ctx, configs, names, func(config pipeline.Config, shards []job.Shard, choice Choice) (err error) {
		for _, shard := range shards {
			asksAll := choice == nil && (config.Job.Shard == shard || len(shards) != config.Job.Shard.Count)
			if err == nil && (asksAll || choice[shard] != nil) {
				err = ask(ctx, config.AsShard(shard), change.Request{ID: rand.Text(), All: asksAll, Tables: choice[shard]})
			}
		}
		return err
	})
}

func ask(ctx context.Context, config pipeline.Config, r change.Request) error {
	sink, err := config.OpenSink(ctx)
	if err == nil {
		defer sink.Close()
		var saved *checkpoint.Checkpoint
		if saved, err = checkpoint.Load(ctx, sink); err == nil {
			err = pipeline.CheckIdentity(config.Job, saved)
		}
	}
	if err != nil {
		return pipeline.Refused(err)
	}
	return sink.Ask(ctx, r)
}
