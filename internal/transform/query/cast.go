package query

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// castTo is CAST, or with forgiving TRY_CAST, which gives NULL where the conversion itself fails.
func castTo(t change.Type, forgiving bool) function {
	return function{"?", func(c *call) *node {
		to := typeOf(&t)
		switch {
		case t.Unsigned:
			return c.refuse("%s has no unsigned types; use BIGINT or DECIMAL(20,0)", c.name)
		case t.Boolean:
			to = booleanType
		case t.Kind == change.Text && !t.Large:
			to.size = t.Size
		}
		if !forgiving {
			return c.convert(c.args[0], to)
		}
		return c.sharing(c.args[0], func(from *node) *node { return orElse(c.convert(from, to), null) })
	}}
}

// orElse gives a value in the place of a node's own failure.
func orElse(n *node, otherwise value) *node {
	return &node{valueType: n.valueType, eval: func(f *frame) value {
		earlier := f.err
		v := n.eval(f)
		if earlier == nil && f.err != nil {
			v, f.err = otherwise, nil
		}
		return v
	}}
}

// convert is CAST as SeaTunnel means it, except that what doesn't fit is an error.
func (c *call) convert(n *node, to valueType) *node {
	if n.family == instants && to.family != instants {
		n = c.wallClock(n)
	}
	var apply func(*frame, value) value
	switch from := n.valueType; {
	case from.family == nulls:
		return constant(to, null)
	case from == to, from.family == floats && to == doubleType, from.family.isString() && (to.family == binaries || from.family == texts && to == textType):
		return &node{valueType: to, eval: n.eval}
	case to.family == texts:
		apply = toText(from, to)
	case to.family == booleans:
		apply = toBoolean(from)
	case to.family.isExact():
		apply = toExact(from, to)
	case to.family == floats:
		apply = toFloat(from, to)
	case to.family >= dates:
		apply = toTime(from, to, c.zone)
	}
	if apply == nil {
		return c.refuse("%s can't turn %s into %s", c.name, n.family, to.family)
	}
	converted := unary(to, n, apply)
	if once := (&frame{}); n.literal != nil {
		if v := converted.eval(once); once.err == nil {
			return constant(to, v)
		}
	}
	return converted
}

func misspelt(to valueType) error { return fmt.Errorf("a value can't be read as %s", to.family) }

// toText prints as Java does.
func toText(from, to valueType) func(*frame, value) value {
	tooLong := fmt.Errorf("a text is longer than %d characters", to.size)
	return func(f *frame, v value) value {
		switch from.family {
		case booleans:
			v = f.made(strconv.AppendBool(f.text, v.isTrue()))
		case integers, decimals:
			v = f.made(v.appendExact(f.text, from.scale))
		case floats:
			v = f.made(appendFloat(f.text, v.f(), from.size))
		case dates:
			v = f.made(v.civil().AppendDate(f.text))
		case dateTimes:
			c := v.civil()
			v = f.made(appendClock(append(c.AppendDate(f.text), 'T'), microsOfDay(c)))
		case times:
			v = f.made(appendClock(f.text, v.n))
		default:
			if from.family == binaries && !utf8.Valid(v.text()) {
				return f.fail(errors.New("bytes are not UTF-8, so they can't be text"))
			}
		}
		if to.size > 0 && int64(utf8.RuneCount(v.text())) > to.size {
			return f.fail(tooLong)
		}
		return v
	}
}

// appendClock leaves out seconds and groups of three digits that are zero.
func appendClock(dst []byte, micros int64) []byte {
	dst = change.AppendTime(dst, micros, 6)
	for _, suffix := range []string{"000", ".000", ":00"} {
		var trimmed bool
		if dst, trimmed = bytes.CutSuffix(dst, []byte(suffix)); !trimmed {
			break
		}
	}
	return dst
}

func appendFloat(dst []byte, x float64, size int64) []byte {
	var exponent []byte
	digits := strconv.AppendFloat(nil, x, 'f', -1, 8*int(size))
	if abs := math.Abs(x); math.IsNaN(x) || math.IsInf(x, 0) {
		return append(dst, map[string]string{"NaN": "NaN", "+Inf": "Infinity", "-Inf": "-Infinity"}[string(digits)]...)
	} else if abs >= 1e7 || abs < 1e-3 && abs > 0 {
		digits, exponent, _ = bytes.Cut(strconv.AppendFloat(nil, x, 'e', -1, 8*int(size)), []byte("e"))
	}
	if dst = append(dst, digits...); !slices.Contains(digits, '.') {
		dst = append(dst, ".0"...)
	}
	if power, err := strconv.Atoi(string(exponent)); err == nil {
		dst = strconv.AppendInt(append(dst, 'E'), int64(power), 10)
	}
	return dst
}

func toBoolean(from valueType) func(*frame, value) value {
	if !from.family.isNumber() && from.family != texts {
		return nil
	}
	spell, failure := toText(from, textType), errors.New("a value is none of 0, 1, true and false, so it can't be a BOOLEAN")
	return func(f *frame, v value) value {
		text := spell(f, v).text()
		if whole, fraction, _ := bytes.Cut(text, []byte(".")); len(bytes.Trim(fraction, "0")) == 0 {
			text = whole
		}
		isTrue := string(text) == "1" || bytes.EqualFold(text, []byte("true"))
		if !isTrue && string(text) != "0" && !bytes.EqualFold(text, []byte("false")) {
			return f.fail(failure)
		}
		return truth(isTrue)
	}
}

func toExact(from, to valueType) func(*frame, value) value {
	mode, fit, failure := ceiling, fitter(to), misspelt(to)
	if to.family == integers {
		mode = down
	} else if from.family == floats {
		mode = halfUp
	}
	if from.family.isExact() {
		return func(f *frame, v value) value { return fit(f, mode.rescale(v, to.scale-from.scale)) }
	} else if from.family != floats && from.family != texts {
		return nil
	}
	return func(f *frame, v value) value {
		var scale int
		var ok bool
		if from.family == floats {
			v, scale, ok = exactOf(v.f(), from.size)
		} else if v, scale, ok = parseExact(v.text()); to.family == integers && scale > 0 {
			ok = false
		}
		if !ok {
			return f.fail(failure)
		}
		return fit(f, mode.rescale(v, to.scale-scale))
	}
}

func toFloat(from, to valueType) func(*frame, value) value {
	if !from.family.isNumber() && from.family != texts {
		return nil
	}
	failure := misspelt(to)
	return func(f *frame, v value) value {
		x := v.f()
		if from.family == texts {
			text := bytes.TrimSpace(v.text())
			if !numberSpelling.Match(text) {
				return f.fail(failure)
			}
			x, _ = strconv.ParseFloat(string(text), 8*int(to.size)) // one that is too large is infinite
		} else if from.family != floats {
			x = v.float(from.scale)
		}
		if to.size == 4 {
			x = float64(float32(x))
		}
		return f.finite(x)
	}
}

// toTime reads an integer as milliseconds since 1970, as yyyyMMdd or as HHmmss. It cuts off what the type has no room for.
func toTime(from, to valueType, zone *time.Location) func(*frame, value) value {
	var read func(*frame, value) value
	switch failure := misspelt(to); {
	case from.family == texts:
		read = func(f *frame, v value) value {
			if v, ok := parseTime(v.text(), to.family); ok && (to.family == times || v.civil().IsReal()) {
				return v
			}
			return f.fail(failure)
		}
	case from.family == integers && to.family == dateTimes:
		read = func(f *frame, v value) value { return f.moment(time.UnixMilli(v.n).In(zone)) }
	case from.family == integers:
		format := map[family]string{dates: "%04d-%02d-%02d", times: "%02d:%02d:%02d"}[to.family]
		ofText := toTime(textType, to, zone)
		return func(f *frame, v value) value {
			return ofText(f, f.made(fmt.Appendf(f.text, format, v.n/10000, v.n/100%100, v.n%100)))
		}
	case from.family == dateTimes && to.family == times:
		read = func(_ *frame, v value) value { return value{n: microsOfDay(v.civil())} }
	case from.family.hasDate() && to.family.hasDate() || from.family == to.family:
		read = func(_ *frame, v value) value { return v }
	default:
		return nil
	}
	unit := int64(change.Pow10[6-to.scale])
	return func(f *frame, v value) value {
		switch v = read(f, v); to.family {
		case dates:
			v.n = packed(change.UnpackDate(v.civil().PackDate())).n
		case dateTimes:
			v.n -= int64(v.civil().Micro) % unit
		default:
			v.n -= v.n % unit
		}
		return v
	}
}

// parseTime reads ISO 8601, with a T or a space, and with or without the seconds.
func parseTime(text []byte, as family) (value, bool) {
	t := change.Type{Kind: change.DateTime, Scale: 6}
	if as == times {
		t.Kind = change.Time
	}
	if text = bytes.Replace(text, []byte("T"), []byte(" "), 1); bytes.Count(text, []byte(":")) == 1 {
		text = append(text, ":00"...)
	}
	parsed, ok := t.Parse(nil, text)
	return value{n: change.Signed(parsed)}, ok
}

// timeLiteral reads text as a value to go with those of a family. It returns nil if it is none.
func (c *call) timeLiteral(text string, beside family) *node {
	v, ok := parseTime([]byte(text), beside)
	t, civil := valueType{family: dateTimes}, v.civil()
	if _, fraction, found := strings.Cut(text, "."); found {
		t.scale = len(fraction)
	}
	switch {
	case !ok || beside == instants && v.n != 0 && !civil.IsReal():
		return nil
	case beside == instants && v.n != 0:
		moment, _ := civil.In(c.zone)
		t.family, v.n = instants, moment.UnixMicro()
	case beside == instants || beside == times:
		t.family = beside
	case len(text) == len(time.DateOnly):
		t = dateType
	}
	return constant(t, v)
}

// typedLiteral is one such as DATE '2020-01-31'. It stays a literal, so that what it is compared with decides how it is read.
func typedLiteral(t change.Type) function {
	return function{"c", func(c *call) *node {
		n := c.timeLiteral(c.quoted(0, ""), typeOf(&t).family)
		if n == nil {
			return c.refuse("%s is no %s; write it as in 2020-01-31 23:59:00", c.args[0].literal, c.name)
		}
		n.literal = c.args[0].literal
		return n
	}}
}
