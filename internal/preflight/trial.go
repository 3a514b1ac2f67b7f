package preflight

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/catalog"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/checkpoint"
	"github.com/tailrace-cdc/tailrace/internal/job"
	"github.com/tailrace-cdc/tailrace/internal/pipeline"
	"github.com/tailrace-cdc/tailrace/internal/transform"
)

// maxLocked bounds the waits for locked tables. One that is left out here is checked when it is admitted.
const maxLocked = 3

// Admissions admits the tables that are new to a checkpoint into a catalog that is then thrown away. It needs both ends.
func (r *Review) Admissions(ctx context.Context, entries change.Entries, inspector *pipeline.Inspector) error {
	p := r.pipeline
	saved, err := p.DecodeCheckpoint(entries) // afresh, as the trial changes it
	if err != nil {
		return err
	}
	r.trial = r.newTrial(saved)
	locked := 0
	for _, name := range r.Tables {
		if locked == maxLocked || r.trial.Tables.Present(name) != nil || saved.Discovered && !p.AdmitsAtStart() {
			continue
		}
		t := r.trial.List(name, saved.Discovered)
		switch err := r.admit(ctx, t, inspector); {
		case errors.Is(err, change.ErrLocked):
			locked++
			r.Add(false, "table %s is locked at the source, so it is not checked now, and its copy waits for the lock", name)
		case change.IsTransient(err) || errors.Is(err, context.Canceled):
			return err
		case errors.Is(err, change.ErrNoTable):
		case errors.Is(err, transform.ErrInherited) && saved.Position != nil: // the log may yet show how it came by its columns
			r.Add(false, "%v", err)
		case err != nil:
			r.Add(!p.Job.Source.ParkOnError, "%v", err)
		case t.Copy.Adopted() && p.HasTableOptions(name):
			r.ofText(false, "sink.tables doesn't apply to %s, as its table already exists; set sink.schema_save_mode = RECREATE_SCHEMA to replace that", name)
		case t.Layout.DeclaredKey != nil && !t.KeyIsUnique():
			r.Add(false, "no unique index of %s backs its declared key; rows that ever share a key will merge in the copy", name)
		}
		if t.Followed() {
			if err := r.checkCascades(ctx, t); err != nil {
				return err
			}
		}
	}
	if r.checkGlobs(); saved.Position == nil {
		r.checkSiblings(ctx)
	}
	return nil
}

// PlanOf returns what the transforms would do to a table, or nil if its columns are not known.
func (r *Review) PlanOf(name change.TableName) *transform.Plan {
	if r.trial == nil || r.trial.Tables.Lookup(name) == nil {
		return nil
	}
	t := r.trial.Tables.Lookup(name)
	if t.Schema == nil {
		return nil
	}
	plan, _ := r.pipeline.Transforms.Plan(name, t.Schema, t.Layout) // its admission tells why there is none
	return plan
}

func (r *Review) checkGlobs() {
	if !r.pipeline.Transforms.Restricts() {
		return
	}
	var plans []*transform.Plan
	unknown := slices.Clone(r.OtherShards)
	for _, name := range r.Tables {
		if plan := r.PlanOf(name); plan != nil {
			plans = append(plans, plan)
		} else {
			unknown = append(unknown, name)
		}
	}
	r.Findings = append(r.Findings, r.pipeline.Transforms.CheckGlobs(plans, unknown)...)
}

func (r *Review) newTrial(saved *checkpoint.Checkpoint) *catalog.Catalog {
	options := r.pipeline.CatalogOptions()
	options.Log, options.Park, options.CheckName = slog.New(slog.DiscardHandler), false, nil
	if saved.Position != nil { // the job's own tables are overlooked
		options.SaveModes.MustExist = false
	}
	// A table that is gone today may have been renamed in log that is yet to be read.
	present := slices.DeleteFunc(saved.Tables, func(t *catalog.Table) bool {
		_, exists := slices.BinarySearchFunc(r.Tables, t.Name, change.TableName.Compare)
		return !exists
	})
	saved.Ledger.Steps = nil
	return catalog.New(options, change.NewSequence(0), saved.Ledger, present)
}

func (r *Review) admit(ctx context.Context, t *catalog.Table, inspector *pipeline.Inspector) error {
	schema, err := r.pipeline.Source.Tables.Describe(ctx, t.Name)
	if errors.Is(err, change.ErrNoTable) {
		return err
	} else if err != nil {
		return r.trial.Fail(t, err)
	}
	r.trial.Admit(t, schema, 0)
	for {
		q, err := r.trial.Decide()
		if q == nil {
			for range r.trial.Steps.Pending() {
				r.trial.Steps.Done()
			}
			return err
		}
		inspector.Answer(ctx, q)
		if new(r.trial.Ledger()).Made(q.Answer.Existing.Stamp) { // the log may yet move or drop the job's own table
			q.Answer.Existing = change.ExistingTable{}
		}
	}
}

// checkCascades tells of a table that foreign keys change, where no repair can follow that.
func (r *Review) checkCascades(ctx context.Context, t *catalog.Table) error {
	p := r.pipeline
	if p.RepairsCopies() && !t.Layout.History && !t.HasRowsMissingAtSource || p.Source.LogsCascades || p.Source.Log == nil {
		return nil
	}
	keys, err := p.Source.Tables.ForeignKeys(ctx, t.Name)
	if change.IsTransient(err) && !errors.Is(err, change.ErrLocked) {
		return err
	}
	outcome := fmt.Sprintf("run tailrace resync %s after such changes, set source.cascades = follow, or upgrade to MySQL 9.6", t.Name)
	if p.Job.Source.Cascades == job.FollowCascades {
		outcome = "it is copied again after such changes"
	}
	for _, key := range slices.CompactFunc(keys, func(a, b change.ForeignKey) bool { return a.Parent == b.Parent }) {
		r.Add(false, "table %s has a foreign key to %s with CASCADE or SET NULL, and this server doesn't log the rows that it changes; %s", t.Name, key.Parent, outcome)
	}
	return nil
}
