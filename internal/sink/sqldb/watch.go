package sqldb

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync/atomic"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/holders"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// waitEntry holds the note of a writer that is held up.
const waitEntry = "wait"

// A watch implements change.Watch for a server, with a connection of its own for each call.
type watch struct {
	sink *Sink
	// holder names a session of someone else's that has a lock on a table, or returns "".
	holder func(ctx context.Context, side *session, table change.TableName) string
}

// working holds the table that one session is working on, or nil.
type working = atomic.Pointer[change.TableName]

func (w watch) aside(ctx context.Context, use func(*session) error) error {
	side := w.sink.session.sibling()
	defer side.hangUp()
	if err := side.connect(ctx); err != nil {
		return err
	}
	return use(side)
}

// busyTable returns one that any of the sink's sessions is working on, or nil.
func (s *Sink) busyTable() *change.TableName {
	for i := range s.crew.working {
		if table := s.crew.working[i].Load(); table != nil {
			return table
		}
	}
	return nil
}

// Explain keeps the last holder that it knew of, if it can't ask.
func (w watch) Explain(ctx context.Context, wait *change.Wait) {
	if table := w.sink.busyTable(); table != nil {
		wait.Table = table.String()
		_ = w.aside(ctx, func(side *session) error {
			wait.Holder = w.holder(ctx, side, *table)
			return nil
		})
	}
}

func (w watch) Post(ctx context.Context, note []byte) error {
	s := w.sink
	return w.aside(ctx, func(side *session) error {
		return side.exec(ctx, s.putEntries(s.quoteTable(s.own(sink.CheckpointTable)), "(?, ?, ?)"), s.job, waitEntry, string(note))
	})
}

func (w watch) Posted(ctx context.Context) ([]byte, error) {
	rows, err := w.sink.session.query(ctx, "SELECT value"+w.sink.ownEntries()+" = '"+waitEntry+"'")
	if len(rows) == 0 {
		return nil, err
	}
	return []byte(rows[0][0]), err
}

// holder prefers a session that writes, and then the one that has been at it longest. Without the Performance Schema it can only guess.
func (d *mysqlDialect) holder(ctx context.Context, side *session, table change.TableName) string {
	if rows, _ := side.query(ctx, holders.MySQL, table.Database, table.Table); len(rows) > 0 {
		return rows[0][0]
	}
	if rows, _ := side.query(ctx, holders.MySQLGuess); len(rows) > 0 {
		return rows[0][0]
	}
	return ""
}

func (d *postgresDialect) holder(ctx context.Context, side *session, table change.TableName) string {
	if rows, _ := side.query(ctx, holders.Postgres, d.quoteTable(table)); len(rows) > 0 {
		return rows[0][0]
	}
	return ""
}

// A fileWatch is SQLite's. Its note is a file beside the database, since that is what is locked.
type fileWatch struct {
	path    string
	working *working
}

func (w fileWatch) Explain(_ context.Context, wait *change.Wait) {
	if table := w.working.Load(); table != nil {
		wait.Table = table.String()
	}
}

func (w fileWatch) Post(_ context.Context, note []byte) error {
	if note == nil {
		return os.Remove(w.path)
	}
	return os.WriteFile(w.path, note, 0o666)
}

func (w fileWatch) Posted(context.Context) ([]byte, error) {
	note, err := os.ReadFile(w.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return note, err
}

// errLockTimeout marks the error of a statement that has given up waiting for a lock.
var errLockTimeout = errors.New("the table is in use")

// politely runs DDL so that it waits only briefly for its lock, since the table's readers queue up behind it meanwhile.
// It tries again until it gets through. A try that had got far, as in rebuilding a table, earns the next more patience.
func politely(ctx context.Context, try func(patience time.Duration) error) error {
	const least, afterAMinute, most = time.Second, 3 * time.Second, time.Minute
	for began, patience := time.Now(), least; ; {
		tried := time.Now()
		err := try(patience)
		if !errors.Is(err, errLockTimeout) {
			return err
		}
		if patience = min(max(least, time.Since(tried)/10), most); time.Since(began) > time.Minute {
			patience = max(patience, afterAMinute)
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(2 * min(patience, afterAMinute)):
		}
	}
}

func (d *mysqlDialect) limitLockWaits(patience time.Duration) (set, reset string) {
	return fmt.Sprint("SET SESSION lock_wait_timeout = ", int(patience.Seconds())), "SET SESSION lock_wait_timeout = DEFAULT"
}

func (d *postgresDialect) limitLockWaits(patience time.Duration) (set, reset string) {
	return fmt.Sprint("SET LOCAL lock_timeout = ", patience.Milliseconds()), ""
}

func (d *sqliteDialect) limitLockWaits(time.Duration) (set, reset string) { return "", "" }
