package sim

import (
	"flag"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"
)

var (
	crashes = flag.Int("crashes", 3000, "run scenarios until they have had this many crashes")
	first   = flag.Uint64("first", 0, "the seed of the first scenario")
	seed    = flag.Int64("seed", -1, "run only the scenario with this seed, and print its trace")
)

// campaign runs scenarios on every core, in the order of their seeds, until enough crashes or the first failure.
func campaign(t *testing.T, first uint64, crashes int) (total Counts, scenarios uint64, failed *Scenario) {
	var mutex sync.Mutex
	var workers sync.WaitGroup
	next := func(last Counts, failure *Scenario) (seed uint64, more bool) {
		mutex.Lock()
		defer mutex.Unlock()
		const reportEvery = 10_000
		if (total.Crashes+last.Crashes)/reportEvery > total.Crashes/reportEvery && testing.Verbose() {
			t.Logf("%d crashes", total.Crashes+last.Crashes)
		}
		total.Add(last)
		if failure != nil && (failed == nil || failure.Seed < failed.Seed) {
			failed = failure
		}
		if failed != nil || total.Crashes >= crashes {
			return 0, false
		}
		scenarios++
		return first + scenarios - 1, true
	}
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for seed, more := next(Counts{}, nil); more; {
				s := NewScenario(seed)
				if result := Run(s, nil); result.Failure != nil {
					seed, more = next(result.Counts, &s)
				} else {
					seed, more = next(result.Counts, nil)
				}
			}
		})
	}
	workers.Wait()
	return total, scenarios, failed
}

func TestSimulation(t *testing.T) {
	if *seed >= 0 {
		if s := NewScenario(uint64(*seed)); Run(s, os.Stdout).Failure != nil {
			t.Fatal(Explain(s))
		}
		return
	}
	total, scenarios, failed := campaign(t, *first, *crashes)
	if failed != nil {
		t.Fatal(Explain(*failed))
	}
	t.Logf("%d scenarios: %+v", scenarios, total)
	if min(total.Failovers, total.LateInserts, total.Gaps, total.NewCopies, total.Cascaded) == 0 {
		t.Error("some kind of fault never struck")
	}
}

func TestARunRepeatsExactly(t *testing.T) {
	digests := map[uint64]bool{}
	for seed := range uint64(20) {
		var once, again strings.Builder
		first, second, untraced := Run(NewScenario(seed), &once), Run(NewScenario(seed), &again), Run(NewScenario(seed), nil)
		if first.Digest != second.Digest || first.Digest != untraced.Digest || once.String() != again.String() {
			t.Errorf("seed %d gave two histories", seed)
		}
		digests[first.Digest] = true
	}
	if len(digests) != 20 {
		t.Errorf("20 seeds gave %d histories", len(digests))
	}
}
