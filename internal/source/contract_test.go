// Package source_test holds every source to the contracts in package change.
package source_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source/mysql"
	"github.com/tailrace-cdc/tailrace/internal/source/postgres"
	"github.com/tailrace-cdc/tailrace/internal/testenv"
	"github.com/tailrace-cdc/tailrace/test/sim"
)

// An application changes a source's tables, whose columns are the key id and v.
type application interface {
	// Put inserts or updates a row, and creates its table if need be.
	Put(name change.TableName, id, v int64)
	Delete(name change.TableName, id int64)
	AddColumn(name change.TableName, column string, initial int64)
}

// A place is an empty database, as a source and as an application reach it.
type place struct {
	application
	connect func(change.Selection) (*change.Source, error)
}

// families start a server each, and return the maker of its places.
var families = map[string]func(*testing.T) func(*testing.T) place{
	"mysql-gtid":   mysqlFamily(true),
	"mysql-offset": mysqlFamily(false),
	"postgres":     postgresFamily,
	"model": func(*testing.T) func(*testing.T) place {
		return func(*testing.T) place {
			db := sim.NewDatabase()
			return place{db, func(selection change.Selection) (*change.Source, error) { return db.Open(selection), nil }}
		}
	},
}

func mysqlFamily(gtid bool) func(*testing.T) func(*testing.T) place {
	return func(t *testing.T) func(*testing.T) place {
		testenv.SkipIfShort(t)
		server := testenv.StartMySQL(t, testenv.MySQLOptions{GTID: gtid})
		return func(t *testing.T) place {
			return place{mysqlApplication(func(script string) { server.Script(t, "", script) }), func(selection change.Selection) (*change.Source, error) {
				return mysql.Open(t.Context(), mysql.Config{Addr: server.Addr, User: "root", Timeout: time.Minute, Log: slog.New(slog.DiscardHandler),
					Selection: func(bool) change.Selection { return selection }})
			}}
		}
	}
}

type mysqlApplication func(script string)

func (run mysqlApplication) Put(name change.TableName, id, v int64) {
	run(fmt.Sprintf("SET sql_log_bin = 0; CREATE DATABASE IF NOT EXISTS %s; CREATE TABLE IF NOT EXISTS %s (id BIGINT PRIMARY KEY, v BIGINT NOT NULL); "+
		"SET sql_log_bin = 1; INSERT INTO %[2]s VALUES (%d, %d) ON DUPLICATE KEY UPDATE v = %[4]d", name.Database, name, id, v))
}

func (run mysqlApplication) Delete(name change.TableName, id int64) {
	run(fmt.Sprintf("DELETE FROM %s WHERE id = %d", name, id))
}

func (run mysqlApplication) AddColumn(name change.TableName, column string, initial int64) {
	run(fmt.Sprintf("ALTER TABLE %s ADD %s BIGINT NOT NULL DEFAULT %d", name, column, initial))
}

// postgresFamily gives each place a slot. Its tables are published from the start, and log their rows whole.
func postgresFamily(t *testing.T) func(*testing.T) place {
	server := testenv.StartPostgresWith(t, testenv.PostgresOptions{Version: os.Getenv("TAILRACE_POSTGRES"), Logical: true, Args: []string{"--autovacuum=off"}})
	addr, places := netip.MustParseAddrPort(server.Addr), 0
	run := postgresApplication(func(script string) {
		if err := server.RunScript("postgres", "postgres", script); err != nil {
			t.Error(err)
		}
	})
	run("CREATE PUBLICATION everything FOR ALL TABLES")
	return func(t *testing.T) place {
		places++
		return place{run, func(selection change.Selection) (*change.Source, error) {
			return postgres.Open(t.Context(), postgres.Config{Host: addr.Addr().String(), Port: int(addr.Port()), User: "postgres", Database: "postgres",
				Timeout: time.Minute, LockWait: time.Minute, Slot: fmt.Sprint("slot", places), Publication: "everything", Selection: selection, Log: slog.New(slog.DiscardHandler)})
		}}
	}
}

type postgresApplication func(script string)

func (run postgresApplication) Put(name change.TableName, id, v int64) {
	run(fmt.Sprintf(`SELECT 'CREATE SCHEMA IF NOT EXISTS %s; CREATE TABLE %s (id bigint PRIMARY KEY, v bigint NOT NULL); ALTER TABLE %[2]s REPLICA IDENTITY FULL'
		WHERE to_regclass('%[2]s') IS NULL \gexec
		INSERT INTO %[2]s VALUES (%d, %d) ON CONFLICT (id) DO UPDATE SET v = %[4]d`, name.Database, name, id, v))
}

func (run postgresApplication) Delete(name change.TableName, id int64) {
	mysqlApplication(run).Delete(name, id)
}

func (run postgresApplication) AddColumn(name change.TableName, column string, initial int64) {
	mysqlApplication(run).AddColumn(name, column, initial)
}

var contract = map[string]func(*trial){
	"tables":     tablesAreListedAndDescribed,
	"chunks":     chunksCoverARangeOnce,
	"keys":       rowsAreReadByKey,
	"matches":    rowsAreReadByAnyColumn,
	"watching":   aWatchedTableGivesOnlyWhatChangesItsColumns,
	"stream":     theStreamHasWholeTransactionsInOrder,
	"bookmarks":  aBookmarkReplaysWithTheSameVersions,
	"statements": aStatementIsInterpretedAgainstTheTrackedSchema,
	"snapshot":   aSnapshotLiesBetweenItsWatermarks,
	"lease":      oneProcessHasTheLease,
}

func TestContract(t *testing.T) {
	for family, start := range families {
		t.Run(family, func(t *testing.T) {
			t.Parallel()
			newPlace := start(t)
			for name, clause := range contract {
				t.Run(name, func(t *testing.T) {
					trial := &trial{T: t, place: newPlace(t), name: change.TableName{Database: "db_" + name, Table: "t"}}
					for id := range int64(9) {
						trial.Put(trial.name, id, 10*id)
					}
					trial.Source = trial.open()
					schema, err := trial.Tables.Describe(t.Context(), trial.name)
					trial.must(err)
					trial.table = &change.Table{Name: trial.name, Schema: schema, Key: []int{0}, Order: schema.UniqueKey()}
					clause(trial)
				})
			}
		})
	}
}

// A trial is one clause, tried on a table with the rows 0,0 to 8,80. It implements change.Selection.
type trial struct {
	*testing.T
	place
	*change.Source
	name  change.TableName
	table *change.Table
	// leased means that it holds the lease of the job that it follows the log as.
	leased bool
}

func (t *trial) Selects(name change.TableName) bool    { return name == t.name }
func (t *trial) MayMatchDatabase(database string) bool { return database == t.name.Database }

type tracked struct{ table *change.Table }

func (s tracked) Tables(string) []change.TableName { return []change.TableName{s.table.Name} }

func (s tracked) Schema(name change.TableName) (*change.Schema, bool) {
	if name != s.table.Name {
		return nil, false
	}
	return s.table.Schema, true
}

func (t *trial) must(err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (t *trial) open() *change.Source {
	source, err := t.connect(t)
	t.must(err)
	t.Cleanup(source.Close)
	return source
}

func (t *trial) expect(what, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %q, want %q", what, got, want)
	}
}

// spell prints rows such as "+1,2", whose first character is r, +, ~, - or <, in the order of change.Op.
func spell(b *change.Batch) string {
	var rows []string
	for row, op := range b.Ops {
		var values []string
		for i := range b.Columns {
			values = append(values, strconv.FormatInt(change.Signed(b.Columns[i].Value(row)), 10))
		}
		rows = append(rows, string("r+~-<"[op])+strings.Join(values, ","))
	}
	return strings.Join(rows, " ")
}

const allRows = "r0,0 r1,10 r2,20 r3,30 r4,40 r5,50 r6,60 r7,70 r8,80"

func tablesAreListedAndDescribed(t *trial) {
	names, err := t.Tables.List(t.Context())
	if err != nil || !slices.Contains(names, t.name) || !slices.IsSortedFunc(names, change.TableName.Compare) {
		t.Errorf("the tables are %v, %v", names, err)
	}
	if s := t.table.Schema; len(s.Columns) != 2 || s.Columns[1].Name != "v" || s.Columns[1].Type.Width() != 8 || s.UniqueKey()[0].ColumnID != s.Columns[0].ID {
		t.Errorf("the definition is %+v", s)
	}
	if _, err := t.Tables.Describe(t.Context(), change.TableName{Database: t.name.Database, Table: "missing"}); !errors.Is(err, change.ErrNoTable) {
		t.Errorf("a missing table gave %v", err)
	}
}

func (t *trial) readRange(r change.Range) string {
	var chunks []string
	for more := true; more; {
		b := change.NewBatch(t.table.Schema)
		last, err := t.Reader.ReadChunk(t.Context(), t.table, r, change.ChunkLimit{Rows: 2, Bytes: 1 << 20}, b)
		t.must(err)
		order, err := t.Reader.Orderer(t.table)(t.Context(), b, []change.Range{r})
		t.must(err)
		for row := range b.Len() {
			if b.Len() > 2 || !r.Holds(order, b, row) {
				t.Errorf("the chunk %s is too long, or its order puts it outside its range", spell(b))
			}
		}
		chunks, r.After, more = append(chunks, spell(b)), last, last != nil
	}
	return strings.TrimSpace(strings.Join(chunks, " "))
}

func chunksCoverARangeOnce(t *trial) {
	t.expect("the whole table", t.readRange(change.Range{}), allRows)
	end, err := t.Reader.LastKey(t.Context(), t.table, change.Range{})
	t.must(err)
	t.expect("past the last key", t.readRange(change.Range{After: end}), "")
	middle, err := t.Reader.Split(t.Context(), t.table, change.Range{Through: end}, 1)
	t.must(err)
	low, high := t.readRange(change.Range{Through: middle}), t.readRange(change.Range{After: middle, Through: end})
	if t.expect("both halves", low+" "+high, allRows); low == "" || high == "" {
		t.Errorf("the halves are %q and %q", low, high)
	}
}

func rowsAreReadByKey(t *trial) {
	b := change.NewBatch(t.table.Schema)
	read, err := t.Reader.ReadRows(t.Context(), t.table, []change.RowKey{{[]byte("2")}, {[]byte("77")}, {[]byte("5")}}, 1<<20, b)
	t.must(err)
	t.expect("the rows", fmt.Sprint(read, " ", spell(b)), "3 r2,20 r5,50")
}

func rowsAreReadByAnyColumn(t *trial) {
	var rows []string
	m := change.Match{Positions: []int{1}, Values: []change.RowKey{{[]byte("20")}, {nil}, {[]byte("21")}, {[]byte("50")}}}
	t.must(t.Reader.ReadMatching(t.Context(), t.table, m, func(b *change.Batch) error {
		rows = append(rows, strings.Fields(spell(b))...)
		return nil
	}))
	t.expect("the rows", fmt.Sprint(rows), "[r2,20 r5,50]")
}

func aWatchedTableGivesOnlyWhatChangesItsColumns(t *trial) {
	if t.LogsCascades {
		t.Skip("a source that logs its cascades has no table watched")
	}
	other := &change.Table{Name: change.TableName{Database: t.name.Database, Table: "other"}, Schema: t.table.Schema, Watched: []int{0}}
	t.Put(other.Name, 1, 1)
	t.Log.Watch([]change.TableName{other.Name})
	stream, b := t.follow(nil), change.NewBatch(&change.Schema{Columns: other.Schema.Columns[:1]})
	t.Put(other.Name, 2, 2)
	t.Put(other.Name, 2, 3)
	t.Delete(other.Name, 1)
	head, err := t.Log.Head(t.Context())
	for t.must(err); !stream.Reached(head); {
		e, err := stream.Next()
		if t.must(err); e == nil {
			<-stream.Ready()
		} else if e.Kind == change.Skipped && e.Table == other.Name {
			t.must(stream.Decode(t.Context(), other, 0, b))
		}
	}
	t.expect("the rows", fmt.Sprintf("%d %d %d", b.Ops, b.Columns[0].Value(0)[0], b.Columns[0].Value(1)[0]), fmt.Sprintf("[%d %d] 2 1", change.Insert, change.Delete))
}

func (t *trial) follow(from change.Bookmark) change.Stream {
	if !t.leased {
		_, err := t.Lease.Acquire(t.Context(), t.Name(), func() error { return nil })
		t.must(err)
		t.leased = true
	}
	t.must(t.Log.Probe(t.Context(), t.Name(), from))
	stream, continuity, err := t.Log.Follow(t.Context(), t.Name(), from)
	t.must(err)
	if t.Cleanup(stream.Close); continuity != change.SameServer {
		t.Errorf("the continuity is %d", continuity)
	}
	return stream
}

// readToEnd returns a stream's rows up to the log's end, with "|" after each transaction that had any, and their versions.
func (t *trial) readToEnd(stream change.Stream) (text string, versions []uint64) {
	head, err := t.Log.Head(t.Context())
	t.must(err)
	b, sequence := change.NewBatch(t.table.Schema), uint64(0)
	for between := true; !between || !stream.Reached(head); {
		e, err := stream.Next()
		switch t.must(err); {
		case e == nil && !between:
			t.Fatal("the stream paused within a transaction")
		case e == nil:
			<-stream.Ready()
			continue
		case e.Kind == change.Rows:
			t.must(stream.Decode(t.Context(), t.table, sequence, b))
			if first, last := b.Versions[0], b.Versions[b.Len()-1]; first <= sequence || last >= sequence+e.Advance {
				t.Errorf("the versions %v lie outside the %d after %d", b.Versions, e.Advance, sequence)
			}
		case e.Kind == change.Statement:
			effects, err := stream.Interpret(t.Context(), tracked{t.table})
			t.must(err)
			for _, c := range effects.Tables {
				if c.From == t.name {
					added := c.Schema.Columns[len(c.Schema.Columns)-1]
					text += fmt.Sprintf("%s to %s adds %s as %d, with %s|", c.From.Table, c.To.Table, added.Name, added.ID, c.Initial[added.ID].Text)
					t.table.Schema = c.Schema
				}
			}
		case e.Kind == change.Boundary && b.Len() > 0:
			text, versions = text+spell(b)+"|", append(versions, b.Versions...)
			b.Truncate(0)
		}
		sequence, between = sequence+e.Advance, e.Kind == change.Boundary
	}
	t.must(t.Log.Fence(t.Context(), stream.Position()))
	return text, versions
}

func (t *trial) change() {
	t.Put(t.name, 20, 1)
	t.Put(change.TableName{Database: t.name.Database, Table: "unselected"}, 1, 1)
	t.Put(t.name, 20, 2)
	t.Delete(t.name, 3)
}

func theStreamHasWholeTransactionsInOrder(t *trial) {
	stream := t.follow(nil)
	t.table.Befores = true
	t.change()
	got, _ := t.readToEnd(stream)
	t.expect("the changes", got, "+20,1|<20,1 ~20,2|-3,30|")
	named, err := t.Log.Parse(stream.Position().String())
	if t.must(err); !stream.Reached(named) {
		t.Errorf("the stream has not reached its own position, %s", named)
	}
}

func aBookmarkReplaysWithTheSameVersions(t *trial) {
	stream := t.follow(nil)
	start, err := stream.Bookmark()
	t.must(err)
	t.change()
	first, versions := t.readToEnd(stream)
	t.readToEnd(stream) // a source that looks for DDL has passed a position only after a look that finds none
	end, err := stream.Bookmark()
	t.must(err)
	head, err := t.Log.Head(t.Context())
	if t.must(err); t.Log.Passed(start, head) || !t.Log.Passed(end, head) {
		t.Errorf("of the bookmarks %s and %s, only the second should have passed %s", start, end, head)
	}
	stream.Acknowledge(start)
	stream.Close()

	replay := t.follow(start)
	again, replayed := t.readToEnd(replay)
	t.expect("the replay", fmt.Sprint(again, replayed), fmt.Sprint(first, versions))
	replay.Close()
	t.Put(t.name, 21, 1)
	rest, _ := t.readToEnd(t.follow(end))
	t.expect("after the last bookmark", rest, "+21,1|")
}

func aStatementIsInterpretedAgainstTheTrackedSchema(t *trial) {
	stream := t.follow(nil)
	t.table.Schema.LastColumnID = 6
	t.AddColumn(t.name, "w", 5)
	got, _ := t.readToEnd(stream)
	t.expect("the statement", got, "t to t adds w as 7, with 5|")
}

func aSnapshotLiesBetweenItsWatermarks(t *trial) {
	stream := t.follow(nil)
	t.Put(t.name, 9, 90)
	t.readToEnd(stream)
	before := stream.Position()
	snapshot, err := t.Reader.OpenSnapshot(t.Context(), t.table, false)
	t.must(err)
	defer snapshot.Close()
	t.Delete(t.name, 0)
	t.readToEnd(stream)
	if low, high := snapshot.Watermarks(); !low.Covers(before) || high.Covers(stream.Position()) {
		t.Errorf("a snapshot between %s and %s has the watermarks %s and %s", before, stream.Position(), low, high)
	}
	b := change.NewBatch(t.table.Schema)
	for more := true; more; {
		more, err = snapshot.Read(b, 40)
		t.must(err)
	}
	t.expect("the rows", spell(b), allRows+" r9,90")
}

func oneProcessHasTheLease(t *trial) {
	errWaiting := errors.New("it waits")
	acquire := func(source *change.Source, job string) (context.Context, error) {
		return source.Lease.Acquire(t.Context(), job, func() error { return errWaiting })
	}
	holder := t.open()
	held, err := acquire(holder, "job")
	t.must(err)
	if _, err := acquire(t.Source, "job"); !errors.Is(err, errWaiting) {
		t.Errorf("a second process got %v", err)
	}
	for job, want := range map[string]bool{"job": true, "other": false} {
		if got, err := t.Lease.Held(t.Context(), job); err != nil || got != want {
			t.Errorf("the lease of %s is held: %t, %v", job, got, err)
		}
	}
	holder.Close()
	<-held.Done()
	_, err = t.Lease.Acquire(t.Context(), "job", func() error { return nil })
	t.must(err)
}
