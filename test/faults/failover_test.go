package faults

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
	"github.com/tailrace-cdc/tailrace/test/e2e"
)

// startReplica returns the primary's database on a new replica.
func startReplica(t *testing.T, primary *e2e.Source) *e2e.Source {
	server := testenv.StartMySQL(t, testenv.MySQLOptions{GTID: true, Args: []string{"--server-id=2"}})
	host, port, err := net.SplitHostPort(primary.Server.Addr)
	must(t, err)
	// An extra file, so that no offset means the same on both.
	server.Script(t, "", fmt.Sprintf("FLUSH LOCAL BINARY LOGS; CHANGE REPLICATION SOURCE TO SOURCE_HOST = '%s', SOURCE_PORT = %s, "+
		"SOURCE_USER = 'root', SOURCE_AUTO_POSITION = 1, GET_SOURCE_PUBLIC_KEY = 1; START REPLICA", host, port))
	replica := *primary
	replica.Server, replica.DB = server, server.DB(t, "")
	awaitReplica(t, primary, &replica)
	replica.DB = server.DB(t, primary.Database)
	return &replica
}

func awaitReplica(t *testing.T, primary, replica *e2e.Source) {
	if replica.Query("SELECT WAIT_FOR_EXECUTED_GTID_SET(?, 120)", primary.Query("SELECT @@gtid_executed").String()).String() != "0" {
		t.Fatalf("the replica doesn't catch up: %v", replica.Query("SHOW REPLICA STATUS"))
	}
}

func TestFailover(t *testing.T) {
	t.Parallel()
	for name, lacksLast := range map[string]bool{"complete": false, "lacking-the-last-transactions": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			shop := newShop(e2e.NewSourceOn(t, testenv.StartMySQL(t, testenv.MySQLOptions{GTID: true})))
			primary, replica := shop.Source, startReplica(t, shop.Source)
			address := newProxy(t, shop.URL())
			jobs := map[*e2e.Pipeline]*e2e.Job{}
			for _, kind := range e2e.SinkKinds {
				p := e2e.NewPipeline(t, primary, e2e.NewSink(t, kind), e2e.Set("source.url", address.url))
				jobs[p] = startLive(p)
			}
			shop.sell(100)
			// These die with rows in the sink that their checkpoints don't cover.
			var aheads []*e2e.Pipeline
			for kind, sessions := range map[e2e.SinkKind]string{e2e.ClickHouse: "1", e2e.MySQL: "2", e2e.PostgreSQL: "2"} {
				ahead := e2e.NewPipeline(t, primary, e2e.NewSink(t, kind), e2e.Set("source.url", address.url), e2e.Set("sink.parallelism", sessions), e2e.InBulk())
				ahead.CatchUp()
				aheads = append(aheads, ahead)
			}
			// This one is stopped with none, and its earlier writer's insert arrives only after the failover.
			late := e2e.NewPipeline(t, primary, e2e.NewSink(t, e2e.ClickHouse), e2e.Set("source.url", address.url))
			late.CatchUp()
			if awaitReplica(t, primary, replica); lacksLast {
				replica.Exec("STOP REPLICA")
			}
			shop.Exec("BEGIN; UPDATE orders SET note = 'late'; DELETE FROM orders WHERE id = 2; INSERT INTO visits VALUES (0, 'late'); COMMIT")
			for _, ahead := range aheads {
				ahead.Start(e2e.CrashAt("rows-written")).WaitCrash()
				ahead.Start(e2e.CrashAt("claimed")).WaitCrash()
			}
			for p, job := range jobs {
				p.WaitEqual(job)
			}
			if !lacksLast {
				awaitReplica(t, primary, replica)
			}

			primary.Server.Kill()
			replica.Exec("STOP REPLICA; RESET REPLICA ALL")
			shop.Source = replica
			shop.sell(10)
			address.redirect(replica.Server.Addr)
			shop.Exec("UPDATE orders SET note = 'promoted' WHERE id > 5")
			for p, job := range jobs {
				p.Source = replica
				finish(p, job)
				if !lacksLast && p.Sink.Kind() != e2e.ClickHouse { // whose rows may have been ahead of the checkpoint
					requireCopies(t, job, 2)
				}
			}
			for _, ahead := range aheads {
				ahead.Source = replica
				ahead.CatchUp()
				ahead.RequireEqual()
			}

			late.Source = replica
			if job := late.CatchUp(); len(job.Logged(e2e.TableCopying)) > 0 {
				t.Error("a copy that was not ahead was made again")
			}
			visits := late.Sink.Table("visits")
			_, err := late.Sink.Query("INSERT INTO " + visits + " SELECT * REPLACE (toUInt64(1000000) AS _version) FROM " + visits + " LIMIT 1")
			if err == nil || !strings.Contains(err.Error(), "_tailrace_floor") {
				t.Errorf("an insert with a version of the former server's gave %v", err)
			}
			late.RequireEqual()
		})
	}
}

func TestReplicaAsTheSource(t *testing.T) {
	t.Parallel()
	primary := e2e.NewSourceOn(t, testenv.StartMySQL(t, testenv.MySQLOptions{GTID: true}))
	writer := e2e.NewWriter(primary, e2e.WriterOptions{})
	replica := startReplica(t, primary)
	replica.Exec("SET GLOBAL super_read_only = ON")
	p := e2e.NewPipeline(t, replica, e2e.NewSink(t, e2e.ClickHouse), e2e.Set("source.snapshot.split.size", "200"))

	writer.Start()
	job := startLive(p)
	writer.WaitCommits(100)
	job.Kill()
	primary.Exec("ALTER TABLE accounts ADD extra INT DEFAULT 3")
	job = p.Start()
	job.WaitLog(e2e.Following)
	writer.WaitCommits(100)
	writer.Stop()
	awaitReplica(t, primary, replica)
	finish(p, job)
	p.Source = primary
	p.RequireEqual()
}

func TestAnotherSourceIsRefused(t *testing.T) {
	t.Parallel()
	for _, mode := range e2e.GTIDModes {
		t.Run(string(mode), func(t *testing.T) {
			t.Parallel()
			shop := newShop(e2e.NewSource(t, mode))
			other := *shop.Source
			other.Server = testenv.StartMySQL(t, testenv.MySQLOptions{GTID: mode == e2e.GTIDOn})
			other.Server.Script(t, "", "CREATE DATABASE "+other.Database)
			other.DB = other.Server.DB(t, other.Database)
			newShop(&other).sell(5)
			for _, kind := range e2e.SinkKinds {
				p := e2e.NewPipeline(t, shop.Source, e2e.NewSink(t, kind))
				p.CatchUp()
				p.Source = &other
				requireRefusal(t, p, 2, "the checkpoint is of another source")
				p.Source = shop.Source
				requireCopies(t, p.CatchUp(), 0)
				p.RequireEqual()
			}
		})
	}
}
