package engine

import (
	"fmt"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/backfill"
	"github.com/tailrace-cdc/tailrace/internal/change"
)

// Checkpoints of format 1 hold these words, so no later release may spell them otherwise.
func TestStoredWordsAreThoseOfFormat1(t *testing.T) {
	for want, got := range map[string]any{
		"create": change.Create, "alter": change.Alter, "truncate": change.Truncate, "carry": change.CarryOver, "place": change.Move,
		"drop": change.Drop, "set aside": change.SetAside, "run custom_sql for": change.Run, "sweep": change.DeleteStale,
		"pending": backfill.Pending, "backfilling": backfill.Backfilling, "live": backfill.Live, "parked": backfill.Parked, "absent": backfill.Absent,
		"option": change.TextByOption, "key": change.TextForKey, "-adopted": change.AdoptedSuffix,

		``:                       optionsFingerprint(change.TableOptions{}),
		`{["a" "b c"] "" map[]}`: optionsFingerprint(change.TableOptions{OrderBy: []string{"a", "b c"}}),
		`{[] "toYYYYMM(\"é\")" map["a":"Date" "b":"Enum('x' = 1)"]}`: optionsFingerprint(change.TableOptions{
			PartitionBy: `toYYYYMM("é")`, Types: map[string]string{"b": "Enum('x' = 1)", "a": "Date"}}),
	} {
		if fmt.Sprint(got) != want {
			t.Errorf("%s is now stored as %s", want, got)
		}
	}
}
