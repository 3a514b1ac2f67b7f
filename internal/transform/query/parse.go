// Package query is the SQL of the Sql transform: a select list and a WHERE, with SeaTunnel's functions.
// The transforms that derive columns are expressions of it too.
//
// Invariant: a query looks at one row alone and always gives the same result for it, so a
// replay changes nothing and a copy can be verified. All other SQL is refused by name.
package query

import (
	"fmt"
	"strings"
)

// A Query is a parsed SELECT.
type Query struct {
	Items []Item
	// Where is nil if every row passes.
	Where *Expr
}

// An Item is one entry of the select list: a Column, a Value that is computed, or with neither a *.
type Item struct {
	Column, Alias string
	Value         *Expr
}

// IsStar reports whether the item stands for all columns.
func (i Item) IsStar() bool { return i.Column == "" && i.Value == nil }

// An Expr is a column, a literal, or else a function of other expressions. Operators are functions too.
type Expr struct {
	column  string
	literal *token

	name     string
	function function
	args     []*Expr
}

const (
	maxQueryBytes = 64 << 10
	maxDepth      = 50
)

const supported = "Sql takes a select list and a WHERE over one row of one table; docs/expressions.md lists its operators and functions"

// Parse reads a query.
func Parse(text string) (*Query, error) {
	if len(text) > maxQueryBytes {
		return nil, fmt.Errorf("the query is longer than %d bytes; shorten it", maxQueryBytes)
	}
	tokens, err := tokenize(text)
	if err != nil {
		return nil, err
	}
	p := &parser{tokens: tokens}
	q := p.query()
	if p.err != nil {
		return nil, fmt.Errorf("%w; %s", p.err, supported)
	}
	return q, nil
}

// A parser keeps its first error, and from then on sees only the end.
type parser struct {
	tokens []token
	depth  int
	err    error
}

func (p *parser) peek() token { return p.tokens[0] }

// ahead is the token so many places after the next.
func (p *parser) ahead(places int) token { return p.tokens[min(places, len(p.tokens)-1)] }

func (p *parser) next() token {
	t := p.tokens[0]
	if t.kind != endToken {
		p.tokens = p.tokens[1:]
	}
	return t
}

// accept takes the words if all of them come next.
func (p *parser) accept(words ...string) bool {
	for i, word := range words {
		if !p.ahead(i).is(word) {
			return false
		}
	}
	p.tokens = p.tokens[len(words):]
	return true
}

func (p *parser) fail(format string, arguments ...any) {
	if p.err == nil {
		p.err, p.tokens = fmt.Errorf(format, arguments...), []token{{}}
	}
}

// keywords can't be bare names, so the list never grows. Those with a description are SQL that we lack.
var keywords = map[string]string{
	"SELECT": "a subquery", "FROM": "", "WHERE": "", "AS": "", "AND": "", "OR": "", "NOT": "", "IN": "", "IS": "", "LIKE": "", "NULL": "",
	"TRUE": "", "FALSE": "", "DISTINCT": "DISTINCT", "JOIN": "JOIN", "LEFT": "JOIN", "RIGHT": "JOIN", "INNER": "JOIN", "CROSS": "JOIN",
	"FULL": "JOIN", "LATERAL": "LATERAL VIEW", "GROUP": "GROUP BY", "ORDER": "ORDER BY", "HAVING": "HAVING", "LIMIT": "LIMIT",
	"UNION": "UNION", "CASE": "", "BETWEEN": "", "EXISTS": "EXISTS", "ESCAPE": "ESCAPE", "REGEXP": "REGEXP", "RLIKE": "RLIKE",
	"WITH": "WITH", "INTERVAL": "INTERVAL", "CURRENT_DATE": "", "CURRENT_TIME": "", "CURRENT_TIMESTAMP": "",
}

// unexpected names the construct that the next token begins, where it can.
func (p *parser) unexpected(wanted string) {
	switch t, word := p.peek(), strings.ToUpper(p.peek().text); {
	case t.kind == wordToken && keywords[word] != "":
		p.fail("%s is not supported", keywords[word])
	case t.kind == wordToken && refused[word] != "":
		p.fail("%s %s", word, refused[word])
	case t.kind == symbolToken && strings.Contains("|&^~[", t.text):
		p.fail("the operator %s is not supported", t.text)
	case t.is("(") && p.ahead(1).is("SELECT"):
		p.fail("a subquery is not supported")
	default:
		p.fail("%s stands where %s should", t, wanted)
	}
}

func (p *parser) expect(word string) {
	if !p.accept(word) {
		p.unexpected(word)
	}
}

func (p *parser) atName() bool {
	_, reserved := keywords[strings.ToUpper(p.peek().text)]
	return p.peek().kind == quotedName && p.peek().text != "" || p.peek().kind == wordToken && !reserved
}

// name reads a name with any qualifiers, and returns its last part.
func (p *parser) name(wanted string) string {
	for {
		if !p.atName() {
			p.unexpected(wanted)
			return ""
		}
		if part := p.next().text; !p.accept(".") {
			return part
		}
	}
}

func (p *parser) alias() string {
	if p.accept("AS") || p.atName() {
		return p.name("an alias")
	}
	return ""
}

// star takes a * with any qualifiers.
func (p *parser) star() bool {
	at := 0
	for kind := p.peek().kind; (kind == wordToken || kind == quotedName) && p.ahead(at+1).is("."); kind = p.ahead(at).kind {
		at += 2
	}
	if !p.ahead(at).is("*") {
		return false
	}
	p.tokens = p.tokens[at+1:]
	return true
}

func (p *parser) item(number int) Item {
	if p.star() {
		return Item{}
	}
	value, alias := p.expression(), p.alias()
	if value.column != "" {
		return Item{Column: value.column, Alias: alias}
	}
	if alias == "" && (p.peek().is(",") || p.peek().is("FROM")) {
		p.fail("item %d of the select list is computed, and has no name; give it one with AS", number)
	}
	return Item{Value: value, Alias: alias}
}

func (p *parser) query() *Query {
	q := &Query{}
	p.expect("SELECT")
	for more := true; more; more = p.accept(",") {
		q.Items = append(q.Items, p.item(len(q.Items)+1))
	}
	p.expect("FROM")
	p.name("a table") // a step has one input, whatever it is called
	if p.alias(); p.peek().is(",") {
		p.fail("JOIN is not supported")
	}
	if p.accept("WHERE") {
		q.Where = p.expression()
	}
	if p.accept(";"); p.peek().kind != endToken {
		p.unexpected("the end")
	}
	return q
}
