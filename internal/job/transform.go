package job

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/job/tree"
)

const (
	keyTransform  = "transform"
	keyTableMatch = "table_match_regex"
)

// A transformKind is how one kind of transform is spelt and read.
type transformKind struct {
	name string
	// short is the key whose map may stand for the whole of the options.
	short string
	read  func(*object, *change.Transform)
}

var transformKinds = []transformKind{
	{name: "Metadata", short: "metadata_fields", read: readMetadata},
	{name: "Filter", read: readFilter},
	{name: "FieldMapper", short: "field_mapper", read: func(o *object, t *change.Transform) { t.FieldMapper = o.mappings("field_mapper") }},
	{name: "FieldRename", read: func(o *object, t *change.Transform) { t.FieldRename = readRenaming(o, true) }},
	{name: "TableRename", read: func(o *object, t *change.Transform) { t.TableRename = readRenaming(o, false) }},
	{name: "FilterRowKind", read: readRowKinds},
	{name: "RowKindExtractor", read: readRowKindColumn},
	{name: "Sql", short: "query", read: readSQL},
	{name: "Copy", read: readCopy},
	{name: "Replace", read: readReplace},
	{name: "Split", read: readSplit},
	{name: "RegexExtract", read: readRegexExtract},
	{name: "JsonPath", read: readJSONPaths},
	{name: "DefineSinkType", read: readSinkTypes},
	{name: "TableFilter", read: readTableFilter},
	{name: "TableMerge", read: readMerge},
	{name: "SoftDelete", read: readSoftDelete},
	{name: "Mask"},
}

// sameWord compares names in any case, with or without _ and -.
func sameWord(a, b string) bool {
	plain := strings.NewReplacer("_", "", "-", "")
	return strings.EqualFold(plain.Replace(a), plain.Replace(b))
}

func (d *draft) setTransforms(a tree.Argument) error {
	const form = "write a list of transforms, each a name and its options, as in [{metadata: {Gtid: _gtid}}]"
	if a.Kind != tree.ListValue && a.Kind != tree.NullValue {
		return errors.New(form)
	}
	var names []string
	for _, kind := range transformKinds {
		names = append(names, kind.name)
	}
	var errs tree.Problems
	for _, item := range a.Items {
		if item.Kind == tree.ScalarValue && sameWord(item.Text, "SoftDelete") { // it needs no options
			item = &tree.Value{Fields: []tree.Field{{Key: item.Text, At: item.At, Value: &tree.Value{Kind: tree.NullValue}}}}
		}
		if len(item.Fields) != 1 {
			errs.Addf(item.At, "%s", form)
			continue
		}
		f := item.Fields[0]
		i := slices.IndexFunc(names, func(name string) bool { return sameWord(name, f.Key) })
		if i < 0 {
			errs.Addf(f.At, "%s is not supported; use %s", tree.Shown(f.Key), tree.OneOf(names))
			continue
		}
		var own tree.Problems
		if kind, o := transformKinds[i], d.object(transformKinds[i].longForm(f), f.At, &own); kind.read == nil {
			d.addMasks(o)
		} else {
			d.addTransform(kind, o)
		}
		errs.Add(f.At, names[i], own.OrNil())
	}
	return errs.OrNil()
}

func (k transformKind) longForm(f tree.Field) *tree.Value {
	isLong := slices.ContainsFunc(f.Value.Fields, func(o tree.Field) bool {
		return o.Key == k.short || o.Key == keyTableMatch || o.Key == "table_transform"
	})
	if k.short == "" || isLong || f.Value.Literal || k.name == "Sql" && f.Value.Kind == tree.MapValue {
		return f.Value
	}
	return &tree.Value{Kind: tree.MapValue, At: f.At, Fields: []tree.Field{{Key: k.short, At: f.At, Value: f.Value}}}
}

// addTransform adds a step for the outer options, and one for each table that has its own.
// The outer step comes first, so that it doesn't take a table that one of the others has renamed.
func (d *draft) addTransform(kind transformKind, o *object) {
	read := func(o *object, patterns []change.Pattern, applies func(change.TableName) bool) change.Transform {
		t := change.Transform{Origin: o.At.String(), Applies: applies, Patterns: patterns}
		kind.read(o, &t)
		o.finish()
		return t
	}
	if f, ok := o.Take("parallelism"); ok {
		o.unknown(f)
	}
	var pattern *regexp.Regexp
	var parts []change.Pattern
	o.use(keyTableMatch, func(text string) (err error) {
		if pattern, err = d.wholePattern(text); err == nil {
			parts, o.pattern = d.alternatives(pattern), pattern
		}
		return err
	})
	var paths []string
	var own []change.Transform
	for _, entry := range o.objects("table_transform") {
		path := entry.required("table_path")
		if path != "" && (!strings.Contains(path, ".") || slices.Contains(paths, path)) {
			o.errs.Addf(entry.At, "table_path: write db.table, and give each table once")
		}
		paths = append(paths, path)
		exact := change.Pattern{Text: path, Matches: d.orQualified(func(name string) bool { return name == path })}
		own = append(own, read(entry, []change.Pattern{exact}, func(name change.TableName) bool { return exact.Matches(name.String()) }))
	}
	if len(own) == 0 || len(o.Fields) > 0 || kind.name == "RowKindExtractor" {
		d.job.Transforms = append(d.job.Transforms, read(o, parts, func(name change.TableName) bool {
			hasOwn := d.orQualified(func(name string) bool { return slices.Contains(paths, name) })
			return (pattern == nil || d.orQualified(pattern.MatchString)(name.String())) && !hasOwn(name.String())
		}))
	}
	d.job.Transforms = append(d.job.Transforms, own...)
}

func readMetadata(o *object, t *change.Transform) {
	t.Metadata = o.mappings("metadata_fields")
	for i, m := range t.Metadata {
		known := slices.IndexFunc(change.MetadataKeys, func(key string) bool { return sameWord(key, m.From) })
		if known < 0 {
			o.errs.Addf(o.At, "%s is not a metadata key; write %s", tree.Shown(m.From), tree.OneOf(change.MetadataKeys))
			continue
		}
		t.Metadata[i].From = change.MetadataKeys[known]
	}
}

func readFilter(o *object, t *change.Transform) {
	t.Filter = &change.ColumnFilter{Include: o.names("include_fields", "fields"), Exclude: o.names("exclude_fields")}
	if (t.Filter.Include == nil) == (t.Filter.Exclude == nil) {
		o.errs.Addf(o.At, "give either include_fields or exclude_fields")
	}
}

func readRenaming(o *object, ofColumns bool) *change.Renaming {
	r := &change.Renaming{Case: o.choice("convert_case", "LOWER", "UPPER"), Prefix: o.text("prefix"), Suffix: o.text("suffix")}
	for _, rule := range o.objects("replacements_with_regex") {
		from, isRegex := rule.required("replace_from"), !ofColumns
		if ofColumns {
			isRegex = rule.flag("is_regex")
		}
		if !isRegex {
			from = "^" + regexp.QuoteMeta(from) + "$"
		}
		var pattern *regexp.Regexp
		err := o.d.checkPattern(from)
		if err == nil {
			pattern, err = regexp.Compile(from)
		}
		o.errs.Add(rule.At, "replace_from", err)
		r.Replacements = append(r.Replacements, change.Replacement{From: pattern, To: rule.text("replace_to")})
		rule.finish()
	}
	if ofColumns {
		for _, entry := range o.objects("specific") {
			r.Specific = append(r.Specific, change.Mapping{From: entry.required("field_name"), To: entry.required("target_name")})
			entry.finish()
		}
	}
	return r
}

func readRowKinds(o *object, t *change.Transform) {
	kinds := []string{string(change.KindInsert), string(change.KindUpdateBefore), string(change.KindUpdateAfter), string(change.KindDelete)}
	include, exclude := o.names("include_kinds"), o.names("exclude_kinds")
	listed := map[int]bool{}
	for _, name := range slices.Concat(include, exclude) {
		i, err := parseEnum[int](kinds, name)
		o.errs.Add(o.At, "a kind of row", err)
		listed[i] = true
	}
	for i, kind := range kinds {
		if listed[i] == (include != nil) {
			t.FilterRowKind = append(t.FilterRowKind, change.RowKind(kind))
		}
	}
	if (include == nil) == (exclude == nil) || t.FilterRowKind == nil {
		o.errs.Addf(o.At, "give either include_kinds or exclude_kinds, and let some kind pass")
	}
}

func readRowKindColumn(o *object, t *change.Transform) {
	t.RowKindExtractor = &change.RowKindColumn{
		Name: cmp.Or(o.text("custom_field_name"), "row_kind"),
		Full: o.choice("transform_type", "SHORT", "FULL") == "FULL",
	}
}

func readSQL(o *object, t *change.Transform) {
	o.choice("engine", "ZETA", "INTERNAL")
	t.SQL = strings.TrimSpace(o.required("query"))
}
