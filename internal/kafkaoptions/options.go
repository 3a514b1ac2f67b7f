// Package kafkaoptions holds the options of the Kafka sink, which a job fills in without depending on that sink.
package kafkaoptions

import "time"

// Options are a job's settings for Kafka.
type Options struct {
	// Mechanism is PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER or AWS_MSK_IAM, or "" for no login.
	Mechanism string
	// TokenURL, Scopes and Extensions are for OAUTHBEARER.
	TokenURL   string
	Scopes     []string
	Extensions map[string]string
	// Compression is none, gzip, snappy, lz4 or zstd.
	Compression string
	// Partitions and Replicas are for new topics. 0 leaves them to the broker.
	Partitions, Replicas int
	// Partition, unless negative, takes every row.
	Partition int
	// TransactionPrefix starts the transactional id.
	TransactionPrefix string
	// TransactionTimeout is lowered until the broker accepts it.
	TransactionTimeout time.Duration
}
