package ddl

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

func (a *applier) alter() {
	a.acceptAny("ONLINE", "OFFLINE")
	ignore := a.accept("IGNORE")
	a.accept("ONLINE")
	switch {
	case a.accept("TABLE"):
		a.alterTable(ignore)
	case a.acceptAny("DATABASE", "SCHEMA"):
		a.alterDatabase()
	default:
		a.otherObject()
	}
}

func (a *applier) alterTable(ignore bool) {
	a.accept("IF", "EXISTS")
	name := a.tableName()
	if a.namesUnreadable() {
		return
	}
	a.skipLockWait()
	alter := a.alteration()
	if ignore {
		alter.recopy = "ALTER IGNORE deletes the rows that don't fit"
	}
	a.reportAlteration(name, alter)
	if alter.otherNameUnread {
		a.fail(alter.err)
		a.namesUnreadable()
	}
	if !alter.exchanged.IsZero() && alter.exchanged != name {
		a.reportRewrite(alter.exchanged, alter.recopy)
	}
	if !alter.absorbed.IsZero() {
		a.report(change.SchemaChange{From: alter.absorbed})
	}
	if !alter.splitOff.IsZero() {
		a.report(change.SchemaChange{To: alter.splitOff, Recopy: alter.recopy})
	}
}

func (a *applier) reportAlteration(name change.TableName, alter *alteration) {
	c := change.SchemaChange{From: name, To: cmp.Or(alter.renameTo, name), Renamed: alter.newNames()}
	c.ForeignKeys, c.DropsForeignKey = a.foreignKeysOf(c.To), alter.dropsForeignKey
	err := alter.err
	if old := a.schema(name); old != nil && old.Storage != "" {
		err = fmt.Errorf("the engine %s doesn't keep rows as they were logged", old.Storage)
	} else if old != nil && err == nil {
		r := rebuild{alteration: alter, resolver: resolver{Session: a.session}, old: old}
		if err = r.run(a.inheritedCollation(name)); err == nil {
			c.Schema, c.Clauses, c.Initial, c.Recopy = r.schema, r.clauses(), r.initialValues(), r.hiddenChange()
		}
	}
	if err != nil {
		c.Recopy = cannotFollow("ALTER TABLE", err)
	} else {
		c.Truncated, c.Recopy = alter.truncated, cmp.Or(alter.recopy, alter.options.recopy, c.Recopy)
	}
	a.report(c)
}

// newNames lists the columns that the statement says it renames.
func (a *alteration) newNames() (renamed []change.Mapping) {
	for _, r := range a.renamedColumns {
		renamed = append(renamed, change.Mapping{From: r.from, To: r.to})
	}
	for _, c := range a.columns {
		if c.kind == change.ChangeColumn && c.oldName != c.name {
			renamed = append(renamed, change.Mapping{From: c.oldName, To: c.name})
		}
	}
	return renamed
}

// inheritedCollation is what CHARACTER SET DEFAULT means for a table, if known.
// Servers differ on whether it is the table's database or the session's.
func (a *applier) inheritedCollation(name change.TableName) string {
	if collation := a.databases[name.Database]; collation == a.databases[a.session.foldName(a.session.Database)] {
		return collation
	}
	return ""
}

// A rebuild derives a table's new schema from its old one, in the server's steps.
type rebuild struct {
	*alteration
	resolver
	old, schema *change.Schema
	// slots parallels schema.Columns once those are final.
	slots []slot
}

// A slot is a column of the new table, with where it came from.
type slot struct {
	change.Column
	// old is nil for an added column.
	old *change.Column
	// clause is the one that defines the column anew, if any.
	clause  *columnClause
	renamed bool
}

func (r *rebuild) run(databaseCollation string) error {
	if err := r.chooseCollation(databaseCollation); err != nil {
		return err
	}
	r.schema = &change.Schema{
		Charset: charsetOf(r.tableCollation), Collation: r.tableCollation, LastColumnID: r.old.LastColumnID,
		Versioned: (r.old.Versioned || r.options.versioned) && !r.dropsVersioning,
	}
	if err := r.dropUnmetConditions(); err != nil {
		return err
	}
	if err := r.carryColumns(); err != nil {
		return err
	}
	if err := r.placeColumns(); err != nil {
		return err
	}
	for _, s := range r.slots {
		r.schema.Columns = append(r.schema.Columns, s.Column)
	}
	if len(r.slots) == 0 {
		return errors.New("no column is left")
	}
	if err := checkColumnNames(r.schema); err != nil {
		return err
	}
	r.renameInExpressions()
	r.setDefaults()
	if err := r.carryIndexes(); err != nil {
		return err
	}
	return r.addIndexes(r.schema, r.addedIndexes)
}

func (r *rebuild) chooseCollation(databaseCollation string) error {
	resolve := func(clause charsetClause) (string, error) {
		if clause.charset == inheritedName {
			return r.collation(clause, databaseCollation)
		}
		return r.collation(clause, r.old.Collation)
	}
	var err error
	if r.tableCollation, err = resolve(r.options.charsetClause); err != nil || r.convertTo.isZero() {
		return err
	}
	target, err := resolve(r.convertTo)
	switch {
	case err != nil:
		return err
	case target == "":
		return errors.New("the database's default character set is unknown")
	case !r.options.isZero() && target != r.tableCollation:
		return errors.New("it converts to one collation and makes another the default")
	}
	r.tableCollation, r.converting = target, true
	return nil
}

// dropUnmetConditions removes the clauses that IF [NOT] EXISTS turned off, and
// checks that the others name columns of the old table, each at most once.
func (r *rebuild) dropUnmetConditions() error {
	absent := func(name string) bool { return r.old.Find(name) < 0 }
	r.droppedColumns = slices.DeleteFunc(r.droppedColumns, func(d columnDrop) bool { return d.ifExists && absent(d.name) })
	r.renamedColumns = slices.DeleteFunc(r.renamedColumns, func(n renaming) bool { return n.ifExists && absent(n.from) })
	var named, contested []string
	for _, drop := range r.droppedColumns {
		named = append(named, drop.name)
	}
	for _, rename := range r.renamedColumns {
		named = append(named, rename.from)
	}
	var kept []columnClause
	for _, clause := range r.columns {
		switch added := clause.kind == change.AddColumn; {
		case clause.conditional && added && !absent(clause.name):
			contested = append(contested, clause.name)
			continue
		case clause.conditional && !added && absent(clause.oldName):
			continue
		case !added:
			named = append(named, clause.oldName)
		}
		kept = append(kept, clause)
	}
	r.columns = kept
	for i, name := range named {
		if absent(name) {
			return fmt.Errorf("there is no column %s", name)
		}
		if containsName(named[:i], name) || containsName(contested, name) {
			return fmt.Errorf("two clauses change the column %s", name)
		}
	}
	return nil
}

func containsName(names []string, name string) bool {
	return slices.ContainsFunc(names, func(n string) bool { return change.SameColumnName(n, name) })
}

// carryColumns keeps the old columns that aren't dropped, in their old order.
func (r *rebuild) carryColumns() error {
	for i := range r.old.Columns {
		old := &r.old.Columns[i]
		isOld := func(name string) bool { return change.SameColumnName(name, old.Name) }
		if slices.ContainsFunc(r.droppedColumns, func(d columnDrop) bool { return isOld(d.name) }) {
			continue
		}
		s := slot{old: old}
		if c := slices.IndexFunc(r.columns, func(c columnClause) bool { return isOld(c.oldName) }); c >= 0 {
			s.clause = &r.columns[c]
		}
		var err error
		if s.Column, err = r.carryColumn(*old, s.clause); err != nil {
			return err
		}
		if n := slices.IndexFunc(r.renamedColumns, func(n renaming) bool { return isOld(n.from) }); n >= 0 {
			s.Name, s.renamed = r.renamedColumns[n].to, true
		}
		r.slots = append(r.slots, s)
	}
	return nil
}

func (r *rebuild) carryColumn(old change.Column, clause *columnClause) (column change.Column, err error) {
	if clause == nil {
		if r.converting {
			if old.Type, err = r.converted(old.Type, r.tableCollation); err != nil {
				return old, columnError(old.Name, err)
			}
		}
		return old, nil
	}
	if column, err = r.column(&clause.columnDefinition); err != nil {
		return column, err
	}
	column.ID = old.ID
	// Beside CONVERT, the server may size a TEXT by the old column, whatever is written.
	if t := column.Type; r.converting && t.Large && !clause.sized {
		if !takesPrefix(old.Type) || t.Size != largeSizeFor(characters(old.Type)*int64(max(t.CharBytes, 1))) {
			return column, columnError(old.Name, errors.New("can't tell its size after the conversion"))
		}
	}
	return column, nil
}

// placeColumns adds and moves columns clause by clause. AFTER takes new names.
func (r *rebuild) placeColumns() error {
	for i := range r.columns {
		clause := &r.columns[i]
		s := slot{clause: clause}
		if clause.kind == change.AddColumn {
			var err error
			if s.Column, err = r.column(&clause.columnDefinition); err != nil {
				return err
			}
			r.schema.LastColumnID++
			s.ID = r.schema.LastColumnID
		} else {
			if !clause.first && clause.after == "" {
				continue
			}
			from := slices.IndexFunc(r.slots, func(s slot) bool { return s.clause == clause })
			s = r.slots[from]
			r.slots = slices.Delete(r.slots, from, from+1)
		}
		position := len(r.slots)
		if clause.first {
			position = 0
		} else if clause.after != "" {
			position = 1 + slices.IndexFunc(r.slots, func(s slot) bool { return change.SameColumnName(s.Name, clause.after) })
			if position == 0 {
				return fmt.Errorf("there is no column %s to come after", clause.after)
			}
		}
		r.slots = slices.Insert(r.slots, position, s)
	}
	return nil
}

// clauses says which kind of clause touched each column that was kept.
func (r *rebuild) clauses() map[int]change.Clause {
	clauses := map[int]change.Clause{}
	for _, s := range r.slots {
		switch {
		case s.old == nil:
		case s.clause != nil:
			clauses[s.ID] = s.clause.kind
		case s.renamed:
			clauses[s.ID] = change.ChangeColumn
		case !s.Type.Equal(&s.old.Type):
			clauses[s.ID] = change.ModifyColumn
		}
	}
	if len(clauses) == 0 {
		return nil
	}
	return clauses
}

func (r *rebuild) initialValues() map[int]change.Literal {
	values := map[int]change.Literal{}
	for i, s := range r.slots {
		if s.old != nil || slices.ContainsFunc(r.redefaulted, func(d defaultClause) bool { return change.SameColumnName(d.name, s.Name) }) {
			continue
		}
		if value, known := r.initialValue(&r.schema.Columns[i], s.clause.defaultValue); known {
			values[s.ID] = value
		}
	}
	if len(values) == 0 {
		return nil
	}
	return values
}
