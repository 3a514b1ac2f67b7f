package job

import (
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/job/tree"
)

// settings holds the value given for each option, under the option's own key.
type settings map[string]*tree.Value

// draftOptions is the option table as another dialect's translator sees it.
type draftOptions struct{ draft *draft }

func (o draftOptions) Nearest(key string) string { return nearestKey(key) }
func (o draftOptions) Collect(f tree.Field)      { o.draft.given.collect(f, &o.draft.errs) }

func (o draftOptions) Has(key string) bool {
	option, _ := findOption(key)
	return option != nil
}

// overlay lays later settings over s.
func (s settings) overlay(later settings) {
	// These two are one choice, made in either of two ways.
	if later[keyTables] != nil || later[keyTablePattern] != nil {
		delete(s, keyTables)
		delete(s, keyTablePattern)
	}
	for key, v := range later {
		s[key] = v
	}
}

// collect records the options under f, whose key is a full dotted path.
func (s settings) collect(f tree.Field, errs *tree.Problems) {
	o, entry := findOption(f.Key)
	switch {
	case o != nil && entry != "":
		s.put(o, f.At, &tree.Value{Kind: tree.MapValue, Fields: []tree.Field{{Key: entry, At: f.At, Value: f.Value}}}, errs)
	case o != nil && (f.Value.Kind != tree.MapValue || !isGroup(f.Key)):
		s.put(o, f.At, f.Value, errs)
	case f.Value.Kind == tree.MapValue && len(f.Value.Fields) > 0 && (isGroup(f.Key) || strings.Contains(f.Key, ".")):
		for _, child := range f.Value.Fields {
			s.collect(tree.Field{Key: f.Key + "." + child.Key, At: child.At, Value: child.Value}, errs)
		}
	case isGroup(f.Key) && (f.Value.Kind == tree.NullValue || f.Value.Kind == tree.MapValue):
	case isGroup(f.Key):
		errs.Addf(f.At, "%s is a group of options and takes no value itself; set one of them, such as %s", f.Key, firstInGroup(f.Key))
	default:
		errs.Addf(f.At, "%s; the nearest known key is %s", tree.DescribeUnknown(f), nearestKey(f.Key))
	}
}

func (s settings) put(o *option, at tree.Place, v *tree.Value, errs *tree.Problems) {
	placed := *v
	placed.At = at
	earlier := s[o.key]
	switch {
	case earlier == nil:
		s[o.key] = &placed
	case o.shape == mapShape && earlier.Kind == tree.MapValue && v.Kind == tree.MapValue:
		earlier.Fields = append(slices.Clip(earlier.Fields), v.Fields...)
	default:
		errs.Addf(at, "%s is given twice, here and at %s; remove one", o.key, earlier.At)
	}
}

// findOption returns the option that key spells. Where key goes on into a map
// option, entry is the rest of it.
func findOption(key string) (o *option, entry string) {
	for i := range options {
		o := &options[i]
		if key == o.key || slices.Contains(o.aliases, key) {
			return o, ""
		}
		if entry, ok := strings.CutPrefix(key, o.key+"."); ok && o.shape == mapShape && entry != "" {
			return o, entry
		}
	}
	return nil, ""
}

func isGroup(key string) bool { return firstInGroup(key) != "" }

func firstInGroup(group string) string {
	for _, o := range options {
		for _, key := range o.spellings() {
			if strings.HasPrefix(key, group+".") {
				return key
			}
		}
	}
	return ""
}

// nearestKey finds the key or section that a misspelt or misplaced key meant.
func nearestKey(key string) string {
	key = strings.ToLower(key[:min(len(key), 80)])
	_, withoutSection, _ := strings.Cut(key, ".")
	best, least := "", 0
	consider := func(candidate string, distance int) {
		if best == "" || distance < least {
			best, least = candidate, distance
		}
	}
	for _, section := range []string{"sources", "sinks"} {
		consider(section, editDistance(key, section)+1) // so that source and sink win a tie
	}
	for _, o := range options {
		for _, spelling := range o.spellings() {
			consider(o.key, editDistance(key, spelling))
			section, name, ok := strings.Cut(spelling, ".")
			switch {
			case !ok:
			case withoutSection == "":
				consider(section, editDistance(key, section))
				consider(o.key, 1+editDistance(key, name))
			case strings.HasPrefix(spelling, key), withoutSection == name:
				consider(o.key, 2)
			}
		}
	}
	return best
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
