package events

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
	"strconv"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A cell is one of an envelope's own values, such as op or source.pos.
type cell struct {
	*node
	// label goes before its value, and null stands for none.
	label, null string
	avro        bool

	number int64
	text   []byte
	isNull bool
}

func (o Options) cell(n *node) *cell {
	c := &cell{node: n, avro: o.IsAvro()}
	if c.label, c.null = n.branches(); !c.avro {
		c.label = "," + quote(n.Field) + ":"
		c.null = c.label + "null"
	}
	return c
}

func (c *cell) setText(text []byte) { c.text, c.isNull = append(c.text[:0], text...), false }

func (c *cell) append(dst []byte) []byte { return c.appendOf(dst, c) }

// appendOf spells the value of another cell of the same type.
func (c *cell) appendOf(dst []byte, of *cell) []byte {
	switch isText := c.Type == "string"; {
	case of.isNull:
		return append(dst, c.null...)
	case c.avro && isText:
		return appendSized(append(dst, c.label...), of.text)
	case c.avro:
		return binary.AppendVarint(append(dst, c.label...), of.number)
	case isText:
		dst, _ = appendString(append(dst, c.label...), of.text) // names and places are Unicode
		return dst
	default:
		return strconv.AppendInt(append(dst, c.label...), of.number, 10)
	}
}

// A group is the cells of one struct.
type group []*cell

func (o Options) group(schema string) (g group) {
	for _, f := range parseSchema(schema).Fields {
		g = append(g, o.cell(f))
		g[len(g)-1].isNull = f.Optional
	}
	return g
}

// named returns one that is never spelt for a name that the group lacks.
func (g group) named(name string) *cell {
	if at := slices.IndexFunc(g, func(c *cell) bool { return c.Field == name }); at >= 0 {
		return g[at]
	}
	return &cell{}
}

func (g group) append(dst []byte) []byte {
	for _, c := range g {
		dst = c.append(dst)
	}
	return dst
}

// appendOpen begins a struct, which in JSON has a brace in the place of the first comma.
func (g group) appendOpen(dst []byte) []byte {
	start := len(dst)
	if dst = g.append(dst); !g[0].avro {
		dst[start] = '{'
	}
	return dst
}

// A clock is a moment in milliseconds, microseconds and nanoseconds.
type clock [3]*cell

func (g group) clock() clock { return clock{g.named("ts_ms"), g.named("ts_us"), g.named("ts_ns")} }

func (c clock) set(nanos int64) {
	for i, n := range [...]int64{nanos / 1e6, nanos / 1e3, nanos} {
		c[i].number, c[i].isNull = n, false
	}
}

// A source spells the member of that name. All but the row's number is kept from one row of an event to the next.
type source struct {
	cells group
	// rowAt is the place of the row's number, or past the end. handled is when the event was encoded.
	rowAt   int
	handled group

	at, handledAt                                                          clock
	snapshot, sequence, server, gtid, file, offset, row, thread, txID, lsn *cell

	event               []byte
	beforeRow, afterRow []byte
	handledText         []byte
}

func (o Options) connector() string {
	if o.Database != "" {
		return postgresConnector
	}
	return mysqlConnector
}

func (o Options) newSource(name change.TableName) *source {
	g := o.group(sourceField(o.connector()))
	for field, text := range map[string]string{"version": "tailrace", "connector": o.connector(), "name": o.Server,
		"db": cmp.Or(o.Database, name.Database), "schema": name.Database, "table": name.Table} {
		g.named(field).setText([]byte(text))
	}
	s := &source{cells: g, at: g.clock(), handled: o.group(structure("", 0, handledFields).text()), snapshot: g.named("snapshot"), sequence: g.named("sequence"),
		server: g.named("server_id"), gtid: g.named("gtid"), file: g.named("file"), offset: g.named("pos"), row: g.named("row"), thread: g.named("thread"),
		txID: g.named("txId"), lsn: g.named("lsn")}
	if s.handledAt, s.rowAt = s.handled.clock(), slices.Index(g, s.row); s.rowAt < 0 {
		s.rowAt = len(g)
	}
	return s
}

func (s *source) isOfWAL() bool { return s.rowAt == len(s.cells) }

func (s *source) turnTo(origin change.PackedOrigin, snapshot bool) {
	if s.row.number = int64(origin.Row()); bytes.Equal(s.event, origin.Event()) {
		return
	}
	s.event = append(s.event[:0], origin.Event()...)
	s.at.set(origin.UnixMicro() * 1000)
	s.handledAt.set(time.Now().UnixNano())
	s.snapshot.text, s.snapshot.isNull = strconv.AppendBool(s.snapshot.text[:0], snapshot), false
	if s.afterRow = s.afterRow[:0]; s.isOfWAL() {
		s.placeInWAL(origin)
	} else {
		s.placeInBinlog(origin)
		s.afterRow = s.cells[s.rowAt+1:].append(s.afterRow)
	}
	if !s.snapshot.avro {
		s.afterRow = append(s.afterRow, '}')
	}
	s.beforeRow, s.handledText = s.cells[:s.rowAt].appendOpen(s.beforeRow[:0]), s.handled.append(s.handledText[:0])
}

func (s *source) append(dst []byte) []byte {
	if dst = append(dst, s.beforeRow...); !s.isOfWAL() {
		dst = s.row.append(dst)
	}
	return append(dst, s.afterRow...)
}

// placeInWAL takes an origin's segment for the end of the commit before it.
func (s *source) placeInWAL(origin change.PackedOrigin) {
	b := append(s.sequence.text[:0], '[')
	if len(origin.Segment()) == 0 {
		b = append(b, "null"...)
	} else {
		b = append(append(append(b, '"'), origin.Segment()...), '"')
	}
	s.sequence.text, s.sequence.isNull = append(strconv.AppendUint(append(b, `,"`...), origin.Offset(), 10), `"]`...), false
	s.lsn.number, s.lsn.isNull = int64(origin.Offset()), false
	s.txID.number, s.txID.isNull = 0, len(origin.Transaction()) == 0
	for _, digit := range origin.Transaction() {
		s.txID.number = s.txID.number*10 + int64(digit-'0')
	}
}

func (s *source) placeInBinlog(origin change.PackedOrigin) {
	s.gtid.setText(origin.Transaction())
	s.file.setText(origin.Segment())
	s.server.number, s.offset.number, s.thread.number = int64(origin.Server()), int64(origin.Offset()), int64(origin.Session())
	s.gtid.isNull, s.thread.isNull = len(s.gtid.text) == 0, s.thread.number == 0
}
