package change

// A SchemaChange is the net effect of one statement on one table. The changes
// of a statement happen at once: in a swap, each one's To is the other's From.
type SchemaChange struct {
	// From and To are the table's names before and after. From is zero for a
	// created table and To for a dropped one.
	From, To TableName
	// Schema is the definition afterwards. It is nil for a dropped table and
	// wherever it can't be derived, as for a table that the job doesn't follow.
	Schema *Schema
	// Clauses says, by column ID, which kind of clause redefined, renamed or
	// moved a column that exists both before and after.
	Clauses map[int]Clause
	// Initial gives, by column ID, what existing rows hold in each added column.
	// An added column is missing from it when that is not one known constant.
	Initial map[int]Literal
	// Like is the table on whose model this one was created, if any.
	Like TableName
	// Renamed lists the columns that the statement renames, even where Schema is nil.
	Renamed []Mapping
	// ForeignKeys lists those that the statement gives the table, even where Schema is nil, and DropsForeignKey says that it takes one away.
	ForeignKeys     []ForeignKey
	DropsForeignKey bool
	// Truncated means that all rows are gone.
	Truncated bool
	// Recopy, unless empty, says why rows may have changed without row events,
	// beyond what the two schemas and Initial tell.
	Recopy string
}

// A Clause is a kind of schema change, under the name that filters use.
type Clause string

// The kinds of schema change.
const (
	AddColumn     Clause = "add.column"
	DropColumn    Clause = "drop.column"
	ModifyColumn  Clause = "modify.column"
	ChangeColumn  Clause = "change.column"
	CreateTable   Clause = "create.table"
	RenameTable   Clause = "rename.table"
	TruncateTable Clause = "truncate.table"
	DropTable     Clause = "drop.table"
)

// A Literal is one value in the form that Parse reads, or NULL.
type Literal struct {
	Null bool
	Text []byte
}

// Schemas tells a source which tables the job follows, as of a statement.
type Schemas interface {
	// Schema returns a table's definition. A followed table whose definition
	// has not been read yet gives nil and true.
	Schema(name TableName) (schema *Schema, followed bool)
	// Tables lists the followed tables of a database, or for "" all.
	Tables(database string) []TableName
}
