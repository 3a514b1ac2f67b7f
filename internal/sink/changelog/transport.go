package changelog

import (
	"context"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink/events"
)

// A Transport carries records and keeps a checkpoint. Its methods that change.Sink
// also has mean the same, with records for rows.
type Transport interface {
	Identity() string
	// Guarantees must not change once the job is claimed.
	Guarantees() Guarantees
	Load(ctx context.Context) (change.Entries, error)
	Claim(ctx context.Context) (change.Entries, error)
	Commit(ctx context.Context, changed change.Entries) error

	// Check looks for whatever keeps the transport, or these topics, from being written.
	Check(ctx context.Context, topics []string) ([]change.Finding, error)
	// Topics describes those of the named topics that exist.
	Topics(ctx context.Context, names []string) (map[string]Topic, error)
	// Checkpoints returns, by job, those of the other jobs that share the transport's topics.
	Checkpoints(ctx context.Context) (map[string]change.Entries, error)
	// Create makes a topic unless it exists, with the transport's usual number of partitions for 0, and describes it.
	Create(ctx context.Context, name string, partitions int) (Topic, error)
	// Append adds a record, which it must not keep, to the next Commit.
	Append(ctx context.Context, to *Stream, r *events.Record) error
	// Broadcast is Append to every partition of the stream.
	Broadcast(ctx context.Context, to *Stream, value []byte) error
	// Flush returns once the transport has taken or refused all that was appended.
	Flush(ctx context.Context) error

	Ask(ctx context.Context, r change.Request) error
	Requests(ctx context.Context) ([]change.Request, error)
	Dismiss(ctx context.Context, requests []change.Request) error
	Close()
}

// Guarantees are what a Transport can do.
type Guarantees struct {
	// Atomic means that records become visible with their Commit, or never.
	Atomic bool
	// CommitWithin, unless 0, is how long records should wait for their Commit at most.
	CommitWithin time.Duration
}

// A Topic is where the records of one or more tables go. To a Transport without topics, each is empty.
type Topic struct {
	// ID tells it from an earlier topic of its name.
	ID         string
	Partitions int
	HasRecords bool
}

// A Stream is what the sink remembers of the events under one table's name.
type Stream struct {
	Name    change.TableName `json:"name"`
	Topic   string           `json:"topic"`
	TopicID string           `json:"topic_id,omitempty"`
	// Spelling holds the options on which its records' keys, partitions and values depend.
	Spelling string `json:"spelling"`
	// Partitions is how many the topic had when the stream last started anew. Using more would reorder a key's changes.
	Partitions int `json:"partitions"`
	// CopyID is empty once the table is dropped.
	CopyID string `json:"copy,omitempty"`
	// Schema is the ID of the last step with a schema change event, which precedes the stream's next records.
	Schema uint64 `json:"schema,omitempty"`
	// Ahead is the version up to which changes were committed without their checkpoint.
	Ahead uint64 `json:"ahead,omitempty"`

	// reached is the version of the last change that was appended.
	reached uint64
}

// isIn reports whether the stream's topic is still the one that it began in.
func (s *Stream) isIn(topics map[string]Topic) bool {
	topic, exists := topics[s.Topic]
	return exists && topic.ID == s.TopicID && topic.Partitions >= s.Partitions
}
