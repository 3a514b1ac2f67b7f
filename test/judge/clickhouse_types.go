package judge

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

var clickhouseIntegers = map[string]string{
	"tinyint": "Int8", "smallint": "Int16", "mediumint": "Int32", "int": "Int32", "bigint": "Int64",
	"boolean": "Bool", "year": "UInt16", "bit": "UInt64",
}

func (r clickhouseReader) types(c column) []string {
	var types []string
	switch c.kind {
	case kindVector:
		return []string{"Array(Float32)"} // ClickHouse has no nullable arrays
	case kindInteger:
		types = []string{clickhouseIntegers[c.dataType]}
		if c.unsigned() {
			types[0] = "U" + types[0]
		}
	case kindDecimal:
		types = []string{fmt.Sprintf("Decimal(%d, %d)", c.precision, c.scale)}
	case kindFloat:
		types = []string{"Float32"}
	case kindDouble:
		types = []string{"Float64"}
	case kindDate:
		types = []string{"Date32", "String"}
	case kindDatetime, kindTimestamp:
		types = []string{fmt.Sprintf("DateTime64(%d, 'UTC')", c.scale), "String"}
	default:
		types = []string{"String"}
	}
	for i := range types {
		if c.nullable {
			types[i] = "Nullable(" + types[i] + ")"
		}
		if c.dataType == "enum" {
			types[i] = "LowCardinality(" + types[i] + ")"
		}
	}
	return types
}

func (r clickhouseReader) rule(p pair) func(cell) cell {
	var nearest func(string) string
	switch {
	case p.kind == kindVector:
		return func(c cell) cell { return value(c.text) } // NULL is the empty array
	case baseType(p.stored) == "String":
		return nil
	case p.kind == kindDate:
		nearest = nearestDate32
	case p.kind == kindDatetime:
		nearest = nearestDatetime
	case p.kind == kindTimestamp:
		nearest = nearestTimestamp
	default:
		return nil
	}
	return func(c cell) cell {
		if c == null {
			return c
		}
		return value(nearest(c.text))
	}
}

// baseType strips LowCardinality and Nullable.
func baseType(declared string) string {
	for _, wrapper := range []string{"LowCardinality(", "Nullable("} {
		if inner, ok := strings.CutPrefix(declared, wrapper); ok {
			declared = strings.TrimSuffix(inner, ")")
		}
	}
	return declared
}

// clickhouseAccess returns how to select a column, and how to make canonical
// text of the result if it isn't that already. Floats and dates travel as
// integers: ClickHouse's own text for them clamps and rounds.
func clickhouseAccess(name, declared string) (expression string, parse func(string) (cell, error)) {
	base := baseType(declared)
	var precision, scale int
	if _, err := fmt.Sscanf(base, "Decimal(%d, %d)", &precision, &scale); err == nil {
		return fmt.Sprintf("toDecimalString(%s, %d)", name, scale), nil
	}
	if _, err := fmt.Sscanf(base, "DateTime64(%d", &scale); err == nil {
		return "reinterpretAsInt64(" + name + ")", fromInteger(func(ticks int64) cell { return value(datetimeText(ticks, scale)) })
	}
	switch base {
	case "Bool":
		return "toUInt8(" + name + ")", nil
	case "Date32":
		return "toInt32(" + name + ")", fromInteger(func(days int64) cell {
			return value(time.Unix(days*24*60*60, 0).UTC().Format(time.DateOnly))
		})
	case "Float32":
		return "reinterpretAsInt32(" + name + ")", fromInteger(func(bits int64) cell {
			return floatValue(float64(math.Float32frombits(uint32(bits))))
		})
	case "Float64":
		return "reinterpretAsInt64(" + name + ")", fromInteger(func(bits int64) cell {
			return floatValue(math.Float64frombits(uint64(bits)))
		})
	case "Array(Float32)":
		return "arrayStringConcat(arrayMap(x -> unhex(hex(x)), " + name + "))", nil
	}
	return name, nil
}

func fromInteger(convert func(int64) cell) func(string) (cell, error) {
	return func(text string) (cell, error) {
		n, err := strconv.ParseInt(text, 10, 64)
		return convert(n), err
	}
}
