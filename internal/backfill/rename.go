package backfill

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// rename follows renames that happen at once. A copy travels with its table,
// except that readers of a name never lose a whole copy to a lesser one: where
// the arriving table has none to offer, the entry stays and is copied again.
func (r *Registry) rename(renames []*change.SchemaChange) error {
	stays := r.stayingNames(renames)
	leaving := map[change.TableName]*Table{}
	for _, c := range renames {
		if t := r.present(c.From); t != nil && !stays[c.From] {
			leaving[c.From] = t
		}
	}
	var travellers []*change.SchemaChange
	for _, c := range renames {
		switch t := leaving[c.From]; {
		case t == nil:
		case stays[c.To]:
			r.drop(t, "it was renamed to "+c.To.String()+", which is copied again")
		case r.rules.Others.selects(c.To):
			if err := r.handOver(t, c.To); err != nil {
				return err
			}
		case !r.rules.Selects(c.To):
			r.Forget(t, "it was renamed to "+c.To.String()+", which this process doesn't select")
		default:
			travellers = append(travellers, c)
			r.leaveName(t)
		}
	}
	moves := map[*Table]change.TableName{}
	for _, c := range travellers {
		t := leaving[c.From]
		if r.takeName(t, c.To); t.Copy != nil && t.Copy.ID != "" && r.rules.Allows(change.RenameTable) {
			moves[t] = r.rules.Sink.Target(c.To)
		}
	}
	for _, c := range renames {
		switch reason := c.From.String() + " was renamed into its place"; {
		case stays[c.To]:
			r.Distrust(r.Want(c.To, reason), reason)
		case leaving[c.From] != nil || !r.rules.Selects(c.To):
		case stays[c.From] || r.rules.Others.selects(c.From):
			r.Want(c.To, reason)
		default:
			r.strangers = append(r.strangers, c.To)
		}
	}
	return r.move(moves)
}

// handOver gives up a table whose new name is another shard's, which copies it afresh.
func (r *Registry) handOver(t *Table, to change.TableName) error {
	reason := "it was renamed to " + to.String() + ", which another shard copies"
	switch {
	case !r.rules.Allows(change.RenameTable) && t.Copy != nil:
		return r.Fail(t, errors.New(reason+", so its copy can't go on under the old name as the filter of rename.table asks; "+
			"allow rename.table in schema-changes, or set on-table-error = park and then resync the table to let it go"))
	case t.HasRowsMissingAtSource || t.Layout != nil && len(t.Layout.Retained()) > 0: // only the copy has that data
		t.HasRowsMissingAtSource = t.Copy != nil
		r.Forget(t, reason)
	default:
		r.drop(t, reason)
	}
	return nil
}

// stayingNames finds the entries that keep their name although another table arrives there.
func (r *Registry) stayingNames(renames []*change.SchemaChange) map[change.TableName]bool {
	mirrors := !slices.ContainsFunc([]change.Clause{change.AddColumn, change.DropColumn, change.ModifyColumn,
		change.ChangeColumn, change.RenameTable, change.DropTable}, func(c change.Clause) bool { return !r.rules.Allows(c) })
	goesOn := map[change.TableName]bool{}
	for _, c := range renames {
		goesOn[c.From] = r.rules.Selects(c.To)
	}
	stays := map[change.TableName]bool{}
	for again := true; again; {
		again = false
		for _, c := range renames {
			holder, arriving := r.byName[c.To], r.present(c.From)
			if holder == nil || stays[c.To] || !r.rules.Selects(c.To) {
				continue
			}
			brings := arriving != nil && !stays[c.From]
			replaceable := holder.Copy == nil && (holder.State == Absent || goesOn[c.To]) ||
				brings && arriving.State == Live && mirrors && holder.State != Absent && goesOn[c.To]
			if !brings || !replaceable {
				stays[c.To], again = true, true
			}
		}
	}
	return stays
}

// leaveName takes a table out of the registry. A listed name stays behind, to await its next table.
func (r *Registry) leaveName(t *Table) {
	delete(r.byName, t.Name)
	if t.Listed {
		left := &Table{ID: r.nextID(), Name: t.Name, Listed: true}
		r.byName[t.Name] = left
		r.setState(left, Absent, "it was renamed")
	}
}

func (r *Registry) takeName(t *Table, name change.TableName) {
	r.rules.Log.Info("table is renamed", "table", t.Name.String(), "to", name.String())
	awaiting := r.byName[name]
	if t.Listed = awaiting != nil && awaiting.Listed; awaiting != nil {
		r.setState(awaiting, Absent, "")
	}
	t.Name, t.Target, r.byName[name] = name, r.rules.Sink.Target(name), t
	r.touch(t)
}

// move plans the steps that take copies to their new names.
func (r *Registry) move(moves map[*Table]change.TableName) error {
	if r.rules.Changelog {
		for _, t := range sorted(maps.Keys(moves)) {
			r.plan(t, change.Drop, t.Copy, nil)
			t.Copy = nil
			r.Readmit(t, "it was renamed, so its events start anew under that name")
		}
		return nil
	}
	if err := r.vetMoves(moves); err != nil {
		return err
	}
	tables := sorted(maps.Keys(moves))
	// A dead writer's rows for a name must not land in the copy that takes it. Altering nothing raises the floor.
	for _, t := range tables {
		if t.Copy.Layout != nil {
			r.planPast(t, change.Alter, t.Copy, t.Copy)
		}
	}
	// Exchanges go first, so that a name that has a table before and after is never without one.
	for _, exchangesOnly := range []bool{true, false} {
		for _, t := range tables {
			from, existing := t.Copy, r.ownerOf(moves[t])
			if existing == t || existing == nil && exchangesOnly {
				continue
			}
			t.Copy = &change.Copy{ID: from.ID, Name: moves[t], Layout: from.Layout}
			r.plan(t, change.Move, t.Copy, from)
			r.own(t)
			if existing != nil {
				existing.Copy = &change.Copy{ID: existing.Copy.ID, Name: from.Name, Layout: existing.Copy.Layout}
				r.own(existing)
			}
		}
	}
	return nil
}

// vetMoves fails each table whose way is blocked, which may in turn block others.
func (r *Registry) vetMoves(moves map[*Table]change.TableName) error {
	for again := true; again; {
		again = false
		for t, target := range moves {
			if err := r.blocked(t, target, moves); err != nil {
				if err := r.Fail(t, err); err != nil {
					return err
				}
				delete(moves, t)
				again = true
			}
		}
	}
	return nil
}

func (r *Registry) blocked(t *Table, target change.TableName, moves map[*Table]change.TableName) error {
	for other, otherTarget := range moves {
		if other != t && r.rules.Sink.Fold(otherTarget) == r.rules.Sink.Fold(target) {
			return r.collision(target, other)
		}
	}
	owner := r.ownerOf(target)
	if _, makesWay := moves[owner]; makesWay || owner == nil && r.vacated(target) {
		return nil
	} else if owner != nil {
		return r.collision(target, owner)
	}
	existing, err := r.rules.Sink.Inspect(target, nil)
	if err == nil && existing.Exists {
		return fmt.Errorf("it was renamed, and the sink already has a table %s that this job didn't write; drop or rename that one", target)
	}
	return err
}
