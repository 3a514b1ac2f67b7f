package mysql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source/mysql/wire"
)

// Audit implements change.Log.
func (s *Source) Audit(ctx context.Context) (risks []change.Risk, err error) {
	err = s.with(ctx, func(conn *wire.Conn) error {
		if err := s.readSpecialTables(conn); err != nil {
			return err
		}
		risks = s.special.Load().risks(s.selection.Selects)
		if problem := s.checkReplica(conn); errors.Is(problem, errSilentReplica) {
			risks = append(risks, change.Risk{Reason: problem.Error(), Lasting: true})
		} else if problem != nil {
			return problem
		}
		return nil
	})
	if filter := s.filter.Load(); filter != nil && filter.only+filter.ignored != "" && !s.config.TrustsLogFilters {
		risks = append(risks, change.Risk{Reason: "any table may be wrong: the source has binlog-do-db or binlog-ignore-db, so it doesn't log a TRUNCATE, " +
			"ALTER, RENAME or DROP that is run from a database which those leave out; restart it without them and run tailrace resync --all, " +
			"or, if such statements are always run from the table's own database, set source.trust-binlog-filters = true"})
	}
	return risks, err
}

// checkLogged refuses a table of a database that the server keeps out of its binlog.
func (s *Source) checkLogged(name change.TableName) error {
	filter := s.filter.Load()
	if filter == nil {
		return nil
	}
	lists := func(list string) bool {
		return slices.ContainsFunc(strings.Split(list, ","), func(database string) bool {
			return s.parts.Canonical(change.TableName{Database: database}).Database == name.Database
		})
	}
	if filter.only != "" && !lists(filter.only) || filter.only == "" && lists(filter.ignored) { // the server heeds only one of the two
		return fmt.Errorf("the source keeps database %s out of its binlog; restart it without that binlog-do-db or binlog-ignore-db setting, "+
			"or leave the database out of source.tables", name.Database)
	}
	return nil
}

var errSilentReplica = errors.New("the source is a replica that doesn't log what it replicates")

// checkReplica refuses a replica that doesn't log what it replicates, since its tables would change unseen.
func (s *Source) checkReplica(conn *wire.Conn) error {
	if s.server.variables["log_slave_updates"] == "ON" || s.server.variables["log_replica_updates"] == "ON" {
		return nil
	}
	statement, option := "SHOW REPLICA STATUS", "--log-replica-updates"
	if s.server.mariaDB {
		statement = "SHOW ALL SLAVES STATUS" // without ALL it leaves out named connections
	} else if s.server.version < 80022 {
		statement = "SHOW SLAVE STATUS"
	}
	if s.server.mariaDB || s.server.version < 80026 {
		option = "--log-slave-updates"
	}
	channels, err := conn.Query(statement)
	isReplica, otherwise := len(channels) > 0, ""
	if s.server.mariaDB && isDenied(err) {
		isReplica, err = showsSignsOfAReplica(conn)
		otherwise = "; if it is no longer a replica, let the job see that with: GRANT SLAVE MONITOR ON *.* TO " + account(conn)
	}
	switch {
	case isDenied(err):
		return grantError(conn, "see whether the server is a replica", "REPLICATION CLIENT ON *.*")
	case err == nil && isReplica:
		return fmt.Errorf("%w; restart it with %s, and if this job has run before, run tailrace resync --all%s", errSilentReplica, option, otherwise)
	default:
		return err
	}
}

// showsSignsOfAReplica needs no grant. It finds a MariaDB that replicates now, or has applied transactions past its own binlog's.
func showsSignsOfAReplica(conn *wire.Conn) (bool, error) {
	running, err := conn.Query("SHOW GLOBAL STATUS WHERE Variable_name IN ('Slave_running', 'Slaves_running') AND Value NOT IN ('OFF', '0')")
	if err != nil || len(running) > 0 {
		return true, err
	}
	positions, err := conn.QueryRow("SELECT @@gtid_slave_pos, @@gtid_binlog_pos")
	if err != nil {
		return false, err
	}
	logged := sequencesByDomain(positions[1])
	for domain, applied := range sequencesByDomain(positions[0]) {
		if applied > logged[domain] {
			return true, nil
		}
	}
	return false, nil
}

// sequencesByDomain reads a list of MariaDB's GTIDs, each of which is domain-server-sequence.
func sequencesByDomain(list string) map[string]uint64 {
	sequences := map[string]uint64{}
	for gtid := range strings.SplitSeq(list, ",") {
		if parts := strings.Split(gtid, "-"); len(parts) == 3 {
			sequences[parts[0]], _ = strconv.ParseUint(parts[2], 10, 64) // the server printed it
		}
	}
	return sequences
}
