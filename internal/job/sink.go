package job

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/job/tree"
	"github.com/tailrace-cdc/tailrace/internal/kafkaoptions"
)

// A Sink is where the copy goes, and how it is written.
type Sink struct {
	Endpoint Endpoint
	// PrimaryKey identifies a row in every target table, by column names after the
	// transforms, in any case. Nil leaves each table its own key.
	PrimaryKey     []string
	SchemaSaveMode SchemaSaveMode
	DataSaveMode   DataSaveMode
	// DropData allows replacing a target table that this job didn't write. It
	// follows from DropExistingData or RecreateSchema.
	DropData bool
	// CustomSQL is set only with CustomProcessing. It may hold placeholders; see CustomSQLFor.
	CustomSQL string
	// TakeOver means that APPEND_DATA was written out, and is not just a SeaTunnel file's default.
	TakeOver bool
	// Cluster, if set, is the ClickHouse cluster on which tables are created, replicated.
	Cluster string
	// ViewSuffix, if set, follows a table's name in that of a ClickHouse view of its current rows.
	ViewSuffix string
	// BinaryEncoding is how existing ClickHouse tables hold binary columns: "raw",
	// "hex" or "base64", or "" if the job doesn't say.
	BinaryEncoding string
	// State is the file in which a pipe keeps its checkpoint. With "" every run starts afresh.
	State string
	// Quiet keeps the console from printing rows.
	Quiet bool
	// Events is for the sinks that are changelogs, Kafka for that one, and RollBytes for files.
	Events    change.EventOptions
	Registry  Registry
	Kafka     kafkaoptions.Options
	RollBytes int
	// FlushInterval and BatchBytes bound how long and how much a batch gathers.
	FlushInterval time.Duration
	BatchBytes    int
	// Parallelism is how many sessions apply the stream to a SQL sink, and PartsPerSecond is ClickHouse's budget for small batches.
	Parallelism, PartsPerSecond int
	// Timeout bounds one write.
	Timeout time.Duration

	textColumns            []columnPattern
	database, table, topic template
	tables                 []tableRule
	// foldsSchemas puts a PostgreSQL table's schema before its name, unless that is public.
	foldsSchemas bool
}

// DefaultFlushInterval is also the longest under which a batch goes as soon as the sink is free.
const DefaultFlushInterval = 500 * time.Millisecond

// A SchemaSaveMode says what to do about a target table when a table is first taken in, never on resuming.
type SchemaSaveMode int

// The values of schema_save_mode.
const (
	CreateSchemaWhenNotExist SchemaSaveMode = iota // create a missing table, and use an existing one
	RecreateSchema                                 // replace an existing table with one of ours
	ErrorWhenSchemaNotExist                        // refuse a missing table
	IgnoreSchema                                   // create nothing, so that a missing table is an error
)

var schemaSaveModes = []string{"CREATE_SCHEMA_WHEN_NOT_EXIST", "RECREATE_SCHEMA", "ERROR_WHEN_SCHEMA_NOT_EXIST", "IGNORE"}

func (m SchemaSaveMode) String() string { return schemaSaveModes[m] }

// A DataSaveMode says what to do, at that same moment, about rows that this job didn't write.
type DataSaveMode int

// The values of data_save_mode.
const (
	ErrorWhenDataExists DataSaveMode = iota // refuse the table
	AppendData                              // keep them, and write among them
	DropExistingData                        // remove them
	CustomProcessing                        // run Sink.CustomSQL, and then append
)

var dataSaveModes = []string{"ERROR_WHEN_DATA_EXISTS", "APPEND_DATA", "DROP_DATA", "CUSTOM_PROCESSING"}

func (m DataSaveMode) String() string { return dataSaveModes[m] }

// AsText reports whether a column of a source table is to be stored as text.
func (s Sink) AsText(table change.TableName, column string) bool {
	return slices.ContainsFunc(s.textColumns, func(p columnPattern) bool { return p.match(table, column) })
}

// TableOptions shape a ClickHouse table that the job creates. The zero value changes nothing.
// Columns are named as after the transforms, and nothing here is checked against a table.
type TableOptions struct {
	// OrderBy are the sorting key's columns, unquoted.
	OrderBy []string
	// PartitionBy is an expression in the sink's SQL.
	PartitionBy string
	// Types gives the sink's type for a column, whose name may be in any case.
	Types map[string]string
}

// A tableRule is one entry of sink.tables. A nil database stands for any.
type tableRule struct {
	text            string
	database, table glob
	TableOptions
}

func (r *tableRule) matches(name change.TableName) bool {
	return r.table.match(name.Table, false) && (r.database == nil || r.database.match(name.Database, false))
}

// Unmatched returns the entries of sink.tables and sink.columns-as-text that are for none of these tables.
func (s Sink) Unmatched(tables []change.TableName) (entries []string) {
	check := func(key string, rule tableRule) {
		if !slices.ContainsFunc(tables, rule.matches) {
			entries = append(entries, key+": "+rule.text)
		}
	}
	for _, rule := range s.tables {
		check(keySinkTables, rule)
	}
	for _, p := range s.textColumns {
		check("sink.columns-as-text", tableRule{text: p.text, database: p.database, table: p.table})
	}
	return entries
}

// Table returns the options for a table, by its name at the source. Every
// matching entry counts, and a later one wins where two set the same thing.
func (s Sink) Table(source change.TableName) TableOptions {
	var o TableOptions
	for _, rule := range s.tables {
		if !rule.matches(source) {
			continue
		}
		if rule.OrderBy != nil {
			o.OrderBy = slices.Clone(rule.OrderBy)
		}
		if rule.PartitionBy != "" {
			o.PartitionBy = rule.PartitionBy
		}
		for column, text := range rule.Types {
			if o.Types == nil {
				o.Types = map[string]string{}
			}
			maps.DeleteFunc(o.Types, func(earlier, _ string) bool { return change.SameColumnName(earlier, column) })
			o.Types[column] = text
		}
	}
	return o
}

func (d *draft) setTableRules(a tree.Argument) error {
	if a.Kind != tree.ListValue {
		return errors.New("a list belongs here; write [{table: db.table, order-by: [column, ...]}]")
	}
	var errs tree.Problems
	for _, item := range a.Items {
		o := d.object(item, item.At, &errs)
		name := strings.TrimSpace(o.required("table"))
		rule := tableRule{TableOptions: TableOptions{o.names("order-by"), strings.TrimSpace(o.text("partition-by")), map[string]string{}}}
		for _, m := range o.pairs("column-types") {
			rule.Types[m.From] = m.To
		}
		o.finish()
		if parts, err := parseName(name, 2); err == nil {
			rule.text, rule.database, rule.table = name, parts[0], parts[1]
			d.job.Sink.tables = append(d.job.Sink.tables, rule)
		} else if name != "" {
			errs.Add(item.At, "table", err)
		}
	}
	return errs.OrNil()
}

const (
	keySinkDatabase   = "sink.database"
	keySinkSchema     = "sink.schema"
	keySinkTable      = "sink.table"
	keyQuery          = "sink.query"
	keyFieldCase      = "sink.field_ide"
	keyDataSaveMode   = "sink.data_save_mode"
	keyCustomSQL      = "sink.custom_sql"
	keySinkTables     = "sink.tables"
	keyCluster        = "sink.cluster"
	keyViewSuffix     = "sink.view-suffix"
	keyPartsPerSecond = "sink.parts-per-second"
	keySessions       = "sink.parallelism"
	keyBinaryEncoding = "sink.binary-encoding"
	keyState          = "sink.state"
	keyPrintData      = "sink.log.print.data"
)

var binaryEncodings = []string{"raw", "hex", "base64"}

var targetOptionRows = []option{{
	key:     keySinkDatabase,
	help:    "The database that tables go into, in place of the URL's. See [Naming targets](#naming-targets).",
	binding: named(func(d *draft) *template { return &d.target.database }),
}, {
	key:     keySinkSchema,
	help:    "The PostgreSQL schema that tables go into; by default one named like their source database.",
	binding: named(func(d *draft) *template { return &d.target.schema }),
}, {
	key:     keySinkTable,
	help:    "The target's name; by default the table's own.",
	binding: named(func(d *draft) *template { return &d.target.table }),
}, {
	key:     "sink.tablePrefix",
	help:    "Goes before the target's name.",
	binding: named(func(d *draft) *template { return &d.target.prefix }),
}, {
	key:     "sink.tableSuffix",
	help:    "Goes after the target's name.",
	binding: named(func(d *draft) *template { return &d.target.suffix }),
}, {
	key:     keyQuery,
	help:    "A plain `INSERT INTO t (a, b) VALUES (?, ?)`. It is not run: it names the target and the columns to keep.",
	binding: parsed("SQL", parseInsert, func(d *draft) **insertQuery { return &d.target.query }),
}, {
	key: keyFieldCase, fallback: "ORIGINAL",
	help:    "The case of column names in the sink.",
	binding: enum(fieldCases, func(d *draft) *int { return &d.target.fieldCase }),
}, {
	key: "sink.primary_keys", aliases: []string{"sink.primary_key"},
	help:    "The columns that identify a row in every target; by default, or with `${primary_key}`, each table's own key.",
	binding: withPlaceholders(binding{takes: "list", apply: (*draft).setPrimaryKey}),
}, {
	key: "sink.schema_save_mode", fallback: "CREATE_SCHEMA_WHEN_NOT_EXIST",
	help:    "Whether a target is created if missing, replaced, or (with the last two) must exist.",
	binding: enum(schemaSaveModes, func(d *draft) *SchemaSaveMode { return &d.job.Sink.SchemaSaveMode }),
}, {
	key: keyDataSaveMode, fallback: "ERROR_WHEN_DATA_EXISTS",
	help:    "What to do about a target with rows that this job didn't write: refuse it, write among them, remove them, or run `custom_sql` first.",
	binding: enum(dataSaveModes, func(d *draft) *DataSaveMode { return &d.job.Sink.DataSaveMode }),
}, {
	key:     keyCustomSQL,
	help:    "What `CUSTOM_PROCESSING` runs in the sink before a table is first written. Takes the placeholders of names.",
	binding: withPlaceholders(binding{takes: "SQL", apply: (*draft).setCustomSQL}),
}, {
	key: keySinkTables,
	help: "Shapes the ClickHouse tables that the job creates: `[{table: shop.order*, order-by: [day, id], partition-by: toYYYYMM(day), " +
		"column-types: {city: LowCardinality(String)}}]`. `table` is a glob of source names; later entries win.",
	binding: binding{takes: "list of objects", shape: objectsShape, apply: (*draft).setTableRules},
}, {
	key: keyViewSuffix,
	help: "Gives each ClickHouse table a view that shows only its current rows and its own columns, so that readers need no `FINAL`. " +
		"The view's name is the table's with this suffix, such as `_current`.",
	binding: plainText("text", func(d *draft) *string { return &d.job.Sink.ViewSuffix }),
}, {
	key:     keyCluster,
	help:    "Creates replicated ClickHouse tables `ON CLUSTER`.",
	binding: plainText("text", func(d *draft) *string { return &d.job.Sink.Cluster }),
}, {
	key:     keyBinaryEncoding,
	help:    "How existing ClickHouse tables hold binary columns.",
	binding: word(binaryEncodings, func(d *draft) *string { return &d.job.Sink.BinaryEncoding }),
}, {
	key:     keyState,
	help:    "The file in which `stdout:` or `console:` keeps its checkpoint; the same as `--state`. Without one, every run starts afresh.",
	binding: plainText("path", func(d *draft) *string { return &d.job.Sink.State }),
}, {
	key: keyPrintData, fallback: "true",
	help:    "False keeps `console:` from printing rows.",
	binding: parsed("boolean", parseNegated, func(d *draft) *bool { return &d.job.Sink.Quiet }),
}}

func parseNegated(text string) (bool, error) {
	on, err := tree.ParseBool(text)
	return !on, err
}

// checkSink applies the rules that span the sink's options.
func (d *draft) checkSink() {
	sink := &d.job.Sink
	if d.given[keyDebeziumOffset] != nil && d.given[keyDataSaveMode] == nil {
		sink.DataSaveMode = AppendData
	}
	sink.DropData = sink.DataSaveMode == DropExistingData || sink.SchemaSaveMode == RecreateSchema
	sink.TakeOver = sink.DataSaveMode == AppendData && d.given[keyDataSaveMode] != nil

	const custom = "CUSTOM_PROCESSING"
	if d.onlyWith(sink.DataSaveMode == CustomProcessing, keyDataSaveMode, custom, keyCustomSQL) {
		d.needs(keyDataSaveMode, custom, keyCustomSQL)
	} else {
		sink.CustomSQL = ""
	}
	d.addSinkTransforms()
	if sink.Endpoint.Scheme == "" || d.failed[keySinkURL] {
		return
	}
	d.onlyFor(isClickHouse(sink.Endpoint.Scheme), "ClickHouse", keySinkTables, keyCluster, keyBinaryEncoding, keyPartsPerSecond, keyViewSuffix)
	d.onlyFor(sink.Parallelism == 1 || sink.Endpoint.Scheme == "mysql" || sink.Endpoint.Scheme == "postgres", "MySQL and PostgreSQL", keySessions)
	d.onlyFor(isPipe(sink.Endpoint.Scheme), "stdout: and the console", keyState)
	d.onlyFor(sink.Endpoint.Scheme == schemeConsole, "the console", keyPrintData)
	d.checkChangelog()
	d.resolveTarget()
}

func (d *draft) onlyFor(applies bool, what string, keys ...string) {
	for _, key := range keys {
		if !applies && d.given[key] != nil {
			d.errs.Addf(d.at(key), "%s is only for %s; remove it", key, what)
		}
	}
}
