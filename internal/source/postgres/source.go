// Package postgres is the PostgreSQL source: it reads tables in chunks, and follows a replication slot through pgoutput.
//
// Invariant: it takes no locks on data, and changes nothing at the source unless it holds the job's lease. It then
// makes only the job's slot and publication, and confirms the slot no further than the sink's checkpoint.
package postgres

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/holders"
)

// Config describes the source of a job.
type Config struct {
	Host                     string
	Port                     int
	User, Password, Database string
	TLS                      *tls.Config
	// Timeout bounds a connection attempt, and silence on the replication connection.
	Timeout time.Duration
	// LockWait is how long a read waits for a table's lock before it fails with change.ErrLocked.
	LockWait          time.Duration
	Slot, Publication string
	// Origins has events tell where they are in the log, and Until, unless zero, is the time to watch for.
	Origins   bool
	Until     time.Time
	Selection change.Selection
	// WithoutLog keeps the source from the log, so that it needs only SELECT.
	WithoutLog bool
	// Start is what Log.Start finds.
	Start Start
	// Through, unless empty, is the position at which the stream stands still. The publication then keeps all its tables.
	Through string
	// Wait may be nil.
	Wait   change.WaitFunc
	Adjust change.AdjustFunc
	Log    *slog.Logger
}

// Start says where in its slot a job that copies no history begins. The zero Start is the log's end.
type Start struct {
	// Done, unless zero, is what another has read of the slot.
	Done     change.Done
	Earliest bool
	LSN      string
	Time     time.Time
}

// A Source is one database. It implements each part of a change.Source.
type Source struct {
	config Config
	server server
	pool   pool
	// job is the name of the lease, once that is held.
	job    atomic.Pointer[string]
	unlock func()
	// hasSlot means that this process has opened the job's slot, and so is past only checking.
	hasSlot atomic.Bool

	heads     heads
	delivered delivered
	// stream is the one that is open, if any.
	stream atomic.Pointer[stream]

	mutex sync.Mutex
	// described holds the name under which each table was last described, and awaited the
	// transactions that may have written to one before it was published.
	described map[oid]change.TableName
	awaited   map[oid][]string
}

// An oid is the server's number for a table or a type.
type oid = uint32

// A server is what a Source knows of its own from the start.
type server struct {
	version int
	// system is the same for a cluster and all its copies, and database tells this one from another of its name.
	system, database string
	isStandby        bool
	walLevel         string
	pageBytes        uint64
	segmentBytes     uint64
	// flushDelay is how long an asynchronous commit may take to reach the disk.
	flushDelay time.Duration
}

const oldestVersion = 140000

// Open connects, and writes nothing.
func Open(ctx context.Context, config Config) (*change.Source, error) {
	s := &Source{config: config, described: map[oid]change.TableName{}, awaited: map[oid][]string{}}
	s.pool.config = &s.config
	row, err := s.pool.queryRow(ctx, `SELECT current_setting('server_version_num'), (SELECT system_identifier FROM pg_control_system()),
		(SELECT oid FROM pg_database WHERE datname = current_database()), pg_is_in_recovery(), current_setting('wal_level'),
		current_setting('wal_block_size'), pg_size_bytes(current_setting('wal_segment_size')), (SELECT setting FROM pg_settings WHERE name = 'wal_writer_delay')`)
	if err != nil {
		return nil, err
	}
	s.server = server{version: int(number(row[0])), system: row[1], database: row[2], isStandby: row[3] == "t", walLevel: row[4],
		pageBytes: number(row[5]), segmentBytes: number(row[6]), flushDelay: 3 * time.Duration(number(row[7])) * time.Millisecond}
	if s.server.version < oldestVersion {
		s.pool.close()
		return nil, fmt.Errorf("the source is PostgreSQL %d; upgrade it to 14 or later", s.server.version/10000)
	}
	s.pool.system = s.server.system
	parts := &change.Source{Server: s.server.system + "/" + s.server.database, LogsCascades: true, LogName: "WAL", LockHint: "pg_stat_activity",
		Tables: s, Reader: s, Lease: s, Slot: slot{s}, Unite: unite, Close: s.close}
	parts.Holder = func(ctx context.Context, table change.TableName) string {
		return s.holder(ctx, holders.Postgres, quoteTable(table))
	}
	if !config.WithoutLog {
		parts.Log = s
	}
	return parts, nil
}

// holder runs one of the queries of package holders.
func (s *Source) holder(ctx context.Context, query string, arguments ...string) string {
	if rows, _ := s.pool.query(ctx, query, arguments...); len(rows) > 0 {
		return rows[0][0]
	}
	return ""
}

func (s *Source) close() {
	if s.unlock != nil {
		s.unlock()
	}
	s.pool.close()
}

// number reads one that the server has printed. NULL is 0.
func number(text string) uint64 {
	n, _ := strconv.ParseUint(text, 10, 64)
	return n
}
