package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
	"github.com/tailrace-cdc/tailrace/test/judge"
)

func needsKafka(t *testing.T, apache bool) {
	if testenv.ApacheKafka() != apache {
		t.Skipf("it is for when TAILRACE_KAFKA=apache is %t", apache)
	}
}

func TestKafkaLosesAndDoublesNothingWhenLeadersAndTheCoordinatorDie(t *testing.T) {
	needsKafka(t, true)
	brokers, source := testenv.StartKafkaCluster(t), NewSource(t, GTIDOn)
	sink, writer := NewKafkaSinkOn(t, brokers[0]), NewWriter(source, WriterOptions{Tables: []string{"t"}, Rows: 500})
	sink.url = fmt.Sprintf("kafka://%s,%s,%s", brokers[0].Addr, brokers[1].Addr, brokers[2].Addr)
	p, topic := NewPipeline(t, source, sink), topicOf(sink, source, "t")
	writer.Start()
	job := p.Start()
	job.WaitLog(AllLive)

	admin := brokers[0].Admin(t)
	leaderOf := func(topic string) func() int32 {
		return func() (leader int32) {
			Eventually(t, "three replicas in sync", func() error {
				topics, err := admin.ListTopicsWithInternal(t.Context())
				topics.EachPartition(func(p kadm.PartitionDetail) {
					if len(p.ISR) < 3 {
						err = fmt.Errorf("%s has %v", p.Topic, p.ISR)
					}
				})
				leader = topics[topic].Partitions[0].Leader
				return err
			}, job)
			return leader
		}
	}
	coordinator := func() int32 {
		leaderOf(topic)()
		return admin.FindTxnCoordinators(t.Context(), "tailrace-"+p.Name)["tailrace-"+p.Name].NodeID
	}
	for _, choose := range []func() int32{leaderOf(topic), coordinator} {
		victim := brokers[choose()]
		victim.Kill()
		writer.WaitCommits(50)
		writer.Stop()
		alive := sink.Log.(judge.Kafka)
		alive.Addr = brokers[(slices.Index(brokers, victim)+1)%3].Addr
		sink.Log = alive
		p.WaitEqual(job) // on two brokers
		writer.Start()
		if err := victim.Restart(); err != nil {
			t.Fatal(err)
		}
	}
	writer.Stop()
	p.WaitEqual(job)
	if p.Command("verify").WaitExit(0); operations(t, sink, "t")["t"] > 0 {
		t.Error("the table was sent again")
	}
}

// guardedKafka returns a pipeline whose URL has no login yet, into a broker that asks for one.
func guardedKafka(t *testing.T, settings map[string]string) (*testenv.Kafka, *Pipeline) {
	certificate, key := selfSigned(t)
	if err := os.WriteFile(key, append(readFile(t, key), readFile(t, certificate)...), 0o600); err != nil {
		t.Fatal(err)
	}
	broker := testenv.StartKafka(t, testenv.KafkaOptions{KeyPair: key, Settings: settings})
	source, sink := NewSource(t, GTIDOn), NewKafkaSinkOn(t, broker)
	sink.url = "kafka://" + broker.LoginAddr
	source.Script("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
	return broker, NewPipeline(t, source, sink, Set("sink.tls.ca-file", certificate), Set("source.connect.timeout.ms", "10s"))
}

func TestKafkaStopsAtRecordsThatABrokerHasLost(t *testing.T) {
	t.Parallel()
	needsKafka(t, false)
	broker, source := testenv.StartKafka(t, testenv.KafkaOptions{}), NewSource(t, GTIDOn)
	source.Script("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
	sink := NewKafkaSinkOn(t, broker)
	p := NewPipeline(t, source, sink)
	p.CatchUp()

	// The broker acknowledges the table's next write and forgets it, and then objects to the one after.
	topics, err := broker.Admin(t).ListTopics(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	id, answers := topics[topicOf(sink, source, "t")].ID, []int16{0, kerr.OutOfOrderSequenceNumber.Code}
	broker.Intercept(kmsg.Produce, func(r kmsg.Request) kmsg.Response {
		topic, response := r.(*kmsg.ProduceRequest).Topics[0], r.ResponseKind().(*kmsg.ProduceResponse)
		if topic.TopicID != id || len(answers) == 0 {
			return nil
		}
		response.Topics = []kmsg.ProduceResponseTopic{{TopicID: id,
			Partitions: []kmsg.ProduceResponseTopicPartition{{Partition: topic.Partitions[0].Partition, ErrorCode: answers[0]}}}}
		answers = answers[1:]
		return response
	})
	source.Exec("INSERT INTO t VALUES (2)")
	p.CatchUp()
	source.Exec("INSERT INTO t VALUES (3)")
	expectEnd(t, p.Start(), 1, "start the job again, and run tailrace verify --repair")

	job := p.Start()
	job.WaitLog(AllLive)
	if got := printed[verdict](t, p, "verify", 3).differences(); len(got) != 1 {
		t.Errorf("verify finds %q", got)
	}
	printed[verdict](t, p, "verify", 0, Args("--repair"))
	p.WaitEqual(job)
}

func TestKafkaNeedsJustTheDocumentedACLs(t *testing.T) {
	needsKafka(t, true)
	t.Parallel()
	broker, p := guardedKafka(t, map[string]string{"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users": "User:ANONYMOUS"})
	p.options = append(p.options, Set("sink.sasl.mechanism", "PLAIN"), Set("sink.username", testenv.KafkaUser), Set("sink.password", testenv.KafkaPassword))
	prefix, topic, own := p.Sink.(*ChangelogSink).Log.(judge.Kafka).Prefix, topicOf(p.Sink.(*ChangelogSink), p.Source, "t"), "_tailrace-checkpoint-"+p.Name
	onTopics := func(operation kadm.ACLOperation, prefixes ...string) *kadm.ACLBuilder {
		return kadm.NewACLs().Topics(prefixes...).ResourcePatternType(kadm.ACLPatternPrefixed).Operations(operation)
	}
	rights := []struct {
		acl   *kadm.ACLBuilder
		lacks []string
	}{
		{onTopics(kadm.OpDescribe, prefix, "_tailrace"), []string{"Describe, DescribeConfigs, Write, Create on the topic " + topic}},
		{onTopics(kadm.OpDescribeConfigs, prefix, "_tailrace"), []string{"lacks DescribeConfigs, Write, Read, Create on the topic " + own}},
		{onTopics(kadm.OpCreate, prefix, "_tailrace"), []string{"lacks Write, Create on the topic " + prefix + ";"}},
		{onTopics(kadm.OpRead, "_tailrace"), []string{"lacks Write, Read on the topic " + own}},
		{onTopics(kadm.OpWrite, prefix, "_tailrace"), []string{"lacks Write on the topic " + topic, "lacks Write on the topic " + own}},
		{kadm.NewACLs().TransactionalIDs("tailrace-" + p.Name).ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpWrite), []string{"lacks Write on the transactional id tailrace-" + p.Name}},
	}
	checks := func(code int, texts ...string) {
		Eventually(t, "the broker to heed its ACLs", func() error {
			job := p.Command("check")
			if job.Wait() != code || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(job.Stdout(), text) }) {
				return fmt.Errorf("check says %s, want %q", job.Stdout(), texts)
			}
			return nil
		})
	}
	for _, right := range rights {
		checks(2, right.lacks...)
		if _, err := broker.Admin(t).CreateACLs(t.Context(), right.acl.Allow("User:"+testenv.KafkaUser).AllowHosts()); err != nil {
			t.Fatal(err)
		}
	}
	checks(0)
	p.CatchUp()
	p.Command("resync", Args("t")).WaitExit(0)
	p.CatchUp()
	p.RequireEqual()
}

func TestKafkaTakesABearerToken(t *testing.T) {
	needsKafka(t, true)
	t.Parallel()
	_, p := guardedKafka(t, nil)
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if id, secret, _ := r.BasicAuth(); id != "cdc" || secret != "client-secret" || r.FormValue("scope") != "kafka" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		part := func(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) + "." }
		token := part(`{"alg":"none"}`) + part(fmt.Sprintf(`{"sub":"cdc","exp":%d}`, time.Now().Add(time.Hour).Unix()))
		_ = json.NewEncoder(w).Encode(map[string]any{"access_token": token, "token_type": "bearer", "expires_in": 3600})
	}))
	defer issuer.Close()
	p.options = append(p.options, Set("sink.sasl.mechanism", "OAUTHBEARER"), Set("sink.sasl.oauthbearer.token.endpoint.url", issuer.URL),
		Set("sink.sasl.oauthbearer.scope", "kafka"), Set("sink.username", "cdc"))
	expectEnd(t, p.Start(Set("sink.password", "wrong-secret")), 2, "the token endpoint answers 401")
	p.CatchUp(Set("sink.password", "client-secret"))
	p.RequireEqual()
}

// No broker here can judge a signature of AWS's, so this shows only that one is sent, and with which key.
func TestKafkaSignsItsLoginForAWS(t *testing.T) {
	needsKafka(t, false)
	t.Parallel()
	broker, p := guardedKafka(t, nil)
	var login atomic.Value
	broker.Intercept(kmsg.SASLHandshake, func(r kmsg.Request) kmsg.Response { return r.ResponseKind() })
	broker.Intercept(kmsg.SASLAuthenticate, func(r kmsg.Request) kmsg.Response {
		login.Store(string(r.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes))
		response := r.ResponseKind().(*kmsg.SASLAuthenticateResponse)
		response.ErrorCode = kerr.SaslAuthenticationFailed.Code
		return response
	})
	p.Start(Set("sink.sasl.mechanism", "AWS_MSK_IAM"), Env("AWS_ACCESS_KEY_ID=AKIDTEST", "AWS_SECRET_ACCESS_KEY=aws-secret", "AWS_SESSION_TOKEN=session",
		"AWS_REGION=eu-west-1", "AWS_EC2_METADATA_DISABLED=true")).WaitExit(2)
	if sent := fmt.Sprint(login.Load()); !strings.Contains(sent, "AKIDTEST/") || !strings.Contains(sent, "/eu-west-1/kafka-cluster/") ||
		!strings.Contains(sent, `"session"`) || strings.Contains(sent, "aws-secret") {
		t.Errorf("the login is %s", sent)
	}
}

// The policies are those that the documentation of Confluent Cloud and of MSK Serverless gives.
func TestKafkaAsksOnlyForSettingsThatManagedClustersAllow(t *testing.T) {
	t.Parallel()
	needsKafka(t, false)
	for name, c := range map[string]struct {
		allows func(setting, value string) bool
		code   int
	}{
		"large segments": {func(setting, value string) bool {
			return setting == "cleanup.policy" || setting == "segment.bytes" && value == "52428800"
		}, 0},
		"only the policy": {func(setting, _ string) bool { return setting == "cleanup.policy" }, 0},
		"no compaction":   {func(string, string) bool { return false }, 2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			broker, source := testenv.StartKafka(t, testenv.KafkaOptions{}), NewSource(t, GTIDOn)
			broker.Intercept(kmsg.CreateTopics, func(r kmsg.Request) kmsg.Response {
				topic, response := r.(*kmsg.CreateTopicsRequest).Topics[0], r.ResponseKind().(*kmsg.CreateTopicsResponse)
				if !slices.ContainsFunc(topic.Configs, func(s kmsg.CreateTopicsRequestTopicConfig) bool { return !c.allows(s.Name, *s.Value) }) {
					return nil
				}
				response.Topics = []kmsg.CreateTopicsResponseTopic{{Topic: topic.Topic, ErrorCode: kerr.PolicyViolation.Code}}
				return response
			})
			// Its entry in the checkpoint is larger than such a topic's records may be.
			source.Exec("CREATE TABLE t (id INT PRIMARY KEY, e ENUM('" + strings.Join(labels(1500), "','") + "'))")
			p := NewPipeline(t, source, NewKafkaSinkOn(t, broker), StopAtLatest())
			p.Command("check").WaitExit(c.code)
			p.Start().WaitExit(c.code)
			p.Start().WaitExit(c.code)
		})
	}
}

func labels(count int) (all []string) {
	for i := range count {
		all = append(all, fmt.Sprintf("%0250d", i))
	}
	return all
}
