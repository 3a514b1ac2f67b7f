package checkpoint

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/cascade"
	"github.com/tailrace-cdc/tailrace/internal/catalog"
	"github.com/tailrace-cdc/tailrace/internal/change"
)

// Each table that foreign keys relate has an entry, and so has each pending repair.
const (
	nodePrefix   = "related/"
	repairPrefix = "repair/"
)

// Cascades is what a checkpoint holds of foreign keys.
type Cascades struct {
	// Nodes are in the order of their names, and Repairs in that of their IDs.
	Nodes   []*cascade.Node
	Repairs []*cascade.Repair
}

// OwesRepairs reports whether a live table awaits one that arose up to a moment of the writer's.
func (c *Cascades) OwesRepairs(upTo time.Time) bool {
	return slices.ContainsFunc(c.Repairs, func(r *cascade.Repair) bool { return r.Table.State == catalog.Live && !r.Since.After(upTo) })
}

type storedNode struct {
	Name   storedName         `json:"name"`
	Keys   []storedForeignKey `json:"foreign_keys,omitempty"`
	Schema *storedSchema      `json:"schema,omitempty"`
	Unsure bool               `json:"unsure,omitempty"`
}

type storedForeignKey struct {
	Columns    []string                `json:"columns"`
	Parent     storedName              `json:"parent"`
	Referenced []string                `json:"referenced,omitempty"`
	OnDelete   storedReferentialAction `json:"on_delete"`
	OnUpdate   storedReferentialAction `json:"on_update"`
}

func encodeNode(n *cascade.Node) storedNode {
	keys := each(n.Keys, func(k change.ForeignKey) storedForeignKey {
		return storedForeignKey{k.Columns, encodeName(k.Parent), k.Referenced, storedReferentialAction{k.OnDelete}, storedReferentialAction{k.OnUpdate}}
	})
	return storedNode{encodeName(n.Name), keys, optional(n.Schema, encodeSchema), n.Unsure}
}

func (s *storedNode) decode() *cascade.Node {
	keys := each(s.Keys, func(k storedForeignKey) change.ForeignKey {
		return change.ForeignKey{Child: s.Name.decode(), Columns: k.Columns, Parent: k.Parent.decode(), Referenced: k.Referenced,
			OnDelete: k.OnDelete.value, OnUpdate: k.OnUpdate.value}
	})
	return &cascade.Node{Name: s.Name.decode(), Keys: keys, Schema: optional(s.Schema, storedSchema.decode), Unsure: s.Unsure}
}

type storedRepair struct {
	ID      uint64    `json:"id"`
	TableID uint64    `json:"table_id"`
	Columns []int     `json:"columns,omitempty"`
	Changed []int     `json:"changed,omitempty"`
	All     bool      `json:"all,omitempty"`
	Depth   int       `json:"depth,omitempty"`
	Carries int       `json:"carries,omitempty"`
	Since   time.Time `json:"since"`
	Packed  []byte    `json:"values,omitempty"`
	Count   int       `json:"count"`
}

func encodeRepair(r *cascade.Repair) storedRepair {
	return storedRepair{r.ID, r.Table.ID, r.Columns, r.Changed, r.All, r.Depth, r.Carries, r.Since.UTC(), r.Packed, r.Count}
}

func (s *storedRepair) decode(tables map[uint64]*catalog.Table) (*cascade.Repair, error) {
	r := &cascade.Repair{ID: s.ID, Table: tables[s.TableID], Since: s.Since, Packed: s.Packed, Count: s.Count,
		Group: cascade.Group{Columns: s.Columns, Changed: s.Changed, All: s.All, Depth: s.Depth, Carries: s.Carries}}
	if r.Table == nil {
		return nil, fmt.Errorf("it is for the table %d, which is not there", s.TableID)
	}
	_, err := r.Values()
	return r, err
}

// decodeCascades follows the tables. A head that doesn't count these entries is from a writer that didn't keep them up.
func (c *Checkpoint) decodeCascades(entries change.Entries, head *storedHead) error {
	if head.CascadeCount == nil {
		return nil
	}
	tables := map[uint64]*catalog.Table{}
	for _, t := range c.Tables {
		tables[t.ID] = t
	}
	for name, entry := range entries {
		var err error
		if strings.HasPrefix(name, nodePrefix) {
			var node storedNode
			err = unseal(entry, &node)
			c.Nodes = append(c.Nodes, node.decode())
		} else if strings.HasPrefix(name, repairPrefix) {
			var stored storedRepair
			var r *cascade.Repair
			if err = unseal(entry, &stored); err == nil {
				r, err = stored.decode(tables)
			}
			c.Repairs = append(c.Repairs, r)
		}
		if err != nil {
			return damaged(name, err)
		}
	}
	if found := len(c.Nodes) + len(c.Repairs); found != *head.CascadeCount {
		return damaged(HeadEntry, fmt.Errorf("it counts %d related tables and repairs, and %d are there", *head.CascadeCount, found))
	}
	slices.SortFunc(c.Nodes, func(a, b *cascade.Node) int { return a.Name.Compare(b.Name) })
	slices.SortFunc(c.Repairs, func(a, b *cascade.Repair) int { return cmp.Compare(a.ID, b.ID) })
	return nil
}

// encodeCascades stores what has changed since the last call, and returns how many entries there are in all.
func encodeCascades(graph *cascade.Graph, repairs *cascade.Repairs, store func(name string, stored any)) (count int) {
	for _, name := range graph.TakeUnsaved() {
		entry := nodeEntry(name)
		if n := graph.Node(name); n != nil {
			store(entry, encodeNode(n))
		} else {
			store(entry, nil)
		}
	}
	for id, r := range repairs.TakeUnsaved() {
		if entry := fmt.Sprint(repairPrefix, id); r != nil {
			store(entry, encodeRepair(r))
		} else {
			store(entry, nil)
		}
	}
	return graph.Len() + len(repairs.All())
}

func nodeEntry(name change.TableName) string {
	return fmt.Sprintf("%s%.16x", nodePrefix, sha256.Sum256([]byte(name.Database+"\x00"+name.Table)))
}
