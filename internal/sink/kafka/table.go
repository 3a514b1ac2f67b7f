package kafka

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// A table is a compacted topic of one partition, read as each key's last value.
type table struct {
	topic string
	// entries are as of the offset end.
	entries change.Entries
	end     int64
}

// squeezed compresses an entry that a topic of the usual settings might refuse. No other begins as gzip does.
func squeezed(entry []byte) []byte {
	if len(entry) < usualRecordBytes/2 {
		return entry
	}
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write(entry) // a buffer takes everything
	_ = w.Close()
	return out.Bytes()
}

// unsqueezed leaves a damaged entry as it is, for its reader to refuse.
func unsqueezed(value []byte) []byte {
	if r, err := gzip.NewReader(bytes.NewReader(value)); err == nil {
		if entry, err := io.ReadAll(r); err == nil {
			return entry
		}
	}
	return slices.Clone(value)
}

// read returns a table's committed entries, up to a bound.
func (c *Cluster) read(ctx context.Context, t *table, upTo bound) (change.Entries, error) {
	found, err := c.existing(ctx, t.topic)
	if err != nil || found[t.topic].Partitions == 0 {
		return change.Entries{}, err
	}
	if l, err := c.limitOf(ctx, t.topic); err != nil {
		return nil, err
	} else if l.expires || found[t.topic].Partitions > 1 {
		return nil, fmt.Errorf("the topic %s could lose or reorder what the job keeps there; give it one partition and cleanup.policy = compact", t.topic)
	}
	ends, err := c.offsets(ctx, found, upTo)
	if t.entries == nil || ends[t.topic] < t.end {
		t.entries, t.end = change.Entries{}, 0
	}
	if err == nil && ends[t.topic] > t.end {
		err = c.readOn(ctx, t, ends[t.topic])
	}
	return maps.Clone(t.entries), err
}

// readOn counts the markers of transactions too, as the last record is one.
func (c *Cluster) readOn(ctx context.Context, t *table, end int64) error {
	from := kgo.NewOffset().At(t.end)
	if t.end == 0 {
		from = from.AtStart()
	}
	reader, err := c.connect(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{t.topic: {0: from}}),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.FetchMaxWait(100*time.Millisecond), kgo.DisableFetchSessions())
	if err != nil {
		return err
	}
	defer reader.Close()
	for t.end < end {
		fetches := reader.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("read the topic %s: %w", t.topic, classified(err))
		}
		for r := range fetches.RecordsAll() {
			switch t.end = min(r.Offset+1, end); {
			case r.Offset >= end || r.Attrs.IsControl():
			case r.Value == nil:
				delete(t.entries, string(r.Key))
			default:
				t.entries[string(r.Key)] = unsqueezed(r.Value)
			}
		}
	}
	return nil
}

// Load implements changelog.Transport.
func (c *Cluster) Load(ctx context.Context) (change.Entries, error) {
	return c.read(ctx, c.checkpoint, atLastCommit)
}

// Checkpoints implements changelog.Transport. A job goes by its topic's spelling of its name. One whose topic the user may not read is left out.
func (c *Cluster) Checkpoints(ctx context.Context) (map[string]change.Entries, error) {
	response, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, c.client)
	if err != nil {
		return nil, classified(err)
	}
	checkpoints := map[string]change.Entries{}
	for _, topic := range response.Topics {
		job, isCheckpoint := strings.CutPrefix(*topic.Topic, ownTopic("checkpoint", ""))
		if !isCheckpoint || *topic.Topic == c.checkpoint.topic {
			continue
		}
		if c.others[job] == nil {
			c.others[job] = &table{topic: *topic.Topic}
		}
		if checkpoints[job], err = c.read(ctx, c.others[job], atLastCommit); change.IsTransient(err) {
			return nil, err
		}
	}
	return checkpoints, nil
}

// Jobs implements change.Vault.
func (c *Cluster) Jobs(ctx context.Context, entry string) (jobs []change.OtherJob, err error) {
	checkpoints, err := c.Checkpoints(ctx)
	if err != nil {
		return nil, err
	}
	checkpoints[c.config.Job], err = c.Load(ctx)
	for job, entries := range checkpoints {
		jobs = append(jobs, change.OtherJob{Name: job, Entry: entries[entry]})
	}
	return jobs, err
}

// Ask implements changelog.Transport.
func (c *Cluster) Ask(ctx context.Context, r change.Request) error {
	text, err := sink.EncodeRequest(r)
	if err == nil {
		err = c.createTable(ctx, c.requests)
	}
	if err != nil {
		return err
	}
	return c.post(ctx, r, text)
}

func (c *Cluster) post(ctx context.Context, r change.Request, text []byte) error {
	return classified(c.client.ProduceSync(ctx, &kgo.Record{Topic: c.requests.topic, Key: []byte(r.ID), Value: squeezed(text)}).FirstErr())
}

// Requests implements changelog.Transport.
func (c *Cluster) Requests(ctx context.Context) ([]change.Request, error) {
	entries, err := c.read(ctx, c.requests, atEnd)
	requests := make([]change.Request, len(entries))
	for i, id := range slices.Sorted(maps.Keys(entries)) {
		var damage error
		if requests[i], damage = sink.DecodeRequest(entries[id]); damage != nil || requests[i].ID != id {
			return nil, fmt.Errorf("a record of the topic %s is no request; delete that topic", c.requests.topic)
		}
	}
	return requests, err
}

// Dismiss implements changelog.Transport.
func (c *Cluster) Dismiss(ctx context.Context, requests []change.Request) error {
	for _, r := range requests {
		if err := c.post(ctx, r, nil); err != nil {
			return err
		}
	}
	return nil
}
