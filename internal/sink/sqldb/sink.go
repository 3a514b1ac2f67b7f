// Package sqldb writes copies to ordinary tables of a SQL database.
//
// Invariant: rows and their checkpoint commit in one transaction, so a reader
// sees only whole source transactions and a crash repeats nothing. Only a write that
// the engine marks Ahead may commit sooner, in further sessions (crew.go).
package sqldb

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// A dialect is one database's way of doing what the Sink needs.
type dialect interface {
	sink.Tables
	SetAside(ctx context.Context, c *change.Copy, to change.TableName) error
	Run(ctx context.Context, c *change.Copy, statement string) error
	readback
	views
	Identity() string
	Server() string
	Target(source change.TableName) change.TableName
	Fold(name change.TableName) change.TableName
	ColumnName(name string) string
	Refusal(layout *change.Layout) error
	// indexesKey reports whether a table that the sink makes has a primary key. Any other with a key has an index that is not unique.
	indexesKey(layout *change.Layout) bool
	Stamps(ctx context.Context, databases []string) (map[change.TableName]change.CopyID, error)
	// homes lists the databases that have a table of checkpoints.
	homes(ctx context.Context) ([][]string, error)

	quoteTable(name change.TableName) string
	// own names a bookkeeping table.
	own(table string) change.TableName
	// takeOver cuts off any earlier writer that it can, and creates the bookkeeping tables.
	takeOver(ctx context.Context, job string) error
	// opening starts a transaction in the session with a number, and lockRow is what makes a SELECT in it keep others out.
	opening(session int) string
	lockRow() string
	// putEntries adds or replaces rows of the checkpoint's table, given as tuples of job, entry and value.
	putEntries(table, tuples string) string
	// quoteText spells text as a literal.
	quoteText(text string) string
	// script runs statements in one round trip, and returns the rows of the last.
	script(ctx context.Context, statements ...string) ([][]string, error)
	// transactionalDDL reports whether a step can run within one transaction.
	transactionalDDL() bool
	// limitLockWaits returns what has DDL give up with errLockTimeout, and what undoes that. Either may be empty.
	limitLockWaits(patience time.Duration) (set, reset string)
	// fit is change.Adopter.Fit.
	fit(ctx context.Context, name change.TableName, plain *change.Layout, zone change.Zone) (change.FitResult, error)

	// insert adds rows. It fails with change.ErrTaken if a unique value is taken.
	insert(ctx context.Context, w change.Write, rows []int) error
	// deleteByKey removes the rows with these rows' keys.
	deleteByKey(ctx context.Context, w change.Write, rows []int) error
	// exactMatch returns the condition that a field of a keyless table holds a row's very value, and its arguments.
	exactMatch(f *change.Field, v *change.Vector, row int) (string, []any)
	// deleteEqual removes up to count rows equal to one of a keyless table, and returns how many.
	deleteEqual(ctx context.Context, w change.Write, row, count int) (int64, error)
}

// valueRules are what a dialect knows of the values that its database can't hold, and of its errors.
type valueRules interface {
	canAlter(before, after *change.Layout) bool
	lossyKey(layout *change.Layout, b *change.Batch) int
	stored(f *change.Field, value []byte) []byte
	// withSavepoint runs statements whose failure leaves the open transaction usable.
	withSavepoint(ctx context.Context, statements func() error) error
	// withSettings runs statements that read copies while no transaction is open.
	withSettings(ctx context.Context, statements func() error) error
}

// lenient is the valueRules of a database that holds every value, and whose transactions outlive an error.
type lenient struct{}

func (lenient) canAlter(_, _ *change.Layout) bool                              { return true }
func (lenient) lossyKey(*change.Layout, *change.Batch) int                     { return -1 }
func (lenient) stored(_ *change.Field, value []byte) []byte                    { return value }
func (lenient) withSavepoint(_ context.Context, statements func() error) error { return statements() }

func (lenient) withSettings(_ context.Context, statements func() error) error { return statements() }

// A Sink implements each part of a change.Sink.
type Sink struct {
	dialect
	values valueRules
	// clonesTypes means that a new copy takes its columns' types from the old one, and annotates that columns take defaults and comments.
	clonesTypes, annotates bool
	// holdsNaN means that its floats need not be finite.
	holdsNaN bool
	session  *session
	// replacer is set if the database can write over a row for less than a delete and an insert cost.
	replacer replacer
	// crew is nil for a database that takes one writer at a time. number is 0 for the writer's own session.
	crew   *crew
	number int
	// working is shared with the crew. database is the one that a MySQL sink's URL names.
	working  *working
	database string
	// collided holds the copies whose last insert found some of its keys taken.
	collided map[change.CopyID]bool
	// job is the checkpoint's key, which is jobPrefix and the job's name.
	job, jobPrefix string
	epoch          string
	// open is whether a transaction has begun.
	open bool
}

// writerEntry holds the epoch of the job's writer.
const writerEntry = "writer"

// parts returns the sink as the engine uses it. It tells log, which may be nil, of what it can't keep of the user's additions.
func (s *Sink) parts(log *slog.Logger, w change.Watch) *change.Sink {
	s.session.log, s.collided = log, map[change.CopyID]bool{}
	return &change.Sink{Identity: s.Identity(), Server: s.Server(), RowWriter: s, SinkTables: s, StateStore: s, Rules: s, Close: s.Close,
		Capabilities: change.Capabilities{Reader: s, Adopter: s, Merger: s, Defaults: s.annotates, Comments: s.annotates, Vault: vault{s}, Watch: w}}
}

// Close rolls back what is not committed.
func (s *Sink) Close() {
	s.crew.close()
	s.session.close()
}

// Load implements change.StateStore.
func (s *Sink) Load(ctx context.Context) (change.Entries, error) {
	entries, err := s.load(ctx)
	maps.DeleteFunc(entries, func(name string, _ []byte) bool { return isOwn(name) })
	return entries, err
}

// isOwn reports whether an entry is the sink's, and no part of the checkpoint.
func isOwn(entry string) bool {
	return entry == writerEntry || entry == waitEntry || strings.HasPrefix(entry, sessionPrefix) || strings.HasPrefix(entry, aheadPrefix)
}

func (s *Sink) load(ctx context.Context) (change.Entries, error) {
	rows, err := s.readOwn(ctx, sink.CheckpointTable, "entry, value")
	if err != nil {
		return nil, fmt.Errorf("read the checkpoint: %w", err)
	}
	entries := change.Entries{}
	for _, row := range rows {
		entries[row[0]] = []byte(row[1])
	}
	return entries, nil
}

// readOwn returns the job's rows of a bookkeeping table, which need not exist.
func (s *Sink) readOwn(ctx context.Context, table, columns string) ([][]string, error) {
	if _, exists, err := s.Stamp(ctx, s.own(table)); !exists {
		return nil, err
	}
	return s.session.query(ctx, "SELECT "+columns+" FROM "+s.quoteTable(s.own(table))+" WHERE job = ? ORDER BY 1", s.job)
}

// Claim implements change.StateStore.
func (s *Sink) Claim(ctx context.Context) (change.Entries, error) {
	if err := s.takeOver(ctx, s.job); err != nil {
		return nil, err
	}
	if err := s.endEarlierCrew(ctx); err != nil {
		return nil, err
	}
	previous, err := s.beginAsWriter(ctx)
	if err != nil {
		return nil, err
	}
	claimed, err := s.inheritFromCrew(ctx)
	if err != nil {
		return nil, err
	}
	entries, err := s.Load(ctx)
	if err != nil {
		return nil, err
	}
	number, _ := strconv.ParseUint(previous, 10, 64) // there is none at first
	s.epoch = strconv.FormatUint(number+1, 10)
	claimed[writerEntry] = []byte(s.epoch)
	return entries, s.commit(ctx, claimed)
}

// beginAsWriter starts a transaction that no other writer can overlap, and returns the stored epoch.
func (s *Sink) beginAsWriter(ctx context.Context) (epoch string, err error) {
	s.open = true
	rows, err := s.script(ctx, s.opening(s.number), "SELECT value"+s.ownEntries()+" = "+s.quoteText(epochEntry(s.number))+s.lockRow())
	if len(rows) > 0 {
		epoch = rows[0][0]
	}
	return epoch, err
}

// ownEntries selects the job's rows of the checkpoint's table, up to a condition on their names.
func (s *Sink) ownEntries() string {
	return " FROM " + s.quoteTable(s.own(sink.CheckpointTable)) + " WHERE job = " + s.quoteText(s.job) + " AND entry"
}

func (s *Sink) ensureOpen(ctx context.Context) error {
	if s.open {
		return nil
	}
	epoch, err := s.beginAsWriter(ctx)
	if err == nil && epoch != s.epoch {
		_ = s.end(ctx, "ROLLBACK") // closing the connection would do the same
		return change.ErrDeposed
	}
	return err
}

func (s *Sink) end(ctx context.Context, statement string) error {
	s.open = false
	return s.session.exec(ctx, statement)
}

// Commit implements change.RowWriter.
func (s *Sink) Commit(ctx context.Context, changed change.Entries) error {
	err := s.commit(ctx, changed)
	if err == nil {
		s.crew.noteCommit()
	}
	return err
}

// commit ends a transaction with some entries, in one round trip unless they are large.
func (s *Sink) commit(ctx context.Context, changed change.Entries) error {
	const scriptBytes = 256 << 10
	var statements []string
	err, size := s.ensureOpen(ctx), 0
	for name, value := range changed {
		if size+len(value) > scriptBytes && statements != nil && err == nil {
			_, err = s.script(ctx, statements...)
			statements, size = nil, 0
		}
		statement := "DELETE" + s.ownEntries() + " = " + s.quoteText(name)
		if value != nil {
			statement = s.putEntries(s.quoteTable(s.own(sink.CheckpointTable)), "("+list([]string{s.job, name, string(value)}, ", ", s.quoteText)+")")
		}
		statements, size = append(statements, statement), size+len(statement)
	}
	if err == nil {
		s.open = false
		_, err = s.script(ctx, append(statements, "COMMIT")...)
	}
	if err != nil {
		return fmt.Errorf("write the checkpoint: %w", err)
	}
	return nil
}

func replaceEntries(table, tuples string) string {
	return "REPLACE INTO " + table + " (job, entry, value) VALUES " + tuples
}

func (d *mysqlDialect) putEntries(table, tuples string) string  { return replaceEntries(table, tuples) }
func (d *sqliteDialect) putEntries(table, tuples string) string { return replaceEntries(table, tuples) }

// Apply implements change.SinkTables.
func (s *Sink) Apply(ctx context.Context, step *change.Step) error {
	return s.changing(ctx, step.Copy.Name, func() error {
		if step.View != nil {
			return s.applyUnderView(ctx, step)
		}
		return sink.Apply(ctx, s, s, step)
	})
}

// changing runs DDL on a table as the job's writer. It may run it again, unless that would give up rows that have been written.
func (s *Sink) changing(ctx context.Context, table change.TableName, statements func() error) error {
	defer s.workOn(table)()
	if s.open {
		return s.asWriter(ctx, statements)
	}
	return politely(ctx, func(patience time.Duration) error {
		set, reset := s.limitLockWaits(patience)
		return s.asWriter(ctx, func() (err error) {
			if set != "" {
				err = s.session.exec(ctx, set)
			}
			if err == nil {
				err = statements()
			}
			if reset != "" {
				err = cmp.Or(err, s.session.exec(ctx, reset))
			}
			return err
		})
	})
}

func (s *Sink) workOn(table change.TableName) (done func()) {
	s.working.Store(&table)
	return func() { s.working.CompareAndSwap(&table, nil) }
}

func (s *Sink) asWriter(ctx context.Context, statements func() error) error {
	if !s.transactionalDDL() { // then takeOver has cut off every earlier writer
		return statements()
	}
	if err := s.ensureOpen(ctx); err != nil {
		return err
	}
	if err := statements(); err != nil {
		_ = s.end(ctx, "ROLLBACK") // it fails only where the error has rolled back already
		return err
	}
	return s.end(ctx, "COMMIT")
}

// Inspect implements change.SinkTables.
func (s *Sink) Inspect(ctx context.Context, name change.TableName, layout *change.Layout) (o change.ExistingTable, err error) {
	defer s.workOn(name)()
	err = s.sparingTransaction(ctx, func() error {
		o, err = s.inspect(ctx, name, layout)
		return err
	})
	return o, err
}

// sparingTransaction runs statements whose failure may only park one table, so that the others' rows must still commit.
func (s *Sink) sparingTransaction(ctx context.Context, statements func() error) error {
	if !s.open {
		return s.values.withSettings(ctx, statements)
	}
	return s.values.withSavepoint(ctx, statements)
}

func (s *Sink) inspect(ctx context.Context, name change.TableName, layout *change.Layout) (o change.ExistingTable, err error) {
	stamp, exists, err := s.Stamp(ctx, name)
	if !exists {
		return o, err
	}
	rows, err := s.session.query(ctx, "SELECT 1 FROM "+s.quoteTable(name)+" LIMIT 1")
	o = change.ExistingTable{Exists: true, HasRows: len(rows) > 0, Stamp: stamp.CopyID}
	if err == nil && layout != nil {
		var fit change.FitResult
		fit, err = s.fit(ctx, name, layout, change.Zone{})
		o.Mismatch = cmp.Or(fit.Mismatch, s.retyped(layout, fit.Layout))
	}
	return o, err
}

// retyped names a column whose type is not the one that the sink gave it. Labels are left out, which a catalog may misspell.
func (s *Sink) retyped(own, found *change.Layout) string {
	if !s.clonesTypes || found == nil {
		return ""
	}
	for i, f := range found.Fields {
		if !f.UserType.Mirrors && own.Fields[i].Type.Labels == nil || own.Fields[i].Nullable && !f.Nullable {
			return "its column " + f.Name + " was redefined as " + f.UserType.Type
		}
	}
	return ""
}

// HighestVersion implements change.RowWriter.
func (s *Sink) HighestVersion(_ context.Context, c *change.Copy) (uint64, error) {
	if s.crew == nil {
		return 0, nil
	}
	return s.crew.ahead[c.ID.String()], nil
}

// CanAlter implements change.Rules.
func (s *Sink) CanAlter(before, after *change.Layout) bool {
	return s.values.canAlter(before, after) && (before.Custom != nil || s.indexesKey(before) == s.indexesKey(after))
}

// LossyKey implements change.Rules.
func (s *Sink) LossyKey(layout *change.Layout, b *change.Batch) int {
	return s.values.lossyKey(layout, b)
}
