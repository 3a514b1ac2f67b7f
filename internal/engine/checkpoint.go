package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/backfill"
	"github.com/tailrace-cdc/tailrace/internal/change"
)

// checkpointFormat rises when an older version could no longer read a checkpoint.
const checkpointFormat = 1

// A checkpoint is stored as a head, which every commit writes, and two entries
// per table, which a commit writes only if they have changed.
const (
	headEntry      = "head"
	tablePrefix    = "table/"
	progressPrefix = "progress/"
)

type head struct {
	// Position is the source's bookmark, which names the server too.
	Position json.RawMessage `json:"position"`
	Sequence uint64          `json:"sequence"`
	backfill.Ledger
	// TableCount counts the table entries, so that a missing one is noticed.
	TableCount int  `json:"tables"`
	Discovered bool `json:"discovered"`
	// Shards is how many the job has, or 0 if it is one process.
	Shards int `json:"shards,omitempty"`
	// Definition tells the job from another of its name. Format 1 may lack it.
	Definition string `json:"definition,omitempty"`
	// Warnings is only read. It is where the first release kept Table.Warning, by the table's ID.
	Warnings map[uint64]string `json:"warnings,omitempty"`
	vitals
}

// A Checkpoint is a job's lasting state.
type Checkpoint struct {
	head
	Tables []*backfill.Table
}

var errNoCheckpoint = errors.New("the sink has no checkpoint of this job, or of one of its shards; check sink.url and the job's name, or start it with tailrace run")

// LoadCheckpoint reads the checkpoint of a job that must have run.
func LoadCheckpoint(ctx context.Context, sink change.Sink) (*Checkpoint, error) {
	entries, err := sink.Load(ctx)
	if err != nil {
		return nil, err
	}
	if len(entries) == 0 {
		return nil, errNoCheckpoint
	}
	return decodeCheckpoint(entries)
}

// Lookup returns a table's entry, or nil. c may be nil.
func (c *Checkpoint) Lookup(name change.TableName) *backfill.Table {
	if c == nil {
		return nil
	}
	at, found := slices.BinarySearchFunc(c.Tables, name, func(t *backfill.Table, name change.TableName) int { return t.Name.Compare(name) })
	if !found {
		return nil
	}
	return c.Tables[at]
}

// An envelope is one stored entry.
type envelope struct {
	Format   int             `json:"format"`
	Checksum uint32          `json:"checksum"`
	Body     json.RawMessage `json:"body"`
}

func seal(value any) ([]byte, error) {
	body, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return json.Marshal(envelope{checkpointFormat, crc32.ChecksumIEEE(body), body})
}

var errNewerFormat = errors.New("the checkpoint was written by a newer version of tailrace, and is left as it is; upgrade this one")

func unseal(entry []byte, into any) error {
	var e envelope
	switch err := json.Unmarshal(entry, &e); {
	case e.Format > checkpointFormat:
		return fmt.Errorf("%w (its format is %d, and this version reads %d)", errNewerFormat, e.Format, checkpointFormat)
	case err != nil:
		return err
	case e.Format != checkpointFormat || crc32.ChecksumIEEE(e.Body) != e.Checksum:
		return errors.New("its checksum is wrong")
	default:
		return json.Unmarshal(e.Body, into)
	}
}

// decodeCheckpoint reads a stored checkpoint. For none, it returns that of a new job.
func decodeCheckpoint(entries change.Entries) (*Checkpoint, error) {
	c := &Checkpoint{}
	if len(entries) == 0 {
		c.Instance = strings.ToLower(rand.Text()[:10])
		return c, nil
	}
	if err := unseal(entries[headEntry], &c.head); err != nil {
		return nil, damaged(headEntry, err)
	}
	for name, entry := range entries {
		id, isTable := strings.CutPrefix(name, tablePrefix)
		if !isTable {
			continue
		}
		t := &backfill.Table{}
		if err := unseal(entry, t); err != nil {
			return nil, damaged(name, err)
		}
		if t.State == backfill.Backfilling {
			if err := unseal(entries[progressPrefix+id], &t.Progress); err != nil {
				return nil, damaged(progressPrefix+id, err)
			}
		}
		t.Warning = cmp.Or(t.Warning, c.Warnings[t.ID])
		markDeclaredTypes(t)
		c.Tables = append(c.Tables, t)
	}
	slices.SortFunc(c.Tables, func(a, b *backfill.Table) int { return a.Name.Compare(b.Name) })
	if len(c.Tables) != c.TableCount {
		return nil, damaged(headEntry, fmt.Errorf("it counts %d tables, and %d are there", c.TableCount, len(c.Tables)))
	}
	return c, nil
}

// markDeclaredTypes fills in UserType.Declared, which the first release didn't store.
func markDeclaredTypes(t *backfill.Table) {
	for _, c := range []*change.Copy{t.Copy, t.Shadow, {Layout: t.Layout}} {
		if c == nil || c.Layout == nil || t.Copy.Adopted() {
			continue
		}
		for _, f := range c.Layout.Fields {
			if f.UserType != nil {
				f.UserType.Declared = true
			}
		}
	}
}

func damaged(entry string, err error) error {
	if errors.Is(err, errNewerFormat) {
		return err
	}
	// The cause is not wrapped, as a cut-off entry must not pass for a cut connection.
	return fmt.Errorf("the checkpoint is corrupt (entry %s: %s), and is left as it is; restore the sink from a backup, "+
		"or start anew under another --name with sink.data_save_mode = DROP_DATA", entry, err.Error())
}

// encodeCheckpoint returns the entries that have changed, as of the last boundary.
func (a *attempt) encodeCheckpoint(v vitals) (entries change.Entries, err error) {
	h := head{Position: a.heldPosition, Sequence: a.registry.Sequence, Ledger: a.registry.Ledger, TableCount: a.registry.Len(),
		Discovered: a.discovered, Shards: a.job.Shard.Count, Definition: a.ownDefinition, vitals: v}
	if h.Position == nil {
		if h.Position, err = a.stream.Bookmark(); err != nil {
			return nil, err
		}
	}
	entries = change.Entries{}
	store := func(name string, wanted bool, value any) {
		if entries[name] = nil; wanted && err == nil {
			entries[name], err = seal(value)
		}
	}
	store(headEntry, true, h)
	tables, progress := a.registry.TakeUnsaved()
	for _, t := range tables {
		store(fmt.Sprint(tablePrefix, t.ID), a.registry.Holds(t), t)
	}
	for _, t := range progress {
		store(fmt.Sprint(progressPrefix, t.ID), t.State == backfill.Backfilling, t.Progress)
	}
	a.monitor.showTables(a.registry, append(tables, progress...), false)
	return entries, err
}
