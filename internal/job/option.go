package job

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/job/tree"
)

// An option is one row of the option table.
type option struct {
	key     string
	aliases []string
	// fallback is the default, as a user would write it; "" leaves the field zero.
	fallback string
	help     string
	binding
}

func (o *option) spellings() []string { return append([]string{o.key}, o.aliases...) }

// A binding says what an option takes and stores it in a draft.
type binding struct {
	takes string
	shape shape
	apply func(d *draft, a tree.Argument) error
}

// A shape tells how dotted keys and --set reach an option.
type shape int

const (
	textShape    shape = iota // a scalar, or a list that may be written as one
	mapShape                  // a map of scalars
	objectsShape              // a list of maps
)

// parsed binds a scalar option to the field that target returns.
func parsed[T any](takes string, parse func(string) (T, error), target func(*draft) *T) binding {
	return binding{takes: takes, apply: func(d *draft, a tree.Argument) error {
		text, err := a.Trimmed()
		if err != nil {
			return err
		}
		*target(d), err = parse(text)
		return err
	}}
}

// listed binds a list option to the field that target returns.
func listed[T any](parse func(string) (T, error), target func(*draft) *[]T) binding {
	return binding{takes: "list", apply: func(d *draft, a tree.Argument) error {
		return a.Each(func(text string) error {
			item, err := parse(text)
			if err == nil {
				*target(d) = append(*target(d), item)
			}
			return err
		})
	}}
}

func plainText(takes string, target func(*draft) *string) binding {
	return parsed(takes, func(text string) (string, error) { return text, nil }, target)
}

func boolean(target func(*draft) *bool) binding { return parsed("boolean", tree.ParseBool, target) }

func integer(least, most int, target func(*draft) *int) binding {
	parse := func(text string) (int, error) { return parseInt(text, least, most) }
	return parsed(fmt.Sprintf("%d to %d", least, most), parse, target)
}

func count(target func(*draft) *int) binding {
	return parsed("number", func(text string) (int, error) { return parseInt(text, 0, math.MaxInt) }, target)
}

// enum binds a choice of words to a field that holds the word's index.
func enum[T ~int](words []string, target func(*draft) *T) binding {
	return parsed(choices(words), func(text string) (T, error) { return parseEnum[T](words, text) }, target)
}

func parseEnum[T ~int](words []string, text string) (T, error) {
	i := slices.IndexFunc(words, func(word string) bool { return strings.EqualFold(word, text) })
	if i < 0 {
		return 0, fmt.Errorf("%s is not supported; write %s", tree.Shown(text), tree.OneOf(words))
	}
	return T(i), nil
}

// word binds a choice of words to a field that holds the word, spelt as in the list.
func word(words []string, target func(*draft) *string) binding {
	return parsed(choices(words), func(text string) (string, error) { return parseWord(words, text) }, target)
}

func parseWord(words []string, text string) (string, error) {
	i, err := parseEnum[int](words, text)
	return words[i], err
}

func choices(words []string) string {
	var quoted []string
	for _, word := range words {
		quoted = append(quoted, "`"+word+"`")
	}
	return tree.OneOf(quoted)
}

// either binds a choice of two words to a field that is true for the second.
func either(off, on string, target func(*draft) *bool) binding {
	parse := func(text string) (bool, error) {
		if !strings.EqualFold(text, off) && !strings.EqualFold(text, on) {
			return false, fmt.Errorf("%s is not supported; write %s or %s", tree.Shown(text), off, on)
		}
		return strings.EqualFold(text, on), nil
	}
	return parsed("`"+off+"` or `"+on+"`", parse, target)
}
