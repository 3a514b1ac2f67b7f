package change

import (
	"context"
	"errors"
	"time"
)

// A Sink stores copies of tables and the checkpoint that covers them, as a few small parts. One
// goroutine at a time uses it, but any may use its Rules. After an error it is closed, not reused,
// except that a Step may fail for good and leave it usable.
type Sink struct {
	// Identity is equal for two processes that write to the same place.
	Identity string
	// Server identifies the server if it could also be a source, and is empty otherwise.
	Server string

	RowWriter
	SinkTables
	StateStore
	Rules
	Capabilities
	Close func()
}

// Capabilities are all that sets one sink apart from another. The zero value has none of them.
type Capabilities struct {
	// Changelog means that the sink appends an event for each row and each step, and takes nothing
	// back. Its batches hold Before rows, and a last column of PackedOrigin. It has no shadows: a Create
	// with Other starts that copy's stream anew. A step's events, like rows, may wait for the next Commit.
	Changelog bool
	// Atomic means that a crash can't make a changelog repeat an event.
	Atomic bool
	// NeedsBefores means that a changelog spells an update as the removal of the row as it was.
	NeedsBefores bool
	// CommitEvery, unless 0, is how often it wants a Commit even while nothing changes.
	CommitEvery time.Duration
	// Replay is set if a changelog's events can be read back. It keeps what they leave of some copies in a directory.
	Replay func(copies []*Copy, dir string) Replay
	// LateWrites means that rows may land after their writer has died, unless they are below their table's floor.
	LateWrites bool
	// BulkBytes, unless 0, is the size from which writes cost less if several share a Commit.
	BulkBytes int
	// MakesParts means that each table of a Write costs a file that must later be merged, and that readers see rows before their Commit.
	MakesParts bool
	// Defaults and Comments mean that its columns take those of the source's.
	Defaults, Comments bool
	// Reader is set if copies can be read back.
	Reader CopyReader
	// Adopter is set if the user's own tables can serve as copies. The sink then also takes the steps SetAside and Run.
	Adopter Adopter
	// Customizer is set if new tables take options.
	Customizer Customizer
	// Merger is set if a table can hold the rows of several members. The sink then also takes steps with a View.
	Merger Merger
	// Vault is set for every sink but a model.
	Vault Vault
	// Relabel is set if the place holds one job's checkpoint. It commits some entries, and with them another name for that job.
	Relabel func(ctx context.Context, job string, changed Entries) error
	// Bequeath is set if the sink keeps entries of its own about copies. It adds to a new shard's those of an old shard's that the
	// new one needs, given the copies that it takes, and whether its checkpoint is another.
	Bequeath func(old, fresh Entries, taken map[CopyID]bool, moves bool)
	// Watch is set if the sink can tell why it is held up.
	Watch Watch
	// ShowCurrent is set if readers need a view to see only current rows. It brings those of some copies in line, and drops those whose tables are gone.
	ShowCurrent func(ctx context.Context, copies []*Copy) error
}

// A Vault holds a job's checkpoint with all that the sink itself keeps in it, so that it can be moved whole.
type Vault interface {
	Load(ctx context.Context) (Entries, error)
	Claim(ctx context.Context) (Entries, error)
	Commit(ctx context.Context, changed Entries) error
	// Jobs returns one entry of each checkpoint in the place that the sink's URL names.
	Jobs(ctx context.Context, entry string) ([]OtherJob, error)
}

// A RowWriter stores rows, and the checkpoint that covers them.
type RowWriter interface {
	// Write stores rows. After a crash any of them may have landed without their
	// Commit, and will come again with the same versions, perhaps batched differently.
	Write(ctx context.Context, writes []Write) error
	// Commit returns nil only once every earlier Write and the changed entries are
	// durable. The entries change together or not at all; a nil value removes one.
	Commit(ctx context.Context, changed Entries) error
	// HighestVersion is at least the version of each row in a copy that is ahead of the checkpoint.
	HighestVersion(ctx context.Context, c *Copy) (uint64, error)
}

// SinkTables looks at a sink's tables, and changes them.
type SinkTables interface {
	// Check looks for whatever keeps these copies from being written, or from being exact. It writes nothing.
	Check(ctx context.Context, copies []*Copy) ([]Finding, error)
	// Stamps returns the ID of each table in these databases that bears one, by its folded name.
	Stamps(ctx context.Context, databases []string) (map[TableName]CopyID, error)
	// Inspect tells what stands at a name, and whether it still is what the sink makes of layout, if one is given.
	Inspect(ctx context.Context, name TableName, layout *Layout) (ExistingTable, error)
	// Apply carries out a step durably, with nothing written since the last
	// Commit. Applying it again, after a crash at any point, gives the same result.
	Apply(ctx context.Context, step *Step) error
}

// A StateStore holds a job's checkpoint, and the requests to the job.
type StateStore interface {
	// Load returns the job's checkpoint, empty if there is none. It writes nothing.
	Load(ctx context.Context) (Entries, error)
	// Claim makes this the job's only writer and returns the checkpoint as of
	// then. An earlier writer gets ErrDeposed or loses its connection.
	Claim(ctx context.Context) (Entries, error)
	// OtherJobs returns one entry of the checkpoint of each job that may be writing to a table.
	OtherJobs(ctx context.Context, table TableName, entry string) ([]OtherJob, error)
	// Ask stores a request for the job's writer, which need not be running.
	Ask(ctx context.Context, r Request) error
	// Requests returns the requests that have not been dismissed.
	Requests(ctx context.Context) ([]Request, error)
	// Dismiss removes requests whose effect has been committed.
	Dismiss(ctx context.Context, requests []Request) error
	// Erase removes the checkpoint and the requests, after a Claim.
	Erase(ctx context.Context) error
}

// Rules are what a sink knows of names and types without asking its server.
type Rules interface {
	// Target is where a source table's copy goes.
	Target(source TableName) TableName
	// Fold gives names that mean one table in this sink one spelling.
	Fold(name TableName) TableName
	// ColumnName respells a name that no column of the sink's can have, and returns any other as it is.
	ColumnName(name string) string
	// Refusal says, with the cure, why no table that the sink could make would hold every row of a layout. It is nil if one would.
	Refusal(layout *Layout) error
	// CanAlter reports whether an Alter step can turn one layout into the other.
	// The two have the same key, and types only widen.
	CanAlter(before, after *Layout) bool
	// LossyKey returns the position of a key field with a value in b that the sink
	// would store as it stores another, or -1.
	LossyKey(layout *Layout, b *Batch) int
}

// A CopyReader reads copies back.
type CopyReader interface {
	// Scan passes each row that a lookup finds, as a value per field: nil for NULL, and
	// else text that Type.Parse reads. The row is good only during the call.
	Scan(ctx context.Context, c *Copy, l Lookup, each func(row [][]byte) error) error
	// Highest returns the text of a value that no row exceeds in an integer field, or nil if the copy is empty.
	Highest(ctx context.Context, c *Copy, position int) ([]byte, error)
	// Index speeds up later lookups by some fields, if the sink has a way. It is for the writer, with nothing written since the last Commit.
	Index(ctx context.Context, c *Copy, positions []int) error
	// Stored returns the value that the sink holds in the place of this one, which is nil for NULL.
	Stored(f *Field, value []byte) []byte
}

// An Adopter converts rows for tables which it didn't design.
type Adopter interface {
	// Fit works out how an existing table can stand in for a plain layout.
	Fit(ctx context.Context, name TableName, plain *Layout, options FitOptions) (FitResult, error)
	// CancelsRows reports whether a table that Fit has accepted removes a row by adding
	// one that cancels it, so that a replay can do that twice. It asks no server.
	CancelsRows(layout *Layout) bool
}

// A Customizer shapes new tables.
type Customizer interface {
	// ApplyOptions returns a plain layout with the user's sort key, partitioning and column types.
	ApplyOptions(ctx context.Context, plain *Layout, options TableOptions) (*Layout, error)
}

// A Replay holds what a consumer has of some copies. Scan first reads the events that have come since the last.
// A value is as Stored gives it, and is never parsed.
type Replay interface {
	Scan(ctx context.Context, c *Copy, l Lookup, each func(row [][]byte) error) error
	// Stored returns a function that spells a field's values. It belongs to one goroutine.
	Stored(f *Field) func(value []byte) []byte
	// IsPlain reports whether that is as Type.AppendText does.
	IsPlain(f *Field) bool
	// Fault says how a copy's events so far are not a valid changelog, or is empty.
	Fault(c *Copy) string
	Close()
}

// ErrNotReplayable marks the error of a Replay whose events can't tell what a copy holds.
var ErrNotReplayable = errors.New("its events can't be replayed")

// ErrStepRefused marks the error of a step that a new copy would meet too.
var ErrStepRefused = errors.New("it is refused")

// A Merger deletes rows from a merged table, whose first field names their member.
type Merger interface {
	// DeleteMember deletes, as a Write would, those of a member's rows that are below a version, or all in a sink that keeps none.
	DeleteMember(ctx context.Context, c *Copy, member string, below uint64) error
	// Discard gives up what has been written since the last Commit, after that has failed for good, and leaves the sink usable.
	Discard(ctx context.Context) error
}

// Entries are the named parts of a checkpoint, so that a commit need only write those that changed.
type Entries map[string][]byte

// An OtherJob is a job's name, with an entry of its checkpoint.
type OtherJob struct {
	Name  string
	Entry []byte
	// Place is the database, schema or directory that has it, where a sink has several.
	Place string
}

// A Write is a batch whose columns are the fields of a copy. The sink must not
// change it, nor keep it once Write returns.
type Write struct {
	Copy  *Copy
	Batch *Batch
	// Lenient means that a table without a key may lack rows that are deleted, as it awaits a repair.
	Lenient bool
	// Repeats means that a repair will read the rows again, so that one which meets ErrTaken may be left out.
	Repeats bool
	// Ahead lets a sink that has transactions commit the rows before their checkpoint, in any order of keys.
	Ahead bool
}

// An ExistingTable is what SinkTables.Inspect found.
type ExistingTable struct {
	Exists, HasRows bool
	// Stamp is the ID that the table bears, if any.
	Stamp CopyID
	// Mismatch says how the table departs from the layout; it is empty if it doesn't.
	Mismatch string
}

// A Request asks a job to copy tables again.
type Request struct {
	ID     string
	All    bool
	Tables []TableName
	// Keys narrows it to some rows of one table, in the copy with the ID CopyID.
	Keys   []RowKey
	CopyID CopyID
}

// An AdjustFunc is told of values that had to be changed to fit, and by which rule.
type AdjustFunc func(table TableName, column, rule string, count int)
