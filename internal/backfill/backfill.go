// Package backfill reads a table's existing rows while its stream flows, and merges the two: chunk
// reads, whole-table reads and re-reads of keys, each a state machine. Only the engine's loop calls it.
//
// Invariant: a read is of the table as it is now, even when the stream is behind. So its result waits
// until the stream has reached the position taken after it, the high watermark. By then the stream has
// shown all that could have disturbed the read.
package backfill

import (
	"log/slog"

	"github.com/tailrace-cdc/tailrace/internal/catalog"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sched"
	"github.com/tailrace-cdc/tailrace/internal/transform"
)

// Config is what the reads of one pipeline share.
type Config struct {
	Reader change.Reader
	Log    change.Log
	// Stream and Sequence are the loop's. They are only read here, but for decoding the event in hand.
	Stream   change.Stream
	Sequence *change.Sequence
	Tables   *catalog.Tables
	// Buffer takes the rows that are ready for the sink.
	Buffer     *Buffer
	Transforms transform.Chain

	Parallelism, ChunkRows int
	Rate                   Rate
	SpillDir               string
	// LockKeyless allows a momentary lock on a table without a key that never stands still.
	LockKeyless bool
	// Withholds keeps back the changes that precede their rows' chunks, as a valid changelog must.
	Withholds bool
	Limits    Limits

	Runtime sched.Runtime
	Workers *sched.Workers
	Logger  *slog.Logger
}

// Limits bound the memory that reads take.
type Limits struct {
	// WindowBytes bounds the keys that one window notes, and the rows that it keeps.
	WindowBytes int
	// HeldBytes of the changes that a whole read holds back stay in memory, and the rest go to disk.
	HeldBytes int
	// All readers together hold at most ReaderBytes, and each at most ChunkBytes.
	ReaderBytes, ChunkBytes int
	// RepairBytes bounds the values of all pending repairs. Past it, tables are compared whole.
	RepairBytes int
}

// DefaultLimits are those of every job.
var DefaultLimits = Limits{WindowBytes: 4 << 20, HeldBytes: 1 << 20, ReaderBytes: 16 << 20, ChunkBytes: 4 << 20, RepairBytes: 8 << 20}

// maxChunk is the most that one reader takes at a time.
func (c *Config) maxChunk() change.ChunkLimit {
	return change.ChunkLimit{Rows: atMost(c.ChunkRows, c.Rate.Rows),
		Bytes: atMost(min(c.Limits.ChunkBytes, c.Limits.ReaderBytes/c.Parallelism), c.Rate.Bytes)}
}

// atMost applies a limit for which 0 means none.
func atMost(amount, limit int) int {
	if limit == 0 {
		return amount
	}
	return min(amount, limit)
}
