package changelog

import (
	"context"
	"fmt"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink/events"
)

// Apply implements change.SinkTables. The step's events and its effect on the stream wait for the next Commit, so a crash undoes both.
func (s *Sink) Apply(ctx context.Context, step *change.Step) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	entry := entryOf(step.Copy.Name)
	var stream Stream
	if known := s.streams[entry]; known != nil {
		stream = *known
	}
	truncates := step.Action == change.Truncate || step.Action == change.Drop
	switch ours := stream.CopyID == step.Copy.ID; {
	case step.Action == change.Drop && !ours:
		return nil
	case step.Action == change.Create:
		var err error
		if truncates, err = s.start(ctx, &stream, step); err != nil {
			return err
		}
	case !ours:
		return &change.LostCopyError{Name: step.Copy.Name}
	case truncates:
		topics, err := s.Topics(ctx, []string{stream.Topic})
		if truncates = stream.isIn(topics); err != nil {
			return err
		} else if !truncates && step.Action == change.Truncate {
			return &change.LostCopyError{Name: step.Copy.Name}
		}
	case step.Action != change.Alter:
		return fmt.Errorf("the checkpoint holds a step of the kind %q, which a changelog can't take", step.Action)
	}
	truncation, announcement, err := s.prepare(ctx, step, &stream, truncates)
	if err != nil {
		return err
	}

	// A failure from here on may leave half of the events, so nothing more may be committed.
	s.beginTransaction()
	s.indivisible = true
	if truncation != nil {
		s.fail(s.truncate(ctx, &stream, truncation))
	}
	if topic, _, _ := s.ownTopics(); announcement != nil {
		stream.Schema, s.own[topic].Schema = step.ID, step.ID
		s.fail(s.send(ctx, s.own[topic], announcement))
	}
	if step.Action == change.Drop {
		stream.CopyID = change.CopyID{}
	}
	delete(s.encoders, entry)
	s.streams[entry], s.unsaved[entry] = &stream, true
	return s.failure
}

// prepare makes a step's events, either of which may be nil, and does all else that may fail.
func (s *Sink) prepare(ctx context.Context, step *change.Step, stream *Stream, truncates bool) (truncation, announcement *events.Record, err error) {
	if step.Action == change.Create || step.Action == change.Alter {
		var e events.Encoder
		if e, err = s.format.Table(&step.Copy); err == nil {
			err = s.registerAll(ctx, stream, e)
		}
	}
	if err == nil && truncates {
		truncation, err = s.format.Truncation(step)
	}
	if err == nil && step.Copy.Name.Member == "" { // a member's would pass for that of its whole table
		announcement, err = s.format.SchemaChange(step)
	}
	if topic, _, _ := s.ownTopics(); err == nil && announcement != nil {
		_, err = s.ownStream(ctx, topic)
	}
	return truncation, announcement, err
}

// start makes a stream that of a new copy, and reports whether earlier rows must be truncated.
func (s *Sink) start(ctx context.Context, stream *Stream, step *change.Step) (truncates bool, err error) {
	if _, err := s.format.Table(&step.Copy); err != nil {
		return false, err
	}
	name := s.topicOf(step.Copy.Name)
	topic, err := s.Create(ctx, name, 0)
	if err == nil {
		err = s.checkOwnership(name, topic, step.Copy.Name.Member != "")
	}
	truncates = !stream.CopyID.IsZero() && stream.Topic == name || topic.HasRecords && s.config.Replace
	*stream = Stream{Name: step.Copy.Name, Topic: name, TopicID: topic.ID, Spelling: s.spelling(step.Copy.Name), Partitions: topic.Partitions,
		CopyID: step.Copy.ID, Schema: stream.Schema}
	return truncates, err
}

// checkOwnership refuses a topic with records of someone else's.
func (s *Sink) checkOwnership(name string, topic Topic, isMerged bool) error {
	if !topic.HasRecords || s.config.Append || s.config.Replace || isMerged && s.config.Source != "" {
		return nil
	}
	for _, stream := range s.streams {
		if stream.Topic == name {
			return nil
		}
	}
	return fmt.Errorf("the topic %s holds records that this job didn't write; delete it, choose another sink.topic.prefix, "+
		"or set sink.data_save_mode = APPEND_DATA to write after them or DROP_DATA to put a truncate event between; "+
		"to take over from Debezium, set source.startup.debezium-offset", name)
}
