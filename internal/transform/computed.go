package transform

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/transform/query"
)

// A stage is one thing that a plan does to each batch.
type stage struct {
	run func(*change.Batch) (*change.Batch, error)
	// what and cure word a *query.RowError.
	what, cure string
}

func (p *Plan) addStage(run func(*change.Batch) *change.Batch) {
	p.stages = append(p.stages, stage{run: func(b *change.Batch) (*change.Batch, error) { return run(b), nil }})
}

// addColumn adds a stage that appends a column to the batch, and returns where.
func (p *Plan) addColumn(name, cure string, compute func(*change.Batch) (change.Vector, error)) (at int) {
	p.stages = append(p.stages, stage{what: "its column " + name, cure: cure, run: func(b *change.Batch) (*change.Batch, error) {
		v, err := compute(b)
		return &change.Batch{Ops: b.Ops, Versions: b.Versions, Columns: append(slices.Clip(b.Columns), v)}, err
	}})
	p.width++
	return p.width - 1
}

// onlyKeyCounts reports whether a row's other values are blanks, or will be thrown away.
func (p *Plan) onlyKeyCounts(b *change.Batch, row int) bool {
	return b.Ops[row] == change.Delete && (p.source.BeforeCure != "" || !p.needsBefore && p.deletedAt == 0)
}

const guardIt = "guard the expression with CASE or TRY_CAST"

// explain names the row by as much of its key as the sink may see.
func (p *Plan) explain(s *stage, layout *change.Layout, b *change.Batch, err error) error {
	failure, isOfRow := errors.AsType[*query.RowError](err)
	if !isOfRow {
		return err
	}
	var key []string
	for _, c := range p.keyColumns(layout) {
		at := p.source.Position(c.ID)
		text := b.Columns[at].Text(&p.source.Columns[at].Type, failure.Row)
		for _, m := range c.masks {
			text = m.masker()(nil, text)
		}
		key = append(key, fmt.Sprintf("%s = %.80q", c.Name, text))
	}
	row := "a row without a key"
	if key != nil {
		row = "the row with " + strings.Join(key, ", ")
	}
	return fmt.Errorf("%s can't be computed for %s, as %w; %s and start the job again, or correct the row at the source and run tailrace resync for the table",
		s.what, row, err, s.cure)
}

// keyColumns returns those of the copy's key, or for a copy without one those of the source's that it shows.
func (p *Plan) keyColumns(layout *change.Layout) []viewColumn {
	return slices.DeleteFunc(slices.Clone(p.view), func(c viewColumn) bool {
		if at := layout.PositionOfColumn(c.ID); c.Role != change.Copied || at < 0 {
			return true
		} else if !layout.Keyless() {
			return !layout.InKey(layout.Fields[at].ID)
		}
		return !slices.ContainsFunc(p.source.UniqueKey(), func(part change.IndexPart) bool { return part.ColumnID == c.ID })
	})
}

func (b binder) selectWhere(q *query.Query) error {
	if q.Where != nil {
		condition, err := q.Where.CompileCondition(b.judge, b.zone)
		if err != nil {
			return err
		}
		b.needsBefore, b.filters = true, true
		b.stages = append(b.stages, stage{what: "its WHERE", cure: guardIt, run: func(rows *change.Batch) (*change.Batch, error) {
			passed, err := condition.Test(rows)
			if err != nil {
				return nil, err
			}
			return where(rows, passed), nil
		}})
	}
	return b.choose(q.Items)
}

// judge is the query.Resolver of a WHERE.
func (b binder) judge(name string) (int, *change.Type, error) {
	c, err := b.read(name)
	if err == nil && c.Role == change.Metadata && !b.AppendOnly {
		err = errors.New("its WHERE reads metadata, by which a row's delete would be judged otherwise than its insert; " +
			"use FilterRowKind, or put RowKindExtractor before it")
	}
	b.judged = append(b.judged, c)
	return c.at, &c.Type, err
}

// read finds a column on whose values others depend.
func (b binder) read(name string) (viewColumn, error) {
	at, _ := b.find(name)
	if at < 0 {
		return viewColumn{}, noColumn(name)
	}
	b.inputs = append(b.inputs, b.view[at])
	return b.view[at], nil
}

// computed returns a new column for the view. One that depends on metadata is metadata too, as the source has nothing to compare it with.
func (b binder) computed(name string, value *query.Expr, cure string) (viewColumn, error) {
	role := change.Computed
	program, err := value.Compile(func(column string) (int, *change.Type, error) {
		c, err := b.read(column)
		if c.Role == change.Metadata {
			role = change.Metadata
		}
		return c.at, &c.Type, err
	}, b.zone)
	if err != nil {
		return viewColumn{}, fmt.Errorf("column %s: %w", name, err)
	}
	at := b.addColumn(name, cure, func(rows *change.Batch) (change.Vector, error) {
		return program.Compute(rows, func(row int) bool { return b.onlyKeyCounts(rows, row) })
	})
	return b.added(change.Column{Name: name, Type: program.Type, Nullable: true, Role: role}, at), nil
}

// added numbers a column that a step makes.
func (p *Plan) added(c change.Column, at int) viewColumn {
	p.lastAdded[c.Role]++
	c.ID = addedID(c.Role, p.lastAdded[c.Role], 0)
	return viewColumn{Column: c, at: at, baseID: p.lastAdded[c.Role]}
}

// replace puts a computed column in the place of another.
func (b binder) replace(name string, value *query.Expr) (err error) {
	at, dropped := b.find(name)
	if at >= 0 {
		b.view[at], err = b.computed(b.view[at].Name, value, "change the transform")
	} else if !dropped {
		return noColumn(name)
	}
	return err
}

// retype gives a column another type, in which each value must read as it did. So it stays the same column, in a key too.
func (b binder) retype(name, typeName string) error {
	to, _ := query.ParseType(typeName) // NewChain has checked it
	at, dropped := b.find(name)
	if at < 0 && dropped {
		return nil
	}
	from, err := b.read(name)
	if err != nil {
		return err
	}
	f := &change.Field{Type: to, Nullable: from.Nullable, UserType: &change.UserType{Type: typeName, Zone: change.ZoneOf(b.zone)}}
	c := &b.view[at]
	c.Type, c.Default, c.retyped = to, &change.Default{}, true
	c.at = b.addColumn(c.Name, "give it another type in the transform", func(rows *change.Batch) (change.Vector, error) {
		v, unfit := convertValues(&from.Type, f, rows.Columns[from.at], rows.Len(), func(row int) bool { return b.onlyKeyCounts(rows, row) })
		if unfit >= 0 {
			return v, &query.RowError{Row: unfit, Err: errors.New("its value doesn't fit " + typeName)}
		}
		return v, nil
	})
	return nil
}

// readsAlike reports whether each row gets the same filters' verdicts, computed values and masks under this plan as under an earlier one.
func (p *Plan) readsAlike(earlier *Plan) bool {
	alike := func(before, after viewColumn) bool {
		return before.ID == after.ID && before.Type.WidensTo(&after.Type) && query.Alike(&before.Type, &after.Type) && (after.Nullable || !before.Nullable)
	}
	return slices.EqualFunc(earlier.inputs, p.inputs, alike) && !slices.ContainsFunc(p.masked, func(after viewColumn) bool {
		at := slices.IndexFunc(earlier.masked, func(before viewColumn) bool { return before.ID == after.ID })
		return at >= 0 && (!alike(earlier.masked[at], after) || earlier.masked[at].Type.Scale != after.Type.Scale)
	})
}
