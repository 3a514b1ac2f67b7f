package testenv

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// LaunchRelease is LaunchMySQL for a release that scripts/get-mysql knows, such
// as "mysql-9.6" or "mariadb-10.11". MariaDB has no gtid_mode, and ignores options.GTID.
func LaunchRelease(release string, options MySQLOptions) (*MySQL, error) {
	mysqld, err := locate("get-mysql", release)
	if err != nil {
		return nil, err
	}
	if release == "mysql-5.7" { // it has no binlog by default, and its package doesn't find its plugins
		options.Args = slices.Concat([]string{"--log-bin=binlog", "--server-id=1", "--max-allowed-packet=64M",
			"--plugin-dir=" + filepath.Join(filepath.Dir(mysqld), "..", "lib", "plugin")}, options.Args)
	}
	return launchProgram(mysqld, options)
}

func (m *MySQL) launchMariaDB(mysqld string, options MySQLOptions) error {
	wrappers := filepath.Dir(mysqld)
	common := []string{"--no-defaults", "--basedir=" + filepath.Join(wrappers, "..", "usr"), "--datadir=" + m.dataDir(),
		"--tmpdir=" + m.dir, "--innodb-use-native-aio=OFF", "--innodb-flush-log-at-trx-commit=2"}
	if os.Geteuid() == 0 {
		common = append(common, "--user=root")
	}
	if err := m.bootstrapMariaDB(mysqld, common); err != nil {
		return fmt.Errorf("initialise MariaDB: %w", err)
	}
	if err := m.launch(func() error {
		ports, err := freePorts(1)
		if err != nil {
			return err
		}
		m.Addr = net.JoinHostPort(loopback, ports[0])
		m.command = slices.Concat([]string{mysqld}, common, []string{
			"--pid-file=" + m.pidFile(), "--socket=mysqld.sock", "--bind-address=" + loopback, "--port=" + ports[0],
			"--max-connections=500", "--log-bin=binlog", "--binlog-format=ROW", "--server-id=1", "--max-allowed-packet=64M",
			"--plugin-load-add=ha_blackhole",
			"--character-set-server=utf8mb4", "--collation-server=utf8mb4_general_ci", // as Debian configures it
		}, options.Args)
		return nil
	}); err != nil {
		return err
	}
	return m.RunScript("", accountsSQL)
}

// bootstrapMariaDB makes the system tables. MariaDB's own script can't run a server that has its own C library.
func (m *MySQL) bootstrapMariaDB(mysqld string, args []string) error {
	script := []byte("CREATE DATABASE mysql;\nUSE mysql;\nSET @auth_root_socket = NULL;\n")
	for _, part := range []string{"system_tables", "performance_tables", "system_tables_data"} {
		files, _ := filepath.Glob(filepath.Join(filepath.Dir(mysqld), "..", "usr", "share", "m*", "m*_"+part+".sql"))
		if len(files) == 0 {
			return fmt.Errorf("its package has no script for the %s", part)
		}
		text, err := os.ReadFile(files[0])
		if err != nil {
			return err
		}
		script = append(script, text...)
	}
	if err := os.Mkdir(m.dataDir(), 0o700); err != nil {
		return err
	}
	cmd := exec.Command(mysqld, slices.Concat(args, []string{"--bootstrap"})...)
	cmd.Stdin = bytes.NewReader(script)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	return nil
}
