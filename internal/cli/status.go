package cli

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/tailrace-cdc/tailrace/internal/admin"
	"github.com/tailrace-cdc/tailrace/internal/catalog"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/status"
)

func (in *invocation) statusCommand() *cobra.Command {
	var asJSON bool
	var maxLag time.Duration
	var only []string
	command := &cobra.Command{
		Use:   "status [JOB]",
		Short: "Show the position, the lag and each table's state",
		Long: "Show the position, the lag and each table's state, of a running or a stopped job and all its shards, from any machine.\n" +
			"The exit code is 0 whenever the checkpoint could be read; scripts should look at \"healthy\" in --json.",
		Args: oneJob,
		RunE: func(command *cobra.Command, arguments []string) error {
			configs, _, err := in.load(arguments)
			if err != nil {
				return err
			}
			found, err := admin.Inspect(command.Context(), configs, only, maxLag)
			if err != nil {
				return err
			}
			return in.show(asJSON, found, func(p *page) { describeStatus(p, &found) })
		},
	}
	in.flags.register(command)
	command.Flags().BoolVar(&asJSON, "json", false, "print the status as JSON")
	command.Flags().StringArrayVar(&only, "only", nil, "list just this table, or a merged table's members; may be repeated")
	command.Flags().DurationVar(&maxLag, "max-lag", status.DefaultMaxLag, "the lag above which the job is not healthy")
	return command
}

func describeStatus(p *page, s *status.Status) {
	seconds := func(value *float64) string {
		if value == nil {
			return "unknown"
		}
		return time.Duration(*value * float64(time.Second)).Round(100 * time.Millisecond).String()
	}
	summary := [][]string{
		{"job", s.Job},
		{"state", string(s.Phase) + map[bool]string{true: ", healthy", false: ", NEEDS ATTENTION"}[s.Healthy]},
		{"position", s.Position},
		{"lag", seconds(s.LagSeconds)},
		{"checkpoint age", seconds(s.CheckpointAgeSeconds)},
	}
	if log := s.NeededLog; log != nil {
		text := log.Position
		if log.HeldBy != "" {
			text += ", for " + log.HeldBy
		}
		if log.PurgeSeconds != nil {
			text += "; the source may purge it in " + roughly(*log.PurgeSeconds)
		}
		summary = append(summary, []string{"oldest log needed", text})
	}
	for _, w := range s.Waits {
		summary = append(summary, []string{"waiting for", w.String()})
	}
	for _, slot := range s.Slots {
		const mib = 1 << 20
		text := fmt.Sprintf("%s holds %.1f MiB of WAL", slot.Slot, float64(slot.HeldBytes)/mib)
		if slot.SafeBytes != nil {
			text += fmt.Sprintf(", and is given up after %.1f MiB more", float64(*slot.SafeBytes)/mib)
		}
		summary = append(summary, []string{"slot", text})
	}
	if p.table(summary); s.Shards != nil {
		rows := [][]string{{"SHARD", "STATE", "POSITION", "LAG", "TABLES"}}
		for _, shard := range s.Shards {
			tables := slices.DeleteFunc(slices.Clone(s.Tables), func(t status.TableStatus) bool { return t.Shard != shard.Shard })
			rows = append(rows, []string{shard.Shard, string(shard.Phase), shard.Position, seconds(shard.LagSeconds), fmt.Sprint(len(tables))})
		}
		p.line("")
		p.table(rows)
	}
	if s.Pipelines != nil {
		rows := [][]string{{"STATE", "POSITION", "LAG"}}
		for _, part := range s.Pipelines {
			rows = append(rows, []string{string(part.Phase), part.Position, seconds(part.LagSeconds)})
		}
		p.line("")
		p.table(inPipelines(rows, func(row int) change.Pipeline { return s.Pipelines[row].Pipeline }))
	}
	rows := [][]string{{"TABLE", "STATE", "COPY", "PROGRESS", "NOTE"}}
	for _, t := range s.Tables {
		progress := ""
		if t.State == catalog.Backfilling {
			progress = fmt.Sprintf("%d of about %d rows", t.RowsCopied, max(t.RowsCopied, t.RowsEstimated))
			if t.RowsPerSecond > 0 {
				progress += fmt.Sprintf(", %d a second", t.RowsPerSecond)
			}
			if t.SecondsLeft > 0 {
				progress += ", " + roughly(float64(t.SecondsLeft)) + " left"
			}
		} else if t.PendingRepairs > 0 {
			progress = fmt.Sprintf("%d pending repairs", t.PendingRepairs)
		}
		rows = append(rows, []string{t.Name, string(t.State), cmp.Or(t.Copy, "-"), progress, cmp.Or(t.Warning, t.Waiting, t.Reason)})
	}
	p.line("")
	p.table(inPipelines(rows, func(row int) change.Pipeline { return s.Tables[row].Pipeline }))
	if !s.Healthy {
		p.line("")
	}
	for _, problem := range s.Problems {
		p.line("problem: %s", problem)
	}
}

func roughly(seconds float64) string {
	const minute, hour, day = 60, 3600, 86400
	switch {
	case seconds >= 2*day:
		return fmt.Sprintf("%.0f days", math.Floor(seconds/day))
	case seconds >= 2*hour:
		return fmt.Sprintf("%.0f hours", math.Floor(seconds/hour))
	case seconds >= 2*minute:
		return fmt.Sprintf("%.0f minutes", math.Floor(seconds/minute))
	default:
		return fmt.Sprintf("%.0f seconds", seconds)
	}
}
