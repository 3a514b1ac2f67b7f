package handover

import (
	"errors"
	"maps"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/cascade"
	"github.com/tailrace-cdc/tailrace/internal/catalog"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/checkpoint"
	"github.com/tailrace-cdc/tailrace/internal/job"
	"github.com/tailrace-cdc/tailrace/internal/pipeline"
)

// An estate is all that the old shards have, as of one position.
type estate struct {
	shards   []oldShard
	position change.Bookmark
	// isWhole is false if a shard has never run, so that its tables are new to whichever gets them.
	isWhole bool
}

type oldShard struct {
	name    string
	entries change.Entries
	saved   *checkpoint.Checkpoint
	// adopt is that of its own slot, if it has one. It changes the definition of a table whose changes that slot may have missed.
	adopt change.AdoptFunc
}

func (e *estate) add(held *pipeline.Held) error {
	entries, err := held.Entries()
	if err != nil {
		return err
	}
	saved, err := checkpoint.Decode(entries)
	if err != nil {
		return err
	} else if len(saved.Ledger.Steps) > 0 {
		return errors.New("a shard was stopped in the middle of a change to its tables; run the job once more as it was, and then change the number")
	}
	adopt, err := prepareSlot(held, namesOf(saved))
	e.shards = append(e.shards, oldShard{held.Job.CheckpointName(), entries, saved, adopt})
	return err
}

func namesOf(saved *checkpoint.Checkpoint) (names []change.TableName) {
	for _, t := range saved.Tables {
		if t.Followed() {
			names = append(names, t.Name)
		}
	}
	return names
}

func (e *estate) bookmarks() (all []change.Bookmark) {
	for _, old := range e.shards {
		all = append(all, old.saved.Position)
	}
	return all
}

// sequenceGap lifts the new shards above each version that a step of an old one may have used.
const sequenceGap = 2 * change.MemberVersions

// shareOf returns the checkpoint of a new shard. Its copies keep their IDs, and so their stamps.
func (e *estate) shareOf(j *job.Job, p *pipeline.Pipeline, adopt change.AdoptFunc) (change.Entries, error) {
	c := &checkpoint.Checkpoint{Head: e.head(j, p)}
	entries, byName := change.Entries{}, map[change.TableName]bool{}
	// A shard that has lost a table to another may still know it as absent.
	present := map[change.TableName]bool{}
	for _, old := range e.shards {
		for _, t := range old.saved.Tables {
			present[t.Name] = present[t.Name] || t.State != catalog.Absent
		}
	}
	for _, old := range e.shards {
		held := map[change.CopyID]bool{}
		moved := map[*catalog.Table]*catalog.Table{}
		for _, t := range old.saved.Tables {
			if !j.Owns(j.Shard, t.Name) || byName[t.Name] || t.State == catalog.Absent && present[t.Name] {
				continue
			}
			byName[t.Name], moved[t] = true, inherit(c, t)
			if adopt != nil && t.Followed() && old.adopt(t.Schema).SourceData == t.Schema.SourceData {
				moved[t].Schema = adopt(t.Schema)
			}
			for _, copied := range []*change.Copy{t.Copy, t.Shadow} {
				if copied.Stamped() {
					held[copied.ID] = true
				}
			}
		}
		for _, r := range old.saved.Repairs {
			if heir := *r; moved[r.Table] != nil {
				heir.ID, heir.Table = uint64(len(c.Repairs)+1), moved[r.Table]
				c.Repairs = append(c.Repairs, &heir)
			}
		}
		merged, err := checkpoint.MergedEntriesOf(old.entries, held)
		if maps.Copy(entries, merged); err != nil {
			return nil, err
		}
		if p.Sink.Bequeath != nil {
			p.Sink.Bequeath(old.entries, entries, held, old.name != j.CheckpointName())
		}
	}
	c.Nodes = e.nodes()
	own, err := checkpoint.EncodeWhole(c)
	maps.Copy(entries, own)
	return entries, err
}

// inherit adds a table under an ID that is new, since the old shards have each numbered their own.
func inherit(c *checkpoint.Checkpoint, old *catalog.Table) *catalog.Table {
	t, ledger := *old, &c.Ledger
	ledger.LastID++
	t.ID = ledger.LastID

	c.Tables = append(c.Tables, &t)
	return &t
}

func (e *estate) head(j *job.Job, p *pipeline.Pipeline) checkpoint.Head {
	first := &e.shards[0].saved.Head
	h := checkpoint.Head{Position: e.position, Discovered: e.isWhole, Surveyed: true, Shards: j.Shard.Count, HandingTo: &j.Shard.Count,
		FirstJob: first.FirstJob, FirstName: first.FirstName,
		Ledger:    catalog.Ledger{Instance: p.NewInstance(j.Shard), Aliases: map[string][]string{}},
		Heartbeat: checkpoint.Heartbeat{Position: first.Heartbeat.Position, SavedAt: first.Heartbeat.SavedAt, CurrentAsOf: first.Heartbeat.CurrentAsOf, Stopped: true}}
	for _, old := range e.shards {
		saved := old.saved
		h.Sequence, h.Ledger.LastID = max(h.Sequence, saved.Sequence+sequenceGap), max(h.Ledger.LastID, saved.Ledger.LastID)
		h.Discovered, h.Surveyed, h.Unrepaired = h.Discovered && saved.Discovered, h.Surveyed && saved.Surveyed, union(h.Unrepaired, saved.Unrepaired)
		h.Ledger.Inherited = union(h.Ledger.Inherited, append([]change.Instance{saved.Ledger.Instance}, saved.Ledger.Inherited...))
		for _, r := range saved.Repairs {
			h.Unrepaired = union(h.Unrepaired, []change.TableName{r.Table.Name})
		}
		for name, aliases := range saved.Ledger.Aliases {
			h.Ledger.Aliases[name] = union(h.Ledger.Aliases[name], aliases)
		}
		for _, a := range saved.Ledger.Ancestries {
			if at := slices.IndexFunc(h.Ledger.Ancestries, func(other catalog.Ancestry) bool { return other.Table == a.Table }); at >= 0 {
				h.Ledger.Ancestries[at].Origins = union(h.Ledger.Ancestries[at].Origins, a.Origins)
			} else {
				h.Ledger.Ancestries = append(h.Ledger.Ancestries, a)
			}
		}
	}
	return h
}

// nodes returns every foreign key that any shard knows of. A shard drops those that it doesn't need when it starts.
func (e *estate) nodes() (nodes []*cascade.Node) {
	byName := map[change.TableName]*cascade.Node{}
	for _, old := range e.shards {
		for _, n := range old.saved.Nodes {
			known := byName[n.Name]
			if known == nil {
				known = &cascade.Node{Name: n.Name}
				byName[n.Name], nodes = known, append(nodes, known)
			}
			if known.Unsure = known.Unsure || n.Unsure; known.Schema == nil {
				known.Schema = n.Schema
			}
			for _, key := range n.Keys {
				if !slices.ContainsFunc(known.Keys, func(other change.ForeignKey) bool { return other.Equal(&key) }) {
					known.Keys = append(known.Keys, key)
				}
			}
		}
	}
	return nodes
}

func union[T comparable](some, others []T) []T {
	for _, item := range others {
		if !slices.Contains(some, item) {
			some = append(slices.Clip(some), item)
		}
	}
	return some
}
