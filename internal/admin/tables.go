package admin

import (
	"cmp"
	"context"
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

// A Choice is the tables that a command names in one pipeline, by their shards. It is nil where none are named, which stands for all.
type Choice map[job.Shard][]change.TableName

// ForEach calls use with each pipeline that has some of the named tables, or for no names with each. One that fails keeps no other from its turn.
// A name is database.table, a bare name that only one has, or that of a merged table, which stands for its members.
func ForEach(ctx context.Context, configs []pipeline.Config, names []string, use func(pipeline.Config, []job.Shard, Choice) error) error {
	shards, choices, errs := make([][]job.Shard, len(configs)), make([]Choice, len(configs)), make([]error, len(configs))
	found, known := map[string]bool{}, []string{}
	for i, config := range configs {
		var tables []*catalog.Table
		if shards[i], errs[i] = pipeline.Shards(ctx, config); errs[i] == nil && len(names) > 0 {
			choices[i] = Choice{}
			tables, errs[i] = loadTables(ctx, config, shards[i])
		}
		for _, name := range names {
			matches, err := find(config, tables, name)
			if err != nil {
				return pipeline.Refused(config.About(err))
			}
			for _, t := range matches {
				owner := shards[i][slices.IndexFunc(shards[i], func(s job.Shard) bool { return config.Job.Owns(s, t) })]
				found[name], choices[i][owner] = true, append(choices[i][owner], t)
			}
		}
		for _, t := range tables {
			known = append(known, t.Name.String())
		}
		errs[i] = pipeline.Refused(config.About(errs[i]))
	}
	if at := slices.IndexFunc(names, func(name string) bool { return !found[name] }); at >= 0 {
		return cmp.Or(errors.Join(errs...), noSuchTable(names[at], known))
	}
	for i, config := range configs {
		if errs[i] == nil && (len(names) == 0 || len(choices[i]) > 0) {
			errs[i] = config.About(use(config, shards[i], choices[i]))
		}
	}
	return errors.Join(errs...)
}

func noSuchTable(name string, known []string) error {
	const listAtMost = 20
	if known = slices.Compact(slices.Sorted(slices.Values(known))); len(known) > listAtMost {
		known = append(known[:listAtMost], "...")
	}
	return pipeline.Refused(fmt.Errorf("the job has no table %s; it has: %s", name, strings.Join(known, ", ")))
}

func loadTables(ctx context.Context, config pipeline.Config, shards []job.Shard) (tables []*catalog.Table, _ error) {
	for _, shard := range shards {
		saved, err := pipeline.LoadShard(ctx, config, shard)
		if err == nil {
			tables = append(tables, saved.Tables...)
		} else if len(shards) == 1 || !errors.Is(err, checkpoint.ErrNone) {
			return nil, err
		}
	}
	return slices.DeleteFunc(tables, func(t *catalog.Table) bool { return t.State == catalog.Absent }), nil
}

// find also takes a name after that of the pipeline's source, or of its PostgreSQL database.
func find(config pipeline.Config, tables []*catalog.Table, name string) ([]change.TableName, error) {
	for _, prefix := range []string{"", config.Job.Source.Database() + ".", config.Job.Pipeline.Source + "."} {
		if short, has := strings.CutPrefix(name, prefix); has {
			if found, err := findExactly(config, tables, short); found != nil || err != nil {
				return found, err
			}
		}
	}
	return nil, nil
}

func findExactly(config pipeline.Config, tables []*catalog.Table, name string) (found []change.TableName, err error) {
	places := map[change.TableName]bool{}
	for _, t := range tables {
		if t.Name.String() == name {
			return []change.TableName{t.Name}, nil
		}
		spellings, place := []string{t.Name.Table}, t.Name
		if merged := config.Transforms.Name(t.Name); merged.Member != "" {
			if spellings, place = append(spellings, merged.String(), merged.Table), merged.Whole(); t.Copy != nil {
				spellings = append(spellings, t.Copy.Name.String())
			}
		}
		if slices.Contains(spellings, name) {
			found, places[place] = append(found, t.Name), true
		}
	}
	if len(places) > 1 {
		return nil, fmt.Errorf("the job has %d tables called %s; write it as database.table", len(places), name)
	}
	return found, nil
}
