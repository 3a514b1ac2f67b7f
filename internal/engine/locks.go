package engine

import (
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/backfill"
)

// lockPause is how long a table that is locked at the source leaves the readers to the others.
const lockPause = 2 * time.Second

// A lockWait is a table's wait for a lock at the source.
type lockWait struct{ since, retryAt time.Time }

func (w lockWait) active() bool { return !w.since.IsZero() }

// noteLocked puts a table's reads off.
func (a *attempt) noteLocked(f *flow) {
	if !f.lock.active() {
		f.lock.since, a.locked = time.Now(), append(a.locked, f)
		a.logLocked(f.table.Name.String())
		a.markDirty()
	}
	f.lock.retryAt = time.Now().Add(lockPause)
}

const lockCure = "none; it goes on once the session that holds the lock, or the DDL that waits for one, has ended (see SHOW PROCESSLIST)"

func (a *attempt) logLocked(table string) {
	a.log.Warn("table is locked at the source, so it waits while the others go on", "table", table, "cure", lockCure)
}

// lockWaits gives vitals.Waits.
func (a *attempt) lockWaits() map[uint64]string {
	waits := map[uint64]string{}
	a.locked = slices.DeleteFunc(a.locked, func(f *flow) bool { return f.retired() || !f.lock.active() })
	for _, f := range a.locked {
		if f.state != backfill.Live {
			waits[f.table.ID] = "it waits for a lock at the source, since " + f.lock.since.UTC().Format(time.RFC3339)
		}
	}
	return waits
}
