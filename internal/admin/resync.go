package admin

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/catalog"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/checkpoint"
	"github.com/tailrace-cdc/tailrace/internal/job"
	"github.com/tailrace-cdc/tailrace/internal/pipeline"
)

// Resync stores a request to copy the named tables again, or for no names all, or all of the job's own shard.
// The job acts on it within seconds, or at its next start.
func Resync(ctx context.Context, config pipeline.Config, names []string) error {
	shards, err := pipeline.Shards(ctx, config)
	if err != nil {
		return pipeline.Refused(err)
	}
	routed, err := Route(ctx, config, shards, names)
	for _, shard := range shards {
		asksAll := len(names) == 0 && (config.Job.Shard == shard || len(shards) != config.Job.Shard.Count)
		if err == nil && (asksAll || routed[shard] != nil) {
			err = ask(ctx, config.AsShard(shard), change.Request{ID: rand.Text(), All: asksAll, Tables: routed[shard]})
		}
	}
	return err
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

// find resolves db.table, or a table's bare name where only one has it.
func find(tables []*catalog.Table, name string) (*catalog.Table, error) {
	var found []*catalog.Table
	var known []string
	for _, t := range tables {
		if t.State == catalog.Absent {
			continue
		}
		if t.Name.String() == name {
			return t, nil
		}
		if known = append(known, t.Name.String()); t.Name.Table == name {
			found = append(found, t)
		}
	}
	const listAtMost = 20
	if slices.Sort(known); len(known) > listAtMost {
		known = append(known[:listAtMost], "...")
	}
	switch len(found) {
	case 0:
		return nil, fmt.Errorf("the job has no table %s; it has: %s", name, strings.Join(known, ", "))
	case 1:
		return found[0], nil
	default:
		return nil, fmt.Errorf("the job has %d tables called %s; write it as database.table", len(found), name)
	}
}

// Route resolves tables, named as database.table or by a bare name that only one has, and lists them by their shards.
func Route(ctx context.Context, config pipeline.Config, shards []job.Shard, names []string) (map[job.Shard][]change.TableName, error) {
	routed := map[job.Shard][]change.TableName{}
	var all []*catalog.Table
	for i := 0; i < len(shards) && len(names) > 0; i++ {
		saved, err := pipeline.LoadShard(ctx, config, shards[i])
		if err == nil {
			all = append(all, saved.Tables...)
		} else if len(shards) == 1 || !errors.Is(err, checkpoint.ErrNone) {
			return nil, pipeline.Refused(err)
		}
	}
	for _, name := range names {
		t, err := find(all, name)
		if short, qualified := strings.CutPrefix(name, config.Job.Source.Database()+"."); err != nil && qualified {
			t, err = find(all, short)
		}
		if err != nil {
			return nil, pipeline.Refused(err)
		}
		owner := shards[slices.IndexFunc(shards, func(s job.Shard) bool { return s.Owns(t.Name) })]
		routed[owner] = append(routed[owner], t.Name)
	}
	return routed, nil
}
