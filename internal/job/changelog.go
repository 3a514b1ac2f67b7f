package job

import (
	"cmp"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/job/tree"
)

// IsChangelog reports whether the sink appends events, and holds no tables.
func (s Sink) IsChangelog() bool { return isChangelog(s.Endpoint.Scheme) }

// CanBeRead reports whether verify can read the sink back.
func (s Sink) CanBeRead() bool {
	return !s.IsChangelog() || !isPipe(s.Endpoint.Scheme) && slices.Contains(debeziumFormats, s.Events.Format)
}

// Topic returns a table's topic, by its name in the sink, or "" if it takes Debezium's.
func (s Sink) Topic(table change.TableName) string { return s.topic.fill(table) }

const (
	keyFormat        = "sink.format"
	keyTopicPrefix   = "sink.topic.prefix"
	keySchemas       = "sink.schemas.enable"
	keyKeySchemas    = "sink.key.converter.schemas.enable"
	keyValueSchemas  = "sink.value.converter.schemas.enable"
	keyDecimals      = "sink.decimal.handling.mode"
	keyUnsigned      = "sink.bigint.unsigned.handling.mode"
	keyTombstones    = "sink.tombstones.on.delete"
	keyAnnouncements = "sink.include.schema.changes"
	keyTopic         = "sink.topic"
	keyKeyFields     = "sink.partition_key_fields"
	keyPartition     = "sink.partition"
	keyMechanism     = "sink.sasl.mechanism"
	keyCompression   = "sink.compression.type"
	keyTransactions  = "sink.transaction.timeout"

	formatCompatible              = "compatible_debezium_json"
	formatAvro                    = "avro"
	mechanismBearer, mechanismIAM = "OAUTHBEARER", "AWS_MSK_IAM"
)

var (
	debeziumFormats  = []string{"debezium", formatAvro, formatCompatible}
	formats          = slices.Concat(debeziumFormats, []string{"debezium_json", "canal_json", "json"})
	mechanisms       = []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", mechanismBearer, mechanismIAM}
	transactionRange = durationRange{least: time.Second, most: time.Hour, bareIsMillis: true}
)

var eventOptions = []option{{
	key: keyFormat, fallback: "debezium",
	help:    "How Kafka, files and `stdout:` spell a change. The first three are Debezium's envelope; the others are SeaTunnel's own. See [events](events.md).",
	binding: word(formats, func(d *draft) *string { return &d.job.Sink.Events.Format }),
}, {
	key:     keyTopicPrefix,
	help:    "Starts each topic's name, names the topic of schema changes, and is `source.name` in events. By default the job's name.",
	binding: plainText("text", func(d *draft) *string { return &d.job.Sink.Events.Server }),
}, {
	key:     keySchemas,
	help:    "Wraps each key and value with its schema, as Kafka Connect does. By default true for Kafka, and false for files and `stdout:`.",
	binding: boolean(func(d *draft) *bool { return &d.schemas }),
}, {
	key:     keyKeySchemas,
	help:    "The same for keys alone.",
	binding: boolean(func(d *draft) *bool { return &d.job.Sink.Events.KeySchemas }),
}, {
	key:     keyValueSchemas,
	help:    "The same for values alone.",
	binding: boolean(func(d *draft) *bool { return &d.job.Sink.Events.ValueSchemas }),
}, {
	key: keyDecimals, fallback: "precise",
	help:    "Spells a `DECIMAL` as the bytes of its digits, as text, or as the nearest double.",
	binding: word([]string{"precise", "string", "double"}, func(d *draft) *string { return &d.job.Sink.Events.Decimals }),
}, {
	key: keyUnsigned, fallback: "long",
	help:    "Spells a `BIGINT UNSIGNED` as a number, or as the bytes of a decimal.",
	binding: either("long", "precise", func(d *draft) *bool { return &d.job.Sink.Events.PreciseUnsigned }),
}, {
	key: keyTombstones, fallback: "true",
	help:    "Follows each delete in Kafka with a record that has its key and no value, so that compaction removes the row.",
	binding: boolean(func(d *draft) *bool { return &d.job.Sink.Events.Tombstones }),
}, {
	key: keyAnnouncements, fallback: "true",
	help:    "Writes an event for each schema change that passes the filter.",
	binding: boolean(func(d *draft) *bool { return &d.job.Sink.Events.SchemaChanges }),
}}

var kafkaOptions = []option{{
	key:     keyTopic,
	help:    "Each table's topic, in place of `PREFIX.database.table`. Takes the placeholders of names; without them, all tables share it.",
	binding: named(func(d *draft) *template { return &d.job.Sink.topic }),
}, {
	key:     "sink.topic.partitions",
	help:    "How many partitions a new topic gets; by default the broker's `num.partitions`.",
	binding: integer(1, 10_000, func(d *draft) *int { return &d.job.Sink.Kafka.Partitions }),
}, {
	key:     "sink.topic.replication-factor",
	help:    "How many replicas a new topic gets; by default the broker's `default.replication.factor`.",
	binding: integer(1, 100, func(d *draft) *int { return &d.job.Sink.Kafka.Replicas }),
}, {
	key:     keyKeyFields,
	help:    "The columns of a record's key in SeaTunnel's own formats, which otherwise have none.",
	binding: listed(func(name string) (string, error) { return name, nil }, func(d *draft) *[]string { return &d.job.Sink.Events.KeyFields }),
}, {
	key:     keyPartition,
	help:    "One partition for every row.",
	binding: integer(0, 10_000, func(d *draft) *int { return &d.job.Sink.Kafka.Partition }),
}, {
	key:     keyMechanism,
	help:    "How the user logs in to Kafka. Needed with a user, here or as the URL's `sasl` parameter.",
	binding: word(mechanisms, func(d *draft) *string { return &d.job.Sink.Kafka.Mechanism }),
}, {
	key: keyCompression, fallback: "lz4",
	help:    "How batches of records are compressed.",
	binding: word([]string{"none", "gzip", "snappy", "lz4", "zstd"}, func(d *draft) *string { return &d.job.Sink.Kafka.Compression }),
}, {
	key: "sink.transaction_prefix", fallback: "tailrace-",
	help:    "Goes before the job's name in its transactional id.",
	binding: plainText("text", func(d *draft) *string { return &d.job.Sink.Kafka.TransactionPrefix }),
}, {
	key: keyTransactions, fallback: "1m",
	help:    "How long a dead job's transaction can hold consumers up. It is halved until the broker accepts it.",
	binding: parsed(transactionRange.String(), transactionRange.parse, func(d *draft) *time.Duration { return &d.job.Sink.Kafka.TransactionTimeout }),
}}

var fileOptions = []option{{
	key: "sink.roll.bytes", fallback: "64MiB",
	help:    "The size that a file doesn't grow past, unless one commit is larger.",
	binding: parsed(batchBytesRange, parseBatchBytes, func(d *draft) *int { return &d.job.Sink.RollBytes }),
}}

func keysOf(rows []option) (keys []string) {
	for _, o := range rows {
		keys = append(keys, o.key)
	}
	return keys
}

// checkChangelog applies the rules and the defaults that depend on the sink and its format.
func (d *draft) checkChangelog() {
	sink := &d.job.Sink
	scheme, events := sink.Endpoint.Scheme, &sink.Events
	isKafka, isDebezium := scheme == schemeKafka, slices.Contains(debeziumFormats, events.Format)
	d.onlyFor(isKafka, "Kafka", append(keysOf(slices.Concat(kafkaOptions, consumerOptions, bearerOptions)), keyKeySchemas)...)
	d.checkRegistry()
	d.onlyFor(scheme == schemeFile, "files", keysOf(fileOptions)...)
	d.onlyFor(isChangelog(scheme) && scheme != schemeConsole, "Kafka, files and stdout:", keysOf(slices.Concat(eventOptions, spellingOptions))...)
	if !isChangelog(scheme) {
		return
	}
	d.onlyFor(false, "sinks that hold tables", keyCustomSQL)
	d.onlyFor(isDebezium || d.failed[keyFormat], "Debezium's format", keySchemas, keyKeySchemas, keyValueSchemas, keyDecimals, keyUnsigned, keyTombstones, keyAnnouncements)
	d.onlyFor(isDebezium || d.failed[keyFormat], "Debezium's format", keysOf(slices.Concat(spellingOptions, consumerOptions))...)
	d.onlyFor(!isDebezium, "SeaTunnel's own formats, as Debezium's key is the table's, or sink.primary_keys", keyKeyFields)

	unset := func(key string, field *bool, value bool) {
		if d.given[key] == nil {
			*field = value
		}
	}
	unset(keySchemas, &d.schemas, isKafka)
	unset(keyKeySchemas, &events.KeySchemas, d.schemas)
	unset(keyValueSchemas, &events.ValueSchemas, d.schemas)
	if events.Format == formatCompatible { // as SeaTunnel sets Debezium up
		unset(keyUnsigned, &events.PreciseUnsigned, true)
		unset(keyTombstones, &events.Tombstones, false)
		unset(keyNarrowing, &d.job.Source.NarrowBooleans, false)
		events.Server = cmp.Or(events.Server, map[bool]string{false: "mysql_binlog_source", true: "postgres_cdc_source"}[d.readsPostgres()])
	}
	events.Database = d.job.Source.Database()
	d.job.prefixIsName = events.Server == ""
	events.Server, events.Keyed, events.Zone = cmp.Or(events.Server, d.job.Name), isKafka, d.job.Source.Zone
	switch d.checkConsumers(); {
	case scheme == schemeConsole:
		events.Format = schemeConsole
	case events.Format == "json":
		d.warnf("the format json doesn't tell a delete or an update from an insert; use another, or add RowKind with the Metadata transform")
	}
	if isKafka {
		d.checkKafka()
	}
}

func (d *draft) checkKafka() {
	kafka, login := &d.job.Sink.Kafka, &d.job.Sink.Endpoint
	if d.given[keyPartition] == nil {
		kafka.Partition = -1
	} else if d.given[keyKeyFields] != nil {
		d.errs.Addf(d.at(keyPartition), "%s and %s are both given; keep one", keyPartition, keyKeyFields)
	}
	switch kafka.Mechanism = cmp.Or(kafka.Mechanism, d.sink.url.mechanism); {
	case d.failed[keyMechanism] || kafka.Mechanism == mechanismIAM && login.User == "" && login.Password.Reveal() == "":
	case (kafka.Mechanism == mechanismBearer) != (d.given[keyTokenURL] != nil):
		d.errs.Addf(cmp.Or(d.at(keyTokenURL), d.at(keySinkURL)), "%s and %s go together; give both or neither", mechanismBearer, keyTokenURL)
	case kafka.Mechanism == "" && (login.User != "" || login.Password.Reveal() != ""):
		d.errs.Addf(d.at(keySinkURL), "the login to Kafka has no mechanism; end %s with ?sasl=, or set %s, to %s", keySinkURL, keyMechanism, tree.OneOf(mechanisms))
	case kafka.Mechanism != "" && (login.User == "" || login.Password.Reveal() == ""):
		d.errs.Addf(d.at(keySinkURL), "%s needs a user and a password; write kafka://user:password@host, or set sink.username and sink.password", kafka.Mechanism)
	case kafka.Mechanism == "PLAIN" && login.TLS == nil:
		d.warnf("PLAIN without TLS shows the password to anyone on the network path; end %s with ?tls=true", keySinkURL)
	}
}
