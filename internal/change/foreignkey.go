package change

import "slices"

// A ForeignKey is one through which a change to a parent's rows changes its children's. Columns go by
// name, since the two tables' definitions are tracked apart.
type ForeignKey struct {
	Child, Parent TableName
	// Referenced is empty where a statement leaves the parent's columns to the server.
	Columns, Referenced []string
	OnDelete, OnUpdate  ReferentialAction
}

// A ReferentialAction is what becomes of the children when their parent is deleted, or its referenced columns change.
type ReferentialAction uint8

// The referential actions.
const (
	Restrict ReferentialAction = iota // nothing, as the change is refused
	Cascade
	SetNull
)

// Equal reports whether two keys are the same, as far as both are known.
func (k *ForeignKey) Equal(o *ForeignKey) bool {
	return k.Child == o.Child && k.Parent == o.Parent && k.OnDelete == o.OnDelete && k.OnUpdate == o.OnUpdate &&
		slices.EqualFunc(k.Columns, o.Columns, SameColumnName) &&
		(k.Referenced == nil || o.Referenced == nil || slices.EqualFunc(k.Referenced, o.Referenced, SameColumnName))
}

// A Match chooses the rows whose columns, at Positions, hold one of Values. A nil part of a value is NULL.
// A server may add rows that its collation deems equal. With no Positions it chooses every row.
type Match struct {
	Positions []int
	Values    []RowKey
}

// Rows returns the values as a batch of a layout's fields, in which only those at Positions are filled.
// A value that they can't hold is left out, since no row has it, and so is one that repeats another.
func (m *Match) Rows(layout *Layout) *Batch {
	b, seen := &Batch{Columns: make([]Vector, len(layout.Fields))}, map[string]bool{}
	for _, at := range m.Positions {
		b.Columns[at] = NewVector(&layout.Fields[at].Type, layout.Fields[at].Nullable)
	}
	for _, value := range m.Values {
		fits := len(value) == len(m.Positions)
		for i := 0; fits && i < len(value); i++ {
			fits = b.Columns[m.Positions[i]].AppendParsed(&layout.Fields[m.Positions[i]].Type, value[i])
		}
		if fits {
			if key := string(b.AppendKey(nil, b.Len(), m.Positions)); !seen[key] {
				seen[key] = true
				b.EndRow(Read, 0)
			}
		}
		for _, at := range m.Positions {
			b.Columns[at].Truncate(b.Len())
		}
	}
	return b
}

// A Lookup is a read of a copy. The zero Lookup reads all of it.
type Lookup struct {
	Match
	// Fields holds the positions of those to read. Nil means all.
	Fields []int
	// Distinct lets the sink leave out rows that repeat another byte for byte.
	Distinct bool
	// WithDeleted asks LiveRows for the deleted rows too.
	WithDeleted bool
}

// Selected returns the fields that the lookup reads.
func (l *Lookup) Selected(layout *Layout) []Field {
	if l.Fields == nil {
		return layout.Fields
	}
	fields := make([]Field, len(l.Fields))
	for i, at := range l.Fields {
		fields[i] = layout.Fields[at]
	}
	return fields
}
