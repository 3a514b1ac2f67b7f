package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/tailrace-cdc/tailrace/internal/catalog"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/checkpoint"
	"github.com/tailrace-cdc/tailrace/internal/job"
)

// Definition is equal for a job and its standbys.
func (p *Pipeline) Definition() string { return p.Job.Definition() + p.Transforms.Fingerprint() }

// CheckOverlap refuses a checkpoint that has tables, none of which the job selects.
func CheckOverlap(j *job.Job, saved *checkpoint.Checkpoint) error {
	selector := j.Source.Tables.FoldCase()
	followed := slices.DeleteFunc(slices.Clone(saved.Tables), func(t *catalog.Table) bool { return t.State == catalog.Absent })
	if len(followed) == 0 || slices.ContainsFunc(followed, func(t *catalog.Table) bool { return selector.Match(t.Name) }) {
		return nil
	}
	return otherJob(j, "copies "+followed[0].Name.String()+" and no table that this one selects")
}

// CheckIdentity keeps an unnamed job from another's checkpoint. A name that is given says which checkpoint is meant.
func CheckIdentity(j *job.Job, saved *checkpoint.Checkpoint) error {
	if j.Named {
		return nil
	}
	return CheckOverlap(j, saved)
}

// CheckStandby refuses to wait for a process that runs another job, given a checkpoint of that process.
func (p *Pipeline) CheckStandby(running *checkpoint.Checkpoint) error {
	const difference = "runs with other tables, transforms or names in the sink"
	switch err := CheckOverlap(p.Job, running); {
	case err != nil:
		return err
	case running.Definition == "" || running.Definition == p.Definition():
	case !p.Job.Named:
		return otherJob(p.Job, difference)
	default:
		p.Logger.Warn("the process that has this job "+difference+", and this one's take effect only when it takes over",
			"cure", "stop that process, or if this is another job, give it a --name of its own")
	}
	return nil
}

func otherJob(j *job.Job, difference string) error {
	cure := "stop the process that runs it first"
	if !j.Named {
		cure = "pass --name " + j.Name
	}
	return fmt.Errorf("the sink's checkpoint %q is that of another job, which %s; give this job a name of its own with --name, "+
		"or if it is the same job, changed on purpose, %s", j.Name, difference, cure)
}

// A FirstStart finds the name under which a pipeline has made its slot, which its checkpoint tells. So a sink may move into sinks:, or be renamed there.
type FirstStart struct {
	Job      *job.Job
	OpenSink func(context.Context) (*change.Sink, error)
	named    atomic.Pointer[job.Job]
}

// Named returns the job with its FirstName. Once it has read that, it needs the sink no more.
func (f *FirstStart) Named(ctx context.Context) (*job.Job, error) {
	if f.Job.Pipeline.Sink == "" || !f.Job.Source.HasSlot() || f.named.Load() != nil {
		return cmp.Or(f.named.Load(), f.Job), nil
	}
	sink, err := f.OpenSink(ctx)
	if err != nil {
		return nil, err
	}
	defer sink.Close()
	named := *f.Job
	if saved, err := checkpoint.Load(ctx, sink); err == nil {
		named.FirstName = saved.FirstName
	} else if !errors.Is(err, checkpoint.ErrNone) {
		return nil, err
	}
	f.named.Store(&named)
	return &named, nil
}
