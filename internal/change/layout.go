package change

import (
	"slices"
	"strings"
)

// A Layout is the shape of a table in a sink. It mirrors a Schema, except where
// the job filters schema changes or overrides a type. Like a Schema it is never
// changed once shared.
type Layout struct {
	Fields []Field
	// Key identifies a row. It is empty for a keyless table, whose rows may repeat.
	Key []KeyPart
	// DeclaredKey is the job's wording of Key, where the job chose it.
	DeclaredKey []string
	// TransformsHash is a fingerprint of the table's transforms, and Bindings the columns that the names in them mean.
	TransformsHash string
	Bindings       map[string]int
	// Excluded gives, for each name in an exclude_fields and each glob that conceals, every column that has borne it.
	Excluded map[string][]int
	// Concealed says by column ID how a glob has left it out or masked it. It changes with a mask's key.
	Concealed map[int]string
	// Lineage lists other names whose transforms apply too, since the table may hold what they leave out.
	Lineage []TableName
	// History means that the copy keeps rows which the source has deleted, and AppendOnly that it keeps every change.
	History    bool
	AppendOnly bool
	// DeletedAt, unless 0, is the ID of the field in which a deleted row that stays has the time of its deletion.
	DeletedAt int
	// MemberColumn, unless empty, means that these are a member's rows in a merged table, which has a column of that name besides.
	MemberColumn string
	// LastFieldID is the highest ID ever given, so that none is reused.
	LastFieldID int
	// Custom is nil for a table as its sink would make it unasked.
	Custom *Customization
}

// A Field is a column of a table in a sink.
type Field struct {
	// ID stays with the field through renames, moves and new copies.
	ID       int
	Name     string
	Type     Type
	Nullable bool
	// Boolean asks for the sink's boolean type, which holds only 0 and 1.
	Boolean bool
	Role    Role
	// ColumnID is the column that feeds the field, in the schema as the transforms leave it. A retained field has none.
	ColumnID int
	Fill     *Literal
	// Initial is what the rows that were there got when the field was added to a filled table.
	Initial *Literal
	// Default and Comment are its column's, where the sink takes those. No row that the job writes depends on them.
	Default Default
	Comment string
	// AsText says that Type is Text whatever the column's, and why.
	AsText TextReason
	// UserType is set where the user chose the column's type, for which Type then stands.
	UserType *UserType
}

// A TextReason says why a field is stored as text.
type TextReason string

// The reasons for storing a field as text.
const (
	TextByOption TextReason = "option"
	TextForKey   TextReason = "key" // the sink's own type would merge two of the key's values
)

// A KeyPart is one field of a Layout's key.
type KeyPart struct {
	FieldID int
	// Prefix is how much of a long value the source indexes; 0 means all.
	Prefix int
}

// Position returns where the field with this ID stands, or -1.
func (l *Layout) Position(id int) int {
	return slices.IndexFunc(l.Fields, func(f Field) bool { return f.ID == id })
}

// Field returns the field with this ID, or nil.
func (l *Layout) Field(id int) *Field {
	if at := l.Position(id); at >= 0 {
		return &l.Fields[at]
	}
	return nil
}

// Find returns where the named field stands, or -1. Names ignore case.
func (l *Layout) Find(name string) int {
	return slices.IndexFunc(l.Fields, func(f Field) bool { return SameColumnName(f.Name, name) })
}

// Holds reports whether the source column with this ID feeds a field.
func (l *Layout) Holds(columnID int) bool { return l.PositionOfColumn(columnID) >= 0 }

// Shows reports whether the source column with this ID feeds a field, and has no mask.
func (l *Layout) Shows(columnID int) bool { return l.Holds(columnID) && l.Concealed[columnID] == "" }

// Hashes reports whether the first mask of the source column with this ID is a Hash.
func (l *Layout) Hashes(columnID int) bool { return strings.HasPrefix(l.Concealed[columnID], Hash) }

// HidesKey reports whether a row's key in the copy doesn't tell its key at the source.
func (l *Layout) HidesKey() bool {
	return slices.ContainsFunc(l.Key, func(part KeyPart) bool { return l.Concealed[l.Field(part.FieldID).ColumnID] != "" })
}

// Keyless reports whether rows have no identity.
func (l *Layout) Keyless() bool { return len(l.Key) == 0 }

// InKey reports whether the field with this ID is part of the key.
func (l *Layout) InKey(id int) bool {
	return slices.ContainsFunc(l.Key, func(p KeyPart) bool { return p.FieldID == id })
}

// KeyPositions returns where the key's fields stand, in the key's order.
func (l *Layout) KeyPositions() []int {
	positions := make([]int, len(l.Key))
	for i, part := range l.Key {
		positions[i] = l.Position(part.FieldID)
	}
	return positions
}

// IdentityPositions returns the fields by which a change finds its row: the
// key, or in a keyless table all that the source feeds.
func (l *Layout) IdentityPositions() []int {
	positions := l.KeyPositions()
	for i, f := range l.Fields {
		if l.Keyless() && f.Role.FromSource() {
			positions = append(positions, i)
		}
	}
	return positions
}

// Retained returns the fields that no source column feeds.
func (l *Layout) Retained() []Field {
	return slices.DeleteFunc(slices.Clone(l.Fields), func(f Field) bool { return f.Role != Retained })
}

// SameTable reports whether two layouts describe the same table in a sink.
func (l *Layout) SameTable(o *Layout) bool {
	return slices.Equal(l.Key, o.Key) && slices.EqualFunc(l.Fields, o.Fields, func(a, b Field) bool {
		return a.ID == b.ID && a.Name == b.Name && a.Nullable == b.Nullable && a.Boolean == b.Boolean && a.Type.Equal(&b.Type)
	})
}

// SameAnnotations reports whether two layouts of the same table have the same defaults and comments.
func (l *Layout) SameAnnotations(o *Layout) bool {
	return slices.EqualFunc(l.Fields, o.Fields, func(a, b Field) bool { return a.Default == b.Default && a.Comment == b.Comment })
}

// PositionOfColumn returns where the field stands that the column with this ID feeds, or -1.
func (l *Layout) PositionOfColumn(columnID int) int {
	return slices.IndexFunc(l.Fields, func(f Field) bool { return f.ColumnID == columnID })
}

// Clone returns a copy whose fields and key may be edited.
func (l *Layout) Clone() *Layout {
	clone := *l
	clone.Fields, clone.Key = slices.Clone(l.Fields), slices.Clone(l.Key)
	return &clone
}

// CarriedFrom returns the retained fields whose values an older layout of the table holds.
func (l *Layout) CarriedFrom(old *Layout) []Field {
	return slices.DeleteFunc(l.Retained(), func(f Field) bool {
		before := old.Field(f.ID)
		return before == nil || !before.Type.Equal(&f.Type)
	})
}
