package sqldb

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

type sqliteDialect struct {
	*session
	path string
}

// stampTable holds the stamps, as SQLite's tables have no comments.
const stampTable = change.BookkeepingPrefix + "_stamps"

// OpenSQLite opens a database file. One that doesn't exist is created only when the job is claimed.
func OpenSQLite(ctx context.Context, path, job string, log *slog.Logger) (*change.Sink, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if directory, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
		path = filepath.Join(directory, filepath.Base(path))
	}
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path}).String()+
		"?_pragma=busy_timeout(30000)&_pragma=synchronous(FULL)&_pragma=cache_size(-16000)&_pragma=legacy_alter_table(1)")
	if err != nil {
		return nil, err
	}
	d := &sqliteDialect{session: &session{db: db, classify: classifySQLite}, path: path}
	if _, err = os.Stat(path); err == nil {
		err = d.connect(ctx)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		d.close()
		return nil, d.cannotOpen(err)
	}
	s := &Sink{dialect: d, values: sqliteValues{}, session: d.session, job: job, working: new(working)}
	return s.parts(log, fileWatch{fmt.Sprintf("%s-tailrace-%.4x", path, sha256.Sum256([]byte(job))), s.working}), nil
}

func (d *sqliteDialect) cannotOpen(err error) error {
	return fmt.Errorf("open the sink %s: %w; sink.url must name a SQLite file, or a new one, in a directory that this user can write to", d.path, err)
}

var passingSQLiteCodes = []int{sqlite3.SQLITE_BUSY, sqlite3.SQLITE_NOMEM, sqlite3.SQLITE_INTERRUPT, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_FULL, sqlite3.SQLITE_PROTOCOL}

func classifySQLite(err error) error {
	var failure *sqlite.Error
	if !errors.As(err, &failure) {
		return err
	}
	switch code := failure.Code(); {
	case code == sqlite3.SQLITE_CONSTRAINT_PRIMARYKEY || code == sqlite3.SQLITE_CONSTRAINT_UNIQUE:
		return fmt.Errorf("%w: %w", err, change.ErrTaken)
	case slices.Contains(passingSQLiteCodes, code&0xff):
		return change.Transient(err)
	case strings.Contains(err.Error(), "no such table") || strings.Contains(err.Error(), "no such column") || strings.Contains(err.Error(), "has no column named"):
		return fmt.Errorf("%w; if it was dropped or altered by hand, run tailrace resync for it", err)
	default:
		return err
	}
}

func (d *sqliteDialect) Identity() string { return "sqlite:" + d.path }
func (d *sqliteDialect) Server() string   { return "" }

func (d *sqliteDialect) Target(source change.TableName) change.TableName {
	if strings.HasPrefix(d.Fold(source).Table, "sqlite_") { // SQLite keeps these for itself
		source.Table = sink.Respell("_"+source.Table, func(string) bool { return true })
	}
	return change.TableName{Table: source.Table}
}

// Fold follows SQLite, which ignores the case of ASCII letters only.
func (d *sqliteDialect) Fold(name change.TableName) change.TableName {
	return change.TableName{Table: strings.Map(func(r rune) rune {
		if r >= 'A' && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, name.Table)}
}

func doubleQuote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func (d *sqliteDialect) quoteTable(name change.TableName) string { return doubleQuote(name.Table) }
func (d *sqliteDialect) own(table string) change.TableName       { return change.TableName{Table: table} }
func (d *sqliteDialect) opening(int) string                      { return "BEGIN IMMEDIATE" }
func (d *sqliteDialect) quoteText(text string) string            { return singleQuote(text) }
func (d *sqliteDialect) lockRow() string                         { return "" }
func (d *sqliteDialect) transactionalDDL() bool                  { return true }

func (d *sqliteDialect) script(ctx context.Context, statements ...string) ([][]string, error) {
	last := len(statements) - 1
	if err := d.run(ctx, statements[:last]...); err != nil {
		return nil, err
	}
	return d.query(ctx, statements[last])
}

func (d *sqliteDialect) takeOver(ctx context.Context, _ string) error {
	err := os.MkdirAll(filepath.Dir(d.path), 0o777)
	if err == nil {
		err = d.connect(ctx)
	}
	const ofJob = "CREATE TABLE IF NOT EXISTS %s (job TEXT NOT NULL, %s TEXT NOT NULL, %s TEXT NOT NULL, PRIMARY KEY (job, %[2]s))"
	for _, statement := range []string{
		"PRAGMA journal_mode = WAL", // readers then never wait for the job, nor it for them
		"CREATE TABLE IF NOT EXISTS " + stampTable + " (name TEXT COLLATE NOCASE PRIMARY KEY, stamp TEXT NOT NULL)",
		fmt.Sprintf(ofJob, sink.RequestTable, "id", "request"),
		fmt.Sprintf(ofJob, sink.CheckpointTable, "entry", "value"),
	} {
		if err == nil {
			err = d.exec(ctx, statement)
		}
	}
	if err != nil {
		return d.cannotOpen(err)
	}
	return nil
}

// sqliteType gives BIGINT UNSIGNED and BIT(64) no type, since any other would turn their largest values into floats.
func sqliteType(f *change.Field) string {
	switch t := &f.Type; t.Kind {
	case change.Int, change.Bit, change.Year:
		if t.Kind == change.Bit && t.Size == 64 || t.Kind == change.Int && t.Size == 8 && t.Unsigned {
			return ""
		}
		return "INTEGER"
	case change.Float, change.Double:
		return "REAL"
	case change.Binary, change.Geometry, change.Embedding:
		return "BLOB"
	default:
		return "TEXT"
	}
}

// sqliteValue boxes a value for the driver, which takes nothing else.
func sqliteValue(t *change.Type, value []byte) any {
	switch t.Kind {
	case change.Int, change.Bit, change.Year:
		if t.Kind == change.Int && !t.Unsigned {
			return change.Signed(value)
		}
		n := change.Uint(value)
		if n > math.MaxInt64 {
			return strconv.FormatUint(n, 10)
		}
		return int64(n)
	case change.Float, change.Double:
		return t.Float(value)
	case change.Binary, change.Geometry, change.Embedding:
		if len(value) == 0 {
			return []byte{} // nil would be NULL
		}
		return value
	default:
		var room [96]byte
		return string(t.AppendText(room[:0], value))
	}
}

// forRows runs a statement once per row, with the values at these positions.
func (d *sqliteDialect) forRows(ctx context.Context, statement string, w change.Write, positions, rows []int) (affected int64, err error) {
	if len(rows) == 0 {
		return 0, nil
	}
	prepared, err := d.conn.PrepareContext(ctx, statement)
	if err != nil {
		return 0, d.classify(err)
	}
	defer prepared.Close()
	arguments := make([]any, len(positions))
	for _, row := range rows {
		for i, at := range positions {
			if arguments[i] = nil; !w.Batch.Columns[at].IsNull(row) {
				arguments[i] = sqliteValue(&w.Copy.Layout.Fields[at].Type, w.Batch.Columns[at].Value(row))
			}
		}
		// With a context that can end, the driver would start a goroutine for each row.
		result, err := prepared.ExecContext(context.WithoutCancel(ctx), arguments...)
		if err != nil {
			return 0, d.classify(err)
		}
		count, err := result.RowsAffected()
		if affected += count; errors.Join(err, ctx.Err()) != nil {
			return 0, errors.Join(err, ctx.Err())
		}
	}
	return affected, nil
}

func (d *sqliteDialect) insert(ctx context.Context, w change.Write, rows []int) error {
	written := sink.Written(w.Copy.Layout)
	_, err := d.forRows(ctx, "INSERT INTO "+d.quoteTable(w.Copy.Name)+" ("+writtenNames(w.Copy.Layout, doubleQuote)+
		") VALUES (?"+strings.Repeat(", ?", len(written)-1)+")", w, written, rows)
	return err
}

func sameIdentity(layout *change.Layout) string {
	return list(layout.IdentityPositions(), " AND ", func(at int) string { return doubleQuote(layout.Fields[at].Name) + " IS ?" })
}

func (d *sqliteDialect) deleteByKey(ctx context.Context, w change.Write, rows []int) error {
	_, err := d.forRows(ctx, "DELETE FROM "+d.quoteTable(w.Copy.Name)+" WHERE "+sameIdentity(w.Copy.Layout), w, w.Copy.Layout.KeyPositions(), rows)
	return err
}

func (d *sqliteDialect) exactMatch(f *change.Field, v *change.Vector, row int) (string, []any) {
	if v.IsNull(row) {
		return doubleQuote(f.Name) + " IS NULL", nil
	}
	return d.keyEquals(f, v.Value(row))
}

func (d *sqliteDialect) deleteEqual(ctx context.Context, w change.Write, row, count int) (int64, error) {
	layout, rowID := w.Copy.Layout, sqliteRowID(w.Copy.Layout)
	if rowID == "" {
		return 0, errNoRowID
	}
	return d.forRows(ctx, fmt.Sprintf("DELETE FROM %s WHERE %s IN (SELECT %[2]s FROM %[1]s WHERE %[3]s LIMIT %d)",
		d.quoteTable(w.Copy.Name), rowID, sameIdentity(layout), count), w, layout.IdentityPositions(), []int{row})
}
