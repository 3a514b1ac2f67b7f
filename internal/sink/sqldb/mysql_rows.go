package sqldb

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

const (
	// statementBytes keeps what the server parses within its processor's cache, and packetBytes outweighs a round trip between regions.
	statementBytes, packetBytes = 64 << 10, 2 << 20
	keysPerDelete               = 1000
	// countWarnings must follow each statement that writes rows, since the next one forgets them.
	countWarnings = "; SHOW COUNT(*) WARNINGS"
)

// A template makes statements of rows.
type template struct {
	head, separator, tail string
	spell                 func(dst []byte, row int) []byte
	// mostRows bounds a statement, unless it is 0.
	mostRows int
}

// A packet is statements for one round trip, each with its rows.
type packet struct {
	text []byte
	rows [][]int
	err  error
}

// fill spells as many rows as a packet takes, and returns the others.
func (t *template) fill(p *packet, rows []int, maxPacket int) []int {
	for full := false; len(rows) > 0 && len(p.text) < packetBytes && !full; {
		start, count := len(p.text), 0
		text := append(p.text, t.head...) //nolint:gocritic // the packet takes it only if a row fits
		for ; count < len(rows) && len(text)-start < statementBytes && (t.mostRows == 0 || count < t.mostRows); count++ {
			end := len(text)
			if count > 0 {
				text = append(text, t.separator...)
			}
			text = t.spell(text, rows[count])
			if full = len(text)+len(t.tail)+2 >= maxPacket; full && start+count == 0 {
				p.err = fmt.Errorf("a row takes %d bytes, and the sink's max_allowed_packet is %d; raise that", len(text), maxPacket)
			}
			if full {
				text = text[:end]
				break
			}
		}
		if count > 0 {
			p.text = append(append(text, t.tail...), ';')
			p.rows, rows = append(p.rows, rows[:count]), rows[count:]
		}
	}
	return rows
}

// send runs the statements of some rows. It spells each packet while the server works on the last.
func (d *mysqlDialect) send(t *template, rows []int, run func(text string, p *packet) error) (err error) {
	running := make(chan error, 1)
	running <- nil
	for turn := 0; len(rows) > 0; turn ^= 1 {
		p := &packet{text: d.packets[turn][:0]}
		rows = t.fill(p, rows, d.maxPacket)
		if cap(p.text) <= 2*packetBytes {
			d.packets[turn] = p.text
		}
		if err = cmp.Or(<-running, p.err); err != nil {
			return err
		}
		go func() { running <- run(unsafe.String(&p.text[0], len(p.text)-1), p) }()
	}
	return <-running
}

func (d *mysqlDialect) insert(ctx context.Context, w change.Write, rows []int) error {
	return d.put(ctx, w, rows, false)
}

func (d *mysqlDialect) overwrite(ctx context.Context, w change.Write, rows []int) error {
	return d.put(ctx, w, rows, true)
}

func (d *mysqlDialect) put(ctx context.Context, w change.Write, rows []int, replaces bool) error {
	if loaded, err := d.load(ctx, w, rows, replaces); loaded || err != nil {
		return err
	}
	fields, written := w.Copy.Layout.Fields, sink.Written(w.Copy.Layout)
	t := &template{separator: ",", tail: countWarnings, head: map[bool]string{false: "INSERT", true: "REPLACE"}[replaces] +
		" INTO " + d.quoteTable(w.Copy.Name) + " (" + writtenNames(w.Copy.Layout, sink.Backquote) + ") VALUES "}
	t.spell = func(dst []byte, row int) []byte {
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
	return d.send(t, rows, func(text string, p *packet) error {
		counts, err := d.query(ctx, text)
		if err != nil {
			return err
		} else if len(counts) != len(p.rows) {
			return fmt.Errorf("the sink answered %d of %d statements; point sink.url at the server itself, and not at a proxy", len(counts), len(p.rows))
		}
		for i, count := range counts {
			if count[0] != strconv.Itoa(enumErrorValues(w, p.rows[i])) {
				return d.explainWarnings(ctx, t, p.rows[i])
			}
		}
		return nil
	})
}

// hasOnlyKey also keeps the table's definition as it is until the transaction ends, if one is open.
func (d *mysqlDialect) hasOnlyKey(ctx context.Context, c *change.Copy) (bool, error) {
	const index, column, prefix = 2, 4, 7
	table := d.quoteTable(c.Name)
	rows, err := d.script(ctx, "SELECT 1 FROM "+table+" LIMIT 0 FOR UPDATE", "SHOW INDEX FROM "+table+" WHERE Non_unique = 0")
	var parts [][]string
	for _, row := range rows {
		parts = append(parts, []string{row[index], row[column] + row[prefix]})
	}
	var names []string
	for _, at := range c.Layout.KeyPositions() {
		f := &c.Layout.Fields[at]
		if names = append(names, f.Name); f.Type.Kind == change.Text && pads(d.collationOf(&f.Type, true)) && (f.Type.Collation == "" || !pads(f.Type.Collation)) {
			return false, err // two of the source's keys may be one here
		}
	}
	return isOnlyKey(parts, names), err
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

// explainWarnings writes some rows again to hear what was wrong with them. Its error keeps the transaction from committing.
func (d *mysqlDialect) explainWarnings(ctx context.Context, t *template, rows []int) error {
	p, again := &packet{}, template{head: "REPLACE" + t.head[strings.Index(t.head, " "):], separator: t.separator, spell: t.spell}
	again.fill(p, rows, math.MaxInt)
	warnings, err := d.query(ctx, string(p.text)+" SHOW WARNINGS LIMIT 3")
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
	return d.send(&template{head, separator, tail, spell, keysPerDelete}, rows, func(text string, _ *packet) error { return d.exec(ctx, text) })
}

func (d *mysqlDialect) deleteEqual(ctx context.Context, w change.Write, row, count int) (removed int64, err error) {
	spell := func(dst []byte, row int) []byte {
		for _, at := range w.Copy.Layout.IdentityPositions() {
			dst = appendExactMatch(append(dst, " AND "...), &w.Copy.Layout.Fields[at], &w.Batch.Columns[at], row)
		}
		return dst
	}
	t := &template{head: "DELETE FROM " + d.quoteTable(w.Copy.Name) + " WHERE TRUE", tail: fmt.Sprint(" LIMIT ", count), spell: spell}
	err = d.send(t, []int{row}, func(text string, _ *packet) (err error) {
		removed, err = d.affect(ctx, text)
		return err
	})
	return removed, err
}

func (d *mysqlDialect) exactMatch(f *change.Field, v *change.Vector, row int) (string, []any) {
	return string(appendExactMatch(nil, f, v, row)), nil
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
