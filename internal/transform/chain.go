package transform

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/transform/query"
)

// A Chain is a job's transforms. The zero Chain leaves every table as it is.
type Chain struct {
	transforms []change.Transform
	steps      []step
	zone       *time.Location
	changelog  bool
}

type step struct {
	change.Transform
	// query is what a step that chooses or adds columns comes to, and replacement what a Replace does.
	query       *query.Query
	replacement *query.Expr
	// table is the table's name when the step's turn comes.
	table change.TableName
	// inherited means that the step is for a table of its lineage.
	inherited bool
}

// NewChain checks transforms as far as it can without tables. zone is that of
// the times in queries, and may be nil for UTC.
func NewChain(transforms []change.Transform, zone *time.Location) (r Chain, err error) {
	r.zone = cmp.Or(zone, time.UTC)
	for _, t := range transforms {
		s := step{Transform: t}
		if err := s.parse(); err != nil {
			return r, fmt.Errorf("%s: %w", t.Origin, err)
		}
		r.steps = append(r.steps, s)
	}
	r.transforms = transforms
	return r, nil
}

func (s *step) parse() (err error) {
	switch {
	case s.SQL != "":
		s.query, err = query.Parse(s.SQL)
	case s.Replace != nil:
		s.replacement, err = query.Replaced(s.Replace)
	case s.Extract != nil:
		s.query, err = query.Extracted(s.Extract)
	case s.JSONPaths != nil:
		s.query, err = query.FromJSON(s.JSONPaths)
	case s.Copy != nil:
		s.query = &query.Query{Items: append([]query.Item{{}}, items(s.Copy)...)}
	}
	for i := 0; i < len(s.SinkTypes) && err == nil; i++ {
		_, err = query.ParseType(s.SinkTypes[i].To)
	}
	return err
}

func items(mappings []change.Mapping) (items []query.Item) {
	for _, m := range mappings {
		items = append(items, query.Item{Column: m.From, Alias: m.To})
	}
	return items
}

// ForChangelog returns the chain with plans that give a changelog its batches.
func (r Chain) ForChangelog() Chain {
	r.changelog = true
	return r
}

// stepsFor returns the steps that apply to a source table.
func (r Chain) stepsFor(source change.TableName, lineage []change.TableName) (steps []step) {
	name, inherited := source, r.inherited(source, lineage)
	for i, s := range r.steps {
		if s.inherited = !s.IsFor(source, name); s.TableFilter == nil && (!s.inherited || slices.Contains(inherited, i)) {
			s.table = name
			steps, name = append(steps, s), s.Renamed(name)
		}
	}
	return steps
}

// Name is a source table's name after the transforms. That of a merged table has the source's as its Member.
func (r Chain) Name(source change.TableName) change.TableName {
	name, merged, _ := change.Trace(r.transforms, source)
	if merged {
		name.Member = source.String()
	}
	return name
}

// NeedsOrigins reports whether any table gets metadata that only the source can tell.
func (r Chain) NeedsOrigins() bool { return stampsOf(r.steps) != nil }

// stampsOf returns the metadata that some steps need to have noted as rows are read.
func stampsOf(steps []step) (keys []string) {
	add := func(key string) {
		if metadata[key].stamp != nil && !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	for _, s := range steps {
		for _, m := range s.Metadata {
			add(m.From)
		}
		if s.SoftDelete != "" {
			add(commitStamp)
		}
	}
	return keys
}
