package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/backfill"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/job"
)

func (a *attempt) saveModes() backfill.SaveModes {
	sink := &a.job.Sink
	if _, holdsTables := a.sink.(change.Readable); !holdsTables {
		return backfill.SaveModes{}
	}
	modes := backfill.SaveModes{
		MustExist: sink.SchemaSaveMode == job.ErrorWhenSchemaNotExist || sink.SchemaSaveMode == job.IgnoreSchema,
		Recreate:  sink.SchemaSaveMode == job.RecreateSchema,
		DropData:  sink.DropData,
		TakeOver:  sink.TakeOver,
		Append:    sink.DataSaveMode == job.AppendData || sink.DataSaveMode == job.CustomProcessing,
	}
	if sink.CustomSQL != "" {
		modes.CustomSQL = func(source change.TableName) (string, error) { return sink.CustomSQLFor(a.chain.Name(source)) }
	}
	return modes
}

// A framer implements backfill.Framer.
type framer struct{ *attempt }

func (f framer) Fit(name change.TableName, plain *change.Layout, foreign bool) (fit change.FitResult, err error) {
	host, hosts := f.sink.(change.Host)
	if !hosts {
		return change.FitResult{Mismatch: "this sink writes only to tables of its own"}, nil
	}
	terms := change.FitOptions{Zone: change.ZoneOf(f.job.Source.Zone), Encoding: f.job.Sink.BinaryEncoding,
		ExactlyOnce: f.job.Source.ExactlyOnce, Foreign: foreign}
	err = f.askSink(func(ctx context.Context) (err error) {
		fit, err = host.Fit(ctx, name, plain, terms)
		return err
	})
	if fit.Layout != nil {
		fit.Layout.Custom.Options = f.termsOf(fit.Layout)
	}
	return fit, err
}

// termsOf spells the options on which the values in a user's table depend.
func (f framer) termsOf(layout *change.Layout) (terms string) {
	if slices.ContainsFunc(layout.Plain().Fields, func(field change.Field) bool {
		return layout.Field(field.ID).UserType != nil &&
			(field.Type.Kind == change.Timestamp) != (layout.Field(field.ID).Type.Kind == change.Timestamp)
	}) {
		terms = change.ZoneOf(f.job.Source.Zone).Name
	}
	if layout.Custom.Sign != "" && layout.Custom.Engine != "ReplacingMergeTree" && f.job.Source.ExactlyOnce {
		terms += " exactly once"
	}
	return terms + " " + cmp.Or(f.job.Sink.BinaryEncoding, "raw")
}

func (f framer) optionsOf(source change.TableName) (options change.TableOptions, fingerprint string) {
	options = change.TableOptions(f.job.Sink.Table(source))
	return options, optionsFingerprint(options)
}

// optionsFingerprint is stored in checkpoints, so a new option may add to it only where that option is set.
func optionsFingerprint(o change.TableOptions) string {
	if len(o.OrderBy)+len(o.PartitionBy)+len(o.Types) == 0 {
		return ""
	}
	return fmt.Sprintf("{%q %q %q}", o.OrderBy, o.PartitionBy, o.Types)
}

func (f framer) hasOptions(source change.TableName) bool {
	_, fingerprint := f.optionsOf(source)
	return fingerprint != ""
}

func (f framer) Tailor(source change.TableName, plain *change.Layout) (layout *change.Layout, err error) {
	options, fingerprint := f.optionsOf(source)
	tailor, tailors := f.sink.(change.Tailor)
	if fingerprint == "" || !tailors {
		return plain, nil
	}
	if err = f.askSink(func(ctx context.Context) (err error) {
		layout, err = tailor.Tailor(ctx, plain, options)
		return err
	}); err == nil {
		layout.Custom.Options = fingerprint
	}
	return layout, err
}

func (f framer) Outdated(source change.TableName, c *change.Copy) bool {
	_, fingerprint := f.optionsOf(source)
	switch {
	case c.Layout == nil:
		return false
	case c.Layout.Custom == nil:
		return fingerprint != ""
	case c.Adopted():
		return c.Layout.Custom.Options != f.termsOf(c.Layout)
	default:
		return c.Layout.Custom.Options != fingerprint
	}
}

// Outrank is safe from replays: it comes with steps, which are committed before
// any later row, and never before the stream has passed what a dead writer wrote.
func (f framer) Outrank(version uint64) {
	jump := max(version, f.registry.Sequence) + 1 - f.registry.Sequence
	f.sequence += jump
	f.registry.Sequence += jump
}

// A trialFramer leaves the sequence alone, as a trial has none.
type trialFramer struct{ backfill.Framer }

func (trialFramer) Outrank(uint64) {}
