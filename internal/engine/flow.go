package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/backfill"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/transform"
)

// A flow is a table as it is between two changes to its entry. The next change
// retires it, which voids whatever is being read for it. Rows that it has
// gathered still go to the copy that they were meant for.
type flow struct {
	table *backfill.Table
	state backfill.State
	ctx   context.Context
	// cancel retires the flow.
	cancel context.CancelFunc

	// source, plan and copy are nil unless the table is followed.
	source *change.Table
	plan   *transform.Plan
	copy   *change.Copy
	// batch gathers rows for the sink. delivered recycles those, and batches all others, which stay far smaller.
	batch              *change.Batch
	delivered, batches sync.Pool
	queued             bool
	// rowsBefore is how many rows were gathered when transaction serial first touched the table.
	serial     uint64
	rowsBefore int

	windows []*backfill.Window
	// ordering is set while changes that precede their chunks are withheld.
	ordering  change.Ordering
	chunkRows int
	whole     *wholeRead
	tries     wholeTries
	lock      lockWait
}

func (f *flow) retired() bool { return f.ctx.Err() != nil }

func (f *flow) emptyBatch() *change.Batch { return f.recycled(&f.batches) }

func (f *flow) recycled(pool *sync.Pool) *change.Batch {
	if b, ok := pool.Get().(*change.Batch); ok {
		b.Truncate(0)
		return b
	}
	return f.plan.NewBatch()
}

func (f *flow) gathering() *change.Batch {
	if f.batch == nil {
		f.batch, f.rowsBefore = f.recycled(&f.delivered), 0
	}
	return f.batch
}

// changes returns the batch for a transaction's changes to the table, or nil if they are ignored.
func (f *flow) changes(serial uint64) (batch *change.Batch) {
	switch {
	case f.whole != nil:
		batch = f.whole.changes
	case f.source == nil || f.table.ReadsWhole():
		return nil
	default:
		batch = f.gathering()
	}
	if f.serial != serial {
		f.serial, f.rowsBefore = serial, batch.Len()
	}
	return batch
}

// flows holds a flow for each entry of the registry.
type flows struct {
	byTable map[*backfill.Table]*flow
	// queue holds the flows that have gathered rows, and buffered counts their bytes.
	queue    []*flow
	buffered int
	// wentLive holds the tables to announce after the next barrier.
	wentLive []*backfill.Table
	// settled is whether no backfill was left at the last look.
	settled bool
	// locked holds the flows that wait for a lock at the source, and some that did.
	locked []*flow
	// undescribed is false only while no table is pending.
	undescribed bool
	// doubted holds the schemas under which tables last failed to be read.
	doubted map[*backfill.Table]*doubt
}

func (a *attempt) initFlows() {
	a.byTable, a.doubted = map[*backfill.Table]*flow{}, map[*backfill.Table]*doubt{}
	a.recopies = map[*backfill.Table]*recopy{}
	a.refreshFlows()
	a.wentLive = nil
	a.monitor.showTables(a.registry, a.registry.All(), true)
}

// refreshFlows must follow every change to the registry.
func (a *attempt) refreshFlows() {
	for _, t := range a.registry.TakeDisturbed() {
		old := a.byTable[t]
		if old != nil {
			a.retire(old)
		}

		if delete(a.byTable, t); !a.registry.Holds(t) {
			delete(a.doubted, t)
			delete(a.recopies, t)
			continue
		}
		f := &flow{table: t, state: t.State, chunkRows: a.maxChunkRows()}
		f.ctx, f.cancel = context.WithCancel(a.ctx)
		a.undescribed = a.undescribed || t.State == backfill.Pending
		if a.byTable[t] = f; t.Followed() {
			// It fails only for transforms that have changed, and then the table is admitted again before any row.
			if plan, err := a.chain.Plan(t.Name, t.Schema, t.Layout); err == nil {
				f.source, f.plan, f.copy = t.Source(), plan, t.Destination()
				if f.source.Befores = plan.NeedsBefore(); a.introduces && t.State == backfill.Backfilling && !t.ReadsWhole() {
					f.ordering = a.source.Ordering(f.source)
				}
			}
		}
		if t.State == backfill.Live && (old == nil || old.state != backfill.Live) {
			a.wentLive = append(a.wentLive, t)
			if d := a.doubted[t]; d != nil {
				d.curedAt = time.Now()
			}
		}
	}
}

func (a *attempt) retire(f *flow) {
	f.cancel()
	a.endWholeRead(f)
}

func (a *attempt) enqueue(f *flow, bytes int) {
	if !f.queued {
		f.queued, a.queue = true, append(a.queue, f)
	}
	a.buffered += bytes
	a.markDirty()
}

// gatherSnapshot adds rows that were read, but for those that a window, if there is one, has noted.
func (a *attempt) gatherSnapshot(f *flow, rows *change.Batch, window *backfill.Window, version uint64) {
	rows.SetVersions(version)
	f.plan.StampSnapshot(rows, a.here())
	batch := f.gathering()
	before := batch.Bytes()
	if window == nil {
		batch.AppendRows(rows, 0, rows.Len())
	} else {
		window.Emit(rows, batch)
	}
	a.enqueue(f, batch.Bytes()-before)
}

// announce logs the tables that have gone live, now that this is durable.
func (a *attempt) announce() {
	for _, t := range a.wentLive {
		if t.State == backfill.Live {
			a.log.Info("table is live", "table", t.Name.String())
		}
	}
	a.wentLive = nil
}

// announceSettled logs each time that no backfill is left.
func (a *attempt) announceSettled() {
	settled := a.past.surveyed && len(a.registry.Unsettled()) == 0 && len(a.wentLive) == 0
	if settled && !a.settled {
		if slices.ContainsFunc(a.registry.All(), func(t *backfill.Table) bool { return t.State == backfill.Parked }) {
			a.log.Warn("no backfill is left, but some tables are parked; see tailrace status")
		} else {
			a.log.Info("all tables are live")
		}
	}
	a.settled = settled
}

// tableFailed has a table copied again if that cures the error, and otherwise parks it or stops the job.
func (a *attempt) tableFailed(t *backfill.Table, err error) error {
	var recopy *change.RecopyError
	switch {
	case change.IsTransient(err) || !errors.As(err, &recopy):
		return a.registry.Fail(t, err)
	case !recopy.SchemaDiffers:
		a.registry.Readmit(t, err.Error())
		return nil
	default:
		return a.doubtSchema(t, err)
	}
}

// A doubt is forgotten once its table has been live for doubtLasts.
type doubt struct {
	schema  *change.Schema
	curedAt time.Time
}

const doubtLasts = 10 * time.Minute

// doubtSchema has a table's definition read again, unless that has already failed to help.
func (a *attempt) doubtSchema(t *backfill.Table, cause error) error {
	if last := a.doubted[t]; last != nil && last.schema.SameColumns(t.Schema) && (last.curedAt.IsZero() || time.Since(last.curedAt) < doubtLasts) {
		delete(a.doubted, t)
		return a.registry.Fail(t, fmt.Errorf("%w, and reading its definition again didn't help; leave it out of source.tables", cause))
	}
	a.doubted[t] = &doubt{schema: t.Schema}
	a.registry.Distrust(t, cause.Error())
	return nil
}
