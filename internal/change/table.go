// Package change is the vocabulary that sources, the engine and sinks share:
// tables, values, batches of changed rows, schema changes and positions.
//
// Invariant: a value has one representation, whether it came from a snapshot
// or from the log, and that representation loses nothing.
package change

import (
	"cmp"
	"errors"
	"slices"
	"strings"
)

// A TableName names a table at the source or in a sink.
type TableName struct {
	Database string
	Table    string
	// Member, unless empty, narrows a merged table in a sink to the rows of the source table that it names.
	Member string
}

func (n TableName) String() string {
	if n.Database == "" {
		return n.Table
	}
	return n.Database + "." + n.Table
}

// IsZero reports whether n names no table.
func (n TableName) IsZero() bool { return n == TableName{} }

// Whole is the name without its Member.
func (n TableName) Whole() TableName { return TableName{Database: n.Database, Table: n.Table} }

// Compare orders names by database, then table.
func (n TableName) Compare(other TableName) int {
	return cmp.Or(strings.Compare(n.Database, other.Database), strings.Compare(n.Table, other.Table), strings.Compare(n.Member, other.Member))
}

// BookkeepingPrefix starts the name of everything that a sink keeps for itself.
const BookkeepingPrefix = "_tailrace"

// IsBookkeeping reports whether the table is one that a sink keeps for itself, such as a shadow.
func (n TableName) IsBookkeeping() bool { return strings.HasPrefix(n.Table, BookkeepingPrefix) }

// A Schema is a source table's definition at one position. It is never changed
// once shared: a schema change yields a new one.
type Schema struct {
	Columns []Column
	Indexes []Index
	// Charset and Collation are what a new text column gets by default.
	Charset   string
	Collation string
	// Storage is the source's word for how it keeps the table. It is set only where the table's contents are not just the rows that are logged for it.
	Storage string
	// Versioned means that the source also keeps and logs the rows' history, which is no part of the table.
	Versioned bool
	// LastColumnID is the highest ID ever given, so that none is reused.
	LastColumnID int
	// BeforeCure, unless empty, means that the log has only the key of a row as it was, and says how to get all of it.
	BeforeCure string
	// SourceData holds what only the source reads. Checkpoints store it.
	SourceData string
}

// A Column is a column of a source table.
type Column struct {
	// ID stays with the column through renames and moves. It starts at 1.
	ID            int
	Name          string
	Type          Type
	Nullable      bool
	AutoIncrement bool
	// Generated is the expression of a generated column.
	Generated string
	// Role is Copied in a source's own schemas, and may be another in those that transforms derive.
	Role Role
	// Default and Comment are nil where they are not known. A checkpoint doesn't store them, as the column may be excluded.
	Default *Default
	Comment *string
}

// A Default is what a column gets in a row that doesn't name it. The zero Default is none, or one that is not carried.
type Default struct {
	// Constant means that it is Text, in the form that Parse reads, and Now that it is the current time.
	Constant, Now bool
	Text          string
}

// A Role says where the values of a column or field come from.
type Role uint8

// The roles.
const (
	Copied   Role = iota // a column of the source
	Repeated             // a column of the source that a transform selects once more
	Metadata             // a transform
	Retained             // nowhere, as the field's column is gone: rows written since get Field.Fill, or NULL
	Computed             // an expression of the source's columns
)

// FromSource reports whether the values follow from the source's row alone.
func (r Role) FromSource() bool { return r == Copied || r == Repeated || r == Computed }

// An Index is any index of a source table.
type Index struct {
	Name    string
	Primary bool
	Unique  bool
	// Hashed means that it holds a hash of its columns, and so has no order.
	Hashed bool
	Parts  []IndexPart
}

// An IndexPart is one column or expression of an index.
type IndexPart struct {
	// ColumnID is 0 for an expression.
	ColumnID int
	// Prefix is how many characters or bytes are indexed; 0 means all.
	Prefix     int
	Descending bool
}

// Position returns where the column with this ID stands, or -1.
func (s *Schema) Position(id int) int {
	return slices.IndexFunc(s.Columns, func(c Column) bool { return c.ID == id })
}

// Find returns where the named column stands, or -1. Names ignore case, unless that alone tells two apart.
func (s *Schema) Find(name string) int {
	if at := slices.IndexFunc(s.Columns, func(c Column) bool { return c.Name == name }); at >= 0 {
		return at
	}
	return slices.IndexFunc(s.Columns, func(c Column) bool { return SameColumnName(c.Name, name) })
}

// SameColumnName reports whether two names would clash in one table.
func SameColumnName(a, b string) bool { return strings.EqualFold(a, b) }

// SameColumns reports whether two schemas have columns of the same names and types, in the same order.
func (s *Schema) SameColumns(o *Schema) bool {
	return slices.EqualFunc(s.Columns, o.Columns, func(a, b Column) bool {
		return a.Name == b.Name && a.Type.Native == b.Type.Native && (a.Type.Native != "" || a.Nullable == b.Nullable && a.Type.Equal(&b.Type))
	})
}

// Clone returns a copy whose columns and indexes may be edited.
func (s *Schema) Clone() *Schema {
	clone := *s
	clone.Columns = slices.Clone(s.Columns)
	clone.Indexes = slices.Clone(s.Indexes)
	for i := range clone.Indexes {
		clone.Indexes[i].Parts = slices.Clone(clone.Indexes[i].Parts)
	}
	return &clone
}

// UniqueKey returns the primary key, else the first unique index whose parts
// are all NOT NULL columns, else nil.
func (s *Schema) UniqueKey() (key []IndexPart) {
	for _, index := range s.Indexes {
		identifies := index.Unique && !slices.ContainsFunc(index.Parts, func(p IndexPart) bool {
			return p.ColumnID == 0 || s.Columns[s.Position(p.ColumnID)].Nullable
		})
		if identifies && (index.Primary || key == nil) {
			key = index.Parts
		}
	}
	return key
}

// NeedsBefore returns the error for something that takes rows as they were, or nil if the log has those.
func (s *Schema) NeedsBefore(what string) error {
	if s.BeforeCure == "" {
		return nil
	}
	return Fixed(what+" needs each row as it was before a change, and the source logs only its key; ", strings.TrimPrefix(s.BeforeCure, "run: "))
}

// CheckKey refuses a layout whose rows can't be found by what the log has of them.
func (s *Schema) CheckKey(l *Layout) error {
	isUnlogged := func(part KeyPart) bool {
		return !slices.ContainsFunc(s.UniqueKey(), func(own IndexPart) bool { return own.ColumnID == l.Field(part.FieldID).ColumnID })
	}
	if l.KeepsDeleted() && (l.Keyless() || len(l.Key) != len(l.Plain().Key)) {
		return errors.New("soft_delete tells a row that is inserted again by its key, and the copy has none, or is sorted or partitioned by other columns; " +
			"declare a key in source.table-names-config, or narrow the step with table_match_regex")
	} else if l.Keyless() {
		return s.NeedsBefore("a copy without a key")
	} else if s.BeforeCure != "" && slices.ContainsFunc(l.Key, isUnlogged) {
		return s.NeedsBefore("a copy that is keyed, sorted or partitioned otherwise than by the table's key")
	}
	return nil
}

// Suffixed appends to a name, shortening it to stay within the 64 characters that every sink takes.
func Suffixed(name, suffix string) string {
	const maxName = 64
	runes := []rune(name)
	return string(runes[:min(len(runes), maxName-len(suffix))]) + suffix
}
