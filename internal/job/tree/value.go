// Package tree holds a job as its text gives it, in whatever syntax: values that are still text, each
// with its place, and the problems that are found in them.
//
// Invariant: no message quotes what may be part of a password.
package tree

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// The limits of a job's text, in any syntax.
const (
	MaxFileBytes = 1 << 20
	// MaxResolvedBytes bounds the text and the work that substitutions may grow to.
	MaxResolvedBytes = 8 * MaxFileBytes
	MaxDepth         = 16
	MaxKeyBytes      = 256
	// MaxValues bounds both the tokens in a file and the values that its aliases expand to.
	MaxValues = 50_000
)

// A Value is what a file syntax or a flag yields. Scalars stay text as written:
// only the option that receives one knows whether 0123 is a number.
type Value struct {
	Kind   Kind
	Text   string
	Items  []*Value
	Fields []Field
	At     Place
	// Literal marks a value from a SeaTunnel file: its variables are already
	// filled in, and an unknown key in it is only warned of.
	Literal bool
}

// A Kind tells values apart.
type Kind int

// The kinds of value.
const (
	ScalarValue Kind = iota
	NullValue        // text keeps its spelling, if it has one
	ListValue
	MapValue
)

// A Field is one key of a map, with its value.
type Field struct {
	Key   string
	At    Place
	Value *Value
}

// Scalar returns a value that is plain text.
func Scalar(text string, at Place) *Value { return &Value{Text: text, At: at} }

// A Place is a line of a file, or a flag. The zero place is nowhere.
type Place struct {
	Source string
	Line   int
}

func (p Place) String() string {
	if p.Line == 0 {
		return p.Source
	}
	return fmt.Sprintf("%s:%d", p.Source, p.Line)
}

// A problem is one reason to refuse a job.
type problem struct {
	at   Place
	text string
}

// ProblemAt returns an error that knows its place.
func ProblemAt(at Place, format string, args ...any) error {
	return &problem{at, fmt.Sprintf(format, args...)}
}

func (p *problem) Error() string {
	if p.at.Source == "" {
		return p.text
	}
	return p.at.String() + ": " + p.text
}

// Problems gathers every reason to refuse a job, so that one run shows all.
type Problems []error

// maxProblemsShown keeps a file that is no job at all from flooding the terminal.
const maxProblemsShown = 50

// Addf records a problem at a place.
func (ps *Problems) Addf(at Place, format string, args ...any) {
	*ps = append(*ps, ProblemAt(at, format, args...))
}

// Add records err, if any, as being about subject. An error that knows its own
// Place keeps it.
func (ps *Problems) Add(at Place, subject string, err error) {
	var many Problems
	var one *problem
	switch {
	case err == nil:
	case errors.As(err, &many):
		for _, each := range many {
			ps.Add(at, subject, each)
		}
	case errors.As(err, &one):
		ps.Addf(one.at, "%s: %s", subject, one.text)
	default:
		ps.Addf(at, "%s: %v", subject, err)
	}
}

// OrNil returns nil if there are no problems.
func (ps Problems) OrNil() error {
	if len(ps) == 0 {
		return nil
	}
	return ps
}

func (ps Problems) Error() string {
	if len(ps) == 1 {
		return ps[0].Error()
	}
	lines := []string{fmt.Sprintf("the job has %d problems:", len(ps))}
	for _, p := range ps[:min(len(ps), maxProblemsShown)] {
		lines = append(lines, p.Error())
	}
	if len(ps) > maxProblemsShown {
		lines = append(lines, fmt.Sprintf("and %d more", len(ps)-maxProblemsShown))
	}
	return strings.Join(lines, "\n  ")
}

// Shown quotes a value for a message, unless it might be a URL or a stray
// "password:…" line that ran into it.
func Shown(text string) string {
	if len(text) > 80 || strings.ContainsAny(text, ":@=") || strings.Contains(strings.ToLower(text), "password") {
		return "the value"
	}
	return fmt.Sprintf("%q", text)
}

// OneOf lists alternatives as "a, b or c".
func OneOf(names []string) string {
	last := len(names) - 1
	if last == 0 {
		return names[0]
	}
	return strings.Join(names[:last], ", ") + " or " + names[last]
}

// TooDeep is the problem of a file that is nested past MaxDepth.
func TooDeep(at Place) error {
	return ProblemAt(at, "nested more than %d levels deep; no option needs that, so check the brackets and indentation", MaxDepth)
}

// KeyCharacters matches as much of a key as can be no part of a password.
var KeyCharacters = regexp.MustCompile(`^[\w.-]*`)

// DescribeUnknown names an unknown key without what may be part of a password,
// as in {password: abc,def}.
func DescribeUnknown(f Field) string {
	if f.Value.Kind == NullValue {
		return "unknown key with no value (a colon needs a space after it, and a value with a comma needs quotes)"
	}
	if name := KeyCharacters.FindString(f.Key); name != f.Key {
		return "unknown key " + name + "... (it holds a character that no key has)"
	}
	return "unknown key " + f.Key
}

// ParseBool reads a boolean in any of its usual spellings.
func ParseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, fmt.Errorf("%s is not a boolean; write true or false", Shown(text))
}

// A Map holds the keys of a map that are yet to be read.
type Map struct {
	At     Place
	Fields []Field
}

// Take removes a key in all its spellings, and returns the first spelling that is given.
func (m *Map) Take(spellings ...string) (found Field, ok bool) {
	for _, key := range spellings {
		if i := slices.IndexFunc(m.Fields, func(f Field) bool { return f.Key == key }); i >= 0 {
			if !ok {
				found, ok = m.Fields[i], true
			}
			m.Fields = slices.Delete(m.Fields, i, i+1)
		}
	}
	return found, ok
}
