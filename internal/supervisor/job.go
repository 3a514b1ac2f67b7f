package supervisor

import (
	"context"
	"errors"
	"sync"

	"github.com/tailrace-cdc/tailrace/internal/backfill"
	"github.com/tailrace-cdc/tailrace/internal/pipeline"
	"github.com/tailrace-cdc/tailrace/internal/status"
)

// RunAll runs a job's pipelines side by side until each has ended. One that fails for good holds up no other.
func RunAll(stop context.Context, configs []pipeline.Config, limits backfill.Limits) error {
	if len(configs) == 1 {
		return configs[0].About(Run(stop, configs[0], limits))
	}
	errs := make([]error, len(configs))
	var running sync.WaitGroup
	for i, config := range configs {
		running.Go(func() {
			err := Run(stop, config, limits)
			if errs[i] = config.About(err); err == nil {
				config.Monitor.SetPhase(status.Finished, "")
				return
			}
			config.Monitor.SetPhase(status.Failed, config.Job.Redact(err.Error()))
			config.Logger.Error("the pipeline has stopped, and the others go on; mend this and start the job again", "error", err)
		})
	}
	running.Wait()
	return errors.Join(errs...)
}
