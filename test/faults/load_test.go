package faults

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/tailrace-cdc/tailrace/test/e2e"
)

// In ledger, journal and tickets nothing overwrites a change, so one that is lost or doubled shows for good.
const loadSchema = `
	CREATE TABLE counters (id INT PRIMARY KEY, n BIGINT NOT NULL);
	CREATE TABLE ledger (serial BIGINT PRIMARY KEY, counter INT, n BIGINT); -- a row for each step of a counter
	CREATE TABLE journal (serial BIGINT, note VARCHAR(20));                 -- keyless, and only appended to
	CREATE TABLE tickets (serial BIGINT PRIMARY KEY, state INT);            -- a row changes once at most
	CREATE TABLE accounts (id INT PRIMARY KEY, val INT);
	CREATE TABLE twins (id INT, val INT);                                   -- keyless, with equal rows
	CREATE TABLE resynced (id INT PRIMARY KEY, val INT);
	INSERT INTO resynced WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i+2 FROM n WHERE i < 598) SELECT i, i FROM n;
	INSERT INTO counters SELECT id/2, 0 FROM resynced WHERE id < 32;
	CREATE TABLE owners (id INT PRIMARY KEY, val INT);                      -- changes to these cascade
	CREATE TABLE pets (val INT, id INT, PRIMARY KEY (val, id), FOREIGN KEY (val) REFERENCES owners (id) ON DELETE CASCADE ON UPDATE CASCADE);
	CREATE TABLE walks (owner INT, pet INT, FOREIGN KEY (owner, pet) REFERENCES pets (val, id) ON DELETE SET NULL ON UPDATE CASCADE);
	CREATE TABLE v0 (id INT PRIMARY KEY, val INT);
	CREATE TABLE v1 (id INT, val INT);`

// steadyTables see no DDL and no resync. Copying one again would hide what was lost before.
var steadyTables = []string{"counters", "ledger", "journal", "tickets", "accounts", "twins"}

// cascadedTables are steady too, but for changelogs, which follow a cascade by a new copy.
var cascadedTables = []string{"pets", "walks"}

// A dialect spells the load for one kind of source.
type dialect struct {
	schema         string
	writes, alters []string
	// wrap keeps a conflict in a statement from ending its transaction.
	wrap func(statement string) string
	// isExpected reports the errors of a killed server, of a conflict, and of a statement drawn for a table that has changed since.
	isExpected func(error) bool
}

var mysqlLoad = dialect{
	schema: loadSchema,
	writes: []string{
		"INSERT INTO $table (id, val) VALUES ($id, $val), ($other, NULL)",
		"UPDATE $table SET val = $val WHERE id BETWEEN $id AND $id+2 LIMIT 3",
		"UPDATE IGNORE $table SET id = $other WHERE id = $id LIMIT 1",
		"DELETE FROM $table WHERE id = $id LIMIT 3"},
	alters: []string{
		"CREATE TABLE $table (id INT PRIMARY KEY, val INT)",
		"CREATE TABLE $table (id INT, val INT)",
		"CREATE TABLE $table LIKE $other",
		"CREATE TABLE $table (PRIMARY KEY (id)) SELECT id, val FROM accounts",
		"DROP TABLE $table",
		"TRUNCATE TABLE $table",
		"RENAME TABLE $table TO $other",
		"RENAME TABLE $table TO parked, $other TO $table, parked TO $other",
		"ALTER TABLE $table ADD $column INT DEFAULT 7",
		"ALTER TABLE $table ADD $column VARCHAR(12) NOT NULL DEFAULT '12' FIRST",
		"ALTER TABLE $table DROP $column",
		"ALTER TABLE $table DROP $column, ADD $column INT DEFAULT 9",
		"ALTER TABLE $table RENAME COLUMN $column TO $new",
		"ALTER TABLE $table MODIFY val BIGINT",
		"ALTER TABLE $table MODIFY val SMALLINT AFTER id"},
	wrap: func(statement string) string {
		return strings.Replace(statement, "INSERT INTO", "INSERT IGNORE INTO", 1)
	},
	isExpected: func(err error) bool {
		refusal, refused := errors.AsType[*mysql.MySQLError](err)
		return !refused || slices.Contains([]uint16{1050, 1051, 1054, 1060, 1062, 1066, 1091, 1146, 1205, 1213, 1412, 1761}, refusal.Number)
	},
}

// A load is random DML and DDL that outlasts a killed source.
type load struct {
	dialect
	db     *sql.DB
	random *rand.Rand
	// serial numbers the transactions. changes and statements count the rows and the DDL that the source acknowledged.
	serial, changes, statements atomic.Int64
}

func newLoad(source *e2e.Source, seed uint64) *load {
	l := &load{dialect: mysqlLoad, db: source.DB, random: rand.New(rand.NewPCG(seed, 1))}
	if source.Postgres != nil {
		l.dialect = postgresLoad
	}
	source.Script(l.schema)
	source.DB.SetMaxIdleConns(4)
	return l
}

// start runs the load until stop, which returns once the last transaction has ended.
func (l *load) start(t *testing.T) (stop func()) {
	running, cancel := context.WithCancel(t.Context())
	var workers sync.WaitGroup
	work := func(pause time.Duration, step func(*rand.Rand) error) {
		random := rand.New(rand.NewPCG(l.random.Uint64(), 0))
		workers.Go(func() {
			for running.Err() == nil {
				if err := step(random); !l.isExpected(err) {
					t.Errorf("load: %v", err)
					return
				}
				time.Sleep(pause)
			}
		})
	}
	work(15*time.Millisecond, l.transact)
	work(15*time.Millisecond, l.transact)
	work(250*time.Millisecond, l.alter)
	t.Cleanup(workers.Wait)
	return func() { cancel(); workers.Wait() }
}

func (l *load) transact(random *rand.Rand) error {
	serial, counter := l.serial.Add(1), random.IntN(16)
	statements := []string{
		fmt.Sprintf("UPDATE counters SET n = n+1 WHERE id = %d", counter),
		fmt.Sprintf("INSERT INTO ledger SELECT %d, id, n FROM counters WHERE id = %d", serial, counter),
		fmt.Sprintf("INSERT INTO journal VALUES (%d, 'née %x')", serial, random.Uint32()),
		fmt.Sprintf("INSERT INTO tickets VALUES (%d, 0)", serial),
		fmt.Sprintf(pick(random, "UPDATE tickets SET state = 1", "UPDATE tickets SET serial = -serial", "DELETE FROM tickets")+" WHERE serial = %d", max(0, serial-100)),
		l.write(random, "accounts", 200), l.write(random, "twins", 10), l.write(random, "resynced", 600),
		l.write(random, volatileTable(random), 30), l.write(random, "owners", 30),
		l.wrap(fmt.Sprintf("INSERT INTO pets VALUES (%d, %d)", random.IntN(30), random.IntN(3))),
		l.wrap(fmt.Sprintf("INSERT INTO walks VALUES (%d, %d)", random.IntN(30), random.IntN(3))),
	}
	rollBack := random.IntN(20) == 0

	tx, err := l.db.Begin()
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	var changes int64
	for _, statement := range statements {
		result, err := tx.Exec(statement)
		if refusal, refused := errors.AsType[*mysql.MySQLError](err); refused && refusal.Number == 1146 {
			continue // the table is dropped for now
		} else if err != nil {
			return fmt.Errorf("%s: %w", statement, err)
		}
		rows, _ := result.RowsAffected()
		changes += rows
	}
	if rollBack {
		return nil
	}
	if err = tx.Commit(); err == nil {
		l.changes.Add(changes)
	}
	return err
}

func (l *load) write(random *rand.Rand, table string, ids int) string {
	return l.wrap(strings.NewReplacer("$table", table, "$id", fmt.Sprint(random.IntN(ids)), "$other", fmt.Sprint(random.IntN(ids)), "$val", fmt.Sprint(random.IntN(3))).
		Replace(pick(random, l.writes...)))
}

func (l *load) alter(random *rand.Rand) error {
	column := func() string { return fmt.Sprint("c", random.IntN(3)) }
	statement := strings.NewReplacer("$table", volatileTable(random), "$other", volatileTable(random), "$column", column(), "$new", column()).Replace(pick(random, l.alters...))
	if _, err := l.db.Exec(statement); err != nil {
		return fmt.Errorf("%s: %w", statement, err)
	}
	l.statements.Add(1)
	return nil
}

func volatileTable(random *rand.Rand) string { return fmt.Sprint("v", random.IntN(4)) }

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }
