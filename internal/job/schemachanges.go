package job

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/job/tree"
)

// SchemaChanges says which schema changes reach the sink. The zero value allows all.
type SchemaChanges struct {
	disabled         bool
	include, exclude []change.Clause
	fills            map[fillKey]string
}

// A fillKey has its column in lower case, and "" for parts that are left out.
type fillKey struct{ database, table, column string }

// updateColumns is a filter name that stands for all of columnClauses.
const updateColumns change.Clause = "update.columns"

var (
	columnClauses = []change.Clause{change.AddColumn, change.DropColumn, change.ModifyColumn, change.ChangeColumn}
	clauseNames   = slices.Concat(columnClauses,
		[]change.Clause{updateColumns, change.CreateTable, change.RenameTable, change.TruncateTable, change.DropTable})
)

func parseClauseName(text string) (change.Clause, error) {
	if c := change.Clause(strings.ToLower(strings.TrimSpace(text))); slices.Contains(clauseNames, c) {
		return c, nil
	}
	var valid []string
	for _, c := range clauseNames {
		valid = append(valid, string(c))
	}
	return "", fmt.Errorf("%s is not a kind of schema change; write %s", tree.Shown(text), tree.OneOf(valid))
}

// Allows reports whether a kind of change reaches the sink. Turning schema
// changes off spares truncate.table, which changes rows and not the schema.
func (s SchemaChanges) Allows(c change.Clause) bool {
	if s.disabled && c != change.TruncateTable {
		return false
	}
	return s.includes(c) && !covers(s.exclude, c)
}

func (s SchemaChanges) includes(c change.Clause) bool {
	return len(s.include) == 0 || covers(s.include, c)
}

func covers(names []change.Clause, c change.Clause) bool {
	return slices.Contains(names, c) || slices.Contains(columnClauses, c) && slices.Contains(names, updateColumns)
}

// Fill returns what rows get in a column of a source table whose drop was
// suppressed, if the job gives a value. The most specific key wins.
func (s SchemaChanges) Fill(table change.TableName, column string) (string, bool) {
	column = strings.ToLower(column)
	for _, key := range []fillKey{{table.Database, table.Table, column}, {"", table.Table, column}, {"", "", column}} {
		if text, ok := s.fills[key]; ok {
			return text, true
		}
	}
	return "", false
}

func (s *SchemaChanges) setFills(a tree.Argument) error {
	if a.Kind != tree.MapValue {
		return errors.New("a map belongs here; write {table.column: value}")
	}
	s.fills = map[fillKey]string{}
	var errs tree.Problems
	for _, f := range tree.Leaves(a.Value) {
		errs.Add(f.At, tree.Shown(f.Key), s.addFill(f.Key, a.With(f.Value)))
	}
	return errs.OrNil()
}

func (s *SchemaChanges) addFill(name string, a tree.Argument) error {
	parts, err := parseExactName(name, 3)
	if err != nil {
		return err
	}
	key := fillKey{parts[0], parts[1], strings.ToLower(parts[2])}
	if _, repeated := s.fills[key]; repeated {
		return errors.New("this column is given twice; remove one")
	}
	s.fills[key], err = a.Exact()
	return err
}
