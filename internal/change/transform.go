package change

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"hash"
)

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
	Copy             []Mapping // from a column to a new one
	Replace          *TextReplacement
	Extract          *Extraction
	JSONPaths        []JSONPath
	SinkTypes        []Mapping            // from a column to the name of its type
	TableFilter      func(TableName) bool // the tables that pass
	Conceal          *Concealment
	Merge            *Merge
	SoftDelete       string // the column for the time of a row's deletion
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

// A TextReplacement edits a column's text. With Regex, With may refer to groups, and First ends at the first match.
type TextReplacement struct {
	Column, Pattern, With string
	Regex, First          bool
}

// An Extraction adds a column for each group of a pattern, or if it Splits, for each piece between its matches.
type Extraction struct {
	Column, Pattern string
	Splits          bool
	// Defaults, unless nil, has a value for each of Into, for a text that doesn't match.
	Into, Defaults []string
}

// A JSONPath adds a column of some Type with what stands at a path in another's JSON.
type JSONPath struct {
	Column, Path, Into, Type string
	// OnError is SkipValue, SkipRow, or empty for an error of the table.
	OnError string
}

// What a JSONPath may do about a value that is missing or unfit: make it NULL, or leave its row out.
const (
	SkipValue = "SKIP"
	SkipRow   = "SKIP_ROW"
)

// A Concealment leaves out or masks the columns that match a glob.
type Concealment struct {
	// Glob is as the job spells it, and Column is its last part in lower case.
	Glob, Column string
	Matches      func(column string) bool
	// How is Exclude or one of Masks.
	How string
	// Key gives the secret of a Hash, or the salt of a Salted.
	Key func() string
	// Length is that of Stars or of a Cut. Algorithm is that of a Salted, by its name in Java, which Serialized gives a text as Java writes objects.
	Length     int
	Algorithm  string
	Serialized bool
	// OfDebezium means that Debezium would leave the column as it is in a key, so a key that has it is refused.
	OfDebezium bool
	// MatchesIn, if set, takes the place of Matches.
	MatchesIn func(table TableName, column string) bool
}

// The ways to conceal a column.
const (
	Exclude  = "exclude"
	Hash     = "hash"
	LastFour = "last4"
	Redact   = "redact"
	Nullify  = "nullify"
	// These three are Debezium's, and leave all but text alone.
	Stars  = "stars"
	Cut    = "cut"
	Salted = "salted"
)

// Digests holds the algorithms of a Salted.
var Digests = map[string]func() hash.Hash{"MD5": md5.New, "SHA-1": sha1.New, "SHA-224": sha256.New224, "SHA-256": sha256.New, "SHA-384": sha512.New384, "SHA-512": sha512.New}

// Masks are those of ours that keep the column.
var Masks = []string{Hash, LastFour, Redact, Nullify}

// A Merge makes tables the members of others, in which Column tells their rows apart.
type Merge struct {
	Name   func(TableName) TableName
	Column string
	// Spelling changes with the names that it gives.
	Spelling string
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
