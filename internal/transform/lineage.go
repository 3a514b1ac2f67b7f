package transform

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/transform/query"
)

// ErrInherited marks the failure of a step that a table takes from its lineage.
var ErrInherited = errors.New("it may hold what the job leaves out")

// restricts reports whether a step may keep columns or rows from the sink.
func (s *step) restricts() bool {
	return s.Filter != nil || s.Conceal != nil || s.Replace != nil || s.listsColumns() || s.query != nil && s.query.Where != nil
}

// listsColumns reports whether a step names each column that passes it.
func (s *step) listsColumns() bool {
	if s.query != nil {
		return !slices.ContainsFunc(s.query.Items, query.Item.IsStar)
	}
	return s.FieldMapper != nil || s.Filter != nil && s.Filter.Include != nil
}

// Restricts reports whether any step may keep columns or rows from the sink.
func (r Chain) Restricts() bool {
	return slices.ContainsFunc(r.steps, func(s step) bool { return s.restricts() })
}

// matching returns the positions of the steps whose patterns choose a name.
func (r Chain) matching(source change.TableName) (positions []int) {
	name := source
	for i := range r.steps {
		if s := &r.steps[i]; s.IsFor(source, name) {
			positions, name = append(positions, i), s.Renamed(name)
		}
	}
	return positions
}

// anyBeyond reports whether one of some steps, which is not among the others, passes a test.
func (r Chain) anyBeyond(some, others []int, test func(*step) bool) bool {
	return slices.ContainsFunc(some, func(i int) bool { return !slices.Contains(others, i) && test(&r.steps[i]) })
}

// Lineage returns, sorted, those of the origins under whose names a step leaves out what none does under this name.
func (r Chain) Lineage(name change.TableName, origins []change.TableName) (lineage []change.TableName) {
	for _, origin := range origins {
		if !slices.Contains(lineage, origin) && r.anyBeyond(r.matching(origin), r.matching(name), (*step).restricts) {
			lineage = append(lineage, origin)
		}
	}
	slices.SortFunc(lineage, change.TableName.Compare)
	return lineage
}

// inherited returns the positions of the steps that a table takes from its lineage. A list of
// columns for its own name is the user's last word on it. Its name in the sink stays its own.
func (r Chain) inherited(name change.TableName, lineage []change.TableName) (positions []int) {
	for _, origin := range r.Lineage(name, lineage) {
		if theirs := r.matching(origin); !r.anyBeyond(r.matching(name), theirs, (*step).listsColumns) {
			positions = append(positions, theirs...)
		}
	}
	return slices.DeleteFunc(positions, func(i int) bool {
		return r.steps[i].TableRename != nil || r.steps[i].Merge != nil || r.steps[i].SoftDelete != ""
	})
}

// Covers reports whether one of Exclusions stands for a column's name. A pattern of whole names stands for all, as another table's column of the same name may be wanted.
func (r Chain) Covers(exclusion, column string) bool {
	return exclusion == strings.ToLower(column) || slices.ContainsFunc(r.steps, func(s step) bool {
		return s.Conceal != nil && s.Conceal.Column == exclusion && (s.Conceal.MatchesIn != nil || s.Conceal.Matches(column))
	})
}

// Exclusions returns, in lower case, the names and globs that a table's steps exclude or mask.
func (r Chain) Exclusions(name change.TableName, lineage []change.TableName) (names []string) {
	for _, s := range r.stepsFor(name, lineage) {
		if s.Conceal != nil {
			names = append(names, s.Conceal.Column)
		}
		if s.Filter != nil {
			for _, excluded := range s.Filter.Exclude {
				names = append(names, strings.ToLower(excluded))
			}
		}
	}
	return names
}

// renamed returns a layout as a schema change finds it, with the name that its table gives up in its lineage.
func (r Chain) renamed(layout *change.Layout, was *Plan, c *change.SchemaChange) *change.Layout {
	layout = layout.Clone()
	layout.Lineage, layout.Excluded = r.Lineage(c.To, append(slices.Clone(layout.Lineage), c.From)), maps.Clone(was.excluded)
	return layout
}
