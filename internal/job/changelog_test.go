package job

import (
	"slices"
	"strings"
	"testing"
)

func loadTo(to string, set ...string) (*Job, error) {
	return loadOne(Input{From: "mysql://cdc@db/shop", To: to, Name: "orders", Set: set})
}

func TestChangelogDefaultsFollowTheSink(t *testing.T) {
	j, err := loadTo("kafka://me:s3cret@a,[::1]:9093?sasl=scram-sha-256&tls=true", "sink.key.converter.schemas.enable=false")
	if err != nil {
		t.Fatal(err)
	}
	e, events := j.Sink.Endpoint, j.Sink.Events
	if !slices.Equal(e.Brokers, []string{"a:9092", "[::1]:9093"}) || e.TLS.ServerName != "" || j.Sink.Kafka.Mechanism != "SCRAM-SHA-256" || j.Sink.Kafka.Partition >= 0 {
		t.Errorf("the sink is %v with %+v", e, j.Sink.Kafka)
	}
	if events.Server != "orders" || events.KeySchemas || !events.ValueSchemas || !events.Tombstones {
		t.Errorf("the events are %+v", events)
	}
	if j, err = loadTo("file:out"); err != nil || j.Sink.Events.ValueSchemas || j.Sink.Events.Keyed || j.Sink.Endpoint.Path != "out" {
		t.Errorf("files give %+v, %v", j, err)
	}
}

func TestChangelogOptionsAreRefusedWhereTheyMeanNothing(t *testing.T) {
	for want, arguments := range map[string][]string{
		"has no path":                 {"kafka://a/topic"},
		"broker's host or port":       {"kafka://a,,b"},
		"has no mechanism":            {"kafka://me:s3cret@a"},
		"needs a user and a password": {"kafka://a?sasl=plain"},
		"this sasl is not supported":  {"kafka://me:s3cret@a?sasl=gssapi"},
		"only for Kafka;":             {"file:out", "sink.topic=t"},
		"only for files":              {"stdout:", "sink.roll.bytes=1MiB"},
		"only for stdout:":            {"file:out", "sink.state=s"},
		"only for Kafka, files":       {"sqlite:f", "sink.format=json"},
		"only for Debezium's format":  {"kafka://a", "sink.format=json", "sink.decimal.handling.mode=string"},
		"only for SeaTunnel's own":    {"kafka://a", "sink.partition_key_fields=id"},
		"needs a registry":            {"kafka://a", "sink.format=avro"},
		"write file:DIR":              {"file:"},
	} {
		if _, err := loadTo(arguments[0], arguments[1:]...); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%q gives %v, want %q", arguments, err, want)
		}
	}
}

func TestSeaTunnelKafkaBlock(t *testing.T) {
	text := `source { MySQL-CDC { base-url = "jdbc:mysql://db/shop", username = u, table-names = [shop.t] } }
		sink { Kafka { bootstrap.servers = "a:1, b:2", topic = "cdc-${table_name}", transaction_prefix = x, kafka.config {
			security.protocol = SASL_SSL, sasl.mechanism = SCRAM-SHA-512, transaction.timeout.ms = 9000
			sasl.jaas.config = """org.apache.kafka.common.security.scram.ScramLoginModule required username="me" password="a\"b c";"""
		} } }`
	j, err := load(text, Input{File: "job.conf"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	e, k := j.Sink.Endpoint, j.Sink.Kafka
	if e.String() != "kafka://me@a:1,b:2" || e.Password.Reveal() != `a"b c` || e.TLS == nil || k.Mechanism != "SCRAM-SHA-512" ||
		k.TransactionTimeout.Seconds() != 9 || k.TransactionPrefix != "x" || j.Sink.Events.Format != "json" {
		t.Errorf("the sink is %v with %+v", e, k)
	}
	if _, err := load(strings.Replace(text, "security.protocol", "ssl.truststore.location = t.jks, security.protocol", 1), Input{File: "job.conf"}, nil); err == nil {
		t.Error("a Java trust store is taken")
	}
}

func TestTopicTakesNestedKeys(t *testing.T) {
	j, err := load("source.url: mysql://u@db/shop\nsink:\n  url: kafka://a\n  topic: {prefix: p, partitions: 4}", Input{File: "job.yaml"}, nil)
	if err != nil || j.Sink.Events.Server != "p" || j.Sink.Kafka.Partitions != 4 {
		t.Errorf("it gives %+v, %v", j, err)
	}
}
