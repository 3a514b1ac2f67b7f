package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/admin"
	"github.com/tailrace-cdc/tailrace/internal/crash"
)

var everySink = []SinkKind{ClickHouse, MySQL, SQLite, PostgreSQL, Kafka, Files}

// jobsIn returns the name, state and number of tables of those jobs in a sink whose names start with one of the pipelines'.
func jobsIn(t *testing.T, sink Sink, pipelines ...*Pipeline) string {
	t.Helper()
	job := StartJob(t, Args("jobs", "--to", sink.URL(), "--json"))
	job.WaitExit(0)
	var listed struct{ Jobs []admin.ListedJob }
	if err := json.Unmarshal([]byte(job.Stdout()), &listed); err != nil {
		t.Fatal(err)
	}
	var lines []string
	for i, p := range pipelines {
		for _, j := range listed.Jobs {
			if rest, is := strings.CutPrefix(j.Name, p.Name); is {
				lines = append(lines, fmt.Sprintf("%d%s %s %d", i, rest, j.State, j.Tables))
			}
		}
	}
	return strings.Join(lines, ", ")
}

func requireJobs(t *testing.T, want string, pipelines ...*Pipeline) {
	t.Helper()
	if got := jobsIn(t, pipelines[0].Sink, pipelines...); got != want {
		t.Errorf("the sink's jobs are %q, want %q", got, want)
	}
}

func requireNoCopying(t *testing.T, jobs ...*Job) {
	t.Helper()
	for _, job := range jobs {
		if copied := job.Logged(TableCopying); len(copied) > 0 {
			t.Errorf("%v copied again: %v", job, copied)
		}
	}
}

func TestARenamedJobGoesOnWithoutANewCopy(t *testing.T) {
	t.Parallel()
	forEachKind(t, everySink, func(t *testing.T, sink Sink) {
		source := NewPostgresSource(t)
		if slices.Contains([]SinkKind{MySQL, Files}, sink.Kind()) {
			source = NewSource(t, GTIDOn)
		}
		source.Script("CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 0), (2, 0)")
		old := NewPipeline(t, source, sink)
		renamed := *old
		renamed.Name = "new_" + old.Name
		job := old.Start()
		job.WaitLog(AllLive)
		requireJobs(t, "0 running 1", old, &renamed)
		expectEnd(t, old.Command("rename", Args(renamed.Name)), 2, "stop it")
		job.Stop()
		source.Script("UPDATE t SET v = 1")

		// No process may start from a job that is half renamed, or the two would share its tables.
		for step := 1; old.Command("rename", Args(renamed.Name), CrashAt(fmt.Sprint(crash.RenameStep, ":", step))).Crashed(); step++ {
			if step == 1 {
				expectEnd(t, old.Start(), 2, "tailrace rename")
			}
		}
		requireJobs(t, "1 stopped 1", old, &renamed)
		source.Script("INSERT INTO t VALUES (3, 3); ALTER TABLE t ADD w INT")
		requireNoCopying(t, renamed.CatchUp())
		renamed.RequireEqual()
		renamed.Command("verify").WaitExit(0)

		// A forgotten unit that starts the old name must take nothing from the new.
		old.Start(StopAtLatest()).WaitExit(2)
		source.Script("DELETE FROM t WHERE id = 1")
		requireNoCopying(t, renamed.CatchUp())
		renamed.RequireEqual()
		renamed.Command("remove", Args("--yes")).WaitExit(0)
		if requireJobs(t, "", old, &renamed); source.Postgres != nil {
			awaitAnswer(t, source, slotsAndPublications, "0,0")
		}
	})
}

// Nothing at the source says whose slot it is if the publication is the user's.
func TestTheOldNameLeavesARenamedJobsSlotAlone(t *testing.T) {
	t.Parallel()
	old := postgresAfter(t, SQLite, oneTable+"CREATE PUBLICATION theirs FOR TABLE t", Set("source.publication.name", "theirs"))
	old.CatchUp()
	renamed := *old
	renamed.Name = "new_" + old.Name
	old.Command("rename", Args(renamed.Name)).WaitExit(0)
	old.Source.Exec("UPDATE t SET v = 1")
	expectEnd(t, old.Command("remove", Args("--yes")), 2, "has been renamed to")
	expectEnd(t, old.Start(Set("sink.data_save_mode", "DROP_DATA")), 2, "has been renamed to")
	requireNoCopying(t, renamed.CatchUp())
	renamed.RequireEqual()
}

func TestRemoveTakesACheckpointThatIsCorrupt(t *testing.T) {
	t.Parallel()
	source, sink := NewSource(t, GTIDOn), NewSink(t, SQLite)
	createFilled(source, "t")
	p := NewPipeline(t, source, sink)
	p.CatchUp()
	sink.Exec("UPDATE _tailrace_checkpoint SET value = 'x' WHERE entry = 'head'")
	expectEnd(t, p.Command("remove", Args("--yes", "--copies")), 2, "is corrupt")
	p.Command("remove", Args("--yes")).WaitExit(0)
	p.CatchUp(Set("sink.data_save_mode", "DROP_DATA"))
	p.RequireEqual()
}

func TestRenameTakesAllShardsAndNoOtherJobsName(t *testing.T) {
	t.Parallel()
	source, sink := NewSource(t, GTIDOn), NewSink(t, MySQL)
	createFilled(source, nameIn(source, 0, "a"), nameIn(source, 2, "a"), "other")
	p, other := NewPipeline(t, source, sink, Args("--tables", "a*")), NewPipeline(t, source, sink, Args("--tables", "other"))
	catchUpShards(p)
	other.CatchUp()
	expectEnd(t, other.Command("rename", Args(p.Name)), 2, "already has a job")
	expectEnd(t, p.Command("rename", Args(other.Name)), 2, "already has a job")
	expectEnd(t, p.Command("rename", Args(p.Name)), 2, "is already called")
	p.Command("rename", Args("new_"+p.Name)).WaitExit(0)
	p.Name = "new_" + p.Name
	requireJobs(t, "0.shard-0 stopped 1, 0.shard-1 stopped 0, 0.shard-2 stopped 1, 1 stopped 1", p, other)
	requireNoCopying(t, catchUpShards(p)...)
	p.RequireEqual()
}

func TestRemoveWithCopiesTakesOnlyTheJobsOwnTables(t *testing.T) {
	t.Parallel()
	forEachKind(t, []SinkKind{ClickHouse, MySQL, SQLite, PostgreSQL}, func(t *testing.T, sink Sink) {
		source := NewSource(t, GTIDOn)
		createFilled(source, "own", "replaced", "taken", "others")
		p, other := NewPipeline(t, source, sink, Args("--tables", "own,replaced,taken")), NewPipeline(t, source, sink, Args("--tables", "others,taken"))
		p.CatchUp()
		other.CatchUp(Set("sink.data_save_mode", "DROP_DATA"))
		sink.Exec("DROP TABLE " + sink.Table("replaced"))
		sink.Exec("CREATE TABLE " + sink.Table("replaced") + " (id INT)" + map[SinkKind]string{ClickHouse: " ENGINE = Memory"}[sink.Kind()])

		asking := p.Command("remove", Args("--copies"))
		expectEnd(t, asking, 2, "pass --yes")
		if said := asking.Stdout(); strings.Count(said, "the table ") != 1 || !strings.Contains(said, "own\n") {
			t.Errorf("remove would take:\n%s", said)
		}
		requireJobs(t, "0 stopped 3, 1 stopped 2", p, other)

		// The name and the sink are enough.
		StartJob(t, Args("remove", p.Name, "--to", sink.URL(), "--copies"), Typing("yes\n")).WaitExit(0)
		requireJobs(t, "1 stopped 2", p, other)
		for table, stays := range map[string]bool{"own": false, "replaced": true, "taken": true, "others": true} {
			if _, err := sink.Query("SELECT * FROM " + sink.Table(table)); (err == nil) != stays {
				t.Errorf("reading %s gives %v", table, err)
			}
		}

		running := other.Start()
		running.WaitLog(Following)
		expectEnd(t, StartJob(t, Args("remove", other.Name, "--to", sink.URL(), "--yes")), 2, "stop it")
	})
}

func TestRemoveWithCopiesTakesAMergedTable(t *testing.T) {
	t.Parallel()
	forEachKind(t, []SinkKind{ClickHouse, PostgreSQL}, func(t *testing.T, sink Sink) {
		m := newTenants(t, sink, twoTenants)
		m.catchUp()
		m.exits("remove --copies --yes", 0, "orders")
		if rows, err := sink.Query("SELECT * FROM " + sink.Table("orders")); err == nil {
			t.Errorf("the table still has %s", rows)
		}
		m.catchUp()
		m.verified()
	})
}

func TestRemoveLeavesTopicsAndFiles(t *testing.T) {
	t.Parallel()
	source := NewSource(t, GTIDOn)
	createFilled(source, "t")
	p := NewPipeline(t, source, NewSink(t, Files))
	p.CatchUp()
	expectEnd(t, p.Command("remove", Args("--copies", "--yes")), 2, "leave the flag out")
	p.Command("remove", Args("--yes")).WaitExit(0)
	p.RequireEqual()
}
