// Package verify compares a job's copies with the source, value by value, while both keep changing.
//
// Invariant: a row is called different only if it stood still at the source
// while the job caught up, and the copy still disagreed. So lag is no false
// alarm, and memory doesn't grow with the tables.
package verify

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/admin"
	"github.com/tailrace-cdc/tailrace/internal/catalog"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/checkpoint"
	"github.com/tailrace-cdc/tailrace/internal/job"
	"github.com/tailrace-cdc/tailrace/internal/pipeline"
	"github.com/tailrace-cdc/tailrace/internal/transform"
)

// Options say how to verify.
type Options struct {
	// Only narrows the job's tables, by the names that resync takes.
	Only []string
	// Repair asks the job to mend what differs, and if it runs, checks that it has.
	Repair bool
	// MaxWait bounds each wait for the job.
	MaxWait time.Duration
}

type verifier struct {
	Options
	*pipeline.Pipeline
	ctx     context.Context
	layouts *transform.LayoutBuilder
	saved   *checkpoint.Checkpoint
	// replay is set for a changelog, and has been told of the copies in replayed.
	replay   change.Replay
	replayed map[change.TableName]*change.Copy
	names    []change.TableName
	// behind means that the job was found stopped, short of the source's position.
	behind bool
}

// Run verifies all pipelines and shards of a job, but for the sinks that can't be read back beside others that can. It writes nothing, unless it is asked to repair.
// With an error it returns what it has found in the other pipelines.
func Run(ctx context.Context, configs []pipeline.Config, options Options) (*Result, error) {
	if others := slices.DeleteFunc(slices.Clone(configs), func(c pipeline.Config) bool { return !c.Job.Sink.CanBeRead() }); len(others) > 0 {
		configs = others
	}
	result := &Result{Equal: true, Tables: []*Table{}}
	err := admin.ForEach(ctx, configs, options.Only, func(config pipeline.Config, shards []job.Shard, only admin.Choice) (err error) {
		for _, shard := range shards {
			if err == nil && (only == nil || only[shard] != nil) {
				err = result.addShard(ctx, config.AsShard(shard), options, only[shard])
			}
		}
		return err
	})
	result.Equal = result.Equal && err == nil
	slices.SortStableFunc(result.Tables, func(a, b *Table) int { return strings.Compare(a.Name, b.Name) })
	return result, err
}

func (r *Result) addShard(ctx context.Context, config pipeline.Config, options Options, only []change.TableName) error {
	v := &verifier{Options: options, Pipeline: pipeline.New(config), ctx: ctx}
	defer v.Close()
	if err := v.ConnectSink(ctx); err != nil {
		return pipeline.Refused(err)
	}
	defer v.forgetReplay()
	if v.Sink.Reader == nil && v.Sink.Replay == nil {
		return pipeline.Refused(errors.New("this sink holds no tables that could be compared, and only Debezium's events in Kafka or files can be replayed"))
	}
	if err := v.ConnectSource(ctx); err != nil {
		return pipeline.Refused(err)
	}
	v.layouts = v.Layouts()
	names, err := v.tables(only)
	if err != nil {
		return pipeline.Refused(err)
	}
	v.names = names
	for _, name := range names {
		table, err := v.verifyAndRepair(name)
		if err != nil {
			return fmt.Errorf("verify %s: %w", name, err)
		}
		if table != nil {
			table.Pipeline, r.Tables = config.Job.Pipeline, append(r.Tables, table)
			r.Equal = r.Equal && (table.State != Different && table.State != Unverified)
		}
	}
	r.JobBehind = r.JobBehind || v.behind
	return nil
}

// tables lists the named ones or else those that the job follows, and those that it selects and doesn't follow.
func (v *verifier) tables(names []change.TableName) (_ []change.TableName, err error) {
	if v.saved, err = checkpoint.Load(v.ctx, v.Sink); err != nil {
		return nil, err
	}
	if names == nil {
		if names, err = v.ListTables(v.ctx); err != nil {
			return nil, err
		}
		for _, t := range v.saved.Tables {
			if t.State != catalog.Absent && v.Selection.Selects(t.Name) {
				names = append(names, t.Name)
			}
		}
	}
	slices.SortFunc(names, change.TableName.Compare)
	return slices.Compact(names), nil
}

// maxTries bounds how often a table is compared anew because its definition or copy changed meanwhile.
const maxTries = 5

// verify compares one table. It returns nil for one that is gone from both ends.
func (v *verifier) verify(name change.TableName) (*Table, error) {
	for range maxTries {
		t, err := v.awaitLive(name)
		if err != nil {
			return nil, err
		}
		if t == nil || t.State != catalog.Live {
			return v.notLive(name, t)
		}
		v.Logger.Debug("comparing", "table", name.String())
		plan, err := v.Transforms.Plan(name, t.Schema, t.Layout)
		switch outdated := v.layouts.Unmirrored(plan, t.Layout.Plain()); {
		case err != nil || !plan.Fits(t.Layout):
			return &Table{Name: name.String(), State: Unverified, Reason: "its copy was made with other transforms; run the job with these first"}, nil
		case outdated != "":
			return &Table{Name: name.String(), State: Unverified, Reason: outdated + "; start the job with these options, and it is copied again"}, nil
		case plan.AppendOnly && !plan.Nets():
			return &Table{Name: name.String(), State: Skipped, Reason: "its audit trail leaves out changes, so the source's rows can't be worked out from it"}, nil
		}
		v.readyReplay(t)
		result, failure := newComparison(v, t, plan).run()
		if failure == nil && result.State == Equal {
			if failure = v.checkColumns(t); failure == nil {
				return result, nil
			}
		}
		if change.IsTransient(failure) || v.ctx.Err() != nil {
			return nil, failure
		}
		if _, err := v.catchUp(); err != nil {
			return nil, err
		}
		if now := v.saved.Lookup(name); now == nil || now.State != catalog.Live || !reflect.DeepEqual(now.Copy, t.Copy) || !now.Schema.SameColumns(t.Schema) {
			continue
		}
		if failure != nil {
			return &Table{Name: name.String(), State: Unverified, Reason: failure.Error()}, nil
		}
		return result, nil
	}
	return &Table{Name: name.String(), State: Unverified, Reason: "its definition kept changing"}, nil
}

// checkColumns makes sure that the columns which were compared are all that the source has.
func (v *verifier) checkColumns(t *catalog.Table) error {
	today, err := v.Source.Tables.Describe(v.ctx, t.Name)
	if err == nil && !slices.EqualFunc(today.Columns, t.Schema.Columns, func(a, b change.Column) bool {
		return a.Name == b.Name && a.Type.Native == b.Type.Native && (a.Type.Kind == b.Type.Kind || b.Type.IsVerbatim())
	}) {
		return errors.New("its columns at the source are not those that the job knows; let the job catch up, or run tailrace resync for it")
	}
	return err
}

func (v *verifier) notLive(name change.TableName, t *catalog.Table) (*Table, error) {
	result := &Table{Name: name.String(), State: Unverified}
	if t != nil && t.State != catalog.Absent {
		result.Reason = fmt.Sprintf("it is %s: %s", t.State, t.Reason)
		return result, nil
	}
	if _, err := v.Source.Tables.Describe(v.ctx, name); errors.Is(err, change.ErrNoTable) {
		return nil, nil
	} else if change.IsTransient(err) {
		return nil, err
	}
	result.Reason = "it matches the job and is not copied; reload or restart the job, or run it with --follow-new-tables"
	return result, nil
}

// awaitLive returns a table's entry, once a running job has had the chance to make it live.
func (v *verifier) awaitLive(name change.TableName) (*catalog.Table, error) {
	if t := v.saved.Lookup(name); t != nil && t.State == catalog.Live {
		return t, nil
	}
	running, err := v.catchUp()
	if running && err == nil {
		_, err = v.await("finish copying "+name.String(), func() (bool, error) {
			t := v.saved.Lookup(name)
			return t == nil || !t.State.Unsettled(), nil
		})
	}
	return v.saved.Lookup(name), err
}

// catchUp waits until the checkpoint covers all that has been read from the source so far, with its cascades.
func (v *verifier) catchUp() (caughtUp bool, err error) {
	head, err := v.Log.Head(v.ctx)
	if err != nil {
		return false, err
	}
	var passedAt time.Time
	caughtUp, err = v.await("catch up", func() (bool, error) {
		if passedAt.IsZero() && v.Log.Passed(v.saved.Position, head) {
			passedAt = v.saved.Heartbeat.SavedAt
		}
		return !passedAt.IsZero() && !v.saved.OwesRepairs(passedAt), nil
	})
	v.behind = v.behind || !caughtUp
	return caughtUp, err
}

// await reloads the checkpoint until a condition holds. It gives up, without an error, if no process runs the job.
func (v *verifier) await(what string, holds func() (bool, error)) (held bool, err error) {
	deadline := time.Now().Add(v.MaxWait)
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		running, err := v.Source.Lease.Held(v.ctx, v.LeaseName())
		if err != nil {
			return false, err
		}
		if v.saved, err = checkpoint.Load(v.ctx, v.Sink); err != nil {
			return false, err
		}
		if held, err = holds(); held || err != nil || !running {
			return held, err
		}
		if time.Now().After(deadline) {
			return false, fmt.Errorf("the job didn't %s within %s; see tailrace status, or allow more with --wait", what, v.MaxWait)
		}
		select {
		case <-v.ctx.Done():
			return false, v.ctx.Err()
		case <-time.After(pause):
		}
	}
}
