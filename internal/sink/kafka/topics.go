package kafka

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink/changelog"
)

const (
	maxTopicName     = 249
	usualRecordBytes = 1 << 20
	// maxRecordBytes is the most that a broker takes in one request unless it is told otherwise.
	maxRecordBytes = 100 << 20
)

// A limit is what a topic's settings allow.
type limit struct {
	bytes int
	// compacts means that it takes no record without a key, and expires that it deletes records by their age.
	compacts, expires bool
}

// limits holds a limit for each topic that has been asked about. The producer reads it too.
type limits struct{ sync.Map }

func (c *Cluster) limitOf(ctx context.Context, topic string) (limit, error) {
	if known, found := c.limits.Load(topic); found {
		return known.(limit), nil
	}
	configs, err := c.admin.DescribeTopicConfigs(ctx, topic)
	var described kadm.ResourceConfig
	if err == nil {
		described, err = configs.On(topic, nil)
	}
	if err = cmp.Or(err, described.Err); err != nil {
		return limit{}, fmt.Errorf("read the settings of the topic %s: %w", topic, classified(err))
	}
	l, isTopics := limit{bytes: usualRecordBytes}, false
	for _, setting := range described.Configs {
		switch value := setting.MaybeValue(); setting.Key {
		case "max.message.bytes", "message.max.bytes": // kfake lists an inherited limit under the broker's name
			if bytes, err := strconv.Atoi(value); err == nil && !isTopics {
				l.bytes, isTopics = min(bytes, maxRecordBytes), setting.Source == kmsg.ConfigSourceDynamicTopicConfig
			}
		case "cleanup.policy":
			l.compacts, l.expires = strings.Contains(value, "compact"), strings.Contains(value, "delete")
		}
	}
	c.limits.Store(topic, l)
	return l, nil
}

// existing describes each named topic that exists, but for its records. It asks the brokers, and no cache.
func (c *Cluster) existing(ctx context.Context, names ...string) (map[string]changelog.Topic, error) {
	found, request := map[string]changelog.Topic{}, kmsg.NewPtrMetadataRequest()
	for _, name := range names {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	if len(names) == 0 { // which would ask for all
		return found, nil
	}
	response, err := request.RequestWith(ctx, c.client)
	if err != nil {
		return nil, classified(err)
	}
	for _, topic := range response.Topics {
		if err := kerr.ErrorForCode(topic.ErrorCode); err == nil {
			found[*topic.Topic] = changelog.Topic{ID: hex.EncodeToString(topic.TopicID[:]), Partitions: len(topic.Partitions)}
		} else if !errors.Is(err, kerr.UnknownTopicOrPartition) {
			return nil, fmt.Errorf("look at the topic %s: %w", *topic.Topic, classified(err))
		}
	}
	return found, nil
}

// Topics implements changelog.Transport.
func (c *Cluster) Topics(ctx context.Context, names []string) (map[string]changelog.Topic, error) {
	found, err := c.existing(ctx, names...)
	if err != nil {
		return nil, err
	}
	starts, err := c.offsets(ctx, found, atStart)
	if err != nil {
		return nil, err
	}
	ends, err := c.offsets(ctx, found, atEnd)
	for name, topic := range found {
		topic.HasRecords = ends[name] > starts[name]
		found[name] = topic
	}
	return found, err
}

// A bound is one end of a partition.
type bound struct {
	timestamp int64
	committed int8
}

var atStart, atEnd, atLastCommit = bound{-2, 0}, bound{-1, 0}, bound{-1, 1}

// offsets sums a bound over the partitions of each topic.
func (c *Cluster) offsets(ctx context.Context, topics map[string]changelog.Topic, at bound) (sums map[string]int64, err error) {
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel = at.committed
	for name, described := range topics {
		topic := kmsg.ListOffsetsRequestTopic{Topic: name}
		for i := range described.Partitions {
			p := kmsg.NewListOffsetsRequestTopicPartition()
			p.Partition, p.Timestamp = int32(i), at.timestamp
			topic.Partitions = append(topic.Partitions, p)
		}
		request.Topics = append(request.Topics, topic)
	}
	err = patiently(ctx, func() error {
		if sums = map[string]int64{}; len(topics) == 0 {
			return nil
		}
		response, err := request.RequestWith(ctx, c.client)
		if err != nil {
			return classified(err)
		}
		for _, topic := range response.Topics {
			for _, p := range topic.Partitions {
				if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
					return fmt.Errorf("look at the topic %s: %w", topic.Topic, classified(err))
				}
				sums[topic.Topic] += p.Offset
			}
		}
		return nil
	})
	return sums, err
}

// patiently repeats a request for some seconds, as brokers take a moment to learn of a new topic or leader.
func patiently(ctx context.Context, request func() error) error {
	for pause := 5 * time.Millisecond; ; pause *= 2 {
		err := request()
		if !change.IsTransient(err) || pause > 5*time.Second {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pause):
		}
	}
}

// Create implements changelog.Transport.
func (c *Cluster) Create(ctx context.Context, name string, partitions int) (changelog.Topic, error) {
	if err := c.create(ctx, name, cmp.Or(partitions, c.config.Partitions), nil); err != nil {
		return changelog.Topic{}, err
	}
	topics, err := c.Topics(ctx, []string{name})
	if count := topics[name].Partitions; err == nil && partitions == 0 && c.config.Partition >= count {
		err = fmt.Errorf("sink.partition is %d, and the topic %s has %d, counted from 0; lower it, or add partitions", c.config.Partition, name, count)
	}
	return topics[name], err
}

// create returns once a topic exists. It asks first, since a user may write topics that only others may create.
func (c *Cluster) create(ctx context.Context, name string, partitions int, settings map[string]*string) error {
	if err := checkName(name); err != nil {
		return err
	}
	if found, err := c.existing(ctx, name); err != nil || found[name].Partitions > 0 {
		return err
	}
	created, err := c.admin.CreateTopic(ctx, int32(cmp.Or(partitions, -1)), int16(cmp.Or(c.config.Replicas, -1)), settings, name)
	if err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
		return cannotCreate(created, name, err)
	}
	return patiently(ctx, func() error {
		found, err := c.existing(ctx, name)
		if err == nil && found[name].Partitions == 0 {
			return change.Transient(fmt.Errorf("the topic %s was created, but doesn't show", name))
		} else if err == nil {
			_, err = c.limitOf(ctx, name)
		}
		return err
	})
}

func cannotCreate(response kadm.CreateTopicResponse, name string, err error) error {
	return fmt.Errorf("create the topic %s: %w (%s); create it yourself, or correct the sink.topic options", name, classified(err), response.ErrMessage)
}

func checkName(topic string) error {
	if len(topic) > maxTopicName || strings.Trim(topic, ".") == "" {
		return fmt.Errorf("%q can't name a topic, which has 1 to %d characters; choose another in sink.topic", topic, maxTopicName)
	}
	return nil
}
