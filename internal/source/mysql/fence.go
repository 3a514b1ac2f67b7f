package mysql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source/mysql/binlog"
	"github.com/tailrace-cdc/tailrace/internal/source/mysql/wire"
)

// Head implements change.Log. The server logs a transaction before any read
// can see it, so the binlog's end is such a position. gtid_executed is not: it
// can run behind reads.
func (s *Source) Head(ctx context.Context) (head change.Position, err error) {
	err = s.with(ctx, func(conn *wire.Conn) error {
		head, err = s.head(conn)
		return err
	})
	return head, err
}

func (s *Source) head(conn *wire.Conn) (*binlog.Position, error) {
	status, err := s.server.logStatus(conn)
	return &binlog.Position{File: status.file, Offset: status.offset}, err
}

// Fence implements change.Log. A transaction can sit in the binlog unseen
// for long, as in a semi-sync wait. A chunk read meanwhile would overwrite its
// change with the old row.
func (s *Source) Fence(ctx context.Context, low change.Position) error {
	if visible, gtids := s.fenced.Load(), low.(*binlog.Position).GTIDs; visible != nil && gtids != nil && (*visible).Contain(gtids) {
		return nil
	}
	return s.with(ctx, func(conn *wire.Conn) error { return s.fence(ctx, conn, low.(*binlog.Position)) })
}

func (s *Source) fence(ctx context.Context, conn *wire.Conn, low *binlog.Position) error {
	passed := commitsEnded(conn)
	switch {
	case low.GTIDs != nil:
		passed = func() (bool, error) {
			executed, err := executedGTIDs(conn)
			if err == nil {
				s.fenced.Store(&executed)
			}
			return err == nil && executed.Contain(low.GTIDs), err
		}
	case s.server.mariaDB:
		passed = func() (bool, error) { return snapshotCovers(conn, low) }
	case s.server.version < 80000:
		passed = (&ongoingCount{server: &s.server, conn: conn, at: *low}).passed
	}
	defer s.config.Wait.Await(change.Wait{For: "logged transactions to become visible at the source, as while it waits for a semi-sync replica"}, nil)()

	for pause := 200 * time.Microsecond; ; pause = min(2*pause, 50*time.Millisecond) {
		if done, err := passed(); done || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}

// checkFence refuses a server on which no fence would work.
func (s *Source) checkFence(conn *wire.Conn) (err error) {
	switch mode := s.server.variables["gtid_mode"]; {
	case s.server.usesGTIDs() || s.server.mariaDB:
	case s.server.version >= 80000:
		_, err = commitLocks(conn)
	case mode != "OFF": // only some of its transactions are anonymous
		err = fmt.Errorf("the source has gtid_mode = %s, in which no snapshot of MySQL 5.7 can be exact; "+
			"go on step by step to SET GLOBAL gtid_mode = ON, or back to OFF, neither of which takes a restart", mode)
	}
	return err
}

// An ongoingCount is the fence of MySQL 5.7 without GTIDs. That server counts each transaction from before it is logged until
// it is visible, and commits them in the log's order. So once it counts no more than were logged after a position, all up to there are visible.
type ongoingCount struct {
	server *server
	conn   *wire.Conn
	// logged counts the transactions from the position up to at.
	at     binlog.Position
	logged int
}

func (c *ongoingCount) passed() (bool, error) {
	row, err := c.conn.QueryRow("SHOW GLOBAL STATUS LIKE 'Ongoing_anonymous_transaction_count'")
	if err != nil {
		return false, err
	}
	ongoing, err := strconv.Atoi(row[1])
	if err != nil || ongoing <= c.logged {
		return err == nil, err
	} else if c.server.variables["binlog_order_commits"] == "OFF" {
		return false, nil
	}
	return false, c.countOn()
}

// countOn counts a few more. It passes over the rest of a file that has been closed, as counting too few is safe.
func (c *ongoingCount) countOn() error {
	const kind, end, firstOffset = 2, 4, 4
	head, err := c.server.logStatus(c.conn)
	if err != nil {
		return err
	} else if head.file != c.at.File {
		c.at = binlog.Position{File: head.file, Offset: firstOffset}
	}
	events, err := c.conn.Query(fmt.Sprintf("SHOW BINLOG EVENTS IN '%s' FROM %d LIMIT 256", strings.NewReplacer(`\`, `\\`, "'", "''").Replace(c.at.File), c.at.Offset))
	for i := 0; i < len(events) && err == nil; i++ {
		if c.at.Offset, err = strconv.ParseUint(events[i][end], 10, 64); events[i][kind] == "Anonymous_Gtid" {
			c.logged++
		}
	}
	return err
}

func executedGTIDs(conn *wire.Conn) (mysql.GTIDSet, error) {
	row, err := conn.QueryRow("SELECT @@global.gtid_executed")
	if err != nil {
		return nil, err
	}
	return mysql.ParseMysqlGTIDSet(row[0])
}

// commitsEnded returns a test for whether the commits that were in flight at its first call have ended.
func commitsEnded(conn *wire.Conn) func() (bool, error) {
	var awaited []string
	return func() (bool, error) {
		current, err := commitLocks(conn)
		if awaited == nil {
			awaited = current
		} else {
			awaited = slices.DeleteFunc(awaited, func(lock string) bool { return !slices.Contains(current, lock) })
		}
		return err == nil && len(awaited) == 0, err
	}
}

// commitLocks lists the commits in flight. With its instrument off the table is
// merely empty, so the query must also find the lock that it holds itself.
func commitLocks(conn *wire.Conn) (locks []string, err error) {
	const why = "without GTIDs a snapshot needs performance_schema.metadata_locks to be exact"
	rows, err := conn.Query("SELECT OBJECT_TYPE, CONCAT_WS(' ', OWNER_THREAD_ID, OWNER_EVENT_ID, OBJECT_INSTANCE_BEGIN) " +
		"FROM performance_schema.metadata_locks WHERE OBJECT_NAME = 'metadata_locks' OR " +
		"OBJECT_TYPE = 'COMMIT' AND LOCK_TYPE = 'INTENTION_EXCLUSIVE' AND LOCK_STATUS = 'GRANTED'")
	switch {
	case wire.HasCode(err, mysql.ER_TABLEACCESS_DENIED_ERROR):
		return nil, grantError(conn, "see commits in flight, and "+why, "SELECT ON performance_schema.metadata_locks")
	case err != nil:
		return nil, err
	}
	for _, row := range rows {
		if row[0] == "COMMIT" {
			locks = append(locks, row[1])
		}
	}
	if len(locks) == len(rows) {
		return nil, errors.New(why + ", and the source doesn't fill it; set gtid_mode = ON, or start the server with " +
			"--performance-schema=ON --performance-schema-instrument='wait/lock/metadata/sql/mdl=ON'")
	}
	return locks, nil
}

// snapshotCovers asks MariaDB, which knows the exact position of a consistent snapshot.
func snapshotCovers(conn *wire.Conn, low *binlog.Position) (bool, error) {
	if err := conn.Exec(startSnapshot); err != nil {
		return false, err
	}
	at, err := snapshotPosition(conn)
	if err != nil {
		return false, err
	}
	return at.Covers(low), conn.Exec("COMMIT")
}

func snapshotPosition(conn *wire.Conn) (*binlog.Position, error) {
	rows, err := conn.Query("SHOW SESSION STATUS LIKE 'binlog\\_snapshot\\_%'")
	if err != nil {
		return nil, err
	}
	if len(rows) != 2 {
		return nil, fmt.Errorf("the source gave %d values for a snapshot's binlog file and position", len(rows))
	}
	offset, err := strconv.ParseUint(rows[1][1], 10, 64)
	return &binlog.Position{File: rows[0][1], Offset: offset}, err
}
