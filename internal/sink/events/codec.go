package events

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A codec spells one field's values.
type codec struct {
	// form is equal for two codecs that spell a value alike.
	form   string
	schema connect
	// append spells JSON. It returns an adjustment beside a value that stands in for the true one.
	append func(dst, value []byte) ([]byte, error)
	// binary, if set, is a quick way to what inAvro gives.
	binary func(dst, value []byte) ([]byte, error)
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

// errNull is errUnreal where null stands in.
var errNull = fmt.Errorf("%w", errUnreal)

var (
	errNotUnicode = errors.New("its text is not Unicode, which a record's must be; correct the value, or make the column binary")
	errNotBoolean = errors.New("a value is neither 0 nor 1, which a boolean must be; set int_type_narrowing = false, and run tailrace resync for the table")
	errNotFinite  = errors.New("a value holds a number that is not finite, which JSON can't spell; correct it")
)

func exact(form string, schema connect, spell func(dst, value []byte) []byte) codec {
	return codec{form: form, schema: schema, append: func(dst, value []byte) ([]byte, error) { return spell(dst, value), nil }}
}

// The functions that these two take return errNull for null.

func integerCodec(form string, schema connect, of func(value []byte) (int64, error)) codec {
	return codec{form: form, schema: schema, append: func(dst, value []byte) ([]byte, error) {
		n, err := of(value)
		if errors.Is(err, errNull) {
			return append(dst, "null"...), err
		}
		return strconv.AppendInt(dst, n, 10), err
	}, binary: func(dst, value []byte) ([]byte, error) {
		n, err := of(value)
		if errors.Is(err, errNull) {
			return dst, err
		}
		return binary.AppendVarint(dst, n), err
	}}
}

// stringCodec is for a text that JSON needn't escape.
func stringCodec(form string, schema connect, spell func(dst, value []byte) ([]byte, error)) codec {
	var text []byte
	return codec{form: form, schema: schema, append: func(dst, value []byte) ([]byte, error) {
		quoted, err := spell(append(dst, '"'), value)
		if errors.Is(err, errNull) {
			return append(dst, "null"...), err
		}
		return append(quoted, '"'), err
	}, binary: func(dst, value []byte) (_ []byte, err error) {
		if text, err = spell(text[:0], value); errors.Is(err, errNull) {
			return dst, err
		}
		return appendSized(dst, text), err
	}}
}

func bytesCodec(form string, schema connect, of func(value []byte) []byte) codec {
	return codec{form: form, schema: schema, append: func(dst, value []byte) ([]byte, error) { return appendBytes(dst, of(value)), nil },
		binary: func(dst, value []byte) ([]byte, error) { return appendSized(dst, of(value)), nil }}
}

// realCodec is for the kinds float and double.
func realCodec(kind string, of func(value []byte) float64) codec {
	bits := map[string]int{"float": 32, "double": 64}[kind]
	return codec{form: kind, schema: connect{kind: kind}, append: func(dst, value []byte) ([]byte, error) { return appendFloat(dst, of(value), bits), nil },
		binary: func(dst, value []byte) ([]byte, error) { return appendIEEE(dst, of(value), bits), nil }}
}

const textForm, wholeForm = "text", "int"

func textCodec(schema connect) codec {
	return codec{form: textForm, schema: schema, append: func(dst, value []byte) ([]byte, error) {
		if dst, ok := appendString(dst, value); ok {
			return dst, nil
		}
		return dst, errNotUnicode
	}, binary: func(dst, value []byte) ([]byte, error) {
		if !utf8.Valid(value) {
			return dst, errNotUnicode
		}
		return appendSized(dst, value), nil
	}}
}

var booleanCodec = codec{form: "boolean", schema: connect{kind: "boolean"}, append: func(dst, value []byte) ([]byte, error) {
	if change.Uint(value) > 1 {
		return dst, errNotBoolean
	}
	return strconv.AppendBool(dst, change.Uint(value) == 1), nil
}, binary: func(dst, value []byte) ([]byte, error) {
	if change.Uint(value) > 1 {
		return dst, errNotBoolean
	}
	return append(dst, value[0]), nil
}}

func isBoolean(f *change.Field) bool {
	return f.Boolean || f.Type.Kind == change.Bit && f.Type.Size == 1
}

func floatCodec(t *change.Type) codec { return realCodec(t.Kind.String(), t.Float) }

// bitsCodec spells the bytes of a BIT, lowest first.
func bitsCodec(t *change.Type) codec {
	size := (t.Size + 7) / 8
	return bytesCodec(fmt.Sprint("bits ", size), logical("bytes", "io.debezium.data.Bits", "length", fmt.Sprint(t.Size)), func(value []byte) []byte { return value[:size] })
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

func momentOf(kind change.Kind, value []byte) (micros int64, isReal bool) {
	c := change.Unpack(change.Uint(value))
	switch kind {
	case change.Timestamp:
		return change.Signed(value), change.Signed(value) != 0
	case change.Time:
		return change.Signed(value), true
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
