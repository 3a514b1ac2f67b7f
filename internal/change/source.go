package change

import (
	"context"
	"encoding/json"
	"time"
)

// A Source is one server, with its tables and its log. Its methods may be
// called from several goroutines.
type Source interface {
	// Server identifies the server, as Sink.Server does.
	Server() string
	// Lock makes this process the only one that runs the named job, and calls
	// waiting about once a second while another has it; an error from that ends the
	// wait. The context that it returns ends when the lock is lost. Close releases it.
	Lock(ctx context.Context, job string, waiting func() error) (context.Context, error)
	// Locked reports whether some process holds that lock.
	Locked(ctx context.Context, job string) (bool, error)
	// Locate returns the bookmark of a place in the log, for a job that copies no history.
	Locate(ctx context.Context, job string, start Start) (json.RawMessage, error)
	// Follow opens the log where an earlier Stream.Bookmark left off, or at its end for nil.
	Follow(ctx context.Context, job string, bookmark json.RawMessage) (Stream, error)
	// Passed reports whether a bookmark is at or past a position of this server.
	Passed(bookmark json.RawMessage, p Position) bool
	// At is the position of an offset in a file of the log.
	At(file string, offset uint64) Position
	// Head is a position at or past everything that a finished read has seen.
	Head(ctx context.Context) (Position, error)
	// Fence returns once everything up to a position of the Stream is visible to reads.
	Fence(ctx context.Context, low Position) error

	// Canonical spells a name as the source's other methods and its Stream do.
	Canonical(name TableName) TableName
	// Selects reports whether the job, and of its shards this one, wants a table of this name.
	Selects(name TableName) bool
	// LeavesToOthers reports whether another shard of the job does.
	LeavesToOthers(name TableName) bool
	// Tables lists the base tables that the job selects and may see.
	Tables(ctx context.Context) ([]TableName, error)
	// TablesOfOthers lists those that it leaves to its other shards.
	TablesOfOthers(ctx context.Context) ([]TableName, error)
	// Unmatched returns the parts of the job's selection that choose none of these tables.
	Unmatched(tables []TableName) []string
	// Check looks for whatever keeps these tables from being copied exactly.
	Check(ctx context.Context, tables []TableName) ([]Finding, error)
	// Audit looks for whatever may be changing the job's tables without a trace in the log. It must follow a Check.
	Audit(ctx context.Context) ([]Risk, error)
	// Describe returns a table's definition as it is now, or ErrNoTable.
	Describe(ctx context.Context, name TableName) (*Schema, error)
	// Estimate returns about how many rows a table has.
	Estimate(ctx context.Context, name TableName) (int64, error)
	// Split returns a key that divides r in two, or nil if r holds little more than rows rows.
	Split(ctx context.Context, t *Table, r Range, rows int) (Key, error)
	// LastKey returns the highest key in r, or nil if r holds no row.
	LastKey(ctx context.Context, t *Table, r Range) (Key, error)
	// Ordering returns nil for a table whose Order only the server can work out.
	Ordering(t *Table) Ordering
	// ReadChunk reads the first rows of r into an empty batch. If it stopped at
	// a limit, it returns the key of the last one.
	ReadChunk(ctx context.Context, t *Table, r Range, limit ChunkLimit, into *Batch) (last Key, err error)
	// ReadRows reads into an empty batch the rows with the first few of these keys, as many as fit in about
	// this many bytes, and perhaps others that the source deems equal. It returns how many keys that was, at least one.
	ReadRows(ctx context.Context, t *Table, keys []RowKey, bytes int, into *Batch) (int, error)
	// OpenSnapshot starts a read of the whole table as of one moment. With lock
	// it keeps writers out for that moment. Once it returns, DDL waits for the read.
	OpenSnapshot(ctx context.Context, t *Table, lock bool) (Snapshot, error)

	Close()
}

// A Start is a place in a log, by whichever fields are set. With none it is the log's end.
type Start struct {
	Earliest bool
	File     string
	Offset   uint64
	// Transactions is the set, in the source's notation, of those to leave out.
	Transactions string
	// SkipEvents are passed over from there on, and then SkipRows of the next event with rows.
	SkipEvents, SkipRows int
	// Time chooses the first transaction that committed then or later.
	Time time.Time
}

// A Finding is a problem with a job, worded with its cure.
type Finding struct {
	// Fatal findings keep the job from running; the others are warnings.
	Fatal bool `json:"fatal"`
	// Advice marks a warning that is worth reading once, and not at each start.
	Advice bool `json:"-"`
	// OfText marks a warning about the job's own text, which --strict makes fatal.
	OfText bool `json:"-"`
	// Recopy, if set, is a copy that can't hold its table exactly, and so must be made again.
	Recopy TableName `json:"-"`
	Text   string    `json:"text"`
}

// A Risk is a reason for which copies may be wrong, worded with its cure.
type Risk struct {
	Reason string
	// Lasting means that every table stays in doubt after the cause is gone, until it is copied again.
	Lasting bool
}

// A Position is a place in a source's log, between two transactions.
type Position interface {
	// Covers reports whether everything up to other is also up to this position.
	Covers(other Position) bool
	String() string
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
	// Befores asks for a Before row ahead of each Update, which keyless tables then get too.
	Befores bool
}

// A Key is a place in a table's Order. Only the source can read or compare it.
type Key [][]byte

// A RowKey identifies a row by the values of its key, each as Type.AppendText prints it.
type RowKey [][]byte

// A Range holds the keys above After, up to and including Through. A nil bound is open.
type Range struct {
	After   Key `json:"after,omitempty"`
	Through Key `json:"through,omitempty"`
}

// An Ordering compares a row of a table with a Key, exactly as the source would. It belongs to one goroutine.
type Ordering func(b *Batch, row int, k Key) int

// Holds reports whether a row lies in the range.
func (r Range) Holds(compare Ordering, b *Batch, row int) bool {
	return (r.After == nil || compare(b, row, r.After) > 0) && (r.Through == nil || compare(b, row, r.Through) <= 0)
}

// A ChunkLimit ends a chunk at whichever of the two comes first.
type ChunkLimit struct{ Rows, Bytes int }

// A Snapshot is a read of one whole table.
type Snapshot interface {
	// Watermarks bound its moment: it sees all that low covers, and nothing that high doesn't.
	Watermarks() (low, high Position)
	// Read appends about this many bytes of rows, and reports whether more may follow.
	Read(into *Batch, bytes int) (more bool, err error)
	Close()
}

// A Stream delivers the log as whole, committed transactions, each followed by
// a Boundary. It belongs to one goroutine.
type Stream interface {
	// Next returns the next event, good until the next call. It returns nil if
	// none is waiting, which happens only after a Boundary.
	Next() (*Event, error)
	// Ready receives when Next may have more.
	Ready() <-chan struct{}
	// Decode appends the current Rows event to a batch, with versions that count
	// up from sequence+1. A *RecopyError means that t can't explain the rows.
	Decode(ctx context.Context, t *Table, sequence uint64, into *Batch) error
	// Interpret tells what the current Statement did.
	Interpret(ctx context.Context, catalog Catalog) (Effects, error)

	// Continuity tells how the stream relates to the bookmark that opened it.
	Continuity() Continuity
	// Position is where the last Boundary was.
	Position() Position
	// Place is that position as a file and an offset, as far as they are known.
	Place() (file string, offset uint64)
	// Reached is Position().Covers(p), and cheaper.
	Reached(p Position) bool
	// Bookmark is what Follow needs to carry on from the last Boundary.
	Bookmark() (json.RawMessage, error)
	Close()
}

// A Continuity tells how a Stream relates to its bookmark.
type Continuity uint8

// The ways in which a Stream can start.
const (
	SameServer   Continuity = iota // at the bookmark, on its server; or at the log's end, for no bookmark
	OtherServer                    // at the bookmark, on a server that may differ in what follows it
	ServerBehind                   // at the log's end, on a server that lacks some of what the bookmark covers
)

// An EventKind tells the events of a Stream apart.
type EventKind uint8

// The kinds of event.
const (
	Rows      EventKind = iota // changed rows of one table
	Skipped                    // changed rows of tables that the job doesn't select
	Statement                  // anything that may change schemas, or rows without showing them
	Boundary                   // the end of a transaction, or a sign of life between two
)

// An Event is one item of a Stream.
type Event struct {
	Kind EventKind
	// Advance is what the event adds to the job's sequence. It depends on the
	// log alone, and is greater than the number of versions that Decode uses.
	Advance uint64
	// Table is whose Rows these are.
	Table TableName
	// Cascades lists the tables whose rows these Rows or Skipped may have changed without events of their own.
	Cascades []TableName
	// Unlogged, if set, tells of tables that surely changed with them.
	Unlogged *Unlogged
	// Discarded marks Rows that were logged, and that their table doesn't keep.
	Discarded bool
	// Origin is where Rows or a Statement are in the log, if the source was set up to tell.
	Origin *Origin
	// MoreFollows marks a Statement that its transaction goes on after.
	MoreFollows bool
	// Time is when a Boundary's transaction committed, or when an Idle one came. It is zero for others.
	Time time.Time
	// Idle marks a Boundary at which the source had nothing more to send.
	Idle bool
	// Overdue marks a Boundary after which comes a transaction from past the time that the source was set up to watch for.
	Overdue bool
}

// Effects is what one statement did.
type Effects struct {
	Tables []SchemaChange
	// AnyTable, unless empty, says why the rows and the definition of any table may have changed unseen.
	AnyTable string
	Unlogged []*Unlogged
}

// Unlogged tells of rows that changed with no row events, in tables that kept their definitions.
type Unlogged struct {
	Reason string
	// Tables changed, any table in Databases may well have, and with Anywhere no other can be ruled out.
	Tables    []TableName
	Databases []string
	Anywhere  bool
}
