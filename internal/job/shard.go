package job

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/job/tree"
)

// A Shard is one process's share of a job's tables. The zero Shard has them all.
type Shard struct{ Index, Count int }

const (
	keyShard  = "shard"
	maxShards = 256
	// shardSuffix follows the job's name in that of a shard's checkpoint. It leaves the count out, so that a changed one is noticed.
	shardSuffix = ".shard-%d"
)

// HandoverShard has no tables. Its checkpoint is the plan of a change to the number of shards.
var HandoverShard = Shard{Index: -1, Count: 1}

// ShardsOf returns those of a job that has so many, or for 0 is one process.
func ShardsOf(count int) []Shard {
	shards := make([]Shard, max(count, 1))
	for i := range count {
		shards[i] = Shard{i, count}
	}
	return shards
}

func (s Shard) String() string { return fmt.Sprintf("%d/%d", s.Index, s.Count) }

func parseShard(text string) (Shard, error) {
	index, count, _ := strings.Cut(text, "/")
	n, badCount := parseInt(count, 1, maxShards)
	i, badIndex := parseInt(index, 0, n-1)
	switch {
	case badCount != nil || badIndex != nil:
		return Shard{}, fmt.Errorf("%s is no shard; write I/N, with N from 1 to %d and I from 0 to N-1", tree.Shown(text), maxShards)
	case n == 1:
		return Shard{}, nil
	default:
		return Shard{i, n}, nil
	}
}

// Owns reports whether a table is the shard's. Checkpoints rely on the answer, so it must never change.
func (s Shard) Owns(name change.TableName) bool {
	if s.Count == 0 {
		return true
	}
	sum := sha256.Sum256([]byte(strings.ToLower(name.Database + "\x00" + name.Table)))
	return binary.BigEndian.Uint64(sum[:])%uint64(s.Count) == uint64(s.Index)
}

// ProcessName is the job's name, or for a shard one of its own.
func (j *Job) ProcessName() string { return j.withShard(j.Name) }

// CheckpointName is ProcessName with that of a named source. It has the sink's only if it must, as it is stored there.
func (j *Job) CheckpointName() string {
	name := joined(".", j.Name, j.Pipeline.Source)
	if j.sharesSink {
		name += ".to-" + j.Pipeline.Sink
	}
	return j.withShard(name)
}

func (j *Job) withShard(name string) string {
	if j.Shard.Count == 0 {
		return name
	} else if j.Shard == HandoverShard {
		return name + ".handover"
	}
	return name + fmt.Sprintf(shardSuffix, j.Shard.Index)
}

// joined leaves out the parts that are empty.
func joined(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}

// ReplicaID is the ID of the shard's replication connection, or 0 for an automatic one.
func (j *Job) ReplicaID() uint32 {
	if j.Source.ServerID == 0 {
		return 0
	}
	return j.Source.ServerID + uint32(j.ordinal*max(1, j.Shard.Count)+j.Shard.Index)
}

// Directory is where a shard's files go.
func (j *Job) Directory() string {
	path := j.Sink.Endpoint.Path
	if j.Pipeline.Source != "" {
		path = filepath.Join(path, j.Pipeline.Source)
	}
	if j.Shard.Count == 0 {
		return path
	} else if j.Shard == HandoverShard {
		return filepath.Join(path, change.BookkeepingPrefix, "handover")
	}
	return filepath.Join(path, fmt.Sprint("shard-", j.Shard.Index))
}

// AsShard returns the same job as another shard, or as a whole.
func (j *Job) AsShard(s Shard) *Job {
	other := *j
	other.Shard = s
	return &other
}

// FirstKnownAs returns the job with the names that it and its sink had at their first start. Its slot and its topics keep those.
// An empty name of the job means that it has never been renamed.
func (j *Job) FirstKnownAs(job, sink string) *Job {
	first := *j
	first.firstJob, first.FirstName = job, sink
	if e := &first.Sink.Events; j.prefixIsName && job != "" {
		if prefix, is := strings.CutSuffix(e.HeartbeatTopic, "."+e.Server); is {
			e.HeartbeatTopic = prefix + "." + job
		}
		if name, is := strings.CutPrefix(e.TransactionTopic, e.Server+"."); is {
			e.TransactionTopic = job + "." + name
		}
		e.Server = job
	}
	return &first
}

// FirstJob is what FirstKnownAs was given.
func (j *Job) FirstJob() string { return j.firstJob }

// AligningAt returns the job that runs up to a position for a handover.
func (j *Job) AligningAt(position string) *Job {
	aligning := *j
	aligning.AlignAt, aligning.Source.Stop = position, Stop{Mode: StopSpecific}
	return &aligning
}

// Probing returns the job as a command runs it beside its process, which the job's own replica id would cut off.
func (j *Job) Probing() *Job {
	probing := *j
	probing.Source.ServerID = 0
	return &probing
}

// CanShard reports whether several processes can share the sink.
func (s Sink) CanShard() bool { return !isPipe(s.Endpoint.Scheme) }

func (d *draft) checkShard() {
	switch j := &d.job; {
	case j.Shard.Count == 0:
	case !j.Sink.CanShard():
		d.errs.Addf(d.at(keyShard), "shards can't share %s; remove --shard, or write to file:DIR", j.Sink.Endpoint)
	case len(j.CheckpointName()) > maxNameBytes:
		d.errs.Addf(d.at(keyShard), "the job's name leaves no room for the shard's; shorten it")
	case int64(j.Source.ServerID)+int64(j.Shard.Count)-1 > math.MaxUint32:
		d.errs.Addf(d.at(keyShard), "each shard adds its number to source.server-id, which is too high for that; lower it")
	}
}

// maxNameBytes is what every sink has room for.
const maxNameBytes = 4 * maxNameLength
