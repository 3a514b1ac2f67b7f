package pipeline

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/catalog"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/job"
	"github.com/tailrace-cdc/tailrace/internal/transform"
)

// CatalogOptions puts the job's options as the catalog needs them.
func (p *Pipeline) CatalogOptions() catalog.Options {
	source := &p.Job.Source
	options := catalog.Options{
		Selects: p.Selection.Selects, LeavesToOthers: p.Selection.LeavesToOthers, Allows: source.SchemaChanges.Allows,
		FollowCreated: source.FollowCreated, Park: source.ParkOnError, SaveModes: p.saveModes(),
		Sink: namingRules{p.Sink.Rules, p}, Changelog: p.Sink.Changelog, OptionsChanged: p.optionsChanged, CheckName: p.checkName,
		LateWrites: p.Sink.LateWrites, CannotChunk: p.cannotChunk, Layouts: p.Layouts(), Log: p.Logger,
	}
	if p.Transforms.Restricts() {
		options.Restrictions = p.Transforms
	}
	return options
}

// cannotChunk also holds where nothing could tell which of a table's changes precede their chunks.
func (p *Pipeline) cannotChunk(t *change.Table) bool {
	return !t.SortsByIndex() || p.KeepsChangelogValid() && p.Source.Reader.Orderer(t) == nil
}

// Layouts returns what decides the layouts of the job's copies.
func (p *Pipeline) Layouts() *transform.LayoutBuilder {
	j, keys := p.Job, map[change.TableName][]string{}
	for name, key := range j.Source.Keys {
		keys[p.Source.Canonical(name)] = key
	}
	return &transform.LayoutBuilder{Chain: p.Transforms, NarrowBooleans: j.Source.NarrowBooleans, NeedsBefores: p.Sink.NeedsBefores, LayoutRules: transform.LayoutRules{
		Allows: j.Source.SchemaChanges.Allows, Fill: j.Source.SchemaChanges.Fill, AsText: j.Sink.AsText,
		ColumnName: p.Sink.ColumnName, Defaults: p.Sink.Defaults, Comments: p.Sink.Comments,
		DeclaredKey: func(table change.TableName) []string {
			if j.Sink.PrimaryKey != nil {
				return j.Sink.PrimaryKey
			}
			return keys[table]
		},
	}}
}

// Target is where a source table's copy goes: the transforms name it, then the job's templates, then the sink.
func (p *Pipeline) Target(source change.TableName) change.TableName {
	renamed := p.Transforms.Name(source)
	wanted := p.Job.Sink.Target(renamed)
	target := p.Sink.Target(change.TableName{Database: renamed.Database, Table: wanted.Table})
	if wanted.Database != "" && target.Database != "" {
		target.Database = wanted.Database
	}
	target.Member = renamed.Member
	return target
}

// namingRules are a sink's, with the job's own names.
type namingRules struct {
	change.Rules
	pipeline *Pipeline
}

func (r namingRules) Target(source change.TableName) change.TableName {
	return r.pipeline.Target(source)
}

func (p *Pipeline) saveModes() catalog.SaveModes {
	sink := &p.Job.Sink
	if p.Sink.Changelog { // it applies them to its topics itself
		return catalog.SaveModes{}
	}
	modes := catalog.SaveModes{
		MustExist: sink.SchemaSaveMode == job.ErrorWhenSchemaNotExist || sink.SchemaSaveMode == job.IgnoreSchema,
		Recreate:  sink.SchemaSaveMode == job.RecreateSchema,
		DropData:  sink.DropData,
		TakeOver:  sink.TakeOver,
		Append:    sink.DataSaveMode == job.AppendData || sink.DataSaveMode == job.CustomProcessing,
	}
	if sink.CustomSQL != "" {
		modes.CustomSQL = func(source change.TableName) (string, error) { return sink.CustomSQLFor(p.Transforms.Name(source)) }
	}
	return modes
}

// checkName refuses a table that shows a pattern to lack its database, as the start would have had the table been there.
func (p *Pipeline) checkName(name change.TableName, tables *catalog.Tables) error {
	isFatal := func(f change.Finding) bool { return f.Fatal }
	names := []change.TableName{name}
	if !slices.ContainsFunc(p.Transforms.CheckPatterns(names), isFatal) {
		return nil
	}
	for _, t := range tables.All() {
		names = append(names, t.Name)
	}
	findings := p.Transforms.CheckPatterns(names)
	if at := slices.IndexFunc(findings, isFatal); at >= 0 {
		return errors.New(findings[at].Text)
	}
	return nil
}

// HasTableOptions reports whether sink.tables has anything for a source table.
func (p *Pipeline) HasTableOptions(source change.TableName) bool {
	return optionsFingerprint(p.tableOptions(source)) != ""
}

func (p *Pipeline) tableOptions(source change.TableName) change.TableOptions {
	return change.TableOptions(p.Job.Sink.Table(source))
}

// optionsFingerprint is stored in checkpoints, so a new option may add to it only where that option is set.
func optionsFingerprint(o change.TableOptions) string {
	if len(o.OrderBy)+len(o.PartitionBy)+len(o.Types) == 0 {
		return ""
	}
	return fmt.Sprintf("{%q %q %q}", o.OrderBy, o.PartitionBy, o.Types)
}

// fitFingerprint spells the options on which the values in a user's table depend. It is stored too.
func (p *Pipeline) fitFingerprint(layout *change.Layout) (text string) {
	if slices.ContainsFunc(layout.Plain().Fields, func(field change.Field) bool {
		held := layout.Field(field.ID)
		return held.UserType != nil && (field.Type.Kind == change.Timestamp) != (held.Type.Kind == change.Timestamp)
	}) {
		text = change.ZoneOf(p.Job.Source.Zone).Name
	}
	if p.Job.Source.ExactlyOnce && p.Sink.Adopter.CancelsRows(layout) {
		text += " exactly once"
	}
	return text + " " + cmp.Or(p.Job.Sink.BinaryEncoding, "raw")
}

func (p *Pipeline) optionsChanged(source change.TableName, c *change.Copy) bool {
	switch {
	case c.Layout == nil:
		return false
	case c.Layout.Custom == nil:
		return p.HasTableOptions(source)
	case c.Adopted():
		return c.Layout.Custom.Options != p.fitFingerprint(c.Layout)
	default:
		return c.Layout.Custom.Options != optionsFingerprint(p.tableOptions(source))
	}
}
