package engine

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/backfill"
	"github.com/tailrace-cdc/tailrace/internal/job"
)

// definition is equal for a job and its standbys.
func (a *attempt) definition() string { return a.job.Definition() + a.chain.Fingerprint() }

// strayTable names a table of a checkpoint none of whose tables the job selects, or returns "".
func (c *Checkpoint) strayTable(j *job.Job) string {
	selector := j.Source.Tables.FoldCase()
	followed := slices.DeleteFunc(slices.Clone(c.Tables), func(t *backfill.Table) bool { return t.State == backfill.Absent })
	if len(followed) == 0 || slices.ContainsFunc(followed, func(t *backfill.Table) bool { return selector.Match(t.Name) }) {
		return ""
	}
	return followed[0].Name.String()
}

func otherJob(j *job.Job, difference string) error {
	cure := "stop the process that runs it first"
	if !j.Named {
		cure = "pass --name " + j.Name
	}
	return fmt.Errorf("the sink's checkpoint %q is that of another job, which %s; give this job a name of its own with --name, "+
		"or if it is the same job, changed on purpose, %s", j.Name, difference, cure)
}

func copiesOthers(j *job.Job, table string) error {
	return otherJob(j, "copies "+table+" and no table that this one selects")
}

// checkIdentity keeps an unnamed job from another's checkpoint. A name that is given says which checkpoint is meant.
func (c *Checkpoint) checkIdentity(j *job.Job) error {
	if table := c.strayTable(j); table != "" && !j.Named {
		return copiesOthers(j, table)
	}
	return nil
}

// awaitTurn returns what Source.Lock calls while another process has the job. It tells a standby from another
// job by that process's next checkpoint, as the present one may be from before the job was changed.
func (a *attempt) awaitTurn() func() error {
	var firstSeen *time.Time
	judged := false
	return func() error {
		if judged {
			return nil
		}
		a.past.reached = true
		var saved *Checkpoint
		if err := a.withSink(func(ctx context.Context) error {
			entries, err := a.sink.Load(ctx)
			if err == nil {
				saved, err = decodeCheckpoint(entries)
			}
			return err
		}); err != nil {
			return err
		}
		if err := saved.checkIdentity(a.job); err != nil {
			return err
		}
		if firstSeen == nil {
			firstSeen = &saved.SavedAt
			a.monitor.setPhase(Standby, "")
			a.log.Info("another process runs this job; waiting as its standby")
		}
		if judged = !saved.SavedAt.Equal(*firstSeen); !judged {
			return nil
		}
		return a.vetRunningJob(saved)
	}
}

func (a *attempt) vetRunningJob(saved *Checkpoint) error {
	const difference = "runs with other tables, transforms or names in the sink"
	switch table := saved.strayTable(a.job); {
	case table != "":
		return copiesOthers(a.job, table)
	case saved.Definition == "" || saved.Definition == a.definition():
	case !a.job.Named:
		return otherJob(a.job, difference)
	default:
		a.log.Warn("the process that has this job "+difference+", and this one's take effect only when it takes over",
			"cure", "stop that process, or if this is another job, give it a --name of its own")
	}
	return nil
}
