package testenv

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// serveForever makes "clickhouse local" a server: it listens for as long as
// its own query runs.
const serveForever = `SYSTEM START LISTEN TCP; SYSTEM START LISTEN HTTP;
SELECT sleep(1) FROM system.numbers SETTINGS max_block_size = 1 FORMAT Null`

// ClickHouse is a running server whose user "default" has no password.
//
// Work in a database made by CREATE DATABASE: "default" is not Atomic here, so
// EXCHANGE TABLES fails in it. A wrong password over the native protocol aborts
// the server.
type ClickHouse struct {
	server
	// Addr is the host:port of the native protocol.
	Addr string
	// HTTPAddr is the host:port of the HTTP interface.
	HTTPAddr string

	// DirectAddr is Addr without the relay, for clients that are never killed.
	DirectAddr string

	relay net.Listener
}

// StartClickHouse starts a server that lasts until the test ends.
func StartClickHouse(t testing.TB) *ClickHouse {
	t.Helper()
	SkipIfShort(t)
	c, err := LaunchClickHouse()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

// LaunchClickHouse starts a server, which the caller must Close.
func LaunchClickHouse() (*ClickHouse, error) {
	clickhouse, err := locate("get-clickhouse")
	if err != nil {
		return nil, err
	}
	c := &ClickHouse{}
	c.ready = c.ping
	if c.dir, err = os.MkdirTemp("", "tailrace-clickhouse-"); err != nil {
		return nil, err
	}
	if err = c.launch(func() error { return c.configure(clickhouse) }); err == nil {
		c.relay, err = net.Listen("tcp", loopback+":0")
	}
	if err != nil {
		c.server.Close()
		return nil, err
	}
	c.Addr = c.relay.Addr().String()
	go shield(c.relay, c.DirectAddr)
	return c, nil
}

// StartOldClickHouse starts an earlier release, such as "24.8", that lasts until
// the test ends. It has HTTPAddr alone, and runs one statement at a time.
func StartOldClickHouse(t testing.TB, release string) *ClickHouse {
	t.Helper()
	program, err := locate("get-old-clickhouse", release)
	if err != nil {
		t.Fatal(err)
	}
	c := &ClickHouse{}
	c.ready, c.dir = c.ping, t.TempDir()
	t.Cleanup(c.Kill)
	err = c.launch(func() error {
		ports, err := freePorts(1)
		if err == nil {
			c.HTTPAddr, c.command = net.JoinHostPort(loopback, ports[0]), []string{program, filepath.Join(c.dir, "data"), ports[0]}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// Close kills the server and deletes its data.
func (c *ClickHouse) Close() {
	_ = c.relay.Close()
	c.server.Close()
}

func (c *ClickHouse) configure(clickhouse string) error {
	ports, err := freePorts(2)
	if err != nil {
		return err
	}
	c.DirectAddr, c.HTTPAddr = net.JoinHostPort(loopback, ports[0]), net.JoinHostPort(loopback, ports[1])
	c.command = []string{
		clickhouse, "local", "--path", filepath.Join(c.dir, "data"),
		"--listen_host", loopback, "--tcp_port", ports[0], "--http_port", ports[1],
		"--query", serveForever,
	}
	return nil
}

// ping covers both protocols, since HTTP starts listening last.
func (c *ClickHouse) ping(ctx context.Context) error {
	_, err := c.Do(ctx, "SELECT 1")
	return err
}

// URL returns the native-protocol URL of a database.
func (c *ClickHouse) URL(database string) string {
	return (&url.URL{Scheme: "clickhouse", User: url.User("default"), Host: c.Addr, Path: "/" + database}).String()
}

// Do runs one statement over HTTP. It returns the output, tab-separated unless
// the statement names a format, without its last newline.
func (c *ClickHouse) Do(ctx context.Context, statement string) (string, error) {
	endpoint := "http://" + c.HTTPAddr + "/?wait_end_of_query=1"
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint, strings.NewReader(statement))
	if err != nil {
		return "", err
	}
	request.Close = true // a kept connection would go stale at Restart
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return "", err
	}
	output := strings.TrimSuffix(string(body), "\n")
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("ClickHouse refused %.200q: %s", statement, output)
	}
	return output, nil
}

// Query is Do for a test, which it fails on an error.
func (c *ClickHouse) Query(t testing.TB, statement string) string {
	t.Helper()
	output, err := c.Do(context.Background(), statement) // t.Context has ended when cleanups run
	if err != nil {
		t.Fatal(err)
	}
	return output
}
