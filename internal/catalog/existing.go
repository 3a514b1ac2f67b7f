package catalog

import (
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A verdict is what becomes of the table at a new copy's name. With none of its fields set, there is no table.
type verdict struct {
	change.ExistingTable
	replace bool
	fit     change.FitResult
	// retired is the table whose copy has the name, although the job no longer selects it.
	retired *Table
}

func (v *verdict) adopts() bool { return v.Exists && !v.replace }

// Contested is the error for a table that another job, which runs, writes to.
func Contested(name change.TableName, writer string) error {
	return fmt.Errorf("the running job %q writes to %s in the sink, and a table has one writer; "+
		"stop that job first, or choose another database in sink.url or another name in sink.table", writer, name)
}

const keepApart = "leave one of them out of source.tables, merge them with table_merge, give one another name with a TableRename transform " +
	"(a Kafka topic keeps only ASCII letters, digits, . and -), or leave the database out of sink.url so that each keeps its own"

// isRetired reports whether all that the job has of a table is a copy from when it was selected.
func (o *Options) isRetired(t *Table) bool { return t.State == Absent && !o.Selects(t.Name) }

// collision refuses a table the name that another's copy has.
func (o *Options) collision(name change.TableName, holder *Table) error {
	if name.Member != "" && holder.Copy != nil && holder.Copy.Name.Member == "" {
		return fmt.Errorf("it would be merged into %s in the sink, which is the copy of %s alone; give the merged table another name", name, holder.Name)
	} else if o.isRetired(holder) {
		return fmt.Errorf("it would land on %s in the sink, which holds the rows of %s from when the job copied that; "+
			"drop or rename it there, and start the job again", name, holder.Name)
	}
	return fmt.Errorf("it would land on %s in the sink, which is the copy of %s; "+keepApart, name, holder.Name)
}

const alreadyHas = "the sink already has a table %s, and "

// judgeTarget refuses a name that is not the job's to write.
func (a *admission) judgeTarget(name change.TableName) (verdict, error) {
	holder := a.catalog.Tables.holderOf(name)
	switch {
	case holder != nil && (!a.options.isRetired(holder) || holder.Copy.Name.Member != name.Member):
		return verdict{}, a.options.collision(name, holder)
	case holder != nil && !holder.Copy.Adopted(), holder == nil && a.steps.vacate(name):
		return verdict{retired: holder}, nil
	}
	answer, err := a.decision.ask(Question{Kind: Inspect, Name: name})
	v := verdict{ExistingTable: answer.Existing, retired: holder}
	if err == nil {
		err = a.checkWriter(name, v.Stamp)
	}
	if err == nil {
		err = a.applySaveModes(name, &v)
	}
	if err == nil && v.adopts() {
		err = a.fitExisting(name, &v)
	}
	return v, err
}

// checkWriter refuses to take a table from another shard, or from a job that runs.
func (a *admission) checkWriter(name change.TableName, stamp change.CopyID) error {
	own, other := a.catalog.instance, stamp.Instance
	wentToAnother := slices.Contains(a.catalog.inherited, other) && a.catalog.Tables.holderOf(name) == nil
	if own.Shards > 0 && (wentToAnother || other.Shards == own.Shards && other.Shard != own.Shard && !slices.Contains(a.catalog.inherited, other)) {
		return fmt.Errorf(alreadyHas+"another shard copies a table to it; if that table was just renamed to this one, try again "+
			"once that shard has caught up; if the job no longer selects it, drop or rename its copy; otherwise "+keepApart, name)
	}
	if modes := a.options.SaveModes; !a.options.Changelog && (stamp.IsZero() || !modes.DropData && !modes.TakeOver) {
		return nil
	}
	answer, err := a.decision.ask(Question{Kind: FindWriter, Name: name, Stamp: stamp})
	if err == nil && answer.Writer != "" {
		return Contested(name, answer.Writer)
	}
	return err
}

func (a *admission) applySaveModes(name change.TableName, v *verdict) error {
	modes, usersOwn := a.options.SaveModes, v.Stamp.IsZero() || v.Stamp.Adopted
	// Another's copy is written over by key, so without a key each of its rows would be doubled.
	anothers, appends := !v.Stamp.IsZero() && (v.retired == nil || v.Stamp != v.retired.Copy.ID), " or APPEND_DATA to write among them"
	if anothers && a.plain.Keyless() {
		appends, modes.TakeOver = "", false
	}
	switch {
	case v.retired != nil && v.HasRows:
		return fmt.Errorf(alreadyHas+"it holds the rows of %s, which the job used to copy; empty it, or choose another in sink.table", name, v.retired.Name)
	case !v.Exists && modes.MustExist:
		return fmt.Errorf("the sink has no table %s; create it, or set sink.schema_save_mode = CREATE_SCHEMA_WHEN_NOT_EXIST", name)
	case !v.Exists || modes.Recreate || modes.DropData && !usersOwn:
		v.replace = v.Exists
	case name.Member != "" && v.HasRows && !modes.DropData:
		return fmt.Errorf(alreadyHas+"it is no merged table of this job's; drop it, give the merged table another name, "+
			"or set sink.data_save_mode = DROP_DATA to replace it", name)
	case anothers && !modes.DropData && !modes.TakeOver:
		return fmt.Errorf(alreadyHas+"another job writes to it, or once did; if that is this job under another name, set that name, which tailrace jobs lists; "+
			"otherwise drop the table, choose another database in sink.url, or stop that job and set sink.data_save_mode = DROP_DATA to remove its rows%s", name, appends)
	case v.HasRows && !modes.DropData && !modes.Append:
		return fmt.Errorf(alreadyHas+"it holds rows that this job didn't write; drop it, choose another database in sink.url, "+
			"or set sink.data_save_mode = DROP_DATA to remove them%s", name, appends)
	}
	return nil
}

func (a *admission) fitExisting(name change.TableName, v *verdict) error {
	modes := a.options.SaveModes
	answer, err := a.decision.ask(Question{Kind: Fit, Name: name, Layout: a.plain, KeepsRows: v.HasRows && !modes.DropData})
	switch v.fit = answer.Fit; {
	case err != nil:
		return err
	case v.fit.Mismatch == "":
		return a.schema.CheckKey(v.fit.Layout)
	case modes.MustExist:
		return fmt.Errorf(alreadyHas+"%s", name, v.fit.Mismatch)
	case !modes.DropData:
		return fmt.Errorf(alreadyHas+"%s; or else drop it, or set sink.data_save_mode = DROP_DATA to replace it", name, v.fit.Mismatch)
	}
	v.replace = true
	return nil
}

// planAdoption takes the user's table for a copy.
func (a *admission) planAdoption(name change.TableName, v verdict) {
	t, modes, id := a.table, a.options.SaveModes, a.newID()
	id.Adopted = true
	t.Copy, t.Layout = &change.Copy{ID: id, Name: name, Layout: v.fit.Layout}, v.fit.Layout
	a.outrank(v.fit)
	a.steps.plan(t, change.Create, t.Copy, &change.Copy{ID: v.Stamp, Unstamped: v.Stamp.IsZero(), Name: name})
	switch {
	case modes.DropData:
		a.steps.plan(t, change.Truncate, t.Copy, nil)
	case v.HasRows && v.fit.CanDeleteStale && modes.TakeOver && !t.Layout.History:
		t.StaleBelow = a.steps.sequence.AtBoundary()
		a.options.Log.Warn("table is taken over in place: its old writer must stay stopped, and a backfill ends by deleting the rows that the source lacks",
			"table", t.Name.String(), "target", name.String())
	case v.HasRows:
		t.HasRowsMissingAtSource = true
		a.options.Log.Warn("the target's rows stay unless the source has their key, and verify doesn't count them as extra",
			"table", t.Name.String(), "target", name.String())
	}
}

// outrank is safe from replays: it comes with steps, which are committed before
// any later row, and never before the stream has passed what a dead writer wrote.
func (a *admission) outrank(fit change.FitResult) {
	if fit.Warning != "" {
		a.options.Log.Warn(fit.Warning, "table", a.table.Name.String())
	}
	a.steps.sequence.RaiseAbove(fit.Outrank)
}

// planRefill plans a new copy in the user's table itself, since a shadow would lack its triggers, grants and references.
func (a *admission) planRefill() error {
	t, old, altered := a.table, a.table.Copy, a.alteration()
	fit := change.FitResult{Layout: altered}
	if altered == nil {
		answer, err := a.decision.ask(Question{Kind: Fit, Name: old.Name, Layout: a.plain})
		if fit = answer.Fit; err != nil {
			return err
		} else if fit.Mismatch != "" {
			return fmt.Errorf("its copy %s is a table of yours, and %s; or else drop that table", old.Name, fit.Mismatch)
		}
	}
	if err := a.schema.CheckKey(fit.Layout); err != nil {
		return err
	}
	a.outrank(fit)
	t.Copy, t.Layout, t.StaleBelow = old.WithLayout(fit.Layout), fit.Layout, 0
	retains := len(a.plain.Retained()) > 0
	if t.HasRowsMissingAtSource || t.HasHistory || retains {
		a.catalog.setAside(t)
	}
	if fit.CanDeleteStale && !retains {
		t.StaleBelow = a.steps.sequence.AtBoundary()
		return nil
	}
	a.steps.plan(t, change.Truncate, t.Copy, nil)
	if altered != nil {
		a.steps.plan(t, change.Alter, t.Copy, old)
	}
	return nil
}

// alteration returns the layout that an Alter step must give the user's table once it is empty, or nil.
func (a *admission) alteration() *change.Layout {
	old := a.table.Copy.Layout
	if old == nil || a.options.OptionsChanged(a.table.Name, a.table.Copy) {
		return nil
	}
	next, _ := old.Recustomize(a.plain)
	if next == nil || next.SameTable(old) {
		return nil
	}
	for i := range next.Fields {
		if f := &next.Fields[i]; old.Field(f.ID) == nil {
			f.Initial = &change.Literal{Null: true}
		}
	}
	if !a.options.Sink.CanAlter(old, next) {
		return nil
	}
	return next
}
