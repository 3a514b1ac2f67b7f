package backfill

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A Descent says that the table which now has a name holds what tables of other names held,
// so that what the job leaves out of those stays out of it. It is kept for tables that the
// job doesn't select too, as they may yet take a name that it does.
type Descent struct {
	Table   change.TableName   `json:"table"`
	Origins []change.TableName `json:"origins"`
}

func (r *Registry) originsOf(name change.TableName) []change.TableName {
	if at := slices.IndexFunc(r.Descents, func(d Descent) bool { return d.Table == name }); at >= 0 {
		return slices.Clone(r.Descents[at].Origins)
	}
	return nil
}

// trace follows the descents through one statement, before the registry's entries move.
func (r *Registry) trace(changes []change.SchemaChange) {
	if r.rules.Lineage == nil {
		return
	}
	var arrived []Descent
	for _, c := range changes {
		var origins []change.TableName
		switch {
		case c.To.IsZero() || c.From == c.To:
		case !c.From.IsZero():
			origins = r.knownAs(c.From)
		case c.Schema != nil:
			origins = r.models(c.Schema)
		}
		if origins = r.rules.Lineage(c.To, origins); origins != nil {
			arrived = append(arrived, Descent{Table: c.To, Origins: origins})
		}
	}
	// A statement that may not have created its table leaves the name's descent alone.
	r.Descents = append(slices.DeleteFunc(r.Descents, func(d Descent) bool {
		return slices.ContainsFunc(changes, func(c change.SchemaChange) bool {
			return c.From != c.To && (c.From == d.Table || c.To == d.Table && (c.Schema != nil || !c.From.IsZero()))
		})
	}), arrived...)
}

// knownAs returns a name with all whose transforms its table may take.
func (r *Registry) knownAs(name change.TableName) []change.TableName {
	var names []change.TableName
	for _, n := range append(migratedTables(name), name) {
		names = append(append(names, n), r.originsOf(n)...)
		if t := r.byName[n]; t != nil && t.Layout != nil {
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
func (r *Registry) models(schema *change.Schema) (names []change.TableName) {
	for _, t := range r.byName {
		if t.Layout != nil && t.Layout.Recipe != "" && len(t.Schema.Columns) <= len(schema.Columns) &&
			!slices.ContainsFunc(t.Schema.Columns, func(c change.Column) bool { return schema.Find(c.Name) < 0 }) &&
			slices.ContainsFunc(t.Schema.Columns, func(c change.Column) bool { return !t.Layout.Holds(c.ID) }) {
			names = append(append(names, t.Name), t.Layout.Lineage...)
		}
	}
	return names
}

// heritage returns what a table's next layout starts from: its last, with all that must stay out of it. That may be nil.
func (r *Registry) heritage(t *Table, schema *change.Schema) *change.Layout {
	last := t.Layout.Plain()
	if r.rules.Lineage == nil {
		return last
	}
	origins := r.knownAs(t.Name)
	if last == nil && !t.Listed {
		origins = append(origins, r.models(schema)...)
	}
	lineage := r.rules.Lineage(t.Name, origins)
	if lineage == nil {
		return last
	}
	next := &change.Layout{}
	if last != nil {
		next = last.Clone()
	}
	next.Lineage, next.Excluded = lineage, map[string][]int{}
	if last != nil {
		maps.Copy(next.Excluded, last.Excluded)
	}
	for _, name := range origins {
		if origin := r.byName[name]; origin != nil && origin != t && origin.Layout != nil {
			addExcluded(next, schema, origin)
		}
	}
	return next
}

// addExcluded excludes the columns that are named like those which an origin excludes today.
func addExcluded(layout *change.Layout, schema *change.Schema, origin *Table) {
	for name, ids := range origin.Layout.Excluded {
		for _, column := range origin.Schema.Columns {
			if at := schema.Find(column.Name); at >= 0 && slices.Contains(ids, column.ID) {
				layout.Excluded[name] = append(slices.Clone(layout.Excluded[name]), schema.Columns[at].ID)
			}
		}
	}
}

// lacksLineage reports whether a table was taken in without steps that it should have, and could.
func (r *Registry) lacksLineage(t *Table) bool {
	from := r.heritage(t, t.Schema)
	if slices.Equal(from.Lineage, t.Layout.Lineage) {
		return false
	}
	layout, err := r.rules.Shaper.Fit(t.Name, t.Schema, from)
	return err == nil && layout.Recipe != t.Layout.Recipe
}

// announceLineage tells of steps that apply to a table although their patterns don't choose it.
func (r *Registry) announceLineage(name change.TableName, before, after *change.Layout) {
	if after.Lineage != nil && (before == nil || !slices.Equal(before.Lineage, after.Lineage)) {
		r.rules.Log.Warn("table may hold what the job leaves out of another, so it takes that one's transforms", "table", name.String(),
			"from", fmt.Sprint(after.Lineage), "cure", "none, or list the columns to copy in a filter's include_fields for this table")
	}
}

// lostBinding refuses to guess whether a column that a transform names was renamed, when no
// statement has told. An excluded one could get through.
func lostBinding(layout *change.Layout, tracked, read *change.Schema) error {
	if read.LastColumnID == tracked.LastColumnID {
		return nil
	}
	excluded := slices.Concat(slices.Collect(maps.Values(layout.Excluded))...)
	for at, column := range tracked.Columns {
		isExcluded := slices.Contains(excluded, column.ID)
		if read.Position(column.ID) < 0 && (isExcluded || slices.Contains(slices.Collect(maps.Values(layout.Bindings)), column.ID)) {
			return fmt.Errorf("its column %s, which a transform names, is gone and others are new, so it may have been renamed; "+
				"correct the transform for the table as it is now", column.Name)
		}
		if heir := successor(tracked, read, at); isExcluded && heir != nil && !slices.Contains(excluded, heir.ID) {
			return fmt.Errorf("its new column %s stands where the excluded %s did, so it may hold that one's values; "+
				"add it to exclude_fields, or else list the columns to copy in include_fields", heir.Name, column.Name)
		}
	}
	return nil
}

// successor returns a new column that has taken a tracked one's place, and either its type or driven it off.
func successor(tracked, read *change.Schema, at int) *change.Column {
	place := 0
	for before := at - 1; before >= 0 && place == 0; before-- {
		place = read.Position(tracked.Columns[before].ID) + 1
	}
	old, now := &tracked.Columns[at], read.Position(tracked.Columns[at].ID)
	isTracked := func(c change.Column) bool { return c.ID <= tracked.LastColumnID }
	if place == len(read.Columns) || isTracked(read.Columns[place]) {
		return nil
	}
	if heir := &read.Columns[place]; heir.Type.Equal(&old.Type) || now < place || slices.ContainsFunc(read.Columns[place:now], isTracked) {
		return heir
	}
	return nil
}
