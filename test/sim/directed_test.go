package sim

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/catalog"
	"github.com/tailrace-cdc/tailrace/internal/change"
)

// No real server can be made to change one value between the watermarks of every snapshot.
func TestAKeylessTableThatNeverStandsStillIsParkedUntilItMayBeLocked(t *testing.T) {
	s := NewScenario(1)
	s.Settings.LocksKeyless, s.Settings.StopsAtLatest, s.Settings.Slows = false, false, 1
	w, name := newWorld(&s, nil), tableNames[0]
	defer w.killAll()
	w.checker.expectsParking, w.job.Source.ParkOnError = true, true
	w.db.script(func(tx *transaction) { tx.tables[name] = &table{columns: []string{"id", secretColumn}} })
	// writeUntil always leaves a change to the table logged and not yet visible.
	writeUntil := func(state catalog.State) *catalog.Table {
		for range 1_000_000 {
			if saved := w.checker.saved.Lookup(name); saved != nil && saved.State == state || w.checker.failure != nil {
				return saved
			}
			if w.db.last().visibleAt.Sub(w.db.now()) < 60*time.Millisecond {
				tx := w.db.begin()
				tx.change(name, rowChange{tx.tables[name].find(0), row{0, firstSecret}})
				w.db.commit(tx, 0, 100*time.Millisecond)
			}
			w.step()
		}
		t.Fatalf("the table has not become %s", state)
		return nil
	}
	if parked := writeUntil(catalog.Parked); !strings.Contains(parked.Reason, "lock-keyless-tables = true") {
		t.Fatalf("the table is %s (%s), want it parked with the cure; %v", parked.State, parked.Reason, w.checker.failure)
	}

	w.killAll()
	w.job.Source.LockKeyless = true
	w.ask(change.Request{Tables: []change.TableName{name}})
	writeUntil(catalog.Live)
	if w.settle(); w.checker.failure != nil {
		t.Error(w.checker.failure)
	}
}

// The table is never without a change that is logged and not yet visible, so no snapshot has a quiet moment.
func TestABusyKeylessTableIsCopiedWithoutALock(t *testing.T) {
	for seed := range uint64(60) {
		s := NewScenario(seed)
		s.Settings.LocksKeyless, s.Settings.StopsAtLatest, s.Settings.Limits.WindowBytes = false, false, 1<<20
		w, r, name := newWorld(&s, nil), rand.New(rand.NewPCG(seed, 1)), tableNames[0]
		w.db.script(func(tx *transaction) {
			tx.tables[name] = &table{columns: []string{"id", secretColumn, "v"}}
			tx.tables[name] = tx.tables[name].with(w.changeRows(r, tx, name, 200))
		})
		for w.checker.failure == nil && (w.checker.saved.Lookup(name) == nil || w.checker.saved.Lookup(name).State != catalog.Live) {
			if w.db.last().visibleAt.Sub(w.db.now()) < 60*time.Millisecond {
				tx := w.db.begin()
				tx.change(name, w.changeRows(r, tx, name, 1)...)
				w.db.commit(tx, 0, 100*time.Millisecond)
			}
			w.step()
		}
		if w.settle(); w.checker.failure != nil {
			t.Errorf("seed %d: %v", seed, w.checker.failure)
		}
		w.killAll()
	}
}

// On a quiet source the sequence stands still, so only its jump keeps the first copy's late rows out of the second.
func TestALateInsertMissesTheCopyThatReplacesItsOwn(t *testing.T) {
	late := 0
	for steps := range 300 {
		s := NewScenario(0)
		s.Settings.Sink, s.Settings.LandEvery, s.Settings.StopsAtLatest = Versioned, 0, false
		w := newWorld(&s, nil)
		w.db.script(func(tx *transaction) {
			tx.tables[tableNames[0]] = &table{columns: []string{"id", secretColumn}, rows: []row{{1, firstSecret}}}
		})
		for range steps {
			w.step()
		}
		w.killAll()
		late += len(w.sink.(*Warehouse).late)
		if w.settle(); w.checker.failure != nil {
			t.Errorf("killed after %d steps: %v", steps, w.checker.failure)
		}
		w.killAll()
	}
	if late == 0 {
		t.Error("no kill left an insert under way")
	}
}

// The checks must be able to fail, whatever the engine does.
func TestTheCheckerNoticesWhatIsPlanted(t *testing.T) {
	for want, plant := range map[string]func(*world){
		"differs": func(w *world) {
			stored := w.sink.(*Warehouse).tables[tableNames[0]]
			stored.records = append(stored.records, record{op: change.Insert, values: row{-1, 0}})
		},
		"is left behind": func(w *world) { w.sink.(*Warehouse).tables[tableNames[5]] = &storedTable{} },
		"nothing explains": func(w *world) {
			w.killAll()
			delete(w.sink.(*Warehouse).tables, tableNames[0])
			w.db.script(func(*transaction) {})
		},
		"the excluded column has reached": func(w *world) {
			w.db.script(func(tx *transaction) { tx.change(tableNames[0], rowChange{after: row{-1, firstSecret, firstSecret}}) })
		},
	} {
		s := NewScenario(1)
		s.Settings.Sink, s.Settings.ExcludesSecret, s.Settings.FollowsNew, s.Settings.Cascades = Transactional, true, true, false
		w := newWorld(&s, nil)
		w.populate(rand.New(rand.NewPCG(1, 1)))
		if w.settle(); w.checker.failure != nil {
			t.Fatal(w.checker.failure)
		}
		plant(w)
		if w.settle(); w.checker.failure == nil || !strings.Contains(w.checker.failure.Error(), want) {
			t.Errorf("got %v, want a failure with %q", w.checker.failure, want)
		}
		w.killAll()
	}
}
