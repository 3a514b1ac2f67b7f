package tree

import (
	"errors"
	"strings"
)

// An Argument is a value on its way into an option, with the means to expand it.
type Argument struct {
	*Value
	Env Environment
}

// With returns another value in the same environment.
func (a Argument) With(v *Value) Argument { return Argument{v, a.Env} }

// Expansion returns a scalar's text with its variables filled in.
func (a Argument) Expansion() (Expansion, error) {
	switch a.Kind {
	case ScalarValue:
		if a.Literal {
			return Expansion{a.Text, make([]bool, len(a.Text))}, nil
		}
		return a.Env.Expand(a.Text)
	case NullValue:
		return Expansion{}, errors.New("no value is given; give one (in quotes if it is empty, null or starts with #), or remove the key")
	default:
		return Expansion{}, errors.New("a single value belongs here, not a list or a map; put it in quotes if it holds [, { or \": \"")
	}
}

// Exact returns a scalar's text, expanded, with any spaces around it.
func (a Argument) Exact() (string, error) {
	e, err := a.Expansion()
	return e.Text, err
}

// Trimmed is Exact without the spaces around it.
func (a Argument) Trimmed() (string, error) {
	text, err := a.Exact()
	return strings.TrimSpace(text), err
}

// Each calls use with every item of a list, or of a scalar of the form "a,b" or
// "[a, b]", and gathers the errors.
func (a Argument) Each(use func(item string) error) error {
	var errs Problems
	try := func(at Place, item string, err error) {
		if err == nil {
			err = use(item)
		}
		if err != nil {
			errs.Addf(at, "%v", err)
		}
	}
	switch a.Kind {
	case MapValue:
		return errors.New("a list belongs here, not a map; write [a, b]")
	case ListValue:
		for _, v := range a.Items {
			item, err := a.With(v).Trimmed()
			try(v.At, item, err)
		}
	default:
		text, err := a.Trimmed()
		if err != nil {
			return err
		}
		for _, item := range SplitList(text) {
			try(a.At, item, nil)
		}
	}
	return errs.OrNil()
}

// SplitList splits at commas and line ends outside back-quotes, drops empty
// items, and takes off the brackets and quotes of YAML's flow style.
func SplitList(text string) []string {
	text = Unwrap(strings.TrimSpace(text), "[", "]")
	var items []string
	for _, item := range SplitUnquoted(text, ",\n") {
		if item = Unwrap(Unwrap(strings.TrimSpace(item), `"`, `"`), "'", "'"); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// Unwrap takes a pair of brackets or quotes off text that has both.
func Unwrap(text, opening, closing string) string {
	if inner, ok := strings.CutPrefix(text, opening); ok {
		if inner, ok = strings.CutSuffix(inner, closing); ok {
			return inner
		}
	}
	return text
}

// SplitUnquoted splits at each ASCII separator that stands outside back-quotes.
func SplitUnquoted(text, separators string) []string {
	var parts []string
	start, quoted := 0, false
	for i := range len(text) {
		if text[i] == '`' {
			quoted = !quoted
		} else if !quoted && strings.IndexByte(separators, text[i]) >= 0 {
			parts = append(parts, text[start:i])
			start = i + 1
		}
	}
	return append(parts, text[start:])
}

// Leaves flattens nested maps into dotted keys.
func Leaves(v *Value) []Field {
	var flat []Field
	for _, f := range v.Fields {
		if f.Value.Kind != MapValue {
			flat = append(flat, f)
			continue
		}
		for _, leaf := range Leaves(f.Value) {
			flat = append(flat, Field{f.Key + "." + leaf.Key, leaf.At, leaf.Value})
		}
	}
	return flat
}
