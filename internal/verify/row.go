package verify

import (
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A form brings rows of the source and of the copy into one shape.
type form struct {
	layout *change.Layout
	// Either sink or replay is set. The values of a replay are texts.
	sink   change.CopyReader
	replay change.Replay
	// compared holds the positions of the fields that the source feeds, and key those of the key.
	compared, key []int
	// seed is random, so that no pair of values collides in two runs.
	seed maphash.Seed
}

func newForm(layout *change.Layout, sink change.CopyReader, replay change.Replay) *form {
	f := &form{layout: layout, sink: sink, replay: replay, key: layout.KeyPositions(), seed: maphash.MakeSeed()}
	for i, field := range layout.Fields {
		if field.Role.FromSource() {
			f.compared = append(f.compared, i)
		}
	}
	return f
}

// A row is reused from one to the next.
type row struct {
	*form
	// cells holds each field's value, nil for NULL. One that is unreadable has the sink's text instead.
	cells      [][]byte
	unreadable []bool
	parsed     [][]byte
	// stored gives each field's value as the copy has it.
	stored []func(value []byte) []byte
	// hashes has one per compared field.
	hashes []uint64
	// identity is the key's values, or for a keyless table the row's digest and start.
	identity []byte
	text     []byte
}

func (f *form) newRow() *row {
	n := len(f.layout.Fields)
	r := &row{form: f, cells: make([][]byte, n), unreadable: make([]bool, n), parsed: make([][]byte, n), hashes: make([]uint64, len(f.compared))}
	for at := range n {
		if field := &f.layout.Fields[at]; f.replay != nil {
			r.stored = append(r.stored, f.replay.Stored(field))
		} else {
			r.stored = append(r.stored, func(value []byte) []byte { return f.sink.Stored(field, value) })
		}
	}
	return r
}

var empty = []byte{}

func (r *row) setFromSource(b *change.Batch, index int) {
	for _, at := range r.compared {
		var value []byte
		if v := &b.Columns[at]; !v.IsNull(index) {
			if value = v.Value(index); value == nil {
				value = empty
			}
		}
		r.cells[at] = r.stored[at](value)
	}
	r.finish()
}

func (r *row) setFromSink(values [][]byte) {
	for _, at := range r.compared {
		r.cells[at], r.unreadable[at] = values[at], false
		if t := &r.layout.Fields[at].Type; values[at] != nil && t.Width() > 0 && r.replay == nil {
			var readable bool
			if r.parsed[at], readable = t.Parse(r.parsed[at][:0], values[at]); readable {
				r.cells[at] = r.parsed[at]
			}
			r.unreadable[at] = !readable
		}
	}
	r.finish()
}

const previewBytes = 120

func (r *row) finish() {
	for i, at := range r.compared {
		r.hashes[i] = maphash.Bytes(r.seed, r.cells[at])
		if r.cells[at] == nil {
			r.hashes[i]++
		} else if r.unreadable[at] {
			r.hashes[i] += 2
		}
	}
	r.identity = r.identity[:0]
	for _, at := range r.key {
		r.text = r.appendText(r.text[:0], at)
		r.identity = append(binary.AppendUvarint(r.identity, uint64(len(r.text))), r.text...)
	}
	if len(r.key) > 0 {
		return
	}
	r.identity = binary.LittleEndian.AppendUint64(r.identity, r.digest())
	for i := 0; i < len(r.compared) && len(r.identity) < previewBytes; i++ {
		if at := r.compared[i]; r.cells[at] == nil {
			r.identity = append(r.identity, "NULL, "...)
		} else {
			r.text = r.appendText(r.text[:0], at)
			r.identity = append(append(r.identity, r.text[:min(len(r.text), previewBytes)]...), ", "...)
		}
	}
}

func (r *row) appendText(dst []byte, at int) []byte {
	if r.cells[at] == nil || r.unreadable[at] || r.replay != nil {
		return append(dst, r.cells[at]...)
	}
	return r.layout.Fields[at].Type.AppendText(dst, r.cells[at])
}

func (r *row) digest() (digest uint64) {
	for _, hash := range r.hashes {
		digest = maphash.Comparable(r.seed, [2]uint64{digest, hash})
	}
	return digest
}

// keyOf reverses a keyed row's identity.
func keyOf(identity string) (key change.RowKey) {
	for rest := []byte(identity); len(rest) > 0; {
		size, n := binary.Uvarint(rest)
		key, rest = append(key, slices.Clip(rest[n:][:size])), rest[n+int(size):]
	}
	return key
}

func previewOf(identity string) string {
	return strings.ToValidUTF8(strings.TrimSuffix(identity[8:], ", "), string(utf8.RuneError))
}

func (f *form) describe(key change.RowKey) map[string]string {
	described := map[string]string{}
	for i, at := range f.key {
		field := &f.layout.Fields[at]
		if described[field.Name] = string(key[i]); field.Type.Kind == change.Binary && f.replay == nil || !utf8.Valid(key[i]) {
			described[field.Name] = fmt.Sprintf("0x%X", key[i])
		}
	}
	return described
}
