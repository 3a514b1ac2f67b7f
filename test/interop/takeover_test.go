//go:build interop

package interop

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace-cdc/tailrace/test/e2e"
)

// Debezium is killed once it has stored the offset of its last record, which lies within a transaction.
func TestATakeOverFromDebeziumLosesAndRepeatsNothing(t *testing.T) {
	forEachSource(t, func(s *stage, kind string) {
		t := s.t
		s.source.Script("CREATE TABLE t (id INT PRIMARY KEY, b VARCHAR(9)); INSERT INTO t VALUES (1, 'first')")
		c := s.connector("handed", "offset.flush.interval.ms = 0\nkey.converter.schemas.enable = false\nvalue.converter.schemas.enable = false")
		c.theirs = start(t, c.command)
		c.await(t, `"first"}`)
		s.source.Script("INSERT INTO t VALUES (2, 'a'); BEGIN; INSERT INTO t VALUES (3, 'a'), (4, 'a'); UPDATE t SET b = 'b'; INSERT INTO t VALUES (5, 'a'), (6, 'last'); COMMIT")
		theirs := c.await(t, `"last"}`)
		last := fields(t, theirs[len(theirs)-1].Value)
		e2e.Eventually(t, "Debezium's last offset", func() error {
			if offset := s.debezium.Offset(c.prefix); !strings.Contains(offset, map[string]string{"mysql": `"row":2`, "postgres": `"lsn_proc":` + last["source.lsn"]}[kind]) {
				return errors.New(offset)
			}
			return nil
		})
		c.theirs.Kill()

		producer, err := kgo.NewClient(kgo.SeedBrokers(s.broker.Addr), kgo.AllowAutoTopicCreation())
		must(t, err)
		defer producer.Close()
		topic := c.prefix + "." + s.source.Qualified("t")
		_, err = s.broker.Admin(t).CreateTopic(t.Context(), 1, 1, nil, topic)
		must(t, err)
		for _, r := range theirs {
			if r.Topic == topic {
				must(t, producer.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Key: r.Key, Value: r.Value}).FirstErr())
			}
		}
		s.source.Script("DELETE FROM t WHERE id = 2; INSERT INTO t VALUES (7, 'a'), (8, 'a')")
		c.run("run", 2, e2e.StopAtLatest())
		c.run("run", 0, e2e.StopAtLatest(), e2e.Set("source.startup.debezium-offset", `{"offsets":[{"partition":{},"offset":`+s.debezium.Offset(c.prefix)+`}]}`))
		s.source.Script("UPDATE t SET b = 'c' WHERE id = 1")
		c.run("run", 0, e2e.StopAtLatest())

		e2e.Eventually(t, "each change once", func() error {
			var events []string
			for _, r := range c.records() {
				if event := fields(t, r.Value); r.Topic == topic && event["op"] != "" {
					events = append(events, event["op"][1:2]+fields(t, r.Key)["id"])
				}
			}
			if got, want := strings.Join(events, " "), "r1 c2 c3 c4 u1 u2 u3 u4 c5 c6 d2 c7 c8 u1"; got != want {
				return fmt.Errorf("the topic has %s, want %s", got, want)
			}
			return nil
		})
		c.run("verify", 0)
	})
}
