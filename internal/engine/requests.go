package engine

import (
	"context"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/backfill"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/crash"
)

// inbox holds the requests that the sink has for the job. Each is dismissed
// only once its effect is committed, so a crash merely repeats it.
type inbox struct {
	requests []change.Request
	// served holds those that await their commit.
	served    []change.Request
	repairing bool
	// repaired counts, by request, the keys that have been read again. Rows may be large, so they go a few at a time.
	repaired map[string]int
}

func asksForAll(requests []change.Request) bool {
	return slices.ContainsFunc(requests, func(r change.Request) bool { return r.All })
}

func (a *attempt) serveRequests() error {
	for _, r := range a.requests {
		switch {
		case slices.ContainsFunc(a.served, func(s change.Request) bool { return s.ID == r.ID }):
		case r.Keys == nil || a.changelog:
			a.resync(r)
		case !a.repairing && a.stream.Reached(a.horizon):
			a.startRepair(r)
		}
	}
	if len(a.served) == 0 {
		return nil
	}
	if err := a.barrier(); err != nil {
		return err
	}
	crash.At(crash.RequestCommitted)
	served := a.served
	a.served, a.requests = nil, slices.DeleteFunc(a.requests, func(r change.Request) bool {
		return slices.ContainsFunc(served, func(s change.Request) bool { return s.ID == r.ID })
	})
	return a.withSink(func(ctx context.Context) error { return a.sink.Dismiss(ctx, served) })
}

func (a *attempt) resync(r change.Request) {
	for _, t := range a.registry.All() {
		if r.All || slices.Contains(r.Tables, t.Name) {
			a.registry.Resync(t, "a resync was asked for")
			delete(a.doubted, t)
		}
	}
	for _, name := range r.Tables {
		if _, followed := a.registry.Schema(name); !followed {
			a.log.Warn("a resync was asked for a table that the job no longer follows", "table", name.String())
		}
	}
	a.refreshFlows()
	a.served = append(a.served, r)
}

// startRepair reads the rows with some keys as it would a chunk, and deletes those that are not there.
func (a *attempt) startRepair(r change.Request) {
	var t *backfill.Table
	if len(r.Tables) == 1 {
		t = a.registry.Lookup(r.Tables[0])
	}
	if t == nil || t.State != backfill.Live || t.Copy.ID != r.CopyID {
		a.served = append(a.served, r) // the copy that it is about is gone, or about to be replaced
		return
	}
	f := a.byTable[t]
	if time.Now().Before(f.lock.retryAt) {
		return
	}
	const keysPerTask = 500
	keys, gone := r.Keys[a.repaired[r.ID]:], f.emptyBatch()
	if keys = keys[:min(len(keys), keysPerTask)]; !f.canDelete(gone, keys) {
		a.resync(r)
		return
	}
	rows, window, low := f.emptyBatch(), backfill.NewWindow(f.source.Key, f.plan.Omits), a.stream.Position()
	f.windows, a.repairing = append(f.windows, window), true
	a.start(&task{flow: f,
		read: func(ctx context.Context) error {
			if err := a.source.Fence(ctx, low); err != nil {
				return err
			}
			read, err := a.source.ReadRows(ctx, f.source, keys, maxChunkBytes, rows)
			gone.Truncate(read)
			return err
		},
		settle: func(err error) error {
			if err != nil {
				return a.readFailed(f, err)
			}
			if window.Overflowed() {
				return nil // it stays in the inbox
			}
			return a.repair(f, r, window, gone, rows)
		},
		release: func() {
			f.windows, a.repairing = slices.DeleteFunc(f.windows, func(w *backfill.Window) bool { return w == window }), false
		},
	})
}

func (a *attempt) repair(f *flow, r change.Request, window *backfill.Window, asked, found *change.Batch) error {
	var highest uint64
	err := a.awaitDelivery()
	if err == nil && a.repaired[r.ID] == 0 {
		err = a.withSink(func(ctx context.Context) (err error) {
			highest, err = a.sink.HighestVersion(ctx, f.copy)
			return err
		})
	}
	if err != nil {
		return err
	}
	if highest > a.sequence { // someone else's row, which none of ours would outrank
		a.resync(r)
		return nil
	}
	exists := map[string]bool{}
	for row := range found.Len() {
		exists[string(found.AppendKey(nil, row, f.source.Key))] = true
	}
	// Deletes go first: under a sink's collation, a wrong key may equal a right one.
	rows := f.emptyBatch()
	f.plan.StampSnapshot(found, nil)
	rows.AppendKept(asked, func(row int) bool { return !exists[string(asked.AppendKey(nil, row, f.source.Key))] })
	rows.AppendRows(found, 0, found.Len())
	rows.SetVersions(a.sequence)
	window.Emit(rows, f.gathering())
	a.enqueue(f, rows.Bytes())
	if a.repaired[r.ID] += asked.Len(); a.repaired[r.ID] < len(r.Keys) {
		return nil
	}
	delete(a.repaired, r.ID)
	a.served = append(a.served, r)
	a.log.Info("rows are repaired", "table", f.table.Name.String(), "keys", len(r.Keys))
	return nil
}

// canDelete fills a batch with deletes for some keys, and reports whether they would
// reach the copy: a filter would judge them by their blanks, and a column may refuse those.
func (f *flow) canDelete(into *change.Batch, keys []change.RowKey) bool {
	if f.plan.NeedsBefore() || !addDeletions(into, f.source, keys) {
		return false
	}
	f.plan.StampSnapshot(into, nil)
	_, err := f.plan.Apply(f.copy.Layout, into)
	return err == nil
}

// addDeletions adds a delete for each key, with blanks for the other columns, and reports whether the keys fit the table.
func addDeletions(b *change.Batch, t *change.Table, keys []change.RowKey) bool {
	for _, key := range keys {
		if len(key) != len(t.Key) {
			return false
		}
		for i := range t.Schema.Columns {
			v := &b.Columns[i]
			if part := slices.Index(t.Key, i); part < 0 && v.Nullable {
				v.AppendNull()
			} else if part < 0 {
				v.Append(t.Schema.Columns[i].Type.Blank())
			} else if value, fits := t.Schema.Columns[i].Type.Parse(nil, key[part]); fits {
				v.Append(value)
			} else {
				return false
			}
		}
		b.EndRow(change.Delete, 0)
	}
	return true
}
