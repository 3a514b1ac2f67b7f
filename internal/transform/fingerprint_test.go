package transform

import (
	"regexp"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// Checkpoints hold these values. Another would have the table copied again, and its audit trail start anew.
func TestFingerprintsAreThoseOfFormat1(t *testing.T) {
	pair := []change.Mapping{{From: "a<", To: "é\"&"}}
	renaming := &change.Renaming{Case: "UPPER", Prefix: "p", Suffix: "s", Specific: pair,
		Replacements: []change.Replacement{{From: regexp.MustCompile(`^a\d+$`), To: "b"}}}
	for _, c := range []struct {
		want string
		step change.Transform
	}{
		{"845e11fdfb68df10", change.Transform{Metadata: []change.Mapping{{From: "Gtid", To: "_gtid"}}}},
		{"e278dff140fa63fc", change.Transform{Filter: &change.ColumnFilter{Exclude: []string{"card"}}}},
		{"63af6d34accc843b", change.Transform{Filter: &change.ColumnFilter{Include: []string{"id", "name"}}}},
		{"77bac8257a8e5d1e", change.Transform{FieldMapper: pair}},
		{"15a9051ed8ffa9c8", change.Transform{FieldRename: renaming}},
		{"634b35b089518186", change.Transform{TableRename: &change.Renaming{Prefix: "ods_"}}},
		{"d6e7422adf6ebf2c", change.Transform{FilterRowKind: []change.RowKind{change.KindInsert, change.KindUpdateAfter}}},
		{"13a36be3158514d3", change.Transform{RowKindExtractor: &change.RowKindColumn{Name: "row_kind", Full: true}}},
		{"a5e089a24bfc43c2", change.Transform{SQL: "SELECT id FROM t"}},
		{"76d5d1637972e434", change.Transform{SQL: "SELECT * FROM t WHERE id > 1"}},
	} {
		chain, err := NewChain([]change.Transform{c.step, c.step}, time.FixedZone("+08:00", 8*3600))
		if got := chain.fingerprint(chain.steps); err != nil || got != c.want {
			t.Errorf("%+v has the fingerprint %s, want %s (%v)", c.step, got, c.want, err)
		}
	}
}
