package ddl

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// initialValue returns what existing rows hold in a column that is added with
// this default, if that is one constant which we are sure of.
func (s Session) initialValue(c *change.Column, value literal) (change.Literal, bool) {
	t := &c.Type
	takesNoPlainDefault := t.Large || t.Kind == change.JSON || t.Kind == change.Geometry
	if takesNoPlainDefault && !s.MariaDB && !value.parenthesised && value.kind == stringLiteral && value.text == "" {
		value = literal{} // outside strict mode the server ignores it, with a warning
	}
	var text string
	var known bool
	switch {
	case c.AutoIncrement, c.Generated != "", value.kind == computedLiteral:
	case s.MariaDB && s.hasMode(modeEmptyStringIsNull) && value.kind == stringLiteral && value.text == "":
	case value.kind == nullLiteral, value.kind == noLiteral && c.Nullable:
		return change.Literal{Null: true}, c.Nullable
	case t.Kind == change.Text && t.Shape != "": // it is printed in a form of its own
	case value.kind == noLiteral:
		text, known = s.implicitDefault(t)
	default:
		text, known = s.storedValue(t, value)
	}
	if !known {
		return change.Literal{}, false
	}
	return change.Literal{Text: []byte(text)}, true
}

// implicitDefault is what a NOT NULL column without a default is filled with.
func (s Session) implicitDefault(t *change.Type) (string, bool) {
	switch t.Kind {
	case change.Int, change.Float, change.Double, change.Decimal, change.Bit, change.Year:
		return "0", true
	case change.Date:
		return zeroDate, true
	case change.DateTime:
		return zeroDateTime, true
	case change.Timestamp:
		// With implicit defaults, it may get the clock.
		return zeroDateTime, !s.ImplicitTimestampDefaults
	case change.Time:
		return zeroTime, true
	case change.Text, change.Set:
		return "", true
	case change.Binary:
		return fitBinary(t, "")
	case change.Enum:
		return t.Labels[0], true
	case change.JSON:
		return "null", true
	default:
		return "", false
	}
}

// storedValue converts a constant to a column's type, as SELECT would print it.
func (s Session) storedValue(t *change.Type, value literal) (string, bool) {
	if value.parenthesised && !s.survivesReparsing(value) {
		return "", false
	}
	switch t.Kind {
	case change.Text, change.Binary:
		return s.storedString(t, value)
	case change.Enum, change.Set:
		return s.storedLabels(t, value)
	case change.JSON:
		text, ok := s.textOf(value, "utf8mb4")
		if !ok || value.kind != stringLiteral && value.kind != jsonLiteral {
			return "", false
		}
		return printedJSON(text)
	}
	if value.introducer != "" && (value.kind == bytesLiteral || !extendsASCII(value.introducer)) {
		return "", false
	}
	switch t.Kind {
	case change.Int, change.Decimal:
		return storedExactNumber(t, value)
	case change.Float, change.Double:
		return storedFloat(t, value)
	case change.Bit:
		return storedBits(t, value)
	case change.Year:
		return storedYear(value)
	case change.Date, change.DateTime, change.Timestamp:
		return s.storedDate(t, value)
	case change.Time:
		return storedTime(t, value)
	default:
		return "", false
	}
}

// survivesReparsing reports whether a parenthesised default keeps its value. The
// server stores it as text and parses that again.
func (s Session) survivesReparsing(value literal) bool {
	if value.kind != stringLiteral {
		return true
	}
	if s.hasMode(modeNoBackslashEscapes) && strings.ContainsAny(value.text, "\\'\x00\n\r\x1a") {
		return false
	}
	return isASCII(value.text) || value.introducer == "" && isUTF8(s.clientCharset()) && holds("utf8mb3", value.text)
}

// printedNumber matches the numbers that the server prints as they are written.
var printedNumber = regexp.MustCompile(`^(0|-?[1-9]\d{0,29})(\.\d{1,30})?$`)

func (s Session) storedString(t *change.Type, value literal) (string, bool) {
	text, ok := value.text, false
	switch {
	case value.kind == numberLiteral:
		ok = printedNumber.MatchString(text)
	case value.kind != stringLiteral && value.kind != bytesLiteral:
	case t.Kind == change.Binary:
		text, ok = s.bytesOf(value)
		ok = ok && (value.introducer == "" || extendsASCII(value.introducer))
	default:
		text, ok = s.textOf(value, t.Charset)
	}
	if !ok {
		return "", false
	}
	if t.Kind == change.Binary {
		return fitBinary(t, text)
	}
	if t.Fixed {
		text = strings.TrimRight(text, " ")
	}
	return text, int64(utf8.RuneCountInString(text)) <= characters(*t)
}

func fitBinary(t *change.Type, bytes string) (string, bool) {
	const longestFixed = 255
	spare := t.Size - int64(len(bytes))
	if spare < 0 || t.Fixed && t.Size > longestFixed {
		return "", false
	}
	if t.Fixed {
		bytes += strings.Repeat("\x00", int(spare))
	}
	return bytes, true
}

func (s Session) storedLabels(t *change.Type, value literal) (string, bool) {
	text, ok := s.textOf(value, t.Charset)
	if !ok || value.kind != stringLiteral {
		return "", false
	}
	if t.Kind == change.Enum {
		if t.Charset != binaryCharset {
			text = strings.TrimRight(text, " ")
		}
		i, found := s.findLabel(t, text)
		if !found {
			return "", false
		}
		return t.Labels[i], true
	}
	if text == "" {
		return "", true
	}
	chosen := make([]bool, len(t.Labels))
	for member := range strings.SplitSeq(text, ",") {
		i, found := s.findLabel(t, member)
		if !found || member == "" {
			return "", false
		}
		chosen[i] = true
	}
	var labels []string
	for i, label := range t.Labels {
		if chosen[i] {
			labels = append(labels, label)
		}
	}
	return strings.Join(labels, ","), true
}

// findLabel finds the first label that equals text in the column's collation,
// which we imitate only for printable ASCII.
func (s Session) findLabel(t *change.Type, text string) (int, bool) {
	exact := slices.Index(t.Labels, text)
	// Strict mode refuses labels that the collation takes for equal.
	distinct := s.hasMode(modeStrict) || t.Collation == binaryCharset || strings.HasSuffix(t.Collation, "_bin")
	if exact == 0 || exact > 0 && distinct {
		return exact, true
	}
	if !isPrintableASCII(text + strings.Join(t.Labels, "")) {
		return 0, false
	}
	folded := slices.IndexFunc(t.Labels, func(label string) bool { return strings.EqualFold(label, text) })
	if exact >= 0 {
		return exact, folded == exact
	}
	// Digits that match no label would be taken for a position.
	return folded, folded >= 0 && strings.HasSuffix(t.Collation, "_ci")
}

func isPrintableASCII(s string) bool {
	return span(s, func(c byte) bool { return c >= ' ' && c <= '~' }) == len(s)
}
