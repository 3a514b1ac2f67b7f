package transform

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// CheckPatterns has a finding for each pattern that chooses none of the tables. One that lacks
// only its database is fatal, as what its step should leave out would otherwise be copied.
func (r Chain) CheckPatterns(tables []change.TableName) (findings []change.Finding) {
	names := append([]change.TableName{}, tables...)
	for i := range r.steps {
		s := &r.steps[i]
		for _, pattern := range s.Patterns {
			if finding, matched := checkPattern(s.Origin, pattern, names); !matched {
				findings = append(findings, finding)
			}
		}
		for at, name := range names {
			if (s.TableRename != nil || s.Merge != nil) && s.IsFor(tables[at], name) {
				names[at] = s.Renamed(name)
			}
		}
	}
	return findings
}

func checkPattern(origin string, pattern change.Pattern, names []change.TableName) (finding change.Finding, matched bool) {
	finding = change.Finding{OfText: true, Text: fmt.Sprintf("the transform at %s: '%s' matches none of the job's tables, so the step does nothing for it; "+
		"write it to match the whole of database.table, in the same case, and as the steps before it name the table", origin, pattern.Text)}
	if slices.ContainsFunc(names, func(name change.TableName) bool { return pattern.Matches(name.String()) }) {
		return change.Finding{}, true
	}
	inAnyCase := matcher("(?i)" + pattern.Text)
	for _, name := range names {
		fault, cure := "lacks the database", regexp.QuoteMeta(name.Database)+`\.`+strings.TrimPrefix(pattern.Text, "^")
		if inAnyCase(name.String()) {
			fault = "is in another case"
		} else if !pattern.Matches(name.Table) && !inAnyCase(name.Table) {
			continue
		}
		if strings.Contains(cure, "|") || !matcher(cure)(name.String()) {
			cure = regexp.QuoteMeta(name.String())
		}
		finding.Fatal, finding.Text = true, fmt.Sprintf("the transform at %s: '%s' %s, so it doesn't match %s; "+
			"a pattern matches the whole of database.table, so write '%s'", origin, pattern.Text, fault, name, cure)
		break
	}
	return finding, false
}

// matcher matches whole names. What is not a pattern matches none.
func matcher(pattern string) func(string) bool {
	re, err := regexp.Compile("^(?:" + pattern + ")$")
	return func(name string) bool { return err == nil && re.MatchString(name) }
}
