package backfill

import (
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// SaveModes say what to do about a target when its table is first taken in.
// The zero value creates a missing one, adopts an empty one and refuses any other.
type SaveModes struct {
	// MustExist refuses a missing table, and Recreate replaces an existing one.
	MustExist, Recreate bool
	// DropData removes rows that the job didn't write, and Append writes among them.
	DropData, Append bool
	// TakeOver also lets a backfill delete those that the source lacks, from a table that another tool has kept as its copy.
	TakeOver bool
	// CustomSQL, if set, gives what runs before a table's first row.
	CustomSQL func(source change.TableName) (string, error)
}

// A Framer answers the registry's questions about tables that are not of the sink's own design.
type Framer interface {
	// Fit is change.Host.Fit.
	Fit(name change.TableName, plain *change.Layout, foreign bool) (change.FitResult, error)
	// Tailor applies a source table's options to the layout of a table to create.
	Tailor(source change.TableName, plain *change.Layout) (*change.Layout, error)
	// Outdated reports whether today's options would give another frame.
	Outdated(source change.TableName, c *change.Copy) bool
	// Outrank lifts the job's sequence, and the registry's, above a version and above what it was.
	Outrank(version uint64)
}

// A verdict is what becomes of the table at a new copy's name. With none of its fields set, there is no table.
type verdict struct {
	change.ExistingTable
	replace bool
	fit     change.FitResult
	// displaces is the table whose old copy, of the job's own making, has the name.
	displaces *Table
}

// Contested is the error for a table that another job, which runs, writes to.
func Contested(name change.TableName, writer string) error {
	return fmt.Errorf("the running job %q writes to %s in the sink, and a table has one writer; "+
		"stop that job first, or choose another database in sink.url or another name in sink.table", writer, name)
}

// vetWriter refuses to take a table from a job that runs.
func (r *Registry) vetWriter(name change.TableName, stamp string) error {
	modes := r.rules.SaveModes
	if r.rules.RunningWriter == nil || !r.rules.Changelog && (stamp == "" || !modes.DropData && !modes.TakeOver) {
		return nil
	}
	writer, err := r.rules.RunningWriter(name, stamp)
	if err == nil && writer != "" {
		return Contested(name, writer)
	}
	return err
}

// vetTarget refuses a name that is not the job's to write.
func (r *Registry) vetTarget(name change.TableName, plain *change.Layout) (v verdict, err error) {
	owner := r.ownerOf(name)
	switch {
	case owner != nil && !r.isRetired(owner):
		return v, r.collision(name, owner)
	case owner != nil && !owner.Copy.Adopted():
		return verdict{displaces: owner}, nil
	case owner == nil && r.vacated(name):
		return v, nil
	}
	modes := r.rules.SaveModes
	v.ExistingTable, err = r.rules.Sink.Inspect(name, nil)
	defer func() {
		if owner != nil && err == nil { // the user has emptied their table for another source
			owner.Copy = nil
			r.Forget(owner, owner.Reason)
		}
	}()
	theirs := v.Stamp == "" || (&change.Copy{ID: v.Stamp}).Adopted()
	const exists, rebuild = "the sink already has a table %s, and ", "set sink.data_save_mode = DROP_DATA to replace it"
	if err == nil && r.rules.Others.Stamped != nil && r.rules.Others.Stamped(v.Stamp) {
		return v, fmt.Errorf(exists+"another shard copies a table to it; if that table was just renamed to this one, try again "+
			"once that shard has caught up; if the job no longer selects it, drop or rename its copy; otherwise "+keepApart, name)
	} else if err == nil {
		err = r.vetWriter(name, v.Stamp)
	}
	// Another's copy is written over by key, so without a key each of its rows would be doubled.
	strange, appends := v.Stamp != "" && (owner == nil || v.Stamp != owner.Copy.ID), " or APPEND_DATA to write among them"
	if strange && plain.Keyless() {
		appends, modes.TakeOver = "", false
	}
	switch {
	case err != nil:
		return v, err
	case owner != nil && v.HasRows:
		return v, fmt.Errorf(exists+"it holds the rows of %s, which the job used to copy; empty it, or choose another in sink.table", name, owner.Name)
	case !v.Exists && modes.MustExist:
		return v, fmt.Errorf("the sink has no table %s; create it, or set sink.schema_save_mode = CREATE_SCHEMA_WHEN_NOT_EXIST", name)
	case !v.Exists || modes.Recreate || modes.DropData && !theirs:
		v.replace = v.Exists
		return v, nil
	case v.HasRows && !modes.DropData && !modes.Append:
		return v, fmt.Errorf(exists+"it holds rows that this job didn't write; drop it, choose another database in sink.url, "+
			"or set sink.data_save_mode = DROP_DATA to remove them%s", name, appends)
	case strange && !modes.DropData && !modes.TakeOver:
		return v, fmt.Errorf(exists+"another job writes to it, or once did; drop it, choose another database in sink.url, "+
			"or stop that job and set sink.data_save_mode = DROP_DATA to remove its rows%s", name, appends)
	}
	switch v.fit, err = r.rules.Framer.Fit(name, plain, v.HasRows && !modes.DropData); {
	case err != nil || v.fit.Mismatch == "":
		return v, err
	case modes.MustExist:
		return v, fmt.Errorf(exists+"%s", name, v.fit.Mismatch)
	case !modes.DropData:
		return v, fmt.Errorf(exists+"%s; or else drop it, or "+rebuild, name, v.fit.Mismatch)
	}
	r.rules.Log.Warn("the sink's table can't serve as the copy, so DROP_DATA replaces it", "target", name.String(), "reason", v.fit.Mismatch)
	v.replace = true
	return v, nil
}

// adopt plans to take the user's table for a copy.
func (r *Registry) adopt(t *Table, fresh *change.Copy, v verdict) {
	modes := r.rules.SaveModes
	fresh.ID, fresh.Layout = fresh.ID+change.AdoptedSuffix, v.fit.Layout
	t.Copy, t.Layout = fresh, fresh.Layout
	r.outrank(t, v.fit)
	r.plan(t, change.Create, fresh, &change.Copy{ID: v.Stamp, Name: fresh.Name})
	switch {
	case modes.DropData:
		r.plan(t, change.Truncate, fresh, nil)
	case v.HasRows && v.fit.CanDeleteStale && modes.TakeOver && !t.Layout.History:
		t.StaleBelow = r.Sequence
		r.rules.Log.Warn("table is taken over in place: its old writer must stay stopped, and a backfill ends by deleting the rows that the source lacks",
			"table", t.Name.String(), "target", fresh.Name.String())
	case v.HasRows:
		t.HasRowsMissingAtSource = true
		r.rules.Log.Warn("the target's rows stay unless the source has their key, and verify doesn't count them as extra",
			"table", t.Name.String(), "target", fresh.Name.String())
	}
}

func (r *Registry) outrank(t *Table, fit change.FitResult) {
	if fit.Warning != "" {
		r.rules.Log.Warn(fit.Warning, "table", t.Name.String())
	}
	r.rules.Framer.Outrank(fit.Outrank)
}

// customSQL returns what must run before a table's first row, or "".
func (r *Registry) customSQL(t *Table) (string, error) {
	if r.rules.SaveModes.CustomSQL == nil {
		return "", nil
	}
	return r.rules.SaveModes.CustomSQL(t.Name)
}

// RefreshSteps gives outstanding steps today's custom SQL, so that a statement which failed can be corrected.
func (r *Registry) RefreshSteps() (err error) {
	byID := map[uint64]*Table{}
	for _, t := range r.byName {
		byID[t.ID] = t
	}
	for i := range r.Steps {
		if s, t := &r.Steps[i], byID[r.Steps[i].TableID]; s.Action == change.Run && t != nil {
			if s.SQL, err = r.customSQL(t); err != nil {
				return &TableError{Table: t.Name, Err: err}
			}
		}
	}
	r.Steps = slices.DeleteFunc(r.Steps, func(s Step) bool { return s.Action == change.Run && s.SQL == "" })
	return nil
}

// refill plans a new copy in the user's table itself, since a shadow would lack its triggers, grants and references.
func (r *Registry) refill(t *Table, plain *change.Layout) error {
	old := t.Copy
	var fit change.FitResult
	altered := r.alteration(t, plain)
	if fit.Layout = altered; altered == nil {
		var err error
		if fit, err = r.rules.Framer.Fit(old.Name, plain, false); err != nil {
			return err
		} else if fit.Mismatch != "" {
			return fmt.Errorf("its copy %s is a table of yours, and %s; or else drop that table", old.Name, fit.Mismatch)
		}
	}
	r.outrank(t, fit)
	t.Copy, t.Layout = &change.Copy{ID: old.ID, Name: old.Name, Layout: fit.Layout}, fit.Layout
	if t.HasRowsMissingAtSource || t.HasHistory || len(plain.Retained()) > 0 {
		r.setAside(t)
	}
	if t.StaleBelow = 0; fit.CanDeleteStale && len(plain.Retained()) == 0 {
		t.StaleBelow = r.Sequence
		return nil
	}
	r.plan(t, change.Truncate, t.Copy, nil)
	if altered != nil {
		r.plan(t, change.Alter, t.Copy, old)
	}
	return nil
}

// alteration returns the layout that an Alter step must give the user's table once it is empty, or nil.
func (r *Registry) alteration(t *Table, plain *change.Layout) *change.Layout {
	old := t.Copy.Layout
	if old == nil || r.rules.Framer.Outdated(t.Name, t.Copy) {
		return nil
	}
	next, _ := old.Recustomize(plain)
	if next == nil || next.SameTable(old) {
		return nil
	}
	for i := range next.Fields {
		if f := &next.Fields[i]; old.Field(f.ID) == nil {
			f.Initial = &change.Literal{Null: true}
		}
	}
	if !r.rules.Sink.CanAlter(old, next) {
		return nil
	}
	return next
}

// setAside plans to save the rows of the user's table before they are removed.
func (r *Registry) setAside(t *Table) {
	aside := &change.Copy{Name: t.Copy.Name}
	aside.Name.Table = change.Suffixed(aside.Name.Table, fmt.Sprintf("_kept_%s-%d", r.Instance, r.nextID()))
	r.plan(t, change.SetAside, t.Copy, aside)
	t.HasRowsMissingAtSource, t.HasHistory = false, false
	r.rules.Log.Warn("the copy holds data that the source doesn't, so its rows are set aside before they are removed",
		"table", t.Name.String(), "kept_as", aside.Name.String())
}

// sweep plans to delete the rows that a backfill in place has not written again.
func (r *Registry) sweep(t *Table) {
	if t.StaleBelow > 0 {
		r.plan(t, change.DeleteStale, t.Copy, nil)
		r.Steps[len(r.Steps)-1].Below, t.StaleBelow = t.StaleBelow, 0
	}
}
