package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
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

// CheckRenamed refuses the checkpoint of a job's old name.
func CheckRenamed(saved *checkpoint.Checkpoint) error {
	if saved.RenamedTo == "" {
		return nil
	}
	return fmt.Errorf("the job is being renamed to %q; run tailrace rename again to finish that, and start it under the new name", saved.RenamedTo)
}

// CheckFormerName refuses a name without a checkpoint if a renamed job still has the slot of that name.
func (p *Pipeline) CheckFormerName(ctx context.Context, own change.Entries) error {
	if len(own) > 0 || p.Source == nil || p.Source.Slot == nil || p.Sink.Vault == nil {
		return nil
	}
	others, err := p.Sink.Vault.Jobs(ctx, checkpoint.HeadEntry)
	for _, other := range others {
		if head, damage := checkpoint.DecodeHead(other.Entry); damage == nil && head.FirstJob == p.Job.Name && !strings.HasPrefix(other.Name+".", p.Job.Name+".") {
			return fmt.Errorf("the job %q has been renamed to %q, which still has its replication slot; use the new name, or give a new job another name", p.Job.Name, cmp.Or(head.Job, other.Name))
		}
	}
	if change.IsTransient(err) { // a user may well be kept from other jobs' checkpoints
		return err
	}
	return nil
}

// A FirstStart finds the names under which a pipeline has made its slot and its topics, which its checkpoint tells.
// So a job may be renamed, and a sink may move into sinks:, or be renamed there.
type FirstStart struct {
	Job *job.Job
	// Load reads the checkpoint.
	Load func(context.Context) (change.Entries, error)
	// Lenient has it take the job as it is given if the sink can't be read, for a command that only looks.
	Lenient bool
	// stored is set once a checkpoint has told, and assumed while there was none.
	stored  atomic.Pointer[job.Job]
	assumed atomic.Bool
}

// Named returns the job with its first names. Once a checkpoint has told them, it needs the sink no more.
func (f *FirstStart) Named(ctx context.Context) (*job.Job, error) {
	if named := f.stored.Load(); named != nil {
		return named, nil
	}
	entries, err := f.Load(ctx)
	if err != nil && !f.Lenient {
		return nil, err
	}
	return f.NamedBy(entries), nil
}

// NamedBy is Named for a caller that has the checkpoint's entries.
func (f *FirstStart) NamedBy(entries change.Entries) *job.Job {
	head, err := checkpoint.DecodeHead(entries[checkpoint.HeadEntry])
	if err != nil { // there is none, or whoever reads it says what is wrong
		f.assumed.Store(true)
		return f.Job
	}
	f.stored.Store(f.Job.FirstKnownAs(head.FirstJob, head.FirstName))
	return f.stored.Load()
}

// Confirm has a pipeline connect again if its checkpoint has arrived, from a rename or a handover, since its ends were opened. f may be nil.
func (f *FirstStart) Confirm(saved *checkpoint.Checkpoint) error {
	if f == nil || !f.assumed.Swap(false) || saved.FirstJob == f.Job.FirstJob() && saved.FirstName == f.Job.FirstName {
		return nil
	}
	return change.Transient(errors.New("the job's checkpoint has just arrived"))
}
