package job

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/job/tree"
)

// These read the transforms that derive columns.

func readCopy(o *object, t *change.Transform) {
	if from, to := o.text("src_field"), o.text("dest_field"); from != "" && to != "" {
		t.Copy = []change.Mapping{{From: from, To: to}}
	}
	for _, m := range o.pairs("fields") {
		t.Copy = append(t.Copy, change.Mapping{From: m.To, To: m.From})
	}
	if t.Copy == nil {
		o.errs.Addf(o.At, "fields is missing or empty; write {new_column: column}")
	}
}

func readReplace(o *object, t *change.Transform) {
	t.Replace = &change.TextReplacement{Column: o.required("replace_field"), Pattern: o.text("pattern"), Regex: o.flag("is_regex"), First: o.flag("replace_first")}
	given := false
	o.use("replacement", func(text string) error {
		t.Replace.With, given = text, true
		return nil
	})
	switch r := t.Replace; {
	case r.Pattern == "" || !given:
		o.errs.Addf(o.At, `pattern and replacement are both needed; write replacement: "" to remove what matches`)
	case r.Regex:
		o.errs.Add(o.At, "pattern", o.d.checkPattern(r.Pattern))
	case r.First:
		o.d.warnf("%s: replace_first is ignored, since is_regex is false", o.At)
	}
}

func readSplit(o *object, t *change.Transform) {
	t.Extract = o.extraction("split_field", "separator")
	t.Extract.Splits = true
}

func readRegexExtract(o *object, t *change.Transform) {
	t.Extract = o.extraction("source_field", "regex_pattern")
	t.Extract.Defaults = o.texts("default_values")
}

func (o *object) extraction(columnKey, patternKey string) *change.Extraction {
	e := &change.Extraction{Column: o.required(columnKey), Pattern: o.text(patternKey), Into: o.names("output_fields")}
	if e.Pattern == "" || e.Into == nil {
		o.errs.Addf(o.At, "%s and output_fields are both needed; give them", patternKey)
	}
	o.errs.Add(o.At, patternKey, o.d.checkPattern(e.Pattern))
	return e
}

func readJSONPaths(o *object, t *change.Transform) {
	const fail = "FAIL"
	otherwise := map[string]string{change.SkipValue: change.SkipRow}[o.choice("row_error_handle_way", fail, change.SkipValue)]
	for _, entry := range o.objects("columns") {
		column, paths, names, types := entry.required("src_field"), entry.texts("path"), entry.texts("dest_field"), entry.texts("dest_type")
		onError := strings.TrimPrefix(cmp.Or(entry.choice("column_error_handle_way", fail, change.SkipValue, change.SkipRow), otherwise), fail)
		if entry.finish(); types == nil {
			types = slices.Repeat([]string{"string"}, len(paths))
		}
		if paths == nil || len(names) != len(paths) || len(types) != len(paths) {
			o.errs.Addf(entry.At, "each path needs a dest_field, and a dest_type if any has one")
			continue
		}
		for i, path := range paths {
			t.JSONPaths = append(t.JSONPaths, change.JSONPath{Column: column, Path: strings.TrimSpace(path), Into: strings.TrimSpace(names[i]), Type: types[i], OnError: onError})
		}
	}
	if t.JSONPaths == nil {
		o.errs.Addf(o.At, "columns is missing or empty; write [{src_field: column, path: $.a, dest_field: new_column}]")
	}
}

func readSinkTypes(o *object, t *change.Transform) {
	for _, entry := range o.objects("columns") {
		t.SinkTypes = append(t.SinkTypes, change.Mapping{From: entry.required("column"), To: entry.required("type")})
		entry.finish()
	}
	if t.SinkTypes == nil {
		o.errs.Addf(o.At, "columns is missing or empty; write [{column: name, type: VARCHAR(20)}]")
	}
}

func readSoftDelete(o *object, t *change.Transform) {
	t.SoftDelete = cmp.Or(strings.TrimSpace(o.text("column")), "_deleted_at")
}

// readTableFilter takes a PostgreSQL table's database from the URL.
func readTableFilter(o *object, t *change.Transform) {
	var patterns [3]*regexp.Regexp
	for i, key := range []string{"database_pattern", "schema_pattern", "table_pattern"} {
		o.use(key, func(text string) (err error) {
			patterns[i], err = o.d.wholePattern(text)
			return err
		})
	}
	if patterns == [3]*regexp.Regexp{} {
		o.errs.Addf(o.At, "give a database_pattern, a schema_pattern or a table_pattern")
	}
	excludes, source := o.choice("pattern_mode", "INCLUDE", "EXCLUDE") == "EXCLUDE", &o.d.job.Source
	t.TableFilter = func(name change.TableName) bool {
		for i, part := range []string{cmp.Or(source.Database(), name.Database), name.Database, name.Table} {
			if patterns[i] != nil && !patterns[i].MatchString(part) {
				return excludes
			}
		}
		return !excludes
	}
}

// readMerge lets the names refer to the groups of the step's pattern.
func readMerge(o *object, t *change.Transform) {
	database, table := strings.TrimSpace(o.text("database")), strings.TrimSpace(o.required("table"))
	database = cmp.Or(strings.TrimSpace(o.text("schema")), database)
	pattern, source := cmp.Or(o.pattern, anyName), &o.d.job.Source
	templates := [2]string{database, table}
	for i, key := range []string{"database", "table"} {
		var err error
		templates[i], err = change.Template(pattern, templates[i])
		o.errs.Add(o.At, key, err)
	}
	t.Merge = &change.Merge{Column: cmp.Or(strings.TrimSpace(o.text("source_column")), "_source"), Spelling: database + "." + table,
		Name: func(name change.TableName) change.TableName {
			text := name.String()
			if !pattern.MatchString(text) {
				text = source.Database() + "." + text
			}
			match := pattern.FindStringSubmatchIndex(text)
			expand := func(template string) string { return string(pattern.ExpandString(nil, template, text, match)) }
			return change.TableName{Database: cmp.Or(expand(templates[0]), name.Database), Table: cmp.Or(expand(templates[1]), name.Table)}
		}}
}

var anyName = regexp.MustCompile(`(?s).*`)

func (o *object) flag(key string) (on bool) {
	o.use(key, func(text string) (err error) {
		on, err = tree.ParseBool(strings.TrimSpace(text))
		return err
	})
	return on
}

// texts returns a list's items, or a single value, exactly as they are written.
func (o *object) texts(key string) (texts []string) {
	a, ok := o.get(key)
	if !ok {
		return nil
	}
	items := a.Items
	if a.Kind != tree.ListValue {
		items = []*tree.Value{a.Value}
	}
	for _, item := range items {
		text, err := a.With(item).Exact()
		texts = append(texts, text)
		o.errs.Add(a.At, key, err)
	}
	return texts
}
