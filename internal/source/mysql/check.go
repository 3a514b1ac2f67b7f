package mysql

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source/mysql/wire"
)

// Check implements change.Log.
func (s *Source) Check(ctx context.Context, tables []change.TableName) (findings []change.Finding, err error) {
	refuse := func(problem error) {
		if change.IsTransient(problem) {
			err = problem
		} else if problem != nil {
			findings = append(findings, change.Problem(problem))
		}
	}
	for _, problem := range s.server.settingProblems() {
		refuse(problem)
	}
	failure := s.with(ctx, func(conn *wire.Conn) error {
		if s.server.variables["log_bin"] == "ON" {
			refuse(s.checkLogFilters(conn, tables))
		}
		refuse(s.checkBinlogGrant(conn))
		refuse(s.checkReplica(conn))
		refuse(s.checkFence(conn))
		retention, problem := s.server.retentionFindings(conn)
		refuse(problem)
		findings = append(findings, retention...)
		if err := s.readSpecialTables(conn); err != nil {
			return err
		}
		findings = append(findings, s.special.Load().findings(tables)...)
		return nil
	})
	if s.server.variables["sync_binlog"] != "1" && s.server.service != amazonAurora {
		findings = append(findings, change.Finding{Advice: true, Text: "the source doesn't sync its binlog, so after a power failure it may " +
			"lack changes that the copy has, or the other way round; " + s.server.settingCure("sync_binlog", "1").Error()})
	}
	return findings, errors.Join(err, failure)
}

func (s *server) settingProblems() (problems []error) {
	want := func(name, value string, cure error, then string) {
		if actual, exists := s.variables[name]; exists && actual != value {
			problems = append(problems, fmt.Errorf("the source has %s = %s, and it must be %s; %w%s", name, actual, value, cure, then))
		}
	}
	if strings.Contains(s.variables["version"]+s.variables["version_comment"], "OceanBase") {
		return []error{errors.New("the source is OceanBase, whose binlog positions don't order its snapshots; no table can be backfilled " +
			"from it exactly, under 'startup.mode = initial' or 'scan.binlog.newly-added-table.snapshot.enabled'; use MySQL 5.7 or later")}
	}
	if !s.mariaDB && s.version < 50709 {
		return []error{fmt.Errorf("the source is MySQL %s; upgrade it to 5.7 or later", s.variables["version"])}
	}
	want("log_bin", "ON", errors.New(logBinCures[s.service]), "")
	want("binlog_format", "ROW", s.settingCure("binlog_format", "'ROW'"), ", then reconnect its clients")
	want("binlog_row_image", "FULL", s.settingCure("binlog_row_image", "'FULL'"), ", then reconnect its clients")
	return problems
}

func (s *Source) checkLogFilters(conn *wire.Conn, tables []change.TableName) error {
	status, err := s.server.logStatus(conn)
	if err != nil {
		return err
	}
	s.filter.Store(&status)
	for _, table := range tables {
		if err := s.checkLogged(table); err != nil {
			return err
		}
	}
	return nil
}

// checkBinlogGrant tries a statement that needs the same privilege as reading the binlog. MariaDB has none such.
func (s *Source) checkBinlogGrant(conn *wire.Conn) error {
	statement := "SHOW REPLICAS"
	if s.server.mariaDB {
		return nil
	} else if s.server.version < 80022 {
		statement = "SHOW SLAVE HOSTS"
	}
	err := conn.Exec(statement)
	if wire.HasCode(err, mysql.ER_SPECIFIC_ACCESS_DENIED_ERROR) {
		return grantError(conn, "read the binlog", "REPLICATION SLAVE ON *.*")
	}
	return err
}
