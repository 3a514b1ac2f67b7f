package engine

import (
	"context"
	"errors"

	"github.com/tailrace-cdc/tailrace/internal/backfill"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/job"
)

// A Report is what Check found.
type Report struct {
	// OK means that no finding is fatal.
	OK       bool             `json:"ok"`
	Findings []change.Finding `json:"findings"`
	Tables   []Plan           `json:"tables"`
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
}

// Check tests a job and both of its ends, and changes nothing. An end that
// can't be reached is a finding, and doesn't keep the other from being checked.
// Unless the job names a shard, it checks each that the job has run as.
func Check(ctx context.Context, config Config) Report {
	shards := []job.Shard{config.Job.Shard}
	if config.Job.Shard.Count == 0 {
		shards, _ = Shards(ctx, config) // the same error is found below
	}
	report, said := Report{OK: true, Findings: []change.Finding{}, Tables: []Plan{}}, map[string]bool{}
	for _, shard := range shards {
		plans, findings := checkShard(ctx, config.AsShard(shard))
		report.Tables = append(report.Tables, plans...)
		for _, finding := range findings {
			if !said[finding.Text] {
				said[finding.Text], report.Findings, report.OK = true, append(report.Findings, finding), report.OK && !finding.Fatal
			}
		}
	}
	return report
}

func checkShard(ctx context.Context, config Config) ([]Plan, []change.Finding) {
	a := &attempt{ctx: ctx, job: config.Job, chain: config.Chain, log: config.Log, past: &history{sinkTimeout: config.Job.Sink.Timeout}}
	r := &review{}
	fail := func(err error) bool {
		if err != nil {
			r.add(true, "%v", err)
		}
		return err != nil
	}
	var entries change.Entries
	var saved *Checkpoint
	if sink, err := config.OpenSink(ctx); !fail(err) {
		defer sink.Close()
		a.useSink(sink)
		if entries, err = sink.Load(ctx); !fail(err) {
			if saved, err = decodeCheckpoint(entries); !fail(err) {
				a.instance = saved.Instance
				fail(saved.checkIdentity(a.job))
				fail(checkShardCount(ctx, config, saved))
			}
		}
	}
	if source, err := config.OpenSource(ctx); !fail(err) {
		defer source.Close()
		a.source = source
		if !fail(a.reviewSource(r)) {
			fail(a.reviewDoubts(r))
			fail(a.probeLog(saved))
			if saved != nil {
				fail(a.reviewTables(r, entries))
			} else {
				fail(a.reviewSelection(r, &Checkpoint{}))
			}
		}
	}
	if a.sink != nil {
		fail(a.reviewSink(r))
	}
	r.enforce(a.job)
	plans := r.plans(saved)
	return plans, r.findings
}

func (a *attempt) reviewDoubts(r *review) error {
	doubts, err := a.source.Audit(a.ctx)
	for _, doubt := range doubts {
		r.add(false, "%s", doubt.Reason)
	}
	return err
}

// probeLog opens the binlog under another name than the job's, so as not to cut off a process that runs it.
func (a *attempt) probeLog(saved *Checkpoint) error {
	if saved == nil {
		saved = &Checkpoint{}
	}
	stream, err := a.source.Follow(a.ctx, "check\x00"+a.job.CheckpointName(), saved.Position)
	if err == nil {
		stream.Close()
	}
	return err
}

func (r *review) plans(saved *Checkpoint) (plans []Plan) {
	for _, name := range r.tables {
		plan := Plan{Name: name.String(), Key: []string{}, State: "new"}
		if t := saved.Lookup(name); t != nil && t.State != backfill.Absent {
			if plan.State = string(t.State); t.State == backfill.Parked {
				r.add(false, "table %s is parked: %s; then run tailrace resync %[1]s", name, t.Reason)
			}
		}
		if c := r.copyOf(name); c != nil {
			plan.Copy = r.trial.Lookup(name).Copy.Name.String()
			for _, at := range c.Layout.KeyPositions() {
				plan.Key = append(plan.Key, c.Layout.Fields[at].Name)
			}
			if c.Layout.Keyless() {
				r.add(false, "table %s has no key, so it is read in one piece and its updates and deletes are slow; "+
					"add a primary key, or declare one in source.table-names-config", name)
			}
		}
		plans = append(plans, plan)
	}
	return plans
}

// Err returns nil if the job can run.
func (r *Report) Err() error {
	if r.OK {
		return nil
	}
	return &RefusedError{errors.New("the job can't run until the problems above are mended")}
}
