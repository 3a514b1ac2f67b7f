package events

import (
	"encoding/base64"
	"encoding/binary"
	"math"
	"slices"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// escapes gives the letter after the backslash for each ASCII character that needs one.
var escapes = func() (table [256]byte) {
	for c := range ' ' {
		table[c] = 'u'
	}
	for c := utf8.RuneSelf; c < len(table); c++ {
		table[c] = '?'
	}
	table['\b'], table['\t'], table['\n'], table['\f'], table['\r'], table['"'], table['\\'] = 'b', 't', 'n', 'f', 'r', '"', '\\'
	return table
}()

// appendString appends a JSON string, byte for byte as Kafka Connect spells it,
// since a key's bytes choose its partition. It fails for text that is not Unicode.
func appendString(dst, text []byte) (_ []byte, ok bool) {
	dst = append(dst, '"')
	plain := 0
	for i := 0; i < len(text); {
		if i+8 <= len(text) && arePlain(binary.LittleEndian.Uint64(text[i:])) {
			i += 8
			continue
		}
		if len(text) >= 8 && i+8 > len(text) && arePlain(binary.LittleEndian.Uint64(text[len(text)-8:])) {
			break
		}
		for i < len(text)-1 && escapes[text[i]] == 0 {
			i++
		}
		escape := escapes[text[i]]
		if escape == 0 {
			break
		}
		c, size := utf8.DecodeRune(text[i:])
		if size == 2 || size == 3 {
			i += size
			continue
		}
		switch dst = append(dst, text[plain:i]...); {
		case size == 4:
			high, low := utf16.EncodeRune(c)
			dst = appendUnit(appendUnit(dst, high), low)
		case escape == 'u':
			dst = appendUnit(dst, c)
		case escape != '?':
			dst = append(dst, '\\', escape)
		case isSurrogate(text[i:]): // MySQL lets them into utf8mb4
			dst, size = appendUnit(dst, 0xd000|rune(text[i+1]&0x3f)<<6|rune(text[i+2]&0x3f)), 3
		default:
			return dst, false
		}
		i += size
		plain = i
	}
	return append(append(dst, text[plain:]...), '"'), true
}

// arePlain reports whether none of eight bytes has an entry in escapes. A subtraction sets a byte's top bit where it borrows.
func arePlain(bytes uint64) bool {
	const each = 0x0101010101010101
	return (bytes|(bytes-each*' ')|((bytes^each*'"')-each)|((bytes^each*'\\')-each))&(each*0x80) == 0
}

func isSurrogate(text []byte) bool {
	return len(text) >= 3 && text[0] == 0xed && text[1]&0xe0 == 0xa0 && text[2]&0xc0 == 0x80
}

func appendUnit(dst []byte, unit rune) []byte {
	const digits = "0123456789ABCDEF"
	return append(dst, '\\', 'u', digits[unit>>12], digits[unit>>8&15], digits[unit>>4&15], digits[unit&15])
}

// quote spells a name, which the source has already found to be Unicode.
func quote(name string) string {
	quoted, _ := appendString(nil, []byte(name))
	return string(quoted)
}

func appendBytes(dst, value []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(dst, '"'), value), '"')
}

// appendFloat gives a whole number a fraction, so that it is read as a float. One that is not finite is a string, as in Kafka Connect.
func appendFloat(dst []byte, f float64, bits int) []byte {
	switch {
	case math.IsNaN(f):
		return append(dst, `"NaN"`...)
	case math.IsInf(f, 1):
		return append(dst, `"Infinity"`...)
	case math.IsInf(f, -1):
		return append(dst, `"-Infinity"`...)
	}
	start := len(dst)
	if dst = strconv.AppendFloat(dst, f, 'g', -1, bits); !slices.ContainsFunc(dst[start:], func(c byte) bool { return c == '.' || c == 'e' }) {
		dst = append(dst, ".0"...)
	}
	return dst
}

// appendUnlessZero appends null for 0.
func appendUnlessZero(dst []byte, n uint64) []byte {
	if n == 0 {
		return append(dst, "null"...)
	}
	return strconv.AppendUint(dst, n, 10)
}
