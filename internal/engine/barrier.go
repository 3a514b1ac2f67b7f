package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/crash"
)

// decide answers the catalog's questions about the sink until it has planned its steps.
func (c *committer) decide() error {
	for {
		question, err := c.catalog.Decide()
		if question == nil {
			return err
		}
		if err := c.courier.await(); err != nil {
			return err
		}
		c.inspector.Answer(c.ctx, question)
	}
}

// barrier commits the rows so far together with the planned steps, then applies those.
func (c *committer) barrier() error {
	planned := len(c.catalog.Steps.Pending()) > 0
	err := c.deliver(!planned || !crash.Disabled(crash.CommitBeforeDDL))
	if err == nil {
		err = c.courier.await()
	}
	if err != nil {
		return err
	}
	if planned {
		crash.At(crash.IntentRecorded)
	}
	if err := c.applySteps(); err != nil {
		return err
	}
	if c.admitted {
		c.admitted = false
		crash.At(crash.Admitted)
	}
	if c.catalog.Tables.HasWentLive() {
		crash.At(crash.WentLive)
	}
	for _, t := range c.catalog.Tables.TakeWentLive() {
		c.pipeline.Logger.Info("table is live", "table", t.Name.String())
	}
	return nil
}

// applyIfPlanned is a barrier if there are steps, or tables that have gone live.
func (c *committer) applyIfPlanned() error {
	if len(c.catalog.Steps.Pending()) == 0 && !c.catalog.Tables.HasWentLive() {
		return nil
	}
	return c.barrier()
}

// lastBarrier is one whose checkpoints say that the process has stopped.
func (c *committer) lastBarrier() error {
	c.concluding = true
	err := c.barrier()
	c.concluding = false
	return err
}

// applySteps commits after each step, so that a crash leaves only one in doubt.
// Creations don't disturb each other, so a run of them shares a commit.
func (c *committer) applySteps() error {
	const creationsPerCommit = 64 // a changelog's wait in one transaction
	for steps := c.catalog.Steps; len(steps.Pending()) > 0; {
		step := steps.Pending()[0]
		err := c.applyStep(&step.Step)
		switch {
		case err == nil:
			crash.At(crash.StepApplied)
			steps.Done()
			if left := steps.Pending(); step.Action == change.Create && len(left)%creationsPerCommit > 0 && left[0].Action == change.Create {
				continue
			}
		case change.IsTransient(err) || errors.Is(err, change.ErrDeposed) || errors.Is(err, change.ErrNoReader) || c.ctx.Err() != nil:
			return err
		default:
			var recovered bool
			if recovered, err = c.catalog.StepFailed(fmt.Errorf("%s %s in the sink: %w", step.Action, step.Copy.Name, err)); !recovered {
				return err
			}
		}
		if err := errors.Join(err, c.commit()); err != nil {
			return err
		}
	}
	return nil
}

func (c *committer) applyStep(step *change.Step) error {
	p := c.pipeline
	if err := c.inspector.CheckSwap(c.ctx, step); err != nil {
		return err
	}
	if step.Action == change.Create || step.Action == change.Truncate || step.Action == change.Drop {
		return p.UseSink(c.ctx, func(ctx context.Context) error { return p.Sink.Apply(ctx, step) })
	}
	// The others take as long as the table is large.
	p.Monitor.SetAltering(true)
	defer p.Monitor.SetAltering(false)
	return p.Sink.Apply(c.ctx, step)
}
