// Package changelog is the sink for transports that only append: it turns rows and
// steps into events, and keeps track of each table's stream of them.
//
// Invariant: whoever replays a stream, and empties the table at each truncation,
// holds the copy. On an atomic transport no event is repeated.
package changelog

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
	"github.com/tailrace-cdc/tailrace/internal/sink/events"
)

// Config describes a changelog.
type Config struct {
	// Format spells events as Events says.
	Format events.Format
	Events events.Options
	// Topic names a table's topic, or gives "" for Debezium's name.
	Topic func(change.TableName) string
	// Routing changes whenever the transport would put a key in another partition.
	Routing string
	// ExactlyOnce has a table start anew where its earlier events would no longer read as its later ones.
	ExactlyOnce bool
	// Append and Replace allow a topic with someone else's records. Replace truncates those.
	Append, Replace bool
	// Source is the pipeline's name for it, if the job has others that write to the topics of merged tables too.
	Source string
	// Registry is set for Avro.
	Registry Registry
	Adjust   change.AdjustFunc
}

// A Sink implements each part of a change.Sink.
type Sink struct {
	Transport
	sink.PlainRules
	config Config
	format events.Format

	// mutex keeps the timer of an open transaction from the sink's user.
	mutex sync.Mutex
	// life ends at Close.
	life   context.Context
	cancel context.CancelFunc
	// streams is by entry name, and unsaved holds the names that the next commit stores.
	streams  map[string]*Stream
	unsaved  map[string]bool
	encoders map[string]*encoder
	// pieces are kept from one lookahead to the next.
	pieces []*piece
	chronicle
	transaction
}

// New returns a sink that takes over the transport.
func New(transport Transport, config Config) *change.Sink {
	s := &Sink{Transport: transport, config: config, format: config.Format, unsaved: map[string]bool{}, encoders: map[string]*encoder{}}
	s.life, s.cancel = context.WithCancel(context.Background())
	s.own = map[string]*Stream{}
	if chronicler, is := s.format.(events.Chronicler); is && config.Events.IsDebezium() {
		s.Chronicler = chronicler
		s.current = s.Transaction()
	}
	parts := &change.Sink{Identity: s.Identity(), RowWriter: s, SinkTables: s, StateStore: s, Rules: s, Close: s.Close,
		Capabilities: change.Capabilities{Changelog: true, Atomic: s.Guarantees().Atomic, NeedsBefores: config.Events.NeedsBefores(), CommitEvery: config.Events.HeartbeatEvery}}
	if _, can := transport.(Consumer); can && config.Events.IsDebezium() {
		parts.Replay = s.replay
	}
	parts.Vault, _ = transport.(change.Vault)
	if single, is := transport.(Relabeler); is {
		parts.Relabel = single.Relabel
	}
	parts.Bequeath = s.bequeath
	return parts
}

// bequeath is change.Capabilities.Bequeath. Every shard learns of a dropped table's stream, since that shows its topic to be the job's.
func (s *Sink) bequeath(old, fresh change.Entries, taken map[change.CopyID]bool, moves bool) {
	for name, entry := range old {
		stream, damage := decodeStream(entry)
		if !strings.HasPrefix(name, streamPrefix) || damage != nil || !taken[stream.CopyID] && fresh[name] != nil {
			continue
		}
		if !taken[stream.CopyID] {
			stream.CopyID = change.CopyID{}
		}
		stream.Moved = stream.Moved || moves && !s.config.Events.Keyed
		fresh[name], _ = stream.encode() // it has just been decoded
	}
}

func (s *Sink) topicOf(name change.TableName) string {
	if !s.config.Events.Keyed {
		return ""
	}
	return cmp.Or(events.LegalTopic(s.config.Topic(name)), s.config.Events.Routed(s.config.Events.StreamName(name)))
}

// spelling is stored, so it must stay the same from release to release.
func (s *Sink) spelling(name change.TableName) string {
	o := &s.config.Events
	text := fmt.Sprintf("%s %s %t %q %s %s", o.Format, o.Decimals, o.PreciseUnsigned, o.KeyFields, change.ZoneOf(o.Zone).Name, s.config.Routing)
	if o.Keyed && (o.KeySchemas || o.IsAvro()) {
		text += " " + o.Server
	}
	return text + o.Spelling(name)
}

// Target implements change.Rules.
func (s *Sink) Target(source change.TableName) change.TableName { return source }

// Fold implements change.Rules. Tables may share a topic on purpose, but not by the accident of their spelling.
func (s *Sink) Fold(name change.TableName) change.TableName {
	if s.topicOf(change.TableName{Table: "a"}) == s.topicOf(change.TableName{Table: "b"}) {
		return name
	}
	return change.TableName{Database: events.LegalTopic(name.Database), Table: events.LegalTopic(name.Table), Member: name.Member}
}

// Inspect implements change.SinkTables. A topic with records is dealt with when a stream starts in it.
func (s *Sink) Inspect(context.Context, change.TableName, *change.Layout) (change.ExistingTable, error) {
	return change.ExistingTable{}, nil
}

// CanAlter implements change.Rules.
func (s *Sink) CanAlter(before, after *change.Layout) bool {
	keys, values := s.format.Continues(before, after)
	return keys && (values || !s.config.ExactlyOnce || !s.Guarantees().Atomic)
}

// LossyKey implements change.Rules.
func (s *Sink) LossyKey(layout *change.Layout, b *change.Batch) int {
	return s.format.LossyKey(layout, b)
}

// HighestVersion implements change.RowWriter.
func (s *Sink) HighestVersion(_ context.Context, c *change.Copy) (uint64, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if stream := s.streams[entryOf(c.Name)]; stream != nil && stream.CopyID == c.ID {
		return stream.Ahead, nil
	}
	return 0, nil
}

// streamPrefix starts the names of the sink's own entries in the checkpoint.
const streamPrefix = "stream/"

func entryOf(name change.TableName) string {
	if name.Member != "" {
		return fmt.Sprintf("%s %q", entryOf(name.Whole()), name.Member)
	}
	return fmt.Sprintf("%s%q.%q", streamPrefix, name.Database, name.Table)
}

// Load implements change.StateStore.
func (s *Sink) Load(ctx context.Context) (change.Entries, error) {
	return s.takeStreams(s.Transport.Load(ctx))
}

// Claim implements change.StateStore.
func (s *Sink) Claim(ctx context.Context) (change.Entries, error) {
	return s.takeStreams(s.Transport.Claim(ctx))
}

// Erase implements change.StateStore.
func (s *Sink) Erase(ctx context.Context) error {
	entries, err := sink.Erasure(ctx, s.Transport)
	if err != nil {
		return err
	}
	return s.commit(ctx, entries)
}

func (s *Sink) takeStreams(entries change.Entries, err error) (change.Entries, error) {
	s.streams = map[string]*Stream{}
	for name, entry := range entries {
		if !strings.HasPrefix(name, streamPrefix) {
			continue
		}
		delete(entries, name)
		var damage error
		if s.streams[name], damage = decodeStream(entry); damage != nil {
			return nil, fmt.Errorf("the checkpoint is corrupt (entry %s), and is left as it is; restore it, or start anew under another --name", name)
		}
	}
	return entries, err
}

// Stamps implements change.SinkTables. A stream is lost with its topic, and when the job names another or spells its records otherwise.
func (s *Sink) Stamps(ctx context.Context, _ []string) (map[change.TableName]change.CopyID, error) {
	var names []string
	for _, stream := range s.streams {
		names = append(names, stream.Topic)
	}
	topics, err := s.Topics(ctx, names)
	stamps := map[change.TableName]change.CopyID{}
	for _, stream := range s.streams {
		if !stream.CopyID.IsZero() && stream.isIn(topics) && stream.Topic == s.topicOf(stream.Name) && stream.Spelling == s.spelling(stream.Name) {
			stamps[s.Fold(stream.Name)] = stream.CopyID
		}
	}
	return stamps, err
}

// OtherJobs implements change.StateStore. Jobs may append to one topic on purpose, so it answers only for a job that would truncate what is there.
func (s *Sink) OtherJobs(ctx context.Context, table change.TableName, entry string) (jobs []change.OtherJob, err error) {
	if !s.config.Replace {
		return nil, nil
	}
	checkpoints, err := s.Checkpoints(ctx)
	for job, entries := range checkpoints {
		if stream, damage := decodeStream(entries[entryOf(table)]); damage == nil && !stream.CopyID.IsZero() && stream.Topic == s.topicOf(table) {
			jobs = append(jobs, change.OtherJob{Name: job, Entry: entries[entry]})
		}
	}
	return jobs, err
}

// Check implements change.SinkTables.
func (s *Sink) Check(ctx context.Context, copies []*change.Copy) ([]change.Finding, error) {
	var names []string
	var findings []change.Finding
	for _, c := range copies {
		names = append(names, s.topicOf(c.Name))
		if _, err := s.format.Table(c); err != nil {
			findings = append(findings, change.Finding{Fatal: true, Text: fmt.Sprintf("table %s: %v", c.Name, err)})
		}
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if s.config.Registry != nil {
		if err := s.config.Registry.Check(ctx); err != nil {
			return findings, err
		}
	}
	announcements, heartbeats, transactions := s.ownTopics()
	own := slices.DeleteFunc([]string{announcements, heartbeats, transactions}, func(name string) bool { return name == "" || slices.Contains(names, name) })
	more, err := s.Transport.Check(ctx, slices.Concat(names, own))
	if findings = append(findings, more...); err != nil || slices.ContainsFunc(more, func(f change.Finding) bool { return f.Fatal }) {
		return findings, err
	}
	topics, err := s.Topics(ctx, names)
	for _, name := range slices.Sorted(maps.Keys(topics)) {
		isMerged := slices.ContainsFunc(copies, func(c *change.Copy) bool { return c.Name.Member != "" && s.topicOf(c.Name) == name })
		if refusal := s.checkOwnership(name, topics[name], isMerged); refusal != nil {
			findings = append(findings, change.Finding{Fatal: true, Text: refusal.Error()})
		}
	}
	for _, c := range copies {
		if stream := s.streams[entryOf(c.Name)]; stream != nil && topics[stream.Topic].Partitions > stream.Partitions {
			findings = append(findings, change.Finding{Text: fmt.Sprintf("the topic %s has gained partitions, which stay unused "+
				"so that each key's changes keep their order; run tailrace resync %s to use them", stream.Topic, c.Name)})
		}
	}
	return findings, err
}

// Close ends the sink's use, and closes its transport.
func (s *Sink) Close() {
	s.cancel()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.endTransaction()
	if s.Transport.Close(); s.config.Registry != nil {
		s.config.Registry.Close()
	}
}
