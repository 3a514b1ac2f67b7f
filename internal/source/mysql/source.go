// Package mysql is the MySQL source: it reads tables in chunks and follows the binlog.
//
// Invariant: it takes no locks on data and writes nothing, and all of its
// connections reach one server, so that their binlog positions compare.
package mysql

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source/mysql/charset"
	"github.com/tailrace-cdc/tailrace/internal/source/mysql/wire"
)

// Config describes the source of a job.
type Config struct {
	Addr, User, Password string
	TLS                  *tls.Config
	// Timeout bounds a connection attempt, and silence on the replication connection.
	Timeout time.Duration
	// LockWait is how long a read waits for a table's lock before it fails with change.ErrLocked.
	LockWait time.Duration
	// TrustsLogFilters keeps binlog-do-db and binlog-ignore-db from being a change.Risk.
	TrustsLogFilters bool
	// ServerID is the replica id to announce; 0 derives one from the job.
	ServerID uint32
	SpillDir string
	// Wait may be nil.
	Wait change.WaitFunc
	// Origins has events tell where they are in the log, and Until, unless zero, is the time to watch for.
	Origins bool
	Until   time.Time
	// Selection returns the job's choice of tables, ignoring case if asked.
	Selection func(ignoresCase bool) change.Selection
	// WithoutLog keeps the source from the binlog, so that it needs only SELECT.
	WithoutLog bool
	// Start is what Log.Start finds.
	Start  Start
	Adjust change.AdjustFunc
	Log    *slog.Logger
}

// A Source is one MySQL or MariaDB server. It implements each part of a change.Source.
type Source struct {
	config    Config
	server    server
	parts     *change.Source
	selection change.Selection

	// followsGTIDs is whether the positions of the stream carry GTIDs, or before there is one, whether they would.
	followsGTIDs atomic.Bool
	// fenced holds transactions that a fence has seen to be visible, which saves the next a round trip.
	fenced atomic.Pointer[mysql.GTIDSet]
	// filter is set by Check. special is set by that or by Follow, and renewed by Audit and by DDL.
	filter  atomic.Pointer[logStatus]
	special atomic.Pointer[specialTables]
	// watched only grows, and each time is a new list.
	watched atomic.Pointer[[]change.TableName]

	mu       sync.Mutex
	idle     []idleConn
	decoders map[string]charset.Decoder
	unlock   func()
}

type idleConn struct {
	conn  *wire.Conn
	since time.Time
}

const (
	// maxIdle is short, so that no proxy or firewall has forgotten a connection that is reused.
	maxIdle = 20 * time.Second
	// A query may be silent for queryTimeoutFactor times as long as the replication connection, which has heartbeats.
	queryTimeoutFactor = 20
)

// sessionSettings make values arrive as they are stored, whatever the server's defaults.
const sessionSettings = "SET SESSION time_zone = '+00:00', sql_mode = 'ALLOW_INVALID_DATES', character_set_results = NULL, " +
	"autocommit = 1, sql_select_limit = 18446744073709551615, sql_big_selects = 1, sql_quote_show_create = 1, sql_auto_is_null = 0, " +
	"max_sort_length = 32768, net_write_timeout = 86400, wait_timeout = 86400, lock_wait_timeout = %d " +
	"/*!50708 , max_execution_time = 0 */ /*!80003 , information_schema_stats_expiry = 0 */ /*M!100101 , max_statement_time = 0 */"

// Open connects and checks that the server's binlog can be followed.
func Open(ctx context.Context, config Config) (*change.Source, error) {
	s := &Source{config: config, decoders: map[string]charset.Decoder{}}
	err := s.with(ctx, func(conn *wire.Conn) (err error) {
		s.server, err = inspectServer(conn, config.Addr)
		return err
	})
	if err != nil {
		return nil, err
	}
	s.selection = config.Selection(s.server.foldsNames)
	s.parts = &change.Source{Server: s.server.id, IgnoresCase: s.server.foldsNames, LogName: "binlog", LockHint: "SHOW PROCESSLIST",
		LogsCascades: s.server.variables["innodb_native_foreign_keys"] == "OFF", Tables: s, Reader: s, Lease: s,
		Needs: s.needs, Holder: s.holder, ReadGrant: s.readGrant, Unite: unite, Close: s.close}
	s.watched.Store(new([]change.TableName))
	s.followsGTIDs.Store(s.server.usesGTIDs())
	if !config.WithoutLog {
		s.parts.Log = s
	}
	return s.parts, nil
}

func (s *Source) close() {
	if s.unlock != nil {
		s.unlock()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, idle := range s.idle {
		idle.conn.Quit()
	}
	s.idle = nil
}

func (s *Source) dial(ctx context.Context) (*wire.Conn, error) {
	c := &s.config
	conn, err := wire.Dial(ctx, wire.Config{Addr: c.Addr, User: c.User, Password: c.Password, TLS: c.TLS, Timeout: c.Timeout})
	if err != nil {
		return nil, fmt.Errorf("connect to the source at %s: %w; %s", c.Addr, err, connectCure(err))
	}
	defer conn.CloseWhenDone(ctx)()
	if err := s.prepare(conn); err != nil {
		conn.Close()
		return nil, err
	}
	conn.SetReadTimeout(queryTimeoutFactor * c.Timeout)
	return conn, nil
}

func connectCure(err error) string {
	switch {
	case wire.HasCode(err, mysql.ER_ACCESS_DENIED_ERROR):
		return "check the user and password in source.url, and turn TLS on if the account requires it"
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return change.CertificateCure("source")
	default:
		return "check source.url and source.tls, and that the server runs and lets this machine in"
	}
}

func (s *Source) prepare(conn *wire.Conn) error {
	if err := conn.Exec(fmt.Sprintf(sessionSettings, max(1, int(s.config.LockWait.Seconds())))); err != nil {
		return fmt.Errorf("set up a session on the source: %w", err)
	}
	if err := conn.Exec("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ"); err != nil || s.server.id == "" {
		return err
	}
	id, err := serverID(conn, s.server.mariaDB)
	if err == nil && id != s.server.id {
		return change.Transient(fmt.Errorf("%s now leads to server %s and no longer to %s; "+
			"if it balances between servers, give the address of one", s.config.Addr, id, s.server.id))
	}
	return err
}

func (s *Source) borrow(ctx context.Context) (*wire.Conn, error) {
	s.mu.Lock()
	for len(s.idle) > 0 {
		last := s.idle[len(s.idle)-1]
		s.idle = s.idle[:len(s.idle)-1]
		if time.Since(last.since) < maxIdle {
			s.mu.Unlock()
			return last.conn, nil
		}
		last.conn.Quit()
	}
	s.mu.Unlock()
	return s.dial(ctx)
}

// errAbandoned ends a use of a connection that succeeded but left a result unread.
var errAbandoned = errors.New("result abandoned")

// with lends out a connection. One that saw an error is not used again.
func (s *Source) with(ctx context.Context, use func(*wire.Conn) error) error {
	conn, err := s.borrow(ctx)
	if err != nil {
		return err
	}
	stillOpen := conn.CloseWhenDone(ctx)
	err = use(conn)
	if !stillOpen() || err != nil {
		conn.Close()
		if errors.Is(err, errAbandoned) {
			return nil
		}
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.idle = append(s.idle, idleConn{conn, time.Now()})
	return nil
}

// decoder returns a character set's decoder, which is loaded on first use.
func (s *Source) decoder(ctx context.Context, name string) (charset.Decoder, error) {
	s.mu.Lock()
	decoder, loaded := s.decoders[name]
	s.mu.Unlock()
	if loaded {
		return decoder, nil
	}
	decoder, err := charset.Load(name, s.server.charBytes[name], func(statement string) (rows [][]string, err error) {
		err = s.with(ctx, func(conn *wire.Conn) error {
			rows, err = conn.Query(statement)
			return err
		})
		return rows, err
	})
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.decoders[name] = decoder
	return decoder, nil
}

func (s *Source) charsets(ctx context.Context) func(*change.Type) (charset.Decoder, error) {
	return func(t *change.Type) (charset.Decoder, error) { return s.decoder(ctx, t.Charset) }
}
