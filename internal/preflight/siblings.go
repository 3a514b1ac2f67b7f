package preflight

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/catalog"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/checkpoint"
	"github.com/tailrace-cdc/tailrace/internal/pipeline"
)

// checkSiblings is for a pipeline's first start. Only a checkpoint remembers that a hidden column or its table has been renamed,
// so a new sink would get in the clear what the job's other sinks still hide.
func (r *Review) checkSiblings(ctx context.Context) {
	p := r.pipeline
	if p.Siblings == nil || !p.Transforms.Restricts() {
		return
	}
	for _, sibling := range p.Siblings() {
		tables, err := tablesOf(ctx, sibling)
		if err != nil {
			r.Add(false, "the checkpoint of the sink %s can't be read, so a column that it hides under an earlier name would not be hidden here: %v", sibling.Job.Pipeline.Sink, err)
		}
		for _, t := range tables {
			if t.Followed() && p.Selection.Selects(t.Name) {
				r.checkHiddenIn(t, sibling.Job.Pipeline.Sink)
			}
		}
	}
}

func tablesOf(ctx context.Context, config pipeline.Config) (tables []*catalog.Table, _ error) {
	const patience = 10 * time.Second // a sink that is down must hold up no other
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	shards, err := pipeline.Shards(ctx, config)
	for _, shard := range shards {
		if saved, failure := pipeline.LoadShard(ctx, config, shard); failure == nil {
			tables = append(tables, saved.Tables...)
		} else if !errors.Is(failure, checkpoint.ErrNone) {
			err = failure
		}
	}
	return tables, err
}

// checkHiddenIn is given a table as another sink's checkpoint has it.
func (r *Review) checkHiddenIn(theirs *catalog.Table, sink string) {
	remembered, err := r.pipeline.Transforms.Plan(theirs.Name, theirs.Schema, theirs.Layout)
	fresh, failure := r.pipeline.Transforms.Plan(theirs.Name, theirs.Schema, nil)
	if err != nil || failure != nil { // its admission says why
		return
	}
	today := r.trial.Tables.Lookup(theirs.Name)
	for _, c := range theirs.Schema.Columns {
		switch {
		case remembered.Shows(c.ID):
		case fresh.Shows(c.ID):
			r.Add(true, "table %s: the sink %s hides its column %s by an earlier name, and this new sink would get it in the clear; "+
				"add %[1]s.%[3]s to the mask or the exclusion", theirs.Name, sink, c.Name)
		case !slices.Contains(r.Tables, theirs.Name) || today != nil && today.Schema != nil && mayBeRenamed(c.Name, theirs.Schema, today.Schema):
			r.Add(true, "table %s: its hidden column %s is gone, and may have another name by now; let the sink %s catch up, and then start the job again",
				theirs.Name, c.Name, sink)
		}
	}
}

func mayBeRenamed(column string, was, is *change.Schema) bool {
	return is.Find(column) < 0 && slices.ContainsFunc(is.Columns, func(c change.Column) bool { return was.Find(c.Name) < 0 })
}
