package cli

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/verify"
)

var errDifferent = errors.New("the copy is not proven equal to the source; verify --repair mends rows that differ, and a table's note tells what else it needs")

func (in *invocation) verifyCommand() *cobra.Command {
	var asJSON bool
	var options verify.Options
	command := &cobra.Command{
		Use:   "verify [JOB]",
		Short: "Compare the copy with the source, value by value",
		Long: "Compare the copy with the source, value by value, while the job and the application keep running.\n" +
			"A row that differs is checked again once the job has caught up. The exit code is 3 if any still does.",
		Args: oneJob,
		RunE: func(command *cobra.Command, arguments []string) error {
			configs, _, err := in.load(arguments)
			if err != nil {
				return err
			}
			limitMemory(configs)
			for _, config := range configs {
				config.Job.Source.LockWait = 5 * time.Minute
			}
			result, err := verify.Run(command.Context(), configs, options)
			if err == nil || len(configs) > 1 && len(result.Tables) > 0 {
				err = errors.Join(err, in.show(asJSON, result, func(p *page) { describeVerify(p, result) }))
			}
			if err == nil && !result.Equal {
				return errDifferent
			}
			return err
		},
	}
	in.flags.register(command)
	flags := command.Flags()
	flags.BoolVar(&asJSON, "json", false, "print the result as JSON")
	flags.BoolVar(&options.Repair, "repair", false, "have the job mend what differs")
	flags.StringArrayVar(&options.Only, "only", nil, "compare just this table, or a merged table's members; may be repeated")
	flags.DurationVar(&options.MaxWait, "wait", 30*time.Minute, "the longest to wait for the job to catch up")
	return command
}

func describeVerify(p *page, result *verify.Result) {
	rows := [][]string{{"TABLE", "RESULT", "ROWS", "MISSING", "EXTRA", "DIFFERING", "NOTE"}}
	for _, t := range result.Tables {
		note := t.Reason
		if note == "" && t.Changing > 0 {
			note = fmt.Sprintf("%d rows never stood still to be compared", t.Changing)
		}
		rows = append(rows, []string{t.Name, string(t.State), fmt.Sprint(t.Rows), fmt.Sprint(t.Missing), fmt.Sprint(t.Extra), fmt.Sprint(t.Differing), note})
	}
	p.table(inPipelines(rows, func(row int) change.Pipeline { return result.Tables[row].Pipeline }))
	for _, t := range result.Tables {
		if len(t.Differences) > 0 {
			p.line("")
		}
		for _, d := range t.Differences {
			p.line("%s: %s", t.About(t.Name), describeDifference(d))
		}
	}
	if result.JobBehind && !result.Equal {
		p.line("")
		p.line("The job is stopped and behind the source, so differences may be mere lag.")
	}
}

func describeDifference(d verify.Difference) string {
	var key []string
	for _, column := range slices.Sorted(maps.Keys(d.Key)) {
		key = append(key, column+"="+printable(d.Key[column]))
	}
	text := fmt.Sprintf("%s row (%s%s)", d.Kind, strings.Join(key, ", "), d.Row)
	if len(d.Columns) > 0 {
		text += " in " + strings.Join(d.Columns, ", ")
	}
	return text
}
