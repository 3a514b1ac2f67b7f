package judge

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A Changelog is a copy that is replayed from Debezium's events. Unless Upserts is
// set, it must be valid: a row is introduced once before any change to it, and each
// before equals the last after.
type Changelog struct {
	Log     Log
	Upserts bool
	// Upserted is Upserts for some tables. A changelog is not valid between a cascade and the truncation that follows it.
	Upserted []string
}

// A Log is a Files or a Kafka.
type Log interface {
	// Lanes returns the events in sequences that hold all of a row's events in order, among its table's schema changes.
	Lanes(ctx context.Context) ([][]Event, error)
}

// A Row holds values as they are spelt.
type Row map[string]json.RawMessage

// An Event is a change to a row, a truncation or, without an Op, a schema change.
type Event struct {
	Before, After Row
	Op            string
	// Member is whose rows an event with the Op x removes from a merged table.
	Member string
	// Source has a Schema if it is PostgreSQL, which may log only the key of a row as it was.
	Source       struct{ DB, Schema, Table string }
	DDL          string
	TableChanges []struct {
		Type  string
		Table struct {
			PrimaryKeyColumnNames []string
			Columns               []struct {
				Name, PreviousName string
				InitialValue       json.RawMessage
			}
		}
	}
}

// ParseEvent reads a value, with or without its schema.
func ParseEvent(value []byte) (e Event, err error) {
	if bytes.HasPrefix(value, []byte(`{"schema":`)) {
		var wrapped struct{ Payload Event }
		err = json.Unmarshal(value, &wrapped)
		e = wrapped.Payload
	} else {
		err = json.Unmarshal(value, &e)
	}
	if err != nil {
		return e, fmt.Errorf("%.200q is no event: %w", value, err)
	}
	return e, nil
}

// A replayed table holds its rows by their identity, which several share if it has no key.
type replayed struct {
	columns, key []string
	rows         map[string][]Row
}

func (t *replayed) identity(row Row) string {
	names := t.key
	if len(names) == 0 {
		names = t.columns
	}
	var id strings.Builder
	for _, name := range names {
		id.Write(row[name])
		id.WriteByte(0)
	}
	return id.String()
}

// isOnlyKey reports whether all of a row's other values are blank.
func (t *replayed) isOnlyKey(row Row) bool {
	blanks := []string{"null", "0", "0.0", "false", `""`, `"null"`, `"AA=="`, "[]", `"1970-01-01T00:00:00.000000Z"`, `{"scale":0,"value":"AA=="}`}
	for name, spelt := range row {
		if !slices.Contains(t.key, name) && !slices.Contains(blanks, string(spelt)) {
			return false
		}
	}
	return len(t.key) > 0
}

// A replay is the tables after some events, by name.
type replay map[string]*replayed

func (c Changelog) open(ctx context.Context) (reader, error) { return c.replay(ctx) }

// Rows returns what a replay leaves in a table.
func (c Changelog) Rows(ctx context.Context, table string) ([]Row, error) {
	replays, err := c.replay(ctx)
	return replays.rows(table), err
}

func (c Changelog) replay(ctx context.Context) (changelogReader, error) {
	lanes, err := c.Log.Lanes(ctx)
	var replays changelogReader
	for _, lane := range lanes {
		r, doomed := replay{}, beforeDrops(lane)
		for i, e := range lane {
			if err := r.apply(&e, !c.Upserts && !slices.Contains(c.Upserted, e.Source.Table) && !doomed[i]); err != nil {
				return nil, fmt.Errorf("the changelog of %s is invalid at event %d, %s of %.300s to %.300s: %w", e.Source.Table, i, e.Op, e.Before, e.After, err)
			}
		}
		replays = append(replays, r)
	}
	return replays, err
}

// beforeDrops marks the changes that lie between a PostgreSQL table's last definition and its drop.
// The drop hides any DDL among them from a job that is behind.
func beforeDrops(lane []Event) []bool {
	marks, dropped := make([]bool, len(lane)), map[string]bool{}
	for i, e := range slices.Backward(lane) {
		if e.Op == "" {
			dropped[e.Source.Table] = e.TableChanges[0].Type == "DROP"
		}
		marks[i] = (e.Op == "u" || e.Op == "d") && e.Source.Schema != "" && dropped[e.Source.Table]
	}
	return marks
}

func (r replay) apply(e *Event, strict bool) error {
	t := r[e.Source.Table]
	switch {
	case e.Op == "":
		return r.redefine(e, strict)
	case t == nil && e.Op == "t":
		return nil
	case t == nil:
		return errors.New("no event has created the table")
	case e.Op == "t":
		clear(t.rows)
		return nil
	case e.Op == "u" && e.Before == nil && e.Source.Schema != "" && len(t.key) > 0:
		if strict && t.rows[t.identity(e.After)] == nil {
			return errors.New("the row was never introduced")
		}
		delete(t.rows, t.identity(e.After))
	case !strings.Contains("r c u d", e.Op) || (e.Before != nil) != (e.Op == "u" || e.Op == "d") || (e.After != nil) != (e.Op != "d"):
		return errors.New("its images don't suit its operation")
	}
	if e.Before != nil {
		id := t.identity(e.Before)
		rows := t.rows[id]
		switch {
		case strict && len(rows) == 0:
			return errors.New("the row was never introduced")
		case strict && (e.Op != "d" || e.Source.Schema == "" || !t.isOnlyKey(e.Before)) && !maps.EqualFunc(rows[0], e.Before, func(a, b json.RawMessage) bool { return bytes.Equal(a, b) }):
			return fmt.Errorf("the row was last %.300s", rows[0])
		case len(rows) <= 1:
			delete(t.rows, id)
		default:
			t.rows[id] = rows[1:]
		}
	}
	if e.After == nil {
		return nil
	}
	id := t.identity(e.After)
	if len(e.After) != len(t.columns) {
		return fmt.Errorf("the table has the columns %q", t.columns)
	} else if len(t.key) > 0 && strict && t.rows[id] != nil {
		return errors.New("the row is introduced twice")
	} else if len(t.key) > 0 {
		delete(t.rows, id)
	}
	t.rows[id] = append(t.rows[id], e.After)
	return nil
}

func (r replay) redefine(e *Event, strict bool) error {
	name, change := e.Source.Table, e.TableChanges[0]
	old, next := r[name], &replayed{key: change.Table.PrimaryKeyColumnNames, rows: map[string][]Row{}}
	if strict && (change.Type == "CREATE" && old != nil && len(old.rows) > 0 || change.Type != "CREATE" && old == nil) {
		return fmt.Errorf("%s doesn't suit the table", e.DDL)
	}
	if delete(r, name); change.Type == "DROP" {
		if old != nil && len(old.rows) > 0 {
			return errors.New("the table is dropped without a truncate event")
		}
		return nil
	}
	for _, c := range change.Table.Columns {
		next.columns = append(next.columns, c.Name)
	}
	if r[name] = next; change.Type == "CREATE" {
		return nil
	}
	for _, rows := range old.rows {
		for _, row := range rows {
			carried := Row{}
			for _, c := range change.Table.Columns {
				if carried[c.Name] = c.InitialValue; c.InitialValue == nil {
					carried[c.Name] = row[cmp.Or(c.PreviousName, c.Name)]
				}
			}
			next.rows[next.identity(carried)] = append(next.rows[next.identity(carried)], carried)
		}
	}
	return nil
}

// A changelogReader holds a replay of each lane.
type changelogReader []replay

func (changelogReader) close()                {}
func (changelogReader) types(column) []string { return nil }

func (c changelogReader) tables(context.Context) (names []string, _ error) {
	for _, r := range c {
		names = slices.AppendSeq(names, maps.Keys(r))
	}
	return names, nil
}

func (c changelogReader) columns(_ context.Context, source table) (stored []storedColumn, _ Differences, _ error) {
	r := c[slices.IndexFunc(c, func(r replay) bool { return r[source.name] != nil })]
	for _, name := range r[source.name].columns {
		stored = append(stored, storedColumn{name: name})
	}
	// A date is a number, unless it is kept as text.
	for _, row := range c.rows(source.name) {
		for i := range stored {
			if bytes.HasPrefix(row[stored[i].name], []byte(`"`)) {
				stored[i].declared = spelledAsText
			}
		}
	}
	return stored, nil, nil
}

func (c changelogReader) rows(table string) (all []Row) {
	for _, r := range c {
		if t := r[table]; t != nil {
			for _, rows := range t.rows {
				all = append(all, rows...)
			}
		}
	}
	return all
}

func (c changelogReader) scan(_ context.Context, table string, pairs []pair, emit func([]cell)) error {
	cells := make([]cell, len(pairs))
	for _, row := range c.rows(table) {
		for i, p := range pairs {
			cells[i] = debeziumCell(p, row[p.name])
		}
		emit(cells)
	}
	return nil
}
