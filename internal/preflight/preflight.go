// Package preflight finds what can be learnt against a job without writing anything.
// tailrace check and each start of a job run the same reviews.
package preflight

import (
	"context"
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/catalog"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/checkpoint"
	"github.com/tailrace-cdc/tailrace/internal/pipeline"
)

// A Review gathers findings. Each of its steps needs only the ends that it names.
type Review struct {
	// Tables are those that the job's shard selects, once Source has run, and OtherShards those that its other shards do.
	Tables, OtherShards []change.TableName
	Findings            []change.Finding

	pipeline *pipeline.Pipeline
	// filtered are the tables that the job selects, and that a filter then leaves out.
	filtered []change.TableName

	// trial is a catalog that has admitted the tables on paper.
	trial *catalog.Catalog
}

// New returns a review that has found nothing yet.
func New(p *pipeline.Pipeline) *Review { return &Review{pipeline: p} }

// Add adds a finding, with the statements that cure the errors among its arguments.
func (r *Review) Add(fatal bool, format string, arguments ...any) {
	finding := change.Finding{Fatal: fatal, Text: fmt.Sprintf(format, arguments...)}
	for _, argument := range arguments {
		if err, is := argument.(error); is {
			finding.Statements = append(finding.Statements, change.StatementsOf(err)...)
		}
	}
	r.Findings = append(r.Findings, finding)
}

// ofText adds a finding about the job's own text.
func (r *Review) ofText(fatal bool, format string, arguments ...any) {
	r.Findings = append(r.Findings, change.Finding{Fatal: fatal, OfText: true, Text: fmt.Sprintf(format, arguments...)})
}

// EnforceStrict makes the warnings about a strict job's text fatal. It comes last.
func (r *Review) EnforceStrict() {
	if !r.pipeline.Job.Strict {
		return
	}
	for _, warning := range r.pipeline.Job.Warnings {
		r.ofText(false, "%s", warning)
	}
	for i := range r.Findings {
		if f := &r.Findings[i]; f.OfText && !f.Fatal {
			f.Fatal, f.Text = true, f.Text+" (--strict refuses this)"
		}
	}
}

// CopyOf returns the name that a table's copy would have, with the layout that its rows would take, or nil.
func (r *Review) CopyOf(name change.TableName) *change.Copy {
	if r.trial == nil {
		return nil
	}
	if t := r.trial.Tables.Lookup(name); t != nil && t.Followed() {
		return &change.Copy{Unstamped: true, Name: t.Copy.Name, Layout: t.Destination().Layout}
	}
	return nil
}

// Source lists the job's tables, and checks that the source's log can be followed for them.
func (r *Review) Source(ctx context.Context) error {
	tables, err := r.pipeline.Source.Tables.List(ctx)
	if err != nil {
		return fmt.Errorf("list the source's tables: %w", err)
	}
	r.Tables, r.OtherShards, r.filtered = r.pipeline.Selection.Divide(tables)
	findings, err := r.pipeline.Log.Check(ctx, r.Tables)
	r.Findings = append(r.Findings, findings...)
	return err
}

// Sink checks that the sink can be written, and can hold the copies that Admissions has planned.
func (r *Review) Sink(ctx context.Context) error {
	var copies []*change.Copy
	for _, name := range r.Tables {
		if c := r.CopyOf(name); c != nil {
			copies = append(copies, c)
		}
	}
	return r.pipeline.UseSink(ctx, func(ctx context.Context) error {
		findings, err := r.pipeline.Sink.Check(ctx, copies)
		for i := range findings {
			findings[i].AtSink = true
		}
		r.Findings = append(r.Findings, findings...)
		return err
	})
}

// Selection looks for the parts of a job that are for no table, and for copies that the job would read. It follows Source.
func (r *Review) Selection(ctx context.Context, saved *checkpoint.Checkpoint) {
	p, known := r.pipeline, slices.Concat(r.Tables, r.OtherShards)
	for _, t := range saved.Tables {
		known = append(known, t.Name)
	}
	if len(known) == 0 && len(r.filtered) > 0 {
		r.ofText(!p.Job.Source.FollowCreated, "the job's filters leave out every table that it selects, such as %s; "+
			"correct their patterns, or pass --follow-new-tables to wait for other tables", r.filtered[0])
	}
	for _, part := range p.Selection.Unmatched(slices.Concat(known, r.filtered)) {
		r.ofText(!p.Job.Source.FollowCreated, "%s matches no table that the source's user can see; correct it, "+
			"GRANT SELECT on those tables, or pass --follow-new-tables to wait for them", part)
		// A database of which the user sees nothing is more likely closed to it than empty.
		database := p.Selection.DatabaseOf(part)
		if database != "" && p.Source.ReadGrant != nil && !slices.ContainsFunc(known, func(name change.TableName) bool { return name.Database == database }) {
			if grant := p.Source.ReadGrant(ctx, database); grant != "" {
				r.Findings[len(r.Findings)-1].Statements = []string{grant}
			}
		}
	}
	for name := range p.Job.Source.Keys {
		if canonical := p.Source.Canonical(name); !slices.Contains(known, canonical) && !p.Selection.LeavesToOthers(canonical) {
			r.ofText(false, "table-names-config names %s, which is not among the job's tables", name)
		}
	}
	for _, entry := range p.Job.Sink.Unmatched(known) {
		r.ofText(false, "%s matches none of the job's tables; correct it", entry)
	}
	for _, ancestry := range saved.Ledger.Ancestries {
		known = append(known, ancestry.Origins...)
	}
	r.Findings = append(r.Findings, p.Transforms.CheckPatterns(known)...)

	if p.Sink == nil || p.Sink.Server != p.Source.Server {
		return
	}
	for _, name := range r.Tables {
		if target := p.Source.Canonical(p.Target(name).Whole()); p.Selection.Match(target) {
			r.Add(true, "the sink is the source's own server, and the copy of %s would be %s, which the job also reads; "+
				"choose a database in sink.url, or a sink.schema, that source.tables doesn't select", name, target)
			return
		}
	}
}
