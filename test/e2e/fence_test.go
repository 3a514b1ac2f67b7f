package e2e

import (
	"fmt"
	"slices"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

func startSemiSyncServer(t *testing.T, mode GTIDMode) *testenv.MySQL {
	return testenv.StartMySQL(t, testenv.MySQLOptions{GTID: mode == GTIDOn,
		Args: []string{"--plugin-load-add=semisync_source.so", "--rpl-semi-sync-source-timeout=3600000"}})
}

// holdInSemiSync runs a script whose commit is logged and stays invisible until release.
func holdInSemiSync(t *testing.T, source *Source, script string) (release func()) {
	enabled := source.Query("SHOW GLOBAL VARIABLES LIKE 'rpl\\_semi\\_sync\\_%\\_enabled'")[0][0] // its name differs by release
	source.Exec("SET GLOBAL " + enabled + " = ON")
	done := make(chan error, 1)
	go func() { done <- source.Server.RunScript(source.Database, script) }()
	Eventually(t, "the commit to wait for a replica", func() error {
		if waiting := source.Query("SHOW GLOBAL STATUS LIKE 'Rpl_semi_sync_%_wait_sessions'"); waiting[0][1] != "1" {
			return fmt.Errorf("%v", waiting)
		}
		return nil
	})
	return func() {
		source.Exec("SET GLOBAL " + enabled + " = OFF")
		if err := <-done; err != nil {
			t.Fatal(err)
		}
	}
}

func TestUpdateHeldInSemiSyncIsKeptByTheFence(t *testing.T) {
	t.Parallel()
	for _, mode := range GTIDModes {
		t.Run(string(mode), func(t *testing.T) {
			t.Parallel()
			requireFence(t, startSemiSyncServer(t, mode), "update", "xa")
		})
	}
}

func requireFence(t *testing.T, server *testenv.MySQL, commits ...string) {
	const update = "UPDATE t SET v = 'new'"
	for name, c := range map[string]struct{ before, held string }{
		"update": {"", update},
		"xa":     {"XA START 'x'; " + update + "; XA END 'x'; XA PREPARE 'x'", "XA COMMIT 'x'"},
	} {
		if !slices.Contains(commits, name) {
			continue
		}
		t.Run(name, func(t *testing.T) {
			source := NewSourceOn(t, server)
			source.Script("CREATE TABLE t (id INT PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1, 'old');" + c.before)
			fenced, unfenced := toEverySink(t, source), NewPipeline(t, source, NewSink(t, SQLite), Env("TAILRACE_WITHOUT=fence"))

			release := holdInSemiSync(t, source, c.held)
			jobs := fenced.start()
			unfenced.CatchUp()
			for _, job := range jobs {
				job.WaitLog(waiting)
			}
			release()

			fenced.finish(jobs)
			unfenced.CatchUp()
			requireReads(t, unfenced.Sink, "SELECT v FROM t", "old")
		})
	}
}
