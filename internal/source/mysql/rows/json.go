package rows

import (
	"encoding/binary"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// The types of MySQL's binary JSON.
const (
	jsonSmallObject = iota
	jsonLargeObject
	jsonSmallArray
	jsonLargeArray
	jsonLiteral
	jsonInt16
	jsonUint16
	jsonInt32
	jsonUint32
	jsonInt64
	jsonUint64
	jsonDouble
	jsonString
	jsonOpaque = 15
)

// maxJSONDepth is above the server's own limit of 100.
const maxJSONDepth = 150

// A jsonValue is a value of binary JSON. Its data may run on past its end.
type jsonValue struct {
	kind byte
	data []byte
}

// jsonDocument reads a whole document. An empty one, which a NOT NULL column gets by default, is null.
func jsonDocument(stored []byte) jsonValue {
	if len(stored) == 0 {
		return jsonValue{jsonLiteral, []byte{0}}
	}
	return jsonValue{stored[0], stored[1:]}
}

func (v jsonValue) isContainer() bool { return v.kind <= jsonLargeArray }

// A jsonContainer is an object or array: a count and a size, an entry per key,
// an entry per value, then the keys and the values that don't fit in their entries.
type jsonContainer struct {
	data     []byte
	isObject bool
	count    int
	word     int // the size of a count or offset
	values   int // where the value entries start
}

func (v jsonValue) container() (jsonContainer, error) {
	c := jsonContainer{isObject: v.kind <= jsonLargeObject, word: 2 + 2*int(v.kind&1)}
	if len(v.data) < 2*c.word {
		return c, errMalformed
	}
	c.count, c.values = int(change.Uint(v.data[:c.word])), 2*c.word
	size := int(change.Uint(v.data[c.word : 2*c.word]))
	if c.isObject {
		c.values += c.count * (c.word + 2)
	}
	if size > len(v.data) || c.headerSize() > size {
		return c, errMalformed
	}
	c.data = v.data[:size]
	return c, nil
}

func (c *jsonContainer) headerSize() int { return c.values + c.count*(1+c.word) }

func (c *jsonContainer) key(i int) ([]byte, error) {
	entry := c.data[2*c.word+i*(c.word+2):]
	start := int(change.Uint(entry[:c.word]))
	end := start + int(binary.LittleEndian.Uint16(entry[c.word:]))
	if end > len(c.data) {
		return nil, errMalformed
	}
	return c.data[start:end], nil
}

func (c *jsonContainer) value(i int) (jsonValue, error) {
	entry := c.data[c.values+i*(1+c.word):][:1+c.word]
	kind := entry[0]
	if kind >= jsonLiteral && kind <= jsonUint16 || c.word == 4 && (kind == jsonInt32 || kind == jsonUint32) {
		return jsonValue{kind, entry[1:]}, nil
	}
	offset := int(change.Uint(entry[1:]))
	if offset < c.headerSize() || offset > len(c.data) {
		return jsonValue{}, errMalformed
	}
	return jsonValue{kind, c.data[offset:]}, nil
}

// appendJSON appends a stored document as the server prints it.
func appendJSON(dst, stored []byte, style jsonStyle) ([]byte, error) {
	p := newJSONPrinter(dst, len(stored))
	p.style = style
	err := p.value(jsonDocument(stored), 0)
	return p.out, err
}

type jsonPrinter struct {
	out []byte
	// limit stops a malformed document whose values overlap from growing without end.
	limit int
	style jsonStyle
}

func newJSONPrinter(dst []byte, storedSize int) jsonPrinter {
	return jsonPrinter{out: dst, limit: len(dst) + 16*storedSize + 128}
}

func (p *jsonPrinter) value(v jsonValue, depth int) (err error) {
	if depth > maxJSONDepth || len(p.out) > p.limit {
		return errMalformed
	}
	if !v.isContainer() {
		p.out, err = p.style.appendScalar(p.out, v)
		return err
	}
	c, err := v.container()
	if err != nil {
		return err
	}
	p.open(c.isObject)
	for i := range c.count {
		var key []byte
		if c.isObject {
			if key, err = c.key(i); err != nil {
				return err
			}
		}
		p.member(i, c.isObject, key)
		member, err := c.value(i)
		if err != nil {
			return err
		}
		if err := p.value(member, depth+1); err != nil {
			return err
		}
	}
	p.close(c.isObject)
	return nil
}

func (p *jsonPrinter) open(isObject bool) {
	if isObject {
		p.out = append(p.out, '{')
	} else {
		p.out = append(p.out, '[')
	}
}

func (p *jsonPrinter) member(i int, isObject bool, key []byte) {
	if i > 0 {
		p.out = append(p.out, ", "...)
	}
	if isObject {
		p.out = append(p.style.appendString(p.out, key), ": "...)
	}
}

func (p *jsonPrinter) close(isObject bool) {
	if isObject {
		p.out = append(p.out, '}')
	} else {
		p.out = append(p.out, ']')
	}
}
