package job

import (
	"errors"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

const (
	maxDepth    = 16
	maxKeyBytes = 256
	// maxValues bounds both the tokens in a file and the values that its aliases expand to.
	maxValues = 50_000

	quoteAdvice = "put quotes around a value that starts with one of ! * & % @ ` [ { | > or holds \": \", and around ${...} inside [ ] or { }"
)

// A yamlReader turns the library's syntax tree into values. The library's
// messages quote the source, passwords and all, so none is passed on.
type yamlReader struct {
	start   place
	anchors map[string]anchor
	total   extent // so far, with aliases expanded
}

type anchor struct {
	value *value
	extent
}

// An extent counts values, and the bytes of their text.
type extent struct{ values, bytes int }

// parseYAML reads one YAML document. Places carry lines if start has one.
func parseYAML(text string, start place) (root *value, err error) {
	defer func() {
		// Malformed input must be refused even where it trips up the library.
		if recover() != nil {
			root, err = nil, problemAt(place{source: start.source}, "not valid YAML; check the indentation, and %s", quoteAdvice)
		}
	}()
	r := &yamlReader{start: start, anchors: map[string]anchor{}}
	if !strings.HasSuffix(text, "\n") {
		text += "\n" // or the lexer drops a tag that ends the text
	}
	tokens := lexer.Tokenize(text)
	if err := r.checkTokens(tokens); err != nil {
		return nil, err
	}
	// Repeated keys are found later, together with those spelt in two ways.
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		return nil, r.syntaxError(err, text)
	}
	for _, doc := range file.Docs {
		if doc.Body == nil || doc.Body.Type() == ast.DirectiveType {
			continue
		}
		if root != nil {
			return nil, problemAt(r.at(doc.Body.GetToken()), "a second YAML document starts here; keep one job in each file")
		}
		if root, err = r.read(doc.Body, 0); err != nil {
			return nil, err
		}
	}
	if root == nil {
		root = &value{kind: nullValue, at: start}
	}
	return root, nil
}

func (r *yamlReader) at(t *token.Token) place {
	if r.start.line == 0 || t == nil || t.Position == nil {
		return place{source: r.start.source}
	}
	return place{r.start.source, t.Position.Line}
}

func (r *yamlReader) syntaxError(err error, text string) error {
	at := place{source: r.start.source}
	var located yaml.Error
	if errors.As(err, &located) {
		at = r.at(located.GetToken())
	}
	line := ""
	if lines := strings.Split(text, "\n"); at.line >= 1 && at.line <= len(lines) {
		line = strings.TrimLeft(lines[at.line-1], " ")
	}
	switch {
	case strings.HasPrefix(line, "\t"):
		return problemAt(at, "not valid YAML: the line is indented with a tab; indent with spaces")
	case strings.HasPrefix(line, "```"):
		return problemAt(at, "not valid YAML: the line is a Markdown code fence; remove it")
	case strings.Contains(line, "\u00a0"):
		return problemAt(at, "not valid YAML: the line holds a no-break space; retype its spaces")
	}
	return problemAt(at, "not valid YAML; check the indentation, the space after each colon and that brackets and quotes are closed; %s", quoteAdvice)
}

// checkTokens runs before the parser, whose memory grows with the number of
// values times the length of their paths.
func (r *yamlReader) checkTokens(tokens token.Tokens) error {
	if len(tokens) > maxValues {
		return problemAt(place{source: r.start.source}, "more than %d keys, values and separators; select tables with globs or table-pattern", maxValues)
	}
	var indents []int
	brackets := 0
	for _, t := range tokens {
		isKey := t.NextType() == token.MappingValueType
		switch {
		case t.Type == token.TagType && t.Value != "!!str":
			return problemAt(r.at(t), "YAML reads a leading ! as a tag; put the value in quotes, as in \"!shop.tmp_*\"")
		case t.Type == token.MappingKeyType:
			return problemAt(r.at(t), "YAML reads a lone ? as the start of a key; put the value in quotes")
		case t.Type != token.InvalidType && dropsTab(t):
			return problemAt(r.at(t), "a value holds a tab; put it in quotes, or remove the tab")
		case isKey && len(t.Value) > maxKeyBytes:
			return problemAt(r.at(t), "a key is longer than %d bytes; check for a missing line break", maxKeyBytes)
		case t.Type == token.SequenceStartType, t.Type == token.MappingStartType:
			brackets++
		case t.Type == token.SequenceEndType, t.Type == token.MappingEndType:
			brackets = max(brackets-1, 0)
		case t.Type == token.SequenceEntryType, isKey && brackets == 0:
			outer, _ := slices.BinarySearch(indents, t.Position.Column)
			indents = append(indents[:outer], t.Position.Column)
		}
		if brackets+len(indents) > maxDepth {
			return tooDeep(r.at(t))
		}
	}
	return nil
}

// dropsTab reports whether the lexer lost a tab from inside an unquoted value.
func dropsTab(t *token.Token) bool {
	written := strings.TrimSpace(t.Origin)
	return written != t.Value && strings.ReplaceAll(written, "\t", "") == t.Value
}

func tooDeep(at place) error {
	return problemAt(at, "nested more than %d levels deep; no option needs that, so check the brackets and indentation", maxDepth)
}

func (r *yamlReader) read(node ast.Node, depth int) (*value, error) {
	at := r.at(node.GetToken())
	if depth > maxDepth {
		return nil, tooDeep(at)
	}
	r.total.values++
	if _, isScalar := node.(ast.ScalarNode); isScalar {
		r.total.bytes += len(node.GetToken().Value)
	}
	switch n := node.(type) {
	case *ast.MappingNode:
		return r.readMap(n.Values, at, depth)
	case *ast.MappingValueNode:
		return r.readMap([]*ast.MappingValueNode{n}, at, depth)
	case *ast.SequenceNode:
		list := &value{kind: listValue, at: at}
		for _, each := range n.Values {
			item, err := r.read(each, depth+1)
			if err != nil {
				return nil, err
			}
			list.items = append(list.items, item)
		}
		return list, nil
	case *ast.AnchorNode:
		return r.readAnchor(n, at, depth)
	case *ast.AliasNode:
		return r.readAlias(n, at)
	case *ast.TagNode:
		v, err := r.read(n.Value, depth+1)
		if err == nil && v.kind == nullValue {
			return scalar(v.text, at), nil
		}
		return v, err
	case *ast.NullNode:
		null := &value{kind: nullValue, at: at}
		if n.Token.Type != token.ImplicitNullType {
			null.text = n.Token.Value
		}
		return null, nil
	case *ast.LiteralNode:
		r.total.bytes += len(n.Value.Value)
		return scalar(n.Value.Value, at), nil
	case *ast.StringNode:
		return scalar(n.Value, at), nil
	default:
		return scalar(node.GetToken().Value, at), nil
	}
}

func (r *yamlReader) readAnchor(n *ast.AnchorNode, at place, depth int) (*value, error) {
	before := r.total
	v, err := r.read(n.Value, depth+1)
	if err != nil {
		return nil, err
	}
	if v.kind == nullValue {
		return nil, problemAt(at, "YAML reads a leading & as an anchor; put the value in quotes")
	}
	r.anchors[n.Name.GetToken().Value] = anchor{v, extent{r.total.values - before.values, r.total.bytes - before.bytes}}
	return v, nil
}

func (r *yamlReader) readAlias(n *ast.AliasNode, at place) (*value, error) {
	target, ok := r.anchors[n.Value.GetToken().Value]
	if !ok {
		return nil, problemAt(at, "YAML reads a leading * as an alias, and no anchor has that name; put the value in quotes, as in \"*.orders\"")
	}
	r.total = extent{r.total.values + target.values, r.total.bytes + target.bytes}
	if r.total.values > maxValues || r.total.bytes > maxFileBytes {
		return nil, problemAt(at, "aliases expand to more than %d values or %d MiB; use fewer aliases", maxValues, maxFileBytes>>20)
	}
	return target.value, nil
}

func (r *yamlReader) readMap(pairs []*ast.MappingValueNode, at place, depth int) (*value, error) {
	m := &value{kind: mapValue, at: at}
	var merged []*value
	for _, pair := range pairs {
		key, err := r.read(pair.Key, depth+1)
		if err != nil {
			return nil, err
		}
		v, err := r.read(pair.Value, depth+1)
		switch {
		case err != nil:
			return nil, err
		case pair.Key.IsMergeKey() && v.kind == listValue:
			merged = append(merged, v.items...)
		case pair.Key.IsMergeKey():
			merged = append(merged, v)
		case key.kind == listValue, key.kind == mapValue:
			return nil, problemAt(key.at, "a key must be plain text; %s", quoteAdvice)
		default:
			m.fields = append(m.fields, field{key.text, key.at, v})
		}
	}
	return m, mergeInto(m, merged)
}

// mergeInto carries out YAML's "<<": the first to give a key wins.
func mergeInto(m *value, others []*value) error {
	has := map[string]bool{}
	for _, f := range m.fields {
		has[f.key] = true
	}
	for _, other := range others {
		if other.kind != mapValue {
			return problemAt(other.at, "<< merges only maps; point it at the anchor of one")
		}
		for _, f := range other.fields {
			if !has[f.key] {
				has[f.key] = true
				m.fields = append(m.fields, f)
			}
		}
	}
	return nil
}
