package engine

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/backfill"
	"github.com/tailrace-cdc/tailrace/internal/change"
)

// Resync stores a request to copy the named tables again, or for no names all, or all of the job's own shard.
// The job acts on it within seconds, or at its next start.
func Resync(ctx context.Context, config Config, names []string) error {
	shards, err := Shards(ctx, config)
	if err != nil {
		return &RefusedError{err}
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

func ask(ctx context.Context, config Config, r change.Request) error {
	sink, err := config.OpenSink(ctx)
	if err == nil {
		defer sink.Close()
		var saved *Checkpoint
		if saved, err = LoadCheckpoint(ctx, sink); err == nil {
			err = saved.checkIdentity(config.Job)
		}
	}
	if err != nil {
		return &RefusedError{err}
	}
	return sink.Ask(ctx, r)
}

// find resolves db.table, or a table's bare name where only one has it.
func (c *Checkpoint) find(name string) (*backfill.Table, error) {
	var found []*backfill.Table
	var known []string
	for _, t := range c.Tables {
		if t.State == backfill.Absent {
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
