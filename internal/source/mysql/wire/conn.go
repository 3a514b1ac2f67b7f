// Package wire is a connection to MySQL that hands over packets without copying them.
//
// The client library shakes hands and runs small queries. Bulk data, which is
// snapshot rows and the binlog, is framed here, so that no packet has to be
// held whole and none costs an allocation.
package wire

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysqlerror"
)

// Config says how to reach a server.
type Config struct {
	Addr, User, Password string
	TLS                  *tls.Config
	// Timeout bounds the dial and each wait of the handshake.
	Timeout time.Duration
}

// A Conn is one session. Close may be called from any goroutine, and ends a call in progress.
type Conn struct {
	client *client.Conn
	socket *patientConn
	in     *bufio.Reader
	packet packetState
}

// A patientConn fails a read or write that makes no progress, since a dead peer may never say so.
type patientConn struct {
	net.Conn
	readTimeout time.Duration
}

func (c *patientConn) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(c.readTimeout)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

func (c *patientConn) Write(p []byte) (int, error) {
	if err := c.SetWriteDeadline(time.Now().Add(c.readTimeout)); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}

// Dial opens a session.
func Dial(ctx context.Context, config Config) (*Conn, error) {
	socket, err := (&net.Dialer{Timeout: config.Timeout}).DialContext(ctx, "tcp", config.Addr)
	if err != nil {
		return nil, change.Transient(err)
	}
	c := &Conn{socket: &patientConn{Conn: socket, readTimeout: config.Timeout}}
	defer c.CloseWhenDone(ctx)()
	dialer := func(context.Context, string, string) (net.Conn, error) { return c.socket, nil }
	c.client, err = client.ConnectWithDialer(ctx, "tcp", config.Addr, config.User, config.Password, "", dialer,
		func(session *client.Conn) error {
			session.UnsetCapability(mysql.CLIENT_QUERY_ATTRIBUTES)
			session.UnsetCapability(mysql.CLIENT_DEPRECATE_EOF)
			session.SetAttributes(map[string]string{"program_name": "tailrace"})
			if config.TLS != nil {
				session.SetTLSConfig(config.TLS)
			}
			return session.SetCollation("utf8mb4_general_ci")
		})
	if err != nil {
		c.Close()
		return nil, classify(err)
	}
	return c, nil
}

// SetReadTimeout sets how long the server may stay silent.
func (c *Conn) SetReadTimeout(d time.Duration) { c.socket.readTimeout = d }

// Close ends the session.
func (c *Conn) Close() { _ = c.socket.Close() }

// Quit ends an idle session with a goodbye, so that the server doesn't count it as aborted.
func (c *Conn) Quit() {
	c.SetReadTimeout(time.Second)
	_ = c.Send(mysql.COM_QUIT, nil)
	c.Close()
}

// CloseWhenDone closes the session if ctx ends before stop is called. stop
// reports whether the session is still open.
func (c *Conn) CloseWhenDone(ctx context.Context) (stop func() bool) {
	return context.AfterFunc(ctx, c.Close)
}

// Exec runs a statement and drops its result.
func (c *Conn) Exec(statement string) error {
	_, err := c.Query(statement)
	return err
}

// Query returns a small result as text. NULL reads as the empty string.
func (c *Conn) Query(query string) ([][]string, error) {
	result, err := c.client.Execute(query)
	if err != nil {
		return nil, classify(err)
	}
	defer result.Close()
	if result.Resultset == nil {
		return nil, nil
	}
	rows := make([][]string, len(result.Values))
	for i := range rows {
		rows[i] = make([]string, len(result.Fields))
		for j := range rows[i] {
			value, err := result.GetString(i, j)
			if err != nil {
				return nil, err
			}
			rows[i][j] = strings.Clone(value)
		}
	}
	return rows, nil
}

// QueryRow is Query for a statement that must give one row.
func (c *Conn) QueryRow(query string) ([]string, error) {
	rows, err := c.Query(query)
	if err != nil {
		return nil, err
	}
	if len(rows) != 1 {
		return nil, fmt.Errorf("%s gave %d rows where one was expected", query, len(rows))
	}
	return rows[0], nil
}

// Send starts a command, whose answer the caller reads as packets.
func (c *Conn) Send(command byte, arguments []byte) error {
	c.client.ResetSequence()
	const headerRoom = 4
	packet := append(append(make([]byte, headerRoom, headerRoom+1+len(arguments)), command), arguments...)
	return classify(c.client.WritePacket(packet))
}

// HasCode reports whether err is a server error with one of the codes.
func HasCode(err error, codes ...uint16) bool {
	var server *mysql.MyError
	return errors.As(err, &server) && slices.Contains(codes, server.Code)
}

func classify(err error) error {
	var server *mysql.MyError
	switch {
	case err == nil:
		return nil
	case !errors.As(err, &server):
		return change.Transient(err)
	case server.Code == mysqlerror.LockWaitTimeout:
		return change.Busy(fmt.Errorf("%w: %w", change.ErrLocked, server))
	case mysqlerror.Passes(server.Code):
		return change.Busy(server)
	default:
		return server
	}
}

// QuoteName quotes an identifier.
func QuoteName(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// QuoteTable quotes a table's name with its database.
func QuoteTable(name change.TableName) string {
	return QuoteName(name.Database) + "." + QuoteName(name.Table)
}

// QuoteText spells a string so that no sql_mode can misread it.
func QuoteText(text string) string { return fmt.Sprintf("_utf8mb4 x'%x'", text) }
