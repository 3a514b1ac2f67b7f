package postgres

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sched"
)

// A stream implements change.Stream. The server sends only what has committed, so nothing is held back.
//
// Invariant: only rows and truncations advance the sequence, each by the same amount however they are grouped. All else may differ in a replay.
// A statement can't share a transaction with rows, so one of the source's that has both is delivered in parts.
type stream struct {
	source   *Source
	ctx      context.Context
	stop     context.CancelFunc
	workers  sync.WaitGroup
	receiver *receiver
	watcher  *watcher
	registry registry
	ready    sched.Signal

	// mark is as of the last boundary, and at is its place, which lies within the commit of a transaction that is partly delivered.
	mark bookmark
	at   atomic.Uint64
	// lastEnd is that of the last commit with rows, or where the stream began.
	lastEnd lsn
	// through is as far as it goes. The stream of each shard has its own transactions, so only that can stop all at one position.
	through lsn
	// looked is the number of the last look that it has followed, and due is the next to follow.
	looked uint64
	due    *look

	relations map[oid]*sentTable
	// ahead is a message that has been read and not dealt with, and transaction is the one in hand, if any.
	ahead       message
	transaction transaction
	// open means that events have been given since the last boundary, and afterStatement that the last was one.
	open, afterStatement bool

	event  change.Event
	origin change.Origin
	// The current event is either some rows of a table, or what interpret returns.
	rows      []message
	table     *sentTable
	interpret func(context.Context) ([]change.SchemaChange, error)
	large     largeValues
	// rereadRows is how many are read again at a time, which goes by their size.
	rereadRows int
}

type transaction struct {
	commit
	id xid
	// changes counts the rows and truncations so far, of which the first few are not wanted.
	changes, unwanted uint64
	// doneThere counts those at the place of the bookmark's Done.
	doneThere uint64
	// warned means that a boundary has said that it is overdue.
	warned bool
}

// A sentTable is a relation, with what the stream has made of it.
type sentTable struct {
	*relation
	// catalog is one that is newer than the relation, or nil until one is needed. checked is the last schema that it was found to fit.
	catalog *catalog
	checked *change.Schema
	tracked trackedTable
	plan    *plan
}

// Each row has room for the versions of its two images, and for one more that a chunk after it gets.
const versionsPerRow = 3

func (st *stream) position() lsn { return lsn(st.at.Load()) }

func (st *stream) Next() (*change.Event, error) {
	if st.afterStatement {
		return st.endPart(), nil
	}
	for {
		if st.transaction.LSN == 0 {
			if e, err := st.followLook(); e != nil || err != nil {
				return e, err
			}
		}
		m, err := st.peek(st.open)
		if err != nil || m.kind == 0 || !st.open && st.needsCatalog(m) && !st.watcher.sees(st.transaction.id) {
			return nil, err
		}
		if e, err := st.take(m); e != nil || err != nil {
			return e, err
		}
	}
}

// needsCatalog reports whether a message is a wanted change that can't be read before its transaction is visible.
func (st *stream) needsCatalog(m *message) bool {
	if tx := &st.transaction; tx.changes < tx.unwanted || !m.isRow() {
		return tx.changes >= tx.unwanted && m.kind == truncateMessage
	}
	t := st.relations[m.table()]
	return t != nil && t.catalog == nil
}

func (st *stream) peek(mayWait bool) (_ *message, err error) {
	if st.ahead.kind == 0 {
		st.ahead, err = st.receiver.next(mayWait)
	}
	return &st.ahead, err
}

// take deals with the message that is ahead, or returns an event that must come before it.
func (st *stream) take(m *message) (*change.Event, error) {
	tx, in := &st.transaction, cursor{rest: m.body}
	switch isChange := m.isRow() || m.kind == truncateMessage; {
	case isChange && tx.LSN == 0:
		return nil, errMalformed
	case isChange && (tx.changes < tx.unwanted || st.isDone(m)):
		tx.changes++
	case isChange && !tx.warned && tx.changes == 0 && !st.source.config.Until.IsZero() && timeOf(tx.Time).After(st.source.config.Until):
		tx.warned, st.event = true, change.Event{Kind: change.Boundary, Overdue: true}
		return &st.event, nil
	case m.isRow():
		return st.takeRows(m)
	case isChange:
		return st.takeTruncate(m)
	case m.kind == relationMessage:
		r, err := parseRelation(m.body)
		if err != nil {
			return nil, err
		}
		st.relations[r.oid] = &sentTable{relation: r}
	case m.kind == beginMessage && lsn((&cursor{rest: m.body}).uint64()) >= st.through:
		st.advance(st.through)
		st.event = change.Event{Kind: change.Boundary}
		return &st.event, nil
	case m.kind == beginMessage:
		st.begin(commit{lsn(in.uint64()), int64(in.uint64())}, in.uint32())
	case m.kind == commitMessage:
		in.take(9) // its flags and its start
		m.kind = 0
		return st.commit(lsn(in.uint64())), in.err()
	case m.kind == keepalive:
		sent := timeOf(int64(in.uint64()))
		if m.kind = 0; tx.LSN == 0 {
			st.advance(m.at)
			st.receiver.report.Notify() // or the server won't say when it has read more
			st.event = change.Event{Kind: change.Boundary, Idle: m.at > 0}
			if m.at > 0 {
				st.event.Time = sent
			}
			return &st.event, in.err()
		}
	}
	m.kind = 0
	return nil, in.err()
}

// isDone reports whether the slot's former reader has delivered a change, and counts it if so.
func (st *stream) isDone(m *message) bool {
	d, tx := st.mark.Done, &st.transaction
	if d == nil || uint32(tx.id) != d.Transaction || m.at > d.Change || m.at == d.Change && tx.doneThere >= max(1, d.Count) {
		return false
	} else if m.at == d.Change {
		tx.doneThere++
	}
	return true
}

func (st *stream) begin(c commit, id uint32) {
	st.transaction = transaction{commit: c, id: st.source.delivered.begin(id)}
	if part := st.mark.Part; part != nil && part.Commit == c.LSN {
		st.transaction.unwanted = part.Changes
	}
	if c.Time < st.mark.NotBefore || c.LSN < st.mark.LSN {
		st.transaction.unwanted = math.MaxUint64
	}
}

func (st *stream) commit(end lsn) *change.Event {
	tx := st.transaction
	if st.source.delivered.commit(tx.id, end); tx.changes > 0 && tx.LSN >= st.mark.LSN {
		st.mark.Last, st.lastEnd = tx.commit, end
	}
	if tx.changes > 0 && tx.unwanted != math.MaxUint64 {
		st.mark.Done = nil
	}
	if st.advance(end); st.mark.Part != nil && st.mark.Part.Commit < end {
		st.mark.Part = nil
	}
	st.transaction, st.open, st.event = transaction{}, false, change.Event{Kind: change.Boundary, Time: timeOf(tx.Time)}
	return &st.event
}

func (st *stream) advance(to lsn) {
	st.mark.LSN = max(st.mark.LSN, min(to, st.through))
	st.at.Store(uint64(max(st.mark.LSN, st.position())))
	st.receiver.received.Store(uint64(st.mark.LSN))
}

// endPart returns the boundary before or after a statement.
func (st *stream) endPart() *change.Event {
	if tx := &st.transaction; tx.changes > 0 {
		st.mark.Part = &part{Commit: tx.LSN, Changes: tx.changes}
		st.at.Store(uint64(tx.LSN) + 1)
	}
	st.open, st.afterStatement, st.event = false, false, change.Event{Kind: change.Boundary}
	return &st.event
}

func (st *stream) statement(e change.Event, interpret func(context.Context) ([]change.SchemaChange, error)) *change.Event {
	st.event, st.interpret, st.open, st.afterStatement = e, interpret, true, true
	st.event.Kind, st.event.Origin = change.Statement, st.originAt(st.ahead.at)
	return &st.event
}

// followLook returns a statement for the latest look at the catalog, once the stream has reached that. The first only asks for the job's schemas.
func (st *stream) followLook() (*change.Event, error) {
	latest, err := st.watcher.current()
	switch {
	case err != nil:
		return nil, err
	case st.interpret == nil:
		return st.statement(change.Event{}, func(context.Context) ([]change.SchemaChange, error) {
			st.registry.recall()
			return nil, nil
		}), nil
	case st.due == nil && (latest.number > st.looked || latest.catalog != st.registry.followed && st.registry.schemas != nil):
		st.due = latest
	case st.due == nil:
		st.mark.Looked = latest.began
	}
	due := st.due
	if due == nil || due.after > st.position() {
		return nil, nil
	}
	st.due, st.looked = nil, due.number
	return st.statement(change.Event{Polled: true}, func(ctx context.Context) ([]change.SchemaChange, error) {
		changes, err := st.registry.follow(ctx, due.catalog)
		if len(changes) > 0 {
			st.large.clear()
		} else {
			st.mark.Looked = due.began
		}
		return changes, err
	}), nil
}

func (st *stream) Interpret(ctx context.Context, schemas change.Schemas) (effects change.Effects, err error) {
	if st.event.Kind != change.Statement {
		return effects, errors.New("the event is no statement")
	}
	st.registry.schemas = schemas
	effects.Tables, err = st.interpret(ctx)
	return effects, err
}

// sent returns the relation of a change, with a catalog that is newer.
func (st *stream) sent(id oid) (*sentTable, error) {
	t := st.relations[id]
	if t == nil {
		return nil, errMalformed
	} else if t.catalog == nil {
		l, err := st.watcher.seeing(st.ctx, st.transaction.id, false)
		if err != nil {
			return nil, err
		}
		t.catalog = l.catalog
	}
	return t, nil
}

func (st *stream) takeTruncate(m *message) (*change.Event, error) {
	if st.open {
		return st.endPart(), nil
	}
	ids, err := parseTruncate(m.body)
	var relations []*relation
	for i := 0; i < len(ids) && err == nil; i++ {
		var t *sentTable
		if t, err = st.sent(ids[i]); err == nil {
			relations = append(relations, t.relation)
		}
	}
	latest, lookErr := st.watcher.current()
	if err = errors.Join(err, lookErr); err != nil {
		return nil, err
	}
	m.kind, st.transaction.changes = 0, st.transaction.changes+1
	st.large.clear()
	return st.statement(change.Event{Advance: 1}, func(context.Context) ([]change.SchemaChange, error) {
		return st.registry.truncations(relations, latest.catalog, uint32(st.transaction.id)), nil
	}), nil
}

func (st *stream) takeRows(m *message) (*change.Event, error) {
	t, err := st.sent(m.table())
	if err != nil {
		return nil, err
	}
	if e, err := st.resolve(t); e != nil || err != nil {
		return e, err
	}
	const rowsPerEvent, bytesPerEvent = 256, 256 << 10
	st.table, st.rows, st.open = t, st.rows[:0], true
	st.event = change.Event{Kind: change.Rows, Table: t.tracked.name, Origin: st.originAt(m.at)}
	for bytes := 0; err == nil && m.isRow() && m.table() == t.oid && len(st.rows) < rowsPerEvent && bytes < bytesPerEvent; m, err = st.peek(false) {
		st.rows, bytes = append(st.rows, *m), bytes+len(m.body)
		if m.kind = 0; st.source.config.Origins { // each row has its own
			break
		}
	}
	st.transaction.changes, st.event.Advance = st.transaction.changes+uint64(len(st.rows)), versionsPerRow*uint64(len(st.rows))
	if t.tracked.schema == nil && (t.tracked.name.IsZero() || !st.source.config.Selection.Selects(t.tracked.name)) {
		st.event.Kind, st.event.Table = change.Skipped, change.TableName{}
	}
	if t.tracked.schema == nil && st.registry.schemas != nil {
		st.large.forget(t.oid)
	}
	return &st.event, err
}

// resolve finds the table that a relation's rows belong to, and returns an event that must come first if its tracked schema is not theirs.
func (st *stream) resolve(t *sentTable) (*change.Event, error) {
	if t.checked != nil && st.registry.at(t.tracked.name).schema == t.checked {
		return nil, nil
	}
	latest, err := st.watcher.current()
	if err != nil {
		return nil, err
	}
	t.catalog, t.tracked = latest.catalog, st.registry.find(t.relation, latest.catalog)
	today := t.catalog.tables[t.tracked.state.OID]
	if t.checked = t.tracked.schema; today == nil || today.root != today {
		return nil, nil
	}
	c, err := st.registry.redefineAhead(st.ctx, t)
	switch {
	case c == nil:
		return nil, err
	case st.open:
		t.checked = nil
		return st.endPart(), nil
	}
	st.due = nil // it may be older than what this is made from
	st.large.clear()
	return st.statement(change.Event{}, func(context.Context) ([]change.SchemaChange, error) { return []change.SchemaChange{*c}, nil }), nil
}

func (st *stream) originAt(at lsn) *change.Origin {
	if !st.source.config.Origins {
		return nil
	}
	st.origin = st.Origin()
	if tx := &st.transaction; tx.LSN != 0 {
		st.origin.Offset, st.origin.Transaction, st.origin.Time = uint64(at), strconv.FormatUint(uint64(uint32(tx.id)), 10), timeOf(tx.Time)
		st.origin.Segment = strconv.FormatUint(uint64(st.lastEnd), 10)
	} else {
		st.origin.Time = time.Now()
	}
	return &st.origin
}

func (st *stream) Origin() change.Origin {
	return change.Origin{Offset: uint64(st.mark.LSN), VersionsPerRow: versionsPerRow}
}

func (st *stream) Ready() <-chan struct{}    { return st.ready }
func (st *stream) Position() change.Position { return position{st.position(), st.looked} }

func (st *stream) Reached(p change.Position) bool {
	return st.position() >= p.(position).lsn && st.looked >= p.(position).look
}

func (st *stream) Bookmark() (change.Bookmark, error) {
	const mostRanges = 64
	mark := st.mark
	mark.Unseen = st.source.delivered.pending(mostRanges)
	return json.Marshal(mark)
}

func (st *stream) Acknowledge(stored change.Bookmark) {
	if b, err := st.source.readBookmark(stored); err == nil && b.Timeline == st.mark.Timeline && b.LSN <= st.mark.LSN && uint64(b.LSN) > st.receiver.confirmed.Load() {
		st.receiver.confirmed.Store(uint64(b.LSN))
		st.receiver.report.Notify()
	}
}

func (st *stream) Close() {
	st.source.stream.CompareAndSwap(st, nil)
	st.receiver.close()
	st.stop()
	st.workers.Wait()
}
