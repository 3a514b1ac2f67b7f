package cli

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/admin"
	"github.com/tailrace-cdc/tailrace/internal/backfill"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/pipeline"
	"github.com/tailrace-cdc/tailrace/internal/supervisor"
)

// A runner runs a job, and at each hang-up reads its file again.
type runner struct {
	in      *invocation
	log     *slog.Logger
	views   *views
	hangups <-chan os.Signal
}

// run never goes back to an earlier job, since that may lack a mask which the file has now.
func (r *runner) run(ctx context.Context, configs []pipeline.Config) (err error) {
	for {
		if configs, err = r.runUntilReload(ctx, configs); configs == nil || ctx.Err() != nil {
			return err
		}
		r.log.Info("the job is reloaded")
	}
}

// runUntilReload returns the new job once it has passed its check, and the old one has committed and stopped.
func (r *runner) runUntilReload(ctx context.Context, configs []pipeline.Config) (next []pipeline.Config, _ error) {
	limitMemory(configs)
	defer r.views.show(configs)()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	ended := make(chan error, 1)
	go func() { ended <- supervisor.RunAll(ctx, configs, backfill.DefaultLimits) }()
	for {
		select {
		case err := <-ended:
			return nil, err
		case <-r.hangups:
		}
		next, err := r.reload(ctx, configs)
		if err == nil {
			stop()
			if err := <-ended; err != nil {
				r.log.Warn("the job didn't stop cleanly, and starts again from its last checkpoint", "error", err)
			}
			return next, nil
		} else if ctx.Err() == nil {
			r.log.Error("the job is not reloaded, and goes on as it was", "error", err, "cure", "mend that, and send SIGHUP again; a change to the environment takes a restart")
		}
	}
}

// reload reads the job and checks it against both ends, as tailrace check does.
func (r *runner) reload(ctx context.Context, running []pipeline.Config) ([]pipeline.Config, error) {
	next, _, err := r.in.load(nil)
	if err != nil {
		return nil, err
	}
	if was, is := running[0].Job, next[0].Job; was.Name != is.Name || was.Shard != is.Shard {
		return nil, errors.New("its name or its shard has changed, which makes it another job; stop the process for that, and see tailrace rename")
	}
	probes := slices.Clone(next)
	for i, config := range next {
		probes[i] = wire(config.Job.Probing(), wiring{log: config.Logger})
		if at := slices.IndexFunc(running, func(c pipeline.Config) bool { return c.Job.Pipeline == config.Job.Pipeline }); at >= 0 {
			next[i] = wire(config.Job, wiring{log: config.Logger, runs: true, monitor: running[at].Monitor, pipe: r.in.pipeOf(config.Job)})
		}
	}
	return next, change.Fatal(admin.Check(ctx, probes).Findings)
}
