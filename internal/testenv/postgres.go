package testenv

import (
	"context"
	"database/sql"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib" // registers the driver
)

// nobody is the user and group that run PostgreSQL in root's place, as it refuses root.
const nobody = 65534

// Postgres is a running server that lets every user in without a password. Its superuser and its database are "postgres".
type Postgres struct {
	server
	// Addr is its host:port.
	Addr string
	// programs is the directory of its binaries, and args its further settings.
	programs string
	args     []string
}

// PostgresOptions shape a server. The zero value is enough for a sink.
type PostgresOptions struct {
	// Version is a major one, or empty for any.
	Version string
	// Logical makes it a source.
	Logical bool
	Args    []string
}

// StartPostgres starts a server that lasts until the test ends.
func StartPostgres(t testing.TB) *Postgres {
	t.Helper()
	SkipIfShort(t)
	return StartPostgresWith(t, PostgresOptions{})
}

// StartPostgresWith is StartPostgres with options.
func StartPostgresWith(t testing.TB, options PostgresOptions) *Postgres {
	t.Helper()
	SkipIfShort(t)
	p, err := LaunchPostgresWith(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	return p
}

// LaunchPostgres starts a server, which the caller must Close.
func LaunchPostgres() (*Postgres, error) { return LaunchPostgresWith(PostgresOptions{}) }

// LaunchPostgresWith is LaunchPostgres with options.
func LaunchPostgresWith(options PostgresOptions) (*Postgres, error) {
	postgres, err := locate("get-postgres", options.Version)
	if err == nil {
		postgres, err = filepath.EvalSymlinks(postgres)
	}
	if err != nil {
		return nil, err
	}
	if options.Logical {
		options.Args = append([]string{"--wal_level=logical", "--max_replication_slots=200", "--max_wal_senders=100", "--max_connections=400",
			"--max_prepared_transactions=20"}, options.Args...)
	}
	p := &Postgres{programs: filepath.Dir(postgres), args: options.Args}
	return p, p.begin("initdb", "--pgdata=data", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")
}

// LaunchStandby starts a copy of the server that follows it, through a physical slot called standby. Only its args are given.
func (p *Postgres) LaunchStandby(args ...string) (*Postgres, error) {
	standby := &Postgres{programs: p.programs, args: slices.Concat(p.args, args)}
	return standby, standby.begin("pg_basebackup", "--pgdata=data", "--dbname="+p.URL("postgres", "postgres"), "--write-recovery-conf",
		"--create-slot", "--slot=standby", "--checkpoint=fast", "--no-sync")
}

// begin starts the server on the data that a program makes.
func (p *Postgres) begin(program string, args ...string) (err error) {
	p.ready = p.ping
	if p.dir, err = os.MkdirTemp("", "tailrace-postgres-"); err != nil {
		return err
	}
	if err = p.initialize(program, args); err == nil {
		err = p.launch(p.configure)
	}
	if err != nil {
		p.Close()
	}
	return err
}

// Program returns the path of one that comes with the server, such as psql.
func (p *Postgres) Program(name string) string { return filepath.Join(p.programs, name) }

func (p *Postgres) initialize(program string, args []string) error {
	if os.Geteuid() == 0 {
		p.user = &syscall.Credential{Uid: nobody, Gid: nobody}
		if err := os.Chown(p.dir, nobody, nobody); err != nil {
			return err
		}
	}
	cmd := exec.Command(p.Program(program), args...)
	cmd.Dir, cmd.SysProcAttr = p.dir, &syscall.SysProcAttr{Credential: p.user}
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w; under root, every user must be able to reach it and the temporary directory\n%s", program, err, output)
	}
	return nil
}

func (p *Postgres) configure() error {
	ports, err := freePorts(1)
	if err != nil {
		return err
	}
	p.Addr = net.JoinHostPort(loopback, ports[0])
	p.command = []string{p.Program("postgres"), "-D", "data", "-h", loopback, "-p", ports[0], "--unix_socket_directories=", "--cluster_name=" + filepath.Base(p.dir),
		"--fsync=off", "--shared_buffers=32MB", "--dynamic_shared_memory_type=mmap"}
	p.command = append(p.command, p.args...)
	return nil
}

func (p *Postgres) ping(ctx context.Context) error {
	db, err := p.Open()
	if err != nil {
		return err
	}
	defer db.Close()
	return db.QueryRowContext(ctx, "SELECT 1 WHERE current_setting('cluster_name') = $1", filepath.Base(p.dir)).Scan(new(int))
}

// Open connects as the superuser.
func (p *Postgres) Open() (*sql.DB, error) { return p.OpenAs("postgres", "postgres") }

// OpenAs connects to any database.
func (p *Postgres) OpenAs(user, database string) (*sql.DB, error) {
	return sql.Open("pgx", p.URL(user, database)+"&default_query_exec_mode=exec")
}

// URL is what --from and --to take.
func (p *Postgres) URL(user, database string) string {
	return "postgres://" + user + "@" + p.Addr + "/" + database + "?sslmode=disable"
}

// RunScript runs SQL through one session of psql, in which each statement commits by itself.
func (p *Postgres) RunScript(user, database, script string) error {
	cmd := exec.Command(p.Program("psql"), "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", "--dbname="+p.URL(user, database)+"&client_encoding=UTF8")
	cmd.Stdin = strings.NewReader(script)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("psql: %w\n%s", err, output[max(0, len(output)-logTailBytes):])
	}
	return nil
}

// Backup copies the server's files as a crash leaves them, and returns what puts those back. Both restart it.
func (p *Postgres) Backup() (restore func() error, _ error) {
	copyData := func(from, to string) error {
		p.stop()
		if err := os.RemoveAll(filepath.Join(p.dir, to)); err != nil {
			return err
		}
		if output, err := exec.Command("cp", "-a", filepath.Join(p.dir, from), filepath.Join(p.dir, to)).CombinedOutput(); err != nil {
			return fmt.Errorf("cp: %w\n%s", err, output)
		}
		return p.start()
	}
	return func() error { return copyData("backup", "data") }, copyData("data", "backup")
}

// DB is Open for a test, which closes it at its end.
func (p *Postgres) DB(t testing.TB) *sql.DB {
	t.Helper()
	db, err := p.Open()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}

// stop is a crash as far as the data goes. A kill would leave shared memory and sessions behind.
func (p *Postgres) stop() {
	if p.process != nil {
		p.process.Signal(syscall.SIGQUIT)
		p.process.Wait()
	}
}

// Kill crashes the server. Its data stays for Restart.
func (p *Postgres) Kill() { p.stop() }

// Restart crashes the server, and starts it on the same data and port.
func (p *Postgres) Restart() error {
	p.stop()
	return p.start()
}

// Close stops the server at once and deletes its data.
func (p *Postgres) Close() {
	p.stop()
	p.server.Close()
}

// Secure restarts the server so that every user but the superuser needs TLS and a password.
func (p *Postgres) Secure(certificate, key []byte) error {
	rules := "host all postgres 127.0.0.1/32 trust\nhostssl all all 127.0.0.1/32 scram-sha-256\n"
	for name, content := range map[string][]byte{"server.crt": certificate, "server.key": key, "pg_hba.conf": []byte(rules)} {
		path := filepath.Join(p.dir, "data", name)
		err := os.WriteFile(path, content, 0o600)
		if err == nil && p.user != nil {
			err = os.Chown(path, nobody, nobody)
		}
		if err != nil {
			return err
		}
	}
	p.command = append(p.command, "--ssl=on")
	return p.Restart()
}
