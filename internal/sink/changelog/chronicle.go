package changelog

import (
	"context"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink/events"
)

// A chronicle is the sink's heartbeats, and its events about the source's transactions.
type chronicle struct {
	events.Chronicler
	// current is nil unless those are wanted. lastVersion is that of its last change.
	current     *events.Transaction
	lastVersion uint64
	beatAt      time.Time
	// own holds, by topic, the streams that are no table's and that this process has readied.
	own map[string]*Stream
}

const transactionsEntry = streamPrefix + "transactions"

// ownTopics lists those that the job writes beside its tables'.
func (s *Sink) ownTopics() (announcements, heartbeats, transactions string) {
	o := &s.config.Events
	if o.SchemaChanges && o.IsDebezium() {
		announcements = o.Routed(o.Server)
	}
	if o.HeartbeatEvery > 0 {
		heartbeats = o.Routed(o.HeartbeatTopic)
	}
	if o.TransactionTopic != "" {
		transactions = o.Routed(o.TransactionTopic)
	}
	return announcements, heartbeats, transactions
}

// ownStream creates a topic that is no table's. Its records all go to one partition, so that they keep their order.
func (s *Sink) ownStream(ctx context.Context, topic string) (*Stream, error) {
	if s.own[topic] == nil {
		if _, err := s.Create(ctx, topic, 1); err != nil {
			return nil, err
		}
		s.own[topic] = &Stream{Topic: topic, Partitions: 1}
	}
	return s.own[topic], nil
}

func (s *Sink) beat(ctx context.Context) error {
	every, now := s.config.Events.HeartbeatEvery, time.Now()
	if every == 0 || now.Sub(s.beatAt) < every*9/10 { // the commits that it asks for are not quite regular
		return nil
	}
	_, topic, _ := s.ownTopics()
	stream, err := s.ownStream(ctx, topic)
	if s.beatAt = now; err != nil {
		return err
	}
	return s.send(ctx, stream, s.Heartbeat(now))
}

// transactions returns their stream. Its Ahead is the first version of the last one whose BEGIN was committed early.
func (s *Sink) transactions(ctx context.Context) (*Stream, error) {
	if s.streams[transactionsEntry] == nil {
		s.streams[transactionsEntry] = &Stream{}
	}
	stream := s.streams[transactionsEntry]
	_, _, stream.Topic = s.ownTopics()
	_, err := s.ownStream(ctx, stream.Topic)
	return stream, err
}

// enter ends the source's transaction in hand and begins the next, if a change is of another.
func (s *Sink) enter(ctx context.Context, b *change.Batch, row int) error {
	version := b.Versions[row]
	defer func() { s.lastVersion = version }()
	if s.current.Holds(b, row) {
		return nil
	} else if err := s.leave(ctx); err != nil {
		return err
	}
	stream, err := s.transactions(ctx)
	if begin := s.current.Begin(b, row); err == nil && version > stream.Ahead {
		stream.reached = version
		return s.send(ctx, stream, begin)
	}
	return err
}

func (s *Sink) leave(ctx context.Context) error {
	if s.current == nil {
		return nil
	}
	end := s.current.End()
	if end == nil {
		return nil
	}
	stream, err := s.transactions(ctx)
	if err != nil || s.lastVersion < stream.Ahead {
		return err
	}
	return s.send(ctx, stream, end)
}
