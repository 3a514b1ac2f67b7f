package binlog

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"strconv"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/source/mysql/wire"
)

// addOrigin records what the Reader must know of the next rows event or statement beyond its content. For most jobs that is nothing.
func (r *receiver) addOrigin(h header, start Place, skipRows int) error {
	le := binary.LittleEndian
	if skipRows > 0 {
		if err := r.add(recordSkipRows, le.AppendUint64(nil, uint64(skipRows)), nil); err != nil {
			return err
		}
	}
	if !r.options.Origins {
		return nil
	}
	b := le.AppendUint64(le.AppendUint64(r.scratch[:0], start.Offset), uint64(cmp.Or(r.committedAt, int64(h.time)*1e6)))
	b = le.AppendUint32(le.AppendUint32(b, h.server), r.session)
	b = append(le.AppendUint16(b, uint16(len(start.File))), start.File...)
	if r.gtid.number != 0 {
		if b = append(b, r.gtid.server.String()...); r.gtid.tag != "" {
			b = append(append(b, ':'), r.gtid.tag...)
		}
		b = strconv.AppendInt(append(b, ':'), r.gtid.number, 10)
	}
	r.scratch = b
	return r.add(recordOrigin, b, nil)
}

func (r *Reader) readOrigin(in wire.Cursor) {
	r.origin.Offset, r.origin.Time = in.Uint(8), time.UnixMicro(int64(in.Uint(8)))
	r.origin.Server, r.origin.Session = uint32(in.Uint(4)), uint32(in.Uint(4))
	if file := in.Take(int(in.Uint(2))); string(file) != r.origin.Segment {
		r.origin.Segment = string(file)
	}
	if string(in.Rest) != r.origin.Transaction {
		r.origin.Transaction = string(in.Rest)
	}
}

// passOver counts an event of a transaction against the bookmark's Skip, and reports whether its rows are to be left out.
func (r *receiver) passOver(kind byte) bool {
	switch kind {
	case eventPreviousGTIDs, eventStop, eventMariaCheckpoint, eventMariaGTIDList:
		return false
	}
	if r.skip.Events == 0 || r.from.GTIDs == nil && !r.from.before(r.at) {
		return false
	}
	r.skip.Events--
	return true
}

// addSkip keeps the Reader's bookmark from skipping again what has been skipped.
func (r *receiver) addSkip(records *spool) error {
	if r.skip == r.from.Skip {
		return nil
	}
	r.from.Skip = r.skip
	left, err := json.Marshal(r.skip)
	if err != nil {
		return err
	}
	return records.add(recordSkip, left, nil)
}

// announceOverdue goes ahead of the first transaction that committed after Options.Until.
func (r *receiver) announceOverdue(micros int64) error {
	if until := r.options.Until; r.overdue || until.IsZero() || micros <= until.UnixMicro() {
		return nil
	}
	r.overdue = true
	var marker spool
	if err := marker.add(recordOverdue, nil, nil); err != nil {
		return err
	}
	return r.queue.put(&marker)
}
