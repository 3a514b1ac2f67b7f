// Bench runs tailrace and its peers in turn on the same servers, checks each
// copy, and prints the medians with their ratios. docs/performance.md has the method.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"syscall"
)

// options are the command line.
type options struct {
	binary, decoder string
	rows, runs      int
	only            *regexp.Regexp
}

func main() {
	var o options
	flag.StringVar(&o.binary, "binary", "bin/tailrace", "the binary to measure")
	flag.StringVar(&o.decoder, "gomysql", "bin/gomysql", "the program of test/bench/gomysql")
	flag.IntVar(&o.rows, "rows", 2_000_000, "the rows of orders, a multiple of 2,000; the other workloads scale with it")
	flag.IntVar(&o.runs, "runs", 3, "how often each contender runs")
	only := flag.String("only", ".", "a pattern for the contests to hold, which are named like orders/catch-up/clickhouse")
	flag.Parse()
	var err error
	if o.only, err = regexp.Compile(*only); err != nil || o.rows < 2000 || o.rows%2000 != 0 || o.runs < 1 {
		log.Fatal("give -only a regular expression, -rows a multiple of 2000, and -runs at least 1")
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	for _, w := range workloads(o.rows) {
		if err := measure(ctx, &o, w); err != nil {
			fmt.Fprintf(os.Stderr, "bench: %s: %v\n", w.name, err)
			os.Exit(1)
		}
	}
}

// A contest is the same work done by tailrace, which is listed first, and by its peers.
type contest struct {
	name       string
	contenders []contender
}

// A trial measures a job that is running, and prints what it finds.
type trial struct {
	name string
	run  func(*arena) error
}

// A contender is told to prepare each run before the workload is loaded, so that it can start from there.
type contender struct {
	name    string
	prepare func(run int) error
	// run also checks the copy and removes it, outside the time that it reports.
	run func(run int) (sample, error)
}

// measure holds a workload's contests on a source of its own.
func measure(ctx context.Context, o *options, w workload) error {
	a := &arena{ctx: ctx, options: o, workload: w}
	contests := slices.DeleteFunc(w.contests(a), func(c contest) bool { return !o.only.MatchString(w.name + "/" + c.name) })
	trials := slices.DeleteFunc(slices.Clone(w.trials), func(t trial) bool { return !o.only.MatchString(w.name + "/" + t.name) })
	if len(contests)+len(trials) == 0 {
		return nil
	}
	defer a.close()
	if err := a.open(); err != nil {
		return err
	}
	for _, c := range contests {
		for _, each := range c.contenders {
			for run := 0; run < o.runs && each.prepare != nil; run++ {
				if err := each.prepare(run); err != nil {
					return fmt.Errorf("prepare %s for %s: %w", each.name, c.name, err)
				}
			}
		}
	}
	if err := a.load(); err != nil {
		return err
	}
	for _, c := range contests {
		samples := make([][]sample, len(c.contenders))
		for run := range o.runs {
			for i, each := range c.contenders {
				s, err := each.run(run)
				if err != nil {
					return fmt.Errorf("%s in %s: %w", each.name, c.name, err)
				}
				samples[i] = append(samples[i], s)
			}
		}
		report(w.name, c, samples)
	}
	for _, t := range trials { // last, as they add to the binlog
		if err := t.run(a); err != nil {
			return fmt.Errorf("%s: %w", t.name, err)
		}
	}
	return nil
}
