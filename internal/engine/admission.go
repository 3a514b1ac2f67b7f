package engine

import (
	"context"
	"errors"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/backfill"
	"github.com/tailrace-cdc/tailrace/internal/change"
)

// tablesPerDescription is how many tables share a task, and with it a barrier.
const tablesPerDescription = 64

// A description is a pending table's definition as it is now.
type description struct {
	flow     *flow
	name     change.TableName
	schema   *change.Schema
	estimate int64
	err      error
}

func (a *attempt) startDescribing(unsettled []*backfill.Table) {
	var batch []*description
	var locked *description
	for i := 0; i < len(unsettled) && len(batch) < tablesPerDescription; i++ {
		if t := unsettled[i]; t.State == backfill.Pending {
			if d := (&description{flow: a.byTable[t], name: t.Name}); !d.flow.lock.active() {
				batch = append(batch, d)
			} else if locked == nil || d.flow.lock.retryAt.Before(locked.flow.lock.retryAt) {
				locked = d
			}
		}
	}
	if locked != nil && time.Now().After(locked.flow.lock.retryAt) { // it goes last, as a lock ends the batch
		batch = append(batch, locked)
	}
	if a.undescribed = len(batch) > 0 || locked != nil; len(batch) == 0 {
		return
	}
	a.describing = true
	a.start(&task{
		read: func(ctx context.Context) error {
			for i, d := range batch {
				if d.schema, d.err = a.source.Describe(ctx, d.name); d.err == nil {
					d.estimate, d.err = a.source.Estimate(ctx, d.name)
				}
				if errors.Is(d.err, change.ErrLocked) {
					batch = batch[:i+1]
					return nil
				} else if change.IsTransient(d.err) {
					return d.err
				}
			}
			return nil
		},
		settle: func(err error) error {
			for _, d := range batch {
				if err == nil && !d.flow.retired() {
					err = a.admit(d)
				}
			}
			return err
		},
		release: func() { a.describing = false },
	})
}

func (a *attempt) admit(d *description) error {
	t := d.flow.table
	switch {
	case errors.Is(d.err, change.ErrLocked):
		a.noteLocked(d.flow)
		return nil
	case errors.Is(d.err, change.ErrNoTable):
		a.registry.Forget(t, "it is not at the source")
		return nil
	case d.err != nil:
		return a.registry.Fail(t, d.err)
	}
	a.wanted = a.wanted || d.schema.Engine != "" // a look audits the source
	err := a.registry.Admit(t, d.schema)
	t.Progress.Estimate, a.admitted = d.estimate, true
	return err
}

// finishBackfills makes the complete tables live, once it is known that the sink takes their last rows.
func (a *attempt) finishBackfills() error {
	if len(a.complete) == 0 {
		return nil
	}
	a.next.hasLastChunk = true
	if err := a.deliver(false); err != nil {
		return err
	}
	for _, f := range a.complete {
		if !f.retired() {
			a.registry.Finish(f.table)
		}
	}
	a.complete = nil
	a.refreshFlows()
	return nil
}
