package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

// cureIn returns the statements that a message ends in.
func cureIn(t *testing.T, r report) string {
	t.Helper()
	for _, f := range r.Findings {
		if _, cure, found := strings.Cut(f.Text, "run: "); found && f.Fatal {
			return cure
		}
	}
	t.Fatalf("no finding has a statement: %+v", r.Findings)
	return ""
}

func TestCheckGivesTheStatementThatAPostgresTableNeeds(t *testing.T) {
	t.Parallel()
	const theirs = oneTable + "CREATE TABLE u (id int PRIMARY KEY); CREATE PUBLICATION theirs "
	named, full := Set("source.publication.name", "theirs"), `ALTER TABLE "public"."t" REPLICA IDENTITY FULL`
	for name, c := range map[string]struct {
		script, cure string
		option       Option
	}{
		"no key":          {"CREATE TABLE t (id int, v int); INSERT INTO t VALUES (1, 0)", full, Args()},
		"deferrable key":  {"CREATE TABLE t (id int PRIMARY KEY DEFERRABLE, v int); INSERT INTO t VALUES (1, 0)", full, Args()},
		"where":           {oneTable, full, Set("transform", "[{sql: 'SELECT * FROM t WHERE v >= 0'}]")},
		"declared key":    {oneTable, full, Set("source.table-names-config", "[{table: t, primaryKeys: [id, v]}]")},
		"sort key":        {oneTable, full, Set("sink.tables", "[{table: t, order-by: [v]}]")},
		"not published":   {theirs + "FOR TABLE u", "ADD TABLE ONLY", named},
		"some operations": {theirs + "FOR TABLE t, u WITH (publish = 'insert')", "SET (publish", named},
		"through the root": {"CREATE TABLE t (id int PRIMARY KEY, v int) PARTITION BY HASH (id); CREATE TABLE t0 PARTITION OF t FOR VALUES WITH (MODULUS 1, REMAINDER 0); " +
			"INSERT INTO t VALUES (1, 0); CREATE PUBLICATION theirs FOR TABLE t WITH (publish_via_partition_root)", "publish_via_partition_root = false", named},
		"row policy": {oneTable + "ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY", "BYPASSRLS", Args()},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := postgresAfter(t, ClickHouse, c.script, c.option)
			p.Compare.AnyTypes = true
			cure := cureIn(t, printed[report](t, p, "check", 2))
			if expectEnd(t, p.Start(), 2, c.cure); !strings.Contains(cure, c.cure) {
				t.Fatalf("the cure is %s", cure)
			}
			asSuperuser(t, p.Source, "UPDATE t SET v = 1; "+cure)
			p.CatchUp()
			p.Source.Exec("UPDATE t SET v = 2")
			p.CatchUp()
			if name == "declared key" || name == "sort key" { // which make v NOT NULL
				requireReads(t, p.Sink, "SELECT count(), sum(v) FROM "+p.Sink.Final("t"), "3,6")
			} else {
				p.RequireEqual()
			}
		})
	}
}

func TestAnAuditTrailOfPostgresNeedsWholeRows(t *testing.T) {
	t.Parallel()
	p := postgresAfter(t, SQLite, oneTable, Set("transform", "[{row_kind_extractor: {}}]"))
	p.Source.Script(cureIn(t, printed[report](t, p, "check", 2)))
	p.CatchUp()
	p.Source.Exec("UPDATE t SET v = 7 WHERE id = 1")
	p.CatchUp()
	requireReads(t, p.Sink, "SELECT row_kind, v FROM t WHERE id = 1 ORDER BY rowid", "+I,0;-U,0;+U,7")
	p.Source.Script("ALTER TABLE t REPLICA IDENTITY DEFAULT; DELETE FROM t")
	expectEnd(t, p.Start(StopAtLatest()), 1, "REPLICA IDENTITY FULL")
}

func TestAUserWhoOwnsNothingFollowsTheOwnersPublication(t *testing.T) {
	t.Parallel()
	p := postgresAfter(t, SQLite, oneTable)
	reader := p.Source.Database + "_reader"
	asSuperuser(t, p.Source, "CREATE ROLE "+reader+" LOGIN REPLICATION")
	as := Set("source.username", reader)
	for range 2 { // the publication, and the grant
		p.Source.Script(cureIn(t, printed[report](t, p, "check", 2, as)))
	}
	p.CatchUp(as)
	p.Source.Exec("UPDATE t SET v = 1")
	p.CatchUp(as)
	p.RequireEqual()
	p.Command("remove", as, Args("--yes")).WaitExit(0)
	awaitAnswer(t, p.Source, slotsAndPublications, "0,1")
}

func TestAJobNeverKeepsTheApplicationFromUpdating(t *testing.T) {
	t.Parallel()
	p := postgresAfter(t, SQLite, oneTable, FollowNewTables(), Set("source.on-table-error", "park"))
	job := p.Start()
	job.WaitLog(AllLive)
	p.Source.Script("CREATE TABLE bag (v int); INSERT INTO bag VALUES (1)")
	job.WaitLog(TableParked, "table", "public.bag")
	p.Source.Exec("UPDATE bag SET v = 2")

	p.Source.Exec("ALTER TABLE t DROP CONSTRAINT t_pkey")
	job.WaitLog(TableParked, "table", "public.t")
	p.Source.Exec("UPDATE t SET v = 2")

	p.Source.Script("ALTER TABLE bag REPLICA IDENTITY FULL; ALTER TABLE t ADD PRIMARY KEY (id)")
	p.Command("resync", Args("bag", p.Source.Database+".public.t")).WaitExit(0)
	p.WaitEqual(job)
}

func TestWhatAPublicationMissesIsCopiedAgain(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ publication, gap string }{
		"unlogged":    {"FOR ALL TABLES", "ALTER TABLE t SET UNLOGGED; UPDATE t SET v = 1; ALTER TABLE t SET LOGGED"},
		"unpublished": {"FOR TABLE t", "ALTER PUBLICATION theirs DROP TABLE t; UPDATE t SET v = 1; ALTER PUBLICATION theirs ADD TABLE t"},
		"operations":  {"FOR TABLE t", "ALTER PUBLICATION theirs SET (publish = 'insert'); UPDATE t SET v = 1; ALTER PUBLICATION theirs SET (publish = 'insert, update, delete, truncate')"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := postgresAfter(t, SQLite, oneTable, Set("source.publication.name", "theirs"))
			asSuperuser(t, p.Source, "CREATE PUBLICATION theirs "+c.publication)
			p.CatchUp()
			asSuperuser(t, p.Source, c.gap)
			fleet{t, p.Source, []*Pipeline{p}}.requireCaughtUp(1)
		})
	}
}

func TestATableWaitsForWhoWroteToItBeforeItWasPublished(t *testing.T) {
	t.Parallel()
	p := postgresAfter(t, SQLite, oneTable+"CREATE TABLE late (id int PRIMARY KEY)")
	p.CatchUp(Args("--tables", "t"))
	early, err := p.Source.DB.Begin()
	if err == nil {
		_, err = early.Exec("INSERT INTO late VALUES (1)")
	}
	if err != nil {
		t.Fatal(err)
	}
	job := p.Start()
	Eventually(t, "a wait for the writer", func() error {
		if !strings.Contains(job.Stderr(), "table is locked") {
			return fmt.Errorf("it has logged %s", job.Stderr())
		}
		return nil
	}, job)
	if err := early.Commit(); err != nil {
		t.Fatal(err)
	}
	p.WaitEqual(job)
}

func TestAChunkWaitsUntilAStreamedCommitIsVisible(t *testing.T) {
	t.Parallel()
	_, p := ownPostgres(t, testenv.PostgresOptions{Args: []string{"--synchronous_standby_names=absent", "--synchronous_commit=local"}})
	p.CatchUp()
	var writer sync.WaitGroup
	writer.Go(func() { _, _ = p.Source.DB.ExecContext(t.Context(), "SET synchronous_commit = on; UPDATE t SET v = 1") })
	t.Cleanup(writer.Wait)
	const held = " FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
	awaitAnswer(t, p.Source, "SELECT count(*)"+held, "1")
	p.Command("resync", Args("t")).WaitExit(0)
	for range 2 { // a restart must not forget the commit
		job := p.Start()
		job.WaitLog(waiting)
		job.Stop()
	}
	job := p.Start(StopAtLatest())
	p.Source.Exec("SELECT pg_cancel_backend(pid)" + held)
	job.WaitExit(0)
	requireReads(t, p.Sink, "SELECT sum(v) FROM t", "3")
}

func TestSchemasKeepTheirTablesApart(t *testing.T) {
	t.Parallel()
	p := postgresAfter(t, SQLite, oneTable+`CREATE SCHEMA sys; CREATE TABLE sys.t (id int PRIMARY KEY, "A" int, a int); INSERT INTO sys.t VALUES (7, 1, 2)`)
	same := NewPipeline(t, p.Source, NewSink(t, PostgreSQL))
	expectEnd(t, same.Start(), 2, "it would land on")
	p.CatchUp()
	p.Source.Exec(`UPDATE sys.t SET a = 3`)
	if copies := p.CatchUp().Logged(TableCopying); len(copies) > 0 {
		t.Errorf("it took a new copy: %v", copies)
	}
	requireReads(t, p.Sink, "SELECT (SELECT count(*) FROM t), * FROM sys_t", "3,7,1,3")
	p.Source.Exec("CREATE TABLE sys_t (id int PRIMARY KEY)")
	expectEnd(t, p.Start(), 2, "which is the copy of sys.t")

	itself := StartJob(t, Args("run", "--from", p.Source.URL(), "--to", p.Source.URL(), "--set", "sink.schema=copies", "--tables", "*.t"))
	expectEnd(t, itself, 2, "the source's own server")
}

func TestAnExcludedColumnOfPostgresStaysOutThroughRenames(t *testing.T) {
	t.Parallel()
	p := postgresAfter(t, Files, "CREATE TABLE t (id int PRIMARY KEY, card text DEFAULT 'hush-0'); INSERT INTO t VALUES (1, 'hush-1')")
	filter := Set("transform", "[{filter: {table_match_regex: '"+p.Source.Database+`\.public\.t', exclude_fields: [card]}}, {metadata: {Lsn: _lsn, TxId: _tx}}]`)
	logs := p.CatchUp(filter).Stderr()
	p.Source.Script("ALTER TABLE t RENAME card TO note; INSERT INTO t VALUES (2, 'hush-2'); ALTER TABLE t RENAME note TO remark; ALTER TABLE t ALTER id TYPE bigint")
	logs += p.CatchUp(filter).Stderr()
	writer := p.Source.Query("INSERT INTO t VALUES (3, 'hush-3') RETURNING xmin::text").String()
	logs += p.CatchUp(filter).Stderr()
	events := p.Sink.(*ChangelogSink).Events()
	first, last := events[1].After, events[len(events)-1].After
	if string(first["_lsn"])+string(first["_tx"]) != "nullnull" || string(last["_tx"]) != writer || string(last["_lsn"]) == "null" {
		t.Errorf("the first row is %s and the last, of the transaction %s, is %s", first, writer, last)
	}
	files, _ := filepath.Glob(filepath.Join(strings.TrimPrefix(p.Sink.URL(), "file:"), "*"))
	for _, file := range files {
		text, _ := os.ReadFile(file)
		logs += string(text)
	}
	if strings.Contains(logs, "hush") || len(files) == 0 {
		t.Errorf("the column has left:\n%s", logs)
	}
}

func TestASeaTunnelFileOfPostgresRuns(t *testing.T) {
	t.Parallel()
	p := postgresAfter(t, MySQL, "CREATE SCHEMA inventory; SET search_path = inventory;"+oneTable+"CREATE TABLE other (id int)")
	db, sink := p.Source.Database, strings.TrimSuffix(p.Sink.Table(""), ".``")
	file := filepath.Join(t.TempDir(), "job.conf")
	write := func(plugin string) {
		text := fmt.Sprintf(`env { job.mode = "BATCH" }
			source { %s { url = "jdbc:postgresql://%s/%s?loggerLevel=OFF", username = %[3]s, password = "unused", database-names = [%[3]s], schema-names = [inventory]
				table-names = ["%[3]s.inventory.t"], decoding.plugin.name = decoderbufs, slot.name = %[3]s } }
			sink { Jdbc { url = "jdbc:%s", generate_sink_sql = true, database = %s, table = "${schema_name}_${table_name}_copy", primary_keys = [id] } }`,
			plugin, p.Source.Postgres.Addr, db, p.Sink.URL(), sink)
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("Opengauss-CDC")
	expectEnd(t, StartJob(t, Args("run", file)), 2, "Opengauss-CDC is not supported")
	write("Postgres-CDC")
	StartJob(t, Args("run", file)).WaitExit(0)
	p.Source.Exec("UPDATE inventory.t SET v = id")
	StartJob(t, Args("run", file)).WaitExit(0)
	requireReads(t, p.Sink, "SELECT SUM(v) FROM "+p.Sink.Table("inventory_t_copy"), "6")
	awaitAnswer(t, p.Source, "SELECT slot_name FROM pg_replication_slots WHERE database = current_database()", db)
}

func TestAValueThatDebeziumsFormCannotHoldMakesItsColumnText(t *testing.T) {
	t.Parallel()
	p := postgresAfter(t, Files, "CREATE TABLE t (id int PRIMARY KEY, n numeric, a int[]); INSERT INTO t VALUES (1, 1.50, '{1,NULL}')")
	lastRow := func() string {
		events := p.Sink.(*ChangelogSink).Events()
		return fmt.Sprintf("%s %s", events[len(events)-1].After["n"], events[len(events)-1].After["a"])
	}
	if p.CatchUp(); lastRow() != `{"scale":2,"value":"AJY="} [1,null]` {
		t.Errorf("the row is %s", lastRow())
	}
	p.Source.Exec("UPDATE t SET n = 'NaN', a = '{{1},{2}}'")
	if p.CatchUp(); lastRow() != `"NaN" "{{1},{2}}"` {
		t.Errorf("the row is %s", lastRow())
	}
	p.RequireEqual()
}

func TestLargeValuesAreExactThroughABusyBackfillAndKills(t *testing.T) {
	t.Parallel()
	const rows = 600
	source, random := NewPostgresSource(t), rand.New(rand.NewPCG(Seed(t), 0))
	source.Script(fmt.Sprintf(`CREATE TABLE t (id int PRIMARY KEY, hits int NOT NULL, body text); ALTER TABLE t ALTER body SET STORAGE EXTERNAL;
		INSERT INTO t SELECT 2 * i, 0, repeat(md5(i::text), 100) FROM generate_series(0, %d) i;
		CREATE TABLE bag (v int); ALTER TABLE bag REPLICA IDENTITY FULL; INSERT INTO bag SELECT i %% 5 FROM generate_series(1, 3000) i`, rows))
	f := fleet{t: t, source: source}
	for _, kind := range []SinkKind{ClickHouse, PostgreSQL, Files} {
		f.pipelines = append(f.pipelines, NewPipeline(t, source, NewSink(t, kind), Set("source.snapshot.split.size", "20"), Set("source.parallelism", "2")))
	}
	stop, stopped := make(chan struct{}), make(chan error)
	go func() {
		var err error
		for err == nil {
			select {
			case <-stop:
				stopped <- nil
				return
			default:
			}
			_, err = source.DB.Exec(fmt.Sprintf("SET synchronous_commit = %s; "+[]string{
				"UPDATE t SET hits = hits + 1 WHERE id BETWEEN %[2]d AND %[2]d + 9",
				"UPDATE t SET hits = hits + 1 WHERE id = %[2]d %% 10",
				"UPDATE t SET body = repeat(md5(random()::text), 100) WHERE id = %[2]d",
				"UPDATE t SET id = id + 1 WHERE id = 2 * (%[2]d / 2)",
				"UPDATE bag SET v = (v + 1) %% 5 WHERE ctid = (SELECT ctid FROM bag WHERE v = %[2]d %% 5 LIMIT 1)",
			}[random.IntN(5)]+"; SELECT pg_sleep(0.002)", []string{"on", "off"}[random.IntN(2)], random.IntN(2*rows)))
		}
		<-stop
		stopped <- err
	}()
	for range 3 {
		for _, job := range f.start(CrashAt("chunk-committed")) {
			Eventually(t, "a crash or the backfill's end", func() error {
				if job.Running() && len(job.Logged(AllLive)) == 0 {
					return fmt.Errorf("%v goes on", job)
				}
				return nil
			})
			job.Kill()
		}
	}
	jobs := f.live()
	f.pipelines[0].Command("verify").WaitExit(0)
	if close(stop); <-stopped != nil {
		t.Fatal("the writer has failed")
	}
	f.finish(jobs)
}
