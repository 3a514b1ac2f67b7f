package e2e

import (
	"strings"
	"testing"
)

const twoTables = "CREATE TABLE a (id INT PRIMARY KEY); CREATE TABLE b LIKE a; INSERT INTO a VALUES (1); INSERT INTO b VALUES (2);"

func TestAnotherUnnamedJobIsRefusedAndAStandbyIsNot(t *testing.T) {
	t.Parallel()
	ForEachSink(t, func(t *testing.T, sink Sink) {
		source := NewSource(t, GTIDOn)
		source.Script(twoTables)
		p := NewPipeline(t, source, sink)
		p.Name = ""
		a, b := Args("--tables", "a"), Args("--tables", "b")
		first := p.Start(a)
		first.WaitLog(AllLive)
		standby, overlapping := p.Start(a), p.Start(Args("--tables", "a,b"))
		const cure = "give this job a name of its own with --name"
		for _, job := range []*Job{p.Start(b), p.Command("check", b), p.Command("resync", b, Args("--all")), overlapping} {
			expectEnd(t, job, 2, cure)
		}
		if printed[standing](t, p, "status", 0, b).Healthy {
			t.Error("a job that never ran is healthy")
		}
		standby.WaitLog(Standby)
		first.Stop()
		standby.WaitLog(Following)
		standby.Stop()
		expectEnd(t, p.Start(b), 2, cure)

		p.CatchUp(b, Args("--name", "second"))
		source.Script("INSERT INTO a VALUES (3)")
		p.CatchUp(a)
		p.RequireEqual()
		// The other cure, for the same job with other tables.
		source.Script("CREATE TABLE c LIKE a; INSERT INTO c VALUES (4)")
		p.CatchUp(Args("--tables", "c", "--name", "default"))
		p.RequireEqual()
	})
}

func TestATableOfARunningJobIsNotTaken(t *testing.T) {
	t.Parallel()
	forEachKind(t, append(SinkKinds, PostgreSQL, Kafka), func(t *testing.T, sink Sink) {
		source := NewSource(t, GTIDOn)
		source.Script(twoTables)
		owner := NewPipeline(t, source, sink)
		job := owner.Start()
		job.WaitLog(AllLive)
		dropData := Set("sink.data_save_mode", "DROP_DATA")
		taker := NewPipeline(t, source, sink, dropData)
		expectEnd(t, taker.Start(), 2, "a table has one writer")
		if sink.Kind() != Kafka { // a job of another server shares no lock with the owner
			far := NewSource(t, GTIDOff)
			far.Script(twoTables)
			expectEnd(t, NewPipeline(t, far, sink, dropData).Start(), 2, "a table has one writer")
		}
		source.Script("INSERT INTO a VALUES (5)")
		owner.WaitEqual(job)
		job.Stop()

		source.Script("DELETE FROM a WHERE id = 1")
		taker.CatchUp()
		taker.RequireEqual()
	})
}

func TestAJobThatStartsAgainKeepsItsTable(t *testing.T) {
	t.Parallel()
	source, sink := NewSource(t, GTIDOn), NewSink(t, MySQL)
	source.Script(twoTables)
	owner, taker := NewPipeline(t, source, sink), NewPipeline(t, source, sink, Set("sink.data_save_mode", "DROP_DATA"))
	owner.CatchUp()
	taker.Start(CrashAt("admitted")).WaitCrash()
	job := owner.Start()
	job.WaitLog(AllLive)
	expectEnd(t, taker.Start(), 1, "a table has one writer")
	source.Script("INSERT INTO a VALUES (5)")
	owner.WaitEqual(job)
}

func TestAnIdleJobNoticesThatItsCopyIsGoneOrAnothers(t *testing.T) {
	t.Parallel()
	source, sink := NewSource(t, GTIDOn), NewSink(t, MySQL)
	source.Script(twoTables)
	p := NewPipeline(t, source, sink)
	job := p.Start()
	job.WaitLog(AllLive)
	sink.Exec("DROP TABLE " + sink.Table("a"))
	awaitStanding(t, p, "a flag", func(s standing) bool { return !s.Healthy && s.Tables[0].Warning != "" }, job)
	p.Command("resync", Args("a")).WaitExit(0)
	p.WaitEqual(job)
	awaitStanding(t, p, "health", func(s standing) bool { return s.Healthy }, job)
	sink.Exec("ALTER TABLE " + sink.Table("b") + " COMMENT = 'tailrace copy other-1 step 1.1'")
	expectEnd(t, job, 1, "the sink already has a table")
}

func TestAnEndThatIsGivenTwiceIsRefused(t *testing.T) {
	t.Parallel()
	p := NewPipeline(t, NewSource(t, GTIDOn), NewSink(t, SQLite))
	for _, flag := range []string{"--from", "--to"} {
		job := p.Start(Args(flag, "jdbc:mysql://127.0.0.1:1/db?password=hunter2"))
		if expectEnd(t, job, 2, flag+" is given twice"); strings.Contains(job.Stderr(), "hunter2") {
			t.Errorf("the password is in %s", job.Stderr())
		}
	}
	requireUntouched(t, p.Sink)
}
