//go:build interop

package interop

import (
	"slices"
	"strings"
)

// This file is the list in docs/events.md, as a test: no other field may differ, and each of these does.

// mayDiffer covers the fields whose values depend on the tool or on the moment. Both must have them.
func mayDiffer(path, ours, theirs string, record map[string]string) bool {
	switch op := record["op"]; {
	case ours == "" || theirs == "":
		return false
	case slices.Contains([]string{"ts_ms", "ts_us", "ts_ns"}, path):
		return len(ours) == len(theirs)
	case path == "source.version":
		return true
	case op == `"r"` && path == "source.snapshot":
		return ours == `"true"`
	case op == `"r"`:
		return strings.HasPrefix(path, "source.ts_") || slices.Contains([]string{"source.pos", "source.lsn", "source.txId", "source.sequence"}, path)
	case path == "source.sequence": // no commit comes before Debezium's first
		_, own, _ := strings.Cut(ours, ",")
		return theirs == `"[null,`+own
	case op == `"t"` || op == "": // Debezium rounds a statement's time, and keeps the last row's number
		return slices.Contains([]string{"source.ts_us", "source.ts_ns", "source.thread", "source.row"}, path)
	default:
		return false
	}
}

func mysqlDifferences(setting string) []string {
	if setting == "bare" {
		return slices.Clone(alwaysDifferent)
	}
	return slices.Concat(alwaysDifferent, differentByDefault)
}

func postgresDifferences(setting string) []string {
	always := []string{
		"extras: a further t in partition 1",
		"extras: a further t in partition 2",
		"schema changes: a topic of them",
		// Debezium loses these values.
		`extras: row.p is "(1,x)", not `,
		`keyed: row.body is "LARGE", not "__debezium_unavailable_value"`,
		// The WAL lacks this one of a deleted row.
		"keyed: row.n is 0, not 7",
	}
	inSchemas := []string{
		`arrays: schema.fields.row.fields.m.items.name is , not "io.debezium.data.Enum"`,
		"arrays: schema.fields.row.fields.m.items.optional is true, not false",
		`arrays: schema.fields.row.fields.m.items.parameters.allowed is , not "sad,glad"`,
		"arrays: schema.fields.row.fields.m.items.version is , not 1",
		`strings: schema.fields.row.fields.m.name is , not "io.debezium.data.Enum"`,
		`strings: schema.fields.row.fields.m.parameters.allowed is , not "sad,glad"`,
		"strings: schema.fields.row.fields.m.version is , not 1",
		`extras: schema.fields.row.fields.p.field is "p", not `,
		"extras: schema.fields.row.fields.p.optional is true, not ",
		"extras: schema.fields.row.fields.p.position is 4, not ",
		`extras: schema.fields.row.fields.p.type is "string", not `,
		"keyed: schema.fields.row.fields.n.default is , not 7",
		"keyless: a tombstone without a key",
	}
	lastZeros := []string{
		"arrays: row.free.0.scale is 2, not 1",
		`arrays: row.free.0.value is "AJY=", not "Dw=="`,
		"numbers: row.free.scale is 4, not 2",
		`numbers: row.free.value is "Zh798VjyqCyfS0Q=", not "AQVuDzamRD3i33k="`,
	}
	return slices.Concat(always, map[string][]string{"defaults": slices.Concat(inSchemas, lastZeros), "double": inSchemas}[setting])
}

var alwaysDifferent = []string{
	"keyless: a further t in partition 1",
	"keyless: a further t in partition 2",
	// Debezium loses these values.
	"lossy: row.early is -701265, not 29220",
	"lossy: row.f is float 1.2345678, not float 1.23457",
	"lossy: row.fallback is null, not 7",
	"lossy: row.y is 0, not 1900",
	"lossy: row.y is 0, not 2000",
	// Debezium spells these in one way in a snapshot, and in another in the stream.
	`strings: row.j is "{\"a\": [1, 2.5, \"x\"], \"b\": null}", not "{\"a\":[1,2.5,\"x\"],\"b\":null}"`,
	`times: row.ts3 is "2024-01-01T00:00:00.000Z", not "2024-01-01T00:00:00Z"`,
	`times: row.ts3 is "2024-02-29T01:02:03.450Z", not "2024-02-29T01:02:03.45Z"`,
	`times: row.ts6 is "2024-01-01T00:00:00.000000Z", not "2024-01-01T00:00:00Z"`,
	// A schema change describes the copy.
	"schema changes: ddl is \"ALTER TABLE `required` ADD COLUMN `note` varchar(9) COLLATE `utf8mb4_0900_ai_ci` NULL AFTER `at`\", " +
		`not "ALTER TABLE required ADD note VARCHAR(9)"`,
	"schema changes: tableChanges.0.table.columns.0.autoIncremented is null, not false",
	"schema changes: tableChanges.0.table.columns.1.autoIncremented is null, not false",
	"schema changes: tableChanges.0.table.columns.2.autoIncremented is null, not false",
	"schema changes: tableChanges.0.table.columns.3.autoIncremented is null, not false",
	"schema changes: tableChanges.0.table.columns.4.autoIncremented is null, not false",
	"schema changes: tableChanges.0.table.columns.4.initialValue is null, not ",
	`schema changes: tableChanges.0.table.defaultCharsetName is null, not "utf8mb4"`,
}

var differentByDefault = []string{
	"keyless: a tombstone without a key",
	"lossy: row.u8 is 18446744073709551615, not -1",
	"lossy: schema.fields.row.fields.fallback.default is , not 7",
}

// avroDifferences lists the columns that differ in Avro, which are those that do in JSON, and the table whose name Debezium leaves illegal.
var avroDifferences = map[string]string{
	"mysql":    "2-fast. lossy.early lossy.f lossy.fallback lossy.y strings.j times.ts3 times.ts6",
	"postgres": "2-fast. arrays.free arrays.m extras.p keyed.body keyed.n numbers.free strings.m",
}
