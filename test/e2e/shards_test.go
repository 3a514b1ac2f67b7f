package e2e

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/admin"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/job"
	"github.com/tailrace-cdc/tailrace/internal/status"
	"github.com/tailrace-cdc/tailrace/test/judge"
)

const shardCount = 3

func shard(index int) Option { return Args("--shard", fmt.Sprintf("%d/%d", index, shardCount)) }

// nameIn returns a table's name that starts with a prefix and belongs to a shard.
func nameIn(source *Source, index int, prefix string) string {
	for n := 0; ; n++ {
		if name := fmt.Sprint(prefix, n); (job.Shard{Index: index, Count: shardCount}).Owns(change.TableName{Database: source.Database, Table: name}) {
			return name
		}
	}
}

func startShards(p *Pipeline, options ...Option) (jobs []*Job) {
	for i := range shardCount {
		jobs = append(jobs, p.Start(append([]Option{shard(i)}, options...)...))
	}
	return jobs
}

func catchUpShards(p *Pipeline, options ...Option) []*Job {
	jobs := startShards(p, append(options, StopAtLatest())...)
	for _, job := range jobs {
		job.WaitExit(0)
	}
	return jobs
}

func createFilled(source *Source, names ...string) {
	for i, name := range names {
		source.Script(fmt.Sprintf("CREATE TABLE %s (id INT PRIMARY KEY, v INT); INSERT INTO %[1]s VALUES (%d, 0), (100, %[2]d)", name, i))
	}
}

// shardedFiles reads the directory of each shard.
type shardedFiles struct{ *ChangelogSink }

func (s shardedFiles) Judge() judge.Copy { return judge.Changelog{Log: s} }

func (s shardedFiles) Lanes(ctx context.Context) (all [][]judge.Event, _ error) {
	for i := range shardCount {
		lanes, err := judge.Files{Dir: filepath.Join(s.Log.(judge.Files).Dir, fmt.Sprint("shard-", i))}.Lanes(ctx)
		if all = append(all, lanes...); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func TestShardsFollowRenamesAcrossThem(t *testing.T) {
	t.Parallel()
	forEachKind(t, append(SinkKinds, PostgreSQL, Kafka, Files), func(t *testing.T, sink Sink) {
		if sink.Kind() == Files {
			sink = shardedFiles{sink.(*ChangelogSink)}
		}
		source := NewSource(t, GTIDOn)
		a, b, moved, late := nameIn(source, 0, "a"), nameIn(source, 1, "b"), nameIn(source, 2, "moved"), nameIn(source, 2, "late")
		createFilled(source, a, b) // the last shard starts without a table
		p := NewPipeline(t, source, sink, Set("source.server-id", fmt.Sprint(1000+10*namesMade.Add(1))))
		for i, job := range catchUpShards(p) {
			if got := len(job.Logged(TableCopying)); got != []int{1, 1, 0}[i] {
				t.Errorf("shard %d copied %d tables", i, got)
			}
		}
		p.RequireEqual()

		for _, script := range []string{
			"RENAME TABLE $a TO spare, $b TO $a, spare TO $b; UPDATE $a SET v = 7",
			"RENAME TABLE $a TO $moved; INSERT INTO $moved VALUES (5, 5)",
			"CREATE TABLE ghost LIKE $b; ALTER TABLE ghost ADD w INT; INSERT INTO ghost SELECT *, 1 FROM $b; RENAME TABLE $b TO $a, ghost TO $b",
		} {
			source.Script(strings.NewReplacer("$a", a, "$b", b, "$moved", moved).Replace(script))
			catchUpShards(p, Set("source.scan.newly-added-table.enabled", "false"))
			p.RequireEqual()
		}

		jobs := startShards(p, FollowNewTables())
		jobs[2].WaitLog(AllLive)
		source.Script(fmt.Sprintf("CREATE TABLE %s LIKE %s; INSERT INTO %[1]s SELECT * FROM %[2]s", late, b))
		Eventually(t, "an equal copy", p.Equal, jobs...)
	})
}

func TestCommandsCoverAllShards(t *testing.T) {
	t.Parallel()
	source, sink := NewSource(t, GTIDOn), NewSink(t, MySQL)
	tables := []string{nameIn(source, 0, "a"), nameIn(source, 1, "b"), nameIn(source, 2, "c")}
	createFilled(source, tables...)
	p := NewPipeline(t, source, sink, Args("--tables", strings.Join(tables, ",")))
	for _, i := range []int{1, 2} {
		p.Start(shard(i)).WaitLog(AllLive)
	}
	if s := printed[status.Status](t, p, "status", 0); s.Healthy || len(s.Shards) != shardCount || !strings.Contains(s.Problems[0], "shard 0/3: it has never run") {
		t.Errorf("without its first shard, the job is %+v", s)
	}
	p.Command("verify").WaitExit(2)

	first := p.Start(shard(0))
	first.WaitLog(AllLive)
	if s := printed[status.Status](t, p, "status", 0); !s.Healthy || len(s.Tables) != 3 || s.Tables[2].Shard != "2/3" {
		t.Errorf("the job is %+v", s)
	}
	if report := printed[admin.Report](t, p, "check", 0); len(report.Tables) != 3 {
		t.Errorf("check lists %+v", report.Tables)
	}
	for _, table := range tables {
		sink.Exec("DELETE FROM " + sink.Table(table) + " WHERE id = 100")
	}
	if got := printed[verdict](t, p, "verify", 3).differences(); len(got) != 3 {
		t.Errorf("verify found %q", got)
	}
	p.Command("verify", shard(0), Args("--repair", "--only", tables[1])).WaitExit(0)
	p.Command("resync", Args(tables[0], tables[2])).WaitExit(0)
	p.WaitEqual(first)
}

func TestShardsNeverReplaceEachOthersTables(t *testing.T) {
	t.Parallel()
	source := NewSource(t, GTIDOn)
	createFilled(source, nameIn(source, 0, "a"), nameIn(source, 1, "b"))
	p := NewPipeline(t, source, NewSink(t, SQLite), Set("sink.table", "both"), Set("sink.data_save_mode", "DROP_DATA"))
	p.CatchUp(shard(0))
	expectEnd(t, p.Start(shard(1)), 2, "another shard copies a table to it")
}

func TestRenameAcrossShardsKeepsWhatOnlyTheCopyHas(t *testing.T) {
	t.Parallel()
	source := NewSource(t, GTIDOn)
	from, to := nameIn(source, 0, "a"), nameIn(source, 1, "b")
	createFilled(source, from)
	retaining := NewPipeline(t, source, NewSink(t, SQLite), Set("source.schema-changes.exclude", "drop.column"))
	unrenamed := NewPipeline(t, source, NewSink(t, SQLite), Set("source.schema-changes.exclude", "rename.table"))
	catchUpShards(retaining)
	catchUpShards(unrenamed)
	source.Script(fmt.Sprintf("ALTER TABLE %s DROP v; RENAME TABLE %[1]s TO %s", from, to))
	catchUpShards(retaining)
	requireReads(t, retaining.Sink, "SELECT count(v), (SELECT count(*) FROM "+to+") FROM "+from, "2,2")
	expectEnd(t, unrenamed.Start(shard(0)), 1, "allow rename.table")
}

func TestShardsOfDifferentNumbersNeverLookHealthy(t *testing.T) {
	t.Parallel()
	source, sink := NewSource(t, GTIDOn), NewSink(t, SQLite)
	createFilled(source, "a")
	p := NewPipeline(t, source, sink)
	// As if the two had started at one moment, and so had not seen each other.
	p.CatchUp(Args("--shard", "0/2"))
	sink.Exec("UPDATE _tailrace_checkpoint SET job = 'hidden'")
	p.Start(shard(1), Set("sink.tablePrefix", "other_")).WaitLog(AllLive)
	sink.Exec("UPDATE _tailrace_checkpoint SET job = '" + p.Name + ".shard-0' WHERE job = 'hidden'")
	if s := printed[status.Status](t, p, "status", 0); !strings.Contains(strings.Join(s.Problems, "\n"), "shard 1/2: it has run as one of 3 shards") {
		t.Errorf("the problems are %q", s.Problems)
	}
	expectEnd(t, p.Start(Args("--shard", "0/2")), 2, "another has run as one of 3 shards")
}

func TestMustFinishFailsAJobThatASignalStops(t *testing.T) {
	t.Parallel()
	source := NewSource(t, GTIDOn)
	source.Script("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t SELECT n FROM " + numbered(900))
	p := NewPipeline(t, source, NewSink(t, SQLite), Set("source.startup.mode", "snapshot"), Args("--must-finish"))
	job := p.Start(Set("source.read_limit.rows_per_second", "1"))
	job.WaitLog(TableCopying)
	job.Signal(syscall.SIGTERM)
	expectEnd(t, job, 1, "before its end")
	p.Start().WaitExit(0)
	p.RequireEqual()
}
