// Package kafka carries a changelog in Kafka's topics.
//
// Invariant: records and their checkpoint commit in one transaction, whose id
// is the job's. So a consumer that reads committed records sees each once, and
// a new writer fences the old one.
package kafka

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/kafkaoptions"
	"github.com/tailrace-cdc/tailrace/internal/sink/changelog"
	"github.com/tailrace-cdc/tailrace/internal/sink/events"
)

// Config says where the brokers are.
type Config struct {
	kafkaoptions.Options
	Brokers        []string
	User, Password string
	TLS            *tls.Config
	Job            string
	Timeout        time.Duration
}

// A Cluster is a changelog.Transport.
type Cluster struct {
	config Config
	id     string
	login  sasl.Mechanism
	client *kgo.Client
	admin  *kadm.Client
	// checkpoint and requests are the job's own topics.
	checkpoint, requests *table
	// others holds the checkpoints of other jobs, as far as they have been read.
	others map[string]*table
	limits limits
	producer
}

// Open connects, and writes nothing.
func Open(ctx context.Context, config Config) (_ *Cluster, err error) {
	c := &Cluster{config: config, others: map[string]*table{}}
	c.checkpoint, c.requests = &table{topic: ownTopic("checkpoint", config.Job)}, &table{topic: ownTopic("requests", config.Job)}
	if c.login, err = config.login(ctx); err != nil {
		return nil, err
	}
	if c.client, err = c.connect(kgo.RecordPartitioner(kgo.ManualPartitioner())); err != nil {
		return nil, err
	}
	c.admin = kadm.NewClient(c.client)
	ctx, cancel := context.WithTimeout(ctx, config.Timeout)
	defer cancel()
	var metadata kadm.Metadata
	if err = c.client.Ping(ctx); err == nil {
		metadata, err = c.admin.BrokerMetadata(ctx)
	}
	if err != nil {
		c.Close()
		return nil, c.cannotConnect(err)
	}
	c.id = metadata.Cluster
	return c, nil
}

func (c *Cluster) connect(options ...kgo.Opt) (*kgo.Client, error) {
	options = append(options, kgo.SeedBrokers(c.config.Brokers...), kgo.ClientID("tailrace"), kgo.DialTimeout(c.config.Timeout),
		kgo.MetadataMinAge(100*time.Millisecond), kgo.DisableClientMetrics(), kgo.BrokerMaxWriteBytes(maxRecordBytes+1<<20), kgo.BrokerMaxReadBytes(maxRecordBytes+1<<20),
		kgo.RetryBackoffFn(func(tries int) time.Duration { return min(20*time.Millisecond<<min(tries, 7), 2*time.Second) }))
	if c.config.TLS != nil {
		options = append(options, kgo.DialTLSConfig(c.config.TLS))
	}
	if c.login != nil {
		options = append(options, kgo.SASL(c.login))
	}
	return kgo.NewClient(options...)
}

func (c *Cluster) cannotConnect(err error) error {
	cure := "check the address, and whether the broker's listener wants TLS or a login"
	switch {
	case errors.Is(err, kerr.SaslAuthenticationFailed) || errors.Is(err, kerr.UnsupportedSaslMechanism):
		cure = "check the user, the password and sink.sasl.mechanism"
	case errors.As(err, new(*tls.CertificateVerificationError)):
		cure = "give its certificate's issuer in sink.tls.ca-file, and reach it by a name that the certificate bears"
	default:
		err = classified(err)
	}
	return fmt.Errorf("connect to Kafka at %s: %w; %s", strings.Join(c.config.Brokers, ","), err, cure)
}

// lapses are the errors of a transaction that ran out of time or was fenced. The next attempt finds out which.
var lapses = []error{kerr.InvalidProducerEpoch, kerr.ProducerFenced, kerr.InvalidTxnState, kerr.TransactionAbortable, kerr.InvalidProducerIDMapping}

var denials = []error{kerr.TopicAuthorizationFailed, kerr.ClusterAuthorizationFailed, kerr.TransactionalIDAuthorizationFailed}

// classified gives the broker's refusals their cure, and marks all else as transient. err may be nil.
func classified(err error) error {
	is := func(target error) bool { return errors.Is(err, target) }
	refusal, refused := errors.AsType[*kerr.Error](err)
	switch {
	case err == nil || errors.Is(err, context.Canceled):
		return err
	case slices.ContainsFunc(lapses, is):
		return change.Transient(fmt.Errorf("%w; if no other process has taken the job over, raise sink.transaction.timeout or lower sink.batch.bytes", err))
	case slices.ContainsFunc(denials, is):
		return fmt.Errorf("%w; allow the user Create, Describe, DescribeConfigs and Write on the job's topics, Read on those that start with %s, "+
			"and Write on its transactional id", err, change.BookkeepingPrefix)
	case refused && !refusal.Retriable && !is(kerr.UnknownServerError):
		return err
	default:
		return change.Transient(err)
	}
}

// ownTopic is one topic for each job, even where a broker's disk ignores case or its metrics confuse . with _.
func ownTopic(purpose, job string) string {
	name := strings.ToLower(strings.ReplaceAll(events.LegalTopic(job), ".", "_"))
	if name != job {
		name = fmt.Sprintf("%s-%.6x", name, sha256.Sum256([]byte(job)))
	}
	return change.BookkeepingPrefix + "-" + purpose + "-" + name
}

func (c *Cluster) transactionalID() string { return c.config.TransactionPrefix + c.config.Job }

// Identity implements changelog.Transport.
func (c *Cluster) Identity() string { return "kafka:" + c.id }

// Guarantees implements changelog.Transport. The rest of the timeout is for the commit itself.
func (c *Cluster) Guarantees() changelog.Guarantees {
	return changelog.Guarantees{Atomic: true, CommitWithin: c.config.TransactionTimeout / 3}
}

// Close implements changelog.Transport. An open transaction is aborted, so that it holds no consumer up.
func (c *Cluster) Close() {
	if c.writer != nil {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		if c.open.Load() && c.writer.AbortBufferedRecords(ctx) == nil {
			_ = c.writer.EndTransaction(ctx, kgo.TryAbort) // or else the next claim does it, or the timeout
		}
		c.writer.Close()
	}
	c.client.Close()
}
