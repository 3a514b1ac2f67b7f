package e2e

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/crash"
	"github.com/tailrace-cdc/tailrace/test/judge"
)

// Batches of megabytes share an INSERT, which is still open at these crash points.
func TestLargeBatchesShareAnInsertAndSurviveKills(t *testing.T) {
	t.Parallel()
	source, sink := NewSource(t, GTIDOn), NewSink(t, ClickHouse)
	source.Script(lenient + "CREATE TABLE t (id INT PRIMARY KEY, v INT, pad TEXT); INSERT INTO t SELECT n, 0, REPEAT(MD5(n), 30) FROM " + numbered(20_000))
	p := NewPipeline(t, source, sink, Set("sink.batch.bytes", "2MiB"), Set("sink.flush.interval", "10s"))
	p.Start(CrashAt(string(crash.ChunkWritten) + ":2")).WaitCrash()
	source.Exec("DELETE FROM t WHERE id % 7 = 0")
	p.CatchUp()
	p.RequireEqual()

	source.Script("UPDATE t SET v = 1; UPDATE t SET v = 2 WHERE id % 2 = 0; DELETE FROM t WHERE id % 4 = 0; ALTER TABLE t ADD w INT DEFAULT 3; UPDATE t SET w = id")
	for _, point := range []string{"rows-written:3", "checkpoint-committed"} {
		p.Start(CrashAt(point)).WaitCrash()
	}
	p.CatchUp()
	p.RequireEqual()

	// A refusal that comes only as the INSERT ends still holds the checkpoint back.
	sink.Exec(fmt.Sprintf("ALTER TABLE %s ADD CONSTRAINT small CHECK v < 100", sink.Table("t")))
	source.Exec("UPDATE t SET v = IF(id = 19997, 100, 5)")
	expectEnd(t, p.Start(StopAtLatest()), 1, "small")
	sink.Exec(fmt.Sprintf("ALTER TABLE %s DROP CONSTRAINT small", sink.Table("t")))
	p.CatchUp()
	p.RequireEqual()
}

func TestFrozenWritersOpenInsertCannotOutlastASchemaChange(t *testing.T) {
	t.Parallel()
	source, sink := NewSource(t, GTIDOn), NewSink(t, ClickHouse)
	source.Script("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, v INT, pad TEXT)")
	p := NewPipeline(t, source, sink, Set("source.connect.timeout.ms", "3000"))
	p.CatchUp()
	inserts := " FROM system.processes WHERE query LIKE 'INSERT INTO%" + sink.Judge().(judge.ClickHouse).Database + "%pad%'"
	var ports string // the frozen writer's, as the server may list the next writer's INSERT a moment after its end
	first := p.Start(Set("sink.batch.bytes", "2MiB"), Set("sink.flush.interval", "10s"))
	Eventually(t, "a frozen writer with an open INSERT", func() error {
		first.Signal(syscall.SIGCONT)
		source.Script(lenient + "INSERT INTO t (v, pad) SELECT 7, REPEAT(MD5(n), 30) FROM " + numbered(3000))
		first.Signal(syscall.SIGSTOP)
		if ports = mustRead(t, sink, "SELECT toString(groupArray(port))"+inserts).String(); ports == "[]" {
			return errors.New("it has none")
		}
		return nil
	}, first)

	source.Script("ALTER TABLE t RENAME COLUMN v TO w")
	second := p.Start()
	second.WaitLog("table is altered")
	requireReads(t, sink, "SELECT count()"+inserts+" AND port IN "+ports, "0")
	first.Signal(syscall.SIGCONT)
	first.WaitLog("interrupted; trying again from the last checkpoint")
	p.WaitEqual(second)
}

// inserts counts the parts that a sink's copies have been sent, whatever has been merged since.
func inserts(t *testing.T, sink Sink) (count int) {
	t.Helper()
	text := mustRead(t, sink, "SELECT sum(last) FROM (SELECT max(max_block_number) last FROM system.parts WHERE database = '"+
		sink.Judge().(judge.ClickHouse).Database+"' AND table LIKE 't%' GROUP BY table)").String()
	if _, err := fmt.Sscan(text, &count); err != nil {
		t.Fatal(err)
	}
	return count
}

func forTables(count int, format string) (script string) {
	for table := range count {
		script += fmt.Sprintf(format+";\n", table)
	}
	return script
}

func TestAJobThatIsBehindGathersManyTablesOnDisk(t *testing.T) {
	t.Parallel()
	const tables, rounds = 12, 8
	source, sink := NewSource(t, GTIDOn), NewSink(t, ClickHouse)
	source.Script(forTables(tables, "CREATE TABLE t%d (id INT AUTO_INCREMENT PRIMARY KEY, v INT, pad TEXT)"))
	p := NewPipeline(t, source, sink, Set("sink.batch.bytes", "2MiB"), Set("sink.flush.interval", "1h"))
	p.CatchUp()
	write := func() {
		source.Script(lenient + "BEGIN;" + strings.Repeat(forTables(tables, "INSERT INTO t%d (v, pad) SELECT n, IF(n %% 9, REPEAT(MD5(n), 30), NULL) FROM "+numbered(200))+
			forTables(tables, "UPDATE t%d SET v = v + 1 ORDER BY id LIMIT 5"), rounds) + "COMMIT")
	}
	write()
	p.Start(CrashAt(string(crash.RowsWritten) + ":3")).WaitCrash()
	p.CatchUp()
	if got := inserts(t, sink); got > 2*tables {
		t.Errorf("%d tables got %d inserts", tables, got)
	}
	p.RequireEqual()

	source.Script(strings.Repeat(forTables(tables, "UPDATE t%d SET v = v + 1 ORDER BY id LIMIT 150"), 3))
	p.CatchUp(Set("source.spill.dir", filepath.Join(t.TempDir(), "missing"))).WaitLog("rows can't be gathered on disk, so ClickHouse gets smaller parts")
	p.RequireEqual()
}

func TestTablesShareABudgetOfParts(t *testing.T) {
	t.Parallel()
	const tables, perSecond, burst = 8, 1, 5
	source, sink := NewSource(t, GTIDOn), NewSink(t, ClickHouse)
	source.Script(forTables(tables, "CREATE TABLE t%d (id INT AUTO_INCREMENT PRIMARY KEY)"))
	p := NewPipeline(t, source, sink, Set("sink.parts-per-second", fmt.Sprint(perSecond)))
	p.CatchUp()
	began, job := time.Now(), p.Start()
	job.WaitLog(Following)
	Eventually(t, "three batches", func() error {
		source.Script("BEGIN;" + forTables(tables, "INSERT INTO t%d VALUES ()") + "COMMIT")
		if got := inserts(t, sink); got <= 2*tables {
			return fmt.Errorf("there are %d parts", got)
		}
		return nil
	}, job)
	if got, allowed := inserts(t, sink), tables+perSecond*(burst+int(time.Since(began).Seconds())+1); got > allowed {
		t.Errorf("the tables got %d parts, and the budget was %d", got, allowed)
	}
	p.Command("status").WaitExit(0)
	job.Stop()
	p.CatchUp()
	p.RequireEqual()
}
