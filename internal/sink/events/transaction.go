package events

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A Transaction counts the events of the source's transaction in hand, for their blocks and for its END.
type Transaction struct {
	format *debezium
	// key is nil while none is open. origin is that of its last event.
	key         []byte
	origin      change.PackedOrigin
	events      int64
	collections []string
	counts      map[string]int64

	// block is that of the event in hand, and all null if that has none.
	block   group
	scratch []byte
}

func (d *debezium) newTransaction() *Transaction {
	t := &Transaction{format: d, counts: map[string]int64{}, block: d.group(transactionField)}
	for _, c := range t.block {
		c.isNull = true
	}
	return t
}

// Transaction implements Chronicler.
func (d *debezium) Transaction() *Transaction {
	if d.TransactionTopic == "" {
		return nil
	}
	return d.transaction
}

// appendKey tells transactions apart. It is the id of one of MySQL's.
func appendKey(dst []byte, origin change.PackedOrigin) []byte {
	if len(origin.Transaction()) > 0 {
		return append(dst, origin.Transaction()...)
	}
	return strconv.AppendUint(append(append(append(dst, "file="...), origin.Segment()...), ",pos="...), origin.Began(), 10)
}

func (t *Transaction) appendID(dst []byte) []byte {
	if dst = append(dst, t.key...); t.format.connector() == postgresConnector {
		return strconv.AppendUint(append(dst, ':'), t.origin.Offset(), 10)
	}
	return dst
}

// Holds reports whether a change is of the one that is open.
func (t *Transaction) Holds(b *change.Batch, row int) bool {
	t.scratch = appendKey(t.scratch[:0], originOf(b, row))
	return bytes.Equal(t.scratch, t.key)
}

// Begin opens that of a change, and returns the event that says so.
func (t *Transaction) Begin(b *change.Batch, row int) *Record {
	t.origin = append(t.origin[:0], originOf(b, row)...)
	t.key, t.events, t.collections = appendKey(nil, t.origin), 0, t.collections[:0]
	clear(t.counts)
	return t.event("BEGIN", "null", "null")
}

// End closes it, and returns the event that says so, or nil if none is open.
func (t *Transaction) End() *Record {
	if t.key == nil {
		return nil
	}
	var counts []string
	for _, name := range t.collections {
		counts = append(counts, fmt.Sprintf(`{"data_collection":%s,"event_count":%d}`, quote(name), t.counts[name]))
	}
	defer func() { t.key = nil }()
	return t.event("END", fmt.Sprint(t.events), "["+strings.Join(counts, ",")+"]")
}

func (t *Transaction) event(status, events, collections string) *Record {
	id := quote(string(t.appendID(nil)))
	return t.format.notice(transactionKey, `{"id":`+id+"}", transactionValue,
		fmt.Sprintf(`{"status":%q,"id":%s,"event_count":%s,"data_collections":%s,"ts_ms":%d}`, status, id, events, collections, t.origin.UnixMicro()/1000))
}

// count makes the block that of the next event. Without a topic it writes nothing, as the encoders of several goroutines then share it.
func (t *Transaction) count(collection string, origin change.PackedOrigin, op byte) {
	if t.format.TransactionTopic == "" {
		return
	}
	has := t.key != nil && (op == 'c' || op == 'u' || op == 'd')
	for _, c := range t.block {
		c.isNull = !has
	}
	if !has {
		return
	}
	if t.counts[collection] == 0 {
		t.collections = append(t.collections, collection)
	}
	t.counts[collection]++
	t.events, t.origin = t.events+1, append(t.origin[:0], origin...)
	t.block[0].text, t.block[1].number, t.block[2].number = t.appendID(t.block[0].text[:0]), t.events, t.counts[collection]
}

func (t *Transaction) appendBlock(dst []byte) []byte {
	switch first := t.block[0]; {
	case first.avro && first.isNull:
		return append(dst, firstBranch...)
	case first.avro:
		return t.block.append(append(dst, secondBranch...))
	case first.isNull:
		return append(dst, `,"transaction":null`...)
	default:
		return append(t.block.appendOpen(append(dst, `,"transaction":`...)), '}')
	}
}

// Heartbeat implements Chronicler.
func (d *debezium) Heartbeat(now time.Time) *Record {
	return d.notice(heartbeatKey, `{"serverName":`+quote(d.Server)+"}", heartbeatValue, fmt.Sprintf(`{"ts_ms":%d}`, now.UnixMilli()))
}

// notice frames an event that is no table's.
func (d *debezium) notice(key connect, keyPayload string, value connect, valuePayload string) *Record {
	if d.notices[value.name] == nil {
		d.notices[key.name], d.notices[value.name] = new(d.frame(key, d.KeySchemas)), new(d.frame(value, d.ValueSchemas))
	}
	return framed(d.notices[key.name], keyPayload, d.notices[value.name], valuePayload)
}
