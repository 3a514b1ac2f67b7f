//go:build system

package e2e

import (
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

func TestAJobSurvivesAFailoverOfPostgres(t *testing.T) {
	t.Parallel()
	for name, loses := range map[string]bool{"whole": false, "with lost transactions": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			primary, p := ownPostgres(t, testenv.PostgresOptions{Version: "17"})
			standby, err := primary.LaunchStandby("--hot_standby_feedback=on", "--sync_replication_slots=on")
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(standby.Close)
			successor := &Source{Postgres: standby, Database: p.Source.Database, t: t}
			if successor.DB, err = standby.OpenAs(successor.Database, successor.Database); err != nil {
				t.Fatal(err)
			}
			defer successor.DB.Close()

			job := p.Start()
			job.WaitLog(AllLive)
			Eventually(t, "the slot to reach the standby", func() error {
				asSuperuser(t, p.Source, "UPDATE t SET v = v + 1; SELECT pg_log_standby_snapshot()")
				return successor.DB.QueryRow("SELECT 1 FROM pg_replication_slots WHERE synced AND NOT temporary").Scan(new(int))
			}, job)
			p.WaitEqual(job)
			job.Stop()
			if !loses {
				p.Source.Exec("INSERT INTO t VALUES (4, 4)")
			}
			awaitAnswer(t, successor, "SELECT pg_last_wal_replay_lsn() >= '"+p.Source.Query("SELECT pg_current_wal_lsn()").String()+"'", "true")
			asSuperuser(t, successor, "SELECT pg_promote()")
			if loses {
				p.Source.Exec("INSERT INTO t VALUES (5, 5)")
				p.CatchUp()
			}
			primary.Kill()

			p.Source = successor
			if successor.Exec("INSERT INTO t SELECT -i, 0 FROM generate_series(1, 500) i"); loses {
				requireGap(t, p, "has forked")
			} else {
				fleet{t, successor, []*Pipeline{p}}.requireCaughtUp(0)
			}
		})
	}
}

func TestAVirtualColumnDoesNotBreakTheApplicationsUpdates(t *testing.T) {
	t.Parallel()
	_, p := ownPostgres(t, testenv.PostgresOptions{Version: "18"})
	p.Source.Script("ALTER TABLE t ADD twice int GENERATED ALWAYS AS (2 * v) STORED, ADD thrice int GENERATED ALWAYS AS (3 * v) VIRTUAL, REPLICA IDENTITY FULL")
	cure := cureIn(t, printed[report](t, p, "check", 2))
	expectEnd(t, p.Start(), 2, "makes its updates and deletes fail")
	p.Source.Script("UPDATE t SET v = 1;" + cure)
	p.CatchUp()
	p.Source.Exec("UPDATE t SET v = 2")
	p.CatchUp()
	requireReads(t, p.Sink, "SELECT * FROM t WHERE id = 1", "1,2,4")
}
