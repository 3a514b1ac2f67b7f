package changelog

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink/events"
)

// A replay does what a consumer does, and so finds what one has.
type replay struct {
	sink    *Sink
	options events.Options
	dir     string
	store   *store
	shelves int
	tables  map[change.TableName]*replayed
	// byTopic lists the tables whose events a topic has, and lanes tells how far it has been read.
	byTopic map[string][]*replayed
	lanes   map[string]Lanes
	decoder events.Decoder
}

func (s *Sink) replay(copies []*change.Copy, dir string) change.Replay {
	r := &replay{sink: s, options: s.config.Events, dir: dir, tables: map[change.TableName]*replayed{}, byTopic: map[string][]*replayed{}, lanes: map[string]Lanes{}}
	for _, c := range copies {
		t, topic := r.newTable(c), s.topicOf(c.Name)
		r.tables[c.Name], r.byTopic[topic] = t, append(r.byTopic[topic], t)
	}
	return r
}

// Stored implements change.Replay.
func (r *replay) Stored(f *change.Field) func(value []byte) []byte { return r.options.Stored(f) }

// IsPlain implements change.Replay.
func (r *replay) IsPlain(f *change.Field) bool { return r.options.IsPlain(f) }

// Fault implements change.Replay.
func (r *replay) Fault(c *change.Copy) (fault string) {
	for _, ofLane := range r.tables[c.Name].faults {
		fault = max(fault, ofLane)
	}
	return fault
}

// Close implements change.Replay.
func (r *replay) Close() {
	if r.store != nil {
		r.store.close()
	}
}

// Scan implements change.Replay. A lookup is by the copy's key.
func (r *replay) Scan(ctx context.Context, c *change.Copy, l change.Lookup, each func(row [][]byte) error) error {
	t := r.tables[c.Name]
	if err := cmp.Or(r.checkReplayable(t), r.readOn(ctx, t)); err != nil {
		return err
	}
	for partition, lane := range r.lanes[r.sink.topicOf(c.Name)] {
		if lane.HasGap && !t.isWhole[partition] {
			return fmt.Errorf("%w, as the first of them are gone; run tailrace resync for the table, and verify it then", change.ErrNotReplayable)
		}
	}
	identities := [][]byte{nil}
	if l.Positions != nil {
		identities = nil
	}
	for _, key := range l.Values {
		identities = append(identities, pack(nil, key...))
	}
	for _, identity := range identities {
		if err := r.store.each(ctx, t.shelf, identity, func(_ place, h held) (err error) {
			row := t.inLayout(h)
			for ; h.times > 0 && err == nil; h.times-- {
				err = each(row)
			}
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}

// checkReplayable finds the options under which events don't tell a table's rows.
func (r *replay) checkReplayable(t *replayed) error {
	o, topic := &r.options, r.sink.topicOf(t.copy.Name)
	key, _ := o.KeyOf(t.copy) // the job has refused one that fails
	var cause string
	switch isFlat := o.Flat != nil; {
	case cmp.Or(r.sink.streams[entryOf(t.copy.Name)], &Stream{}).Moved:
		cause = "the first of them are in the directory of another shard; run tailrace resync for the table, and verify it then"
	case slices.ContainsFunc([]byte(o.Skipped), func(op byte) bool { return op != 't' }) || isFlat && o.Flat.Deletes == change.DropDeletes:
		cause = "the job leaves some changes out"
	case isFlat && (t.copy.Layout.Keyless() || !slices.Equal(key, t.copy.Layout.KeyPositions())):
		cause = "a flat record doesn't say which row it replaces, unless it has the table's own key"
	case isFlat && t.copy.Name.Member == "" && slices.ContainsFunc(slices.Collect(maps.Values(r.sink.streams)), func(other *Stream) bool {
		return other.Topic == topic && other.Name != t.copy.Name && !other.CopyID.IsZero()
	}):
		cause = "a flat record doesn't say which of its topic's tables it is of"
	default:
		return nil
	}
	return fmt.Errorf("%w, as %s", change.ErrNotReplayable, cause)
}

// readOn reads the schema changes first, so that no row of a topic is ahead of them.
func (r *replay) readOn(ctx context.Context, t *replayed) (err error) {
	if r.store == nil {
		if r.store, err = openStore(ctx, r.dir); err != nil {
			r.store = nil
			return err
		}
	}
	if registry := r.sink.config.Registry; registry != nil {
		r.decoder.SchemaOf = func(id uint32) (string, error) { return registry.Schema(ctx, id) }
	}
	if r.options.Keyed {
		err = r.readAnnouncements(ctx)
	}
	topic := r.sink.topicOf(t.copy.Name)
	return cmp.Or(err, r.consume(ctx, topic, func(e *Event) error { return r.take(ctx, topic, e) }))
}

func (r *replay) consume(ctx context.Context, topic string, each func(*Event) error) error {
	if r.lanes[topic] == nil {
		r.lanes[topic] = Lanes{}
	}
	return r.sink.Transport.(Consumer).Consume(ctx, topic, r.lanes[topic], each)
}

func (r *replay) readAnnouncements(ctx context.Context) error {
	topic, _, _ := r.sink.ownTopics()
	if topic == "" || r.byTopic[topic] != nil {
		return nil
	}
	return r.consume(ctx, topic, func(e *Event) error {
		value, err := r.decoder.Decode(e.Value)
		if t := r.tables[tableOf(value)]; t != nil && e.Schema > 0 {
			return t.redefine(ctx, e.Schema, value)
		} else if errors.Is(err, events.ErrUnreadable) {
			return nil
		}
		return err
	})
}

func textOf(value any) string { return string(events.Plain(value)) }

func tableOf(envelope map[string]any) change.TableName {
	source, _ := envelope["source"].(map[string]any)
	return change.TableName{Database: cmp.Or(textOf(source["schema"]), textOf(source["db"])), Table: textOf(source["table"])}
}

// take gives an event to the tables that it is for.
func (r *replay) take(ctx context.Context, topic string, e *Event) (err error) {
	var value map[string]any
	if string(e.Value) == "null" || bytes.HasSuffix(e.Value, []byte(`},"payload":null}`)) {
		e.Value = nil
	}
	switch isFlat := r.options.Flat != nil; {
	case e.Value != nil:
		value, err = r.decoder.Decode(e.Value)
	case isFlat:
		value, err = r.decoder.Decode(e.Key)
	default:
		return nil
	}
	if err != nil && !errors.Is(err, events.ErrUnreadable) {
		return err
	}
	c := r.changeOf(e, value)
	tables := r.byTopic[topic]
	if t := r.tables[c.table]; t != nil {
		tables = []*replayed{t}
	}
	for _, t := range tables {
		var failure error
		switch {
		case err != nil:
			t.fault(e, "is no event")
		case !t.owns(c):
		case c.op == "":
			failure = t.redefine(ctx, t.latest()+1, value)
		default:
			failure = t.apply(ctx, e, c, r.lanes[topic].At(e.Lane))
		}
		if failure != nil {
			return failure
		}
	}
	return nil
}

// A rowChange is what an event says. table is zero in a flat one.
type rowChange struct {
	table         change.TableName
	op, member    string
	before, after map[string]any
}

func (r *replay) changeOf(e *Event, value map[string]any) *rowChange {
	switch {
	case r.options.Flat == nil:
		c := &rowChange{table: tableOf(value), op: textOf(value["op"]), member: textOf(value["member"])}
		c.before, _ = value["before"].(map[string]any)
		c.after, _ = value["after"].(map[string]any)
		return c
	case e.Value == nil || textOf(value[events.DeletedField]) == "true":
		return &rowChange{op: "d", before: value}
	default:
		return &rowChange{op: "u", after: value}
	}
}
