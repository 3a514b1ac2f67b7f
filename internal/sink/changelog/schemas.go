package changelog

import (
	"context"
	"encoding/binary"

	"github.com/tailrace-cdc/tailrace/internal/sink/events"
)

// A Registry gives Avro's schemas their ids.
type Registry interface {
	// Register returns a schema's id, after making it a version of a subject if it is none. An error may be change.ErrStepRefused.
	Register(ctx context.Context, subject, schema string) (uint32, error)
	Schema(ctx context.Context, id uint32) (string, error)
	// Check registers nothing.
	Check(ctx context.Context) error
	Close()
}

// A topic has a subject for its keys and one for its values. The keys of truncations are no table's, and so have their own.
const keySubject, valueSubject, truncationSubject = "-key", "-value", "-truncation-key"

// register does nothing for a nil schema.
func (s *Sink) register(ctx context.Context, topic, subject string, schema *events.Schema) (err error) {
	if schema == nil || schema.Topic == topic {
		return nil
	}
	if schema.ID, err = s.config.Registry.Register(ctx, topic+subject, schema.Text); err == nil {
		schema.Topic = topic
	}
	return err
}

// frame writes the schema's id ahead of a key or a value.
func (s *Sink) frame(ctx context.Context, topic, subject string, schema *events.Schema, framed []byte) error {
	if schema == nil || framed == nil {
		return nil
	}
	err := s.register(ctx, topic, subject, schema)
	binary.BigEndian.PutUint32(framed[1:], schema.ID)
	return err
}

// send is Append for a record that may need its framing.
func (s *Sink) send(ctx context.Context, to *Stream, r *events.Record) error {
	if r.ValueSchema != nil {
		if err := s.frame(ctx, to.Topic, keySubject, r.KeySchema, r.Key); err != nil {
			return err
		} else if err := s.frame(ctx, to.Topic, valueSubject, r.ValueSchema, r.Value); err != nil {
			return err
		}
	}
	return s.Append(ctx, to, r)
}

// registerAll readies a stream for an encoder's records.
func (s *Sink) registerAll(ctx context.Context, stream *Stream, e events.Encoder) error {
	key, value := e.Schemas()
	if err := s.register(ctx, stream.Topic, keySubject, key); err != nil {
		return err
	}
	err := s.register(ctx, stream.Topic, valueSubject, value)
	if value != nil && err == nil {
		stream.SchemaID = value.ID
	}
	return err
}

// truncate sends a truncation under the stream's latest schema, as it has no row that could differ.
func (s *Sink) truncate(ctx context.Context, stream *Stream, r *events.Record) error {
	if r.ValueSchema != nil {
		binary.BigEndian.PutUint32(r.Value[1:], stream.SchemaID)
	}
	return s.Broadcast(ctx, stream, r.Value, func() ([]byte, error) {
		return r.Key, s.frame(ctx, stream.Topic, truncationSubject, r.KeySchema, r.Key)
	})
}
