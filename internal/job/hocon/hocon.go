// Package hocon reads the syntax of SeaTunnel's files, and knows nothing of what their keys mean.
package hocon

import (
	"encoding/json"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"

	"github.com/tailrace-cdc/tailrace/internal/job/tree"
)

// A Node is a piece of a SeaTunnel file, before substitution. The dialect is
// HOCON, and so JSON too, except that -> and not a dot separates a path's keys.
type Node struct {
	Kind NodeKind
	Text string
	// Key is the name under which an object holds the node, and keyAt its place.
	Key       string
	At, KeyAt tree.Place
	Children  []*Node
	optional  bool
}

// A NodeKind tells the nodes of a file apart.
type NodeKind int

// The kinds of node.
const (
	BareNode NodeKind = iota
	QuotedNode
	SpaceNode
	ReferenceNode
	ListNode
	ObjectNode
	JoinedNode // several values on one line
)

const (
	pathSeparator = "->"
	// reserved are the characters that can't stand outside quotes.
	reserved    = "$\"{}[]:=,+#`^?!@*&\\"
	maxIncludes = 16
	// advice stands in for the offending text, which may be part of a password.
	advice = "put straight double quotes around a value that holds any of " + reserved + " or //, and start a new line for each key"
)

// A reader parses a file and those that it includes, under shared limits.
type reader struct {
	readText        func(path string) (string, error)
	nodes, includes int
}

// A file is the unread rest of one file. After an error it reads as ended.
type file struct {
	*reader
	rest string
	at   tree.Place
	err  error
}

// Parse reads a file, and with readText those that it includes.
func Parse(text, path string, readText func(path string) (string, error)) (*Node, error) {
	return (&reader{readText: readText}).parse(text, path, 0)
}

func (r *reader) parse(text, path string, depth int) (*Node, error) {
	f := &file{reader: r, rest: text, at: tree.Place{Source: path, Line: 1}}
	f.skipBlank()
	closing := ""
	if f.accept("{") {
		closing = "}"
	}
	root := f.object(closing, depth)
	if f.skipBlank(); f.rest != "" {
		f.fail("text follows the file's closing }; check the braces")
	}
	return root, f.err
}

func (f *file) fail(format string, args ...any) { f.stop(tree.ProblemAt(f.at, format, args...)) }

func (f *file) stop(err error) {
	if f.err == nil {
		f.err = err
	}
	f.rest = ""
}

func (f *file) take(size int) string {
	text := f.rest[:size]
	f.rest = f.rest[size:]
	f.at.Line += strings.Count(text, "\n")
	return text
}

func (f *file) sees(prefix string) bool { return strings.HasPrefix(f.rest, prefix) }

func (f *file) accept(prefix string) bool {
	if !f.sees(prefix) {
		return false
	}
	f.take(len(prefix))
	return true
}

func isBlank(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' }

// spaces reads blanks and any comment, up to the end of the line.
func (f *file) spaces() string {
	text := f.take(len(f.rest) - len(strings.TrimLeftFunc(f.rest, func(r rune) bool { return r != '\n' && isBlank(r) })))
	if f.sees("#") || f.sees("//") {
		comment, _, _ := strings.Cut(f.rest, "\n")
		f.take(len(comment))
	}
	return text
}

func (f *file) skipBlank() {
	for f.spaces(); f.accept("\n"); {
		f.spaces()
	}
}

func (f *file) node(kind NodeKind, depth int) *Node {
	if f.nodes++; f.nodes > tree.MaxValues {
		f.fail("more than %d keys and values; select tables with table-pattern", tree.MaxValues)
	}
	if depth > tree.MaxDepth {
		f.stop(tree.TooDeep(f.at))
	}
	return &Node{Kind: kind, At: f.at}
}

// members calls read for each member of n up to closing, which is "" for the file's end.
func (f *file) members(n *Node, closing string, read func()) {
	for f.skipBlank(); f.rest != ""; f.skipBlank() {
		if closing != "" && f.accept(closing) {
			return
		}
		read()
		f.spaces()
		separated := f.sees("\n") || f.rest == "" || closing != "" && f.sees(closing)
		if f.skipBlank(); !f.accept(",") && !separated {
			f.fail("an unexpected character follows a value; %s", advice)
		}
	}
	if closing != "" {
		f.stop(tree.ProblemAt(n.At, "what opens on this line is never closed; add the %s", closing))
	}
}

var includeStart = regexp.MustCompile(`^include[ \t]+(?:"|[a-z]+\()`)

func (f *file) object(closing string, depth int) *Node {
	n := f.node(ObjectNode, depth)
	f.members(n, closing, func() {
		if f.sees("include") && includeStart.MatchString(f.rest) {
			n.Children = append(n.Children, f.include(depth)...)
		} else {
			n.Children = append(n.Children, f.member(depth+1))
		}
	})
	return n
}

func (f *file) member(depth int) *Node {
	at := f.at
	path := f.path()
	if f.skipBlank(); !f.accept("=") && !f.accept(":") && !f.sees("{") {
		f.stop(tree.ProblemAt(at, "a key must be followed by =, : or {; %s", advice))
	}
	f.skipBlank()
	n := f.value(depth + len(path) - 1)
	for i := len(path) - 1; ; i-- {
		if n.Key, n.KeyAt = path[i], at; i == 0 {
			return n
		}
		n = &Node{Kind: ObjectNode, At: at, Children: []*Node{n}}
	}
}

// path reads a key, or the name in a substitution.
func (f *file) path() []string {
	path, gap, empty := []string{""}, "", true
	for ; ; gap, empty = f.spaces(), false {
		var pieces []string
		if f.sees(`"`) {
			pieces = []string{f.quoted()}
		} else if word := f.bare(); word != "" {
			pieces = strings.Split(word, pathSeparator)
		} else {
			break
		}
		last := len(path) - 1
		if path[last] += gap + pieces[0]; len(path[last]) > tree.MaxKeyBytes {
			f.fail("a key is longer than %d bytes; check for a missing =", tree.MaxKeyBytes)
		}
		path = append(path, pieces[1:]...)
	}
	if empty {
		f.fail("a key belongs here; check the braces and commas, and %s", advice)
	}
	return path
}

func (f *file) bare() string {
	for i, r := range f.rest {
		if isBlank(r) || strings.ContainsRune(reserved+"“”", r) || strings.HasPrefix(f.rest[i:], "//") {
			return f.take(i)
		}
	}
	return f.take(len(f.rest))
}

func (f *file) quoted() string {
	const triple = `"""`
	if f.accept(triple) {
		end := strings.Index(f.rest, triple)
		if end < 0 {
			f.fail("the %s on this line is never closed; add one", triple)
			return ""
		}
		for strings.HasPrefix(f.rest[end+1:], triple) {
			end++
		}
		return f.take(end + len(triple))[:end]
	}
	for i := 1; i < len(f.rest) && f.rest[i] != '\n'; i++ {
		switch f.rest[i] {
		case '\\':
			i++
		case '"':
			var text string
			if json.Unmarshal([]byte(f.rest[:i+1]), &text) != nil {
				f.fail(`quoted text holds a tab or an unknown escape; write \\ for a backslash, or use %s quotes`, triple)
				return ""
			}
			f.take(i + 1)
			return text
		}
	}
	f.fail(`a quote on this line is never closed; add one, and write \" for a quote inside quotes`)
	return ""
}

func (f *file) value(depth int) *Node {
	joined := &Node{Kind: JoinedNode, At: f.at}
	for gap := ""; ; gap = f.spaces() {
		part := f.part(depth)
		if part == nil {
			break
		}
		if gap != "" {
			joined.Children = append(joined.Children, &Node{Kind: SpaceNode, Text: gap, At: part.At})
		}
		joined.Children = append(joined.Children, part)
	}
	switch len(joined.Children) {
	case 0:
		f.fail("a value belongs here; %s", advice)
	case 1:
		return joined.Children[0]
	}
	return joined
}

// part reads one piece of a value, if one comes next.
func (f *file) part(depth int) (n *Node) {
	switch {
	case f.accept("{"):
		n = f.object("}", depth)
	case f.accept("["):
		n = f.node(ListNode, depth)
		f.members(n, "]", func() { n.Children = append(n.Children, f.value(depth+1)) })
	case f.accept("${"):
		n = f.node(ReferenceNode, depth)
		n.optional = f.accept("?")
		f.spaces()
		if n.Text = strings.Join(f.path(), pathSeparator); !f.accept("}") {
			f.fail(`outside quotes only ${name} and ${?name} work; write "${name:default}" in quotes`)
		}
	case f.sees(`"`):
		n = f.node(QuotedNode, depth)
		n.Text = f.quoted()
	default:
		if word := f.bare(); word != "" {
			n = f.node(BareNode, depth)
			n.Text = word
		}
	}
	return n
}

// include returns another file's members. Unlike HOCON, it refuses a missing file.
func (f *file) include(depth int) []*Node {
	f.accept("include")
	f.spaces()
	closing := ""
	for _, wrapper := range []string{"required(", "file("} {
		if f.accept(wrapper) {
			closing += ")"
		}
	}
	path := ""
	if f.sees(`"`) {
		path = f.quoted()
	}
	if f.includes++; f.includes > maxIncludes {
		f.fail("more than %d includes; check whether a file includes itself", maxIncludes)
	} else if path == "" || strings.Contains(path, "://") || !f.accept(closing) {
		f.fail(`only local files can be included; write include "FILE"`)
	}
	if f.err != nil {
		return nil
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(f.at.Source), path)
	}
	text, err := f.readText(path)
	if err != nil {
		f.fail("include: %v", err)
		return nil
	}
	included, err := f.parse(text, path, depth)
	if err != nil {
		f.stop(err)
	}
	return included.Children
}
