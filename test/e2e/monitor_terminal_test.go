package e2e

import (
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/creack/pty"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

const terminalColumns, terminalRows = 100, 20

// A terminalJob is the binary on a pseudo-terminal.
type terminalJob struct {
	t       *testing.T
	process *testenv.Process
	written output
	drained chan struct{}
}

func startOnTerminal(t *testing.T, pipeline *Pipeline, options ...Option) *terminalJob {
	t.Helper()
	ours, theirs, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer theirs.Close()
	if err := pty.Setsize(ours, &pty.Winsize{Cols: terminalColumns, Rows: terminalRows}); err != nil {
		t.Fatal(err)
	}
	c := command{args: []string{"run", "--from", pipeline.Source.URL(), "--to", pipeline.Sink.URL(), "--name", pipeline.Name}}
	for _, option := range append(options, Set("sink.flush.interval", "50ms")) {
		option(&c)
	}
	cmd := exec.Command(crashpointsBinary(t), c.args...)
	cmd.Stderr, cmd.Env = theirs, append(os.Environ(), "TERM=xterm", "TMPDIR="+t.TempDir())
	j := &terminalJob{t: t, drained: make(chan struct{})}
	if j.process, err = testenv.StartProcess(cmd); err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(j.drained)
		defer ours.Close()
		_, _ = io.Copy(&j.written, ours) // on Linux the end comes as an error
	}()
	t.Cleanup(j.process.Kill)
	return j
}

var knownEscape = regexp.MustCompile(`^\x1b\[(?:(\d+)A\x1b\[J|\?7[lh])`)

// screen plays what was written as a terminal would, and returns the lines with
// those that scrolled off. Any control that the job has no need of fails the test.
func (j *terminalJob) screen() string {
	j.t.Helper()
	written := j.written.String()
	written = written[:strings.LastIndex(written, "\n")+1]
	select {
	case <-j.drained:
		written = j.written.String()
	default:
	}
	var lines []string
	var line strings.Builder
	for written != "" {
		r, size := utf8.DecodeRuneInString(written)
		switch {
		case r == '\x1b' && knownEscape.MatchString(written):
			match := knownEscape.FindStringSubmatch(written)
			up, _ := strconv.Atoi(match[1]) // 0 for the others
			if up >= terminalRows {
				j.t.Fatalf("%d live lines don't fit the terminal", up)
			}
			lines, size = lines[:len(lines)-up], len(match[0])
		case r == '\r':
		case r == '\n':
			if text := line.String(); !strings.HasPrefix(text, "time=") && utf8.RuneCountInString(text) > terminalColumns {
				j.t.Fatalf("%q doesn't fit the terminal", text)
			}
			lines = append(lines, line.String())
			line.Reset()
		case !unicode.IsPrint(r):
			j.t.Fatalf("the terminal was sent %.40q", written)
		default:
			line.WriteRune(r)
		}
		written = written[size:]
	}
	return strings.Join(lines, "\n") + "\n"
}

// await waits until the screen is log lines and then the given ones.
func (j *terminalJob) await(liveLines string) {
	j.t.Helper()
	want := regexp.MustCompile(`^(time=.*\n)+` + liveLines + `$`)
	Eventually(j.t, "a screen that matches "+liveLines, func() error {
		if screen := j.screen(); !want.MatchString(screen) {
			return fmt.Errorf("it is:\n%s", screen)
		}
		return nil
	})
}

func (j *terminalJob) stop() {
	j.t.Helper()
	j.process.Signal(syscall.SIGINT)
	if state := j.process.Wait(); !state.Success() {
		j.t.Fatalf("ended with %v:\n%s", state, j.screen())
	}
	<-j.drained
}

func TestTerminalShowsAScreenfulOfBarsAndThenTheLag(t *testing.T) {
	t.Parallel()
	source := NewSource(t, GTIDOn)
	tables := []string{"`" + hostileTable + "`"}
	for i := range 24 {
		tables = append(tables, fmt.Sprint("t", i))
	}
	for _, table := range tables {
		source.Exec("CREATE TABLE " + table + " (id INT PRIMARY KEY)")
	}
	pipeline := NewPipeline(t, source, NewSink(t, SQLite))
	job := startOnTerminal(t, pipeline)
	job.await(`running .* 25 tables live\n`)

	release := holdBackfill(pipeline, tables...)
	job.await(`.*"\\x1b\[2J\\u009b\\u202e ░+  0% .* waiting\n(.*\.t\d+ +░+  0% .*\n){6}… and 18 more\nbackfill: 25 tables to go.*\nrunning · lag .*\n`)
	release()
	job.await(`running · lag \d+\.\ds · 0 changes/s · 25 tables live\n`)
	source.Exec("INSERT INTO t0 WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 500) SELECT i FROM n")
	job.await(`running · lag .* · [1-9]\S* changes/s · 25 tables live\n`)

	job.stop()
	job.await("")
	if got := strings.Count(job.screen(), `msg="`+TableLive); got != 2*len(tables) {
		t.Errorf("%d lines say that a table is live, want %d:\n%s", got, 2*len(tables), job.screen())
	}
}

func TestTerminalShowsABackfillsRateAndTimeLeft(t *testing.T) {
	t.Parallel()
	source := NewSource(t, GTIDOn)
	job := startOnTerminal(t, NewPipeline(t, source, NewSink(t, SQLite)), slowBackfill(source))
	job.await(`.*\.big [█░]+ +\d+% +[1-9]\S* rows +[1-9]\S*/s  \w+ left\nbackfill: 1 table to go · [1-9]\S* rows/s · \w+ left\nrunning.*\n`)
	job.stop()
}

func TestTerminalMasksAPasswordInBarsAndLog(t *testing.T) {
	t.Parallel()
	const password = "Sesame-4711"
	source := NewSource(t, GTIDOn)
	source.Script(fmt.Sprintf("CREATE USER %[1]s IDENTIFIED BY '%[2]s'; GRANT SELECT, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO %[1]s;"+
		"CREATE TABLE `%[2]s` (id INT PRIMARY KEY)", "terminal_user", password))
	t.Cleanup(func() { _, _ = source.DB.Exec("DROP USER terminal_user") })
	from, err := url.Parse(source.URL())
	if err != nil {
		t.Fatal(err)
	}
	from.User = url.UserPassword("terminal_user", password)

	pipeline := NewPipeline(t, source, NewSink(t, SQLite))
	job := startOnTerminal(t, pipeline, Flag("--from", from.String()))
	job.await(`running .* 1 table live\n`)
	release := holdBackfill(pipeline, "`"+password+"`")
	job.await(`.*\.\*\*\* ░+ .*\nbackfill: .*\nrunning.*\n`)
	release()
	job.await(`running .* 1 table live\n`)
	job.stop()
	if written := job.written.String(); strings.Contains(written, password) || !strings.Contains(written, "table="+source.Qualified("***")) {
		t.Errorf("the password is not masked in:\n%s", job.screen())
	}
}
