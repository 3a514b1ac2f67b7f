package sqldb

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// typeOf spells a copy's type as information_schema does.
func (d *mysqlDialect) typeOf(t *change.Type) string {
	switch {
	case t.Kind == change.JSON: // a JSON column would parse the text again, and round its decimals
		return "longtext"
	case t.Kind == change.Embedding && !d.hasVectors:
		return "blob"
	case t.Kind == change.Timestamp && t.Shape != "":
		return sink.MySQLType(&change.Type{Kind: change.DateTime, Scale: t.Scale})
	default:
		return sink.MySQLType(t)
	}
}

// pads reports whether a collation ignores trailing spaces.
func pads(collation string) bool {
	return collation != "binary" && !strings.Contains(collation, "_nopad_") && !strings.Contains(collation, "_0900_")
}

// collationOf keeps the source's collation, except that a key compares bytes,
// which is at least as fine as whatever tells the source's rows apart.
func (d *mysqlDialect) collationOf(t *change.Type, inKey bool) string {
	candidates := []string{cmp.Or(t.Charset, "utf8mb4") + "_bin", "utf8mb4_bin"}
	if inKey && t.Charset != "utf8mb4" && !pads(t.Collation) { // every character set fits into utf8mb4
		candidates = append([]string{t.Charset + "_nopad_bin", "utf8mb4_0900_bin", "utf8mb4_nopad_bin"}, candidates...)
	} else if inKey && t.Charset == "utf8mb4" {
		candidates = append([]string{"utf8mb4_0900_bin", "utf8mb4_nopad_bin"}, candidates...)
	}
	if !inKey || t.Charset == "binary" {
		candidates = append([]string{t.Collation}, candidates...)
	}
	for _, candidate := range candidates {
		if d.collations[candidate] {
			return candidate
		}
	}
	return ""
}

func (d *mysqlDialect) columnDefinition(layout *change.Layout, f *change.Field) string {
	definition := sink.Backquote(f.Name) + " " + d.typeOf(&f.Type)
	switch {
	case f.UserType != nil:
		definition = sink.Backquote(f.Name) + " " + f.UserType.Type
	case f.Boolean && f.Type.Kind == change.Int: // a BIT(1) stays one, so that it reads as the source's does
		definition = sink.Backquote(f.Name) + " tinyint(1)" + map[bool]string{true: " unsigned"}[f.Type.Unsigned]
	case f.Type.IsText():
		definition += " COLLATE " + sink.Backquote(d.collationOf(&f.Type, layout.InKey(f.ID)))
	}
	if f.Nullable {
		return definition + " NULL"
	}
	return definition + " NOT NULL"
}

// appendLiteral spells a value that is not NULL.
func appendLiteral(dst []byte, t *change.Type, value []byte) []byte {
	switch t.Kind {
	case change.Int, change.Decimal, change.Bit, change.Year:
		return t.AppendText(dst, value)
	case change.Float, change.Double:
		return strconv.AppendFloat(dst, t.Float(value), 'e', -1, 64)
	case change.Date, change.DateTime, change.Timestamp, change.Time:
		return append(t.AppendText(append(dst, '\''), value), '\'')
	default:
		if !t.IsText() || t.Charset == "binary" {
			dst = append(dst, "_binary"...)
		}
		return sink.AppendMySQLString(dst, value)
	}
}
