package sqldb

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysqlerror"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// MySQLConfig describes a MySQL sink.
type MySQLConfig struct {
	Addr, User, Password string
	TLS                  *tls.Config
	// Database takes all tables. If it is empty, each goes into one named as at the source.
	Database string
	Job      string
	// Timeout bounds a connection attempt.
	Timeout time.Duration
	// Sessions is how many may write at once.
	Sessions int
	// Log may be nil.
	Log *slog.Logger
}

type mysqlDialect struct {
	*session
	database   string
	server     string
	foldsNames bool
	hasVectors bool
	// requiresKeys means that each table must have a primary key.
	requiresKeys bool
	// maxRow is what a row may take in its page.
	maxPacket, maxRow int
	collations        map[string]bool
	// loadsData means that the server takes LOAD DATA LOCAL.
	loadsData bool
	// writerLock is the named lock of the writer's own session.
	writerLock string
	// packets holds the text that is being sent, and the next.
	packets [2][]byte
}

// mysqlSettings are lax, so that zero dates and ENUM's error value go in as they
// are. Each insert checks its warnings, so nothing else is coerced.
const mysqlSettings = "SET SESSION time_zone = '+00:00', sql_mode = 'ALLOW_INVALID_DATES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION', " +
	"foreign_key_checks = 0, sql_safe_updates = 0, sql_notes = 1, autocommit = 1, sql_select_limit = 18446744073709551615, " +
	"wait_timeout = 86400, net_write_timeout = 86400, sql_big_selects = 1 /*!50708 , max_execution_time = 0 */ /*M!100101 , max_statement_time = 0 */ " +
	"/*!80000 , range_optimizer_max_mem_size = 0, explicit_defaults_for_timestamp = 1 */ /*M!101000 , explicit_defaults_for_timestamp = 1 */"

// OpenMySQL connects and writes nothing.
func OpenMySQL(ctx context.Context, c MySQLConfig) (*change.Sink, error) {
	config := mysql.NewConfig()
	config.Net, config.Addr, config.User, config.Passwd, config.TLS = "tcp", c.Addr, c.User, c.Password, c.TLS
	config.Timeout, config.InterpolateParams, config.MaxAllowedPacket, config.Logger = c.Timeout, true, 1<<30, &mysql.NopLogger{}
	config.ConnectionAttributes, config.MultiStatements = "program_name:tailrace", true
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	d := &mysqlDialect{session: &session{db: sql.OpenDB(connector), classify: classifyMySQL}, database: c.Database,
		writerLock: fmt.Sprintf("tailrace-writer-%.16x", sha256.Sum256([]byte(c.Database+"\x00"+c.Job)))}
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	if err = d.connect(ctx); err != nil {
		cure := "check sink.url and sink.tls, and that the server runs and lets this user in"
		if errors.As(err, new(*tls.CertificateVerificationError)) {
			cure = change.CertificateCure("sink")
		}
		err = fmt.Errorf("connect to the sink at %s: %w; %s", c.Addr, err, cure)
	} else {
		err = d.inspectServer(ctx, c.Addr)
	}
	if err != nil {
		d.close()
		return nil, err
	}
	s := d.sink()
	s.job, s.database, s.crew = c.Job, c.Database, newCrew(d, c.Sessions)
	s.working = &s.crew.working[0]
	return s.parts(c.Log, watch{s, d.holder}), nil
}

func (d *mysqlDialect) sink() *Sink {
	return &Sink{dialect: d, values: lenient{}, replacer: d, clonesTypes: true, annotates: true, session: d.session}
}

// configure chooses READ COMMITTED, which takes no gap locks, so that sessions which share a table don't block each other.
func (d *mysqlDialect) configure(ctx context.Context) error {
	return d.exec(ctx, mysqlSettings+"; SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")
}

func (d *mysqlDialect) inspectServer(ctx context.Context, addr string) error {
	if err := d.configure(ctx); err != nil {
		return err
	}
	rows, err := d.query(ctx, "SHOW GLOBAL VARIABLES WHERE Variable_name IN ('version', 'server_uuid', 'lower_case_table_names', 'max_allowed_packet', "+
		"'innodb_page_size', 'sql_require_primary_key', 'innodb_force_primary_key', 'local_infile')")
	if err != nil {
		return err
	}
	variables := map[string]string{"server_uuid": addr} // MariaDB has none
	for _, row := range rows {
		variables[row[0]] = row[1]
	}
	d.server, d.foldsNames = variables["server_uuid"], variables["lower_case_table_names"] != "0"
	d.hasVectors = !strings.HasPrefix(variables["version"], "8.") && !strings.Contains(variables["version"], "MariaDB")
	d.loadsData = variables["local_infile"] == "ON"
	d.requiresKeys = variables["sql_require_primary_key"] == "ON" || variables["innodb_force_primary_key"] == "ON"
	const pageOverhead, longestRow = 132, 16383
	pageSize, _ := strconv.Atoi(variables["innodb_page_size"])
	d.maxRow = min((cmp.Or(pageSize, 16<<10)-pageOverhead)/2, longestRow) - 1
	if d.maxPacket, err = strconv.Atoi(variables["max_allowed_packet"]); err != nil {
		return err
	}
	rows, err = d.query(ctx, "SELECT COLLATION_NAME FROM information_schema.COLLATIONS")
	d.collations = map[string]bool{}
	for _, row := range rows {
		d.collations[row[0]] = true
	}
	return err
}

func classifyMySQL(err error) error {
	var server *mysql.MySQLError
	switch {
	case err == nil:
		return nil
	case !errors.As(err, &server):
		return change.Transient(err)
	case server.Number == mysqlerror.LockWaitTimeout:
		return change.Busy(fmt.Errorf("%w: %w", errLockTimeout, err))
	case mysqlerror.PassesForWrite(server.Number):
		return change.Busy(err)
	case server.Number == 1062:
		return fmt.Errorf("%w: %w", err, change.ErrTaken)
	case server.Number == 1044 || server.Number == 1142:
		return fmt.Errorf("%w; grant the sink's user SELECT, INSERT, UPDATE, DELETE, CREATE, ALTER and DROP on that database", err)
	case server.Number == 1146 || server.Number == 1054:
		return fmt.Errorf("%w; if it was dropped or altered by hand, run tailrace resync for it", err)
	default:
		return err
	}
}

func (d *mysqlDialect) Identity() string { return "mysql://" + d.server + "/" + d.database }
func (d *mysqlDialect) Server() string   { return d.server }

func (d *mysqlDialect) Target(source change.TableName) change.TableName {
	if !fitsMySQL(source.Table) {
		source.Table = sink.Respell(source.Table, fitsMySQL)
	}
	return sink.Target(d.database, source)
}

func (d *mysqlDialect) Fold(name change.TableName) change.TableName {
	if d.foldsNames {
		return change.TableName{Database: strings.ToLower(name.Database), Table: strings.ToLower(name.Table)}
	}
	return name
}

func (d *mysqlDialect) quoteTable(name change.TableName) string {
	return sink.Backquote(name.Database) + "." + sink.Backquote(name.Table)
}

func (d *mysqlDialect) own(table string) change.TableName {
	return change.TableName{Database: sink.Home(d.database), Table: table}
}

func (d *mysqlDialect) quoteText(text string) string {
	return string(sink.AppendMySQLString(nil, []byte(text)))
}

func (d *mysqlDialect) script(ctx context.Context, statements ...string) ([][]string, error) {
	return d.query(ctx, strings.Join(statements, "; "))
}

func (d *mysqlDialect) opening(int) string     { return "BEGIN" }
func (d *mysqlDialect) lockRow() string        { return " FOR UPDATE" }
func (d *mysqlDialect) transactionalDDL() bool { return false }

// lockOf names the lock that tells which session has a number.
func (d *mysqlDialect) lockOf(number int) string {
	if number == 0 {
		return d.writerLock
	}
	return fmt.Sprint(d.writerLock, "-", number)
}

// seize takes a named lock, and ends the session that has it, which may hold row locks or be in the middle of an ALTER.
func (d *mysqlDialect) seize(ctx context.Context, lock string) error {
	for wait := 0; ; wait = 1 {
		state, err := d.query(ctx, "SELECT GET_LOCK(?, ?), IS_USED_LOCK(?)", lock, wait, lock)
		if err != nil || state[0][0] == "1" {
			return err
		}
		if holder, err := strconv.ParseUint(state[0][1], 10, 64); err == nil {
			const alreadyGone = 1094
			if err := d.exec(ctx, fmt.Sprint("KILL ", holder)); err != nil && !hasNumber(err, alreadyGone) {
				return fmt.Errorf("end the session of this job's earlier writer: %w; stop that process", err)
			}
		}
	}
}

func (d *mysqlDialect) endSession(ctx context.Context, number int) error {
	if err := d.seize(ctx, d.lockOf(number)); err != nil {
		return err
	}
	return d.exec(ctx, "DO RELEASE_LOCK(?)", d.lockOf(number))
}

func (d *mysqlDialect) fork(ctx context.Context, number int) (*Sink, error) {
	forked := *d
	forked.session, forked.packets = d.sibling(), [2][]byte{}
	err := forked.connect(ctx)
	if err == nil {
		err = forked.configure(ctx)
	}
	if err != nil {
		return forked.sink(), err
	}
	got, err := forked.query(ctx, "SELECT GET_LOCK(?, 0)", d.lockOf(number))
	if err == nil && got[0][0] != "1" {
		err = errors.New("another process has its lock")
	}
	return forked.sink(), err
}

func (d *mysqlDialect) takeOver(ctx context.Context, _ string) error {
	if err := d.seize(ctx, d.writerLock); err != nil {
		return err
	}
	if err := d.createDatabase(ctx, sink.Home(d.database)); err != nil {
		return err
	}
	const ofJob = " (job VARBINARY(256) NOT NULL, %s VARBINARY(64) NOT NULL, %s LONGTEXT CHARACTER SET utf8mb4 NOT NULL, PRIMARY KEY (job, %[1]s)) ENGINE = InnoDB"
	return errors.Join(
		d.exec(ctx, "CREATE TABLE IF NOT EXISTS "+d.quoteTable(d.own(sink.CheckpointTable))+fmt.Sprintf(ofJob, "entry", "value")),
		d.exec(ctx, "CREATE TABLE IF NOT EXISTS "+d.quoteTable(d.own(sink.RequestTable))+fmt.Sprintf(ofJob, "id", "request")))
}

// createDatabase asks first, since creating needs a grant even where the database exists.
func (d *mysqlDialect) createDatabase(ctx context.Context, name string) error {
	found, err := d.query(ctx, "SELECT 1 FROM information_schema.SCHEMATA WHERE SCHEMA_NAME = ?", name)
	if err != nil || len(found) > 0 {
		return err
	}
	return d.exec(ctx, "CREATE DATABASE IF NOT EXISTS "+sink.Backquote(name)+" CHARACTER SET utf8mb4")
}
