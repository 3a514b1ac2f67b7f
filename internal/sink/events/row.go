package events

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A codec spells one field's values as JSON.
type codec struct {
	// form is equal for two codecs that spell a value alike.
	form   string
	schema connect
	// append returns an adjustment beside a value that stands in for the true one.
	append func(dst, value []byte) ([]byte, error)
	// merges means that it may spell two values alike whatever they are.
	merges bool
}

// A spelling chooses each field's codec.
type spelling func(f *change.Field) codec

// An adjustment is the rule by which a value has been changed.
type adjustment string

func (a adjustment) Error() string { return string(a) }

func isAdjustment(err error) bool { return errors.As(err, new(adjustment)) }

const errUnreal = adjustment("a zero or impossible date becomes null, or 1970-01-01 where the column takes no NULL")

var (
	errNotUnicode = errors.New("its text is not Unicode, which JSON must be; correct the value, or make the column binary")
	errNotBoolean = errors.New("a value is neither 0 nor 1, which a boolean must be; set int_type_narrowing = false, and run tailrace resync for the table")
	errNotFinite  = errors.New("a value holds a number that is not finite, which JSON can't spell; correct it")
)

func exact(form string, schema connect, spell func(dst, value []byte) []byte) codec {
	return codec{form: form, schema: schema, append: func(dst, value []byte) ([]byte, error) { return spell(dst, value), nil }}
}

func textCodec(schema connect) codec {
	return codec{form: "text", schema: schema, append: func(dst, value []byte) ([]byte, error) {
		if dst, ok := appendString(dst, value); ok {
			return dst, nil
		}
		return dst, errNotUnicode
	}}
}

var booleanCodec = codec{form: "boolean", schema: connect{kind: "boolean"}, append: func(dst, value []byte) ([]byte, error) {
	if change.Uint(value) > 1 {
		return dst, errNotBoolean
	}
	return strconv.AppendBool(dst, change.Uint(value) == 1), nil
}}

func isBoolean(f *change.Field) bool {
	return f.Boolean || f.Type.Kind == change.Bit && f.Type.Size == 1
}

func floatCodec(t *change.Type) codec {
	return exact(t.Kind.String(), connect{kind: t.Kind.String()}, func(dst, value []byte) []byte { return appendFloat(dst, t.Float(value), 8*len(value)) })
}

// bitsCodec spells the bytes of a BIT, lowest first.
func bitsCodec(t *change.Type) codec {
	size := (t.Size + 7) / 8
	return exact(fmt.Sprint("bits ", size), logical("bytes", "io.debezium.data.Bits", "length", fmt.Sprint(t.Size)),
		func(dst, value []byte) []byte { return appendBytes(dst, value[:size]) })
}

var vectorCodec = codec{form: "vector", append: func(dst, value []byte) (_ []byte, err error) {
	dst = append(dst, '[')
	for at := 0; at+4 <= len(value) && err == nil; at += 4 {
		if at > 0 {
			dst = append(dst, ',')
		}
		dst, err = appendFinite(dst, float64(math.Float32frombits(uint32(change.Uint(value[at:at+4])))), 32)
	}
	return append(dst, ']'), err
}, schema: connect{kind: "array", inner: `"items":{"type":"float","optional":false}`, name: "io.debezium.data.FloatVector", version: 1}}

func appendFinite(dst []byte, f float64, bits int) ([]byte, error) {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return dst, errNotFinite
	}
	return appendFloat(dst, f, bits), nil
}

// dateCodec spells the moments of a Date, DateTime or Timestamp, in microseconds since 1970.
func dateCodec(f *change.Field, form string, schema connect, spell func(dst []byte, micros int64) []byte) codec {
	kind, nullable := f.Type.Kind, f.Nullable
	return codec{form: fmt.Sprint(form, nullable), schema: schema, append: func(dst, value []byte) ([]byte, error) {
		switch micros, isReal := momentOf(kind, value); {
		case isReal:
			return spell(dst, micros), nil
		case nullable:
			return append(dst, "null"...), errUnreal
		default:
			return spell(dst, 0), errUnreal
		}
	}}
}

func momentOf(kind change.Kind, value []byte) (micros int64, isReal bool) {
	c := change.Unpack(change.Uint(value))
	switch kind {
	case change.Timestamp:
		return change.Signed(value), change.Signed(value) != 0
	case change.Date:
		c = change.UnpackDate(change.Uint(value))
	default:
	}
	if !c.IsReal() {
		return 0, false
	}
	return c.UnixMicro(), true
}

// Continues implements Format, but for the schemas that keys may carry.
func (s spelling) Continues(before, after *change.Layout) (keys, values bool) {
	alike := func(was, is *change.Field) bool { return s(was).form == s(is).form }
	return shared(before, after, func(was, is *change.Field) bool { return !after.InKey(is.ID) || was.Name == is.Name && alike(was, is) }),
		shared(before, after, alike)
}

// LossyKey implements Format.
func (s spelling) LossyKey(layout *change.Layout, b *change.Batch) int {
	for _, at := range layout.KeyPositions() {
		kind := layout.Fields[at].Type.Kind
		if s(&layout.Fields[at]).merges {
			return at
		}
		for row := 0; (kind == change.Date || kind == change.DateTime) && row < b.Len(); row++ {
			if _, isReal := momentOf(kind, b.Columns[at].Value(row)); !isReal {
				return at
			}
		}
	}
	return -1
}

// An object spells some fields of a row.
type object struct {
	table   change.TableName
	members []member
}

type member struct {
	codec
	field *change.Field
	at    int
	// label is what goes between the last value and this one.
	label    string
	adjusted int
	rule     error
	// from and to are where the last row's label and value were appended.
	from, to int
}

func (s spelling) object(c *change.Copy, positions []int) *object {
	o, separator := &object{table: c.Name}, ""
	for _, at := range positions {
		f := &c.Layout.Fields[at]
		o.members, separator = append(o.members, member{codec: s(f), field: f, at: at, label: separator + quote(f.Name) + ":"}), ","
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
		return append(dst, "null"...), nil
	}
	dst = append(dst, '{')
	for i := range o.members {
		m := &o.members[i]
		v := &b.Columns[m.at]
		isNull, value := v.IsNull(row), v.Value(row)
		if before >= 0 && m.adjusted == 0 && isNull == v.IsNull(before) && bytes.Equal(value, v.Value(before)) {
			dst = append(dst, dst[m.from:m.to]...)
			continue
		}
		m.from = len(dst)
		if dst = append(dst, m.label...); isNull {
			dst = append(dst, "null"...)
		} else if dst, err = m.append(dst, value); err != nil {
			if !isAdjustment(err) {
				return dst, fmt.Errorf("column %s: %w", m.field.Name, err)
			}
			m.adjusted, m.rule = m.adjusted+1, err
		}
		m.to = len(dst)
	}
	return append(dst, '}'), nil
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

func (o *object) schema(name string) connect {
	var fields []string
	for m := range slices.Values(o.members) {
		// Debezium gives these a default, and a key's partition goes by the bytes of its schema too.
		if t := &m.field.Type; t.Shape == change.Serial && t.Kind == change.Int {
			m.schema.extra += `,"default":0`
		} else if t.Shape == change.Serial {
			m.schema = m.schema.with("default", "00000000-0000-0000-0000-000000000000")
		}
		fields = append(fields, m.schema.field(m.field.Name, m.field.Nullable))
	}
	return structure(name, 0, fields...)
}
