package backfill

import (
	"time"

	"github.com/tailrace-cdc/tailrace/internal/catalog"
)

// LockPause is how long a table that is locked at the source leaves the readers to the others.
const LockPause = 2 * time.Second

// A LockWait is a table's wait for a lock at the source. The zero LockWait is none.
type LockWait struct{ Since, RetryAt time.Time }

// Active reports whether the table's last read met a lock.
func (w LockWait) Active() bool { return !w.Since.IsZero() }

// NoteLocked puts a table's reads off, and reports whether its wait has just begun.
func (fs *Feeds) NoteLocked(f *Feed) (began bool) {
	now := fs.config.Runtime.Now()
	if began = !f.Lock.Active(); began {
		f.Lock.Since = now
	}
	f.Lock.RetryAt = now.Add(LockPause)
	return began
}

// A TableWait is what holds one table's backfill up.
type TableWait struct {
	Table *catalog.Table
	For   string
	Since time.Time
	// IsLock means that another session of the source is in the way.
	IsLock bool
}

// Waits returns those of the backfills that can't get on.
func (fs *Feeds) Waits() (waits []TableWait) {
	fs.CancelRetired()
	for _, t := range fs.config.Tables.Unsettled() {
		switch f := fs.byTable[t]; {
		case f == nil:
		case f.Lock.Active():
			waits = append(waits, TableWait{t, "a lock at the source", f.Lock.Since, true})
		case f.tries.count > 0 && (f.whole == nil || f.whole.state < reading):
			waits = append(waits, TableWait{t, "a snapshot in which its rows stand still, as the table is busy and has no key", f.tries.since, false})
		}
	}
	return waits
}
