package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sched"
)

const bookmarkFormat = "[%d,%d]"

// resolve returns a bookmark's server and transaction.
func (db *Database) resolve(b change.Bookmark) (server int, t *transaction) {
	var id int
	if _, err := fmt.Sscanf(string(b), bookmarkFormat, &server, &id); err != nil {
		panic(fmt.Sprintf("%q is no bookmark of the model's: %v", b, err))
	}
	return server, db.all[id]
}

func (s *source) Check(context.Context, []change.TableName) ([]change.Finding, error) {
	return nil, nil
}

func (s *source) Audit(context.Context) ([]change.Risk, error) { return nil, nil }

func (s *source) Start(ctx context.Context, _ string) (b change.Bookmark, err error) {
	err = s.call(ctx, func() error {
		b = fmt.Appendf(nil, bookmarkFormat, s.server, s.db.last().id)
		return nil
	})
	return b, err
}

func (s *source) Watch(tables []change.TableName) { s.watched = append(s.watched, tables...) }

func (s *source) Parse(text string) (change.Position, error) {
	number, err := strconv.Atoi(strings.TrimPrefix(text, "log:"))
	return position(number), err
}

func (s *source) Passed(b change.Bookmark, p change.Position) bool {
	server, t := s.db.resolve(b)
	return server == s.server && position(t.number).Covers(p)
}

func (s *source) Head(ctx context.Context) (change.Position, error) { return s.head(ctx) }

func (s *source) head(ctx context.Context) (head position, err error) {
	err = s.call(ctx, func() error {
		head = position(s.db.last().number)
		return nil
	})
	return head, err
}

func (s *source) Fence(ctx context.Context, low change.Position) error {
	for {
		var wait time.Duration
		if err := s.call(ctx, func() error {
			wait = s.db.log[low.(position)].visibleAt.Sub(s.db.now())
			return nil
		}); err != nil || wait <= 0 {
			return err
		}
		s.pause(ctx, wait)
	}
}

var errPurged = &change.GapError{Cause: "the log is purged"}

func (s *source) Probe(ctx context.Context, job string, from change.Bookmark) error {
	st, _, err := s.Follow(ctx, job, from)
	if err == nil {
		st.Close()
	}
	return err
}

func (s *source) Follow(ctx context.Context, _ string, from change.Bookmark) (_ change.Stream, continuity change.Continuity, err error) {
	st := &stream{source: s, ready: sched.NewSignal()}
	err = s.call(ctx, func() error {
		if st.at = s.db.last(); from == nil {
			return nil
		}
		switch server, t := s.db.resolve(from); {
		case !s.db.holds(t):
			continuity = change.ServerBehind
			s.db.onGap()
		case t.oldestNeeded() < s.db.purged:
			return errPurged
		case s.db.slotIsPast(t):
			return errSlotAhead
		case server != s.server:
			st.at, continuity = t, change.OtherServer
		default:
			st.at = t
		}
		return nil
	})
	if err != nil {
		return nil, 0, err
	}
	s.db.news = append(s.db.news, st.ready)
	return st, continuity, nil
}

// A stream implements change.Stream.
type stream struct {
	source *source
	ready  sched.Signal
	// at is the transaction of the last boundary. next is the one in hand, if any, of which so many events have been given.
	at, next *transaction
	given    int
	// looking means that the last event was a look that found nothing.
	looking bool
	// watched is the source's as of that one's start.
	watched []change.TableName
}

func (st *stream) Next() (*change.Event, error) {
	db := st.source.db
	if p := st.source.link.process; p != nil && p.Random()%4 == 0 { // workers run meanwhile
		p.Wait(context.Background(), 0)
	}
	switch {
	case st.source.server != db.server || st.source.link.broken:
		return nil, errBroken
	case st.looking:
		st.looking = false
		return &change.Event{Kind: change.Boundary}, nil
	case st.next != nil:
	case st.at.number < db.purged:
		return nil, errPurged
	case st.looksNow():
		st.looking = true
		return &change.Event{Kind: change.Statement, Polled: true, Origin: new(st.Origin())}, nil
	case st.at == db.last() || db.log[st.at.number+1].sentAt.After(db.now()):
		return nil, nil
	default:
		st.next, st.given, st.watched = db.log[st.at.number+1], 0, st.source.watched
	}
	for st.given < len(st.next.events) && !db.sends(st.next, &st.next.events[st.given]) {
		st.given++
	}
	if st.given == len(st.next.events) {
		st.at, st.next = st.next, nil
		return &change.Event{Kind: change.Boundary, Time: db.now()}, nil
	}
	st.given++
	e, origin := st.current(), &change.Origin{Offset: uint64(st.next.number), Time: db.now(), VersionsPerRow: 2}
	if e.statement != nil && db.hasSlot && !e.statement.truncates {
		return &change.Event{Kind: change.Statement, Polled: true, Origin: origin}, nil
	} else if e.statement != nil {
		return &change.Event{Kind: change.Statement, Advance: 1, Origin: origin, MoreFollows: st.given < len(st.next.events)}, nil
	}
	// The same rows take more of one server's log than of another's.
	rows := &change.Event{Kind: change.Rows, Table: e.name, Cascades: e.cascades, Origin: origin, Advance: uint64(2*len(e.changes)+1) * []uint64{9, 1, 4}[db.server%3]}
	if !st.source.selection.Selects(e.name) {
		if rows.Kind = change.Skipped; !slices.Contains(st.watched, e.name) {
			rows.Table = change.TableName{}
		}
	}
	return rows, nil
}

func (st *stream) current() *event { return &st.next.events[st.given-1] }

func (st *stream) Decode(_ context.Context, t *change.Table, sequence uint64, into *change.Batch) error {
	e := st.current()
	if !slices.EqualFunc(e.columns, t.Schema.Columns, func(name string, c change.Column) bool { return name == c.Name }) {
		return &change.RecopyError{Reason: "its rows are logged under another definition", SchemaDiffers: true}
	}
	for i, c := range e.changes {
		if t.Watched != nil {
			appendWatched(into, rowChange{narrowed(c.before, t.Watched), narrowed(c.after, t.Watched)})
			continue
		}
		first, second := sequence+uint64(2*i+1), sequence+uint64(2*i+2)
		keepsKey := c.before != nil && c.after != nil && (len(t.Key) > 0 && c.before[0] == c.after[0] || len(t.Key) == 0 && t.Befores)
		if c.before != nil && t.Schema.BeforeCure != "" {
			c.before = keyOnly(c.before)
		}
		if keepsKey {
			if t.Befores && t.Schema.BeforeCure == "" {
				appendRow(into, c.before, change.Before, first)
			}
			appendRow(into, c.after, change.Update, second)
			continue
		}
		if c.before != nil {
			appendRow(into, c.before, change.Delete, first)
		}
		if c.after != nil {
			appendRow(into, c.after, change.Insert, second)
		}
	}
	return nil
}

func narrowed(values row, positions []int) row {
	if values == nil {
		return nil
	}
	narrow := row{}
	for _, at := range positions {
		narrow = append(narrow, values[at])
	}
	return narrow
}

func appendWatched(into *change.Batch, c rowChange) {
	switch {
	case c.before == nil:
		appendRow(into, c.after, change.Insert, 0)
	case c.after == nil:
		appendRow(into, c.before, change.Delete, 0)
	case !slices.Equal(c.before, c.after):
		appendRow(into, c.before, change.Before, 0)
		appendRow(into, c.after, change.Update, 0)
	}
}

func (st *stream) Interpret(_ context.Context, schemas change.Schemas) (change.Effects, error) {
	switch {
	case st.looking:
		return change.Effects{}, nil
	case st.current().statement == nil:
		return change.Effects{}, errors.New("the event is no statement")
	case st.source.db.hasSlot:
		return asLookedAt(st.current().statement.effects(schemas)), nil
	default:
		return st.current().statement.effects(schemas), nil
	}
}

func (st *stream) Ready() <-chan struct{}         { return st.ready }
func (st *stream) Position() change.Position      { return position(st.at.number) }
func (st *stream) Origin() change.Origin          { return change.Origin{Offset: uint64(st.at.number)} }
func (st *stream) Reached(p change.Position) bool { return st.Position().Covers(p) }

func (st *stream) Bookmark() (change.Bookmark, error) {
	return fmt.Appendf(nil, bookmarkFormat, st.source.server, st.at.id), nil
}

func (st *stream) Acknowledge(b change.Bookmark) {
	_, st.source.db.acknowledged = st.source.db.resolve(b)
}

func (st *stream) Close() {
	db := st.source.db
	db.news = slices.DeleteFunc(db.news, func(signal sched.Signal) bool { return signal == st.ready })
}
