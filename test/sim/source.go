package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A source is one process's connections to a Database. It implements each part of a change.Source.
type source struct {
	db        *Database
	link      link
	server    int
	selection change.Selection
	watched   []change.TableName
	// release ends the context of its lease.
	release context.CancelCauseFunc
}

// Open connects directly, for a test of the contract.
func (db *Database) Open(selection change.Selection) *change.Source { return db.open(nil, selection) }

func (db *Database) open(p *process, selection change.Selection) *change.Source {
	s := &source{db: db, link: link{process: p, server: &db.mutex}, server: db.server, selection: selection}
	return &change.Source{Server: fmt.Sprint("server ", s.server), LogsCascades: db.hasSlot, LogName: "log", LockHint: "the trace",
		Tables: s, Reader: s, Lease: s, Log: s, Close: s.close}
}

func (s *source) call(ctx context.Context, effect func() error) error {
	return s.link.call(ctx, func() error {
		if s.server != s.db.server {
			return errBroken
		}
		return effect()
	})
}

func (s *source) close() {
	if s.link.process == nil {
		s.db.mutex.Lock()
		defer s.db.mutex.Unlock()
	}
	s.loseLease()
}

func (s *source) loseLease() {
	maps.DeleteFunc(s.db.leases, func(_ string, holder *source) bool { return holder == s })
	if s.release != nil {
		s.release(change.Transient(errors.New("the lease is lost")))
	}
}

func (s *source) Acquire(ctx context.Context, job string, waiting func() error) (held context.Context, err error) {
	for {
		if err = s.call(ctx, func() error {
			if s.db.leases[job] == nil {
				s.db.leases[job] = s
				held, s.release = context.WithCancelCause(ctx)
			}
			return nil
		}); err != nil || held != nil {
			return held, err
		}
		s.pause(ctx, time.Second)
		if err := waiting(); err != nil {
			return nil, err
		}
	}
}

func (s *source) pause(ctx context.Context, delay time.Duration) {
	if p := s.link.process; p != nil {
		p.Wait(ctx, delay)
	}
}

func (s *source) Held(ctx context.Context, job string) (held bool, err error) {
	err = s.call(ctx, func() error {
		held = s.db.leases[job] != nil
		return nil
	})
	return held, err
}

func (s *source) List(ctx context.Context) (names []change.TableName, err error) {
	err = s.call(ctx, func() error {
		names = slices.SortedFunc(maps.Keys(s.db.visible().tables), change.TableName.Compare)
		return nil
	})
	return names, err
}

// read passes a table as reads see it.
func (s *source) read(ctx context.Context, name change.TableName, use func(*table) error) error {
	return s.call(ctx, func() error {
		switch t := s.db.visible().tables[name]; {
		case t == nil:
			return change.ErrNoTable
		case s.db.now().Before(s.db.lockedUntil[name]):
			return change.Busy(change.ErrLocked)
		default:
			return use(t)
		}
	})
}

func (s *source) Describe(ctx context.Context, name change.TableName) (schema *change.Schema, err error) {
	err = s.read(ctx, name, func(t *table) error {
		if schema = t.schema(); s.db.hasSlot {
			s.db.publish(t, schema)
		}
		return nil
	})
	return schema, err
}

func (s *source) ForeignKeys(ctx context.Context, name change.TableName) (keys []change.ForeignKey, err error) {
	err = s.read(ctx, name, func(t *table) error {
		keys = t.keysOf(name)
		return nil
	})
	return keys, err
}

func (s *source) Estimate(ctx context.Context, name change.TableName) (rows int64, err error) {
	err = s.read(ctx, name, func(t *table) error {
		rows = int64(len(t.rows))
		return nil
	})
	return rows, err
}

func keyOf(value int64) change.Key { return change.Key{strconv.AppendInt(nil, value, 10)} }

func valueOf(key [][]byte) int64 {
	value, _ := strconv.ParseInt(string(key[0]), 10, 64) // keyOf made it
	return value
}

func inRange(r change.Range, key int64) bool {
	return (r.After == nil || key > valueOf(r.After)) && (r.Through == nil || key <= valueOf(r.Through))
}

// selectRows returns the rows that keep wants, with the columns that the job asks for by name.
func selectRows(t *table, wanted *change.Table, keep func(row) bool) (rows []row, _ error) {
	var positions []int
	for _, c := range wanted.Schema.Columns {
		if positions = append(positions, slices.Index(t.columns, c.Name)); !slices.Contains(t.columns, c.Name) {
			return nil, fmt.Errorf("unknown column %s", c.Name)
		}
	}
	for _, r := range t.rows {
		if keep(r) {
			selected := make(row, len(positions))
			for i, at := range positions {
				selected[i] = r[at]
			}
			rows = append(rows, selected)
		}
	}
	return rows, nil
}

func (s *source) query(ctx context.Context, wanted *change.Table, keep func(row) bool) (rows []row, err error) {
	err = s.read(ctx, wanted.Name, func(t *table) (err error) {
		rows, err = selectRows(t, wanted, keep)
		return err
	})
	return rows, err
}

func (s *source) queryRange(ctx context.Context, t *change.Table, r change.Range) ([]row, error) {
	return s.query(ctx, t, func(values row) bool { return inRange(r, values[0]) })
}

func appendRow(b *change.Batch, values row, op change.Op, version uint64) {
	for i, value := range values {
		if value == null {
			b.Columns[i].AppendNull()
		} else {
			b.Columns[i].AppendUint(uint64(value))
		}
	}
	b.EndRow(op, version)
}

func (s *source) Split(ctx context.Context, t *change.Table, r change.Range, chunkRows int) (change.Key, error) {
	rows, err := s.queryRange(ctx, t, r)
	if err != nil || len(rows) < 2*chunkRows {
		return nil, err
	}
	return keyOf(rows[(len(rows)-1)/2][0]), nil
}

func (s *source) LastKey(ctx context.Context, t *change.Table, r change.Range) (change.Key, error) {
	rows, err := s.queryRange(ctx, t, r)
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	return keyOf(rows[len(rows)-1][0]), nil
}

// Orderer has the server compare, as with text, which takes a call that may fail.
func (s *source) Orderer(*change.Table) change.Orderer {
	if !s.db.ordersKeys {
		return nil
	}
	return change.NewOrderer([]change.Comparer{{Ask: func(ctx context.Context, values, bounds [][]byte) (digits []string, err error) {
		for _, value := range values {
			var answer []byte
			for _, bound := range bounds {
				answer = append(answer, byte('1'+cmp.Compare(change.Signed(value), valueOf(change.Key{bound}))))
			}
			digits = append(digits, string(answer))
		}
		return digits, s.link.call(ctx, func() error { return nil })
	}}})
}

func (s *source) ReadChunk(ctx context.Context, t *change.Table, r change.Range, limit change.ChunkLimit, into *change.Batch) (change.Key, error) {
	rows, err := s.queryRange(ctx, t, r)
	if err != nil {
		return nil, err
	}
	for _, values := range rows {
		if appendRow(into, values, change.Read, 0); into.Len() == limit.Rows || into.Bytes() >= limit.Bytes {
			return keyOf(values[0]), nil
		}
	}
	return nil, nil
}

func (s *source) ReadRows(ctx context.Context, t *change.Table, keys []change.RowKey, bytes int, into *change.Batch) (int, error) {
	keys = keys[:max(1, min(len(keys), bytes/into.RowOverhead()))]
	rows, err := s.query(ctx, t, func(values row) bool {
		return slices.ContainsFunc(keys, func(key change.RowKey) bool { return valueOf(key) == values[0] })
	})
	for _, values := range rows {
		appendRow(into, values, change.Read, 0)
	}
	return len(keys), err
}

func (s *source) ReadMatching(ctx context.Context, t *change.Table, m change.Match, each func(*change.Batch) error) error {
	rows, err := s.query(ctx, t, func(row) bool { return true })
	for some := range slices.Chunk(slices.DeleteFunc(rows, func(values row) bool { return !matches(m, values) }), 4) {
		b := change.NewBatch(t.Schema)
		for _, values := range some {
			appendRow(b, values, change.Read, 0)
		}
		if err == nil {
			err = each(b)
		}
	}
	return err
}

func (s *source) Weigh(context.Context, *change.Type, [][]byte) ([]string, error) {
	return nil, errors.New("the model has no text")
}

// A snapshot has its watermarks from calls before and after the one that takes it, as a server's has.
type snapshot struct {
	ctx       context.Context
	source    *source
	low, high position
	rows      []row
}

func (s *source) OpenSnapshot(ctx context.Context, t *change.Table, lock bool) (_ change.Snapshot, err error) {
	snap := &snapshot{ctx: ctx, source: s}
	if lock || s.db.hasSlot { // it waits for the commits that are under way, and keeps others out
		return snap, s.read(ctx, t.Name, func(*table) (err error) {
			last := s.db.last()
			s.db.makeVisible(last)
			snap.low, snap.high = position(last.number), position(last.number)
			snap.rows, err = selectRows(last.tables[t.Name], t, func(row) bool { return true })
			return err
		})
	}
	err = s.call(ctx, func() error {
		snap.low = position(s.db.visible().number)
		return nil
	})
	if err == nil {
		snap.rows, err = s.query(ctx, t, func(row) bool { return true })
	}
	if err == nil {
		snap.high, err = s.head(ctx)
	}
	if err != nil {
		return nil, err
	}
	return snap, nil
}

func (snap *snapshot) Watermarks() (low, high change.Position) { return snap.low, snap.high }
func (snap *snapshot) Close()                                  {}

func (snap *snapshot) Read(into *change.Batch, bytes int) (more bool, err error) {
	err = snap.source.call(snap.ctx, func() error {
		for ; len(snap.rows) > 0 && bytes > 0; bytes -= into.RowOverhead() {
			appendRow(into, snap.rows[0], change.Read, 0)
			snap.rows = snap.rows[1:]
		}
		return nil
	})
	return len(snap.rows) > 0, err
}

func (s *source) BookmarkWithoutLog(change.Bookmark) (change.Bookmark, error) {
	return nil, errors.New("the model always has a log")
}
