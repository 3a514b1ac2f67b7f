package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A redefinition takes a table from its tracked schema towards today's catalog.
type redefinition struct {
	tracked *change.Schema
	was     state
	catalog *catalog
	today   *table
	now     *definition
	change  change.SchemaChange
}

func newRedefinition(name change.TableName, tracked *change.Schema, was state, cat *catalog) *redefinition {
	today := cat.tables[was.OID]
	return &redefinition{tracked: tracked, was: was, catalog: cat, today: today, now: cat.define(today, false),
		change: change.SchemaChange{From: name, To: name, Clauses: map[int]change.Clause{}, Initial: map[int]change.Literal{}}}
}

func (r *redefinition) recopy(reason string) { r.change.Recopy = cmp.Or(r.change.Recopy, reason) }

// rewritten reports whether any rows have got a new file. A new partition has had none.
func (r *redefinition) rewritten() bool {
	return slices.ContainsFunc(r.today.leaves, func(leaf *table) bool {
		was, known := r.was.Leaves[leaf.oid]
		return known && was.File != leaf.file
	})
}

// build gives the change a schema of these columns, which have their numbers for IDs.
func (r *redefinition) build(columns []change.Column, next state) {
	schema, c := r.now.schema.Clone(), &r.change
	schema.Columns, schema.LastColumnID, schema.Indexes, c.Schema = slices.Clone(columns), r.tracked.LastColumnID, nil, schema
	for i := range schema.Columns {
		column, is := &schema.Columns[i], &next.Columns[i]
		at := r.was.position(is.Number)
		if at < 0 {
			schema.LastColumnID++
			column.ID = schema.LastColumnID
			r.add(column, is.Number)
			continue
		}
		old, was := &r.tracked.Columns[at], &r.was.Columns[at]
		// SET NOT NULL changes no value, and a copy loses nothing by allowing NULL still.
		if column.ID, column.Nullable = old.ID, column.Nullable || old.Nullable; was.Type == is.Type && was.Modifier == is.Modifier {
			column.Type = old.Type // which may be text in the place of its own
		} else if !printsAlike(was.Base, is.Base) {
			r.recopy("its column " + column.Name + " has changed its type")
		}
		if column.Name != old.Name {
			c.Clauses[column.ID], c.Renamed = change.ChangeColumn, append(c.Renamed, change.Mapping{From: old.Name, To: column.Name})
		} else if column.Nullable != old.Nullable || !column.Type.Equal(&old.Type) {
			c.Clauses[column.ID] = change.ModifyColumn
		}
	}
	if key := (change.Index{Name: "key", Primary: true, Unique: true}); next.Key != nil {
		for _, number := range next.Key {
			column := &schema.Columns[next.position(number)]
			column.Nullable, key.Parts = false, append(key.Parts, change.IndexPart{ColumnID: column.ID})
		}
		schema.Indexes = []change.Index{key}
	}
	if schema.SourceData = next.encode(); !slices.Equal(next.Key, r.was.Key) {
		r.recopy("its key has changed")
	}
}

// add finds what the older rows hold in a new column. The server keeps that until they are rewritten.
func (r *redefinition) add(column *change.Column, number int) {
	name, known := r.today.attributes[number-1].name, !r.rewritten() && number > r.was.Last && !r.today.attributes[number-1].generated
	var missing [][]byte
	for _, leaf := range r.today.leaves {
		if _, isOld := r.was.Leaves[leaf.oid]; isOld {
			missing = append(missing, leaf.attributes[slices.IndexFunc(leaf.attributes, func(a attribute) bool { return a.name == name })].missing)
		}
	}
	missing = slices.CompactFunc(missing, func(a, b []byte) bool { return string(a) == string(b) && (a == nil) == (b == nil) })
	initial, fits := literalOf(column, append(missing, nil)[0])
	if !known || !fits || len(missing) > 1 {
		r.recopy("it has gained the column " + column.Name + ", and only its rows tell what they hold there")
		return
	}
	r.change.Initial[column.ID], column.Nullable = initial, column.Nullable || initial.Null
}

// mayBeTruncated is for toToday while the stream has yet to reach the catalog.
func mayBeTruncated(*table) bool { return true }

// toToday takes the table all the way. It is told whether a leaf's new file is that of a TRUNCATE.
func (r *redefinition) toToday(isTruncated func(leaf *table) bool) *change.SchemaChange {
	r.build(r.now.schema.Columns, r.now.state)
	altered := len(r.now.state.Columns) > 0 && r.now.state.Last != r.was.Last
	for _, was := range r.was.Columns {
		at := r.now.state.position(was.Number)
		if at < 0 { // it may have been rewritten before it was dropped, which whole old rows would show
			altered = altered || r.tracked.BeforeCure == ""
			continue
		}
		is := &r.now.state.Columns[at]
		altered = altered || is.ChangedBy != was.ChangedBy
		if spelling, _ := r.catalog.types.spelling(is.Type, was.LastLabel); spelling != was.Spelling && is.Type == was.Type {
			r.recopy("the type of its column " + r.now.schema.Columns[at].Name + " now spells its values otherwise")
		}
	}
	for _, id := range slices.Sorted(maps.Keys(r.was.Leaves)) {
		switch was, is := r.was.Leaves[id], r.now.state.Leaves[id]; {
		case is == leafState{}:
			r.recopy("it has lost a partition")
		case is.Published != was.Published:
			r.recopy("its publication has changed, so the stream may lack some of its rows")
		case is.File == was.File:
		case altered:
			r.recopy("it was rewritten with a change to its columns, which may have changed their values")
		case !strings.HasPrefix(is.Published, listedItself) && !isTruncated(r.catalog.tables[id]):
			r.recopy("it was rewritten, and may have been unlogged for a while")
		}
	}
	return &r.change
}

// checkNewLeaves has the table copied again for a new partition, unless the stream has had all of its rows.
func (r *redefinition) checkNewLeaves(ctx context.Context, s *Source) error {
	for _, leaf := range r.today.leaves {
		if _, known := r.was.Leaves[leaf.oid]; known || r.change.Recopy != "" {
			continue
		}
		empty, born := "pg_relation_size($1::oid) = 0", leaf.createdBy == leaf.attachedBy
		if born { // it may still have been filled before it was attached
			empty = fmt.Sprintf("NOT EXISTS (SELECT FROM %s WHERE tableoid = $1 AND xmin = '%d')", quoteTable(r.today.name), leaf.createdBy)
		}
		rows, err := s.pool.query(ctx, "SELECT WHERE "+empty, fmt.Sprint(leaf.oid))
		if change.IsTransient(err) && !errors.Is(err, change.ErrLocked) {
			return err
		} else if len(rows) == 0 || r.now.state.Leaves[leaf.oid].Published == "" || !leaf.logsKey(r.was.Key) {
			r.recopy("it has gained the partition " + leaf.name.String() + ", whose rows the stream may lack")
		}
	}
	return nil
}

// toRelation takes the table as far as the rows that follow a relation have got. It returns nil if that is where it is.
func (r *redefinition) toRelation(sent *relation) *change.SchemaChange {
	numbers := numbersOf(sent, r.tracked, &r.was, r.today)
	if numbers == nil || slices.ContainsFunc(r.was.Key, func(number int) bool { return !slices.Contains(numbers, number) }) ||
		!sent.logs(numbers, r.was.Key, r.tracked.BeforeCure == "") {
		if r.tracked.SourceData == r.now.schema.SourceData {
			return nil // it is being copied again already
		}
		r.recopy("its definition has changed, and more than one history fits the rows in between")
		if r.tracked.BeforeCure == "" && r.now.schema.BeforeCure != "" {
			r.change.Recopy = "its replica identity has changed"
		}
		return r.toToday(mayBeTruncated)
	}
	next := r.was
	next.Columns = nil
	var columns []change.Column
	for _, number := range slices.Sorted(slices.Values(numbers)) {
		if number != 0 {
			column, state := r.columnAt(number, &sent.columns[slices.Index(numbers, number)])
			columns, next.Columns, next.Last = append(columns, column), append(next.Columns, state), max(next.Last, number)
		}
	}
	r.build(columns, next)
	if r.change.Schema.BeforeCure = r.tracked.BeforeCure; r.change.Recopy != "" {
		r.change.Clauses, r.change.Renamed = map[int]change.Clause{}, nil
		return r.toToday(mayBeTruncated)
	} else if len(r.change.Clauses) == 0 && r.change.Schema.SourceData == r.tracked.SourceData {
		return nil
	}
	return &r.change
}

// columnAt returns a column as it was sent. Its ChangedBy stays the tracked one, by which a rewrite is judged later.
func (r *redefinition) columnAt(number int, sent *sentColumn) (column change.Column, state columnState) {
	was, is := r.was.position(number), r.now.state.position(number)
	if was >= 0 && typeKey(sent.typ, sent.modifier) == typeKey(r.was.Columns[was].Type, r.was.Columns[was].Modifier) {
		column, state = r.tracked.Columns[was], r.was.Columns[was]
	} else {
		column, state = r.now.schema.Columns[is], r.now.state.Columns[is]
		if state.ChangedBy = 0; was >= 0 {
			state.ChangedBy = r.was.Columns[was].ChangedBy
		}
	}
	column.Name, column.Nullable = sent.name, column.Nullable || is >= 0 && r.now.schema.Columns[is].Nullable
	return column, state
}

// logs reports whether old rows come with a key, or whole if that is wanted. It is given the number of each column.
func (r *relation) logs(numbers, key []int, whole bool) bool {
	return r.full || !whole && len(key) > 0 && !slices.ContainsFunc(key, func(number int) bool {
		at := slices.Index(numbers, number)
		return at < 0 || !r.columns[at].inIdentity
	})
}
