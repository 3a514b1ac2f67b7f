package transform

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/transform/query"
)

// A storedStep is what a fingerprint hashes of a step. Checkpoints hold fingerprints, so these
// types never change, except by a last field that is left out of the JSON while it is unset.
type storedStep struct {
	Metadata         []storedMapping
	Filter           *storedFilter
	FieldMapper      []storedMapping
	FieldRename      *storedRenaming
	TableRename      *storedRenaming
	FilterRowKind    []string
	RowKindExtractor *storedKindColumn
	SQL              string
	// More has the kind of any other step, and then its options.
	More []any `json:",omitempty"`
}

type (
	storedMapping    struct{ From, To string }
	storedFilter     struct{ Include, Exclude []string }
	storedKindColumn struct {
		Name string
		Full bool
	}
	storedRenaming struct {
		Case, Prefix, Suffix   string
		Replacements, Specific []storedMapping
	}
)

// Fingerprint is that of all steps, whichever tables they are for.
func (r Chain) Fingerprint() string { return r.fingerprint(r.steps) }

// fingerprint changes whenever the steps would give other rows. Layout.Concealed stands for the globs, each of which is for many tables.
func (r Chain) fingerprint(steps []step) string {
	steps = slices.DeleteFunc(slices.Clone(steps), func(s step) bool { return s.Conceal != nil })
	if len(steps) == 0 {
		return ""
	}
	sum := sha256.New()
	for _, s := range steps {
		_ = json.NewEncoder(sum).Encode(storeStep(&s.Transform)) // it holds only text, and a hash takes everything
		isComputed := func(item query.Item) bool { return item.Value != nil }
		if s.SinkTypes != nil || s.SQL != "" && (s.query.Where != nil || slices.ContainsFunc(s.query.Items, isComputed)) {
			sum.Write([]byte(r.zone.String()))
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:8])
}

func storeStep(t *change.Transform) storedStep {
	s := storedStep{Metadata: storeMappings(t.Metadata), FieldMapper: storeMappings(t.FieldMapper),
		FieldRename: storeRenaming(t.FieldRename), TableRename: storeRenaming(t.TableRename), SQL: t.SQL}
	if t.Filter != nil {
		s.Filter = &storedFilter{Include: t.Filter.Include, Exclude: t.Filter.Exclude}
	}
	for _, kind := range t.FilterRowKind {
		s.FilterRowKind = append(s.FilterRowKind, string(kind))
	}
	if t.RowKindExtractor != nil {
		s.RowKindExtractor = &storedKindColumn{Name: t.RowKindExtractor.Name, Full: t.RowKindExtractor.Full}
	}
	switch r, e := t.Replace, t.Extract; {
	case t.Copy != nil:
		s.More = []any{"copy", storeMappings(t.Copy)}
	case r != nil:
		s.More = []any{"replace", r.Column, r.Pattern, r.With, r.Regex, r.First}
	case e != nil:
		s.More = []any{"extract", e.Column, e.Pattern, e.Splits, e.Into, e.Defaults}
	case t.SinkTypes != nil:
		s.More = []any{"types", storeMappings(t.SinkTypes)}
	case t.Merge != nil:
		s.More = []any{"merge", t.Merge.Column}
	case t.SoftDelete != "":
		s.More = []any{"soft delete", t.SoftDelete}
	}
	for _, p := range t.JSONPaths {
		s.More = append(s.More, "json", p.Column, p.Path, p.Into, p.Type, p.OnError)
	}
	return s
}

func storeMappings(mappings []change.Mapping) (stored []storedMapping) {
	for _, m := range mappings {
		stored = append(stored, storedMapping{From: m.From, To: m.To})
	}
	return stored
}

func storeRenaming(r *change.Renaming) *storedRenaming {
	if r == nil {
		return nil
	}
	stored := &storedRenaming{Case: r.Case, Prefix: r.Prefix, Suffix: r.Suffix, Specific: storeMappings(r.Specific)}
	for _, rule := range r.Replacements {
		stored.Replacements = append(stored.Replacements, storedMapping{From: rule.From.String(), To: rule.To})
	}
	return stored
}
