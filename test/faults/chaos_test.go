package faults

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/crash"
	"github.com/tailrace-cdc/tailrace/internal/testenv"
	"github.com/tailrace-cdc/tailrace/test/e2e"
	"github.com/tailrace-cdc/tailrace/test/judge"
)

const (
	// killsPerRound is how many kills lie between two judgements.
	killsPerRound = 100
	// Every so many kills one is of a server, which takes far longer to come back than a job.
	serverKillEvery = 50
)

// TestChaos is the campaign of docs/guarantees.md. Each source gets as many of the kills.
func TestChaos(t *testing.T) {
	sources := map[string][]string{"": {"gtid", "offset", "postgres"}, "mysql": {"gtid", "offset"}, "postgres": {"postgres"}}[os.Getenv("TAILRACE_CHAOS_SOURCE")]
	if sources == nil {
		t.Fatal("the source must be mysql or postgres")
	}
	kills, err := strconv.Atoi(cmp.Or(os.Getenv("TAILRACE_CHAOS_KILLS"), "75"))
	must(t, err)
	limit, err := time.ParseDuration(cmp.Or(os.Getenv("TAILRACE_CHAOS_TIME"), "1h"))
	must(t, err)
	clickhouse, mysql := testenv.StartClickHouse(t), testenv.StartMySQL(t, testenv.MySQLOptions{Args: append([]string{"--skip-log-bin"}, crashSafe...)})
	seed := e2e.Seed(t)
	mysql.Script(t, "", "SET GLOBAL local_infile = 1") // until its first kill
	kafka, postgres := testenv.StartKafka(t, testenv.KafkaOptions{}), testenv.StartPostgres(t)
	scores := map[e2e.SinkKind]*score{}
	defer func() { t.Log("\n" + report(scores)) }()

	for i, source := range sources {
		t.Run(source, func(t *testing.T) {
			c := &campaign{random: rand.New(rand.NewPCG(seed, uint64(i)))}
			if source == "postgres" {
				server := testenv.StartPostgresWith(t, testenv.PostgresOptions{Version: os.Getenv("TAILRACE_POSTGRES"), Logical: true, Args: []string{"--deadlock_timeout=50ms"}})
				c.source, c.restartSource = e2e.NewPostgresSourceOn(t, server), server.Restart
			} else {
				server := testenv.StartMySQL(t, testenv.MySQLOptions{GTID: source == "gtid", Args: crashSafe})
				c.source, c.restartSource = e2e.NewSourceOn(t, server), server.Restart
			}
			c.load = newLoad(c.source, c.random.Uint64())
			c.lanes = []*lane{
				{sink: e2e.NewClickHouseSinkOn(t, clickhouse), restartSink: clickhouse.Restart},
				{sink: e2e.NewMySQLSinkOn(t, mysql), restartSink: mysql.Restart},
				{sink: e2e.NewKafkaSinkOn(t, kafka), restartSink: map[bool]func() error{true: kafka.Restart}[testenv.ApacheKafka()]},
				{sink: e2e.NewSink(t, e2e.SQLite)},
				{sink: e2e.NewPostgresSinkOn(t, postgres), restartSink: postgres.Restart},
				{sink: e2e.NewSink(t, e2e.Files)},
			}
			for _, l := range c.lanes {
				if changelog, is := l.sink.(*e2e.ChangelogSink); is && c.source.Postgres == nil {
					changelog.Upserted = cascadedTables
				}
				scores[l.sink.Kind()] = cmp.Or(scores[l.sink.Kind()], &score{})
				l.score, l.random = scores[l.sink.Kind()], rand.New(rand.NewPCG(c.random.Uint64(), 0))
			}
			c.run(t, (kills+len(sources)-1)/len(sources), time.Now().Add(limit/time.Duration(len(sources))))
		})
	}
}

// A score is what one sink went through, and how its copy came out.
type score struct {
	jobKills, crashes, sourceKills, sinkKills int
	changes, statements                       int64
	lost, doubled, unequal                    int
}

func report(scores map[e2e.SinkKind]*score) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "sink\tjob kills\tat crash points\tsource kills\tsink kills\trow changes\tDDL\tlost\tdoubled\tunequal copies")
	for _, kind := range slices.Sorted(maps.Keys(scores)) {
		s := scores[kind]
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%d\t%d\t%d\t%d\t%d\t%d\n", kind, s.jobKills, s.crashes, s.sourceKills, s.sinkKills,
			s.changes, s.statements, s.lost, s.doubled, s.unequal)
	}
	_ = table.Flush() // into memory
	return text.String()
}

type campaign struct {
	source        *e2e.Source
	restartSource func() error
	load          *load
	lanes         []*lane
	random        *rand.Rand
	kills         int
	// victims are the servers whose turn is still to come; nil stands for the source.
	victims []*lane
}

func (c *campaign) run(t *testing.T, kills int, deadline time.Time) {
	c.catchUp(t)
	for _, l := range c.lanes {
		l.steady = l.steadyEntries(t)
	}
	// However short the campaign, the servers take turns at being killed.
	every := max(2, min(serverKillEvery, kills/4))
	for passed := true; passed && c.kills < kills && time.Now().Before(deadline); {
		goal := min(kills, c.kills+killsPerRound)
		passed = t.Run(fmt.Sprint("to-", goal), func(t *testing.T) {
			c.describeJobs(t)
			stopLoad := c.load.start(t)
			for nextServer := c.kills + every; c.kills < goal && time.Now().Before(deadline) && !t.Failed(); {
				if c.kills >= nextServer {
					c.killServer(t)
					nextServer = c.kills + every - 1
				}
				for _, l := range c.lanes {
					if l.advance(t) {
						c.kills++
					}
				}
				time.Sleep(5 * time.Millisecond)
			}
			stopLoad()
			c.judge(t)
		})
	}
}

// describeJobs ties the jobs to t, so that a failure shows the logs of one round alone.
func (c *campaign) describeJobs(t *testing.T) {
	for _, l := range c.lanes {
		l.pipeline = e2e.NewPipeline(t, c.source, l.sink, e2e.FollowNewTables(), e2e.Set("source.snapshot.split.size", "100"),
			e2e.Set("source.cascades", "follow"))
		l.pipeline.Name = c.source.Database + "_" + string(l.sink.Kind()) // as the sources share a broker, and each job has a slot
	}
}

func (c *campaign) catchUp(t *testing.T) {
	c.describeJobs(t)
	for _, l := range c.lanes {
		if l.job != nil {
			l.job.Kill()
		}
		l.job = l.pipeline.Start(e2e.StopAtLatest())
	}
	for _, l := range c.lanes {
		l.job.WaitExit(0)
		l.job = nil
	}
}

// killServer waits for the jobs to be connected, since one that never reached a server takes that for a wrong address.
func (c *campaign) killServer(t *testing.T) {
	if len(c.victims) == 0 {
		c.victims = append(slices.DeleteFunc(slices.Clone(c.lanes), func(l *lane) bool { return l.restartSink == nil }), nil)
	}
	at := c.random.IntN(len(c.victims))
	victim := c.victims[at]
	c.victims = slices.Delete(c.victims, at, at+1)
	hit := c.lanes
	if victim != nil {
		hit = []*lane{victim}
	}
	for _, l := range hit {
		for !l.following() {
			if l.advance(t) {
				c.kills++
			}
			time.Sleep(5 * time.Millisecond)
		}
	}
	time.Sleep(time.Duration(c.random.IntN(200)) * time.Millisecond)
	c.kills++
	if victim != nil {
		victim.score.sinkKills++
		must(t, victim.restartSink())
	} else {
		must(t, c.restartSource())
	}
	for _, l := range hit {
		if victim == nil {
			l.score.sourceKills++
		}
		// The same process has to recover before it is killed in its turn.
		l.starts, l.since, l.early = 2, time.Time{}, false
	}
}

func (c *campaign) judge(t *testing.T) {
	c.catchUp(t)
	changes, statements := c.load.changes.Swap(0), c.load.statements.Swap(0)
	if changes == 0 {
		t.Error("the load changed nothing")
	}
	for _, l := range c.lanes {
		l.score.changes += changes
		l.score.statements += statements
		for _, table := range []string{"ledger", "journal", "tickets"} {
			lost, doubled := countMisses(c.source.Query("SELECT serial FROM "+table), l.serials(t, table))
			if l.score.lost, l.score.doubled = l.score.lost+lost, l.score.doubled+doubled; lost+doubled > 0 {
				t.Errorf("%s: %s has lost %d rows and has %d too many", l.sink.Kind(), table, lost, doubled)
			}
		}
		if err := l.pipeline.Equal(); err != nil {
			l.score.unequal++
			t.Errorf("%s: %v", l.sink.Kind(), err)
		}
		if now := l.steadyEntries(t); now != l.steady {
			t.Errorf("%s: a table without DDL was copied again, which could hide a loss:\nbefore: %s\nafter:  %s", l.sink.Kind(), l.steady, now)
		}
	}
}

func countMisses(source, copied e2e.Rows) (lost, doubled int) {
	surplus := map[string]int{}
	for _, row := range copied {
		surplus[row[0]]++
	}
	for _, row := range source {
		surplus[row[0]]--
	}
	for _, n := range surplus {
		lost, doubled = lost+max(0, -n), doubled+max(0, n)
	}
	return lost, doubled
}

// A lane is one sink's job, which is started and killed over and over.
type lane struct {
	sink        e2e.Sink
	restartSink func() error
	pipeline    *e2e.Pipeline
	random      *rand.Rand
	score       *score
	steady      string

	job *e2e.Job
	// The job is killed life after since: its start if early, else the moment when it had begun to follow starts times.
	life   time.Duration
	since  time.Time
	early  bool
	starts int
	// started is when the job was started, to notice one that hangs.
	started time.Time
}

func (l *lane) following() bool {
	return l.job != nil && l.job.Running() && strings.Count(l.job.Stderr(), e2e.Following) >= l.starts
}

// advance starts or kills the job if it is time to, and reports a kill.
func (l *lane) advance(t *testing.T) (killed bool) {
	switch {
	case l.job == nil:
		l.start()
		return false
	case !l.job.Running():
		l.job.WaitCrash()
		l.score.crashes++
	case l.since.IsZero():
		if l.early || l.following() {
			l.since = time.Now()
		} else if time.Since(l.started) > 5*time.Minute {
			t.Fatalf("%v doesn't get to follow the log", l.job)
		}
		return false
	case time.Since(l.since) < l.life:
		return false
	default:
		l.job.Kill()
	}
	l.job = nil
	l.score.jobKills++
	return true
}

func (l *lane) start() {
	if l.random.IntN(12) == 0 {
		l.pipeline.Command("resync", e2e.Args("resynced")).WaitExit(0)
	}
	var options []e2e.Option
	if kind := l.sink.Kind(); (kind == e2e.MySQL || kind == e2e.PostgreSQL) && l.random.IntN(3) > 0 {
		options = append(options, e2e.InBulk(), e2e.Set("sink.parallelism", pick(l.random, "1", "2", "4")))
	}
	l.life, l.early = time.Duration(l.random.IntN(400))*time.Millisecond, false
	switch choice := l.random.IntN(10); {
	case choice < 2:
		l.life, l.early = l.life/2, true
	case choice < 7:
		l.life += 400 * time.Millisecond // in case it never gets there
		point := pick(l.random, crash.RowsWritten, pick(l.random, crash.Points...), pick(l.random, crash.Points...))
		options = append(options, e2e.CrashAt(fmt.Sprint(point, ":", pick(l.random, 1, 1, 2, 3))))
	}
	l.job, l.starts, l.since, l.started = l.pipeline.Start(options...), 1, time.Time{}, time.Now()
}

func (l *lane) serials(t *testing.T, table string) (serials e2e.Rows) {
	changelog, isChangelog := l.sink.Judge().(judge.Changelog)
	if !isChangelog {
		serials, err := l.sink.Query("SELECT serial FROM " + l.sink.Final(table))
		must(t, err)
		return serials
	}
	rows, err := changelog.Rows(t.Context(), table)
	must(t, err)
	for _, row := range rows {
		serials = append(serials, []string{string(row["serial"])})
	}
	return serials
}

// steadyEntries returns what changes when a steady table is copied again: its truncate events, or its entry in the checkpoint.
func (l *lane) steadyEntries(t *testing.T) string {
	var found []string
	if changelog, is := l.sink.(*e2e.ChangelogSink); is {
		for _, e := range changelog.Events() {
			if e.Op == "t" && slices.Contains(steadyTables, e.Source.Table) {
				found = append(found, e.Source.Table)
			}
		}
		return strings.Join(found, "\n")
	}
	var entries e2e.Rows
	if l.sink.Kind() == e2e.PostgreSQL { // where jobs share a schema for their checkpoints
		var err error
		entries, err = l.sink.Query("SELECT entry, value FROM _tailrace._tailrace_checkpoint WHERE job LIKE '%" + l.pipeline.Name + "%' ORDER BY entry")
		must(t, err)
	} else {
		entries = checkpoint(t, l.sink)
	}
	steady := slices.Concat(steadyTables, cascadedTables)
	for _, row := range entries {
		if strings.HasPrefix(row[0], "table/") && slices.ContainsFunc(steady, func(table string) bool { return strings.Contains(row[1], table+`"`) }) {
			found = append(found, row[1])
		}
	}
	if len(found) != len(steady) {
		t.Fatalf("%s: the checkpoint has %d entries of steady tables, want %d", l.sink.Kind(), len(found), len(steady))
	}
	return strings.Join(found, "\n")
}
