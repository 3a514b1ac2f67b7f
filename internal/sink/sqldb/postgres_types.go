package sqldb

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// What happens to that which PostgreSQL can't hold.
const (
	postgresJSONRule = "a control character that MySQL 5.7 leaves bare in a JSON string is escaped, which keeps the document's meaning"
	postgresDateRule = "a date that PostgreSQL can't hold becomes the nearest that it can; list the column in sink.columns-as-text to keep it exactly"
	postgresTextRule = "PostgreSQL's text can't hold NUL, nor bytes that are not UTF-8, so they become U+FFFD"
	postgresNameRule = "a name that PostgreSQL can't hold is cut short where it must be, and gains a hash of the whole"
)

const maxPostgresName = 63

// postgresName fits a name into PostgreSQL, which would cut a long one short
// silently. The hash keeps those apart that begin alike.
func postgresName(name string) string {
	if len(name) <= maxPostgresName {
		return name
	}
	return withHash(name)
}

func withHash(name string) string {
	return sink.Respell(name, func(name string) bool { return len(name) <= maxPostgresName })
}

var systemColumns = []string{"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"}

// postgresColumnName also avoids the names that every table has already.
func postgresColumnName(name string) string {
	if slices.Contains(systemColumns, name) {
		return withHash(name)
	}
	return postgresName(name)
}

func postgresColumn(name string) string { return doubleQuote(postgresColumnName(name)) }

func isBytes(t *change.Type) bool {
	return t.Width() == 0 && (!t.IsText() || t.Charset == "binary" && t.Kind != change.JSON)
}

// postgresType spells a field's type as format_type does.
func postgresType(layout *change.Layout, f *change.Field) string {
	t := &f.Type
	switch {
	case f.UserType != nil:
		return f.UserType.Type
	case t.Native != "":
		return t.Native
	case f.Boolean:
		return "boolean"
	case isBytes(t):
		return "bytea"
	case t.Kind == change.JSON && !layout.InKey(f.ID): // jsonb would respell the text, and refuses \u0000
		return "json"
	}
	switch t.Kind {
	case change.Int:
		if t.Unsigned {
			return postgresInteger(8*t.Size + 1)
		}
		return postgresInteger(8 * t.Size)
	case change.Bit:
		return postgresInteger(max(t.Size+1, 64))
	case change.Year:
		return "smallint"
	case change.Decimal:
		return fmt.Sprintf("numeric(%d,%d)", t.Size, t.Scale)
	case change.Float:
		return "real"
	case change.Double:
		return "double precision"
	case change.Date:
		return "date"
	case change.DateTime:
		return fmt.Sprintf("timestamp(%d) without time zone", t.Scale)
	case change.Timestamp:
		return fmt.Sprintf("timestamp(%d) with time zone", t.Scale)
	case change.Time: // a TIME may be negative, or longer than a day
		return "interval"
	default:
		return "text"
	}
}

func postgresInteger(signedBits int64) string {
	switch {
	case signedBits <= 16:
		return "smallint"
	case signedBits <= 32:
		return "integer"
	case signedBits <= 64:
		return "bigint"
	default:
		return "numeric(20,0)"
	}
}

// postgresFit returns what PostgreSQL holds in a value's place, and the rule if that is another value.
// The zero timestamp stays 0, which is stored as the epoch, as no other timestamp is.
func postgresFit(t *change.Type, value []byte) (fitted []byte, rule string) {
	switch {
	case t.Kind == change.Date:
		if c := change.UnpackDate(change.Uint(value)); !c.IsReal() {
			return binary.LittleEndian.AppendUint32(nil, uint32(sink.NearestReal(c).PackDate())), postgresDateRule
		}
	case t.Kind == change.DateTime:
		if c := change.Unpack(change.Uint(value)); !c.IsReal() {
			return binary.LittleEndian.AppendUint64(nil, sink.NearestReal(c).Pack()), postgresDateRule
		}
	case t.Kind == change.Timestamp && change.Uint(value) == 0:
		return value, postgresDateRule
	case t.IsText() && !isBytes(t) && (bytes.IndexByte(value, 0) >= 0 || !utf8.Valid(value)):
		replacement := []byte(string(utf8.RuneError))
		return bytes.ReplaceAll(bytes.ToValidUTF8(value, replacement), []byte{0}, replacement), postgresTextRule
	case t.Kind == change.JSON && (bytes.IndexByte(value, '\n') >= 0 || bytes.IndexByte(value, 0x1f) >= 0):
		if escaped := escapeControls(value); len(escaped) > len(value) {
			return escaped, postgresJSONRule
		}
	}
	return value, ""
}

// escapeControls mends the strings of a JSON document, and leaves the space between them.
func escapeControls(document []byte) (escaped []byte) {
	inString, afterBackslash := false, false
	for _, c := range document {
		if inString && c < ' ' {
			escaped = fmt.Appendf(escaped, `\u%04x`, c)
		} else {
			escaped = append(escaped, c)
		}
		if c == '"' && !afterBackslash {
			inString = !inString
		}
		afterBackslash = c == '\\' && !afterBackslash
	}
	return escaped
}

// appendPostgresText appends a fitted value as its type's input function reads it.
func appendPostgresText(dst []byte, t *change.Type, value []byte) []byte {
	switch {
	case isBytes(t):
		return hex.AppendEncode(append(dst, `\x`...), value)
	case t.Kind == change.Timestamp && change.Uint(value) == 0:
		return append(dst, "1970-01-01 00:00:00"...)
	default:
		return t.AppendText(dst, value)
	}
}

// singleQuote spells text for SQLite, and for PostgreSQL under standard_conforming_strings.
func singleQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// postgresLiteral spells a value that is not NULL, and leaves its type to the context.
func postgresLiteral(t *change.Type, value []byte) string {
	value, _ = postgresFit(t, value)
	return singleQuote(string(appendPostgresText(nil, t, value)))
}

// vetValue refuses a value for which there is no rule, given the one that postgresFit applied.
func vetValue(layout *change.Layout, f *change.Field, value []byte, rule string) error {
	switch {
	case f.UserType != nil && (f.Boolean && change.Uint(value) > 1 || rule == postgresDateRule && f.Type.Kind != change.Timestamp && layout.InKey(f.ID)):
		return fmt.Errorf("column %s: the value %q doesn't fit the copy's %s; change the column's type in the sink, and run tailrace resync for the table",
			f.Name, f.Type.AppendText(nil, value), f.UserType.Type)
	case f.Boolean && change.Uint(value) > 1:
		return fmt.Errorf("its column %s is a boolean in the sink, and can't hold %s; set int_type_narrowing = false, and run tailrace resync for the table",
			f.Name, f.Type.AppendText(nil, value))
	case rule == postgresTextRule && layout.InKey(f.ID):
		return fmt.Errorf("its key column %s holds %.80q, which PostgreSQL's text can't hold, and changing it could merge two rows; "+
			"change that row, make the column binary or declare another key in table-names-config, and run tailrace resync for the table", f.Name, value)
	default:
		return nil
	}
}

func (d *postgresDialect) stored(f *change.Field, value []byte) []byte {
	if value != nil {
		value, _ = postgresFit(&f.Type, value)
	}
	return value
}

func (d *postgresDialect) lossyKey(layout *change.Layout, b *change.Batch) int {
	for _, at := range layout.KeyPositions() {
		if layout.Fields[at].UserType != nil { // no new copy would change its type
			continue
		}
		t := &layout.Fields[at].Type
		for row := 0; row < b.Len() && (t.Kind == change.Date || t.Kind == change.DateTime); row++ {
			if _, rule := postgresFit(t, b.Columns[at].Value(row)); rule != "" {
				return at
			}
		}
	}
	return -1
}

// canAlter refuses the changes for which PostgreSQL has no exact cast.
func (d *postgresDialect) canAlter(before, after *change.Layout) bool {
	return !slices.ContainsFunc(after.Fields, func(f change.Field) bool {
		old := before.Field(f.ID)
		return old != nil && (old.Boolean != f.Boolean || isBytes(&old.Type) != isBytes(&f.Type))
	})
}

func (d *postgresDialect) selectText(f *change.Field) string {
	switch name := postgresColumn(f.Name); {
	case f.Boolean:
		return name + "::integer::text"
	case isBytes(&f.Type):
		return name
	case f.Type.Kind == change.Float:
		return name + "::double precision::text"
	case f.Type.Kind == change.DateTime:
		return name + "::timestamp::text"
	case f.Type.Native != "" && f.Type.IsText():
		return printed(name)
	case f.Type.Kind == change.Timestamp:
		return fmt.Sprintf("CASE WHEN %s = 'epoch' THEN '0000-00-00' ELSE %[1]s::timestamp::text END", name)
	default:
		return name + "::text"
	}
}

// printed spells a column as its type's output function does, which a cast to text doesn't for every type.
func printed(column string) string {
	return "CASE WHEN " + column + " IS NOT NULL THEN concat(" + column + ") END"
}

func (d *postgresDialect) keyEquals(f *change.Field, value []byte) (string, []any) {
	if f.Boolean && change.Uint(value) > 1 {
		return "FALSE", nil
	}
	return postgresColumn(f.Name) + " = " + postgresLiteral(&f.Type, value), nil
}
