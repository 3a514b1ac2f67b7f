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
}
