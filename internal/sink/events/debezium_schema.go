package events

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

type schemaChange struct {
	Source       json.RawMessage `json:"source"`
	Time         int64           `json:"ts_ms"`
	DatabaseName string          `json:"databaseName"`
	SchemaName   *string         `json:"schemaName"`
	DDL          *string         `json:"ddl"`
	TableChanges []tableChange   `json:"tableChanges"`
}

type tableChange struct {
	Type  string       `json:"type"`
	ID    string       `json:"id"`
	Table *description `json:"table"`
}

type description struct {
	DefaultCharsetName *string             `json:"defaultCharsetName"`
	Key                []string            `json:"primaryKeyColumnNames"`
	Columns            []columnDescription `json:"columns"`
	Comment            *string             `json:"comment"`
}

// A columnDescription leaves null what a layout doesn't know.
type columnDescription struct {
	Name            string   `json:"name"`
	JDBCType        int      `json:"jdbcType"`
	NativeType      *int     `json:"nativeType"`
	TypeName        string   `json:"typeName"`
	TypeExpression  string   `json:"typeExpression"`
	CharsetName     *string  `json:"charsetName"`
	Length          *int64   `json:"length"`
	Scale           *int     `json:"scale"`
	Position        int      `json:"position"`
	Optional        bool     `json:"optional"`
	AutoIncremented *bool    `json:"autoIncremented"`
	Generated       bool     `json:"generated"`
	Comment         *string  `json:"comment"`
	Default         *string  `json:"defaultValueExpression"`
	EnumValues      []string `json:"enumValues"`

	// These two are ours, and tell how the rows so far carry over an ALTER.
	PreviousName string          `json:"previousName,omitempty"`
	InitialValue json.RawMessage `json:"initialValue,omitempty"`
}

// SchemaChange implements Format. It describes the copy, so it shows nothing that the job filters out.
func (d *debezium) SchemaChange(step *change.Step) (_ *Record, err error) {
	name, after := step.Copy.Name, step.Copy.Layout
	var before *change.Layout
	if step.Other != nil {
		before = step.Other.Layout
	}
	c := tableChange{ID: `"` + name.Database + `"."` + name.Table + `"`}
	var ddl string
	switch {
	case !d.SchemaChanges || step.Action == change.Truncate || before != nil && before.SameTable(after):
		return nil, nil
	case step.Action == change.Drop:
		c.Type, ddl, after = "DROP", "DROP TABLE "+sink.Backquote(name.Table), nil
	case before == nil:
		c.Type, ddl = "CREATE", createStatement(name, after)
	default:
		c.Type, ddl = "ALTER", alterStatement(name, before, after)
	}
	if after != nil {
		if c.Table, err = d.describe(before, after); err != nil {
			return nil, err
		}
	}
	inJSON := d.Options
	inJSON.Format = "debezium"
	source := inJSON.newSource(name)
	source.turnTo(step.Origin.AppendPacked(nil, 0), false)
	event := schemaChange{Source: source.append(nil), Time: time.Now().UnixMilli(),
		DatabaseName: name.Database, DDL: &ddl, TableChanges: []tableChange{c}}
	if d.Database != "" { // that statement is in MySQL's words
		event.DatabaseName, event.SchemaName, event.DDL = d.Database, &name.Database, nil
	}
	var payload bytes.Buffer
	encoder := json.NewEncoder(&payload)
	encoder.SetEscapeHTML(false)
	err = encoder.Encode(event)
	var further []string
	if d.IsAvro() { // JSON can have members that its schema lacks
		further = append(further, plainFields("string? previousName", "string? initialValue"))
	}
	return d.notice(schemaChangeKey(d.connector()), `{"databaseName":`+quote(event.DatabaseName)+"}",
		schemaChangeValue(d.connector(), further...), strings.TrimSpace(payload.String())), err
}

func (d *debezium) describe(before, after *change.Layout) (*description, error) {
	table := &description{Key: keyNames(after)}
	for i := range after.Fields {
		f := &after.Fields[i]
		c := describeType(&f.Type)
		c.Name, c.Position, c.Optional = f.Name, i+1, f.Nullable
		switch {
		case before == nil:
		case before.Field(f.ID) == nil:
			var err error
			if c.InitialValue, err = d.initialValue(f); err != nil {
				return nil, fmt.Errorf("column %s: %w", f.Name, err)
			} else if d.IsAvro() {
				c.InitialValue = []byte(quote(string(c.InitialValue)))
			}
		case before.Field(f.ID).Name != f.Name:
			c.PreviousName = before.Field(f.ID).Name
		}
		table.Columns = append(table.Columns, c)
	}
	return table, nil
}

func (d *debezium) initialValue(f *change.Field) ([]byte, error) {
	if f.Initial == nil || f.Initial.Null {
		return []byte("null"), nil
	}
	value, fits := f.Type.Parse(nil, f.Initial.Text)
	if !fits {
		return nil, fmt.Errorf("its default %.80q doesn't fit its type", f.Initial.Text)
	}
	spelt, err := d.spelling(f).append(nil, value)
	if isAdjustment(err) {
		err = nil
	}
	return spelt, err
}

// jdbcTypes holds the numbers of java.sql.Types. Any other type is OTHER.
var jdbcTypes = map[string]int{"tinyint": 5, "smallint": 5, "mediumint": 4, "int": 4, "bigint": -5, "year": 4, "bit": -7,
	"float": 6, "double": 8, "decimal": 3, "date": 91, "time": 92, "datetime": 93, "timestamp": 2014,
	"char": 1, "enum": 1, "set": 1, "varchar": 12, "tinytext": 12, "text": 12, "mediumtext": 12, "longtext": 12,
	"binary": -2, "varbinary": -3, "tinyblob": 2004, "blob": 2004, "mediumblob": 2004, "longblob": 2004}

func describeType(t *change.Type) (c columnDescription) {
	const other = 1111
	base, _, sized := strings.Cut(strings.TrimSuffix(sink.MySQLType(t), " unsigned"), "(")
	if c.JDBCType = jdbcTypes[base]; c.JDBCType == 0 {
		c.JDBCType = other
	}
	if c.TypeName = strings.ToUpper(base); t.Unsigned {
		c.TypeName += " UNSIGNED"
	}
	if c.TypeExpression, c.EnumValues = c.TypeName, sink.MySQLLabels(t); t.Charset != "" {
		c.CharsetName = &t.Charset
	}
	switch {
	case t.Native != "":
		return columnDescription{JDBCType: c.JDBCType, TypeName: parseNative(t.Native).name, TypeExpression: t.Native}
	case t.Kind == change.Decimal:
		c.Length, c.Scale = &t.Size, &t.Scale
	case sized && t.Scale > 0:
		c.Length = new(int64(t.Scale))
	case sized && t.Labels == nil:
		c.Length = &t.Size
	}
	return c
}
