package change

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// A Renaming derives names. Specific wins. Otherwise the last Replacement that
// matches the original name is spliced into the name in its new Case, and then
// Prefix and Suffix are added.
type Renaming struct {
	// Case is "", "LOWER" or "UPPER".
	Case           string
	Prefix, Suffix string
	Replacements   []Replacement
	Specific       []Mapping
}

// A Replacement puts literal text in the place of each match.
type Replacement struct {
	From *regexp.Regexp
	To   string
}

func (r *Renaming) inCase(name string) string {
	switch r.Case {
	case "LOWER":
		return strings.ToLower(name)
	case "UPPER":
		return strings.ToUpper(name)
	default:
		return name
	}
}

// Rename applies all but Specific.
func (r *Renaming) Rename(name string) string {
	var matches [][]int
	var replacement string
	for _, rule := range r.Replacements {
		if found := rule.From.FindAllStringIndex(name, -1); found != nil {
			matches, replacement = found, rule.To
		}
	}
	renamed, done := r.Prefix, 0
	for _, match := range matches {
		renamed, done = renamed+r.inCase(name[done:match[0]])+replacement, match[1]
	}
	return renamed + r.inCase(name[done:]) + r.Suffix
}

// IsFor reports whether a step applies to a source table, which the steps before it have given a name.
// Either name is enough for a step that conceals.
func (t *Transform) IsFor(source, name TableName) bool {
	return t.Applies == nil || t.Applies(name) || t.Conceal != nil && t.Applies(source)
}

// Renamed is a table's name after a step that is for it.
func (t *Transform) Renamed(name TableName) TableName {
	switch {
	case t.TableRename != nil:
		return TableName{Database: t.TableRename.inCase(name.Database), Table: t.TableRename.Rename(name.Table)}
	case t.Merge != nil:
		return t.Merge.Name(name)
	default:
		return name
	}
}

// Trace returns a source table's name after the transforms, whether one has merged it, and whether no TableFilter has left it out.
func Trace(transforms []Transform, source TableName) (name TableName, merged, passes bool) {
	name, passes = source, true
	for i := range transforms {
		t := &transforms[i]
		if (t.TableRename != nil || t.Merge != nil || t.TableFilter != nil) && t.IsFor(source, name) {
			passes = passes && (t.TableFilter == nil || t.TableFilter(name))
			name, merged = t.Renamed(name), merged || t.Merge != nil
		}
	}
	return name, merged, passes
}

var javaReference = regexp.MustCompile(`(?s)\\.|\$\d+|\$\{\w+\}|\$`)

// Template turns a replacement as Java reads it into one for Regexp.Expand: $1_x is a group and then text, and \$ is a dollar.
func Template(re *regexp.Regexp, replacement string) (template string, err error) {
	template = javaReference.ReplaceAllStringFunc(replacement, func(found string) string {
		if escaped, is := strings.CutPrefix(found, `\`); is {
			return strings.ReplaceAll(escaped, "$", "$$")
		}
		group := strings.Trim(found, "${}")
		for end := len(group); end > 0; end-- { // the longest number that is a group's
			if n, invalid := strconv.Atoi(group[:end]); invalid == nil && n <= re.NumSubexp() {
				return fmt.Sprintf("${%d}%s", n, group[end:])
			}
		}
		if re.SubexpIndex(group) < 0 {
			err = fmt.Errorf(`%.20s is no group of the pattern, which has %d; put one in brackets, or write \$ for a dollar`, found, re.NumSubexp())
		}
		return found
	})
	return template, err
}
