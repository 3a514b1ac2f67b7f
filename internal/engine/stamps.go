package engine

import (
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/catalog"
	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A stampCheck reads the stamps of the job's copies, in case one was dropped or taken by another job.
type stampCheck struct {
	databases []string
	// copies holds the destination that each of tables had when the check began.
	tables []*catalog.Table
	copies []*change.Copy
	found  map[change.TableName]change.CopyID
}

func newStampCheck(tables []*catalog.Table) *stampCheck {
	check := &stampCheck{}
	for _, t := range tables {
		for _, c := range []*change.Copy{t.Copy, t.Shadow} {
			if c != nil {
				check.databases = append(check.databases, c.Name.Database)
			}
		}
		if t.Followed() {
			check.tables, check.copies = append(check.tables, t), append(check.copies, t.Destination())
		}
	}
	slices.Sort(check.databases)
	check.databases = slices.Compact(check.databases)
	return check
}

// judge flags a copy that is gone. For one that is another job's now it ends the run, and the next finds the table taken.
func (check *stampCheck) judge(tables *catalog.Catalog, rules change.Rules) error {
	for i, t := range check.tables {
		c := check.copies[i]
		switch stamp := check.found[rules.Fold(c.Name)]; {
		case stamp == c.ID || t.Destination() != c:
		case !stamp.IsZero():
			return change.Transient(fmt.Errorf("another copy has taken the place of %s in the sink", c.Name))
		default:
			tables.Flag(t, "its copy is gone from the sink, or has lost its comment; start the job again, or run tailrace resync "+t.Name.String())
		}
	}
	return nil
}
