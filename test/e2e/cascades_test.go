package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
)

var tableSinkKinds = []SinkKind{ClickHouse, MySQL, SQLite, PostgreSQL}

func flagCascades() Option { return Set("source.cascades", "flag") }

func TestCascadesTakeNoNewCopy(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"cascade-chain", "cascade-keys", "cascade-shapes", "cascade-statements"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := loadScenario(t, name)
			f := s.prepare(t, s.mode(0), sampled(t, tableSinkKinds...)...)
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

func TestARowThatAwaitsItsRepairGivesUpItsUniqueValue(t *testing.T) {
	t.Parallel()
	for _, kind := range []SinkKind{MySQL, SQLite, PostgreSQL} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			source := NewSource(t, GTIDOn)
			source.Script(dynasty + `CREATE TABLE seals (duke INT, motto INT UNIQUE, FOREIGN KEY (duke) REFERENCES dukes (id) ON DELETE CASCADE);
				ALTER TABLE squires ADD badge INT UNIQUE; UPDATE squires SET badge = id; INSERT INTO seals SELECT id, king FROM dukes`)
			p := NewPipeline(t, source, NewSink(t, kind))
			p.CatchUp()
			p.Sink.Exec("CREATE UNIQUE INDEX one_badge ON " + p.Sink.Table("squires") + " (badge)")
			p.Sink.Exec("CREATE UNIQUE INDEX one_motto ON " + p.Sink.Table("seals") + " (motto)")
			source.Script("DELETE FROM kings WHERE id = 1; INSERT INTO squires VALUES (1, 20, 1), (2, 20, 100), (3, 30, 3); INSERT INTO seals VALUES (20, 1), (20, 7)")
			if copies := p.CatchUp().Logged(TableCopying); len(copies) > 0 {
				t.Errorf("it took a new copy: %v", copies)
			}
			p.RequireEqual()

			source.Script("ALTER TABLE squires DROP INDEX badge; DELETE FROM kings WHERE id = 3; INSERT INTO squires VALUES (4, 20, 1)")
			expectEnd(t, p.Start(StopAtLatest()), 1, "drop the unique index")
			p.Sink.Exec("DROP INDEX " + map[SinkKind]string{MySQL: "one_badge ON " + p.Sink.Table("squires"), SQLite: "one_badge", PostgreSQL: p.Sink.Table("one_badge")}[kind])
			p.CatchUp()
			p.RequireEqual()
		})
	}
}

func TestACascadeFindsChildrenThatTheSinkHoldsOtherwise(t *testing.T) {
	f := fleetAfter(t, GTIDOn, `CREATE TABLE parent (id INT PRIMARY KEY, name VARCHAR(9) COLLATE utf8mb4_bin UNIQUE);
		CREATE TABLE child (id VARCHAR(9) COLLATE latin1_bin PRIMARY KEY, name VARCHAR(9) COLLATE utf8mb4_bin, FOREIGN KEY (name) REFERENCES parent (name) ON DELETE CASCADE);
		INSERT INTO parent VALUES (1, 'a\0b'), (2, 'c'), (3, 'd'); INSERT INTO child VALUES ('nul', 'a\0b')`)
	f.catchUp()
	f.source.Script("INSERT INTO child VALUES ('a', 'c'); DELETE FROM parent WHERE id < 3; INSERT INTO child VALUES ('a ', 'd')")
	f.requireCaughtUp(0)
}

func TestAColumnThatRepairsLookUpMayGrowLong(t *testing.T) {
	t.Parallel()
	source := NewSource(t, GTIDOn)
	source.Script(`CREATE TABLE parent (name VARCHAR(9) CHARSET latin1 PRIMARY KEY); INSERT INTO parent VALUES ('a'), ('b');
		CREATE TABLE child (id INT PRIMARY KEY, name VARCHAR(9) CHARSET latin1, CONSTRAINT named FOREIGN KEY (name) REFERENCES parent (name) ON DELETE CASCADE);
		INSERT INTO child VALUES (1, 'a'), (2, 'b')`)
	p := NewPipeline(t, source, NewSink(t, PostgreSQL))
	p.CatchUp()
	source.Exec("DELETE FROM parent WHERE name = 'a'")
	p.CatchUp()
	source.Script(`ALTER TABLE child DROP FOREIGN KEY named, DROP INDEX named; ALTER TABLE child MODIFY name VARCHAR(9000) CHARSET latin1;
		INSERT INTO child VALUES (3, CONCAT(` + strings.Repeat("HEX(RANDOM_BYTES(1000)), ", 4) + `''))`)
	p.CatchUp()
	p.RequireEqual()
}

func TestARowThatGrowsTooWideForAPageMovesOutOfLine(t *testing.T) {
	t.Parallel()
	source := NewSource(t, GTIDOn)
	source.Script("CREATE TABLE t (id INT PRIMARY KEY) ENGINE = MyISAM; INSERT INTO t VALUES (1)")
	p := NewPipeline(t, source, NewSink(t, MySQL))
	p.CatchUp()
	for i := range 40 {
		source.Exec(fmt.Sprintf("ALTER TABLE t ADD c%d VARCHAR(250) CHARSET latin1", i))
		source.Exec(fmt.Sprintf("UPDATE t SET c%d = REPEAT('x', 250)", i))
	}
	p.CatchUp()
	p.RequireEqual()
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
