package transform

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/transform/query"
)

// A Plan is a Chain applied to one definition of one table.
//
// Its batches hold the source's columns, then the stamps, which are metadata
// that must be noted as rows are read. Stages drop rows or append columns.
// Choosing and naming columns costs nothing, as it only changes the view.
type Plan struct {
	table change.TableName
	// Schema is the table as the transforms leave it. Columns keep their IDs, and added ones get theirs from addedID.
	Schema *change.Schema
	// AppendOnly means that every change becomes a new row, whose kind is in the column KindID.
	AppendOnly bool
	KindID     int

	source      *change.Schema
	fingerprint string
	view        []viewColumn
	stamps      []string
	stages      []stage
	// width counts the batch's columns after the stages so far.
	width       int
	needsBefore bool
	changelog   bool
	omitted     map[change.Op]bool
	lastAdded   map[change.Role]int
	// deletedAt is the ID of the column that soft_delete adds, and memberColumn the name of the one that table_merge does.
	deletedAt    int
	memberColumn string

	// earlier and bindings hold the column that each name in each step has meant and means.
	earlier, bindings map[string]int
	// last is the table's layout so far, and excluded what its next holds as Layout.Excluded.
	last     *change.Layout
	excluded map[string][]int
	// concealed is its Layout.Concealed, and globs holds those that have matched.
	concealed map[int]string
	globs     []string
	// inputs holds the columns that expressions read, judged those of them that a WHERE does, and masked those that masks do.
	inputs, judged, masked []viewColumn
	filters                bool
}

type viewColumn struct {
	change.Column
	at int
	// baseID is the ID that it had before steps repeated it, so many times.
	baseID, repeats int
	masks           []mask
	retyped         bool
}

// addedID gives an ID to a column that a step adds: metadata or a computed one, whose base IDs count from 1, or a column that
// is selected n more times. Checkpoints hold these IDs, so they never change. Only their Role tells what they are.
func addedID(role change.Role, baseID, n int) int {
	const perRepeat, firstComputed = 1 << 20, 1 << 40
	switch role {
	case change.Metadata:
		return -baseID - n*perRepeat
	case change.Computed:
		baseID += firstComputed
	}
	return baseID + n*perRepeat
}

// Plan applies the chain. A name keeps meaning the column that it meant for
// layout, which may be nil, so that a rename at the source can't let an
// excluded column through, nor lose a chosen one.
func (r Chain) Plan(name change.TableName, schema *change.Schema, layout *change.Layout) (*Plan, error) {
	layout = cmp.Or(layout, &change.Layout{})
	steps := r.stepsFor(name, layout.Lineage)
	p := &Plan{table: name, source: schema, fingerprint: r.fingerprint(steps), omitted: map[change.Op]bool{}, bindings: map[string]int{},
		last: layout, excluded: map[string][]int{}, concealed: map[int]string{}, lastAdded: map[change.Role]int{}, stamps: stampsOf(steps)}
	if layout.TransformsHash == p.fingerprint {
		p.earlier = layout.Bindings
	}
	for i, c := range schema.Columns {
		p.view = append(p.view, viewColumn{Column: c, at: i, baseID: c.ID})
	}
	if r.changelog {
		p.changelog, p.needsBefore, p.stamps = true, true, append(p.stamps, originStamp)
	}
	p.width = len(p.view) + len(p.stamps)
	if err := p.addSteps(steps, r.zone); err != nil {
		return nil, err
	}
	if len(p.judged) > 0 && p.omitted[change.Update] && !p.AppendOnly {
		return nil, errors.New("its transforms have a WHERE and leave out updates, which move rows into and out of it; let UPDATE_AFTER through")
	}
	if p.Schema = schema; len(steps) > 0 {
		p.Schema = p.derivedSchema()
	}
	return p, nil
}

func (p *Plan) addSteps(steps []step, zone *time.Location) error {
	appends := slices.ContainsFunc(steps, func(s step) bool { return s.RowKindExtractor != nil })
	b := binder{Plan: p, zone: zone}
	for _, s := range steps {
		if err := errors.Join(b.add(&s, appends), p.checkNames()); err != nil && s.inherited {
			return fmt.Errorf("%w of %v, so it takes the transform at %s: %w; "+
				"or else leave this table out of source.tables, or list its columns in a filter's include_fields", ErrInherited, p.last.Lineage, s.Origin, err)
		} else if err != nil {
			return fmt.Errorf("the transform at %s: %w", s.Origin, err)
		}
		if s.Conceal == nil { // bindings outlast a change of the globs, as the fingerprint does
			b.step++
		}
	}
	for _, s := range slices.Backward(steps) {
		if s.SoftDelete != "" && p.deletedAt == 0 {
			if err := p.keepDeleted(s.SoftDelete); err != nil {
				return fmt.Errorf("the transform at %s: %w", s.Origin, err)
			}
		}
	}
	if slices.ContainsFunc(p.view, func(c viewColumn) bool { return change.SameColumnName(c.Name, p.memberColumn) }) {
		return fmt.Errorf("it has a column %s, as its merged table has for the member's name; choose another in source_column of table_merge", p.memberColumn)
	}
	return nil
}

// Unused returns the positions of the source's columns that nothing shows or reads.
func (p *Plan) Unused() (positions []int) {
	used := map[int]bool{}
	for _, c := range slices.Concat(p.view, p.inputs, p.masked) {
		used[c.at] = true
	}
	for at := range p.source.Columns {
		if !used[at] {
			positions = append(positions, at)
		}
	}
	return positions
}

func (b binder) add(s *step, appends bool) error {
	switch {
	case s.Metadata != nil:
		for _, m := range s.Metadata {
			b.addMetadata(m, s.table)
		}
	case s.Filter != nil && s.Filter.Include == nil:
		return b.exclude(s.Filter.Exclude)
	case s.Filter != nil:
		var items []query.Item
		for _, name := range s.Filter.Include {
			items = append(items, query.Item{Column: name})
		}
		return b.choose(items)
	case s.FieldMapper != nil:
		return b.choose(items(s.FieldMapper))
	case s.FieldRename != nil:
		b.renameAll(s.FieldRename)
	case s.FilterRowKind != nil:
		b.filterKinds(s.FilterRowKind, appends)
	case s.RowKindExtractor != nil:
		b.extractKinds(s.RowKindExtractor)
	case s.query != nil:
		return b.selectWhere(s.query)
	case s.Replace != nil:
		return b.replace(s.Replace.Column, s.replacement)
	case s.Conceal != nil:
		return b.conceal(mask{Concealment: s.Conceal, origin: s.Origin})
	case s.Merge != nil:
		b.memberColumn = s.Merge.Column
	}
	for _, m := range s.SinkTypes {
		if err := b.retype(m.From, m.To); err != nil {
			return err
		}
	}
	return nil
}

func (p *Plan) checkNames() error {
	seen := map[string]bool{}
	for _, c := range p.view {
		if c.Name == "" {
			return errors.New("it leaves a column without a name; give it one")
		} else if seen[strings.ToLower(c.Name)] {
			return fmt.Errorf("it leaves two columns with the name %q; give the one that it makes another", c.Name)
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
			index.Parts = slices.Clone(index.Parts)
			for i, part := range index.Parts {
				if c := &p.view[schema.Position(part.ColumnID)]; c.masks != nil || c.retyped { // only the source's own values differ in their first part
					index.Parts[i].Prefix = 0
				}
			}
			schema.Indexes = append(schema.Indexes, index)
		}
	}
	return schema
}

// derivedChange restates a schema change for the columns of the view.
func (p *Plan) derivedChange(c *change.SchemaChange) *change.SchemaChange {
	derived := &change.SchemaChange{From: c.From, To: c.To, Schema: p.Schema, Clauses: map[int]change.Clause{}, Initial: map[int]change.Literal{}}
	for _, column := range p.view {
		if column.Role == change.Metadata || column.Role == change.Computed {
			continue
		}
		if clause, named := c.Clauses[column.baseID]; named {
			derived.Clauses[column.ID] = clause
		}
		if initial, known := c.Initial[column.baseID]; known {
			if initial, known = p.initial(&column, initial); known {
				derived.Initial[column.ID] = initial
			}
		}
	}
	return derived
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
func (p *Plan) Fits(layout *change.Layout) bool {
	return layout.TransformsHash == p.fingerprint && p.concealsAlike(layout)
}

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
	for i := range p.stages {
		next, err := p.stages[i].run(b)
		if err != nil {
			return nil, p.explain(&p.stages[i], layout, b, err)
		}
		b = next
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
