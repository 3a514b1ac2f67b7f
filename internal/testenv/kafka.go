package testenv

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"
)

// Kafka is a running broker: Apache Kafka if TAILRACE_KAFKA is "apache", and otherwise kfake, in this process.
type Kafka struct {
	server
	// Addr is its host:port. Where it has logins, LoginAddr is that of the listener that asks for one.
	Addr, LoginAddr string
	fake            *kfake.Cluster
}

// KafkaOptions are the ways in which a broker may differ from a stock one.
type KafkaOptions struct {
	Settings map[string]string
	// KeyPair, if set, is a PEM file with a key and its certificate. LoginAddr then speaks
	// TLS, and takes KafkaUser by PLAIN and SCRAM. With kfake, Addr is the same listener.
	KeyPair string

	// ports and clusterID are set for one of several brokers.
	ports     []string
	clusterID string
}

// The login of a broker that has one.
const (
	KafkaUser     = "writer"
	KafkaPassword = "kafka-secret"
)

// ApacheKafka reports whether brokers are the real thing.
func ApacheKafka() bool { return os.Getenv("TAILRACE_KAFKA") == "apache" }

// StartKafka starts a broker that lasts until the test ends.
func StartKafka(t testing.TB, options KafkaOptions) *Kafka {
	t.Helper()
	SkipIfShort(t)
	k, err := LaunchKafka(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(k.Close)
	return k
}

// LaunchKafka starts a broker, which the caller must Close. New topics have three partitions.
func LaunchKafka(options KafkaOptions) (_ *Kafka, err error) {
	k := &Kafka{}
	if !ApacheKafka() {
		return k, k.launchFake(options)
	}
	jars, err := locate("get-jars", "kafka")
	if err != nil {
		return nil, err
	}
	k.ready = k.ping
	if k.dir, err = os.MkdirTemp("", "tailrace-kafka-"); err != nil {
		return nil, err
	}
	if err = k.launch(func() error { return k.configure(jars, options) }); err != nil {
		k.Close()
		return nil, err
	}
	return k, nil
}

func (k *Kafka) launchFake(options KafkaOptions) (err error) {
	settings := []kfake.Opt{kfake.NumBrokers(1), kfake.DefaultNumPartitions(3), kfake.BrokerConfigs(options.Settings)}
	if options.KeyPair != "" {
		pair, err := tls.LoadX509KeyPair(options.KeyPair, options.KeyPair)
		if err != nil {
			return err
		}
		settings = append(settings, kfake.TLS(&tls.Config{Certificates: []tls.Certificate{pair}}), kfake.EnableSASL())
		for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
			settings = append(settings, kfake.Superuser(mechanism, KafkaUser, KafkaPassword))
		}
	}
	if k.fake, err = kfake.NewCluster(settings...); err == nil {
		k.Addr, k.LoginAddr = k.fake.ListenAddrs()[0], k.fake.ListenAddrs()[0]
	}
	return err
}

func (k *Kafka) configure(jars string, options KafkaOptions) error {
	ports, err := freePorts(3)
	if options.ports != nil {
		ports = options.ports
	}
	if err != nil {
		return err
	}
	k.Addr, k.LoginAddr = net.JoinHostPort(loopback, ports[0]), net.JoinHostPort(loopback, ports[1])
	controller, data := net.JoinHostPort(loopback, ports[2]), filepath.Join(k.dir, "data-"+ports[0])
	settings := map[string]string{
		"process.roles": "broker,controller", "node.id": "1", "log.dirs": data, "num.partitions": "3",
		"listeners": "PLAINTEXT://" + k.Addr + ",CONTROLLER://" + controller, "controller.listener.names": "CONTROLLER",
		"controller.quorum.voters": "1@" + controller, "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL",
		"offsets.topic.replication.factor": "1", "transaction.state.log.replication.factor": "1", "transaction.state.log.min.isr": "1",
		"transaction.state.log.num.partitions": "2", "log.cleaner.dedupe.buffer.size": "4000000", "log.index.size.max.bytes": "100000",
		"broker.session.timeout.ms": "3000", "broker.heartbeat.interval.ms": "500",
	}
	java := []string{"java", "-Xmx1g", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", filepath.Join(jars, "*")}
	format := []string{"kafka.tools.StorageTool", "format", "--config", "server.properties", "--cluster-id", cmp.Or(options.clusterID, newClusterID())}
	if options.KeyPair != "" {
		const jaas, security = ".sasl.jaas.config", "org.apache.kafka.common.security."
		settings["listeners"] += ",SASL_SSL://" + k.LoginAddr
		settings["ssl.keystore.type"], settings["ssl.keystore.location"] = "PEM", options.KeyPair
		settings["sasl.enabled.mechanisms"] = "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER"
		settings["listener.name.sasl_ssl.oauthbearer"+jaas] = security + `oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";`
		settings["listener.name.sasl_ssl.plain"+jaas] = fmt.Sprintf("%splain.PlainLoginModule required user_%s=%q;", security, KafkaUser, KafkaPassword)
		for _, mechanism := range []string{"SCRAM-SHA-256", "SCRAM-SHA-512"} {
			settings["listener.name.sasl_ssl."+strings.ToLower(mechanism)+jaas] = security + "scram.ScramLoginModule required;"
			format = append(format, "--add-scram", fmt.Sprintf("%s=[name=%s,password=%s]", mechanism, KafkaUser, KafkaPassword))
		}
	}
	maps.Copy(settings, options.Settings)
	if err := writeProperties(filepath.Join(k.dir, "server.properties"), settings); err != nil {
		return err
	}
	cmd := exec.Command(java[0], append(java[1:], format...)...)
	cmd.Dir = k.dir
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("format Kafka's storage: %w\n%s", err, output)
	}
	k.command = append(java, "kafka.Kafka", "server.properties")
	return nil
}

func newClusterID() string { return rand.Text()[:21] + "A" }

// StartKafkaCluster starts three of Apache Kafka's brokers. Each record is on all, and counts once two have it.
func StartKafkaCluster(t testing.TB) []*Kafka {
	t.Helper()
	ports, err := freePorts(9)
	if err != nil {
		t.Fatal(err)
	}
	brokers, id, voters := make([]*Kafka, 3), newClusterID(), []string{}
	for i := range brokers {
		voters = append(voters, fmt.Sprintf("%d@%s", i, net.JoinHostPort(loopback, ports[3*i+2])))
	}
	var starting errgroup.Group
	for i := range brokers {
		starting.Go(func() (err error) {
			if brokers[i], err = LaunchKafka(KafkaOptions{ports: ports[3*i:], clusterID: id, Settings: map[string]string{"node.id": fmt.Sprint(i),
				"controller.quorum.voters": strings.Join(voters, ","), "default.replication.factor": "3", "min.insync.replicas": "2", "broker.session.timeout.ms": "6000",
				"transaction.state.log.replication.factor": "3", "transaction.state.log.min.isr": "2"}}); err == nil {
				t.Cleanup(brokers[i].Close)
			}
			return err
		})
	}
	if err := starting.Wait(); err != nil {
		t.Fatal(err)
	}
	return brokers
}

// Intercept has kfake show each request of one kind to a function, which may answer it.
func (k *Kafka) Intercept(key kmsg.Key, answer func(kmsg.Request) kmsg.Response) {
	k.fake.ControlKey(key.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		k.fake.KeepControl()
		response := answer(request)
		return response, nil, response != nil
	})
}

func writeProperties(path string, properties map[string]string) error {
	var text strings.Builder
	for key, value := range properties {
		fmt.Fprintf(&text, "%s=%s\n", key, strings.ReplaceAll(value, `\`, `\\`))
	}
	return os.WriteFile(path, []byte(text.String()), 0o600)
}

func (k *Kafka) ping(ctx context.Context) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(k.Addr), kgo.RequestRetries(0))
	if err != nil {
		return err
	}
	defer client.Close()
	brokers, err := kadm.NewClient(client).ListBrokers(ctx)
	if err == nil && len(brokers) == 0 {
		err = errors.New("the broker has yet to register")
	}
	return err
}

// Admin returns a client that lasts until the test ends.
func (k *Kafka) Admin(t testing.TB) *kadm.Client {
	t.Helper()
	admin, err := kadm.NewOptClient(kgo.SeedBrokers(k.Addr), kgo.MetadataMinAge(10*time.Millisecond))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(admin.Close)
	return admin
}

// Close ends the broker and deletes its data.
func (k *Kafka) Close() {
	if k.fake != nil {
		k.fake.Close()
	} else {
		k.server.Close()
	}
}
