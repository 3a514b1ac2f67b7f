// Package cascade holds what a job knows of the foreign keys that change rows without logging
// them, and the repairs that such changes have left pending. It does no I/O.
//
// Invariant: it may hold too many keys and too many repairs, and never too few. A repair reads
// the source, which has the last word, so one that was not needed changes nothing.
package cascade

import (
	"maps"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A Node is a table with a foreign key that changes its rows, or one that such a key refers to.
type Node struct {
	Name change.TableName
	// Keys are the table's own. The log only adds to them; a survey of the source takes one away.
	Keys []change.ForeignKey
	// Schema is a parent's definition as of the stream's position, or nil if that is not known.
	Schema *change.Schema
	// Unsure means that it awaits a survey.
	Unsure bool

	// below holds the keys that refer to it.
	below []change.ForeignKey
}

// A Graph holds the foreign keys of a job's tables and of all their ancestors, as of the stream's position.
type Graph struct {
	selects func(change.TableName) bool
	nodes   map[change.TableName]*Node
	// unsure holds the nodes that await a survey, and unsaved those that the next checkpoint must store.
	unsure, unsaved map[change.TableName]bool
	outsiders       []change.TableName
	revision        uint64
}

// NewGraph returns a graph of the nodes that a job which selects these tables still needs.
func NewGraph(selects func(change.TableName) bool, stored []*Node) *Graph {
	g := &Graph{selects: selects, nodes: map[change.TableName]*Node{}, unsure: map[change.TableName]bool{}, unsaved: map[change.TableName]bool{}}
	for _, n := range stored {
		g.link(n.Name, n.Keys)
		node := g.edit(n.Name)
		node.Schema = n.Schema
		g.setUnsure(node, n.Unsure)
	}
	clear(g.unsaved)
	for _, n := range stored {
		g.prune(n.Name)
	}
	return g
}

// Node returns a table's node, or nil. The caller must not change it.
func (g *Graph) Node(name change.TableName) *Node { return g.nodes[name] }

// Len is the number of nodes.
func (g *Graph) Len() int { return len(g.nodes) }

// Revision rises with every change.
func (g *Graph) Revision() uint64 { return g.revision }

// Below returns the keys that refer to a table.
func (g *Graph) Below(name change.TableName) []change.ForeignKey {
	if n := g.nodes[name]; n != nil {
		return n.below
	}
	return nil
}

// Names returns those of all nodes, in order.
func (g *Graph) Names() []change.TableName { return sortedNames(g.nodes) }

// Unsure returns the tables that await a survey, in order.
func (g *Graph) Unsure() []change.TableName { return sortedNames(g.unsure) }

// TakeUnsaved returns the names whose nodes have changed or gone since the last call.
func (g *Graph) TakeUnsaved() []change.TableName {
	names := sortedNames(g.unsaved)
	if len(names) > 0 {
		g.unsaved = map[change.TableName]bool{}
	}
	return names
}

// TakeOutsiders returns the tables that have got a node since the last call, although the job doesn't select them.
func (g *Graph) TakeOutsiders() (names []change.TableName) {
	names, g.outsiders = g.outsiders, nil
	return names
}

func sortedNames[V any](set map[change.TableName]V) []change.TableName {
	if len(set) == 0 {
		return nil
	}
	return slices.SortedFunc(maps.Keys(set), change.TableName.Compare)
}

// Doubt has a table surveyed, if it has a node. Its definition is unknown until then.
func (g *Graph) Doubt(name change.TableName) {
	if g.nodes[name] != nil {
		n := g.edit(name)
		n.Schema = nil
		g.setUnsure(n, true)
	}
}

// Learn takes in what a survey has found of a table, and returns the keys that were not known. A parent
// that is new awaits a survey of its own. schema may be nil.
func (g *Graph) Learn(name change.TableName, keys []change.ForeignKey, schema *change.Schema) (unknown []change.ForeignKey) {
	if g.nodes[name] == nil && (len(keys) == 0 || !g.selects(name)) {
		return nil
	}
	n := g.edit(name)
	unknown = slices.DeleteFunc(slices.Clone(keys), func(key change.ForeignKey) bool { return hasKey(n.Keys, &key) })
	g.setKeys(name, keys, func(parent *Node) { g.setUnsure(parent, true) })
	if g.nodes[name] == n {
		if n.Schema = schema; len(n.below) == 0 {
			n.Schema = nil
		}
		g.setUnsure(n, false)
	}
	return unknown
}

// Review has a table surveyed again, if it has a node.
func (g *Graph) Review(name change.TableName) {
	if g.nodes[name] != nil {
		g.setUnsure(g.edit(name), true)
	}
}

func hasKey(keys []change.ForeignKey, key *change.ForeignKey) bool {
	return slices.ContainsFunc(keys, func(other change.ForeignKey) bool { return other.Equal(key) })
}

// edit returns a table's node, which it makes if need be, for a change.
func (g *Graph) edit(name change.TableName) *Node {
	if g.nodes[name] == nil {
		if g.nodes[name] = (&Node{Name: name}); !g.selects(name) {
			g.outsiders = append(g.outsiders, name)
		}
	}
	g.unsaved[name] = true
	g.revision++
	return g.nodes[name]
}

func (g *Graph) setUnsure(n *Node, unsure bool) {
	if n.Unsure = unsure; unsure {
		g.unsure[n.Name] = true
	} else {
		delete(g.unsure, n.Name)
	}
}

// setKeys replaces a table's keys, calls becameParent for each table that none referred to, and drops the nodes that are no longer needed.
func (g *Graph) setKeys(name change.TableName, keys []change.ForeignKey, becameParent func(*Node)) {
	for _, key := range keys {
		if len(g.Below(key.Parent)) == 0 {
			becameParent(g.edit(key.Parent))
		}
	}
	for _, key := range g.link(name, keys) {
		g.prune(key.Parent)
	}
	g.prune(name)
}

// link replaces a table's keys, and returns the old ones.
func (g *Graph) link(name change.TableName, keys []change.ForeignKey) (old []change.ForeignKey) {
	n := g.edit(name)
	old, n.Keys = n.Keys, keys
	for _, key := range old {
		parent := g.nodes[key.Parent]
		parent.below = slices.DeleteFunc(slices.Clone(parent.below), func(other change.ForeignKey) bool { return other.Child == name })
	}
	for _, key := range keys {
		if g.nodes[key.Parent] == nil {
			g.edit(key.Parent)
		}
		g.nodes[key.Parent].below = append(g.nodes[key.Parent].below, key)
	}
	return old
}

// prune drops a node that leads to none of the job's tables, and then those above it that don't.
func (g *Graph) prune(name change.TableName) {
	n := g.nodes[name]
	if n == nil || g.selects(name) && len(n.Keys) > 0 || slices.ContainsFunc(n.below, func(key change.ForeignKey) bool { return key.Child != name }) {
		return
	}
	old := g.link(name, nil)
	delete(g.nodes, name)
	delete(g.unsure, name)
	for _, key := range old {
		g.prune(key.Parent)
	}
}
