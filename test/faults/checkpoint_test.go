package faults

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/sink"
	"github.com/tailrace-cdc/tailrace/internal/testenv"
	"github.com/tailrace-cdc/tailrace/test/e2e"
)

func TestDamagedCheckpointIsRefused(t *testing.T) {
	t.Parallel()
	e2e.ForEachSink(t, func(t *testing.T, s e2e.Sink) {
		shop := newShop(e2e.NewSource(t, e2e.GTIDOn))
		p := e2e.NewPipeline(t, shop.Source, s)
		p.CatchUp()
		shop.sell(10)
		update := "UPDATE " + s.Table(sink.CheckpointTable) + " SET value = %s WHERE entry LIKE '%s'"
		if s.Kind() == e2e.ClickHouse {
			update = "ALTER TABLE " + s.Table(sink.CheckpointTable) + " UPDATE value = %s WHERE entry LIKE '%s' SETTINGS mutations_sync = 2"
		}
		for _, damage := range []struct{ entry, good, bad, complaint string }{
			{"head", `"sequence":`, `"sequence":1`, "the checkpoint is corrupt"},
			{"head", `{"format"`, `garbage`, "the checkpoint is corrupt"},
			{"table/%", `"note"`, `"mote"`, "the checkpoint is corrupt"},
			{"head", `{"format":1`, `{"format":99`, "written by a newer version"},
		} {
			s.Exec(fmt.Sprintf(update, fmt.Sprintf("replace(value, '%s', '%s')", damage.good, damage.bad), damage.entry))
			requireRefusal(t, p, 2, damage.complaint, "is left as it is")
			s.Exec(fmt.Sprintf(update, fmt.Sprintf("replace(value, '%s', '%s')", damage.bad, damage.good), damage.entry))
		}
		requireCopies(t, p.CatchUp(), 0)
		p.RequireEqual()

		s.Exec("DELETE FROM " + s.Table(sink.CheckpointTable) + " WHERE entry LIKE 'table/%' AND value LIKE '%visits%'")
		requireRefusal(t, p, 2, "the checkpoint is corrupt")
	})
}

func TestIdleTablesCostACommitNothing(t *testing.T) {
	t.Parallel()
	compareCommitCosts(t, e2e.SQLite, 300)
}

func compareCommitCosts(t *testing.T, kind e2e.SinkKind, many int) {
	fewEntries, fewBytes := commitCost(t, kind, 2)
	manyEntries, manyBytes := commitCost(t, kind, many)
	t.Logf("a commit writes %d entries of %d bytes beside 2 idle tables, and %d of %d beside %d", fewEntries, fewBytes, manyEntries, manyBytes, many)
	const longerNumbers = 40 // the head holds counts, times and a position
	if fewEntries == 0 || manyEntries > fewEntries || manyBytes > fewBytes+longerNumbers {
		t.Error("the cost of a commit grows with idle tables")
	}
}

// commitCost has the sink record each write to the checkpoint, and returns how many
// entries a running job's commits write between them, and the bytes of one each.
func commitCost(t *testing.T, kind e2e.SinkKind, idleTables int) (entries, bytes int) {
	shop := newShop(e2e.NewSourceOn(t, testenv.StartMySQL(t, testenv.MySQLOptions{Args: []string{"--innodb-file-per-table=OFF"}})))
	var script strings.Builder
	for i := range idleTables {
		fmt.Fprintf(&script, "CREATE TABLE idle%d (id INT PRIMARY KEY); INSERT INTO idle%[1]d VALUES (%[1]d);\n", i)
	}
	shop.Script(script.String())
	s := e2e.NewSink(t, kind)
	p := e2e.NewPipeline(t, shop.Source, s)
	job := p.Start()
	for live := 200; live < idleTables; live += 200 { // in steps, since each wait is bounded
		job.WaitLogCount(live, e2e.TableLive)
	}
	job.WaitLog(e2e.AllLive)
	job.Stop()
	job = p.Start()
	job.WaitLog(e2e.Following)

	writes, saved := s.Table("_tailrace_writes"), s.Table(sink.CheckpointTable)
	tap := s.Table("_tailrace_tap")
	if kind == e2e.ClickHouse {
		s.Exec("CREATE TABLE " + writes + " (entry String, bytes UInt64) ENGINE = Memory")
		s.Exec("CREATE MATERIALIZED VIEW " + tap + " TO " + writes + " AS SELECT entry, length(value) AS bytes FROM " + saved)
	} else {
		s.Exec("CREATE TABLE " + writes + " (entry TEXT, bytes INT)")
		s.Exec("CREATE TRIGGER " + tap + " AFTER INSERT ON " + saved + " FOR EACH ROW BEGIN INSERT INTO " + writes + " VALUES (NEW.entry, length(NEW.value)); END")
	}
	shop.sell(10)
	p.Compare.Tables = []string{"orders", "visits"}
	p.WaitEqual(job)
	job.Stop()
	rows, err := s.Query("SELECT max(bytes) FROM " + writes + " GROUP BY entry")
	must(t, err)
	for _, row := range rows {
		size, err := strconv.Atoi(row[0])
		must(t, err)
		bytes += size
	}
	p.Compare.Tables = nil
	p.RequireEqual()
	return len(rows), bytes
}
