package backfill

import (
	"errors"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// Resume brings a loaded registry in line with the job's options of today, and
// with the stamps that the sink's tables bear. No step may be outstanding.
func (r *Registry) Resume(stamps map[change.TableName]string) {
	lost := func(c *change.Copy) bool { return c != nil && c.ID != "" && stamps[r.rules.Sink.Fold(c.Name)] != c.ID }
	for _, t := range r.All() {
		if lost(t.Shadow) {
			t.Shadow = nil
			r.Readmit(t, "its shadow is gone from the sink")
		}
		if lost(t.Copy) {
			t.Copy = nil
			r.dropShadow(t)
			r.Readmit(t, "its copy is gone from the sink, or has lost its comment")
		}
		if target := r.rules.Sink.Target(t.Name); t.Copy != nil && t.State != Absent && !t.Target.IsZero() && t.Target != target {
			r.rules.Log.Warn("the job now puts the table elsewhere, and its old copy stays as it is", "table", t.Name.String(), "old", t.Copy.Name.String())
			t.Copy, t.HasRowsMissingAtSource, t.HasHistory = nil, false, false
			r.dropShadow(t)
			r.Readmit(t, "its name in the sink changed")
		}
		switch selected := r.rules.Selects(t.Name); {
		case !selected && (t.State != Absent || t.Listed):
			t.Listed = false
			r.Forget(t, "the job no longer selects it")
		case t.State == Absent && t.Copy == nil && !t.Listed:
			r.Forget(t, t.Reason)
		case t.State == Parked && !r.rules.Park:
			r.Resync(t, "it was parked, and on-table-error is stop")
		case t.ReadsWhole():
			r.Readmit(t, "its read was cut short, and it can only be read whole")
		case t.Followed():
			if reason := r.rules.LayoutRules.Outdated(t.Name, t.Schema, t.Layout.Plain()); reason != "" {
				r.Readmit(t, reason)
			} else if r.lacksLineage(t) {
				r.Readmit(t, "it may hold what the job leaves out of another table")
			} else if t.cutByExcludedKey() {
				r.Readmit(t, "its chunks were cut by a column that the job leaves out")
			} else if r.reframed(t.Name, t.Destination()) {
				r.Readmit(t, "the options that shape its copy changed")
			} else if t.State == Backfilling && len(t.Progress.Left) == 0 {
				r.Finish(t) // another table's barrier committed its last chunk
			}
		}
	}
}

func (t *Table) cutByExcludedKey() bool {
	own := t.Schema.UniqueKey()
	return t.State == Backfilling && !t.Progress.ByCopiedKey && own != nil && !slices.Equal(own, t.Source().Order)
}

// StepFailed deals with the first step, which the sink has refused for good.
// Unless recovered, the step stays and the job must stop. An error that comes
// with recovered stops it once the registry has been checkpointed.
func (r *Registry) StepFailed(cause error) (recovered bool, err error) {
	step := r.Steps[0]
	tables := r.All()
	at := slices.IndexFunc(tables, func(t *Table) bool { return t.ID == step.TableID })
	leavesTable := step.Action == change.Drop && r.rules.Park && !strings.HasPrefix(step.Copy.Name.Table, change.BookkeepingPrefix)
	if leavesTable {
		r.rules.Log.Error("the copy of a table that is gone stays in the sink, for you to drop", "copy", step.Copy.Name.String(), "reason", cause.Error())
		r.Steps = r.Steps[1:]
		return true, nil
	} else if at < 0 {
		return false, cause
	}
	t := tables[at]
	isSubject := func(c *change.Copy) bool { return c != nil && c.ID == step.Copy.ID }
	switch {
	case step.Action == change.Alter || step.Action == change.Truncate && !step.Copy.Adopted():
		if isSubject(t.Copy) {
			t.Copy = &change.Copy{ID: t.Copy.ID, Name: t.Copy.Name}
		}
		r.Readmit(t, "the sink couldn't change its copy: "+cause.Error())
	case step.Action == change.Create:
		if isSubject(t.Shadow) {
			t.Shadow = nil
		} else if isSubject(t.Copy) {
			t.Copy, t.Schema, t.Layout = nil, nil, nil
		}
		r.Readmit(t, "the sink couldn't create its copy")
		err = r.Fail(t, cause)
	case errors.As(cause, new(*change.LostCopyError)):
		// Resume, which a new attempt runs, finds out from the stamps what is where.
		err = change.Transient(cause)
	case r.rules.Park && r.undoSwap(t):
		r.Park(t, cause.Error())
		return true, nil
	default:
		return false, &TableError{Table: t.Name, Err: cause}
	}
	r.Steps = r.Steps[1:]
	return true, err
}

// undoSwap takes back the steps with which Finish puts a table's shadow in its copy's place, if those come next.
func (r *Registry) undoSwap(t *Table) bool {
	swap := slices.IndexFunc(r.Steps, func(s Step) bool { return s.Action != change.CarryOver })
	if swap < 0 || swap+1 == len(r.Steps) || t.Copy == nil {
		return false
	}
	place, disposal := r.Steps[swap], r.Steps[swap+1]
	if place.Action != change.Move || place.Copy.ID != t.Copy.ID || !strings.HasPrefix(place.Other.Name.Table, change.BookkeepingPrefix) || disposal.TableID != t.ID {
		return false
	}
	t.Copy, t.Shadow = &change.Copy{ID: disposal.Copy.ID, Name: place.Copy.Name}, place.Other
	t.HasRowsMissingAtSource = disposal.Action == change.Move
	r.Steps = r.Steps[swap+2:]
	return true
}
