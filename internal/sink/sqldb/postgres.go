package sqldb

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// PostgresConfig describes a PostgreSQL sink.
type PostgresConfig struct {
	Host           string
	Port           int
	User, Password string
	TLS            *tls.Config
	Database       string
	// Schema takes all tables. If it is empty, a TableName's Database is its schema.
	Schema string
	Job    string
	// Timeout bounds a connection attempt.
	Timeout time.Duration
	// Sessions is how many may write at once.
	Sessions int
	Adjust   change.AdjustFunc
	// Log may be nil.
	Log *slog.Logger
}

type postgresDialect struct {
	*session
	config PostgresConfig
	// home is the schema of the bookkeeping tables.
	home string
	// server is as a PostgreSQL source spells its own.
	server string
	// settings starts each transaction. Those of the job's writer hold the advisory lock writerKey, plus their session's number.
	settings  string
	writerKey int64
}

// These override what a server's or user's defaults could break. A pooler such as PgBouncer takes only the
// parameters at the start, and keeps those up on each server connection. All else lasts for one transaction, as that is all that may be ours.
var postgresParameters = map[string]string{"application_name": "tailrace", "client_encoding": "UTF8", "standard_conforming_strings": "on", "TimeZone": "UTC", "DateStyle": "ISO"}

const postgresSettings = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL IntervalStyle = postgres; SET LOCAL extra_float_digits = 3; SET LOCAL lc_monetary = 'C'; " +
	"SET LOCAL bytea_output = hex; SET LOCAL xmloption = content; SET LOCAL array_nulls = on; " +
	"SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0; " +
	"SET LOCAL row_security = off" // a policy is then an error, and hides no row

// OpenPostgres connects and writes nothing.
func OpenPostgres(ctx context.Context, c PostgresConfig) (*change.Sink, error) {
	// Only the job says where and how to connect, so all that the PG variables could set is set again.
	config, err := pgx.ParseConfig("host=localhost port=5432 sslmode=disable sslrootcert='' sslnegotiation=postgres target_session_attrs=any password=-")
	if err != nil {
		return nil, fmt.Errorf("%w; unset the environment's PG variables", err)
	}
	config.Host, config.Port, config.User, config.Password, config.Database = c.Host, uint16(c.Port), c.User, c.Password, c.Database
	config.TLSConfig, config.Fallbacks, config.ConnectTimeout, config.RuntimeParams = c.TLS, nil, c.Timeout, postgresParameters
	config.DefaultQueryExecMode = pgx.QueryExecModeExec // a cached statement would not survive a schema change
	d := &postgresDialect{session: &session{db: stdlib.OpenDB(*config), classify: classifyPostgres, numbered: true}, config: c, settings: postgresSettings}

	// Jobs of one name that write to different schemas share the bookkeeping tables, but no checkpoint.
	prefix := ""
	if c.Schema != "" {
		prefix = doubleQuote(c.Schema) + "."
	}
	job := prefix + c.Job
	d.writerKey = advisoryKey("transaction " + job)
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	if err = d.connect(ctx); err != nil {
		cure := "check sink.url and sink.tls, that the database exists, and that the server runs and lets this user in"
		if errors.As(err, new(*tls.CertificateVerificationError)) {
			cure = change.CertificateCure("sink")
		}
		err = fmt.Errorf("connect to the sink at %s: %w; %s", d.addr(), err, cure)
	} else if err = d.inspectServer(ctx); err == nil {
		d.home, err = d.findHome(ctx, job)
	}
	if err != nil {
		d.close()
		return nil, err
	}
	s := d.sink()
	s.job, s.jobPrefix, s.crew = job, prefix, newCrew(d, c.Sessions)
	s.working = &s.crew.working[0]
	return s.parts(c.Log, watch{s, d.holder}), nil
}

func (d *postgresDialect) sink() *Sink {
	return &Sink{dialect: d, values: d, clonesTypes: true, annotates: true, holdsNaN: true, session: d.session}
}

func (d *postgresDialect) fork(ctx context.Context, _ int) (*Sink, error) {
	forked := *d
	forked.session = d.sibling()
	err := forked.connect(ctx)
	if err == nil { // a pooler lets in more clients than it serves
		err = forked.exec(ctx, "SELECT 1")
	}
	return forked.sink(), err
}

func (d *postgresDialect) endSession(ctx context.Context, number int) error {
	return d.endHolder(ctx, d.writerKey+int64(number), d.writerKey+int64(number))
}

func (d *postgresDialect) hasOnlyKey(ctx context.Context, c *change.Copy) (bool, error) {
	parts, err := d.query(ctx, "SELECT indexrelid::text, CASE WHEN indisunique AND indpred IS NULL THEN attname END FROM pg_index, unnest(indkey) k "+
		"LEFT JOIN pg_attribute ON attrelid = to_regclass(?) AND attnum = k WHERE indrelid = to_regclass(?) AND (indisunique OR indisexclusion)",
		d.quoteTable(c.Name), d.quoteTable(c.Name))
	return isOnlyKey(parts, postgresNames(c.Layout, c.Layout.KeyPositions())), err
}

func (d *postgresDialect) inspectServer(ctx context.Context) error {
	state, err := d.query(ctx, "SELECT current_setting('server_encoding'), current_setting('synchronous_commit')")
	switch {
	case err != nil:
		return err
	case state[0][0] != "UTF8":
		return fmt.Errorf("the sink's database has the encoding %s, which can't hold all text; name one in sink.url that was created with ENCODING 'UTF8'", state[0][0])
	case state[0][1] == "off":
		d.settings += "; SET LOCAL synchronous_commit = local"
	}
	// A user who may not ask is not kept from writing.
	if own, _ := d.query(ctx, "SELECT system_identifier || '/' || d.oid FROM pg_control_system(), pg_database d WHERE datname = current_database()"); len(own) > 0 {
		d.server = own[0][0]
	}
	var server *pgconn.PgError
	if err = d.withSettings(ctx, func() error { return nil }); errors.As(err, &server) && strings.Contains(server.Message, "statement pooling") {
		return errors.New("the sink is a pooler that allows no transactions; set its pool_mode to session or transaction, or point sink.url at the server itself")
	}
	return err
}

// findHome returns the schema that has the job's checkpoint, so that no grant
// moves it. For a new job that is _tailrace or else one where the user may write.
func (d *postgresDialect) findHome(ctx context.Context, job string) (string, error) {
	kept, err := d.query(ctx, "SELECT n.nspname FROM "+postgresTables+" WHERE c.relname = ? AND c.relkind = 'r' AND has_schema_privilege(n.oid, 'USAGE') "+
		"AND pg_has_role(c.relowner, 'USAGE') ORDER BY 1", sink.CheckpointTable)
	if err != nil {
		return "", err
	}
	for _, row := range kept {
		found, err := d.query(ctx, "SELECT 1 FROM "+d.quoteTable(change.TableName{Database: row[0], Table: sink.CheckpointTable})+" WHERE job = ? LIMIT 1", job)
		if err != nil || len(found) > 0 {
			return row[0], err
		}
	}
	const preferred = change.BookkeepingPrefix
	writable, err := d.query(ctx, "SELECT name FROM (SELECT nspname::text AS name FROM pg_namespace n WHERE nspname !~ '^(pg_|information_schema$)' "+
		"AND has_schema_privilege(oid, 'USAGE') AND has_schema_privilege(oid, 'CREATE') "+
		"AND NOT EXISTS (SELECT FROM pg_class WHERE relnamespace = n.oid AND relname = ? AND NOT pg_has_role(relowner, 'USAGE')) "+
		"UNION SELECT name FROM unnest(ARRAY[?::text, ?::text]) name WHERE name <> '' AND has_database_privilege(current_database(), 'CREATE') "+
		"AND NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = name)) usable ORDER BY name <> ?, name <> ?, name IS DISTINCT FROM current_schema(), name LIMIT 1",
		sink.CheckpointTable, preferred, postgresName(d.config.Schema), preferred, postgresName(d.config.Schema))
	if len(writable) == 0 {
		return cmp.Or(d.config.Schema, preferred), err // Check names the grant
	}
	return writable[0][0], err
}

// passingPostgresCodes start the errors of a server that is unreachable, busy, out of room, stopping or, as in a failover, read-only.
var passingPostgresCodes = []string{"08", "25006", "25P03", "25P04", "40", "53", "55006", "55P03", "57", "58", "72"}

const resyncCure = "if it was dropped or altered by hand, run tailrace resync for it"

var postgresCures = map[string]string{
	"42501": "the sink's user must own the job's tables, and have USAGE and CREATE on their schemas",
	"42P01": resyncCure,
	"42703": resyncCure,
	"2BP01": "drop the view or other object of yours that depends on what must go, and start the job again; if the table is parked, also run tailrace resync for it",
	"54000": "if a key is too long for its index, run tailrace resync for the table; if a row is too big, leave some columns out with a filter transform",
}

func classifyPostgres(err error) error {
	var server *pgconn.PgError
	switch {
	case err == nil:
		return nil
	case !errors.As(err, &server):
		return change.Transient(err)
	case server.Code == "55P03":
		return change.Busy(fmt.Errorf("%w: %w", errLockTimeout, err))
	case slices.ContainsFunc(passingPostgresCodes, func(code string) bool { return strings.HasPrefix(server.Code, code) }):
		return change.Busy(err)
	case server.Code == "23505":
		return fmt.Errorf("%w: %w", err, change.ErrTaken)
	case server.Code == "2BP01": // only the detail names them
		return fmt.Errorf("%w (%s); %s", err, strings.ReplaceAll(server.Detail, "\n", ", "), postgresCures[server.Code])
	case postgresCures[server.Code] != "":
		return fmt.Errorf("%w; %s", err, postgresCures[server.Code])
	default:
		return err
	}
}

func (d *postgresDialect) addr() string {
	return net.JoinHostPort(d.config.Host, strconv.Itoa(d.config.Port))
}

func (d *postgresDialect) Identity() string {
	return "postgres://" + d.addr() + "/" + d.config.Database + "/" + d.config.Schema
}

func (d *postgresDialect) Server() string { return d.server }

func (d *postgresDialect) Target(source change.TableName) change.TableName {
	return sink.Target(d.config.Schema, source)
}

func (d *postgresDialect) Fold(name change.TableName) change.TableName {
	return change.TableName{Database: postgresName(name.Database), Table: postgresName(name.Table)}
}

func (d *postgresDialect) quoteTable(name change.TableName) string {
	name = d.Fold(name)
	return doubleQuote(name.Database) + "." + doubleQuote(name.Table)
}

func (d *postgresDialect) own(table string) change.TableName {
	return change.TableName{Database: d.home, Table: table}
}

func (d *postgresDialect) opening(session int) string {
	return fmt.Sprintf("%s; SELECT pg_advisory_xact_lock(%d)", d.settings, d.writerKey+int64(session))
}

func (d *postgresDialect) quoteText(text string) string { return singleQuote(text) }

// raw lends out the driver's own connection.
func (d *postgresDialect) raw(use func(*pgconn.PgConn) error) error {
	return d.conn.Raw(func(driver any) error { return use(driver.(*stdlib.Conn).Conn().PgConn()) })
}

func (d *postgresDialect) script(ctx context.Context, statements ...string) (rows [][]string, err error) {
	var results []*pgconn.Result
	if err := d.raw(func(conn *pgconn.PgConn) (err error) {
		results, err = conn.Exec(ctx, strings.Join(statements, "; ")).ReadAll()
		return err
	}); err != nil {
		return nil, d.classify(err)
	}
	for _, values := range results[len(results)-1].Rows {
		row := make([]string, len(values))
		for i, value := range values {
			row[i] = string(value)
		}
		rows = append(rows, row)
	}
	return rows, nil
}

func (d *postgresDialect) withSettings(ctx context.Context, statements func() error) error {
	err := d.exec(ctx, d.settings)
	if err == nil {
		err = statements()
	}
	return cmp.Or(err, d.exec(ctx, "ROLLBACK"))
}

func (d *postgresDialect) lockRow() string        { return " FOR UPDATE" }
func (d *postgresDialect) transactionalDDL() bool { return true }

func (d *postgresDialect) putEntries(table, tuples string) string {
	return "INSERT INTO " + table + " (job, entry, value) VALUES " + tuples + " ON CONFLICT (job, entry) DO UPDATE SET value = excluded.value"
}

func (d *postgresDialect) withSavepoint(ctx context.Context, statements func() error) error {
	if err := d.exec(ctx, "SAVEPOINT shelter"); err != nil {
		return err
	}
	err := statements()
	if err == nil {
		return d.exec(ctx, "RELEASE shelter")
	}
	if lost := d.exec(ctx, "ROLLBACK TO shelter; RELEASE shelter"); lost != nil && !change.IsTransient(err) {
		return change.Transient(lost)
	}
	return err
}

// advisoryKey turns a name into the key of an advisory lock.
func advisoryKey(name string) int64 {
	sum := sha256.Sum256([]byte("tailrace " + name))
	return int64(binary.BigEndian.Uint64(sum[:]) >> 1)
}

func (d *postgresDialect) takeOver(ctx context.Context, job string) error {
	// The first release held the second lock for its session.
	if err := d.endHolder(ctx, d.writerKey, advisoryKey("writer "+job)); err != nil {
		return err
	}
	return d.createBookkeeping(ctx)
}

// endHolder ends a transaction of an earlier writer's that doesn't end by itself, as it holds locks. An advisory lock tells
// which that is. Behind a pooler the session may be another client's a moment later, so it is ended only while that very transaction runs.
func (d *postgresDialect) endHolder(ctx context.Context, key, otherKey int64) error {
	const holders = " FROM pg_locks l JOIN pg_stat_activity a USING (pid) WHERE locktype = 'advisory' AND granted AND objsubid = 1 AND datname = current_database() " +
		"AND application_name = 'tailrace' AND state IS DISTINCT FROM 'idle' AND pid <> pg_backend_pid() AND (classid::bigint << 32 | objid::bigint) IN (?, ?)"
	const patience, pause = 10, 0.05
	holder, err := d.query(ctx, "SELECT virtualtransaction"+holders, key, otherKey)
	for tries := 0; len(holder) > 0 && err == nil; tries++ {
		holder, err = d.query(ctx, "SELECT virtualtransaction, CASE WHEN ? THEN pg_terminate_backend(pid) END, pg_sleep(?)::text"+holders+" AND virtualtransaction = ?",
			tries >= patience, pause, key, otherKey, holder[0][0])
	}
	if err != nil {
		return fmt.Errorf("end the transaction of this job's earlier writer: %w; stop that process", err)
	}
	return nil
}

func (d *postgresDialect) createBookkeeping(ctx context.Context) error {
	err := d.exec(ctx, d.settings)
	if err == nil {
		err = d.createSchema(ctx, d.home)
	}
	if err != nil {
		return err
	}
	const ofJob = "CREATE TABLE IF NOT EXISTS %s (job text NOT NULL, %s text NOT NULL, %s text NOT NULL, PRIMARY KEY (job, %[2]s))"
	return d.run(ctx, lockCreation,
		fmt.Sprintf(ofJob, d.quoteTable(d.own(sink.CheckpointTable)), "entry", "value"),
		fmt.Sprintf(ofJob, d.quoteTable(d.own(sink.RequestTable)), "id", "request"), "COMMIT")
}

// lockCreation has jobs take turns, since IF NOT EXISTS fails when two create a thing at once.
var lockCreation = fmt.Sprintf("SELECT pg_advisory_xact_lock(%d)", advisoryKey("creation"))

// createSchema asks first, since creating needs a grant even where the schema exists.
func (d *postgresDialect) createSchema(ctx context.Context, name string) error {
	name = postgresName(name)
	for _, unlessFound := range []string{lockCreation, "CREATE SCHEMA " + doubleQuote(name)} {
		found, err := d.query(ctx, "SELECT 1 FROM pg_namespace WHERE nspname = ?", name)
		if err != nil || len(found) > 0 {
			return err
		}
		if err := d.exec(ctx, unlessFound); err != nil {
			return err
		}
	}
	return nil
}

// run executes statements, all in one round trip.
func (d *postgresDialect) run(ctx context.Context, statements ...string) error {
	return d.exec(ctx, strings.Join(statements, "; "))
}
