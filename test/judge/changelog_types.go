package judge

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"
	"time"
)

const spelledAsText = "text"

// rule knows that a date outside the calendar is null, or else the start of 1970.
func (changelogReader) rule(p pair) func(cell) cell {
	if p.kind != kindTimestamp && (p.kind != kindDate && p.kind != kindDatetime || p.stored == spelledAsText) {
		return nil
	}
	return func(c cell) cell {
		if c.state != stateValue {
			return c
		}
		if day, err := time.Parse(time.DateOnly, c.text[:len(time.DateOnly)]); err == nil && day.Year() > 0 {
			return c
		} else if p.nullable {
			return null
		}
		return value(printMoment(p, time.Unix(0, 0)))
	}
}

func printMoment(p pair, moment time.Time) string {
	if p.kind == kindDate {
		return moment.UTC().Format(time.DateOnly)
	}
	return moment.UTC().Format(time.DateTime) + fraction(int64(moment.Nanosecond()/1000), p.scale)
}

func fraction(micros int64, scale int) string {
	if scale == 0 {
		return ""
	}
	return fmt.Sprintf(".%06d", micros)[:1+scale]
}

func debeziumCell(p pair, spelt json.RawMessage) cell {
	if string(spelt) == "null" {
		return null
	}
	c, err := decodeDebezium(p, spelt)
	if err != nil {
		return cell{stateMistyped, fmt.Sprintf("the JSON %.80s (%v)", spelt, err)}
	}
	return c
}

func decoded[T any](spelt json.RawMessage, toCell func(T) cell) (cell, error) {
	var v T
	if err := json.Unmarshal(spelt, &v); err != nil {
		return null, err
	}
	return toCell(v), nil
}

// decodeDebezium reverses Debezium's default type map.
func decodeDebezium(p pair, spelt json.RawMessage) (cell, error) {
	switch isDate := p.kind == kindDate || p.kind == kindDatetime; {
	case p.dataType == "numeric" && spelt[0] == '{':
		return decoded(spelt, func(n struct {
			Scale int
			Value []byte
		}) cell {
			return value(printUnscaled(n.Value, n.Scale))
		})
	case p.dataType == "boolean":
		return decoded(spelt, func(b bool) cell { return value(map[bool]string{false: "0", true: "1"}[b]) })
	case p.kind == kindDatetime && strings.HasSuffix(p.native, "with time zone"):
		return decoded(spelt, func(moment time.Time) cell { return value(printMoment(p, moment)) })
	case p.native != "" && spelt[0] == '"' && (p.kind == kindFloat || p.kind == kindDouble):
		return decoded(spelt, func(word string) cell {
			return value(map[string]string{"NaN": "NaN", "Infinity": "+Inf", "-Infinity": "-Inf"}[word])
		})
	case p.native != "" && p.kind == kindTime && p.scale >= 1 && p.scale <= 3:
		return decoded(spelt, func(millis int64) cell { return value(timeText(1000*millis, p.scale)) })
	case p.kind == kindText || isDate && p.stored == spelledAsText:
		return decoded(spelt, value)
	case p.columnType == "bit(1)":
		return decoded(spelt, func(b bool) cell { return value(map[bool]string{false: "0", true: "1"}[b]) })
	case p.dataType == "bit":
		return decoded(spelt, func(b []byte) cell { slices.Reverse(b); return value(new(big.Int).SetBytes(b).String()) })
	case p.kind == kindInteger:
		return decoded(spelt, func(n *big.Int) cell { return value(n.String()) })
	case p.kind == kindDecimal:
		return decoded(spelt, func(b []byte) cell { return value(printUnscaled(b, p.scale)) })
	case p.kind == kindFloat:
		return decoded(spelt, func(f float32) cell { return floatValue(float64(f)) })
	case p.kind == kindDouble:
		return decoded(spelt, floatValue)
	case p.kind == kindDate:
		return decoded(spelt, func(days int64) cell { return value(printMoment(p, time.Unix(days*86400, 0))) })
	case p.kind == kindDatetime && p.scale <= 3:
		return decoded(spelt, func(n int64) cell { return value(printMoment(p, time.UnixMilli(n))) })
	case p.kind == kindDatetime:
		return decoded(spelt, func(n int64) cell { return value(printMoment(p, time.UnixMicro(n))) })
	case p.kind == kindTimestamp:
		return decoded(spelt, func(moment time.Time) cell { return value(printMoment(p, moment)) })
	case p.kind == kindTime:
		return decoded(spelt, func(micros int64) cell {
			sign, n := map[bool]string{true: "-"}[micros < 0], max(micros, -micros)
			return value(fmt.Sprintf("%s%02d:%02d:%02d%s", sign, n/3600e6, n/60e6%60, n/1e6%60, fraction(n%1e6, p.scale)))
		})
	case p.kind == kindVector:
		return decoded(spelt, func(floats []float32) cell {
			var b []byte
			for _, f := range floats {
				b = binary.LittleEndian.AppendUint32(b, math.Float32bits(f))
			}
			return value(string(b))
		})
	case spelt[0] == '{':
		return decoded(spelt, func(shape struct {
			WKB  []byte
			SRID uint32
		}) cell {
			return value(string(binary.LittleEndian.AppendUint32(nil, shape.SRID)) + string(shape.WKB))
		})
	default:
		return decoded(spelt, func(b []byte) cell { return value(string(b)) })
	}
}

func printUnscaled(digits []byte, scale int) string {
	n := new(big.Int).SetBytes(digits)
	if len(digits) > 0 && digits[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(digits))))
	}
	return new(big.Rat).SetFrac(n, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)).FloatString(scale)
}
