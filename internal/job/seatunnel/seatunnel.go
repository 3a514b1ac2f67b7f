// Package seatunnel translates a SeaTunnel job into the options of ours.
//
// Invariant: a key that would change the data is translated or refused, and never ignored.
package seatunnel

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/job/hocon"
	"github.com/tailrace-cdc/tailrace/internal/job/tree"
)

// Defaults take the place of the option table's in a SeaTunnel file.
var Defaults = map[string]string{
	"env.job.mode": "BATCH", "source.parallelism": "1", "source.exactly_once": "false", "source.schema-changes.enabled": "false",
	"source.int_type_narrowing": "true", "sink.data_save_mode": "APPEND_DATA",
}

const keyPluginName = "plugin_name"

var pluginSections = []string{"source", "transform", "sink"}

// IsFile reports whether a job file's name makes it SeaTunnel's.
func IsFile(path string) bool {
	return slices.Contains([]string{".conf", ".config", ".json"}, strings.ToLower(filepath.Ext(path)))
}

// An OptionTable is the one that a file is translated into.
type OptionTable interface {
	// Has reports whether a key spells an option, and Nearest returns the one that a misspelt key meant.
	Has(key string) bool
	Nearest(key string) string
	// Collect records the options under a field whose key is a full dotted path.
	Collect(f tree.Field)
}

// A Translator turns one file into settings of the option table.
type Translator struct {
	Options OptionTable
	// Given takes the value of each option, under the option's own key.
	Given     map[string]*tree.Value
	Problems  *tree.Problems
	Env       tree.Environment
	Variables map[string]string
	// ReadText reads the files that it includes.
	ReadText func(path string) (string, error)
	// Warnings are about the keys that were ignored.
	Warnings []string
	// Pipelines lists all that the file wires.
	Pipelines []change.Pipeline
}

func (t *Translator) warnf(format string, args ...any) {
	t.Warnings = append(t.Warnings, fmt.Sprintf(format, args...))
}

// Translate gives the options of one of the file's pipelines. It returns an error only if nothing more can be judged.
func (t *Translator) Translate(text, path string, pipeline int) error {
	parsed, err := hocon.Parse(text, path, t.ReadText)
	if err == nil {
		err = listPlugins(parsed)
	}
	if err != nil {
		return err
	}
	r, err := hocon.Resolve(parsed, t.Env, t.Variables, Placeholders)
	if err != nil {
		return err
	}
	t.Warnings = r.Warnings
	sections := map[string][]*block{}
	for _, f := range r.Root.Fields {
		switch {
		case slices.Contains(pluginSections, f.Key):
			if sections[f.Key], err = t.plugins(f); err != nil {
				return err
			}
		case f.Key == "env" && f.Value.Kind == tree.MapValue:
			t.translateEnv(&block{t: t, section: "env", Map: tree.Map{Fields: tree.Leaves(f.Value)}})
		case f.Key == "env" || strings.HasPrefix(f.Key, "env.") || !r.Referenced[f.Key] && f.Value.Kind != tree.ScalarValue:
			// A misspelt transform section, if ignored, would let through what it filters out.
			t.Problems.Addf(f.At, "%s; the sections are env { }, source { }, transform { } and sink { }", tree.DescribeUnknown(f))
		case !r.Referenced[f.Key]:
			t.warnf("%s: %s is ignored", f.At, tree.DescribeUnknown(f))
		}
	}
	for _, section := range []string{"source", "sink"} {
		if len(sections[section]) == 0 {
			return tree.ProblemAt(tree.Place{Source: path}, "the file has no %s; add %[1]s { Plugin { ... } }", section)
		}
	}
	paths, err := t.wire(sections["source"], sections["transform"], sections["sink"])
	if err != nil {
		return err
	}
	source, steps, sink := paths[pipeline].source, paths[pipeline].steps, paths[pipeline].sink
	if strings.EqualFold(sink.name, "Kafka") {
		t.translateEventFormat(source, sink)
	}
	if err := t.translateSource(source); err != nil {
		return err
	}
	for _, step := range steps {
		t.addStep(step.name, step.At, step.Fields...)
	}
	return t.translateSink(sink)
}

// listPlugins rewrites section { Name {...} } as JSON jobs spell it, so that
// two blocks of one name aren't merged.
func listPlugins(root *hocon.Node) error {
	seen := map[string]bool{}
	for _, section := range root.Children {
		if !slices.Contains(pluginSections, section.Key) {
			continue
		}
		if seen[section.Key] {
			return tree.ProblemAt(section.KeyAt, "%s is given twice; keep one section", section.Key)
		}
		seen[section.Key] = true
		if section.Kind != hocon.ObjectNode {
			continue
		}
		section.Kind = hocon.ListNode
		for i, plugin := range section.Children {
			name := &hocon.Node{Kind: hocon.BareNode, Text: plugin.Key, Key: keyPluginName, At: plugin.KeyAt, KeyAt: plugin.KeyAt}
			named := &hocon.Node{Kind: hocon.ObjectNode, At: plugin.KeyAt, Children: []*hocon.Node{name}}
			if plugin.Kind == hocon.BareNode || plugin.Kind == hocon.QuotedNode {
				return tree.ProblemAt(plugin.KeyAt, "a plugin's block belongs here; write %s { Plugin { ... } }", section.Key)
			}
			section.Children[i] = &hocon.Node{Kind: hocon.JoinedNode, At: plugin.KeyAt, Children: []*hocon.Node{plugin, named}}
		}
	}
	return nil
}

// A block is a plugin, or env, with the keys that are yet to be translated.
type block struct {
	t             *Translator
	section, name string
	tree.Map
	inputs []string
	output string
}

func (t *Translator) plugins(section tree.Field) ([]*block, error) {
	if section.Value.Kind != tree.ListValue {
		return nil, tree.ProblemAt(section.At, "plugins belong here; write %s { Plugin { ... } }", section.Key)
	}
	const maxPlugins = 1000
	if len(section.Value.Items) > maxPlugins {
		return nil, tree.ProblemAt(section.At, "the section has more than %d plugins; divide the job into several", maxPlugins)
	}
	var blocks []*block
	for _, item := range section.Value.Items {
		b := &block{t: t, section: section.Key, Map: tree.Map{At: item.At, Fields: item.Fields}}
		if section.Key != "transform" {
			b.Fields = tree.Leaves(item)
		}
		if b.name, _ = b.text(keyPluginName); b.name == "" {
			return nil, tree.ProblemAt(item.At, "this %s has no plugin_name; add one", section.Key)
		}
		b.output, _ = b.text("plugin_output", "result_table_name")
		if f, ok := b.Take("plugin_input", "source_table_name"); ok {
			b.inputs = t.strings(f)
		}
		blocks = append(blocks, b)
	}
	return blocks, nil
}

func (t *Translator) strings(f tree.Field) (items []string) {
	t.Problems.Add(f.At, f.Key, tree.Argument{Value: f.Value, Env: t.Env}.Each(func(item string) error {
		items = append(items, item)
		return nil
	}))
	return items
}

func (b *block) text(spellings ...string) (string, tree.Place) {
	f, ok := b.Take(spellings...)
	if !ok {
		return "", b.At
	}
	text, err := tree.Argument{Value: f.Value, Env: b.t.Env}.Trimmed()
	b.t.Problems.Add(f.At, f.Key, err)
	return text, f.At
}

// takeGroup removes the keys under a prefix, and returns them without it.
func (b *block) takeGroup(prefix string) *block {
	group := &block{t: b.t, section: b.section + "." + prefix, Map: tree.Map{At: b.At}}
	b.Fields = slices.DeleteFunc(b.Fields, func(f tree.Field) bool {
		key, ok := strings.CutPrefix(f.Key, prefix+".")
		if ok {
			group.Fields = append(group.Fields, tree.Field{Key: key, At: f.At, Value: f.Value})
		}
		return ok
	})
	return group
}

// move gives an option the value of a key, over any that it has.
func (b *block) move(option string, spellings ...string) {
	if f, ok := b.Take(spellings...); ok {
		f.Value.At = f.At
		b.t.Given[option] = f.Value
	}
}

// only refuses a key unless it has one of the values that make no difference.
func (b *block) only(key, cure string, harmless ...string) {
	if f, ok := b.Take(key); ok && !slices.ContainsFunc(harmless, func(h string) bool { return strings.EqualFold(h, f.Value.Text) }) {
		b.t.Problems.Addf(f.At, "%s.%s would change the data, and is not supported; %s", b.section, key, cure)
	}
}

func (b *block) ignore(f tree.Field) {
	b.t.warnf("%s: %s.%s only tunes SeaTunnel, and is ignored", f.At, b.section, tree.KeyCharacters.FindString(f.Key))
}

// finish passes on the keys that are options of ours, and warns of the rest.
func (b *block) finish(tuning string) {
	tuningKeys := strings.Fields(tuning)
	for _, f := range b.Fields {
		full := tree.Field{Key: b.section + "." + f.Key, At: f.At, Value: f.Value}
		group, _, _ := strings.Cut(f.Key, ".")
		switch {
		case b.t.Options.Has(full.Key):
			b.t.Options.Collect(full)
		case slices.Contains(tuningKeys, f.Key) || slices.Contains(tuningKeys, group+".*"):
			b.ignore(f)
		default:
			b.t.warnf("%s: %s is ignored; the nearest known key is %s", f.At, tree.DescribeUnknown(full), b.t.Options.Nearest(full.Key))
		}
	}
}

func (t *Translator) translateEnv(b *block) {
	b.move("name", "job.name")
	b.move("source.parallelism", "parallelism", "execution.parallelism")
	b.only("shade.identifier", "passwords are not decrypted, so remove it and pass them with -i", "default")
	b.finish(`checkpoint.* min-pause job.retry.times job.retry.interval.seconds savemode.execute.location jars
		custom_parameters.* tag_filter.* shade.* sink.flush.interval execution.* flink.* spark.*`)
}

// addStep appends to the transform option, in the form that YAML gives it.
func (t *Translator) addStep(name string, at tree.Place, options ...tree.Field) {
	if t.Given["transform"] == nil {
		t.Given["transform"] = &tree.Value{Kind: tree.ListValue, At: at}
	}
	body := &tree.Value{Kind: tree.MapValue, At: at, Fields: options, Literal: true}
	list := t.Given["transform"]
	list.Items = append(list.Items, &tree.Value{Kind: tree.MapValue, At: at, Fields: []tree.Field{{Key: name, At: at, Value: body}}})
}

// literal is text in which no variable is expanded.
func literal(text string, at tree.Place) *tree.Value {
	return &tree.Value{Text: text, At: at, Literal: true}
}
