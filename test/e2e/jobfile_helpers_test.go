package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A jobFile is a job in YAML. Each command reads its text as it is then.
type jobFile struct {
	t          *testing.T
	name, text string
	options    []Option
}

// newJobFile describes a job into one sink, or for nil into those that the text names.
func newJobFile(t *testing.T, sink Sink, text string) *jobFile {
	f := &jobFile{t: t, name: uniqueName(t), text: text, options: []Option{Set("sink.flush.interval", "50ms")}}
	if sink != nil {
		f.options = append(f.options, Args("--to", sink.URL()))
	}
	if changelog, is := sink.(*ChangelogSink); is {
		f.options = append(f.options, changelog.options...)
	}
	return f
}

func (f *jobFile) start(subcommand string, options ...Option) *Job {
	f.t.Helper()
	return StartJob(f.t, slices.Concat([]Option{Args(subcommand, writeFile(f.t, "job.yaml", "name: "+f.name+"\n"+f.text))}, f.options, options)...)
}

func writeFile(t *testing.T, name, text string) (path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func (f *jobFile) catchUp(options ...Option) *Job {
	f.t.Helper()
	job := f.start("run", append(options, StopAtLatest())...)
	job.WaitExit(0)
	return job
}

// exits runs a command line, and expects an exit code and these texts in what it prints.
func (f *jobFile) exits(line string, code int, texts ...string) *Job {
	f.t.Helper()
	words := strings.Fields(line)
	job := f.start(words[0], Args(words[1:]...))
	if got := job.Wait(); got != code {
		f.t.Fatalf("%s exited with %d, want %d:\n%s", line, got, code, job.Stdout())
	}
	for _, text := range texts {
		if said := job.Stderr() + job.Stdout(); !strings.Contains(said, text) {
			f.t.Errorf("%s doesn't say %q:\n%s", line, text, said)
		}
	}
	return job
}

func (f *jobFile) replace(old, with string) {
	f.t.Helper()
	if !strings.Contains(f.text, old) {
		f.t.Fatalf("the job has no %q", old)
	}
	f.text = strings.ReplaceAll(f.text, old, with)
}

func requireRows(t *testing.T, sink Sink, table, columns, want string) {
	t.Helper()
	if err := copyHolds(sink, table, columns, want); err != nil {
		t.Fatal(err)
	}
}

func awaitRows(t *testing.T, job *Job, sink Sink, table, columns, want string) {
	t.Helper()
	Eventually(t, "the rows of "+table, func() error { return copyHolds(sink, table, columns, want) }, job)
}
