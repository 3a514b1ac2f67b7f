package clickhouse

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// Values travel in the sink's own types, and the server casts them to a column
// of the user's. This file sees to it that no such cast changes one.

const lowCardinality = "LowCardinality"

func unwrap(kind, wrapper string) (inner string, wrapped bool) {
	if inner, wrapped = strings.CutPrefix(kind, wrapper+"("); wrapped {
		return strings.TrimSuffix(inner, ")"), true
	}
	return kind, false
}

func withoutNullable(kind string) (_ string, nullable bool) {
	kind, low := unwrap(kind, lowCardinality)
	if kind, nullable = unwrap(kind, "Nullable"); low {
		kind = lowCardinality + "(" + kind + ")"
	}
	return kind, nullable
}

var (
	typeCall  = regexp.MustCompile(`^(\w+?)(\d*)(?:\((\d*)(?:, )?(\d*)(?:'([^']*)')?.*\))?$`)
	enumLabel = regexp.MustCompile(`'((?:[^'\\]|\\.)*)' = `)
)

// givenName is the name of a field's given type, without arguments or wrappers.
func givenName(f *change.Field) string {
	if f.UserType == nil {
		return ""
	}
	kind, _ := unwrap(f.UserType.Type, lowCardinality)
	name, _, _ := strings.Cut(kind, "(")
	return name
}

// hold gives a field the type that stands for its column's, or says why there is none.
func hold(f *change.Field, serverZone string) (problem string) {
	kind, _ := unwrap(f.UserType.Type, lowCardinality)
	parts, from := typeCall.FindStringSubmatch(kind), f.Type.Kind
	if parts == nil {
		return sink.CannotHold(f)
	}
	number := func(i int) int {
		n, _ := strconv.Atoi(parts[i]) // it is digits, or absent
		return n
	}
	f.UserType.Mirrors = kind == plainTypeOf(&f.Type) && !f.Type.IsText() && from != change.Binary
	switch name, bits := parts[1], number(2); {
	case f.UserType.Mirrors:
		f.Nullable = f.Nullable || from == change.Embedding
	case (name == "Int" || name == "UInt") && bits <= 64:
		f.Type = change.Type{Kind: change.Int, Size: int64(bits / 8), Unsigned: name == "UInt"}
	case name == "Bool":
		f.Type, f.Boolean = change.Type{Kind: change.Int, Size: 1}, true
	case name == "Float":
		f.Type = change.Type{Kind: map[int]change.Kind{32: change.Float, 64: change.Double}[bits]}
	case name == "Decimal":
		f.Type = change.Type{Kind: change.Decimal, Size: int64(number(3)), Scale: number(4)}
	case name == "String" && from == change.Bit:
	case name == "String" && from == change.Binary:
		f.Type = change.Type{Kind: change.Binary}
	case name == "String" && from != change.Embedding:
		f.Type = sink.AnyText
	case name == "FixedString":
		f.Type = change.Type{Kind: change.Binary, Size: int64(number(3)), Fixed: true}
	case name == "Enum":
		f.Type = change.Type{Kind: change.Enum}
		for _, label := range enumLabel.FindAllStringSubmatch(kind, -1) {
			f.Type.Labels = append(f.Type.Labels, strings.NewReplacer(`\'`, "'", `\\`, `\`).Replace(label[1]))
		}
	case name == "Date":
		f.Type = change.Type{Kind: change.Date}
	case name == "DateTime" && from == change.Timestamp:
		f.Type = change.Type{Kind: from, Scale: min(number(3), 6)}
	case name == "DateTime":
		f.Type = change.Type{Kind: change.DateTime, Scale: min(number(3), 6)}
		if parts[5] != "" {
			serverZone = parts[5]
		}
		zone, err := time.LoadLocation(serverZone)
		if f.UserType.Zone = change.ZoneOf(zone); err != nil {
			return "is in the unknown time zone " + serverZone
		}
	default:
		return sink.CannotHold(f)
	}
	return ""
}

// holdsBytes reports whether a field's values are bytes in a String, to which the table's encoding applies.
func holdsBytes(f *change.Field) bool {
	kind := f.Type.Kind
	return (kind == change.Binary || kind == change.Geometry) && givenName(f) != "FixedString" || kind == change.Bit && givenName(f) == "String"
}

// column encodes a field's values as its column must get them, and counts those that dateRule changed.
func (e *encoder) column(s shape, f *change.Field, v *change.Vector, rows int) (_ *encoded, adjusted int, err error) {
	if f.Boolean || f.UserType != nil && (f.Type.Kind == change.Date || f.Type.Kind == change.DateTime || f.Type.Kind == change.Timestamp) {
		for row := range rows {
			if !v.IsNull(row) && !s.inRange(e.calendar, f, v.Value(row)) {
				return nil, 0, outOfRange(f, v.Value(row))
			}
		}
	}
	sent := *f
	switch {
	case holdsBytes(f) && (s.encoding != "" || f.Type.Kind == change.Bit):
		sent.Type = change.Type{Kind: change.Binary}
		v = mapped(v, &sent.Type, rows, func(dst, value []byte) []byte { return appendEncoded(dst, s.encoding, &f.Type, value) })
	case isZoned(f):
		v = mapped(v, &f.Type, rows, func(dst, value []byte) []byte {
			written := change.Unpack(change.Uint(value))
			if held := e.nearest(written); held != written {
				written, adjusted = held, adjusted+1
			}
			moment, _ := written.In(f.UserType.Zone.Location())
			if moment.UTC().Year() < 1 {
				err = outOfRange(f, value)
			}
			return binary.LittleEndian.AppendUint64(dst, change.CivilOf(moment.UTC()).Pack())
		})
	}
	data, more := e.field(&sent, v, rows)
	return data, adjusted + more, err
}

func isZoned(f *change.Field) bool {
	return f.Type.Kind == change.DateTime && f.UserType != nil && f.UserType.Zone != change.Zone{}
}

func outOfRange(f *change.Field, value []byte) error {
	cure := "set source.int_type_narrowing = false and run tailrace resync for the table"
	if f.UserType != nil {
		cure = f.UserType.Cure()
	}
	return fmt.Errorf("column %s: the value %q doesn't fit the copy's %s; %s",
		f.Name, f.Type.AppendText(nil, value), typeOf(f), cure)
}

// inRange reports whether a boolean or a time either stays as it is or comes under dateRule, which no key does.
func (s shape) inRange(k calendar, f *change.Field, value []byte) bool {
	n, name := change.Uint(value), givenName(f)
	micros, exact := int64(n), true
	switch {
	case f.Boolean:
		return n <= 1
	case f.Type.Kind == change.Date:
		days, exact := date32(n)
		return name != "Date" && !s.Plain().InKey(f.ID) || exact && (name != "Date" || days >= 0 && days <= math.MaxUint16)
	case f.Type.Kind == change.DateTime:
		if micros, exact = k.dateTime64(n); exact && isZoned(f) {
			moment, exists := change.Unpack(n).In(f.UserType.Zone.Location())
			if micros = moment.UnixMicro(); !exists {
				return false
			}
		}
	}
	return (exact || !s.Plain().InKey(f.ID)) && (name != "DateTime" || micros >= 0 && micros/1e6 <= math.MaxUint32)
}

func mapped(v *change.Vector, to *change.Type, rows int, convert func(dst, value []byte) []byte) *change.Vector {
	out := change.NewVector(to, v.Nullable)
	for row := range rows {
		if v.IsNull(row) {
			out.AppendNull()
		} else {
			out.Data = convert(out.Data, v.Value(row))
			out.EndValue()
		}
	}
	return &out
}

// appendEncoded spells bytes, and a BIT as its bytes with the highest first.
func appendEncoded(dst []byte, encoding string, t *change.Type, value []byte) []byte {
	if t.Kind == change.Bit {
		value = binary.BigEndian.AppendUint64(nil, change.Uint(value))[8-(t.Size+7)/8:]
	}
	switch encoding {
	case "hex":
		return hex.AppendEncode(dst, value)
	case "base64":
		return base64.StdEncoding.AppendEncode(dst, value)
	default:
		return append(dst, value...)
	}
}

// appendDecoded undoes appendEncoded. Text that is not in the encoding is marked, so that it equals no value.
func appendDecoded(dst []byte, encoding string, t *change.Type, text []byte) []byte {
	value, err := text, error(nil)
	switch encoding {
	case "hex":
		value, err = hex.AppendDecode(nil, text)
	case "base64":
		value, err = base64.StdEncoding.AppendDecode(nil, text)
	}
	switch {
	case err != nil || t.Kind == change.Bit && len(value) > 8:
		return append(append(dst, "not "+encoding+": "...), text...)
	case t.Kind == change.Bit:
		return strconv.AppendUint(dst, binary.BigEndian.Uint64(append(make([]byte, 8-len(value)), value...)), 10)
	default:
		return append(dst, value...)
	}
}
