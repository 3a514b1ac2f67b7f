package events

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf16"
)

// A node is a schema of Kafka Connect's, taken apart.
type node struct {
	Type, Name, Doc, Field string
	Optional               bool
	Version                int
	Fields                 []*node
	Items, Values          *node
	Parameters, Default    json.RawMessage
}

func parseSchema(text string) *node {
	n := &node{}
	if err := json.Unmarshal([]byte(text), n); err != nil {
		panic(err) // this package has written it
	}
	return n
}

// A Schema is one of Avro's. Bytes in it begin with FrameSize of room for Confluent's framing.
type Schema struct {
	Text string
	// Topic and ID are for the sink, to remember where it has last registered it.
	Topic string
	ID    uint32
}

// FrameSize is that of a zero byte and a schema's id.
const FrameSize = 5

var (
	avroTypes    = map[string]string{"int8": "int", "int16": "int", "int32": "int", "int64": "long"}
	logicalTypes = map[string]string{connectData + "Decimal": "decimal", connectData + "Date": "date", connectData + "Time": "time-millis", connectData + "Timestamp": "timestamp-millis"}
)

const connectData = "org.apache.kafka.connect.data."

// inAvro spells the schema as Kafka Connect's Avro converters do, since a registry gives the same text the same id, and a key's id decides its partition.
func (n *node) inAvro(namespace string, defined map[string]bool) string {
	text := n.requiredInAvro(namespace, defined)
	switch {
	case !n.Optional:
		return text
	case n.Default != nil:
		return `[` + text + `,"null"]`
	default:
		return `["null",` + text + `]`
	}
}

func (n *node) requiredInAvro(namespace string, defined map[string]bool) string {
	kind, members := quote(cmp.Or(avroTypes[n.Type], n.Type)), ""
	add := func(key, value string, given bool) {
		if given {
			members += "," + quote(key) + ":" + value
		}
	}
	switch n.Type {
	case "struct":
		dot := strings.LastIndex(n.Name, ".")
		own, name := n.Name[:max(0, dot)], n.Name[dot+1:]
		if defined[n.Name] {
			return quote(map[bool]string{true: name, false: n.Name}[own == namespace])
		}
		defined[n.Name], kind = true, `"record"`
		add("name", quote(name), true)
		add("namespace", quote(own), own != namespace)
		add("fields", n.fieldsInAvro(own, defined), true)
	case "array":
		add("items", n.Items.inAvro(namespace, defined), true)
	case "map":
		add("values", n.Values.inAvro(namespace, defined), true)
	}
	if logicalTypes[n.Name] == "decimal" {
		var parameters map[string]string
		_ = json.Unmarshal(n.Parameters, &parameters) // logical has written them
		add("scale", parameters["scale"], true)
		add("precision", cmp.Or(parameters["connect.decimal.precision"], "64"), true)
	}
	add("connect.doc", quote(n.Doc), n.Doc != "")
	add("connect.version", fmt.Sprint(n.Version), n.Version > 0)
	add("connect.parameters", string(n.Parameters), n.Parameters != nil)
	add("connect.default", n.defaultInAvro(), n.Default != nil)
	add("connect.name", quote(n.Name), n.Name != "")
	add("connect.type", quote(n.Type), n.Type == "int8" || n.Type == "int16")
	if add("logicalType", quote(logicalTypes[n.Name]), logicalTypes[n.Name] != ""); members == "" {
		return kind
	}
	return `{"type":` + kind + members + "}"
}

func (n *node) fieldsInAvro(namespace string, defined map[string]bool) string {
	var fields []string
	for _, f := range n.Fields {
		text := `{"name":` + quote(f.Field) + `,"type":` + f.inAvro(namespace, defined)
		if f.Default != nil || f.Optional {
			text += `,"default":` + f.defaultInAvro()
		}
		fields = append(fields, text+"}")
	}
	return "[" + strings.Join(fields, ",") + "]"
}

// defaultInAvro spells bytes as a character each.
func (n *node) defaultInAvro() string {
	var raw []byte
	if n.Default == nil || n.Type != "bytes" || json.Unmarshal(n.Default, &raw) != nil {
		return cmp.Or(string(n.Default), "null")
	}
	characters := make([]rune, len(raw))
	for i, b := range raw {
		characters[i] = rune(b)
	}
	return quote(string(characters))
}

var avroName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// checkNames returns an error for a name that Avro forbids, or that two fields have.
func (n *node) checkNames() error {
	if n.Type == "struct" && slices.ContainsFunc(strings.Split(n.Name, "."), func(part string) bool { return !avroName.MatchString(part) }) {
		return fmt.Errorf("%q can't name a record in Avro; set sink.schema.name.adjustment.mode = avro", n.Name)
	}
	for _, f := range n.Fields {
		if !avroName.MatchString(f.Field) {
			return fmt.Errorf("%q can't name a field in Avro; set sink.field.name.adjustment.mode = avro", f.Field)
		} else if err := f.checkNames(); err != nil {
			return err
		}
	}
	return nil
}

// adjusted replaces what Avro forbids in a name, in one of Debezium's modes.
func adjusted(mode, name string) string {
	if mode == "" || mode == "none" {
		return name
	}
	var legal []byte
	for i, c := range utf16.Encode([]rune(name)) {
		isDigit, isLetter := c >= '0' && c <= '9', c|0x20 >= 'a' && c|0x20 <= 'z'
		switch {
		case isDigit && i == 0:
			legal = append(legal, '_', byte(c))
		case isDigit || isLetter:
			legal = append(legal, byte(c))
		case mode == "avro":
			legal = append(legal, '_')
		default:
			legal = fmt.Appendf(legal, "_u%04x", c)
		}
	}
	return string(legal)
}

func (o Options) schemaName(name string) string {
	parts := strings.Split(name, ".")
	for i, part := range parts {
		if parts[i] = adjusted(o.SchemaNames, part); i > 0 && !o.IsAvro() { // Debezium lets a digit follow a dot, which Avro's readers refuse
			parts[i] = adjusted(o.SchemaNames, "x"+part)[1:]
		}
	}
	return strings.Join(parts, ".")
}

// FieldName is a column's name in records.
func (o Options) FieldName(column string) string { return adjusted(o.FieldNames, column) }
