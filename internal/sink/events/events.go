// Package events spells rows and steps as the records of a changelog: in
// Debezium's JSON or Avro, in SeaTunnel's formats, or as lines for people.
//
// Invariant: a value goes straight from its column buffer into the record, and
// nothing is allocated per row.
package events

import (
	"fmt"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// Options say how records are spelt.
type Options change.EventOptions

// A Record is one event. Its bytes are good only until the next is made.
type Record struct {
	// Key may be nil, and so may the Value of a tombstone.
	Key, Value []byte
	// Route is equal for records that must stay in order.
	Route   []byte
	Headers []Header
	// KeySchema and ValueSchema are set in Avro.
	KeySchema, ValueSchema *Schema
}

// A Header may have a nil Value.
type Header struct {
	Key   string
	Value []byte
}

// A Format spells one job's events.
type Format interface {
	// Table returns the encoder of a copy's rows.
	Table(c *change.Copy) (Encoder, error)
	// Truncation is the event that says that a step has emptied its copy, or nil if there is no such event.
	Truncation(step *change.Step) (*Record, error)
	// SchemaChange is the event that tells of a step, or nil if none does.
	SchemaChange(step *change.Step) (*Record, error)
	// Continues reports whether rows keep their keys, and their values, from one layout to the next.
	Continues(before, after *change.Layout) (keys, values bool)
	// LossyKey is change.Rules.LossyKey.
	LossyKey(layout *change.Layout, b *change.Batch) int
}

// A Chronicler is a Format that also tells of the job and of transactions.
type Chronicler interface {
	Heartbeat(now time.Time) *Record
	// Transaction returns nil unless those are wanted.
	Transaction() *Transaction
}

// An Encoder spells the rows of one copy.
type Encoder interface {
	// Encode emits the records of the change that ends at a row, which is no change.Before.
	Encode(b *change.Batch, row int, emit func(*Record) error) error
	// Report tells of the values that were adjusted since the last call.
	Report(adjust change.AdjustFunc)
	// Schemas returns those of its records. Either may be nil.
	Schemas() (key, value *Schema)
}

// New returns the format that the options name.
func New(o Options) Format {
	switch {
	case o.Format == "console":
		return console{}
	case o.IsDebezium():
		d := &debezium{Options: o, spelling: o.debeziumCodec, notices: map[string]*frame{}}
		d.transaction = d.newTransaction()
		return d
	default:
		return &seatunnel{o, spelling(o.seatunnelCodec)}
	}
}

// IsAvro reports whether records are binary, and their schemas in a registry.
func (o Options) IsAvro() bool { return o.Format == "avro" }

// IsDebezium reports whether records are Debezium's.
func (o Options) IsDebezium() bool {
	return o.IsAvro() || o.Format == "debezium" || o.Format == "compatible_debezium_json"
}

// NeedsBefores is change.Capabilities.NeedsBefores.
func (o Options) NeedsBefores() bool {
	return !o.IsDebezium() && o.Format != "console" || o.KeyColumns != nil
}

// Routed returns the topic that takes the records of Debezium's own.
func (o Options) Routed(topic string) string {
	topic, _ = o.Router.Apply(topic)
	for _, r := range o.Routes {
		topic, _ = r.Apply(topic)
	}
	return LegalTopic(topic)
}

// Spelling lists the options beyond the first release's on which keys, partitions or values depend. It is empty for the defaults.
func (o Options) Spelling(table change.TableName) string {
	text := o.Times + o.Binaries + o.FieldNames
	for _, k := range o.KeyColumns {
		if k.Table.MatchString(table.Whole().String()) {
			text += fmt.Sprint(k.Columns)
		}
	}
	if o.Keyed && (o.KeySchemas || o.IsAvro()) {
		text += o.SchemaNames
	}
	if o.Flat != nil {
		text += " flat"
	}
	if r := o.Router; r.KeyField != "" {
		text += fmt.Sprint(" ", r.KeyField, r.KeyRoute.Pattern, r.KeyRoute.Template)
	}
	return text
}

// StreamName is Debezium's topic for a table.
func (o Options) StreamName(table change.TableName) string {
	return LegalTopic(o.Server + "." + table.String())
}

// LegalTopic replaces what Kafka allows in no topic with underscores, as Debezium does.
func LegalTopic(name string) string {
	var legal []byte
	for _, c := range name {
		switch {
		case c >= 'a' && c <= 'z', c >= 'A' && c <= 'Z', c >= '0' && c <= '9', c == '.', c == '-':
			legal = append(legal, byte(c))
		case c > 0xffff: // Java counts two
			legal = append(legal, "__"...)
		default:
			legal = append(legal, '_')
		}
	}
	return string(legal)
}

func originOf(b *change.Batch, row int) change.PackedOrigin {
	return b.Columns[len(b.Columns)-1].Value(row)
}

// beforeOf returns the row that holds an update's old values, or -1.
func beforeOf(b *change.Batch, row int) int {
	if row > 0 && b.Ops[row-1] == change.Before {
		return row - 1
	}
	return -1
}

// shared calls each for the fields that two layouts both have, and reports whether it held for all.
func shared(before, after *change.Layout, holds func(was, is *change.Field) bool) bool {
	return !slices.ContainsFunc(after.Fields, func(f change.Field) bool {
		was := before.Field(f.ID)
		return was != nil && !holds(was, &f)
	})
}
