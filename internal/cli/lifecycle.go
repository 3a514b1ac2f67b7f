package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tailrace-cdc/tailrace/internal/admin"
	"github.com/tailrace-cdc/tailrace/internal/pipeline"
)

// absentSource completes a job of which a command is given only the sink. Nothing connects to it.
const absentSource = "mysql://nobody@source.invalid/none"

// takeSinkAlone reports whether the command line gives no source, and then makes up for that.
func (in *invocation) takeSinkAlone(files []string) bool {
	input := &in.flags.input
	if len(files) > 0 || input.File != "" || input.From != "" || slices.ContainsFunc(input.Set, func(set string) bool { return strings.HasPrefix(set, "source") }) {
		return false
	}
	input.From = absentSource
	return true
}

// takeName lets the argument JOB be a job's name where the flags give its sink, and returns the arguments that are files.
func (in *invocation) takeName(arguments []string) (files []string) {
	input := &in.flags.input
	if len(arguments) == 0 || input.To == "" || input.Name != "" || slices.Contains(jobFileExtensions, filepath.Ext(arguments[0])) {
		return arguments
	} else if info, err := os.Stat(arguments[0]); err == nil && !info.IsDir() {
		return arguments
	}
	input.Name = arguments[0]
	return nil
}

func (in *invocation) jobsCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "jobs [JOB]",
		Short: "List the jobs that have a checkpoint in a sink",
		Long: "List the jobs that have a checkpoint in a sink. Give the sink with --to, or a job file that has it.\n" +
			"The source is not asked, so a job that was killed or is stuck shows as running for 30 seconds, and then as silent.",
		Example: "  tailrace jobs --to clickhouse://default@ch:9000/analytics",
		Args:    oneJob,
		RunE: func(command *cobra.Command, arguments []string) error {
			in.takeSinkAlone(arguments)
			configs, _, err := in.load(arguments)
			if err != nil {
				return err
			}
			jobs, err := admin.Jobs(command.Context(), configs)
			if err != nil {
				return err
			}
			return in.show(asJSON, map[string]any{"jobs": jobs}, func(p *page) { describeJobs(p, jobs) })
		},
	}
	in.flags.register(command)
	command.Flags().BoolVar(&asJSON, "json", false, "print the list as JSON")
	return command
}

func describeJobs(p *page, jobs []admin.ListedJob) {
	if len(jobs) == 0 {
		p.line("The sink has no checkpoint of any job.")
		return
	}
	rows := [][]string{{"JOB", "PLACE", "STATE", "TABLES", "LAST COMMIT", "POSITION"}}
	for _, j := range jobs {
		place := strings.Trim(j.Sink+": "+j.Place, ": ")
		rows = append(rows, []string{j.Name, cmp.Or(place, "-"), j.State, fmt.Sprint(j.Tables), j.SavedAt.UTC().Format(time.RFC3339), j.Position})
	}
	p.table(rows)
}

func (in *invocation) renameCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "rename [JOB] NEW",
		Short: "Give a stopped job another name, without copying anything again",
		Long: "Give a stopped job another name, without copying anything again. Its tables, topics and replication slot keep their names.\n" +
			"Afterwards, put the new name in the job file or in --name. If the command is interrupted, run it again.",
		Example: "  tailrace rename job.yaml orders",
		Args:    cobra.RangeArgs(1, 2),
		RunE: func(command *cobra.Command, arguments []string) error {
			name := arguments[len(arguments)-1]
			files := in.takeName(arguments[:len(arguments)-1])
			if in.takeSinkAlone(files) {
				return pipeline.Refused(errors.New("rename needs the job's source, which tells whether it runs, and then its new name; " +
					"write tailrace rename job.yaml NEW, or tailrace rename OLD NEW --from URL --to URL"))
			}
			configs, log, err := in.load(files)
			if err != nil {
				return err
			}
			in.flags.input.Set = append(in.flags.input.Set, "name="+name)
			renamed, _, err := in.load(nil)
			if err != nil {
				return err
			} else if renamed[0].Job.Name == configs[0].Job.Name {
				return pipeline.Refused(fmt.Errorf("the job is already called %q; if you have changed its file first, give the old name with --name", name))
			}
			if err = admin.Rename(command.Context(), configs, renamed); err == nil {
				log.Info("the job is renamed; put the new name in its file or in --name before you start it", "from", configs[0].Job.Name, "to", name)
			}
			return err
		},
	}
	in.flags.register(command)
	return command
}

func (in *invocation) removeCommand() *cobra.Command {
	var yes bool
	var options admin.RemoveOptions
	command := &cobra.Command{
		Use:   "remove [JOB]",
		Short: "Delete a stopped job's checkpoint and slot, and with --copies its tables",
		Long: "Delete a stopped job's checkpoint, and at a PostgreSQL source its replication slot and a publication that it has made.\n" +
			"The command lists what it would delete, and asks first. The copies stay unless you pass --copies.\n" +
			"If the job's file or its source is gone, give its name and --to.",
		Example: "  tailrace remove job.yaml --copies\n  tailrace remove orders --to clickhouse://default@ch:9000/analytics",
		Args:    oneJob,
		RunE: func(command *cobra.Command, arguments []string) error {
			files := in.takeName(arguments)
			options.WithoutSource = in.takeSinkAlone(files)
			configs, log, err := in.load(files)
			if err != nil {
				return err
			}
			options.Confirm = func(things []string) error {
				if err := in.show(false, nil, func(p *page) { describeRemoval(p, things) }); err != nil || yes {
					return err
				}
				return confirm(command.InOrStdin(), in.stderr)
			}
			if err = admin.Remove(command.Context(), configs, options); err == nil {
				log.Info(map[bool]string{false: "the job is removed, and its copies stay as they are", true: "the job is removed, with its copies"}[options.Copies])
			}
			return err
		},
	}
	in.flags.register(command)
	command.Flags().BoolVar(&options.Copies, "copies", false, "also drop the tables that the job has created; tables that you made stay")
	command.Flags().BoolVarP(&yes, "yes", "y", false, "go on without asking")
	return command
}

func describeRemoval(p *page, things []string) {
	p.line("This removes:")
	for _, thing := range things {
		p.line("  %s", thing)
	}
}

func confirm(answers io.Reader, prompt io.Writer) error {
	fmt.Fprintln(prompt, "Type yes to go on.")
	answer, _ := bufio.NewReader(answers).ReadString('\n') // no answer is a no
	if !slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer))) {
		return errors.New("nothing is removed; answer yes, or pass --yes")
	}
	return nil
}
