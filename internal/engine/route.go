package engine

import (
	"cmp"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/backfill"
	"github.com/tailrace-cdc/tailrace/internal/cascade"
	"github.com/tailrace-cdc/tailrace/internal/catalog"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/pipeline"
	"github.com/tailrace-cdc/tailrace/internal/transform"
)

// A route says how the changes to a parent reach the copies of its children.
type route struct {
	name  change.TableName
	links []*link
	// watched decodes the parent's events into rows. It is nil while its definition is not known.
	watched *change.Table
	rows    *change.Batch
	// feed is the parent's own, if that has a copy which foreign keys can change.
	feed *backfill.Feed
	// rising is where an integer of that copy's key stands among the watched columns, or -1.
	rising int
}

// A link is one foreign key of a route.
type link struct {
	key *change.ForeignKey
	// child is nil unless the table is followed, and columns holds the IDs of the key's columns in it.
	child   *backfill.Feed
	columns []int
	// watched holds where the referenced columns stand among the route's, or is nil if the parent lacks one.
	watched []int
	// fields holds where they stand in the parent's copy. It is nil unless that copy can name the rows that are gone.
	fields []int
	// byValue means that the child's copy can be searched for the parent's values.
	byValue bool
	// gaps caches routes.gapsBelow, for a parent's row that is changed and for one that is deleted.
	gaps [2]*[]gap
}

// A gap is a link that no values will come through, with what may have happened to its child.
type gap struct {
	*link
	impact cascade.Impact
}

// routes builds them on demand, and anew after any change to the catalog or the graph.
type routes struct {
	pipeline *pipeline.Pipeline
	tables   *catalog.Tables
	feeds    *backfill.Feeds
	graph    *cascade.Graph

	known    map[change.TableName]*route
	revision uint64
}

// of returns nil for a table that is no parent.
func (rs *routes) of(name change.TableName) *route {
	if len(rs.graph.Below(name)) == 0 {
		return nil
	}
	if revision := rs.tables.Revision() + rs.graph.Revision(); rs.known == nil || revision != rs.revision {
		rs.known, rs.revision = map[change.TableName]*route{}, revision
	}
	if rs.known[name] == nil {
		rs.known[name] = rs.build(name)
	}
	return rs.known[name]
}

func (rs *routes) feedOf(name change.TableName) *backfill.Feed {
	if t := rs.tables.Lookup(name); t != nil && t.Followed() && rs.feeds.Of(t).Source != nil {
		return rs.feeds.Of(t)
	}
	return nil
}

func (rs *routes) build(name change.TableName) *route {
	r, node, own := &route{name: name, rising: -1}, rs.graph.Node(name), rs.feedOf(name)
	schema, _ := rs.graph.Schemas(rs.tables).Schema(name)
	var shown *transform.Plan
	if schema != nil {
		r.watched = &change.Table{Name: name, Schema: schema, Watched: []int{}}
		var layout *change.Layout
		if t := rs.tables.Present(name); t != nil && t.Schema == schema {
			layout = t.Layout
		}
		if plan, err := rs.pipeline.Transforms.Plan(name, schema, layout); err == nil {
			shown = plan
		}
	}
	if own != nil && len(node.Keys) > 0 && own.Table.State == catalog.Live && rs.canRepair(own) && !own.Plan.Filters() {
		r.feed = own
		for _, at := range own.Source.Key {
			watched, field := r.watch(at), fieldOf(own, schema.Columns[at].ID)
			if schema.Columns[at].Type.Kind == change.Int && field.Type.Kind == change.Int && !field.Boolean {
				r.rising = watched
			}
		}
	}
	for _, key := range rs.graph.Below(name) {
		r.links = append(r.links, rs.link(r, &key, shown))
	}
	if schema != nil {
		narrow := &change.Schema{}
		for _, at := range r.watched.Watched {
			narrow.Columns = append(narrow.Columns, schema.Columns[at])
		}
		r.rows = change.NewBatch(narrow)
	}
	return r
}

// watch has a column decoded, and returns where it stands among those that are.
func (r *route) watch(position int) int {
	if !slices.Contains(r.watched.Watched, position) {
		r.watched.Watched = append(r.watched.Watched, position)
	}
	return slices.Index(r.watched.Watched, position)
}

func (r *route) column(watched int) *change.Column {
	return &r.watched.Schema.Columns[r.watched.Watched[watched]]
}

// link is given the parent as its transforms leave it. Values go into the checkpoint, so they serve only if the sink may see them at both ends.
func (rs *routes) link(r *route, key *change.ForeignKey, shown *transform.Plan) *link {
	l := &link{key: key, child: rs.feedOf(key.Child)}
	if l.child != nil {
		l.columns = columnIDs(l.child.Source.Schema, key.Columns)
	}
	if r.watched == nil {
		return l
	}
	schema := r.watched.Schema
	referenced := columnIDs(schema, key.Referenced)
	if key.Referenced == nil {
		for _, part := range schema.UniqueKey() {
			referenced = append(referenced, part.ColumnID)
		}
	}
	if len(referenced) != len(key.Columns) {
		return l
	}
	l.byValue = shown != nil && len(l.columns) == len(referenced)
	names := r.feed != nil
	for i, id := range referenced {
		l.watched = append(l.watched, r.watch(schema.Position(id)))
		if l.byValue = l.byValue && shown.Shows(id) && spellsAlike(l.child, l.columns[i]); l.byValue {
			child := l.child.Source.Schema
			l.byValue = printAlike(&r.column(l.watched[i]).Type, &child.Columns[child.Position(l.columns[i])].Type)
		}
		if names = names && spellsAlike(r.feed, id); names {
			l.fields = append(l.fields, r.feed.Copy.Layout.PositionOfColumn(id))
		}
	}
	if !names {
		l.fields = nil
	}
	return l
}

// columnIDs leaves out the names that the table lacks.
func columnIDs(schema *change.Schema, names []string) (ids []int) {
	for _, name := range names {
		if at := schema.Find(name); at >= 0 {
			ids = append(ids, schema.Columns[at].ID)
		}
	}
	return ids
}

// printAlike reports whether a parent's value and its child's have one text, but for a collation. The server goes by how it stores them.
func printAlike(parent, child *change.Type) bool {
	return parent.Kind == child.Kind && parent.Kind != change.Float && parent.Kind != change.Double && parent.Scale == child.Scale &&
		parent.Shape == child.Shape && slices.Equal(parent.Labels, child.Labels) &&
		(parent.Kind != change.Binary || !parent.Fixed && !child.Fixed || parent.Equal(child))
}

func fieldOf(f *backfill.Feed, columnID int) *change.Field {
	if at := f.Copy.Layout.PositionOfColumn(columnID); at >= 0 {
		return &f.Copy.Layout.Fields[at]
	}
	return nil
}

// spellsAlike reports whether a copy holds a column so that the text of either end finds a value at the other.
func spellsAlike(f *backfill.Feed, columnID int) bool {
	field, at := fieldOf(f, columnID), f.Source.Schema.Position(columnID)
	if field == nil || at < 0 || !f.Copy.Layout.Shows(columnID) {
		return false
	}
	from, given := &f.Source.Schema.Columns[at].Type, cmp.Or(field.UserType, &change.UserType{})
	return given.Zone == change.Zone{} && !given.Computed && (from.Kind == field.Type.Kind ||
		field.Type.IsText() && (from.IsText() || from.Width() > 0) || from.Kind == change.Int && field.Type.Kind == change.Decimal)
}

// canRepair reports whether comparing a table's copy with the source can mend it. Any other takes a new copy.
func (rs *routes) canRepair(f *backfill.Feed) bool {
	layout := f.Copy.Layout
	return rs.pipeline.RepairsCopies() && !layout.History && !f.Plan.Omits(change.Update) && !f.Plan.Omits(change.Insert) &&
		(!f.Table.HasRowsMissingAtSource || f.Table.Shadow != nil) &&
		(layout.HidesKey() || !slices.ContainsFunc(layout.Plain().Key, func(part change.KeyPart) bool { return !spellsAlike(f, layout.Field(part.FieldID).ColumnID) }))
}

// gapsBelow returns the links, at any depth below an impact on a table, whose parent's copy can't name the rows that are gone.
func (rs *routes) gapsBelow(name change.TableName, impact cascade.Impact) (gaps []gap) {
	for _, reach := range append(rs.graph.Spread(name, impact), cascade.Reach{Table: name, Impact: impact}) {
		if r := rs.of(reach.Table); r != nil {
			for _, l := range r.links {
				if through := reach.Through(l.key); l.fields == nil && l.child != nil && !through.IsZero() {
					gaps = append(gaps, gap{l, through})
				}
			}
		}
	}
	return gaps
}
