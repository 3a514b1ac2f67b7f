package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
	"github.com/tailrace-cdc/tailrace/test/judge"
)

func topicOf(sink *ChangelogSink, source *Source, table string) string {
	return sink.Log.(judge.Kafka).Prefix + "." + source.Qualified(table)
}

func createTopic(t *testing.T, topic string, settings map[string]*string) {
	t.Helper()
	if _, err := sinkKafka(t).Admin(t).CreateTopic(t.Context(), 2, 1, settings, topic); err != nil {
		t.Fatal(err)
	}
}

func TestKafkaNamesTheRowThatIsTooLargeAndLosesNothing(t *testing.T) {
	t.Parallel()
	source, sink := NewSource(t, GTIDOn), NewKafkaSinkOn(t, sinkKafka(t))
	source.Script("CREATE TABLE docs (id INT PRIMARY KEY, body LONGTEXT)")
	topic := topicOf(sink, source, "docs")
	createTopic(t, topic, map[string]*string{"max.message.bytes": new("20000")})
	p := NewPipeline(t, source, sink)
	p.CatchUp()
	source.Script("INSERT INTO docs VALUES (1, 'small'), (42, REPEAT('x', 30000)), (43, REPEAT('y', 19000))")
	job := p.Start()
	for _, want := range []string{source.Qualified("docs"), `id = \"42\"`, "max.message.bytes"} {
		if job.WaitExit(1); !strings.Contains(job.Stderr(), want) && !strings.Contains(job.Stderr(), strings.ReplaceAll(want, `\`, "")) {
			t.Errorf("the job doesn't say %s", want)
		}
	}
	if got := operations(t, sink, "docs"); len(got) > 0 {
		t.Errorf("a part of the transaction shows: %v", got)
	}
	if _, err := sinkKafka(t).Admin(t).AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "max.message.bytes", Value: new("31000")}}, topic); err != nil {
		t.Fatal(err)
	}
	p.CatchUp()
	p.RequireEqual()
}

func TestKafkaTakesATransactionThatOutlastsItsTimeout(t *testing.T) {
	t.Parallel()
	broker := testenv.StartKafka(t, testenv.KafkaOptions{Settings: map[string]string{"transaction.max.timeout.ms": "2000",
		"transaction.abort.timed.out.transaction.cleanup.interval.ms": "100"}})
	source, sink := NewSource(t, GTIDOn), NewKafkaSinkOn(t, broker)
	source.Script(lenient + "CREATE TABLE t (id INT PRIMARY KEY, pad TEXT); INSERT INTO t SELECT n, REPEAT('x', 200) FROM " + numbered(3000))
	// At this rate the backfill takes three seconds, and the transaction six.
	p := NewPipeline(t, source, sink, Set("source.read_limit.rows_per_second", "1000"), Set("source.parallelism", "1"), Set("sink.batch.bytes", "64KiB"))
	p.CatchUp()
	source.Exec("UPDATE t SET pad = REPEAT('y', 200)")
	job := p.Start()
	Eventually(t, "a part of the transaction", func() error {
		if got := operations(t, sink, "t")["u"]; got == 0 {
			return errors.New("none shows")
		}
		return nil
	}, job)
	job.Kill()
	p.CatchUp()
	p.RequireEqual()
	if got := operations(t, sink, "t"); fmt.Sprint(got) != "map[r:3000 u:3000]" {
		t.Errorf("the events are %v", got)
	}
}

func TestKafkaRefusesTheRecordsOfOthersUnlessTold(t *testing.T) {
	t.Parallel()
	source, sink := NewSource(t, GTIDOn), NewKafkaSinkOn(t, sinkKafka(t))
	source.Script("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1), (2)")
	// It takes no record without a key, which a truncate event must mind.
	createTopic(t, topicOf(sink, source, "t"), map[string]*string{"cleanup.policy": new("compact")})
	quiet := Set("sink.include.schema.changes", "false")
	NewPipeline(t, source, sink, quiet).CatchUp()
	expectEnd(t, NewPipeline(t, source, sink).Start(), 2, "holds records that this job didn't write")

	NewPipeline(t, source, sink, quiet, Set("sink.data_save_mode", "APPEND_DATA")).CatchUp()
	NewPipeline(t, source, sink, Set("sink.data_save_mode", "DROP_DATA")).CatchUp()
	if got := operations(t, sink, "t"); fmt.Sprint(got) != "map[r:6 t:1]" {
		t.Errorf("the events are %v", got)
	}
}

func TestKafkaKeepsKeysInTheirPartitionsAndRefillsALostTopic(t *testing.T) {
	t.Parallel()
	source, sink, admin := NewSource(t, GTIDOn), NewKafkaSinkOn(t, sinkKafka(t)), sinkKafka(t).Admin(t)
	source.Script("CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t SELECT n, 0 FROM " + numbered(50))
	p, topic := NewPipeline(t, source, sink, Set("sink.schemas.enable", "true")), topicOf(sink, source, "t")
	p.CatchUp()
	if _, err := admin.CreatePartitions(t.Context(), 2, topic); err != nil {
		t.Fatal(err)
	}
	source.Exec("UPDATE t SET v = 1")
	Eventually(t, "a warning", func() error {
		if !strings.Contains(p.CatchUp().Stderr(), "has gained partitions") {
			return errors.New("there is none")
		}
		return nil
	})
	p.RequireEqual()

	// A key that is spelt otherwise has another partition.
	source.Script("ALTER TABLE t RENAME COLUMN id TO number; UPDATE t SET v = 2")
	p.CatchUp()
	p.RequireEqual()

	if _, err := admin.DeleteTopics(t.Context(), topic, sink.Log.(judge.Kafka).Prefix); err != nil {
		t.Fatal(err)
	}
	Eventually(t, "a topic of the same name and size", func() error {
		_, err := admin.CreateTopic(t.Context(), 5, 1, nil, topic)
		return err
	})
	Eventually(t, "a new copy", func() error {
		if len(p.CatchUp().Logged(TableCopying)) == 0 {
			return errors.New("there is none")
		}
		return nil
	})
	p.RequireEqual()

	// A table is retired, its topic first.
	job := p.Start()
	job.WaitLog(Following)
	if _, err := admin.DeleteTopics(t.Context(), topic); err != nil {
		t.Fatal(err)
	}
	source.Exec("DROP TABLE t")
	job.WaitLog("table is dropped")
	job.Stop()
	p.CatchUp(FollowNewTables())
}

func TestKafkaLogsInOverTLS(t *testing.T) {
	t.Parallel()
	certificate, key := selfSigned(t)
	stranger, _ := selfSigned(t)
	certificatePEM := readFile(t, certificate)
	if err := os.WriteFile(key, append(readFile(t, key), certificatePEM...), 0o600); err != nil {
		t.Fatal(err)
	}
	broker := testenv.StartKafka(t, testenv.KafkaOptions{KeyPair: key})
	source, sink := NewSource(t, GTIDOn), NewKafkaSinkOn(t, broker)
	trusted := x509.NewCertPool()
	trusted.AppendCertsFromPEM(certificatePEM)
	sink.Log = judge.Kafka{Addr: broker.LoginAddr, Prefix: sink.Log.(judge.Kafka).Prefix, Login: []kgo.Opt{kgo.DialTLSConfig(&tls.Config{RootCAs: trusted}),
		kgo.SASL(plain.Auth{User: testenv.KafkaUser, Pass: testenv.KafkaPassword}.AsMechanism())}}
	sink.url = fmt.Sprintf("kafka://%s:%s@%s", testenv.KafkaUser, testenv.KafkaPassword, broker.LoginAddr)
	source.Script("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY)")
	p := NewPipeline(t, source, sink, Set("sink.tls.ca-file", certificate), Set("source.connect.timeout.ms", "10s"))
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "scram-sha-512"} {
		source.Exec("INSERT INTO t VALUES ()")
		p.CatchUp(Set("sink.sasl.mechanism", mechanism))
	}
	p.RequireEqual()

	login := Set("sink.sasl.mechanism", "SCRAM-SHA-512")
	expectEnd(t, p.Start(), 2, "has no mechanism")
	expectEnd(t, p.Start(login, Set("sink.tls.ca-file", stranger)), 2, "sink.tls.ca-file")
	job := p.Start(login, Set("sink.password", "wrong-secret"))
	if expectEnd(t, job, 2, "the password"); strings.Contains(job.Stderr(), "-secret") {
		t.Error("the log shows a password")
	}
}

func TestKafkaTakesSeaTunnelsFormats(t *testing.T) {
	t.Parallel()
	const row = `{"id":1,"price":1.50,"at":"2024-02-29T09:02:03.4","flag":true,"raw":"AP8="}`
	moved := strings.Replace(row, "1.50", "2.00", 1)
	canal := func(kind, row string) string {
		return `{"data":[` + row + `],"type":"` + kind + `","database":"DB","table":"t","ts":0}`
	}
	const source = `"source":{"schema":null,"database":"DB","table":"t"},"ts_ms":0}`
	for format, c := range map[string]struct {
		source, sink string
		want         []string
	}{
		"json": {want: []string{" " + row, " " + row, " " + moved}},
		"canal_json": {sink: "partition_key_fields = [id]",
			want: []string{`{"id":1} ` + canal("INSERT", row), `{"id":1} ` + canal("DELETE", row), `{"id":1} ` + canal("INSERT", moved)}},
		"debezium_json": {sink: "semantics = EXACTLY_ONCE, kafka.config { acks = all }", want: []string{` {"before":null,"after":` + row + `,"op":"c",` + source,
			` {"before":` + row + `,"after":null,"op":"d",` + source, ` {"before":null,"after":` + moved + `,"op":"c",` + source}},
		"compatible_debezium_json": {source: `format = compatible_debezium_json
			debezium { key.converter.schemas.enable = false, value.converter.schemas.enable = false, decimal.handling.mode = string }`,
			want: []string{`{"id":1} {"before":null,"after":{"id":1,"price":"1.50","at":"2024-02-29T01:02:03.400Z","flag":1,"raw":"AP8="},"source":`,
				`{"id":1} {"before":{"id":1,"price":"1.50",`}},
	} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			from, sink := NewSource(t, GTIDOn), NewKafkaSinkOn(t, sinkKafka(t))
			from.Script(`CREATE TABLE t (id INT PRIMARY KEY, price DECIMAL(5,2), at TIMESTAMP(3), flag TINYINT(1), raw BLOB);
				SET time_zone = '+00:00'; INSERT INTO t VALUES (1, 1.5, '2024-02-29 01:02:03.4', 1, x'00ff')`)
			log, job := sink.Log.(judge.Kafka), newConf(t, from, sink)
			job.source, job.sink = "server-time-zone = Asia/Shanghai\n"+c.source, fmt.Sprintf("topic = %q, format = %s\n%s", log.Prefix+".${table_name}", format, c.sink)
			job.catchUp()
			from.Exec("UPDATE t SET price = 2")
			job.catchUp()
			var got []string
			Eventually(t, "the records", func() error {
				records, err := log.Records(t.Context())
				got = nil
				for _, r := range slices.Concat(records[log.Prefix+".t"]...) {
					text := strings.ReplaceAll(string(r.Key)+" "+string(r.Value), from.Database, "DB")
					got = append(got, regexp.MustCompile(`:\d{13}}$`).ReplaceAllString(text, ":0}"))
				}
				if err == nil && !slices.EqualFunc(got, c.want, strings.HasPrefix) {
					err = fmt.Errorf("they are\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(c.want, "\n"))
				}
				return err
			})
		})
	}
}
