package catalog

import (
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A State is how far a table is from being current.
type State string

// The states of a table, in the words that tailrace status prints.
const (
	Pending     State = "pending"     // its definition is being read; its rows are ignored
	Backfilling State = "backfilling" // its changes are followed while its history is copied
	Live        State = "live"        // its copy is whole
	Parked      State = "parked"      // it is left alone until a resync
	Absent      State = "absent"      // the name is not followed now, but its copy is kept or its return awaited
)

// Unsettled reports whether a table in this state is still on its way to being live.
func (s State) Unsettled() bool { return s == Pending || s == Backfilling }

// A Table is a table of the source, or a name that is kept for one.
type Table struct {
	ID    uint64
	Name  change.TableName
	State State
	// Reason says why the table is not live.
	Reason string
	// Warning says why its copy may be wrong. Outdated says why it is, and has it copied again once it is live.
	Warning, Outdated string
	// Listed marks a name that the job had at a start. A table that takes it is always followed.
	Listed bool
	// ListedLate marks a listed name that the job did not have at its first start.
	ListedLate bool
	// Tentative marks a table whose CREATE lies past the checkpoint's position, as its transaction goes on with rows.
	Tentative bool

	// Schema is the definition as of the stream's position, and Layout what the copy should be for it.
	// If Stale, they are only the last that was known.
	Schema *change.Schema
	Layout *change.Layout
	Stale  bool

	Progress Progress
	Target

	revision uint64
	// queued means that it is in Tables.unsettled.
	queued bool
}

// A Target is a table's place in the sink. That of a merged table's member is its rows there, which its copies' names tell.
type Target struct {
	// Copy is what readers see. Shadow is filled beside it, to replace it. Either may be nil.
	Copy, Shadow *change.Copy
	// HasRowsMissingAtSource means that Copy holds rows which the filter kept from being
	// removed, so it is set aside and not dropped when it is replaced.
	HasRowsMissingAtSource bool
	// HasHistory means the same of rows that the transforms keep, which no DROP removes either.
	HasHistory bool
	// StaleBelow, unless 0, is the version below which Copy's rows are deleted when the backfill ends.
	StaleBelow uint64
	// ConfiguredName is where the job's options last put the target.
	ConfiguredName change.TableName
}

// Revision rises whenever the table's name, state, schema or copies change. What was read under an earlier one is void.
func (t *Table) Revision() uint64 { return t.revision }

// Followed reports whether changes to the table's rows go to the sink.
func (t *Table) Followed() bool { return t.State == Backfilling || t.State == Live }

// ReadsWhole reports whether the table is being copied in one piece, which can't be resumed.
func (t *Table) ReadsWhole() bool {
	return t.State == Backfilling && (t.Layout.Keyless() || t.Progress.Whole)
}

// Destination is the copy that the rows of followed members go to.
func (t *Target) Destination() *change.Copy {
	if t.Shadow != nil {
		return t.Shadow
	}
	return t.Copy
}

// Source returns what the source needs to read the table.
func (t *Table) Source() *change.Table {
	source := &change.Table{Name: t.Name, Schema: t.Schema}
	var declared []change.IndexPart
	for _, part := range t.Layout.Key {
		id := t.Layout.Field(part.FieldID).ColumnID
		if source.Key = append(source.Key, t.Schema.Position(id)); t.Layout.Plain().InKey(part.FieldID) {
			declared = append(declared, change.IndexPart{ColumnID: id})
		}
	}
	// Chunk bounds go into the checkpoint, so they are made only of columns that the sink may see, or are sealed with the key of a hash.
	copied := *t.Schema
	copied.Indexes = slices.DeleteFunc(slices.Clone(copied.Indexes), func(index change.Index) bool {
		return slices.ContainsFunc(index.Parts, func(p change.IndexPart) bool {
			return !t.Layout.Shows(p.ColumnID) && (!t.Layout.Holds(p.ColumnID) || !t.Layout.Hashes(p.ColumnID))
		})
	})
	if source.Order = copied.UniqueKey(); source.Order == nil {
		source.Order = declared
	}
	source.SecretOrder = slices.ContainsFunc(source.Order, func(p change.IndexPart) bool { return t.Layout.Hashes(p.ColumnID) })
	return source
}

// KeyIsUnique reports whether the source itself keeps two rows from sharing the copy's key.
func (t *Table) KeyIsUnique() bool {
	key := t.Source().Key
	return slices.ContainsFunc(t.Schema.Indexes, func(index change.Index) bool {
		return index.Unique && !slices.ContainsFunc(index.Parts, func(p change.IndexPart) bool {
			return !slices.Contains(key, t.Schema.Position(p.ColumnID))
		})
	})
}
