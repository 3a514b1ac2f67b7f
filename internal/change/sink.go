package change

import "context"

// A Sink stores copies of tables and the checkpoint that covers them. One
// goroutine at a time uses it. After an error it is closed, not reused, except
// that a Step may fail for good and leave it usable.
type Sink interface {
	// Identity is equal for two processes that write to the same place.
	Identity() string
	// Server identifies the server if it could also be a source, and is empty otherwise.
	Server() string
	// Target is where a source table's copy goes.
	Target(source TableName) TableName
	// Fold gives names that mean one table in this sink one spelling.
	Fold(name TableName) TableName

	// Load returns the job's checkpoint, empty if there is none. It writes nothing.
	Load(ctx context.Context) (Entries, error)
	// Claim makes this the job's only writer and returns the checkpoint as of
	// then. An earlier writer gets ErrDeposed or loses its connection.
	Claim(ctx context.Context) (Entries, error)
	// Write stores rows. After a crash any of them may have landed without their
	// Commit, and will come again with the same versions, perhaps batched differently.
	Write(ctx context.Context, writes []Write) error
	// Commit returns nil only once every earlier Write and the changed entries are
	// durable. The entries change together or not at all; a nil value removes one.
	Commit(ctx context.Context, changed Entries) error

	// Check looks for whatever keeps these copies from being written, or from being exact. It writes nothing.
	Check(ctx context.Context, copies []*Copy) ([]Finding, error)
	// Stamps returns the Copy.ID of each table in these databases that bears one, by its folded name.
	Stamps(ctx context.Context, databases []string) (map[TableName]string, error)
	// OtherJobs returns one entry of the checkpoint of each job that may be writing to a table.
	OtherJobs(ctx context.Context, table TableName, entry string) ([]OtherJob, error)
	// Inspect tells what stands at a name, and whether it still is what the sink makes of layout, if one is given.
	Inspect(ctx context.Context, name TableName, layout *Layout) (ExistingTable, error)
	// HighestVersion is the highest version in a copy, or 0 if the sink never holds uncommitted rows.
	HighestVersion(ctx context.Context, c *Copy) (uint64, error)
	// CanAlter reports whether an Alter step can turn one layout into the other.
	// The two have the same key, and types only widen.
	CanAlter(before, after *Layout) bool
	// LossyKey returns the position of a key field with a value in b that the sink
	// would store as it stores another, or -1.
	LossyKey(layout *Layout, b *Batch) int
	// Apply carries out a step durably, with nothing written since the last
	// Commit. Applying it again, after a crash at any point, gives the same result.
	Apply(ctx context.Context, step *Step) error

	// Ask stores a request for the job's writer, which need not be running.
	Ask(ctx context.Context, r Request) error
	// Requests returns the requests that have not been dismissed.
	Requests(ctx context.Context) ([]Request, error)
	// Dismiss removes requests whose effect has been committed.
	Dismiss(ctx context.Context, requests []Request) error

	Close()
}

// A Changelog is a Sink that appends an event for each row and each step, and
// takes nothing back. Its batches hold Before rows, and a last column of
// PackedOrigin. It has no shadows: a Create with Other starts that copy's stream
// anew. A step's events, like rows, may wait for the next Commit.
type Changelog interface {
	Sink
	// Atomic reports whether a crash can't make it repeat an event.
	Atomic() bool
}

// A Bulky is a Sink for which large writes cost less if several share a Commit.
type Bulky interface {
	// BulkBytes is the least that counts as large.
	BulkBytes() int
}

// A Readable is a Sink whose copies can be read back.
type Readable interface {
	Sink
	// Scan passes each row of a copy, or for keys that are not nil those that
	// have them, as a value per field: nil for NULL, and else text that
	// Type.Parse reads. The row is good only during the call.
	Scan(ctx context.Context, c *Copy, keys []RowKey, each func(row [][]byte) error) error
	// Stored returns the value that the sink holds in the place of this one, which is nil for NULL.
	Stored(f *Field, value []byte) []byte
}

// Entries are the named parts of a checkpoint, so that a commit need only write those that changed.
type Entries map[string][]byte

// An OtherJob is a job's name, with an entry of its checkpoint.
type OtherJob struct {
	Name  string
	Entry []byte
}

// A Copy is one table in a sink.
type Copy struct {
	// ID is stamped on the table and travels with it. It is empty for a table of
	// someone else's that is about to be replaced.
	ID   string    `json:"id,omitempty"`
	Name TableName `json:"name"`
	// Layout is nil where the table's shape is not known.
	Layout *Layout `json:"layout,omitempty"`
}

// A Write is a batch whose columns are the fields of a copy. The sink must not
// change it, nor keep it once Write returns.
type Write struct {
	Copy  *Copy
	Batch *Batch
}

// An ExistingTable is what Sink.Inspect found.
type ExistingTable struct {
	Exists, HasRows bool
	// Stamp is the Copy.ID that the table bears, if any.
	Stamp string
	// Mismatch says how the table departs from the layout; it is empty if it doesn't.
	Mismatch string
}

// An Action is what a Step does.
type Action string

// The actions. Checkpoints hold their words, which therefore never change.
const (
	// Create makes Copy as an empty table, like Other if that is given and still
	// there. A table that already has the name is adopted, if it bears no stamp or Other's.
	Create Action = "create"
	// Alter turns Other's layout into Copy's. Fields correspond by ID.
	Alter Action = "alter"
	// Truncate empties Copy.
	Truncate Action = "truncate"
	// CarryOver gives Copy's rows the retained fields of Other's rows with the same key.
	CarryOver Action = "carry"
	// Move moves the table from Other's name to Copy's. A table that is there takes the name left free.
	Move Action = "place"
	// Drop removes Copy.
	Drop Action = "drop"
	// SetAside makes an unstamped table at Other's name, with Copy's rows.
	SetAside Action = "set aside"
	// Run executes the step's SQL.
	Run Action = "run custom_sql for"
	// DeleteStale deletes Copy's rows whose versions are below the step's Below.
	DeleteStale Action = "sweep"
)

// A Step is one change to a sink's tables. It is recorded in the checkpoint before it is applied.
type Step struct {
	// ID rises from step to step within a job.
	ID     uint64 `json:"id"`
	Action Action `json:"action"`
	Copy   Copy   `json:"copy"`
	Other  *Copy  `json:"other,omitempty"`
	// Floor is the job's sequence at the step. No row written later has a lower version.
	Floor uint64 `json:"floor"`
	Below uint64 `json:"below,omitempty"`
	SQL   string `json:"sql,omitempty"`
	// Discards marks a Move whose displaced table is dropped next, so that its rows need not be kept.
	Discards bool `json:"discards,omitempty"`
	// Origin is where in the source's log the step arose. Only a Changelog is told.
	Origin *Origin `json:"origin,omitempty"`
}

// A Request asks a job to copy tables again.
type Request struct {
	ID     string      `json:"id"`
	All    bool        `json:"all,omitempty"`
	Tables []TableName `json:"tables,omitempty"`
	// Keys narrows it to some rows of one table, in the copy with the ID CopyID.
	Keys   []RowKey `json:"keys,omitempty"`
	CopyID string   `json:"copy_id,omitempty"`
}

// An AdjustFunc is told of values that had to be changed to fit, and by which rule.
type AdjustFunc func(table TableName, column, rule string, count int)
