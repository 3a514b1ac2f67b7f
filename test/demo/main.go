// Command demo copies a busy shop from a throw-away MySQL or PostgreSQL, kills the job, resumes it
// through a schema change and a new table, and has both sides compared. Run it by "make demo".
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/tailrace-cdc/tailrace/test/judge"
)

// tradePerScene is how many transactions the shop makes between two steps of the story.
const tradePerScene = 500

func main() {
	binary := flag.String("binary", "bin/tailrace", "the tailrace binary")
	source := flag.String("source", "mysql", "where to copy from: mysql or postgres")
	sink := flag.String("sink", "sqlite", "where to copy to: sqlite or clickhouse")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, *binary, *source, *sink)
	interrupted := ctx.Err() != nil
	stop()
	switch {
	case interrupted:
		fmt.Fprintln(os.Stderr, "\nInterrupted. The servers and their data are gone.")
		os.Exit(130)
	case err != nil:
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
	say("The servers and their data are gone.")
}

func say(format string, args ...any) { fmt.Printf("\n==> "+format+"\n", args...) }

// run sets the stage and clears it.
func run(ctx context.Context, binary, sourceKind, sinkKind string) error {
	target, err := openSink(sinkKind)
	if err != nil {
		return err
	}
	defer target.close()

	server, err := openSource(sourceKind)
	if err != nil {
		return err
	}
	defer server.close()

	say("Opening a shop that never stops inserting, updating and deleting.")
	shop := openShop(server)
	defer shop.close()

	return story{
		shop: shop, copy: target.copy,
		binary: binary, job: []string{"--from", server.url, "--to", target.url, "--follow-new-tables"},
	}.tell(ctx)
}

type story struct {
	shop   *shop
	copy   judge.Copy
	binary string
	job    []string
}

func (s story) command(name string) []string { return append([]string{s.binary, name}, s.job...) }

func (s story) tell(ctx context.Context) error {
	say("%s", strings.Join(s.command("run"), " "))
	if err := s.copyUntilKilled(ctx); err != nil {
		return err
	}
	if err := s.shop.awaitTrade(ctx, tradePerScene); err != nil {
		return err
	}
	say("%d transactions later, the same command carries on from its checkpoint.", tradePerScene)
	return s.resumeAndCompare(ctx)
}

func (s story) copyUntilKilled(ctx context.Context) error {
	job, ctx, err := startJob(ctx, s.command("run"))
	if err != nil {
		return err
	}
	defer job.Kill()
	if err := await(ctx, job.logged("all tables are live")); err != nil {
		return err
	}
	if err := s.shop.awaitTrade(ctx, tradePerScene); err != nil {
		return err
	}
	say("kill -9 %d, in the middle of the stream.", job.PID())
	return nil
}

func (s story) resumeAndCompare(ctx context.Context) error {
	job, ctx, err := startJob(ctx, s.command("run"))
	if err != nil {
		return err
	}
	defer job.Kill()
	if err := s.shop.awaitTrade(ctx, tradePerScene); err != nil {
		return err
	}
	if err := s.changeTheSchema(ctx, job); err != nil {
		return err
	}
	say("While the shop trades: %s", strings.Join(s.command("verify"), " "))
	verify := exec.CommandContext(ctx, s.binary, s.command("verify")[1:]...)
	verify.Stdout, verify.Stderr = &indenter{}, os.Stderr
	if verify.Run() != nil {
		return fmt.Errorf("tailrace verify ended with %v", verify.ProcessState)
	}

	transactions, err := s.shop.stopTrading()
	if err != nil {
		return err
	}
	say("The shop closes after %d transactions. A judge that shares no code with tailrace compares both sides.", transactions)
	err = await(ctx, func() error {
		differences, err := judge.Compare(ctx, s.shop.location, s.copy, judge.Options{})
		return errors.Join(err, differences.Err())
	})
	if err != nil {
		return err
	}
	if err := job.stop(); err != nil {
		return err
	}

	say("The copy is exact.")
	for _, table := range shopTables {
		rows, err := s.shop.count(table)
		if err != nil {
			return err
		}
		fmt.Printf("    %-10s %6d rows, all equal\n", table, rows)
	}
	return nil
}

func (s story) changeTheSchema(ctx context.Context, job *job) error {
	for _, scene := range []struct{ words, statement, logged string }{
		{"A column is added, and the copy's old rows get its default.", "ALTER TABLE orders ADD gift BOOL NOT NULL DEFAULT FALSE", "table is altered"},
		{"A table appears, and is taken in while the others go on.",
			s.shop.createRegulars, ".regulars"},
	} {
		say("%s\n    %s", scene.words, scene.statement)
		if _, err := s.shop.db.ExecContext(ctx, scene.statement); err != nil {
			return err
		}
		if err := errors.Join(await(ctx, job.logged(scene.logged)), s.shop.awaitTrade(ctx, tradePerScene)); err != nil {
			return err
		}
	}
	return nil
}

// await waits until check returns nil.
func await(ctx context.Context, check func() error) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for {
		err := check()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", context.Cause(ctx), err)
		case <-time.After(100 * time.Millisecond):
		}
	}
}
