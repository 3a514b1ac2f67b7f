package ddl

import (
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// defaultOf returns a column's default, if that is the clock or a constant which we are sure of.
func (r resolver) defaultOf(c *change.Column, value literal) *change.Default {
	t := &c.Type
	switch {
	case value.now:
		return &change.Default{Now: t.Kind == change.DateTime || t.Kind == change.Timestamp}
	case value.kind == noLiteral:
		return &change.Default{}
	case r.printedByServer && value.kind == stringLiteral && (t.CharBytes == 4 || t.Kind == change.Binary) && strings.Contains(value.text, "?"):
		return &change.Default{} // the server prints that for what utf8mb3 lacks
	}
	if r.printedByServer {
		r.ToUTC = func(text string) (string, bool) { return text, true }
	}
	stored, known := r.initialValue(c, value)
	parsed, fits := t.Parse(nil, stored.Text)
	if !known || stored.Null || !fits {
		return &change.Default{}
	}
	return &change.Default{Constant: true, Text: string(t.AppendText(nil, parsed))}
}

// A defaultClause is an ALTER COLUMN that sets a default or drops one.
type defaultClause struct {
	name  string
	value literal
}

func (r *rebuild) setDefaults() {
	for _, clause := range r.redefaulted {
		if at := r.schema.Find(clause.name); at >= 0 {
			r.schema.Columns[at].Default = r.defaultOf(&r.schema.Columns[at], clause.value)
		}
	}
}
