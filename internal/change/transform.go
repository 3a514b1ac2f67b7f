package change

import "regexp"

// A Transform is one step of a job's reshaping of tables. Exactly one of its
// kinds is set. Steps apply in order, each to the result of the one before.
type Transform struct {
	// Origin is where the job spells it, as "file:line", for messages.
	Origin string
	// Applies tells which tables it is for, by their name after the steps before it.
	Applies func(TableName) bool
	// Patterns are the parts of that choice, each of which should match some table.
	Patterns []Pattern

	Metadata         []Mapping // from a MetadataKey to a new column, in order
	Filter           *ColumnFilter
	FieldMapper      []Mapping // the columns to keep, in order, with their new names
	FieldRename      *Renaming
	TableRename      *Renaming
	FilterRowKind    []RowKind // the kinds that pass
	RowKindExtractor *RowKindColumn
	SQL              string
}

// A Pattern matches tables by their database.table.
type Pattern struct {
	Text    string
	Matches func(string) bool
}

// A Mapping pairs two names.
type Mapping struct{ From, To string }

// MetadataKeys are what the Metadata transform can add.
var MetadataKeys = []string{"Database", "Table", "RowKind", "EventTime", "Delay", "SourceTimestamp",
	"BinlogFile", "BinlogPos", "BinlogRow", "Gtid", "IsSnapshot", "Lsn", "TxId"}

// A ColumnFilter keeps the Include columns, in that order, or else all but Exclude.
type ColumnFilter struct{ Include, Exclude []string }

// A Renaming derives names. Specific wins. Otherwise the last Replacement that
// matches the original name is spliced into the name in its new Case, and then
// Prefix and Suffix are added.
type Renaming struct {
	// Case is "", "LOWER" or "UPPER".
	Case           string
	Prefix, Suffix string
	Replacements   []Replacement
	Specific       []Mapping
}

// A Replacement puts literal text in the place of each match.
type Replacement struct {
	From *regexp.Regexp
	To   string
}

// A RowKind is a row's part in a change, by its full name.
type RowKind string

// The kinds of row. A snapshot's rows are inserts.
const (
	KindInsert       RowKind = "INSERT"
	KindUpdateBefore RowKind = "UPDATE_BEFORE"
	KindUpdateAfter  RowKind = "UPDATE_AFTER"
	KindDelete       RowKind = "DELETE"
)

// A RowKindColumn turns every row into an insert that carries its kind, as "+I" or, if Full, as "INSERT".
type RowKindColumn struct {
	Name string
	Full bool
}
