package postgres

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sched"
)

// An opening is a replication connection that has yet to stream.
type opening struct {
	source   *Source
	conn     conn
	timeline uint64
	// end is how far the server's WAL is on disk.
	end  lsn
	slot slotState
}

func (s *Source) open(ctx context.Context) (o *opening, err error) {
	o = &opening{source: s}
	if o.conn, err = s.pool.dial(ctx, true); err != nil {
		return nil, err
	}
	rows, err := o.conn.run(ctx, fmt.Sprintf("SET wal_sender_timeout = %d", s.config.Timeout.Milliseconds()))
	if err == nil {
		rows, err = o.conn.run(ctx, "IDENTIFY_SYSTEM")
	}
	if err == nil {
		o.timeline, o.end = number(rows[0][1]), printedLSN(rows[0][2])
		o.slot, err = s.readSlot(ctx)
	}
	if err == nil && o.slot.fault != "" {
		err = errors.New(o.slot.fault)
	}
	if err != nil {
		o.conn.close()
		return nil, err
	}
	return o, nil
}

func (o *opening) bookmarkAt(at lsn) bookmark {
	return bookmark{System: o.source.server.system, Database: o.source.server.database, Timeline: o.timeline, LSN: at, Last: commit{LSN: at}}
}

// continues checks that the slot has all that comes after a bookmark. The server would pass over a gap without a word.
func (o *opening) continues(ctx context.Context, stored change.Bookmark) (b bookmark, _ change.Continuity, err error) {
	s := o.source
	if b, err = s.readBookmark(stored); err != nil {
		return b, 0, err
	}
	gap := func(format string, arguments ...any) error {
		return &change.GapError{Cause: fmt.Sprintf(format, arguments...)}
	}
	p, err := s.publication(ctx)
	forked := lsn(math.MaxUint64)
	if err == nil && b.LSN != 0 && b.Timeline != o.timeline {
		forked, err = o.endOfTimeline(ctx, b.Timeline)
	}
	switch name := s.config.Slot; {
	case err != nil:
	case b.LSN == 0:
		err = gap("the checkpoint is that of a snapshot, which has no place in the WAL")
	case forked < b.LSN:
		err = gap("the source's history has forked before %s, as after a restore or a failover that lost transactions", b.LSN)
	case o.end < b.LSN && s.server.isStandby:
		err = change.Busy(errors.New("the source is a standby that has yet to reach the checkpoint"))
	case o.end < b.LSN:
		err = gap("the source's WAL ends at %s, before the checkpoint at %s, as after a restore", o.end, b.LSN)
	case !o.slot.exists:
		err = gap("the slot %s is gone, as after a drop, an upgrade or a failover to a standby that didn't keep it", name)
	case o.slot.lost:
		err = gap("the source has given up the slot %s, as when it holds more than max_slot_wal_keep_size", name)
	case o.slot.confirmed > b.LSN:
		err = gap("the slot %s is at %s, past the checkpoint at %s, as when it was made anew, read by another, or the sink was restored", name, o.slot.confirmed, b.LSN)
	case p.version == "":
		err = gap("the publication %s is gone", s.config.Publication)
	case b.Timeline != o.timeline:
		b.Timeline = o.timeline
		return b, change.OtherServer, nil
	}
	return b, change.SameServer, err
}

// endOfTimeline returns where the server's history has left an earlier timeline, or 0 if it was never on that one.
func (o *opening) endOfTimeline(ctx context.Context, timeline uint64) (lsn, error) {
	if timeline > o.timeline {
		return 0, nil
	}
	rows, err := o.conn.run(ctx, fmt.Sprint("TIMELINE_HISTORY ", o.timeline))
	if err != nil {
		return 0, err
	}
	for line := range strings.Lines(rows[0][1]) {
		if fields := strings.Fields(line); len(fields) > 1 && number(fields[0]) == timeline {
			return printedLSN(fields[1]), nil
		}
	}
	return 0, nil
}

// prepare gives a job that starts afresh its publication and its slot. It reports whether the slot is new.
func (o *opening) prepare(ctx context.Context, job string) (isNew bool, err error) {
	s := o.source
	p, err := s.ownPublication(ctx, job)
	// A slot that is older than its publication can't be read.
	if err == nil && o.slot.exists && (o.slot.lost || p.version == "") {
		err, o.slot = s.dropSlot(ctx), slotState{}
	}
	if err == nil && p.version == "" {
		err = s.pool.briefly(ctx, func(ctx context.Context, c conn) error { return s.createPublication(ctx, c, job) })
	}
	if isNew = !o.slot.exists; err == nil && isNew {
		o.slot.confirmed, err = s.createSlot(ctx, o.conn, s.config.Slot, false)
	}
	s.hasSlot.Store(err == nil)
	return isNew, err
}

// ownPublication refuses one that another job has made, since that job has the slot of the same name too.
func (s *Source) ownPublication(ctx context.Context, job string) (publication, error) {
	p, err := s.publication(ctx)
	if err == nil && p.maker != "" && p.maker != leaseKey(job) {
		return p, fmt.Errorf("the publication %s is that of a job with another name or sink; give this job a --name of its own, or run tailrace remove for that one; "+
			"if the shards of one job are to share it, run: COMMENT ON PUBLICATION %s IS NULL", s.config.Publication, quote(s.config.Publication))
	}
	return p, err
}

// Probe implements change.Log.
func (s *Source) Probe(ctx context.Context, job string, from change.Bookmark) error {
	if s.server.walLevel != "logical" { // as Check has said
		return nil
	}
	o, err := s.open(ctx)
	if err != nil {
		return err
	}
	defer o.conn.close()
	if from == nil && job != "" {
		_, err = s.ownPublication(ctx, job)
	} else if from != nil {
		_, _, err = o.continues(ctx, from)
	}
	return err
}

// Start implements change.Log. A slot has nothing from before it was made.
func (s *Source) Start(ctx context.Context, job string) (change.Bookmark, error) {
	o, err := s.open(ctx)
	if err != nil {
		return nil, err
	}
	defer o.conn.close()
	start := s.config.Start
	if (!o.slot.exists || o.slot.lost) && (start.LSN != "" || !start.Time.IsZero() || start.Done != change.Done{}) {
		return nil, fmt.Errorf("the source has no usable slot %s, and only a slot keeps earlier changes; name one in source.slot.name, or use startup.mode = initial or latest", s.config.Slot)
	}
	if p, err := s.publication(ctx); start.Done != (change.Done{}) && (err != nil || p.version == "") { // or the slot would be made anew
		return nil, cmp.Or(err, fmt.Errorf("the source has no publication %s; name Debezium's own in source.publication.name", s.config.Publication))
	}
	isNew, err := o.prepare(ctx, job)
	b := o.bookmarkAt(o.slot.confirmed)
	switch d := start.Done; {
	case err == nil && d != (change.Done{}):
		b = o.bookmarkAt(max(b.LSN, lsn(d.Commit)))
		b.Done = &done{d.Transaction, lsn(d.Change), d.Count}
	case err != nil || isNew || start.Earliest:
	case start.LSN != "":
		if b = o.bookmarkAt(printedLSN(start.LSN)); b.LSN < o.slot.confirmed {
			err = fmt.Errorf("the slot %s has nothing from before %s; start there or later, or use startup.mode = initial", s.config.Slot, o.slot.confirmed)
		}
	case !start.Time.IsZero():
		b.NotBefore = start.Time.UnixMicro() - epoch
	default:
		b = o.bookmarkAt(max(o.end, b.LSN))
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(b)
}

// Follow implements change.Log. Whoever doesn't hold the lease reads a temporary slot, and leaves the job's alone.
func (s *Source) Follow(ctx context.Context, job string, from change.Bookmark) (_ change.Stream, continuity change.Continuity, err error) {
	var st *stream
	err = s.whileInUse(ctx, func() error {
		o, err := s.open(ctx)
		if err != nil {
			return err
		}
		var b bookmark
		name := s.config.Slot
		switch {
		case from != nil:
			b, continuity, err = o.continues(ctx, from)
		case s.job.Load() == nil:
			name = "tailrace_reader_" + strings.ToLower(rand.Text())
			o.slot.confirmed, err = s.createSlot(ctx, o.conn, name, true)
			b = o.bookmarkAt(o.slot.confirmed)
		default:
			_, err = o.prepare(ctx, job)
			b = o.bookmarkAt(max(o.end, o.slot.confirmed))
			o.slot.confirmed = b.LSN
		}
		if err != nil {
			o.conn.close()
			return err
		}
		st, err = o.stream(ctx, name, b)
		return err
	})
	if err != nil {
		return nil, 0, err
	}
	s.hasSlot.Store(s.job.Load() != nil)
	st.registry.resumes = from != nil && continuity != change.ServerBehind
	if s.config.Through != "" {
		return st, continuity, nil
	}
	latest, _ := st.watcher.current()
	if err := s.withdraw(ctx, latest.catalog, func(t *table) bool { return !s.config.Selection.Selects(t.name) }); err != nil {
		st.Close()
		return nil, 0, err
	}
	return st, continuity, nil
}

// stream begins at the slot's own position, which may be before the bookmark.
func (o *opening) stream(ctx context.Context, slot string, b bookmark) (_ *stream, err error) {
	s := o.source
	st := &stream{source: s, mark: b, lastEnd: b.LSN, through: cmp.Or(printedLSN(s.config.Through), math.MaxUint64), ready: sched.NewSignal(), relations: map[oid]*sentTable{}, rereadRows: 1,
		registry: registry{source: s, names: map[oid]change.TableName{}, states: map[change.TableName]trackedTable{}, truncatedBy: map[oid]uint32{}}}
	st.watcher = &watcher{source: s, asked: sched.NewSignal(), news: sched.NewSignal(), ready: st.ready}
	command := fmt.Sprintf("START_REPLICATION SLOT %s LOGICAL %s (proto_version '1', publication_names %s)", quote(slot), o.slot.confirmed, quoteText(quote(s.config.Publication)))
	if st.receiver, err = startReceiver(ctx, o.conn, command, s.config.Timeout, st.ready); err != nil {
		return nil, err
	}
	st.ctx, st.stop = context.WithCancel(ctx)
	s.delivered.mutex.Lock()
	s.delivered.unseen, s.delivered.through = b.Unseen, b.LSN
	s.delivered.mutex.Unlock()
	st.advance(b.LSN)
	if _, err = st.peek(true); err == nil {
		err = st.watcher.look(ctx)
	}
	if err == nil && o.slot.confirmed < b.LSN {
		err = st.retrace(o.slot.confirmed)
	}
	if hasCode(err, wrongState, noObject) {
		err = &change.GapError{Cause: "the slot " + slot + " can't be read: " + err.Error()}
	}
	if err != nil {
		st.Close()
		return nil, err
	}
	s.stream.Store(st)
	st.watcher.asked.Notify()
	st.workers.Go(func() { st.watcher.run(st.ctx, st.position) })
	return st, nil
}

// retrace reads from the slot's position up to the bookmark. A server that was restored from a copy of its files
// keeps its timeline and its slot, and is known only by other commits at those places.
func (st *stream) retrace(from lsn) error {
	last, found := st.mark.Last, st.mark.Last.Time == 0 || st.mark.Last.LSN < from
	for {
		m, err := st.peek(true)
		if err != nil {
			return err
		}
		in := cursor{rest: m.body}
		if reached := m.kind == keepalive && st.transaction.LSN == 0 && m.at >= st.mark.LSN || m.kind == beginMessage && lsn(in.uint64()) >= st.mark.LSN; reached && found {
			return nil
		} else if tx := &st.transaction; reached || m.kind == commitMessage && tx.changes > 0 && tx.LSN >= last.LSN && tx.commit != last {
			return &change.GapError{Cause: "the source's WAL before " + st.mark.LSN.String() + " is not the one that the job has read, as after a restore"}
		} else if m.kind == commitMessage && tx.commit == last {
			found = true
		}
		if _, err := st.take(m); err != nil {
			return err
		}
	}
}

// Watch implements change.Log. No table has to be, as the WAL has what foreign keys do.
func (s *Source) Watch([]change.TableName) {}
