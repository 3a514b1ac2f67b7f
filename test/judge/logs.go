package judge

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Files is a directory of .jsonl files, read in the order of their names.
type Files struct{ Dir string }

// Lines returns the lines of all files, and refuses a torn one.
func (f Files) Lines() (lines [][]byte, _ error) {
	paths, err := filepath.Glob(filepath.Join(f.Dir, "*.jsonl"))
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		whole, ends := bytes.CutSuffix(text, []byte("\n"))
		if !ends {
			return nil, fmt.Errorf("%s ends in a torn line", path)
		}
		lines = append(lines, bytes.Split(whole, []byte("\n"))...)
	}
	return lines, err
}

// Lanes implements Log.
func (f Files) Lanes(context.Context) ([][]Event, error) {
	lines, err := f.Lines()
	lane := make([]Event, len(lines))
	for i := 0; i < len(lines) && err == nil; i++ {
		lane[i], err = ParseEvent(lines[i])
	}
	return [][]Event{lane}, err
}

// Kafka is the topics of one prefix, as a consumer of committed records sees them.
type Kafka struct {
	Addr, Prefix string
	// Merged names a merged table, which no schema change announces.
	Merged string
	// Login holds what the broker asks of a client, if anything.
	Login []kgo.Opt
}

// Records returns the records of each partition, by topic.
func (k Kafka) Records(ctx context.Context) (map[string][][]*kgo.Record, error) {
	client, err := kgo.NewClient(append(k.Login, kgo.SeedBrokers(k.Addr), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(),
		kgo.FetchMaxWait(20*time.Millisecond), kgo.MetadataMinAge(10*time.Millisecond))...)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	admin := kadm.NewClient(client)
	all, err := admin.ListTopics(ctx)
	topics, records := []string{}, map[string][][]*kgo.Record{}
	for name, topic := range all {
		if name == k.Prefix || strings.HasPrefix(name, k.Prefix+".") {
			topics, records[name] = append(topics, name), make([][]*kgo.Record, len(topic.Partitions))
		}
	}
	if err != nil || len(topics) == 0 {
		return nil, err
	}
	ends, err := admin.ListCommittedOffsets(ctx, topics...)
	if err = cmp.Or(err, ends.Error()); err != nil {
		return nil, err
	}
	unread := 0
	ends.Each(func(end kadm.ListedOffset) {
		if end.Offset > 0 {
			unread++
			client.AddConsumePartitions(map[string]map[int32]kgo.Offset{end.Topic: {end.Partition: kgo.NewOffset().AtStart()}})
		}
	})
	for unread > 0 {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return nil, err
		}
		for r := range fetches.RecordsAll() {
			end := ends[r.Topic][r.Partition].Offset
			if r.Offset == end-1 {
				unread--
			}
			if r.Offset < end && !r.Attrs.IsControl() {
				records[r.Topic][r.Partition] = append(records[r.Topic][r.Partition], r)
			}
		}
	}
	return records, nil
}

// Lanes implements Log. A record's header names the last schema change before it.
func (k Kafka) Lanes(ctx context.Context) (lanes [][]Event, _ error) {
	records, err := k.Records(ctx)
	if err != nil {
		return nil, err
	}
	type announcement struct {
		Event
		id int
	}
	announced := map[string][]announcement{}
	if k.Merged != "" {
		announced[k.Prefix+"."+k.Merged] = nil
	}
	for _, r := range slices.Concat(records[k.Prefix]...) {
		e, err := ParseEvent(r.Value)
		if err != nil {
			return nil, err
		}
		topic := k.Prefix + "." + notInTopic.ReplaceAllStringFunc(cmp.Or(e.Source.Schema, e.Source.DB)+"."+e.Source.Table, func(c string) string {
			return strings.Repeat("_", len(utf16.Encode([]rune(c))))
		})
		announced[topic] = append(announced[topic], announcement{e, schemaOf(r)})
	}
	for topic, all := range announced {
		for _, partition := range records[topic] {
			var lane []Event
			waiting := all
			announceUpTo := func(id int) {
				for ; len(waiting) > 0 && waiting[0].id <= id; waiting = waiting[1:] {
					lane = append(lane, waiting[0].Event)
				}
			}
			for i, r := range partition {
				if r.Value == nil {
					if i == 0 || lane[len(lane)-1].Op != "d" || !bytes.Equal(partition[i-1].Key, r.Key) {
						return nil, fmt.Errorf("the tombstone of %s in %s follows no delete", r.Key, topic)
					}
					continue
				}
				e, err := ParseEvent(r.Value)
				if err != nil {
					return nil, err
				}
				announceUpTo(schemaOf(r))
				lane = append(lane, e)
			}
			announceUpTo(math.MaxInt)
			lanes = append(lanes, lane)
		}
	}
	return lanes, nil
}

var notInTopic = regexp.MustCompile(`[^a-zA-Z0-9._-]`)

func schemaOf(r *kgo.Record) (id int) {
	for _, h := range r.Headers {
		if h.Key == "tailrace.schema" {
			id, _ = strconv.Atoi(string(h.Value)) // 0 puts it before its table's creation, which is refused
		}
	}
	return id
}
