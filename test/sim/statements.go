package sim

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

func (t *transaction) add(s *statement) { t.events = append(t.events, event{statement: s}) }

func oneChange(c change.SchemaChange) func(change.Schemas) change.Effects {
	return func(change.Schemas) change.Effects { return change.Effects{Tables: []change.SchemaChange{c}} }
}

func (t *transaction) create(name change.TableName, created *table) *statement {
	t.tables[name] = created
	s := &statement{text: "CREATE " + name.Table, touches: []int{created.identity}, effects: oneChange(change.SchemaChange{To: name, Schema: created.schema(), ForeignKeys: created.keys})}
	t.add(s)
	return s
}

func (t *transaction) drop(name change.TableName) {
	delete(t.tables, name)
	t.add(&statement{text: "DROP " + name.Table, effects: oneChange(change.SchemaChange{From: name})})
}

// alter changes a copy of a table and of each row. follow does the same to the definition that the job has tracked, if it has one.
func (t *transaction) alter(name change.TableName, text string, edit func(*table), follow func(*change.SchemaChange)) *statement {
	next := *t.tables[name]
	next.columns, next.rows = slices.Clone(next.columns), slices.Clone(next.rows)
	for i := range next.rows {
		next.rows[i] = slices.Clone(next.rows[i])
	}
	edit(&next)
	slices.SortFunc(next.rows, slices.Compare)
	t.tables[name] = &next
	s := &statement{text: name.Table + ": " + text, touches: []int{next.identity}, effects: func(schemas change.Schemas) change.Effects {
		c := change.SchemaChange{From: name, To: name, Clauses: map[int]change.Clause{}, Initial: map[int]change.Literal{}}
		if tracked, _ := schemas.Schema(name); tracked != nil {
			c.Schema = tracked.Clone()
			follow(&c)
		}
		return change.Effects{Tables: []change.SchemaChange{c}}
	}}
	t.add(s)
	return s
}

// always adds what a parser can tell of a statement on one table without its definition.
func (s *statement) always(add func(*change.SchemaChange)) {
	parse := s.effects
	s.effects = func(schemas change.Schemas) change.Effects {
		effects := parse(schemas)
		add(&effects.Tables[0])
		return effects
	}
}

// replaceColumn drops a column unless dropped is "", and adds one with a default unless added is "". The two may have one name.
func (t *transaction) replaceColumn(name change.TableName, dropped, added string, initial int64) {
	t.alter(name, fmt.Sprintf("DROP %q, ADD %q", dropped, added), func(next *table) {
		if at := slices.Index(next.columns, dropped); at >= 0 {
			next.columns = slices.Delete(next.columns, at, at+1)
			for i := range next.rows {
				next.rows[i] = slices.Delete(next.rows[i], at, at+1)
			}
		}
		if added != "" {
			next.columns = append(next.columns, added)
			for i := range next.rows {
				next.rows[i] = append(next.rows[i], initial)
			}
		}
	}, func(c *change.SchemaChange) {
		s := c.Schema
		s.Columns = slices.DeleteFunc(s.Columns, func(column change.Column) bool { return column.Name == dropped })
		if added != "" {
			s.LastColumnID++
			s.Columns = append(s.Columns, change.Column{ID: s.LastColumnID, Name: added, Type: bigint})
			c.Initial[s.LastColumnID] = change.Literal{Text: strconv.AppendInt(nil, initial, 10)}
		}
	}).dropsColumn = dropped != ""
}

// renameColumns gives columns new names at once, so that two may swap theirs.
func (t *transaction) renameColumns(name change.TableName, names map[string]string) {
	t.editKeys(func(key *change.ForeignKey) {
		if renamed, found := names[key.Columns[0]]; found && key.Child == name {
			key.Columns = []string{renamed}
		}
		if renamed, found := names[key.Referenced[0]]; found && key.Parent == name {
			key.Referenced = []string{renamed}
		}
	})
	t.alter(name, fmt.Sprint("RENAME COLUMNS ", names), func(next *table) {
		for i, old := range next.columns {
			if renamed, found := names[old]; found {
				next.columns[i] = renamed
			}
		}
	}, func(c *change.SchemaChange) {
		for i := range c.Schema.Columns {
			column := &c.Schema.Columns[i]
			if renamed, found := names[column.Name]; found {
				column.Name, c.Clauses[column.ID] = renamed, change.ChangeColumn
			}
		}
	}).always(func(c *change.SchemaChange) {
		for _, old := range slices.Sorted(maps.Keys(names)) {
			c.Renamed = append(c.Renamed, change.Mapping{From: old, To: names[old]})
		}
	})
}

func (t *transaction) truncate(name change.TableName) {
	t.alter(name, "TRUNCATE", func(next *table) { next.rows = nil }, func(c *change.SchemaChange) { c.Truncated = true }).truncates = true
}

func (t *transaction) setKey(name change.TableName, keyed bool) {
	t.alter(name, fmt.Sprint("PRIMARY KEY ", keyed), func(next *table) { next.keyed = keyed }, func(c *change.SchemaChange) {
		if c.Schema.Indexes = nil; keyed {
			c.Schema.Indexes = primaryKey(c.Schema.Columns[0].ID)
		}
	}).needsCopy = true
}

// rewrite changes every row with no row events: by DDL, or as a session does that logs statements.
func (t *transaction) rewrite(name change.TableName, byDDL bool) {
	s := t.alter(name, "REWRITE", func(next *table) {
		for _, r := range next.rows {
			r[0]++
		}
	}, func(c *change.SchemaChange) { c.Recopy = "it was rewritten" })
	if s.needsCopy = true; !byDDL {
		s.text, s.effects = name.Table+": UPDATE, logged as a statement", func(change.Schemas) change.Effects {
			return change.Effects{Unlogged: []*change.Unlogged{{Reason: "a statement changed it", Tables: []change.TableName{name}}}}
		}
	}
}

// rename moves tables at once.
func (t *transaction) rename(renames ...change.SchemaChange) {
	s, before := &statement{text: "RENAME", renames: renames}, t.previous.tables
	for _, c := range renames {
		delete(t.tables, c.From)
		s.text, s.touches = fmt.Sprintf("%s %s TO %s", s.text, c.From.Table, c.To.Table), append(s.touches, before[c.From].identity)
	}
	for _, c := range renames {
		t.tables[c.To] = before[c.From]
	}
	t.editKeys(func(key *change.ForeignKey) {
		if at := slices.IndexFunc(renames, func(c change.SchemaChange) bool { return c.From == key.Parent }); at >= 0 {
			key.Parent = renames[at].To
		}
	})
	s.effects = func(schemas change.Schemas) change.Effects {
		changes := slices.Clone(renames)
		for i := range changes {
			changes[i].Schema, _ = schemas.Schema(changes[i].From)
		}
		return change.Effects{Tables: changes}
	}
	t.add(s)
}
