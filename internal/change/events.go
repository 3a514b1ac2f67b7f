package change

import "time"

// EventOptions say how a changelog spells its events.
type EventOptions struct {
	// Format is debezium, compatible_debezium_json, debezium_json, canal_json, json or console.
	Format string
	// Server is Debezium's topic.prefix.
	Server string
	// Database is set for a PostgreSQL source, where the first part of a table's name is its schema.
	Database string
	// Keyed means that records have keys, and so may be tombstones.
	Keyed                    bool
	KeySchemas, ValueSchemas bool
	Tombstones               bool
	SchemaChanges            bool
	// Decimals is precise, string or double. PreciseUnsigned spells BIGINT UNSIGNED as a decimal.
	Decimals        string
	PreciseUnsigned bool
	// KeyFields make up the key in SeaTunnel's formats, which otherwise have none.
	KeyFields []string
	// Zone is that of TIMESTAMP values in SeaTunnel's formats. Nil is UTC.
	Zone *time.Location
}
