package debezium

import (
	"regexp"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/job/tree"
)

// SharedKeys are Debezium's that are options of the sink too.
var SharedKeys = strings.Fields(`decimal.handling.mode bigint.unsigned.handling.mode time.precision.mode binary.handling.mode tombstones.on.delete
	skipped.operations message.key.columns heartbeat.interval.ms topic.heartbeat.prefix topic.heartbeat.name provide.transaction.metadata topic.transaction
	schema.name.adjustment.mode field.name.adjustment.mode`)

func (t *Translator) translateEvents() {
	t.set("sink.skipped.operations", "t")
	for _, key := range SharedKeys {
		t.move("sink."+key, key)
	}
	if t.move("sink.include.schema.changes", "include.schema.changes"); t.isPostgres {
		t.set("sink.include.schema.changes", "false")
	}
	if t.move("sink.topic.prefix", "topic.prefix", "database.server.name"); t.Given["sink.topic.prefix"] == nil {
		t.Problems.Addf(t.At, "topic.prefix is missing; give it")
	}
	t.move("sink.topic.heartbeat.prefix", "heartbeat.topics.prefix")
	for option, key := range map[string]string{"sink.topic.partitions": "partitions", "sink.topic.replication-factor": "replication.factor"} {
		if v := t.take("topic.creation.default." + key); v != nil && v.Text != "-1" {
			t.Given[option] = v
		}
	}
	for _, f := range t.takeAll("topic.creation.default.", "topic.creation.groups") {
		t.refuse(f.At, f.Key, "create the topics yourself, and remove it")
	}
	const cure = "remove it if consumers can do without"
	for key, usual := range map[string]string{"include.query": "false", "include.schema.comments": "false", "enable.time.adjuster": "false", "topic.delimiter": ".",
		"hstore.handling.mode": "json", "interval.handling.mode": "numeric", "skip.messages.without.change": "false", "source.struct.version": "v2",
		"topic.naming.strategy": "io.debezium.schema." + map[bool]string{true: "Schema", false: "Default"}[t.isPostgres] + "TopicNamingStrategy"} {
		t.only(key, cure, usual)
	}
}

func (t *Translator) translateConverters() {
	var formats [2]string
	for i, key := range []string{"key.converter", "value.converter"} {
		switch class, at := t.text("org.apache.kafka.connect.json.JsonConverter", key); class {
		case "org.apache.kafka.connect.json.JsonConverter":
			t.move("sink."+key+".schemas.enable", key+".schemas.enable")
			t.only(key+".decimal.format", "set decimal.handling.mode instead", "base64")
			t.take(key + ".replace.null.with.default")
			t.takeAll(key + ".schema.registry.")
		case "io.confluent.connect.avro.AvroConverter":
			formats[i] = "avro"
			t.Given["sink.format"] = literal("avro", at)
			t.translateRegistry(key + ".")
		default:
			t.refuse(at, key+" = "+tree.Shown(class), "use JsonConverter, or Confluent's AvroConverter")
			t.takeAll(key + ".")
		}
	}
	if formats[0] != formats[1] {
		t.refuse(t.At, "Avro in only one of key.converter and value.converter", "give both the same; the worker's own converters are not in this file")
	}
}

func (t *Translator) translateRegistry(prefix string) {
	const section = "sink.schema.registry."
	if v, other := t.take(prefix+"schema.registry.url"), t.Given[section+"url"]; v != nil && other != nil && v.Text != other.Text {
		t.refuse(v.At, "one registry for keys and another for values", "give both the same")
	} else if v != nil {
		t.Given[section+"url"] = v
	}
	t.move(section+"basic.auth.user.info", prefix+"basic.auth.user.info", prefix+"schema.registry.basic.auth.user.info")
	t.only(prefix+"basic.auth.credentials.source", "give the login in basic.auth.user.info", "USER_INFO", "URL")
	t.take(prefix + "schemas.enable") // which only JSON heeds
	t.only(prefix+"auto.register.schemas", "let the job register its schemas", "true")
	t.only(prefix+"connect.meta.data", "remove it", "true")
	for _, key := range []string{"key", "value"} {
		t.only(prefix+key+".subject.name.strategy", "subjects are named by their topics", "io.confluent.kafka.serializers.subject.TopicNameStrategy")
	}
	if kind, _ := t.text("", prefix+"schema.registry.ssl.truststore.type"); strings.EqualFold(kind, "PEM") {
		t.move(section+"tls.ca-file", prefix+"schema.registry.ssl.truststore.location")
	}
}

func (t *Translator) translateTransforms() {
	names, _ := t.text("", "transforms")
	for _, name := range items(names) {
		prefix := "transforms." + name + "."
		switch class, at := t.text("", prefix+"type"); {
		case class == "io.debezium.transforms.ExtractNewRecordState" && t.Given["sink.unwrap.enabled"] == nil:
			t.translateUnwrap(prefix, at)
		case (class == "io.debezium.transforms.ByLogicalTableRouter" || class == "io.debezium.transforms.ToLogicalTopicRouter") &&
			t.Given["sink.topic.regex"] == nil && t.Given["sink.topic.routes"] == nil && t.Given["sink.unwrap.enabled"] == nil:
			for _, key := range []string{"topic.regex", "topic.replacement", "key.enforce.uniqueness", "key.field.name", "key.field.regex", "key.field.replacement"} {
				t.move("sink."+key, prefix+key)
			}
			t.takeAll(prefix+"logical.table.cache.size", prefix+"schema.name.adjustment.mode")
		case class == "org.apache.kafka.connect.transforms.RegexRouter":
			t.addRoute(prefix, at)
		default:
			t.refuse(at, "the transform "+tree.Shown(name)+", which is "+tree.Shown(class)+",",
				"a connector may have one ByLogicalTableRouter, and after it one ExtractNewRecordState and any RegexRouters")
			t.takeAll(prefix)
		}
	}
	// Kafka Connect ignores the options of a transform that is not in the list.
	for _, f := range t.takeAll("transforms.") {
		for _, name := range items(names) {
			if strings.HasPrefix(f.Key, "transforms."+name+".") {
				t.left.Fields = append(t.left.Fields, f)
			}
		}
	}
}

func (t *Translator) translateUnwrap(prefix string, at tree.Place) {
	const section, mode = "sink.unwrap.", "delete.tombstone.handling.mode"
	t.Given[section+"enabled"] = literal("true", at)
	// These two are from before Debezium 3.2, and say the same.
	if deletes, tombstones := t.take(prefix+"delete.handling.mode"), t.take(prefix+"drop.tombstones"); deletes != nil || tombstones != nil {
		old, keeps := "drop", tombstones != nil && strings.EqualFold(tombstones.Text, "false")
		if deletes != nil {
			old = strings.ToLower(deletes.Text)
		}
		modes := map[string][2]string{"drop": {"drop", "tombstone"}, "none": {"tombstone", "tombstone"}, "rewrite": {"rewrite", "rewrite-with-tombstone"}}
		if t.Given[section+mode] = literal(modes[old][map[bool]int{true: 1}[keeps]], at); modes[old][0] == "" {
			t.Given[section+mode] = deletes
		}
	}
	for _, key := range []string{mode, "add.fields", "add.fields.prefix", "add.headers", "add.headers.prefix"} {
		t.move(section+key, prefix+key)
	}
	t.take(prefix + "replace.null.with.default")
}

func (t *Translator) addRoute(prefix string, at tree.Place) {
	if t.Given["sink.topic.routes"] == nil {
		t.Given["sink.topic.routes"] = &tree.Value{Kind: tree.ListValue, At: at, Literal: true}
	}
	route, routes := &tree.Value{Kind: tree.MapValue, At: at}, t.Given["sink.topic.routes"]
	for _, key := range []string{"regex", "replacement"} {
		if v := t.take(prefix + key); v != nil {
			route.Fields = append(route.Fields, tree.Field{Key: key, At: v.At, Value: v})
		}
	}
	routes.Items = append(routes.Items, route)
}

var jaasOption = regexp.MustCompile(`\b(\w+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|([^\s;"']+))`)

var jaasEscape = regexp.MustCompile(`\\(.)`)

// JAAS returns the options of ours that a Kafka client's sasl.jaas.config gives.
func JAAS(config string) map[string]string {
	options := map[string]string{}
	names := map[string]string{"username": "sink.username", "password": "sink.password", "clientId": "sink.username", "clientSecret": "sink.password", "scope": "sink.sasl.oauthbearer.scope"}
	for _, m := range jaasOption.FindAllStringSubmatch(config, -1) {
		if names[m[1]] != "" {
			options[names[m[1]]] = jaasEscape.ReplaceAllString(m[2], "$1") + m[3] + m[4]
		}
	}
	return options
}

func (t *Translator) translateProducer() {
	const prefix = "producer.override."
	if protocol, at := t.text("", prefix+"security.protocol"); strings.HasSuffix(strings.ToUpper(protocol), "SSL") {
		t.Given["sink.tls.enabled"] = literal("true", at)
	}
	for _, key := range []string{"sasl.mechanism", "compression.type", "sasl.oauthbearer.token.endpoint.url"} {
		t.move("sink."+key, prefix+key)
	}
	jaas, at := t.text("", prefix+"sasl.jaas.config")
	for option, text := range JAAS(jaas) {
		t.Given[option] = literal(text, at)
	}
	for _, f := range t.takeAll(prefix) {
		if strings.HasPrefix(f.Key, prefix+"partitioner.") || strings.HasPrefix(f.Key, prefix+"interceptor.") || strings.Contains(f.Key, "store.") {
			t.refuse(f.At, f.Key, "remove it, and give any certificates as PEM files in the sink's tls options")
		}
	}
}
