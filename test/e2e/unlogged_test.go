package e2e

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

func isUnhealthy(why string) func(standing) bool {
	return func(s standing) bool { return !s.Healthy && strings.Contains(strings.Join(s.Problems, "\n"), why) }
}

func isHealthy(s standing) bool { return s.Healthy }

func TestAStatementHealsTheDatabasesThatItUsed(t *testing.T) {
	t.Parallel()
	source, other := NewSource(t, GTIDOn), NewSource(t, GTIDOn)
	source.Script("CREATE TABLE t (id INT PRIMARY KEY)")
	other.Script("CREATE TABLE quiet (id INT); CREATE TABLE loud (id INT); " +
		"CREATE TRIGGER copy AFTER INSERT ON loud FOR EACH ROW INSERT INTO " + source.Qualified("t") + " VALUES (NEW.id)")
	f := fleet{t, source, []*Pipeline{NewPipeline(t, source, NewSink(t, SQLite))}}
	f.requireCaughtUp(1)
	other.Script("SET binlog_format = STATEMENT; INSERT INTO quiet VALUES (1)")
	f.requireCaughtUp(0)
	other.Script("SET binlog_format = STATEMENT; INSERT INTO loud VALUES (1)")
	f.requireCaughtUp(1)

	// A trail is flagged, as a new copy would end it.
	trail := NewPipeline(t, source, NewSink(t, SQLite), Set("transform", "[{row_kind_extractor: {}}]"))
	job := trail.Start()
	job.WaitLog(AllLive)
	other.Script("SET binlog_format = STATEMENT; INSERT INTO loud VALUES (2)")
	awaitStanding(t, trail, "a flag", isUnhealthy("run tailrace resync"), job)
	trail.Command("resync", Args("t")).WaitExit(0)
	awaitStanding(t, trail, "health", isHealthy, job)
}

func TestSteadyStatementsAreNotHealthyAndLetAJobEnd(t *testing.T) {
	t.Parallel()
	source := NewSource(t, GTIDOff)
	source.Script("CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 0)")
	p := NewPipeline(t, source, NewSink(t, SQLite))
	stop := keepWriting(t, source, 1, 10*time.Millisecond, func(*rand.Rand) string { return "SET binlog_format = STATEMENT; UPDATE t SET n = n + 1" })
	p.CatchUp()
	job := p.Start()
	awaitStanding(t, p, "a flag", isUnhealthy("binlog_format"), job)
	stop()
	job.Stop()
	p.CatchUp()
	p.RequireEqual()
}

func TestAMergeTableFollowsMembersThatTheJobLeavesOut(t *testing.T) {
	t.Parallel()
	source := NewSource(t, GTIDOn)
	source.Script("CREATE TABLE jan (id INT) ENGINE = MyISAM; CREATE TABLE hits (id INT) ENGINE = MERGE UNION = (jan)")
	p := NewPipeline(t, source, NewSink(t, SQLite), Args("--tables", "hits"))
	p.Compare.Tables = []string{"hits"}
	job := p.Start()
	job.WaitLog(AllLive)
	for _, script := range []string{"INSERT INTO jan VALUES (1)", "CREATE TABLE feb LIKE jan; INSERT INTO feb VALUES (2); ALTER TABLE hits UNION = (jan, feb)",
		"INSERT INTO feb VALUES (3)", "TRUNCATE jan"} {
		source.Script(script)
		p.WaitEqual(job)
	}
}

func TestBlackholeRowsReachAChangelogAndNoCopy(t *testing.T) {
	t.Parallel()
	source := NewSource(t, GTIDOn)
	source.Script("CREATE TABLE outbox (id INT PRIMARY KEY) ENGINE = BLACKHOLE")
	f := fleet{t, source, []*Pipeline{NewPipeline(t, source, NewSink(t, SQLite)), NewPipeline(t, source, NewSink(t, Files))}}
	printed[report](t, f.pipelines[0], "check", 0).require(t, false, "BLACKHOLE")
	f.catchUp()
	f.after("INSERT INTO outbox VALUES (1)")
	f.pipelines[0].RequireEqual()
	if got := operations(t, f.pipelines[1].Sink.(*ChangelogSink), "outbox"); got["c"] != 1 {
		t.Errorf("the changelog has %v", got)
	}
}

// These need a server with settings of its own.
func TestWhatAServerKeepsOutOfItsBinlog(t *testing.T) {
	t.Parallel()
	server := testenv.StartMySQL(t, testenv.MySQLOptions{Args: []string{"--binlog-ignore-db=hidden", "--federated"}})
	source := NewSourceOn(t, server)
	source.Script("CREATE DATABASE hidden; CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE cache (id INT PRIMARY KEY) ENGINE = MEMORY; INSERT INTO cache VALUES (1)")
	p := NewPipeline(t, source, NewSink(t, SQLite), FollowNewTables(), Args("--tables", "*,hidden.*"))
	const cure = "source.trust-binlog-filters"
	printed[report](t, p, "check", 0).require(t, false, cure)
	job := p.Start()
	job.WaitLog(AllLive)
	awaitStanding(t, p, "a doubt", isUnhealthy(cure), job)
	job.Stop()

	// A restart empties a MEMORY table, which the server logs only when the table is next used.
	trusting := Set(cure, "true")
	if err := server.Restart(); err != nil {
		t.Fatal(err)
	}
	p.CatchUp(trusting)
	requireReads(t, p.Sink, "SELECT COUNT(*) FROM cache", "0")

	job = p.Start(trusting)
	job.WaitLog(Following)
	awaitStanding(t, p, "health", isHealthy, job)
	source.Script("CREATE TABLE remote (id INT PRIMARY KEY) ENGINE = FEDERATED CONNECTION = '" + server.RootURL(source.Database) + "/t'")
	awaitStanding(t, p, "a doubt", isUnhealthy("FEDERATED"), job)
	source.Script("CREATE TABLE hidden.later (id INT PRIMARY KEY)")
	expectEnd(t, job, 1, "keeps database hidden out of its binlog")

	p = &Pipeline{Source: source, Sink: p.Sink, Name: p.Name, t: t, options: []Option{trusting, Args("--tables", "*,!remote")}}
	job = p.Start()
	job.WaitLog(Following)
	awaitStanding(t, p, "health", isHealthy, job)
}
