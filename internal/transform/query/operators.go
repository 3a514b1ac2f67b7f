package query

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
)

// orders says, for each comparison, whether it holds when the left side is less, equal and greater.
var orders = map[string][3]bool{"=": {false, true, false}, "<>": {true, false, true}, "!=": {true, false, true},
	"<": {true, false, false}, "<=": {true, true, false}, ">": {false, false, true}, ">=": {false, true, true}}

var operators = func() map[string]function {
	all := map[string]function{
		"AND": {"b*", func(c *call) *node { return combined(c.args, false) }},
		"OR":  {"b*", func(c *call) *node { return combined(c.args, true) }},
		"NOT": plain("b", booleanType, func(_ *frame, a []value) value { return truth(a[0].n == 0) }),

		"IS NULL": nullAware("?", booleanType, 0, func(_ *frame, a []value) value { return truth(a[0].null) }),
		"LIKE":    {"?c", like},
		"IN": {"?*", func(c *call) *node {
			return c.sharing(c.args[0], func(left *node) *node { return combined(c.equalities(left, c.args[1:]), true) })
		}},
		"BETWEEN": {"???", func(c *call) *node {
			return c.sharing(c.args[0], func(left *node) *node {
				return combined([]*node{c.compare(left, ">=", c.args[1]), c.compare(left, "<=", c.args[2])}, false)
			})
		}},
		"CASE": {"?*", func(c *call) *node { return c.choose(c.args) }},
		"CASE OF": {"?*", func(c *call) *node {
			return c.sharing(c.args[0], func(subject *node) *node {
				args := slices.Clone(c.args[1:])
				for i := 0; i+1 < len(args); i += 2 {
					args[i] = c.compare(subject, "=", args[i])
				}
				return c.choose(args)
			})
		}},
		"NEGATE": signing(func(v value) value { return minus(value{}, v) }, func(x float64) float64 { return -x }),
		"||":     concat, "AT TIME ZONE": {"?c", atTimeZone},
	}
	for _, symbol := range []byte("+-*/%") {
		all[string(symbol)] = arithmetic(symbol)
	}
	for symbol := range orders {
		all[symbol] = function{"??", func(c *call) *node { return c.compare(c.args[0], symbol, c.args[1]) }}
	}
	return all
}()

var choiceFunctions = map[string]function{
	"COALESCE": {"?*", coalesce}, "IFNULL": {"??", coalesce},
	"NULLIF": {"??", func(c *call) *node {
		return c.sharing(c.args[0], func(first *node) *node {
			return c.choose([]*node{c.compare(first, "=", c.args[1]), constant(valueType{}, null), first})
		})
	}},
	"MULTI_IF": {"???*", func(c *call) *node {
		if len(c.args)%2 == 0 {
			return c.refuse("MULTI_IF takes pairs of a condition and a value, and then one more value")
		}
		return c.choose(c.args)
	}},
}

// combined is OR where decisive is true, and AND where it is false.
func combined(parts []*node, decisive bool) *node {
	return &node{valueType: booleanType, eval: func(f *frame) value {
		result := truth(!decisive)
		for _, part := range parts {
			if v := part.eval(f); v.null {
				result = null
			} else if v.isTrue() == decisive {
				return truth(decisive)
			}
		}
		return result
	}}
}

// sharing computes a value once for a node that uses it several times. Otherwise nesting would multiply the work.
func (c *call) sharing(shared *node, build func(*node) *node) *node {
	if shared.literal != nil {
		return build(shared)
	}
	slot := c.slots
	c.slots++
	result := build(&node{valueType: shared.valueType, eval: func(f *frame) value { return f.slots[slot] }})
	return &node{valueType: result.valueType, eval: func(f *frame) value {
		f.slots[slot] = shared.eval(f)
		return result.eval(f)
	}}
}

func (c *call) equalities(left *node, candidates []*node) (parts []*node) {
	for _, candidate := range candidates {
		parts = append(parts, c.compare(left, "=", candidate))
	}
	return parts
}

// compare goes by bytes for text.
func (c *call) compare(left *node, symbol string, right *node) *node {
	left, right = c.adapted(left, right), c.adapted(right, left)
	order := func(a, b value) int { return cmp.Compare(a.n, b.n) }
	switch l, r := left.family, right.family; {
	case l == nulls || r == nulls:
	case l.isExact() && r.isExact():
		more := right.scale - left.scale
		order = func(a, b value) int {
			return compareExact(down.rescale(a, max(0, more)), down.rescale(b, max(0, -more)))
		}
	case l.isNumber() && r.isNumber():
		left, right, order = c.convert(left, doubleType), c.convert(right, doubleType), func(a, b value) int { return cmp.Compare(a.f(), b.f()) }
	case l.isString() && r.isString():
		order = func(a, b value) int { return bytes.Compare(a.text(), b.text()) }
	case l.hasDate() && r.hasDate() && l != r:
		left, right = c.wallClock(left), c.wallClock(right)
	case l != r:
		return c.refuse("%s can't be compared with %s; convert one with CAST", left.described(), right.described())
	}
	holds := orders[symbol]
	return dyadic(booleanType, left, right, func(_ *frame, a, b value) value { return truth(holds[order(a, b)+1]) })
}

func (n *node) described() string {
	if n.literal != nil {
		return n.literal.String()
	}
	return n.family.String()
}

// adapted reads a literal as a value of another expression's type, if it can be one.
func (c *call) adapted(n, other *node) *node {
	switch {
	case n.literal == nil || other.literal != nil && n.family != texts:
	case n.family.hasDate() && other.family == instants:
		return cmp.Or(c.timeLiteral(n.literal.text, instants), n)
	case other.family == floats: // so that 0.1 equals a FLOAT's 0.1
		if x, err := strconv.ParseFloat(n.literal.text, 8*int(other.size)); err == nil {
			return constant(other.valueType, floatValue(x))
		}
	case n.family != texts:
	case other.family.isExact() && numberSpelling.MatchString(n.literal.text):
		return exactLiteral(n.literal.text)
	case other.family >= dates:
		if parsed := c.timeLiteral(n.literal.text, other.family); parsed != nil {
			return parsed
		}
	}
	return n
}

// choose is given pairs of a condition and a value, and then the value for no condition.
func (c *call) choose(args []*node) *node {
	var conditions, results []*node
	for i, arg := range args {
		if i%2 == 0 && i+1 < len(args) {
			conditions = append(conditions, c.argument(arg, 'b'))
		} else {
			results = append(results, arg)
		}
	}
	return &node{valueType: c.unite(results), eval: func(f *frame) value {
		for i, condition := range conditions {
			if condition.eval(f).isTrue() {
				return results[i].eval(f)
			}
		}
		return results[len(conditions)].eval(f)
	}}
}

func coalesce(c *call) *node {
	return &node{valueType: c.unite(c.args), eval: func(f *frame) value {
		for _, arg := range c.args {
			if v := arg.eval(f); !v.null {
				return v
			}
		}
		return null
	}}
}

// unite converts the nodes to a type that holds them all, and returns that.
func (c *call) unite(nodes []*node) (t valueType) {
	if at := slices.IndexFunc(nodes, func(n *node) bool { return n.family >= dates }); at >= 0 {
		for i, n := range nodes {
			nodes[i] = c.adapted(n, nodes[at])
		}
	}
	for _, n := range nodes {
		switch a, b := t.family, n.family; {
		case b == nulls:
		case a == nulls:
			t = n.valueType
		case a == b && !a.isString() || a.isExact() && b.isExact():
			t = valueType{max(a, b), max(t.size, n.size), max(t.whole, n.whole), max(t.scale, n.scale)}
		case a.isNumber() && b.isNumber():
			t = doubleType
		case a.hasDate() && b.hasDate():
			t = valueType{family: dateTimes, scale: max(t.scale, n.scale)}
		case a.isString() && b.isString():
			t = valueType{family: max(a, b)}
		case a == texts || b == texts:
			t = textType
		default:
			c.refuse("%s gives %s for some rows and %s for others; convert one with CAST", c.name, a, b)
		}
	}
	if t.family == decimals {
		t = decimalOf(t.whole, t.scale)
	}
	for i, n := range nodes {
		nodes[i] = c.convert(n, t)
	}
	return t
}
