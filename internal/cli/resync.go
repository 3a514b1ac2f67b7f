package cli

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tailrace-cdc/tailrace/internal/admin"
	"github.com/tailrace-cdc/tailrace/internal/pipeline"
)

func (in *invocation) resyncCommand() *cobra.Command {
	var all bool
	command := &cobra.Command{
		Use:   "resync [JOB] TABLE...",
		Short: "Copy tables again while the others go on",
		Long: "Copy tables again while the others go on. Readers keep the old copy until the new one is whole.\n" +
			"A merged table's name stands for all of its members.\n" +
			"The request is stored in the sink: a running job acts on it within seconds, a stopped one at its next start.",
		RunE: func(command *cobra.Command, arguments []string) error {
			files, tables := in.splitJobFile(arguments)
			if all == (len(tables) > 0) {
				return pipeline.Refused(errors.New("name the tables to copy again, or pass --all, but not both"))
			}
			configs, log, err := in.load(files)
			if err != nil {
				return err
			}
			err = admin.Resync(command.Context(), configs, tables)
			if err == nil {
				log.Info("the resync is stored, and the job acts on it when it runs", "tables", tables, "all", all)
			}
			return err
		},
	}
	in.flags.register(command)
	command.Flags().BoolVar(&all, "all", false, "every table, or with --shard those of that shard; this also recovers from a purged binlog or a lost slot")
	return command
}

var jobFileExtensions = []string{".yaml", ".yml", ".conf", ".config", ".json"}

// splitJobFile tells a job file from the table names after it. With the job's
// ends given by flags, the first argument is a file only if it looks like one and exists.
func (in *invocation) splitJobFile(arguments []string) (files, tables []string) {
	if len(arguments) == 0 || in.flags.input.File != "" {
		return nil, arguments
	}
	_, missing := os.Stat(arguments[0])
	looksLikeFile := slices.Contains(jobFileExtensions, filepath.Ext(arguments[0]))
	if input := &in.flags.input; input.From == "" && len(input.Set) == 0 || looksLikeFile && missing == nil {
		return arguments[:1], arguments[1:]
	}
	return nil, arguments
}
