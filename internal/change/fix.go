package change

import "strings"

// A fix is an error that some statements cure.
type fix struct {
	text       string
	statements []string
}

func (f *fix) Error() string { return f.text + "run: " + strings.Join(f.statements, "; ") }

// Fixed returns an error whose text goes on with "run:" and the statements, which check also prints ready to paste.
func Fixed(text string, statements ...string) error { return &fix{text, statements} }

// StatementsOf returns those that cure an error, and the errors that it wraps.
func StatementsOf(err error) (statements []string) {
	switch wrapper := err.(type) { //nolint:errorlint // it walks the whole tree
	case *fix:
		return wrapper.statements
	case interface{ Unwrap() error }:
		return StatementsOf(wrapper.Unwrap())
	case interface{ Unwrap() []error }:
		for _, inner := range wrapper.Unwrap() {
			statements = append(statements, StatementsOf(inner)...)
		}
	}
	return statements
}

// Problem returns the fatal finding that an error amounts to.
func Problem(err error) Finding {
	return Finding{Fatal: true, Text: err.Error(), Statements: StatementsOf(err)}
}
