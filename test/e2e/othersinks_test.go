package e2e

import (
	"strings"
	"testing"
)

// TestCasesInOtherSinks takes the way that covers most. TestLongCases takes the others.
func TestCasesInOtherSinks(t *testing.T) {
	forEachCase(t, func(t *testing.T, s scenario) {
		f := s.prepare(t, s.mode(0), sampled(t, OtherSinkKinds...)...)
		s.runKilled(f)
		for _, pipeline := range f.pipelines {
			if _, isChangelog := pipeline.Sink.(*ChangelogSink); !isChangelog && strings.HasPrefix(s.name, "value-") {
				printed[verdict](t, pipeline, "verify", 0)
			}
		}
	})
}

func TestRepairInPostgreSQLAndOverHTTP(t *testing.T) {
	t.Parallel()
	f := scenario{before: `CREATE TABLE t (id INT, code VARCHAR(8), kind ENUM('a','b'), at DATETIME(3), v INT, PRIMARY KEY (id, code, kind, at));
		INSERT INTO t VALUES (1, 'it''s ?', 'a', '2020-01-02 03:04:05.678', 1), (2, 'x', 'b', '2020-01-02', 2)`}.prepare(t, GTIDOn, PostgreSQL, ClickHouseHTTP)
	f.catchUp()
	for _, p := range f.pipelines {
		if p.Sink.Kind() == PostgreSQL {
			p.Sink.Exec("UPDATE " + p.Sink.Table("t") + " SET v = 9 WHERE id = 1")
		} else {
			p.Sink.Exec("ALTER TABLE " + p.Sink.Table("t") + " UPDATE v = 9 WHERE id = 1 SETTINGS mutations_sync = 2")
		}
		job := p.Start()
		job.WaitLog(Following)
		if got := printed[verdict](t, p, "verify", 3).differences(); len(got) != 1 || !strings.HasSuffix(got[0], " 1 v") {
			t.Errorf("%s: verify found %q", p.Sink.Kind(), got)
		}
		p.Command("resync", Args("t")).WaitExit(0)
		p.WaitEqual(job)
		job.Stop()
	}
}
