package engine

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/backfill"
	"github.com/tailrace-cdc/tailrace/internal/cascade"
	"github.com/tailrace-cdc/tailrace/internal/catalog"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/crash"
	"github.com/tailrace-cdc/tailrace/internal/job"
	"github.com/tailrace-cdc/tailrace/internal/pipeline"
)

// A cascader turns the changes to parents into pending repairs of their children.
//
// Invariant: each row that a foreign key has changed unlogged is within a pending repair, or
// will be within one that a pending repair above it leads to. Where the second can't be sure, the table is swept.
type cascader struct {
	ctx       context.Context
	pipeline  *pipeline.Pipeline
	stream    change.Stream
	catalog   *catalog.Catalog
	graph     *cascade.Graph
	repairs   *cascade.Repairs
	routes    *routes
	committer *committer
	limit     int

	// reached caches reach, as of a revision.
	reached         map[change.TableName]*cascade.Reach
	reachedRevision uint64
	// cutOff holds the reached tables that are not live, once those below them have been swept.
	cutOff           map[change.TableName]bool
	reviewedRevision uint64
	// ceilings holds, for a copy that has been reached, a value that route.rising exceeds in none of its rows.
	// They hold only while its events are watched, and so for one revision of the graph.
	ceilings         map[*backfill.Feed]*ceiling
	ceilingsRevision uint64
}

// A cause is where a repair comes from.
type cause struct {
	parent change.TableName
	since  time.Time
	// depth and carries are as in cascade.Group.
	depth, carries int
}

func (c *cascader) causeNow(parent change.TableName) cause {
	return cause{parent: parent, since: c.pipeline.Runtime.Now()}
}

// takeRows follows an event of any table, before its feed does.
func (c *cascader) takeRows(e *change.Event) error {
	r := c.routes.of(e.Table)
	if r == nil {
		return nil
	}
	if revision := c.graph.Revision(); revision != c.ceilingsRevision {
		c.ceilings, c.ceilingsRevision = map[*backfill.Feed]*ceiling{}, revision
	}
	// A row that takes the key of one that is gone hides that from its repair.
	hides := r.feed != nil && !r.feed.Copy.Layout.Keyless() && c.reach()[e.Table] != nil && !crash.Disabled(crash.CascadeReinsert)
	if !e.Cascades && !hides && c.ceilings[r.feed] == nil {
		return nil
	}
	decoded, err := c.decode(r)
	switch {
	case err != nil:
		return err
	case !decoded:
		delete(c.ceilings, r.feed)
		c.sweepBelow(e.Table, cascade.Anything, c.causeNow(e.Table))
		return nil
	case r.rows.Len() == 0:
		return nil
	case e.Cascades:
		for _, l := range r.links {
			c.follow(r, l)
		}
	}
	return c.takeArrivals(r, hides)
}

// decode reports whether the event's rows can be told.
func (c *cascader) decode(r *route) (bool, error) {
	if r.watched == nil {
		return false, nil
	}
	r.rows.Truncate(0)
	err := c.stream.Decode(c.ctx, r.watched, 0, r.rows)
	if recopy := new(*change.RecopyError); errors.As(err, recopy) && (*recopy).SchemaDiffers {
		c.graph.Doubt(r.name)
	} else if change.IsTransient(err) {
		return false, err
	}
	return err == nil, nil
}

func (r *route) value(l *link, row int) change.RowKey {
	value := make(change.RowKey, len(l.watched))
	for i, at := range l.watched {
		value[i] = r.rows.Columns[at].Text(&r.column(at).Type, row)
	}
	return value
}

func hasNull(value change.RowKey) bool {
	return slices.ContainsFunc(value, func(part []byte) bool { return part == nil })
}

// follow passes the rows of a parent's event through one link. A value with a NULL has no children.
func (c *cascader) follow(r *route, l *link) {
	var deleted, moved []change.RowKey
	for row, op := range r.rows.Ops {
		if op != change.Delete && op != change.Before {
			continue
		}
		switch old := r.value(l, row); {
		case hasNull(old):
		case op == change.Delete:
			deleted = append(deleted, old)
		case l.watched == nil || string(r.rows.AppendKey(nil, row, l.watched)) != string(r.rows.AppendKey(nil, row+1, l.watched)):
			moved = append(moved, old, r.value(l, row+1))
		}
	}
	c.start(l, false, moved, l.byValue)
	c.start(l, true, deleted, l.byValue)
}

// start has the children of rows that the log has shown repaired, and sweeps the tables below them that no repair will reach.
func (c *cascader) start(l *link, deleted bool, values []change.RowKey, byValue bool) {
	impact, gaps := cascade.Impact{AnyColumn: true}, &l.gaps[0]
	if deleted {
		impact, gaps = cascade.Impact{Deletes: true}, &l.gaps[1]
	}
	if impact = impact.Through(l.key); len(values) == 0 || impact.IsZero() {
		return
	}
	if *gaps == nil {
		*gaps = new(c.routes.gapsBelow(l.key.Child, impact))
	}
	from := c.causeNow(l.key.Parent)
	if c.add(l.child, l.group(impact, byValue), values, from); !crash.Disabled(crash.CascadeGap) {
		for _, g := range **gaps {
			c.add(g.child, g.group(g.impact, false), nil, from)
		}
	}
}

func (l *link) group(impact cascade.Impact, byValue bool) cascade.Group {
	g := cascade.Group{Columns: l.columns, All: !byValue}
	if impact.Changes() {
		g.Changed = l.columns
	}
	return g
}

// add has some rows of a table repaired, if that is followed. One that can't be is flagged or copied again.
func (c *cascader) add(f *backfill.Feed, group cascade.Group, values []change.RowKey, from cause) {
	switch {
	case f == nil:
	case !c.routes.canRepair(f):
		c.giveUp(f.Table, from.parent)
	default:
		group.Depth, group.Carries = from.depth, from.carries
		if c.repairs.Add(f.Table, group, from.since, values); c.repairs.Bytes() > c.limit {
			c.repairs.Collapse(f.Table)
		}
		c.committer.markDirty()
	}
}

func (c *cascader) giveUp(t *catalog.Table, parent change.TableName) {
	follows := c.pipeline.Job.Source.Cascades == job.FollowCascades
	if follows && t.Outdated != "" || !follows && t.Warning != "" {
		return
	}
	reason := "a change to " + parent.String() + " may have cascaded to it through a foreign key, which this server doesn't log"
	if follows {
		c.catalog.Outdate(t, reason)
	} else {
		c.catalog.Flag(t, reason+"; run tailrace resync "+t.Name.String()+", or set source.cascades = follow")
	}
}

// sweepBelow is for an impact on rows of a table whose values are not known.
func (c *cascader) sweepBelow(name change.TableName, impact cascade.Impact, from cause) {
	if r := c.routes.of(name); r != nil {
		for _, l := range r.links {
			c.sweep(l, impact.Through(l.key), from)
		}
	}
}

func (c *cascader) sweep(l *link, impact cascade.Impact, from cause) {
	if impact.IsZero() {
		return
	}
	for _, g := range append(c.routes.gapsBelow(l.key.Child, impact), gap{l, impact}) {
		c.add(g.child, g.group(g.impact, false), nil, from)
	}
}

// reach returns the tables that have pending repairs, and all that those may lead to.
func (c *cascader) reach() map[change.TableName]*cascade.Reach {
	revision := c.repairs.Revision() + c.graph.Revision() + c.catalog.Tables.Revision()
	if c.reached != nil && revision == c.reachedRevision {
		return c.reached
	}
	c.reached, c.reachedRevision = map[change.TableName]*cascade.Reach{}, revision
	for _, t := range c.repairs.Tables() {
		own := cascade.Reach{Table: t.Name, Impact: cascade.Impact{Deletes: true}}
		for _, r := range c.repairs.Of(t) {
			own.Add(cascade.Reach{Impact: cascade.Impact{Changed: columnNames(t.Schema, r.Changed), AnyColumn: t.Schema == nil}})
		}
		for _, r := range append(c.graph.Spread(t.Name, own.Impact), own) {
			if c.reached[r.Table] == nil {
				c.reached[r.Table] = &cascade.Reach{Table: r.Table}
			}
			c.reached[r.Table].Add(r)
		}
	}
	return c.reached
}

func columnNames(schema *change.Schema, ids []int) (names []string) {
	for _, id := range ids {
		if schema != nil && schema.Position(id) >= 0 {
			names = append(names, schema.Columns[schema.Position(id)].Name)
		}
	}
	return names
}

// awaitsRepair reports whether rows of a table may have changed unlogged.
func (c *cascader) awaitsRepair(t *catalog.Table) bool { return c.reach()[t.Name] != nil }

// loseRows is for a table whose copy is about to lose rows otherwise than by their repair. It reports whether that has added any.
func (c *cascader) loseRows(name change.TableName) (matters bool) {
	r := c.reach()[name]
	if r != nil {
		c.sweepBelow(name, r.Impact, c.causeOf(r))
	}
	return r != nil
}

// causeOf dates a repair that stands in for what the pending ones would have led to.
func (c *cascader) causeOf(r *cascade.Reach) cause {
	from := c.causeNow(r.Table)
	for _, pending := range c.repairs.All() {
		if pending.Since.Before(from.since) {
			from.since = pending.Since
		}
	}
	return from
}

// review sweeps below the reached tables that have ceased to be live, and drops the repairs of those that are no longer followed.
func (c *cascader) review() {
	revision := c.catalog.Tables.Revision() + c.repairs.Revision() + 1
	if revision == c.reviewedRevision {
		return
	}
	c.reviewedRevision = revision
	reached, cutOff := c.reach(), map[change.TableName]bool{}
	for _, name := range slices.SortedFunc(maps.Keys(reached), change.TableName.Compare) {
		if t := c.catalog.Tables.Lookup(name); t != nil && t.State != catalog.Live {
			if cutOff[name] = true; !c.cutOff[name] && !crash.Disabled(crash.CascadeGap) {
				c.loseRows(name)
			}
		}
	}
	c.cutOff = cutOff
	for _, t := range c.repairs.Tables() {
		if !t.Followed() || !c.catalog.Tables.Holds(t) {
			c.repairs.Remove(t, func(*cascade.Repair) bool { return true })
		}
	}
	maps.DeleteFunc(c.ceilings, func(f *backfill.Feed, _ *ceiling) bool { return f.Retired() })
}

// beforeStatement sweeps the reached tables that a statement changes, since their values and their keys may not outlast it.
func (c *cascader) beforeStatement(effects change.Effects) {
	for _, changed := range effects.Tables {
		if r := c.reach()[changed.From]; r != nil && !crash.Disabled(crash.CascadeStatement) {
			if f := c.routes.feedOf(r.Table); f != nil {
				c.add(f, cascade.Group{All: true, Changed: columnIDs(f.Source.Schema, r.Changed)}, nil, c.causeOf(r))
				c.repairs.Collapse(f.Table)
			}
			c.loseRows(r.Table)
		}
	}
	for _, u := range effects.Unlogged {
		for _, name := range c.graph.Names() {
			if slices.Contains(u.Tables, name) || slices.Contains(u.Databases, name.Database) {
				c.sweepBelow(name, cascade.Anything, c.causeNow(name))
			}
		}
	}
}

// afterStatement follows one that the catalog has applied.
func (c *cascader) afterStatement(effects change.Effects) {
	if c.graph.Apply(effects.Tables, c.catalog.Tables); effects.AnyTable != "" {
		c.doubtAll()
	}
	c.noteKeys(nil)
}

func (c *cascader) doubtAll() {
	for _, name := range c.graph.Names() {
		c.graph.Doubt(name)
	}
}

// noteKeys follows a change to the graph. It is given the keys that have been at work unknown to the job.
func (c *cascader) noteKeys(unknown []change.ForeignKey) {
	c.pipeline.Log.Watch(c.graph.TakeOutsiders())
	for _, key := range unknown {
		if r := c.routes.of(key.Parent); r != nil {
			if at := slices.IndexFunc(r.links, func(l *link) bool { return l.key.Equal(&key) }); at >= 0 {
				c.sweep(r.links[at], cascade.Anything.Through(&key), c.causeNow(key.Parent))
			}
		}
	}
}
