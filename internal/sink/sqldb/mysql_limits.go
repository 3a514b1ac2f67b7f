package sqldb

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

const (
	maxMySQLName, maxMySQLColumns = 64, 1016 // one more is for the hidden key
	maxMySQLKey, maxMySQLKeyParts = 3072, 16
	// A long value may leave inlineBytes in its row. Only a column that can exceed maxShortBytes has any stored out of line.
	inlineBytes, maxShortBytes = 40, 255
)

func fitsMySQL(name string) bool { return utf8.RuneCountInString(name) <= maxMySQLName }

func (d *mysqlDialect) ColumnName(name string) string {
	reserved := slices.Contains([]string{"DB_ROW_ID", "DB_TRX_ID", "DB_ROLL_PTR", "FTS_DOC_ID"}, strings.ToUpper(name)) && name != "FTS_DOC_ID"
	if reserved || !fitsMySQL(name) {
		return sink.Respell(name, fitsMySQL)
	}
	return name
}

func (d *mysqlDialect) Refusal(layout *change.Layout) error {
	if at := layout.Find("FTS_DOC_ID"); at >= 0 && (layout.Fields[at].Nullable || sink.MySQLType(&layout.Fields[at].Type) != "bigint unsigned") {
		return errors.New("InnoDB keeps the name FTS_DOC_ID for a BIGINT UNSIGNED NOT NULL; give that column another with a field_rename transform")
	}
	return cmp.Or(tooManyColumns(layout, maxMySQLColumns, "InnoDB"), tooWide(d.rowBytes(outOfLine(layout)), d.maxRow, "InnoDB"))
}

// rowBytes is the most that a row takes in its page.
func (d *mysqlDialect) rowBytes(layout *change.Layout) int {
	const header, systemColumns, hiddenKey = 5, 13, 8
	bytes := header + systemColumns + (len(layout.Fields)+7)/8
	if !d.indexesKey(layout) {
		bytes += hiddenKey
	}
	for i := range layout.Fields {
		switch f := &layout.Fields[i]; {
		case f.Type.Width() > 0 || f.Type.Kind == change.Enum || f.Type.Kind == change.Set:
			bytes += storedBytes(&f.Type)
		case layout.InKey(f.ID) && d.indexesKey(layout) && !f.Type.Large:
			bytes += int(maxBytes(&f.Type, f.Type.CharBytes)) + 2
		case f.Type.Large || maxBytes(&f.Type, f.Type.CharBytes) > maxShortBytes:
			bytes += inlineBytes + 1
		default:
			bytes += int(maxBytes(&f.Type, f.Type.CharBytes)) + 1
		}
	}
	return bytes
}

// storedBytes is what a value of a fixed size takes in MySQL.
func storedBytes(t *change.Type) int {
	digits := func(count int) int { return count/9*4 + (count%9+1)/2 }
	switch t.Kind {
	case change.Int:
		return int(t.Size)
	case change.Decimal:
		return digits(int(t.Size)-t.Scale) + digits(t.Scale)
	case change.Bit:
		return int(t.Size+7) / 8
	case change.Set:
		return []int{1, 1, 2, 3, 4, 8, 8, 8, 8}[(min(len(t.Labels), 64)+7)/8]
	case change.Enum:
		return 1 + min(len(t.Labels)/256, 1)
	default:
		return map[change.Kind]int{change.Float: 4, change.Double: 8, change.Year: 1, change.Date: 3, change.Time: 3, change.Timestamp: 4, change.DateTime: 5}[t.Kind] +
			(min(t.Scale, 6)+1)/2
	}
}

// outOfLine makes a TEXT or BLOB of each string that gains by it, as InnoDB moves any of those out of a full page.
func outOfLine(layout *change.Layout) *change.Layout {
	layout = layout.Clone()
	for i := range layout.Fields {
		t := &layout.Fields[i].Type
		if isString := t.Kind == change.Text || t.Kind == change.Binary; isString && !layout.InKey(layout.Fields[i].ID) && !t.Large && maxBytes(t, t.CharBytes) > inlineBytes {
			t.Large, t.Fixed, t.Size = true, false, 1<<16-1
		}
	}
	return layout
}

// indexedBytes is the most that a part of an index takes.
func (d *mysqlDialect) indexedBytes(t *change.Type, prefix int) int64 {
	charBytes := max(t.CharBytes, 1)
	if t.IsText() && strings.HasPrefix(d.collationOf(t, true), "utf8mb4") {
		charBytes = 4
	}
	switch {
	case t.Width() > 0 || t.Kind == change.Enum || t.Kind == change.Set:
		return int64(storedBytes(t))
	case prefix > 0:
		return int64(prefix * charBytes)
	case t.Large:
		return 1 << 32
	default:
		return maxBytes(t, charBytes)
	}
}

func (d *mysqlDialect) indexesKey(layout *change.Layout) bool {
	var bytes int64
	for _, part := range layout.Key {
		bytes += d.indexedBytes(&layout.Field(part.FieldID).Type, part.Prefix)
	}
	return !layout.Keyless() && bytes <= maxMySQLKey && len(layout.Key) <= maxMySQLKeyParts
}

// searchIndex spells the columns of an index that need not be unique, and so can go by the starts of long values.
func (d *mysqlDialect) searchIndex(layout *change.Layout, positions []int) string {
	positions = positions[:min(len(positions), maxMySQLKeyParts)]
	share := min(maxMySQLKey/len(positions), 764)
	return list(positions, ", ", func(at int) string {
		if f := &layout.Fields[at]; d.indexedBytes(&f.Type, 0) > int64(share) {
			return fmt.Sprintf("%s(%d)", sink.Backquote(f.Name), share/4)
		}
		return sink.Backquote(layout.Fields[at].Name)
	})
}
