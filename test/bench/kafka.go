package main

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

func (a *arena) kafkaURL(string) (_ string, err error) {
	if a.broker == nil {
		if err = os.Setenv("TAILRACE_KAFKA", "apache"); err == nil {
			a.broker, err = testenv.LaunchKafka(testenv.KafkaOptions{})
		}
		if err != nil {
			return "", err
		}
	}
	return "kafka://" + a.broker.Addr, nil
}

// intoKafka writes Avro, or under any other name JSON without schemas. verify checks Avro's first run, as it takes longer than all runs together.
func (a *arena) intoKafka(format string, follows bool) contender {
	url := func(name string) (_ string, err error) {
		if a.arguments = []string{"--set", "sink.schemas.enable=false"}; format == "avro" && a.registry == nil {
			a.registry, err = testenv.LaunchRegistry()
		}
		if err != nil {
			return "", err
		} else if format == "avro" {
			a.arguments = []string{"--set", "sink.format=avro", "--set", "sink.schema.registry.url=" + a.registry.URL}
		}
		return a.kafkaURL(name)
	}
	return a.given("tailrace, in "+map[bool]string{true: "Avro", false: "JSON"}[format == "avro"], a.ours(format, follows, url, func(name string) (err error) {
		if format != "avro" {
			return a.checkTopic(name)
		} else if name == runName(format, true, 0) {
			_, err = a.execute(a.tailrace("verify", name, "kafka://"+a.broker.Addr), nil)
		}
		return err
	}))
}

func (a *arena) consume(topic string) (*kgo.Client, error) {
	return kgo.NewClient(kgo.SeedBrokers(a.broker.Addr), kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
}

// checkTopic is checkFiles for the orders of the job with a name.
func (a *arena) checkTopic(name string) error {
	topic := name + "." + database + ".orders"
	client, err := a.consume(topic)
	if err != nil {
		return err
	}
	defer client.Close()
	ends, err := kadm.NewClient(client).ListEndOffsets(a.ctx, topic)
	var got replay
	for left := len(ends[topic]); left > 0 && err == nil; {
		fetches := client.PollFetches(a.ctx)
		fetches.EachRecord(func(r *kgo.Record) {
			if got.add(r.Value); r.Offset+1 == ends[topic][r.Partition].Offset {
				left--
			}
		})
		err = fetches.Err()
	}
	if err = cmp.Or(err, a.checkReplay(&got)); err == nil {
		_, err = kadm.NewClient(client).DeleteTopics(a.ctx, topic)
	}
	return err
}

func (a *arena) debeziumIntoKafka(follows bool) contender {
	c := a.debezium("debezium_kafka", follows)
	c.run = func(run int) (s sample, err error) {
		name, changes := runName("debezium_kafka", follows, run), a.rows-a.rows/20
		if follows {
			changes = a.rows + a.rows/2 + a.rows/20
		}
		if err = a.compileDebezium(); err != nil {
			return s, err
		}
		settings := maps.Clone(debeziumSettings)
		settings["include.schema.changes"] = "false"
		cmd, err := a.connector.Command(name, a.source, database, filepath.Join(a.dir, name), false, settings)
		if err == nil {
			s, err = a.execute(a.connector.Delivering(cmd, a.broker, changes), nil)
		}
		if err != nil {
			return s, err
		}
		return s, a.checkTopic(name)
	}
	return c
}
