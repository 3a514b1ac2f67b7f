package pipeline

import (
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// Checkpoints hold these, and another spelling would have tables copied again.
func TestFingerprintsOfTableOptionsAreThoseOfFormat1(t *testing.T) {
	for want, options := range map[string]change.TableOptions{
		``:                       {},
		`{["a" "b c"] "" map[]}`: {OrderBy: []string{"a", "b c"}},
		`{[] "toYYYYMM(\"é\")" map["a":"Date" "b":"Enum('x' = 1)"]}`: {PartitionBy: `toYYYYMM("é")`, Types: map[string]string{"b": "Enum('x' = 1)", "a": "Date"}},
	} {
		if got := optionsFingerprint(options); got != want {
			t.Errorf("%s is now stored as %s", want, got)
		}
	}
}
