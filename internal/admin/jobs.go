package admin

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/checkpoint"
	"github.com/tailrace-cdc/tailrace/internal/pipeline"
)

// A ListedJob is a checkpoint in a sink. Its JSON is what tailrace jobs --json prints.
type ListedJob struct {
	Name string `json:"name"`
	// Place is the database, schema or directory that has the checkpoint, where a sink has several.
	Place string `json:"place,omitempty"`
	Sink  string `json:"sink,omitempty"`
	// State is "running", "stopped" or "silent", going by its last commit alone; or "corrupt".
	State    string    `json:"state"`
	Tables   int       `json:"tables"`
	Position string    `json:"position"`
	SavedAt  time.Time `json:"last_commit,omitzero"`
}

// Jobs lists the checkpoints in each sink of a job. It needs no source.
func Jobs(ctx context.Context, configs []pipeline.Config) ([]ListedJob, error) {
	listed := []ListedJob{}
	for _, config := range configs {
		sink, err := config.OpenSink(ctx)
		if err != nil {
			return nil, pipeline.Refused(config.About(err))
		}
		stored, err := sink.Vault.Jobs(ctx, checkpoint.HeadEntry)
		if sink.Close(); err != nil {
			return nil, config.About(err)
		}
		for _, other := range stored {
			j := ListedJob{Name: other.Name, Place: other.Place, Sink: config.Job.Pipeline.Sink, State: "corrupt"}
			if head, damage := checkpoint.DecodeHead(other.Entry); damage == nil {
				j.Name, j.Tables, j.Position, j.SavedAt = cmp.Or(head.Job, j.Name), checkpoint.CountTables(other.Entry), head.Heartbeat.Position, head.Heartbeat.SavedAt
				j.State = stateOf(&head.Heartbeat)
			}
			if len(other.Entry) > 0 && !slices.Contains(listed, j) {
				listed = append(listed, j)
			}
		}
	}
	slices.SortFunc(listed, func(a, b ListedJob) int {
		return cmp.Or(cmp.Compare(a.Sink, b.Sink), cmp.Compare(a.Place, b.Place), cmp.Compare(a.Name, b.Name))
	})
	return listed, nil
}

func stateOf(last *checkpoint.Heartbeat) string {
	switch {
	case last.Stopped:
		return "stopped"
	case last.Overdue(time.Now()):
		return "silent"
	default:
		return "running"
	}
}
