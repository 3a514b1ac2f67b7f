package postgres

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A registry tells which of the job's tables the server's OIDs stand for, and what a look at the catalog says has become of them.
type registry struct {
	source *Source
	// schemas is nil for a reader that tracks none, and takes each table by today's name.
	schemas change.Schemas
	// names holds, by their leaves, the tables that were tracked at the last look, and states each one's as it was last read.
	names  map[oid]change.TableName
	states map[change.TableName]trackedTable
	// followed is the catalog of that look, and truncatedBy holds the transaction of each leaf's last TRUNCATE.
	followed    *catalog
	truncatedBy map[oid]uint32
	// resumes means that the stream goes on from a checkpoint. After a gap a missing table may never have been dropped.
	resumes bool
}

type trackedTable struct {
	name   change.TableName
	schema *change.Schema
	state  state
}

// at returns the table that is tracked under a name. Its schema is nil if there is none.
func (g *registry) at(name change.TableName) trackedTable {
	t := trackedTable{name: name}
	if g.schemas != nil {
		t.schema, _ = g.schemas.Schema(name)
	}
	if t.schema == nil {
		return t
	} else if g.states[name].schema != t.schema {
		t.state = stateOf(t.schema)
		g.states[name] = t
	}
	return g.states[name]
}

// find returns the table whose rows a relation has. For one that is not tracked, it gives today's name, unless another is tracked under that.
func (g *registry) find(r *relation, cat *catalog) trackedTable {
	root, name := r.oid, r.name
	if leaf := cat.tables[r.oid]; leaf != nil {
		root, name = leaf.root.oid, leaf.root.name
	}
	g.source.mutex.Lock()
	described := g.source.described[root]
	g.source.mutex.Unlock()
	for _, known := range []change.TableName{g.names[r.oid], g.names[root], described, name} {
		t := g.at(known)
		if _, isLeaf := t.state.Leaves[r.oid]; isLeaf || t.state.OID == root {
			return t
		}
	}
	if g.at(name).schema != nil {
		return trackedTable{}
	}
	return trackedTable{name: name}
}

// recall finds the tables that are tracked at the start, whatever their names are by now.
func (g *registry) recall() {
	for _, name := range g.schemas.Tables("") {
		t := g.at(name)
		for id := range t.state.Leaves {
			g.names[id] = name
		}
		g.names[t.state.OID] = name
	}
}

// follow returns all that has happened up to a look, which the stream has reached.
func (g *registry) follow(ctx context.Context, cat *catalog) (changes []change.SchemaChange, err error) {
	tracked, taken := map[oid]bool{}, sync.OnceValue(cat.rootNames)
	g.names = map[oid]change.TableName{}
	maps.DeleteFunc(g.states, func(name change.TableName, _ trackedTable) bool { return g.at(name).schema == nil })
	for _, name := range g.schemas.Tables("") {
		t := g.at(name)
		if t.schema == nil {
			if g.resumes && g.followed == nil && !taken()[name] { // no earlier look can tell that it has gone
				changes = append(changes, change.SchemaChange{From: name})
			}
			continue
		}
		tracked[t.state.OID] = true
		today := cat.tables[t.state.OID]
		if today == nil || today.root != today {
			changes = append(changes, change.SchemaChange{From: name})
			continue
		}
		for _, leaf := range append(slices.Clip(today.leaves), today) {
			g.names[leaf.oid] = today.name
		}
		if today.name == name && cat.define(today, false).schema.SourceData == t.schema.SourceData {
			continue
		}
		r := newRedefinition(name, t.schema, t.state, cat)
		r.toToday(func(leaf *table) bool { return g.truncatedBy[leaf.oid] == leaf.changedBy }).To = today.name
		if err := r.checkNewLeaves(ctx, g.source); err != nil {
			return nil, err
		}
		changes = append(changes, r.change)
	}
	if cat != g.followed {
		changes, g.followed = append(changes, g.untracked(cat, tracked, changes)...), cat
	}
	return changes, nil
}

func (cat *catalog) rootNames() map[change.TableName]bool {
	names := map[change.TableName]bool{}
	for _, t := range cat.tables {
		names[t.root.name] = true
	}
	return names
}

// redefineAhead returns what must happen to a table before a relation's rows, or nil. Those may be from after whatever
// will have it copied again, and a changelog would not be valid with them, so that copy starts now.
func (g *registry) redefineAhead(ctx context.Context, t *sentTable) (*change.SchemaChange, error) {
	begin := func() *redefinition {
		return newRedefinition(t.tracked.name, t.tracked.schema, t.tracked.state, t.catalog)
	}
	if r := begin(); r.now.schema.SourceData != t.tracked.schema.SourceData {
		c := r.toToday(mayBeTruncated)
		if _, known := r.was.Leaves[t.oid]; !known {
			if err := r.checkNewLeaves(ctx, g.source); err != nil {
				return nil, err
			}
		}
		if c.Recopy != "" {
			return c, nil
		}
	}
	return begin().toRelation(t.relation), nil
}

// untracked returns what has become of the other tables since the last look. At the first, it knows only of those that have taken a tracked one's name.
func (g *registry) untracked(cat *catalog, tracked map[oid]bool, others []change.SchemaChange) (changes []change.SchemaChange) {
	before := cmp.Or(g.followed, &catalog{})
	rootName := func(cat *catalog, id oid) (name change.TableName) {
		if t := cat.tables[id]; t != nil && t.root == t {
			return t.name
		}
		return name
	}
	ids := slices.AppendSeq(slices.Collect(maps.Keys(cat.tables)), maps.Keys(before.tables))
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		c := change.SchemaChange{From: rootName(before, id), To: rootName(cat, id)}
		isLeft := func(other change.SchemaChange) bool { return other.From == c.To }
		if tracked[id] || g.followed == nil && !slices.ContainsFunc(others, isLeft) {
			continue
		}
		if !c.From.IsZero() && !c.To.IsZero() {
			c.Renamed = renamedColumns(before.tables[id], cat.tables[id])
		} else if c.From.IsZero() {
			c.Recopy = "it was created"
		}
		if c.From != c.To || c.Renamed != nil {
			changes = append(changes, c)
		}
	}
	return changes
}

func renamedColumns(before, after *table) (renamed []change.Mapping) {
	for i, was := range before.attributes {
		if is := after.attributes[i]; !is.dropped && is.name != was.name {
			renamed = append(renamed, change.Mapping{From: was.name, To: is.name})
		}
	}
	return renamed
}

// truncations returns what a TRUNCATE of some relations does.
func (g *registry) truncations(relations []*relation, cat *catalog, by uint32) (changes []change.SchemaChange) {
	var tables []trackedTable
	truncated := map[oid]bool{}
	for _, r := range relations {
		truncated[r.oid], g.truncatedBy[r.oid] = true, by
		if t := g.find(r, cat); t.schema != nil && !slices.ContainsFunc(tables, func(other trackedTable) bool { return other.name == t.name }) {
			tables = append(tables, t)
		}
	}
	for _, t := range tables {
		leaves := slices.Collect(maps.Keys(t.state.Leaves))
		if today := cat.tables[t.state.OID]; today != nil {
			leaves = slices.AppendSeq(leaves, maps.Keys(cat.define(today.root, false).state.Leaves))
		}
		c := change.SchemaChange{From: t.name, To: t.name, Schema: t.schema, Truncated: true}
		if slices.ContainsFunc(leaves, func(id oid) bool { return !truncated[id] }) {
			c.Truncated, c.Recopy = false, "one of its partitions was truncated"
		}
		changes = append(changes, c)
	}
	return changes
}
