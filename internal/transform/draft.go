package transform

import (
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A draft is a layout being brought in line with a schema.
type draft struct {
	*change.Layout
	rules  *LayoutRules
	table  change.TableName
	schema *change.Schema
	// named holds the fields that have just been given a name, and so yield in a clash.
	named  map[int]bool
	recopy string
}

func (s *LayoutRules) draft(table change.TableName, schema *change.Schema, from *change.Layout) *draft {
	d := &draft{Layout: &change.Layout{}, rules: s, table: table, schema: schema, named: map[int]bool{}}
	if from != nil {
		d.Layout = from.Clone()
	}
	return d
}

func (d *draft) positionOf(columnID int) int {
	return slices.IndexFunc(d.Fields, func(f change.Field) bool { return f.ColumnID == columnID })
}

func (d *draft) fieldOf(columnID int) *change.Field {
	if at := d.positionOf(columnID); at >= 0 {
		return &d.Fields[at]
	}
	return nil
}

// removeGone drops or retains the fields whose column is gone. A new copy also
// reconsiders those that were retained earlier.
func (d *draft) removeGone(newCopy bool) error {
	gone := func(f change.Field) bool {
		return d.schema.Position(f.ColumnID) < 0 && (newCopy || f.Role != change.Retained)
	}
	if d.rules.Allows(change.DropColumn) {
		d.Fields = slices.DeleteFunc(d.Fields, gone)
		return nil
	}
	for i := range d.Fields {
		f := &d.Fields[i]
		if !gone(*f) {
			continue
		}
		f.Role, f.ColumnID = change.Retained, 0
		if fill, given := d.rules.Fill(d.table, f.Name); given {
			value, fits := f.Type.Parse(nil, []byte(fill))
			if !fits {
				return fmt.Errorf("schema-changes.drop-column.fill gives %q for its column %s, which is no %s value; correct it", fill, f.Name, f.Type.Kind)
			}
			f.Fill = &change.Literal{Text: f.Type.AppendText(nil, value)}
		}
		f.Nullable = f.Nullable || f.Fill == nil
	}
	return nil
}

func (d *draft) add(c *change.Column) *change.Field {
	d.LastFieldID++
	f := change.Field{ID: d.LastFieldID, Name: d.rules.fieldName(c.Name), Type: c.Type, Nullable: c.Nullable, Role: c.Role, ColumnID: c.ID}
	if d.rules.wantsText(d.table, c) {
		f.Type, f.AsText = textFor(&c.Type), change.TextByOption
	}
	d.rules.annotate(&f, c)
	d.Fields, d.named[f.ID] = append(d.Fields, f), true
	return &d.Fields[len(d.Fields)-1]
}

// initialize gives an added field the value that the source gave existing rows.
func (d *draft) initialize(f *change.Field, c *change.Column, initial change.Literal, known bool) {
	if known && !initial.Null {
		var value []byte
		if value, known = c.Type.Parse(nil, initial.Text); known {
			initial.Text = c.Type.AppendText(nil, value)
		}
	}
	if !known {
		d.recopy = "existing rows got values in the new column " + c.Name + " that the log doesn't show"
		return
	}
	f.Initial = &initial
}

// refit brings a field in line with its column for a new copy.
func (d *draft) refit(f *change.Field, c *change.Column) {
	f.Initial = nil
	if d.rules.Allows(change.ChangeColumn) {
		d.rename(f, c.Name)
	}
	if d.rules.Allows(change.ModifyColumn) {
		f.Type, f.Nullable = c.Type, c.Nullable
	} else if c.Type.IsVerbatim() && f.Type.Native == c.Type.Native { // which is no change of the source's
		f.Type = c.Type
	}
	switch {
	case f.AsText == change.TextForKey && c.Type.Width() > 0:
		f.Type = textType
	case d.rules.wantsText(d.table, c):
		f.Type, f.AsText = textFor(&c.Type), change.TextByOption
	case f.AsText != "":
		f.Type, f.AsText = c.Type, ""
	}
	if d.rules.Allows(change.ModifyColumn) {
		d.rules.annotate(f, c)
	} else if f.AsText != "" {
		f.Default = change.Default{}
	}
}

// restoreFormerKey gives fields that were text for the key's sake their own type once they have left it.
func (d *draft) restoreFormerKey() {
	for i := range d.Fields {
		f := &d.Fields[i]
		if at := d.schema.Position(f.ColumnID); at >= 0 && f.AsText == change.TextForKey && !d.InKey(f.ID) {
			f.AsText, f.Type = "", d.schema.Columns[at].Type
			if d.rules.wantsText(d.table, &d.schema.Columns[at]) {
				f.AsText, f.Type = change.TextByOption, textType
			}
		}
	}
}

func (d *draft) rename(f *change.Field, name string) {
	if name = d.rules.fieldName(name); f.Name != name {
		f.Name, d.named[f.ID] = name, true
	}
}

// redefine follows a change to a column, or if that is not allowed only notes what it did to the values.
func (d *draft) redefine(before, after *change.Column, allowed bool) {
	f := d.fieldOf(after.ID)
	if f == nil {
		return
	}
	retyped := !before.Type.Equal(&after.Type)
	mirrored := f.AsText == "" && f.Type.Equal(&before.Type)
	printsAlike := before.Type.Kind == after.Type.Kind && before.Type.TextSuffix(&after.Type) == "" || after.Type.IsText()
	switch {
	case !before.Type.WidensTo(&after.Type) || before.Nullable && !after.Nullable:
		d.recopy = "the new definition of column " + after.Name + " may have changed its values"
	case retyped && !mirrored && (allowed && f.AsText == "" || !printsAlike):
		d.recopy = "column " + after.Name + " changed its type, and its copy is of another"
	}
	if !allowed {
		return
	}
	if before.Name != after.Name {
		d.rename(f, after.Name)
	}
	if retyped && f.AsText == "" {
		f.Type = after.Type
	}
	if before.Nullable != after.Nullable {
		f.Nullable = after.Nullable
	}
	d.rules.annotate(f, after)
}

// place moves the field of the schema's ith column behind the field of the column before it.
func (d *draft) place(i int) {
	from := d.positionOf(d.schema.Columns[i].ID)
	if from < 0 {
		return
	}
	after := -1
	for ; i > 0 && after < 0; i-- {
		after = d.positionOf(d.schema.Columns[i-1].ID)
	}
	to := after + 1
	for d.Fields[min(to, len(d.Fields)-1)].Role == change.Retained && to < len(d.Fields) { // retained fields keep their neighbour
		to++
	}
	f := d.Fields[from]
	if d.Fields = slices.Delete(d.Fields, from, from+1); to > from {
		to--
	}
	d.Fields = slices.Insert(d.Fields, to, f)
}

// finish settles names and key. A filter can leave two fields wanting one name:
// a retained field then makes way, and otherwise the newcomer does.
func (d *draft) finish(declaredKey []string) (*change.Layout, error) {
	for i := range d.Fields {
		if !d.named[d.Fields[i].ID] {
			continue
		}
		for j := range d.Fields {
			switch f, other := &d.Fields[i], &d.Fields[j]; {
			case i == j || !change.SameColumnName(f.Name, other.Name):
			case other.Role == change.Retained:
				other.Name = d.freeName(other.Name, "_dropped")
			default:
				f.Name = d.freeName(f.Name, "_new")
			}
		}
	}
	if err := d.chooseKey(declaredKey); err != nil {
		return nil, err
	}
	if len(d.IdentityPositions()) == 0 {
		return nil, fmt.Errorf("none of its columns is left in its copy; allow %s in schema-changes", change.AddColumn)
	}
	return d.Layout, nil
}

func (d *draft) freeName(name, suffix string) string {
	free := change.Suffixed(name, suffix)
	for n := 2; d.Find(free) >= 0; n++ {
		free = change.Suffixed(name, fmt.Sprint(suffix, n))
	}
	return free
}
