package job

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/job/tree"
)

// A Selector says which source tables belong to a job. It is never changed once built.
type Selector struct {
	// An empty include admits whatever the patterns do.
	include, exclude              []tableEntry
	tablePattern, databasePattern *regexp.Regexp
	databaseNames                 *regexp.Regexp
	foldCase                      bool
	// database is set for PostgreSQL, where all else that is called so here is a schema.
	database string
}

// A tableEntry is one item of a table list.
type tableEntry struct {
	text            string
	excludes        bool
	database, table glob
}

var systemDatabases = []string{"mysql", "sys", "information_schema", "performance_schema"}

func parseTableEntry(text string) (tableEntry, error) {
	if strings.Contains(text, "://") {
		return tableEntry{}, errors.New("a URL stands in the list of tables; write db.table")
	}
	name, excludes := strings.CutPrefix(text, "!")
	parts, err := parseName(strings.TrimSpace(name), 2)
	if err != nil {
		return tableEntry{}, err
	}
	return tableEntry{text, excludes, parts[0], parts[1]}, nil
}

// anyOfPatterns binds a list of names or patterns.
func anyOfPatterns(target func(*draft) **regexp.Regexp) binding {
	return binding{takes: "list", apply: func(d *draft, a tree.Argument) error { return d.setAnyOf(a, target(d)) }}
}

func (d *draft) setAnyOf(a tree.Argument, target **regexp.Regexp) error {
	var names []string
	err := a.Each(func(name string) error {
		names = append(names, name)
		if name == "" {
			return errors.New("the pattern is empty; " + patternExamples)
		}
		return d.checkPattern(name)
	})
	if err == nil && names != nil {
		*target, err = compileWhole(strings.Join(names, "|"))
	}
	return err
}

// Match reports whether the job takes a table. It never takes the server's own
// tables, or a sink's bookkeeping.
func (s *Selector) Match(name change.TableName) bool {
	if !s.MayMatchDatabase(name.Database) || s.isBookkeeping(name.Table) {
		return false
	}
	if s.tablePattern != nil && !matchesQualified(s.tablePattern.MatchString, s.database, name.String()) {
		return false
	}
	matches := func(e tableEntry) bool { return s.matchEntry(e, name) }
	return (len(s.include) == 0 || slices.ContainsFunc(s.include, matches)) && !slices.ContainsFunc(s.exclude, matches)
}

func (s *Selector) matchEntry(e tableEntry, name change.TableName) bool {
	return e.table.match(name.Table, s.foldCase) && e.database.match(name.Database, s.foldCase)
}

func (s *Selector) isBookkeeping(name string) bool {
	if s.foldCase {
		name = strings.ToLower(name)
	}
	return strings.HasPrefix(name, change.BookkeepingPrefix)
}

// MayMatchDatabase is false only if Match is false for every table of db.
func (s *Selector) MayMatchDatabase(db string) bool {
	if s.database == "" && slices.Contains(systemDatabases, strings.ToLower(db)) || s.isBookkeeping(db) {
		return false
	}
	if s.databasePattern != nil && !s.databasePattern.MatchString(db) || s.databaseNames != nil && !s.databaseNames.MatchString(db) {
		return false
	}
	return len(s.include) == 0 || slices.ContainsFunc(s.include, func(e tableEntry) bool { return e.database.match(db, s.foldCase) })
}

// Unmatched returns, as written, each include entry or the pattern that selects
// none of the existing tables. An excluded table doesn't count as selected.
func (s *Selector) Unmatched(existing []change.TableName) []string {
	selected := slices.DeleteFunc(slices.Clone(existing), func(name change.TableName) bool { return !s.Match(name) })
	var unmatched []string
	for _, e := range s.include {
		if !slices.ContainsFunc(selected, func(name change.TableName) bool { return s.matchEntry(e, name) }) {
			unmatched = append(unmatched, e.text)
		}
	}
	switch {
	case len(s.include) > 0 || len(selected) > 0:
	case s.tablePattern != nil:
		unmatched = append(unmatched, patternText(s.tablePattern))
	case s.databasePattern != nil:
		unmatched = append(unmatched, patternText(s.databasePattern))
	}
	return unmatched
}

// DatabaseOf returns the one database that an entry from Unmatched is for, or "".
func (s *Selector) DatabaseOf(entry string) string {
	for _, e := range s.include {
		if name, isLiteral := e.database.literal(); e.text == entry && isLiteral {
			return name
		}
	}
	return ""
}

// FoldCase returns the same selector ignoring case, for servers with
// lower_case_table_names.
func (s *Selector) FoldCase() *Selector {
	if s.foldCase {
		return s
	}
	fold := func(re *regexp.Regexp) *regexp.Regexp {
		if re == nil {
			return nil
		}
		return regexp.MustCompile(foldCasePrefix + re.String())
	}
	return &Selector{s.include, s.exclude, fold(s.tablePattern), fold(s.databasePattern), fold(s.databaseNames), true, s.database}
}
