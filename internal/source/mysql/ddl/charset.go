package ddl

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

const binaryCharset = "binary"

type charset struct {
	charBytes int
	// collation is the default collation's name after the character set's.
	collation string
}

var charsets = map[string]charset{
	"armscii8": {1, "general_ci"}, "ascii": {1, "general_ci"}, "big5": {2, "chinese_ci"},
	"binary": {1, ""}, "cp1250": {1, "general_ci"}, "cp1251": {1, "general_ci"},
	"cp1256": {1, "general_ci"}, "cp1257": {1, "general_ci"}, "cp850": {1, "general_ci"},
	"cp852": {1, "general_ci"}, "cp866": {1, "general_ci"}, "cp932": {2, "japanese_ci"},
	"dec8": {1, "swedish_ci"}, "eucjpms": {3, "japanese_ci"}, "euckr": {2, "korean_ci"},
	"gb18030": {4, "chinese_ci"}, "gb2312": {2, "chinese_ci"}, "gbk": {2, "chinese_ci"},
	"geostd8": {1, "general_ci"}, "greek": {1, "general_ci"}, "hebrew": {1, "general_ci"},
	"hp8": {1, "english_ci"}, "keybcs2": {1, "general_ci"}, "koi8r": {1, "general_ci"},
	"koi8u": {1, "general_ci"}, "latin1": {1, "swedish_ci"}, "latin2": {1, "general_ci"},
	"latin5": {1, "turkish_ci"}, "latin7": {1, "general_ci"}, "macce": {1, "general_ci"},
	"macroman": {1, "general_ci"}, "sjis": {2, "japanese_ci"}, "swe7": {1, "swedish_ci"},
	"tis620": {1, "thai_ci"}, "ucs2": {2, "general_ci"}, "ujis": {3, "japanese_ci"},
	"utf16": {4, "general_ci"}, "utf16le": {4, "general_ci"}, "utf32": {4, "general_ci"},
	"utf8mb3": {3, "general_ci"}, "utf8mb4": {4, "0900_ai_ci"},
}

// canonicalCharsetName spells a character set or a collation in one way.
func canonicalCharsetName(name string) string {
	name = strings.ToLower(name)
	if name == "utf8" || strings.HasPrefix(name, "utf8_") {
		return "utf8mb3" + name[len("utf8"):]
	}
	return name
}

func charsetOf(collation string) string {
	name, _, _ := strings.Cut(collation, "_")
	return name
}

func (s Session) defaultCollation(charset string) string {
	switch {
	case charset == binaryCharset:
		return binaryCharset
	case s.DefaultCollations[charset] != "":
		return canonicalCharsetName(s.DefaultCollations[charset])
	case charset == "utf8mb4" && !s.isMySQL8():
		return "utf8mb4_general_ci"
	default:
		return charset + "_" + charsets[charset].collation
	}
}

// A charsetClause is what CHARACTER SET and COLLATE said. Either may be absent.
type charsetClause struct {
	charset, collation string
}

// inheritedName is the DEFAULT that stands in place of a name.
const inheritedName = "default"

func (c charsetClause) isZero() bool { return c == charsetClause{} }

// acceptCharset reads CHARACTER SET or COLLATE and its name into c.
func (p *parser) acceptCharset(c *charsetClause) bool {
	var name *string
	switch {
	case p.accept("CHARSET"), p.accept("CHARACTER", "SET"), p.accept("CHAR", "SET"):
		name = &c.charset
	case p.accept("COLLATE"):
		name = &c.collation
	default:
		return false
	}
	p.accept("=")
	*name = canonicalCharsetName(p.nameOrString())
	return true
}

// collation resolves a clause, given the collation that applies without one.
// The result is empty if that is unknown and the clause leaves it in force.
func (s Session) collation(c charsetClause, inherited string) (string, error) {
	inherited = canonicalCharsetName(inherited)
	charset := c.charset
	if charset == "" || charset == inheritedName {
		charset = charsetOf(inherited)
	}
	collation := c.collation
	switch {
	case strings.HasPrefix(collation, "uca1400_"): // MariaDB's, valid for several character sets
		collation = charset + "_" + collation
	case collation != "" && collation != inheritedName:
	case charset == "":
		return "", nil
	case collation == "" && charset != c.charset:
		collation = inherited
	default:
		collation = s.defaultCollation(charset)
	}
	if _, known := charsets[charsetOf(collation)]; !known {
		return "", fmt.Errorf("unknown character set %q", charsetOf(collation))
	}
	return collation, nil
}

func isUTF8(charset string) bool { return charset == "utf8mb3" || charset == "utf8mb4" }

// extendsASCII reports whether ASCII bytes mean in charset what they do in ASCII.
func extendsASCII(charset string) bool {
	switch charset {
	case "ucs2", "utf16", "utf16le", "utf32", "swe7":
		return false
	default:
		return true
	}
}

// latin1High holds the characters of latin1's bytes 0x80 to 0x9F.
var latin1High = []rune("€\u0081‚ƒ„…†‡ˆ‰Š‹Œ\u008dŽ\u008f\u0090‘’“”•–—˜™š›œ\u009džŸ")

// holds reports whether text is sure to come back unchanged from a column in
// charset. It knows only the common part of the legacy character sets.
func holds(charset, text string) bool {
	if !utf8.ValidString(text) {
		return false
	}
	return !strings.ContainsFunc(text, func(r rune) bool { return !holdsRune(charset, r) })
}

func holdsRune(charset string, r rune) bool {
	switch charset {
	case "utf8mb4", "utf16", "utf16le", "utf32", binaryCharset:
		return true
	case "utf8mb3", "ucs2":
		return r <= 0xffff
	case "latin1":
		return r < 0x80 || r >= 0xa0 && r <= 0xff || strings.ContainsRune(string(latin1High), r)
	case "cp1251", "cp866", "koi8r", "koi8u":
		return r < 0x80 || r >= 'А' && r <= 'я' || r == 'Ё' || r == 'ё'
	case "gbk", "gb18030":
		return r < 0x80 || r >= 0x4e00 && r <= 0x9fa5
	case "swe7":
		return r < 0x7f && !strings.ContainsRune("@[\\]^`{|}~", r)
	default:
		return r < 0x80
	}
}

// decode returns the UTF-8 for bytes in charset, where we know it.
func decode(charset, bytes string) (string, bool) {
	switch {
	case isUTF8(charset), charset == binaryCharset:
		return bytes, holds(charset, bytes)
	case charset == "latin1":
		runes := make([]rune, len(bytes))
		for i, b := range []byte(bytes) {
			if runes[i] = rune(b); b >= 0x80 && b < 0xa0 {
				runes[i] = latin1High[b-0x80]
			}
		}
		return string(runes), true
	default:
		return bytes, extendsASCII(charset) && isASCII(bytes)
	}
}
