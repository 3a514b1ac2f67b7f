package events

import (
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

const microsPerDay = 86400e6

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
		return exact("int", connect{kind: integerKind(t)}, t.AppendText)
	case change.Year:
		return exact("int", logical("int32", "io.debezium.time.Year"), t.AppendText)
	case change.Float, change.Double:
		return floatCodec(t)
	case change.Decimal:
		return o.decimalCodec(t)
	case change.Bit:
		return bitsCodec(t)
	case change.Date:
		return counted(f, "Date", "int32", microsPerDay)
	case change.DateTime:
		if t.Scale <= 3 {
			return counted(f, "Timestamp", "int64", 1000)
		}
		return counted(f, "MicroTimestamp", "int64", 1)
	case change.Timestamp:
		return dateCodec(f, fmt.Sprint("instant ", t.Scale), logical("string", "io.debezium.time.ZonedTimestamp"), func(dst []byte, micros int64) []byte {
			return append(appendISO(append(dst, '"'), micros, time.UTC, t.Scale), 'Z', '"')
		})
	case change.Time:
		return exact("time", logical("int64", "io.debezium.time.MicroTime"), func(dst, value []byte) []byte { return strconv.AppendInt(dst, change.Signed(value), 10) })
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
		return exact("bytes", connect{kind: "bytes"}, appendBytes)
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

// counted spells a moment as a number of units since 1970.
func counted(f *change.Field, name, kind string, microsPerUnit int64) codec {
	return dateCodec(f, name, logical(kind, "io.debezium.time."+name), func(dst []byte, micros int64) []byte {
		return strconv.AppendInt(dst, micros/microsPerUnit, 10)
	})
}

func appendISO(dst []byte, micros int64, zone *time.Location, scale int) []byte {
	start := len(dst)
	dst = change.CivilOf(time.UnixMicro(micros).In(zone)).AppendDateTime(dst, scale)
	dst[start+len(time.DateOnly)] = 'T'
	return dst
}

func (o Options) decimalCodec(t *change.Type) codec {
	const digitsOfADouble = 15
	switch o.Decimals {
	case "string":
		return exact(fmt.Sprint("decimal ", t.Scale), connect{kind: "string"}, func(dst, value []byte) []byte {
			return append(t.AppendText(append(dst, '"'), value), '"')
		})
	case "double":
		c := exact("double", connect{kind: "double"}, func(dst, value []byte) []byte {
			start := len(dst)
			dst = t.AppendText(dst, value)
			f, _ := strconv.ParseFloat(unsafe.String(&dst[start], len(dst)-start), 64) // 65 digits are within range
			return appendFloat(dst[:start], f, 64)
		})
		c.merges = t.Size > digitsOfADouble
		return c
	default:
		return unscaledCodec(t, true)
	}
}

// unscaledCodec spells a number's digits as the shortest big-endian two's complement, as Java's BigInteger does.
func unscaledCodec(t *change.Type, signed bool) codec {
	schema := logical("bytes", "org.apache.kafka.connect.data.Decimal", "scale", fmt.Sprint(t.Scale), "connect.decimal.precision", fmt.Sprint(t.Size))
	return exact(fmt.Sprint("unscaled ", t.Scale), schema, func(dst, value []byte) []byte {
		var buffer [33]byte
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
		return appendBytes(dst, digits)
	})
}

// A Geometry is an SRID and well-known binary, which for a point ends in its two coordinates.
const sridSize, pointSize = 4, 25

func appendShape(dst, value []byte) []byte {
	srid := value[:min(len(value), sridSize)] // a NOT NULL column that was added may be empty
	dst = appendBytes(append(dst, `"wkb":`...), value[len(srid):])
	return appendUnlessZero(append(dst, `,"srid":`...), change.Uint(srid))
}

var geometryCodec = exact("geometry", structure("io.debezium.data.geometry.Geometry", 2, plainFields("bytes wkb", "int32? srid"),
	connect{kind: "map", inner: `"keys":{"type":"string","optional":false},"values":{"type":"string","optional":false}`}.field("extensions", true),
).with("doc", "Geometry"), func(dst, value []byte) []byte {
	return append(appendShape(append(dst, '{'), value), `,"extensions":null}`...)
})

var pointCodec = codec{form: "point", append: func(dst, value []byte) (_ []byte, err error) {
	if len(value) != pointSize {
		return append(appendShape(append(dst, `{"x":0.0,"y":0.0,`...), value), '}'), nil
	}
	for i, label := range [...]string{`{"x":`, `,"y":`} {
		coordinate := math.Float64frombits(binary.LittleEndian.Uint64(value[pointSize-16+8*i:]))
		if dst, err = appendFinite(append(dst, label...), coordinate, 64); err != nil {
			return dst, err
		}
	}
	return append(appendShape(append(dst, ','), value), '}'), nil
}, schema: structure("io.debezium.data.geometry.Point", 1, plainFields("double x", "double y", "bytes? wkb", "int32? srid")).with("doc", "Geometry (POINT)")}
