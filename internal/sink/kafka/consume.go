package kafka

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace-cdc/tailrace/internal/sink/changelog"
)

// Consume implements changelog.Consumer. It counts the markers of transactions too, as a partition's last record is one.
func (c *Cluster) Consume(ctx context.Context, topic string, lanes changelog.Lanes, each func(*changelog.Event) error) error {
	if found, err := c.existing(ctx, topic); err != nil || found[topic].Partitions == 0 {
		return err
	}
	starts, err := c.admin.ListStartOffsets(ctx, topic)
	var ends kadm.ListedOffsets
	if err == nil {
		ends, err = c.admin.ListCommittedOffsets(ctx, topic)
	}
	if err = classified(cmp.Or(err, starts.Error(), ends.Error())); err != nil {
		return err
	}
	l, err := c.limitOf(ctx, topic)
	from := map[int32]kgo.Offset{}
	for partition, end := range ends[topic] {
		lane, start := lanes.At(int(partition)), starts[topic][partition].Offset
		lane.HasGap, lane.Compacted, lane.Next = lane.HasGap || start > lane.Next, l.compacts, max(lane.Next, start)
		if lane.Next < end.Offset {
			from[partition] = kgo.NewOffset().At(lane.Next)
		}
	}
	if err != nil || len(from) == 0 {
		return err
	}
	const fetchBytes = 4 << 20
	reader, err := c.connect(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: from}), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(),
		kgo.FetchMaxWait(100*time.Millisecond), kgo.DisableFetchSessions(), kgo.FetchMaxBytes(fetchBytes), kgo.FetchMaxPartitionBytes(fetchBytes/8), kgo.MaxConcurrentFetches(1))
	if err != nil {
		return err
	}
	defer reader.Close()
	for len(from) > 0 {
		fetches := reader.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("read the topic %s: %w", topic, classified(err))
		}
		for r := range fetches.RecordsAll() {
			lane, end := lanes.At(int(r.Partition)), ends[topic][r.Partition].Offset
			if lane.Next = min(r.Offset+1, end); lane.Next == end {
				delete(from, r.Partition)
			}
			if r.Offset >= end || r.Attrs.IsControl() {
				continue
			}
			if err := each(eventOf(r)); err != nil {
				return err
			}
		}
	}
	return nil
}

func eventOf(r *kgo.Record) *changelog.Event {
	e := &changelog.Event{Key: r.Key, Value: r.Value, Lane: int(r.Partition), Offset: r.Offset}
	for _, h := range r.Headers {
		if h.Key == schemaHeader {
			e.Schema, _ = strconv.ParseUint(string(h.Value), 10, 64) // 0 puts it before all schema changes
		}
	}
	return e
}
