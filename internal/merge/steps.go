package merge

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/checkpoint"
	"github.com/tailrace-cdc/tailrace/internal/crash"
)

// Apply implements change.SinkTables. A member's step may take several of the sink's, and commits how far it has got.
func (s *sink) Apply(ctx context.Context, step *change.Step) error {
	clear(s.named)
	if step.Copy.Name.Member == "" {
		return s.Sink.Apply(ctx, step)
	}
	t := s.tableOf(step.Copy.Name)
	if !s.isPart(step.Copy.Name) {
		inner := *step
		inner.Copy, inner.Other = *s.own(&step.Copy), s.own(step.Other)
		if step.Action == change.CarryOver { // which joins on the member too
			inner.Other.Name = s.holderOf(step.Other.Name)
		}
		return s.Sink.Apply(ctx, &inner)
	}
	if err := s.applyToMember(ctx, t, step); err != nil {
		return err
	}
	return s.show(ctx, step.Copy.Name)
}

func (s *sink) applyToMember(ctx context.Context, t *table, step *change.Step) error {
	switch isMember := t.memberOf(&step.Copy) != nil; {
	case t == nil && (step.Action == change.Create || step.Action == change.Move):
		return s.found(ctx, step)
	case step.Action == change.Create && !isMember:
		if err := s.widen(ctx, t, step); err != nil {
			return err
		}
		s.enrol(t, step)
		return nil
	case step.Action == change.Move && !isMember:
		if err := s.replace(ctx, t, step, s.own(step.Other)); err != nil {
			return err
		}
		return s.trim(ctx, t, step)
	case step.Action == change.Drop && isMember:
		return s.drop(ctx, t, step)
	case step.Action == change.Create || step.Action == change.Move || step.Action == change.Drop:
		return s.trim(ctx, t, step)
	case !isMember:
		return &change.LostCopyError{Name: step.Copy.Name}
	case step.Action == change.Alter:
		return s.alter(ctx, t, step)
	case step.Action == change.Truncate:
		return s.rewrite(ctx, t, step, nil, func() {})
	case step.Action == change.SetAside:
		return s.setAside(ctx, t, step)
	case step.Action == change.RaiseFloor:
		return s.raiseFloor(ctx, t, step.Floor)
	default:
		return s.Sink.Apply(ctx, &change.Step{ID: step.ID, Action: step.Action, Copy: t.Copy, SQL: step.SQL})
	}
}

// found makes a merged table out of its first member, or out of that one's shadow.
func (s *sink) found(ctx context.Context, step *change.Step) error {
	t := &table{members: map[string]*checkpoint.Member{}, spare: &sync.Pool{},
		Merged: checkpoint.Merged{Name: s.Sink.Fold(step.Copy.Name.Whole()), Copy: *s.own(&step.Copy).At(s.holderOf(step.Copy.Name)), LastStep: step.ID}}
	if _, err := s.viewWith(ctx, step.Copy.Name, &t.Copy); err != nil {
		return err
	}
	inner := *step
	if inner.Copy, inner.Other = t.Copy, nil; step.Action == change.Move {
		inner.Other = s.own(step.Other)
	}
	if err := s.Sink.Apply(ctx, &inner); err != nil {
		return err
	}
	delete(s.existing, t.Copy.Name)
	delete(s.shown, t.Name)
	s.enrol(t, step)
	return s.save(ctx, t)
}

// reshape alters the merged table. A replay comes to the same layout under the same number, so its stamp tells what is left to do.
func (s *sink) reshape(ctx context.Context, t *table, step *change.Step, layout *change.Layout) error {
	inner := &change.Step{ID: t.LastStep + 1, Action: change.Alter, Copy: *t.Copy.WithLayout(layout), Other: new(t.Copy), Floor: max(step.Floor, t.floor)}
	err := s.applyUnderView(ctx, step.Copy.Name, inner)
	if err == nil {
		t.Copy, t.spare = inner.Copy, &sync.Pool{}
	} else if change.IsTransient(err) || ctx.Err() != nil {
		return err
	}
	crash.At(crash.StepHalfApplied)
	t.LastStep++
	delete(s.shown, t.Name)
	return errors.Join(err, s.save(ctx, t))
}

// widen makes room in the merged table for the rows of a step's copy.
func (s *sink) widen(ctx context.Context, t *table, step *change.Step) error {
	union, err := t.Copy.Layout.Union(withMember(step.Copy.Layout))
	if err != nil {
		return fmt.Errorf("it can't be merged into that table, as %w", err)
	} else if union.SameTable(t.Copy.Layout) {
		return nil
	}
	if err := s.Sink.Refusal(union); err != nil {
		return err
	} else if !s.Sink.CanAlter(t.Copy.Layout, union) {
		return fmt.Errorf("the sink can't widen the table for it in place; give each column that differs one type with a define_sink_type transform, "+
			"then drop %s there and start the job again, which copies each member afresh", t.Copy.Name)
	}
	return s.reshape(ctx, t, step, union)
}

// trim drops the fields that no member has any more. One that the sink can't drop stays, full of NULL. t may be nil.
func (s *sink) trim(ctx context.Context, t *table, step *change.Step) error {
	if t == nil {
		return nil
	}
	layout := t.Copy.Layout.Clone()
	layout.Fields = slices.DeleteFunc(layout.Fields, func(f change.Field) bool { return f.ID != memberField.ID && !t.uses(f.Name, "") })
	if len(layout.Fields) == len(t.Copy.Layout.Fields) || !s.Sink.CanAlter(t.Copy.Layout, layout) {
		return nil
	}
	return s.reshape(ctx, t, step, layout)
}

// uses reports whether any member but one has a column.
func (t *table) uses(column, except string) bool {
	for name, m := range t.members {
		if name != except && slices.ContainsFunc(m.Columns, func(own string) bool { return change.SameColumnName(own, column) }) {
			return true
		}
	}
	return false
}

func (s *sink) raiseFloor(ctx context.Context, t *table, floor uint64) error {
	if !s.LateWrites || floor <= t.floor {
		return nil
	}
	t.floor = floor
	return s.Sink.Apply(ctx, &change.Step{ID: t.LastStep, Action: change.RaiseFloor, Copy: t.Copy, Floor: floor})
}

func (s *sink) drop(ctx context.Context, t *table, step *change.Step) error {
	if len(t.members) == 1 {
		if err := s.applyUnderView(ctx, step.Copy.Name, &change.Step{ID: step.ID, Action: change.Drop, Copy: t.Copy}); err != nil {
			return err
		}
		s.forget(t)
		s.forgetFacts()
		delete(s.shown, t.Name)
		return s.commit(ctx, nil)
	}
	if err := s.rewrite(ctx, t, step, nil, func() {
		s.unsaved[t.members[step.Copy.Name.Member].Name] = true
		delete(t.members, step.Copy.Name.Member)
	}); err != nil {
		return err
	}
	return s.trim(ctx, t, step)
}

// alter writes a member's rows again if their values change. They go by way of a table of their own, from which that can be repeated.
func (s *sink) alter(ctx context.Context, t *table, step *change.Step) (err error) {
	staged := s.own(&step.Copy)
	staged.ID.Serial = step.ID
	staged.Name.Table = change.BookkeepingPrefix + "_member_" + staged.ID.String()
	switch isStaged := t.Step == step.ID && t.Staged; {
	case t.memberOf(&step.Copy).Step == step.ID:
	case isStaged || changesValues(step.Other.Layout, step.Copy.Layout, func(column string) bool { return t.uses(column, step.Copy.Name.Member) }):
		if !isStaged {
			err = s.stage(ctx, t, step, staged)
		}
		if err == nil {
			err = s.replace(ctx, t, step, staged)
		}
	default:
		if err = s.widen(ctx, t, step); err == nil {
			s.enrol(t, step)
		}
	}
	if t.Step == step.ID && !change.IsTransient(err) && ctx.Err() == nil {
		err = errors.Join(err, s.Sink.Apply(ctx, &change.Step{ID: step.ID, Action: change.Drop, Copy: *staged}))
	}
	if err != nil {
		return err
	}
	return s.trim(ctx, t, step)
}

// changesValues reports whether a member's rows would read otherwise after an Alter step, given which columns stay if it drops them.
func changesValues(before, after *change.Layout, stays func(column string) bool) bool {
	return slices.ContainsFunc(after.Fields, func(f change.Field) bool {
		old := before.Field(f.ID)
		return old == nil && !f.Initial.Null || old != nil && !change.SameColumnName(old.Name, f.Name)
	}) || slices.ContainsFunc(before.Fields, func(f change.Field) bool {
		return after.Field(f.ID) == nil && (after.Find(f.Name) >= 0 || stays(f.Name) || after.Keyless())
	})
}

func (s *sink) stage(ctx context.Context, t *table, step *change.Step, staged *change.Copy) error {
	before := step.Other.Layout
	if err := s.copyOut(ctx, t, step, step.Other, staged, func(b *change.Batch) *change.Batch {
		return s.led(step.Copy.Name.Member, b.Widened(before, step.Copy.Layout, func(f *change.Field) int { return before.Position(f.ID) }))
	}); err != nil {
		return err
	}
	t.Staged = true
	return s.save(ctx, t)
}
