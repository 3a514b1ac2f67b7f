package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/job"
	"github.com/tailrace-cdc/tailrace/internal/merge"
	"github.com/tailrace-cdc/tailrace/internal/pipeline"
	"github.com/tailrace-cdc/tailrace/internal/sched"
	"github.com/tailrace-cdc/tailrace/internal/sink/changelog"
	"github.com/tailrace-cdc/tailrace/internal/sink/clickhouse"
	"github.com/tailrace-cdc/tailrace/internal/sink/events"
	"github.com/tailrace-cdc/tailrace/internal/sink/files"
	"github.com/tailrace-cdc/tailrace/internal/sink/kafka"
	"github.com/tailrace-cdc/tailrace/internal/sink/registry"
	"github.com/tailrace-cdc/tailrace/internal/sink/sqldb"
	"github.com/tailrace-cdc/tailrace/internal/source/mysql"
	"github.com/tailrace-cdc/tailrace/internal/source/postgres"
	"github.com/tailrace-cdc/tailrace/internal/status"
	"github.com/tailrace-cdc/tailrace/internal/transform"
)

// A wiring is what a pipeline has besides its job.
type wiring struct {
	log *slog.Logger
	// runs means that it is wired for tailrace run.
	runs bool
	// monitor and pipe are made anew if they are nil.
	monitor *status.Monitor
	pipe    *files.Pipe
}

type pipeKey struct {
	change.Pipeline
	name, state string
	quiet       bool
}

func newPipe(j *job.Job) *files.Pipe {
	if j.Sink.Quiet {
		return files.NewPipe(io.Discard, j.Name, j.Sink.State)
	}
	return files.NewPipe(os.Stdout, j.Name, j.Sink.State)
}

// pipeOf returns one pipe for all of a pipeline's attempts, as its checkpoint may be in memory.
func (in *invocation) pipeOf(j *job.Job) *files.Pipe {
	key := pipeKey{j.Pipeline, j.Name, j.Sink.State, j.Sink.Quiet}
	if in.pipes == nil {
		in.pipes = map[pipeKey]*files.Pipe{}
	}
	if in.pipes[key] == nil {
		in.pipes[key] = newPipe(j)
	}
	return in.pipes[key]
}

// wire is the one place that knows sources and sinks by name.
func wire(j *job.Job, w wiring) pipeline.Config {
	if w.monitor == nil {
		if w.monitor = status.NewMonitor(j.ProcessName(), j.Pipeline, w.log); w.runs {
			w.monitor.NameWaits()
		}
	}
	if w.pipe == nil {
		w.pipe = newPipe(j)
	}
	chain, _ := transform.NewChain(j.Transforms, j.Source.Zone) // load has refused any that fails
	first := &pipeline.FirstStart{Job: j, Lenient: !w.runs}
	merging := &merge.Opener{Source: j.Pipeline.Source, Inner: func(ctx context.Context) (*change.Sink, error) { return openSink(ctx, first, w) }}
	first.Load = func(ctx context.Context) (change.Entries, error) {
		sink, err := merging.Inner(ctx)
		if err != nil {
			return nil, err
		}
		defer sink.Close()
		return sink.Vault.Load(ctx)
	}
	rewire := func(other *job.Job) pipeline.Config { return wire(other, wiring{log: w.log, runs: w.runs}) }
	return pipeline.Config{
		Job: j, Transforms: chain, Runtime: sched.System{}, Logger: w.log, Monitor: w.monitor, Rewire: rewire, First: first,
		Siblings: func() (configs []pipeline.Config) {
			for _, sibling := range j.Siblings {
				configs = append(configs, rewire(sibling))
			}
			return configs
		},
		OpenSource: func(ctx context.Context) (_ *change.Source, err error) {
			named := j
			if j.Source.HasSlot() {
				if named, err = first.Named(ctx); err != nil {
					return nil, err
				}
			}
			return openSource(ctx, named, chain, w)
		},
		OpenSink: func(ctx context.Context) (*change.Sink, error) {
			sink, err := merging.Open(ctx)
			if err == nil && sink.Reader != nil {
				sink.Reader = change.LiveRows(sink.Reader)
			}
			return sink, err
		},
	}
}

func openSource(ctx context.Context, j *job.Job, chain transform.Chain, w wiring) (*change.Source, error) {
	log, adjust := w.log, w.monitor.Adjusted
	e, start := j.Source.Endpoint, &j.Source.Start
	origins := chain.NeedsOrigins() || j.Sink.IsChangelog()
	if e.Scheme == "postgres" {
		return postgres.Open(ctx, postgres.Config{
			Host: e.Host, Port: e.Port, User: e.User, Password: e.Password.Reveal(), Database: e.Database, TLS: e.TLS, Timeout: j.Source.ConnectTimeout,
			LockWait: j.Source.LockWait, Slot: j.SlotName(), Publication: j.PublicationName(), Through: j.AlignAt, Wait: w.monitor.Await, Adjust: adjust, Log: log,
			Origins: origins, Until: j.Source.Stop.Time, Selection: j.Selection(false), WithoutLog: start.Mode == job.StartSnapshot,
			Start: postgres.Start{Earliest: start.Mode == job.StartEarliest, LSN: start.LSN, Time: start.Time, Done: start.Done},
		})
	}
	return mysql.Open(ctx, mysql.Config{
		Addr: e.Addr(), User: e.User, Password: e.Password.Reveal(), TLS: e.TLS, Timeout: j.Source.ConnectTimeout,
		LockWait: j.Source.LockWait, TrustsLogFilters: j.Source.TrustsLogFilters,
		ServerID: j.ReplicaID(), SpillDir: j.Source.SpillDir, Wait: w.monitor.Await, Adjust: adjust, Log: log,
		Origins: origins, Until: j.Source.Stop.Time,
		Selection:  func(ignoresCase bool) change.Selection { return j.Selection(ignoresCase) },
		WithoutLog: start.Mode == job.StartSnapshot,
		Start: mysql.Start{Earliest: start.Mode == job.StartEarliest, File: start.File, Offset: start.Offset, GTIDs: start.GTIDs,
			SkipEvents: start.SkipEvents, SkipRows: start.SkipRows, Time: start.Time},
	})
}

func openSink(ctx context.Context, first *pipeline.FirstStart, w wiring) (*change.Sink, error) {
	j, log, adjust := first.Job, w.log, w.monitor.Adjusted
	switch e := j.Sink.Endpoint; e.Scheme {
	case "clickhouse", "clickhouse+http", "clickhouse+https":
		return clickhouse.Open(ctx, clickhouse.Config{Addr: e.Addr(), User: e.User, Password: e.Password.Reveal(), TLS: e.TLS,
			HTTP: e.Scheme != "clickhouse", Cluster: j.Sink.Cluster, Database: e.Database, Job: j.CheckpointName(), Timeout: j.Source.ConnectTimeout,
			ViewSuffix: j.Sink.ViewSuffix, SpillDir: j.Source.SpillDir, Adjust: adjust, Log: log})
	case "mysql":
		return sqldb.OpenMySQL(ctx, sqldb.MySQLConfig{Addr: e.Addr(), User: e.User, Password: e.Password.Reveal(), TLS: e.TLS,
			Database: e.Database, Job: j.CheckpointName(), Timeout: j.Source.ConnectTimeout, Sessions: sessions(j), Log: log})
	case "postgres":
		return sqldb.OpenPostgres(ctx, sqldb.PostgresConfig{Host: e.Host, Port: e.Port, User: e.User, Password: e.Password.Reveal(), TLS: e.TLS,
			Database: e.Database, Schema: soleSchema(&j.Sink), Job: j.CheckpointName(), Timeout: j.Source.ConnectTimeout, Sessions: sessions(j), Adjust: adjust, Log: log})
	case "sqlite":
		return sqldb.OpenSQLite(ctx, e.Path, j.CheckpointName(), log)
	case "console", "stdout":
		return newChangelog(ctx, w.pipe, first, adjust)
	case "file":
		directory, err := files.OpenDirectory(j.Directory(), j.CheckpointName(), j.Sink.RollBytes)
		if err != nil {
			return nil, err
		}
		return newChangelog(ctx, directory, first, adjust)
	case "kafka":
		cluster, err := kafka.Open(ctx, kafka.Config{Options: j.Sink.Kafka, Brokers: e.Brokers, User: e.User,
			Password: e.Password.Reveal(), TLS: e.TLS, Job: j.CheckpointName(), Timeout: j.Source.ConnectTimeout})
		if err != nil {
			return nil, err
		}
		return newChangelog(ctx, cluster, first, adjust)
	default:
		return nil, fmt.Errorf("no sink has the scheme %s", e.Scheme)
	}
}

// sessions is how many a SQL sink may use at once. Unless the job asks for several, a backfill has one for each of its readers.
func sessions(j *job.Job) int {
	const mostUnasked = 4
	if j.Sink.Parallelism > 1 {
		return j.Sink.Parallelism
	}
	return min(j.Source.Parallelism, mostUnasked)
}

// newChangelog reads the checkpoint first, as the events of a job that has been renamed keep its first name.
func newChangelog(ctx context.Context, transport changelog.Transport, first *pipeline.FirstStart, adjust change.AdjustFunc) (*change.Sink, error) {
	entries, err := transport.Load(ctx)
	if change.IsTransient(err) { // any other error comes again when the checkpoint is read
		transport.Close()
		return nil, err
	}
	j := first.NamedBy(entries)
	options := events.Options(j.Sink.Events)
	config := changelog.Config{Format: events.New(options), Events: options, Topic: j.Sink.Topic, ExactlyOnce: j.Source.ExactlyOnce,
		Routing: fmt.Sprint(j.Sink.Kafka.Partition), Append: j.Sink.DataSaveMode == job.AppendData, Replace: j.Sink.DropData,
		Source: j.Pipeline.Source, Adjust: adjust}
	if r := &j.Sink.Registry; options.IsAvro() {
		if config.Registry, err = registry.Open(registry.Config{URLs: r.URLs, User: r.User, Password: r.Password.Reveal(), TLS: r.TLS, Timeout: j.Source.ConnectTimeout}); err != nil {
			transport.Close()
			return nil, err
		}
	}
	return changelog.New(transport, config), nil
}

// soleSchema returns the schema that takes every table, or "" if that depends on the table.
func soleSchema(s *job.Sink) string {
	schema := s.Target(change.TableName{}).Database
	if schema != s.Target(change.TableName{Database: "any", Table: "any"}).Database {
		return ""
	}
	return schema
}
