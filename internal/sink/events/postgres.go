package events

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// Debezium's PostgreSQL connector gives many types a form of their own, and those are made here from the server's text.
// A value that such a form can't hold has its column copied as that text instead.

// A native is a type's name, without its arguments.
type native struct {
	name      string
	arguments []int
}

var nativeArguments = regexp.MustCompile(`\((\d+)(?:,(-?\d+))?\)`)

func parseNative(text string) (n native) {
	if m := nativeArguments.FindStringSubmatch(text); m != nil {
		for _, argument := range slices.DeleteFunc(m[1:], func(text string) bool { return text == "" }) {
			number, _ := strconv.Atoi(argument) // the pattern admits only digits
			n.arguments = append(n.arguments, number)
		}
	}
	n.name = nativeArguments.ReplaceAllString(text, "")
	return n
}

func (n native) argument(at, otherwise int) int {
	if at < len(n.arguments) {
		return n.arguments[at]
	}
	return otherwise
}

const (
	errMonths = adjustment("an interval becomes microseconds, at 30.4375 days a month and 24 hours a day; list the column in sink.columns-as-text to keep it exactly")
	errOffset = adjustment("a time with a zone is moved to UTC; list the column in sink.columns-as-text to keep it exactly")
)

// postgresCodec reports whether the field has another form than its kind would give it.
func (o Options) postgresCodec(f *change.Field) (c codec, special bool) {
	t, n := &f.Type, parseNative(f.Type.Native)
	unfit := change.Unfit(f.ColumnID, f.Name, "a value that Debezium's form of "+t.Native+" can't")
	fromText := func(schema connect, spell func(dst, text []byte) ([]byte, bool)) (codec, bool) {
		return codec{form: n.name, schema: schema, append: func(dst, text []byte) ([]byte, error) {
			if dst, fits := spell(dst, text); fits {
				return dst, nil
			}
			return dst, unfit
		}}, true
	}
	switch element, isArray := strings.CutSuffix(t.Native, "[]"); {
	case t.Native == "" || t.IsVerbatim():
		return c, false
	case isArray:
		return o.arrayCodec(f, element, unfit)
	case n.name == "timestamp with time zone":
		return instantCodec(f, "instant"), true
	case t.Kind != change.Text:
		return c, false
	}
	if t.Shape == change.Hstore || t.Shape == change.Ltree {
		n.name = t.Shape
	}
	switch n.name {
	case "uuid", "xml", "tsvector", change.Ltree:
		return textCodec(logical("string", "io.debezium.data."+strings.ToUpper(n.name[:1])+n.name[1:])), true
	case change.Hstore:
		return fromText(logical("string", "io.debezium.data.Json"), appendHstore)
	case "numeric", "money":
		c, special = fromText(o.numberCodec(n))
		c.form, c.merges = fmt.Sprint(c.form, n.argument(1, -1)), o.Decimals == "double"
		return c, special
	case "point":
		return fromText(pointCodec.schema, appendPoint)
	case "bit", "bit varying":
		if length := n.argument(0, math.MaxInt32); length > 1 {
			return fromText(logical("bytes", "io.debezium.data.Bits", "length", fmt.Sprint(length)), func(dst, text []byte) ([]byte, bool) {
				return appendBitString(dst, text), n.name == "bit" || len(text) == 0 || text[0] == '1' // or its length would be lost
			})
		}
		return fromText(connect{kind: "boolean"}, func(dst, text []byte) ([]byte, bool) {
			return strconv.AppendBool(dst, string(text) == "1"), len(text) == 1
		})
	case "interval":
		return codec{form: n.name, schema: logical("int64", "io.debezium.time.MicroDuration"), merges: true, append: func(dst, text []byte) ([]byte, error) {
			return appendInterval(dst, text, unfit)
		}}, true
	case "time with time zone":
		return codec{form: n.name, schema: logical("string", "io.debezium.time.ZonedTime"), merges: true, append: func(dst, text []byte) ([]byte, error) {
			return appendZonedTime(dst, text, unfit)
		}}, true
	}
	return c, false
}

// numberCodec is for money, and for a numeric that no Decimal holds.
func (o Options) numberCodec(n native) (connect, func(dst, text []byte) ([]byte, bool)) {
	plain := strings.NewReplacer("$", "", ",", "").Replace
	switch o.Decimals {
	case "string":
		return connect{kind: "string"}, func(dst, text []byte) ([]byte, bool) { return appendString(dst, []byte(plain(string(text)))) }
	case "double":
		return connect{kind: "double"}, func(dst, text []byte) ([]byte, bool) {
			f, err := strconv.ParseFloat(plain(string(text)), 64)
			return appendFloat(dst, f, 64), err == nil
		}
	}
	const name = connectData + "Decimal"
	schema := structure("io.debezium.data.VariableScaleDecimal", 1, plainFields("int32 scale", "bytes value")).with("doc", "Variable scaled decimal")
	if n.name == "money" {
		schema = logical("bytes", name, "scale", "2")
	} else if len(n.arguments) > 0 {
		schema = logical("bytes", name, "scale", fmt.Sprint(n.argument(1, 0)), "connect.decimal.precision", fmt.Sprint(n.arguments[0]))
	}
	return schema, func(dst, text []byte) ([]byte, bool) {
		whole, fraction, _ := strings.Cut(plain(string(text)), ".")
		unscaled, isNumber := new(big.Int).SetString(whole+fraction, 10)
		switch {
		case !isNumber:
			return dst, false
		case schema.kind == "struct":
			return append(appendBytes(fmt.Appendf(dst, `{"scale":%d,"value":`, len(fraction)), twosComplement(unscaled)), '}'), true
		case n.argument(1, 0) < 0:
			unscaled.Quo(unscaled, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(-n.arguments[1])), nil))
		}
		return appendBytes(dst, twosComplement(unscaled)), true
	}
}

// twosComplement is the shortest, as Java's BigInteger gives it.
func twosComplement(n *big.Int) []byte {
	if n.Sign() >= 0 {
		return n.FillBytes(make([]byte, n.BitLen()/8+1))
	}
	digits := twosComplement(new(big.Int).Not(n))
	for i := range digits {
		digits[i] = ^digits[i]
	}
	return digits
}

// appendHstore spells the pairs as a JSON object in a string.
func appendHstore(dst, text []byte) ([]byte, bool) {
	var pairs pgtype.Hstore
	var object bytes.Buffer
	encoder := json.NewEncoder(&object)
	if encoder.SetEscapeHTML(false); pairs.Scan(string(text)) != nil || encoder.Encode(pairs) != nil {
		return dst, false
	}
	return appendString(dst, bytes.TrimSpace(object.Bytes()))
}

func appendPoint(dst, text []byte) ([]byte, bool) {
	var point pgtype.Point
	if point.Scan(string(text)) != nil {
		return dst, false
	}
	shape := []byte{0, 0, 0, 0, 1, 1, 0, 0, 0} // no SRID, little-endian, a point
	shape = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(shape, math.Float64bits(point.P.X)), math.Float64bits(point.P.Y))
	dst, err := pointCodec.append(dst, shape)
	return dst, err == nil
}

// appendBitString spells the bits as a number's bytes, lowest first and without leading zeros.
func appendBitString(dst, text []byte) []byte {
	number, _ := new(big.Int).SetString("0"+string(text), 2) // the server has printed it
	digits := cmp.Or(number, new(big.Int)).Bytes()
	slices.Reverse(digits)
	return appendBytes(dst, digits)
}

func appendInterval(dst, text []byte, unfit error) ([]byte, error) {
	var interval pgtype.Interval
	if interval.Scan(string(text)) != nil {
		return dst, unfit
	}
	const microsPerMonth = microsPerDay * 365.25 / 12
	if math.Abs(float64(interval.Months))*microsPerMonth+math.Abs(float64(interval.Days))*microsPerDay+math.Abs(float64(interval.Microseconds)) >= 1<<62 {
		return dst, unfit
	}
	dst = strconv.AppendInt(dst, int64(interval.Months)*microsPerMonth+int64(interval.Days)*microsPerDay+interval.Microseconds, 10)
	if interval.Months != 0 || interval.Days != 0 {
		return dst, errMonths
	}
	return dst, nil
}

func appendZonedTime(dst, text []byte, unfit error) ([]byte, error) {
	for _, zone := range []string{"-07", "-07:00", "-07:00:00"} {
		if moment, err := time.Parse(time.TimeOnly+zone, string(text)); err == nil {
			dst = moment.UTC().AppendFormat(dst, `"15:04:05.999999Z"`)
			if _, offset := moment.Zone(); offset != 0 {
				return dst, errOffset
			}
			return dst, nil
		}
	}
	return dst, unfit
}

// elementKinds holds the types of element that are not text.
var elementKinds = map[string]change.Type{
	"boolean": {Kind: change.Int, Size: 1, Boolean: true}, "smallint": {Kind: change.Int, Size: 2}, "integer": {Kind: change.Int, Size: 4},
	"bigint": {Kind: change.Int, Size: 8}, "oid": {Kind: change.Int, Size: 4, Unsigned: true}, "real": {Kind: change.Float}, "double precision": {Kind: change.Double},
	"date": {Kind: change.Date}, "time without time zone": {Kind: change.Time, Scale: 6}, "timestamp without time zone": {Kind: change.DateTime, Scale: 6},
	"timestamp with time zone": {Kind: change.DateTime, Scale: 6}, "bytea": {Kind: change.Binary}, "json": {Kind: change.JSON}, "jsonb": {Kind: change.JSON},
}

// arrayCodec takes those of one dimension that count from 1.
func (o Options) arrayCodec(f *change.Field, elementType string, unfit error) (codec, bool) {
	if elementType == "box" { // the one whose elements no comma parts
		return codec{}, false
	}
	kind, known := elementKinds[parseNative(elementType).name]
	if !known {
		kind = change.LongText
	}
	kind.Native = elementType
	element := o.debeziumCodec(&change.Field{Name: f.Name, ColumnID: f.ColumnID, Type: kind, Boolean: kind.Boolean})
	var types *pgtype.Map // codecs are also made only to be compared
	schema := optionalItems(element.schema)
	return codec{form: "array of " + element.form, schema: schema, merges: element.merges, append: func(dst, text []byte) (_ []byte, adjusted error) {
		if types == nil {
			types = pgtype.NewMap()
		}
		var items pgtype.FlatArray[pgtype.Text]
		if !bytes.HasPrefix(text, []byte("{")) || bytes.HasPrefix(text, []byte("{{")) || types.Scan(pgtype.TextArrayOID, pgtype.TextFormatCode, text, &items) != nil {
			return dst, unfit
		}
		dst = append(dst, '[')
		for i, item := range items {
			if i > 0 {
				dst = append(dst, ',')
			}
			value, fits := parseElement(&kind, item.String)
			var err error
			if !item.Valid {
				dst = append(dst, "null"...)
			} else if !fits {
				return dst, unfit
			} else if dst, err = element.append(dst, value); err != nil && !isAdjustment(err) {
				return dst, err
			}
			adjusted = cmp.Or(adjusted, err)
		}
		return append(dst, ']'), adjusted
	}}, true
}

func parseElement(t *change.Type, text string) (value []byte, fits bool) {
	switch {
	case t.Boolean:
		return []byte{map[string]byte{"t": 1}[text]}, true
	case t.Kind == change.Binary:
		value, err := hex.DecodeString(strings.TrimPrefix(text, `\x`))
		return value, err == nil
	case t.Kind == change.DateTime:
		text = strings.TrimSuffix(text, "+00")
	}
	return t.Parse(nil, []byte(text))
}
