package catalog

import (
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/crash"
)

// A Step is a change to the sink on behalf of a table.
type Step struct {
	change.Step
	TableID uint64
}

// Steps holds the steps that are yet to be applied, in order. No row may be written before they are.
type Steps struct {
	pending  []Step
	sequence *change.Sequence
	// lastID numbers tables, copies and steps.
	lastID uint64
	// memberFloor is the highest floor that this process has planned for a merged table.
	memberFloor uint64
}

// Outranks reports whether the steps of other members may have closed a copy to the versions that follow one.
func (s *Steps) Outranks(c *change.Copy, version uint64) bool {
	return c.Name.Member != "" && version < s.memberFloor
}

// Pending returns the steps. The slice is good until the next change.
func (s *Steps) Pending() []Step { return s.pending }

// Done removes the first step.
func (s *Steps) Done() { s.pending = s.pending[1:] }

// SetOrigin gives the steps that have no origin this one, which may be nil.
func (s *Steps) SetOrigin(origin *change.Origin) {
	for i := range s.pending {
		if origin != nil && s.pending[i].Origin == nil {
			s.pending[i].Origin = new(*origin)
		}
	}
}

// RaiseFloor plans to close a table's destination to a dead writer, whose versions lie between committed and the sequence.
// There is such a step for every table at once, so it goes without a layout until it is applied.
func (s *Steps) RaiseFloor(t *Table, committed uint64) {
	s.plan(t, change.RaiseFloor, t.Destination().WithLayout(nil), nil).Below = committed
}

func (s *Steps) nextID() uint64 {
	s.lastID++
	return s.lastID
}

// plan returns the step, which may be filled in until the next is planned. One that writes a member's rows gets versions of its own.
func (s *Steps) plan(t *Table, action change.Action, subject, other *change.Copy) *Step {
	writesRows := action == change.Alter || action == change.Truncate || action == change.Drop || action == change.Move || action == change.SetAside
	if writesRows && subject.Name.Member != "" && !subject.Name.IsBookkeeping() {
		s.sequence.RaiseAbove(0)
		defer func() { s.sequence.RaiseAbove(s.sequence.AtBoundary() + change.MemberVersions) }()
	}
	if subject.Name.Member != "" {
		s.memberFloor = s.sequence.AtBoundary()
	}
	s.pending = append(s.pending, Step{TableID: t.ID,
		Step: change.Step{ID: s.nextID(), Action: action, Copy: *subject, Other: other, Floor: s.sequence.AtBoundary()}})
	return &s.pending[len(s.pending)-1]
}

// planStatement plans a step of a statement, whose floor is above every earlier row.
// The last chunk before the statement may bear the boundary's own sequence.
func (s *Steps) planStatement(t *Table, action change.Action, subject, other *change.Copy) {
	step := s.plan(t, action, subject, other)
	step.Floor++
	if action == change.Truncate && crash.Disabled(crash.TruncateFloor) {
		step.Floor = 0
	}
}

// vacate reports whether a step takes a table away from a name.
func (s *Steps) vacate(name change.TableName) bool {
	return slices.ContainsFunc(s.pending, func(step Step) bool {
		return step.Action == change.Drop && step.Copy.Name == name || step.Action == change.Move && step.Other.Name == name
	})
}

// concern reports whether a step has a copy as its subject.
func (s *Steps) concern(c *change.Copy) bool {
	return slices.ContainsFunc(s.pending, func(step Step) bool { return step.Copy.ID == c.ID })
}

func (s *Steps) dropShadow(t *Table) {
	if t.Shadow != nil {
		s.plan(t, change.Drop, t.Shadow, nil)
		t.Shadow = nil
	}
}
