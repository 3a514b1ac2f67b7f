package binlog

import "github.com/tailrace-cdc/tailrace/internal/source/mysql/wire"

// plainKinds gives, for each of the events that MariaDB's log_bin_compress writes, the one that it stands for.
var plainKinds = map[byte]byte{165: eventQuery, 166: eventWriteRowsV1, 167: eventUpdateRowsV1, 168: eventDeleteRowsV1,
	169: eventWriteRows, 170: eventUpdateRows, 171: eventDeleteRows}

// expand returns such an event as the plain one, good until the next call. Only its statement or its rows are compressed.
func (d *dump) expand(h header, body []byte) (header, []byte, error) {
	h.kind = plainKinds[h.kind]
	in := wire.Cursor{Rest: body}
	if h.kind == eventQuery {
		_, _, text, _, err := splitQuery(h.kind, body)
		in.Rest, in.Short = text, err != nil
	} else {
		if in.Take(tablePrefixSize); h.kind >= eventWriteRows {
			in.Take(int(in.Uint(2)) - 2)
		}
		bitmap := (int(in.Packed()) + 7) / 8
		if in.Take(bitmap); h.kind == eventUpdateRows || h.kind == eventUpdateRowsV1 {
			in.Take(bitmap)
		}
	}
	if in.Short {
		return h, nil, errEventShort
	}
	plain, err := d.expander.Append(append(d.inflated[:0], body[:len(body)-len(in.Rest)]...), in.Rest)
	if cap(plain) <= spillAt {
		d.inflated = plain
	}
	h.size = uint32(headerSize + len(plain)) // the sequence advances by it, which must exceed the number of rows
	return h, plain, err
}
