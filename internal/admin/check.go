// Package admin holds the commands that look at a job, or ask something of it, from outside: check, status, resync, jobs, rename and remove.
//
// Invariant: none of them writes a row, or claims a job that a process runs, so each is safe beside one.
package admin

import (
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
	"github.com/tailrace-cdc/tailrace/internal/preflight"
)

// A Report is what Check found.
type Report struct {
	// OK means that no finding is fatal.
	OK       bool             `json:"ok"`
	Findings []change.Finding `json:"findings"`
	Tables   []Plan           `json:"tables"`
	// Fixes hold the statements that cure the fatal findings, in the order in which to run them.
	Fixes []Fix `json:"fixes,omitempty"`
}

// A Fix is what an administrator must run at one of the job's ends.
type Fix struct {
	// At is "the source" or "the sink", or has the end's name, as in "the sink warehouse".
	At         string   `json:"at"`
	Statements []string `json:"statements"`
}

func (r *Report) addFix(pipeline change.Pipeline, finding change.Finding) {
	at := strings.TrimSpace("the source " + pipeline.Source)
	if finding.AtSink {
		at = strings.TrimSpace("the sink " + pipeline.Sink)
	}
	for _, statement := range finding.Statements {
		if !slices.ContainsFunc(r.Fixes, func(f Fix) bool { return f.At == at }) {
			r.Fixes = append(r.Fixes, Fix{At: at})
		}
		if fix := &r.Fixes[slices.IndexFunc(r.Fixes, func(f Fix) bool { return f.At == at })]; !slices.Contains(fix.Statements, statement) {
			fix.Statements = append(fix.Statements, statement)
		}
	}
}

// A Plan is how one table is, or would be, copied.
type Plan struct {
	Name string `json:"name"`
	// Copy is its name in the sink. It is empty if the table can't be copied.
	Copy string `json:"copy,omitempty"`
	// Key is empty for a table without one.
	Key []string `json:"key"`
	// State is "new", or what the checkpoint says.
	State string `json:"state"`
	// LeftOut lists the source's columns that the copy lacks, and Masked has the mask of each of the copy's that has one.
	LeftOut []string          `json:"left_out,omitempty"`
	Masked  map[string]string `json:"masked,omitempty"`
	change.Pipeline
	merged bool
}

// Check tests a job and both of its ends, and changes nothing. An end that
// can't be reached is a finding, and doesn't keep the other from being checked.
// Unless the job names a shard, it checks each that the job has run as.
func Check(ctx context.Context, configs []pipeline.Config) Report {
	report := Report{OK: true, Findings: []change.Finding{}, Tables: []Plan{}}
	places := places{}
	for _, config := range configs {
		shards, said := []job.Shard{config.Job.Shard}, map[string]bool{}
		if config.Job.Shard.Count == 0 {
			shards, _ = pipeline.Shards(ctx, config) // the same error is found below
		}
		for _, shard := range shards {
			plans, findings := checkShard(ctx, config.AsShard(shard))
			report.Tables = append(report.Tables, plans...)
			for _, finding := range append(findings, places.take(config, plans)...) {
				if finding.Fatal {
					report.addFix(config.Job.Pipeline, finding)
				}
				if finding.Text = config.Job.Pipeline.About(finding.Text); !said[finding.Text] {
					said[finding.Text], report.Findings, report.OK = true, append(report.Findings, finding), report.OK && !finding.Fatal
				}
			}
		}
	}
	return report
}

// places holds, for each sink and each name in it, the table that is copied there.
type places map[[2]string]Plan

// take has a finding for each table whose place another source's has. Sources share only merged tables, and each has its own files.
func (ps places) take(config pipeline.Config, plans []Plan) (findings []change.Finding) {
	shares := !config.Job.Sink.IsChangelog() || config.Job.Sink.Endpoint.Scheme == "kafka"
	for _, plan := range plans {
		place := [2]string{plan.Sink, plan.Copy}
		if other, taken := ps[place]; !taken {
			ps[place] = plan
		} else if plan.Copy != "" && other.Source != plan.Source && (!plan.merged || !other.merged) && shares {
			findings = append(findings, change.Finding{Fatal: true, Text: fmt.Sprintf("table %s would be copied to %s, as is %s of the source %s; "+
				"put them together with table_merge, or give one another name", plan.Name, plan.Copy, other.Name, other.Source)})
		}
	}
	return findings
}

// Err returns nil if the job can run.
func (r *Report) Err() error {
	if r.OK {
		return nil
	}
	return pipeline.Refused(errors.New("the job can't run until the problems above are mended"))
}

// A checker checks one shard.
type checker struct {
	pipeline *pipeline.Pipeline
	review   *preflight.Review
	entries  change.Entries
	// saved is nil if the checkpoint can't be read.
	saved *checkpoint.Checkpoint
	// handsOver means that its tables are still in the checkpoints of other shards.
	handsOver bool
}

func checkShard(ctx context.Context, config pipeline.Config) ([]Plan, []change.Finding) {
	p := pipeline.New(config)
	defer p.Close()
	c := &checker{pipeline: p, review: preflight.New(p)}
	if c.passes(p.ConnectSink(ctx)) {
		c.checkCheckpoint(ctx)
	}
	if c.passes(p.ConnectSource(ctx)) && c.passes(c.review.Source(ctx)) {
		if c.handsOver {
			c.review.Selection(ctx, c.saved)
		} else {
			c.checkLog(ctx)
			c.checkTables(ctx)
		}
		if c.saved != nil {
			c.passes(p.CheckFormerName(ctx, c.entries))
		}
	}
	if p.Sink != nil {
		c.passes(c.review.Sink(ctx))
	}
	c.review.EnforceStrict()
	plans := c.plans()
	return plans, c.review.Findings
}

// passes makes an error a finding.
func (c *checker) passes(err error) bool {
	if err != nil {
		c.review.Add(true, "%v", err)
	}
	return err == nil
}

func (c *checker) checkCheckpoint(ctx context.Context) {
	p := c.pipeline
	var err error
	if c.entries, err = p.Sink.Load(ctx); err == nil {
		c.saved, err = p.DecodeCheckpoint(c.entries)
	}
	if c.passes(err) {
		c.passes(pipeline.CheckIdentity(p.Job, c.saved))
		c.passes(pipeline.CheckRenamed(c.saved))
		if err := pipeline.CheckShardCount(ctx, p.Config, c.saved); errors.Is(err, pipeline.ErrHandover) {
			c.review.Add(false, "%v", err)
			c.handsOver = true
		} else {
			c.passes(err)
		}
	}
}

func (c *checker) checkLog(ctx context.Context) {
	risks, err := c.pipeline.Log.Audit(ctx)
	for _, risk := range risks {
		c.review.Add(false, "%s", risk.Reason)
	}
	c.passes(err)
	var from change.Bookmark
	if c.saved != nil {
		from = c.saved.Position
	}
	job := ""
	if c.pipeline.Sink != nil {
		job = c.pipeline.LeaseName()
	}
	c.passes(c.pipeline.Log.Probe(ctx, job, from))
}

func (c *checker) checkTables(ctx context.Context) {
	if c.saved == nil {
		// The tables of a changelog are planned all the same, so that the rights to their topics are looked at too.
		if c.review.Selection(ctx, &checkpoint.Checkpoint{}); c.pipeline.Sink != nil && c.pipeline.Sink.Changelog {
			c.passes(c.review.Admissions(ctx, change.Entries{}, pipeline.NewInspector(c.pipeline, &catalog.Ledger{})))
		}
		return
	}
	c.review.Selection(ctx, c.saved)
	c.passes(c.review.Admissions(ctx, c.entries, pipeline.NewInspector(c.pipeline, &c.saved.Ledger)))
}

func (c *checker) plans() (plans []Plan) {
	for _, name := range c.review.Tables {
		plan := Plan{Name: name.String(), Key: []string{}, State: "new", Pipeline: c.pipeline.Job.Pipeline}
		if transforms := c.review.PlanOf(name); transforms != nil {
			plan.LeftOut, plan.Masked = transforms.Concealed()
		}
		if t := c.saved.Lookup(name); t != nil && t.State != catalog.Absent {
			if plan.State = string(t.State); t.State == catalog.Parked {
				c.review.Add(false, "table %s is parked: %s; then run tailrace resync %[1]s", name, t.Reason)
			}
		}
		if planned := c.review.CopyOf(name); planned != nil {
			plan.Copy, plan.merged = planned.Name.String(), planned.Name.Member != ""
			for _, at := range planned.Layout.KeyPositions() {
				plan.Key = append(plan.Key, planned.Layout.Fields[at].Name)
			}
			if planned.Layout.Keyless() {
				c.review.Add(false, "table %s has no key, so it is read in one piece and its updates and deletes are slow; "+
					"add a primary key, or declare one in source.table-names-config", name)
			}
		}
		plans = append(plans, plan)
	}
	return plans
}
