package engine

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/backfill"
	"github.com/tailrace-cdc/tailrace/internal/cascade"
	"github.com/tailrace-cdc/tailrace/internal/catalog"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/checkpoint"
	"github.com/tailrace-cdc/tailrace/internal/crash"
	"github.com/tailrace-cdc/tailrace/internal/pipeline"
)

// A repairer carries out the pending repairs of live tables, in rounds. A table has one round at a time, so
// each lookup sees what the last round wrote. Rounds wait for the commits that the job makes anyway.
type repairer struct {
	ctx       context.Context
	pipeline  *pipeline.Pipeline
	catalog   *catalog.Catalog
	sequence  *change.Sequence
	repairs   *cascade.Repairs
	routes    *routes
	readers   *backfill.Readers
	queue     *backfill.Queue[*backfill.Comparison]
	lookups   lookups
	cascader  *cascader
	healer    *healer
	committer *committer

	rounds []*round
	tables map[*backfill.Feed]*repairedTable
}

// maxRounds bounds the memory of those that are under way.
const maxRounds = 8

// A repairedTable is what the repairer knows of one revision of a table.
type repairedTable struct {
	// indexed holds the positions by which its copy has been readied for lookups.
	indexed [][]int
	// restsUntil spaces out the rounds that read all of it.
	restsUntil time.Time
}

type roundState uint8

const (
	opened   roundState = iota // its window is open, and it waits for a commit and a connection
	fetching                   // a worker reads, and then the stream catches up
	derived                    // what differs is known, and waits for a commit to give its rows versions
	found                      // it has those, and waits for that commit to end
)

// A round is the comparison for some repairs of one table.
type round struct {
	*backfill.Comparison
	feed    *backfill.Feed
	repairs []*cascade.Repair
	group   cascade.Group
	values  []change.RowKey
	// from is the cause of the repairs that it leads to.
	from cause

	state roundState
	// commit is the number of the one that it waits for, and notBefore the time.
	commit    uint64
	notBefore time.Time
	lookup    *lookup
	// version precedes those of its rows.
	version uint64
	// readsAll means that it goes through the whole copy, and spent is how long its reads have taken.
	readsAll           bool
	beganAt, startedAt time.Time
	spent              time.Duration
}

// owes reports whether a repair that arose up to a moment is pending.
func (r *repairer) owes(upTo time.Time) bool {
	return slices.ContainsFunc(r.repairs.All(), func(pending *cascade.Repair) bool { return !pending.Since.After(upTo) })
}

func (r *repairer) backlogs() map[uint64]checkpoint.Backlog {
	backlogs := map[uint64]checkpoint.Backlog{}
	for _, pending := range r.repairs.All() {
		b := backlogs[pending.Table.ID]
		if b.Count += pending.Count; b.Since.IsZero() || pending.Since.Before(b.Since) {
			b.Since = pending.Since
		}
		backlogs[pending.Table.ID] = b
	}
	return backlogs
}

// start begins the rounds whose turn has come, the oldest repair first. With hurry, none rests.
func (r *repairer) start(hurry bool) error {
	if len(r.repairs.All()) == 0 || !r.readers.StreamIsNear() {
		return nil
	}
	for _, first := range r.repairs.All() {
		if len(r.rounds) == maxRounds {
			break
		}
		f := r.routes.feedOf(first.Table.Name)
		if f == nil || f.Table != first.Table || f.Table.State != catalog.Live || slices.ContainsFunc(r.rounds, func(other *round) bool { return other.feed.Table == f.Table }) ||
			!hurry && r.tables[f] != nil && r.pipeline.Runtime.Now().Before(r.tables[f].restsUntil) {
			continue
		}
		if !r.routes.canRepair(f) { // the job's options have changed, or the copy has kept rows that the source lacks
			r.cascader.loseRows(f.Table.Name)
			r.cascader.giveUp(f.Table, change.TableName{Table: "one of its parents"})
			r.repairs.Remove(f.Table, func(*cascade.Repair) bool { return true })
			return nil
		}
		if err := r.begin(f, first); err != nil || f.Retired() {
			return err
		}
	}
	return nil
}

func (r *repairer) begin(f *backfill.Feed, first *cascade.Repair) error {
	scope := backfill.Scope{Changed: first.Changed}
	next := &round{feed: f, group: first.Group, from: cause{parent: f.Table.Name, since: first.Since, depth: first.Depth + 1}}
	// Only a sweep can follow a statement that has taken the columns away.
	next.group.All = first.All || slices.ContainsFunc(first.Columns, func(id int) bool { return !spellsAlike(f, id) })
	if next.readsAll = next.group.All || f.Copy.Layout.Keyless() || f.Copy.Layout.HidesKey(); !next.group.All {
		for _, id := range first.Columns {
			scope.Positions = append(scope.Positions, f.Copy.Layout.PositionOfColumn(id))
			next.readsAll = next.readsAll || f.Source.Schema.Columns[f.Source.Schema.Position(id)].Type.IsCollated()
		}
	}
	if err := r.ready(f, scope.Positions); err != nil || f.Retired() {
		return err
	}
	next.repairs = r.repairs.Begin(first)
	for _, pending := range next.repairs {
		values, _ := pending.Values() // loading the checkpoint has checked them
		if next.values = append(next.values, values...); pending.Since.Before(next.from.since) {
			next.from.since = pending.Since
		}
	}
	for _, l := range r.namedLinks(f) {
		scope.Referenced = append(scope.Referenced, l.fields...)
	}
	scope.Values, next.notBefore = slices.Clip(next.values), r.pipeline.Runtime.Now()
	next.Comparison, next.beganAt = f.Compare(scope, r.pipeline.Sink.Reader.Stored), next.notBefore
	r.rounds = append(r.rounds, next)
	r.open(next)
	return nil
}

// ready prepares a copy for its first lookup by some fields. A dead writer's row must not land behind that lookup.
func (r *repairer) ready(f *backfill.Feed, positions []int) error {
	p := r.pipeline
	if r.tables[f] == nil {
		if r.tables[f] = (&repairedTable{}); p.Sink.LateWrites && !crash.Disabled(crash.CascadeFloor) {
			r.sequence.RaiseAbove(0)
			r.catalog.Steps.RaiseFloor(f.Table, math.MaxUint64)
			if err := r.committer.barrier(); err != nil || f.Retired() {
				return err
			}
		}
	}
	known := r.tables[f]
	if positions == nil || slices.ContainsFunc(known.indexed, func(other []int) bool { return slices.Equal(other, positions) }) {
		return nil
	}
	known.indexed = append(known.indexed, positions)
	if err := r.committer.barrier(); err != nil || f.Retired() {
		return err
	}
	defer p.AwaitSink("index a table", f.Copy.Name.Whole())()
	p.Monitor.SetAltering(true) // it takes as long as the table is large
	defer p.Monitor.SetAltering(false)
	err := p.Sink.Reader.Index(r.ctx, f.Copy, positions)
	if err != nil && !change.IsTransient(err) && !errors.Is(err, change.ErrDeposed) && r.ctx.Err() == nil {
		p.Logger.Warn("a foreign key's columns can't be indexed in the sink, so each repair scans the copy", "table", f.Table.Name.String(), "error", err)
		return nil
	}
	return err
}

// namedLinks returns those below a table for which its copy can name the rows that are gone.
func (r *repairer) namedLinks(f *backfill.Feed) (links []*link) {
	if below := r.routes.of(f.Table.Name); below != nil {
		links = slices.DeleteFunc(slices.Clone(below.links), func(l *link) bool { return l.fields == nil })
	}
	return links
}

func (r *repairer) open(turn *round) {
	if turn.state = opened; turn.Open() {
		turn.commit = r.committer.nextCommit()
	}
}

// advance takes each round as far as it can go, and reports whether any waits for a commit. The stream must be between two transactions.
func (r *repairer) advance() (awaitsCommit bool, err error) {
	if len(r.rounds) == 0 {
		r.lookups.closeIdle()
		return false, nil
	}
	if err := r.settle(); err != nil {
		return false, err
	}
	for _, turn := range slices.Clone(r.rounds) {
		if turn.state == found && turn.Differences() > 0 && r.pipeline.Sink.LateWrites && r.catalog.Steps.Outranks(turn.feed.Copy, turn.version) {
			turn.state = derived
		}
		if turn.state == found && !turn.Void() && r.committer.hasCommitted(turn.commit) {
			if err := r.emit(turn); err != nil {
				return false, err
			}
		}
		switch {
		case turn.state == fetching || turn.Comparison == nil:
		case turn.Void():
			r.end(turn)
		case turn.state == derived:
			r.committer.markDirty()
			awaitsCommit = true
		case !r.committer.hasCommitted(turn.commit):
			awaitsCommit = true
		case r.readers.StreamIsNear() && !r.pipeline.Runtime.Now().Before(turn.notBefore):
			r.fetch(turn)
		}
	}
	return awaitsCommit, nil
}

func (r *repairer) fetch(turn *round) {
	if turn.Overflowed() { // while it waited
		r.open(turn)
	} else if turn.lookup = r.lookups.borrow(); turn.lookup != nil {
		turn.state, turn.Copies, turn.startedAt = fetching, turn.lookup.reader, r.pipeline.Runtime.Now()
		turn.Start(r.queue)
	}
}

// settle takes in the reads whose high watermarks the stream has reached.
func (r *repairer) settle() error {
	for r.queue.Collect(); ; {
		result, err := r.queue.Next()
		if result == nil {
			return err
		}
		turn, now := r.rounds[slices.IndexFunc(r.rounds, func(turn *round) bool { return turn.Comparison == result.Task })], r.pipeline.Runtime.Now()
		r.lookups.release(turn.lookup, result.Err != nil || turn.Void())
		switch turn.state, turn.spent = opened, turn.spent+now.Sub(turn.startedAt); {
		case turn.Void():
		case errors.Is(result.Err, change.ErrLocked):
			turn.notBefore = now.Add(backfill.LockPause)
		case errors.As(result.Err, new(*change.CopyError)):
			err = r.healer.tableFailed(turn.feed.Table, result.Err)
		case result.Err != nil:
			err = r.healer.readFailed(turn.feed.Table, result.Err)
		default:
			r.derive(turn)
		}
		if err != nil {
			return err
		}
	}
}

// derive makes each row that is gone a deleted parent in turn. Where rows can land without their checkpoint, that
// is committed first, as a replay would not find those rows.
func (r *repairer) derive(turn *round) {
	stale, from := turn.Stale(), turn.from
	for _, l := range r.namedLinks(turn.feed) {
		var values []change.RowKey
		for row := range stale.Len() {
			if value := turn.feed.Copy.Layout.Texts(stale, row, l.fields); !hasNull(value) {
				values = append(values, value)
			}
		}
		if from.since = turn.from.since; turn.group.All && l.child == turn.feed { // the sweep itself covers all before it
			from.since = turn.beganAt
		}
		if impact := (cascade.Impact{Deletes: true}).Through(l.key); len(values) > 0 && !impact.IsZero() && !crash.Disabled(crash.CascadeChain) {
			r.cascader.add(l.child, l.group(impact, l.byValue), values, from)
		}
	}
	if turn.state, turn.version = found, r.sequence.Current(); turn.Differences() > 0 && r.pipeline.Sink.LateWrites && !crash.Disabled(crash.CascadeCommit) {
		turn.state = derived
	}
}

// reserveVersions comes right before a commit between two transactions. A row from after the
// gap that it leaves must not land without that commit, since a replay would number it otherwise.
func (r *repairer) reserveVersions() {
	for _, turn := range r.rounds {
		if turn.state == derived {
			turn.state, turn.version, turn.commit = found, r.sequence.Current(), r.committer.nextCommit()
			r.sequence.RaiseAbove(turn.version + uint64(turn.Differences()))
		}
	}
}

func (r *repairer) emit(turn *round) error {
	if turn.Overflowed() {
		r.open(turn)
		return r.readers.AwaitStream(r.ctx)
	}
	if turn.feed.GainsRows(turn.group.Changed) {
		delete(r.cascader.ceilings, turn.feed)
	}
	if !turn.Emit(turn.version, turn.from.since) {
		r.open(turn)
		return nil
	}
	if turn.feed.Copy.Layout.Keyless() { // the deletes so far are lenient only while the repair is pending
		if err := r.committer.flush(); err != nil {
			return err
		}
	}
	if !crash.Disabled(crash.CascadeCarry) {
		r.carry(turn)
	}
	if r.repairs.Remove(turn.feed.Table, func(pending *cascade.Repair) bool { return slices.Contains(turn.repairs, pending) }); turn.readsAll {
		const restFactor = 4
		r.tables[turn.feed].restsUntil = r.pipeline.Runtime.Now().Add(restFactor * turn.spent)
	}
	r.committer.markDirty()
	r.end(turn)
	return nil
}

// carry passes a round's own values to the children that refer to its changed columns. Rows may have had children under
// a value that the copy never held. So may those that it was to gain, and where no values lead to their children, these are swept.
func (r *repairer) carry(turn *round) {
	const deepestCascade = 15
	g, from := &turn.group, turn.from
	if from.carries = g.Carries + 1; len(g.Changed) == 0 || from.carries > deepestCascade {
		return
	}
	layout := turn.feed.Copy.Layout
	for _, l := range r.namedLinks(turn.feed) {
		var parts, columns []int
		impact := cascade.Impact{Deletes: true}
		for i, at := range l.fields {
			id := layout.Fields[at].ColumnID
			impact.AnyColumn = impact.AnyColumn || slices.Contains(g.Changed, id)
			if part := slices.Index(g.Columns, id); part >= 0 && l.byValue && !g.All {
				parts, columns = append(parts, part), append(columns, l.columns[i])
			}
		}
		through := impact.Through(l.key)
		if through.IsZero() || !impact.AnyColumn && !turn.feed.GainsRows(g.Changed) {
			continue
		}
		next, values := l.group(through, parts != nil), make([]change.RowKey, len(turn.values))
		for i, value := range turn.values {
			for _, part := range parts {
				values[i] = append(values[i], value[part])
			}
		}
		next.Columns = columns
		isCovered := func(id int) bool { return slices.Contains(g.Changed, id) }
		if repeats := l.child == turn.feed && g.Carries > 0 && next.All == g.All && slices.Equal(next.Columns, g.Columns) && all(next.Changed, isCovered); !repeats {
			r.cascader.add(l.child, next, values, from)
		}
	}
}

func all[T any](items []T, test func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !test(item) })
}

// end frees a round that no worker has. If its table has changed, its repairs stay pending.
func (r *repairer) end(turn *round) {
	turn.Close()
	turn.Comparison, r.rounds = nil, slices.DeleteFunc(r.rounds, func(other *round) bool { return other == turn })
	if len(r.tables) > 2*r.catalog.Tables.Len() {
		maps.DeleteFunc(r.tables, func(f *backfill.Feed, _ *repairedTable) bool { return f.Retired() })
	}
}

// close follows the end of all workers.
func (r *repairer) close() {
	for _, turn := range r.rounds {
		turn.Close()
	}
	r.lookups.close()
}
