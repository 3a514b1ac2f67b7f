package transform

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/transform/query"
)

// A Chain is a job's transforms. The zero Chain leaves every table as it is.
type Chain struct {
	steps     []step
	zone      *time.Location
	changelog bool
}

type step struct {
	change.Transform
	query *query.Query
	// table is the table's name when the step's turn comes.
	table change.TableName
}

// NewChain checks transforms as far as it can without tables. zone is that of
// the times in queries, and may be nil for UTC.
func NewChain(transforms []change.Transform, zone *time.Location) (r Chain, err error) {
	r.zone = cmp.Or(zone, time.UTC)
	for _, t := range transforms {
		s := step{Transform: t}
		if t.SQL != "" {
			if s.query, err = query.Parse(t.SQL); err != nil {
				return r, fmt.Errorf("%s: %w", t.Origin, err)
			}
		}
		r.steps = append(r.steps, s)
	}
	return r, nil
}

// ForChangelog returns the chain with plans that give a changelog its batches.
func (r Chain) ForChangelog() Chain {
	r.changelog = true
	return r
}

func (s *step) applies(name change.TableName) bool { return s.Applies == nil || s.Applies(name) }

// renamed is a table's name after the step.
func (s *step) renamed(name change.TableName) change.TableName {
	if s.TableRename == nil {
		return name
	}
	return change.TableName{Database: inCase(s.TableRename, name.Database), Table: rename(s.TableRename, name.Table)}
}

// stepsFor returns the steps that apply to a source table, and its name after them.
func (r Chain) stepsFor(name change.TableName, lineage []change.TableName) (steps []step, renamed change.TableName) {
	inherited := r.inherited(name, lineage)
	for i, s := range r.steps {
		if s.applies(name) || slices.Contains(inherited, i) {
			s.table = name
			steps, name = append(steps, s), s.renamed(name)
		}
	}
	return steps, name
}

// Name is a source table's name after the transforms.
func (r Chain) Name(source change.TableName) change.TableName {
	_, renamed := r.stepsFor(source, nil)
	return renamed
}

// NeedsOrigins reports whether any table gets metadata that only the source can tell.
func (r Chain) NeedsOrigins() bool {
	for _, s := range r.steps {
		for _, m := range s.Metadata {
			if metadata[m.From].stamp != nil {
				return true
			}
		}
	}
	return false
}

func inCase(r *change.Renaming, name string) string {
	switch r.Case {
	case "LOWER":
		return strings.ToLower(name)
	case "UPPER":
		return strings.ToUpper(name)
	default:
		return name
	}
}

func rename(r *change.Renaming, name string) string {
	var matches [][]int
	var replacement string
	for _, rule := range r.Replacements {
		if found := rule.From.FindAllStringIndex(name, -1); found != nil {
			matches, replacement = found, rule.To
		}
	}
	renamed, done := r.Prefix, 0
	for _, match := range matches {
		renamed, done = renamed+inCase(r, name[done:match[0]])+replacement, match[1]
	}
	return renamed + inCase(r, name[done:]) + r.Suffix
}
