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

	"github.com/tailrace-cdc/tailrace/internal/job/tree"
)

const quoteAdvice = "put quotes around a value that starts with one of ! * & % @ ` [ { | > or holds \": \", and around ${...} inside [ ] or { }"

// A yamlReader turns the library's syntax tree into values. The library's
// messages quote the source, passwords and all, so none is passed on.
type yamlReader struct {
	start   tree.Place
	anchors map[string]anchor
	total   extent // so far, with aliases expanded
}

type anchor struct {
	value *tree.Value
	extent
}

// An extent counts values, and the bytes of their text.
type extent struct{ values, bytes int }

// parseYAML reads one YAML document. Places carry lines if start has one.
func parseYAML(text string, start tree.Place) (root *tree.Value, err error) {
	defer func() {
		// Malformed input must be refused even where it trips up the library.
		if recover() != nil {
			root, err = nil, tree.ProblemAt(tree.Place{Source: start.Source}, "not valid YAML; check the indentation, and %s", quoteAdvice)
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
			return nil, tree.ProblemAt(r.at(doc.Body.GetToken()), "a second YAML document starts here; keep one job in each file")
		}
		if root, err = r.read(doc.Body, 0); err != nil {
			return nil, err
		}
	}
	if root == nil {
		root = &tree.Value{Kind: tree.NullValue, At: start}
	}
	return root, nil
}

func (r *yamlReader) at(t *token.Token) tree.Place {
	if r.start.Line == 0 || t == nil || t.Position == nil {
		return tree.Place{Source: r.start.Source}
	}
	return tree.Place{Source: r.start.Source, Line: t.Position.Line}
}

func (r *yamlReader) syntaxError(err error, text string) error {
	at := tree.Place{Source: r.start.Source}
	var located yaml.Error
	if errors.As(err, &located) {
		at = r.at(located.GetToken())
	}
	line := ""
	if lines := strings.Split(text, "\n"); at.Line >= 1 && at.Line <= len(lines) {
		line = strings.TrimLeft(lines[at.Line-1], " ")
	}
	switch {
	case strings.HasPrefix(line, "\t"):
		return tree.ProblemAt(at, "not valid YAML: the line is indented with a tab; indent with spaces")
	case strings.HasPrefix(line, "```"):
		return tree.ProblemAt(at, "not valid YAML: the line is a Markdown code fence; remove it")
	case strings.Contains(line, "\u00a0"):
		return tree.ProblemAt(at, "not valid YAML: the line holds a no-break space; retype its spaces")
	}
	return tree.ProblemAt(at, "not valid YAML; check the indentation, the space after each colon and that brackets and quotes are closed; %s", quoteAdvice)
}

// checkTokens runs before the parser, whose memory grows with the number of
// values times the length of their paths.
func (r *yamlReader) checkTokens(tokens token.Tokens) error {
	if len(tokens) > tree.MaxValues {
		return tree.ProblemAt(tree.Place{Source: r.start.Source}, "more than %d keys, values and separators; select tables with globs or table-pattern", tree.MaxValues)
	}
	var indents []int
	brackets := 0
	for _, t := range tokens {
		isKey := t.NextType() == token.MappingValueType
		switch {
		case t.Type == token.TagType && t.Value != "!!str":
			return tree.ProblemAt(r.at(t), "YAML reads a leading ! as a tag; put the value in quotes, as in \"!shop.tmp_*\"")
		case t.Type == token.MappingKeyType:
			return tree.ProblemAt(r.at(t), "YAML reads a lone ? as the start of a key; put the value in quotes")
		case t.Type != token.InvalidType && dropsTab(t):
			return tree.ProblemAt(r.at(t), "a value holds a tab; put it in quotes, or remove the tab")
		case isKey && len(t.Value) > tree.MaxKeyBytes:
			return tree.ProblemAt(r.at(t), "a key is longer than %d bytes; check for a missing line break", tree.MaxKeyBytes)
		case t.Type == token.SequenceStartType, t.Type == token.MappingStartType:
			brackets++
		case t.Type == token.SequenceEndType, t.Type == token.MappingEndType:
			brackets = max(brackets-1, 0)
		case t.Type == token.SequenceEntryType, isKey && brackets == 0:
			outer, _ := slices.BinarySearch(indents, t.Position.Column)
			indents = append(indents[:outer], t.Position.Column)
		}
		if brackets+len(indents) > tree.MaxDepth {
			return tree.TooDeep(r.at(t))
		}
	}
	return nil
}

// dropsTab reports whether the lexer lost a tab from inside an unquoted value.
func dropsTab(t *token.Token) bool {
	written := strings.TrimSpace(t.Origin)
	return written != t.Value && strings.ReplaceAll(written, "\t", "") == t.Value
}

func (r *yamlReader) read(node ast.Node, depth int) (*tree.Value, error) {
	at := r.at(node.GetToken())
	if depth > tree.MaxDepth {
		return nil, tree.TooDeep(at)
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
		list := &tree.Value{Kind: tree.ListValue, At: at}
		for _, each := range n.Values {
			item, err := r.read(each, depth+1)
			if err != nil {
				return nil, err
			}
			list.Items = append(list.Items, item)
		}
		return list, nil
	case *ast.AnchorNode:
		return r.readAnchor(n, at, depth)
	case *ast.AliasNode:
		return r.readAlias(n, at)
	case *ast.TagNode:
		v, err := r.read(n.Value, depth+1)
		if err == nil && v.Kind == tree.NullValue {
			return tree.Scalar(v.Text, at), nil
		}
		return v, err
	case *ast.NullNode:
		null := &tree.Value{Kind: tree.NullValue, At: at}
		if n.Token.Type != token.ImplicitNullType {
			null.Text = n.Token.Value
		}
		return null, nil
	case *ast.LiteralNode:
		r.total.bytes += len(n.Value.Value)
		return tree.Scalar(n.Value.Value, at), nil
	case *ast.StringNode:
		return tree.Scalar(n.Value, at), nil
	default:
		return tree.Scalar(node.GetToken().Value, at), nil
	}
}

func (r *yamlReader) readAnchor(n *ast.AnchorNode, at tree.Place, depth int) (*tree.Value, error) {
	before := r.total
	v, err := r.read(n.Value, depth+1)
	if err != nil {
		return nil, err
	}
	if v.Kind == tree.NullValue {
		return nil, tree.ProblemAt(at, "YAML reads a leading & as an anchor; put the value in quotes")
	}
	r.anchors[n.Name.GetToken().Value] = anchor{v, extent{r.total.values - before.values, r.total.bytes - before.bytes}}
	return v, nil
}

func (r *yamlReader) readAlias(n *ast.AliasNode, at tree.Place) (*tree.Value, error) {
	target, ok := r.anchors[n.Value.GetToken().Value]
	if !ok {
		return nil, tree.ProblemAt(at, "YAML reads a leading * as an alias, and no anchor has that name; put the value in quotes, as in \"*.orders\"")
	}
	r.total = extent{r.total.values + target.values, r.total.bytes + target.bytes}
	if r.total.values > tree.MaxValues || r.total.bytes > tree.MaxFileBytes {
		return nil, tree.ProblemAt(at, "aliases expand to more than %d values or %d MiB; use fewer aliases", tree.MaxValues, tree.MaxFileBytes>>20)
	}
	return target.value, nil
}

func (r *yamlReader) readMap(pairs []*ast.MappingValueNode, at tree.Place, depth int) (*tree.Value, error) {
	m := &tree.Value{Kind: tree.MapValue, At: at}
	var merged []*tree.Value
	for _, pair := range pairs {
		key, err := r.read(pair.Key, depth+1)
		if err != nil {
			return nil, err
		}
		v, err := r.read(pair.Value, depth+1)
		switch {
		case err != nil:
			return nil, err
		case pair.Key.IsMergeKey() && v.Kind == tree.ListValue:
			merged = append(merged, v.Items...)
		case pair.Key.IsMergeKey():
			merged = append(merged, v)
		case key.Kind == tree.ListValue, key.Kind == tree.MapValue:
			return nil, tree.ProblemAt(key.At, "a key must be plain text; %s", quoteAdvice)
		default:
			m.Fields = append(m.Fields, tree.Field{Key: key.Text, At: key.At, Value: v})
		}
	}
	return m, mergeInto(m, merged)
}

// mergeInto carries out YAML's "<<": the first to give a key wins.
func mergeInto(m *tree.Value, others []*tree.Value) error {
	has := map[string]bool{}
	for _, f := range m.Fields {
		has[f.Key] = true
	}
	for _, other := range others {
		if other.Kind != tree.MapValue {
			return tree.ProblemAt(other.At, "<< merges only maps; point it at the anchor of one")
		}
		for _, f := range other.Fields {
			if !has[f.Key] {
				has[f.Key] = true
				m.Fields = append(m.Fields, f)
			}
		}
	}
	return nil
}
