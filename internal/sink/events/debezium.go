package events

import (
	"bytes"
	"strconv"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// debezium is the format of Debezium's MySQL connector, through Kafka Connect's JSON converter.
type debezium struct {
	Options
	spelling
}

// An envelope encodes one copy's rows.
type envelope struct {
	*object
	// key is nil if records have none.
	key                   *object
	keyOpen, keyClose     string
	valueOpen, valueClose string
	tombstones            bool
	source                source
	record                Record
}

// Table implements Format.
func (d *debezium) Table(c *change.Copy) (Encoder, error) { return d.envelope(c), nil }

func (d *debezium) envelope(c *change.Copy) *envelope {
	name := d.StreamName(c.Name)
	e := &envelope{object: d.wholeRow(c), source: newSource(d.Server, c.Name)}
	row := e.schema(name + ".Value")
	e.valueOpen, e.valueClose = structure(name+".Envelope", 2, row.field("before", true), row.field("after", true), sourceField, transactionField,
		plainFields("string op", "int64? ts_ms", "int64? ts_us", "int64? ts_ns")).wrapper(d.ValueSchemas)
	if d.Keyed && !c.Layout.Keyless() {
		e.key, e.tombstones = d.object(c, c.Layout.KeyPositions()), d.Tombstones
		e.keyOpen, e.keyClose = e.key.schema(name + ".Key").wrapper(d.KeySchemas)
	}
	return e
}

// Continues implements Format.
func (d *debezium) Continues(before, after *change.Layout) (keys, values bool) {
	keys, values = d.spelling.Continues(before, after)
	return !d.Keyed || keys && d.envelope(&change.Copy{Layout: before}).keyOpen == d.envelope(&change.Copy{Layout: after}).keyOpen, values
}

// Truncation implements Format.
func (d *debezium) Truncation(step *change.Step) []byte {
	c := step.Copy
	if c.Layout == nil {
		c.Layout = &change.Layout{}
	}
	e := d.envelope(&c)
	return e.appendRest(append([]byte(e.valueOpen), `{"before":null,"after":null`...), step.Origin.AppendPacked(nil, 0), 't')
}

var debeziumOps = [...]byte{change.Read: 'r', change.Insert: 'c', change.Update: 'u', change.Delete: 'd'}

// Encode implements Encoder.
func (e *envelope) Encode(b *change.Batch, row int, emit func(*Record) error) (err error) {
	r, op := &e.record, b.Ops[row]
	if e.key != nil {
		if r.Key, err = e.key.append(append(r.Key[:0], e.keyOpen...), b, row); err != nil {
			return err
		}
		r.Key = append(r.Key, e.keyClose...)
		r.Route = r.Key
	}
	before, after := beforeOf(b, row), row
	if op == change.Delete {
		before, after = row, -1
	}
	value := append(append(r.Value[:0], e.valueOpen...), `{"before":`...)
	if value, err = e.append(value, b, before); err != nil {
		return err
	}
	if value, err = e.appendAfter(append(value, `,"after":`...), b, before, after); err != nil {
		return err
	}
	value = e.appendRest(value, originOf(b, row), debeziumOps[op])
	r.Value = value
	if err = emit(r); err == nil && op == change.Delete && e.tombstones {
		r.Value = nil
		err, r.Value = emit(r), value
	}
	return err
}

// appendRest appends all that follows the after image.
func (e *envelope) appendRest(dst []byte, origin change.PackedOrigin, op byte) []byte {
	dst = e.source.append(append(dst, `,"source":`...), origin, op == 'r')
	dst = append(append(dst, `,"transaction":null,"op":"`...), op)
	return append(append(dst, e.source.handled...), e.valueClose...)
}

// A source spells the member of that name. All but the row's number is kept from one row of an event to the next.
type source struct {
	server, database, table string
	event                   []byte
	beforeRow, afterRow     []byte
	// handled closes an envelope, with the time at which the event was encoded.
	handled []byte
}

func newSource(server string, name change.TableName) source {
	return source{server: quote(server), database: quote(name.Database), table: quote(name.Table)}
}

func (s *source) append(dst []byte, origin change.PackedOrigin, snapshot bool) []byte {
	if !bytes.Equal(s.event, origin.Event()) {
		s.turnTo(origin, snapshot)
	}
	return append(strconv.AppendUint(append(dst, s.beforeRow...), origin.Row(), 10), s.afterRow...)
}

func (s *source) turnTo(origin change.PackedOrigin, snapshot bool) {
	s.event = append(s.event[:0], origin.Event()...)
	number := func(dst []byte, label string, n int64) []byte { return strconv.AppendInt(append(dst, label...), n, 10) }
	micros := origin.UnixMicro()

	b := append(append(s.beforeRow[:0], `{"version":"tailrace","connector":"mysql","name":`...), s.server...)
	b = strconv.AppendBool(append(number(b, `,"ts_ms":`, micros/1000), `,"snapshot":"`...), snapshot)
	b = append(append(b, `","db":`...), s.database...)
	b = number(number(b, `,"sequence":null,"ts_us":`, micros), `,"ts_ns":`, micros*1000)
	b = number(append(append(b, `,"table":`...), s.table...), `,"server_id":`, int64(origin.Server()))
	if b = append(b, `,"gtid":`...); len(origin.Transaction()) == 0 {
		b = append(b, "null"...)
	} else {
		b, _ = appendString(b, origin.Transaction())
	}
	b, _ = appendString(append(b, `,"file":`...), origin.Segment())
	s.beforeRow = append(number(b, `,"pos":`, int64(origin.Offset())), `,"row":`...)
	s.afterRow = append(appendUnlessZero(append(s.afterRow[:0], `,"thread":`...), origin.Session()), `,"query":null}`...)

	nanos := time.Now().UnixNano()
	s.handled = append(number(number(number(s.handled[:0], `","ts_ms":`, nanos/1e6), `,"ts_us":`, nanos/1e3), `,"ts_ns":`, nanos), '}')
}
