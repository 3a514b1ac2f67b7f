// Package job turns a job file and flags into a checked description of a job.
//
// A file syntax only produces a tree of text values. One table of options gives
// that tree its meaning, and also drives --set and the reference page.
//
// Invariant: no error, warning or printed value holds a password.
package job

import (
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A Job says what to copy, and where. A job with several sources or sinks has one for each pipeline.
type Job struct {
	// Siblings are the job's other pipelines from the same source.
	Siblings []*Job
	// Name names the checkpoint.
	Name string
	// Named means that the name was given, and is not just the default.
	Named    bool
	Pipeline change.Pipeline
	// FirstName is the name that the pipeline's sink had at its first start, which its slot keeps. It is empty for one that had none.
	FirstName string
	// AlignAt, unless empty, is the position at which a run stops for a handover. Such a run starts no read of a table.
	AlignAt string
	// Strict refuses a job that has warnings about its own text.
	Strict bool
	// Shard is this process's share of the tables that Source selects.
	Shard  Shard
	Source Source
	// Transforms apply in order, between the source and the sink. Each has Origin and Applies set.
	Transforms []change.Transform
	Sink       Sink
	// Warnings are about settings that are allowed but probably unwanted.
	Warnings []string

	// secrets are the masks' keys, and the URLs' passwords as written and decoded, even where an option overrides them.
	secrets []Secret
	// firstJob is the job's name at its first start, if it has been renamed. prefixIsName means that topics are named after that.
	firstJob     string
	prefixIsName bool
	// ordinal counts the pipelines before this one that have its source, and sharesSink says that one of them writes to the same place.
	ordinal    int
	sharesSink bool
}

// A Source is the server to read, and how to read it.
type Source struct {
	Endpoint Endpoint
	Tables   *Selector
	// Keys are declared keys, which take the place of the tables' own.
	Keys map[change.TableName][]string
	// ServerID identifies the replication connection; 0 means automatic.
	ServerID uint32
	// Parallelism is how many chunks are read at once.
	Parallelism int
	// ChunkRows is the most rows in a chunk.
	ChunkRows      int
	ConnectTimeout time.Duration
	// LockWait is how long a read waits for a locked table. It is no option: a job tries again later, and a command may wait.
	LockWait time.Duration
	Start    Start
	Stop     Stop
	// Zone is server-time-zone, in which a TIMESTAMP is written to a column that has
	// no zone. It is nil if not given. A fixed zone is named like "+08:00".
	Zone *time.Location
	// NarrowBooleans makes TINYINT(1) a boolean in tables that the job creates.
	NarrowBooleans bool
	// RowsPerSecond and BytesPerSecond limit each reader on its own: each of the
	// Parallelism chunk readers, and the binlog's. 0 is no limit.
	RowsPerSecond, BytesPerSecond int
	ExactlyOnce                   bool
	// Cascades is FollowCascades, FlagCascades, or empty to follow those that take no new copy.
	Cascades string
	// LockKeyless allows a momentary read lock on a busy table that has no key.
	LockKeyless bool
	// TrustsLogFilters means that the server's filters of its log hide nothing that the job needs.
	TrustsLogFilters bool
	// SpillDir is where large transactions wait; "" is the system's temporary directory.
	SpillDir string
	// AdmitAtStart backfills, on a restart, matching tables that the checkpoint lacks.
	AdmitAtStart bool
	// FollowCreated follows a matching table from its CREATE.
	FollowCreated bool
	// BackfillAppeared backfills a table that starts to match with rows in it.
	BackfillAppeared bool
	// PollInterval is the time between looks for such tables.
	PollInterval time.Duration
	// ParkOnError sets a failing table aside instead of stopping the job.
	ParkOnError   bool
	SchemaChanges SchemaChanges

	// slot and publication are empty unless they are given.
	slot, publication string
}

// The values of source.cascades.
const (
	FollowCascades = "follow"
	FlagCascades   = "flag"
)
