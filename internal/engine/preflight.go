package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/backfill"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/job"
	"github.com/tailrace-cdc/tailrace/internal/transform"
)

// A review is what can be learnt of a job without writing anything.
type review struct {
	tables   []change.TableName
	findings []change.Finding
	// trial is a registry that has admitted the tables on paper.
	trial *backfill.Registry
}

func (r *review) add(fatal bool, format string, arguments ...any) {
	r.findings = append(r.findings, change.Finding{Fatal: fatal, Text: fmt.Sprintf(format, arguments...)})
}

// ofText adds a finding about the job's own text.
func (r *review) ofText(fatal bool, format string, arguments ...any) {
	r.findings = append(r.findings, change.Finding{Fatal: fatal, OfText: true, Text: fmt.Sprintf(format, arguments...)})
}

// enforce makes the warnings about a strict job's text fatal.
func (r *review) enforce(j *job.Job) {
	if !j.Strict {
		return
	}
	for _, warning := range j.Warnings {
		r.ofText(false, "%s", warning)
	}
	for i := range r.findings {
		if f := &r.findings[i]; f.OfText && !f.Fatal {
			f.Fatal, f.Text = true, f.Text+" (--strict refuses this)"
		}
	}
}

// copyOf returns the copy that a table's rows would go to, or nil.
func (r *review) copyOf(name change.TableName) *change.Copy {
	if r.trial == nil {
		return nil
	}
	if t := r.trial.Lookup(name); t != nil && t.Followed() {
		return t.Destination()
	}
	return nil
}

// preflight refuses a job that can't work, naming all that is wrong, and returns its tables.
func (a *attempt) preflight(entries change.Entries) ([]change.TableName, error) {
	r := &review{}
	err := a.reviewSource(r)
	if err == nil && !a.past.started {
		if err = a.reviewTables(r, entries); err == nil {
			err = a.reviewSink(r)
		}
	}
	if err != nil {
		return nil, err
	}
	r.enforce(a.job)
	a.unfit = map[change.TableName]string{}
	var problems []error
	for _, finding := range r.findings {
		if finding.Fatal {
			problems = append(problems, errors.New(finding.Text))
		} else if !finding.Recopy.IsZero() {
			a.unfit[finding.Recopy] = finding.Text
		} else if !a.past.started && !finding.Advice {
			a.log.Warn(finding.Text)
		}
	}
	return r.tables, errors.Join(problems...)
}

func (a *attempt) reviewSource(r *review) (err error) {
	if r.tables, err = a.source.Tables(a.ctx); err != nil {
		return fmt.Errorf("list the source's tables: %w", err)
	}
	findings, err := a.source.Check(a.ctx, r.tables)
	r.findings = append(r.findings, findings...)
	return err
}

// reviewTables checks each table that is new to the checkpoint.
func (a *attempt) reviewTables(r *review, entries change.Entries) error {
	saved, err := decodeCheckpoint(entries) // afresh, as the trial changes it
	if err != nil {
		return err
	}
	if err := a.reviewSelection(r, saved); err != nil {
		return err
	}
	return a.tryAdmissions(r, saved)
}

func (a *attempt) reviewSink(r *review) error {
	var copies []*change.Copy
	for _, name := range r.tables {
		if c := r.copyOf(name); c != nil {
			copies = append(copies, &change.Copy{Name: r.trial.Lookup(name).Copy.Name, Layout: c.Layout})
		}
	}
	return a.withSink(func(ctx context.Context) error {
		findings, err := a.sink.Check(ctx, copies)
		r.findings = append(r.findings, findings...)
		return err
	})
}

// reviewNames looks for the parts of a job that are for no table.
func (a *attempt) reviewNames(r *review, saved *Checkpoint) error {
	known := slices.Clone(r.tables)
	for _, t := range saved.Tables {
		known = append(known, t.Name)
	}
	if a.job.Shard.Count > 0 {
		others, err := a.source.TablesOfOthers(a.ctx)
		if err != nil {
			return err
		}
		known = append(known, others...)
	}
	for _, part := range a.source.Unmatched(known) {
		r.ofText(!a.job.Source.FollowCreated, "%s matches no table that the source's user can see; correct it, "+
			"GRANT SELECT on those tables, or pass --follow-new-tables to wait for them", part)
	}
	for name := range a.job.Source.Keys {
		if canonical := a.source.Canonical(name); !slices.Contains(known, canonical) && !a.source.LeavesToOthers(canonical) {
			r.ofText(false, "table-names-config names %s, which is not among the job's tables", name)
		}
	}
	for _, entry := range a.job.Sink.Unmatched(known) {
		r.ofText(false, "%s matches none of the job's tables; correct it", entry)
	}
	for _, d := range saved.Ancestries {
		known = append(known, d.Origins...)
	}
	r.findings = append(r.findings, a.chain.CheckPatterns(known)...)
	return nil
}

func (a *attempt) reviewSelection(r *review, saved *Checkpoint) error {
	err := a.reviewNames(r, saved)
	if a.sink == nil || a.sink.Server() != a.source.Server() {
		return err
	}
	for _, name := range r.tables {
		if target := a.source.Canonical(a.target(name)); a.source.Selects(target) || a.source.LeavesToOthers(target) {
			r.add(true, "the sink is the source's own server, and the copy of %s would be %s, which the job also reads; "+
				"choose a database in sink.url that source.tables doesn't select", name, target)
			break
		}
	}
	return err
}

// tryAdmissions admits the new tables into a registry that is then thrown away.
func (a *attempt) tryAdmissions(r *review, saved *Checkpoint) error {
	rules := a.rules()
	rules.Log, rules.Park, rules.Vet = slog.New(slog.DiscardHandler), false, nil
	rules.Sink, rules.Framer = trialSink{rules.Sink, saved.Instance}, trialFramer{rules.Framer}
	if rules.SaveModes.MustExist && saved.Position != nil { // the job's own tables are overlooked
		rules.SaveModes.MustExist = false
	}
	// A table that is gone today may have been renamed in binlog that is yet to be read.
	present := slices.DeleteFunc(saved.Tables, func(t *backfill.Table) bool {
		_, exists := slices.BinarySearchFunc(r.tables, t.Name, change.TableName.Compare)
		return !exists
	})
	r.trial = backfill.New(rules, backfill.Ledger{Instance: saved.Instance, Ancestries: saved.Ancestries, Aliases: saved.Aliases}, present)
	const maxLocked = 3 // each costs a wait, and a table that is left out here is checked when it is admitted
	locked := 0
	for _, name := range r.tables {
		if t := r.trial.Lookup(name); locked == maxLocked || t != nil && t.State != backfill.Absent || saved.Discovered && !a.admitsAtStart() {
			continue
		}
		t := r.trial.List(name)
		t.ListedLate = saved.Discovered
		schema, err := a.source.Describe(a.ctx, name)
		if err == nil {
			err = r.trial.Admit(t, schema)
		} else if !errors.Is(err, change.ErrNoTable) {
			err = r.trial.Fail(t, err)
		}
		r.trial.Steps = nil
		switch {
		case errors.Is(err, change.ErrLocked):
			locked++
			r.add(false, "table %s is locked at the source, so it is not checked now, and its copy waits for the lock", name)
		case change.IsTransient(err) || errors.Is(err, context.Canceled):
			return err
		case errors.Is(err, change.ErrNoTable):
		case errors.Is(err, transform.ErrInherited) && saved.Position != nil: // the binlog may yet show how it came by its columns
			r.add(false, "%v", err)
		case err != nil:
			r.add(!a.job.Source.ParkOnError, "%v", err)
		case t.Copy.Adopted() && (framer{a}).hasOptions(name):
			r.ofText(false, "sink.tables doesn't apply to %s, as its table already exists; set sink.schema_save_mode = RECREATE_SCHEMA to replace that", name)
		case t.Layout.DeclaredKey != nil && !t.KeyIsUnique():
			r.add(false, "no unique index of %s backs its declared key; rows that ever share a key will merge in the copy", name)
		}
	}
	return nil
}

// A trialSink overlooks the job's own tables, which the binlog may yet move or drop.
type trialSink struct {
	backfill.Sink
	instance string
}

func (s trialSink) Inspect(name change.TableName, layout *change.Layout) (change.ExistingTable, error) {
	existing, err := s.Sink.Inspect(name, layout)
	if strings.HasPrefix(existing.Stamp, s.instance+"-") {
		return change.ExistingTable{}, err
	}
	return existing, err
}
