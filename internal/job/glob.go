package job

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/job/tree"
)

// A glob is characters and wildcards. Wildcards lie outside Unicode, so that a
// back-quoted * stays an ordinary character.
type glob []rune

const (
	anyRun rune = -1 - iota // *
	anyOne                  // ?
)

func literalGlob(name string) glob { return glob(name) }

// literal returns the one name that a glob without wildcards matches.
func (g glob) literal() (string, bool) {
	return string(g), !slices.Contains(g, anyRun) && !slices.Contains(g, anyOne)
}

func (g glob) match(name string, foldCase bool) bool {
	// After a mismatch, only the last * need take one more character.
	next, offset := 0, 0
	afterStar, starEnd := -1, 0
	for offset < len(name) {
		r, size := utf8.DecodeRuneInString(name[offset:])
		switch {
		case next < len(g) && g[next] == anyRun:
			next++
			afterStar, starEnd = next, offset
		case next < len(g) && (g[next] == anyOne || g[next] == r || foldCase && unicode.ToLower(g[next]) == unicode.ToLower(r)):
			next++
			offset += size
		case afterStar >= 0:
			_, size = utf8.DecodeRuneInString(name[starEnd:])
			starEnd += size
			next, offset = afterStar, starEnd
		default:
			return false
		}
	}
	return !slices.ContainsFunc(g[next:], func(r rune) bool { return r != anyRun })
}

// parseName reads db.table (size 2) or db.table.column (size 3). It returns
// size parts, with nil for leading ones that are left out. Surplus dots belong
// to the table's name.
func parseName(text string, size int) ([]glob, error) {
	var parts []glob
	for _, piece := range tree.SplitUnquoted(text, ".") {
		part, ok := parseNamePart(piece)
		if !ok {
			return nil, fmt.Errorf("%s has an empty part or a stray back-quote; write names as db.table or `db`.`table`", tree.Shown(text))
		}
		parts = append(parts, part)
	}
	if surplus := len(parts) - size; surplus > 0 {
		for _, part := range parts[2 : 2+surplus] {
			parts[1] = append(append(parts[1], '.'), part...)
		}
		parts = slices.Delete(parts, 2, 2+surplus)
	}
	return append(make([]glob, size-len(parts)), parts...), nil
}

func parseNamePart(text string) (glob, bool) {
	if inner := tree.Unwrap(text, "`", "`"); inner != text {
		stray := strings.Contains(strings.ReplaceAll(inner, "``", ""), "`")
		return literalGlob(strings.ReplaceAll(inner, "``", "`")), inner != "" && !stray
	}
	g := glob(text)
	for i, r := range g {
		switch r {
		case '*':
			g[i] = anyRun
		case '?':
			g[i] = anyOne
		}
	}
	return g, text != "" && !strings.Contains(text, "`")
}

// parseExactName is parseName without wildcards; parts left out are "".
func parseExactName(text string, size int) ([]string, error) {
	parts, err := parseName(text, size)
	if err != nil {
		return nil, err
	}
	names := make([]string, size)
	for i, part := range parts {
		name, isExact := part.literal()
		if !isExact {
			return nil, fmt.Errorf("%s has a wildcard, which is not supported here; write the exact name", tree.Shown(text))
		}
		names[i] = name
	}
	return names, nil
}

// A columnPattern selects columns. A nil database stands for any.
type columnPattern struct {
	text                    string
	database, table, column glob
}

func parseColumnPattern(text string) (columnPattern, error) {
	parts, err := parseName(text, 3)
	if err != nil {
		return columnPattern{}, err
	}
	if parts[1] == nil || strings.HasPrefix(text, "!") {
		return columnPattern{}, fmt.Errorf("%s is not a column of a table; write db.table.column or table.column, with * for any", tree.Shown(text))
	}
	return columnPattern{text, parts[0], parts[1], parts[2]}, nil
}

func (p columnPattern) match(table change.TableName, column string) bool {
	return (p.database == nil || p.database.match(table.Database, false)) &&
		p.table.match(table.Table, false) && p.column.match(column, true)
}
