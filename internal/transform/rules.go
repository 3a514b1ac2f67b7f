// Package transform stands between a source table and its copy: it decides the
// copy's layout, through the job's filter of schema changes, and turns batches
// of the one into batches of the other.
//
// Invariant: fields follow columns by ID and never by name or position, so rows
// keep flowing to the right fields whichever changes are filtered out.
package transform

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// LayoutRules derive layouts from schemas under one job's options.
type LayoutRules struct {
	// Allows is the filter of schema changes.
	Allows func(change.Clause) bool
	// Fill gives the value for a retained field in later rows.
	Fill func(table change.TableName, column string) (string, bool)
	// AsText tells which columns are stored as text.
	AsText func(table change.TableName, column string) bool
	// DeclaredKey gives the columns that the job declares as a table's key, or nil.
	DeclaredKey func(table change.TableName) []string
	// ColumnName, if set, is the sink's change.Rules.ColumnName. Defaults and Comments are its change.Capabilities.
	ColumnName         func(string) string
	Defaults, Comments bool
}

// textType holds the text of any fixed-width value.
var textType = change.Type{Kind: change.Text, Size: 80, Charset: "utf8mb4", Collation: "utf8mb4_bin", CharBytes: 4}

// textFor returns the type that holds the text of any value of another.
func textFor(t *change.Type) change.Type {
	if t.Width() == 0 {
		return change.LongText
	}
	return textType
}

// Fit returns the layout for a new copy of a table. Where the table has had a
// layout before, what the filter forbids stays as it was there.
func (s *LayoutRules) Fit(table change.TableName, schema *change.Schema, previous *change.Layout) (*change.Layout, error) {
	d := s.draft(table, schema, previous)
	if err := d.removeGone(true); err != nil {
		return nil, err
	}
	for i := range schema.Columns {
		c := &schema.Columns[i]
		if f := d.fieldOf(c.ID); f != nil {
			d.refit(f, c)
		} else if previous == nil || s.Allows(change.AddColumn) {
			d.add(c)
			d.place(i)
			continue
		}
		if s.Allows(change.ModifyColumn) && s.Allows(change.ChangeColumn) {
			d.place(i)
		}
	}
	layout, err := d.finish(s.DeclaredKey(table))
	d.restoreFormerKey()
	return layout, err
}

// Follow returns the layout after a schema change, each clause of which is
// filtered on its own. Unless recopy is empty, it says why the existing rows
// can't be brought along.
func (s *LayoutRules) Follow(layout *change.Layout, before *change.Schema, c *change.SchemaChange) (_ *change.Layout, recopy string, err error) {
	d := s.draft(c.From, c.Schema, layout)
	if err := d.removeGone(false); err != nil {
		return nil, "", err
	}
	for i := range c.Schema.Columns {
		column := &c.Schema.Columns[i]
		if at := before.Position(column.ID); at >= 0 {
			clause, named := c.Clauses[column.ID]
			if !named { // a side effect, as when a new primary key makes it NOT NULL
				clause = change.ModifyColumn
			}
			if d.redefine(&before.Columns[at], column, s.Allows(clause)); named && s.Allows(clause) && s.moved(before, c, i) {
				d.place(i)
			}
		} else if s.Allows(change.AddColumn) {
			initial, known := c.Initial[column.ID]
			d.initialize(d.add(column), column, initial, known)
			d.place(i)
		}
	}
	next, err := d.finish(layout.DeclaredKey)
	if err == nil && !slices.Equal(next.Key, layout.Key) {
		d.recopy = "its key changed"
	}
	return next, d.recopy, err
}

// moved reports whether the ith column has passed another, but for those whose own clause is filtered out.
func (s *LayoutRules) moved(before *change.Schema, c *change.SchemaChange, i int) bool {
	was := before.Position(c.Schema.Columns[i].ID)
	for j, other := range c.Schema.Columns {
		clause, named := c.Clauses[other.ID]
		if at := before.Position(other.ID); at >= 0 && (at < was) != (j < i) && (!named || s.Allows(clause)) {
			return true
		}
	}
	return false
}

// Outdated says why the job's options no longer give this layout's key or types, or returns "".
func (s *LayoutRules) Outdated(table change.TableName, schema *change.Schema, layout *change.Layout) string {
	if !slices.Equal(s.DeclaredKey(table), layout.DeclaredKey) {
		return "its entry in table-names-config changed"
	}
	for _, f := range layout.Fields {
		if at := schema.Position(f.ColumnID); at >= 0 && f.AsText != change.TextForKey &&
			s.wantsText(table, &schema.Columns[at]) != (f.AsText == change.TextByOption) {
			return "columns-as-text changed for its column " + f.Name
		}
	}
	return s.unmirrored(schema, layout)
}

func (s *LayoutRules) unmirrored(schema *change.Schema, layout *change.Layout) string {
	if column := s.differingColumn(schema, layout); column != "" {
		return "a change to its column " + column + " was filtered out, and schema-changes now allows it"
	}
	return ""
}

// differingColumn names a column that differs in the copy in a way that the filter no longer asks for, or returns "".
func (s *LayoutRules) differingColumn(schema *change.Schema, layout *change.Layout) string {
	if retained := layout.Retained(); len(retained) > 0 && s.Allows(change.DropColumn) {
		return retained[0].Name
	}
	fields := map[int]*change.Field{}
	for i := range layout.Fields {
		fields[layout.Fields[i].ColumnID] = &layout.Fields[i]
	}
	for _, c := range schema.Columns {
		switch f := fields[c.ID]; {
		case f == nil && s.Allows(change.AddColumn):
			return c.Name
		case f == nil || !s.Allows(change.ChangeColumn): // a CHANGE may redefine a column too
		case !change.SameColumnName(f.Name, c.Name) && !change.SameColumnName(f.Name, s.fieldName(c.Name)) && !hasNamesake(schema, &c):
			return c.Name
		case s.Allows(change.ModifyColumn) && f.AsText == "" && (!f.Type.Equal(&c.Type) || c.Nullable && !f.Nullable && !layout.InKey(f.ID)):
			return c.Name
		}
	}
	return ""
}

// hasNamesake reports whether only case tells a column from another, so that one of their fields has made way.
func hasNamesake(schema *change.Schema, c *change.Column) bool {
	return slices.ContainsFunc(schema.Columns, func(other change.Column) bool { return other.ID != c.ID && change.SameColumnName(other.Name, c.Name) })
}

func (s *LayoutRules) fieldName(column string) string {
	if s.ColumnName == nil {
		return column
	}
	return s.ColumnName(column)
}

// annotate gives a field its column's default and comment, where those are known. A default holds only for the column's own type.
func (s *LayoutRules) annotate(f *change.Field, c *change.Column) {
	if c.Default != nil && s.Defaults {
		f.Default = *c.Default
	}
	if !f.Type.Equal(&c.Type) {
		f.Default = change.Default{}
	}
	if c.Comment != nil && s.Comments {
		f.Comment = *c.Comment
	}
}

func (s *LayoutRules) wantsText(table change.TableName, c *change.Column) bool {
	return (c.Type.Width() > 0 || c.Type.Native != "" && c.Type.IsText()) && s.AsText(table, c.Name)
}

// chooseKey sets the key: the declared one, else the table's own.
func (d *draft) chooseKey(declared []string) error {
	parts := d.schema.UniqueKey()
	if declared != nil {
		var err error
		if parts, err = d.declaredParts(declared); err != nil {
			return err
		}
	}
	d.Key, d.DeclaredKey = nil, declared
	for _, part := range parts {
		f := d.fieldOf(part.ColumnID)
		if f == nil {
			return fmt.Errorf("its key now includes column %s, whose addition is filtered out, so its rows can't be told apart; "+
				"allow add.column in schema-changes", d.schema.Columns[d.schema.Position(part.ColumnID)].Name)
		}
		f.Nullable = false
		d.Key = append(d.Key, change.KeyPart{FieldID: f.ID, Prefix: part.Prefix})
	}
	return nil
}

// declaredParts keeps to the columns that the names first meant, through renames.
func (d *draft) declaredParts(declared []string) (parts []change.IndexPart, err error) {
	for i, name := range declared {
		var id int
		if slices.Equal(declared, d.DeclaredKey) && d.Field(d.Key[i].FieldID) != nil {
			id = d.Field(d.Key[i].FieldID).ColumnID
		}
		if at := d.schema.Find(name); id == 0 && at >= 0 {
			id = d.schema.Columns[at].ID
		}
		if id == 0 {
			return nil, fmt.Errorf("table-names-config declares %s as part of its key, and it has no such column; correct primaryKeys", name)
		}
		if slices.Contains(parts, change.IndexPart{ColumnID: id}) {
			return nil, errors.New("table-names-config names a column twice in its key; correct primaryKeys")
		}
		parts = append(parts, change.IndexPart{ColumnID: id})
	}
	return parts, nil
}
