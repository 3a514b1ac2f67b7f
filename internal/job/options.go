package job

import (
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/job/tree"
)

// The keys that flags or rules refer to.
const (
	keyName             = "name"
	keySourceURL        = "source.url"
	keySinkURL          = "sink.url"
	keyTables           = "source.tables"
	keyTablePattern     = "source.table-pattern"
	keyDatabasePattern  = "source.database-pattern"
	keyDeclaredKeys     = "source.table-names-config"
	keyParallelism      = "source.parallelism"
	keyNarrowing        = "source.int_type_narrowing"
	keyDatabaseNames    = "source.database-names"
	keyTableOperations  = "source.table-operations.enabled"
	keyExactlyOnce      = "source.exactly_once"
	keyFollowCreated    = "source.scan.binlog.newly-added-table.enabled"
	keyBackfillAppeared = "source.scan.binlog.newly-added-table.snapshot.enabled"
	keyChangesEnabled   = "source.schema-changes.enabled"
	keyChangesInclude   = "source.schema-changes.include"
	keyChangesExclude   = "source.schema-changes.exclude"
)

// options is the one table from which validation, --set and docs/options.md come.
var options = slices.Concat(
	[]option{{
		key: keyName, fallback: "default",
		help:    "Names the checkpoint in the sink. Jobs that share a sink need different names. At most 64 printable characters.",
		binding: parsed("text", parseJobName, func(d *draft) *string { return &d.job.Name }),
	}, {
		key:     keyShard,
		help:    "This process's share of the tables, as `I/N` with `I` from 0; the same as `--shard`. See [scaling out](deployment.md#shards).",
		binding: parsed("`I/N`", parseShard, func(d *draft) *Shard { return &d.job.Shard }),
	}, {
		key:     keyTransform,
		help:    "Reshapes tables on their way, step by step. See [Transforms](#transforms).",
		binding: binding{takes: "list of objects", shape: objectsShape, apply: (*draft).setTransforms},
	}, {
		key: keyJobMode, fallback: "STREAMING",
		help:    "`BATCH` makes `latest` the default of `source.stop.mode`.",
		binding: either("STREAMING", "BATCH", func(d *draft) *bool { return &d.batch }),
	}},
	connectionOptions("source", "The MySQL server or the PostgreSQL database to read.", func(d *draft) *connection { return &d.source }),
	tableOptions, postgresOptions, boundOptions, readOptions, newTableOptions, schemaChangeOptions,
	connectionOptions("sink", "Where the copy goes.", func(d *draft) *connection { return &d.sink }),
	targetOptionRows, writeOptions, eventOptions, spellingOptions, kafkaOptions, consumerOptions, registryOptions, bearerOptions, fileOptions,
)

func connectionOptions(section, purpose string, of func(*draft) *connection) []option {
	return []option{{
		key:     section + ".url",
		help:    purpose + " Required; see [URLs](#urls).",
		binding: binding{takes: "URL", apply: func(d *draft, a tree.Argument) error { return of(d).setURL(a, section) }},
	}, {
		key:     section + ".username",
		help:    "Overrides the URL's user.",
		binding: plainText("text", func(d *draft) *string { return &of(d).username }),
	}, {
		key:     section + ".password",
		help:    "Overrides the URL's password. Taken exactly as written, with no percent-decoding.",
		binding: binding{takes: "text", apply: func(d *draft, a tree.Argument) error { return of(d).setPassword(a) }},
	}, {
		key:     section + ".tls.enabled",
		help:    "Connects with TLS, checking the certificate and the host name. Off unless the URL or a TLS file turns it on.",
		binding: boolean(func(d *draft) *bool { return &of(d).tls.enabled }),
	}, {
		key:     section + ".tls.ca-file",
		help:    "PEM certificates to trust in place of the system's.",
		binding: plainText("path", func(d *draft) *string { return &of(d).tls.caFile }),
	}, {
		key:     section + ".tls.cert-file",
		help:    "A PEM client certificate. Needs `tls.key-file`.",
		binding: plainText("path", func(d *draft) *string { return &of(d).tls.certFile }),
	}, {
		key:     section + ".tls.key-file",
		help:    "The client certificate's PEM key, unencrypted.",
		binding: plainText("path", func(d *draft) *string { return &of(d).tls.keyFile }),
	}, {
		key:     section + ".tls.server-name",
		help:    "The name that the server's certificate must bear, if it isn't the URL's host.",
		binding: plainText("text", func(d *draft) *string { return &of(d).tls.serverName }),
	}, {
		key: section + ".tls.verify-hostname", fallback: "true",
		help:    "`false` accepts any certificate that `tls.ca-file` has signed, whatever names it bears, as for those that MySQL generates and Cloud SQL issues.",
		binding: boolean(func(d *draft) *bool { return &of(d).tls.verifyHostname }),
	}, {
		key: section + ".tls.skip-verify", fallback: "false",
		help:    "Accepts any certificate, so that anyone on the path can pose as the server. Gives a warning.",
		binding: boolean(func(d *draft) *bool { return &of(d).tls.skipVerify }),
	}}
}

var tableOptions = []option{{
	key: keyTables, aliases: []string{"source.table-names"},
	help:    "The tables to copy; by default all of the URL's database. See [Choosing tables](#choosing-tables).",
	binding: listed(parseTableEntry, func(d *draft) *[]tableEntry { return &d.tables }),
}, {
	key: keyTablePattern, aliases: []string{"source.table_pattern"},
	help:    "Selects the tables whose whole `db.table` matches. Can't be given with `tables`.",
	binding: patterned(func(d *draft) **regexp.Regexp { return &d.tablePattern }),
}, {
	key:     keyDatabasePattern,
	help:    "Narrows the selection to databases whose whole name matches. Alone, it selects all their tables.",
	binding: patterned(func(d *draft) **regexp.Regexp { return &d.databasePattern }),
}, {
	key:     keyDatabaseNames,
	help:    "Does the same with a list of names or patterns.",
	binding: anyOfPatterns(func(d *draft) **regexp.Regexp { return &d.databaseNames }),
}, {
	key:     "source.columns.exclude",
	help:    "Globs of columns, `table.column` or `db.table.column`, that never leave the process. See [masking](masking.md).",
	binding: binding{takes: "list", apply: (*draft).setExcludedColumns},
}, {
	key:     keyDeclaredKeys,
	help:    "Declares keys, in place of the tables' own: `[{table: shop.log, primaryKeys: [day, seq]}]`. The columns must identify a row.",
	binding: binding{takes: "list of objects", shape: objectsShape, apply: (*draft).setDeclaredKeys},
}}

var (
	timeoutRange = durationRange{least: time.Millisecond, most: time.Hour, bareIsMillis: true}
	flushRange   = durationRange{least: time.Millisecond, most: time.Hour, bareIsMillis: true}
	pollRange    = durationRange{least: time.Second, most: 24 * time.Hour}
)

func parseZone(text string) (*time.Location, error) {
	zone, known := change.ParseZone(text)
	if !known {
		return nil, fmt.Errorf("%s is not a time zone; write a name such as Europe/Berlin, or an offset such as +08:00", tree.Shown(text))
	}
	return zone, nil
}

var readOptions = []option{{
	key: "source.server-id", fallback: "0",
	help:    "The replication connection's server ID, which no other replica may use. 0 picks one. A range such as `5400-5408` gives its first. Each further shard and sink takes the next.",
	binding: parsed("number or range", parseServerID, func(d *draft) *uint32 { return &d.job.Source.ServerID }),
}, {
	key: keyParallelism, aliases: []string{"env.parallelism"}, fallback: "4",
	help:    "How many chunks are read at once, each on its own connection.",
	binding: integer(1, 64, func(d *draft) *int { return &d.job.Source.Parallelism }),
}, {
	key: "source.snapshot.split.size", fallback: "8096",
	help:    "The most rows in a chunk. A chunk also holds at most 4 MiB.",
	binding: integer(1, 100_000_000, func(d *draft) *int { return &d.job.Source.ChunkRows }),
}, {
	key: "source.snapshot.lock-keyless-tables", fallback: "false",
	help:    "Allows a momentary `LOCK TABLES ... READ` on a table that has no key, if rows with the same values change so often that no snapshot can count them.",
	binding: boolean(func(d *draft) *bool { return &d.job.Source.LockKeyless }),
}, {
	key: "source.cascades",
	help: "What to do about rows that a foreign key changes without a log entry. `follow` repairs the copy, by a new copy if need be; `flag` only warns. " +
		"Unset, the job follows wherever that takes no new copy. See [cascades](guarantees.md#foreign-key-cascades).",
	binding: word([]string{FollowCascades, FlagCascades}, func(d *draft) *string { return &d.job.Source.Cascades }),
}, {
	key: "source.trust-binlog-filters", fallback: "false",
	help: "Vouches that the source's `binlog-do-db` or `binlog-ignore-db` hides no change to the job's tables, " +
		"which otherwise keeps the job from being healthy. See [what the binlog doesn't show](guarantees.md#what-the-binlog-doesnt-show).",
	binding: boolean(func(d *draft) *bool { return &d.job.Source.TrustsLogFilters }),
}, {
	key: "source.connect.timeout.ms", fallback: "30000",
	help:    "How long connecting may take. A bare number is milliseconds.",
	binding: parsed(timeoutRange.String(), timeoutRange.parse, func(d *draft) *time.Duration { return &d.job.Source.ConnectTimeout }),
}, {
	key: "source.read_limit.rows_per_second", aliases: []string{"env.read_limit.rows_per_second"}, fallback: "0",
	help:    "The most rows that each reader takes in a second. 0 is no limit.",
	binding: count(func(d *draft) *int { return &d.job.Source.RowsPerSecond }),
}, {
	key: "source.read_limit.bytes_per_second", aliases: []string{"env.read_limit.bytes_per_second"}, fallback: "0",
	help:    "The same in bytes.",
	binding: count(func(d *draft) *int { return &d.job.Source.BytesPerSecond }),
}, {
	key:     "source.server-time-zone",
	help:    "The zone in which a `TIMESTAMP` is written to a column that has none: `Asia/Shanghai`, `+08:00` or `UTC+8`.",
	binding: parsed("time zone", parseZone, func(d *draft) **time.Location { return &d.job.Source.Zone }),
}, {
	key: keyNarrowing, fallback: "false",
	help:    "Makes `TINYINT(1)` a boolean.",
	binding: boolean(func(d *draft) *bool { return &d.job.Source.NarrowBooleans }),
}, {
	key: keyExactlyOnce, fallback: "true",
	help: "Has Kafka and files carry a valid changelog through backfills; table sinks behave the same either way. " +
		"Must be true for `scan.binlog.newly-added-table.snapshot.enabled`.",
	binding: boolean(func(d *draft) *bool { return &d.job.Source.ExactlyOnce }),
}, {
	key:     "source.spill.dir",
	help:    "Where large transactions wait, in unlinked files; by default the system's temporary directory.",
	binding: plainText("path", func(d *draft) *string { return &d.job.Source.SpillDir }),
}, {
	key: "source.on-table-error", fallback: "stop",
	help:    "`park` sets a failing table aside, with the reason, until a `resync`; the others go on.",
	binding: either("stop", "park", func(d *draft) *bool { return &d.job.Source.ParkOnError }),
}}

var newTableOptions = []option{{
	key: "source.scan.newly-added-table.enabled", fallback: "true",
	help:    "On a restart, backfills matching tables that the checkpoint doesn't have.",
	binding: boolean(func(d *draft) *bool { return &d.job.Source.AdmitAtStart }),
}, {
	key: keyFollowCreated, fallback: "false",
	help:    "Follows a matching table that is created while the job runs, from its `CREATE`.",
	binding: boolean(func(d *draft) *bool { return &d.job.Source.FollowCreated }),
}, {
	key: keyBackfillAppeared, fallback: "false",
	help: "Backfills, then follows, a table that starts to match with rows already in it. " +
		"Needs the switch above, `exactly_once`, and a schema-change filter that allows `create.table`.",
	binding: boolean(func(d *draft) *bool { return &d.job.Source.BackfillAppeared }),
}, {
	key: "source.scan.binlog.newly-added-table.snapshot.interval", fallback: "60s",
	help:    "The time between looks for such tables. A bare number is refused, since it could be seconds or milliseconds.",
	binding: parsed(pollRange.String(), pollRange.parse, func(d *draft) *time.Duration { return &d.job.Source.PollInterval }),
}}

var schemaChangeOptions = []option{{
	key: keyChangesEnabled, fallback: "true",
	help:    "False keeps the sink's schema fixed. See [Filtering schema changes](#filtering-schema-changes).",
	binding: boolean(func(d *draft) *bool { return &d.changesEnabled }),
}, {
	key:     keyChangesInclude,
	help:    "If not empty, the only kinds of schema change that reach the sink.",
	binding: listed(parseClauseName, func(d *draft) *[]change.Clause { return &d.job.Source.SchemaChanges.include }),
}, {
	key:     keyChangesExclude,
	help:    "Kinds of schema change that don't reach the sink, even if included.",
	binding: listed(parseClauseName, func(d *draft) *[]change.Clause { return &d.job.Source.SchemaChanges.exclude }),
}, {
	key:     keyTableOperations,
	help:    "Whether `TRUNCATE` reaches the sink, unless `schema-changes.exclude` lists it.",
	binding: boolean(func(d *draft) *bool { return &d.truncates }),
}, {
	key: "source.schema-changes.drop-column.fill",
	help: "What rows get, in place of NULL, in a column whose drop is excluded. " +
		"Keys are `column`, `table.column` or `db.table.column`; the most specific wins.",
	binding: binding{takes: "map", shape: mapShape, apply: func(d *draft, a tree.Argument) error { return d.job.Source.SchemaChanges.setFills(a) }},
}}

var writeOptions = []option{{
	key:     "sink.transform",
	help:    "Transforms for this sink alone, which follow the job's.",
	binding: binding{takes: "list of objects", shape: objectsShape, apply: (*draft).setTransforms},
}, {
	key: "sink.flush.interval", fallback: DefaultFlushInterval.String(),
	help: "The longest that a change waits for its batch to fill. Up to the default, a job that is not behind sends its changes as soon as the sink is free. " +
		"A longer interval turns that off, for fewer and larger batches. A bare number is milliseconds.",
	binding: parsed(flushRange.String(), flushRange.parse, func(d *draft) *time.Duration { return &d.job.Sink.FlushInterval }),
}, {
	key: "sink.timeout", fallback: "2m",
	help:    "How long a write may take before the job reconnects and tries again. It doubles each time that it runs out.",
	binding: parsed(pollRange.String(), pollRange.parse, func(d *draft) *time.Duration { return &d.job.Sink.Timeout }),
}, {
	key: "sink.batch.bytes", fallback: "16MiB",
	help:    "The size at which a batch is written without waiting.",
	binding: parsed(batchBytesRange, parseBatchBytes, func(d *draft) *int { return &d.job.Sink.BatchBytes }),
}, {
	key: keyPartsPerSecond, fallback: "20",
	help:    "How many small inserts a second ClickHouse gets from all tables together. Once that budget is spent, changes wait for up to 20 seconds.",
	binding: integer(1, 10000, func(d *draft) *int { return &d.job.Sink.PartsPerSecond }),
}, {
	key: keySessions, fallback: "1",
	help:    "How many sessions apply the stream to MySQL or PostgreSQL at once. With more than one, a reader can see a part of a source transaction.",
	binding: integer(1, 64, func(d *draft) *int { return &d.job.Sink.Parallelism }),
}, {
	key:     "sink.columns-as-text",
	help:    "Globs of source columns, `db.table.column` or `table.column`, to store as text, so that zero dates and far dates stay exact.",
	binding: listed(parseColumnPattern, func(d *draft) *[]columnPattern { return &d.job.Sink.textColumns }),
}}
