package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink/changelog"
	"github.com/tailrace-cdc/tailrace/internal/sink/events"
)

const (
	// bufferedBytes bounds the records that the broker has yet to take. One larger record goes alone.
	bufferedBytes = 16 << 20
	slabBytes     = 256 << 10
	// recordOverhead is at least what a batch of one record takes beside its key and value.
	recordOverhead = 160
	// schemaHeader holds Stream.Schema, which orders a table's records among the schema changes.
	schemaHeader = "tailrace.schema"
)

var codecs = map[string]kgo.CompressionCodec{"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(),
	"snappy": kgo.SnappyCompression(), "lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression()}

// A producer is the job's writer.
type producer struct {
	writer *kgo.Client
	open   atomic.Bool
	// refusal is the first error that the broker has answered a record with.
	refusal atomic.Pointer[error]
	note    func(*kgo.Record, error)
	// keyed partitions as the Java client does.
	keyed kgo.TopicPartitioner

	// stream is a copy of the last one, to which limit and headers belong.
	stream  changelog.Stream
	limit   limit
	headers []kgo.RecordHeader
	// Records and their bytes are cut from slabs.
	records []kgo.Record
	bytes   []byte
}

// Claim implements changelog.Transport. Taking the transactional id ends the last writer's transaction, and any that it tries later.
func (c *Cluster) Claim(ctx context.Context) (change.Entries, error) {
	if err := c.createTable(ctx, c.checkpoint); err != nil {
		return nil, err
	}
	c.keyed = kgo.StickyKeyPartitioner(nil).ForTopic("")
	c.note = func(r *kgo.Record, err error) {
		if err != nil {
			c.refusal.CompareAndSwap(nil, new(refusalOf(r, err)))
		}
	}
	err := c.takeID(ctx)
	for ; errors.Is(err, kerr.InvalidTransactionTimeout) && c.config.TransactionTimeout > 100*time.Millisecond; err = c.takeID(ctx) {
		c.writer.Close()
		c.config.TransactionTimeout /= 2
	}
	if err != nil {
		return nil, fmt.Errorf("take the transactional id %s: %w", c.transactionalID(), classified(err))
	}
	return c.read(ctx, c.checkpoint, atEnd)
}

func (c *Cluster) takeID(ctx context.Context) (err error) {
	if c.writer, err = c.connect(kgo.TransactionalID(c.transactionalID()), kgo.TransactionTimeout(c.config.TransactionTimeout),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(codecs[c.config.Compression]), kgo.MaxBufferedRecords(1<<20),
		kgo.StopProducerOnDataLossDetected(),
		kgo.ProducerBatchMaxBytesFn(func(topic string) int32 {
			if known, found := c.limits.Load(topic); found { // as it is for any topic that gets a record
				return int32(known.(limit).bytes)
			}
			return usualRecordBytes
		})); err == nil {
		_, _, err = c.writer.ProducerID(ctx)
	}
	return err
}

func refusalOf(r *kgo.Record, err error) error {
	if errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.RecordListTooLarge) {
		return fmt.Errorf("the topic %s refuses the record with the key %.200s, or its batch: %w; raise the topic's max.message.bytes", r.Topic, r.Key, err)
	}
	// This stops the job, since a retry would hide the loss. It names no topic, because the client gives the same error to the records of all.
	if errors.Is(err, kerr.OutOfOrderSequenceNumber) {
		return fmt.Errorf("a broker lacks records that it had acknowledged, as it may after an unclean leader election (%w); "+
			"start the job again, and run tailrace verify --repair", err)
	}
	return fmt.Errorf("write to the topic %s: %w", r.Topic, classified(err))
}

// Append implements changelog.Transport.
func (c *Cluster) Append(ctx context.Context, to *changelog.Stream, r *events.Record) error {
	if err := c.turnTo(ctx, to); err != nil {
		return err
	}
	record := c.newRecord(r.Route, nil)
	partition := 0
	switch {
	case to.Name.IsZero():
	case c.config.Partition >= 0:
		partition = c.config.Partition
	case r.Route != nil:
		partition = c.keyed.Partition(record, to.Partitions)
	}
	record.Key, record.Value, record.Partition = c.keep(r.Key), c.keep(r.Value), int32(partition)
	for _, h := range r.Headers {
		record.Headers = append(slices.Clip(record.Headers), kgo.RecordHeader{Key: h.Key, Value: c.keep(h.Value)})
	}
	return c.produce(ctx, record)
}

// Broadcast implements changelog.Transport. A compacted topic gets a key that no row has.
func (c *Cluster) Broadcast(ctx context.Context, to *changelog.Stream, value []byte, key func() ([]byte, error)) error {
	err := c.turnTo(ctx, to)
	for partition := 0; partition < to.Partitions && err == nil; partition++ {
		record := c.newRecord(nil, c.keep(value))
		if record.Partition = int32(partition); c.limit.compacts {
			record.Key, err = key()
		}
		if err == nil {
			err = c.produce(ctx, record)
		}
	}
	return err
}

func (c *Cluster) turnTo(ctx context.Context, to *changelog.Stream) (err error) {
	if to.Topic == c.stream.Topic && to.Schema == c.stream.Schema {
		return nil
	}
	if c.limit, err = c.limitOf(ctx, to.Topic); err != nil {
		return err
	}
	if c.stream, c.headers = *to, nil; to.Schema != 0 {
		c.headers = []kgo.RecordHeader{{Key: schemaHeader, Value: strconv.AppendUint(nil, to.Schema, 10)}}
	}
	return nil
}

func (c *Cluster) newRecord(key, value []byte) *kgo.Record {
	if len(c.records) == 0 {
		c.records = make([]kgo.Record, 256)
	}
	record := &c.records[0]
	c.records, *record = c.records[1:], kgo.Record{Topic: c.stream.Topic, Key: key, Value: value, Headers: c.headers}
	return record
}

// keep copies bytes, and leaves nil as it is.
func (c *Cluster) keep(b []byte) []byte {
	if b == nil {
		return nil
	}
	if len(b) > cap(c.bytes)-len(c.bytes) || c.bytes == nil {
		c.bytes = make([]byte, 0, max(slabBytes, len(b)))
	}
	c.bytes = append(c.bytes, b...)
	return c.bytes[len(c.bytes)-len(b) : len(c.bytes) : len(c.bytes)]
}

func (c *Cluster) produce(ctx context.Context, r *kgo.Record) error {
	switch size := len(r.Key) + len(r.Value) + recordOverhead; {
	case size > c.limit.bytes:
		return fmt.Errorf("%w, as it has %d bytes and the topic %s takes %d; raise the topic's max.message.bytes, up to %d, "+
			"or leave the large column out with a Filter transform", changelog.ErrRefused, size, r.Topic, c.limit.bytes, maxRecordBytes)
	case r.Key == nil && c.limit.compacts:
		return fmt.Errorf("%w, as it has no key and the topic %s is compacted; give the table a key, or the topic cleanup.policy = delete", changelog.ErrRefused, r.Topic)
	case c.writer.BufferedProduceBytes() > bufferedBytes:
		if err := c.Flush(ctx); err != nil {
			return err
		}
	}
	if !c.open.Swap(true) {
		if err := c.writer.BeginTransaction(); err != nil {
			return classified(err)
		}
	}
	// The record may outlive ctx: a step's waits for the next commit.
	c.writer.Produce(context.Background(), r, c.note)
	return nil
}

// Flush implements changelog.Transport.
func (c *Cluster) Flush(ctx context.Context) error {
	err := c.writer.Flush(ctx)
	if refusal := c.refusal.Load(); refusal != nil {
		return *refusal
	}
	return classified(err)
}

// Commit implements changelog.Transport.
func (c *Cluster) Commit(ctx context.Context, changed change.Entries) error {
	if err := c.turnTo(ctx, &changelog.Stream{Topic: c.checkpoint.topic}); err != nil {
		return err
	}
	for name, value := range changed {
		if err := c.produce(ctx, c.newRecord([]byte(name), c.keep(squeezed(value)))); err != nil {
			return fmt.Errorf("store the checkpoint's entry %s: %w", name, err)
		}
	}
	if err := c.Flush(ctx); err != nil || !c.open.Swap(false) {
		return err
	}
	return classified(c.writer.EndTransaction(ctx, kgo.TryCommit))
}
