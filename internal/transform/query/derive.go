package query

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"

	"github.com/theory/jsonpath"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// These are the expressions that other transforms than Sql stand for.

func ofColumn(column, name string, build func(*call) *node) *Expr {
	return &Expr{name: name, function: function{"t", build}, args: []*Expr{{column: column}}}
}

// Replaced is a column's text after the Replace transform.
func Replaced(r *change.TextReplacement) (*Expr, error) {
	if !r.Regex {
		return &Expr{name: "Replace", function: functions["REPLACE"], args: []*Expr{{column: r.Column}, textLiteral(r.Pattern), textLiteral(r.With)}}, nil
	}
	re, err := compilePattern(r.Pattern, "")
	return ofColumn(r.Column, "Replace", func(c *call) *node {
		return c.replacing(c.args[0], re, r.With, map[bool]int{true: 1, false: -1}[r.First])
	}), err
}

// Extracted is the query that the Split or RegexExtract transform stands for.
func Extracted(e *change.Extraction) (*Query, error) {
	re, err := compilePattern(e.Pattern, "")
	switch {
	case err != nil:
		return nil, err
	case e.Splits && (re.MatchString("") || e.Pattern == "."):
		return nil, fmt.Errorf("the separator is a regular expression, and %q matches at every character; write %s", e.Pattern, regexp.QuoteMeta(e.Pattern))
	case !e.Splits && re.NumSubexp() != len(e.Into):
		return nil, fmt.Errorf("the pattern has %d groups for %d output_fields; give each group one", re.NumSubexp(), len(e.Into))
	case e.Defaults != nil && len(e.Defaults) != len(e.Into):
		return nil, fmt.Errorf("there are %d default_values for %d output_fields; give each field one", len(e.Defaults), len(e.Into))
	}
	q := &Query{Items: []Item{{}}}
	for i, name := range e.Into {
		otherwise := null
		if e.Defaults != nil {
			otherwise = textValue([]byte(e.Defaults[i]))
		}
		piece := func(_ *frame, a []value) value {
			if e.Splits {
				if pieces := re.Split(string(a[0].text()), len(e.Into)); !a[0].null && i < len(pieces) {
					return textValue([]byte(pieces[i]))
				}
			} else if match := re.FindSubmatchIndex(a[0].text()); !a[0].null && match != nil {
				return groupOf(a[0].text(), match, i+1)
			}
			return otherwise
		}
		q.Items = append(q.Items, Item{Alias: name, Value: ofColumn(e.Column, "the transform", func(c *call) *node { return variadic(textType, c.args, 0, piece) })})
	}
	return q, nil
}

// FromJSON is the query that the JsonPath transform stands for.
func FromJSON(paths []change.JSONPath) (*Query, error) {
	q := &Query{Items: []Item{{}}}
	var conditions []*Expr
	for _, p := range paths {
		path, err := jsonpath.Parse(p.Path)
		if err != nil {
			return nil, fmt.Errorf("%.80q is not a path (%w); write one as in $.a[0].b or $['a-b']", p.Path, err)
		}
		t, err := ParseType(p.Type)
		if err != nil {
			return nil, fmt.Errorf("dest_type: %w", err)
		}
		build := func(c *call) *node {
			c.args[0] = unary(textType, c.args[0], selector(path, p.Path))
			return castTo(t, false).build(c)
		}
		item := Item{Alias: p.Into, Value: ofColumn(p.Column, "JsonPath", build)}
		switch p.OnError {
		case change.SkipValue:
			item.Value = ofColumn(p.Column, "JsonPath", func(c *call) *node { return orElse(build(c), null) })
		case change.SkipRow:
			conditions = append(conditions, ofColumn(p.Column, "JsonPath", func(c *call) *node { return succeeds(build(c)) }))
		}
		q.Items = append(q.Items, item)
	}
	if conditions != nil {
		q.Where = operation("AND", conditions...)
	}
	return q, nil
}

var errNotJSON = errors.New("a text is not JSON")

// selector gives a string as its text, and anything else as JSON. A path that may lead to several values gives an array.
func selector(path *jsonpath.Path, spelt string) func(*frame, value) value {
	isSingular := path.Query().Singular() != nil
	missing := fmt.Errorf("its JSON has nothing at %.80s, which column_error_handle_way = SKIP would make NULL", spelt)
	return func(f *frame, v value) value {
		var document any
		decoder := json.NewDecoder(bytes.NewReader(v.text()))
		if decoder.UseNumber(); decoder.Decode(&document) != nil || len(bytes.TrimSpace(v.text()[decoder.InputOffset():])) > 0 {
			return f.fail(errNotJSON)
		}
		all := path.Select(document)
		var found any = append([]any{}, all...)
		if isSingular && len(all) == 0 {
			return f.fail(missing)
		} else if isSingular {
			found = all[0]
		}
		if text, isText := found.(string); isText || found == nil {
			return textOrNull([]byte(text), isText)
		}
		var out bytes.Buffer
		encoder := json.NewEncoder(&out)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(found) // it was JSON
		return textValue(bytes.TrimSpace(out.Bytes()))
	}
}
