// Package backfill is the registry of a job's tables: which are followed, how
// far each is copied, and which steps bring the sink in line. It does no I/O.
//
// Invariant: there is one way into the copy, admission. It fills an empty table
// or a fresh shadow, and is checkpointed before its first row. So whatever can't
// be followed exactly has one cure, admitting the table again, during which
// readers keep the old copy.
package backfill

import (
	"fmt"
	"iter"
	"log/slog"
	"maps"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A State is how far a table is from being current.
type State string

// The states of a table.
const (
	Pending     State = "pending"     // its definition is being read; its rows are ignored
	Backfilling State = "backfilling" // its changes are followed while its history is copied
	Live        State = "live"        // its copy is whole
	Parked      State = "parked"      // it is left alone until a resync
	Absent      State = "absent"      // the name is not followed now, but its copy is kept or its return awaited
)

// A Table is one entry of the registry, as the checkpoint stores it.
type Table struct {
	ID    uint64           `json:"id"`
	Name  change.TableName `json:"name"`
	State State            `json:"state"`
	// Reason says why the table is not live.
	Reason string `json:"reason,omitempty"`
	// Warning says why its copy may be wrong. Outdated says why it is, and has it copied again once it is live.
	Warning  string `json:"warning,omitempty"`
	Outdated string `json:"outdated,omitempty"`
	// Listed marks a name that the job had at a start. A table that takes it is always followed.
	Listed bool `json:"listed,omitempty"`
	// ListedLate marks a listed name that the job did not have at its first start.
	ListedLate bool `json:"latecomer,omitempty"`

	// Schema is the definition as of the stream's position, and Layout what the copy should be for it.
	// If Stale, they are only the last that was known.
	Schema *change.Schema `json:"schema,omitempty"`
	Layout *change.Layout `json:"layout,omitempty"`
	Stale  bool           `json:"stale,omitempty"`

	// Copy is what readers see. Shadow is filled beside it, to replace it.
	Copy   *change.Copy `json:"copy,omitempty"`
	Shadow *change.Copy `json:"shadow,omitempty"`
	// HasRowsMissingAtSource means that Copy holds rows which the filter kept from being
	// removed, so it is set aside and not dropped when it is replaced.
	HasRowsMissingAtSource bool `json:"precious,omitempty"`
	// HasHistory means the same of rows that the transforms keep, which no DROP removes either.
	HasHistory bool `json:"trail,omitempty"`
	// StaleBelow, unless 0, is the version below which Copy's rows are deleted when the backfill ends.
	StaleBelow uint64 `json:"sweep_below,omitempty"`
	// Target is where the job's options last put a table of this name.
	Target change.TableName `json:"target,omitzero"`

	// Progress is stored apart, as it changes far more often.
	Progress Progress `json:"-"`

	// queued means that it is in Registry.unsettled.
	queued bool
}

// Followed reports whether changes to the table's rows go to the sink.
func (t *Table) Followed() bool { return t.State == Backfilling || t.State == Live }

// ReadsWhole reports whether the table is being copied in one piece, which can't be resumed.
func (t *Table) ReadsWhole() bool {
	return t.State == Backfilling && (t.Layout.Keyless() || t.Progress.Whole)
}

// Destination is the copy that a followed table's rows go to.
func (t *Table) Destination() *change.Copy {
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
	// Chunk bounds go into the checkpoint, so they are made only of columns that the sink may see.
	copied := *t.Schema
	copied.Indexes = slices.DeleteFunc(slices.Clone(copied.Indexes), func(index change.Index) bool {
		return slices.ContainsFunc(index.Parts, func(p change.IndexPart) bool { return !t.Layout.Holds(p.ColumnID) })
	})
	if source.Order = copied.UniqueKey(); source.Order == nil {
		source.Order = declared
	}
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

// A LayoutRules decides layouts.
type LayoutRules interface {
	Fit(table change.TableName, schema *change.Schema, previous *change.Layout) (*change.Layout, error)
	Follow(layout *change.Layout, before *change.Schema, c *change.SchemaChange) (next *change.Layout, recopy string, err error)
	Outdated(table change.TableName, schema *change.Schema, layout *change.Layout) string
}

// A Sink answers the registry's questions, as change.Sink does.
type Sink interface {
	Target(source change.TableName) change.TableName
	Fold(name change.TableName) change.TableName
	CanAlter(before, after *change.Layout) bool
	Inspect(name change.TableName, layout *change.Layout) (change.ExistingTable, error)
}

// Rules are a job's options, as far as they concern the registry.
type Rules struct {
	Selects func(change.TableName) bool
	Others  Others
	Allows  func(change.Clause) bool
	// FollowCreated takes in tables that are created while the job runs.
	FollowCreated bool
	// Park sets a failing table aside where it would otherwise stop the job.
	Park bool
	// Changelog means that the sink is a change.Changelog, where a copy can neither move nor have a shadow.
	Changelog bool
	// CannotChunk, if set, tells which tables with a key must be read whole.
	CannotChunk func(*change.Table) bool
	// Lineage is transform.Chain.Lineage. It is nil if the job's transforms leave nothing out.
	Lineage func(name change.TableName, origins []change.TableName) []change.TableName
	// Exclusions is transform.Chain.Exclusions, and is set if Lineage is.
	Exclusions func(name change.TableName, lineage []change.TableName) []string
	// RunningWriter, if set, names another job that writes to a table with this stamp, if that job runs.
	RunningWriter func(name change.TableName, stamp string) (string, error)
	// Vet, if set, may refuse a table that is new to the job.
	Vet         func(change.TableName) error
	SaveModes   SaveModes
	Framer      Framer
	LayoutRules LayoutRules
	Sink        Sink
	Log         *slog.Logger
}

// Others are the job's other shards. Either function may be nil if there are none.
type Others struct {
	Select func(change.TableName) bool
	// Stamped reports whether a stamp is one of theirs.
	Stamped func(stamp string) bool
}

func (o Others) selects(name change.TableName) bool { return o.Select != nil && o.Select(name) }

// A Ledger is the part of the registry that belongs to no one table.
type Ledger struct {
	// Instance tells this job's tables from those of any other, even of the same name.
	Instance string `json:"instance"`
	// LastID numbers tables, copies and steps.
	LastID uint64 `json:"last_id"`
	// Steps are yet to be applied, in order. No row may be written before they are.
	Steps      []Step     `json:"steps,omitempty"`
	Ancestries []Ancestry `json:"descents,omitempty"`
	// Aliases holds, for each name that a transform excludes, the other names that such a column has had in any table. All are in lower case.
	Aliases map[string][]string `json:"aliases,omitempty"`
}

// A Step is a change to the sink on behalf of a table.
type Step struct {
	change.Step
	TableID uint64 `json:"table_id"`
}

// A Registry holds a job's tables. After an error it must be loaded afresh.
type Registry struct {
	Ledger
	// Sequence is the job's sequence at the last boundary, which new steps take as their floor.
	Sequence uint64

	rules  Rules
	byName map[change.TableName]*Table
	// foreign holds the tables of other shards that AddModel was given.
	foreign []*Table
	// owners holds, by folded name, the table whose copy last took each name in the sink.
	owners map[change.TableName]*Table
	// unsettled holds the pending and backfilling tables, and if untidy some that were.
	unsettled []*Table
	untidy    bool
	outdated  map[*Table]bool
	// disturbed and unsaved hold the tables changed since they were last taken.
	disturbed, unsaved map[*Table]bool
	progressed         map[*Table]bool
	strangers          []change.TableName
}

// New returns a registry that holds these tables.
func New(rules Rules, ledger Ledger, tables []*Table) *Registry {
	r := &Registry{Ledger: ledger, rules: rules, byName: map[change.TableName]*Table{},
		disturbed: map[*Table]bool{}, unsaved: map[*Table]bool{}, progressed: map[*Table]bool{},
		owners: map[change.TableName]*Table{}, outdated: map[*Table]bool{}}
	for _, t := range tables {
		r.byName[t.Name], r.disturbed[t], r.outdated[t], t.queued = t, true, true, true
		if r.own(t); t.Warning != "" { // it may have come from the head, which no longer holds it
			r.unsaved[t] = true
		}
	}
	r.unsettled, r.untidy = r.All(), true
	return r
}

// Lookup returns the entry for a name, or nil.
func (r *Registry) Lookup(name change.TableName) *Table { return r.byName[name] }

// Len is the number of entries.
func (r *Registry) Len() int { return len(r.byName) }

// Holds reports whether t is still an entry.
func (r *Registry) Holds(t *Table) bool { return r.byName[t.Name] == t }

// All returns the entries in the order of their names.
func (r *Registry) All() []*Table { return sorted(maps.Values(r.byName)) }

// Unsettled returns the tables that are pending or backfilling. The slice is good until the next change.
func (r *Registry) Unsettled() []*Table {
	if r.untidy {
		r.untidy, r.unsettled = false, slices.DeleteFunc(r.unsettled, func(t *Table) bool {
			t.queued = t.State == Pending || t.State == Backfilling
			return !t.queued
		})
	}
	return r.unsettled
}

// present returns the entry for a name unless it is absent.
func (r *Registry) present(name change.TableName) *Table {
	if t := r.byName[name]; t != nil && t.State != Absent {
		return t
	}
	return nil
}

// Schema implements change.Catalog.
func (r *Registry) Schema(name change.TableName) (schema *change.Schema, followed bool) {
	t := r.present(name)
	if t != nil && !t.Stale {
		schema = t.Schema
	}
	return schema, t != nil
}

// Tables implements change.Catalog.
func (r *Registry) Tables(database string) (names []change.TableName) {
	for _, t := range r.All() {
		if t.Name.Database == database && t.State != Absent {
			names = append(names, t.Name)
		}
	}
	return names
}

// TakeDisturbed returns the tables whose name, state, schema or copies have
// changed since the last call. What is being read for them is void.
func (r *Registry) TakeDisturbed() []*Table { return take(&r.disturbed) }

// TakeUnsaved returns the tables, and the tables whose progress, the next checkpoint must store.
func (r *Registry) TakeUnsaved() (tables, progress []*Table) {
	return take(&r.unsaved), take(&r.progressed)
}

// Unsaved reports whether anything awaits the next checkpoint.
func (r *Registry) Unsaved() bool { return len(r.unsaved)+len(r.progressed) > 0 }

// TakeStrangers returns the selected names at which a table has turned up without being taken in.
func (r *Registry) TakeStrangers() (names []change.TableName) {
	names, r.strangers = r.strangers, nil
	return names
}

// take empties a set. It makes a new one, as a map that once was large stays slow to go through.
func take(set *map[*Table]bool) []*Table {
	if len(*set) == 0 {
		return nil
	}
	tables := sorted(maps.Keys(*set))
	*set = map[*Table]bool{}
	return tables
}

func sorted(tables iter.Seq[*Table]) []*Table {
	return slices.SortedFunc(tables, func(a, b *Table) int { return a.Name.Compare(b.Name) })
}

func (r *Registry) touch(t *Table) { r.disturbed[t], r.unsaved[t] = true, true }

func (r *Registry) setState(t *Table, state State, reason string) {
	if state != Pending && state != Backfilling {
		r.untidy = true
	} else if !t.queued {
		r.unsettled, t.queued = append(r.unsettled, t), true
	}
	if state == Pending || state == Absent {
		t.Warning, t.Outdated = "", ""
	}
	if t.State == Backfilling || state == Backfilling {
		t.Progress, r.progressed[t] = Progress{}, true
	}
	t.State, t.Reason = state, reason
	r.touch(t)
}

func (r *Registry) nextID() uint64 {
	r.LastID++
	return r.LastID
}

func (r *Registry) plan(t *Table, action change.Action, subject, other *change.Copy) {
	r.Steps = append(r.Steps, Step{TableID: t.ID,
		Step: change.Step{ID: r.nextID(), Action: action, Copy: *subject, Other: other, Floor: r.Sequence}})
}

// Locate gives the planned steps that have no origin this one, which may be nil.
func (r *Registry) Locate(origin *change.Origin) {
	for i := range r.Steps {
		if r.rules.Changelog && origin != nil && r.Steps[i].Origin == nil {
			r.Steps[i].Origin = new(*origin)
		}
	}
}

// planPast plans a step of a statement, whose floor is above every earlier row.
// The last chunk before the statement may bear Sequence itself.
func (r *Registry) planPast(t *Table, action change.Action, subject, other *change.Copy) {
	r.plan(t, action, subject, other)
	r.Steps[len(r.Steps)-1].Floor++
}

// A TableError is a fault of one table, which on-table-error = park would have set aside.
type TableError struct {
	Table change.TableName
	Err   error
}

func (e *TableError) Error() string { return fmt.Sprintf("table %s: %v", e.Table, e.Err) }
func (e *TableError) Unwrap() error { return e.Err }

// Fail parks a table if the rules say so, and otherwise returns the error that stops the job.
func (r *Registry) Fail(t *Table, err error) error {
	if change.IsTransient(err) {
		return err
	}
	if !r.rules.Park {
		return &TableError{Table: t.Name, Err: err}
	}
	r.Park(t, err.Error())
	return nil
}

// Park leaves a table alone until a resync.
func (r *Registry) Park(t *Table, reason string) {
	r.setState(t, Parked, reason)
	r.rules.Log.Error("table is parked, and its copy is not kept current until tailrace resync", "table", t.Name.String(), "reason", reason)
}
