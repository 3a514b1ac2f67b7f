package e2e

import (
	"fmt"
	"slices"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
	"github.com/tailrace-cdc/tailrace/test/judge"
)

// A Pipeline is one named job from a source to a sink. Each Start is a new
// process that resumes from the sink's checkpoint.
type Pipeline struct {
	Source *Source
	Sink   Sink
	// Name is unique, since jobs of one name on one source wait for each other. With none, the job is unnamed.
	Name string
	// Compare tells the judge what to look at. By default that is everything.
	Compare judge.Options

	t       testing.TB
	options []Option
}

// NewPipeline describes a job and starts nothing. Every process of it gets
// options, after a short flush interval that they may override.
func NewPipeline(t testing.TB, source *Source, sink Sink, options ...Option) *Pipeline {
	if changelog, is := sink.(*ChangelogSink); is {
		options = slices.Concat(changelog.options, options)
	}
	return &Pipeline{Source: source, Sink: sink, Name: uniqueName(t), t: t, options: options}
}

// Start starts "tailrace run", with further options for this process alone.
func (p *Pipeline) Start(options ...Option) *Job {
	p.t.Helper()
	return p.Command("run", options...)
}

// Command starts any subcommand on this job.
func (p *Pipeline) Command(subcommand string, options ...Option) *Job {
	p.t.Helper()
	arguments := []string{subcommand, "--from", p.Source.URL(), "--to", p.Sink.URL()}
	if p.Name != "" {
		arguments = append(arguments, "--name", p.Name)
	}
	return StartJob(p.t, slices.Concat([]Option{
		label(fmt.Sprintf("tailrace %s to %s", subcommand, p.Sink.Kind())),
		Args(arguments...),
		Set("sink.flush.interval", "50ms"),
	}, p.options, options)...)
}

// CatchUp runs the job until it has all that the source has now, and expects exit code 0.
func (p *Pipeline) CatchUp(options ...Option) *Job {
	p.t.Helper()
	job := p.Start(append([]Option{StopAtLatest()}, options...)...)
	job.WaitExit(0)
	return job
}

// Equal returns nil if the copy equals the source, and else says how it differs.
func (p *Pipeline) Equal() error {
	differences, err := judge.Compare(p.t.Context(), p.Source.Judge(), p.Sink.Judge(), p.Compare)
	if err != nil {
		return err
	}
	return differences.Err()
}

// RequireEqual fails the test unless the copy equals the source now.
func (p *Pipeline) RequireEqual() {
	p.t.Helper()
	if p.Sink.Kind() == Kafka && testenv.ApacheKafka() { // a commit shows a moment after it is answered
		Eventually(p.t, "an equal copy in Kafka", p.Equal)
	} else if err := p.Equal(); err != nil {
		p.t.Fatalf("%s: %v", p.Sink.Kind(), err)
	}
}

// WaitEqual waits until job has made the copy equal to the source.
//
// Equal is not the same as caught up: changes that cancel out may be still to
// come. To be sure, Stop, CatchUp and RequireEqual.
func (p *Pipeline) WaitEqual(job *Job) {
	p.t.Helper()
	Eventually(p.t, fmt.Sprintf("an equal copy in %s", p.Sink.Kind()), p.Equal, job)
}
