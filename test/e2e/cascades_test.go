package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
)

var tableSinkKinds = []SinkKind{ClickHouse, MySQL, SQLite, PostgreSQL}

func flagCascades() Option { return Set("source.cascades", "flag") }

func TestCascadesTakeNoNewCopy(t *testing.T) {
	for _, name := range []string{"cascade-chain", "cascade-keys", "cascade-shapes", "cascade-statements"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := loadScenario(t, name)
			f := s.prepare(t, s.mode(0), tableSinkKinds...)
			f.catchUp()
			f.source.Script(s.during)
			for _, job := range f.start(StopAtLatest()) {
				if job.WaitExit(0); strings.Contains(job.Stderr(), TableCopying) || strings.Contains(job.Stderr(), "can't be indexed") {
					t.Errorf("%v took the slow way", job)
				}
			}
			f.requireEqual()
		})
	}
}

const dynasty = `CREATE TABLE kings (id INT PRIMARY KEY);
	CREATE TABLE dukes (id INT PRIMARY KEY, king INT, FOREIGN KEY (king) REFERENCES kings (id) ON DELETE CASCADE ON UPDATE CASCADE);
	CREATE TABLE squires (id INT PRIMARY KEY, duke INT, FOREIGN KEY (duke) REFERENCES dukes (id) ON DELETE CASCADE);
	INSERT INTO kings VALUES (1), (2), (3); INSERT INTO dukes SELECT 10*id, id FROM kings; INSERT INTO squires SELECT 10*id, id FROM dukes;`

func TestACascadeComesThroughTablesThatTheJobLeavesOut(t *testing.T) {
	for _, tables := range []string{"squires", "dukes,squires", "kings,squires"} {
		t.Run(tables, func(t *testing.T) {
			f := fleetAfter(t, GTIDOff, dynasty, Args("--tables", tables))
			f.compareOnly(strings.Split(tables, ",")...)
			jobs := f.live()
			f.source.Script("DELETE FROM kings WHERE id = 1; ALTER TABLE kings ADD name TEXT FIRST; UPDATE kings SET id = 4 WHERE id = 2")
			f.waitEqual(jobs)
			f.source.Script("DELETE FROM kings WHERE id = 4")
			f.finish(jobs)
			f.requireCopied(jobs, "squires", 1)
		})
	}
}

func TestAForeignKeyToATableThatIsLeftOutIsWatchedAtOnce(t *testing.T) {
	f := fleetAfter(t, GTIDOn, "CREATE TABLE parent (id INT PRIMARY KEY); CREATE TABLE child LIKE parent; "+
		"INSERT INTO parent VALUES (1), (2), (3); INSERT INTO child SELECT * FROM parent", Args("--tables", "child"))
	f.compareOnly("child")
	jobs := f.live()
	f.source.Script("SET foreign_key_checks = 0; ALTER TABLE child ADD FOREIGN KEY (id) REFERENCES parent (id) ON DELETE CASCADE; " +
		"SET foreign_key_checks = 1; DELETE FROM parent WHERE id = 1")
	f.waitEqual(jobs)
	f.source.Exec("DELETE FROM parent WHERE id = 2")
	f.finish(jobs)
	f.requireCopied(jobs, "child", 1)
}

func TestAParentThatCannotBeReadLeavesADoubtUntilItIsGranted(t *testing.T) {
	t.Parallel()
	source := NewSource(t, GTIDOn)
	source.Script(dynasty)
	f := fleet{t, source, []*Pipeline{NewPipeline(t, source, NewSink(t, SQLite), lookEverySecond())}}
	p, user := f.pipelines[0], f.connectAs("SELECT ON "+source.Qualified("squires"))
	p.Compare.Tables = []string{"squires"}
	p.CatchUp()
	job := p.Start()
	job.WaitLog(Following)
	awaitStanding(t, p, "a doubt", isUnhealthy("GRANT SELECT"), job)
	source.Exec("DELETE FROM dukes WHERE id = 10")
	p.WaitEqual(job)
	source.Script("DELETE FROM kings WHERE id = 2; GRANT SELECT ON " + source.Database + ".* TO " + user)
	p.WaitEqual(job)
	awaitStanding(t, p, "health", isHealthy, job)
}

func TestACascadeCrossesShardsAndDatabases(t *testing.T) {
	t.Parallel()
	source, other := NewSource(t, GTIDOn), NewSource(t, GTIDOn)
	other.Script("CREATE TABLE root (id INT PRIMARY KEY); INSERT INTO root VALUES (1), (2)")
	parent := other.Qualified("root")
	for index := range shardCount {
		child := nameIn(source, index, "child")
		source.Script("CREATE TABLE " + child + " (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES " + parent + " (id) ON DELETE CASCADE); INSERT INTO " + child + " VALUES (1), (2)")
		parent = child
	}
	p := NewPipeline(t, source, NewSink(t, ClickHouse))
	catchUpShards(p)
	other.Exec("DELETE FROM root WHERE id = 1")
	for _, job := range catchUpShards(p) {
		if copies := job.Logged(TableCopying); len(copies) > 0 {
			t.Errorf("it took a new copy: %v", copies)
		}
	}
	p.RequireEqual()
}

func TestLoadDataThatReplacesAParentCascades(t *testing.T) {
	t.Parallel()
	source, file := NewSource(t, GTIDOn), filepath.Join(t.TempDir(), "kings")
	if err := os.WriteFile(file, []byte("1\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	source.Script(dynasty + "SET GLOBAL local_infile = ON")
	f := fleet{t, source, []*Pipeline{NewPipeline(t, source, NewSink(t, SQLite))}}
	f.requireCaughtUp(3)
	mysql.RegisterLocalFile(file)
	source.Exec("LOAD DATA LOCAL INFILE '" + file + "' REPLACE INTO TABLE kings")
	f.requireCaughtUp(0)
	f.requireRows("squires", "id", "200;300")
}

func TestPendingRepairsShowAndKeepAJobFromEnding(t *testing.T) {
	t.Parallel()
	source := NewSource(t, GTIDOn)
	source.Script(dynasty)
	p := NewPipeline(t, source, NewSink(t, MySQL))
	p.CatchUp()
	source.Exec("DELETE FROM kings WHERE id < 3")
	release := lockTables(t, source, "dukes")
	job := p.Start(StopAtLatest(), listenAnywhere())
	awaitStanding(t, p, "pending repairs", func(s standing) bool { return s.Tables[0].PendingRepairs == 2 }, job)
	expectEnd(t, p.Command("status"), 0, "2 pending repairs")
	siteOf(job).await("/metrics", 200, `tailrace_table_pending_repairs{job_name="`+p.Name+`",table="`+source.Qualified("dukes")+`"} 2`)
	job.Kill()
	release()
	p.CatchUp()
	p.RequireEqual()
	if left := printed[standing](t, p, "status", 0).Tables[0].PendingRepairs; left != 0 {
		t.Errorf("%d repairs are still pending", left)
	}
}

func TestAChangelogIsFlaggedUnlessItMayFollowByANewCopy(t *testing.T) {
	t.Parallel()
	source := NewSource(t, GTIDOn)
	source.Script(dynasty)
	p, follow := NewPipeline(t, source, NewSink(t, Files)), Set("source.cascades", "follow")
	printed[report](t, p, "check", 0).require(t, false, "source.cascades = follow")
	job := p.Start()
	job.WaitLog(AllLive)
	source.Exec("DELETE FROM kings WHERE id = 1")
	awaitStanding(t, p, "a flag on the grandchild", isUnhealthy("resync "+source.Qualified("squires")+", or set source.cascades = follow"), job)
	if job.Stop(); operations(t, p.Sink.(*ChangelogSink), "squires")["t"] > 0 {
		t.Error("the table was copied again unasked")
	}
	p.Command("resync", Args("dukes", "squires")).WaitExit(0)
	p.CatchUp()
	p.RequireEqual()
	job = p.Start(follow)
	source.Exec("DELETE FROM kings WHERE id = 2")
	p.WaitEqual(job)
	awaitStanding(t, p, "health", isHealthy, job)
}

func TestACascadeKeepsToTransforms(t *testing.T) {
	t.Parallel()
	source := NewSource(t, GTIDOn)
	source.Script(`CREATE TABLE cards (card VARCHAR(20) PRIMARY KEY);
		CREATE TABLE charges (id INT PRIMARY KEY, card VARCHAR(20), FOREIGN KEY (card) REFERENCES cards (card) ON DELETE CASCADE);
		INSERT INTO cards VALUES ('4111111111111111'), ('4222'); INSERT INTO charges VALUES (1, '4111111111111111'), (2, '4222')`)
	p := NewPipeline(t, source, NewSink(t, SQLite), Args("--tables", "charges"),
		Set("transform", "[{filter: {exclude_fields: [card]}}, {field_rename: {specific: [{field_name: id, target_name: charge}]}}]"))
	p.CatchUp()
	source.Exec("DELETE FROM cards WHERE card LIKE '41%'")
	release := lockTables(t, source, "charges")
	job := p.Start()
	awaitStanding(t, p, "a pending repair", func(s standing) bool { return s.Tables[0].PendingRepairs > 0 }, job)
	job.Stop()
	requireReads(t, p.Sink, `SELECT COUNT(*), SUM(value LIKE '%"values"%') FROM _tailrace_checkpoint WHERE entry LIKE 'repair/%'`, "1,0")
	release()
	p.CatchUp()
	requireReads(t, p.Sink, "SELECT * FROM charges", "2")
}
