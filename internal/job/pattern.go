package job

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/job/tree"
)

// The wrappers that make a pattern match only whole names.
const (
	wholePrefix     = `^(?:`
	wholeSuffix     = `)$`
	foldCasePrefix  = `(?i)`
	patternExamples = `write a Go (RE2) regular expression, as in 'shop\.order_\d+'; it has no look-around or back-references`
)

const (
	// maxPatternSize bounds all of a job's patterns together, with their repetitions written out.
	maxPatternSize = 200_000
	// classSize is charged for a class such as \pL, which takes kilobytes as soon as it is parsed.
	classSize = 200
)

var errPatternsTooLarge = fmt.Errorf("the job's patterns amount to more than %d characters once their repetitions are written out; "+
	"use + or * in place of counts such as {1000}, and globs in source.tables in place of long lists", maxPatternSize)

// checkPattern checks a pattern, and counts it against the job's limit, before anything compiles it.
func (d *draft) checkPattern(text string) error {
	d.patternSize += classSize * strings.Count(strings.ToLower(text), `\p`)
	if max(d.patternSize, len(text)) > maxPatternSize {
		return errPatternsTooLarge
	}
	tree, err := syntax.Parse(text, syntax.Perl)
	if err != nil {
		return notAPattern(text, err)
	}
	if d.patternSize += sizeOf(tree); d.patternSize > maxPatternSize {
		return errPatternsTooLarge
	}
	return nil
}

func notAPattern(text string, err error) error {
	cause := "it is not valid"
	if invalid, is := errors.AsType[*syntax.Error](err); is && invalid.Code == syntax.ErrLarge {
		return errPatternsTooLarge
	} else if is {
		cause = invalid.Code.String()
	}
	return fmt.Errorf("%s is not a regular expression (%s); %s", tree.Shown(text), cause, patternExamples)
}

func sizeOf(tree *syntax.Regexp) int {
	size := 1 + len(tree.Rune)
	if tree.Op == syntax.OpCharClass {
		size = 1 + len(tree.Rune)/16
	}
	for _, part := range tree.Sub {
		size += sizeOf(part)
	}
	if tree.Op == syntax.OpRepeat {
		return size * max(1, tree.Min, tree.Max)
	}
	return size
}

func (d *draft) wholePattern(text string) (*regexp.Regexp, error) {
	if text == "" {
		return nil, errors.New("the pattern is empty; " + patternExamples)
	}
	// It is vetted alone, or "a)|(b" would escape the wrapper.
	if err := d.checkPattern(text); err != nil {
		return nil, err
	}
	return compileWhole(text)
}

func compileWhole(text string) (*regexp.Regexp, error) {
	_, err := syntax.Parse(foldCasePrefix+wholePrefix+text+wholeSuffix, syntax.Perl) // so that FoldCase can't fail
	if err != nil {
		return nil, notAPattern(text, err)
	}
	return regexp.Compile(wholePrefix + text + wholeSuffix)
}

func patterned(target func(*draft) **regexp.Regexp) binding {
	return binding{takes: "regexp", apply: func(d *draft, a tree.Argument) error {
		text, err := a.Trimmed()
		if err == nil {
			*target(d), err = d.wholePattern(text)
		}
		return err
	}}
}

func patternText(re *regexp.Regexp) string {
	return tree.Unwrap(strings.TrimPrefix(re.String(), foldCasePrefix), wholePrefix, wholeSuffix)
}

// plainChoice finds the choice in a pattern such as shop\.(a|b).
var plainChoice = regexp.MustCompile(`^([^(){]*)\((?:\?:)?([^(){]*\|[^(){]*)\)([^(){*+?][^(){]*)?$`)

// alternatives splits a whole pattern at its bars, so that each part can be checked for a match.
func (d *draft) alternatives(re *regexp.Regexp) (parts []change.Pattern) {
	text := patternText(re)
	whole := []change.Pattern{{Text: text, Matches: d.orQualified(re.MatchString)}}
	if strings.Count(text, "(?") > strings.Count(text, "(?:") { // flags reach across bars
		return whole
	}
	var texts []string
	for _, part := range splitAtBars(text) {
		choice := plainChoice.FindStringSubmatch(part)
		if choice == nil || !isPattern(choice[1]) || !isPattern(choice[2]) || strings.Contains(part, `\Q`) {
			texts = append(texts, part)
			continue
		}
		for _, chosen := range splitAtBars(choice[2]) {
			tree, _ := syntax.Parse(choice[1]+"("+chosen+")"+choice[3], syntax.Perl)
			if tree == nil || d.choiceSize > maxPatternSize {
				return whole
			}
			d.choiceSize, texts = d.choiceSize+sizeOf(tree), append(texts, choice[1]+"("+chosen+")"+choice[3])
		}
	}
	for _, part := range texts {
		compiled, err := compileWhole(part)
		if err != nil {
			return whole
		}
		parts = append(parts, change.Pattern{Text: part, Matches: d.orQualified(compiled.MatchString)})
	}
	return parts
}

// splitAtBars leaves alone the bars that are within brackets, or escaped.
func splitAtBars(text string) (parts []string) {
	const maxParts = 1000
	if strings.Count(text, "|") >= maxParts {
		return []string{text}
	}
	part := ""
	for piece := range strings.SplitSeq(text, "|") {
		if part += piece; isPattern(part) {
			parts, part = append(parts, part), ""
		} else {
			part += "|"
		}
	}
	return parts
}

func isPattern(text string) bool {
	_, err := syntax.Parse(text, syntax.Perl)
	return err == nil
}
