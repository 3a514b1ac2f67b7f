package mysql

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source/mysql/binlog"
	"github.com/tailrace-cdc/tailrace/internal/source/mysql/wire"
)

// A Start is a place in the binlog, by whichever fields are set. With none it is the binlog's end.
type Start struct {
	Earliest bool
	File     string
	Offset   uint64
	// GTIDs are the transactions to leave out.
	GTIDs string
	// SkipEvents are passed over from there on, and then SkipRows of the next event with rows.
	SkipEvents, SkipRows int
	// Time chooses the first transaction that committed then or later.
	Time time.Time
}

// Parse implements change.Log. A position is FILE:OFFSET.
func (s *Source) Parse(text string) (change.Position, error) { return parsePosition(text) }

func parsePosition(text string) (change.Position, error) {
	colon := strings.LastIndexByte(text, ':')
	offset, err := strconv.ParseUint(text[colon+1:], 10, 64)
	if colon <= 0 || err != nil {
		return nil, fmt.Errorf("%q is no position in a binlog; write FILE:OFFSET", text)
	}
	return &binlog.Position{File: text[:colon], Offset: offset}, nil
}

// Start implements change.Log.
func (s *Source) Start(ctx context.Context, job string) (change.Bookmark, error) {
	start := &s.config.Start
	var b bookmark
	var head *binlog.Position
	err := s.with(ctx, func(conn *wire.Conn) (err error) {
		if b, err = s.bookmarkAtEnd(conn); err != nil {
			return err
		}
		if head, err = s.head(conn); err != nil {
			return err
		}
		switch {
		case start.GTIDs != "":
			b.Bookmark, err = s.afterGTIDs(start.GTIDs)
		case start.File != "":
			b.Bookmark = binlog.Bookmark{Place: binlog.Place{File: start.File, Offset: start.Offset}}
		case start.Earliest || !start.Time.IsZero():
			b.Bookmark, err = s.earliest(conn)
		}
		return err
	})
	if err == nil && !start.Time.IsZero() {
		b.Bookmark, err = s.seekTime(ctx, job, b.Bookmark, start.Time, head)
	}
	if err != nil {
		return nil, err
	}
	b.Server, b.Skip = s.server.id, binlog.Skip{Events: start.SkipEvents, Rows: start.SkipRows}
	return json.Marshal(b)
}

func (s *Source) afterGTIDs(text string) (binlog.Bookmark, error) {
	if !s.server.usesGTIDs() {
		return binlog.Bookmark{}, errors.New("startup.specific-offset.gtid-set needs a source with gtid_mode = ON; give a file and a position alone")
	}
	set, err := mysql.ParseMysqlGTIDSet(text)
	if err != nil {
		return binlog.Bookmark{}, fmt.Errorf("startup.specific-offset.gtid-set is no set of GTIDs: %w; write it as gtid_executed shows it", err)
	}
	return binlog.Bookmark{GTIDs: new(set.String())}, nil
}

// earliest goes by GTIDs where there are any, so that the job can follow a failover.
func (s *Source) earliest(conn *wire.Conn) (binlog.Bookmark, error) {
	if s.server.usesGTIDs() {
		purged, err := conn.QueryRow("SELECT @@global.gtid_purged")
		if err != nil {
			return binlog.Bookmark{}, err
		}
		return s.afterGTIDs(purged[0])
	}
	files, err := conn.Query("SHOW BINARY LOGS")
	if err != nil || len(files) == 0 {
		return binlog.Bookmark{}, errors.Join(errors.New("list the source's binlog files"), err)
	}
	const firstOffset = 4
	return binlog.Bookmark{Place: binlog.Place{File: files[0][0], Offset: firstOffset}}, nil
}

// seekTime reads up to the first transaction that committed at or after a moment.
func (s *Source) seekTime(ctx context.Context, job string, from binlog.Bookmark, moment time.Time, head *binlog.Position) (binlog.Bookmark, error) {
	if moment.After(time.Now()) {
		return from, fmt.Errorf("startup.timestamp is %s, which is yet to come; it counts milliseconds since 1970", moment.UTC().Format(time.RFC3339))
	}
	conn, err := s.dial(ctx)
	if err != nil {
		return from, err
	}
	defer conn.CloseWhenDone(ctx)()
	reader, err := binlog.Open(conn, binlog.Options{ServerID: s.replicaID(job), MariaDB: s.server.mariaDB, SpillDir: s.config.SpillDir,
		Selected: func(change.TableName) bool { return false }, Until: moment.Add(-time.Microsecond)}, from)
	if err != nil {
		return from, err
	}
	defer reader.Close()
	for checked := false; ; {
		e, err := reader.Next()
		switch {
		case err != nil:
			return from, err
		case e == nil:
			<-reader.Ready()
			continue
		case !checked: // the first event opens the oldest file
			oldest := reader.Bookmark()
			if created := time.Unix(int64(oldest.FileCreated), 0); created.After(moment) && !isFirstFile(oldest.File) {
				return from, fmt.Errorf("startup.timestamp is before the source's oldest binlog, %s of %s, so changes would be missing; "+
					"use startup.mode = earliest or initial", oldest.File, created.UTC().Format(time.RFC3339))
			}
			checked = true
		}
		if e.Kind == change.Boundary && (e.Overdue || reader.Reached(head)) {
			return reader.Bookmark(), nil
		}
	}
}

// isFirstFile reports whether no binlog file has come before this one.
func isFirstFile(name string) bool { return strings.HasSuffix(name, ".000001") }
