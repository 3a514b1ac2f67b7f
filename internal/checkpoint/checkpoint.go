// Package checkpoint is the stored form of a pipeline's lasting state.
//
// Invariant: what a release has stored opens in every later one. So each stored
// field is spelt out here, in a type that nothing else uses, and no change to a
// live struct can change the format.
package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/cascade"
	"github.com/tailrace-cdc/tailrace/internal/catalog"
	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A checkpoint is stored as a head, which every commit writes, and two entries
// per table, which a commit writes only if they have changed.
const (
	HeadEntry      = "head"
	tablePrefix    = "table/"
	progressPrefix = "progress/"
)

// A Head is the part of a checkpoint that belongs to no one table.
type Head struct {
	// Position is nil for a job that has never committed.
	Position change.Bookmark
	Sequence uint64
	Ledger   catalog.Ledger
	// Discovered means that the job's first tables have been taken in.
	Discovered bool
	// Surveyed means that the checkpoint has the tables' foreign keys. The first release didn't store them.
	Surveyed bool
	// Shards is how many the job has, or 0 if it is one process.
	Shards int
	// Definition tells the job from another of its name. The first release didn't store it.
	Definition string
	// FirstName is job.Job.FirstName.
	FirstName string
	// Job is the checkpoint's name, which a sink may respell. FirstJob and FormerJob are the job's first name and the one before
	// the present, if it has been renamed. RenamedTo marks the checkpoint of the old name while that is under way.
	Job, FirstJob, FormerJob, RenamedTo string
	// HandingTo is set, to the new number of shards, while the job's tables may be changing hands.
	HandingTo *int
	// Unrepaired holds the tables that had pending repairs then. Those below them may be another shard's now, and are compared whole.
	Unrepaired []change.TableName
	Heartbeat  Heartbeat
}

// A Heartbeat is what a writer tells of itself with each commit. It is for people and for other processes: no recovery depends on it.
type Heartbeat struct {
	// Position is the checkpoint's, as the source prints it.
	Position             string
	SavedAt, CurrentAsOf time.Time
	// BackfilledAt is when a backfill last got further.
	BackfilledAt time.Time
	// CommitEvery is the longest that the writer means to go without a commit.
	CommitEvery time.Duration
	// Risks are the source's reasons for which copies may be wrong.
	Risks []string
	// Waits says, by a table's ID, what holds its backfill up.
	Waits map[uint64]string
	// Stalls are all the waits that have lasted, and Rates the rows a second of each backfill, by its table's ID.
	Stalls []change.Wait
	Rates  map[uint64]int64
	// Backlogs says, by a table's ID, which repairs are pending.
	Backlogs map[uint64]Backlog
	// Stopped marks a process's last checkpoint.
	Stopped bool
}

// A Backlog counts a table's pending repairs, and tells when the oldest arose.
type Backlog struct {
	Count int
	Since time.Time
}

// MaxAge is how long a job that commits every few seconds may be silent before it counts as stuck.
const MaxAge = 30 * time.Second

// Overdue reports whether a writer that runs would have committed again by now.
func (h *Heartbeat) Overdue(now time.Time) bool {
	return now.Sub(h.SavedAt) > max(MaxAge, 3*h.CommitEvery)
}

// A Checkpoint is a pipeline's lasting state.
type Checkpoint struct {
	Head
	// Tables are in the order of their names.
	Tables []*catalog.Table
	Cascades
}

// ErrCorrupt marks the error of a checkpoint that can't be decoded.
var ErrCorrupt = errors.New("the checkpoint is corrupt")

// ErrNone says that a job has never committed to a sink.
var ErrNone = errors.New("the sink has no checkpoint of this job, or of one of its shards; check sink.url and the job's name, or start it with tailrace run")

// Load reads the checkpoint of a job that must have run.
func Load(ctx context.Context, store change.StateStore) (*Checkpoint, error) {
	entries, err := store.Load(ctx)
	if err != nil {
		return nil, err
	}
	if len(entries) == 0 {
		return nil, ErrNone
	}
	return Decode(entries)
}

// Lookup returns a table's entry, or nil. c may be nil.
func (c *Checkpoint) Lookup(name change.TableName) *catalog.Table {
	if c == nil {
		return nil
	}
	at, found := slices.BinarySearchFunc(c.Tables, name, func(t *catalog.Table, name change.TableName) int { return t.Name.Compare(name) })
	if !found {
		return nil
	}
	return c.Tables[at]
}

// Decode reads a stored checkpoint. For no entries it returns an empty one.
func Decode(entries change.Entries) (*Checkpoint, error) {
	c := &Checkpoint{}
	if len(entries) == 0 {
		return c, nil
	}
	var head storedHead
	if err := unseal(entries[HeadEntry], &head); err != nil {
		return nil, damaged(HeadEntry, err)
	}
	c.Head = head.decode()
	for name, entry := range entries {
		id, isTable := strings.CutPrefix(name, tablePrefix)
		if !isTable {
			continue
		}
		var table storedTable
		var progress storedProgress
		if err := unseal(entry, &table); err != nil {
			return nil, damaged(name, err)
		}
		if table.State.value == catalog.Backfilling {
			if err := unseal(entries[progressPrefix+id], &progress); err != nil {
				return nil, damaged(progressPrefix+id, err)
			}
		}
		t := table.decode(&progress)
		migrate(t, &head)
		c.Tables = append(c.Tables, t)
	}
	slices.SortFunc(c.Tables, func(a, b *catalog.Table) int { return a.Name.Compare(b.Name) })
	if len(c.Tables) != head.TableCount {
		return nil, damaged(HeadEntry, fmt.Errorf("it counts %d tables, and %d are there", head.TableCount, len(c.Tables)))
	}
	if err := c.decodeCascades(entries, &head); err != nil {
		return nil, err
	}
	return c, nil
}

// DecodeHead reads the HeadEntry alone.
func DecodeHead(entry []byte) (Head, error) {
	var head storedHead
	err := unseal(entry, &head)
	return head.decode(), err
}

// CountTables returns how many tables a HeadEntry counts, or 0 if it can't be read.
func CountTables(entry []byte) int {
	var head storedHead
	_ = unseal(entry, &head)
	return head.TableCount
}

// Amend returns a HeadEntry with an edit that concerns no other entry.
func Amend(entry []byte, edit func(*Head)) ([]byte, error) {
	var stored storedHead
	if err := unseal(entry, &stored); err != nil {
		return nil, damaged(HeadEntry, err)
	}
	head := stored.decode()
	edit(&head)
	amended := encodeHead(&head, stored.TableCount)
	amended.CascadeCount, amended.Warnings = stored.CascadeCount, stored.Warnings
	return seal(amended)
}

// EncodeWhole returns all of a checkpoint's entries.
func EncodeWhole(c *Checkpoint) (entries change.Entries, err error) {
	entries = change.Entries{}
	store := func(name string, stored any) {
		if err == nil {
			entries[name], err = seal(stored)
		}
	}
	for _, t := range c.Tables {
		if store(fmt.Sprint(tablePrefix, t.ID), encodeTable(t)); t.State == catalog.Backfilling {
			store(fmt.Sprint(progressPrefix, t.ID), encodeProgress(&t.Progress))
		}
	}
	head := encodeHead(&c.Head, len(c.Tables))
	if c.Surveyed {
		head.CascadeCount = new(len(c.Nodes) + len(c.Repairs))
		for _, n := range c.Nodes {
			store(nodeEntry(n.Name), encodeNode(n))
		}
		for _, r := range c.Repairs {
			store(fmt.Sprint(repairPrefix, r.ID), encodeRepair(r))
		}
	}
	store(HeadEntry, head)
	return entries, err
}

// A State is the part of a pipeline's lasting state that a commit stores only where it has changed.
type State struct {
	Tables  *catalog.Tables
	Graph   *cascade.Graph
	Repairs *cascade.Repairs
}

// Encode returns the entries that a commit must store: the head, and what has changed of the state
// since the last call. It returns those tables too, with the ones that are no longer entries.
func Encode(head *Head, state State) (entries change.Entries, changed []*catalog.Table, err error) {
	entries = change.Entries{}
	store := func(name string, stored any) {
		if entries[name] = nil; stored != nil && err == nil {
			entries[name], err = seal(stored)
		}
	}
	tables, stored := state.Tables, encodeHead(head, state.Tables.Len())
	if head.Surveyed {
		stored.CascadeCount = new(encodeCascades(state.Graph, state.Repairs, store))
	}
	store(HeadEntry, stored)
	unsaved, progressed := tables.TakeUnsaved()
	for _, t := range unsaved {
		if name := fmt.Sprint(tablePrefix, t.ID); tables.Holds(t) {
			store(name, encodeTable(t))
		} else {
			store(name, nil)
		}
	}
	for _, t := range progressed {
		if name := fmt.Sprint(progressPrefix, t.ID); t.State == catalog.Backfilling {
			store(name, encodeProgress(&t.Progress))
		} else {
			store(name, nil)
		}
	}
	return entries, append(unsaved, progressed...), err
}
