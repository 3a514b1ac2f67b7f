package transform

import (
	"bytes"
	"fmt"
	"strconv"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// Project returns a batch of a source table as a batch of its copy. Columns
// that need no conversion share their memory with b.
func Project(schema *change.Schema, layout *change.Layout, b *change.Batch) (*change.Batch, error) {
	out := &change.Batch{Ops: b.Ops, Versions: b.Versions, Columns: make([]change.Vector, len(layout.Fields))}
	for i := range layout.Fields {
		f := &layout.Fields[i]
		var err error
		if at := schema.Position(f.ColumnID); at < 0 {
			out.Columns[i], err = filled(f, b.Len())
		} else {
			out.Columns[i], err = convert(&schema.Columns[at].Type, f, b.Columns[at], b.Len())
		}
		if err != nil {
			return nil, fmt.Errorf("column %s: %w; %s", f.Name, err, cure(layout, f))
		}
	}
	return out, nil
}

func cure(layout *change.Layout, f *change.Field) string {
	if layout.DeclaredKey != nil && layout.InKey(f.ID) {
		return "declare a key in table-names-config whose columns are never NULL"
	}
	switch {
	case f.UserType != nil:
		return f.UserType.Cure()
	case layout.Custom != nil && !f.Nullable && layout.Plain().Field(f.ID).Nullable:
		return "sort and partition the table in sink.tables by columns that are never NULL"
	}
	return "its change of type was filtered out: allow modify.column in schema-changes and run tailrace resync for the table"
}

func filled(f *change.Field, rows int) (change.Vector, error) {
	if f.Fill != nil {
		if _, fits := f.Type.Parse(nil, f.Fill.Text); !fits {
			return change.Vector{}, fmt.Errorf("the fill %.80q doesn't fit the copy's %s", f.Fill.Text, typeName(f))
		}
	}
	return f.Constant(f.Fill, rows), nil
}

func convert(from *change.Type, f *change.Field, v change.Vector, rows int) (change.Vector, error) {
	switch {
	case v.Nullable && !f.Nullable && bytes.IndexByte(v.Nulls, 1) >= 0:
		return v, fmt.Errorf("a row holds NULL, which the copy's %s NOT NULL can't", typeName(f))
	case !f.Nullable:
		v.Nullable, v.Nulls = false, nil
	case !v.Nullable:
		v.Nullable, v.Nulls = true, make([]byte, rows)
	}
	out, unfit := convertValues(from, f, v, rows, func(int) bool { return false })
	if unfit >= 0 {
		return v, fmt.Errorf("the value %.80q doesn't fit the copy's %s", from.AppendText(nil, v.Value(unfit)), typeName(f))
	}
	return out, nil
}

// convertValues returns the first row whose value the field can't hold, or -1. One that is excused gets a blank.
func convertValues(from *change.Type, f *change.Field, v change.Vector, rows int, excused func(row int) bool) (_ change.Vector, unfit int) {
	if sameRepresentation(from, &f.Type) && (f.UserType == nil || from.Equal(&f.Type) || f.Type.Size == 0 && f.Type.Labels == nil) {
		return v, -1
	}
	out := change.NewVector(&f.Type, f.Nullable)
	var text []byte
	for row := range rows {
		if v.IsNull(row) {
			out.AppendNull()
			continue
		}
		start := len(out.Data)
		exists := true
		if f.UserType == nil {
			text = from.AppendText(text[:0], v.Value(row))
		} else {
			text, exists = appendFor(text[:0], from, v.Value(row), f)
		}
		var fits bool
		out.Data, fits = f.Type.Parse(out.Data, text)
		if !exists || !fits || rounded(from, v.Value(row), &f.Type, out.Data[start:]) || f.UserType != nil && !keeps(from, &f.Type, text, out.Data[start:]) {
			if !excused(row) {
				return v, row
			}
			out.Data = append(out.Data[:start], f.Type.Blank()...)
		}
		out.EndValue()
	}
	return out, -1
}

func typeName(f *change.Field) string {
	if f.UserType != nil {
		return f.UserType.Type
	}
	return f.Type.Kind.String()
}

func sameRepresentation(from, to *change.Type) bool {
	return from.Equal(to) || from.IsText() && to.IsText() || from.Width() == 0 && to.Kind == change.Binary
}

// rounded reports whether a float, which takes any number, lost digits of this one.
func rounded(from *change.Type, original []byte, to *change.Type, converted []byte) bool {
	if to.Kind != change.Float && to.Kind != change.Double || from.Width() == 0 {
		return false
	}
	if from.Kind == change.Double && from.Float(original) == to.Float(converted) {
		return false
	}
	back, ok := from.Parse(nil, strconv.AppendFloat(nil, to.Float(converted), 'f', -1, 8*to.Width()))
	return !ok || !bytes.Equal(back, original)
}
