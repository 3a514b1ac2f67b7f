package rows

import (
	"errors"
	"fmt"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source/mysql/wire"
)

const (
	typeTypedArray                            = 20 // the hidden column behind a multi-valued index
	typeCompressedBlob, typeCompressedVarchar = 140, 141
)

// A TableMap is the binlog's description of the rows that follow it. On a stock
// server it tells how values are stored, but not names or labels.
type TableMap struct {
	Name    change.TableName
	columns []storage
	// optional holds the fields that depend on binlog_row_metadata, by their type.
	optional map[byte][]byte
	// Image is the event that this was parsed from.
	Image string
}

// A storage is how one column's values lie in a row image.
type storage struct {
	code byte
	// size is the length of a value, or of the length before it.
	size     int
	prefixed bool
	// limit is the declared length in bytes, digits or bits, and scale the digits after the point.
	limit, scale int
	nullable     bool
	// compressed marks a column of MariaDB's whose values start with a header, and old a time in an old format.
	compressed, old bool
}

// TableMapName returns the part of a table map that spells the table's name.
// body starts after the table's id and flags.
func TableMapName(body []byte) []byte {
	in := wire.Cursor{Rest: body}
	in.Take(int(in.Byte()) + 1)
	in.Take(int(in.Byte()) + 1)
	return body[:len(body)-len(in.Rest)]
}

// ParseTableName reads the result of TableMapName.
func ParseTableName(spelt []byte) change.TableName {
	in := wire.Cursor{Rest: spelt}
	database := string(in.Take(int(in.Byte())))
	in.Byte()
	return change.TableName{Database: database, Table: string(in.Take(int(in.Byte())))}
}

// ParseTableMap reads a table map's body, after the table's id and flags. A
// column of an unknown type is no error until rows are decoded.
func ParseTableMap(body []byte) (*TableMap, error) {
	name := TableMapName(body)
	m := &TableMap{Name: ParseTableName(name), Image: string(body), optional: map[byte][]byte{}}
	in := wire.Cursor{Rest: []byte(m.Image)[len(name):]}
	codes := in.PackedBytes()
	metadata := wire.Cursor{Rest: in.PackedBytes()}
	nullable := in.Take((len(codes) + 7) / 8)
	for len(in.Rest) > 0 {
		field := in.Byte()
		m.optional[field] = in.PackedBytes()
	}
	if in.Short || len(codes) == 0 {
		return nil, errors.New("a table map event is cut short")
	}
	m.columns = make([]storage, len(codes))
	for i, code := range codes {
		m.columns[i] = readStorage(code, &metadata)
		m.columns[i].nullable = bitIsSet(nullable, i)
	}
	if metadata.Short {
		return nil, fmt.Errorf("the table map of %s lacks metadata", m.Name)
	}
	return m, nil
}

var fixedSizes = map[byte]int{
	mysql.MYSQL_TYPE_TINY: 1, mysql.MYSQL_TYPE_SHORT: 2, mysql.MYSQL_TYPE_INT24: 3, mysql.MYSQL_TYPE_LONG: 4,
	mysql.MYSQL_TYPE_LONGLONG: 8, mysql.MYSQL_TYPE_YEAR: 1, mysql.MYSQL_TYPE_DATE: 3,
	mysql.MYSQL_TYPE_TIMESTAMP2: 4, mysql.MYSQL_TYPE_DATETIME2: 5, mysql.MYSQL_TYPE_TIME2: 3,
}

func readStorage(code byte, metadata *wire.Cursor) storage {
	s := storage{code: code, size: fixedSizes[code]}
	switch code {
	case mysql.MYSQL_TYPE_FLOAT, mysql.MYSQL_TYPE_DOUBLE:
		s.size = int(metadata.Byte())
	case mysql.MYSQL_TYPE_TIMESTAMP2, mysql.MYSQL_TYPE_DATETIME2, mysql.MYSQL_TYPE_TIME2:
		s.scale = int(metadata.Byte())
		s.size += (s.scale + 1) / 2
	case mysql.MYSQL_TYPE_NEWDECIMAL:
		s.limit, s.scale = int(metadata.Byte()), int(metadata.Byte())
		s.size = packedDecimalSize(s.limit, min(s.scale, s.limit))
	case mysql.MYSQL_TYPE_BIT:
		s.limit = int(metadata.Byte()) + 8*int(metadata.Byte())
		s.size = (s.limit + 7) / 8
	case mysql.MYSQL_TYPE_BLOB, mysql.MYSQL_TYPE_GEOMETRY, mysql.MYSQL_TYPE_JSON, mysql.MYSQL_TYPE_VECTOR:
		s.prefixed, s.size = true, int(metadata.Byte())
	case mysql.MYSQL_TYPE_VARCHAR:
		s.setLength(int(metadata.Uint(2)))
	case typeCompressedBlob:
		s.code, s.compressed, s.prefixed, s.size = mysql.MYSQL_TYPE_BLOB, true, true, int(metadata.Byte())
	case typeCompressedVarchar:
		s.setLength(int(metadata.Uint(2)))
		s.code, s.compressed, s.limit = mysql.MYSQL_TYPE_VARCHAR, true, s.limit-1
	case mysql.MYSQL_TYPE_DATETIME, mysql.MYSQL_TYPE_TIMESTAMP, mysql.MYSQL_TYPE_TIME:
		s.old, s.size = true, oldSizes[code][0]
	case mysql.MYSQL_TYPE_STRING:
		// The first byte is the real type, with the length's two high bits folded in.
		first, low := metadata.Byte(), int(metadata.Byte())
		if s.code = first | 0x30; s.code == mysql.MYSQL_TYPE_STRING {
			s.setLength(int(^first&0x30)<<4 | low)
		} else {
			s.size = low
		}
	case typeTypedArray:
		s.prefixed, s.size = true, 4
		switch metadata.Byte() {
		case mysql.MYSQL_TYPE_VARCHAR:
			metadata.Take(3)
		case mysql.MYSQL_TYPE_NEWDECIMAL:
			metadata.Take(2)
		case mysql.MYSQL_TYPE_DATETIME2, mysql.MYSQL_TYPE_TIME2, mysql.MYSQL_TYPE_TIMESTAMP2:
			metadata.Take(1)
		}
	}
	return s
}

func (s *storage) setLength(limit int) {
	s.prefixed, s.size, s.limit = true, 1, limit
	if limit > 255 {
		s.size = 2
	}
}
