package kafka

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

// A broker looks at a user's rights before it looks at a request, or at whether its topic exists. So a request that
// could never succeed shows whether the right is there, with no effect, and with no right to read ACLs.

// denied holds, by resource, the operations that the user lacks.
type denied map[string][]string

func (d denied) note(code int16, operation, topic string) {
	if code == kerr.TopicAuthorizationFailed.Code {
		d["the topic "+topic] = append(d["the topic "+topic], operation)
	}
}

func (d denied) problems() (problems []error) {
	for _, resource := range slices.Sorted(maps.Keys(d)) {
		problems = append(problems, fmt.Errorf("the user lacks %s on %s; allow that in the cluster's ACLs", strings.Join(d[resource], ", "), resource))
	}
	return problems
}

// probeRights finds what the user may not do to the job's topics, and to its transactional id.
func (c *Cluster) probeRights(ctx context.Context, topics, read []string) (denied, error) {
	const lastByName = 12 // later versions know a topic by its id, which a missing one lacks
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.Produce.Int16(), lastByName)
	versions.SetMaxKeyVersion(kmsg.Fetch.Int16(), lastByName)
	client, err := c.connect(kgo.MaxVersions(versions))
	if err != nil {
		return nil, err
	}
	defer client.Close()

	describe, configs, write, fetch := kmsg.NewPtrMetadataRequest(), kmsg.NewPtrDescribeConfigsRequest(), kmsg.NewPtrProduceRequest(), kmsg.NewPtrFetchRequest()
	const noPartition = 1 << 30
	for _, name := range topics {
		describe.Topics = append(describe.Topics, kmsg.MetadataRequestTopic{Topic: &name})
		configs.Resources = append(configs.Resources, kmsg.DescribeConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: name, ConfigNames: []string{"cleanup.policy"}})
		write.Topics = append(write.Topics, kmsg.ProduceRequestTopic{Topic: name, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: noPartition, Records: []byte{}}}})
	}
	for _, name := range read {
		partition := kmsg.NewFetchRequestTopicPartition()
		partition.Partition = noPartition
		fetch.Topics = append(fetch.Topics, kmsg.FetchRequestTopic{Topic: name, Partitions: []kmsg.FetchRequestTopicPartition{partition}})
	}
	end := kmsg.NewPtrEndTxnRequest()
	end.TransactionalID, end.ProducerID = c.transactionalID(), -1

	d := denied{}
	metadata, err := describe.RequestWith(ctx, client)
	if err != nil || len(metadata.Brokers) == 0 {
		return d, classified(err)
	}
	for _, topic := range metadata.Topics {
		d.note(topic.ErrorCode, "Describe", *topic.Topic)
	}
	for _, request := range []kmsg.Request{configs, write, fetch, end} {
		response, err := client.Broker(int(metadata.Brokers[0].NodeID)).Request(ctx, request)
		if err != nil {
			return nil, classified(err)
		}
		d.noteAll(response, end.TransactionalID)
	}
	return d, nil
}

func (d denied) noteAll(response kmsg.Response, transactionalID string) {
	switch r := response.(type) {
	case *kmsg.DescribeConfigsResponse:
		for _, resource := range r.Resources {
			d.note(resource.ErrorCode, "DescribeConfigs", resource.ResourceName)
		}
	case *kmsg.ProduceResponse:
		for _, topic := range r.Topics {
			for _, p := range topic.Partitions {
				d.note(p.ErrorCode, "Write", topic.Topic)
			}
		}
	case *kmsg.FetchResponse:
		for _, topic := range r.Topics {
			for _, p := range topic.Partitions {
				d.note(p.ErrorCode, "Read", topic.Topic)
			}
		}
	case *kmsg.EndTxnResponse:
		if r.ErrorCode == kerr.TransactionalIDAuthorizationFailed.Code {
			d["the transactional id "+transactionalID] = []string{"Write"}
		}
	}
}
