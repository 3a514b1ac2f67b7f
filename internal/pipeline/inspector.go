package pipeline

import (
	"context"
	"errors"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/catalog"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/checkpoint"
)

// IdleCommitEvery is how often a job commits at the least. That keeps its position
// fresh when only other tables change, and shows that it is alive.
const IdleCommitEvery = 5 * time.Second

// An Inspector answers a catalog's questions about the sink. Its caller must have the sink to itself.
type Inspector struct {
	pipeline *Pipeline
	ledger   *catalog.Ledger
	// idle holds the checkpoints of other jobs that were seen to stand still, and busy the jobs seen to commit.
	idle map[change.Instance]time.Time
	busy map[change.Instance]bool
}

// NewInspector returns an inspector for the job that has a ledger.
func NewInspector(p *Pipeline, ledger *catalog.Ledger) *Inspector {
	return &Inspector{pipeline: p, ledger: ledger, idle: map[change.Instance]time.Time{}, busy: map[change.Instance]bool{}}
}

// Answer fills in a question's answer.
func (i *Inspector) Answer(ctx context.Context, q *catalog.Question) {
	switch a := &q.Answer; q.Kind {
	case catalog.Inspect:
		a.Existing, a.Err = i.inspect(ctx, q.Name, q.Layout)
	case catalog.FindWriter:
		a.Writer, a.Err = i.runningWriter(ctx, q.Name, q.Stamp)
	case catalog.Fit:
		a.Fit, a.Err = i.fit(ctx, q)
	case catalog.ApplyOptions:
		a.Layout, a.Err = i.applyOptions(ctx, q.Name, q.Layout)
	}
}

func (i *Inspector) inspect(ctx context.Context, name change.TableName, layout *change.Layout) (existing change.ExistingTable, err error) {
	err = i.pipeline.UseSink(ctx, func(ctx context.Context) (err error) {
		existing, err = i.pipeline.Sink.Inspect(ctx, name, layout)
		return err
	})
	return existing, err
}

func (i *Inspector) fit(ctx context.Context, q *catalog.Question) (fit change.FitResult, err error) {
	p := i.pipeline
	if p.Sink.Adopter == nil {
		return change.FitResult{Mismatch: "this sink writes only to tables of its own"}, nil
	}
	options := change.FitOptions{Zone: change.ZoneOf(p.Job.Source.Zone), Encoding: p.Job.Sink.BinaryEncoding,
		ExactlyOnce: p.Job.Source.ExactlyOnce, Foreign: q.KeepsRows}
	err = p.UseSink(ctx, func(ctx context.Context) (err error) {
		fit, err = p.Sink.Adopter.Fit(ctx, q.Name, q.Layout, options)
		return err
	})
	if fit.Layout != nil {
		fit.Layout.Custom.Options = p.fitFingerprint(fit.Layout)
	}
	return fit, err
}

func (i *Inspector) applyOptions(ctx context.Context, source change.TableName, plain *change.Layout) (layout *change.Layout, err error) {
	p := i.pipeline
	if p.Sink.Customizer == nil || !p.HasTableOptions(source) {
		return plain, nil
	} else if plain.MemberColumn != "" {
		return nil, errors.New("sink.tables can't shape a merged table; narrow its entry to the other tables")
	}
	options := p.tableOptions(source)
	if err = p.UseSink(ctx, func(ctx context.Context) (err error) {
		layout, err = p.Sink.Customizer.ApplyOptions(ctx, plain, options)
		return err
	}); err == nil {
		layout.Custom.Options = optionsFingerprint(options)
	}
	return layout, err
}

// CheckSwap refuses to replace the table of a job that has started again while the replacement was filled.
func (i *Inspector) CheckSwap(ctx context.Context, step *change.Step) error {
	if step.Action != change.Move || !i.pipeline.Job.Sink.DropData {
		return nil
	}
	existing, err := i.inspect(ctx, step.Copy.Name, nil)
	if err != nil || existing.Stamp.IsZero() {
		return err
	}
	writer, err := i.runningWriter(ctx, step.Copy.Name, existing.Stamp)
	if err == nil && writer != "" {
		return catalog.Contested(step.Copy.Name, writer)
	}
	return err
}

// runningWriter names another job that writes to a table which bears a stamp, if it runs. A changelog's tables bear none.
func (i *Inspector) runningWriter(ctx context.Context, name change.TableName, stamp change.CopyID) (string, error) {
	const pollEvery, longest = 250 * time.Millisecond, IdleCommitEvery + 3*time.Second
	runtime, seen := i.pipeline.Runtime, map[change.Instance]time.Time{}
	for deadline := runtime.Now().Add(longest); ctx.Err() == nil; runtime.Wait(ctx, pollEvery) {
		writers, err := i.otherWriters(ctx, name, stamp)
		if err != nil || len(writers) == 0 {
			return "", err
		}
		for _, w := range writers {
			first, again := seen[w.instance]
			overdue := w.Overdue(runtime.Now())
			commits := again && !first.Equal(w.SavedAt) || i.busy[w.instance] && !overdue
			if running, err := i.holdsLease(ctx, w.job); running || commits || err != nil {
				i.busy[w.instance] = true
				return w.job, err
			}
			seen[w.instance] = w.SavedAt
			if overdue || runtime.Now().After(deadline) {
				i.idle[w.instance] = w.SavedAt
			}
		}
	}
	return "", ctx.Err()
}

// An otherWriter is another job, as its checkpoint shows it.
type otherWriter struct {
	job      string
	instance change.Instance
	checkpoint.Heartbeat
}

// otherWriters returns the other jobs that write to a table, and are not known to have stopped.
func (i *Inspector) otherWriters(ctx context.Context, name change.TableName, stamp change.CopyID) (writers []otherWriter, err error) {
	if i.ledger.Made(stamp) {
		return nil, nil
	}
	var others []change.OtherJob
	err = i.pipeline.UseSink(ctx, func(ctx context.Context) (err error) {
		others, err = i.pipeline.Sink.OtherJobs(ctx, name, checkpoint.HeadEntry)
		return err
	})
	for _, other := range others {
		head, damage := checkpoint.DecodeHead(other.Entry)
		w := otherWriter{other.Name, head.Ledger.Instance, head.Heartbeat}
		if damage != nil || w.Stopped || w.instance == i.ledger.Instance || i.idle[w.instance].Equal(w.SavedAt) {
			continue
		}
		if i.pipeline.Sink.Changelog || head.Ledger.Made(stamp) {
			writers = append(writers, w)
		}
	}
	return writers, err
}

// holdsLease finds a job at once if it has this one's source and sink. Any other shows only by its commits.
func (i *Inspector) holdsLease(ctx context.Context, job string) (bool, error) {
	if job == i.pipeline.Job.CheckpointName() {
		return false, nil
	}
	return i.pipeline.Source.Lease.Held(ctx, i.pipeline.leaseNameOf(job))
}
