package sqldb

import (
	"context"
	"database/sql"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// A readback is what a dialect adds so that its copies can be verified.
type readback interface {
	Check(ctx context.Context, copies []*change.Copy) ([]change.Finding, error)
	// selectText selects a field so that the driver gives text which Type.Parse reads.
	selectText(f *change.Field) string
	// keyEquals returns a condition on one field of the key, and its arguments.
	keyEquals(f *change.Field, value []byte) (string, []any)
}

const keysPerLookup = 200

// Scan implements change.CopyReader.
func (s *Sink) Scan(ctx context.Context, c *change.Copy, keys []change.RowKey, each func(row [][]byte) error) error {
	fields := c.Layout.Fields
	each = withCanonicalJSON(fields, each)
	query := "SELECT " + list(fields, ", ", func(f change.Field) string { return s.selectText(&f) }) + " FROM " + s.quoteTable(c.Name)
	if keys == nil {
		return s.scan(ctx, query, nil, len(fields), each)
	}
	for some := range slices.Chunk(keys, keysPerLookup) {
		wanted := sink.KeyBatch(c.Layout, some)
		alternatives := []string{"FALSE"}
		var arguments []any
		for row := range wanted.Len() {
			alternatives = append(alternatives, list(c.Layout.KeyPositions(), " AND ", func(at int) string {
				condition, more := s.keyEquals(&fields[at], wanted.Columns[at].Value(row))
				arguments = append(arguments, more...)
				return condition
			}))
		}
		if err := s.scan(ctx, query+" WHERE "+strings.Join(alternatives, " OR "), arguments, len(fields), each); err != nil {
			return err
		}
	}
	return nil
}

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
