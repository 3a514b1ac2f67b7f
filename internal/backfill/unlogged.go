package backfill

import (
	"maps"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// NoteUnlogged deals with rows that changed with no row events. A table that is likely to be among
// them is outdated, and one that is unlikely only flagged. So is a trail, unless it surely changed,
// as a new copy would cut its history short.
func (r *Registry) NoteUnlogged(u *change.Unlogged) {
	for _, name := range u.Tables {
		if t := r.byName[name]; t != nil {
			r.outdate(t, u.Reason)
		}
	}
	if len(u.Databases) == 0 && !u.Anywhere {
		return
	}
	for _, t := range r.byName {
		switch likely := slices.Contains(u.Databases, t.Name.Database); {
		case !t.Followed() || t.Outdated != "" || !likely && !u.Anywhere:
		case likely && !t.Layout.History:
			r.outdate(t, u.Reason)
		default:
			r.Flag(t, u.Reason+", which may have reached it through a trigger, view or function; have that session log rows, and run tailrace resync "+t.Name.String())
		}
	}
}

// outdate lets a backfill that is under way end first, or frequent changes would keep any from ending.
func (r *Registry) outdate(t *Table, reason string) {
	if t.Followed() && t.Outdated == "" {
		t.Outdated, r.outdated[t], r.unsaved[t] = reason, true, true
	}
}

// OutdatedTables returns the live tables that wait to be copied again.
func (r *Registry) OutdatedTables() []*Table {
	maps.DeleteFunc(r.outdated, func(t *Table, _ bool) bool { return t.Outdated == "" })
	return slices.DeleteFunc(sorted(maps.Keys(r.outdated)), func(t *Table) bool { return t.State != Live })
}

// Flag marks a followed table as perhaps wrong, until it is next admitted.
func (r *Registry) Flag(t *Table, warning string) {
	if t.Followed() && t.Warning == "" {
		t.Warning, r.unsaved[t] = warning, true
		r.rules.Log.Warn("table may be wrong", "table", t.Name.String(), "reason", warning)
	}
}
