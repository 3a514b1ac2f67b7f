package events

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// An object spells some fields of a row.
type object struct {
	table   change.TableName
	members []member
	// open and close go around a row, and null stands for none.
	open, close, null string
}

type member struct {
	codec
	field *change.Field
	at    int
	name  string
	// label is what goes between the last value and this one, and null takes the place of both.
	label, null string
	adjusted    int
	rule        error
	// from and to are where the last row's label and value were appended.
	from, to int
}

func (s spelling) object(c *change.Copy, positions []int) *object {
	o := &object{table: c.Name, open: "{", close: "}", null: "null"}
	for i, at := range positions {
		f := &c.Layout.Fields[at]
		o.members = append(o.members, member{codec: s(f), field: f, at: at})
		m := &o.members[i]
		m.call(f.Name, i)
		m.describe(c.Layout.Concealed[f.ColumnID])
	}
	return o
}

func (m *member) call(name string, place int) {
	m.name, m.label = name, ","[:min(place, 1)]+quote(name)+":"
	m.null = m.label + "null"
}

// describe adds to the schema what Debezium says of the column.
func (m *member) describe(concealed string) {
	if length, is := strings.CutPrefix(concealed, change.Cut+":"); is {
		m.schema = m.schema.withParameter("truncateLength", length)
	} else if strings.HasPrefix(concealed, change.Stars) || strings.HasPrefix(concealed, change.Salted) {
		m.schema = m.schema.withParameter("masked", "true")
	}
	// Debezium gives these a default, and a key's partition goes by the bytes of its schema too.
	if t := &m.field.Type; t.Shape == change.Serial && t.Kind == change.Int {
		m.schema.extra += `,"default":0`
	} else if t.Shape == change.Serial {
		m.schema = m.schema.with("default", "00000000-0000-0000-0000-000000000000")
	}
}

// inRecords gives an object the names and the encoding that the options ask for.
func (d *debezium) inRecords(o *object) *object {
	for i := range o.members {
		m := &o.members[i]
		if m.call(d.FieldName(m.field.Name), i); !d.IsAvro() {
			continue
		}
		// With its default, a reader takes the records from before a column was added. A nullable one has null, or NULL would read as the default.
		if initial, err := d.initialValue(m.field); err == nil && !m.field.Nullable && string(initial) != "null" && m.schema.kind != "struct" && m.field.Type.Shape != change.Serial {
			m.schema.extra += `,"default":` + string(initial)
		}
		m.label, m.null = parseSchema(m.schema.field(m.name, m.field.Nullable)).branches()
		m.append = m.inAvro()
	}
	if d.IsAvro() {
		o.open, o.close = "", ""
	}
	return o
}

func (s spelling) wholeRow(c *change.Copy) *object {
	positions := make([]int, len(c.Layout.Fields))
	for i := range positions {
		positions[i] = i
	}
	return s.object(c, positions)
}

// append spells a row, or null for a negative one.
func (o *object) append(dst []byte, b *change.Batch, row int) ([]byte, error) {
	return o.appendAfter(dst, b, -1, row)
}

// appendAfter is append where dst holds the spelling of the row before, unless that is negative.
// An update leaves most values alone, and those are copied.
func (o *object) appendAfter(dst []byte, b *change.Batch, before, row int) (_ []byte, err error) {
	if row < 0 {
		return append(dst, o.null...), nil
	}
	dst = append(dst, o.open...)
	for i := range o.members {
		m := &o.members[i]
		v := &b.Columns[m.at]
		isNull, value := v.IsNull(row), v.Value(row)
		if before >= 0 && m.adjusted == 0 && isNull == v.IsNull(before) && bytes.Equal(value, v.Value(before)) {
			dst = append(dst, dst[m.from:m.to]...)
			continue
		}
		if m.from = len(dst); isNull {
			dst = append(dst, m.null...)
		} else if dst, err = m.append(append(dst, m.label...), value); err != nil {
			if !isAdjustment(err) {
				return dst, fmt.Errorf("column %s: %w", m.field.Name, err)
			} else if len(dst) == m.from+len(m.label) {
				dst = append(dst[:m.from], m.null...)
			}
			m.adjusted, m.rule = m.adjusted+1, err
		}
		m.to = len(dst)
	}
	return append(dst, o.close...), nil
}

// same reports whether two rows have the same values in the object's fields.
func (o *object) same(b *change.Batch, row, other int) bool {
	return !slices.ContainsFunc(o.members, func(m member) bool {
		v := &b.Columns[m.at]
		return v.IsNull(row) != v.IsNull(other) || !bytes.Equal(v.Value(row), v.Value(other))
	})
}

// Report implements Encoder.
func (o *object) Report(adjust change.AdjustFunc) {
	for i := range o.members {
		if m := &o.members[i]; m.adjusted > 0 {
			adjust(o.table, m.field.Name, m.rule.Error(), m.adjusted)
			m.adjusted = 0
		}
	}
}

// Schemas implements Encoder, for a format that has none.
func (*object) Schemas() (key, value *Schema) { return nil, nil }

func (o *object) schema(name string, further ...string) connect {
	var fields []string
	for i := range o.members {
		fields = append(fields, o.members[i].schema.field(o.members[i].name, o.members[i].field.Nullable))
	}
	return structure(name, 0, append(fields, further...)...)
}
