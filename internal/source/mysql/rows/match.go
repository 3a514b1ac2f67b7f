package rows

import (
	"fmt"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source/mysql/wire"
)

// The optional fields of a table map.
const (
	fieldSignedness     = 1
	fieldDefaultCharset = 2
	fieldColumnCharsets = 3
	fieldColumnNames    = 4
)

// Mismatch says how the table map contradicts a schema, or returns "". It is
// the net under the DDL parser, and catches most changes made with sql_log_bin=0.
func (m *TableMap) Mismatch(schema *change.Schema, charsetOf func(collationID int) string) string {
	_, ofVersions := rowEnd(schema)
	if hidden := len(m.columns) - len(schema.Columns) - ofVersions; hidden < 0 || hidden > hiddenByIndexes(schema) {
		return fmt.Sprintf("the binlog has %d columns for it where %d are known", len(m.columns), len(schema.Columns))
	}
	names := wire.Cursor{Rest: m.optional[fieldColumnNames]}
	unsigned, collations := m.signedness(schema), m.collations()
	for i := range schema.Columns {
		c, s := &schema.Columns[i], &m.columns[i]
		same := s.holds(&c.Type) && (c.Nullable || !s.nullable)
		if len(names.Rest) > 0 {
			same = change.SameColumnName(string(names.PackedBytes()), c.Name) && same
		}
		if logged, known := unsigned[i]; known && c.Type.Kind == change.Int {
			same = same && logged == c.Type.Unsigned
		}
		if logged := charsetOf(collations[i]); logged != "" {
			same = same && (!c.Type.IsCollated() || logged == c.Type.Charset) &&
				(c.Type.Kind != change.Binary || logged == "binary")
		}
		if !same {
			return fmt.Sprintf("the binlog describes column %s otherwise than it is known", c.Name)
		}
	}
	if slices.ContainsFunc(m.columns, func(s storage) bool { return s.size == 0 || s.prefixed && s.size > 4 }) {
		return "the binlog has a hidden column of an unknown type for it"
	}
	return ""
}

// hiddenByIndexes is how many columns that hold expressions and hashes may trail the others.
func hiddenByIndexes(schema *change.Schema) (count int) {
	for _, index := range schema.Indexes {
		if index.Hashed {
			count++
		}
		for _, part := range index.Parts {
			if part.ColumnID == 0 {
				count++
			}
		}
	}
	return count
}

var plainCodes = map[change.Kind]byte{
	change.Year: mysql.MYSQL_TYPE_YEAR, change.Date: mysql.MYSQL_TYPE_DATE, change.Enum: mysql.MYSQL_TYPE_ENUM,
	change.Set: mysql.MYSQL_TYPE_SET, change.JSON: mysql.MYSQL_TYPE_JSON, change.Geometry: mysql.MYSQL_TYPE_GEOMETRY,
	change.Embedding: mysql.MYSQL_TYPE_VECTOR, change.Float: mysql.MYSQL_TYPE_FLOAT, change.Double: mysql.MYSQL_TYPE_DOUBLE,
	change.DateTime: mysql.MYSQL_TYPE_DATETIME2, change.Timestamp: mysql.MYSQL_TYPE_TIMESTAMP2,
	change.Time: mysql.MYSQL_TYPE_TIME2, change.Decimal: mysql.MYSQL_TYPE_NEWDECIMAL, change.Bit: mysql.MYSQL_TYPE_BIT,
}

var integerCodes = map[int64]byte{1: mysql.MYSQL_TYPE_TINY, 2: mysql.MYSQL_TYPE_SHORT,
	3: mysql.MYSQL_TYPE_INT24, 4: mysql.MYSQL_TYPE_LONG, 8: mysql.MYSQL_TYPE_LONGLONG}

func (s *storage) holds(t *change.Type) bool {
	switch t.Kind {
	case change.Int:
		return s.code == integerCodes[t.Size]
	case change.Text, change.Binary:
		if t.Shape != "" {
			return s.code == mysql.MYSQL_TYPE_STRING && s.limit == shapeSizes[t.Shape]
		} else if t.Large {
			return s.code == mysql.MYSQL_TYPE_BLOB && int64(1)<<(8*s.size)-1 == t.Size
		}
		return (s.code == mysql.MYSQL_TYPE_STRING && t.Fixed || s.code == mysql.MYSQL_TYPE_VARCHAR && !t.Fixed) &&
			int64(s.limit) == t.Size*int64(max(t.CharBytes, 1))
	case change.Decimal, change.Bit:
		return s.code == plainCodes[t.Kind] && int64(s.limit) == t.Size && s.scale == t.Scale
	case change.DateTime, change.Timestamp, change.Time:
		return s.code == plainCodes[t.Kind] && s.scale == t.Scale || s.code == oldCodes[t.Kind]
	case change.Embedding: // MariaDB's is a VARBINARY
		return s.code == plainCodes[t.Kind] || s.code == mysql.MYSQL_TYPE_VARCHAR && int64(s.limit) == 4*t.Size
	case change.Float, change.Double:
		return s.code == plainCodes[t.Kind] && s.size == t.Width()
	default:
		return s.code == plainCodes[t.Kind]
	}
}

// signedness tells, by position, whether numeric columns are unsigned. It stops
// at a YEAR or BIT, which servers disagree about counting.
func (m *TableMap) signedness(schema *change.Schema) map[int]bool {
	bitmap, unsigned := m.optional[fieldSignedness], map[int]bool{}
	for i := range schema.Columns {
		switch n := len(unsigned); schema.Columns[i].Type.Kind {
		case change.Year, change.Bit:
			return unsigned
		case change.Int, change.Float, change.Double, change.Decimal:
			if n/8 >= len(bitmap) {
				return unsigned
			}
			unsigned[i] = bitmap[n/8]&(0x80>>(n%8)) != 0
		default:
		}
	}
	return unsigned
}

// collations tells, by position, the collations of string columns. It stops at
// a geometry or vector, which servers disagree about counting.
func (m *TableMap) collations() map[int]int {
	listed, usual := wire.Cursor{Rest: m.optional[fieldColumnCharsets]}, wire.Cursor{Rest: m.optional[fieldDefaultCharset]}
	fallback, exceptions := int(usual.Packed()), map[int]int{}
	for len(usual.Rest) > 0 {
		n := int(usual.Packed())
		exceptions[n] = int(usual.Packed())
	}
	for n := 0; len(listed.Rest) > 0; n++ {
		exceptions[n] = int(listed.Packed())
	}
	collations := map[int]int{}
	for i, s := range m.columns {
		switch s.code {
		case mysql.MYSQL_TYPE_GEOMETRY, mysql.MYSQL_TYPE_VECTOR:
			return collations
		case mysql.MYSQL_TYPE_STRING, mysql.MYSQL_TYPE_VARCHAR, mysql.MYSQL_TYPE_BLOB:
			id, found := exceptions[len(collations)]
			if !found {
				id = fallback
			}
			collations[i] = id
		}
	}
	return collations
}
