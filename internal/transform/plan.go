package transform

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A Plan is a Chain applied to one definition of one table.
//
// Its batches hold the source's columns, then the stamps, which are metadata
// that must be noted as rows are read. Stages drop rows or append columns.
// Choosing and naming columns costs nothing, as it only changes the view.
type Plan struct {
	// Schema is the table as the transforms leave it. Columns keep their IDs, and added ones get theirs from addedID.
	Schema *change.Schema
	// AppendOnly means that every change becomes a new row, whose kind is in the column KindID.
	AppendOnly bool
	KindID     int

	source      *change.Schema
	fingerprint string
	view        []viewColumn
	stamps      []string
	stages      []func(*change.Batch) *change.Batch
	// width counts the batch's columns after the stages so far.
	width        int
	needsBefore  bool
	changelog    bool
	omitted      map[change.Op]bool
	lastMetadata int

	// earlier and bindings hold the column that each name in each step has meant and means.
	earlier, bindings map[string]int
	// last is the table's layout so far, and excluded what its next holds as Layout.Excluded.
	last     *change.Layout
	excluded map[string][]int
	// judged holds the columns that a WHERE reads.
	judged  []viewColumn
	filters bool
}

type viewColumn struct {
	change.Column
	at int
	// baseID is the ID that it had before steps repeated it, so many times.
	baseID, repeats int
}

// addedID gives an ID to a column that a step adds: metadata, whose base IDs count from 1, or a column that
// is selected n more times. Checkpoints hold these IDs, so they never change. Only their Role tells what they are.
func addedID(role change.Role, baseID, n int) int {
	const perRepeat = 1 << 20
	if role == change.Metadata {
		return -baseID - n*perRepeat
	}
	return baseID + n*perRepeat
}

// Plan applies the chain. A name keeps meaning the column that it meant for
// layout, which may be nil, so that a rename at the source can't let an
// excluded column through, nor lose a chosen one.
func (r Chain) Plan(name change.TableName, schema *change.Schema, layout *change.Layout) (*Plan, error) {
	layout = cmp.Or(layout, &change.Layout{})
	steps, _ := r.stepsFor(name, layout.Lineage)
	p := &Plan{source: schema, fingerprint: r.fingerprint(steps), omitted: map[change.Op]bool{}, bindings: map[string]int{},
		last: layout, excluded: map[string][]int{}}
	if layout.TransformsHash == p.fingerprint {
		p.earlier = layout.Bindings
	}
	for i, c := range schema.Columns {
		p.view = append(p.view, viewColumn{Column: c, at: i, baseID: c.ID})
	}
	for _, s := range steps {
		for _, m := range s.Metadata {
			if metadata[m.From].stamp != nil && !slices.Contains(p.stamps, m.From) {
				p.stamps = append(p.stamps, m.From)
			}
		}
	}
	if r.changelog {
		p.changelog, p.needsBefore, p.stamps = true, true, append(p.stamps, originStamp)
	}
	p.width = len(p.view) + len(p.stamps)
	appends := slices.ContainsFunc(steps, func(s step) bool { return s.RowKindExtractor != nil })
	for i, s := range steps {
		if err := errors.Join(p.add(binder{p, i}, s, r, appends), p.checkNames()); err != nil {
			if !s.applies(s.table) {
				return nil, fmt.Errorf("%w of %v, so it takes the transform at %s: %w; "+
					"or else leave this table out of source.tables, or list its columns in a filter's include_fields", ErrInherited, layout.Lineage, s.Origin, err)
			}
			return nil, fmt.Errorf("the transform at %s: %w", s.Origin, err)
		}
	}
	if len(p.judged) > 0 && p.omitted[change.Update] && !p.AppendOnly {
		return nil, errors.New("its transforms have a WHERE and leave out updates, which move rows into and out of it; let UPDATE_AFTER through")
	}
	if p.Schema = schema; len(steps) > 0 {
		p.Schema = p.derivedSchema()
	}
	return p, nil
}

// Unused returns the positions of the source's columns that are neither shown nor judged.
func (p *Plan) Unused() (positions []int) {
	used := map[int]bool{}
	for _, c := range slices.Concat(p.view, p.judged) {
		used[c.at] = true
	}
	for at := range p.source.Columns {
		if !used[at] {
			positions = append(positions, at)
		}
	}
	return positions
}

func (p *Plan) add(b binder, s step, r Chain, appends bool) error {
	switch {
	case s.Metadata != nil:
		for _, m := range s.Metadata {
			p.addMetadata(m, s.table)
		}
	case s.Filter != nil && s.Filter.Include == nil:
		return b.exclude(s.Filter.Exclude)
	case s.Filter != nil:
		var items []change.Mapping
		for _, name := range s.Filter.Include {
			items = append(items, change.Mapping{From: name})
		}
		return b.choose(items)
	case s.FieldMapper != nil:
		return b.choose(s.FieldMapper)
	case s.FieldRename != nil:
		b.renameAll(s.FieldRename)
	case s.FilterRowKind != nil:
		p.filterKinds(s.FilterRowKind, appends)
	case s.RowKindExtractor != nil:
		p.extractKinds(s.RowKindExtractor)
	case s.query != nil:
		return b.selectWhere(s.query, r.zone)
	}
	return nil
}

func (p *Plan) checkNames() error {
	seen := map[string]bool{}
	for _, c := range p.view {
		if seen[strings.ToLower(c.Name)] || c.Name == "" {
			return fmt.Errorf("it leaves the name %q empty or to two columns; choose another", c.Name)
		}
		seen[strings.ToLower(c.Name)] = true
	}
	return nil
}

// derivedSchema keeps the indexes whose columns are all still there.
func (p *Plan) derivedSchema() *change.Schema {
	schema := &change.Schema{}
	for _, c := range p.view {
		schema.Columns = append(schema.Columns, c.Column)
	}
	for _, index := range p.source.Indexes {
		if !p.AppendOnly && !slices.ContainsFunc(index.Parts, func(part change.IndexPart) bool { return schema.Position(part.ColumnID) < 0 }) {
			schema.Indexes = append(schema.Indexes, index)
		}
	}
	return schema
}

// derivedChange restates a schema change for the columns of the view.
func (p *Plan) derivedChange(c *change.SchemaChange) *change.SchemaChange {
	derived := &change.SchemaChange{From: c.From, To: c.To, Schema: p.Schema, Clauses: map[int]change.Clause{}, Initial: map[int]change.Literal{}}
	for _, column := range p.view {
		if column.Role == change.Metadata {
			continue
		}
		if clause, named := c.Clauses[column.baseID]; named {
			derived.Clauses[column.ID] = clause
		}
		if initial, known := c.Initial[column.baseID]; known {
			derived.Initial[column.ID] = initial
		}
	}
	return derived
}

// judgesAlike reports whether each row passes the filters under this plan as it did under an earlier one.
func (p *Plan) judgesAlike(earlier *Plan) bool {
	return slices.EqualFunc(earlier.judged, p.judged, func(before, after viewColumn) bool {
		if before.baseID != after.baseID || before.Role.FromSource() != after.Role.FromSource() {
			return false
		}
		return before.Type.WidensTo(&after.Type) && before.Type.Kind == after.Type.Kind && (after.Nullable || !before.Nullable)
	})
}

// NeedsBefore reports whether updates must come with their change.Before rows.
func (p *Plan) NeedsBefore() bool { return p.needsBefore }

// Omits reports whether the copy never hears of rows with this operation.
func (p *Plan) Omits(op change.Op) bool { return p.omitted[op] }

// Filters reports whether a WHERE keeps some rows out of the copy.
func (p *Plan) Filters() bool { return p.filters }

// Nets reports whether an append-only copy has all the rows that it takes to work out the source's.
func (p *Plan) Nets() bool {
	return p.Schema.Position(p.KindID) >= 0 && !slices.Contains(slices.Collect(maps.Values(p.omitted)), true) &&
		!slices.ContainsFunc(p.judged, func(c viewColumn) bool { return c.Role == change.Metadata })
}

// Fits reports whether a layout was made with the same transforms.
func (p *Plan) Fits(layout *change.Layout) bool { return layout.TransformsHash == p.fingerprint }

// NewBatch returns an empty batch for the source's rows and their stamps.
func (p *Plan) NewBatch() *change.Batch {
	b := change.NewBatch(p.source)
	for _, key := range p.stamps {
		b.Columns = append(b.Columns, change.NewVector(new(metadata[key].kind), true))
	}
	return b
}

// Apply turns a stamped batch into one for a copy. The two may share memory.
func (p *Plan) Apply(layout *change.Layout, b *change.Batch) (*change.Batch, error) {
	for _, stage := range p.stages {
		b = stage(b)
	}
	if p.needsBefore && !p.AppendOnly && !p.changelog {
		b = withoutBefores(b, layout.Keyless())
	}
	viewed := &change.Batch{Ops: b.Ops, Versions: b.Versions, Columns: make([]change.Vector, len(p.view))}
	for i, c := range p.view {
		viewed.Columns[i] = b.Columns[c.at]
	}
	projected, err := Project(p.Schema, layout, viewed)
	if err == nil && p.changelog {
		projected.Columns = append(projected.Columns, b.Columns[len(p.source.Columns)+len(p.stamps)-1])
	}
	return projected, err
}
