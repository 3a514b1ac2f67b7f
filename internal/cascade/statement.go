package cascade

import (
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// Apply follows the changes of one statement, once the catalog has.
func (g *Graph) Apply(changes []change.SchemaChange, tables change.Schemas) {
	for i := range changes {
		c := &changes[i]
		if c.To.IsZero() {
			g.drop(c.From)
		} else {
			g.renameColumns(c.From, c.Renamed)
		}
	}
	arrivals := g.rename(changes)
	for i := range changes {
		if c := &changes[i]; !c.To.IsZero() {
			g.redefine(c, arrivals[c.To], tables)
		}
	}
}

// drop leaves the keys that refer to a table, as they go on to whichever takes its name.
func (g *Graph) drop(name change.TableName) {
	if g.nodes[name] != nil {
		g.edit(name).Schema = nil
		g.setKeys(name, nil, nil)
	}
}

func (g *Graph) renameColumns(name change.TableName, renamed []change.Mapping) {
	if len(renamed) == 0 || g.nodes[name] == nil {
		return
	}
	respell := func(columns []string) []string {
		columns = slices.Clone(columns)
		for i, column := range columns {
			if at := slices.IndexFunc(renamed, func(m change.Mapping) bool { return change.SameColumnName(m.From, column) }); at >= 0 {
				columns[i] = renamed[at].To
			}
		}
		return columns
	}
	for child := range g.family(name) {
		keys := slices.Clone(g.nodes[child].Keys)
		for i := range keys {
			if keys[i].Child == name {
				keys[i].Columns = respell(keys[i].Columns)
			}
			if keys[i].Parent == name {
				keys[i].Referenced = respell(keys[i].Referenced)
			}
		}
		g.link(child, keys)
	}
}

// family yields a table and its children, in order.
func (g *Graph) family(names ...change.TableName) func(func(change.TableName) bool) {
	members := map[change.TableName]bool{}
	for _, name := range names {
		members[name] = true
		for _, key := range g.Below(name) {
			members[key.Child] = true
		}
	}
	return slices.Values(sortedNames(members))
}

// rename moves nodes at once, with the keys that refer to them. It returns what each node was, by its new name.
func (g *Graph) rename(changes []change.SchemaChange) (arrivals map[change.TableName]*Node) {
	moves, arrivals := map[change.TableName]change.TableName{}, map[change.TableName]*Node{}
	for _, c := range changes {
		if n := g.nodes[c.From]; n != nil && !c.To.IsZero() {
			if arrivals[c.To] = new(*n); c.From != c.To {
				moves[c.From] = c.To
			}
		}
	}
	moved := func(name change.TableName) change.TableName {
		if to, found := moves[name]; found {
			return to
		}
		return name
	}
	rewritten := map[change.TableName][]change.ForeignKey{}
	for child := range g.family(sortedNames(moves)...) {
		keys := slices.Clone(g.link(child, nil))
		for i := range keys {
			keys[i].Child, keys[i].Parent = moved(keys[i].Child), moved(keys[i].Parent)
		}
		rewritten[moved(child)] = keys
	}
	for _, child := range sortedNames(rewritten) {
		g.link(child, rewritten[child])
		g.Review(child) // servers differ in when a key follows its parent
	}
	for _, from := range sortedNames(moves) {
		if g.nodes[from] != nil && arrivals[from] == nil {
			g.edit(from).Schema = nil
		}
		g.prune(from)
		g.prune(moves[from])
	}
	return arrivals
}

// redefine gives a table its new keys and definition. was is its node before the statement, if it had one.
func (g *Graph) redefine(c *change.SchemaChange, was *Node, tables change.Schemas) {
	if g.nodes[c.To] == nil && (len(c.ForeignKeys) == 0 || !g.selects(c.To)) {
		return
	}
	n := g.edit(c.To)
	keys := slices.Clone(n.Keys)
	for _, key := range c.ForeignKeys {
		if key.Child = c.To; !hasKey(keys, &key) {
			keys = append(keys, key)
		}
	}
	g.setKeys(c.To, keys, func(parent *Node) {
		var followed bool
		if parent.Schema, followed = tables.Schema(parent.Name); !followed || parent.Schema == nil {
			g.setUnsure(parent, true)
		}

	})
	if g.nodes[c.To] != n {
		return
	}
	if n.Schema = c.Schema; len(n.below) == 0 {
		n.Schema = nil
	}
	arrivesUnknown := was == nil && (!c.Like.IsZero() || !c.From.IsZero() && c.From != c.To)
	if c.Schema == nil || len(c.ForeignKeys) > 0 || c.DropsForeignKey || arrivesUnknown || was != nil && was.Unsure {
		g.setUnsure(n, true)
	}
}

// Schemas adds the parents' definitions to a catalog's, so that a source follows the statements on those too.
func (g *Graph) Schemas(tables change.Schemas) change.Schemas { return schemas{g, tables} }

type schemas struct {
	graph  *Graph
	tables change.Schemas
}

func (s schemas) Schema(name change.TableName) (*change.Schema, bool) {
	schema, followed := s.tables.Schema(name)
	if n := s.graph.nodes[name]; schema == nil && n != nil && n.Schema != nil {
		return n.Schema, true
	}
	return schema, followed
}

func (s schemas) Tables(database string) []change.TableName {
	names := s.tables.Tables(database)
	for _, name := range s.graph.Names() {
		if _, followed := s.tables.Schema(name); (database == "" || name.Database == database) && !followed {
			names = append(names, name)
		}
	}
	return names
}
