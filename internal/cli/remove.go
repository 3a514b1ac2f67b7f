package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tailrace-cdc/tailrace/internal/admin"
)

func (in *invocation) removeCommand() *cobra.Command {
	var yes bool
	command := &cobra.Command{
		Use:   "remove [JOB]",
		Short: "Drop a stopped job's checkpoint, slot and publication",
		Long: "Drop a stopped job's checkpoint, and at a PostgreSQL source its slot and a publication that it has made.\n" +
			"It lists them and asks first. The copies stay as they are.",
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, arguments []string) error {
			configs, log, err := in.load(arguments)
			if err != nil {
				return err
			}
			err = admin.Remove(command.Context(), configs, func(things []string) error {
				if err := in.show(false, nil, func(p *page) { p.line("This removes %s.", strings.Join(things, ", ")) }); err != nil || yes {
					return err
				}
				return confirm(command.InOrStdin(), in.stderr)
			})
			if err == nil {
				log.Info("the job is removed, and its copies stay as they are")
			}
			return err
		},
	}
	in.flags.register(command)
	command.Flags().BoolVarP(&yes, "yes", "y", false, "don't ask")
	return command
}

func confirm(answers io.Reader, prompt io.Writer) error {
	fmt.Fprintln(prompt, "Type yes to go on.")
	answer, _ := bufio.NewReader(answers).ReadString('\n') // no answer is a no
	if !slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer))) {
		return errors.New("nothing is removed; answer yes, or pass --yes")
	}
	return nil
}
