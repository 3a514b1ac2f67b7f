package sim

import (
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink/changelog"
	"github.com/tailrace-cdc/tailrace/internal/sink/events"
)

// A Broker is a model of a changelog's transport, whose records commit with their checkpoint, and of a consumer that
// replays them. The real changelog sink runs on top of it, with a format whose records only number its messages.
type Broker struct {
	store
	// valid has the consumer refuse a change to a row that it hasn't seen, and a second sight of one.
	valid    bool
	messages []message
	tables   map[change.TableName]*replica
}

// A message is a row's change, a truncation, or with a layout a schema change.
type message struct {
	table     change.TableName
	op        change.Op
	change    rowChange
	truncates bool
	layout    *change.Layout
}

// A replica is the consumer's copy of a table.
type replica struct {
	layout *change.Layout
	rows   []row
	// invalid is the first event that the consumer has refused since the last truncation.
	invalid error
}

// NewBroker returns one that has no records.
func NewBroker(valid bool) *Broker {
	return &Broker{valid: valid, tables: map[change.TableName]*replica{}}
}

// Open connects directly, for a test of the contract.
func (b *Broker) Open(job string) *change.Sink { return b.open(nil, job) }

// Rows returns the consumer's rows of a table.
func (b *Broker) Rows(name change.TableName) ([][]int64, error) {
	_, rows, err := b.read(name, 0)
	return export(rows), err
}

func (b *Broker) state() *store    { return &b.store }
func (b *Broker) landLate(int) int { return 0 }

// names lists the tables of which the consumer holds rows.
func (b *Broker) names() []change.TableName {
	return slices.DeleteFunc(slices.SortedFunc(maps.Keys(b.tables), change.TableName.Compare), func(name change.TableName) bool {
		return len(b.tables[name].rows) == 0
	})
}

func (b *Broker) read(name change.TableName, _ uint64) ([]string, []row, error) {
	r := b.tables[name]
	if r == nil {
		return nil, nil, fmt.Errorf("the consumer has not heard of %s", name)
	}
	return columnsOf(r.layout), slices.SortedFunc(slices.Values(r.rows), slices.Compare), r.invalid
}

func (b *Broker) consume(m message) {
	r := b.tables[m.table]
	if r == nil {
		r = &replica{}
		b.tables[m.table] = r
	}
	switch {
	case m.truncates:
		r.rows, r.invalid = nil, nil
	case m.layout != nil:
		for i, values := range r.rows {
			r.rows[i] = reshaped(values, r.layout, m.layout)
		}
		r.layout = m.layout
	default:
		if err := r.apply(m.change, b.observer != nil && b.observer.settings.Slot); err != nil && r.invalid == nil && (b.valid || r.layout.Keyless()) {
			r.invalid = fmt.Errorf("its changelog is invalid: %w", err)
		}
	}
}

// apply may be told that a row as it was can come as its key alone.
func (r *replica) apply(c rowChange, byKey bool) (err error) {
	find := func(values row) int {
		if r.layout.Keyless() {
			return slices.IndexFunc(r.rows, func(other row) bool { return slices.Equal(other, values) })
		}
		key := r.layout.KeyPositions()[0]
		return slices.IndexFunc(r.rows, func(other row) bool { return other[key] == values[key] })
	}
	if c.before != nil {
		at := find(c.before)
		if at < 0 || !slices.Equal(r.rows[at], c.before) && (!byKey || r.layout.Keyless() || !isKeyOnly(c.before)) {
			err = fmt.Errorf("%v is changed, and the consumer has %v", c.before, r.rows)
		}
		if at >= 0 {
			r.rows = slices.Delete(r.rows, at, at+1)
		}
	}
	if c.after == nil {
		return err
	}
	if at := find(c.after); at >= 0 && !r.layout.Keyless() {
		r.rows[at] = c.after
		return fmt.Errorf("the key of %v comes twice", c.after)
	}
	r.rows = append(r.rows, c.after)
	return err
}

func (b *Broker) open(p *process, job string) *change.Sink {
	return changelog.New(&producer{session: b.connect(p, job), broker: b}, changelog.Config{Format: format{b}, Events: events.Options{Format: "debezium"}, ExactlyOnce: b.valid})
}

// format implements events.Format.
type format struct{ broker *Broker }

func (f format) number(m message) []byte {
	f.broker.messages = append(f.broker.messages, m)
	return binary.AppendUvarint(nil, uint64(len(f.broker.messages)-1))
}

func (f format) Table(c *change.Copy) (events.Encoder, error)      { return encoder{f, c}, nil }
func (f format) Continues(_, _ *change.Layout) (keys, values bool) { return true, true }
func (f format) LossyKey(*change.Layout, *change.Batch) int        { return -1 }

func (f format) Truncation(step *change.Step) (*events.Record, error) {
	return &events.Record{Value: f.number(message{table: step.Copy.Name, truncates: true})}, nil
}

func (encoder) Schemas() (key, value *events.Schema) { return nil, nil }

func (f format) SchemaChange(step *change.Step) (*events.Record, error) {
	if step.Action != change.Create && step.Action != change.Alter {
		return nil, nil
	}
	return &events.Record{Value: f.number(message{table: step.Copy.Name, layout: step.Copy.Layout})}, nil
}

type encoder struct {
	format format
	copy   *change.Copy
}

func (e encoder) Report(change.AdjustFunc) {}

func (e encoder) Encode(b *change.Batch, at int, emit func(*events.Record) error) error {
	m, width := message{table: e.copy.Name, op: b.Ops[at]}, len(e.copy.Layout.Fields)
	switch values := rowAt(b, width, at); m.op {
	case change.Delete:
		m.change.before = values
	case change.Update:
		if m.change = (rowChange{keyOnly(values), values}); at > 0 && b.Ops[at-1] == change.Before {
			m.change.before = rowAt(b, width, at-1)
		}
	default:
		m.change.after = values
	}
	if observer := e.format.broker.observer; observer != nil {
		observer.written([]record{{values: m.change.before}, {values: m.change.after}})
	}
	return emit(&events.Record{Value: e.format.number(m)})
}

// A producer implements changelog.Transport.
type producer struct {
	session
	broker *Broker
	// uncommitted holds the numbers of the messages in its transaction.
	uncommitted []uint64
}

func (p *producer) Identity() string                 { return "broker" }
func (p *producer) Guarantees() changelog.Guarantees { return changelog.Guarantees{Atomic: true} }
func (p *producer) Close()                           {}

func (p *producer) Check(context.Context, []string) ([]change.Finding, error)      { return nil, nil }
func (p *producer) Checkpoints(context.Context) (map[string]change.Entries, error) { return nil, nil }

func (p *producer) Topics(ctx context.Context, _ []string) (map[string]changelog.Topic, error) {
	return map[string]changelog.Topic{"": {Partitions: 1}}, p.link.call(ctx, func() error { return nil })
}

func (p *producer) Create(ctx context.Context, _ string, _ int) (changelog.Topic, error) {
	return changelog.Topic{Partitions: 1}, p.link.call(ctx, func() error { return nil })
}

func (p *producer) Append(ctx context.Context, to *changelog.Stream, r *events.Record) error {
	return p.Broadcast(ctx, to, r.Value, nil)
}

func (p *producer) Broadcast(_ context.Context, _ *changelog.Stream, value []byte, _ func() ([]byte, error)) error {
	number, _ := binary.Uvarint(value)
	p.uncommitted = append(p.uncommitted, number)
	return nil
}

func (p *producer) Flush(ctx context.Context) error {
	return p.asWriter(ctx, func() error { return nil })
}

func (p *producer) Commit(ctx context.Context, changed change.Entries) error {
	return p.commit(ctx, changed, func() {
		for _, number := range p.uncommitted {
			p.broker.consume(p.broker.messages[number])
		}
		p.uncommitted = nil
	})
}
