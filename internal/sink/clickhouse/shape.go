package clickhouse

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// durable keeps a checkpoint from outliving its rows when the power fails.
const durable = "fsync_after_insert = 1, fsync_part_directory = 1"

// floorConstraint turns away a dead writer's insert that lands after a truncation or schema change.
const floorConstraint = change.BookkeepingPrefix + "_floor"

// The keys of change.Customization.SinkData. Checkpoints hold them.
const (
	// engineKey has the family of a table of the user's. The next three name its columns, where it has them.
	engineKey  = "engine"
	versionKey = "version"
	deletedKey = "deleted"
	signKey    = "sign"
	// encodingKey has how bytes are spelt, unless they are raw, and partitionKey an expression.
	encodingKey  = "encoding"
	partitionKey = "partition_by"
)

// sinkData is nil for a table as this sink would make it unasked.
func sinkData(layout *change.Layout) map[string]string {
	if layout.Custom == nil {
		return nil
	}
	return layout.Custom.SinkData
}

// A shape is a layout with the columns that this sink adds.
type shape struct {
	*change.Layout
	// In a table of the user's, any of version, deleted and sign may be empty.
	version, deleted, sign string
	engine, encoding       string
	// rowHash and rowID identify the rows of a keyless table.
	rowHash, rowID string
}

func shapeOf(layout *change.Layout) shape {
	free := func(name string) string {
		for slices.ContainsFunc(layout.Fields, func(f change.Field) bool { return f.Name == name }) {
			name = "_" + name
		}
		return name
	}
	s := shape{Layout: layout, engine: replacing, version: free("_version"), deleted: free("_is_deleted"), rowHash: free("_row_hash"), rowID: free("_row_id")}
	if data := sinkData(layout); data[engineKey] != "" {
		s.engine, s.encoding, s.version, s.deleted, s.sign = data[engineKey], data[encodingKey], data[versionKey], data[deletedKey], data[signKey]
	}
	return s
}

// written names the fields that an insert does.
func (s shape) written() (names []string) {
	for _, at := range sink.Written(s.Layout) {
		names = append(names, s.Fields[at].Name)
	}
	return names
}

// live selects a table's current rows, and ends in a condition.
func (s shape) live(name change.TableName) string {
	switch {
	case s.engine == appending:
		return quoteTable(name) + " WHERE 1"
	case s.sign != "":
		return quoteTable(name) + " FINAL WHERE " + quoteName(s.sign) + " > 0"
	default:
		return quoteTable(name) + " FINAL WHERE 1"
	}
}

type column struct{ name, kind string }

func (s shape) added() []column {
	added := []column{{s.version, "UInt64"}, {s.deleted, "UInt8"}}
	if s.Keyless() {
		added = append(added, column{s.rowHash, "FixedString(16)"}, column{s.rowID, "UInt64"})
	}
	return added
}

func (s shape) columns() (all []column) {
	for i := range s.Fields {
		all = append(all, column{s.Fields[i].Name, typeOf(&s.Fields[i])})
	}
	return append(all, s.added()...)
}

// sortingKey ends in the source's key, which keeps rows distinct whatever leads it.
func (s shape) sortingKey() (names []string) {
	if s.Custom != nil {
		for _, id := range s.Custom.SortFields {
			names = append(names, s.Field(id).Name)
		}
	}
	if s.Keyless() {
		return append(names, s.rowHash, s.rowID)
	}
	for _, part := range s.Plain().Key {
		if name := s.Field(part.FieldID).Name; !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func (s shape) floor(floor uint64) string {
	return fmt.Sprintf("CONSTRAINT %s CHECK %s >= %d", floorConstraint, quoteName(s.version), floor)
}

// definition is what follows the name in CREATE TABLE.
func (s shape) definition(on cluster, floor uint64, comment string) string {
	var parts []string
	for i, c := range s.columns() {
		if parts = append(parts, quoteName(c.name)+" "+c.kind); i < len(s.Fields) {
			parts[i] += commentOn(&s.Fields[i])
		}
	}
	partition := ""
	if expression := sinkData(s.Layout)[partitionKey]; expression != "" {
		partition = " PARTITION BY (" + expression + ")"
	}
	return fmt.Sprintf("(%s, %s) ENGINE = %s%s ORDER BY (%s) SETTINGS %s COMMENT %s",
		strings.Join(parts, ", "), s.floor(floor), on.engine(quoteNames([]string{s.version, s.deleted})), partition,
		quoteNames(s.sortingKey()), durable, quoteText(comment))
}

func commentOn(f *change.Field) string {
	if f.Comment == "" {
		return ""
	}
	return " COMMENT " + quoteText(f.Comment)
}

// mismatch says why a table with this engine and these columns (name, type, in
// the sorting key, in the partition key) can't hold the shape, or returns "".
func (s shape) mismatch(engine string, existing [][]string) string {
	if want := fmt.Sprintf("ReplacingMergeTree(%s, %s)", s.version, s.deleted); !strings.HasPrefix(engine, want) {
		return "its engine is not " + want
	}
	for _, c := range s.columns() {
		if !slices.ContainsFunc(existing, func(e []string) bool { return e[0] == c.name && e[1] == c.kind }) {
			return fmt.Sprintf("it has no column %s %s", c.name, c.kind)
		}
	}
	key := s.sortingKey()
	for _, e := range existing {
		if inKey := slices.Contains(key, e[0]); inKey != (e[2] == "1") || !inKey && e[3] == "1" {
			return "its sorting and partition keys are not made of just " + strings.Join(key, ", ")
		}
	}
	return ""
}

// typeOf is a field's type in its table.
func typeOf(f *change.Field) string {
	if f.UserType == nil && !f.Boolean {
		return sentTypeOf(f)
	}
	name, low := "Bool", false
	if f.UserType != nil {
		name, low = unwrap(f.UserType.Type, lowCardinality)
	}
	if f.Nullable && f.Type.Kind != change.Embedding {
		name = "Nullable(" + name + ")"
	}
	if low {
		return lowCardinality + "(" + name + ")"
	}
	return name
}

// sentTypeOf is the type in which a field's values travel.
func sentTypeOf(f *change.Field) string {
	name := plainTypeOf(&f.Type)
	if f.Nullable && f.Type.Kind != change.Embedding { // an array can't be NULL, and no vector is empty
		name = "Nullable(" + name + ")"
	}
	if f.Type.Kind == change.Enum {
		return "LowCardinality(" + name + ")"
	}
	return name
}

func plainTypeOf(t *change.Type) string {
	switch t.Kind {
	case change.Int:
		if t.Unsigned {
			return fmt.Sprint("UInt", 8*t.Width())
		}
		return fmt.Sprint("Int", 8*t.Width())
	case change.Bit, change.Year:
		return fmt.Sprint("UInt", 8*t.Width())
	case change.Float, change.Double:
		return fmt.Sprint("Float", 8*t.Width())
	case change.Decimal:
		return fmt.Sprintf("Decimal(%d, %d)", t.Size, t.Scale)
	case change.Date:
		return "Date32"
	case change.DateTime, change.Timestamp:
		return fmt.Sprintf("DateTime64(%d, 'UTC')", t.Scale)
	case change.Embedding:
		return "Array(Float32)"
	default:
		return "String"
	}
}

func quote(text string, mark byte) string {
	quoted := []byte{mark}
	for _, c := range []byte(text) {
		switch {
		case c == mark || c == '\\':
			quoted = append(quoted, '\\', c)
		case c < ' ' || c >= 0x7f && mark == '\'':
			quoted = fmt.Appendf(quoted, `\x%02X`, c)
		default:
			quoted = append(quoted, c)
		}
	}
	return string(append(quoted, mark))
}

func quoteText(text string) string { return quote(text, '\'') }
func quoteName(name string) string { return quote(name, '`') }

func quoteTable(name change.TableName) string {
	return quoteName(name.Database) + "." + quoteName(name.Table)
}

func quoteTexts(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = quoteText(text)
	}
	return strings.Join(quoted, ", ")
}

func quoteNames(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = quoteName(name)
	}
	return strings.Join(quoted, ", ")
}
