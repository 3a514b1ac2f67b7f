package events

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// debezium is the format of Debezium's MySQL and PostgreSQL connectors, through Kafka Connect's JSON converter or its Avro one.
type debezium struct {
	Options
	spelling
	transaction *Transaction
	// notices holds the frames of the events that are no table's, by the names of their schemas.
	notices map[string]*frame
}

// An envelope encodes one copy's rows.
type envelope struct {
	*object
	options *Options
	// key is nil if records have none. isOwnKey means that it is the table's.
	key                  *object
	isOwnKey             bool
	keyFrame, valueFrame frame

	source      *source
	op, member  *cell
	transaction *Transaction
	collection  string
	// flat is nil unless records are.
	flat *flattener
	// marks go between the envelope's members.
	marks  struct{ before, after, source, end string }
	record Record
}

// Table implements Format.
func (d *debezium) Table(c *change.Copy) (Encoder, error) {
	return d.envelope(c, d.IsAvro() && c.Name.Member != "")
}

// envelope may have room for the name of a merged table's member.
func (d *debezium) envelope(c *change.Copy, namesMember bool) (_ *envelope, err error) {
	name, isRouted := d.Router.Apply(d.StreamName(c.Name))
	name = d.schemaName(name)
	e := &envelope{object: d.inRecords(d.wholeRow(c)), options: &d.Options, source: d.newSource(c.Name), transaction: d.transaction,
		op: d.cell(parseSchema(opField)), collection: c.Name.Whole().String()}
	if !d.IsAvro() {
		e.marks.before, e.marks.after, e.marks.source, e.marks.end = `{"before":`, `,"after":`, `,"source":`, "}"
	}
	row := e.schema(name + ".Value")
	fields := []string{row.field("before", true), row.field("after", true), sourceField(d.connector()), transactionField, opField, handledFields}
	if namesMember {
		fields = append(fields, plainFields("string? member"))
		e.member = d.cell(parseSchema(fields[len(fields)-1]))
		e.member.isNull = true
	}
	value := structure(name+".Envelope", 2, fields...)
	if d.Flat != nil {
		if value, err = e.flatten(name + ".Value"); err != nil {
			return nil, err
		}
	} else if d.IsAvro() {
		e.open, e.null = secondBranch, firstBranch
	}
	e.valueFrame = d.frame(value, d.ValueSchemas)
	if err := d.addKey(e, c, name, isRouted); err != nil {
		return nil, err
	}
	e.record.KeySchema, e.record.ValueSchema = e.keyFrame.avro, e.valueFrame.avro
	return e, e.checkNames()
}

func (d *debezium) addKey(e *envelope, c *change.Copy, name string, isRouted bool) error {
	positions, err := d.KeyOf(c)
	if !d.Keyed || len(positions) == 0 {
		return err
	}
	e.key, e.isOwnKey = d.inRecords(d.object(c, positions)), slices.Equal(positions, c.Layout.KeyPositions())
	var further []string
	if isRouted && d.Router.KeyField != "" {
		further = append(further, plainFields("string "+d.Router.KeyField))
		table, _ := d.Router.KeyRoute.Apply(d.StreamName(c.Name))
		identifier := d.cell(parseSchema(further[0]))
		identifier.setText([]byte(table))
		e.key.close = string(identifier.append(nil)) + e.key.close
	}
	e.keyFrame = d.frame(e.key.schema(name+".Key", further...), d.KeySchemas)
	return nil
}

// KeyOf returns the positions of the fields in a record's key.
func (o Options) KeyOf(c *change.Copy) (positions []int, _ error) {
	var columns []*regexp.Regexp
	for _, k := range o.KeyColumns {
		if k.Table.MatchString(c.Name.Whole().String()) {
			columns = append(columns, k.Columns...)
		}
	}
	if columns == nil || len(c.Layout.Fields) == 0 {
		return c.Layout.KeyPositions(), nil
	}
	return matching(c.Layout, columns)
}

func matching(layout *change.Layout, columns []*regexp.Regexp) (positions []int, err error) {
	for _, pattern := range columns {
		if !slices.ContainsFunc(layout.Fields, func(f change.Field) bool { return pattern.MatchString(f.Name) }) {
			err = fmt.Errorf("it has no column that matches %s of sink.message.key.columns; correct that", pattern)
		}
		for at, f := range layout.Fields {
			if pattern.MatchString(f.Name) && !slices.Contains(positions, at) {
				positions = append(positions, at)
			}
		}
	}
	return positions, err
}

func (e *envelope) checkNames() error {
	for i, m := range e.members {
		if at := slices.IndexFunc(e.members[:i], func(other member) bool { return e.options.FieldNames != "" && other.name == m.name }); at >= 0 {
			return fmt.Errorf("its columns %q and %q would both be called %s; set sink.field.name.adjustment.mode = avro_unicode, or rename one",
				e.members[at].field.Name, m.field.Name, m.name)
		}
	}
	for _, tree := range []*node{e.valueFrame.tree, e.keyFrame.tree} {
		if tree != nil {
			if err := tree.checkNames(); err != nil {
				return err
			}
		}
	}
	return nil
}

// Continues implements Format.
func (d *debezium) Continues(before, after *change.Layout) (keys, values bool) {
	keys, values = d.spelling.Continues(before, after)
	// A layout doesn't say whose it is, so the keys of all tables are tried on it.
	for _, k := range append([]change.KeyColumns{{}}, d.KeyColumns...) {
		keys = keys && d.keySpelling(before, k.Columns) == d.keySpelling(after, k.Columns)
	}
	return !d.Keyed || keys, values
}

// keySpelling is equal for two layouts that give a row the same key: of the columns that match, or for nil the table's own.
func (d *debezium) keySpelling(layout *change.Layout, columns []*regexp.Regexp) (text string) {
	positions := layout.KeyPositions()
	if columns != nil {
		positions, _ = matching(layout, columns)
	}
	key := d.inRecords(d.object(&change.Copy{Layout: layout}, positions))
	for _, m := range key.members {
		text += m.name + " " + m.form
	}
	if d.KeySchemas || d.IsAvro() {
		text += key.schema("").text()
	}
	return text
}

// Schemas implements Encoder.
func (e *envelope) Schemas() (key, value *Schema) { return e.keyFrame.avro, e.valueFrame.avro }

// Truncation implements Format. That of a member has an op of its own, since on t a consumer would empty the whole merged table.
// Its key is for a topic that takes no record without one, and is no row's.
func (d *debezium) Truncation(step *change.Step) (*Record, error) {
	c := step.Copy
	if !d.Truncates() {
		return nil, nil
	} else if c.Layout == nil {
		c.Layout = &change.Layout{}
	}
	e, err := d.envelope(&c, c.Name.Member != "")
	if err != nil {
		return nil, err
	}
	op := byte('t')
	if e.member != nil {
		op = 'x'
		e.member.setText([]byte(c.Name.Member))
	}
	key := d.frame(connect{kind: "string"}, true)
	e.turnTo(step.Origin.AppendPacked(nil, 0), op)
	r := &Record{Key: key.around(fmt.Sprintf(`"truncate %x"`, c.Name.String()+c.Name.Member)), KeySchema: key.avro, ValueSchema: e.valueFrame.avro}
	r.Value, err = e.appendEnvelope(nil, nil, -1, -1)
	return r, err
}

// Truncates reports whether events tell of a copy that is emptied.
func (o Options) Truncates() bool { return o.Flat == nil && !strings.Contains(o.Skipped, "t") }

var debeziumOps = [...]byte{change.Read: 'r', change.Insert: 'c', change.Update: 'u', change.Delete: 'd'}

// Encode implements Encoder. Under a key that is not the table's, what changes that key is a delete and an insert, and any other change an update.
func (e *envelope) Encode(b *change.Batch, row int, emit func(*Record) error) error {
	op, before := b.Ops[row], beforeOf(b, row)
	switch hasOtherKey := e.key != nil && !e.isOwnKey; {
	case hasOtherKey && e.moves(b, row):
		return nil
	case hasOtherKey && e.moves(b, row-1):
		return e.encode(b, row-1, row, 'u', emit)
	case hasOtherKey && before >= 0 && !e.key.same(b, before, row):
		if err := e.encode(b, before, -1, 'd', emit); err != nil {
			return err
		}
		return e.encode(b, -1, row, 'c', emit)
	case op == change.Delete:
		return e.encode(b, row, -1, 'd', emit)
	default:
		return e.encode(b, before, row, debeziumOps[op], emit)
	}
}

// moves reports whether a row and the next are the halves of one update, which leaves the record's key alone.
func (e *envelope) moves(b *change.Batch, row int) bool {
	return row >= 0 && row+1 < b.Len() && b.Ops[row] == change.Delete && b.Ops[row+1] == change.Insert &&
		bytes.Equal(originOf(b, row), originOf(b, row+1)) && e.key.same(b, row, row+1)
}

// encode is given -1 for an image that the event lacks.
func (e *envelope) encode(b *change.Batch, before, after int, op byte, emit func(*Record) error) (err error) {
	if strings.IndexByte(e.options.Skipped, op) >= 0 {
		return nil
	}
	r, row := &e.record, max(before, after)
	if e.key != nil {
		if r.Key, err = e.key.append(append(r.Key[:0], e.keyFrame.open...), b, row); err != nil {
			return err
		}
		r.Key = append(r.Key, e.keyFrame.close...)
		r.Route = r.Key
	}
	e.turnTo(originOf(b, row), op)
	if e.flat != nil {
		return e.encodeFlat(b, row, op == 'd', emit)
	}
	if r.Value, err = e.appendEnvelope(r.Value[:0], b, before, after); err == nil {
		err = emit(r)
	}
	if err == nil && op == 'd' && e.options.Tombstones {
		err = e.emitTombstone(emit)
	}
	return err
}

func (e *envelope) emitTombstone(emit func(*Record) error) error {
	if e.key == nil {
		return nil
	}
	value := e.record.Value
	defer func() { e.record.Value = value }()
	e.record.Value = nil
	return emit(&e.record)
}

func (e *envelope) turnTo(origin change.PackedOrigin, op byte) {
	e.op.text = append(e.op.text[:0], op)
	e.source.turnTo(origin, op == 'r')
	e.transaction.count(e.collection, origin, op)
}

func (e *envelope) appendEnvelope(dst []byte, b *change.Batch, before, after int) (_ []byte, err error) {
	if dst, err = e.append(append(append(dst, e.valueFrame.open...), e.marks.before...), b, before); err != nil {
		return dst, err
	}
	if dst, err = e.appendAfter(append(dst, e.marks.after...), b, before, after); err != nil {
		return dst, err
	}
	dst = e.transaction.appendBlock(e.source.append(append(dst, e.marks.source...)))
	if dst = append(e.op.append(dst), e.source.handledText...); e.member != nil {
		dst = e.member.append(dst)
	}
	return append(append(dst, e.marks.end...), e.valueFrame.close...), nil
}
