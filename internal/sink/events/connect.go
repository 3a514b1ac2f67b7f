package events

import (
	"fmt"
	"strings"
)

// A connect is a schema of Kafka Connect's. Its members are spelt in Connect's order.
type connect struct {
	kind, inner, name string
	version           int
	// extra follows the version.
	extra string
}

func logical(kind, name string, parameters ...string) connect {
	s := connect{kind: kind, name: name, version: 1}
	var pairs []string
	for i := 0; i < len(parameters); i += 2 {
		pairs = append(pairs, quote(parameters[i])+":"+quote(parameters[i+1]))
	}
	if pairs != nil {
		s.extra = `,"parameters":{` + strings.Join(pairs, ",") + "}"
	}
	return s
}

func structure(name string, version int, fields ...string) connect {
	return connect{kind: "struct", inner: `"fields":[` + strings.Join(fields, ",") + "]", name: name, version: version}
}

func array(of connect) connect { return connect{kind: "array", inner: `"items":` + of.text()} }

func optionalItems(of connect) connect {
	return connect{kind: "array", inner: `"items":` + of.open(true) + "}"}
}

func (s connect) with(key, text string) connect {
	s.extra += "," + quote(key) + ":" + quote(text)
	return s
}

// withParameter comes before any other member is added.
func (s connect) withParameter(key, text string) connect {
	opening := `,"parameters":{`
	if s.extra != "" {
		opening = strings.TrimSuffix(s.extra, "}") + ","
	}
	s.extra = opening + quote(key) + ":" + quote(text) + "}"
	return s
}

func (s connect) open(optional bool) string {
	text := `{"type":` + quote(s.kind)
	if s.inner != "" {
		text += "," + s.inner
	}
	if text += fmt.Sprint(`,"optional":`, optional); s.name != "" {
		text += `,"name":` + quote(s.name)
	}
	if s.version > 0 {
		text += fmt.Sprint(`,"version":`, s.version)
	}
	return text + s.extra
}

func (s connect) text() string { return s.open(false) + "}" }

func (s connect) field(name string, optional bool) string {
	return s.open(optional) + `,"field":` + quote(name) + "}"
}

// wrapper returns what goes around a payload, if it is to carry its schema.
func (s connect) wrapper(wanted bool) (before, after string) {
	if !wanted {
		return "", ""
	}
	return `{"schema":` + s.text() + `,"payload":`, "}"
}

// plainFields spells fields such as "string db", or "int64? thread" for an optional one.
func plainFields(fields ...string) string {
	spelt := make([]string, len(fields))
	for i, f := range fields {
		kind, name, _ := strings.Cut(f, " ")
		kind, optional := strings.CutSuffix(kind, "?")
		spelt[i] = connect{kind: kind}.field(name, optional)
	}
	return strings.Join(spelt, ",")
}

// The connectors of Debezium's whose events can be spelt.
const mysqlConnector, postgresConnector = "mysql", "postgresql"

func sourceField(connector string) string {
	own := plainFields("string? table", "int64 server_id", "string? gtid", "string file", "int64 pos", "int32 row", "int64? thread", "string? query")
	if connector == postgresConnector {
		own = plainFields("string schema", "string table", "int64? txId", "int64? lsn", "int64? xmin", "string? origin", "int64? origin_lsn")
	}
	return structure("io.debezium.connector."+connector+".Source", 1,
		plainFields("string version", "string connector", "string name", "int64 ts_ms"),
		logical("string", "io.debezium.data.Enum", "allowed", "true,first,first_in_data_collection,last_in_data_collection,last,false,incremental").
			with("default", "false").field("snapshot", true),
		plainFields("string db", "string? sequence", "int64? ts_us", "int64? ts_ns"), own,
	).field("source", false)
}

var (
	transactionField = structure("event.block", 1, plainFields("string id", "int64 total_order", "int64 data_collection_order")).field("transaction", true)

	opField, handledFields = plainFields("string op"), plainFields("int64? ts_ms", "int64? ts_us", "int64? ts_ns")

	heartbeatKey     = structure(common+"ServerNameKey", 1, plainFields("string serverName"))
	heartbeatValue   = structure(common+"Heartbeat", 1, plainFields("int64 ts_ms"))
	transactionKey   = structure(common+"TransactionMetadataKey", 1, plainFields("string id"))
	transactionValue = structure(common+"TransactionMetadataValue", 1, plainFields("string status", "string id", "int64? event_count"),
		optionalItems(structure("event.collection", 1, plainFields("string data_collection", "int64 event_count"))).field("data_collections", true), plainFields("int64 ts_ms"))
)

const common = "io.debezium.connector.common."

// schemaChangeValue takes any further fields of a column.
func schemaChangeValue(connector string, further ...string) connect {
	texts := array(connect{kind: "string"})
	columnSchema := structure("io.debezium.connector.schema.Column", 1, append([]string{
		plainFields("string name", "int32 jdbcType", "int32? nativeType", "string typeName", "string? typeExpression", "string? charsetName",
			"int32? length", "int32? scale", "int32 position", "boolean? optional", "boolean? autoIncremented", "boolean? generated",
			"string? comment", "string? defaultValueExpression"),
		texts.field("enumValues", true)}, further...)...)
	tableSchema := structure("io.debezium.connector.schema.Table", 1, plainFields("string? defaultCharsetName"),
		texts.field("primaryKeyColumnNames", true), array(columnSchema).field("columns", false), plainFields("string? comment"))
	return structure("io.debezium.connector."+connector+".SchemaChangeValue", 1, sourceField(connector),
		plainFields("int64 ts_ms", "string? databaseName", "string? schemaName", "string? ddl"),
		array(structure("io.debezium.connector.schema.Change", 1, plainFields("string type", "string id"), tableSchema.field("table", true))).
			field("tableChanges", false))
}

func schemaChangeKey(connector string) connect {
	return structure("io.debezium.connector."+connector+".SchemaChangeKey", 1, plainFields("string databaseName"))
}
