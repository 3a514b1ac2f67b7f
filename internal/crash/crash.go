// Package crash names each gap between two durable steps, so that tests can
// kill the process there.
//
// Only a binary built with the "crashpoints" tag acts on them. In any other
// build At is empty and Disabled is false.
package crash

// A Point is a place where a test may kill the process.
type Point string

// The crash points, in the order in which a new job meets them.
const (
	Claimed             Point = "claimed"              // the writer epoch is taken; no checkpoint is written yet
	IntentRecorded      Point = "intent-recorded"      // steps are in the checkpoint; none is applied
	StepHalfApplied     Point = "step-half-applied"    // between two statements of one step
	StepApplied         Point = "step-applied"         // a step is done; the checkpoint still lists it
	Admitted            Point = "admitted"             // a table's admission is durable; nothing is read
	ChunkWritten        Point = "chunk-written"        // a chunk is in the sink; its range is not recorded
	ChunkCommitted      Point = "chunk-committed"      // a range is recorded; the backfill goes on
	LastChunkWritten    Point = "last-chunk-written"   // a backfill is whole in the sink; that is not recorded
	WentLive            Point = "went-live"            // the end of a backfill is recorded
	RowsWritten         Point = "rows-written"         // rows are in the sink; the checkpoint is not
	ShareCommitted      Point = "share-committed"      // one of several sessions has committed its rows; the others may not have
	LinesCommitted      Point = "lines-committed"      // lines and their checkpoint are durable; their file lacks them
	CheckpointCommitted Point = "checkpoint-committed" // rows and their checkpoint are durable
	RepairWritten       Point = "repair-written"       // rows that a cascade changed are in the sink; the repair is still pending
	RequestCommitted    Point = "request-committed"    // a resync has taken effect; its request is still there
	HandoverStep        Point = "handover-step"        // between any two durable steps of a change to the number of shards
	RenameStep          Point = "rename-step"          // the same in tailrace rename
)

// Points lists every crash point that a running job meets.
var Points = []Point{Claimed, IntentRecorded, StepHalfApplied, StepApplied, Admitted, ChunkWritten,
	ChunkCommitted, LastChunkWritten, WentLive, RowsWritten, ShareCommitted, LinesCommitted, CheckpointCommitted, RepairWritten, RequestCommitted}

// A Safeguard is a mechanism that a test may remove, to show that it is needed.
type Safeguard string

// The safeguards. The simulation must fail without any one of them.
const (
	Fence            Safeguard = "fence"             // a read waits until logged transactions are visible
	WindowKeys       Safeguard = "window-keys"       // a window notes the keys that the stream changes
	HighWatermark    Safeguard = "high-watermark"    // what was read waits until the stream has caught up with it
	WindowOverflow   Safeguard = "window-overflow"   // a read is repeated if its window has overflowed
	JudgeFirst       Safeguard = "judge-first"       // a changelog's changes are judged before the next chunk goes out
	SeenChanges      Safeguard = "seen-changes"      // a whole read drops the changes that its snapshot holds already
	CommitBeforeDDL  Safeguard = "commit-before-ddl" // steps are committed before they are applied
	TruncateFloor    Safeguard = "truncate-floor"    // TRUNCATE raises the floor above every earlier row
	FailoverJump     Safeguard = "failover-jump"     // the sequence jumps when the source server changes
	FailoverFloor    Safeguard = "failover-floor"    // and the floors then rise, which turns a dead writer's rows away
	TentativeTable   Safeguard = "tentative-table"   // a table that was created ahead of its transaction's end is described again after a crash
	RecountWindow    Safeguard = "recount-window"    // a value is counted only in a snapshot between whose watermarks it stands still
	RecountChanges   Safeguard = "recount-changes"   // and its changes since the first snapshot are taken off that count
	CascadeChain     Safeguard = "cascade-chain"     // a row that a repair finds gone is a deleted parent in turn
	CascadeReinsert  Safeguard = "cascade-reinsert"  // so is a key that is inserted while a repair is pending above it
	CascadeCarry     Safeguard = "cascade-carry"     // a key's old and new values are carried down the chain
	CascadeCommit    Safeguard = "cascade-commit"    // what a repair derives is committed before its rows are written
	CascadeFloor     Safeguard = "cascade-floor"     // a table's floor rises before a writer's first lookup in it
	CascadeGap       Safeguard = "cascade-gap"       // the tables below an incomplete copy are compared whole
	CascadeStatement Safeguard = "cascade-statement" // so are those at and below a table that DDL changes before its repair
	CascadeRecheck   Safeguard = "cascade-recheck"   // a keyless row that changes while it is compared is compared again
)

// Safeguards lists every safeguard.
var Safeguards = []Safeguard{Fence, WindowKeys, HighWatermark, WindowOverflow, JudgeFirst, SeenChanges, CommitBeforeDDL, TruncateFloor, FailoverJump, FailoverFloor, TentativeTable,
	RecountWindow, RecountChanges, CascadeChain, CascadeReinsert, CascadeCarry, CascadeCommit, CascadeFloor, CascadeGap, CascadeStatement, CascadeRecheck}
