// Package sim runs the real supervisor, engine, backfill, catalog and checkpoint, and the sinks' shared
// logic, in memory against a model source and model sinks. A seed decides the workload, the faults, the
// time that each call takes and the order of all concurrent work, so a run repeats exactly.
//
// The model source is also the second implementation of the source's contracts.
package sim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/backfill"
)

// A SinkKind is one of the three ways in which real sinks fail.
type SinkKind string

// The kinds of model sink.
const (
	Transactional SinkKind = "transactional" // rows commit with their checkpoint, and DDL doesn't
	Versioned     SinkKind = "versioned"     // rows land by themselves: in part, twice or late
	Changelog     SinkKind = "changelog"     // events commit with their checkpoint, and are never taken back
)

// Settings are a scenario's job and servers. Limits are tiny, so that a few rows reach them.
type Settings struct {
	Sink                                    SinkKind
	ExactlyOnce, FollowsNew, ExcludesSecret bool
	OrdersKeys, LocksKeyless                bool
	// Cascades relates the tables by foreign keys.
	Cascades bool
	// Slot makes the source one like PostgreSQL.
	Slot bool
	// Merges puts all tables into one. Then none has a key, or with KeyedMembers all have.
	Merges, KeyedMembers bool
	// StopsAtLatest has the job end whenever it has caught up, to be started again.
	StopsAtLatest                             bool
	Parallelism, ChunkRows, BatchBytes, Slows int
	// Sessions is sink.parallelism, and PartsPerSecond the budget of a versioned sink.
	Sessions, PartsPerSecond int
	// LandEvery, unless 0, is about how many of the scheduler's steps a late insert takes to land by itself.
	LandEvery     int
	FlushInterval time.Duration
	Limits        backfill.Limits
}

// An Action is one thing that happens to a job. What it acts on follows from its seed and
// from how things then stand, so a scenario still makes sense when actions are taken out.
type Action struct {
	Kind string
	Seed uint64
	// After is how many of the scheduler's steps come before it.
	After int
}

// A Scenario is all that decides a run.
type Scenario struct {
	Seed     uint64
	Settings Settings
	Actions  []Action
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func milliseconds(n int) time.Duration { return time.Duration(n) * time.Millisecond }

// NewScenario derives a scenario from a seed. Each leaves out some kinds of action and favours others,
// since one mix of them all would make rare orderings rarer still.
func NewScenario(seed uint64) Scenario {
	r := rand.New(rand.NewPCG(seed, 1))
	s := Scenario{Seed: seed, Settings: Settings{
		Sink: pick(r, Transactional, Versioned, Versioned, Changelog), ExactlyOnce: r.IntN(4) > 0, FollowsNew: r.IntN(4) > 0,
		ExcludesSecret: r.IntN(3) == 0, OrdersKeys: r.IntN(3) > 0, LocksKeyless: r.IntN(2) == 0, StopsAtLatest: r.IntN(6) == 0,
		Parallelism: pick(r, 1, 2, 4), ChunkRows: pick(r, 1, 3, 8, 100), BatchBytes: pick(r, 60, 300, 1<<20), Slows: pick(r, 1, 1, 10),
		LandEvery: pick(r, 0, 40, 400), FlushInterval: milliseconds(pick(r, 20, 100, 500)),
		Limits: backfill.Limits{WindowBytes: pick(r, 100, 400, 1<<20), HeldBytes: pick(r, 100, 1<<20),
			ReaderBytes: 1 << 20, ChunkBytes: pick(r, 80, 1<<20), RepairBytes: pick(r, 1000, 1<<20, 1<<20)}, Cascades: seed%2 == 1, Slot: seed%4 == 2}}
	s.Settings.Merges, s.Settings.KeyedMembers = seed%5 == 3 && s.Settings.Sink != Changelog, seed%3 > 0
	s.Settings.Sessions, s.Settings.PartsPerSecond = 1+int(seed%7%2), []int{1, 20, 1000}[seed%11%3]
	var kinds []string
	for _, kind := range actionKinds {
		weight := kind.weight * pick(r, 0, 1, 1, 4)
		if kind.always {
			weight = max(weight, kind.weight)
		}
		for range weight {
			kinds = append(kinds, kind.name)
		}
	}
	pace := pick(r, 4, 15, 60)
	for range 150 {
		after := r.IntN(pace)
		if r.IntN(15) == 0 {
			after *= 10
		}
		s.Actions = append(s.Actions, Action{pick(r, kinds...), r.Uint64(), after})
	}
	return s
}

// Shrink returns a shorter scenario that still fails, by taking out ever smaller runs of actions.
func Shrink(s Scenario) Scenario {
	for size := len(s.Actions) / 2; size > 0; {
		before := len(s.Actions)
		for from := 0; from < len(s.Actions); {
			shorter := s
			shorter.Actions = slices.Delete(slices.Clone(s.Actions), from, min(from+size, len(s.Actions)))
			if Run(shorter, nil).Failure != nil {
				s = shorter
			} else {
				from += size
			}
		}
		if size > 1 || len(s.Actions) == before {
			size /= 2
		}
	}
	return s
}

// Explain shrinks a scenario that fails, and returns its trace with the way to repeat it.
func Explain(s Scenario) string {
	shrunk, trace := Shrink(s), &strings.Builder{}
	result := Run(shrunk, trace)
	return fmt.Sprintf("seed %d fails; repeat it with: make sim SEED=%[1]d\n%+v\nshrunk from %d actions to %d:\n%s%v",
		s.Seed, s.Settings, len(s.Actions), len(shrunk.Actions), trace, result.Failure)
}
