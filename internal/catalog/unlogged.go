package catalog

import (
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// NoteUnlogged deals with rows that changed with no row events. A table that is likely to be among
// them is outdated, and one that is unlikely only flagged. So is a copy with history, unless it surely changed,
// as a new copy would cut its history short.
func (c *Catalog) NoteUnlogged(u *change.Unlogged) {
	for _, name := range u.Tables {
		if t := c.Tables.byName[name]; t != nil {
			c.Outdate(t, u.Reason)
		}
	}
	if len(u.Databases) == 0 && !u.Anywhere {
		return
	}
	for _, t := range c.Tables.byName {
		switch likely := slices.Contains(u.Databases, t.Name.Database); {
		case !t.Followed() || t.Outdated != "" || !likely && !u.Anywhere:
		case likely && !t.Layout.History:
			c.Outdate(t, u.Reason)
		default:
			c.Flag(t, u.Reason+", which may have reached it through a trigger, view or function; have that session log rows, and run tailrace resync "+t.Name.String())
		}
	}
}

// Outdate has a table copied again. It lets a backfill that is under way end first, or frequent changes would keep any from ending.
func (c *Catalog) Outdate(t *Table, reason string) {
	if t.Followed() && t.Outdated == "" {
		t.Outdated, c.Tables.outdated[t], c.Tables.unsaved[t] = reason, true, true
	}
}

// Flag marks a followed table as perhaps wrong, until it is next admitted.
func (c *Catalog) Flag(t *Table, warning string) {
	if t.Followed() && t.Warning == "" {
		t.Warning, c.Tables.unsaved[t] = warning, true
		c.options.Log.Warn("table may be wrong", "table", t.Name.String(), "reason", warning)
	}
}
