package catalog

import (
	"errors"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/crash"
)

// Resume brings a loaded catalog in line with the job's options of today, and
// with the stamps that the sink's tables bear. No step may be outstanding.
func (c *Catalog) Resume(stamps map[change.TableName]change.CopyID) {
	lost := func(held *change.Copy) bool {
		return held.Stamped() && stamps[c.options.Sink.Fold(held.Name)] != held.ID
	}
	for _, t := range c.Tables.All() {
		if lost(t.Shadow) {
			t.Shadow = nil
			c.Readmit(t, "its shadow is gone from the sink")
		}
		if lost(t.Copy) {
			t.Copy = nil
			c.Steps.dropShadow(t)
			c.Readmit(t, "its copy is gone from the sink, or has lost its comment")
		}
		if target := c.options.Sink.Target(t.Name); t.Copy != nil && t.State != Absent && !t.ConfiguredName.IsZero() && t.ConfiguredName != target {
			c.options.Log.Warn("the job now puts the table elsewhere, and its old copy stays as it is", "table", t.Name.String(), "old", t.Copy.Name.String())
			t.Copy, t.HasRowsMissingAtSource, t.HasHistory = nil, false, false
			c.Steps.dropShadow(t)
			c.Readmit(t, "its name in the sink changed")
		}
		switch selected := c.options.Selects(t.Name); {
		case !selected && (t.State != Absent || t.Listed):
			t.Listed = false
			c.Forget(t, "the job no longer selects it")
		case t.State == Absent && t.Copy == nil && !t.Listed:
			c.Forget(t, t.Reason)
		case t.State == Parked && !c.options.Park:
			c.Resync(t, "it was parked, and on-table-error is stop")
		case t.Tentative && !crash.Disabled(crash.TentativeTable): // after a failover the log may not create it again
			c.Distrust(t, "the transaction that created it was not read to its end")
		case t.ReadsWhole():
			c.Readmit(t, "its read was cut short, and it can only be read whole")
		case t.Followed():
			if reason := c.options.Layouts.Outdated(t.Name, t.Schema, t.Layout.Plain()); reason != "" {
				c.Readmit(t, reason)
			} else if c.Lineage.isIncomplete(t) {
				c.Readmit(t, "it may hold what the job leaves out of another table")
			} else if t.cutByExcludedKey() {
				c.Readmit(t, "its chunks were cut by a column that the job leaves out")
			} else if c.options.OptionsChanged(t.Name, t.Destination()) {
				c.Readmit(t, "the options that shape its copy changed")
			} else if t.State == Backfilling && len(t.Progress.Left) == 0 {
				c.Finish(t) // another table's barrier committed its last chunk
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
// with recovered stops it once the catalog has been checkpointed.
func (c *Catalog) StepFailed(cause error) (recovered bool, err error) {
	step := c.Steps.pending[0]
	t := c.Tables.OfStep(&step)
	leavesTable := step.Action == change.Drop && c.options.Park && !step.Copy.Name.IsBookkeeping()
	if leavesTable {
		c.options.Log.Error("the copy of a table that is gone stays in the sink, for you to drop", "copy", step.Copy.Name.String(), "reason", cause.Error())
		c.Steps.Done()
		return true, nil
	} else if t == nil {
		return false, cause
	}

	isSubject := func(held *change.Copy) bool { return held != nil && held.ID == step.Copy.ID }
	switch {
	case errors.Is(cause, change.ErrStepRefused) && step.Action == change.Alter && !c.options.Park: // the next start tries it again
		return false, &TableError{Table: t.Name, Err: cause}
	case step.Action == change.Alter || step.Action == change.RaiseFloor || step.Action == change.Truncate && !step.Copy.Adopted():
		if isSubject(t.Copy) {
			t.Copy = t.Copy.WithLayout(nil)
		}
		c.Readmit(t, "the sink couldn't change its copy: "+cause.Error())
	case step.Action == change.Create:
		if isSubject(t.Shadow) {
			t.Shadow = nil
		} else if isSubject(t.Copy) {
			t.Copy, t.Schema, t.Layout = nil, nil, nil
		}
		c.Readmit(t, "the sink couldn't create its copy")
		err = c.Fail(t, cause)
	case errors.As(cause, new(*change.LostCopyError)):
		// Resume, which the next start runs, finds out from the stamps what is where.
		err = change.Transient(cause)
	case c.options.Park && c.Steps.undoSwap(t):
		c.Park(t, cause.Error())
		return true, nil
	default:
		return false, &TableError{Table: t.Name, Err: cause}
	}
	c.Steps.Done()
	return true, err
}

// RefreshSteps gives outstanding steps today's custom SQL, so that a statement which failed can be corrected.
func (c *Catalog) RefreshSteps() (err error) {
	steps := c.Steps.pending
	for i := range steps {
		if steps[i].Action != change.Run {
			continue
		}
		if t := c.Tables.OfStep(&steps[i]); t != nil {
			if steps[i].SQL, err = c.options.SaveModes.customSQL(t); err != nil {
				return &TableError{Table: t.Name, Err: err}
			}
		}
	}
	c.Steps.pending = slices.DeleteFunc(steps, func(s Step) bool { return s.Action == change.Run && s.SQL == "" })
	return nil
}
