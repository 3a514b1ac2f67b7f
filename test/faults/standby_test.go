package faults

import (
	"errors"
	"fmt"
	"syscall"
	"testing"

	"github.com/tailrace-cdc/tailrace/test/e2e"
)

func TestStandbyTakesOverFromADeadJob(t *testing.T) {
	t.Parallel()
	e2e.ForEachSink(t, func(t *testing.T, sink e2e.Sink) {
		shop := newShop(e2e.NewSource(t, e2e.GTIDOn))
		p := e2e.NewPipeline(t, shop.Source, sink)
		first, second := startLive(p), p.Start()
		second.WaitLog(standby)
		shop.sell(10)
		p.WaitEqual(first)
		if len(second.Logged(e2e.Following)) > 0 {
			t.Fatal("the standby ran beside the job")
		}

		shop.sell(500)
		first.Kill()
		shop.sell(10)
		finish(p, second)
		requireCopies(t, second, 0)
	})
}

// The first process wakes with changes and DDL in hand that its successor has long gone past.
func TestFrozenJobWakesAsAStandby(t *testing.T) {
	t.Parallel()
	e2e.ForEachSink(t, func(t *testing.T, sink e2e.Sink) {
		shop := newShop(e2e.NewSource(t, e2e.GTIDOn))
		p := e2e.NewPipeline(t, shop.Source, sink, e2e.Set("source.connect.timeout.ms", "3000"))
		p.CatchUp()
		interval := "1ms"
		if sink.Kind() == e2e.SQLite { // frozen in a write, it would keep the file locked
			interval = "1h"
		}
		first := p.Start(e2e.Set("sink.flush.interval", interval))
		first.WaitLog(e2e.Following)
		second := p.Start()
		second.WaitLog(standby)

		shop.sell(300)
		first.Signal(syscall.SIGSTOP)
		shop.Exec("UPDATE orders SET note = 'stale'; TRUNCATE visits; ALTER TABLE orders ADD extra INT; ALTER TABLE orders DROP extra")
		second.WaitLog(e2e.Following)
		shop.Exec("UPDATE orders SET note = 'fresh'; DELETE FROM orders WHERE id % 2")
		shop.sell(10)
		p.WaitEqual(second)

		first.Signal(syscall.SIGCONT)
		first.WaitLog(standby)
		p.RequireEqual()
		second.Kill()
		shop.sell(10)
		first.WaitLogCount(2, e2e.Following)
		first.Stop()
		requireCopies(t, p.CatchUp(), 0)
		p.RequireEqual()
		requireCopies(t, first, 0)
	})
}

// A trigger keeps one of the first process's further sessions in its transaction until that process is frozen.
func TestATakeoverEndsEverySession(t *testing.T) {
	t.Parallel()
	for _, kind := range []e2e.SinkKind{e2e.MySQL, e2e.PostgreSQL} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			shop, sink := newShop(e2e.NewSource(t, e2e.GTIDOn)), e2e.NewSink(t, kind)
			p := e2e.NewPipeline(t, shop.Source, sink, e2e.Set("source.connect.timeout.ms", "3000"), e2e.Set("sink.parallelism", "2"), e2e.InBulk())
			p.Compare.Tables = []string{"orders", "visits"}
			p.CatchUp()
			orders, gate := sink.Table("orders"), sink.Table("gate")
			sink.Exec("CREATE TABLE " + gate + " (id INT)")
			wait := fmt.Sprintf("WHILE NEW.id = 110 AND NOT EXISTS (SELECT 1 FROM %s) ", gate)
			running := "SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE INFO LIKE 'DO SLEEP(0.0171)'"
			if kind == e2e.MySQL {
				sink.Exec(fmt.Sprintf("CREATE TRIGGER %s BEFORE INSERT ON %s FOR EACH ROW BEGIN DECLARE opened INT DEFAULT 0; "+
					"WHILE NEW.id = 110 AND NOT opened DO DO SLEEP(0.0171); SELECT COUNT(*) INTO opened FROM %[1]s; END WHILE; END", gate, orders))
			} else {
				running = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND query LIKE 'COPY %takeover%'"
				sink.Exec(fmt.Sprintf("CREATE FUNCTION %s() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN %s LOOP PERFORM pg_sleep(0.02); END LOOP; RETURN NEW; END$$; "+
					"CREATE TRIGGER gate BEFORE INSERT ON %s FOR EACH ROW EXECUTE FUNCTION %[1]s()", gate, wait, orders))
			}
			open := func() { sink.Exec("INSERT INTO " + gate + " VALUES (1)") }
			defer open() // or a failure would leave the table locked
			first := p.Start()
			shop.sell(100)
			e2e.Eventually(t, "a session at the gate", func() error {
				if rows, err := sink.Query(running); err != nil || rows.String() == "0" {
					return errors.Join(errors.New("there is none"), err)
				}
				return nil
			}, first)
			first.Signal(syscall.SIGSTOP)
			open()
			shop.Exec("UPDATE orders SET note = 'fresh'")
			second := p.Start()
			p.WaitEqual(second)
			if retries := second.Logged(retrying); len(retries) > 0 {
				t.Errorf("the second process was held up: %v", retries)
			}
			first.Signal(syscall.SIGCONT)
			first.WaitLog(standby)
			p.RequireEqual()
		})
	}
}

func TestJobsOnOneSourceLeaveEachOtherAlone(t *testing.T) {
	t.Parallel()
	shop := newShop(e2e.NewSource(t, e2e.GTIDOn))
	jobs := map[*e2e.Pipeline]*e2e.Job{}
	for _, kind := range []e2e.SinkKind{e2e.SQLite, e2e.SQLite, e2e.ClickHouse, e2e.ClickHouse, e2e.MySQL, e2e.MySQL} {
		p := e2e.NewPipeline(t, shop.Source, e2e.NewSink(t, kind))
		p.Name = "default"
		jobs[p] = startLive(p)
	}
	shop.sell(10)
	for p, job := range jobs {
		p.WaitEqual(job)
		if len(job.Logged(retrying))+len(job.Logged(standby)) > 0 {
			t.Errorf("%v was disturbed", job)
		}
	}
}
