package backfill

import (
	"slices"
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
		f.Lock.Since, fs.locked = now, append(fs.locked, f)
	}
	f.Lock.RetryAt = now.Add(LockPause)
	return began
}

// LockWaits says, by a table's ID, since when its backfill waits for a lock.
func (fs *Feeds) LockWaits() map[uint64]string {
	waits := map[uint64]string{}
	fs.locked = slices.DeleteFunc(fs.locked, func(f *Feed) bool { return f.Retired() || !f.Lock.Active() })
	for _, f := range fs.locked {
		if f.Table.State != catalog.Live {
			waits[f.Table.ID] = "it waits for a lock at the source, since " + f.Lock.Since.UTC().Format(time.RFC3339)
		}
	}
	return waits
}
