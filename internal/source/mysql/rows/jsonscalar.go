package rows

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"math"
	"strconv"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

var jsonScalarSizes = [...]int{jsonLiteral: 1, jsonInt16: 2, jsonUint16: 2, jsonInt32: 4, jsonUint32: 4,
	jsonInt64: 8, jsonUint64: 8, jsonDouble: 8, jsonString: 1, jsonOpaque: 2}

var jsonLiterals = [...]string{"null", "true", "false"}

// A jsonStyle is how a release of the server prints JSON.
type jsonStyle bool

// MySQL 5.7 adds no ".0" to a whole double, escapes neither U+001F nor the line ends in base64, and takes no opaque value for text.
const as57 jsonStyle = true

func (style jsonStyle) appendScalar(dst []byte, v jsonValue) ([]byte, error) {
	if int(v.kind) >= len(jsonScalarSizes) || len(v.data) < jsonScalarSizes[v.kind] {
		return dst, errMalformed
	}
	switch fixed := v.data[:jsonScalarSizes[v.kind]]; v.kind {
	case jsonLiteral:
		if int(fixed[0]) < len(jsonLiterals) {
			return append(dst, jsonLiterals[fixed[0]]...), nil
		}
	case jsonInt16, jsonInt32, jsonInt64:
		return strconv.AppendInt(dst, change.Signed(fixed), 10), nil
	case jsonUint16, jsonUint32, jsonUint64:
		return strconv.AppendUint(dst, change.Uint(fixed), 10), nil
	case jsonDouble:
		if f := math.Float64frombits(change.Uint(fixed)); !math.IsInf(f, 0) && !math.IsNaN(f) {
			return style.appendDouble(dst, f), nil
		}
	case jsonString:
		if text, ok := varintPrefixed(v.data); ok {
			return style.appendString(dst, text), nil
		}
	case jsonOpaque:
		if data, ok := varintPrefixed(v.data[1:]); ok {
			return style.appendOpaque(dst, v.data[0], data)
		}
	}
	return dst, errMalformed
}

func varintPrefixed(b []byte) ([]byte, bool) {
	length, size := binary.Uvarint(b)
	if size <= 0 || length > uint64(len(b)-size) {
		return nil, false
	}
	return b[size:][:length], true
}

var jsonEscapes = [256]byte{'"': '"', '\\': '\\', '\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't'}

func (style jsonStyle) appendString(dst, text []byte) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	plain := 0
	for i, c := range text {
		if c >= ' ' && c != '"' && c != '\\' || c == 0x1f && style == as57 {
			continue
		}
		dst, plain = append(dst, text[plain:i]...), i+1
		if escape := jsonEscapes[c]; escape != 0 {
			dst = append(dst, '\\', escape)
		} else {
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		}
	}
	return append(append(dst, text[plain:]...), '"')
}

// appendDouble follows the server: the shortest digits, written out in full
// from 1e-15 up to 1e15 and wherever a fraction remains, and never like an integer.
func (style jsonStyle) appendDouble(dst []byte, f float64) []byte {
	start := len(dst)
	if size := math.Abs(f); f == 0 || size >= 1e-15 && (size < 1e15 || f != math.Trunc(f)) {
		dst = strconv.AppendFloat(dst, f, 'f', -1, 64)
		if bytes.IndexByte(dst[start:], '.') < 0 && style != as57 {
			dst = append(dst, ".0"...)
		}
		return dst
	}
	dst = strconv.AppendFloat(dst, f, 'e', -1, 64)
	if plus := bytes.IndexByte(dst[start:], '+'); plus >= 0 {
		dst = append(dst[:start+plus], dst[start+plus+1:]...)
	}
	return dst
}

// appendOpaque prints a value of an SQL type that JSON itself lacks.
func (style jsonStyle) appendOpaque(dst []byte, code byte, data []byte) ([]byte, error) {
	switch code {
	case mysql.MYSQL_TYPE_NEWDECIMAL:
		return appendJSONDecimal(dst, data)
	case mysql.MYSQL_TYPE_DATE, mysql.MYSQL_TYPE_DATETIME, mysql.MYSQL_TYPE_TIMESTAMP, mysql.MYSQL_TYPE_TIME:
		if len(data) != 8 {
			return dst, errMalformed
		}
		return append(appendJSONTemporal(append(dst, '"'), code, change.Signed(data)), '"'), nil
	case mysql.MYSQL_TYPE_VAR_STRING:
		if style != as57 {
			return style.appendString(dst, data), nil
		}
	}
	const bytesPerLine = 57
	newline := `\n`
	if style == as57 {
		newline = "\n"
	}
	dst = append(strconv.AppendUint(append(dst, `"base64:type`...), uint64(code), 10), ':')
	for len(data) > bytesPerLine {
		dst, data = append(base64.StdEncoding.AppendEncode(dst, data[:bytesPerLine]), newline...), data[bytesPerLine:]
	}
	return append(base64.StdEncoding.AppendEncode(dst, data), '"'), nil
}

func appendJSONDecimal(dst, data []byte) ([]byte, error) {
	const maxDigits = 76 // what 256 bits hold; the server's limit is 65
	if len(data) < 3 {
		return dst, errMalformed
	}
	precision, scale, packed := int(data[0]), int(data[1]), data[2:]
	if precision > maxDigits || scale > precision || len(packed) < packedDecimalSize(precision, scale) {
		return dst, errMalformed
	}
	digits, negative := unpackDecimal(packed, precision, scale)
	var wide [32]byte
	return change.AppendDecimal(dst, digits.Append(wide[:0], negative, len(wide)), scale), nil
}

func appendJSONTemporal(dst []byte, code byte, packed int64) []byte {
	const fractionBits = 24
	if code == mysql.MYSQL_TYPE_TIME {
		return change.AppendTime(dst, packedTime(packed, fractionBits, 1), 6)
	}
	moment := civilOfPacked(uint64(packed) >> fractionBits)
	moment.Micro = int(packed & (1<<fractionBits - 1))
	if code == mysql.MYSQL_TYPE_DATE {
		return moment.AppendDate(dst)
	}
	return moment.AppendDateTime(dst, 6)
}
