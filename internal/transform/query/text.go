package query

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/twmb/murmur3"
	"golang.org/x/text/cases"
	"golang.org/x/text/language"
)

// Positions and lengths count characters, from 1.
var textFunctions = map[string]function{
	"ASCII": plain("t", intType, func(_ *frame, a []value) value {
		first, size := utf8.DecodeRune(a[0].text())
		return value{null: size == 0, n: int64(first)}
	}),
	"CHAR CHR": plain("i", textType, func(f *frame, a []value) value {
		if a[0].n > utf8.MaxRune || a[0].n < 0 || !utf8.ValidRune(rune(a[0].n)) {
			return f.fail(errors.New("a number is the code of no character"))
		}
		return f.made(utf8.AppendRune(f.text, rune(a[0].n)))
	}),
	"CHAR_LENGTH LENGTH": plain("t", bigintType, func(_ *frame, a []value) value { return value{n: length(a[0].text())} }),
	"OCTET_LENGTH":       ofBytes(bigintType, func(_ *frame, v value) value { return count(len(v.text())) }),
	"BIT_LENGTH":         ofBytes(bigintType, func(_ *frame, v value) value { return count(8 * len(v.text())) }),
	"MURMUR64":           ofBytes(bigintType, func(_ *frame, v value) value { return value{n: int64(murmur3.Sum64(v.text()))} }),

	"CONCAT":      concat,
	"CONCAT_WS":   nullAware("tt*", textType, 0, func(f *frame, a []value) value { return f.join(a[0].text(), a[1:]...) }),
	"LOWER LCASE": recasing(cases.Lower, 'A', 'a'), "UPPER UCASE": recasing(cases.Upper, 'a', 'A'),
	"HEXTORAW": plain("t", textType, hexToRaw), "RAWTOHEX": {"?", rawToHex}, "SOUNDEX": plain("t", textType, soundex),

	"LEFT": plain("ti", textType, func(_ *frame, a []value) value { return textValue(a[0].text()[:offset(a[0].text(), a[1].n)]) }),
	"RIGHT": plain("ti", textType, func(_ *frame, a []value) value {
		return textValue(a[0].text()[offset(a[0].text(), length(a[0].text())-max(0, a[1].n)):])
	}),
	"SUBSTRING SUBSTR": {"?i|i", substring},
	"INSERT":           nullAware("tiit", textType, 0, insert),
	"LPAD":             padding(true), "RPAD": padding(false),
	"LTRIM": trimming(bytes.TrimLeft), "RTRIM": trimming(bytes.TrimRight), "TRIM": trimming(bytes.Trim),
	"REPEAT": plain("ti", textType, func(f *frame, a []value) value { return f.repeat(a[0].text(), a[1].n) }),
	"SPACE":  plain("i", textType, func(f *frame, a []value) value { return f.repeat([]byte(" "), a[0].n) }),
	"REPLACE": nullAware("tt|t", textType, 2, func(f *frame, a []value) value {
		return f.replace(a[0].text(), a[1].text(), optional(a, 2).text())
	}),
	"TRANSLATE": nullAware("ttt", textType, 2, translate),

	"LOCATE":   nullAware("tt|i", intType, 0, func(_ *frame, a []value) value { return locate(a[0], a[1], optional(a, 2)) }),
	"POSITION": nullAware("tt", intType, 0, func(_ *frame, a []value) value { return locate(a[0], a[1], value{}) }),
	"INSTR":    nullAware("tt|i", intType, 0, func(_ *frame, a []value) value { return locate(a[1], a[0], optional(a, 2)) }),
}

// concat passes over NULL.
var concat = nullAware("t*", textType, 0, func(f *frame, a []value) value { return f.join(nil, a...) })

// optional returns an argument, or a zero for one that is left out.
func optional(a []value, i int) value {
	if i < len(a) {
		return a[i]
	}
	return value{}
}

func length(text []byte) int64 { return int64(utf8.RuneCount(text)) }

// offset counts the bytes of the first few characters.
func offset(text []byte, characters int64) (at int) {
	for ; characters > 0 && at < len(text); characters-- {
		_, size := utf8.DecodeRune(text[at:])
		at += size
	}
	return at
}

// ofBytes is a function of bytes, or of anything else as text.
func ofBytes(t valueType, apply func(*frame, value) value) function {
	return function{"?", func(c *call) *node {
		if c.args[0].family == binaries {
			return unary(t, c.args[0], apply)
		}
		return unary(t, c.convert(c.args[0], textType), apply)
	}}
}

func (f *frame) join(separator []byte, parts ...value) value {
	text, between := f.text, []byte(nil)
	for _, part := range parts {
		if !part.null && len(text) <= maxTextBytes {
			text, between = append(append(text, between...), part.text()...), separator
		}
	}
	return f.made(text)
}

func (f *frame) repeat(text []byte, times int64) value {
	if len(text) == 0 || times <= 0 {
		return value{}
	} else if times > int64(maxTextBytes/len(text)) {
		return f.fail(errTooLong)
	}
	return f.made(append(f.text, bytes.Repeat(text, int(times))...))
}

func (f *frame) replace(text, old, with []byte) value {
	if len(old) == 0 {
		return textValue(text)
	} else if bytes.Count(text, old)*len(with) > maxTextBytes {
		return f.fail(errTooLong)
	}
	return f.made(append(f.text, bytes.ReplaceAll(text, old, with)...))
}

// recasing turns the letters from one on into those from another, and leaves all but ASCII to Unicode's rules.
func recasing(caser func(language.Tag, ...cases.Option) cases.Caser, from, to byte) function {
	var ascii [utf8.RuneSelf]byte
	for c := range byte(utf8.RuneSelf) {
		if ascii[c] = c; c-from < 26 {
			ascii[c] += to - from
		}
	}
	return function{"t", func(c *call) *node {
		return unary(textType, c.args[0], func(f *frame, v value) value {
			text := append(f.text, v.text()...)
			for i, added := 0, text[len(f.text):]; i < len(added); i++ {
				if added[i] >= utf8.RuneSelf {
					return f.made(append(f.text, caser(language.Und).Bytes(v.text())...))
				}
				added[i] = ascii[added[i]]
			}
			return f.made(text)
		})
	}}
}

// hexToRaw reads four digits for each unit of UTF-16.
func hexToRaw(f *frame, a []value) value {
	raw, err := hex.AppendDecode(nil, a[0].text())
	var units []uint16
	for pair := range slices.Chunk(raw[:len(raw)&^1], 2) {
		units = append(units, binary.BigEndian.Uint16(pair))
	}
	characters := utf16.Decode(units)
	if err != nil || len(raw)%2 != 0 || !slices.Equal(utf16.Encode(characters), units) {
		return f.fail(errors.New("a text is not four hexadecimal digits for each character"))
	}
	return f.made(append(f.text, string(characters)...))
}

func rawToHex(c *call) *node {
	if c.args[0].family == binaries {
		return unary(textType, c.args[0], func(f *frame, v value) value { return f.made(hex.AppendEncode(f.text, v.text())) })
	}
	return unary(textType, c.convert(c.args[0], textType), func(f *frame, v value) value {
		units, _ := binary.Append(nil, binary.BigEndian, utf16.Encode(bytes.Runes(v.text()))) // it takes any slice of integers
		return f.made(hex.AppendEncode(f.text, units))
	})
}

// soundex is the American one: a vowel parts two equal sounds, and H and W don't.
func soundex(f *frame, a []value) value {
	sounds := []string{"AEIOUY", "BFPV", "CGJKQSXZ", "DT", "L", "MN", "R"}
	code, last := []byte{}, 0
	for _, c := range a[0].text() {
		if c &^= 'a' - 'A'; c < 'A' || c > 'Z' || len(code) == 4 {
			continue
		}
		sound := slices.IndexFunc(sounds, func(letters string) bool { return strings.IndexByte(letters, c) >= 0 })
		switch {
		case len(code) == 0:
			code = append(code, c)
		case sound < 0:
			continue
		case sound > 0 && sound != last:
			code = append(code, '0'+byte(sound))
		}
		last = sound
	}
	return f.made(append(f.text, append(code, "0000"...)[:4]...))
}

// substring is NULL where it would be empty. A date is cut from its text as yyyy-MM-dd HH:mm:ss.
func substring(c *call) *node {
	if n := c.args[0]; n.family == dateTimes || n.family == instants {
		c.args[0] = unary(textType, c.wallClock(n), func(f *frame, v value) value { return f.made(v.civil().AppendDateTime(f.text, 0)) })
	}
	c.args[0] = c.convert(c.args[0], textType)
	return variadic(textType, c.args, 2, func(_ *frame, a []value) value {
		text, skipped, wanted := a[0].text(), max(0, a[1].n-1), int64(len(a[0].text()))
		if a[1].n < 0 {
			skipped = length(text) + a[1].n
		}
		if len(a) > 2 && !a[2].null {
			wanted = max(0, a[2].n) + min(0, skipped)
		}
		text = text[offset(text, skipped):]
		text = text[:offset(text, wanted)]
		return textOrNull(text, len(text) > 0)
	})
}

// insert changes nothing unless it both removes and adds something.
func insert(f *frame, a []value) value {
	text, start, removed, added := a[0].text(), a[1].n, a[2].n, a[3]
	switch {
	case a[1].null || a[2].null:
		return null
	case a[0].null:
		return added
	case start < 1 || start > length(text)+1 || removed <= 0 || len(added.text()) == 0:
		return a[0]
	}
	at := offset(text, start-1)
	return f.join(nil, textValue(text[:at]), added, textValue(text[at+offset(text[at:], removed):]))
}

// firstCharacter is all that padding and trimming take of an argument. It is a space if there is none.
func firstCharacter(v value) []byte {
	if len(v.text()) == 0 {
		return []byte(" ")
	}
	return v.text()[:offset(v.text(), 1)]
}

func padding(left bool) function {
	return nullAware("ti|t", textType, 2, func(f *frame, a []value) value {
		kept := textValue(a[0].text()[:offset(a[0].text(), a[1].n)])
		pad := f.repeat(firstCharacter(optional(a, 2)), max(0, a[1].n)-length(kept.text()))
		if left {
			return f.join(nil, pad, kept)
		}
		return f.join(nil, kept, pad)
	})
}

func trimming(trim func([]byte, string) []byte) function {
	return nullAware("t|t", textType, 1, func(_ *frame, a []value) value {
		return textValue(trim(a[0].text(), string(firstCharacter(optional(a, 1)))))
	})
}

// translate keeps a character that has no counterpart.
func translate(f *frame, a []value) value {
	counterparts, to := map[rune]rune{}, bytes.Runes(a[2].text())
	for i, from := range bytes.Runes(a[1].text()) {
		if _, known := counterparts[from]; !known && i < len(to) {
			counterparts[from] = to[i]
		}
	}
	return f.made(append(f.text, bytes.Map(func(r rune) rune {
		if counterpart, has := counterparts[r]; has {
			return counterpart
		}
		return r
	}, a[0].text())...))
}

// locate gives 0 for none, also within NULL. From a negative position it searches backwards.
func locate(needle, within, from value) value {
	text, at := within.text(), -1
	switch {
	case within.null:
		return value{}
	case needle.null || from.null:
		return null
	case from.n >= 0:
		start := offset(text, from.n-1)
		if at = bytes.Index(text[start:], needle.text()); at >= 0 {
			at += start
		}
	case length(text)+from.n >= 0:
		at = bytes.LastIndex(text[:min(len(text), offset(text, length(text)+from.n)+len(needle.text()))], needle.text())
	}
	if at < 0 {
		return value{}
	}
	return value{n: length(text[:at]) + 1}
}
