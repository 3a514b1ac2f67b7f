package sqldb

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/jackc/pgx/v5/stdlib"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// An adjustment counts the values of one field that a rule has changed.
type adjustment struct {
	rule  string
	count int
}

// A copyStream spells rows in COPY's text format as they are read.
type copyStream struct {
	change.Write
	rows, written []int
	adjusted      []adjustment
	// refusal is the value that ended the stream early, if any.
	refusal          error
	line, text, rest []byte
	// reading is held by Read, which the driver calls from a goroutine that can outlast a broken connection.
	reading sync.Mutex
}

// end makes sure that the batch is read no more.
func (s *copyStream) end() {
	s.reading.Lock()
	defer s.reading.Unlock()
	s.rows, s.rest = nil, nil
}

func (s *copyStream) Read(p []byte) (n int, err error) {
	s.reading.Lock()
	defer s.reading.Unlock()
	for n < len(p) {
		if len(s.rest) == 0 {
			if len(s.rows) == 0 {
				return n, io.EOF
			}
			if s.refusal = s.spell(s.rows[0]); s.refusal != nil {
				return n, io.ErrUnexpectedEOF
			}
			s.rest, s.rows = s.line, s.rows[1:]
		}
		copied := copy(p[n:], s.rest)
		n, s.rest = n+copied, s.rest[copied:]
	}
	return n, nil
}

func (s *copyStream) spell(row int) error {
	layout := s.Copy.Layout
	s.line = s.line[:0]
	for _, i := range s.written {
		f, v := &layout.Fields[i], &s.Batch.Columns[i]
		if v.IsNull(row) {
			s.line = append(s.line, "\\N\t"...)
			continue
		}
		value, rule := postgresFit(&f.Type, v.Value(row))
		if err := vetValue(layout, f, v.Value(row), rule); err != nil {
			return err
		}
		if rule != "" {
			s.adjusted[i] = adjustment{rule, s.adjusted[i].count + 1}
		}
		s.text = appendPostgresText(s.text[:0], &f.Type, value)
		s.line = append(appendCopyEscaped(s.line, s.text), '\t')
	}
	s.line[len(s.line)-1] = '\n'
	return nil
}

var copyEscapes = [256]byte{'\\': '\\', '\t': 't', '\n': 'n', '\r': 'r'}

func appendCopyEscaped(dst, text []byte) []byte {
	plain := 0
	for i, c := range text {
		if escape := copyEscapes[c]; escape != 0 {
			dst, plain = append(append(dst, text[plain:i]...), '\\', escape), i+1
		}
	}
	return append(dst, text[plain:]...)
}

func (d *postgresDialect) insert(ctx context.Context, w change.Write, rows []int) error {
	if len(rows) == 0 {
		return nil
	}
	fields := w.Copy.Layout.Fields
	statement := "COPY " + d.quoteTable(w.Copy.Name) + " (" + writtenNames(w.Copy.Layout, postgresColumn) + ") FROM STDIN"
	stream := &copyStream{Write: w, rows: rows, written: sink.Written(w.Copy.Layout), adjusted: make([]adjustment, len(fields))}
	err := d.withSavepoint(ctx, func() error {
		var copied int64
		err := d.conn.Raw(func(driver any) error {
			tag, err := driver.(*stdlib.Conn).Conn().PgConn().CopyFrom(ctx, stream, statement)
			copied = tag.RowsAffected()
			return err
		})
		switch stream.end(); {
		case stream.refusal != nil:
			return stream.refusal
		case err == nil && copied != int64(len(rows)):
			return fmt.Errorf("the sink took %d of %d rows; drop the trigger that turns the others away", copied, len(rows))
		default:
			return d.classify(err)
		}
	})
	for i, a := range stream.adjusted {
		if err == nil && a.count > 0 {
			d.config.Adjust(w.Copy.Name, fields[i].Name, a.rule, a.count)
		}
	}
	return err
}

func (d *postgresDialect) deleteByKey(ctx context.Context, w change.Write, rows []int) error {
	layout := w.Copy.Layout
	key := layout.KeyPositions()
	table, columns := d.quoteTable(w.Copy.Name), list(key, ", ", func(at int) string { return postgresColumn(layout.Fields[at].Name) })
	// A key that was never let in has no row, and once fitted it could name another's.
	rows = slices.DeleteFunc(slices.Clone(rows), func(row int) bool {
		return slices.ContainsFunc(key, func(at int) bool {
			f, value := &layout.Fields[at], w.Batch.Columns[at].Value(row)
			_, rule := postgresFit(&f.Type, value)
			return vetValue(layout, f, value, rule) != nil
		})
	})
	// This first row matches nothing, and gives the literals below it their columns' types.
	typed := list(key, ", ", func(at int) string {
		return "(SELECT " + postgresColumn(layout.Fields[at].Name) + " FROM " + table + " LIMIT 0)"
	})
	for some := range slices.Chunk(rows, keysPerDelete) {
		values := list(some, "), (", func(row int) string {
			return list(key, ", ", func(at int) string { return postgresLiteral(&layout.Fields[at].Type, w.Batch.Columns[at].Value(row)) })
		})
		if err := d.exec(ctx, "DELETE FROM "+table+" WHERE ("+columns+") IN (VALUES ("+typed+"), ("+values+"))"); err != nil {
			return err
		}
	}
	return nil
}

func (d *postgresDialect) deleteEqual(ctx context.Context, w change.Write, row, count int) (int64, error) {
	layout := w.Copy.Layout
	matches := list(layout.IdentityPositions(), " AND ", func(at int) string {
		return postgresExactMatch(&layout.Fields[at], &w.Batch.Columns[at], row)
	})
	return d.affect(ctx, fmt.Sprintf("DELETE FROM %s WHERE (tableoid, ctid) IN (SELECT tableoid, ctid FROM %[1]s WHERE %s LIMIT %d)",
		d.quoteTable(w.Copy.Name), matches, count))
}

// postgresExactMatch compares text where the column's own equality is looser, or missing.
func postgresExactMatch(f *change.Field, v *change.Vector, row int) string {
	t, name := &f.Type, postgresColumn(f.Name)
	if v.IsNull(row) {
		return name + " IS NULL"
	}
	switch value := v.Value(row); {
	case f.Boolean:
		return name + "::integer = " + string(t.AppendText(nil, value))
	case f.UserType != nil && f.UserType.Type == "jsonb":
		return name + " = " + postgresLiteral(t, value)
	case t.Native != "" && t.IsText():
		return printed(name) + ` COLLATE "C" = ` + postgresLiteral(t, value)
	case t.IsText() && !isBytes(t), (t.Kind == change.Float || t.Kind == change.Double) && t.Float(value) == 0:
		return name + `::text COLLATE "C" = ` + postgresLiteral(t, value)
	default:
		return name + " = " + postgresLiteral(t, value)
	}
}
