package postgres

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A statement is a SELECT from one table, with its values apart. A change.Key holds the
// server's own texts of the first few columns of a table's Order.
type statement struct {
	table      *change.Table
	state      state
	conditions []string
	values     [][]byte
}

func newStatement(t *change.Table) *statement { return &statement{table: t, state: stateOf(t.Schema)} }

// from leaves out the tables that inherit from this one. A partitioned one has no rows but those.
func (s *statement) from() string {
	from := " FROM " + quoteTable(s.table.Name)
	if _, hasRows := s.state.Leaves[s.state.OID]; hasRows {
		from = " FROM ONLY " + quoteTable(s.table.Name)
	}
	if len(s.conditions) == 0 {
		return from
	}
	return from + " WHERE " + strings.Join(s.conditions, " AND ")
}

func (s *statement) names(positions []int) string {
	names := make([]string, len(positions))
	for i, at := range positions {
		names[i] = quote(s.table.Schema.Columns[at].Name)
	}
	return strings.Join(names, ", ")
}

func (s *statement) order() (positions []int) {
	for _, part := range s.table.Order {
		positions = append(positions, s.table.Schema.Position(part.ColumnID))
	}
	return positions
}

func (s *statement) allColumns() string {
	positions := make([]int, len(s.table.Schema.Columns))
	for i := range positions {
		positions[i] = i
	}
	return s.names(positions)
}

// bind returns the placeholders of a row of values.
func (s *statement) bind(values [][]byte) string {
	marks := make([]string, len(values))
	for i, value := range values {
		s.values = append(s.values, value)
		marks[i] = "$" + strconv.Itoa(len(s.values))
	}
	return "(" + strings.Join(marks, ", ") + ")"
}

func (s *statement) within(r change.Range) *statement {
	for _, bound := range []struct {
		key      change.Key
		operator string
	}{{r.After, ">"}, {r.Through, "<="}} {
		if bound.key != nil {
			s.conditions = append(s.conditions, "("+s.names(s.order()[:len(bound.key)])+") "+bound.operator+" "+s.bind(bound.key))
		}
	}
	return s
}

// matching is given values as Type.AppendText prints them.
func (s *statement) matching(m change.Match) *statement {
	alternatives, listed := []string{"FALSE"}, []string{}
	for _, value := range m.Values {
		inputs := make([][]byte, len(value))
		for i, text := range value {
			inputs[i] = inputOf(&s.table.Schema.Columns[m.Positions[i]].Type, text)
		}
		if slices.ContainsFunc(inputs, func(text []byte) bool { return text == nil }) {
			alternatives = append(alternatives, "("+s.names(m.Positions)+") IS NOT DISTINCT FROM "+s.bind(inputs))
		} else {
			listed = append(listed, s.bind(inputs))
		}
	}
	if len(listed) > 0 {
		alternatives = append(alternatives, "("+s.names(m.Positions)+") IN ("+strings.Join(listed, ", ")+")")
	}
	s.conditions = append(s.conditions, "("+strings.Join(alternatives, " OR ")+")")
	return s
}

// key returns the first row of a query, or nil.
func (s *Source) key(ctx context.Context, q *statement, query string) (key change.Key, err error) {
	err = s.pool.with(ctx, func(c conn) error {
		result := c.ExecParams(ctx, query, q.values, nil, nil, nil).Read()
		if len(result.Rows) > 0 {
			key = result.Rows[0]
		}
		return classify(result.Err)
	})
	return key, err
}

// Split implements change.Reader. It halves a range of integers, and cuts one chunk off any other.
func (s *Source) Split(ctx context.Context, t *change.Table, r change.Range, rows int) (change.Key, error) {
	q := newStatement(t).within(r)
	order := q.names(q.order())
	keyAt := func(offset int) (change.Key, error) {
		return s.key(ctx, q, fmt.Sprintf("SELECT %s%s ORDER BY %[1]s OFFSET %[3]d LIMIT 1", order, q.from(), offset))
	}
	if key, err := keyAt(2*rows - 1); key == nil {
		return nil, err
	}
	if first := &t.Schema.Columns[q.order()[0]]; first.Type.Kind == change.Int && !first.Type.Boolean {
		middle, err := s.key(ctx, q, fmt.Sprintf("SELECT floor((min(%s)::int8::numeric + max(%[1]s)::int8) / 2)%s HAVING min(%[1]s) < max(%[1]s)", quote(first.Name), q.from()))
		if middle != nil || err != nil {
			return middle, err
		}
	}
	return keyAt(rows - 1)
}

// LastKey implements change.Reader.
func (s *Source) LastKey(ctx context.Context, t *change.Table, r change.Range) (change.Key, error) {
	q := newStatement(t).within(r)
	var descending []string
	for _, at := range q.order() {
		descending = append(descending, q.names([]int{at})+" DESC")
	}
	return s.key(ctx, q, "SELECT "+q.names(q.order())+q.from()+" ORDER BY "+strings.Join(descending, ", ")+" LIMIT 1")
}

// A result is the rows of a SELECT of all of a table's columns.
type result struct {
	*pgconn.ResultReader
	schema *change.Schema
	// formats holds each column's, as the protocol numbers them.
	formats []int16
}

var errRedefined = &change.RecopyError{Reason: "its columns are not the ones that the job knows", SchemaDiffers: true}

// open is for a result that is read into a batch. The columns of its order stay text, as a change.Key is.
func (s *statement) open(ctx context.Context, c conn, rest string) (result, error) {
	formats, order := make([]int16, len(s.table.Schema.Columns)), s.order()
	for i := range formats {
		if readsBinary(&s.table.Schema.Columns[i].Type) && !slices.Contains(order, i) {
			formats[i] = pgtype.BinaryFormatCode
		}
	}
	return s.openAs(ctx, c, rest, formats)
}

func (s *statement) openAs(ctx context.Context, c conn, rest string, formats []int16) (result, error) {
	r := result{c.ExecParams(ctx, "SELECT "+s.allColumns()+s.from()+rest, s.values, nil, nil, formats), s.table.Schema, formats}
	for i, field := range r.FieldDescriptions() {
		if i >= len(s.state.Columns) || field.TableOID != s.state.OID || int(field.TableAttributeNumber) != s.state.Columns[i].Number || field.DataTypeOID != s.state.Columns[i].Base {
			return r, errRedefined
		}
	}
	return r, nil
}

// read appends rows up to a limit, and reports whether it has stopped there. The last row is then still in Values.
func (r result) read(into *change.Batch, limit change.ChunkLimit) (more bool, err error) {
	overhead := into.RowOverhead()
	for limit.Rows > 0 && limit.Bytes > 0 {
		if !r.NextRow() {
			_, err := r.Close()
			return false, classify(err)
		}
		for i, text := range r.Values() {
			if r.formats[i] == pgtype.BinaryFormatCode {
				err = appendBinary(&into.Columns[i], &r.schema.Columns[i], text)
			} else {
				err = appendValue(&into.Columns[i], &r.schema.Columns[i], text)
			}
			if err != nil {
				into.Truncate(into.Len())
				return false, err
			} else if into.Columns[i].Width == 0 {
				limit.Bytes -= len(text)
			}
		}
		into.EndRow(change.Read, 0)
		limit.Rows, limit.Bytes = limit.Rows-1, limit.Bytes-overhead
	}
	return true, nil
}

// ReadChunk implements change.Reader.
func (s *Source) ReadChunk(ctx context.Context, t *change.Table, r change.Range, limit change.ChunkLimit, into *change.Batch) (last change.Key, err error) {
	q := newStatement(t).within(r)
	err = s.pool.with(ctx, func(c conn) error {
		rows, err := q.open(ctx, c, fmt.Sprintf(" ORDER BY %s LIMIT %d", q.names(q.order()), limit.Rows))
		if err != nil {
			return err
		}
		if more, err := rows.read(into, limit); !more {
			return err
		}
		for _, at := range q.order() {
			last = append(last, bytes.Clone(rows.Values()[at]))
		}
		if into.Len() == limit.Rows { // otherwise the connection is given up, with what is left on it
			_, err = rows.Close()
		}
		return classify(err)
	})
	return last, err
}

const valuesPerLookup = 500

// ReadRows implements change.Reader.
func (s *Source) ReadRows(ctx context.Context, t *change.Table, keys []change.RowKey, bytes int, into *change.Batch) (count int, err error) {
	for count = min(len(keys), valuesPerLookup); ; count = max(1, min(count, into.Len())*3/4) {
		if into.Truncate(0); count == 1 {
			bytes = math.MaxInt
		}
		cutShort := false
		if err := s.pool.with(ctx, func(c conn) error {
			rows, err := newStatement(t).matching(change.Match{Positions: t.Key, Values: keys[:count]}).open(ctx, c, "")
			if err == nil {
				cutShort, err = rows.read(into, change.ChunkLimit{Rows: math.MaxInt, Bytes: bytes})
			}
			return err
		}); err != nil || !cutShort {
			return count, err
		}
	}
}

// ReadMatching implements change.Reader.
func (s *Source) ReadMatching(ctx context.Context, t *change.Table, m change.Match, each func(*change.Batch) error) error {
	read := func(q *statement) error {
		return s.pool.with(ctx, func(c conn) error {
			rows, err := q.open(ctx, c, "")
			for b, more := change.NewBatch(t.Schema), true; more && err == nil; b.Truncate(0) {
				if more, err = rows.read(b, change.ChunkLimit{Rows: math.MaxInt, Bytes: 1 << 20}); err == nil {
					err = each(b)
				}
			}
			return err
		})
	}
	if m.Positions == nil {
		return read(newStatement(t))
	}
	for some := range slices.Chunk(m.Values, valuesPerLookup) {
		if err := read(newStatement(t).matching(change.Match{Positions: m.Positions, Values: some})); err != nil {
			return err
		}
	}
	return nil
}

// Weigh implements change.Reader.
func (s *Source) Weigh(context.Context, *change.Type, [][]byte) ([]string, error) {
	return nil, errors.New("PostgreSQL logs its cascades, so no text of its is ever weighed")
}
