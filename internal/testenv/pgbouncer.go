package testenv

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

// StartPgBouncer puts a pooler in front of a server until the test ends, and returns its host:port.
// The mode is session, transaction or statement.
func StartPgBouncer(t testing.TB, behind *Postgres, mode string) (addr string) {
	t.Helper()
	pgbouncer, err := locate("get-pgbouncer")
	s := &server{}
	if err == nil {
		s.dir, err = os.MkdirTemp("", "tailrace-pgbouncer-")
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	if os.Geteuid() == 0 {
		s.user = &syscall.Credential{Uid: nobody, Gid: nobody}
		err = os.Chown(s.dir, nobody, nobody)
	}
	s.ready = func(ctx context.Context) error {
		db, err := (&Postgres{Addr: addr}).Open()
		if err != nil {
			return err
		}
		defer db.Close()
		return db.QueryRowContext(ctx, "SELECT 1 WHERE current_setting('cluster_name') = $1", filepath.Base(behind.dir)).Scan(new(int))
	}
	configure := func() error {
		ports, err := freePorts(1)
		if err != nil {
			return err
		}
		_, backend, _ := net.SplitHostPort(behind.Addr)
		addr, s.command = net.JoinHostPort(loopback, ports[0]), []string{pgbouncer, "pgbouncer.ini"}
		return os.WriteFile(filepath.Join(s.dir, "pgbouncer.ini"), fmt.Appendf(nil, "[databases]\npostgres = host=%s port=%s user=postgres\n"+
			"[pgbouncer]\nlisten_addr = %[1]s\nlisten_port = %[3]s\nunix_socket_dir =\nauth_type = any\npool_mode = %[4]s\nserver_round_robin = 1\n",
			loopback, backend, ports[0], mode), 0o644)
	}
	if err == nil {
		err = s.launch(configure)
	}
	if err != nil {
		t.Fatal(err)
	}
	return addr
}
