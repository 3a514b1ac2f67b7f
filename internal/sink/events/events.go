// Package events spells rows and steps as the records of a changelog: in
// Debezium's JSON, in SeaTunnel's formats, or as lines for people.
//
// Invariant: a value goes straight from its column buffer into the record, and
// nothing is allocated per row.
package events

import (
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// Options say how records are spelt.
type Options change.EventOptions

// A Record is one event. Its bytes are good only until the next is made.
type Record struct {
	// Key may be nil, and so may the Value of a tombstone.
	Key, Value []byte
	// Route is equal for records that must stay in order.
	Route []byte
}

// A Format spells one job's events.
type Format interface {
	// Table returns the encoder of a copy's rows.
	Table(c *change.Copy) (Encoder, error)
	// Truncation is the value of the event that says that a step has emptied its copy, or nil if there is no such event.
	Truncation(step *change.Step) []byte
	// SchemaChange is the event that tells of a step, or nil if none does.
	SchemaChange(step *change.Step) (*Record, error)
	// Continues reports whether rows keep their keys, and their values, from one layout to the next.
	Continues(before, after *change.Layout) (keys, values bool)
	// LossyKey is change.Rules.LossyKey.
	LossyKey(layout *change.Layout, b *change.Batch) int
}

// An Encoder spells the rows of one copy.
type Encoder interface {
	// Encode emits the records of the change that ends at a row, which is no change.Before.
	Encode(b *change.Batch, row int, emit func(*Record) error) error
	// Report tells of the values that were adjusted since the last call.
	Report(adjust change.AdjustFunc)
}

// New returns the format that the options name.
func New(o Options) Format {
	switch o.Format {
	case "console":
		return console{}
	case "debezium", "compatible_debezium_json":
		return &debezium{o, spelling(o.debeziumCodec)}
	default:
		return &seatunnel{o, spelling(o.seatunnelCodec)}
	}
}

// NeedsBefores is change.Capabilities.NeedsBefores.
func (o Options) NeedsBefores() bool {
	_, isSeaTunnels := New(o).(*seatunnel)
	return isSeaTunnels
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
