package cli

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tailrace-cdc/tailrace/internal/admin"
	"github.com/tailrace-cdc/tailrace/internal/change"
)

func (in *invocation) checkCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "check [JOB]",
		Short: "Test the job and both servers, and change nothing",
		Long: "Test the job and both servers, and change nothing. It lists the tables that would be copied, and all\n" +
			"problems at once, each with its cure. It ends with the grants and settings that are missing, ready to paste.\n" +
			"The exit code is 0 if the job can run, and 2 if not.",
		Args: oneJob,
		RunE: func(command *cobra.Command, arguments []string) error {
			configs, _, err := in.load(arguments)
			if err != nil {
				return err
			}
			report := admin.Check(command.Context(), configs)
			return cmp.Or(in.show(asJSON, report, func(p *page) { describeCheck(p, &report) }), report.Err())
		},
	}
	in.flags.register(command)
	in.flags.registerStrict(command)
	command.Flags().BoolVar(&asJSON, "json", false, "print the report as JSON")
	return command
}

func describeCheck(p *page, report *admin.Report) {
	rows := [][]string{{"TABLE", "COPY", "KEY", "STATE"}}
	for _, t := range report.Tables {
		key := cmp.Or(strings.Join(t.Key, ", "), "none")
		if t.Copy == "" {
			key = "-"
		}
		rows = append(rows, []string{t.Name, cmp.Or(t.Copy, "-"), key, t.State})
	}
	if len(report.Tables) > 0 {
		p.table(inPipelines(rows, func(row int) change.Pipeline { return report.Tables[row].Pipeline }))
		p.line("")
	}
	describeConcealed(p, report.Tables)
	for _, fatal := range []bool{false, true} {
		for _, finding := range report.Findings {
			if finding.Fatal == fatal {
				p.line("%s: %s", map[bool]string{false: "warning", true: "problem"}[fatal], strings.ReplaceAll(finding.Text, "\n", "; "))
			}
		}
	}
	if report.OK {
		p.line("The job can run.")
	}
	for _, fix := range report.Fixes {
		p.line("")
		p.line("-- Run this at %s as an administrator, and then check again:", fix.At)
		for _, statement := range fix.Statements {
			p.line("%s;", statement)
		}
	}
}

func describeConcealed(p *page, tables []admin.Plan) {
	start := p.Len()
	for _, t := range tables {
		if t.LeftOut != nil {
			p.line("%s", t.About(t.Name+" leaves out "+strings.Join(t.LeftOut, ", ")))
		}
		var masked []string
		for _, column := range slices.Sorted(maps.Keys(t.Masked)) {
			masked = append(masked, column+" ("+t.Masked[column]+")")
		}
		if masked != nil {
			p.line("%s", t.About(t.Name+" masks "+strings.Join(masked, ", ")))
		}
	}
	if p.Len() > start {
		p.line("")
	}
}
