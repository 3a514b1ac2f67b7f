// Package binlog follows a server's binary log over one replication connection.
//
// Invariant: a Reader hands over only whole, committed transactions. Each is
// held back, on disk if it is large, until its commit arrives. So a cut
// connection, a rollback to a savepoint and an XA transaction that is prepared
// but never committed all look the same downstream: like nothing.
package binlog

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A Position is a place in one server's binlog, by file and offset, by GTIDs, or both.
type Position struct {
	File   string
	Offset uint64
	GTIDs  mysql.GTIDSet
}

// Covers implements change.Position. Offsets decide where both sides have them.
func (p *Position) Covers(other change.Position) bool {
	o := other.(*Position)
	if p.File != "" && o.File != "" {
		return compareOffsets(p.File, p.Offset, o.File, o.Offset) >= 0
	}
	return p.GTIDs != nil && o.GTIDs != nil && p.GTIDs.Contain(o.GTIDs)
}

func (p *Position) String() string {
	if p.File == "" && p.GTIDs != nil {
		return "GTIDs " + p.GTIDs.String()
	}
	return fmt.Sprintf("%s:%d", p.File, p.Offset)
}

// compareOffsets orders files by their number, whose width grows after 999999.
func compareOffsets(fileA string, offsetA uint64, fileB string, offsetB uint64) int {
	if fileA == fileB {
		return cmp.Compare(offsetA, offsetB)
	}
	a, b := fileA[strings.LastIndexByte(fileA, '.')+1:], fileB[strings.LastIndexByte(fileB, '.')+1:]
	return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b), cmp.Compare(offsetA, offsetB))
}

// widenOffset finds the full offset of an event's end, which its header gives
// in 32 bits: the first at or after the previous end that has those low bits.
func widenOffset(previous uint64, low uint32) uint64 {
	return previous + uint64(low-uint32(previous))
}

// A Bookmark is where a Reader carries on.
type Bookmark struct {
	Place
	// GTIDs is the exact set of transactions read. It is nil when following by file and offset.
	GTIDs *string `json:"gtids,omitempty"`
	// Prepared lists XA transactions that wait for their commit. Their rows are read again.
	Prepared []Prepared `json:"prepared,omitempty"`
	Skip     Skip       `json:"skip,omitzero"`
}

// A Skip passes over so many events, and then so many rows of the next event with rows.
type Skip struct {
	Events int `json:"events,omitempty"`
	Rows   int `json:"rows,omitempty"`
}

// A Place is an offset in a binlog file.
type Place struct {
	File   string `json:"file,omitempty"`
	Offset uint64 `json:"offset,omitempty"`
	// FileCreated tells the file from one that took its name after the logs were reset.
	FileCreated uint32 `json:"file_created,omitempty"`
}

func (p Place) before(o Place) bool { return compareOffsets(p.File, p.Offset, o.File, o.Offset) < 0 }

// A Prepared is an XA transaction that has been prepared.
type Prepared struct {
	XID   string `json:"xid"`
	GTID  string `json:"gtid,omitempty"`
	Start Place  `json:"start"`
	// Time is when it was logged, in seconds since 1970. The first release didn't store it.
	Time int64 `json:"time,omitempty"`
}
