// Package cli is the command line: it turns arguments into a job, wires that to
// its source and sink, and turns the outcome into an exit code.
//
// Invariant: logs and progress go to stderr and data to stdout, and no password reaches either.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tailrace-cdc/tailrace/internal/pipeline"
	"github.com/tailrace-cdc/tailrace/internal/sink/files"
)

// The exit codes.
const (
	exitOK        = 0
	exitFailed    = 1
	exitRefused   = 2
	exitDifferent = 3
)

// An invocation is one run of the binary.
type invocation struct {
	stdout  io.Writer
	stderr  *redactor
	flags   jobFlags
	logging logging
	// ran means that the arguments were accepted, and a command began. runsJob means that it is run.
	ran, runsJob bool
	// pipes holds those of each pipeline, as a checkpoint that is in memory must outlast a reload.
	pipes map[pipeKey]*files.Pipe
}

// Main runs a command line and returns its exit code. When ctx ends, a job stops cleanly.
func Main(ctx context.Context, arguments []string, stdout, stderr io.Writer) int {
	in := &invocation{stdout: stdout, stderr: &redactor{out: stderr}}
	root := &cobra.Command{
		Use:     "tailrace",
		Version: version(),
		Short:   "Keep an exact, current copy of MySQL and PostgreSQL tables",
		Example: "  tailrace run --from mysql://cdc:secret@db:3306/shop --to clickhouse://default@ch:9000/analytics\n" +
			"  tailrace run job.yaml --set source.stop.mode=latest",
		SilenceUsage: true, SilenceErrors: true,
		PersistentPreRun: func(*cobra.Command, []string) { in.ran = true },
	}
	in.logging.register(root)
	root.AddCommand(in.runCommand(), in.checkCommand(), in.statusCommand(), in.verifyCommand(), in.resyncCommand(),
		in.jobsCommand(), in.renameCommand(), in.removeCommand(), in.versionCommand())
	root.SetArgs(arguments)
	root.SetOut(stdout)
	root.SetErr(in.stderr)

	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitOK
	}
	in.report(command, err)
	if !in.ran || errors.As(err, new(*pipeline.RefusedError)) {
		return exitRefused
	}
	if errors.Is(err, errDifferent) {
		return exitDifferent
	}
	return exitFailed
}

func oneJob(_ *cobra.Command, arguments []string) error {
	if len(arguments) > 1 {
		return fmt.Errorf("%q is one argument too many, as the command takes one job file; separate the items of a flag with commas, as in --tables orders,visits", arguments[1])
	}
	return nil
}

func (in *invocation) report(command *cobra.Command, err error) {
	text := err.Error()
	if !in.ran { // the message may quote an argument, of a job that is not yet known
		text = maskLogins(strings.Join(strings.Fields(text), " ")) + "; see " + command.CommandPath() + " --help"
	}
	in.logging.fatal(in.stderr, text)
}
