package postgres

import (
	"context"
	"math"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A snapshot implements change.Snapshot. It knows which transactions it sees, so it needs no lock and no quiet moment.
type snapshot struct {
	ctx       context.Context
	source    *Source
	conn      conn
	statement *statement
	rows      *result
	// marks are final once the stream has reached head.
	marks *watermarks
	head  lsn
}

// OpenSnapshot implements change.Reader.
func (s *Source) OpenSnapshot(ctx context.Context, t *change.Table, _ bool) (_ change.Snapshot, err error) {
	snap := &snapshot{ctx: ctx, source: s, statement: newStatement(t), marks: s.delivered.startPlacing()}
	if err = snap.open(); err != nil {
		snap.Close()
		return nil, err
	}
	return snap, nil
}

func (snap *snapshot) open() (err error) {
	s := snap.source
	if err = s.Fence(snap.ctx, position{lsn: snap.marks.low}); err == nil {
		snap.conn, err = s.pool.borrow(snap.ctx)
	}
	if err != nil {
		return err
	}
	// The lock comes first, as a TRUNCATE or a rewrite shows an older snapshot an empty table.
	rows, err := snap.conn.run(snap.ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; LOCK TABLE "+quoteTable(snap.statement.table.Name)+
		" IN ACCESS SHARE MODE; SELECT pg_current_snapshot()")
	if err == nil {
		s.delivered.place(snap.marks, parseVisibility(rows[0][0]))
		snap.head, err = s.head(snap.ctx)
	}
	return err
}

func (snap *snapshot) Watermarks() (low, high change.Position) {
	s := snap.source
	if s.config.WithoutLog {
		return nil, nil
	}
	s.delivered.mutex.Lock()
	defer s.delivered.mutex.Unlock()
	if st := s.stream.Load(); st == nil || st.position() < snap.head {
		return position{lsn: snap.marks.low}, position{lsn: snap.head}
	}
	return position{lsn: snap.marks.low}, position{lsn: snap.marks.high}
}

func (snap *snapshot) Read(into *change.Batch, bytes int) (more bool, err error) {
	if snap.rows == nil {
		rows, err := snap.statement.open(snap.ctx, snap.conn, "")
		if err != nil {
			return false, err
		}
		snap.rows = &rows
	}
	return snap.rows.read(into, change.ChunkLimit{Rows: math.MaxInt, Bytes: bytes})
}

func (snap *snapshot) Close() {
	if snap.source.delivered.stopPlacing(snap.marks); snap.conn.PgConn != nil {
		_ = snap.conn.Conn().Close() // a worker may still be reading
	}
}
