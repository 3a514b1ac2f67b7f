package mysql

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source/mysql/binlog"
	"github.com/tailrace-cdc/tailrace/internal/source/mysql/wire"
)

// A bookmark is the source's part of a checkpoint.
type bookmark struct {
	Server string `json:"server"`
	binlog.Bookmark
	// SnapshotOnly marks a job that has read no binlog.
	SnapshotOnly bool `json:"snapshot_only,omitempty"`
	// Databases holds default collations as of the position, for tables that are created without one.
	Databases map[string]string `json:"databases,omitempty"`
}

// Follow implements change.Log.
func (s *Source) Follow(ctx context.Context, job string, saved change.Bookmark) (_ change.Stream, continuity change.Continuity, err error) {
	st := &stream{source: s, ctx: ctx, job: job, plans: map[planKey]*plan{}, betweenTransactions: true}
	var from bookmark
	var denied error
	err = s.with(ctx, func(conn *wire.Conn) (err error) {
		denied = grantError(conn, "read the binlog", "REPLICATION SLAVE ON *.*")

		if s.special.Load() == nil {
			if err := s.readSpecialTables(conn); err != nil {
				return err
			}
		}
		if saved != nil {
			if err := json.Unmarshal(saved, &from); err != nil {
				return fmt.Errorf("the checkpoint's position is damaged: %w; run tailrace resync --all", err)
			}
			if continuity, err = s.relate(conn, &from); err != nil || continuity != change.ServerBehind {
				return err
			}
		}
		from, err = s.bookmarkAtEnd(conn)
		return err
	})
	if err != nil {
		return nil, 0, err
	}
	if continuity == change.SameServer && from.GTIDs != nil && from.FileCreated != 0 {
		if err := s.checkFileIsTheSame(ctx, job, from.Place); err != nil && !isDenied(err) {
			return nil, 0, err
		}
	}
	st.databases = map[string]string{}
	maps.Copy(st.databases, from.Databases)
	s.followsGTIDs.Store(from.GTIDs != nil)

	st.link()
	if err = st.open(from.Bookmark); isDenied(err) {
		return nil, 0, denied
	} else if err != nil {
		return nil, 0, err
	}
	return st, continuity, nil
}

// Watch implements change.Log.
func (s *Source) Watch(tables []change.TableName) {
	if len(tables) > 0 {
		s.watched.Store(new(slices.Concat(*s.watched.Load(), tables)))
	}
}

func isDenied(err error) bool {
	return wire.HasCode(err, mysql.ER_SPECIFIC_ACCESS_DENIED_ERROR, mysql.ER_ACCESS_DENIED_ERROR)
}

// checkFileIsTheSame notices logs that were reset and have outgrown the checkpoint. Asked for
// its GTIDs, the server may then start in a later file, so the checkpoint's is opened on its own.
func (s *Source) checkFileIsTheSame(ctx context.Context, job string, place binlog.Place) error {
	var files [][]string
	if err := s.with(ctx, func(conn *wire.Conn) (err error) {
		files, err = conn.Query("SHOW BINARY LOGS")
		return err
	}); err != nil {
		return err
	}
	if at := slices.IndexFunc(files, func(file []string) bool { return file[0] == place.File }); at < 0 || at == len(files)-1 {
		return nil
	}
	conn, err := s.dial(ctx)
	if err != nil {
		return err
	}
	defer conn.CloseWhenDone(ctx)()
	reader, err := binlog.Open(conn, binlog.Options{ServerID: s.replicaID(job), SpillDir: s.config.SpillDir,
		Selected: func(change.TableName) bool { return false }}, binlog.Bookmark{Place: place})
	if err == nil {
		reader.Close()
	}
	return err
}

// Passed implements change.Log.
func (s *Source) Passed(saved change.Bookmark, p change.Position) bool {
	var b bookmark
	return json.Unmarshal(saved, &b) == nil && b.Server == s.server.id && (&binlog.Position{File: b.File, Offset: b.Offset}).Covers(p)
}

// BookmarkWithoutLog implements change.Reader.
func (s *Source) BookmarkWithoutLog(saved change.Bookmark) (change.Bookmark, error) {
	from := bookmark{Server: s.server.id, SnapshotOnly: true}
	if saved != nil {
		from = bookmark{}
		if err := json.Unmarshal(saved, &from); err != nil {
			return nil, err
		}
	}
	switch {
	case !from.SnapshotOnly:
		return nil, errors.New("the checkpoint is of a job that follows the binlog, which startup.mode = snapshot never does; " +
			"remove that key, or give this job another --name and another database in sink.url")
	case from.Server != s.server.id:
		return nil, s.otherSource(&from, "a snapshot can't be finished from another")
	default:
		return json.Marshal(from)
	}
}

// bookmarkAtEnd uses GTIDs alone where there are any: the binlog's end can be past the set that it is reported with.
func (s *Source) bookmarkAtEnd(conn *wire.Conn) (b bookmark, err error) {
	if s.server.usesGTIDs() {
		executed, err := executedGTIDs(conn)
		if err != nil {
			return b, err
		}
		b.GTIDs = new(executed.String())
	} else {
		head, err := s.head(conn)
		if err != nil {
			return b, err
		}
		b.File, b.Offset = head.File, head.Offset
	}
	b.Databases, err = s.databases(conn)
	return b, err
}

// relate decides whether this server can carry on from a bookmark.
func (s *Source) relate(conn *wire.Conn, from *bookmark) (change.Continuity, error) {
	same := from.Server == s.server.id
	if same && from.File != "" {
		if err := s.checkLogReaches(conn, from.Place); err != nil {
			return 0, err
		}
	}
	switch {
	case from.SnapshotOnly:
		return 0, &change.GapError{Foreign: true, Cause: "the checkpoint is of a job with startup.mode = snapshot, which has no place in the binlog"}
	case from.GTIDs == nil && same:
		return change.SameServer, nil
	case from.GTIDs == nil:
		return 0, s.otherSource(from, "without GTIDs one server's binlog positions mean nothing on another")
	case !s.server.usesGTIDs():
		return 0, &change.GapError{Cause: "the checkpoint is a set of GTIDs, and the source no longer has gtid_mode = ON"}
	}
	read, err := mysql.ParseMysqlGTIDSet(*from.GTIDs)
	if err != nil {
		return 0, fmt.Errorf("the checkpoint's GTIDs are damaged: %w; run tailrace resync --all", err)
	}
	executed, err := executedGTIDs(conn)
	if err != nil {
		return 0, err
	}
	if same {
		return change.SameServer, nil // the server itself objects if it lacks any
	}
	if !shareHistory(read, executed, from.Server) {
		return 0, s.otherSource(from, "the two have no transaction in common")
	}
	from.Place = binlog.Place{}
	if executed.Contain(read) {
		return change.OtherServer, nil
	}
	return change.ServerBehind, nil
}

// checkLogReaches notices logs that were reset or lost their end. The server doesn't,
// once it has given the checkpoint's GTIDs to other transactions.
func (s *Source) checkLogReaches(conn *wire.Conn, place binlog.Place) error {
	head, err := s.head(conn)
	if err != nil {
		return err
	}
	short := !head.Covers(&binlog.Position{File: place.File, Offset: place.Offset})
	if !short && head.File != place.File {
		files, err := conn.Query("SHOW BINARY LOGS")
		if err != nil {
			return err
		}
		short = slices.ContainsFunc(files, func(file []string) bool {
			size, err := strconv.ParseUint(file[1], 10, 64)
			return file[0] == place.File && err == nil && size < place.Offset
		})
	}
	if short {
		return &change.GapError{Cause: fmt.Sprintf("the checkpoint is at %s:%d, which the source's binlog doesn't reach, "+
			"so the binary logs were reset or have lost their end", place.File, place.Offset)}
	}
	return nil
}

func (s *Source) otherSource(from *bookmark, why string) error {
	return &change.GapError{Foreign: true, Cause: fmt.Sprintf("the checkpoint is of another source: it follows server %s, %s is server %s, and %s",
		from.Server, s.config.Addr, s.server.id, why)}
}

// shareHistory reports whether a server has replicated from where the job has read.
func shareHistory(read, executed mysql.GTIDSet, formerServer string) bool {
	for origin := range *executed.(*mysql.MysqlGTIDSet) {
		if _, found := (*read.(*mysql.MysqlGTIDSet))[origin]; found || origin.String() == formerServer {
			return true
		}
	}
	return false
}

// Probe implements change.Log. It opens the log under another name than the job's, so as not to cut off a process that runs it.
func (s *Source) Probe(ctx context.Context, job string, from change.Bookmark) error {
	stream, _, err := s.Follow(ctx, "check\x00"+job, from)
	if err == nil {
		stream.Close()
	}
	return err
}
