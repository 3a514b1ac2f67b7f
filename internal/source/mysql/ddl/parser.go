package ddl

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A parser is a cursor over a statement's tokens. Its first error sticks, and
// from then on it is at the end, so every loop stops and callers check once.
type parser struct {
	session Session
	lexer   lexer
	tokens  []token
	pos     int
	err     error

	// foreignKeys and periods hold those that have been read.
	foreignKeys []change.ForeignKey
	periods     []period
}

func newParser(statement string, s Session) *parser {
	return &parser{session: s, lexer: lexer{session: s, rest: statement}}
}

func (p *parser) fail(err error) {
	if p.err == nil {
		p.err = err
	}
}

// unexpected fails at the current token.
func (p *parser) unexpected(wanted string) {
	switch t := p.peek(); t.kind {
	case brokenToken:
		p.fail(errors.New(t.text))
	case endToken:
		p.fail(fmt.Errorf("expected %s, found the end", wanted))
	case stringToken, bytesToken, numberToken: // it may be the value of a column that the job leaves out
		p.fail(fmt.Errorf("expected %s, found a value", wanted))
	default:
		p.fail(fmt.Errorf("expected %s, found %q", wanted, abbreviate(t.text)))
	}
}

// rewind returns to an earlier position and forgets the error.
func (p *parser) rewind(pos int) { p.pos, p.err = pos, nil }

func (p *parser) peekAt(ahead int) token {
	if p.err != nil {
		return token{}
	}
	for len(p.tokens) <= p.pos+ahead {
		p.tokens = append(p.tokens, p.lexer.next())
	}
	return p.tokens[p.pos+ahead]
}

func (p *parser) peek() token { return p.peekAt(0) }

func (p *parser) next() token {
	if p.atEnd() {
		p.unexpected("more")
		return token{}
	}
	p.pos++
	return p.tokens[p.pos-1]
}

func (p *parser) atEnd() bool {
	t := p.peek()
	if t.kind == brokenToken {
		p.fail(errors.New(t.text))
	}
	return p.err != nil || t.kind == endToken || t.is(";")
}

func (p *parser) expectEnd() {
	if !p.atEnd() {
		p.unexpected("the end")
	}
}

// at reports whether these keywords or symbols come next, in this order.
func (p *parser) at(sequence ...string) bool {
	for i, text := range sequence {
		if !p.peekAt(i).is(text) {
			return false
		}
	}
	return true
}

func (p *parser) atAny(choices ...string) bool { return slices.ContainsFunc(choices, p.peek().is) }

func (p *parser) accept(sequence ...string) bool {
	if !p.at(sequence...) {
		return false
	}
	p.pos += len(sequence)
	return true
}

func (p *parser) acceptAny(choices ...string) bool {
	if !p.atAny(choices...) {
		return false
	}
	p.pos++
	return true
}

// skipAny passes a run of the given keywords.
func (p *parser) skipAny(choices ...string) {
	for p.atAny(choices...) {
		p.pos++
	}
}

func (p *parser) expect(sequence ...string) {
	for _, text := range sequence {
		if !p.accept(text) {
			p.unexpected(text)
		}
	}
}

// group reads a parenthesised group and returns the tokens inside it.
func (p *parser) group() []token {
	p.expect("(")
	start := p.pos
	for depth := 1; p.err == nil; {
		switch t := p.next(); {
		case t.is("("):
			depth++
		case t.is(")"):
			if depth--; depth == 0 {
				return p.tokens[start : p.pos-1]
			}
		}
	}
	return nil
}

// skip passes one token, or one whole group.
func (p *parser) skip() {
	if p.at("(") {
		p.group()
	} else {
		p.next()
	}
}

// skipUntil stops at the end, or before any of stops outside parentheses.
func (p *parser) skipUntil(stops ...string) {
	for !p.atEnd() && !p.atAny(stops...) {
		p.skip()
	}
}

func (p *parser) name() string {
	if t := p.peek(); !t.isName() || t.text == "" || !utf8.ValidString(t.text) {
		p.unexpected("a name")
	}
	return p.next().text
}

// nameOrString reads a name that may be quoted as a string, as an engine's may.
func (p *parser) nameOrString() string {
	if p.peek().kind == stringToken {
		return p.next().text
	}
	return p.name()
}

func (p *parser) tableName() change.TableName { return p.tableNameIn(p.session.Database) }

func (p *parser) tableNameIn(database string) change.TableName {
	table := p.name()
	if p.at(".") && p.peekAt(1).isName() {
		p.next()
		database, table = table, p.name()
	}
	return change.TableName{Database: p.session.foldName(database), Table: p.session.foldName(table)}
}

// tableNames reads a list of tables, leaving out repeats.
func (p *parser) tableNames() []change.TableName {
	var names []change.TableName
	for more := true; more; more = p.accept(",") {
		if name := p.tableName(); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// columnName drops the qualifiers that older servers allow.
func (p *parser) columnName() string {
	name := p.name()
	for p.accept(".") {
		name = p.name()
	}
	return name
}

func (p *parser) integer() int64 {
	n, err := strconv.ParseUint(p.peek().text, 10, 32)
	if err != nil || p.peek().kind != numberToken {
		p.unexpected("a whole number")
	}
	p.next()
	return int64(n)
}

// skipLockWait passes MariaDB's WAIT n or NOWAIT.
func (p *parser) skipLockWait() {
	if p.at("WAIT") && p.peekAt(1).kind == numberToken {
		p.pos += 2
	} else {
		p.accept("NOWAIT")
	}
}

// atQuery reports whether a query starts here, perhaps within parentheses.
func (p *parser) atQuery() bool {
	depth := 0
	for p.peekAt(depth).is("(") {
		depth++
	}
	t := p.peekAt(depth)
	return t.is("SELECT") || t.is("TABLE") || t.is("VALUES") || t.is("WITH") && !p.peekAt(depth+1).is("SYSTEM")
}
