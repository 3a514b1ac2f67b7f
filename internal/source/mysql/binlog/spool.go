package binlog

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/tailrace-cdc/tailrace/internal/spill"
)

// The kinds of record in a spool.
const (
	recordTableMap  = iota // a table map's body
	recordRows             // the event's type and size, then its body
	recordSkipped          // the size of rows events that were left out
	recordQuery            // the event's type, whether its transaction goes on, whether it may use a temporary table, then its body
	recordGap              // why rows may have changed unseen
	recordFile             // the binlog file's creation time, then its name
	recordPrepared         // the open XA transactions, in JSON
	recordOrigin           // where the next rows are; see receiver.addOrigin
	recordSkipRows         // how many of the next rows to leave out
	recordSkip             // what is left of Bookmark.Skip, in JSON
	recordOverdue          // the next transaction is past Options.Until
	recordBoundary         // see receiver.publish
	recordHeaderLen = 1 + 4
)

const (
	// spillAt is how much of one transaction stays in memory.
	spillAt = 4 << 20
	// spillStep is how much is gathered for each write once it has spilled.
	spillStep = 256 << 10
)

// A spool is a list of records, whose start is on disk if it is long.
type spool struct {
	dir    string
	file   *spill.File
	onDisk int64
	tail   []byte
}

func (s *spool) size() int64 { return s.onDisk + int64(len(s.tail)) }

func (s *spool) add(kind byte, prefix, body []byte) error {
	s.tail = binary.LittleEndian.AppendUint32(append(s.tail, kind), uint32(len(prefix)+len(body)))
	s.tail = append(s.tail, prefix...)
	if pending := len(s.tail) + len(body); pending < spillStep || s.file == nil && pending < spillAt {
		s.tail = append(s.tail, body...)
		return nil
	}
	if err := s.spill(); err != nil {
		return err
	}
	return s.write(body)
}

// spill moves all records to disk.
func (s *spool) spill() (err error) {
	if s.file == nil {
		if s.file, err = spill.Create(s.dir); err != nil {
			return spillError(err)
		}
	}
	err = s.write(s.tail)
	s.tail = s.tail[:0]
	return err
}

func (s *spool) write(b []byte) error {
	n, err := s.file.WriteAt(b, s.onDisk)
	s.onDisk += int64(n)
	return spillError(err)
}

func spillError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("keep a large transaction on disk: %w; make room, or set source.spill.dir to a writable directory", err)
}

// rollBack drops the rows from an offset on. It keeps statements, since one that
// wrote to a table without transactions stays in effect.
func (s *spool) rollBack(from int64) error {
	statements := &spool{dir: s.dir}
	defer statements.reset()
	if err := statements.addStatements(s, from); err != nil {
		return err
	}
	s.truncate(from)
	return s.addStatements(statements, 0)
}

func (s *spool) addStatements(other *spool, from int64) error {
	var records spoolReader
	for records.open(other, from); ; {
		kind, record, err := records.next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil && (kind == recordQuery || kind == recordGap) {
			err = s.add(kind, nil, record)
		}
		if err != nil {
			return err
		}
	}
}

func (s *spool) truncate(size int64) {
	s.onDisk = min(s.onDisk, size)
	s.tail = s.tail[:size-s.onDisk]
}

func (s *spool) reset() {
	if s.file != nil {
		s.file.Close()
	}
	s.file, s.onDisk, s.tail = nil, 0, s.tail[:0]
}

// detach moves the records to a spool of their own, on disk if asked, and leaves s empty.
func (s *spool) detach(toDisk bool) (*spool, error) {
	if toDisk || s.file != nil {
		if err := s.spill(); err != nil {
			return nil, err
		}
	}
	detached := &spool{dir: s.dir, file: s.file, onDisk: s.onDisk, tail: append([]byte(nil), s.tail...)}
	s.file = nil
	s.reset()
	return detached, nil
}

// A spoolReader reads a spool's records once.
type spoolReader struct {
	spool  *spool
	disk   *bufio.Reader
	rest   []byte
	record []byte
}

func (r *spoolReader) open(s *spool, from int64) {
	r.spool, r.disk, r.rest, r.record = s, nil, s.tail[max(0, from-s.onDisk):], nil
	if s.onDisk > from {
		r.disk = bufio.NewReaderSize(io.NewSectionReader(s.file, from, s.onDisk-from), spillStep)
	}
}

// next returns a record, good until the next call, or io.EOF.
func (r *spoolReader) next() (kind byte, record []byte, err error) {
	if r.disk != nil {
		if kind, record, err = r.nextOnDisk(); !errors.Is(err, io.EOF) {
			return kind, record, spillError(err)
		}
		r.disk = nil
	}
	if len(r.rest) == 0 {
		return 0, nil, io.EOF
	}
	end := recordHeaderLen + int(binary.LittleEndian.Uint32(r.rest[1:]))
	kind, record, r.rest = r.rest[0], r.rest[recordHeaderLen:end], r.rest[end:]
	return kind, record, nil
}

func (r *spoolReader) nextOnDisk() (kind byte, record []byte, err error) {
	head, err := r.disk.Peek(recordHeaderLen)
	if err != nil {
		return 0, nil, err
	}
	size := recordHeaderLen + int(binary.LittleEndian.Uint32(head[1:]))
	if cap(r.record) < size {
		r.record = make([]byte, size)
	}
	if _, err := io.ReadFull(r.disk, r.record[:size]); err != nil {
		return 0, nil, err
	}
	return r.record[0], r.record[recordHeaderLen:size], nil
}
