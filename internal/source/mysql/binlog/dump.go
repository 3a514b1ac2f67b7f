package binlog

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/klauspost/compress/zstd"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source/mysql/rows"
	"github.com/tailrace-cdc/tailrace/internal/source/mysql/wire"
)

const (
	heartbeatPeriod = 500 * time.Millisecond
	firstOffset     = 4
)

// A dump is the server's side of the replication connection: a list of checked events.
type dump struct {
	conn *wire.Conn
	// checksums follows each file's format description.
	checksums bool
	inflater  *zstd.Decoder
	expander  rows.Inflater
	inflated  []byte
}

// request asks for the binlog from a set of GTIDs, or if that is nil from a place.
func (d *dump) request(options *Options, gtids mysql.GTIDSet, from Place) error {
	// Claiming no checksums spares the first event, which precedes any format description, of one.
	if err := d.conn.Exec(fmt.Sprintf("SET @source_binlog_checksum = 'NONE', @master_binlog_checksum = 'NONE', "+
		"@source_heartbeat_period = %[1]d, @master_heartbeat_period = %[1]d, @mariadb_slave_capability = 4",
		heartbeatPeriod.Nanoseconds())); err != nil {
		return err
	}
	le := binary.LittleEndian
	var flags uint16
	if !options.MariaDB {
		const wideHeartbeats = 1 << 1
		flags = wideHeartbeats
	}
	if gtids != nil {
		encoded := gtids.Encode()
		request := le.AppendUint32(le.AppendUint16(nil, flags), options.ServerID)
		request = le.AppendUint64(le.AppendUint32(request, 0), firstOffset) // no file
		return d.conn.Send(mysql.COM_BINLOG_DUMP_GTID, append(le.AppendUint32(request, uint32(len(encoded))), encoded...))
	}
	if from.Offset > math.MaxUint32 { // the request can't say so; the receiver drops what it has seen
		from.Offset = firstOffset
	}
	request := le.AppendUint32(le.AppendUint16(le.AppendUint32(nil, uint32(from.Offset)), flags), options.ServerID)
	return d.conn.Send(mysql.COM_BINLOG_DUMP, append(request, from.File...))
}

// next returns an event, good until the next call. The body of a compressed
// transaction is left for inflate.
func (d *dump) next() (h header, body []byte, err error) {
	head, err := d.conn.NextPacket(1 + headerSize)
	if err != nil {
		return h, nil, dumpError(err)
	}
	if h, err = parseHeader(head[min(1, len(head)):]); err != nil || h.kind == eventPayload {
		return h, nil, err
	}
	packet, err := d.conn.ReadPacket()
	if err != nil {
		return h, nil, err
	}
	event := packet[1:]
	if len(event) != int(h.size) {
		return h, nil, errEventShort
	}
	if h.kind == eventFormatDescription { // it ends in the algorithm and room for a checksum
		d.checksums = event[len(event)-checksumSize-1] == 1
	} else if d.checksums {
		end := len(event) - checksumSize
		if end < headerSize || crc32.ChecksumIEEE(event[:end]) != binary.LittleEndian.Uint32(event[end:]) {
			return h, nil, errChecksum
		}
		event = event[:end]
	}
	return h, event[headerSize:], nil
}

var errChecksum = errors.New("a binlog event fails its checksum; if that happens again after a restart, " +
	"the source's binlog is damaged: use another replica, or purge the file and run tailrace resync --all")

func dumpError(err error) error {
	switch {
	case errors.Is(err, io.EOF):
		return change.Transient(errors.New("the source ended the binlog stream"))
	case !wire.HasCode(err, mysql.ER_MASTER_FATAL_ERROR_READING_BINLOG, 4052):
		return err
	case strings.Contains(err.Error(), "same server_uuid/server_id"):
		return errors.New("another replica connected with this job's server-id; unset source.server-id, or give it one that is free")
	default:
		return &change.GapError{Cause: "the source can't send its binlog from the checkpoint: " + err.Error()}
	}
}

// inflate streams the events of the compressed transaction that next has just announced.
func (d *dump) inflate(h header, each func(header, []byte) error) error {
	if _, err := io.CopyN(io.Discard, d.conn, 1); err != nil {
		return err
	}
	size, sum := int64(h.size), crc32.NewIEEE()
	if d.checksums {
		size -= checksumSize
	}
	event := io.TeeReader(io.LimitReader(d.conn, size), sum)
	events, err := d.openPayload(event)
	if err != nil {
		return err
	}
	if err := d.eachInflated(events, each); err != nil {
		return err
	}
	trailer, err := d.conn.ReadPacket()
	if err == nil && d.checksums && (len(trailer) != checksumSize || sum.Sum32() != binary.LittleEndian.Uint32(trailer)) {
		return errChecksum
	}
	return err
}

// openPayload reads the header and the fields before a compressed transaction's data.
func (d *dump) openPayload(event io.Reader) (io.Reader, error) {
	const fieldEnd, fieldCompression, compressionZstd = 0, 2, 0
	var scratch [headerSize]byte
	var failure error
	read := func(n int) []byte {
		if failure == nil && n > len(scratch) {
			failure = errEventShort
		}
		if failure != nil {
			return []byte{fieldEnd}
		}
		_, failure = io.ReadFull(event, scratch[:n])
		return scratch[:n]
	}
	read(headerSize)
	compressed := true
	for field := read(1)[0]; field != fieldEnd; field = read(1)[0] {
		value := wire.Cursor{Rest: read(int(read(1)[0]))}
		if field == fieldCompression {
			compressed = value.Packed() == compressionZstd
		}
	}
	if failure != nil || !compressed {
		return event, failure
	}
	if d.inflater == nil {
		if d.inflater, failure = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1)); failure != nil {
			return nil, failure
		}
	}
	return d.inflater, d.inflater.Reset(event)
}

func (d *dump) eachInflated(events io.Reader, each func(header, []byte) error) error {
	defer func() {
		if cap(d.inflated) > spillAt {
			d.inflated = nil
		}
	}()
	var head [headerSize]byte
	for {
		if _, err := io.ReadFull(events, head[:]); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("inflate a compressed transaction: %w", err)
		}
		h, err := parseHeader(head[:])
		if err != nil {
			return err
		}
		size := int(h.size) - headerSize
		if cap(d.inflated) < size {
			d.inflated = make([]byte, size)
		}
		if _, err := io.ReadFull(events, d.inflated[:size]); err != nil {
			return fmt.Errorf("inflate a compressed transaction: %w", err)
		}
		if err := each(h, d.inflated[:size]); err != nil {
			return err
		}
	}
}
