// Package debezium translates the configuration of Debezium's MySQL and PostgreSQL connectors into the options of ours.
//
// Invariant: a key is translated, known to change nothing that consumers see, or refused.
package debezium

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/job/hocon"
	"github.com/tailrace-cdc/tailrace/internal/job/tree"
)

const keyClass = "connector.class"

// A Translator turns one connector into settings of the option table.
type Translator struct {
	At tree.Place
	// Given takes the value of each option, under the option's own key.
	Given    map[string]*tree.Value
	Problems *tree.Problems
	// Pattern compiles one that must match a whole name.
	Pattern func(text string) (*regexp.Regexp, error)
	// Excluded and Columns are what no option can say.
	Excluded []func(change.TableName) bool
	Columns  []ColumnList
	Warnings []string

	// left holds the keys that are yet to be translated.
	left       tree.Map
	env        tree.Environment
	readText   func(path string) (string, error)
	isPostgres bool
}

// A ColumnList conceals the columns whose db.table.column matches, or with Keeps all others.
type ColumnList struct {
	change.Concealment
	At       tree.Place
	Patterns []*regexp.Regexp
	Keeps    bool
}

// Read returns nil unless a file is a connector's, as Kafka Connect takes it or gives it.
func Read(text, path string, env tree.Environment, readText func(path string) (string, error)) (*Translator, error) {
	if !strings.EqualFold(filepath.Ext(path), ".json") || !strings.Contains(text, `"`+keyClass+`"`) {
		return nil, nil
	}
	root, err := hocon.Parse(text, path, readText)
	if err != nil {
		return nil, err
	}
	t := &Translator{At: tree.Place{Source: path}, env: env, readText: readText}
	members := root.Children
	if at := slices.IndexFunc(members, func(n *hocon.Node) bool { return n.Key == "config" }); at >= 0 {
		config := members[at].Children
		members = slices.DeleteFunc(members, func(n *hocon.Node) bool {
			return n.Key != "name" || slices.ContainsFunc(config, func(other *hocon.Node) bool { return other.Key == n.Key })
		})
		members = append(members, config...)
	}
	for _, n := range members {
		switch {
		case n.Kind != hocon.QuotedNode && n.Kind != hocon.BareNode:
			return nil, tree.ProblemAt(n.KeyAt, "%s is not one value; write it as a string, with commas between the items of a list", tree.KeyCharacters.FindString(n.Key))
		case slices.ContainsFunc(t.left.Fields, func(f tree.Field) bool { return f.Key == n.Key }):
			return nil, tree.ProblemAt(n.KeyAt, "%s is given twice; keep one", tree.KeyCharacters.FindString(n.Key))
		case n.Kind == hocon.QuotedNode || n.Text != "null":
			t.left.Fields = append(t.left.Fields, tree.Field{Key: n.Key, At: n.KeyAt, Value: &tree.Value{Text: n.Text, At: n.KeyAt, Literal: true}})
		}
	}
	return t, nil
}

var reference = regexp.MustCompile(`\$\{(\w+):(?:([^:}]*):)?([^}]*)\}`)

// resolved fills in what Kafka Connect's providers called env and file would.
func (t *Translator) resolved(f tree.Field) string {
	return reference.ReplaceAllStringFunc(f.Value.Text, func(whole string) string {
		m := reference.FindStringSubmatch(whole)
		text, found := "", false
		switch m[1] {
		case "env":
			text, found = t.env(m[3])
		case "file":
			lines, _ := t.readText(m[2]) // it is then not found
			for line := range strings.Lines(lines) {
				if key, value, _ := strings.Cut(line, "="); strings.TrimSpace(key) == m[3] {
					text, found = strings.TrimSpace(value), true
				}
			}
		}
		if !found {
			t.Problems.Addf(f.At, "%s: %s has no value; write ${env:NAME} for a variable that is set, or ${file:PATH:KEY} for a line KEY=value", f.Key, tree.Shown(whole))
		}
		return text
	})
}

// take returns the first of some keys that has a value, or nil.
func (t *Translator) take(spellings ...string) (v *tree.Value) {
	for _, key := range spellings {
		if f, ok := t.left.Take(key); ok && v == nil && (f.Value.Text != "" || strings.HasSuffix(key, ".prefix")) {
			v = literal(t.resolved(f), f.At)
		}
	}
	return v
}

func (t *Translator) text(otherwise string, spellings ...string) (string, tree.Place) {
	if v := t.take(spellings...); v != nil {
		return strings.TrimSpace(v.Text), v.At
	}
	return otherwise, t.At
}

func (t *Translator) move(option string, spellings ...string) {
	if v := t.take(spellings...); v != nil {
		t.Given[option] = v
	}
}

func (t *Translator) set(option, text string) { t.Given[option] = literal(text, t.At) }

func (t *Translator) refuse(at tree.Place, what, cure string) {
	t.Problems.Addf(at, "%s is not supported; %s", what, cure)
}

// only refuses a key unless it has one of the values that make no difference.
func (t *Translator) only(key, cure string, harmless ...string) {
	if v := t.take(key); v != nil && !slices.ContainsFunc(harmless, func(h string) bool { return strings.EqualFold(h, strings.TrimSpace(v.Text)) }) {
		t.refuse(v.At, key, cure)
	}
}

// takeAll removes the keys that start with one of some prefixes.
func (t *Translator) takeAll(prefixes ...string) (taken []tree.Field) {
	t.left.Fields = slices.DeleteFunc(t.left.Fields, func(f tree.Field) bool {
		is := slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(f.Key, prefix) })
		if is {
			taken = append(taken, f)
		}
		return is
	})
	return taken
}

func literal(text string, at tree.Place) *tree.Value {
	return &tree.Value{Text: text, At: at, Literal: true}
}
