package clickhouse

import (
	"encoding/binary"

	"github.com/ClickHouse/ch-go/proto"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// An encoded is one column of a block in ClickHouse's Native format. Most
// fixed-width vectors are in that format already, and are sent as they are.
type encoded struct {
	kind  string
	rows  int
	parts [][]byte
}

func (e *encoded) Type() proto.ColumnType { return proto.ColumnType(e.kind) }
func (e *encoded) Rows() int              { return e.rows }

func (e *encoded) EncodeColumn(b *proto.Buffer) {
	for _, part := range e.parts {
		b.PutRaw(part)
	}
}

func (e *encoded) WriteColumn(w *proto.Writer) {
	for _, part := range e.parts {
		w.ChainWrite(part)
	}
}

// An encoder holds the columns that need converting, until the next block.
type encoder struct {
	calendar
	room []byte
}

// reset makes room for a batch in one piece, so that it needn't grow.
func (e *encoder) reset(b *change.Batch) {
	const keepAtMost = 32 << 20
	if need := b.Bytes() + 4096; cap(e.room) < need || cap(e.room) > max(keepAtMost, 2*need) {
		e.room = make([]byte, 0, need+need/8)
	}
	e.room = e.room[:0]
}

// put keeps what write appends.
func (e *encoder) put(write func(dst []byte) []byte) []byte {
	start := len(e.room)
	e.room = write(e.room)
	return e.room[start:]
}

// field encodes one column, and counts the values that dateRule changed.
func (e *encoder) field(f *change.Field, v *change.Vector, rows int) (_ *encoded, adjusted int) {
	out := &encoded{kind: sentTypeOf(f), rows: rows}
	t := &f.Type
	if v.Nullable && t.Kind != change.Enum && t.Kind != change.Embedding {
		out.parts = append(out.parts, v.Nulls)
	}
	unit := int64(change.Pow10[max(0, 6-t.Scale)])
	moments := func(convert func(uint64) (int64, bool), unit int64) []byte {
		return e.put(func(dst []byte) []byte {
			dst, adjusted = appendMoments(dst, v, rows, convert, unit)
			return dst
		})
	}
	data := v.Data
	switch t.Kind {
	case change.Date:
		data = moments(date32, 1)
	case change.DateTime:
		// A zoned column's range is in its own zone, and its values have been fitted to that.
		data = moments(calendar{narrow: e.narrow && !isZoned(f)}.dateTime64, unit)
	case change.Timestamp:
		data = moments(timestamp64, unit)
	case change.Time:
		data = e.put(func(dst []byte) []byte { return appendTimes(dst, t, v, rows) })
	case change.Enum:
		var values []byte
		values, data = e.dictionary(v, rows)
		out.parts = append(out.parts, values)
	case change.Embedding:
		out.parts = append(out.parts, e.put(func(dst []byte) []byte { return appendArrayEnds(dst, v) }))
	case change.Text, change.Binary, change.Set, change.JSON, change.Geometry:
		data = e.put(func(dst []byte) []byte { return appendStrings(dst, v) })
	case change.Int, change.Float, change.Double, change.Decimal, change.Bit, change.Year:
	}
	out.parts = append(out.parts, data)
	return out, adjusted
}

func appendMoments(dst []byte, v *change.Vector, rows int, convert func(uint64) (int64, bool), unit int64) (_ []byte, adjusted int) {
	for row := range rows {
		var n int64
		if !v.IsNull(row) {
			var exact bool
			if n, exact = convert(change.Uint(v.Value(row))); !exact {
				adjusted++
			}
		}
		if unit > 1 {
			n /= unit
		}
		dst = binary.LittleEndian.AppendUint64(dst, uint64(n))[:len(dst)+v.Width]
	}
	return dst, adjusted
}

func appendTimes(dst []byte, t *change.Type, v *change.Vector, rows int) []byte {
	for row := range rows {
		start := len(dst)
		dst = t.AppendText(append(dst, 0), v.Value(row))
		dst[start] = byte(len(dst) - start - 1)
	}
	return dst
}

func appendStrings(dst []byte, v *change.Vector) []byte {
	start := 0
	for _, end := range v.Ends {
		dst = append(binary.AppendUvarint(dst, uint64(end-start)), v.Data[start:end]...)
		start = end
	}
	return dst
}

func appendArrayEnds(dst []byte, v *change.Vector) []byte {
	for _, end := range v.Ends {
		dst = binary.LittleEndian.AppendUint64(dst, uint64(end/4))
	}
	return dst
}

// dictionary encodes a LowCardinality column: its distinct values, then an index per row.
// It returns the two apart, as the values are known only after the last row.
func (e *encoder) dictionary(v *change.Vector, rows int) (values, indexes []byte) {
	const formatVersion, uint32Indexes, ownDictionary = 1, 2, 1<<9 | 1<<10
	le, labels := binary.LittleEndian, newLabelSet(v.Nullable)
	indexes = e.put(func(dst []byte) []byte {
		dst = le.AppendUint64(dst, uint64(rows))
		for row := range rows {
			var n uint32
			if !v.IsNull(row) {
				n = labels.indexOf(v.Value(row))
			}
			dst = le.AppendUint32(dst, n)
		}
		return dst
	})
	return e.put(func(dst []byte) []byte {
		dst = le.AppendUint64(le.AppendUint64(le.AppendUint64(dst, formatVersion), uint32Indexes|ownDictionary), uint64(len(labels.Ends)))
		return appendStrings(dst, &labels.Vector)
	}), indexes
}

type labelSet struct {
	change.Vector
	index map[string]uint32
}

func newLabelSet(nullable bool) *labelSet {
	s := &labelSet{index: map[string]uint32{}}
	if nullable {
		s.Append(nil) // the first entry stands for NULL
	}
	return s
}

func (s *labelSet) indexOf(label []byte) uint32 {
	n, known := s.index[string(label)]
	if !known {
		n = uint32(len(s.Ends))
		s.index[string(label)] = n
		s.Append(label)
	}
	return n
}
