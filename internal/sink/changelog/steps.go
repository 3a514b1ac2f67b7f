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
	var announcement *events.Record
	var err error
	if step.Copy.Name.Member == "" { // a member's would pass for that of its whole table
		announcement, err = s.format.SchemaChange(step)
	}
	if err == nil && announcement != nil {
		err = s.prepareAnnouncements(ctx)
	}
	if err != nil {
		return err
	}

	// A failure from here on may leave half of the events, so nothing more may be committed.
	s.beginTransaction()
	s.indivisible = true
	if truncation := s.format.Truncation(step); truncates && truncation != nil {
		s.fail(s.Broadcast(ctx, &stream, truncation))
	}
	if announcement != nil {
		stream.Schema, s.announcements.Schema = step.ID, step.ID
		s.fail(s.Append(ctx, s.announcements, announcement))
	}
	if step.Action == change.Drop {
		stream.CopyID = change.CopyID{}
	}
	delete(s.encoders, entry)
	s.streams[entry], s.unsaved[entry] = &stream, true
	return s.failure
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
	*stream = Stream{Name: step.Copy.Name, Topic: name, TopicID: topic.ID, Spelling: s.spelling(), Partitions: topic.Partitions,
		CopyID: step.Copy.ID, Schema: stream.Schema}
	return truncates, err
}

// checkOwnership refuses a topic with records of someone else's.
func (s *Sink) checkOwnership(name string, topic Topic, isMerged bool) error {
	if !topic.HasRecords || s.config.Append || s.config.Replace || isMerged && s.config.Shared {
		return nil
	}
	for _, stream := range s.streams {
		if stream.Topic == name {
			return nil
		}
	}
	return fmt.Errorf("the topic %s holds records that this job didn't write; delete it, choose another sink.topic.prefix, "+
		"or set sink.data_save_mode = APPEND_DATA to write after them or DROP_DATA to put a truncate event between", name)
}

// prepareAnnouncements creates the topic of schema changes, which has one partition so that they keep their order.
func (s *Sink) prepareAnnouncements(ctx context.Context) error {
	if s.announcements != nil {
		return nil
	}
	name := events.LegalTopic(s.config.Events.Server)
	_, err := s.Create(ctx, name, 1)
	if err == nil {
		s.announcements = &Stream{Topic: name, Partitions: 1}
	}
	return err
}
