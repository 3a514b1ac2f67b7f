// Package judge decides whether a copy equals its source.
//
// It imports nothing of the product and reads both sides with ordinary queries,
// so a fault in one of the product's decoders cannot cancel itself out. Each
// value is reduced to one canonical text, which for floats keeps every bit, and
// rows are compared as multisets. It holds one source table in memory at a time.
package judge

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// bookkeepingPrefix starts the names of a sink's own tables.
const bookkeepingPrefix = "_tailrace"

// Options narrow or tighten a comparison. The zero value compares everything.
type Options struct {
	// Tables, if not empty, are the only tables looked at on either side.
	Tables []string
	// Columns gives, for some tables, the only columns looked at on either side.
	Columns map[string][]string
	// AnyTypes leaves the copy's declared column types unchecked.
	AnyTypes bool
	// ExactDates allows no DATE or DATETIME to become the nearest one that the
	// copy's type can hold.
	ExactDates bool
}

// A Difference is one way in which a copy departs from its source.
type Difference struct {
	Table string
	// Row shows the row's key, or all of a row that has none. It is empty when
	// the difference is not about one row.
	Row string
	// Column is empty when the difference is not about one column.
	Column  string
	Problem string
}

func (d Difference) String() string {
	place := "table " + d.Table
	if d.Row != "" {
		place += ", row " + d.Row
	}
	if d.Column != "" {
		place += ", column " + d.Column
	}
	return place + ": " + d.Problem
}

// Differences is a verdict: empty if the copy is equal.
type Differences []Difference

// Err returns nil for an equal copy, and else an error that lists the differences.
func (ds Differences) Err() error {
	if len(ds) == 0 {
		return nil
	}
	var list strings.Builder
	for _, d := range ds {
		list.WriteString("\n  " + d.String())
	}
	return fmt.Errorf("the copy differs from the source:%s", list.String())
}

// A Copy says where copied tables are. It is a ClickHouse, a MySQL, a Postgres, a SQLite or a Changelog.
type Copy interface {
	open(ctx context.Context) (reader, error)
}

// A Source says where the tables are that were copied. It is a MySQL or a PostgresSource.
type Source interface {
	openSource(copied reader) (sourceReader, error)
}

type sourceReader interface {
	tables(ctx context.Context) ([]string, error)
	describe(ctx context.Context, name string) (table, error)
	scan(ctx context.Context, table string, pairs []pair, emit func([]cell)) error
	close()
}

// A reader reads one kind of copy and knows that kind's type map.
type reader interface {
	tables(ctx context.Context) ([]string, error)
	// columns returns the columns of source's copy, without the sink's own.
	columns(ctx context.Context, source table) ([]storedColumn, Differences, error)
	// types returns the types that a copy of c may have; none means any.
	types(c column) []string
	// rule returns what the copy makes of a source value, or nil if it keeps it.
	rule(p pair) func(cell) cell
	// scan passes each row to emit, which must not keep it.
	scan(ctx context.Context, table string, pairs []pair, emit func([]cell)) error
	close()
}

// A storedColumn is a column of a copy.
type storedColumn struct {
	name, declared string
}

// A pair is a source column and the declared type of its copy.
type pair struct {
	column
	stored, storedName string
}

// Compare compares the base tables of source with their copies: the set of
// tables, each one's columns, and its rows. An error means that it could not look.
func Compare(ctx context.Context, source Source, target Copy, options Options) (Differences, error) {
	copied, err := target.open(ctx)
	if err != nil {
		return nil, fmt.Errorf("open the copy: %w", err)
	}
	defer copied.close()
	origin, err := source.openSource(copied)
	if err != nil {
		return nil, fmt.Errorf("open the source: %w", err)
	}
	defer origin.close()
	c := comparison{source: origin, copy: copied, options: options}
	return c.database(ctx)
}

type comparison struct {
	source  sourceReader
	copy    reader
	options Options
}

func (c comparison) database(ctx context.Context) (Differences, error) {
	atSource, err := c.source.tables(ctx)
	if err != nil {
		return nil, fmt.Errorf("list the source's tables: %w", err)
	}
	inCopy, err := c.copy.tables(ctx)
	if err != nil {
		return nil, fmt.Errorf("list the copy's tables: %w", err)
	}
	storedAs := map[string]string{}
	for i, stored := range inCopy {
		inCopy[i] = original(stored, atSource)
		storedAs[inCopy[i]] = stored
	}
	names := c.options.Tables
	if len(names) == 0 {
		names = slices.Compact(slices.Sorted(slices.Values(slices.Concat(atSource, inCopy))))
	}

	var found Differences
	for _, name := range names {
		switch wanted, copied := slices.Contains(atSource, name), slices.Contains(inCopy, name); {
		case wanted && copied:
			differences, err := c.table(ctx, name, storedAs[name])
			if err != nil {
				return nil, fmt.Errorf("table %s: %w", name, err)
			}
			found = append(found, differences...)
		case wanted:
			found = append(found, Difference{Table: name, Problem: "missing from the copy"})
		case !copied:
			return nil, fmt.Errorf("table %s is on neither side", name)
		case !strings.HasPrefix(name, bookkeepingPrefix):
			found = append(found, Difference{Table: name, Problem: "only in the copy"})
		}
	}
	return found, nil
}

// table compares rows only once the columns agree.
func (c comparison) table(ctx context.Context, name, storedAs string) (Differences, error) {
	source, err := c.source.describe(ctx, name)
	if err != nil {
		return nil, fmt.Errorf("describe the source: %w", err)
	}
	stored, found, err := c.copy.columns(ctx, table{storedAs, source.columns})
	if err != nil {
		return nil, fmt.Errorf("describe the copy: %w", err)
	}
	pairs, mismatches := c.pairColumns(source, stored)
	if found = append(found, mismatches...); len(found) > 0 {
		return found, nil
	}
	return c.rows(ctx, source, storedAs, pairs)
}

func (c comparison) rows(ctx context.Context, source table, storedAs string, pairs []pair) (Differences, error) {
	rules, inCopy := make([]func(cell) cell, len(pairs)), slices.Clone(pairs)
	for i, p := range pairs {
		inCopy[i].name = p.storedName
		if isDate := p.kind == kindDate || p.kind == kindDatetime; !isDate || !c.options.ExactDates {
			rules[i] = c.copy.rule(p)
		}
	}

	rows := newTally()
	err := c.source.scan(ctx, source.name, pairs, func(row []cell) {
		for i, rule := range rules {
			if rule != nil {
				row[i] = rule(row[i])
			}
		}
		rows.expect(row)
	})
	if err != nil {
		return nil, fmt.Errorf("read the source: %w", err)
	}
	if err := c.copy.scan(ctx, storedAs, inCopy, rows.observe); err != nil {
		return nil, fmt.Errorf("read the copy: %w", err)
	}
	return explain(source, pairs, rows), nil
}
