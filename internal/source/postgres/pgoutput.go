package postgres

import (
	"bytes"
	"encoding/binary"
	"errors"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// The kinds of message in version 1 of pgoutput, and the server's sign of life.
const (
	beginMessage, commitMessage, relationMessage, truncateMessage = 'B', 'C', 'R', 'T'
	insertMessage, updateMessage, deleteMessage, keepalive        = 'I', 'U', 'D', 'k'
)

var errMalformed = errors.New("the source has sent a message that can't be read")

// A message is one of pgoutput's, or a keepalive.
type message struct {
	kind byte
	// at is where its record starts, or how far the server has read.
	at   lsn
	body []byte
}

// parseMessage reads the body of a CopyData.
func parseMessage(data []byte) (message, error) {
	in := cursor{rest: data}
	m := message{kind: in.byte(), at: lsn(in.uint64())}
	if m.kind == 'w' {
		in.take(16) // the end of the WAL, and the server's clock
		m.kind = in.byte()
	} else if m.kind != keepalive {
		return m, errMalformed
	}
	m.body = in.rest
	return m, in.err()
}

func (m *message) isRow() bool {
	return (m.kind == insertMessage || m.kind == updateMessage || m.kind == deleteMessage) && len(m.body) >= 4
}

// table is that of a row.
func (m *message) table() oid { return binary.BigEndian.Uint32(m.body) }

// A cursor reads a message. Past its end it gives zeros, and is short.
type cursor struct {
	rest  []byte
	short bool
}

func (c *cursor) take(n int) []byte {
	if n < 0 || n > len(c.rest) {
		c.rest, c.short = nil, true
		return make([]byte, min(max(n, 0), 8))
	}
	taken := c.rest[:n:n]
	c.rest = c.rest[n:]
	return taken
}

func (c *cursor) byte() byte     { return c.take(1)[0] }
func (c *cursor) uint16() int    { return int(binary.BigEndian.Uint16(c.take(2))) }
func (c *cursor) uint32() uint32 { return binary.BigEndian.Uint32(c.take(4)) }
func (c *cursor) uint64() uint64 { return binary.BigEndian.Uint64(c.take(8)) }

func (c *cursor) text() string {
	text := c.take(bytes.IndexByte(c.rest, 0))
	c.take(1)
	return string(text)
}

func (c *cursor) err() error {
	if c.short {
		return errMalformed
	}
	return nil
}

// epoch is 2000-01-01 in Unix microseconds, from which the server counts.
const epoch = 946_684_800_000_000

func timeOf(micros int64) time.Time { return time.UnixMicro(epoch + micros) }

// A relation is a table, or a partition, as the server describes it ahead of its rows.
type relation struct {
	oid     oid
	name    change.TableName
	columns []sentColumn
	// full means that old rows come whole.
	full bool
}

type sentColumn struct {
	name       string
	typ        oid
	modifier   int32
	inIdentity bool
}

func parseRelation(body []byte) (*relation, error) {
	in := cursor{rest: body}
	r := &relation{oid: in.uint32(), name: change.TableName{Database: in.text(), Table: in.text()}, full: in.byte() == fullIdentity}
	for count := in.uint16(); count > 0 && !in.short; count-- {
		r.columns = append(r.columns, sentColumn{inIdentity: in.byte()&1 != 0, name: in.text(), typ: in.uint32(), modifier: int32(in.uint32())})
	}
	return r, in.err()
}

func parseTruncate(body []byte) (tables []oid, err error) {
	in := cursor{rest: body}
	count := in.uint32()
	for in.byte(); count > 0 && !in.short; count-- {
		tables = append(tables, in.uint32())
	}
	return tables, in.err()
}

// A tuple is one image of a row. A value is nil for NULL, and for one that is stored out of line and has not changed.
type tuple struct {
	values [][]byte
	// unchanged lists those.
	unchanged []int
}

func (t *tuple) parse(in *cursor, columns int) {
	t.values, t.unchanged = t.values[:0], t.unchanged[:0]
	in.short = in.uint16() != columns || in.short
	for i := 0; i < columns && !in.short; i++ {
		var value []byte
		switch in.byte() {
		case 't':
			value = in.take(int(in.uint32()))
		case 'u':
			t.unchanged = append(t.unchanged, i)
		case 'n':
		default:
			in.short = true
		}
		t.values = append(t.values, value)
	}
}

// A rowChange is an insert, an update or a delete.
type rowChange struct {
	// hasOld is false for an insert, and for an update that keeps the key unless old rows come whole. wholeOld tells those from keys.
	hasOld, wholeOld bool
	old, new         tuple
}

// parse leaves an unchanged value in new only if old lacks it too.
func (c *rowChange) parse(m *message, columns int) error {
	in := cursor{rest: m.body[4:]}
	mark := in.byte()
	if c.hasOld, c.wholeOld = mark == 'K' || mark == 'O', mark == 'O'; c.hasOld {
		if c.old.parse(&in, columns); m.kind == deleteMessage {
			return in.err()
		}
		mark = in.byte()
	}
	if c.new.parse(&in, columns); mark != 'N' || in.short || m.kind == deleteMessage {
		return errMalformed
	}
	lacked := c.new.unchanged[:0]
	for _, i := range c.new.unchanged {
		if c.hasOld && c.old.values[i] != nil {
			c.new.values[i] = c.old.values[i]
		} else {
			lacked = append(lacked, i)
		}
	}
	c.new.unchanged = lacked
	return nil
}
