package sqldb

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// An adjustment counts the values of one field that a rule has changed.
type adjustment struct {
	rule  string
	count int
}

// A copier spells rows for COPY.
type copier struct {
	change.Write
	written  []int
	adjusted []adjustment
	// binary is nil for the text format, and else has an encoder for each field that is written.
	binary []binaryEncoder
	text   []byte
}

func (c *copier) appendRow(dst []byte, row int) ([]byte, error) {
	layout := c.Copy.Layout
	if c.binary != nil {
		dst = binary.BigEndian.AppendUint16(dst, uint16(len(c.written)))
	}
	for place, i := range c.written {
		f, v := &layout.Fields[i], &c.Batch.Columns[i]
		if v.IsNull(row) {
			dst = append(dst, c.null()...)
			continue
		}
		value, rule := postgresFit(&f.Type, v.Value(row))
		if rule != "" || f.Boolean {
			if err := vetValue(layout, f, v.Value(row), rule); err != nil {
				return dst, err
			}
		}
		if rule != "" {
			c.adjusted[i] = adjustment{rule, c.adjusted[i].count + 1}
		}
		if start := len(dst) + 4; c.binary != nil {
			dst = c.binary[place](append(dst, 0, 0, 0, 0), value)
			binary.BigEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
			continue
		}
		c.text = appendPostgresText(c.text[:0], &f.Type, value)
		dst = append(appendCopyEscaped(dst, c.text), '\t')
	}
	if c.binary == nil {
		dst[len(dst)-1] = '\n'
	}
	return dst, nil
}

func (c *copier) null() string {
	if c.binary != nil {
		return "\xff\xff\xff\xff"
	}
	return "\\N\t"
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
	c := &copier{Write: w, written: sink.Written(w.Copy.Layout), adjusted: make([]adjustment, len(fields))}
	stream := &rowStream{rows: rows, spell: c.appendRow}
	if len(rows) >= bulkRows {
		var err error
		if c.binary, err = d.binaryEncoders(ctx, w.Copy); err != nil {
			return err
		} else if c.binary != nil {
			statement, stream.rest, stream.trailer = statement+" (FORMAT binary)", []byte(binaryHeader), binaryTrailer
		}
	}
	err := d.withSavepoint(ctx, func() error {
		var copied int64
		err := d.raw(func(conn *pgconn.PgConn) error {
			tag, err := conn.CopyFrom(ctx, stream, statement)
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
	for i, a := range c.adjusted {
		if err == nil && a.count > 0 {
			d.config.Adjust(w.Copy.Name, fields[i].Name, a.rule, a.count)
		}
	}
	return err
}

func (d *postgresDialect) deleteByKey(ctx context.Context, w change.Write, rows []int) error {
	const scriptBytes = 1 << 20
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
	head, separator, tail := "DELETE FROM "+table+" WHERE ("+columns+") IN (VALUES ("+typed+"), (", "), (", "));"
	if len(key) == 1 && layout.Fields[key[0]].Type.Kind == change.Int { // the index then takes all keys in one scan
		head, separator, tail = "DELETE FROM "+table+" WHERE "+columns+" IN (", ",", ");"
	}
	var script strings.Builder
	for some := range slices.Chunk(rows, keysPerDelete) {
		if script.Len() >= scriptBytes {
			if err := d.exec(ctx, script.String()); err != nil {
				return err
			}
			script.Reset()
		}
		script.WriteString(head + list(some, separator, func(row int) string {
			return list(key, ", ", func(at int) string { return postgresLiteral(&layout.Fields[at].Type, w.Batch.Columns[at].Value(row)) })
		}) + tail)
	}
	if script.Len() == 0 {
		return nil
	}
	return d.exec(ctx, script.String())
}

func (d *postgresDialect) exactMatch(f *change.Field, v *change.Vector, row int) (string, []any) {
	return postgresExactMatch(f, v, row), nil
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
