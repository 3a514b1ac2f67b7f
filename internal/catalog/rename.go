package catalog

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// inspectNewName asks what stands at the name that a copy may move to, unless that is a copy of the job's.
func (s *statement) inspectNewName(d *decision, c *change.SchemaChange) error {
	t := s.tables.Present(c.From)
	if t == nil || !t.Copy.Stamped() || c.To.IsZero() || c.From == c.To || !s.options.Selects(c.To) || s.options.Changelog || !s.options.Allows(change.RenameTable) {
		return nil
	}
	name := s.options.Sink.Target(c.To)
	if holder := s.tables.holderOf(name); s.isMerged(t, name) || holder != nil && holder.Copy.Stamped() {
		return nil
	}
	answer, err := d.ask(Question{Kind: Inspect, Name: name})
	if errors.Is(err, errUnanswered) || change.IsTransient(err) {
		return err
	}
	s.existing[name] = answer // any other error is that of the table, if it does move
	return nil
}

// isMerged reports whether a table's copy is a member's, or would be under another name. Such a copy can't move.
func (s *statement) isMerged(t *Table, name change.TableName) bool {
	return name.Member != "" || t.Copy != nil && t.Copy.Name.Member != ""
}

// rename follows renames that happen at once. A copy travels with its table,
// except that readers of a name never lose a whole copy to a lesser one: where
// the arriving table has none to offer, the entry stays and is copied again.
func (s *statement) rename(renames []*change.SchemaChange) error {
	stays := s.stayingNames(renames)
	leaving := map[change.TableName]*Table{}
	for _, c := range renames {
		if t := s.tables.Present(c.From); t != nil && !stays[c.From] {
			leaving[c.From] = t
		}
	}
	var moving []*change.SchemaChange
	for _, c := range renames {
		switch t := leaving[c.From]; {
		case t == nil:
		case stays[c.To]:
			s.drop(t, "it was renamed to "+c.To.String()+", which is copied again")
		case s.options.LeavesToOthers(c.To):
			if err := s.handOver(t, c.To); err != nil {
				return err
			}
		case !s.options.Selects(c.To):
			s.catalog.Forget(t, "it was renamed to "+c.To.String()+", which this process doesn't select")
		default:
			moving = append(moving, c)
			s.leaveName(t)
		}
	}
	moves := map[*Table]change.TableName{}
	for _, c := range moving {
		t := leaving[c.From]
		s.takeName(t, c.To)
		switch name := s.options.Sink.Target(c.To); {
		case !t.Copy.Stamped():
		case s.isMerged(t, name) && (s.options.Allows(change.RenameTable) || name.Member == "" || t.Copy.Name.Member == ""):
			s.catalog.evict(t, "it was renamed, so it is copied under its new name")
		case s.options.Allows(change.RenameTable):
			moves[t] = name
		}
	}
	for _, c := range renames {
		switch reason := c.From.String() + " was renamed into its place"; {
		case stays[c.To]:
			s.catalog.Distrust(s.catalog.Want(c.To, reason), reason)
		case leaving[c.From] != nil || !s.options.Selects(c.To):
		case stays[c.From] || s.options.LeavesToOthers(c.From):
			s.catalog.Want(c.To, reason)
		default:
			s.catalog.unfollowed = append(s.catalog.unfollowed, c.To)
		}
	}
	return s.move(moves)
}

// handOver gives up a table whose new name is another shard's, which copies it afresh.
func (s *statement) handOver(t *Table, to change.TableName) error {
	reason := "it was renamed to " + to.String() + ", which another shard copies"
	switch {
	case !s.options.Allows(change.RenameTable) && t.Copy != nil:
		return s.catalog.Fail(t, errors.New(reason+", so its copy can't go on under the old name as the filter of rename.table asks; "+
			"allow rename.table in schema-changes, or set on-table-error = park and then resync the table to let it go"))
	case t.HasRowsMissingAtSource || t.Layout != nil && len(t.Layout.Retained()) > 0: // only the copy has that data
		t.HasRowsMissingAtSource = t.Copy != nil
		s.catalog.Forget(t, reason)
	default:
		s.drop(t, reason)
	}
	return nil
}

// stayingNames finds the entries that keep their name although another table arrives there.
func (s *statement) stayingNames(renames []*change.SchemaChange) map[change.TableName]bool {
	filtersNothing := !slices.ContainsFunc([]change.Clause{change.AddColumn, change.DropColumn, change.ModifyColumn,
		change.ChangeColumn, change.RenameTable, change.DropTable}, func(c change.Clause) bool { return !s.options.Allows(c) })
	goesOn := map[change.TableName]bool{}
	for _, c := range renames {
		goesOn[c.From] = s.options.Selects(c.To)
	}
	stays := map[change.TableName]bool{}
	for again := true; again; {
		again = false
		for _, c := range renames {
			holder, arriving := s.tables.byName[c.To], s.tables.Present(c.From)
			if holder == nil || stays[c.To] || !s.options.Selects(c.To) {
				continue
			}
			brings := arriving != nil && !stays[c.From]
			replaceable := holder.Copy == nil && (holder.State == Absent || goesOn[c.To]) ||
				brings && arriving.State == Live && filtersNothing && holder.State != Absent && goesOn[c.To] && !s.isMerged(arriving, s.options.Sink.Target(c.To))
			if !brings || !replaceable || holder.Copy != nil && holder.Copy.Layout.KeepsDeleted() { // deleted rows stay with their name
				stays[c.To], again = true, true
			}
		}
	}
	return stays
}

// leaveName takes a table out of the catalog. A listed name stays behind, to await its next table.
func (s *statement) leaveName(t *Table) {
	delete(s.tables.byName, t.Name)
	if t.Listed {
		left := s.catalog.addName(t.Name)
		left.Listed = true
		s.tables.setState(left, Absent, "it was renamed")
	}
}

func (s *statement) takeName(t *Table, name change.TableName) {
	s.options.Log.Info("table is renamed", "table", t.Name.String(), "to", name.String())
	awaiting := s.tables.byName[name]
	if t.Listed = awaiting != nil && awaiting.Listed; awaiting != nil {
		s.tables.setState(awaiting, Absent, "")
	}
	t.Name, t.ConfiguredName, s.tables.byName[name] = name, s.options.Sink.Target(name), t
	s.tables.revise(t)
}

// move plans the steps that take copies to their new names.
func (s *statement) move(moves map[*Table]change.TableName) error {
	if s.options.Changelog {
		for _, t := range sorted(maps.Keys(moves)) {
			s.steps.plan(t, change.Drop, t.Copy, nil)
			t.Copy = nil
			s.catalog.Readmit(t, "it was renamed, so its events start anew under that name")
		}
		return nil
	}
	if err := s.checkMoves(moves); err != nil {
		return err
	}
	tables := sorted(maps.Keys(moves))
	// A dead writer's rows for a name must not land in the copy that takes it. Altering nothing raises the floor.
	for _, t := range tables {
		if t.Copy.Layout != nil {
			s.steps.planStatement(t, change.Alter, t.Copy, t.Copy)
		}
	}
	// Exchanges go first, so that a name that has a table before and after is never without one.
	for _, exchangesOnly := range []bool{true, false} {
		for _, t := range tables {
			from, holder := t.Copy, s.tables.holderOf(moves[t])
			if holder == t || holder == nil && exchangesOnly {
				continue
			}
			t.Copy = from.At(moves[t])
			s.steps.plan(t, change.Move, t.Copy, from)
			s.tables.indexCopy(t)
			if holder != nil {
				holder.Copy = holder.Copy.At(from.Name)
				s.tables.indexCopy(holder)
			}
		}
	}
	return nil
}

// checkMoves fails each table whose way is blocked, which may in turn block others.
func (s *statement) checkMoves(moves map[*Table]change.TableName) error {
	for again := true; again; {
		again = false
		tables, arrivals := sorted(maps.Keys(moves)), map[change.TableName][]*Table{}
		for _, t := range tables {
			folded := s.options.Sink.Fold(moves[t])
			arrivals[folded] = append(arrivals[folded], t)
		}
		for _, t := range tables {
			if err := s.blocked(t, moves, arrivals[s.options.Sink.Fold(moves[t])]); err != nil {
				if err := s.catalog.Fail(t, err); err != nil {
					return err
				}
				delete(moves, t)
				again = true
			}
		}
	}
	return nil
}

// blocked is given all the tables that were to move to the same name.
func (s *statement) blocked(t *Table, moves map[*Table]change.TableName, arrivals []*Table) error {
	target := moves[t]
	for _, other := range arrivals {
		if other != t && !moves[other].IsZero() {
			return s.options.collision(target, other)
		}
	}
	holder := s.tables.holderOf(target)
	switch answer := s.existing[target]; {
	case holder != nil && moves[holder].IsZero():
		return s.options.collision(target, holder)
	case holder != nil || s.steps.vacate(target):
		return nil
	case answer.Err == nil && answer.Existing.Exists:
		return fmt.Errorf("it was renamed, and the sink already has a table %s that this job didn't write; drop or rename that one", target)
	default:
		return answer.Err
	}
}
