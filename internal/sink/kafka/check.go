package kafka

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// Check implements changelog.Transport. It has the broker try out each topic that is missing, just as it would be created.
func (c *Cluster) Check(ctx context.Context, topics []string) (findings []change.Finding, _ error) {
	refuse := func(errs ...error) {
		for _, err := range errs {
			findings = append(findings, change.Finding{Fatal: true, Text: err.Error()})
		}
	}
	for _, name := range topics {
		if err := checkName(name); err != nil {
			refuse(err)
		}
	}
	if findings != nil {
		return findings, nil
	}
	own := []string{c.checkpoint.topic, c.requests.topic}
	topics = slices.Concat(own, topics)
	lacking, err := c.probeRights(ctx, topics, own)
	if err != nil {
		return nil, err
	}
	// Only resync and verify --repair write requests, so a job runs without those rights.
	if resource := "the topic " + c.requests.topic; lacking[resource] != nil && !slices.Contains(lacking[resource], "Describe") {
		if found, err := c.existing(ctx, c.requests.topic); err == nil && (found[c.requests.topic].Partitions == 0 || slices.Equal(lacking[resource], []string{"Write"})) {
			findings = append(findings, change.Finding{Text: denied{resource: lacking[resource]}.problems()[0].Error() + ", or tailrace resync will fail"})
			delete(lacking, resource)
		}
	}
	isHidden := func(name string) bool { return slices.Contains(lacking["the topic "+name], "Describe") }
	found, err := c.existing(ctx, slices.DeleteFunc(slices.Clone(topics), isHidden)...)
	if err != nil {
		return nil, err
	}
	missing := slices.DeleteFunc(topics[len(own):], func(name string) bool { return found[name].Partitions > 0 })
	trials, err := c.tryCreating(ctx, c.config.Partitions, nil, missing...)
	if err == nil && found[c.checkpoint.topic].Partitions == 0 {
		_, trials[c.checkpoint.topic], err = c.tableSettings(ctx, c.checkpoint.topic)
	}
	for _, trial := range trials.Sorted() {
		if errors.Is(trial.Err, kerr.TopicAuthorizationFailed) {
			lacking.note(kerr.TopicAuthorizationFailed.Code, "Create", trial.Topic)
		} else if trial.Err != nil && !errors.Is(trial.Err, kerr.TopicAlreadyExists) {
			refuse(cannotCreate(trial, trial.Topic, trial.Err))
		}
	}
	refuse(lacking.problems()...)
	return findings, err
}

func (c *Cluster) tryCreating(ctx context.Context, partitions int, settings map[string]*string, names ...string) (kadm.CreateTopicResponses, error) {
	if len(names) == 0 {
		return kadm.CreateTopicResponses{}, nil
	}
	trials, err := c.admin.ValidateCreateTopics(ctx, int32(cmp.Or(partitions, -1)), int16(cmp.Or(c.config.Replicas, -1)), settings, names...)
	return trials, classified(err)
}

// tableSettings returns those for one of the job's own topics, with the broker's verdict. It needs only compaction. Each start reads
// the whole topic, so where that is allowed it also has the smallest segments that Confluent Cloud takes, which are compacted sooner.
func (c *Cluster) tableSettings(ctx context.Context, name string) (map[string]*string, kadm.CreateTopicResponse, error) {
	settings := map[string]*string{"cleanup.policy": new("compact"), "segment.bytes": new("52428800")}
	trials, err := c.tryCreating(ctx, 1, settings, name)
	if err == nil && trials[name].Err != nil {
		delete(settings, "segment.bytes")
		trials, err = c.tryCreating(ctx, 1, settings, name)
	}
	return settings, trials[name], err
}

// createTable returns once one of the job's own topics exists.
func (c *Cluster) createTable(ctx context.Context, t *table) error {
	if found, err := c.existing(ctx, t.topic); err != nil || found[t.topic].Partitions > 0 {
		return err
	}
	settings, _, err := c.tableSettings(ctx, t.topic)
	if err != nil {
		return err
	}
	return c.create(ctx, t.topic, 1, settings)
}
