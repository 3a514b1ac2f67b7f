package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/backfill"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/job"
	"github.com/tailrace-cdc/tailrace/internal/transform"
)

// rules puts the job's options as the registry needs them.
func (a *attempt) rules() backfill.Rules {
	source := &a.job.Source
	rules := backfill.Rules{
		Selects: a.source.Selects, Others: backfill.Others{Select: a.source.LeavesToOthers, Stamped: a.isSiblings}, Allows: source.SchemaChanges.Allows,
		FollowCreated: source.FollowCreated, Park: source.ParkOnError, SaveModes: a.saveModes(), Framer: framer{a},
		LayoutRules: LayoutBuilder(a.job, a.chain, a.source), Vet: a.vetName, RunningWriter: a.runningWriter,
		Changelog: a.changelog, CannotChunk: a.cannotChunk,
		Sink: inspector{a.sink, a}, Log: a.log,
	}
	if a.chain.Restricts() {
		rules.Lineage, rules.Exclusions = a.chain.Lineage, a.chain.Exclusions
	}
	return rules
}

// addModels tells a shard's registry of the other shards' tables that have columns left out.
func (a *attempt) addModels() error {
	if a.job.Shard.Count == 0 || !a.chain.Restricts() {
		return nil
	}
	others, err := a.source.TablesOfOthers(a.ctx)
	for _, name := range others {
		if !a.registry.NeedsModel(name) {
			continue
		}
		if schema, err := a.source.Describe(a.ctx, name); err == nil {
			a.registry.AddModel(name, schema)
		} else if errors.Is(err, change.ErrLocked) {
			a.log.Warn("table of another shard is locked, so a new table with its columns won't take its transforms", "table", name.String(), "cure", "start this shard again later")
		} else if change.IsTransient(err) { // its own shard reports any other error
			return err
		}
	}
	return err
}

// LayoutBuilder returns what decides the layouts of a job's copies.
func LayoutBuilder(j *job.Job, chain transform.Chain, source change.Source) *transform.LayoutBuilder {
	keys := map[change.TableName][]string{}
	for name, key := range j.Source.Keys {
		keys[source.Canonical(name)] = key
	}
	return &transform.LayoutBuilder{Chain: chain, NarrowBooleans: j.Source.NarrowBooleans, LayoutRules: transform.LayoutRules{
		Allows: j.Source.SchemaChanges.Allows, Fill: j.Source.SchemaChanges.Fill, AsText: j.Sink.AsText,
		DeclaredKey: func(table change.TableName) []string {
			if j.Sink.PrimaryKey != nil {
				return j.Sink.PrimaryKey
			}
			return keys[table]
		},
	}}
}

// vetName refuses a table that shows a pattern to lack its database, as the start would have had the table been there.
func (a *attempt) vetName(name change.TableName) error {
	isFatal := func(f change.Finding) bool { return f.Fatal }
	names := []change.TableName{name}
	if !slices.ContainsFunc(a.chain.CheckPatterns(names), isFatal) {
		return nil
	}
	for _, t := range a.registry.All() {
		names = append(names, t.Name)
	}
	findings := a.chain.CheckPatterns(names)
	if at := slices.IndexFunc(findings, isFatal); at >= 0 {
		return errors.New(findings[at].Text)
	}
	return nil
}

// An inspector lets the registry look into the sink from within the loop.
type inspector struct {
	change.Sink
	attempt *attempt
}

func (i inspector) Target(source change.TableName) change.TableName { return i.attempt.target(source) }

// target is where a source table's copy goes: the transforms name it, then the job's templates, then the sink.
func (a *attempt) target(source change.TableName) change.TableName {
	renamed := a.chain.Name(source)
	wanted := a.job.Sink.Target(renamed)
	target := a.sink.Target(change.TableName{Database: renamed.Database, Table: wanted.Table})
	if wanted.Database != "" && target.Database != "" {
		target.Database = wanted.Database
	}
	return target
}

func (i inspector) Inspect(name change.TableName, layout *change.Layout) (existing change.ExistingTable, err error) {
	err = i.attempt.askSink(func(ctx context.Context) (err error) {
		existing, err = i.Sink.Inspect(ctx, name, layout)
		return err
	})
	return existing, err
}

// askSink waits for the sink to be free, and uses it on one table's behalf.
func (a *attempt) askSink(use func(context.Context) error) error {
	if a.awaitDelivery() != nil {
		// The failure is not this table's. It stays, and ends the attempt before anything is committed.
		return change.Transient(a.failure)
	}
	return a.withSink(use)
}
