package engine

import (
	"context"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/backfill"
	"github.com/tailrace-cdc/tailrace/internal/catalog"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/pipeline"
)

// discovery finds the tables that the log doesn't introduce, by listing the
// source's. A listing shows the source as it is now, so it counts only once the
// stream has got there, and not for names that DDL has touched meanwhile.
type discovery struct {
	ctx      context.Context
	pipeline *pipeline.Pipeline
	history  *History
	catalog  *catalog.Catalog
	queue    *backfill.Queue[*listing]
	healer   *healer

	// current is the listing under way, if any.
	current *listing
	// wanted asks for another at once, and takesAll has it take in all that it finds.
	wanted, takesAll bool
	// discovered means that the job's first tables have been taken in.
	discovered bool
	listedAt   time.Time
	atStart    []change.TableName
	// unknown holds selected names that the stream has shown and the catalog
	// lacks. noticed also holds those that have been dealt with.
	unknown []change.TableName
	noticed map[change.TableName]bool
}

// A listing is the backfill.Task that lists the source's tables and audits its log.
type listing struct {
	pipeline *pipeline.Pipeline
	healer   *healer
	tables   []change.TableName
	risks    []change.Risk
	// touched holds the names that DDL has given or taken since it began.
	touched map[change.TableName]bool
	unknown []change.TableName
	// routine means that only the clock asked for it.
	routine bool
}

func (l *listing) Fetch(ctx context.Context) (waits bool, err error) {
	if l.tables, err = l.pipeline.ListTables(ctx); err == nil {
		l.risks, err = l.pipeline.Log.Audit(ctx)
	}
	return true, err
}

func (l *listing) Fetched()   { l.healer.noteRisks(l.risks) }
func (l *listing) Void() bool { return false }

const maxNoticed = 100_000

func newDiscovery(s *startup, c *catalog.Catalog, reads *backfill.Config, h *healer) *discovery {
	return &discovery{ctx: s.ctx, pipeline: s.pipeline, history: s.history, catalog: c, queue: backfill.NewQueue[*listing](reads), healer: h,
		discovered: s.saved.Discovered, noticed: map[change.TableName]bool{}}
}

// begin makes the start's list of tables, which was read before a position, the first listing.
func (d *discovery) begin(tables []change.TableName, high change.Position, takesAll bool) {
	d.atStart, d.takesAll = tables, takesAll
	d.newListing(false).tables = tables
	d.queue.Add(d.current, high)
}

func (d *discovery) newListing(routine bool) *listing {
	d.current = &listing{pipeline: d.pipeline, healer: d.healer, touched: map[change.TableName]bool{}, unknown: d.unknown, routine: routine}
	d.wanted, d.unknown, d.listedAt = false, nil, d.pipeline.Runtime.Now()
	return d.current
}

// start begins a listing if one is due.
func (d *discovery) start() {
	if d.current == nil && (d.wanted || d.pipeline.Runtime.Now().Sub(d.listedAt) >= d.pipeline.Job.Source.PollInterval) {
		d.queue.Start(d.ctx, d.newListing(!d.wanted))
	}
}

func (d *discovery) listSoon()            { d.wanted = true }
func (d *discovery) busy() bool           { return d.current != nil }
func (d *discovery) hasFirstTables() bool { return d.discovered }
func (d *discovery) hasListed() bool      { return d.history.listed }

// expectsMore reports whether tables may yet be found that are already known to be there.
func (d *discovery) expectsMore() bool { return d.wanted || d.current != nil && !d.current.routine }

// settle takes in a listing once the stream has caught up with it.
func (d *discovery) settle() error {
	d.queue.Collect()
	result, err := d.queue.Next()
	if result == nil {
		return err
	} else if result.Err != nil {
		return result.Err
	}
	l, listed, unsure := result.Task, map[change.TableName]bool{}, false
	d.current = nil
	for _, name := range l.tables {
		listed[name] = true
		switch known := d.catalog.Tables.Present(name) != nil; {
		case known && d.takesAll:
			d.catalog.List(name, false)
		case known:
		case l.touched[name]:
			unsure = true
		case d.takesAll:
			d.catalog.List(name, d.discovered)
		case d.pipeline.Job.Source.BackfillAppeared || d.catalog.Tables.Lookup(name) != nil:
			d.catalog.Want(name, "it has appeared at the source")
		case !d.noticed[name]:
			l.unknown = append(l.unknown, name)
		}
	}
	if unsure {
		d.wanted, d.unknown = true, append(d.unknown, l.unknown...)
		return nil
	}
	d.takesAll, d.discovered, d.history.listed = false, true, true
	for _, name := range l.unknown {
		if d.catalog.Tables.Present(name) == nil {
			d.logNotTaken(name, listed[name])
		}
	}
	return nil
}

const notCopied = "table matches the job but is not copied"

func (d *discovery) logNotTaken(name change.TableName, visible bool) {
	d.noticed[name] = true
	cure := "reload or restart the job, or pass --follow-new-tables"
	switch {
	case !visible:
		cure = "none if it is gone again; otherwise grant the source's user SELECT on it"
	case !d.pipeline.Job.Source.AdmitAtStart:
		cure = "set source.scan.newly-added-table.enabled = true and restart the job"
	}
	d.pipeline.Logger.Warn(notCopied, "table", name.String(), "cure", cure)
}

// warnOfUnlisted names the tables that a job would have taken in, had its stop not come first.
func (d *discovery) warnOfUnlisted() {
	for _, name := range d.atStart {
		if d.takesAll && d.catalog.Tables.Present(name) == nil {
			d.pipeline.Logger.Warn(notCopied, "table", name.String(), "cure", "its backfill would pass the job's stop; run with stop.mode = latest")
		}
	}
}

// notice has the source listed for a selected table that the stream has shown and the catalog lacks.
func (d *discovery) notice(name change.TableName) {
	if d.noticed[name] {
		return
	}
	if len(d.noticed) >= maxNoticed {
		clear(d.noticed)
	}
	d.noticed[name], d.unknown, d.wanted = true, append(d.unknown, name), true
}

// noteStatement follows one that the catalog has applied.
func (d *discovery) noteStatement(effects change.Effects) {
	for _, c := range effects.Tables {
		if c.From == c.To {
			continue
		}
		delete(d.noticed, c.From)
		delete(d.noticed, c.To)
		if d.current != nil {
			d.current.touched[c.From], d.current.touched[c.To] = true, true
		}
	}
	for _, name := range d.catalog.TakeUnfollowed() {
		d.notice(name)
	}
}
