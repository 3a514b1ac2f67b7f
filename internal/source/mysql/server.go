package mysql

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source/mysql/wire"
)

// A server holds what doesn't change while a job is connected.
type server struct {
	id      string
	version int // 80402
	mariaDB bool
	service service
	// foldsNames is lower_case_table_names.
	foldsNames bool
	variables  map[string]string

	collations map[int]collation
	charBytes  map[string]int
}

type collation struct{ name, charset string }

func (s *server) usesGTIDs() bool { return s.variables["gtid_mode"] == "ON" }

func serverID(conn *wire.Conn, mariaDB bool) (string, error) {
	query := "SELECT @@server_uuid"
	if mariaDB {
		query = "SELECT CONCAT('mariadb-', @@server_id)"
	}
	row, err := conn.QueryRow(query)
	if err != nil {
		return "", err
	}
	return row[0], nil
}

func inspectServer(conn *wire.Conn, addr string) (s server, err error) {
	rows, err := conn.Query("SHOW GLOBAL VARIABLES WHERE Variable_name IN ('version', 'version_comment', 'server_id', 'log_bin', " +
		"'binlog_format', 'binlog_row_image', 'gtid_mode', 'lower_case_table_names', 'log_slave_updates', 'log_replica_updates', " +
		"'binlog_expire_logs_seconds', 'expire_logs_days', 'sync_binlog', 'binlog_order_commits', 'basedir', 'aurora_version', " +
		"'innodb_native_foreign_keys', 'show_gipk_in_create_table_and_information_schema')")
	if err != nil {
		return s, err
	}
	s.variables = map[string]string{}
	for _, row := range rows {
		s.variables[row[0]] = row[1]
	}
	version := s.variables["version"]
	var major, minor, patch int
	if _, err := fmt.Sscanf(version, "%d.%d.%d", &major, &minor, &patch); err != nil {
		return s, fmt.Errorf("the source reports the version %q, which is not MySQL's; point source.url at MySQL 5.7 or later", version)
	}
	s.version, s.mariaDB = major*10000+minor*100+patch, strings.Contains(version, "MariaDB")
	s.foldsNames, s.service = s.variables["lower_case_table_names"] != "0", serviceOf(s.variables, addr)
	if s.id, err = serverID(conn, s.mariaDB); err != nil {
		return s, err
	}
	return s, s.readCollations(conn)
}

func (s *server) readCollations(conn *wire.Conn) error {
	name, list := "COLLATION_NAME", "COLLATIONS"
	if s.mariaDB && s.version >= 101001 { // one of its collations serves several character sets
		name, list = "FULL_COLLATION_NAME", "COLLATION_CHARACTER_SET_APPLICABILITY"
	}
	rows, err := conn.Query("SELECT c.ID, c." + name + ", s.CHARACTER_SET_NAME, s.MAXLEN " +
		"FROM information_schema." + list + " c JOIN information_schema.CHARACTER_SETS s USING (CHARACTER_SET_NAME)")
	s.collations, s.charBytes = map[int]collation{}, map[string]int{}
	for _, row := range rows {
		id, badID := strconv.Atoi(row[0])
		charBytes, badSize := strconv.Atoi(row[3])
		if err := errors.Join(badID, badSize); err != nil {
			return fmt.Errorf("read the source's collations: %w", err)
		}
		c := collation{name: row[1], charset: row[2]}
		if c.charset == "utf8" { // its name before 8.0.30
			c = collation{name: strings.Replace(c.name, "utf8_", "utf8mb3_", 1), charset: "utf8mb3"}
		}
		s.collations[id], s.charBytes[c.charset] = c, charBytes
	}
	return err
}

// A logStatus is the end of the binlog, and the databases that the server keeps out of it.
type logStatus struct {
	file          string
	offset        uint64
	only, ignored string
}

func (s *server) logStatus(conn *wire.Conn) (logStatus, error) {
	statement := "SHOW BINARY LOG STATUS"
	if s.mariaDB || s.version < 80200 {
		statement = "SHOW MASTER STATUS"
	}
	row, err := conn.QueryRow(statement)
	if wire.HasCode(err, mysql.ER_SPECIFIC_ACCESS_DENIED_ERROR) {
		return logStatus{}, grantError(conn, "read the binlog's position", "REPLICATION CLIENT ON *.*")
	} else if err != nil {
		return logStatus{}, err
	}
	offset, err := strconv.ParseUint(row[1], 10, 64)
	return logStatus{file: row[0], offset: offset, only: row[2], ignored: row[3]}, err
}

// grantError words a missing privilege with the statement that grants it.
func grantError(conn *wire.Conn, action, grant string) error {
	return change.Fixed("the source's user may not "+action+"; ", "GRANT "+grant+" TO "+account(conn))
}

func account(conn *wire.Conn) string {
	row, err := conn.QueryRow("SELECT CURRENT_USER()")
	if err != nil || !strings.Contains(row[0], "@") {
		return "the job's user"
	}
	at := strings.LastIndexByte(row[0], '@')
	quote := strings.NewReplacer("'", "''", `\`, `\\`).Replace
	return "'" + quote(row[0][:at]) + "'@'" + quote(row[0][at+1:]) + "'"
}
