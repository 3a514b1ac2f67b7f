package changelog

import (
	"context"
	"encoding/json"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
	"github.com/tailrace-cdc/tailrace/internal/sink/events"
)

// A Transport carries records and keeps a checkpoint. Its methods that a change.Sink
// also has mean the same, with records for rows.
type Transport interface {
	Store
	Producer
	Identity() string
	Guarantees() Guarantees
	Close()
}

// A Store keeps the checkpoint and the requests.
type Store interface {
	Load(ctx context.Context) (change.Entries, error)
	Claim(ctx context.Context) (change.Entries, error)
	Commit(ctx context.Context, changed change.Entries) error
	// Checkpoints returns, by job, those of the other jobs that share the transport's topics.
	Checkpoints(ctx context.Context) (map[string]change.Entries, error)
	Ask(ctx context.Context, r change.Request) error
	Requests(ctx context.Context) ([]change.Request, error)
	Dismiss(ctx context.Context, requests []change.Request) error
}

// A Producer appends records to topics.
type Producer interface {
	// Check looks for whatever keeps the transport, or these topics, from being written.
	Check(ctx context.Context, topics []string) ([]change.Finding, error)
	// Topics describes those of the named topics that exist.
	Topics(ctx context.Context, names []string) (map[string]Topic, error)
	// Create makes a topic unless it exists, with the transport's usual number of partitions for 0, and describes it.
	Create(ctx context.Context, name string, partitions int) (Topic, error)
	// Append adds a record, which it must not keep, to the next Commit.
	Append(ctx context.Context, to *Stream, r *events.Record) error
	// Broadcast is Append to every partition of the stream. It asks for the key only if the topic takes no record without one.
	Broadcast(ctx context.Context, to *Stream, value []byte, key func() ([]byte, error)) error
	// Flush returns once the transport has taken or refused all that was appended.
	Flush(ctx context.Context) error
}

// A Relabeler is a Transport that holds one job's checkpoint. Its method is change.Capabilities.Relabel.
type Relabeler interface {
	Relabel(ctx context.Context, job string, changed change.Entries) error
}

// A Consumer is a Transport whose records can be read back.
type Consumer interface {
	// Consume passes a topic's committed records from where its lanes are, and moves those on. An Event is good only during the call.
	Consume(ctx context.Context, topic string, lanes Lanes, each func(*Event) error) error
}

// OffsetBits is how many bits of a place in files are the offset within one. Those above are the file's number.
const OffsetBits = 40

// A Lane is how far a partition has been read.
type Lane struct {
	Next int64
	// HasGap means that records were gone before they were read, and Compacted that a key's earlier ones may be.
	HasGap, Compacted bool
}

// Lanes are those of one topic.
type Lanes map[int]*Lane

// At adds a lane that is not there.
func (ls Lanes) At(partition int) *Lane {
	if ls[partition] == nil {
		ls[partition] = &Lane{}
	}
	return ls[partition]
}

// An Event is a record that has been read back.
type Event struct {
	Key, Value []byte
	Lane       int
	Offset     int64
	// Schema is the Stream's as it was, if the Transport has topics.
	Schema uint64
}

// Guarantees are what a Transport promises.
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
	Name           change.TableName
	Topic, TopicID string
	// Spelling holds the options on which its records' keys, partitions and values depend.
	Spelling string
	// Partitions is how many the topic had when the stream last started anew. Using more would reorder a key's changes.
	Partitions int
	// CopyID is zero once the table is dropped.
	CopyID change.CopyID
	// Schema is the ID of the last step with a schema change event, which precedes the stream's next records.
	Schema uint64
	// Ahead is the version up to which changes were committed without their checkpoint.
	Ahead uint64

	// SchemaID is the registry's for its latest values, if they are in Avro.
	SchemaID uint32

	// Moved means that its first events are in the directory of another shard.
	Moved bool

	// reached is the version of the last change that was appended.
	reached uint64
}

// A storedStream is a Stream as format 1 spells it.
type storedStream struct {
	Name       sink.StoredName `json:"name"`
	Topic      string          `json:"topic"`
	TopicID    string          `json:"topic_id,omitempty"`
	Spelling   string          `json:"spelling"`
	Partitions int             `json:"partitions"`
	CopyID     string          `json:"copy,omitempty"`
	Schema     uint64          `json:"schema,omitempty"`
	Ahead      uint64          `json:"ahead,omitempty"`
	SchemaID   uint32          `json:"schema_id,omitempty"`
	Moved      bool            `json:"moved,omitempty"`
}

func (s *Stream) encode() ([]byte, error) {
	return json.Marshal(storedStream{sink.StoredName(s.Name), s.Topic, s.TopicID, s.Spelling, s.Partitions, s.CopyID.String(), s.Schema, s.Ahead, s.SchemaID, s.Moved})
}

func decodeStream(entry []byte) (*Stream, error) {
	var s storedStream
	err := json.Unmarshal(entry, &s)
	return &Stream{Name: change.TableName(s.Name), Topic: s.Topic, TopicID: s.TopicID, Spelling: s.Spelling, Partitions: s.Partitions,
		CopyID: change.ParseCopyID(s.CopyID), Schema: s.Schema, Ahead: s.Ahead, SchemaID: s.SchemaID, Moved: s.Moved}, err
}

// isIn reports whether the stream's topic is still the one that it began in.
func (s *Stream) isIn(topics map[string]Topic) bool {
	topic, exists := topics[s.Topic]
	return exists && topic.ID == s.TopicID && topic.Partitions >= s.Partitions
}
