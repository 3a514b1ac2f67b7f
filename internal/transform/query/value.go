package query

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A value uses the field that its family needs. An exact number, times ten to its type's scale, is in n unless that is
// too small and it is in big. A date is in n as change.Civil.Pack has it, and a timestamp or time in microseconds.
// A float's bits are in n, and so is the length of a text.
//
// It has four words, the most that Go keeps in registers. With a slice for the text, expressions take four times as long.
type value struct {
	n     int64
	big   *big.Int
	first *byte
	null  bool
}

func textValue(text []byte) value { return value{n: int64(len(text)), first: unsafe.SliceData(text)} }
func floatValue(x float64) value  { return value{n: int64(math.Float64bits(x))} }
func (v value) f() float64        { return math.Float64frombits(uint64(v.n)) }

func (v value) text() []byte {
	if v.first == nil {
		return nil
	}
	return unsafe.Slice(v.first, v.n)
}

// textOrNull is NULL unless there is a text.
func textOrNull(text []byte, isText bool) value {
	if !isText {
		return null
	}
	return textValue(text)
}

var null = value{null: true}

func truth(b bool) value {
	if b {
		return value{n: 1}
	}
	return value{}
}

func count(n int) value { return value{n: int64(n)} }

func (v value) isTrue() bool { return !v.null && v.n != 0 }

// A frame is the state of one run through a batch.
type frame struct {
	columns []change.Vector
	row     int
	// text holds the texts that have been made for this row, and stack the arguments of the calls under way.
	text  []byte
	stack []value
	slots []value
	err   error
}

func (f *frame) run(n *node, row int) value {
	f.row, f.text, f.err = row, f.text[:0], nil
	return n.eval(f)
}

// fail notes the row's first error.
func (f *frame) fail(err error) value {
	if f.err == nil {
		f.err = err
	}
	return null
}

const maxTextBytes = 64 << 20

var errTooLong = fmt.Errorf("the texts that it makes take more than %d MiB", maxTextBytes>>20)

// made returns what has been appended to the frame's text, given the longer slice.
func (f *frame) made(text []byte) value {
	if len(text) > maxTextBytes {
		return f.fail(errTooLong)
	}
	v := textValue(text[len(f.text):])
	f.text = text
	return v
}

var errNotFinite = errors.New("a result is infinite or not a number")

func (f *frame) finite(x float64) value {
	if math.IsInf(x, 0) || math.IsNaN(x) {
		return f.fail(errNotFinite)
	}
	return floatValue(x)
}

// loader reads a column.
func loader(at int, t *change.Type) func(*frame) value {
	read := func(stored []byte) value { return value{n: change.Signed(stored)} }
	switch family := typeOf(t).family; {
	case family.isString():
		read = func(stored []byte) value { return textValue(stored) }
	case family == floats:
		read = func(stored []byte) value { return floatValue(t.Float(stored)) }
	case family == dates:
		read = func(stored []byte) value { return packed(change.UnpackDate(change.Uint(stored))) }
	case t.Kind == change.Decimal && t.Width() > 8:
		read = wideDecimal
	case t.Kind == change.Bit || t.Kind == change.Year || t.Kind == change.Int && t.Unsigned:
		read = func(stored []byte) value {
			if n := change.Uint(stored); n > math.MaxInt64 {
				return value{big: new(big.Int).SetUint64(n)}
			}
			return value{n: int64(change.Uint(stored))}
		}
	}
	return func(f *frame) value {
		if v := &f.columns[at]; !v.IsNull(f.row) {
			return read(v.Value(f.row))
		}
		return null
	}
}

func wideDecimal(stored []byte) value {
	low := change.Signed(stored[:8])
	if !slices.ContainsFunc(stored[8:], func(b byte) bool { return b != byte(low>>63) }) {
		return value{n: low}
	}
	n, _ := new(big.Int).SetString(string(change.AppendDecimal(nil, stored, 0)), 10) // it is all digits
	return value{big: n}
}

var errBeyondTimestamp = errors.New("a time is before 1970 or after 2106")

// storer appends values to a column. Each fits its type, as the node that made it has seen to.
func storer(t valueType) func(*frame, *change.Vector, value) {
	stored := t.stored()
	switch {
	case stored.Width() == 0:
		return func(_ *frame, to *change.Vector, v value) { to.Append(v.text()) }
	case stored.Kind == change.Float:
		return func(_ *frame, to *change.Vector, v value) { to.AppendUint(uint64(math.Float32bits(float32(v.f())))) }
	case stored.Kind == change.Double:
		return func(_ *frame, to *change.Vector, v value) { to.AppendUint(math.Float64bits(v.f())) }
	case stored.Kind == change.Date:
		return func(_ *frame, to *change.Vector, v value) { to.AppendUint(v.civil().PackDate()) }
	case stored.Kind == change.Timestamp:
		return func(f *frame, to *change.Vector, v value) {
			if v.n < 0 || v.n/1e6 > math.MaxUint32 {
				f.fail(errBeyondTimestamp)
				return
			}
			to.AppendUint(uint64(v.n))
		}
	case stored.Width() <= 8:
		return func(_ *frame, to *change.Vector, v value) { to.AppendUint(uint64(v.n)) }
	}
	return func(_ *frame, to *change.Vector, v value) {
		if v.big == nil {
			to.Data = change.Digits{uint64(v.n), uint64(v.n >> 63), uint64(v.n >> 63), uint64(v.n >> 63)}.Append(to.Data, false, to.Width)
		} else {
			to.Data, _ = change.ParseDecimal(to.Data, v.appendExact(nil, t.scale), &stored)
		}
		to.EndValue()
	}
}

func literalOf(t *token) (n *node, err error) {
	switch {
	case t.kind == stringToken:
		n = constant(textType, textValue([]byte(t.text)))
	case t.is("NULL"):
		return constant(valueType{}, null), nil
	case t.kind == wordToken:
		return constant(booleanType, truth(t.is("TRUE"))), nil
	case strings.ContainsAny(t.text, "eE"):
		f, err := strconv.ParseFloat(t.text, 64)
		if n = constant(doubleType, floatValue(f)); err != nil {
			return nil, fmt.Errorf("%s is too large for a DOUBLE", t)
		}
	default:
		n = exactLiteral(t.text)
	}
	n.literal = t
	return n, nil
}

// exactLiteral is given what numberSpelling matches.
func exactLiteral(text string) *node {
	v, scale, _ := parseExact([]byte(text))
	t := valueType{family: decimals, whole: max(1, len(strings.TrimLeft(string(v.appendExact(nil, 0)), "-"))-scale), scale: scale}
	if v.big == nil && !strings.ContainsAny(text, ".eE") {
		t.family, t.size = integers, map[bool]int64{true: 4, false: 8}[v.n == int64(int32(v.n))]
	}
	return constant(t, v)
}
