package job

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/job/tree"
)

// These are Debezium's options on which its consumers rely. They keep its names.

const (
	keyTimes        = "sink.time.precision.mode"
	keySchemaNaming = "sink.schema.name.adjustment.mode"
	keyFieldNaming  = "sink.field.name.adjustment.mode"
	keyUnwrap       = "sink.unwrap.enabled"
	keyTopicRegex   = "sink.topic.regex"
	keyTopicWith    = "sink.topic.replacement"
	keyRoutes       = "sink.topic.routes"
	keyFieldRegex   = "sink.key.field.regex"
	keyFieldWith    = "sink.key.field.replacement"
)

// consumerDraft holds the options that mean something only together.
type consumerDraft struct {
	unwraps, unique, transactions                   bool
	deletes, fieldPrefix, headerPrefix              string
	fields, headers                                 []string
	topicWith, keyField, keyWith                    string
	heartbeatPrefix, heartbeatName, transactionName string
}

var (
	namingModes    = []string{"none", "avro", "avro_unicode"}
	heartbeatRange = durationRange{most: 24 * time.Hour, bareIsMillis: true}
)

func asWritten(text string) (string, error) { return text, nil }

var spellingOptions = []option{{
	key:  keyTimes,
	help: "How dates and times are spelt. By default as in Debezium: `adaptive_time_microseconds` for MySQL, and `adaptive` for PostgreSQL.",
	binding: word([]string{"adaptive", "adaptive_time_microseconds", "connect", "isostring", "microseconds", "nanoseconds"},
		func(d *draft) *string { return &d.job.Sink.Events.Times }),
}, {
	key: "sink.binary.handling.mode", fallback: "bytes",
	help:    "Spells a binary column as bytes, or as a string.",
	binding: word([]string{"bytes", "base64", "base64-url-safe", "hex"}, func(d *draft) *string { return &d.job.Sink.Events.Binaries }),
}, {
	key:     keySchemaNaming,
	help:    "What becomes of the characters that Avro forbids in a schema's name. By default `avro` for that format, and otherwise `none`.",
	binding: word(namingModes, func(d *draft) *string { return &d.job.Sink.Events.SchemaNames }),
}, {
	key:     keyFieldNaming,
	help:    "The same for the names of columns.",
	binding: word(namingModes, func(d *draft) *string { return &d.job.Sink.Events.FieldNames }),
}, {
	key: "sink.skipped.operations", fallback: "none",
	help:    "The ops that make no event, of `c`, `u`, `d` and `t`.",
	binding: binding{takes: "list", apply: (*draft).setSkipped},
}, {
	key:     keyUnwrap,
	help:    "Writes [flat records](events.md#flat-records), as `ExtractNewRecordState` does. Any other `unwrap` option turns it on too.",
	binding: boolean(func(d *draft) *bool { return &d.consumers.unwraps }),
}, {
	key: "sink.unwrap.delete.tombstone.handling.mode", fallback: change.TombstoneDeletes,
	help: "How a flat record tells of a delete.",
	binding: word([]string{change.DropDeletes, change.TombstoneDeletes, change.RewriteDeletes, change.RewriteWithTombstone, change.DeleteToTombstone},
		func(d *draft) *string { return &d.consumers.deletes }),
}, {
	key:     "sink.unwrap.add.fields",
	help:    "The parts of the envelope that a flat record gains, such as `op`, `table` or `source.ts_ms:at`.",
	binding: listed(asWritten, func(d *draft) *[]string { return &d.consumers.fields }),
}, {
	key: "sink.unwrap.add.fields.prefix", fallback: "__",
	help:    "Goes before their names.",
	binding: exactText(func(d *draft) *string { return &d.consumers.fieldPrefix }),
}}

var consumerOptions = []option{{
	key:     "sink.unwrap.add.headers",
	help:    "The parts of the envelope that a flat record gains as headers.",
	binding: listed(asWritten, func(d *draft) *[]string { return &d.consumers.headers }),
}, {
	key: "sink.unwrap.add.headers.prefix", fallback: "__",
	help:    "Goes before their names.",
	binding: exactText(func(d *draft) *string { return &d.consumers.headerPrefix }),
}, {
	key:     "sink.message.key.columns",
	help:    "Other keys than the tables' own, as patterns in `shop.orders:customer,day;shop.logs:host`.",
	binding: binding{takes: "text", apply: (*draft).setKeyColumns},
}, {
	key: "sink.heartbeat.interval.ms", fallback: "0",
	help:    "The time between heartbeats. 0 is none.",
	binding: parsed(heartbeatRange.String(), heartbeatRange.parse, func(d *draft) *time.Duration { return &d.job.Sink.Events.HeartbeatEvery }),
}, {
	key: "sink.topic.heartbeat.prefix", fallback: "__debezium-heartbeat",
	help:    "Goes before `sink.topic.prefix` in the name of their topic.",
	binding: plainText("text", func(d *draft) *string { return &d.consumers.heartbeatPrefix }),
}, {
	key:     "sink.topic.heartbeat.name",
	help:    "That topic's whole name.",
	binding: plainText("text", func(d *draft) *string { return &d.consumers.heartbeatName }),
}, {
	key: "sink.provide.transaction.metadata", fallback: "false",
	help:    "Writes a `BEGIN` and an `END` for each of the source's transactions, and fills in each event's `transaction`.",
	binding: boolean(func(d *draft) *bool { return &d.consumers.transactions }),
}, {
	key: "sink.topic.transaction", fallback: "transaction",
	help:    "Follows `sink.topic.prefix` in the name of their topic.",
	binding: plainText("text", func(d *draft) *string { return &d.consumers.transactionName }),
}, {
	key:     keyTopicRegex,
	help:    "[Routes](events.md#routing) the topics whose whole names match, as `ByLogicalTableRouter` does.",
	binding: patterned(func(d *draft) **regexp.Regexp { return &d.job.Sink.Events.Router.Pattern }),
}, {
	key:     keyTopicWith,
	help:    "Their new name, with `$1` for a group.",
	binding: exactText(func(d *draft) *string { return &d.consumers.topicWith }),
}, {
	key: "sink.key.enforce.uniqueness", fallback: "true",
	help:    "Adds a field to the keys of those topics, which holds the table's own topic.",
	binding: boolean(func(d *draft) *bool { return &d.consumers.unique }),
}, {
	key: "sink.key.field.name", fallback: "__dbz__physicalTableIdentifier",
	help:    "That field's name.",
	binding: plainText("text", func(d *draft) *string { return &d.consumers.keyField }),
}, {
	key:     keyFieldRegex,
	help:    "A pattern for that topic's whole name.",
	binding: patterned(func(d *draft) **regexp.Regexp { return &d.job.Sink.Events.Router.KeyRoute.Pattern }),
}, {
	key:     keyFieldWith,
	help:    "What the field then holds, with `$1` for a group.",
	binding: exactText(func(d *draft) *string { return &d.consumers.keyWith }),
}, {
	key:     keyRoutes,
	help:    "Renames topics and nothing else, as `RegexRouter` does: `[{regex, replacement}]`. These come after `sink.topic.regex`.",
	binding: binding{takes: "list of objects", shape: objectsShape, apply: (*draft).setRoutes},
}}

// exactText takes an empty value too.
func exactText(target func(*draft) *string) binding {
	return binding{takes: "text", apply: func(d *draft, a tree.Argument) (err error) {
		if a.Kind != tree.NullValue {
			*target(d), err = a.Exact()
		}
		return err
	}}
}

func (d *draft) setSkipped(a tree.Argument) error {
	return a.Each(func(text string) error {
		op, err := parseWord([]string{"none", "c", "u", "d", "t"}, text)
		if op != "none" {
			d.job.Sink.Events.Skipped += op
		}
		return err
	})
}

func (d *draft) setKeyColumns(a tree.Argument) error {
	text, err := a.Trimmed()
	for entry := range strings.SplitSeq(text, ";") {
		table, columns, has := strings.Cut(entry, ":")
		if err != nil || strings.TrimSpace(entry) == "" {
			continue
		} else if !has {
			return errors.New("write each table with its columns, as in shop.orders:customer,day;shop.logs:host")
		}
		var k change.KeyColumns
		k.Table, err = d.wholePattern("(?i)" + strings.TrimSpace(table))
		for column := range strings.SplitSeq(columns, ",") {
			pattern, invalid := d.wholePattern("(?i)" + strings.TrimSpace(column))
			k.Columns, err = append(k.Columns, pattern), cmp.Or(err, invalid)
		}
		d.job.Sink.Events.KeyColumns = append(d.job.Sink.Events.KeyColumns, k)
	}
	return err
}

func (d *draft) setRoutes(a tree.Argument) (err error) {
	malformed := errors.New("write a list, as in [{regex: 'cdc\\.shop\\.(.+)', replacement: $1}]")
	if a.Kind != tree.ListValue {
		return malformed
	}
	for _, item := range a.Items {
		m := tree.Map{Fields: slices.Clone(item.Fields)}
		regex, hasRegex := m.Take("regex")
		with, hasReplacement := m.Take("replacement")
		if !hasRegex || !hasReplacement || len(m.Fields) > 0 {
			return malformed
		}
		var r change.Route
		pattern, badPattern := a.With(regex.Value).Trimmed()
		replacement, badReplacement := a.With(with.Value).Trimmed()
		if r.Pattern, err = d.wholePattern(pattern); cmp.Or(badPattern, badReplacement, err) != nil {
			return cmp.Or(badPattern, badReplacement, err)
		} else if r.Template, err = change.Template(r.Pattern, replacement); err != nil {
			return err
		}
		d.job.Sink.Events.Routes = append(d.job.Sink.Events.Routes, r)
	}
	return nil
}

// checkConsumers leaves a mode empty where it is the default, as checkpoints spell it so.
func (d *draft) checkConsumers() {
	events, c := &d.job.Sink.Events, &d.consumers
	if events.Format == formatAvro {
		events.SchemaNames, events.FieldNames = cmp.Or(events.SchemaNames, formatAvro), cmp.Or(events.FieldNames, formatAvro)
	}
	for mode, usual := range map[*string]string{&events.SchemaNames: "none", &events.FieldNames: "none", &events.Binaries: "bytes", &events.Times: "adaptive"} {
		if *mode == usual || *mode == "adaptive_time_microseconds" && !d.readsPostgres() {
			*mode = ""
		}
	}
	if events.HeartbeatTopic = cmp.Or(c.heartbeatName, c.heartbeatPrefix+"."+events.Server); c.transactions {
		events.TransactionTopic = events.Server + "." + c.transactionName
	}
	d.checkUnwrap()
	d.completeRoute(&events.Router.Route, c.topicWith, keyTopicRegex, keyTopicWith)
	d.completeRoute(&events.Router.KeyRoute, c.keyWith, keyFieldRegex, keyFieldWith)
	if c.unique && events.Router.Pattern != nil {
		events.Router.KeyField = c.keyField
	}
	if d.job.Sink.topic != "" && (events.Router.Pattern != nil || events.Routes != nil) {
		d.errs.Addf(d.at(keyTopic), "%s names every topic, so nothing is left to route; remove it, or %s and %s", keyTopic, keyTopicRegex, keyRoutes)
	}
}

func (d *draft) completeRoute(r *change.Route, replacement, patternKey, replacementKey string) {
	if (d.given[patternKey] == nil) != (d.given[replacementKey] == nil) {
		d.errs.Addf(cmp.Or(d.at(patternKey), d.at(replacementKey)), "%s and %s go together; give both or neither", patternKey, replacementKey)
	} else if r.Pattern != nil {
		var err error
		r.Template, err = change.Template(r.Pattern, replacement)
		d.errs.Add(d.at(replacementKey), replacementKey, err)
	}
}

func (d *draft) checkUnwrap() {
	c := &d.consumers
	for key := range d.given {
		c.unwraps = c.unwraps || strings.HasPrefix(key, "sink.unwrap.") && d.given[keyUnwrap] == nil
	}
	if !c.unwraps {
		return
	}
	added := func(prefix string, parts []string) (mappings []change.Mapping) {
		for _, part := range parts {
			from, to, _ := strings.Cut(part, ":")
			mappings = append(mappings, change.Mapping{From: from, To: prefix + cmp.Or(to, strings.ReplaceAll(from, ".", "_"))})
		}
		return mappings
	}
	d.job.Sink.Events.Flat = &change.Flattening{Deletes: c.deletes, Fields: added(c.fieldPrefix, c.fields), Headers: added(c.headerPrefix, c.headers)}
	if d.job.Sink.Endpoint.Scheme != schemeKafka && !strings.HasPrefix(c.deletes, change.RewriteDeletes) && c.deletes != change.DropDeletes {
		d.errs.Add(d.at(keyUnwrap), "sink.unwrap", fmt.Errorf("only Kafka has tombstones; set delete.tombstone.handling.mode to %s or %s", change.RewriteDeletes, change.DropDeletes))
	}
}
