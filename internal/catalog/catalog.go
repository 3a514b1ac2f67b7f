// Package catalog holds a job's source tables, the targets that they feed, and how far each is
// copied. It plans the steps that bring the sink in line. It does no I/O: what it must know of
// the sink it returns as a Question.
//
// Invariant: there is one way into the copy, admission. It fills an empty table
// or a fresh shadow, and is checkpointed before its first row. So whatever can't
// be followed exactly has one cure, admitting the table again, during which
// readers keep the old copy.
package catalog

import (
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A Ledger is the lasting part of a catalog that belongs to no one table.
type Ledger struct {
	Instance change.Instance
	// Inherited holds the instances of the job's earlier shards, whose copies are now this shard's or another's.
	Inherited []change.Instance
	// LastID numbers tables, copies and steps.
	LastID     uint64
	Steps      []Step
	Ancestries []Ancestry
	// Aliases holds, for each name that a transform excludes, the other names that such a column has had in any table. All are in lower case.
	Aliases map[string][]string
}

// Made reports whether a copy is the job's own.
func (l *Ledger) Made(id change.CopyID) bool {
	return id.Instance == l.Instance || slices.Contains(l.Inherited, id.Instance)
}

// A Catalog takes a job's tables from state to state. After an error it must be loaded afresh.
type Catalog struct {
	Tables  *Tables
	Steps   *Steps
	Lineage *Lineage

	options          Options
	instance         change.Instance
	inherited        []change.Instance
	undecided, added []*decision
	unfollowed       []change.TableName
}

// New returns a catalog that holds these tables. Its steps take their floors from sequence.
func New(options Options, sequence *change.Sequence, ledger Ledger, tables []*Table) *Catalog {
	c := &Catalog{options: options, instance: ledger.Instance, inherited: ledger.Inherited, Tables: newTables(tables, options.Sink.Fold),
		Steps: &Steps{pending: ledger.Steps, sequence: sequence, lastID: ledger.LastID}}
	c.Lineage = &Lineage{options: &c.options, tables: c.Tables, ancestries: ledger.Ancestries, aliases: ledger.Aliases}
	return c
}

// Ledger returns what the next checkpoint must store besides the tables.
func (c *Catalog) Ledger() Ledger {
	return Ledger{Instance: c.instance, Inherited: c.inherited, LastID: c.Steps.lastID, Steps: c.Steps.pending, Ancestries: c.Lineage.ancestries, Aliases: c.Lineage.aliases}
}

// TakeUnfollowed returns the selected names at which a table has turned up without being taken in.
func (c *Catalog) TakeUnfollowed() (names []change.TableName) {
	names, c.unfollowed = c.unfollowed, nil
	return names
}

func (c *Catalog) addName(name change.TableName) *Table {
	t := &Table{ID: c.Steps.nextID(), Name: name, State: Absent}
	c.Tables.byName[name] = t
	return t
}

// Want starts the admission of a table, unless it is already present.
func (c *Catalog) Want(name change.TableName, reason string) *Table {
	t := c.Tables.Lookup(name)
	if t == nil {
		t = c.addName(name)
	}
	if t.State == Absent {
		t.Stale = true
		c.Tables.setState(t, Pending, reason)
	}
	return t
}

// List is Want for a table that the job has at its start. A late one was not there, or not selected, at the first.
func (c *Catalog) List(name change.TableName, late bool) *Table {
	t := c.Want(name, "it is new to the job")
	t.ListedLate = t.ListedLate || late
	if !t.Listed {
		t.Listed, c.Tables.unsaved[t] = true, true
	}
	return t
}

// Await lists a name whose table the stream has yet to create.
func (c *Catalog) Await(name change.TableName) {
	c.Tables.setState(c.List(name, false), Absent, "it is created later in the log")
}

// Readmit has a table copied again. A parked one stays parked.
func (c *Catalog) Readmit(t *Table, reason string) {
	if t.Followed() {
		c.Tables.setState(t, Pending, reason)
	}
	c.Tables.revise(t)
}

// Resync is Readmit for a parked table too.
func (c *Catalog) Resync(t *Table, reason string) {
	if t.State != Absent {
		c.Tables.setState(t, Pending, reason)
	}
}

// Distrust has a table copied again because its tracked schema is wrong.
func (c *Catalog) Distrust(t *Table, reason string) {
	t.Stale = true
	c.Readmit(t, reason)
}

// StoreAsText has a table copied again with one key field as text.
func (c *Catalog) StoreAsText(t *Table, fieldID int) {
	layout := t.Layout.Plain().Clone()
	if f := layout.Field(fieldID); f != nil {
		f.AsText, t.Layout = change.TextForKey, layout
		c.Readmit(t, "its key column "+f.Name+" holds a value that the sink's type would merge with others, so it is now stored as text")
	}
}

// StoreVerbatim has a table copied again with one column as the source's text. It reports whether that is news.
func (c *Catalog) StoreVerbatim(t *Table, columnID int, reason string) bool {
	at := t.Schema.Position(columnID)
	if at < 0 || t.Schema.Columns[at].Type.IsVerbatim() {
		return false
	}
	t.Schema = t.Schema.Clone()
	t.Schema.Columns[at].Type = t.Schema.Columns[at].Type.AsVerbatim()
	c.Distrust(t, reason)
	return true
}

// Forget gives up a name, as when its table is gone. A copy that it still has is kept.
func (c *Catalog) Forget(t *Table, reason string) {
	c.Steps.dropShadow(t)
	c.Tables.setState(t, Absent, reason)
	if t.Copy.Stamped() {
		c.options.Log.Warn("table is no longer followed, and its copy stays as it is", "table", t.Name.String(), "reason", reason)
		return
	}
	t.Copy, t.Schema, t.Layout, t.HasRowsMissingAtSource = nil, nil, nil, false
	if !t.Listed && c.Tables.Holds(t) {
		c.Tables.remove(t)
	}
}

// A TableError is a fault of one table, which on-table-error = park would have set aside.
type TableError struct {
	Table change.TableName
	Err   error
}

func (e *TableError) Error() string { return fmt.Sprintf("table %s: %v", e.Table, e.Err) }
func (e *TableError) Unwrap() error { return e.Err }

// Fail parks a table if the options say so, and otherwise returns the error that stops the job.
func (c *Catalog) Fail(t *Table, err error) error {
	if change.IsTransient(err) {
		return err
	}
	if !c.options.Park {
		return &TableError{Table: t.Name, Err: err}
	}
	c.Park(t, err.Error())
	return nil
}

// Park leaves a table alone until a resync.
func (c *Catalog) Park(t *Table, reason string) {
	c.Tables.setState(t, Parked, reason)
	c.options.Log.Error("table is parked, and its copy is not kept current until tailrace resync", "table", t.Name.String(), "reason", reason)
}
