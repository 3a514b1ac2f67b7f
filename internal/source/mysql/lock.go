package mysql

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source/mysql/wire"
)

// Acquire implements change.Lease with a named lock, which guards no data. The
// server frees it when its holder dies, or stays silent for the connection timeout.
func (s *Source) Acquire(ctx context.Context, job string, waiting func() error) (context.Context, error) {
	conn, err := s.dial(ctx)
	if err != nil {
		return nil, err
	}
	ctx, release := context.WithCancelCause(ctx)
	conn.CloseWhenDone(ctx)
	lease := max(s.config.Timeout, minReadTimeout).Truncate(time.Second)
	conn.SetReadTimeout(lease)
	if err := acquire(conn, job, lease, waiting); err != nil {
		release(err)
		return nil, err
	}
	s.unlock = func() { release(errors.New("the source is closed")) }
	held := &heldLock{Context: ctx, release: release}
	held.expires.Store(new(time.Now().Add(lease)))
	go func() {
		renewal := time.NewTicker(lease / 6)
		defer renewal.Stop()
		for held.Err() == nil {
			select {
			case <-held.Done():
			case <-renewal.C:
				expires := time.Now().Add(lease)
				if err := conn.Exec("DO 0"); err != nil {
					release(change.Transient(fmt.Errorf("lost the job's lock on the source: %w", err)))
				}
				held.expires.Store(&expires)
			}
		}
	}()
	return held, nil
}

// A heldLock is a context whose Err looks at the clock, so that a process that
// was frozen knows of its lost lock as it wakes, before any renewal has failed.
type heldLock struct {
	context.Context
	release context.CancelCauseFunc
	expires atomic.Pointer[time.Time]
}

func (l *heldLock) Err() error {
	if time.Now().After(*l.expires.Load()) {
		l.release(change.Transient(errors.New("lost the job's lock on the source, as it wasn't renewed within source.connect.timeout.ms")))
	}
	return l.Context.Err()
}

// Held implements change.Lease.
func (s *Source) Held(ctx context.Context, job string) (locked bool, err error) {
	err = s.with(ctx, func(conn *wire.Conn) error {
		row, err := conn.QueryRow(fmt.Sprintf("SELECT IS_USED_LOCK('%s') IS NOT NULL", lockName(job)))
		locked = err == nil && row[0] == "1"
		return err
	})
	return locked, err
}

func acquire(conn *wire.Conn, job string, lease time.Duration, waiting func() error) error {
	err := conn.Exec(fmt.Sprintf("SET SESSION wait_timeout = %d", int(lease.Seconds())))
	for err == nil {
		var row []string
		if row, err = conn.QueryRow(fmt.Sprintf("SELECT GET_LOCK('%s', 1)", lockName(job))); err != nil {
			break
		} else if row[0] == "1" {
			return nil
		} else if err := waiting(); err != nil {
			return err
		}
	}
	return fmt.Errorf("take the job's lock on the source: %w", err)
}

func lockName(job string) string {
	sum := sha256.Sum256([]byte(job))
	return fmt.Sprintf("tailrace-%x", sum[:16])
}

// replicaID is the same at each start of a job, so that the server drops a dead
// predecessor's connection. It lies in the upper half of the range, away from ids that people choose.
func (s *Source) replicaID(job string) uint32 {
	if s.config.ServerID != 0 {
		return s.config.ServerID
	}
	sum := sha256.Sum256([]byte(job))
	id := binary.BigEndian.Uint32(sum[:]) | 1<<31
	if fmt.Sprint(id) == s.server.variables["server_id"] {
		id ^= 1
	}
	return id
}
