package catalog

import (
	"log/slog"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// Options are a job's options and its two ends' rules, as far as they concern the catalog. None of them does I/O.
type Options struct {
	// Selects reports whether this shard of the job wants a table, and LeavesToOthers whether another does.
	Selects, LeavesToOthers func(change.TableName) bool
	// Allows is the filter of schema changes.
	Allows func(change.Clause) bool
	// FollowCreated takes in tables that are created while the job runs.
	FollowCreated bool
	// Park sets a failing table aside where it would otherwise stop the job.
	Park      bool
	SaveModes SaveModes

	// Sink has the job's own naming in its Target.
	Sink change.Rules
	// Changelog means that a copy can neither move nor have a shadow.
	Changelog bool
	// LateWrites means that the sink's tables have floors.
	LateWrites bool
	// CannotChunk tells which tables with a key must be read whole.
	CannotChunk func(*change.Table) bool
	// OptionsChanged reports whether today's options would shape a copy otherwise.
	OptionsChanged func(source change.TableName, c *change.Copy) bool
	// CheckName, if set, may refuse a table that is new to the job.
	CheckName func(name change.TableName, tables *Tables) error

	Layouts Layouts
	// Restrictions is nil if the job's transforms leave nothing out.
	Restrictions Restrictions
	Log          *slog.Logger
}

// Layouts decides layouts, as transform.LayoutBuilder does.
type Layouts interface {
	Fit(table change.TableName, schema *change.Schema, previous *change.Layout) (*change.Layout, error)
	Follow(layout *change.Layout, before *change.Schema, c *change.SchemaChange) (next *change.Layout, recopy string, err error)
	Outdated(table change.TableName, schema *change.Schema, layout *change.Layout) string
}

// Restrictions tells what a job's transforms leave out, as transform.Chain does.
type Restrictions interface {
	Lineage(name change.TableName, origins []change.TableName) []change.TableName
	Exclusions(name change.TableName, lineage []change.TableName) []string
	Covers(exclusion, column string) bool
}

// SaveModes say what to do about a target when its table is first taken in.
// The zero value creates a missing one, adopts an empty one and refuses any other.
type SaveModes struct {
	// MustExist refuses a missing table, and Recreate replaces an existing one.
	MustExist, Recreate bool
	// DropData removes rows that the job didn't write, and Append writes among them.
	DropData, Append bool
	// TakeOver also lets a backfill delete those that the source lacks, from a table that another tool has kept as its copy.
	TakeOver bool
	// CustomSQL, if set, gives what runs before a table's first row.
	CustomSQL func(source change.TableName) (string, error)
}

// customSQL returns what must run before a table's first row, or "".
func (m *SaveModes) customSQL(t *Table) (string, error) {
	if m.CustomSQL == nil {
		return "", nil
	}
	return m.CustomSQL(t.Name)
}
