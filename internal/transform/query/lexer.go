package query

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	endToken tokenKind = iota
	wordToken
	quotedName
	stringToken
	numberToken
	symbolToken
)

type token struct {
	kind tokenKind
	text string
}

func (t token) is(word string) bool {
	return (t.kind == wordToken || t.kind == symbolToken) && strings.EqualFold(t.text, word)
}

func (t token) String() string {
	if t.kind == endToken {
		return "the end of the query"
	}
	return fmt.Sprintf("%.40q", t.text)
}

func isNameRune(r rune) bool {
	return r == '_' || r == '$' || unicode.IsLetter(r) || unicode.IsDigit(r)
}

// numberLike takes in the letters that follow a number, so that 1st is refused as a whole.
var numberLike = regexp.MustCompile(`^\.?\d(?:[eE][+-]\d|[\pL\d_$.])*`)

func tokenize(text string) (tokens []token, err error) {
	for {
		text = strings.TrimLeftFunc(text, unicode.IsSpace)
		first, size := utf8.DecodeRuneInString(text)
		t := token{kind: symbolToken}
		switch {
		case text == "":
			return append(tokens, token{}), nil
		case strings.HasPrefix(text, "--"):
			_, text, _ = strings.Cut(text, "\n")
			continue
		case strings.HasPrefix(text, "/*"):
			var closed bool
			if _, text, closed = strings.Cut(text[2:], "*/"); !closed {
				return nil, errors.New("a comment is not closed")
			}
			continue
		case first == '\'' || first == '`' || first == '"':
			if t.kind = quotedName; first == '\'' {
				t.kind = stringToken
			}
			if t.text, size = unquote(text); size == 0 {
				return nil, errors.New("a quote is not closed")
			}
			tokens, text = append(tokens, t), text[size:]
			continue
		case numberLike.MatchString(text):
			t.kind, size = numberToken, len(numberLike.FindString(text))
		case strings.HasPrefix(text, "||"):
			size = 2
		case isNameRune(first):
			t.kind, size = wordToken, span(text, isNameRune)
		case strings.ContainsRune("<>=!", first):
			size = span(text, func(r rune) bool { return strings.ContainsRune("<>=!", r) })
		}
		t.text = text[:size]
		tokens, text = append(tokens, t), text[size:]
	}
}

func span(text string, belongs func(rune) bool) int {
	return len(text) - len(strings.TrimLeftFunc(text, belongs))
}

// unquote reads quoted text in which a doubled quote stands for one. Its size is 0 if it never ends.
func unquote(text string) (content string, size int) {
	quote := text[:1]
	for at := 1; at < len(text); at++ {
		if text[at] != quote[0] {
			continue
		}
		if !strings.HasPrefix(text[at+1:], quote) {
			return strings.ReplaceAll(text[1:at], quote+quote, quote), at + 1
		}
		at++
	}
	return "", 0
}
