package ddl

import "strings"

type literalKind uint8

const (
	noLiteral       literalKind = iota
	computedLiteral             // an expression, whose value we don't know
	nullLiteral
	numberLiteral // also TRUE and FALSE
	stringLiteral
	bytesLiteral    // hexadecimal or bits
	temporalLiteral // DATE '…', TIME '…' or TIMESTAMP '…'
	jsonLiteral     // JSON_ARRAY() or JSON_OBJECT(), as JSON text
)

// A literal is a column's default or a label, as written.
type literal struct {
	kind literalKind
	text string
	// introducer is the character set written before a string.
	introducer    string
	parenthesised bool
	// now marks a computed one that is the current time.
	now bool
}

// defaultValue reads what follows DEFAULT or ON UPDATE.
func (p *parser) defaultValue() literal {
	if p.at("(") {
		return p.parenthesisedValue()
	}
	if value, ok := p.literal(); ok {
		return value
	}
	if p.accept("NEXT", "VALUE", "FOR") || p.accept("PREVIOUS", "VALUE", "FOR") {
		p.tableName()
		return literal{kind: computedLiteral}
	}
	if !p.peek().isName() {
		p.unexpected("a value")
	}
	value := literal{kind: computedLiteral, now: p.next().in(clockWords)}
	if p.at("(") {
		p.group()
	}
	return value
}

var clockWords = wordSet(`CURRENT_TIMESTAMP NOW LOCALTIME LOCALTIMESTAMP`)

func (p *parser) parenthesisedValue() literal {
	start, depth := p.pos, 0
	for p.accept("(") {
		depth++
	}
	value, ok := p.literal()
	for ok && depth > 0 && p.accept(")") {
		depth--
	}
	if ok && depth == 0 {
		value.parenthesised = true
		return value
	}
	p.rewind(start)
	const longestCall = 4 // NOW ( 6 )
	inside := p.group()
	return literal{kind: computedLiteral, now: len(inside) > 0 && len(inside) <= longestCall && inside[0].in(clockWords) && (len(inside) == 1 || inside[1].is("("))}
}

// literal reads a constant, if one comes next.
func (p *parser) literal() (literal, bool) {
	switch t := p.peek(); {
	case p.accept("NULL"):
		return literal{kind: nullLiteral}, true
	case p.accept("TRUE"):
		return literal{kind: numberLiteral, text: "1"}, true
	case p.accept("FALSE"):
		return literal{kind: numberLiteral, text: "0"}, true
	case p.accept("JSON_ARRAY", "(", ")"):
		return literal{kind: jsonLiteral, text: "[]"}, true
	case p.accept("JSON_OBJECT", "(", ")"):
		return literal{kind: jsonLiteral, text: "{}"}, true
	case t.kind == numberToken:
		return literal{kind: numberLiteral, text: p.next().text}, true
	case p.atAny("-", "+") && p.peekAt(1).kind == numberToken:
		sign := strings.TrimPrefix(p.next().text, "+")
		return literal{kind: numberLiteral, text: sign + p.next().text}, true
	case p.atAny("DATE", "TIME", "TIMESTAMP") && p.peekAt(1).kind == stringToken:
		p.next()
		return literal{kind: temporalLiteral, text: p.next().text}, true
	}
	return p.stringLiteral()
}

func (p *parser) stringLiteral() (literal, bool) {
	var value literal
	if p.peek().kind == charsetToken {
		value.introducer = p.next().text
	}
	switch p.peek().kind {
	case bytesToken:
		value.kind, value.text = bytesLiteral, p.next().text
	case stringToken:
		var text strings.Builder
		for p.peek().kind == stringToken { // adjacent strings are one
			text.WriteString(p.next().text)
		}
		value.kind, value.text = stringLiteral, text.String()
	default:
		return literal{}, false
	}
	return value, true
}

// bytesOf returns the bytes that the client sent for a string. Beyond ASCII,
// those of a statement that was converted to UTF-8 are lost.
func (s Session) bytesOf(value literal) (string, bool) {
	client := s.clientCharset()
	asSent := value.kind == bytesLiteral || isUTF8(client) || client == binaryCharset
	return value.text, asSent || isASCII(value.text) && extendsASCII(client)
}

// textOf returns a string as a column in charset gives it back, in UTF-8.
func (s Session) textOf(value literal, charset string) (string, bool) {
	source := value.introducer
	switch {
	case source != "":
	case value.kind == bytesLiteral:
		source = binaryCharset
	default:
		source = s.clientCharset()
		if !isUTF8(source) && source != binaryCharset && charset != binaryCharset {
			return value.text, holds(source, value.text) && holds(charset, value.text)
		}
	}
	// To or from binary, the server converts nothing.
	if source == binaryCharset || charset == binaryCharset {
		source = charset
	}
	bytes, sent := s.bytesOf(value)
	text, decoded := decode(source, bytes)
	return text, sent && decoded && holds(charset, text)
}
