package change

import (
	"bytes"
	"encoding/binary"
	"math"
	"strconv"
	"unicode/utf8"
)

// Parse appends the representation of the value that text spells, in the form
// that AppendText gives. It fails where the type would have to round or clamp
// the value. Lengths and labels of text are the sink's to enforce.
func (t *Type) Parse(dst, text []byte) ([]byte, bool) {
	switch width := t.Width(); {
	case width == 0:
		return append(dst, text...), !t.IsText() || utf8.Valid(text)
	case t.Kind == Decimal:
		return ParseDecimal(dst, text, t)
	default:
		n, ok := t.parseWord(text)
		return binary.LittleEndian.AppendUint64(dst, n)[:len(dst)+width], ok
	}
}

func (t *Type) parseWord(text []byte) (uint64, bool) {
	switch t.Kind {
	case Int:
		return parseInteger(text, 8*int(t.Size), t.Unsigned)
	case Bit:
		return parseInteger(text, int(t.Size), true)
	case Year:
		n, ok := parseInteger(text, 16, true)
		return n, ok && (n == 0 || n >= 1901 && n <= 2155)
	case Float:
		f, err := strconv.ParseFloat(string(text), 64)
		return uint64(math.Float32bits(float32(f))), err == nil && (isFinite(float64(float32(f))) || t.Native != "" && !isFinite(f))
	case Double:
		f, err := strconv.ParseFloat(string(text), 64)
		return math.Float64bits(f), err == nil && (isFinite(f) || t.Native != "")
	case Time:
		return parseTime(text, t.Scale)
	default:
		return t.parseCivil(text)
	}
}

func isFinite(f float64) bool { return !math.IsInf(f, 0) && !math.IsNaN(f) }

func parseInteger(text []byte, bits int, unsigned bool) (uint64, bool) {
	if whole, fraction, found := bytes.Cut(text, []byte(".")); found && len(bytes.Trim(fraction, "0")) == 0 {
		text = whole
	}
	if unsigned {
		n, err := strconv.ParseUint(string(text), 10, bits)
		return n, err == nil
	}
	n, err := strconv.ParseInt(string(text), 10, bits)
	return uint64(n), err == nil
}

func (t *Type) parseCivil(text []byte) (uint64, bool) {
	s := numberScanner{rest: text, ok: true}
	var c Civil
	c.Year, c.Month, c.Day = s.number("", 4, 9999), s.number("-", 2, 12), s.number("-", 2, 31)
	if len(s.rest) > 0 {
		c.Hour, c.Minute, c.Second = s.number(" ", 2, 23), s.number(":", 2, 59), s.number(":", 2, 59)
		c.Micro = s.fraction(t.Scale)
	}
	switch {
	case !s.ok:
		return 0, false
	case t.Kind == Date:
		return c.PackDate(), c == UnpackDate(c.PackDate())
	case t.Kind == DateTime:
		return c.Pack(), true
	case !c.IsReal():
		return 0, c == Civil{}
	default:
		micros := c.UnixMicro()
		return uint64(micros), micros >= 1e6 && micros/1e6 <= math.MaxUint32
	}
}

func parseTime(text []byte, scale int) (uint64, bool) {
	text, negative := bytes.CutPrefix(text, []byte("-"))
	s := numberScanner{rest: text, ok: true}
	hourDigits := max(2, min(3, bytes.IndexByte(text, ':')))
	seconds := s.number("", hourDigits, 838)*3600 + s.number(":", 2, 59)*60 + s.number(":", 2, 59)
	micros := int64(seconds)*1e6 + int64(s.fraction(scale))
	if negative {
		micros = -micros
	}
	return uint64(micros), s.ok
}

// A numberScanner reads the parts of a date or time; ok turns false at the first bad one.
type numberScanner struct {
	rest []byte
	ok   bool
}

func (s *numberScanner) number(separator string, digits, limit int) (n int) {
	rest, found := bytes.CutPrefix(s.rest, []byte(separator))
	if !found || len(rest) < digits {
		s.ok = false
		return 0
	}
	for _, c := range rest[:digits] {
		s.ok = s.ok && c >= '0' && c <= '9'
		n = n*10 + int(c-'0')
	}
	s.rest, s.ok = rest[digits:], s.ok && n <= limit
	return n
}

// fraction reads all that is left as microseconds that scale digits can hold.
func (s *numberScanner) fraction(scale int) int {
	if len(s.rest) == 0 {
		return 0
	}
	digits := len(s.rest) - 1
	if digits < 1 || digits > 6 {
		s.ok = false
		return 0
	}
	micros := s.number(".", digits, 999999) * int(Pow10[6-digits])
	s.ok = s.ok && micros%int(Pow10[6-scale]) == 0
	return micros
}
