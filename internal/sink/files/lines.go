package files

import (
	"context"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink/changelog"
	"github.com/tailrace-cdc/tailrace/internal/sink/events"
)

// lines is what the transports share: a record is a line, and there is one order and no topics.
type lines struct {
	add func(line []byte) error
}

// Topics implements changelog.Transport.
func (*lines) Topics(_ context.Context, names []string) (map[string]changelog.Topic, error) {
	topics := map[string]changelog.Topic{}
	for _, name := range names {
		topics[name] = changelog.Topic{Partitions: 1}
	}
	return topics, nil
}

// Create implements changelog.Transport.
func (*lines) Create(context.Context, string, int) (changelog.Topic, error) {
	return changelog.Topic{Partitions: 1}, nil
}

// Append implements changelog.Transport.
func (l *lines) Append(_ context.Context, _ *changelog.Stream, r *events.Record) error {
	return l.add(r.Value)
}

// Broadcast implements changelog.Transport.
func (l *lines) Broadcast(_ context.Context, _ *changelog.Stream, value []byte, _ func() ([]byte, error)) error {
	return l.add(value)
}

// Checkpoints implements changelog.Transport. A directory or a pipe is one job's alone.
func (lines) Checkpoints(context.Context) (map[string]change.Entries, error) { return nil, nil }
