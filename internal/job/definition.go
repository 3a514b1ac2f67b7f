package job

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
)

// Definition is equal for two jobs that put the same tables in the same places. Checkpoints
// hold it, so a new option may add to it only where that option is set.
func (j *Job) Definition() string {
	s := j.Source.Tables
	var parts []string
	for _, e := range slices.Concat(s.include, s.exclude) {
		parts = append(parts, fmt.Sprintf("%t %d %d", e.excludes, e.database, e.table))
	}
	slices.Sort(parts)
	for _, re := range []*regexp.Regexp{s.tablePattern, s.databasePattern, s.databaseNames} {
		if parts = append(parts, ""); re != nil {
			parts[len(parts)-1] = patternText(re)
		}
	}
	parts = append(parts, string(j.Sink.database), string(j.Sink.table), string(j.Sink.topic), j.Sink.Events.Server)
	for _, t := range j.Transforms {
		for _, pattern := range t.Patterns {
			parts = append(parts, pattern.Text)
		}
		if t.Conceal != nil {
			parts = append(parts, t.Conceal.Glob, t.Conceal.How)
		} else if t.Merge != nil {
			parts = append(parts, t.Merge.Spelling)
		}
	}
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}
