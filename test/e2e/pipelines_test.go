package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

func TestASinkThatIsAddedLaterIsBackfilledAndTheFirstKeepsItsCheckpoint(t *testing.T) {
	t.Parallel()
	for kind, newSource := range map[string]func(testing.TB) *Source{"mysql": func(t testing.TB) *Source { return NewSource(t, GTIDOn) }, "postgres": NewPostgresSource} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			source, first, second := newSource(t), NewSink(t, ClickHouse), NewSink(t, SQLite)
			source.Script(peopleTable)
			f := newJobFile(t, nil, fmt.Sprintf("source.url: %q\nsink: {url: %q}", source.URL(), first.URL()))
			f.catchUp()
			if said := f.exits("status --json", 0).Stdout(); strings.Contains(said, `"pipelines"`) || strings.Contains(said, `"sink"`) {
				t.Errorf("the status of a job with one sink tells of pipelines:\n%s", said)
			}

			source.Script("UPDATE people SET age = 31 WHERE id = 1")
			f.text = fmt.Sprintf("source.url: %q\nsinks:\n  lake: {url: %q, transform: [{filter: {exclude_fields: [ssn]}}]}\n  house: {url: %q}",
				source.URL(), second.URL(), first.URL())
			job := f.start("run", listenAnywhere())
			job.WaitLog(TableLive, "sink", "lake")
			source.Script("DELETE FROM people WHERE id = 2")
			awaitRows(t, job, first, "people", "id, ssn, age", "1,111,31;3,333,50")
			awaitRows(t, job, second, "people", "*", "1,ann,31;3,cy,50")
			if copied := job.Logged(TableCopying, "sink", "house"); copied != nil {
				t.Errorf("the first sink was filled again: %v", copied)
			}
			siteOf(job).await("/metrics", http.StatusOK, `sink="lake"`, `sink="house"`)
			siteOf(job).await("/readyz", http.StatusOK)

			tamper(second, "people", "age = 0", "id = 1")
			f.exits("verify --sink house", 0)
			f.exits("verify", 3, "lake", "id=1")
			f.exits("resync people --sink lake", 0)
			awaitRows(t, job, second, "people", "*", "1,ann,31;3,cy,50")
			f.exits("status --sink pond", 2, "no sink called", "lake")
			f.exits("check", 0, "lake", "house")
			job.Stop()
			f.exits("remove --sink lake --yes", 0)
			f.exits("status --sink lake", 2, "no checkpoint")
			if copied := f.catchUp(Args("--sink", "house")).Logged(TableCopying); copied != nil {
				t.Errorf("removing one sink cost the other its checkpoint: %v", copied)
			}
		})
	}
}

func TestASinkThatIsFrozenOrDownHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	server := testenv.StartPostgres(t)
	source, sound, ailing := NewSource(t, GTIDOn), NewSink(t, SQLite), NewPostgresSinkOn(t, server)
	source.Script(peopleTable)
	f := newJobFile(t, nil, fmt.Sprintf("source.url: %q\nsinks: {sound: {url: %q}, ailing: {url: %q}}", source.URL(), sound.URL(), ailing.URL()))
	job := f.start("run", listenAnywhere())
	job.WaitLogCount(2, AllLive)

	holdOpen(t, server.DB(t), PostgreSQL, "BEGIN", "LOCK "+ailing.Table("people"))
	source.Script("DELETE FROM people WHERE id = 1")
	awaitRows(t, job, sound, "people", "id", "2;3")
	source.Script("DELETE FROM people WHERE id = 2")
	awaitRows(t, job, sound, "people", "id", "3")

	server.Kill()
	source.Script("UPDATE people SET id = 4")
	awaitRows(t, job, sound, "people", "id", "4")
	siteOf(job).await("/readyz", http.StatusServiceUnavailable, "ailing")
	var s struct {
		Healthy   bool
		Pipelines []struct{ Sink, State string }
	}
	if err := json.Unmarshal([]byte(f.exits("status --json", 0).Stdout()), &s); err != nil || s.Healthy || fmt.Sprint(s.Pipelines) != "[{sound running} {ailing unknown}]" {
		t.Errorf("the status is %+v, %v", s, err)
	}

	job.Kill()
	job = f.start("run")
	source.Script("UPDATE people SET id = 5")
	awaitRows(t, job, sound, "people", "id", "5")
	if err := server.Restart(); err != nil {
		t.Fatal(err)
	}
	awaitRows(t, job, ailing, "people", "id", "5")
}

func TestTwoSourcesThatWouldShareATableAreRefused(t *testing.T) {
	t.Parallel()
	forEachTableSink(t, refusesToShareATable)
}

func refusesToShareATable(t *testing.T, sink Sink) {
	eu, us := NewSource(t, GTIDOn), NewSource(t, GTIDOff)
	eu.Script(peopleTable)
	us.Script(peopleTable + "DELETE FROM people WHERE id > 1")
	f := newJobFile(t, sink, fmt.Sprintf("sources: {eu: {url: %q}, us: {url: %q}}\n", eu.URL(), us.URL()))
	f.exits("check", 2, "people", "table_merge")
	if f.start("run", StopAtLatest()).Wait() == 0 || copyHolds(sink, "people", "id", "1") != nil && copyHolds(sink, "people", "id", "1;2;3") != nil {
		t.Fatal("both sources were copied to one table")
	}
	f.text += "transform: [{table_merge: {table: everyone, database: all}}]"
	f.catchUp()
	requireRows(t, sink, "everyone", "id", "1;1;2;3")
}

func TestASeaTunnelFileWithSeveralSourcesAndSinksRuns(t *testing.T) {
	t.Parallel()
	source, adults, all := NewSource(t, GTIDOn), NewSink(t, SQLite), NewSink(t, SQLite)
	source.Script(peopleTable + "CREATE TABLE pets (id INT PRIMARY KEY); INSERT INTO pets VALUES (8)")
	u := parseURL(t, source.URL())
	password, _ := u.User.Password()
	from := fmt.Sprintf(`base-url = "jdbc:mysql://%s/%s", username = %s, password = %q`, u.Host, source.Database, u.User.Username(), password)
	path := writeFile(t, "job.conf", fmt.Sprintf(`env { job.mode = STREAMING, job.name = %s }
		source {
			MySQL-CDC { %s, table-names = [%q], plugin_output = people }
			MySQL-CDC { %[2]s, table-names = [%[4]q], plugin_output = pets }
		}
		transform { Sql { plugin_input = people, plugin_output = adults, query = "select id from people where age >= 18" } }
		sink {
			Jdbc { plugin_input = adults, url = "jdbc:%s", generate_sink_sql = true, database = main }
			Jdbc { plugin_input = [people, pets], url = "jdbc:%s", generate_sink_sql = true, database = main }
		}`, uniqueName(t), from, source.Qualified("people"), source.Qualified("pets"), adults.URL(), all.URL()))
	StartJob(t, Args("run", "-c", path), StopAtLatest()).WaitExit(0)
	requireRows(t, adults, "people", "*", "1;3")
	requireRows(t, all, "people", "name", "ann;bob;cy")
	if requireRows(t, all, "pets", "id", "8"); tablesOfCopy(t, adults, "pets") != nil {
		t.Error("a sink has a table that is not wired to it")
	}
}
