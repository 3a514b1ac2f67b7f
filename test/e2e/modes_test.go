package e2e

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

// A mark is a place in the binlog, in each of the ways in which a job can name it.
type mark struct{ file, offset, gtids, millis string }

// markOf takes a time strictly between the transactions before and after it.
func markOf(t *testing.T, source *Source) mark {
	now := func() string { return source.Query("SELECT FLOOR(UNIX_TIMESTAMP(NOW(6)) * 1000)").String() }
	next := func(after string) (millis string) {
		Eventually(t, "the clock to move", func() error {
			if millis = now(); millis == after {
				return fmt.Errorf("it is still %s", after)
			}
			return nil
		})
		return millis
	}
	status, millis := source.Query("SHOW BINARY LOG STATUS")[0], next(now())
	next(millis)
	return mark{status[0], status[1], status[4], millis}
}

func (m mark) at(prefix string) string {
	return fmt.Sprintf("%s.mode = specific\n%[1]s.specific-offset.file = %q\n%[1]s.specific-offset.pos = %[3]s\n", prefix, m.file, m.offset)
}

func TestStartAndStopModes(t *testing.T) {
	for _, mode := range GTIDModes {
		t.Run(string(mode), func(t *testing.T) {
			t.Parallel()
			source := NewSourceOn(t, testenv.StartMySQL(t, testenv.MySQLOptions{GTID: mode == GTIDOn}))
			source.Script("CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 1); ALTER TABLE t ADD w INT FIRST")
			second := markOf(t, source)
			source.Script("INSERT INTO t (id, v) VALUES (2, 2), (3, 3), (4, 4); FLUSH BINARY LOGS; CREATE INDEX by_v ON t (v)")
			third := markOf(t, source)
			source.Script("INSERT INTO t (id, v) VALUES (5, 5); UPDATE t SET v = 20 WHERE id = 2")
			fourth := markOf(t, source)
			source.Exec("INSERT INTO t (id, v) VALUES (6, 6)")

			const latest = "stop.mode = latest\n"
			cases := map[string]struct{ options, want string }{
				"earliest":       {"startup.mode = earliest\n" + latest, "1,1;2,20;3,3;4,4;5,5;6,6"},
				"latest":         {"startup.mode = latest\n" + latest, ""},
				"specific":       {third.at("startup") + latest, "2,20;5,5;6,6"},
				"timestamp":      {"startup.mode = timestamp\nstartup.timestamp = " + third.millis + "\n" + latest, "2,20;5,5;6,6"},
				"between":        {second.at("startup") + third.at("stop"), "2,2;3,3;4,4"},
				"until":          {second.at("startup") + "stop.mode = timestamp\nstop.timestamp = " + fourth.millis, "2,20;3,3;4,4;5,5"},
				"skip rows":      {second.at("startup") + third.at("stop") + "startup.specific-offset.skip-rows = 2", "4,4"},
				"skip events":    {third.at("startup") + latest + "startup.specific-offset.skip-events = 4", "2,20;6,6"},
				"initial, until": {third.at("stop"), "1,1;2,20;3,3;4,4;5,5;6,6"}, // a backfill is of today
			}
			if mode == GTIDOn {
				cases["gtid set"] = struct{ options, want string }{
					fmt.Sprintf("startup.mode = specific\nstartup.specific-offset.gtid-set = %q\n%s", fourth.gtids, latest), "6,6"}
			}
			for name, c := range cases {
				t.Run(name, func(t *testing.T) {
					job := newConf(t, source, NewSink(t, SQLite))
					job.source = c.options + "\nschema-changes.enabled = true"
					job.exits("run", 0)
					job.requireRows("t", "id, v", c.want)
					again := job.exits("run", 0)
					job.requireRows("t", "id, v", c.want)
					if wins := again.Logged("the job has a checkpoint, which wins over startup.mode"); (len(wins) == 1) != strings.Contains(c.options, "startup") {
						t.Errorf("the second run logged %v", wins)
					}
				})
			}
		})
	}
}

func TestAStartInThePastNeverDecodesWithTodaysColumns(t *testing.T) {
	t.Parallel()
	source := NewSource(t, GTIDOff)
	source.Exec("CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT)")
	start := markOf(t, source)
	source.Script("INSERT INTO t VALUES (1, 10, 20); ALTER TABLE t MODIFY a INT AFTER b")
	job := newConf(t, source, NewSink(t, SQLite))
	job.source = start.at("startup")
	job.exits("run", 2, source.Qualified("t")+" is changed by the statement", "startup.mode = initial")

	start.offset += "1"
	job.source = start.at("startup")
	job.exits("run", 2, "correct the startup options")
}

func TestSnapshotMode(t *testing.T) {
	t.Parallel()
	ForEachSink(t, func(t *testing.T, sink Sink) {
		source := NewSource(t, GTIDOff)
		user := strings.ToLower(fmt.Sprintf("%.8s%s", sink.Kind(), source.Database[len(source.Database)-8:]))
		source.Script(fmt.Sprintf(`CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t SELECT i, i FROM %s;
			CREATE TABLE plain (v INT); INSERT INTO plain VALUES (1), (1);
			CREATE USER '%s' IDENTIFIED BY 'only@select'; GRANT SELECT ON %s.* TO '%[2]s'`, countTo(1000), user, source.Database))
		job := newConf(t, source, sink)
		job.login, job.source = url.UserPassword(user, "only@select"), "startup.mode = snapshot-only\nsnapshot.split.size = 100"
		job.command("run", CrashAt("chunk-committed"), Set("sink.flush.interval", "1ms")).WaitCrash()
		job.command("run", CrashAt("rows-written"), Set("sink.flush.interval", "1ms")).WaitCrash()
		source.Exec("UPDATE t SET v = 0 WHERE id = 1000")
		if resumed := job.exits("run", 0); len(resumed.Logged(TableCopying, "table", source.Qualified("t"))) > 0 {
			t.Error("the snapshot began again, and didn't resume at its chunks")
		}
		NewPipeline(t, source, sink).RequireEqual()

		source.Script("DELETE FROM plain; CREATE TABLE later (id INT PRIMARY KEY)")
		job.exits("run", 0)
		job.requireRows("plain", "v", "1;1")
		if later := tablesOfCopy(t, sink, "later"); len(later) > 0 {
			t.Error("a finished snapshot took in a new table")
		}
		job.login, job.source = nil, "startup.mode = initial"
		job.exits("run", 2, "startup.mode = snapshot")
		job.source = "startup.mode = snapshot\nstop.mode = latest"
		job.exits("run", 2, "startup.mode", "stop.mode")
	})
}

// A limit shows as what has been copied at a crash, since no chunk is larger than a second's worth.
func TestReadLimitBoundsChunks(t *testing.T) {
	t.Parallel()
	source := NewSource(t, GTIDOn)
	source.Script("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t SELECT i FROM " + countTo(1000))
	job := newConf(t, source, NewSink(t, SQLite))
	job.env = "read_limit.rows_per_second = 40"
	job.command("run", CrashAt("chunk-committed")).WaitCrash()
	if rows, err := job.to.Query("SELECT COUNT(*) BETWEEN 1 AND 999 AND COUNT(*) % 40 = 0 FROM t"); err != nil || rows.String() != "1" {
		t.Errorf("the first commit doesn't hold whole chunks of 40 rows: %v, %v", rows, err)
	}
}
