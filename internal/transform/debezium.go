package transform

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// isDebeziums reports whether a mask is one of those that keep a text's type, and leave other columns alone.
func (m mask) isDebeziums() bool {
	return m.How == change.Stars || m.How == change.Cut || m.How == change.Salted
}

// debeziumMasker is masker for those. A hash is cut to its column's length.
func (m mask) debeziumMasker() func(dst, text []byte) []byte {
	switch m.How {
	case change.Stars:
		return func(dst, _ []byte) []byte { return append(dst, bytes.Repeat([]byte("*"), m.Length)...) }
	case change.Cut:
		return func(dst, text []byte) []byte {
			if m.column.Kind == change.Binary {
				return append(dst, text[:min(len(text), m.Length)]...)
			}
			for left := m.Length; len(text) > 0; {
				r, size := utf8.DecodeRune(text)
				if left -= utf16.RuneLen(r); left < 0 { // Java counts so
					break
				}
				dst, text = append(dst, text[:size]...), text[size:]
			}
			return dst
		}
	}
	digest := change.Digests[m.Algorithm]()
	return func(dst, text []byte) []byte {
		if m.Serialized {
			text = serialized(text)
		}
		digest.Reset()
		digest.Write(append([]byte(m.Key()), text...))
		return hex.AppendEncode(dst, digest.Sum(nil))[:len(dst)+int(min(int64(2*digest.Size()), m.column.Size))]
	}
}

// serialized is what Java's ObjectOutputStream makes of a string.
func serialized(text []byte) []byte {
	var body []byte
	for _, unit := range utf16.Encode(bytes.Runes(text)) {
		switch {
		case unit > 0 && unit < 0x80:
			body = append(body, byte(unit))
		case unit < 0x800:
			body = append(body, 0xc0|byte(unit>>6), 0x80|byte(unit&0x3f))
		default:
			body = append(body, 0xe0|byte(unit>>12), 0x80|byte(unit>>6&0x3f), 0x80|byte(unit&0x3f))
		}
	}
	if len(body) > math.MaxUint16 {
		return append(binary.BigEndian.AppendUint64([]byte("\xac\xed\x00\x05\x7c"), uint64(len(body))), body...)
	}
	return append(binary.BigEndian.AppendUint16([]byte("\xac\xed\x00\x05\x74"), uint16(len(body))), body...)
}
