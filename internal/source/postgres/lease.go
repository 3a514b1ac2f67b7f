package postgres

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// leaseKey is that of a job's advisory lock.
func leaseKey(job string) string {
	sum := sha256.Sum256([]byte("tailrace source " + job))
	return fmt.Sprint(binary.BigEndian.Uint64(sum[:]) >> 1)
}

// Acquire implements change.Lease. The server ends the lock's session once its process has been silent for the timeout.
func (s *Source) Acquire(ctx context.Context, job string, waiting func() error) (context.Context, error) {
	c, err := s.pool.dial(ctx, false)
	if err != nil {
		return nil, err
	}
	ask := func(ctx context.Context, statement string) ([][]string, error) {
		ctx, cancel := context.WithTimeout(ctx, s.config.Timeout)
		defer cancel()
		return c.run(ctx, statement)
	}
	take := fmt.Sprintf("SELECT set_config('idle_session_timeout', '%d', false) WHERE pg_try_advisory_lock(%s)", s.config.Timeout.Milliseconds(), leaseKey(job))
	rows, err := ask(ctx, take)
	for tries := 1; err == nil && len(rows) == 0; tries++ {
		const triesPerCall = 20
		if err = pause(ctx, triesPerCall); err == nil && tries%triesPerCall == 0 {
			err = waiting()
		}
		if err == nil {
			rows, err = ask(ctx, take)
		}
	}
	if err != nil {
		c.close()
		return nil, err
	}
	held, lose := context.WithCancelCause(ctx)
	released := make(chan struct{})
	go func() {
		defer close(released)
		defer c.close()
		for held.Err() == nil {
			select {
			case <-held.Done():
			case <-time.After(min(s.config.Timeout/4, time.Second)):
				if _, err := ask(held, "SELECT"); err != nil {
					lose(change.Transient(fmt.Errorf("the job's lock on the source is lost: %w", err)))
				}
			}
		}
	}()
	s.job.Store(&job)
	s.unlock = func() {
		lose(nil)
		<-released
	}
	return held, nil
}

// Held implements change.Lease.
func (s *Source) Held(ctx context.Context, job string) (bool, error) {
	rows, err := s.pool.query(ctx, "SELECT FROM pg_locks WHERE locktype = 'advisory' AND granted AND objsubid = 1 AND database = $1 "+
		"AND (classid::bigint << 32 | objid::bigint) = $2", s.server.database, leaseKey(job))
	return len(rows) > 0, err
}
