package catalog

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// Lineage keeps what the job leaves out of one table out of those that may hold the same data.
type Lineage struct {
	options    *Options
	tables     *Tables
	ancestries []Ancestry
	// aliases is Ledger.Aliases.
	aliases map[string][]string
	// otherShards holds the tables that AddModel was given.
	otherShards []*Table
}

// An Ancestry says that the table which now has a name holds what tables of other names held,
// so that what the job leaves out of those stays out of it. It is kept for tables that the
// job doesn't select too, as they may yet take a name that it does.
type Ancestry struct {
	Table   change.TableName
	Origins []change.TableName
}

func (l *Lineage) originsOf(name change.TableName) []change.TableName {
	if at := slices.IndexFunc(l.ancestries, func(d Ancestry) bool { return d.Table == name }); at >= 0 {
		return slices.Clone(l.ancestries[at].Origins)
	}
	return nil
}

// trace follows the ancestries through one statement, before the catalog's entries move.
func (l *Lineage) trace(changes []change.SchemaChange) {
	if l.options.Restrictions == nil {
		return
	}
	var arrived []Ancestry
	for _, c := range changes {
		l.traceColumns(&c)
		var origins []change.TableName
		switch {
		case c.To.IsZero() || c.From == c.To:
		case !c.Like.IsZero():
			origins = append(l.knownAs(c.Like), l.originsOf(c.To)...)
		case !c.From.IsZero():
			origins = l.knownAs(c.From)
		case c.Schema != nil:
			origins = l.models(c.Schema)
		}
		if origins = l.options.Restrictions.Lineage(c.To, origins); origins != nil {
			arrived = append(arrived, Ancestry{Table: c.To, Origins: origins})
		}
	}
	// A statement that may not have created its table leaves the name's ancestry alone.
	l.ancestries = append(slices.DeleteFunc(l.ancestries, func(d Ancestry) bool {
		return slices.ContainsFunc(changes, func(c change.SchemaChange) bool {
			return c.From != c.To && (c.From == d.Table || c.To == d.Table && (c.Schema != nil || !c.From.IsZero() || !c.Like.IsZero()))
		})
	}), arrived...)
}

// traceColumns notes the names that a statement gives to excluded columns, in tables that the job doesn't follow too.
func (l *Lineage) traceColumns(c *change.SchemaChange) {
	if len(c.Renamed) == 0 {
		return
	}
	for _, excluded := range l.options.Restrictions.Exclusions(c.From, l.knownAs(c.From)) {
		names := slices.Clone(l.aliases[excluded])
		for _, renamed := range c.Renamed {
			if l.options.Restrictions.Covers(excluded, renamed.From) || slices.Contains(names, strings.ToLower(renamed.From)) {
				l.addAlias(excluded, renamed.To)
			}
		}
	}
}

func (l *Lineage) addAlias(excluded, name string) {
	if name = strings.ToLower(name); !l.options.Restrictions.Covers(excluded, name) && !slices.Contains(l.aliases[excluded], name) {
		if l.aliases == nil {
			l.aliases = map[string][]string{}
		}
		l.aliases[excluded] = append(l.aliases[excluded], name)
	}
}

// AddModel makes a table of another shard's known, if it has columns left out, so that its like is known in this one.
func (l *Lineage) AddModel(name change.TableName, schema *change.Schema) {
	t := &Table{Name: name, Listed: true, Schema: schema}
	if t.Layout, _ = l.options.Layouts.Fit(name, schema, l.startingLayout(t, schema)); t.Layout != nil { // its own shard reports an error
		l.otherShards = append(l.otherShards, t)
	}
}

// NeedsModel reports whether a table has something left out that a table of another name would not.
func (l *Lineage) NeedsModel(name change.TableName) bool {
	return l.options.Restrictions != nil && l.options.Restrictions.Lineage(change.TableName{}, l.knownAs(name)) != nil
}

// knownAs returns a name with all whose transforms its table may take.
func (l *Lineage) knownAs(name change.TableName) []change.TableName {
	var names []change.TableName
	for _, n := range append(migratedTables(name), name) {
		names = append(append(names, n), l.originsOf(n)...)
		if t := l.tables.byName[n]; t != nil && t.Layout != nil {
			names = append(names, t.Layout.Lineage...)
		}
	}
	return names
}

// workingTable matches the names under which gh-ost, pt-online-schema-change, Spirit, LHM and
// Facebook's OnlineSchemaChange build a table's successor, or keep the table that it displaces.
var workingTable = regexp.MustCompile(`(?s)^(?:_(.+?)_(?:gho|new|old|del|\d{14}_del|old_[\d_]+)|lhmn_(.+)|lhma_[\d_]+_(.+)|__osc_(?:new|old|chg)_(.+))$`)

// migratedTables returns the tables whose working table a name may be.
func migratedTables(name change.TableName) (tables []change.TableName) {
	parts := workingTable.FindStringSubmatch(name.Table)
	if parts == nil {
		return nil
	}
	for table, more := strings.Join(parts[1:], ""), true; more; table, more = strings.CutPrefix(table, "_") { // a name that is taken gains underscores
		tables = append(tables, change.TableName{Database: name.Database, Table: table})
	}
	return tables
}

// models returns the tables that have columns left out, and all of whose columns a new table has.
// The log doesn't tell where its rows come from, and it may well be their backup or successor.
func (l *Lineage) models(schema *change.Schema) (names []change.TableName) {
	for _, t := range slices.AppendSeq(slices.Clone(l.otherShards), maps.Values(l.tables.byName)) {
		if t.Layout != nil && (t.Layout.TransformsHash != "" || t.Layout.Concealed != nil) && len(t.Schema.Columns) <= len(schema.Columns) &&
			!slices.ContainsFunc(t.Schema.Columns, func(c change.Column) bool { return schema.Find(c.Name) < 0 }) &&
			slices.ContainsFunc(t.Schema.Columns, func(c change.Column) bool { return !t.Layout.Shows(c.ID) }) {
			names = append(append(names, t.Name), t.Layout.Lineage...)
		}
	}
	return names
}

// startingLayout returns what a table's next layout starts from: its last, with all that must stay out of it. That may be nil.
func (l *Lineage) startingLayout(t *Table, schema *change.Schema) *change.Layout {
	last := t.Layout.Plain()
	if l.options.Restrictions == nil {
		return last
	}
	origins := l.knownAs(t.Name)
	if last == nil && (!t.Listed || t.ListedLate) {
		origins = append(origins, l.models(schema)...)
	}
	next := &change.Layout{}
	if last != nil {
		next = last.Clone()
	}
	if lineage := l.options.Restrictions.Lineage(t.Name, origins); lineage != nil {
		next.Lineage = lineage
	}
	excluded := map[string][]int{}
	maps.Copy(excluded, next.Excluded)
	for _, name := range l.options.Restrictions.Exclusions(t.Name, next.Lineage) {
		for _, alias := range l.aliases[name] {
			if at := schema.Find(alias); at >= 0 {
				excluded[name] = append(slices.Clone(excluded[name]), schema.Columns[at].ID)
			}
		}
	}
	if next.Excluded = excluded; last == nil && next.Lineage == nil && len(excluded) == 0 {
		return nil
	}
	return next
}

// noteLayout takes in a table's next layout. It notes the names that the excluded columns have
// today, and tells of steps that apply to the table although their patterns don't choose it.
func (l *Lineage) noteLayout(name change.TableName, before, after *change.Layout, schema *change.Schema) {
	if after.Lineage != nil && (before == nil || !slices.Equal(before.Lineage, after.Lineage)) {
		l.options.Log.Warn("table may hold what the job leaves out of another, so it takes that one's transforms", "table", name.String(),
			"from", fmt.Sprint(after.Lineage), "cure", "add it to those transforms' table_match_regex, which a job that starts anew goes by; "+
				"or list the columns to copy in a filter's include_fields for this table")
	}
	for excluded, ids := range after.Excluded {
		for _, id := range ids {
			if at := schema.Position(id); at >= 0 {
				l.addAlias(excluded, schema.Columns[at].Name)
			}
		}
	}
}

// isIncomplete reports whether a table was taken in without steps that it should have, and could.
func (l *Lineage) isIncomplete(t *Table) bool {
	from := l.startingLayout(t, t.Schema)
	if slices.Equal(from.Lineage, t.Layout.Lineage) {
		return false
	}
	layout, err := l.options.Layouts.Fit(t.Name, t.Schema, from)
	return err == nil && (layout.TransformsHash != t.Layout.TransformsHash || !maps.Equal(layout.Concealed, t.Layout.Concealed))
}

// lostBinding refuses to guess whether a column that a transform names was renamed, when no
// statement has told. An excluded one could get through.
func lostBinding(layout, next *change.Layout, tracked, read *change.Schema) error {
	if read.LastColumnID == tracked.LastColumnID {
		return nil
	}
	excluded := slices.Concat(slices.Collect(maps.Values(layout.Excluded))...)
	for at, column := range tracked.Columns {
		if layout.Concealed[column.ID] != "" {
			if err := lostConcealed(next, tracked, read, at); err != nil {
				return err
			}
			continue
		}
		isExcluded := slices.Contains(excluded, column.ID)
		if read.Position(column.ID) < 0 && (isExcluded || slices.Contains(slices.Collect(maps.Values(layout.Bindings)), column.ID)) {
			return fmt.Errorf("its column %s, which a transform names, is gone and others are new, so it may have been renamed; "+
				"correct the transform for the table as it is now", column.Name)
		}
		if next := replacement(tracked, read, at); isExcluded && next != nil && !slices.Contains(excluded, next.ID) {
			return fmt.Errorf("its new column %s stands where the excluded %s did, so it may hold that one's values; "+
				"add it to exclude_fields, or else list the columns to copy in include_fields", next.Name, column.Name)
		}
	}
	return nil
}

// lostConcealed is lostBinding for a column that a glob has concealed. A new one that the next layout conceals is taken for its heir.
func lostConcealed(next *change.Layout, tracked, read *change.Schema, at int) error {
	lost, heir := &tracked.Columns[at], replacement(tracked, read, at)
	if fresh := slices.DeleteFunc(slices.Clone(read.Columns), func(c change.Column) bool { return c.ID <= tracked.LastColumnID }); heir == nil &&
		read.Position(lost.ID) < 0 && !slices.ContainsFunc(fresh, func(c change.Column) bool { return !next.Shows(c.ID) }) {
		heir = &fresh[0]
	}
	if heir == nil || !next.Shows(heir.ID) {
		return nil
	}
	return fmt.Errorf("its new column %s may hold the values of %s, which the job masks or leaves out; "+
		"add it to the mask or to source.columns.exclude, or else list the columns to copy in a filter's include_fields", heir.Name, lost.Name)
}

// replacement returns a new column that has taken a tracked one's place, and either its type or driven it off.
func replacement(tracked, read *change.Schema, at int) *change.Column {
	place := 0
	for before := at - 1; before >= 0 && place == 0; before-- {
		place = read.Position(tracked.Columns[before].ID) + 1
	}
	old, now := &tracked.Columns[at], read.Position(tracked.Columns[at].ID)
	isTracked := func(c change.Column) bool { return c.ID <= tracked.LastColumnID }
	if place == len(read.Columns) || isTracked(read.Columns[place]) {
		return nil
	}
	if next := &read.Columns[place]; next.Type.Equal(&old.Type) || now < place || slices.ContainsFunc(read.Columns[place:now], isTracked) {
		return next
	}
	return nil
}
