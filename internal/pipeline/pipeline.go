// Package pipeline joins one source and one sink under a job's options. It has what
// running, checking and verifying a job share: names, rules, and questions to the sink.
package pipeline

import (
	"context"
	"encoding/base32"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/checkpoint"
	"github.com/tailrace-cdc/tailrace/internal/job"
	"github.com/tailrace-cdc/tailrace/internal/sched"
	"github.com/tailrace-cdc/tailrace/internal/status"
	"github.com/tailrace-cdc/tailrace/internal/transform"
)

// Config is a job, with the means to reach its two ends.
type Config struct {
	Job        *job.Job
	Transforms transform.Chain
	OpenSource func(context.Context) (*change.Source, error)
	OpenSink   func(context.Context) (*change.Sink, error)
	// Rewire returns the Config of another form of the job.
	Rewire func(*job.Job) Config
	// First, if set, knows the names that the ends were opened under.
	First *FirstStart
	// Siblings, if set, returns those of the job's other sinks for the same source.
	Siblings func() []Config
	Runtime  sched.Runtime
	Logger   *slog.Logger
	Monitor  *status.Monitor
}

// AsShard returns the Config of another shard of the job.
func (c *Config) AsShard(shard job.Shard) Config { return c.Rewire(c.Job.AsShard(shard)) }

// About names the pipeline in an error, if there is one and the job has names.
func (c *Config) About(err error) error {
	if err == nil || !c.Job.Pipeline.IsNamed() {
		return err
	}
	return fmt.Errorf("%s: %w", c.Job.Pipeline.Label(), err)
}

// A RefusedError says that the job or its set-up is wrong, and that no row was written.
type RefusedError struct{ Err error }

func (e *RefusedError) Error() string { return e.Err.Error() }
func (e *RefusedError) Unwrap() error { return e.Err }

// Refused wraps an error, if there is one, in a RefusedError.
func Refused(err error) error {
	if err == nil {
		return nil
	}
	return &RefusedError{err}
}

// A Pipeline is a job with its connections.
type Pipeline struct {
	Config
	// Source, Log and Selection are set by ConnectSource.
	Source    *change.Source
	Log       change.Log
	Selection job.Selection
	// Sink is set by ConnectSink.
	Sink *change.Sink
	// SinkTimeout grows whenever it runs out, so that a write that is merely slow gets through.
	SinkTimeout time.Duration
	// IsWriter means that the open sink has been claimed.
	IsWriter bool
}

// New returns a pipeline that is connected to neither end.
func New(config Config) *Pipeline {
	return &Pipeline{Config: config, SinkTimeout: config.Job.Sink.Timeout}
}

// ConnectSource opens the source.
func (p *Pipeline) ConnectSource(ctx context.Context) error {
	source, err := p.OpenSource(ctx)
	if err != nil {
		return err
	}
	if secret := p.Transforms.Secret(); secret != nil {
		source.Reader, err = sealKeys(source.Reader, secret)
	}
	p.Source, p.Log, p.Selection = source, change.LogOf(source), p.Job.Selection(source.IgnoresCase)
	return err
}

// ConnectSink opens the sink.
func (p *Pipeline) ConnectSink(ctx context.Context) error {
	sink, err := p.OpenSink(ctx)
	if err != nil {
		return err
	}
	if p.Sink = sink; sink.Changelog {
		p.Transforms = p.Transforms.ForChangelog()
	}
	return nil
}

// Close closes whichever ends are open. They may be connected again.
func (p *Pipeline) Close() {
	if p.Sink != nil {
		p.Sink.Close()
	}
	if p.Source != nil {
		p.Source.Close()
	}
	p.Sink, p.Source, p.Log, p.IsWriter = nil, nil, nil, false
}

// UseSink gives up on a sink that has gone silent. The caller must have the sink to itself.
func (p *Pipeline) UseSink(ctx context.Context, use func(context.Context) error) error {
	return p.UseSinkTo(ctx, "answer", change.TableName{}, use)
}

// UseSinkTo is UseSink with the words for its wait, as AwaitSink takes them.
func (p *Pipeline) UseSinkTo(ctx context.Context, to string, table change.TableName, use func(context.Context) error) error {
	defer p.AwaitSink(to, table)()
	limit := p.SinkTimeout
	ctx, cancel := p.Runtime.WithTimeout(ctx, limit)
	defer cancel()
	err := use(ctx)
	if err != nil && errors.Is(context.Cause(ctx), context.DeadlineExceeded) {
		p.SinkTimeout *= 2
		return change.Transient(fmt.Errorf("the sink didn't answer within %s", limit))
	}
	return err
}

// LeaseName is the same for every process that runs this job.
func (p *Pipeline) LeaseName() string { return p.leaseNameOf(p.Job.CheckpointName()) }

func (p *Pipeline) leaseNameOf(job string) string { return job + "\x00" + p.Sink.Identity }

// ListTables returns the source's tables that this shard copies.
func (p *Pipeline) ListTables(ctx context.Context) ([]change.TableName, error) {
	tables, err := p.Source.Tables.List(ctx)
	own, _, _ := p.Selection.Divide(tables)
	return own, err
}

// DecodeCheckpoint reads the job's checkpoint. For no entries it returns that of a new job.
func (p *Pipeline) DecodeCheckpoint(entries change.Entries) (*checkpoint.Checkpoint, error) {
	saved, err := checkpoint.Decode(entries)
	if err == nil && len(entries) == 0 {
		saved.FirstName, saved.Ledger.Instance = p.Job.FirstName, p.NewInstance(p.Job.Shard)
	}
	return saved, err
}

// NewInstance returns what tells the tables of a new checkpoint from those of any other.
func (p *Pipeline) NewInstance(shard job.Shard) change.Instance {
	token := base32.StdEncoding.EncodeToString(binary.LittleEndian.AppendUint64(nil, p.Runtime.Random()))
	return change.Instance{Token: strings.ToLower(token[:10]), Shard: shard.Index, Shards: shard.Count}
}

// AdmitsAtStart reports whether a restart takes in the tables that are new to the job.
func (p *Pipeline) AdmitsAtStart() bool { return p.Job.Source.AdmitAtStart && p.Source.Log != nil }

// KeepsChangelogValid reports whether each row must reach the sink once, before any change to it.
func (p *Pipeline) KeepsChangelogValid() bool {
	return p.Sink.Changelog && p.Sink.Atomic && p.Job.Source.ExactlyOnce && p.Source.Log != nil
}

// RepairsCopies reports whether the job follows cascades by comparing copies with the source.
func (p *Pipeline) RepairsCopies() bool {
	return p.Sink.Reader != nil && p.Job.Source.Cascades != job.FlagCascades
}
