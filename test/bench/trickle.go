package main

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
	_ "modernc.org/sqlite" // the driver

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

// A watcher waits a moment, and returns the highest id of beats that a reader of a sink can see.
type watcher func(ctx context.Context) (int, error)

// measureTrickles times 100 commits a second, of one row each, until a reader of each sink sees them.
func (a *arena) measureTrickles() error {
	const name, commits, every = "trickle", 1000, 10 * time.Millisecond
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\ntrickle/lag\tp50 ms\tp99 ms\tmax ms\tCPU s")
	for i, sink := range []string{"mysql", "postgres", "sqlite", "kafka", "files", "clickhouse"} {
		to, watch, err := a.watched(sink, name)
		if err == nil {
			_, err = a.catchUp(name, to)
		}
		if err != nil {
			return err
		}
		job, err := testenv.StartProcess(a.tailrace("run", name, to))
		if err != nil {
			return err
		}
		first := i*(commits+1) + 1 // it shows that the job is up
		if _, err = a.timeCommits(first, 1, every, watch); err == nil {
			var lags []time.Duration
			if lags, err = a.timeCommits(first+1, commits, every, watch); err == nil {
				job.Kill()
				fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%.1f\n", sink, lags[commits/2].Milliseconds(), lags[commits*99/100].Milliseconds(), lags[commits-1].Milliseconds(), job.CPU().Seconds())
			}
		}
		if job.Kill(); err != nil {
			return fmt.Errorf("%s: %w", sink, err)
		}
	}
	return table.Flush()
}

// timeCommits returns their lags in order of size. Each counts from before its statement.
func (a *arena) timeCommits(first, count int, every time.Duration, watch watcher) ([]time.Duration, error) {
	sent, lags := make([]time.Time, count), make([]time.Time, count)
	ctx, cancel := context.WithTimeout(a.ctx, time.Minute)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		for n, began := 0, time.Now(); n < count && err == nil; n++ {
			time.Sleep(time.Until(began.Add(time.Duration(n) * every)))
			sent[n] = time.Now()
			_, err = a.db.ExecContext(ctx, fmt.Sprintf("INSERT INTO beats VALUES (%d, REPEAT('x', 150))", first+n))
		}
		return err
	})
	group.Go(func() error {
		for n := 0; n < count; {
			highest, err := watch(ctx)
			if err != nil {
				return err
			}
			for ; n < count && first+n <= highest; n++ {
				lags[n] = time.Now()
			}
		}
		return nil
	})
	err := group.Wait()
	var spans []time.Duration
	for n := range count {
		spans = append(spans, lags[n].Sub(sent[n]))
	}
	slices.Sort(spans)
	return spans, err
}

const lookEvery = 2 * time.Millisecond

func (a *arena) watched(sink, name string) (to string, watch watcher, err error) {
	var db *sql.DB
	query := "SELECT MAX(id) FROM beats"
	switch path := filepath.Join(a.dir, name+"-"+sink); sink {
	case "mysql":
		if err = a.startSink(); err == nil {
			db, err = a.sink.Open(name)
			to = a.sink.RootURL(name)
		}
	case "postgres":
		if to, err = a.postgresURL(name); err == nil {
			db, err = a.postgresSink.OpenAs("postgres", name)
			query = "SELECT MAX(id) FROM " + database + ".beats"
		}
	case "sqlite":
		db, err = sql.Open("sqlite", path)
		to = "sqlite:" + path
	case "kafka":
		to, err = a.kafkaURL(name)
		return to, a.watchTopic(name), err
	case "files":
		return "file:" + path, watchFiles(path), nil
	default:
		to, _ = a.clickHouseURL(name)
		return to, func(ctx context.Context) (int, error) {
			time.Sleep(5 * lookEvery)
			text, err := a.clickhouse.Do(ctx, "SELECT max(id) FROM "+name+".beats")
			highest, unread := strconv.Atoi(text)
			return highest, errors.Join(err, unread)
		}, nil
	}
	return to, func(ctx context.Context) (highest int, err error) {
		time.Sleep(lookEvery)
		err = db.QueryRowContext(ctx, query).Scan(&highest)
		return highest, err
	}, err
}

func idIn(event []byte) int {
	_, after, _ := bytes.Cut(event, []byte(`"after":{`))
	return int(numberIn(after, `"id":`))
}

func (a *arena) watchTopic(name string) watcher {
	var client *kgo.Client
	return func(ctx context.Context) (highest int, err error) {
		if client == nil {
			if client, err = a.consume(name + "." + database + ".beats"); err != nil {
				return 0, err
			}
		}
		fetches := client.PollFetches(ctx)
		fetches.EachRecord(func(r *kgo.Record) { highest = max(highest, idIn(r.Value)) })
		return highest, fetches.Err()
	}
}

func watchFiles(dir string) watcher {
	return func(ctx context.Context) (int, error) {
		time.Sleep(lookEvery)
		paths, err := filepath.Glob(filepath.Join(dir, "*.jsonl"))
		if len(paths) == 0 {
			return 0, errors.Join(err, ctx.Err())
		}
		return idIn(lastLine(slices.Max(paths))), ctx.Err()
	}
}

// measureParts writes a row a second to each of 200 tables, and counts the parts of a minute once the job's first burst is over.
func (a *arena) measureParts() error {
	const name, warmUp, seconds = "parts", 10, 60
	to, _ := a.clickHouseURL(name)
	if _, err := a.catchUp(name, to); err != nil {
		return err
	}
	job, err := testenv.StartProcess(a.tailrace("run", name, to))
	if err != nil {
		return err
	}
	defer job.Kill()
	var counts [2]int
	var lags []time.Duration
	began, turns := time.Now(), 200*(warmUp+seconds)
	for turn := 0; turn <= turns && err == nil; turn++ {
		time.Sleep(time.Until(began.Add(time.Duration(turn) * time.Second / 200)))
		_, err = a.db.ExecContext(a.ctx, fmt.Sprintf("INSERT INTO t%d VALUES (%d, 0, 'at rest', NOW())", turn%200, a.rows+turn))
		if err != nil || turn%200 > 0 || turn < 200*warmUp {
			continue
		}
		var text string
		var newest, parts int
		if text, err = a.clickhouse.Do(a.ctx, "SELECT max(id), (SELECT sum(last) FROM (SELECT max(max_block_number) last FROM system.parts WHERE database = '"+name+
			"' GROUP BY table)) FROM "+name+".t0"); err == nil {
			_, err = fmt.Fscan(strings.NewReader(text), &newest, &parts)
		}
		counts[min(len(lags), 1)] = parts
		lags = append(lags, time.Duration(turn-(newest-a.rows))*time.Second/200)
	}
	if err == nil {
		slices.Sort(lags)
		fmt.Printf("\n200-tables/parts: %d parts a minute; the newest row that a table shows is %s old, and at most %s\n", counts[1]-counts[0], lags[len(lags)/2], slices.Max(lags))
	}
	return err
}
