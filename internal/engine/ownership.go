package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/backfill"
	"github.com/tailrace-cdc/tailrace/internal/change"
)

// ownership holds a table in the sink to one writer. A job takes no table from another
// that runs, and it watches the stamps of its own in case one was taken all the same.
type ownership struct {
	instance string
	// idle holds, by instance, the checkpoints of other jobs that were seen to stand still, and busy the jobs seen to commit.
	idle      map[string]time.Time
	busy      map[string]bool
	watchedAt time.Time
}

// runningWriter names another job that writes to a table which bears a stamp, if it runs. A changelog's tables bear none.
func (a *attempt) runningWriter(name change.TableName, stamp string) (string, error) {
	const pollRivalEvery, patience = 250 * time.Millisecond, idleCommitEvery + 3*time.Second
	seen := map[string]time.Time{}
	for deadline := time.Now().Add(patience); ; {
		rivals, err := a.rivals(name, stamp)
		if err != nil || len(rivals) == 0 {
			return "", err
		}
		for _, r := range rivals {
			first, again := seen[r.Instance]
			commits := again && !first.Equal(r.SavedAt) || a.busy[r.Instance] && !r.overdue(time.Now())
			if running, err := a.holdsLock(r.job); running || commits || err != nil {
				a.busy[r.Instance] = true
				return r.job, err
			}
			if seen[r.Instance] = r.SavedAt; r.overdue(time.Now()) || time.Now().After(deadline) {
				a.idle[r.Instance] = r.SavedAt
			}
		}
		select {
		case <-a.ctx.Done():
			return "", a.ctx.Err()
		case <-time.After(pollRivalEvery):
		}
	}
}

// A rival is another job's checkpoint.
type rival struct {
	job string
	head
}

// rivals returns the other jobs that write to a table, and are not known to have stopped.
func (a *attempt) rivals(name change.TableName, stamp string) (rivals []rival, err error) {
	if strings.HasPrefix(stamp, a.instance+"-") {
		return nil, nil
	}
	var others []change.OtherJob
	err = a.askSink(func(ctx context.Context) (err error) {
		others, err = a.sink.OtherJobs(ctx, name, headEntry)
		return err
	})
	for _, other := range others {
		r := rival{job: other.Name}
		if unseal(other.Entry, &r.head) != nil || r.Stopped || r.Instance == a.instance || a.idle[r.Instance].Equal(r.SavedAt) {
			continue
		}
		if a.changelog || strings.HasPrefix(stamp, r.Instance+"-") {
			rivals = append(rivals, r)
		}
	}
	return rivals, err
}

// holdsLock finds a job at once if it has this one's source and sink. Any other shows only by its commits.
func (a *attempt) holdsLock(job string) (bool, error) {
	if job == a.job.CheckpointName() {
		return false, nil
	}
	return a.source.Locked(a.ctx, lockName(job, a.sink))
}

// vetSwap refuses to replace the table of a job that has started again while the replacement was filled.
func (a *attempt) vetSwap(step *change.Step) error {
	if step.Action != change.Move || !a.job.Sink.DropData {
		return nil
	}
	existing, err := inspector{a.sink, a}.Inspect(step.Copy.Name, nil)
	if err != nil || existing.Stamp == "" {
		return err
	}
	writer, err := a.runningWriter(step.Copy.Name, existing.Stamp)
	if err == nil && writer != "" {
		return backfill.Contested(step.Copy.Name, writer)
	}
	return err
}

// databasesOf lists where the copies of these tables lie.
func databasesOf(tables []*backfill.Table) (databases []string) {
	for _, t := range tables {
		for _, c := range []*change.Copy{t.Copy, t.Shadow} {
			if c != nil {
				databases = append(databases, c.Name.Database)
			}
		}
	}
	slices.Sort(databases)
	return slices.Compact(databases)
}

// A stampWatch is one look at the stamps of the job's copies.
type stampWatch struct {
	databases []string
	copies    map[*backfill.Table]*change.Copy
	stamps    map[change.TableName]string
}

// dueWatch returns nil unless it is time for a look, and the sink is as the registry says.
func (a *attempt) dueWatch() *stampWatch {
	const every, morePerTable = 5 * time.Second, 10 * time.Millisecond
	if a.changelog || len(a.registry.Steps) > 0 || time.Since(a.watchedAt) < every+time.Duration(a.registry.Len())*morePerTable {
		return nil
	}
	a.watchedAt = time.Now()
	tables := a.registry.All()
	w := &stampWatch{databases: databasesOf(tables), copies: map[*backfill.Table]*change.Copy{}}
	for _, t := range tables {
		if t.Followed() {
			w.copies[t] = t.Destination()
		}
	}
	return w
}

// judge flags a copy that is gone. For one that is another job's now it ends the attempt, and the next finds the table taken.
func (w *stampWatch) judge(a *attempt) error {
	for t, c := range w.copies {
		switch stamp := w.stamps[a.sink.Fold(c.Name)]; {
		case stamp == c.ID || t.Destination() != c:
		case stamp != "":
			return change.Transient(fmt.Errorf("another copy has taken the place of %s in the sink", c.Name))
		default:
			a.registry.Flag(t, "its copy is gone from the sink, or has lost its comment; start the job again, or run tailrace resync "+t.Name.String())
		}
	}
	return nil
}
