package job

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/job/tree"
)

// An object is a map inside an option. Reading a key removes it, so those left over are unknown.
type object struct {
	tree.Map
	d     *draft
	errs  *tree.Problems
	known []string
	// lenient makes an unknown key a warning.
	lenient bool
	// pattern is the table_match_regex of a transform, if it has one.
	pattern *regexp.Regexp
}

func (d *draft) object(v *tree.Value, at tree.Place, errs *tree.Problems) *object {
	if v.Kind != tree.MapValue && v.Kind != tree.NullValue {
		errs.Addf(at, "a map belongs here; write {key: value}")
	}
	return &object{Map: tree.Map{At: at, Fields: slices.Clone(v.Fields)}, d: d, errs: errs, lenient: v.Literal}
}

func (o *object) get(spellings ...string) (tree.Argument, bool) {
	o.known = append(o.known, spellings[0])
	f, ok := o.Take(spellings...)
	return tree.Argument{Value: f.Value, Env: o.d.env}, ok
}

// use calls parse with a key's exact text, if the key is given.
func (o *object) use(key string, parse func(text string) error) {
	if a, ok := o.get(key); ok {
		text, err := a.Exact()
		if err == nil {
			err = parse(text)
		}
		o.errs.Add(a.At, key, err)
	}
}

func (o *object) text(key string) (text string) {
	o.use(key, func(given string) error {
		text = given
		return nil
	})
	return text
}

func (o *object) required(key string) string {
	text := o.text(key)
	if strings.TrimSpace(text) == "" {
		o.errs.Addf(o.At, "%s is missing or empty; give it", key)
	}
	return text
}

// choice returns one of the words as it is spelt here, or "" if the key is absent.
func (o *object) choice(key string, words ...string) (word string) {
	o.use(key, func(text string) error {
		i, err := parseEnum[int](words, strings.TrimSpace(text))
		word = words[i]
		return err
	})
	return word
}

// names returns a list of distinct names, or nil for an absent or empty one.
func (o *object) names(spellings ...string) []string {
	var k declaredKey
	if a, ok := o.get(spellings...); ok {
		o.errs.Add(a.At, spellings[0], a.Each(k.addColumn))
	}
	return k.columns
}

// pairs returns a map of texts, in the order written.
func (o *object) pairs(key string) []change.Mapping {
	a, ok := o.get(key)
	if !ok {
		return nil
	}
	var pairs []change.Mapping
	for _, f := range o.d.object(a.Value, a.At, o.errs).Fields {
		to, err := a.With(f.Value).Trimmed()
		o.errs.Add(f.At, tree.Shown(f.Key), err)
		if err == nil && (to == "" || slices.ContainsFunc(pairs, func(m change.Mapping) bool { return m.From == f.Key })) {
			o.errs.Addf(f.At, "%s is empty or repeated; give it one value", tree.Shown(f.Key))
		}
		pairs = append(pairs, change.Mapping{From: f.Key, To: to})
	}
	return pairs
}

// mappings returns pairs that must be given, and that lead to distinct column names.
func (o *object) mappings(key string) []change.Mapping {
	pairs := o.pairs(key)
	if len(pairs) == 0 {
		o.errs.Addf(o.At, "%s is missing or empty; write {name: column}", key)
	}
	for i, m := range pairs {
		if m.To != "" && slices.ContainsFunc(pairs[:i], func(earlier change.Mapping) bool { return change.SameColumnName(earlier.To, m.To) }) {
			o.errs.Addf(o.At, "two columns would be named %s; rename one", tree.Shown(m.To))
		}
	}
	return pairs
}

func (o *object) objects(key string) []*object {
	a, ok := o.get(key)
	if !ok {
		return nil
	}
	if a.Kind != tree.ListValue {
		o.errs.Addf(a.At, "%s: a list belongs here; write [{key: value}]", key)
	}
	var objects []*object
	for _, item := range a.Items {
		objects = append(objects, o.d.object(item, item.At, o.errs))
	}
	return objects
}

func (o *object) unknown(f tree.Field) {
	if o.lenient {
		o.d.warnf("%s: %s is ignored", f.At, tree.DescribeUnknown(f))
	} else {
		o.errs.Addf(f.At, "%s; remove it", tree.DescribeUnknown(f))
	}
}

func (o *object) finish() {
	for _, f := range o.Fields {
		switch {
		case slices.Contains(o.known, f.Key):
			o.errs.Addf(f.At, "%s is given twice; remove one", f.Key)
		case o.lenient:
			o.unknown(f)
		default:
			o.errs.Addf(f.At, "%s; the keys here are %s", tree.DescribeUnknown(f), strings.Join(o.known, ", "))
		}
	}
}
