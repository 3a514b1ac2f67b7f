package cli

import (
	"errors"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/tailrace-cdc/tailrace/internal/backfill"
	"github.com/tailrace-cdc/tailrace/internal/pipeline"
	"github.com/tailrace-cdc/tailrace/internal/supervisor"
)

func (in *invocation) runCommand() *cobra.Command {
	var watch watching
	var mustFinish bool
	command := &cobra.Command{
		Use:   "run [JOB]",
		Short: "Copy the tables, then follow their changes",
		Long: "Copy the tables, then follow their changes. After a stop or a crash the same command carries on.\n" +
			"JOB is a YAML file, a SeaTunnel job or a Debezium connector's JSON; flags are laid over it, or stand in for it.",
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, arguments []string) error {
			screen := in.takeTerminal()
			in.runsJob = true
			configs, log, err := in.load(arguments)
			if err != nil {
				return err
			}
			limitMemory(configs)
			stop, err := watch.start(configs, log, screen)
			if err != nil {
				return pipeline.Refused(err)
			}
			defer stop()
			if err := supervisor.RunAll(command.Context(), configs, backfill.DefaultLimits); err != nil || !mustFinish || command.Context().Err() == nil {
				return err
			}
			return errors.New("a signal stopped the job before its end, which --must-finish makes a failure; run it again, and it carries on")
		},
	}
	in.flags.register(command)
	in.flags.registerStrict(command)
	watch.register(command)
	command.Flags().BoolVar(&mustFinish, "must-finish", false, "exit 1 when a signal stops the job, so that a scheduler doesn't take it for done")
	return command
}

// limitMemory has the garbage collector work harder before the heap outgrows
// what the job's bounded queues need. It is a soft limit, and GOMEMLIMIT overrides it.
func limitMemory(configs []pipeline.Config) {
	const queuesAndRuntime, batchesAlive = 80 << 20, 6
	var limit int64
	for _, config := range configs {
		limit += queuesAndRuntime + batchesAlive*int64(config.Job.Sink.BatchBytes)
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(limit)
	}
}
