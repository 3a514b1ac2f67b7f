package job

import (
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

func connectorWith(members string) string {
	return `{"name": "inventory", "config": {
	"connector.class": "io.debezium.connector.mysql.MySqlConnector", "tasks.max": 1, "topic.prefix": "cdc",
	"database.hostname": "db", "database.port": 3307, "database.user": "u", "database.password": "${env:PW}",
	"schema.history.internal.kafka.topic": "history"` + members + "\n}}"
}

func loadConnector(text, to string) (*Job, error) {
	return load(text, Input{File: "connector.json", To: to, LookupEnv: testEnv}, func(string) (string, error) { return "user = filed\n", nil })
}

func TestAConnectorFileIsAJob(t *testing.T) {
	text := connectorWith(`, "database.include.list": "shop, CRM", "table.exclude.list": "shop\\.tmp_.*", "snapshot.mode": "no_data",
		"heartbeat.interval.ms": "500", "producer.override.sasl.mechanism": "SCRAM-SHA-256", "producer.override.linger.ms": "5",
		"producer.override.sasl.jaas.config": "Module required username=\"${file:/etc/kafka:user}\" password=\"p\";"`)
	j, err := loadConnector(text, "kafka://b")
	if err != nil {
		t.Fatal(err)
	}
	equal(t, []any{j.Name, j.Source.Endpoint.Port, j.Source.Endpoint.Password.Reveal(), j.Source.Start.Mode, j.Sink.Events.Server, j.Sink.Events.Skipped,
		j.Sink.Events.HeartbeatTopic, j.Sink.Endpoint.User, j.Warnings},
		[]any{"inventory", 3307, hostilePassword, StartLatest, "cdc", "t", "__debezium-heartbeat.cdc", "filed", []string(nil)})
	for name, want := range map[change.TableName]bool{{Database: "shop", Table: "a"}: true, {Database: "crm", Table: "tmp_a"}: true,
		{Database: "shop", Table: "TMP_a"}: false, {Database: "shops", Table: "a"}: false} {
		equal(t, j.Selection(false).Selects(name), want)
	}
	if _, err := loadConnector(connectorWith(`, "heartbeat.interval.ms": "500"`), "sqlite:x"); err != nil {
		t.Errorf("what it says of events keeps it from a table sink: %v", err)
	}
}

func TestAConnectorsColumnListIsOnlyForItsTables(t *testing.T) {
	j, err := loadConnector(connectorWith(`, "column.exclude.list": "shop\\.(customers|users)\\.card,crm.*\\.ssn"`), "kafka://b")
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[change.TableName]bool{{Database: "shop", Table: "Users"}: true, {Database: "crm2", Table: "a"}: true, {Database: "shop", Table: "orders"}: false} {
		equal(t, j.Transforms[0].Applies(name), want)
	}
}

func TestWhatAConnectorWouldChangeAndIsNotSupportedIsRefusedByName(t *testing.T) {
	for members, want := range map[string]string{
		`"snapshot.select.statement.overrides": "shop.a"`: "connector.json:4: snapshot.select.statement.overrides is not supported",
		`"table.inclde.list": "shop.a"`:                   "table.inclde.list is not supported",
		`"snapshot.mode": "always"`:                       `snapshot.mode = "always"`,
		`"include.query": true`:                           "include.query",
		`"transforms": "x", "transforms.x.type": "io.debezium.transforms.outbox.EventRouter"`:                                        "EventRouter",
		`"transforms": "x", "transforms.x.type": "io.debezium.transforms.ExtractNewRecordState", "transforms.x.route.by.field": "a"`: "transforms.x.route.by.field",
		`"value.converter": "io.confluent.connect.protobuf.ProtobufConverter"`:                                                       "ProtobufConverter",
		`"value.converter": "io.confluent.connect.avro.AvroConverter"`:                                                               "Avro in only one",
		`"column.mask.hash.MD2.with.salt.hunter2": "a.b.c"`:                                                                          "column.mask",
		`"table.include.list": "a", "table.exclude.list": "b"`:                                                                       "are both given",
		`"table.include.list": ["a"]`:                                                                                                "is not one value",
		`"database.server.id": "${vault:a:b}"`:                                                                                       "has no value",
	} {
		if _, err := loadConnector(connectorWith(", "+members), "kafka://b"); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gives %v, want %q", members, err, want)
		}
	}
}

func TestSeaTunnelPassesOnDebeziumsOptionsAndItsTopic(t *testing.T) {
	j, err := loadConf(`source { MySQL-CDC { base-url = "jdbc:mysql://db/shop", username = u, table-names = ["shop.a"], format = compatible_debezium_json
		debezium { heartbeat.interval.ms = 100, provide.transaction.metadata = true, database.server.name = cdc } } }
		sink { Kafka { bootstrap.servers = b, topic = "${topic}", format = compatible_debezium_json } }
		env { job.mode = STREAMING }`, Input{})
	if err != nil {
		t.Fatal(err)
	}
	equal(t, []any{j.Sink.Topic(change.TableName{}), j.Sink.Events.HeartbeatEvery.String(), j.Sink.Events.TransactionTopic, j.Warnings}, []any{"", "100ms", "cdc.transaction", []string(nil)})
}

func FuzzConnector(f *testing.F) {
	f.Add(connectorWith(`, "column.mask.with.3.chars": "a\\.b\\.c", "message.key.columns": "a.b:c", "transforms": "a", "transforms.a.type": "io.debezium.transforms.ExtractNewRecordState"`))
	f.Fuzz(func(t *testing.T, text string) {
		if j, err := loadConnector(text, "kafka://b"); (j == nil) == (err == nil) {
			t.Errorf("got %v and %v", j, err)
		}
	})
}
