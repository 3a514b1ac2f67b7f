package testenv

import (
	"context"
	"database/sql"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
)

// The account for capturing changes. It has SELECT, REPLICATION SLAVE and
// REPLICATION CLIENT on *.* and nothing else. Root has no password.
const (
	CDCUser     = "cdc"
	CDCPassword = "cdc-secret"
)

// MySQLOptions are the ways in which a server may differ from a stock one.
type MySQLOptions struct {
	// GTID turns gtid_mode on.
	GTID bool
	// Args are further mysqld arguments, and override ours.
	Args []string
	// AnyVersion accepts any MySQL from 8.0 on that is on PATH, not only 8.4.
	AnyVersion bool
}

// MySQL is a running server with a server_uuid of its own. What it writes to
// its binlog is stock; it never syncs, so it survives Kill but not power loss.
type MySQL struct {
	server
	// Addr is its host:port.
	Addr string
}

// StartMySQL starts a server that lasts until the test ends.
func StartMySQL(t testing.TB, options MySQLOptions) *MySQL {
	t.Helper()
	SkipIfShort(t)
	m, err := LaunchMySQL(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(m.Close)
	return m
}

// LaunchMySQL starts a server, which the caller must Close.
func LaunchMySQL(options MySQLOptions) (*MySQL, error) {
	var scriptArgs []string
	if options.AnyVersion {
		scriptArgs = []string{"--any-version"}
	}
	mysqld, err := locate("get-mysql", scriptArgs...)
	if err != nil {
		return nil, err
	}
	return launchProgram(mysqld, options)
}

// launchProgram knows MariaDB by the directory that scripts/get-mysql puts it in.
func launchProgram(mysqld string, options MySQLOptions) (_ *MySQL, err error) {
	m := &MySQL{}
	m.ready = m.ping
	if m.dir, err = os.MkdirTemp("", "tailrace-mysql-"); err != nil {
		return nil, err
	}
	if filepath.Base(filepath.Dir(mysqld)) == "wrappers" {
		err = m.launchMariaDB(mysqld, options)
	} else if err = copyDataTemplate(mysqld, m.dataDir()); err == nil {
		err = m.launch(func() error { return m.configure(mysqld, options) })
	}
	if err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

func (m *MySQL) dataDir() string { return filepath.Join(m.dir, "data") }
func (m *MySQL) pidFile() string { return filepath.Join(m.dir, "mysqld.pid") }

func (m *MySQL) configure(mysqld string, options MySQLOptions) error {
	ports, err := freePorts(1)
	if err != nil {
		return err
	}
	m.Addr = net.JoinHostPort(loopback, ports[0])
	m.command = slices.Concat([]string{mysqld}, commonMySQLArgs(), []string{
		"--datadir=" + m.dataDir(),
		"--tmpdir=" + m.dir,
		"--pid-file=" + m.pidFile(),
		"--socket=mysqld.sock", // in the data directory; a full path could be too long
		"--bind-address=" + loopback,
		"--port=" + ports[0],
		"--loose-mysqlx=OFF",
		"--secure-file-priv=NULL",
		"--max-connections=500",
		"--innodb-flush-log-at-trx-commit=2",
		"--sync-binlog=0",
	})
	if options.GTID {
		m.command = append(m.command, "--gtid-mode=ON", "--enforce-gtid-consistency=ON")
	}
	m.command = append(m.command, options.Args...)
	return nil
}

// commonMySQLArgs are given both to initialise a data directory and to serve it.
func commonMySQLArgs() []string {
	args := []string{
		"--no-defaults",
		// MySQL's own defaults, which some packages change.
		"--character-set-server=utf8mb4",
		"--loose-innodb-redo-log-capacity=64M",
		"--innodb-flush-method=nosync",
		"--innodb-doublewrite=OFF",
		"--innodb-use-native-aio=OFF",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--user=root")
	}
	return args
}

func (m *MySQL) ping(ctx context.Context) error {
	// The file appears after the port is bound, so the port is this server's.
	if _, err := os.Stat(m.pidFile()); err != nil {
		return err
	}
	db, err := m.Open("")
	if err != nil {
		return err
	}
	defer db.Close()
	return db.PingContext(ctx)
}

// CDCURL returns the URL of a database for the least-privileged account.
func (m *MySQL) CDCURL(database string) string {
	return m.url(url.UserPassword(CDCUser, CDCPassword), database)
}

// RootURL returns the URL of a database for root.
func (m *MySQL) RootURL(database string) string {
	return m.url(url.User("root"), database)
}

func (m *MySQL) url(user *url.Userinfo, database string) string {
	return (&url.URL{Scheme: "mysql", User: user, Host: m.Addr, Path: "/" + database}).String()
}

// Open returns a pool of root connections to a database, or to none if the
// name is empty. One Exec may hold several statements.
func (m *MySQL) Open(database string) (*sql.DB, error) {
	config := mysql.NewConfig()
	config.User, config.Net, config.Addr, config.DBName = "root", "tcp", m.Addr, database
	config.MultiStatements = true
	config.Logger = &mysql.NopLogger{}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

// DB is Open for a test, and closes the pool when the test ends.
func (m *MySQL) DB(t testing.TB, database string) *sql.DB {
	t.Helper()
	db, err := m.Open(database)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}

// RunScript runs SQL as root through one session of the mysql client, which
// passes comments on and understands DELIMITER. It stops at the first error.
func (m *MySQL) RunScript(database, script string) error {
	cmd := m.Client("mysql", "--comments")
	if database != "" {
		cmd.Args = append(cmd.Args, "--database="+database)
	}
	var stderr strings.Builder
	cmd.Stdin, cmd.Stderr = strings.NewReader(script), &stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("mysql client: %w\n%s", err, stderr.String())
	}
	return nil
}

// Script is RunScript for a test, which it fails on an error.
func (m *MySQL) Script(t testing.TB, database, script string) {
	t.Helper()
	if err := m.RunScript(database, script); err != nil {
		t.Fatal(err)
	}
}

// Client returns a command for one of the server's client programs, as root.
func (m *MySQL) Client(program string, args ...string) *exec.Cmd {
	host, port, _ := net.SplitHostPort(m.Addr) // it was joined from the two
	if beside, err := exec.LookPath(filepath.Join(filepath.Dir(m.command[0]), program)); err == nil {
		program = beside
	}
	return exec.Command(program, append([]string{"--no-defaults", "--default-character-set=utf8mb4", "--max-allowed-packet=1G",
		"--protocol=TCP", "--host=" + host, "--port=" + port, "--user=root"}, args...)...)
}
