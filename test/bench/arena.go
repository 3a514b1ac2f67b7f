package main

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"reflect"
	"slices"
	"syscall"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

const database = "shop"

// An arena is the servers that a workload's contenders share.
type arena struct {
	ctx context.Context
	*options
	workload workload
	// twin, unless nil, has the servers of a peer that needs another source. It is opened, loaded and closed with this one.
	twin *arena

	dir string
	// arguments are added to each command of tailrace.
	arguments []string
	// Either source or postgres is set.
	source     *testenv.MySQL
	postgres   *testenv.Postgres
	db         *sql.DB
	clickhouse *testenv.ClickHouse
	// These are started for the first contender that needs them.
	postgresSink *testenv.Postgres
	sink         *testenv.MySQL
	connector    *testenv.Debezium
	broker       *testenv.Kafka
	registry     *testenv.Registry

	// route, if set, gives the URL by which tailrace is to reach a server.
	route func(url string) string

	// start and end are the binlog before and after the load.
	start, end place
	tables     []table
	// imageChecksums is what the first files that were checked added up to.
	imageChecksums int64
}

type place struct {
	file, offset, gtids string
}

var serverArgs = []string{"--innodb-buffer-pool-size=2G", "--innodb-redo-log-capacity=2G", "--default-time-zone=+00:00"}

func (a *arena) open() (err error) {
	if a.dir, err = os.MkdirTemp("", "tailrace-bench-"); err != nil {
		return err
	}
	if a.clickhouse, err = testenv.LaunchClickHouse(); err != nil {
		return err
	}
	if a.workload.fromPostgres {
		if err = a.openPostgres(); err != nil {
			return err
		}
		return a.workload.create(a)
	}
	if a.source, err = testenv.LaunchMySQL(testenv.MySQLOptions{GTID: true, Args: serverArgs}); err != nil {
		return err
	}
	if err = a.source.RunScript("", "CREATE DATABASE "+database); err != nil {
		return err
	}
	if a.db, err = a.source.Open(database); err != nil {
		return err
	}
	if err = a.workload.create(a); err != nil {
		return err
	}
	if a.start, err = a.head(); err != nil || a.twin == nil {
		return err
	}
	return a.twin.open()
}

func (a *arena) close() {
	if a.twin != nil {
		a.twin.close()
	}
	for _, s := range a.servers() {
		s.Close()
	}
	_ = os.RemoveAll(a.dir) // at worst some temporary files stay
}

type server interface {
	CPU() time.Duration
	Close()
}

// servers returns those that have been started.
func (a *arena) servers() []server {
	return slices.DeleteFunc([]server{a.source, a.postgres, a.clickhouse, a.sink, a.postgresSink, a.broker, a.registry}, func(s server) bool { return reflect.ValueOf(s).IsNil() })
}

func (a *arena) head() (p place, err error) {
	var filter string
	err = a.db.QueryRowContext(a.ctx, "SHOW BINARY LOG STATUS").Scan(&p.file, &p.offset, &filter, &filter, &p.gtids)
	return p, err
}

func (a *arena) load() (err error) {
	if a.twin != nil {
		if err = a.twin.load(); err != nil {
			return err
		}
	}
	if err = a.workload.load(a); err != nil {
		return err
	}
	if a.postgres != nil {
		return a.describePostgres()
	}
	if a.end, err = a.head(); err != nil {
		return err
	}
	if a.tables, err = a.describeTables(); err != nil {
		return err
	}
	// Or the source would write its pages out during the first contest.
	if _, err = a.db.ExecContext(a.ctx, "SET GLOBAL innodb_max_dirty_pages_pct_lwm = 0, innodb_max_dirty_pages_pct = 0"); err != nil {
		return err
	}
	return a.await(func() (bool, error) {
		var dirty int
		err := a.db.QueryRowContext(a.ctx, "SHOW GLOBAL STATUS LIKE 'Innodb_buffer_pool_pages_dirty'").Scan(new(string), &dirty)
		return dirty < 100, err
	})
}

func (a *arena) await(done func() (bool, error)) error {
	for {
		if is, err := done(); is || err != nil {
			return err
		}
		select {
		case <-a.ctx.Done():
			return a.ctx.Err()
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func (a *arena) serversCPU() (total time.Duration) {
	for _, s := range a.servers() {
		total += s.CPU()
	}
	return total
}

// timed measures work that the servers do by themselves.
func (a *arena) timed(work func() error) (sample, error) {
	syscall.Sync() // the last run's files are not this one's to write
	cpu, began := a.serversCPU(), time.Now()
	err := work()
	return sample{wall: time.Since(began), serversCPU: a.serversCPU() - cpu}, err
}

// execute measures a program from its start to its exit, or if done is given until that says so.
func (a *arena) execute(cmd *exec.Cmd, done func() (bool, error)) (sample, error) {
	var log bytes.Buffer
	cmd.Stderr = &log
	var process *testenv.Process
	var peakRSS func() int64
	s, err := a.timed(func() (err error) {
		if process, err = testenv.StartProcess(cmd); err != nil {
			return err
		}
		peakRSS = process.WatchPeakRSS()
		defer context.AfterFunc(a.ctx, process.Kill)()
		if done == nil && process.Wait().Success() {
			return nil
		}
		return a.await(func() (bool, error) {
			if !process.Running() {
				return false, errors.New(process.Wait().String())
			}
			return done()
		})
	})
	if process == nil {
		return s, err
	}
	if process.Kill(); err != nil {
		return s, fmt.Errorf("%s: %w\n%s", cmd.Path, err, log.Bytes()[max(0, log.Len()-4000):])
	}
	s.cpu, s.peakRSS = process.CPU(), peakRSS()
	return s, nil
}

// tailrace returns a command with default settings.
func (a *arena) tailrace(subcommand, name, to string, arguments ...string) *exec.Cmd {
	var from string
	if a.postgres != nil {
		from = a.postgres.URL("postgres", database)
	} else {
		from = a.source.CDCURL(database)
	}
	if a.route != nil {
		from, to = a.route(from), a.route(to)
	}
	return exec.Command(a.binary, slices.Concat([]string{subcommand, "--from", from, "--to", to, "--name", name}, a.arguments, arguments)...)
}

func (a *arena) catchUp(name, to string) (sample, error) {
	return a.execute(a.tailrace("run", name, to, "--set", "source.stop.mode=latest"), nil)
}

// ours is tailrace. If it follows, it starts from a checkpoint of before the load; if not, it takes a snapshot.
func (a *arena) ours(who string, follows bool, url func(name string) (string, error), check func(name string) error) contender {
	run := func(run int) (name string, s sample, err error) {
		name = runName(who, follows, run)
		to, err := url(name)
		if err == nil {
			s, err = a.catchUp(name, to)
		}
		return name, s, err
	}
	c := contender{name: "tailrace", run: func(number int) (sample, error) {
		name, s, err := run(number)
		if err != nil {
			return s, err
		}
		return s, check(name)
	}}
	if follows {
		c.prepare = func(number int) error {
			_, _, err := run(number)
			return err
		}
	}
	return c
}

func runName(who string, follows bool, run int) string {
	return fmt.Sprintf("%s_%s_%d", who, map[bool]string{true: "catch_up", false: "snapshot"}[follows], run)
}
