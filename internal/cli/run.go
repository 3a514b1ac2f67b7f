package cli

import (
	"errors"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tailrace-cdc/tailrace/internal/pipeline"
)

func (in *invocation) runCommand() *cobra.Command {
	var watch watching
	var mustFinish bool
	command := &cobra.Command{
		Use:   "run [JOB]",
		Short: "Copy the tables, then follow their changes",
		Long: "Copy the tables, then follow their changes. After a stop or a crash the same command carries on.\n" +
			"JOB is a YAML file, a SeaTunnel job or a Debezium connector's JSON; flags are laid over it, or stand in for it.\n" +
			"SIGHUP reloads the job file. A file that has a problem is reported, and the job goes on as it was.",
		Args: oneJob,
		RunE: func(command *cobra.Command, arguments []string) error {
			hangups := make(chan os.Signal, 1)
			signal.Notify(hangups, syscall.SIGHUP)
			defer signal.Stop(hangups)
			screen := in.takeTerminal()
			in.runsJob = true
			configs, log, err := in.load(arguments)
			if err != nil {
				return err
			}
			shown, err := watch.open(log, screen)
			if err != nil {
				return pipeline.Refused(err)
			}
			defer shown.close()
			r := &runner{in: in, log: log, views: shown, hangups: hangups}
			if err := r.run(command.Context(), configs); err != nil || !mustFinish || command.Context().Err() == nil {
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
