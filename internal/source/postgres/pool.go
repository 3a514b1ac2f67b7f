package postgres

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A pool lends out connections on which values are printed as on the replication connection.
type pool struct {
	config *Config
	// system, unless empty, is the cluster that each connection must reach.
	system string

	mutex sync.Mutex
	idle  []idleConn
}

type idleConn struct {
	conn
	since time.Time
}

// A conn is a connection. In the rows that it returns, NULL is "".
type conn struct{ *pgconn.PgConn }

// maxIdle is short, so that no proxy or firewall has forgotten a connection that is reused.
const maxIdle = 20 * time.Second

// sessionSettings override what a server's or user's defaults could break. A row policy is then an error, and hides no row.
// The search path has each schema with a B-tree's operators, so that a key of an extension's type compares as its index sorts.
const sessionSettings = `SET DateStyle = ISO; SET IntervalStyle = postgres; SET TimeZone = UTC; SET bytea_output = hex; SET extra_float_digits = 3;
	SET lc_monetary = 'C'; SET standard_conforming_strings = on; SET row_security = off; SET statement_timeout = 0; SET lock_timeout = %d; SET jit = off;
	SET idle_in_transaction_session_timeout = 0; SET idle_session_timeout = 0; SET default_transaction_isolation = 'read committed';
	SELECT pg_catalog.set_config(name, '0', false) FROM pg_catalog.pg_settings WHERE name = 'transaction_timeout';
	SET search_path = pg_catalog;
	SELECT set_config('search_path', string_agg(name, ',' ORDER BY name != 'pg_catalog'), false)
	FROM (SELECT DISTINCT opcnamespace::regnamespace::text AS name FROM pg_opclass) schemas`

func (c *Config) addr() string { return net.JoinHostPort(c.Host, strconv.Itoa(c.Port)) }

func (p *pool) dial(ctx context.Context, replication bool) (conn, error) {
	c := p.config
	config, err := pgconn.ParseConfig("host=unused sslmode=disable target_session_attrs=any")
	if err != nil {
		return conn{}, fmt.Errorf("%w; unset the environment's PG variables", err)
	}
	config.Host, config.Port, config.User, config.Password, config.Database = c.Host, uint16(c.Port), c.User, c.Password, c.Database
	config.TLSConfig, config.Fallbacks, config.ConnectTimeout = c.TLS, nil, c.Timeout
	if config.RuntimeParams = map[string]string{"application_name": "tailrace", "client_encoding": "UTF8"}; replication {
		config.RuntimeParams["replication"] = "database"
	}
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	raw, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return conn{}, fmt.Errorf("connect to the source at %s: %w; %w", c.addr(), classify(err), connectCure(err, c.User))
	}
	opened := conn{raw}
	rows, err := opened.run(ctx, fmt.Sprintf(sessionSettings, max(1, c.LockWait.Milliseconds()))+"; SELECT system_identifier FROM pg_control_system()")
	if err == nil && p.system != "" && rows[0][0] != p.system {
		err = change.Transient(fmt.Errorf("%s now leads to another server; if it balances between servers, give the address of one", c.addr()))
	}
	if err != nil {
		opened.close()
		return conn{}, fmt.Errorf("set up a session on the source: %w", err)
	}
	return opened, nil
}

func connectCure(err error, user string) error {
	switch {
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return errors.New(change.CertificateCure("source"))
	case hasCode(err, denied) && strings.Contains(strings.ToLower(err.Error()), "sender"):
		return change.Fixed("", "ALTER ROLE "+quote(user)+" REPLICATION")
	case hasCode(err, "28000", "28P01"):
		return errors.New("check the user and password in source.url, and that pg_hba.conf lets that user in")
	default:
		return errors.New("check source.url and source.tls, that the database exists, and that the server runs and lets this machine in")
	}
}

func (c conn) close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = c.Close(ctx) // nothing on it is still wanted
}

// run runs statements without parameters, and returns the last one's rows.
func (c conn) run(ctx context.Context, statements string) ([][]string, error) {
	results, err := c.Exec(ctx, statements).ReadAll()
	if err != nil || len(results) == 0 {
		return nil, classify(err)
	}
	return texts(results[len(results)-1].Rows), nil
}

func (c conn) query(ctx context.Context, query string, arguments ...string) ([][]string, error) {
	values := make([][]byte, len(arguments))
	for i, argument := range arguments {
		values[i] = []byte(argument)
	}
	result := c.ExecParams(ctx, query, values, nil, nil, nil).Read()
	return texts(result.Rows), classify(result.Err)
}

func texts(rows [][][]byte) [][]string {
	all := make([][]string, len(rows))
	for i, row := range rows {
		for _, value := range row {
			all[i] = append(all[i], string(value))
		}
	}
	return all
}

func (p *pool) borrow(ctx context.Context) (conn, error) {
	p.mutex.Lock()
	for len(p.idle) > 0 {
		last := p.idle[len(p.idle)-1]
		if p.idle = p.idle[:len(p.idle)-1]; time.Since(last.since) < maxIdle {
			p.mutex.Unlock()
			return last.conn, nil
		}
		last.close()
	}
	p.mutex.Unlock()
	return p.dial(ctx, false)
}

// with lends out a connection. One that is left busy or within a transaction is not used again.
func (p *pool) with(ctx context.Context, use func(conn) error) error {
	c, err := p.borrow(ctx)
	if err != nil {
		return err
	}
	if err = use(c); c.IsClosed() || c.IsBusy() || c.TxStatus() != 'I' {
		c.close()
		return err
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.idle = append(p.idle, idleConn{c, time.Now()})
	return err
}

// briefly is with for statements that take no longer however large a table is. It gives up on a server that has gone silent.
func (p *pool) briefly(ctx context.Context, use func(context.Context, conn) error) error {
	ctx, cancel := context.WithTimeout(ctx, 2*p.config.Timeout+p.config.LockWait)
	defer cancel()
	return p.with(ctx, func(c conn) error { return use(ctx, c) })
}

func (p *pool) query(ctx context.Context, query string, arguments ...string) (rows [][]string, err error) {
	err = p.briefly(ctx, func(ctx context.Context, c conn) error {
		rows, err = c.query(ctx, query, arguments...)
		return err
	})
	return rows, err
}

// queryRow is for a query that always gives one.
func (p *pool) queryRow(ctx context.Context, query string, arguments ...string) ([]string, error) {
	rows, err := p.query(ctx, query, arguments...)
	if err != nil {
		return nil, err
	}
	return rows[0], nil
}

func (p *pool) close() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, idle := range p.idle {
		idle.close()
	}
	p.idle = nil
}

// The server's codes of errors.
const (
	denied, noTable, noObject, duplicate     = "42501", "42P01", "42704", "42710"
	inUse, lockTimeout, wrongState, noneLeft = "55006", "55P03", "55000", "53400"
)

func hasCode(err error, codes ...string) bool {
	server, is := errors.AsType[*pgconn.PgError](err)
	return is && slices.Contains(codes, server.Code)
}

// classify marks the errors that pass by themselves.
func classify(err error) error {
	server, fromServer := errors.AsType[*pgconn.PgError](err)
	switch {
	case err == nil || errors.Is(err, context.Canceled) || errors.As(err, new(*tls.CertificateVerificationError)):
		return err
	case !fromServer:
		return change.Transient(err)
	case server.Code == lockTimeout:
		return change.Busy(errors.Join(change.ErrLocked, err))
	case server.Code == noTable:
		return fmt.Errorf("%w: %w", change.ErrNoTable, err)
	case server.Code != noneLeft && slices.Contains([]string{"08", "40", "53", "57"}, server.Code[:min(2, len(server.Code))]), server.Code == inUse:
		return change.Busy(err)
	default:
		return err
	}
}

func quote(parts ...string) string { return pgx.Identifier(parts).Sanitize() }

func quoteTable(name change.TableName) string { return quote(name.Database, name.Table) }

func quoteText(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// pause waits a little, for a longer time each try.
func pause(ctx context.Context, try int) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(min(200*time.Microsecond<<min(try, 8), 50*time.Millisecond)):
		return nil
	}
}
