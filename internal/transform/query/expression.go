package query

import (
	"regexp"
	"slices"
	"strings"
)

// operation applies one of the operators.
func operation(name string, args ...*Expr) *Expr {
	return &Expr{name: name, function: operators[name], args: args}
}

func negated(e *Expr, negate bool) *Expr {
	if negate {
		return operation("NOT", e)
	}
	return e
}

func textLiteral(text string) *Expr { return &Expr{literal: &token{stringToken, text}} }

// nested reads what may contain itself.
func (p *parser) nested(read func() *Expr) *Expr {
	if p.depth++; p.depth > maxDepth {
		p.fail("the expression is nested more than %d deep", maxDepth)
		return &Expr{}
	}
	defer func() { p.depth-- }()
	return read()
}

func (p *parser) expression() *Expr {
	return p.nested(func() *Expr { return p.joined("OR", func() *Expr { return p.joined("AND", p.negation) }) })
}

func (p *parser) joined(operator string, term func() *Expr) *Expr {
	terms := []*Expr{term()}
	for p.accept(operator) {
		terms = append(terms, term())
	}
	if len(terms) == 1 {
		return terms[0]
	}
	return operation(operator, terms...)
}

func (p *parser) list() (items []*Expr) {
	for more := true; more; more = p.accept(",") {
		items = append(items, p.expression())
	}
	return items
}

func (p *parser) negation() *Expr {
	if p.accept("NOT") {
		return negated(p.nested(p.negation), true)
	}
	return p.predicate()
}

func (p *parser) predicate() *Expr {
	left := p.sum()
	if p.accept("IS") {
		negate := p.accept("NOT")
		p.expect("NULL")
		return negated(operation("IS NULL", left), negate)
	}
	switch negate := p.accept("NOT"); {
	case p.accept("IN"):
		p.expect("(")
		defer p.expect(")")
		return negated(operation("IN", append([]*Expr{left}, p.list()...)...), negate)
	case p.accept("LIKE"):
		return negated(operation("LIKE", left, p.sum()), negate)
	case p.accept("BETWEEN"):
		low := p.sum()
		p.expect("AND")
		return negated(operation("BETWEEN", left, low, p.sum()), negate)
	case negate:
		p.unexpected("IN, LIKE or BETWEEN")
	case p.peek().kind == symbolToken && orders[p.peek().text] != [3]bool{}:
		return operation(p.next().text, left, p.sum())
	}
	return left
}

func (p *parser) sum() *Expr {
	return p.chain(func() *Expr { return p.chain(p.signed, "*", "/", "%") }, "+", "-", "||")
}

// chain reads operands between operators that bind to the left.
func (p *parser) chain(operand func() *Expr, symbols ...string) *Expr {
	const maxOperands = 1000
	e := operand()
	for count := 1; slices.ContainsFunc(symbols, p.peek().is); count++ {
		if count == maxOperands {
			p.fail("the expression has more than %d operands in a row", maxOperands)
		}
		e = operation(p.next().text, e, operand())
	}
	return e
}

func (p *parser) signed() *Expr {
	switch {
	case p.peek().is("-") && p.ahead(1).kind == numberToken:
		return p.number(p.next().text)
	case p.accept("-"):
		return operation("NEGATE", p.nested(p.signed))
	case p.accept("+"):
		return operation("+", &Expr{literal: &token{numberToken, "0"}}, p.nested(p.signed))
	}
	e := p.primary()
	if p.accept("AT", "TIME", "ZONE") {
		return operation("AT TIME ZONE", e, p.primary())
	}
	return e
}

var numberSpelling = regexp.MustCompile(`^[+-]?(?:\d{1,80}(?:\.\d{0,80})?|\.\d{1,80})(?:[eE][+-]?\d{1,3})?$`)

func (p *parser) number(sign string) *Expr {
	if !numberSpelling.MatchString(p.peek().text) {
		p.fail("%s is not a decimal number", p.peek())
	}
	return &Expr{literal: &token{numberToken, sign + p.next().text}}
}

func (p *parser) primary() *Expr {
	switch t := p.peek(); {
	case t.kind == numberToken:
		return p.number("")
	case t.kind == stringToken || t.is("NULL") || t.is("TRUE") || t.is("FALSE"):
		return &Expr{literal: new(p.next())}
	case (t.is("DATE") || t.is("TIME") || t.is("TIMESTAMP")) && p.ahead(1).kind == stringToken:
		return &Expr{name: p.next().text, function: typedLiteral(typeNames[strings.ToUpper(t.text)]), args: []*Expr{p.primary()}}
	case p.accept("CASE"):
		return p.choice()
	case t.is("(") && !p.ahead(1).is("SELECT"):
		p.next()
		defer p.expect(")")
		return p.expression()
	case t.kind == wordToken && p.ahead(1).is("(") && !t.is("EXISTS"):
		return p.call()
	default:
		return &Expr{column: p.name("a column or a value")}
	}
}

// choice reads the rest of a CASE.
func (p *parser) choice() *Expr {
	name, args := "CASE", []*Expr{}
	if !p.peek().is("WHEN") {
		name, args = "CASE OF", append(args, p.expression())
	}
	p.expect("WHEN")
	for more := true; more; more = p.accept("WHEN") {
		args = append(args, p.expression())
		p.expect("THEN")
		args = append(args, p.expression())
	}
	otherwise := &Expr{literal: &token{wordToken, "NULL"}}
	if p.accept("ELSE") {
		otherwise = p.expression()
	}
	p.expect("END")
	return &Expr{name: "CASE", function: operators[name], args: append(args, otherwise)}
}

func (p *parser) call() *Expr {
	name := strings.ToUpper(p.next().text)
	p.next()
	defer p.expect(")")
	e := &Expr{name: name, function: functions[name]}
	switch {
	case name == "CAST" || name == "TRY_CAST":
		e.args = []*Expr{p.expression()}
		p.expect("AS")
		e.function = castTo(p.dataType(), name == "TRY_CAST")
		return e
	case refused[name] != "":
		p.fail("the function %s %s", name, refused[name])
	case e.function.build == nil:
		p.fail("the function %.40s is not supported", name)
	case name == "EXTRACT":
		field := textLiteral(p.next().text)
		p.expect("FROM")
		e.args = []*Expr{p.expression(), field}
	case !p.peek().is(")"):
		e.args = p.list()
	}
	if least, most := e.function.arity(); p.peek().is(")") && (len(e.args) < least || len(e.args) > most) {
		p.fail("%s can't take %d arguments", name, len(e.args))
	}
	return e
}
