package sqldb

import (
	"context"
	"database/sql"
	"math"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// A readback is what a dialect adds so that its copies can be read back.
type readback interface {
	Check(ctx context.Context, copies []*change.Copy) ([]change.Finding, error)
	// selectText selects a field so that the driver gives text which Type.Parse reads.
	selectText(f *change.Field) string
	// keyEquals returns a condition on one field, and its arguments.
	keyEquals(f *change.Field, value []byte) (string, []any)
	quoteColumn(name string) string
	// index makes one under a name, unless another serves.
	index(ctx context.Context, c *change.Copy, positions []int, name string) error
}

const keysPerLookup = 200

// Scan implements change.CopyReader.
func (s *Sink) Scan(ctx context.Context, c *change.Copy, l change.Lookup, each func(row [][]byte) error) error {
	fields, query := l.Selected(c.Layout), "SELECT "
	if l.Distinct && !c.Adopted() { // in a table of the job's, a lookup of one value finds those that DISTINCT has merged with it
		query += "DISTINCT "
	}
	each = withCanonicalJSON(fields, each)
	query += list(fields, ", ", func(f change.Field) string { return s.selectText(&f) }) + " FROM " + s.quoteTable(c.Name)
	return s.sparingTransaction(ctx, func() error {
		if l.Positions == nil {
			return s.scan(ctx, query, nil, len(fields), each)
		}
		wanted := l.Rows(c.Layout)
		for first := 0; first < wanted.Len(); first += keysPerLookup {
			condition, arguments := s.matching(c.Layout, l.Positions, wanted, first, min(first+keysPerLookup, wanted.Len()))
			if err := s.scan(ctx, query+" WHERE "+condition, arguments, len(fields), each); err != nil {
				return err
			}
		}
		return nil
	})
}

// matching returns the condition that some fields hold the values of one of a batch's rows.
func (s *Sink) matching(layout *change.Layout, positions []int, b *change.Batch, from, to int) (_ string, arguments []any) {
	var alternatives []string
	for row := from; row < to; row++ {
		alternatives = append(alternatives, list(positions, " AND ", func(at int) string {
			if b.Columns[at].IsNull(row) {
				return s.quoteColumn(layout.Fields[at].Name) + " IS NULL"
			}
			condition, more := s.keyEquals(&layout.Fields[at], b.Columns[at].Value(row))
			arguments = append(arguments, more...)
			return condition
		}))
	}
	return strings.Join(alternatives, " OR "), arguments
}

// Highest implements change.CopyReader.
func (s *Sink) Highest(ctx context.Context, c *change.Copy, position int) (highest []byte, err error) {
	err = s.sparingTransaction(ctx, func() error {
		rows, err := s.session.query(ctx, "SELECT MAX("+s.quoteColumn(c.Layout.Fields[position].Name)+") FROM "+s.quoteTable(c.Name))
		if err == nil && rows[0][0] != "" {
			highest = []byte(rows[0][0])
		}
		return err
	})
	// SQLite keeps an integer that it can't hold as text, and sorts those as text.
	if _, fits := strconv.ParseInt(string(highest), 10, 64); highest != nil && fits != nil {
		highest = strconv.AppendUint(nil, math.MaxUint64, 10)
	}
	return highest, err
}

func (d *mysqlDialect) quoteColumn(name string) string    { return sink.Backquote(name) }
func (d *postgresDialect) quoteColumn(name string) string { return postgresColumn(name) }
func (d *sqliteDialect) quoteColumn(name string) string   { return doubleQuote(name) }

// scan prepares its query, since MySQL's text protocol rounds a FLOAT.
func (s *Sink) scan(ctx context.Context, query string, arguments []any, width int, each func(row [][]byte) error) error {
	prepared, err := s.session.conn.PrepareContext(ctx, s.session.spell(query, arguments))
	if err != nil {
		return s.session.classify(err)
	}
	defer prepared.Close()
	rows, err := prepared.QueryContext(ctx, arguments...)
	if err != nil {
		return s.session.classify(err)
	}
	defer rows.Close()
	values, targets, row := make([]sql.Null[string], width), make([]any, width), make([][]byte, width)
	for i := range values {
		targets[i] = &values[i]
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		for i, value := range values {
			if row[i] = nil; value.Valid {
				row[i] = []byte(value.V)
			}
		}
		if err := each(row); err != nil {
			return err
		}
	}
	return s.session.classify(rows.Err())
}

// Stored implements change.CopyReader.
func (s *Sink) Stored(f *change.Field, value []byte) []byte {
	if parsesJSON(f) {
		return canonicalJSON(value)
	}
	return s.values.stored(f, value)
}

// sqliteValues drops the sign of a zero.
type sqliteValues struct{ lenient }

func (sqliteValues) stored(f *change.Field, value []byte) []byte {
	if kind := f.Type.Kind; value != nil && (kind == change.Float || kind == change.Double) && f.Type.Float(value) == 0 {
		return f.Type.Blank()
	}
	return value
}

func (d *mysqlDialect) selectText(f *change.Field) string {
	switch name := sink.Backquote(f.Name); f.Type.Kind {
	case change.Bit:
		return "CAST(" + name + " AS UNSIGNED)"
	case change.Float:
		return "CAST(" + name + " AS DOUBLE)"
	default:
		return name
	}
}

func (d *mysqlDialect) keyEquals(f *change.Field, value []byte) (string, []any) {
	return string(appendLiteral([]byte(sink.Backquote(f.Name)+" = "), &f.Type, value)), nil
}

// The unary plus hides the column's declared type, by which the driver would turn text into times.
func (d *sqliteDialect) selectText(f *change.Field) string { return "+" + doubleQuote(f.Name) }

func (d *sqliteDialect) keyEquals(f *change.Field, value []byte) (string, []any) {
	return doubleQuote(f.Name) + " = ?", []any{sqliteValue(&f.Type, value)}
}
