package hocon

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/job/tree"
)

// A Document is a file with its substitutions filled in.
type Document struct {
	Root *tree.Value
	// Referenced holds the top-level keys that substitutions read.
	Referenced map[string]bool
	Warnings   []string
}

// Resolve fills in substitutions from the file itself, the environment and variables. It leaves placeholders in quotes as they are.
func Resolve(root *Node, env tree.Environment, variables map[string]string, placeholders []string) (Document, error) {
	r := &resolver{root: root, env: env, variables: variables, placeholders: placeholders, referenced: map[string]bool{}, active: map[*Node]bool{}}
	resolved := r.resolve(root)
	return Document{resolved, r.referenced, slices.Compact(r.warnings)}, r.err
}

// A resolver turns nodes into values, filling in substitutions and merging
// repeated keys. After an error it yields nothing more.
type resolver struct {
	root          *Node
	env           tree.Environment
	variables     map[string]string
	placeholders  []string
	referenced    map[string]bool
	active        map[*Node]bool
	values, bytes int
	warnings      []string
	err           error
}

func (r *resolver) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

func (r *resolver) spend(at tree.Place, bytes int) bool {
	if r.bytes += bytes; r.bytes > tree.MaxResolvedBytes || r.values > 2*tree.MaxValues {
		r.fail(tree.ProblemAt(at, "substitutions make the job too large; use fewer of them"))
	}
	return r.err == nil
}

// resolve returns nil for an optional substitution that finds nothing.
func (r *resolver) resolve(n *Node) *tree.Value {
	if len(r.active) > 4*tree.MaxDepth {
		r.fail(tree.TooDeep(n.At))
	}
	if r.values++; !r.spend(n.At, len(n.Text)) {
		return nil
	}
	r.active[n] = true
	defer delete(r.active, n)
	v := &tree.Value{Text: n.Text, At: n.At, Literal: true}
	switch n.Kind {
	case QuotedNode:
		v.Text = r.fillQuoted(n)
	case BareNode:
		if n.Text == "null" {
			v.Kind = tree.NullValue
		}
	case ReferenceNode:
		return r.reference(n)
	case JoinedNode:
		return r.join(n)
	case ListNode:
		v.Kind = tree.ListValue
		for _, child := range n.Children {
			if item := r.resolve(child); item != nil {
				v.Items = append(v.Items, item)
			}
		}
	case ObjectNode:
		v.Kind = tree.MapValue
		for _, child := range n.Children {
			if member := r.resolve(child); member != nil {
				r.put(v, tree.Field{Key: child.Key, At: child.KeyAt, Value: member})
			}
		}
	}
	return v
}

// put sets a key of m: maps merge, null unsets, and anything else replaces.
func (r *resolver) put(m *tree.Value, f tree.Field) {
	if !r.spend(f.At, len(m.Fields)) {
		return
	}
	switch i := slices.IndexFunc(m.Fields, func(old tree.Field) bool { return old.Key == f.Key }); {
	case f.Value.Kind == tree.NullValue:
		m.Fields = slices.DeleteFunc(m.Fields, func(old tree.Field) bool { return old.Key == f.Key })
	case i < 0:
		m.Fields = append(m.Fields, f)
	default:
		m.Fields[i] = tree.Field{Key: f.Key, At: f.At, Value: r.merge(m.Fields[i].Value, f.Value)}
	}
}

func (r *resolver) merge(earlier, later *tree.Value) *tree.Value {
	if later == nil {
		return earlier
	}
	if earlier == nil || earlier.Kind != tree.MapValue || later.Kind != tree.MapValue {
		return later
	}
	for _, f := range later.Fields {
		r.put(earlier, f)
	}
	return earlier
}

// reference looks in the file, then in the environment, then among the -i variables.
func (r *resolver) reference(n *Node) *tree.Value {
	path := strings.Split(n.Text, pathSeparator)
	r.referenced[path[0]] = true
	found := []*Node{r.root}
	for _, key := range path {
		var next []*Node
		for _, parent := range found {
			if parent.Kind == ObjectNode && r.spend(n.At, len(parent.Children)) {
				next = append(next, slices.DeleteFunc(slices.Clone(parent.Children), func(c *Node) bool { return c.Key != key })...)
			}
		}
		found = next
	}
	var v *tree.Value
	for _, definition := range found {
		if !r.active[definition] { // a key that refers to itself means its other definitions
			v = r.merge(v, r.resolve(definition))
		}
	}
	if v != nil {
		return v
	}
	text, ok := r.env(n.Text)
	if !ok {
		text, ok = r.variables[n.Text]
	}
	switch name := tree.KeyCharacters.FindString(n.Text); {
	case ok && r.spend(n.At, len(text)):
		return &tree.Value{Text: text, At: n.At, Literal: true}
	case n.optional:
	case slices.Contains(r.placeholders, name):
		r.fail(tree.ProblemAt(n.At, "${%s} is a sink placeholder; put the value in quotes", name))
	default:
		r.fail(tree.ProblemAt(n.At, "${%s} has no value; pass -i %[1]s=VALUE, or set it in the environment", name))
	}
	return nil
}

func (r *resolver) join(n *Node) *tree.Value {
	var joined *tree.Value
	var text strings.Builder
	for _, child := range n.Children {
		part := r.resolve(child)
		if part == nil {
			continue
		}
		if part.Kind == tree.NullValue {
			part.Kind = tree.ScalarValue
		}
		text.WriteString(part.Text)
		switch {
		case child.Kind == SpaceNode:
		case joined == nil:
			joined = part
		case joined.Kind != part.Kind:
			r.fail(tree.ProblemAt(child.At, "text, a list or a map runs into another kind of value; %s", advice))
		default:
			joined.Items = append(joined.Items, part.Items...)
			r.merge(joined, part)
		}
	}
	if joined != nil && joined.Kind == tree.ScalarValue {
		joined.Text = text.String()
	}
	return joined
}

var quotedVariable = regexp.MustCompile(`\$\{([^:{}$]+)(:[^{}]*)?\}`)

// fillQuoted fills in -i variables. One with no value or default stays as text,
// which is how a placeholder reaches the sink.
func (r *resolver) fillQuoted(n *Node) string {
	return quotedVariable.ReplaceAllStringFunc(n.Text, func(written string) string {
		name, fallback, hasFallback := strings.Cut(tree.Unwrap(written, "${", "}"), ":")
		name = strings.TrimSpace(name)
		if text := r.variables[name]; text != "" && r.spend(n.At, len(text)) {
			return text
		}
		if _, isSet := r.env(name); isSet && !slices.Contains(r.placeholders, name) {
			r.warnings = append(r.warnings, fmt.Sprintf("%s: inside quotes ${%s} doesn't read the environment; remove the quotes, or pass it with -i", n.At, name))
		}
		if hasFallback {
			return fallback
		}
		return written
	})
}
