package postgres

import (
	"context"
	"sync"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// heads finds places in the WAL that lie past every visible commit, and that the stream will soon reach.
//
// An asynchronous commit is visible before it is on disk, so only the place of the next insert is sure to be
// past it. But the server sends only what is on disk, and may leave other records, such as those of our own reads, off it for 15 seconds.
type heads struct {
	mutex sync.Mutex
	// last still serves while no more transactions have ended than when it was found, at the time since.
	last  lsn
	ended uint64
	since time.Time
	// looks numbers the looks at the catalog that have been asked for.
	looks uint64
}

// Head implements change.Log.
func (s *Source) Head(ctx context.Context) (change.Position, error) {
	head, err := s.head(ctx)
	if err == nil && s.job.Load() == nil && s.stream.Load() == nil {
		head, err = s.flushedHead(ctx, head)
	}
	s.heads.mutex.Lock()
	s.heads.looks++
	p := position{head, s.heads.looks}
	s.heads.mutex.Unlock()
	if st := s.stream.Load(); st != nil {
		st.watcher.asked.Notify()
	}
	return p, err
}

// flushedHead is for a command that waits for the job. It leaves out what stays off the disk for longer than a commit does.
func (s *Source) flushedHead(ctx context.Context, head lsn) (lsn, error) {
	for try, began := 0, time.Now(); !s.server.isStandby; try++ {
		row, err := s.pool.queryRow(ctx, "SELECT pg_current_wal_flush_lsn()")
		if err != nil {
			return 0, err
		} else if flushed := printedLSN(row[0]); flushed >= head || time.Since(began) > s.server.flushDelay || pause(ctx, try) != nil {
			return min(head, flushed), ctx.Err()
		}
	}
	return head, nil
}

const headQuery = "SELECT pg_current_snapshot(), CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_insert_lsn() END"

func (s *Source) head(ctx context.Context) (lsn, error) {
	row, err := s.pool.queryRow(ctx, headQuery)
	if err != nil {
		return 0, err
	}
	v, head, h := parseVisibility(row[0]), s.server.endOfRecord(printedLSN(row[1])), &s.heads
	s.delivered.note(v)
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if v.ended() > h.ended || h.last == 0 || s.server.isStandby {
		h.last, h.ended, h.since = max(h.last, head), v.ended(), time.Now()
	}
	return h.last, nil
}

// endOfRecord leaves out the header of a fresh page, which the server counts as inserted and never as sent.
func (s *server) endOfRecord(insert lsn) lsn {
	const pageHeader, segmentHeader = 24, 40
	switch {
	case uint64(insert)%s.segmentBytes == segmentHeader:
		return insert - segmentHeader
	case uint64(insert)%s.pageBytes == pageHeader:
		return insert - pageHeader
	default:
		return insert
	}
}

// flushHead commits an empty message if the last head has stayed off the disk for longer than any commit does.
func (s *Source) flushHead(ctx context.Context, received lsn) (awaited bool) {
	h := &s.heads
	h.mutex.Lock()
	head, overdue := h.last, time.Since(h.since) > s.server.flushDelay
	h.mutex.Unlock()
	if head <= received || !overdue || s.server.isStandby {
		return head > received
	}
	_ = s.pool.briefly(ctx, func(ctx context.Context, c conn) error { // without the right to, the stream only waits longer
		rows, err := c.query(ctx, "SELECT set_config('synchronous_commit', 'local', true), pg_logical_emit_message(true, 'tailrace', '') "+
			"WHERE pg_current_wal_flush_lsn() < $1", head.String())
		h.mutex.Lock()
		defer h.mutex.Unlock()
		if h.since = time.Now(); len(rows) > 0 && err == nil && h.last == head {
			h.ended++ // that transaction needs no new head
		}
		return err
	})
	return true
}
