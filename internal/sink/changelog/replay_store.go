package changelog

import (
	"context"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"

	_ "modernc.org/sqlite" // the driver
)

// An image is a row as an event has it, with each value as events.Plain spells it.
type image map[string][]byte

func pack(dst []byte, values ...[]byte) []byte {
	for _, value := range values {
		if value == nil {
			dst = append(dst, 0)
		} else {
			dst = append(binary.AppendUvarint(dst, uint64(len(value))+1), value...)
		}
	}
	return dst
}

// A store holds the rows that a replay has come to. It is an unlinked file, of which a fixed part is in memory.
// A row's identity is its key, or all of it; a row without a key may be there several times.
type store struct {
	db               *sql.DB
	conn             *sql.Conn
	get, put, remove *sql.Stmt
}

func openStore(ctx context.Context, dir string) (_ *store, err error) {
	file, err := os.CreateTemp(dir, "tailrace-replay-")
	if err != nil {
		return nil, diskError(err)
	}
	defer os.Remove(file.Name())
	s := &store{}
	if err = file.Close(); err == nil {
		s.db, err = sql.Open("sqlite", file.Name())
	}
	if err != nil {
		return nil, diskError(err)
	}
	if s.conn, err = s.db.Conn(ctx); err == nil {
		_, err = s.conn.ExecContext(ctx, `PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -32000; PRAGMA locking_mode = EXCLUSIVE; BEGIN;
			CREATE TABLE rows (shelf INTEGER, identity BLOB, lane INTEGER, times INTEGER, image BLOB, PRIMARY KEY (shelf, identity, lane)) WITHOUT ROWID`)
	}
	for statement, text := range map[**sql.Stmt]string{&s.get: "SELECT times, image FROM rows WHERE shelf = ? AND identity = ? AND lane = ?",
		&s.put: "REPLACE INTO rows VALUES (?, ?, ?, ?, ?)", &s.remove: "DELETE FROM rows WHERE shelf = ? AND identity = ? AND lane = ?"} {
		if err == nil {
			*statement, err = s.conn.PrepareContext(ctx, text)
		}
	}
	if err != nil {
		s.close()
	}
	return s, diskError(err)
}

func diskError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("keep the replayed rows on disk: %w; make room, or set source.spill.dir to a writable directory", err)
}

// A place is where a row is. Each table's rows have a shelf.
type place struct {
	shelf    int
	identity []byte
	lane     int
}

// A held row has its values packed, in the order of its table's columns.
type held struct {
	times  int
	packed []byte
}

func (s *store) at(p place) (h held, _ error) {
	if err := s.get.QueryRow(p.shelf, p.identity, p.lane).Scan(&h.times, &h.packed); !errors.Is(err, sql.ErrNoRows) {
		return h, diskError(err)
	}
	return h, nil
}

func (s *store) set(p place, h held) (err error) {
	if h.times <= 0 {
		_, err = s.remove.Exec(p.shelf, p.identity, p.lane)
	} else {
		_, err = s.put.Exec(p.shelf, p.identity, p.lane, h.times, h.packed)
	}
	return diskError(err)
}

// clear empties one lane of a shelf, or for -1 all.
func (s *store) clear(ctx context.Context, shelf, lane int) error {
	_, err := s.conn.ExecContext(ctx, "DELETE FROM rows WHERE shelf = ?1 AND ?2 IN (lane, -1)", shelf, lane)
	return diskError(err)
}

// each passes a shelf's rows with an identity, or for nil all. use may change the store.
func (s *store) each(ctx context.Context, shelf int, identity []byte, use func(place, held) error) error {
	query, arguments := "SELECT identity, lane, times, image FROM rows WHERE shelf = ?", []any{shelf}
	if identity != nil {
		query, arguments = query+" AND identity = ?", append(arguments, identity)
	}
	rows, err := s.conn.QueryContext(ctx, query, arguments...)
	if err != nil {
		return diskError(err)
	}
	defer rows.Close()
	for rows.Next() {
		p, h := place{shelf: shelf}, held{}
		if err := rows.Scan(&p.identity, &p.lane, &h.times, &h.packed); err != nil {
			return diskError(err)
		} else if err := use(p, h); err != nil {
			return err
		}
	}
	return diskError(rows.Err())
}

// unpack reverses pack.
func unpack(packed []byte) (values [][]byte) {
	for len(packed) > 0 {
		size, n := binary.Uvarint(packed)
		if packed = packed[n:]; size == 0 {
			values = append(values, nil)
		} else {
			values, packed = append(values, slices.Clip(packed[:size-1])), packed[size-1:]
		}
	}
	return values
}

func (s *store) close() {
	if s.conn != nil {
		_ = s.conn.Close() // nothing in it is to last
	}
	_ = s.db.Close()
}
