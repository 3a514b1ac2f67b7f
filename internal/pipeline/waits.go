package pipeline

import (
	"context"
	"encoding/json"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/checkpoint"
)

// A note is how a writer that can't commit tells other processes why.
type note struct {
	Wait   change.Wait `json:"wait"`
	SeenAt time.Time   `json:"seen_at"`
}

// AwaitSink makes it known, until end is called, if the sink takes long to do something to a table. The table may be zero.
func (p *Pipeline) AwaitSink(to string, table change.TableName) (end func()) {
	w, watch, posts := change.Wait{For: "the sink to " + to}, p.Sink.Watch, p.IsWriter
	if !table.IsZero() {
		w.Table = table.String()
	}
	posted := false
	unwatch := p.Monitor.Await(w, func(ctx context.Context, w *change.Wait) {
		if watch == nil {
			return
		}
		if watch.Explain(ctx, w); posts {
			text, _ := json.Marshal(note{*w, time.Now()}) // it holds only text and times
			_, posted = watch.Post(ctx, text), true       // the log and the status page have it all the same
		}
	})
	return func() {
		if unwatch(); posted {
			ctx, cancel := context.WithTimeout(context.Background(), time.Second)
			defer cancel()
			_ = watch.Post(ctx, nil) // a note that stays is out of date after the next commit but one
		}
	}
}

// PostedWait returns what the job's writer is waiting for in the sink, if it has said so since its last commit.
func (p *Pipeline) PostedWait(ctx context.Context, since *checkpoint.Heartbeat) []change.Wait {
	if p.Sink.Watch == nil {
		return nil
	}
	var n note
	if text, _ := p.Sink.Watch.Posted(ctx); json.Unmarshal(text, &n) != nil || n.SeenAt.Before(since.SavedAt) || time.Since(n.SeenAt) > checkpoint.MaxAge {
		return nil
	}
	return []change.Wait{n.Wait}
}
