package catalog

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// Finish makes a table live once all of its history is in its destination.
func (c *Catalog) Finish(t *Table) {
	c.Tables.setState(t, Live, "")
	hadHistory := t.HasHistory
	t.HasHistory = t.Layout.History || t.Layout.KeepsDeleted()
	if t.StaleBelow > 0 { // a backfill in place has not written those rows again
		c.Steps.plan(t, change.DeleteStale, t.Copy, nil).Below = t.StaleBelow
		t.StaleBelow = 0
	}
	old, shadow := t.Copy, t.Shadow
	if shadow == nil {
		return
	}
	carried, whole := carriedFields(old.Layout, shadow.Layout)
	if carried {
		c.Steps.plan(t, change.CarryOver, shadow, old)
	}
	if takes, all := shadow.Layout.TakesDeletedFrom(old.Layout); takes {
		c.Steps.plan(t, change.KeepDeleted, shadow, old)
		hadHistory, t.HasRowsMissingAtSource = !all, false
	}
	discards := old.Unstamped || whole && !t.HasRowsMissingAtSource && !hadHistory
	if !discards && old.Name.Member != "" { // its rows are no table that could be moved aside
		c.setAside(t)
		c.options.warnOfClearValues(t, old.Layout, shadow.Layout)
		discards, t.HasHistory = true, t.Layout.History || t.Layout.KeepsDeleted()
	}
	t.Copy, t.Shadow = shadow.At(old.Name), nil
	swap := c.Steps.plan(t, change.Move, t.Copy, shadow)

	displaced := old.WithLayout(nil).At(shadow.Name)
	if discards {
		swap.Discards = true
		c.Steps.plan(t, change.Drop, displaced, nil)
		return
	}
	aside := displaced.At(keptName(old.Name, shadow.ID))
	c.Steps.plan(t, change.Move, aside, displaced)
	t.HasRowsMissingAtSource = false
	c.options.Log.Warn("the old copy holds data that the source no longer has and the new one can't take over, so it is set aside",
		"table", t.Name.String(), "kept_as", aside.Name.String())
	c.options.warnOfClearValues(t, old.Layout, shadow.Layout)
}

// warnOfClearValues follows the setting aside of a copy that may show what its successor hides.
func (o *Options) warnOfClearValues(t *Table, old, next *change.Layout) {
	if len(next.Concealed) > 0 && (old == nil || !maps.Equal(old.Concealed, next.Concealed)) {
		o.Log.Warn("the copy that is set aside was made under other masks, and may hold values in the clear", "table", t.Name.String(), "cure", "drop it in the sink")
	}
}

// keptName keeps few of the bytes that a sink may spell in three each, so that it fits where the name itself does.
func keptName(name change.TableName, id change.CopyID) change.TableName {
	const wideBytes = 40
	if strings.ContainsFunc(name.Table, func(r rune) bool { return r > unicode.MaxASCII }) {
		name.Table = strings.ToValidUTF8(name.Table[:min(len(name.Table), wideBytes)], "")
	}
	name.Table = change.Suffixed(name.Table, "_kept_"+id.String())
	return name
}

// setAside plans to save the rows of the user's table, or of a member, before they are removed.
func (c *Catalog) setAside(t *Table) {
	aside := &change.Copy{Unstamped: true, Name: keptName(t.Copy.Name, change.CopyID{Instance: c.instance, Serial: c.Steps.nextID()})}
	c.Steps.plan(t, change.SetAside, t.Copy, aside)
	t.HasRowsMissingAtSource, t.HasHistory = false, false
	c.options.Log.Warn("the copy holds data that the source doesn't, so its rows are set aside before they are removed",
		"table", t.Name.String(), "kept_as", aside.Name.String())
}

// undoSwap takes back the steps with which Finish puts a table's shadow in its copy's place, if those come next.
func (s *Steps) undoSwap(t *Table) bool {
	swap := slices.IndexFunc(s.pending, func(step Step) bool {
		return step.Action != change.CarryOver && step.Action != change.KeepDeleted && step.Action != change.SetAside
	})
	if swap < 0 || swap+1 == len(s.pending) || t.Copy == nil {
		return false
	}
	move, disposal := s.pending[swap], s.pending[swap+1]
	if move.Action != change.Move || move.Copy.ID != t.Copy.ID || !move.Other.Name.IsBookkeeping() || disposal.TableID != t.ID {
		return false
	}
	t.Copy, t.Shadow = disposal.Copy.WithLayout(nil).At(move.Copy.Name), move.Other
	t.HasRowsMissingAtSource = disposal.Action == change.Move || t.HasHistory || t.Copy.Name.Member != "" && swap > 0
	s.pending = s.pending[swap+2:]
	return true
}

// carriedFields reports whether a CarryOver step has anything to do, and whether it then saves every retained value.
func carriedFields(old, next *change.Layout) (carried, whole bool) {
	retained := next.Retained()
	if len(retained) == 0 || old == nil {
		return false, len(retained) == 0
	}
	matchable := !old.Keyless() && !next.Keyless() && !slices.ContainsFunc(old.Key, func(part change.KeyPart) bool {
		before, after := old.Field(part.FieldID), next.Field(part.FieldID)
		return after == nil || after.Role == change.Retained || !before.Type.WidensTo(&after.Type) ||
			before.Type.Kind != after.Type.Kind || before.Type.Scale != after.Type.Scale
	})
	carried = matchable && len(next.CarriedFrom(old)) > 0
	return carried, !slices.ContainsFunc(retained, func(f change.Field) bool {
		before := old.Field(f.ID)
		return before != nil && (!matchable || !before.Type.Equal(&f.Type))
	})
}
