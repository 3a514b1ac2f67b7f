package change

import (
	"encoding/binary"
	"time"
)

// An Origin is a place in a source's log: that of an event, or that at which a snapshot's rows were emitted.
type Origin struct {
	// Segment names the part of the log that Offset counts in, if the log has parts.
	Segment string
	Offset  uint64
	// Transaction is the event's transaction's global id, if it has one, and Time is when that committed.
	Transaction string
	Time        time.Time
	// Began is the Offset of its transaction's first rows, by which one without a global id is known.
	Began uint64
	// Server and Session are the source's numbers for where the event began. 0 is unknown.
	Server  uint32
	Session uint32
	// VersionsPerRow is 2 for updates, and otherwise 1.
	VersionsPerRow uint64
}

// A PackedOrigin is an Origin as a value of a Vector, followed by a row's number within the event.
type PackedOrigin []byte

// The places of a PackedOrigin's fixed parts. The segment and the transaction follow them.
const (
	packedOffset, packedTime, packedServer, packedSession = 0, 8, 16, 20
	packedBegan, packedSegmentLength, packedSegment       = 24, 32, 34
	packedRowSize                                         = 4
)

// AppendPacked appends the PackedOrigin of one of the event's rows.
func (o *Origin) AppendPacked(dst []byte, row uint32) PackedOrigin {
	le := binary.LittleEndian
	dst = le.AppendUint64(le.AppendUint64(dst, o.Offset), uint64(o.Time.UnixMicro()))
	dst = le.AppendUint64(le.AppendUint32(le.AppendUint32(dst, o.Server), o.Session), o.Began)
	dst = append(le.AppendUint16(dst, uint16(len(o.Segment))), o.Segment...)
	return le.AppendUint32(append(dst, o.Transaction...), row)
}

// Event is the part that all rows of one event share.
func (p PackedOrigin) Event() []byte { return p[:len(p)-packedRowSize] }

// Row counts within the event, from 0.
func (p PackedOrigin) Row() uint64 { return Uint(p[len(p)-packedRowSize:]) }

// Offset is Origin.Offset.
func (p PackedOrigin) Offset() uint64 { return Uint(p[packedOffset:packedTime]) }

// UnixMicro is Origin.Time.
func (p PackedOrigin) UnixMicro() int64 { return Signed(p[packedTime:packedServer]) }

// Server is Origin.Server.
func (p PackedOrigin) Server() uint64 { return Uint(p[packedServer:packedSession]) }

// Session is Origin.Session.
func (p PackedOrigin) Session() uint64 { return Uint(p[packedSession:packedBegan]) }

// Began is Origin.Began.
func (p PackedOrigin) Began() uint64 { return Uint(p[packedBegan:packedSegmentLength]) }

// Segment is Origin.Segment.
func (p PackedOrigin) Segment() []byte {
	return p[packedSegment:][:Uint(p[packedSegmentLength:packedSegment])]
}

// Transaction is Origin.Transaction.
func (p PackedOrigin) Transaction() []byte { return p.Event()[packedSegment+len(p.Segment()):] }
