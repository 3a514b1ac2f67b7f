package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/tailrace-cdc/tailrace/internal/catalog"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/crash"
	"github.com/tailrace-cdc/tailrace/internal/pipeline"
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
	if planned && c.pipeline.Job.Sink.ViewSuffix != "" {
		if err := showCurrent(c.ctx, c.pipeline, c.catalog.Tables); err != nil {
			return err
		}
	}
	if c.admitted {
		c.admitted = false
		crash.At(crash.Admitted)
	}
	if c.catalog.Tables.HasWentLive() {
		crash.At(crash.WentLive)
		c.wentLiveAt = c.pipeline.Runtime.Now()
	}
	for _, t := range c.catalog.Tables.TakeWentLive() {
		c.pipeline.Logger.Info("table is live", "table", t.Name.String())
	}
	return nil
}

// showCurrent brings the views of current rows in line with the copies. The sink must be free, and no step outstanding.
func showCurrent(ctx context.Context, p *pipeline.Pipeline, tables *catalog.Tables) error {
	if p.Sink.ShowCurrent == nil {
		return nil
	}
	var copies []*change.Copy
	for _, t := range tables.All() {
		if t.Copy != nil {
			copies = append(copies, t.Copy)
		}
	}
	return p.UseSinkTo(ctx, "make the views", change.TableName{}, func(ctx context.Context) error { return p.Sink.ShowCurrent(ctx, copies) })
}

// applyIfPlanned is a barrier if there are steps, or tables that have gone live. While more are to come, those of one interval share it.
func (c *committer) applyIfPlanned() error {
	tables, p := c.catalog.Tables, c.pipeline
	isDue := tables.HasWentLive() && (len(tables.Unsettled()) == 0 || p.Runtime.Now().Sub(c.wentLiveAt) >= p.Job.Sink.FlushInterval)
	if len(c.catalog.Steps.Pending()) == 0 && !isDue {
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
// Creations don't disturb each other, nor do raised floors, so a run of either shares a commit.
func (c *committer) applySteps() error {
	const stepsPerCommit = 64 // a changelog's wait in one transaction
	for steps := c.catalog.Steps; len(steps.Pending()) > 0; {
		step := steps.Pending()[0]
		err := c.applyStep(&step)
		switch {
		case err == nil:
			crash.At(crash.StepApplied)
			steps.Done()
			independent := step.Action == change.Create || step.Action == change.RaiseFloor
			if left := steps.Pending(); independent && len(left)%stepsPerCommit > 0 && left[0].Action == step.Action {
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

func (c *committer) applyStep(step *catalog.Step) error {
	p := c.pipeline
	if err := c.inspector.CheckSwap(c.ctx, &step.Step); err != nil {
		return err
	}
	apply := func(ctx context.Context) error { return p.Sink.Apply(ctx, &step.Step) }
	to := cmp.Or(map[change.Action]string{change.Move: "rename a table", change.Run: "run custom_sql"}[step.Action], string(step.Action)+" a table")
	if step.Copy.Name.Member == "" && (step.Action == change.Create || step.Action == change.Truncate || step.Action == change.Drop) {
		return p.UseSinkTo(c.ctx, to, step.Copy.Name, apply)
	}
	// The others may take as long as the table is large.
	defer p.AwaitSink(to, step.Copy.Name.Whole())()
	p.Monitor.SetAltering(true)
	defer p.Monitor.SetAltering(false)
	switch step.Action {
	case change.RaiseFloor:
		return c.raiseFloor(*step)
	case change.KeepDeleted:
		return keepDeleted(c.ctx, p, &step.Step)
	default:
		return apply(c.ctx)
	}
}

// raiseFloor has a table copied again if a dead writer's rows have got in first.
func (c *committer) raiseFloor(step catalog.Step) error {
	t := c.catalog.Tables.OfStep(&step)
	if t == nil || t.Destination() == nil || t.Destination().ID != step.Copy.ID || t.Destination().Layout == nil {
		return nil // an earlier step has failed, and the table gets a new copy
	}
	step.Copy = *t.Destination()
	if err := c.pipeline.Sink.Apply(c.ctx, &step.Step); err != nil || step.Below == math.MaxUint64 {
		return err
	}
	highest, err := c.highestVersion(&step.Copy)
	if err == nil && highest > step.Below {
		c.catalog.Readmit(t, aheadOfNewServer)
	}
	return err
}
