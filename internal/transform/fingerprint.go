package transform

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/tailrace-cdc/tailrace/internal/change"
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

// fingerprint changes whenever the steps would give other rows.
func (r Chain) fingerprint(steps []step) string {
	if len(steps) == 0 {
		return ""
	}
	sum := sha256.New()
	for _, s := range steps {
		_ = json.NewEncoder(sum).Encode(storeStep(&s.Transform)) // it holds only text, and a hash takes everything
		if s.query != nil && s.query.Where != nil {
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
