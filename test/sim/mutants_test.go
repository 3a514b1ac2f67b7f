//go:build crashpoints

package sim

import (
	"flag"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/crash"
)

var only = flag.String("safeguard", "", "remove only the safeguards whose names start with this")

// likelySeeds are where the search starts for the safeguards that few scenarios need. A seed that is out of date only costs time.
var likelySeeds = map[string]uint64{"failover-floor": 337, "tentative-table": 208, "cascade-statement": 633, "cascade-recheck": 761}

// TestMutants removes one safeguard at a time, and expects the simulation to notice.
func TestMutants(t *testing.T) {
	caught, tried := 0, 0
	for _, safeguard := range crash.Safeguards {
		if !strings.HasPrefix(string(safeguard), *only) {
			continue
		}
		tried++
		restore := crash.Disable(safeguard)
		total, _, failed := campaign(t, *first+likelySeeds[string(safeguard)], *crashes)
		if failed == nil {
			restore()
			t.Errorf("%s: not missed in %d crashes", safeguard, total.Crashes)
			continue
		}
		if *only != "" { // shrinking takes longer than the search
			*failed = Shrink(*failed)
		}
		failure := Run(*failed, nil).Failure
		restore()
		if err := Run(*failed, nil).Failure; err != nil {
			t.Errorf("%s: seed %d fails with it too: %v", safeguard, failed.Seed, err)
			continue
		}
		caught++
		t.Logf("%s: caught by seed %d, in %d actions: %.90q", safeguard, failed.Seed, len(failed.Actions), failure)
	}
	t.Logf("%d of %d mutants caught", caught, tried)
}
