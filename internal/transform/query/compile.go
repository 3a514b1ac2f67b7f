package query

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A Resolver finds a column's position in the batches to come, and its type.
type Resolver func(column string) (position int, t *change.Type, err error)

// A Program is an expression that is ready for the batches of one table. Several goroutines may run it at once.
type Program struct {
	// Type is that of the column that it computes.
	Type  change.Type
	root  *node
	slots int
}

// A RowError says why a row has no value. It quotes none of the row's, as those may be secret.
type RowError struct {
	Row int
	Err error
}

func (e *RowError) Error() string { return e.Err.Error() }

// Compile works out an expression's types. Times are read in zone where they meet a TIMESTAMP.
func (e *Expr) Compile(resolve Resolver, zone *time.Location) (*Program, error) {
	s := &scope{resolve: resolve, zone: zone}
	root, err := s.compile(e)
	if err != nil {
		return nil, err
	}
	if root.family == decimals && (root.scale > maxScale || root.whole+root.scale > maxDigits) {
		return nil, fmt.Errorf("its result may have more than %d digits, or more than %d after the point; convert it with CAST", maxDigits, maxScale)
	}
	return &Program{Type: root.stored(), root: root, slots: s.slots}, nil
}

func (p *Program) newFrame(b *change.Batch) *frame {
	return &frame{columns: b.Columns, slots: make([]value, p.slots)}
}

// CompileCondition is Compile for a WHERE.
func (e *Expr) CompileCondition(resolve Resolver, zone *time.Location) (*Program, error) {
	return (&Expr{name: "WHERE", function: function{"b", func(c *call) *node { return c.args[0] }}, args: []*Expr{e}}).Compile(resolve, zone)
}

// Test reports for each row whether a condition is true.
func (p *Program) Test(b *change.Batch) ([]bool, error) {
	passed, f := make([]bool, b.Len()), p.newFrame(b)
	for row := range passed {
		v := f.run(p.root, row)
		if f.err != nil {
			return nil, &RowError{row, f.err}
		}
		passed[row] = v.isTrue()
	}
	return passed, nil
}

// sampledRows is how many texts tell how much room a batch's will take.
const sampledRows = 256

// Compute returns a nullable column. A row that fails gets a blank if it is excused.
func (p *Program) Compute(b *change.Batch, excused func(row int) bool) (change.Vector, error) {
	v, f, store := change.NewVector(&p.Type, true), p.newFrame(b), storer(p.root.valueType)
	v.Data, v.Nulls = make([]byte, 0, b.Len()*v.Width+8), make([]byte, 0, b.Len())
	for row := range b.Len() {
		if v.Width == 0 && row == sampledRows {
			v.Data, v.Ends = slices.Grow(v.Data, min(maxTextBytes, len(v.Data)*b.Len()/sampledRows*5/4)), slices.Grow(v.Ends, b.Len())
		}
		if result := f.run(p.root, row); f.err == nil && result.null {
			v.AppendNull()
		} else if f.err == nil {
			store(f, &v, result)
		}
		if f.err != nil && !excused(row) {
			return v, &RowError{row, f.err}
		} else if f.err != nil {
			v.Append(p.Type.Blank())
		}
	}
	return v, nil
}

// A node is a compiled expression.
type node struct {
	valueType
	eval func(*frame) value
	// literal is set if it is one, and isFlag if it is a number that may stand for a truth value.
	literal *token
	isFlag  bool
}

type scope struct {
	resolve Resolver
	zone    *time.Location
	// slots counts the values that nodes share.
	slots int
}

func (s *scope) compile(e *Expr) (*node, error) {
	switch {
	case e.literal != nil:
		return literalOf(e.literal)
	case e.column != "":
		at, t, err := s.resolve(e.column)
		if err != nil {
			return nil, err
		}
		return &node{valueType: typeOf(t), eval: loader(at, t), isFlag: t.Boolean || t.Kind == change.Bit && t.Size == 1}, nil
	}
	c := &call{scope: s, name: e.name}
	letters := strings.NewReplacer("|", "", "*", "").Replace(e.function.takes)
	for i, arg := range e.args {
		compiled, err := s.compile(arg)
		if err != nil {
			return nil, err
		}
		c.args = append(c.args, c.argument(compiled, letters[min(i, len(letters)-1)]))
	}
	if c.err != nil {
		return nil, c.err
	}
	n := e.function.build(c)
	return n, c.err
}

// A function builds a node from its arguments.
type function struct {
	// takes has a letter for each: ? any, b condition, i integer, n number, f number as a float, t any as text,
	// d date with or without a time, w that or a time, and c quoted text. Those after | are optional, and * repeats the last.
	takes string
	build func(*call) *node
}

func (f function) arity() (least, most int) {
	required, optional, _ := strings.Cut(strings.TrimSuffix(f.takes, "*"), "|")
	if strings.HasSuffix(f.takes, "*") {
		return len(required), math.MaxInt
	}
	return len(required), len(required) + len(optional)
}

// A call is one use of a function. It keeps its first error.
type call struct {
	*scope
	name string
	args []*node
	err  error
}

// refuse returns a node that is never run.
func (c *call) refuse(format string, arguments ...any) *node {
	if c.err == nil {
		c.err = fmt.Errorf(format, arguments...)
	}
	return constant(valueType{}, null)
}

// argument brings one into the form that a letter of function.takes asks for.
func (c *call) argument(n *node, letter byte) *node {
	isQuoted := n.literal != nil && n.literal.kind == stringToken
	want := func(fits bool, what string, t valueType) *node {
		if n.family == nulls {
			return constant(t, null)
		} else if !fits {
			return c.refuse("%s needs %s where it is given %s; convert it with CAST", c.name, what, n.family)
		}
		return n
	}
	switch letter {
	case 'b':
		return want(n.family == booleans || n.isFlag, "a condition, such as a comparison,", booleanType)
	case 'i':
		return c.convert(want(n.family.isExact() && n.scale == 0, "an integer", bigintType), bigintType)
	case 'n':
		return want(n.family.isNumber(), "a number", intType)
	case 'f':
		return c.convert(want(n.family.isNumber(), "a number", doubleType), doubleType)
	case 't':
		return c.convert(n, textType)
	case 'd', 'w':
		if isQuoted && n.family == texts || n.family == instants {
			return c.wallClock(n)
		}
		return want(n.family.hasDate() || letter == 'w' && n.family == times, "a date", momentType)
	case 'c':
		if !isQuoted {
			return c.refuse("%s takes its pattern, format, unit or zone only as text in single quotes", c.name)
		}
	}
	return n
}

// quoted returns an argument of the letter c, or a default for one that is left out.
func (c *call) quoted(i int, otherwise string) string {
	if i >= len(c.args) {
		return otherwise
	}
	return c.args[i].literal.text
}

func constant(t valueType, v value) *node {
	return &node{valueType: t, eval: func(*frame) value { return v }}
}

// unary applies a function to what isn't NULL.
func unary(t valueType, n *node, apply func(*frame, value) value) *node {
	eval := n.eval
	return &node{valueType: t, eval: func(f *frame) value {
		if v := eval(f); !v.null {
			return apply(f, v)
		}
		return null
	}}
}

// dyadic is unary for two arguments.
func dyadic(t valueType, left, right *node, apply func(f *frame, a, b value) value) *node {
	return &node{valueType: t, eval: func(f *frame) value {
		if a := left.eval(f); !a.null {
			if b := right.eval(f); !b.null {
				return apply(f, a, b)
			}
		}
		return null
	}}
}

// variadic applies a function to all arguments. The result is NULL if one of the first few is.
func variadic(t valueType, args []*node, strict int, apply func(*frame, []value) value) *node {
	return &node{valueType: t, eval: func(f *frame) value {
		base, result := len(f.stack), null
		for i, arg := range args {
			v := arg.eval(f)
			if v.null && i < strict {
				break
			}
			f.stack = append(f.stack, v)
		}
		if len(f.stack) == base+len(args) && f.err == nil {
			result = apply(f, f.stack[base:])
		}
		f.stack = f.stack[:base]
		return result
	}}
}

// plain is a function of one type that is NULL if any argument is.
func plain(takes string, t valueType, apply func(*frame, []value) value) function {
	return nullAware(takes, t, math.MaxInt, apply)
}

// nullAware is one that is NULL only if one of its first few arguments is.
func nullAware(takes string, t valueType, strict int, apply func(*frame, []value) value) function {
	return function{takes, func(c *call) *node { return variadic(t, c.args, strict, apply) }}
}

// functions holds those that a query can name. A key with spaces gives several names.
var functions = func() map[string]function {
	all := map[string]function{}
	for _, some := range []map[string]function{textFunctions, patternFunctions, numberFunctions, timeFunctions(), choiceFunctions} {
		for names, f := range some {
			for name := range strings.FieldsSeq(names) {
				all[name] = f
			}
		}
	}
	return all
}()

// refused gives the reason for each of SeaTunnel's other functions.
var refused = func() map[string]string {
	all := map[string]string{}
	for reason, names := range map[string]string{
		"gives another value at each replay, so no copy could be exact; for the time of a change use the metadata transform": "RAND RANDOM UUID NOW " +
			"CURRENT_DATE CURRENT_TIME CURRENT_TIMESTAMP",
		"works on arrays, which no column can hold; for the pieces of a text use the split transform": "SPLIT ARRAY ARRAY_MAX ARRAY_MIN EXPLODE",
		"works on vectors, which are only copied": "VECTOR_DIMS VECTOR_NORM VECTOR_NORMALIZE VECTOR_REDUCE INNER_PRODUCT " +
			"COSINE_DISTANCE L1_DISTANCE L2_DISTANCE",
	} {
		for name := range strings.FieldsSeq(names) {
			all[name] = reason
		}
	}
	return all
}()
