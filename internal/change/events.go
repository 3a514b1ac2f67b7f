package change

import (
	"regexp"
	"time"
)

// EventOptions say how a changelog spells its events.
type EventOptions struct {
	// Format is debezium, avro, compatible_debezium_json, debezium_json, canal_json, json or console.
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
	// Times, Binaries, SchemaNames and FieldNames are Debezium's time.precision.mode, binary.handling.mode and its two
	// adjustment modes. Each is empty for the default.
	Times, Binaries, SchemaNames, FieldNames string
	// Skipped has the letter of each op that makes no event.
	Skipped string
	// KeyColumns give tables other keys than their own.
	KeyColumns []KeyColumns
	// Flat is nil unless a record is a row, with no envelope.
	Flat *Flattening
	// Router puts tables under one name, and Routes then rename topics.
	Router Router
	Routes []Route
	// HeartbeatEvery is 0 for no heartbeats, and TransactionTopic empty for no metadata of transactions.
	HeartbeatEvery                   time.Duration
	HeartbeatTopic, TransactionTopic string
	// KeyFields make up the key in SeaTunnel's formats, which otherwise have none.
	KeyFields []string
	// Zone is that of TIMESTAMP values in SeaTunnel's formats. Nil is UTC.
	Zone *time.Location
}

// KeyColumns choose the key of the tables whose whole names match.
type KeyColumns struct {
	Table   *regexp.Regexp
	Columns []*regexp.Regexp
}

// A Flattening is what Debezium's ExtractNewRecordState does.
type Flattening struct {
	// Deletes is its delete.tombstone.handling.mode.
	Deletes string
	// Fields and Headers lead from a part of the envelope, such as op or source.table, to the name under which it is added.
	Fields, Headers []Mapping
}

// The ways in which a flat record tells of a delete.
const (
	DropDeletes          = "drop"
	TombstoneDeletes     = "tombstone"
	RewriteDeletes       = "rewrite"
	RewriteWithTombstone = "rewrite-with-tombstone"
	DeleteToTombstone    = "delete-to-tombstone"
)

// A Route renames what its pattern matches as a whole. The zero value renames nothing.
type Route struct {
	Pattern *regexp.Regexp
	// Template is as regexp.Expand takes it.
	Template string
}

// Apply returns a name's next, and whether the route is for it.
func (r Route) Apply(name string) (_ string, matches bool) {
	if r.Pattern == nil || !r.Pattern.MatchString(name) {
		return name, false
	}
	return r.Pattern.ReplaceAllString(name, r.Template), true
}

// A Router is what Debezium's ByLogicalTableRouter does. It renames schemas too.
type Router struct {
	Route
	// KeyField, unless empty, is added to each key, and holds the table's own topic after KeyRoute.
	KeyField string
	KeyRoute Route
}

// Done is how far another reader of a WAL has got: all up to a Commit, and of one more Transaction
// the changes before the one at Change, and Count of those there.
type Done struct {
	Commit, Change, Count uint64
	Transaction           uint32
}
