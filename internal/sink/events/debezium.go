package events

import (
	"bytes"
	"cmp"
	"strconv"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// debezium is the format of Debezium's MySQL and PostgreSQL connectors, through Kafka Connect's JSON converter.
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

// envelope takes the schemas of any further members.
func (d *debezium) envelope(c *change.Copy, further ...string) *envelope {
	name := d.StreamName(c.Name)
	e := &envelope{object: d.wholeRow(c), source: d.newSource(c.Name)}
	row := e.schema(name + ".Value")
	e.valueOpen, e.valueClose = structure(name+".Envelope", 2, row.field("before", true), row.field("after", true), sourceField(d.connector()), transactionField,
		plainFields(append([]string{"string op", "int64? ts_ms", "int64? ts_us", "int64? ts_ns"}, further...)...)).wrapper(d.ValueSchemas)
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

// Truncation implements Format. That of a member has an op of its own, since on t a consumer would empty the whole merged table.
func (d *debezium) Truncation(step *change.Step) []byte {
	c := step.Copy
	if c.Layout == nil {
		c.Layout = &change.Layout{}
	}
	e, op, member := d.envelope(&c), byte('t'), ""
	if c.Name.Member != "" {
		e, op, member = d.envelope(&c, "string member"), 'x', `,"member":`+quote(c.Name.Member)
	}
	return e.appendRest([]byte(e.valueOpen+`{"before":null,"after":null`+member), step.Origin.AppendPacked(nil, 0), op)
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
	connector string
	// These are quoted.
	server, database, schema, table string
	event                           []byte
	beforeRow, afterRow             []byte
	// handled closes an envelope, with the time at which the event was encoded.
	handled []byte
}

func (o Options) connector() string {
	if o.Database != "" {
		return postgresConnector
	}
	return mysqlConnector
}

func (o Options) newSource(name change.TableName) source {
	return source{connector: o.connector(), server: quote(o.Server), database: quote(cmp.Or(o.Database, name.Database)), schema: quote(name.Database), table: quote(name.Table)}
}

func (s *source) append(dst []byte, origin change.PackedOrigin, snapshot bool) []byte {
	if !bytes.Equal(s.event, origin.Event()) {
		s.turnTo(origin, snapshot)
	}
	if s.connector == postgresConnector {
		return append(dst, s.beforeRow...)
	}
	return append(strconv.AppendUint(append(dst, s.beforeRow...), origin.Row(), 10), s.afterRow...)
}

func (s *source) turnTo(origin change.PackedOrigin, snapshot bool) {
	s.event = append(s.event[:0], origin.Event()...)
	micros := origin.UnixMicro()
	b := append(append(s.beforeRow[:0], `{"version":"tailrace","connector":"`...), s.connector...)
	b = append(append(b, `","name":`...), s.server...)
	b = strconv.AppendBool(append(number(b, `,"ts_ms":`, micros/1000), `,"snapshot":"`...), snapshot)
	b = append(append(b, `","db":`...), s.database...)
	if s.connector == postgresConnector {
		s.placeInWAL(b, origin)
	} else {
		s.placeInBinlog(b, origin)
	}
	nanos := time.Now().UnixNano()
	s.handled = append(number(number(number(s.handled[:0], `","ts_ms":`, nanos/1e6), `,"ts_us":`, nanos/1e3), `,"ts_ns":`, nanos), '}')
}

func number(dst []byte, label string, n int64) []byte {
	return strconv.AppendInt(append(dst, label...), n, 10)
}

// placeInWAL takes an origin's segment for the end of the commit before it.
func (s *source) placeInWAL(b []byte, origin change.PackedOrigin) {
	if b = append(b, `,"sequence":"[`...); len(origin.Segment()) == 0 {
		b = append(b, "null"...)
	} else {
		b = append(append(append(b, `\"`...), origin.Segment()...), `\"`...)
	}
	b = number(number(number(b, `,\"`, int64(origin.Offset())), `\"]","ts_us":`, origin.UnixMicro()), `,"ts_ns":`, origin.UnixMicro()*1000)
	b = append(append(append(append(b, `,"schema":`...), s.schema...), `,"table":`...), s.table...)
	if b = append(append(b, `,"txId":`...), origin.Transaction()...); len(origin.Transaction()) == 0 {
		b = append(b, "null"...)
	}
	s.beforeRow = append(number(b, `,"lsn":`, int64(origin.Offset())), `,"xmin":null,"origin":null,"origin_lsn":null}`...)
}

func (s *source) placeInBinlog(b []byte, origin change.PackedOrigin) {
	b = number(number(b, `,"sequence":null,"ts_us":`, origin.UnixMicro()), `,"ts_ns":`, origin.UnixMicro()*1000)
	b = number(append(append(b, `,"table":`...), s.table...), `,"server_id":`, int64(origin.Server()))
	if b = append(b, `,"gtid":`...); len(origin.Transaction()) == 0 {
		b = append(b, "null"...)
	} else {
		b, _ = appendString(b, origin.Transaction())
	}
	b, _ = appendString(append(b, `,"file":`...), origin.Segment())
	s.beforeRow = append(number(b, `,"pos":`, int64(origin.Offset())), `,"row":`...)
	s.afterRow = append(appendUnlessZero(append(s.afterRow[:0], `,"thread":`...), origin.Session()), `,"query":null}`...)
}
