// Package engine runs a job: one loop puts the stream's changes and the
// backfills' chunks in one order, and has the sink commit them with a checkpoint.
//
// Invariant: a checkpoint lies between two source transactions, and the sink
// durably holds all that came before it. Nothing else lasts, so there is one
// way to recover, from a lost connection as from a crash: start again from the
// checkpoint.
package engine

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"syscall"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/job"
	"github.com/tailrace-cdc/tailrace/internal/transform"
)

// Config is a job, with the means to reach its two ends.
type Config struct {
	Job *job.Job
	// Chain is the job's transforms.
	Chain      transform.Chain
	OpenSource func(context.Context) (change.Source, error)
	OpenSink   func(context.Context) (change.Sink, error)
	// AsShard returns the Config of another shard of the job.
	AsShard func(job.Shard) Config
	Log     *slog.Logger
	Monitor *Monitor
}

// A RefusedError says that the job or its set-up is wrong, and that no row was written.
type RefusedError struct{ Err error }

func (e *RefusedError) Error() string { return e.Err.Error() }
func (e *RefusedError) Unwrap() error { return e.Err }

const (
	firstPause = 200 * time.Millisecond
	maxPause   = 15 * time.Second
	// stopGrace is how long a stop waits for its last commit.
	stopGrace = 30 * time.Second
)

// A history is what a process remembers from one attempt to the next.
type history struct {
	// reached means that both ends have answered once, so that losing one is no fault of the job's.
	reached bool
	// started means that the job was claimed, and surveyed that its tables were then taken in.
	started, surveyed bool
	// goal is where the source's log ended when the process first looked, and goalServer on which server.
	goal       change.Position
	goalServer string
	// blamed is the sink's refusal that ended the last attempt, for the next to act on.
	blamed *change.CopyError
	// sinkTimeout grows whenever it runs out, so that a write that is merely slow gets through.
	sinkTimeout time.Duration
	committed   bool
}

// Run runs a job until it finishes, fails for good, or stop ends. It then
// commits what it has, and returns nil.
func Run(stop context.Context, config Config) error {
	abort, cancel := context.WithCancel(context.WithoutCancel(stop))
	defer cancel()
	defer context.AfterFunc(stop, func() { time.AfterFunc(stopGrace, cancel) })()

	past := &history{sinkTimeout: config.Job.Sink.Timeout}
	for pause := firstPause; ; pause = min(2*pause, maxPause) {
		past.committed = false
		began := time.Now()
		err := runAttempt(abort, stop, &config, past)
		var gap *change.GapError
		switch {
		case err == nil || errors.Is(err, change.ErrNoReader):
			return nil
		case stop.Err() != nil && (change.IsTransient(err) || errors.Is(err, context.Canceled)):
			config.Log.Info("stopped; the next start carries on from the last checkpoint")
			return nil
		case errors.As(err, &past.blamed) && (config.Job.Source.ParkOnError || errors.As(err, new(*change.RecopyError))):
			continue
		case change.IsTransient(err) && past.reached || change.IsBusy(err):
		case errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT): // in the spill directory
		case past.started || errors.As(err, &gap) && !gap.Foreign:
			return err
		default:
			return &RefusedError{err}
		}
		if past.committed || time.Since(began) > maxPause {
			pause = firstPause
		}
		config.Monitor.setPhase(Retrying, config.Job.Redact(err.Error()))
		config.Log.Warn("interrupted; trying again from the last checkpoint", "error", err, "in", pause)
		select {
		case <-stop.Done():
			return nil
		case <-time.After(pause/2 + rand.N(pause/2)):
		}
	}
}
