package events

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unsafe"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// debeziumCodec follows Debezium's default type map.
func (o Options) debeziumCodec(f *change.Field) codec {
	t := &f.Type
	if isBoolean(f) {
		return booleanCodec
	}
	if c, special := o.postgresCodec(f); special {
		return c
	}
	switch t.Kind {
	case change.Int:
		if t.Unsigned && t.Size == 8 && o.PreciseUnsigned {
			return unscaledCodec(&change.Type{Size: 20}, false)
		}
		return wholeCodec(t, connect{kind: integerKind(t)})
	case change.Year:
		return wholeCodec(t, logical("int32", "io.debezium.time.Year"))
	case change.Float, change.Double:
		return floatCodec(t)
	case change.Decimal:
		return o.decimalCodec(t)
	case change.Bit:
		return bitsCodec(t)
	case change.Date, change.DateTime, change.Time:
		return o.timeCodec(f)
	case change.Timestamp:
		return instantCodec(f, fmt.Sprint("instant ", t.Scale))
	case change.Enum, change.Set:
		name := map[change.Kind]string{change.Enum: "io.debezium.data.Enum", change.Set: "io.debezium.data.EnumSet"}[t.Kind]
		labels := make([]string, len(t.Labels))
		for i, label := range t.Labels {
			labels[i] = strings.ReplaceAll(label, ",", `\,`)
		}
		return textCodec(logical("string", name, "allowed", strings.Join(labels, ",")))
	case change.JSON:
		return textCodec(logical("string", "io.debezium.data.Json"))
	case change.Binary:
		return o.binaryCodec()
	case change.Geometry:
		if t.Shape == "point" {
			return pointCodec
		}
		return geometryCodec
	case change.Embedding:
		return vectorCodec
	default:
		return textCodec(connect{kind: "string"})
	}
}

func integerKind(t *change.Type) string {
	bits := 8 * t.Width()
	if t.Unsigned && t.Size != 3 {
		bits = min(2*bits, 64)
	}
	return fmt.Sprint("int", bits)
}

var errBeyondLong = errors.New("a number is 2^63 or more, which Avro's long can't hold; set sink.bigint.unsigned.handling.mode = precise")

func wholeCodec(t *change.Type, schema connect) codec {
	c := exact(wholeForm, schema, t.AppendText)
	c.binary = func(dst, value []byte) ([]byte, error) { return binary.AppendVarint(dst, change.Signed(value)), nil }
	if t.Unsigned || t.Kind == change.Year {
		c.binary = func(dst, value []byte) ([]byte, error) {
			if n := change.Uint(value); n <= math.MaxInt64 {
				return binary.AppendVarint(dst, int64(n)), nil
			}
			return dst, errBeyondLong
		}
	}
	return c
}

func (o Options) binaryCodec() codec {
	encode := map[string]func(dst, src []byte) []byte{"base64": base64.StdEncoding.AppendEncode, "base64-url-safe": base64.URLEncoding.AppendEncode, "hex": hex.AppendEncode}[o.Binaries]
	if encode == nil {
		return bytesCodec("bytes", connect{kind: "bytes"}, func(value []byte) []byte { return value })
	}
	return stringCodec(o.Binaries, connect{kind: "string"}, func(dst, value []byte) ([]byte, error) { return encode(dst, value), nil })
}

func (o Options) decimalCodec(t *change.Type) codec {
	const digitsOfADouble = 15
	switch o.Decimals {
	case "string":
		return stringCodec(fmt.Sprint("decimal ", t.Scale), connect{kind: "string"}, func(dst, value []byte) ([]byte, error) { return t.AppendText(dst, value), nil })
	case "double":
		var text []byte
		c := realCodec("double", func(value []byte) float64 {
			text = t.AppendText(text[:0], value)
			f, _ := strconv.ParseFloat(unsafe.String(&text[0], len(text)), 64) // 65 digits are within range
			return f
		})
		c.merges = t.Size > digitsOfADouble
		return c
	default:
		return unscaledCodec(t, true)
	}
}

// unscaledCodec spells a number's digits as the shortest big-endian two's complement, as Java's BigInteger does.
func unscaledCodec(t *change.Type, signed bool) codec {
	schema := logical("bytes", connectData+"Decimal", "scale", fmt.Sprint(t.Scale), "connect.decimal.precision", fmt.Sprint(t.Size))
	var buffer [33]byte
	return bytesCodec(fmt.Sprint("unscaled ", t.Scale), schema, func(value []byte) []byte {
		digits := buffer[:len(value)+1]
		for i, b := range value {
			digits[len(value)-i] = b
		}
		if signed {
			digits = digits[1:]
		}
		for len(digits) > 1 && digits[0] == byte(int8(digits[1])>>7) {
			digits = digits[1:]
		}
		return digits
	})
}

// A Geometry is an SRID and well-known binary, which for a point ends in its two coordinates.
const sridSize, pointSize = 4, 25

func appendShape(dst, value []byte) []byte {
	srid := value[:min(len(value), sridSize)] // a NOT NULL column that was added may be empty
	dst = appendBytes(append(dst, `"wkb":`...), value[len(srid):])
	return appendUnlessZero(append(dst, `,"srid":`...), change.Uint(srid))
}

func appendShapeInAvro(dst, value []byte) []byte {
	srid := value[:min(len(value), sridSize)]
	if dst = appendSized(dst, value[len(srid):]); change.Uint(srid) == 0 {
		return append(dst, firstBranch...)
	}
	return binary.AppendVarint(append(dst, secondBranch...), int64(change.Uint(srid)))
}

var geometryCodec = codec{form: "geometry", append: func(dst, value []byte) ([]byte, error) {
	return append(appendShape(append(dst, '{'), value), `,"extensions":null}`...), nil
}, binary: func(dst, value []byte) ([]byte, error) {
	return append(appendShapeInAvro(dst, value), firstBranch...), nil
}, schema: structure("io.debezium.data.geometry.Geometry", 2, plainFields("bytes wkb", "int32? srid"),
	connect{kind: "map", inner: `"keys":{"type":"string","optional":false},"values":{"type":"string","optional":false}`}.field("extensions", true),
).with("doc", "Geometry")}

// coordinates are 0 for a point that has none.
func coordinates(value []byte) (xy [2]float64) {
	for i := 0; i < len(xy) && len(value) == pointSize; i++ {
		xy[i] = math.Float64frombits(binary.LittleEndian.Uint64(value[pointSize-16+8*i:]))
	}
	return xy
}

var pointCodec = codec{form: "point", append: func(dst, value []byte) (_ []byte, err error) {
	for i, coordinate := range coordinates(value) {
		if dst, err = appendFinite(append(dst, [...]string{`{"x":`, `,"y":`}[i]...), coordinate, 64); err != nil {
			return dst, err
		}
	}
	return append(appendShape(append(dst, ','), value), '}'), nil
}, binary: func(dst, value []byte) ([]byte, error) {
	for _, coordinate := range coordinates(value) {
		dst = appendIEEE(dst, coordinate, 64)
	}
	return appendShapeInAvro(append(dst, secondBranch...), value), nil
}, schema: structure("io.debezium.data.geometry.Point", 1, plainFields("double x", "double y", "bytes? wkb", "int32? srid")).with("doc", "Geometry (POINT)")}
