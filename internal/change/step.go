package change

// An Action is what a Step does, in the words that messages use.
type Action string

// The actions.
const (
	// Create makes Copy as an empty table, like Other if that is given and still
	// there. A table that already has the name is adopted, if it bears no stamp or Other's.
	Create Action = "create"
	// Alter turns Other's layout into Copy's. Fields correspond by ID.
	Alter Action = "alter"
	// RaiseFloor has Copy refuse rows below the step's Floor from then on.
	// Any row that it then holds above the step's Below is a dead writer's.
	RaiseFloor Action = "raise the floor of"
	// Truncate empties Copy.
	Truncate Action = "truncate"
	// CarryOver gives Copy's rows the retained fields of Other's rows with the same key.
	CarryOver Action = "carry retained columns over to"
	// KeepDeleted gives Copy, as deleted, the rows of Other whose keys it lacks. The job does that through Scan and Write.
	KeepDeleted Action = "keep the deleted rows of"
	// Move takes the table from Other's name to Copy's. A table that is there takes the name left free.
	Move Action = "move a table to"
	// Drop removes Copy.
	Drop Action = "drop"
	// SetAside makes an unstamped table at Other's name, with Copy's rows.
	SetAside Action = "set aside"
	// Run executes the step's SQL.
	Run Action = "run custom_sql for"
	// DeleteStale deletes Copy's rows whose versions are below the step's Below.
	DeleteStale Action = "delete stale rows from"
	// Show does nothing but make the step's View.
	Show Action = "make the view of"
)

// A Step is one change to a sink's tables. It is recorded in the checkpoint before it is applied.
type Step struct {
	// ID rises from step to step within a job.
	ID     uint64
	Action Action
	Copy   Copy
	Other  *Copy
	// Floor is the job's sequence at the step. No row written later has a lower version.
	Floor uint64
	Below uint64
	SQL   string
	// Discards marks a Move whose displaced table is dropped next, so that its rows need not be kept.
	Discards bool
	// Origin is where in the source's log the step arose. Only a changelog is told.
	Origin *Origin
	// View, if set, is how a view over Copy is to be after the step. A sink in which it is in the way makes it again. It is never stored.
	View *View
}

// MemberVersions is how many versions, from its Floor on, a step may give to the rows of a merged table's member.
const MemberVersions = 1 << 16

// A View shows the rows of several tables under one name, with NULL where one lacks a field. Without parts it is dropped.
type View struct {
	Name   TableName
	Layout *Layout
	Parts  []Copy
}

// PartSeparator stands between a view's name and a source's in the name of a part.
const PartSeparator = "__"
