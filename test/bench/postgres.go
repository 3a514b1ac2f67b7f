package main

import (
	"cmp"
	"database/sql"
	_ "embed" // for the script below
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

//go:embed testdata/orders-postgres.sql
var postgresOrdersScript string

var postgresArgs = []string{"--fsync=on", "--shared_buffers=1GB", "--max_wal_size=16GB", "--checkpoint_timeout=1h", "--autovacuum=off", "--wal_retrieve_retry_interval=10ms"}

// postgresOrders is the orders with PostgreSQL as their source, under the default replica identity.
func postgresOrders(rows int) workload {
	run := func(text string) func(*arena) error {
		return func(a *arena) error { return a.postgres.RunScript("postgres", database, text) }
	}
	return workload{name: "postgres", fromPostgres: true, create: run(postgresOrdersScript + "CREATE PUBLICATION peers FOR TABLE orders"),
		load: run(fmt.Sprintf("SET enable_seqscan = off; SET enable_bitmapscan = off; CALL fill(%d); CALL churn(%d); VACUUM ANALYZE; CHECKPOINT", rows, rows/2)),
		contests: func(a *arena) []contest {
			return []contest{
				{"catch-up/clickhouse", []contender{a.intoClickHouse(true), a.recvLogical("clickhouse")}},
				{"snapshot/clickhouse", []contender{a.intoClickHouse(false), a.clickHouseItself()}},
				{"catch-up/files", []contender{a.intoFiles(true), a.debezium("debezium", true), a.recvLogical("files")}},
				{"catch-up/postgres", []contender{a.intoPostgres("postgres", true), a.subscription()}}}
		}}
}

func (a *arena) openPostgres() (err error) {
	if a.postgres, err = testenv.LaunchPostgresWith(testenv.PostgresOptions{Logical: true, Args: postgresArgs}); err != nil {
		return err
	}
	if err = a.postgres.RunScript("postgres", "postgres", "CREATE DATABASE "+database); err == nil {
		a.db, err = a.postgres.OpenAs("postgres", database)
	}
	return err
}

// These give the text of an order alike. PostgreSQL has no CRC32, so a row's checksum is the start of its MD5.
const (
	ordersInPostgres = `SELECT count(*) || E'\t' || sum(('x' || left(md5(concat_ws('|', id, customer_id, status, quantity, total, COALESCE((weight * 16)::int, -1), reference, email,
		COALESCE(note, ''), COALESCE(ship_on - date '1970-01-01', -1), (extract(epoch FROM created_at) * 1000000)::bigint, extract(epoch FROM updated_at)::bigint)), 8))::bit(32)::bigint) FROM `
	ordersInMySQL = `SELECT CONCAT(COUNT(*), '\t', SUM(CAST(CONV(LEFT(MD5(CONCAT_WS('|', id, customer_id, status, quantity, total, IFNULL(ROUND(weight * 16), -1), reference, email,
		IFNULL(note, ''), IFNULL(DATEDIFF(ship_on, '1970-01-01'), -1), TIMESTAMPDIFF(MICROSECOND, '1970-01-01', created_at), UNIX_TIMESTAMP(updated_at))), 8), 16, 10) AS UNSIGNED))) FROM orders`
	ordersInClickHouse = `SELECT count(), sum(reinterpretAsUInt32(reverse(substring(MD5(concatWithSeparator('|', id, customer_id, status, quantity, toDecimalString(total, 2),
		ifNull(toInt32(round(weight * 16)), -1), reference, email, ifNull(note, ''), ifNull(toInt32(ship_on), -1), toUnixTimestamp64Micro(created_at), toUnixTimestamp(updated_at))), 1, 4)))) FROM `
)

func (a *arena) describePostgres() error {
	a.tables = []table{{name: "orders"}}
	return errors.Join(a.db.QueryRowContext(a.ctx, "SELECT pg_current_wal_lsn()").Scan(&a.end.offset),
		a.db.QueryRowContext(a.ctx, ordersInPostgres+"orders").Scan(&a.tables[0].fingerprint))
}

func (a *arena) createSlot(name string) error {
	_, err := a.db.ExecContext(a.ctx, "SELECT pg_create_logical_replication_slot($1, 'pgoutput')", name)
	return err
}

// recvLogical is as fast as the server sends. It keeps nothing, so what is checked is that the server has decoded each transaction for it.
func (a *arena) recvLogical(contest string) contender {
	slot := func(run int) string { return runName("limit_"+contest, true, run) }
	return contender{name: "pg_recvlogical, to nowhere", prepare: func(run int) error { return a.createSlot(slot(run)) }, run: func(run int) (sample, error) {
		s, err := a.execute(exec.Command(a.postgres.Program("pg_recvlogical"), "--dbname="+a.postgres.URL("postgres", database), "--slot="+slot(run), "--start", "--no-loop",
			"--endpos="+a.end.offset, "--option=proto_version=1", "--option=publication_names=peers", "--file=/dev/null", "--fsync-interval=0"), nil)
		if err != nil {
			return s, err
		}
		return s, a.await(func() (through bool, err error) {
			err = a.db.QueryRowContext(a.ctx, "SELECT total_txns >= $2 FROM pg_stat_replication_slots WHERE slot_name = $1", slot(run), a.rows/500).Scan(&through)
			return through, err
		})
	}}
}

// onPostgresSink runs a script on the one server that is in turn tailrace's sink and a subscriber.
func (a *arena) onPostgresSink(database, script string) (err error) {
	if a.postgresSink == nil {
		a.postgresSink, err = testenv.LaunchPostgresWith(testenv.PostgresOptions{Args: postgresArgs})
	}
	if err != nil {
		return err
	}
	return a.postgresSink.RunScript("postgres", database, script)
}

func (a *arena) withPostgresSink(database string, use func(*sql.DB) error) error {
	db, err := a.postgresSink.OpenAs("postgres", database)
	if err != nil {
		return err
	}
	return errors.Join(use(db), db.Close())
}

func (a *arena) postgresURL(name string) (string, error) {
	if err := a.onPostgresSink("postgres", fmt.Sprintf(`SELECT 'CREATE DATABASE %s' WHERE '%[1]s' NOT IN (SELECT datname FROM pg_database) \gexec`, name)); err != nil {
		return "", err
	}
	return a.postgresSink.URL("postgres", name), nil
}

func (a *arena) intoPostgres(who string, follows bool) contender {
	return a.ours(who, follows, a.postgresURL, a.checkPostgres)
}

// checkPostgres knows only the orders. A copy of MySQL's is in a schema named after their database.
func (a *arena) checkPostgres(name string) (err error) {
	want, got, orders := a.tables[0].fingerprint, "", "orders"
	if a.postgres == nil {
		orders, err = database+".orders", a.db.QueryRowContext(a.ctx, ordersInMySQL).Scan(&want)
	}
	err = cmp.Or(err, a.withPostgresSink(name, func(db *sql.DB) error { return db.QueryRowContext(a.ctx, ordersInPostgres+orders).Scan(&got) }))
	if err == nil && got != want {
		err = fmt.Errorf("the copy is wrong: its rows and their checksum are %s, and the source's %s", got, want)
	}
	return cmp.Or(err, a.onPostgresSink("postgres", "DROP DATABASE "+name+" (FORCE)"), a.onPostgresSink("postgres", "CHECKPOINT"))
}

// copyFromFile has the server itself read a file in COPY's text format, into a table that tailrace has made.
func (a *arena) copyFromFile() contender {
	c, file := a.intoPostgres("peer", true), ""
	c.name, c.run = "COPY of a ready file", func(run int) (s sample, err error) {
		if file == "" {
			file = "/tmp/" + filepath.Base(a.dir) + ".copy" // where the server's own user may write
			to, _ := a.postgresURL("ready")
			if _, err = a.catchUp("ready", to); err == nil {
				err = a.onPostgresSink("ready", "COPY (SELECT * FROM "+database+".orders ORDER BY id) TO '"+file+"'; CHECKPOINT")
			}
		}
		if run == a.runs-1 {
			defer os.Remove(file)
		}
		name := runName("peer", true, run)
		if err == nil {
			s, err = a.timed(func() error { return a.onPostgresSink(name, "COPY "+database+".orders FROM '"+file+"'") })
		}
		return s, cmp.Or(err, a.checkPostgres(name))
	}
	return c
}

func (a *arena) subscription() contender {
	name := func(run int) string { return runName("subscription", true, run) }
	return contender{name: "native subscription", prepare: func(run int) error { return a.createSlot(name(run)) }, run: func(run int) (s sample, err error) {
		if err := errors.Join(a.onPostgresSink("postgres", "CREATE DATABASE "+name(run)), a.onPostgresSink(name(run), postgresOrdersScript+fmt.Sprintf(
			"CREATE SUBSCRIPTION %s CONNECTION '%s' PUBLICATION peers WITH (create_slot = false, copy_data = false, enabled = false)", name(run), a.postgres.URL("postgres", database)))); err != nil {
			return s, err
		}
		err = a.withPostgresSink(name(run), func(db *sql.DB) error {
			s, err = a.timed(func() error {
				if _, err := db.ExecContext(a.ctx, "ALTER SUBSCRIPTION "+name(run)+" ENABLE"); err != nil {
					return err
				}
				return a.await(func() (done bool, err error) { // the last row has come, and the last to be deleted has gone
					err = db.QueryRowContext(a.ctx, "SELECT EXISTS (SELECT FROM orders WHERE id = $1) AND NOT EXISTS (SELECT FROM orders WHERE id = $2)", a.rows, a.lastDeleted()).Scan(&done)
					return done, err
				})
			})
			return err
		})
		if err = cmp.Or(err, a.onPostgresSink(name(run), "DROP SUBSCRIPTION "+name(run))); err != nil {
			return s, err
		}
		return s, a.checkPostgres(name(run))
	}}
}

// lastDeleted is the order whose delete ends churn.
func (a *arena) lastDeleted() int { return a.rows/2 - 900 }
