package seatunnel

import (
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/job/debezium"
	"github.com/tailrace-cdc/tailrace/internal/job/tree"
)

// translateEventFormat hands the sink what a source says of Debezium's envelope, which in SeaTunnel the source makes.
func (t *Translator) translateEventFormat(source, sink *block) {
	isCompatible := func(f tree.Field) bool {
		return f.Key == "format" && strings.EqualFold(f.Value.Text, "compatible_debezium_json")
	}
	if !slices.ContainsFunc(sink.Fields, isCompatible) {
		return
	}
	if !slices.ContainsFunc(source.Fields, isCompatible) {
		t.Problems.Addf(sink.At, "%s needs the source to have that format too; set it there", "compatible_debezium_json")
		return
	}
	source.Take("format")
	source.move("sink.topic.prefix", "debezium.database.server.name", "debezium.topic.prefix")
	for _, key := range []string{"sink.key.converter.schemas.enable", "sink.value.converter.schemas.enable"} {
		source.move(key, "debezium."+strings.TrimPrefix(key, "sink."))
	}
	for _, key := range debezium.SharedKeys {
		source.move("sink."+key, "debezium."+key)
	}
	// There it stands for Debezium's own name.
	sink.Fields = slices.DeleteFunc(sink.Fields, func(f tree.Field) bool { return f.Key == "topic" && strings.TrimSpace(f.Value.Text) == "${topic}" })
}

func (t *Translator) translateKafka(b *block) {
	if servers, at := b.text("bootstrap.servers"); servers != "" {
		t.Given["sink.url"] = literal("kafka://"+strings.Join(tree.SplitList(servers), ","), at)
	}
	t.Given["sink.format"] = literal("json", b.At)
	b.move("sink.format", "format")
	b.only("assign_partitions", "choose partitions with partition_key_fields")
	b.only("kafka_headers_fields", "keep those columns in the value")
	b.only("kafka_message_value_fields", "choose columns with the Filter transform")

	config := b.takeGroup("kafka.config")
	protocol, at := config.text("security.protocol")
	if strings.HasSuffix(strings.ToUpper(protocol), "SSL") {
		t.Given["sink.tls.enabled"] = literal("true", at)
	}
	config.move("sink.sasl.mechanism", "sasl.mechanism")
	config.move("sink.compression.type", "compression.type")
	config.move("sink.transaction.timeout", "transaction.timeout.ms")
	jaas, at := config.text("sasl.jaas.config")
	config.move("sink.sasl.oauthbearer.token.endpoint.url", "sasl.oauthbearer.token.endpoint.url")
	for option, text := range debezium.JAAS(jaas) {
		t.Given[option] = literal(text, at)
	}
	if kind, _ := config.text("ssl.truststore.type"); strings.EqualFold(kind, "PEM") {
		config.move("sink.tls.ca-file", "ssl.truststore.location")
	}
	for _, f := range config.Fields {
		if strings.HasPrefix(f.Key, "ssl.") && strings.Contains(f.Key, "store.") || f.Key == "partitioner.class" {
			t.Problems.Addf(f.At, "%s.%s is not supported; remove it, and give any certificates as PEM files in the sink's tls options",
				config.section, tree.KeyCharacters.FindString(f.Key))
		} else {
			config.ignore(f)
		}
	}
}
