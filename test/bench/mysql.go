package main

import (
	"errors"
	"fmt"
	"net"
	"os/exec"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

// startSink starts the one server that is in turn tailrace's sink and a replica.
func (a *arena) startSink() (err error) {
	if a.sink == nil {
		a.sink, err = testenv.LaunchMySQL(testenv.MySQLOptions{GTID: true, Args: append([]string{"--skip-log-bin", "--server-id=2",
			"--replica-parallel-workers=4", "--sync-relay-log=0"}, serverArgs...)})
	}
	return err
}

// intoMySQL leaves the server's local_infile off, as it is by default, unless the name ends in "load".
func (a *arena) intoMySQL(who string, follows bool) contender {
	return a.ours(who, follows, func(name string) (string, error) {
		if err := a.startSink(); err != nil {
			return "", err
		}
		return a.sink.RootURL(name), a.sink.RunScript("", fmt.Sprint("SET GLOBAL local_infile = ", strings.HasSuffix(who, "load")))
	}, a.checkMySQL)
}

func (a *arena) waysIntoMySQL(follows bool) []contender {
	ways := []contender{a.intoMySQL("one", follows), a.given("tailrace, local_infile", a.intoMySQL("one_load", follows))}
	if !follows {
		return ways
	}
	return append(ways, a.given("tailrace, 4 sessions", a.intoMySQL("several", true), "--set", "sink.parallelism=4"),
		a.given("tailrace, 4 sessions, local_infile", a.intoMySQL("several_load", true), "--set", "sink.parallelism=4"))
}

func (a *arena) mysqldump() contender {
	return contender{name: "mysqldump | mysql", run: func(int) (s sample, err error) {
		dump := a.source.Client("mysqldump", "--single-transaction", "--set-gtid-purged=OFF", "--databases", database)
		restore := a.sink.Client("mysql")
		if restore.Stdin, err = dump.StdoutPipe(); err == nil {
			s, err = a.timed(func() error { return errors.Join(dump.Start(), restore.Run(), dump.Wait()) })
		}
		if err != nil {
			return s, err
		}
		for _, cmd := range []*exec.Cmd{dump, restore} {
			s.cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
		}
		return s, a.checkMySQL(database)
	}}
}

func (a *arena) checkMySQL(database string) error {
	db, err := a.sink.Open("")
	if err != nil {
		return err
	}
	defer db.Close()
	if err := a.check(func(t *table) (string, error) { return a.fingerprintInMySQL(db, database, t) }); err != nil {
		return err
	}
	return a.sink.RunScript("", "DROP DATABASE "+database)
}

func (a *arena) replica() contender {
	return contender{name: "native replica, 4 workers", run: func(int) (sample, error) {
		host, port, _ := net.SplitHostPort(a.source.Addr)
		if err := a.sink.RunScript("", fmt.Sprintf(`RESET BINARY LOGS AND GTIDS; SET GLOBAL gtid_purged = '%s'; CREATE DATABASE %s; USE %[2]s; %s
			CHANGE REPLICATION SOURCE TO SOURCE_HOST = '%s', SOURCE_PORT = %s, SOURCE_USER = 'root', SOURCE_AUTO_POSITION = 1, GTID_ONLY = 1, REQUIRE_ROW_FORMAT = 1`,
			a.start.gtids, database, ordersScript, host, port)); err != nil {
			return sample{}, err
		}
		s, err := a.timed(func() error {
			return a.sink.RunScript("", "START REPLICA; DO WAIT_FOR_EXECUTED_GTID_SET('"+a.end.gtids+"', 36000)")
		})
		if err == nil {
			err = a.sink.RunScript("", "STOP REPLICA; RESET REPLICA ALL")
		}
		if err != nil {
			return s, err
		}
		return s, a.checkMySQL(database)
	}}
}
