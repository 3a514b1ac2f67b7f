package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/crash"
)

// commit makes all that was gathered durable, with the registry as it is.
func (a *attempt) commit() error {
	if err := a.deliver(true); err != nil {
		return err
	}
	return a.awaitDelivery()
}

// barrier commits the rows so far together with the planned steps, then applies those.
func (a *attempt) barrier() error {
	if err := a.commit(); err != nil {
		return err
	}
	if len(a.registry.Steps) > 0 {
		crash.At(crash.IntentRecorded)
	}
	if err := a.applySteps(); err != nil {
		return err
	}
	if a.admitted {
		a.admitted = false
		crash.At(crash.Admitted)
	}
	if len(a.wentLive) > 0 {
		crash.At(crash.WentLive)
	}
	a.announce()
	return nil
}

func (a *attempt) applyIfPlanned() error {
	if len(a.registry.Steps) == 0 && len(a.wentLive) == 0 {
		return nil
	}
	return a.barrier()
}

// applySteps commits after each step, so that a crash leaves only one in doubt.
// Creations don't disturb each other, so a run of them shares a commit.
func (a *attempt) applySteps() error {
	const creationsPerCommit = 64 // a changelog's wait in one transaction
	r := a.registry
	for len(r.Steps) > 0 {
		step := r.Steps[0]
		err := a.applyStep(&step.Step)
		if err == nil {
			crash.At(crash.StepApplied)
			if r.Steps = r.Steps[1:]; step.Action == change.Create && len(r.Steps)%creationsPerCommit > 0 && r.Steps[0].Action == change.Create {
				continue
			}
		} else if change.IsTransient(err) || errors.Is(err, change.ErrDeposed) || errors.Is(err, change.ErrNoReader) || a.ctx.Err() != nil {
			return err
		} else {
			var recovered bool
			if recovered, err = r.StepFailed(fmt.Errorf("%s %s in the sink: %w", step.Action, step.Copy.Name, err)); !recovered {
				return err
			}
		}
		if err := errors.Join(err, a.commit()); err != nil {
			return err
		}
	}
	return nil
}

func (a *attempt) applyStep(step *change.Step) error {
	if err := a.vetSwap(step); err != nil {
		return err
	}
	if slices.Contains([]change.Action{change.Alter, change.CarryOver, change.SetAside, change.Run, change.DeleteStale, change.Move}, step.Action) { // these take as long as the table is large
		a.monitor.setAltering(true)
		defer a.monitor.setAltering(false)
		return a.sink.Apply(a.ctx, step)
	}
	return a.withSink(func(ctx context.Context) error { return a.sink.Apply(ctx, step) })
}
