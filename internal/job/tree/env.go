package tree

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// An Environment looks up variables, as os.LookupEnv does.
type Environment func(name string) (string, bool)

// Under returns env with variables laid over it.
func (env Environment) Under(variables map[string]string) Environment {
	return func(name string) (string, bool) {
		if text, ok := variables[name]; ok {
			return text, true
		}
		return env(name)
	}
}

// An Expansion is text with its ${...} replaced. It remembers which bytes were
// Substituted, so that a URL's syntax can be told from a password's characters.
type Expansion struct {
	Text        string
	Substituted []bool
}

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

const escapeAdvice = "write $${ for a literal ${"

// Expand replaces ${NAME} and ${NAME:default}, and turns $${ into ${. What a
// variable holds is not expanded again.
func (env Environment) Expand(text string) (Expansion, error) {
	var out strings.Builder
	var substituted []bool
	write := func(s string, fromVariable bool) {
		out.WriteString(s)
		for range len(s) {
			substituted = append(substituted, fromVariable)
		}
	}
	var errs Problems
	for {
		before, after, found := strings.Cut(text, "${")
		write(before, false)
		if !found {
			return Expansion{out.String(), substituted}, errs.OrNil()
		}
		if strings.HasSuffix(before, "$") {
			write("{", false)
			text = after
			continue
		}
		reference, rest, closed := strings.Cut(after, "}")
		if !closed {
			return Expansion{}, errors.New("a ${ is not closed; add the }, or " + escapeAdvice)
		}
		replacement, err := env.resolve(reference)
		if err != nil {
			errs = append(errs, err)
		}
		write(replacement, true)
		text = rest
	}
}

func (env Environment) resolve(reference string) (string, error) {
	name, fallback, hasFallback := strings.Cut(reference, ":")
	if !variableName.MatchString(name) || strings.Contains(fallback, "${") {
		return "", errors.New("a ${...} is neither ${NAME} nor ${NAME:default}; correct it, or " + escapeAdvice)
	}
	if text, ok := env(name); ok {
		return text, nil
	}
	if !hasFallback {
		return "", fmt.Errorf("environment variable %s is not set; set it, or give a default as in ${%[1]s:default}", name)
	}
	if strings.HasPrefix(fallback, "-") {
		// A shell would drop the dash, and SeaTunnel would keep it.
		return "", fmt.Errorf("${%s:-...} is shell syntax; write ${%[1]s:default} without the dash, or set the variable", name)
	}
	return fallback, nil
}

// Slice returns the bytes from..to-1.
func (e Expansion) Slice(from, to int) Expansion {
	return Expansion{e.Text[from:to], e.Substituted[from:to]}
}

// Written returns the text with every substituted byte replaced by a letter, so
// that a search in it finds only what the user wrote, at the same offsets.
func (e Expansion) Written() string {
	text := []byte(e.Text)
	for i, substituted := range e.Substituted {
		if substituted {
			text[i] = 'x'
		}
	}
	return string(text)
}
