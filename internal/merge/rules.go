package merge

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// Fold implements change.Rules. A shadow is a whole table.
func (s *sink) Fold(name change.TableName) change.TableName {
	folded := s.Sink.Fold(name.Whole())
	if !name.IsBookkeeping() {
		folded.Member = name.Member
	}
	return folded
}

// Refusal implements change.Rules.
func (s *sink) Refusal(layout *change.Layout) error { return s.Sink.Refusal(withMember(layout)) }

// CanAlter implements change.Rules. A changelog has no schema events for members, so one whose old rows would read otherwise is sent anew.
func (s *sink) CanAlter(before, after *change.Layout) bool {
	if s.Changelog && after.MemberColumn != "" && changesValues(before, after, func(string) bool { return true }) {
		return false
	}
	return s.Sink.CanAlter(withMember(before), withMember(after))
}

// Check implements change.SinkTables. One member of each merged table stands for all.
func (s *sink) Check(ctx context.Context, copies []*change.Copy) ([]change.Finding, error) {
	var checked []*change.Copy
	seen := map[change.TableName]bool{}
	for _, c := range copies {
		if !s.isPart(c.Name) {
			checked = append(checked, s.own(c))
		} else if name := s.holderOf(c.Name); !seen[name] {
			seen[name], checked = true, append(checked, s.own(c).At(name))
		}
	}
	return s.Sink.Check(ctx, checked)
}

// Stamps implements change.SinkTables. The members of a table that is gone from the sink are gone with it.
func (s *sink) Stamps(ctx context.Context, databases []string) (map[change.TableName]change.CopyID, error) {
	for _, t := range s.tables {
		if !slices.Contains(databases, t.Copy.Name.Database) {
			databases = append(slices.Clip(databases), t.Copy.Name.Database)
		}
	}
	s.forgetFacts()
	found, err := s.Sink.Stamps(ctx, databases)
	if err != nil {
		return nil, err
	}
	stamps := map[change.TableName]change.CopyID{}
	for name, id := range found {
		name.Member = strings.TrimPrefix(name.Member, s.label(""))
		stamps[name] = id
	}
	for _, t := range slices.Collect(maps.Values(s.tables)) {
		if found[s.Sink.Fold(t.Copy.Name)] != t.Copy.ID {
			s.forget(t)
			continue
		}
		for _, m := range t.members {
			stamps[m.Name] = m.ID
		}
	}
	return stamps, nil
}

// Inspect implements change.SinkTables. Within the job's own merged table it finds only the member.
func (s *sink) Inspect(ctx context.Context, name change.TableName, layout *change.Layout) (_ change.ExistingTable, err error) {
	if !s.isPart(name) {
		return s.Sink.Inspect(ctx, name.Whole(), withMember(layout))
	}
	holder := s.holderOf(name)
	existing, known := s.existing[holder]
	if !known {
		if existing, err = s.Sink.Inspect(ctx, holder, nil); err != nil {
			return existing, err
		}
		s.existing[holder] = existing
	}
	switch t := s.tableOf(name); {
	case t == nil:
		return existing, nil
	case existing.Stamp != t.Copy.ID:
		s.forget(t)
		return existing, nil
	case t.members[name.Member] == nil:
		return change.ExistingTable{}, nil
	default:
		return change.ExistingTable{Exists: true, HasRows: true, Stamp: t.members[name.Member].ID}, nil
	}
}

// HighestVersion implements change.RowWriter. A member's is that of its whole table.
func (s *sink) HighestVersion(ctx context.Context, c *change.Copy) (highest uint64, err error) {
	t := s.tableOf(c.Name)
	if !s.isPart(c.Name) {
		return s.Sink.HighestVersion(ctx, s.own(c))
	} else if t == nil {
		return 0, nil
	}
	highest, known := s.highest[t.Name]
	if !known {
		if highest, err = s.Sink.HighestVersion(ctx, &t.Copy); err == nil {
			s.highest[t.Name] = highest
		}
	}
	return highest, err
}

type adopter struct{ change.Adopter }

func (a adopter) Fit(ctx context.Context, name change.TableName, plain *change.Layout, options change.FitOptions) (change.FitResult, error) {
	if name.Member != "" {
		return change.FitResult{Mismatch: "table_merge writes only to tables that the job has made; give the merged table another name"}, nil
	}
	return a.Adopter.Fit(ctx, name, plain, options)
}
