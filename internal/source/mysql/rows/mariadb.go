package rows

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"net/netip"
	"slices"
	"strconv"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source/mysql/ddl"
)

// shapeSizes holds the stored sizes of MariaDB's own types, which the log shows as BINARY.
var shapeSizes = map[string]int{"uuid": 16, "inet6": 16, "inet4": 4}

// appendShaped appends a value of one of those as the server prints it. The log strips trailing zeros.
func appendShaped(dst []byte, shape string, stored []byte) []byte {
	var b [16]byte
	copy(b[:], stored)
	switch shape {
	case "inet4":
		return netip.AddrFrom4([4]byte(b[:4])).AppendTo(dst)
	case "inet6":
		return appendINET6(dst, b)
	}
	for _, group := range [][]byte{b[:4], b[4:6], b[6:8], b[8:10]} {
		dst = append(hex.AppendEncode(dst, group), '-')
	}
	return hex.AppendEncode(dst, b[10:])
}

// appendINET6 departs from RFC 5952 as the server does: it leaves out even a single
// group of zeros, and ends in an IPv4 address after exactly six of them too.
func appendINET6(dst []byte, b [16]byte) []byte {
	const groups, mapped = 8, 0xffff
	group := func(i int) uint16 { return binary.BigEndian.Uint16(b[2*i:]) }
	gap, gapSize := -1, 0
	for i, run := 0, 0; i < groups; i++ {
		if run++; group(i) != 0 {
			run = 0
		} else if run > gapSize {
			gap, gapSize = i+1-run, run
		}
	}
	for i := 0; i < groups; i++ {
		switch {
		case i == gap:
			if dst, i = append(dst, ':'), i+gapSize-1; gap == 0 {
				dst = append(dst, ':')
			}
		case i == 6 && gap == 0 && (gapSize == 6 || gapSize == 5 && group(5) == mapped):
			return netip.AddrFrom4([4]byte(b[12:])).AppendTo(dst)
		default:
			if dst = strconv.AppendUint(dst, uint64(group(i)), 16); i < groups-1 {
				dst = append(dst, ':')
			}
		}
	}
	return dst
}

// oldCodes are those of times in the formats before MySQL 5.6 and MariaDB 10.1. The table
// map doesn't give their scale, by which oldSizes gives their size.
var (
	oldCodes = map[change.Kind]byte{change.DateTime: mysql.MYSQL_TYPE_DATETIME, change.Timestamp: mysql.MYSQL_TYPE_TIMESTAMP, change.Time: mysql.MYSQL_TYPE_TIME}
	oldSizes = map[byte][]int{mysql.MYSQL_TYPE_DATETIME: {8, 6, 6, 7, 7, 7, 8}, mysql.MYSQL_TYPE_TIMESTAMP: {4, 5, 5, 6, 6, 7, 7}, mysql.MYSQL_TYPE_TIME: {3, 4, 4, 5, 5, 5, 6}}
)

// oldTime reads one. Without a fraction it is its decimal digits as a number, and with one a count of its smallest unit.
func oldTime(t *change.Type, value []byte) uint64 {
	unit := change.Pow10[6-t.Scale]
	switch {
	case t.Kind == change.Timestamp && t.Scale == 0:
		return change.Uint(value) * 1e6
	case t.Kind == change.Timestamp:
		return bigEndian(value[:4])*1e6 + bigEndian(value[4:])*unit
	case t.Kind == change.Time && t.Scale == 0:
		n := change.Signed(value)
		return uint64((n/10000*3600 + n/100%100*60 + n%100) * 1e6)
	case t.Kind == change.Time:
		const zero = 839 * 3600 * 1e6
		return bigEndian(value)*unit - zero
	}
	n, radixes := bigEndian(value)*unit, [...]uint64{1e6, 60, 60, 24, 32, 13}
	if t.Scale == 0 {
		n, radixes = change.Uint(value), [...]uint64{1, 100, 100, 100, 100, 100}
	}
	var c change.Civil
	for i, part := range [...]*int{&c.Micro, &c.Second, &c.Minute, &c.Hour, &c.Day, &c.Month} {
		*part, n = int(n%radixes[i]), n/radixes[i]
	}
	c.Year = int(n)
	return c.Pack()
}

// rowEnd returns where the end of a row's life stands in the images of a system-versioned table, and
// how many hidden columns that takes. Unless the table declares its start and end, they follow its columns.
func rowEnd(schema *change.Schema) (at, hidden int) {
	if !schema.Versioned {
		return -1, 0
	}
	if at := slices.IndexFunc(schema.Columns, func(c change.Column) bool { return c.Generated == ddl.RowEnd }); at >= 0 {
		return at, 0
	}
	return len(schema.Columns) + 1, 2
}

// isCurrent reports whether an image is of a row of the table, and not of its history. A current
// row ends at the highest transaction or time, which from MariaDB 11.5 on is in 2106 and not in 2038.
func (d *ImageDecoder) isCurrent(image [][]byte) bool {
	if d.rowEnd < 0 {
		return true
	}
	const timestampSize, lastMicro = 7, 999_999
	end := image[d.rowEnd]
	if len(end) != timestampSize {
		return change.Uint(end) == math.MaxUint64
	}
	return bigEndian(end[:4])&math.MaxInt32 == math.MaxInt32 && bigEndian(end[4:]) == lastMicro
}
