package e2e

import (
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/tailrace-cdc/tailrace/test/judge"
)

const replayedTables = `CREATE TABLE t (id INT PRIMARY KEY, amount DECIMAL(9,2), day DATE, f FLOAT, scan BLOB);
	CREATE TABLE dated (day DATE PRIMARY KEY, n INT); CREATE TABLE keyless (a INT, b INT);
	INSERT INTO t VALUES (1, 1.5, '2020-01-01', 0.1, 'x'), (2, NULL, NULL, 1e10, ''), (3, 3, NULL, 3, NULL);
	INSERT INTO dated VALUES ('2020-01-01', 1); INSERT INTO keyless VALUES (1, 1), (1, 1), (1, 2)`

const replayedChanges = `UPDATE t SET amount = 2 WHERE id = 1; ALTER TABLE t ADD tax INT NOT NULL DEFAULT 7, RENAME COLUMN day TO due, DROP scan;
	UPDATE t SET id = 4 WHERE id = 2; ALTER TABLE keyless DROP b; DELETE FROM keyless LIMIT 1; TRUNCATE dated; INSERT INTO dated VALUES ('2021-01-01', 2)`

func TestChangelogIsVerifiedAndRepaired(t *testing.T) {
	forEachChangelog(t, func(t *testing.T, sink *ChangelogSink) {
		source := NewSource(t, GTIDOn)
		source.Script(replayedTables)
		p := NewPipeline(t, source, sink)
		job := p.Start()
		job.WaitLog(AllLive)
		source.Script(replayedChanges)
		p.WaitEqual(job)
		printed[verdict](t, p, "verify", 0)

		source.Script("SET sql_log_bin = 0; UPDATE t SET tax = 8 WHERE id = 1; DELETE FROM t WHERE id = 3; UPDATE dated SET n = 0; INSERT INTO keyless VALUES (5)")
		if got := strings.Join(printed[verdict](t, p, "verify", 3).differences(), ";"); got != "dated differing  n;keyless missing 5;t differing 1 tax;t extra 3" {
			t.Errorf("verify finds %s", got)
		}
		// Now the row is right again, but the event's before is none that consumers have seen.
		source.Script("UPDATE t SET tax = 9 WHERE id = 1")
		Eventually(t, "verify to find the changelog not valid", func() error {
			if v := printed[verdict](t, p, "verify", 3, Args("--only", "t")); !strings.Contains(v.Tables[0].Reason, "not the row's last after") {
				return fmt.Errorf("it finds %+v", v)
			}
			return nil
		})
		printed[verdict](t, p, "verify", 0, Args("--repair"))
		printed[verdict](t, p, "verify", 0)
	})
}

func TestFilesThatAreGoneLeaveATableUnverified(t *testing.T) {
	t.Parallel()
	source, sink := NewSource(t, GTIDOn), NewSink(t, Files).(*ChangelogSink)
	source.Script(replayedTables)
	p := NewPipeline(t, source, sink, Args("--tables", "t"))
	p.CatchUp()
	if err := os.Remove(sink.Log.(judge.Files).Dir + "/000000000001.jsonl"); err != nil {
		t.Fatal(err)
	}
	if v := printed[verdict](t, p, "verify", 3); !strings.Contains(v.Tables[0].Reason, "are gone; run tailrace resync") {
		t.Errorf("verify finds %+v", v)
	}
	p.Command("resync", Args("t")).WaitExit(0)
	p.CatchUp()
	printed[verdict](t, p, "verify", 0)
}

func TestKafkaFlatRecordsAndMergedTablesAreVerified(t *testing.T) {
	t.Parallel()
	m := newTenants(t, NewSink(t, Kafka), twoTenants)
	m.options = append(m.options, Set("sink.unwrap.add.fields", "op"))
	m.catchUp()
	m.script(lifeOfTenants[0])
	m.catchUp()
	Eventually(t, "an equal changelog", func() error {
		if job := m.start("verify"); job.Wait() != 0 {
			return fmt.Errorf("verify says %s", job.Stdout())
		}
		return nil
	})
	m.script("SET sql_log_bin = 0; DELETE FROM $b.orders")
	m.exits("verify", 3, "extra")
}

// The registry here is a stand-in behind TLS and a password. make interop has a real one.
func TestKafkaWaitsForARegistryThatIsDown(t *testing.T) {
	t.Parallel()
	fake := srfake.New()
	defer fake.Close()
	var isDown atomic.Bool
	proxy := httputil.NewSingleHostReverseProxy(parseURL(t, fake.URL()))
	registry := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "cdc" || password != "registry-secret" {
			w.WriteHeader(http.StatusUnauthorized)
		} else if isDown.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else {
			proxy.ServeHTTP(w, r)
		}
	}))
	registry.StartTLS()
	defer registry.Close()
	authority := writeFile(t, "ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: registry.Certificate().Raw})))

	source, sink := NewSource(t, GTIDOn), NewSink(t, Kafka).(*ChangelogSink)
	source.Script(replayedTables)
	sink.options = sink.options[:1] // Avro has no schemas.enable
	p := NewPipeline(t, source, sink, Set("sink.format", "avro"), Set("sink.schema.registry.url", registry.URL), Set("sink.schema.registry.username", "cdc"))
	expectEnd(t, p.Start(), 2, "sink.schema.registry.tls.ca-file")
	p.options = append(p.options, Set("sink.schema.registry.tls.ca-file", authority))
	expectEnd(t, p.Start(), 2, "sink.schema.registry.username and .password")
	p.options = append(p.options, Set("sink.schema.registry.password", "registry-secret"))
	job := p.Start()
	job.WaitLog(AllLive)
	isDown.Store(true)
	source.Script(replayedChanges)
	job.WaitLog("interrupted; trying again from the last checkpoint")
	isDown.Store(false)
	job.WaitLogCount(2, AllLive)
	job.Stop()
	p.CatchUp()
	if printed[verdict](t, p, "verify", 0); len(job.Logged(TableCopying)) != 3 || strings.Contains(job.Stderr(), "registry-secret") {
		t.Error("the outage had a table copied again, or the log shows the password")
	}
}

func TestChangelogOfTextKeysHasNoTruncationAfterFourKills(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		source func(testing.TB) *Source
		script string
	}{
		"mysql": {func(t testing.TB) *Source { return NewSource(t, GTIDOn) }, `CREATE TABLE t (k CHAR(36), j INT, n INT, pad TEXT, PRIMARY KEY (k DESC, j)) COLLATE utf8mb4_0900_ai_ci;
			INSERT INTO t SELECT CONCAT(ELT(i % 4 + 1, 'a', 'B', 'é', '_'), MD5(i DIV 8)), i, 0, REPEAT('x', 3000) FROM ` + countTo(600)},
		"postgres": {NewPostgresSource, `CREATE TABLE t (k TEXT COLLATE "und-x-icu", j INT, n INT, pad TEXT, PRIMARY KEY (k, j));
			INSERT INTO t SELECT (ARRAY['a', 'B', 'é', '_'])[i % 4 + 1] || md5((i / 8)::text), i, 0, repeat('x', 3000) FROM generate_series(1, 600) i`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source, sink := c.source(t), NewSink(t, Files).(*ChangelogSink)
			source.Script(c.script)
			// A chunk fills a batch, so that no commit takes more than two and the backfill outlasts the kills.
			p := NewPipeline(t, source, sink, Set("source.snapshot.split.size", "25"), Set("sink.batch.bytes", "64KiB"), Set("source.parallelism", "2"))
			for round := range 4 {
				p.Start(CrashAt("chunk-committed:2")).WaitCrash()
				source.Script(fmt.Sprintf("UPDATE t SET n = n + 1 WHERE j %% 3 = 0; DELETE FROM t WHERE j %% 50 = %d; UPDATE t SET k = UPPER(k) WHERE j %% 7 = %[1]d", round))
			}
			p.CatchUp()
			p.RequireEqual()
			if got := operations(t, sink, "t"); got["t"] > 0 || got["u"] == 0 || got["u"] >= 700 {
				t.Errorf("the events are %v; want no t, and updates of only the rows that had been read", got)
			}
		})
	}
}

func TestKafkaTellsOfEachTransactionOnceThroughKills(t *testing.T) {
	t.Parallel()
	source, sink := NewSource(t, GTIDOff), NewSink(t, Kafka).(*ChangelogSink)
	source.Script("CREATE TABLE t (id INT PRIMARY KEY)")
	p := NewPipeline(t, source, sink, Set("sink.provide.transaction.metadata", "true"), Set("sink.batch.bytes", "64KiB"))
	p.CatchUp()
	source.Script("INSERT INTO t VALUES (0); INSERT INTO t SELECT i FROM " + countTo(5000) + "; DELETE FROM t WHERE id < 2")
	p.Start(CrashAt("rows-written:2")).WaitCrash()
	p.CatchUp()
	log := sink.Log.(judge.Kafka)
	Eventually(t, "three transactions", func() error {
		records, err := log.Records(t.Context())
		got := ""
		for _, r := range slices.Concat(records[log.Prefix+".transaction"]...) {
			var event struct {
				Status string
				Count  int `json:"event_count"`
			}
			err = errors.Join(err, json.Unmarshal(r.Value, &event))
			got += fmt.Sprint(event.Status, event.Count, " ")
		}
		if got != "BEGIN0 END1 BEGIN0 END5000 BEGIN0 END2 " {
			return fmt.Errorf("the events are %s (%w)", got, err)
		}
		return err
	})
}
