//go:build crashpoints

package sim

import (
	"flag"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/crash"
)

var only = flag.String("safeguard", "", "remove only the safeguards whose names start with this")

// TestMutants removes one safeguard at a time, and expects the simulation to notice.
func TestMutants(t *testing.T) {
	caught, tried := 0, 0
	for _, safeguard := range crash.Safeguards {
		if !strings.HasPrefix(string(safeguard), *only) {
			continue
		}
		tried++
		restore := crash.Disable(safeguard)
		total, _, failed := campaign(t, *crashes)
		if failed == nil {
			restore()
			t.Errorf("%s: not missed in %d crashes", safeguard, total.Crashes)
			continue
		}
		shrunk := Shrink(*failed)
		failure := Run(shrunk, nil).Failure
		restore()
		if err := Run(shrunk, nil).Failure; err != nil {
			t.Errorf("%s: seed %d fails with it too: %v", safeguard, failed.Seed, err)
			continue
		}
		caught++
		t.Logf("%s: caught by seed %d, shrunk to %d actions: %.90q", safeguard, failed.Seed, len(shrunk.Actions), failure)
	}
	t.Logf("%d of %d mutants caught", caught, tried)
}
