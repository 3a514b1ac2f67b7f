// Package supervisor starts a job's pipelines, starts each again after a failure that may pass, and stops them.
package supervisor

import (
	"context"
	"errors"
	"syscall"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/backfill"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/engine"
	"github.com/tailrace-cdc/tailrace/internal/handover"
	"github.com/tailrace-cdc/tailrace/internal/job"
	"github.com/tailrace-cdc/tailrace/internal/pipeline"
	"github.com/tailrace-cdc/tailrace/internal/status"
)

const (
	firstPause = 200 * time.Millisecond
	maxPause   = 15 * time.Second
	// stopGrace is how long a stop waits for its last commit.
	stopGrace = 30 * time.Second
)

// Run runs a pipeline until it finishes, fails for good, or stop ends. It then
// commits what it has, and returns nil.
func Run(stop context.Context, config pipeline.Config, limits backfill.Limits) error {
	runtime := config.Runtime
	abort, cancel := context.WithCancel(context.WithoutCancel(stop))
	defer cancel()
	defer runtime.AfterFunc(stop, func() {
		runtime.Wait(abort, stopGrace)
		cancel()
	})()

	// One of several that never end waits for an end that is down, since no restart would follow its refusal.
	source := &config.Job.Source
	waits := config.Job.Pipeline.IsNamed() && source.Stop.Mode == job.StopNever && source.Start.Mode != job.StartSnapshot
	p, history := pipeline.New(config), &engine.History{Reached: waits}
	for pause := firstPause; ; pause = min(2*pause, maxPause) {
		began := runtime.Now()
		err := engine.Run(abort, stop, p, history, limits)
		if errors.Is(err, pipeline.ErrHandover) {
			if err = handover.Settle(stop, config, func(stop context.Context, old pipeline.Config) error { return Run(stop, old, limits) }); err == nil {
				continue
			}
		}
		var gap *change.GapError
		switch {
		case err == nil || errors.Is(err, change.ErrNoReader):
			return nil
		case stop.Err() != nil && (change.IsTransient(err) || errors.Is(err, context.Canceled)):
			config.Logger.Info("stopped; the next start carries on from the last checkpoint")
			return nil
		case history.NoteCollision(err):
			continue
		case errors.As(err, &history.Refusal) && (config.Job.Source.ParkOnError || errors.As(err, new(*change.RecopyError))):
			continue
		case change.IsTransient(err) && history.Reached || change.IsBusy(err):
		case errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT): // in the spill directory
		case history.Claimed || errors.As(err, &gap) && !gap.Foreign:
			return err
		default:
			return pipeline.Refused(err)
		}
		if history.Progressed || runtime.Now().Sub(began) > maxPause {
			pause = firstPause
		}
		config.Monitor.SetPhase(status.Retrying, config.Job.Redact(err.Error()))
		config.Logger.Warn("interrupted; trying again from the last checkpoint", "error", err, "in", pause)
		runtime.Wait(stop, pause/2+time.Duration(runtime.Random()%uint64(pause/2)))
		if stop.Err() != nil {
			return nil
		}
	}
}
