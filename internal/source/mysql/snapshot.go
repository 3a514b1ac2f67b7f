package mysql

import (
	"context"
	"errors"
	"io"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source/mysql/binlog"
	"github.com/tailrace-cdc/tailrace/internal/source/mysql/rows"
	"github.com/tailrace-cdc/tailrace/internal/source/mysql/wire"
)

const startSnapshot = "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY"

// A snapshot reads a whole table on a connection of its own.
type snapshot struct {
	conn      *wire.Conn
	low, high change.Position
	// start sends the query. It waits for the first Read where it can, as the snapshot may be given up.
	start   func() error
	result  *wire.Result
	decoder *rows.ResultDecoder
	release func() bool
}

func (s *Source) newSnapshot(ctx context.Context, t *change.Table) (*snapshot, error) {
	conn, err := s.borrow(ctx)
	if err != nil {
		return nil, err
	}
	snap := &snapshot{conn: conn, release: conn.CloseWhenDone(ctx)}
	snap.start = func() (err error) {
		if snap.result == nil {
			snap.result, snap.decoder, err = s.selectRows(ctx, conn, t, " FROM "+wire.QuoteTable(t.Name))
		}
		return err
	}
	return snap, nil
}

// OpenSnapshot implements change.Reader.
func (s *Source) OpenSnapshot(ctx context.Context, t *change.Table, lock bool) (change.Snapshot, error) {
	snap, err := s.newSnapshot(ctx, t)
	if err != nil {
		return nil, err
	}
	if s.config.WithoutLog { // one query is a snapshot by itself
		return snap, nil
	}
	if err := s.with(ctx, func(side *wire.Conn) error { return s.pin(ctx, snap, side, t.Name, lock) }); err != nil {
		snap.Close()
		return nil, err
	}
	return snap, nil
}

// pin opens the snapshot between its watermarks, which side reads. They must be
// as close as can be, since a change between them wastes the attempt.
func (s *Source) pin(ctx context.Context, snap *snapshot, side *wire.Conn, name change.TableName, lock bool) (err error) {
	engine, err := tableFact(side, name, "ENGINE")
	if err != nil {
		return err
	}
	if lock {
		err := side.Exec("LOCK TABLES " + wire.QuoteTable(name) + " READ")
		if wire.HasCode(err, mysql.ER_DBACCESS_DENIED_ERROR) {
			return grantError(side, "lock "+name.String(), "LOCK TABLES ON "+wire.QuoteName(name.Database)+".*")
		} else if err != nil {
			return err
		}
	}
	if snap.low, err = s.visible(ctx, side); err != nil {
		return err
	}
	// Only InnoDB has snapshots. Other engines hold a table still while a query runs.
	hasSnapshots := engine == "InnoDB"
	if hasSnapshots {
		err = snap.conn.Exec(startSnapshot)
	} else {
		err = snap.start()
	}
	if err != nil {
		return err
	}
	if snap.high, err = s.head(side); err == nil && lock {
		snap.low, err = snap.high, side.Exec("UNLOCK TABLES")
	}
	if err == nil && hasSnapshots { // touching the table keeps DDL out from here on
		err = snap.conn.Exec("SELECT 1 FROM " + wire.QuoteTable(name) + " LIMIT 0")
	}
	return err
}

// visible returns a recent position up to which reads see everything.
func (s *Source) visible(ctx context.Context, conn *wire.Conn) (*binlog.Position, error) {
	if s.followsGTIDs.Load() {
		executed, err := executedGTIDs(conn)
		return &binlog.Position{GTIDs: executed}, err
	}
	head, err := s.head(conn)
	if err != nil {
		return nil, err
	}
	return head, s.fence(ctx, conn, head)
}

func (snap *snapshot) Watermarks() (low, high change.Position) { return snap.low, snap.high }

func (snap *snapshot) Read(into *change.Batch, bytes int) (more bool, err error) {
	if err := snap.start(); err != nil {
		return false, err
	}
	return readSome(snap.result, snap.decoder, into, bytes)
}

// readSome appends about this many bytes of a result's rows, and reports whether more may follow.
func readSome(result *wire.Result, decoder *rows.ResultDecoder, into *change.Batch, bytes int) (more bool, err error) {
	defer decoder.Report()
	for overhead := into.RowOverhead(); bytes > 0; {
		packet, err := result.Next()
		if errors.Is(err, io.EOF) {
			return false, nil
		} else if err != nil {
			return false, err
		}
		if err := decoder.Decode(packet, into); err != nil {
			return false, err
		}
		bytes -= len(packet) + overhead
	}
	return true, nil
}

func (snap *snapshot) Close() {
	snap.release()
	snap.conn.Quit()
}
