package change

import (
	"context"
	"time"
)

// A Log is a source's record of its changes.
type Log interface {
	// Check looks for whatever keeps these tables from being followed exactly.
	Check(ctx context.Context, tables []TableName) ([]Finding, error)
	// Audit looks for whatever may be changing the job's tables without a trace in the log. It must follow a Check.
	Audit(ctx context.Context) ([]Risk, error)
	// Start returns the bookmark of the place that the job's startup options name, for a job that copies no history.
	Start(ctx context.Context, job string) (Bookmark, error)
	// Follow opens the log at a bookmark, or at its end for nil. A *GapError says that it no longer can.
	Follow(ctx context.Context, job string, from Bookmark) (Stream, Continuity, error)
	// Probe returns the error that Follow would. It changes nothing, and disturbs no process that runs the job, whose name may be unknown.
	Probe(ctx context.Context, job string, from Bookmark) error
	// Watch has streams give the rows of these tables too, which the job doesn't select, from their next transaction on.
	Watch(tables []TableName)
	// Parse reads a position as a job names it.
	Parse(text string) (Position, error)
	// Passed reports whether a bookmark is at or past a position of this server.
	Passed(b Bookmark, p Position) bool
	// Head is a position at or past everything that a finished read has seen.
	Head(ctx context.Context) (Position, error)
	// Fence returns once everything up to a position of the Stream is visible to reads.
	Fence(ctx context.Context, low Position) error
}

// A Position is a place in a source's log, between two transactions. Only its source knows what it is made of.
type Position interface {
	// Covers reports whether everything up to other is also up to this position.
	Covers(other Position) bool
	String() string
}

// A Bookmark is a position, with all else that the source needs to carry on from it, as JSON of the source's own.
type Bookmark []byte

// A Stream delivers the log as whole, committed transactions, each followed by
// a Boundary. It belongs to one goroutine.
type Stream interface {
	// Next returns the next event, good until the next call. It returns nil if
	// none is waiting, which happens only after a Boundary.
	Next() (*Event, error)
	// Ready receives when Next may have more.
	Ready() <-chan struct{}
	// Decode appends the current Rows event, or a Skipped one of a watched table, to a batch, with versions that count
	// up from sequence+1. A *RecopyError means that t can't explain the rows.
	Decode(ctx context.Context, t *Table, sequence uint64, into *Batch) error
	// Interpret tells what the current Statement did.
	Interpret(ctx context.Context, schemas Schemas) (Effects, error)

	// Position is where the last Boundary was.
	Position() Position
	// Origin is that position, for whatever has no event of its own. It has no Time.
	Origin() Origin
	// Reached is Position().Covers(p), and cheaper.
	Reached(p Position) bool
	// Bookmark is what Follow needs to carry on from the last Boundary.
	Bookmark() (Bookmark, error)
	// Acknowledge tells the source that the sink durably holds a bookmark, so that the job needs no earlier log.
	// That may be the bookmark that opened the stream.
	Acknowledge(b Bookmark)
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
	// Table is whose Rows these are. Skipped ones have it if it is watched.
	Table TableName
	// Cascades means that foreign keys to Table may have acted on these rows, with no events for what they did.
	Cascades bool
	// Unlogged, if set, tells of tables that surely changed with them.
	Unlogged *Unlogged
	// Discarded marks Rows that were logged, and that their table doesn't keep.
	Discarded bool
	// Origin is where Rows or a Statement are in the log, if the source was set up to tell.
	Origin *Origin
	// MoreFollows marks a Statement that its transaction goes on after.
	MoreFollows bool
	// Polled marks a Statement that the log doesn't hold, so that it has no Advance and a replay may give it elsewhere.
	Polled bool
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
