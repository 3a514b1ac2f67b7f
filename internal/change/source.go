package change

import (
	"context"
	"slices"
	"strings"
	"time"
)

// A Source is one server, as a few small parts. Any goroutine may use them.
type Source struct {
	// Server identifies the server, as Sink.Server does.
	Server string
	// IgnoresCase means that the server doesn't tell tables apart by case. Its parts then spell names in lower case.
	IgnoresCase bool
	// LogsCascades means that the server logs the rows that foreign keys change, in the transactions that begin on it.
	LogsCascades bool
	// LogName is what the server calls its log, and LockHint where it shows who holds a lock. Both are for messages.
	LogName, LockHint string

	Tables SourceTables
	Reader Reader
	Lease  Lease
	// Log is nil for a job that only takes a snapshot.
	Log Log
	// Slot is nil for a server that keeps nothing for a job.
	Slot Slot
	// Needs returns the oldest log that a restart from a bookmark reads, or nil. The bookmark is current as of a time.
	Needs func(ctx context.Context, b Bookmark, asOf time.Time) (*NeededLog, error)
	// Holder names a session that has a lock on a table, or returns "".
	Holder func(ctx context.Context, table TableName) string
	// ReadGrant, if set, spells the statement that lets the job read the tables of a database.
	ReadGrant func(ctx context.Context, database string) string
	// Unite returns a bookmark that serves for the tables of several shards, if theirs are all at one position.
	Unite func(bookmarks []Bookmark) (_ Bookmark, aligned bool)
	Close func()
}

// Canonical spells a name as the source's parts do.
func (s *Source) Canonical(name TableName) TableName {
	if s.IgnoresCase {
		return TableName{Database: strings.ToLower(name.Database), Table: strings.ToLower(name.Table)}
	}
	return name
}

// A Selection is a job's choice of tables. A source uses it only to leave out what the job would ignore.
type Selection interface {
	Selects(name TableName) bool
	// MayMatchDatabase is false only if no shard of the job selects any table of the database.
	MayMatchDatabase(database string) bool
}

// SourceTables tells what tables a source has now.
type SourceTables interface {
	// List returns, in the order of their names, the base tables that the user can see. It may leave out those that no shard selects.
	List(ctx context.Context) ([]TableName, error)
	// Describe returns a table's definition, or ErrNoTable.
	Describe(ctx context.Context, name TableName) (*Schema, error)
	// ForeignKeys returns those of a table that change its rows, or ErrNoTable.
	ForeignKeys(ctx context.Context, name TableName) ([]ForeignKey, error)
	// Estimate returns about how many rows a table has.
	Estimate(ctx context.Context, name TableName) (int64, error)
}

// A Lease lets one process at a time run a job.
type Lease interface {
	// Acquire takes the lease, and calls waiting about once a second while another process has it; an error from
	// that ends the wait. The context that it returns ends when the lease is lost. Closing the source releases it.
	Acquire(ctx context.Context, job string, waiting func() error) (context.Context, error)
	// Held reports whether some process has the lease.
	Held(ctx context.Context, job string) (bool, error)
}

// A Slot is what a server keeps for one job, until that is removed.
type Slot interface {
	// Retention returns nil while there is none.
	Retention(ctx context.Context) (*Retention, error)
	// Remove names what the job has at the source, and with forReal drops it.
	Remove(ctx context.Context, job string, forReal bool) ([]string, error)
	// Bequeath makes what the job has there another's.
	Bequeath(ctx context.Context, job, heir string) error
	// Prepare has the server keep all changes to some tables from now on, for a job that holds its lease.
	Prepare(ctx context.Context, job string, tables []TableName) (AdoptFunc, error)
}

// An AdoptFunc returns a table's definition as the slot that was prepared would have it.
type AdoptFunc func(*Schema) *Schema

// A Retention is the log that a slot holds. Its JSON is part of what tailrace status --json prints.
type Retention struct {
	Slot      string `json:"name"`
	HeldBytes int64  `json:"held_bytes"`
	// SafeBytes is how much more the server will keep for it. It is nil if there is no limit.
	SafeBytes *int64 `json:"safe_bytes,omitempty"`
}

// A Reader reads rows as they are now, without locks.
type Reader interface {
	// Split returns a key that divides r in two, or nil if r holds little more than rows rows.
	Split(ctx context.Context, t *Table, r Range, rows int) (Key, error)
	// LastKey returns the highest key in r, or nil if r holds no row.
	LastKey(ctx context.Context, t *Table, r Range) (Key, error)
	// Orderer returns nil for a table whose rows can't be compared with its Keys.
	Orderer(t *Table) Orderer
	// ReadChunk reads the first rows of r into an empty batch. If it stopped at
	// a limit, it returns the key of the last one.
	ReadChunk(ctx context.Context, t *Table, r Range, limit ChunkLimit, into *Batch) (last Key, err error)
	// ReadRows reads into an empty batch the rows with the first few of these keys, as many as fit in about
	// this many bytes, and perhaps others that the source deems equal. It returns how many keys that was, at least one.
	ReadRows(ctx context.Context, t *Table, keys []RowKey, bytes int, into *Batch) (int, error)
	// ReadMatching passes the rows that m chooses, in batches that are good only during the call.
	ReadMatching(ctx context.Context, t *Table, m Match, each func(*Batch) error) error
	// Weigh returns a weight for each text of a type that IsCollated. Texts that the source deems equal have equal weights.
	Weigh(ctx context.Context, t *Type, texts [][]byte) ([]string, error)
	// OpenSnapshot starts a read of the whole table as of one moment, which ends with ctx. With lock
	// it keeps writers out for that moment. Once it returns, DDL waits for the read.
	OpenSnapshot(ctx context.Context, t *Table, lock bool) (Snapshot, error)
	// BookmarkWithoutLog returns what a job that has no Log stores in the place of a position. Given
	// the stored one, it refuses that of another server, or of a job that follows the log.
	BookmarkWithoutLog(stored Bookmark) (Bookmark, error)
}

// A Table is what a source needs to read a table's rows. Sources cache their
// plans by its address, so it is never changed.
type Table struct {
	Name   TableName
	Schema *Schema
	// Key holds the positions of the columns that identify a row, if any do.
	Key []int
	// Order is the index by which chunks are cut.
	Order []IndexPart
	// SecretOrder means that a Key holds values which the sink may not see.
	SecretOrder bool
	// Befores asks for a Before row ahead of each Update, which keyless tables then get too. There is none under a Schema.BeforeCure.
	Befores bool
	// Watched, unless nil, narrows what a stream decodes: the batch has only the columns at these positions,
	// and an update comes as a Before and an Update. Unless Befores is set, it doesn't come if it changes none of them.
	Watched []int
	// Unused holds the positions of the columns that nothing reads, which may be NULL where the log lacks them.
	Unused []int
}

// SortsByIndex reports whether an index can give the rows in their Order. Otherwise each chunk would sort all that is left.
func (t *Table) SortsByIndex() bool {
	return !slices.ContainsFunc(t.Order, func(part IndexPart) bool { return part.Prefix > 0 }) &&
		!slices.ContainsFunc(t.Schema.Indexes, func(index Index) bool { return index.Hashed && slices.Equal(index.Parts, t.Order) })
}

// A Key is a place in a table's Order. Only the source can read or compare it.
type Key [][]byte

// A RowKey identifies a row by the values of its key, each as Type.AppendText prints it.
type RowKey [][]byte

// A Range holds the keys above After, up to and including Through. A nil bound is open.
type Range struct{ After, Through Key }

// A ChunkLimit ends a chunk at whichever of the two comes first.
type ChunkLimit struct{ Rows, Bytes int }

// A Snapshot is a read of one whole table.
type Snapshot interface {
	// Watermarks bound its moment: it sees all that low covers, and nothing that high doesn't. Both are nil without a Log.
	Watermarks() (low, high Position)
	// Read appends about this many bytes of rows, and reports whether more may follow.
	Read(into *Batch, bytes int) (more bool, err error)
	Close()
}
