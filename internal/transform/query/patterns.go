package query

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

var patternFunctions = map[string]function{
	"REGEXP_LIKE": {"tc|c", func(c *call) *node { return matching(c.args[0], c.pattern(c.quoted(1, ""), c.quoted(2, ""))) }},
	"REGEXP_REPLACE": {"tcc|c", func(c *call) *node {
		return c.replacing(c.args[0], c.pattern(c.quoted(1, ""), c.quoted(3, "")), c.quoted(2, ""), -1)
	}},
	"REGEXP_SUBSTR": {"tc|ii?i", regexpSubstr},
}

// javaOnly finds the intersection of classes, which Go would read as two plain characters.
var javaOnly = regexp.MustCompile(`\[[^\]]*&&`)

// compilePattern reads a regular expression with SeaTunnel's flags.
func compilePattern(text, flags string) (*regexp.Regexp, error) {
	const maxPatternBytes = 4 << 10
	prefix := ""
	for _, flag := range flags {
		mode, known := map[rune]string{'i': "(?i)", 'c': "(?-i)", 'n': "(?s)", 'm': "(?m)"}[flag]
		if prefix += mode; !known {
			return nil, fmt.Errorf("%q is not one of the flags i, c, n and m", flag)
		}
	}
	if len(text) > maxPatternBytes {
		return nil, fmt.Errorf("a pattern is longer than %d bytes; shorten it", maxPatternBytes)
	}
	re, err := regexp.Compile(prefix + text)
	if err == nil && javaOnly.MatchString(text) {
		err = errors.New("a class holds &&")
	}
	if err != nil {
		return nil, fmt.Errorf("%w; write a Go (RE2) regular expression, which has no look-around, back-references or intersections", err)
	}
	return re, nil
}

func (c *call) pattern(text, flags string) *regexp.Regexp {
	re, err := compilePattern(text, flags)
	if err != nil {
		c.refuse("%s: %w", c.name, err)
		return regexp.MustCompile("")
	}
	return re
}

func matching(n *node, re *regexp.Regexp) *node {
	return unary(booleanType, n, func(_ *frame, v value) value { return truth(re.Match(v.text())) })
}

// like translates % and _, which a backslash makes plain.
func like(c *call) *node {
	if family := c.args[0].family; family != texts && family != nulls {
		return c.refuse("LIKE needs text, and is given %s; convert it with CAST", family)
	}
	var pattern strings.Builder
	escaped := false
	for _, r := range c.quoted(1, "") {
		switch {
		case !escaped && r == '%':
			pattern.WriteString(".*")
		case !escaped && r == '_':
			pattern.WriteString(".")
		case escaped || r != '\\':
			pattern.WriteString(regexp.QuoteMeta(string(r)))
		}
		escaped = !escaped && r == '\\'
	}
	if escaped {
		pattern.WriteString(`\\`)
	}
	re, err := regexp.Compile(`(?s)\A` + pattern.String() + `\z`)
	if err != nil {
		return c.refuse("LIKE: %w", err)
	}
	return matching(c.args[0], re)
}

// replacing replaces so many matches, or for -1 all.
func (c *call) replacing(n *node, re *regexp.Regexp, with string, most int) *node {
	template, err := change.Template(re, with)
	if err != nil {
		return c.refuse("%s: %w", c.name, err)
	}
	expansion := []byte(template)
	return unary(textType, n, func(f *frame, v value) value {
		text, done := f.text, 0
		for _, match := range re.FindAllSubmatchIndex(v.text(), most) {
			if len(text) <= maxTextBytes {
				text, done = re.Expand(append(text, v.text()[done:match[0]]...), expansion, v.text(), match), match[1]
			}
		}
		return f.made(append(text, v.text()[done:]...))
	})
}

// regexpSubstr takes a text, a pattern, a position, an occurrence, flags and a group. NULL leaves any of the last four out.
func regexpSubstr(c *call) *node {
	flags := ""
	if len(c.args) > 4 && c.args[4].family != nulls {
		if c.argument(c.args[4], 'c'); c.err == nil {
			flags = c.quoted(4, "")
		}
	}
	re := c.pattern(c.quoted(1, ""), flags)
	return variadic(textType, c.args, 1, func(f *frame, a []value) value {
		text := a[0].text()[offset(a[0].text(), max(1, optional(a, 2).n)-1):]
		nth, group := int(max(1, optional(a, 3).n)), optional(a, 5).n
		if group < 0 || group > int64(re.NumSubexp()) {
			return f.fail(errors.New("its pattern has no such group"))
		}
		if matches := re.FindAllSubmatchIndex(text, nth); len(matches) == nth {
			return groupOf(text, matches[nth-1], int(group))
		}
		return null
	})
}

func groupOf(text []byte, match []int, group int) value {
	if match[2*group] < 0 {
		return null
	}
	return textValue(text[match[2*group]:match[2*group+1]])
}
