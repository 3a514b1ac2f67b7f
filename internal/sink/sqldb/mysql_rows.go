package sqldb

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

const (
	// statementBytes keeps what the server parses within its processor's cache, and still outweighs a round trip.
	statementBytes = 64 << 10
	keysPerDelete  = 1000
)

// statements joins the rows, as spell writes them, into statements of bounded size, and runs each.
func (d *mysqlDialect) statements(rows []int, head, separator, tail string,
	spell func(dst []byte, row int) []byte, run func(statement string, rows []int) error,
) error {
	defer func() {
		if cap(d.statement) > 4*statementBytes {
			d.statement = nil
		}
	}()
	for len(rows) > 0 {
		text, count := append(d.statement[:0], head...), 0
		for ; count < len(rows) && len(text) < statementBytes; count++ {
			end := len(text)
			if count > 0 {
				text = append(text, separator...)
			}
			if text = spell(text, rows[count]); len(text)+len(tail) < d.maxPacket {
				continue
			}
			if count == 0 {
				return fmt.Errorf("a row takes %d bytes, and the sink's max_allowed_packet is %d; raise that", len(text), d.maxPacket)
			}
			text = text[:end]
			break
		}
		d.statement = append(text, tail...)
		if err := run(string(d.statement), rows[:count]); err != nil {
			return err
		}
		rows = rows[count:]
	}
	return nil
}

func (d *mysqlDialect) insert(ctx context.Context, w change.Write, rows []int) error {
	fields, written := w.Copy.Layout.Fields, sink.Written(w.Copy.Layout)
	head := "INSERT INTO " + d.quoteTable(w.Copy.Name) + " (" + writtenNames(w.Copy.Layout, sink.Backquote) + ") VALUES "
	spell := func(dst []byte, row int) []byte {
		separator := byte('(')
		for _, i := range written {
			if dst = append(dst, separator); w.Batch.Columns[i].IsNull(row) {
				dst = append(dst, "NULL"...)
			} else {
				dst = appendLiteral(dst, &fields[i].Type, w.Batch.Columns[i].Value(row))
			}
			separator = ','
		}
		return append(dst, ')')
	}
	return d.statements(rows, head, ",", "", spell, func(statement string, rows []int) error {
		if err := d.exec(ctx, statement); err != nil {
			return err
		}
		return d.checkWarnings(ctx, enumErrorValues(w, rows))
	})
}

// enumErrorValues counts the values that only a warning lets in.
func enumErrorValues(w change.Write, rows []int) (count int) {
	for i, f := range w.Copy.Layout.Fields {
		if f.Type.Kind != change.Enum || slices.Contains(f.Type.Labels, "") {
			continue
		}
		for _, row := range rows {
			if v := &w.Batch.Columns[i]; !v.IsNull(row) && len(v.Value(row)) == 0 {
				count++
			}
		}
	}
	return count
}

func (d *mysqlDialect) checkWarnings(ctx context.Context, expected int) error {
	count, err := d.query(ctx, "SHOW COUNT(*) WARNINGS")
	if err != nil || count[0][0] == strconv.Itoa(expected) {
		return err
	}
	warnings, err := d.query(ctx, "SHOW WARNINGS LIMIT 3")
	if err != nil {
		return err
	}
	return fmt.Errorf("the sink would change a value to fit its column (%s); widen the column; or allow modify.column in schema-changes, "+
		"or list the column in sink.columns-as-text, and run tailrace resync for the table", list(warnings, "; ", func(w []string) string { return w[2] }))
}

func (d *mysqlDialect) deleteByKey(ctx context.Context, w change.Write, rows []int) error {
	layout := w.Copy.Layout
	key := layout.KeyPositions()
	head, separator, tail := "DELETE FROM "+d.quoteTable(w.Copy.Name)+" WHERE ", " OR ", ""
	comparisons := make([]string, len(key))
	if len(key) == 1 {
		head, separator, tail = head+sink.Backquote(layout.Fields[key[0]].Name)+" IN (", ",", ")"
	} else {
		for i, at := range key {
			comparisons[i] = map[bool]string{true: " AND "}[i > 0] + sink.Backquote(layout.Fields[at].Name) + "="
		}
	}
	spell := func(dst []byte, row int) []byte {
		for i, at := range key {
			dst = appendLiteral(append(dst, comparisons[i]...), &layout.Fields[at].Type, w.Batch.Columns[at].Value(row))
		}
		return dst
	}
	for some := range slices.Chunk(rows, keysPerDelete) {
		if err := d.statements(some, head, separator, tail, spell, func(statement string, _ []int) error { return d.exec(ctx, statement) }); err != nil {
			return err
		}
	}
	return nil
}

func (d *mysqlDialect) deleteEqual(ctx context.Context, w change.Write, row, count int) (removed int64, err error) {
	spell := func(dst []byte, row int) []byte {
		for _, at := range w.Copy.Layout.IdentityPositions() {
			dst = appendExactMatch(append(dst, " AND "...), &w.Copy.Layout.Fields[at], &w.Batch.Columns[at], row)
		}
		return dst
	}
	err = d.statements([]int{row}, "DELETE FROM "+d.quoteTable(w.Copy.Name)+" WHERE TRUE", "", fmt.Sprint(" LIMIT ", count), spell,
		func(statement string, _ []int) (err error) {
			removed, err = d.affect(ctx, statement)
			return err
		})
	return removed, err
}

// appendExactMatch compares bytes where the column's own equality is looser.
func appendExactMatch(dst []byte, f *change.Field, v *change.Vector, row int) []byte {
	t, name, value := &f.Type, sink.Backquote(f.Name), v.Value(row)
	switch {
	case v.IsNull(row):
		return append(dst, name+" IS NULL"...)
	case parsesJSON(f):
		return append(sink.AppendMySQLString(append(dst, "CAST("+name+" AS CHAR) COLLATE utf8mb4_bin = CAST(CAST("...), value), " AS JSON) AS CHAR)"...)
	case t.IsText() && t.Charset != "binary":
		return sink.AppendMySQLString(append(dst, "CAST(CONVERT("+name+" USING utf8mb4) AS BINARY) = _binary"...), value)
	case t.Width() == 0:
		return sink.AppendMySQLString(append(dst, "CAST("+name+" AS BINARY) = _binary"...), value)
	case (t.Kind == change.Float || t.Kind == change.Double) && t.Float(value) == 0:
		return fmt.Appendf(dst, "%s = 0 AND (CAST(%[1]s AS CHAR) = '-0') = %t", name, math.Signbit(t.Float(value)))
	default:
		return appendLiteral(append(dst, name+" = "...), t, value)
	}
}
