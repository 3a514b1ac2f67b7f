package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

// A Job is one process of the binary. It is killed when the test ends.
type Job struct {
	t              testing.TB
	command        command
	process        *testenv.Process
	stdout, stderr output
	peakRSS        func() int64
}

// StartJob starts the binary with no arguments but those of options.
// Pipeline.Start is the short way to run a copy.
func StartJob(t testing.TB, options ...Option) *Job {
	t.Helper()
	j := &Job{t: t, command: command{label: "tailrace", binary: crashpointsBinary}}
	for _, option := range options {
		option(&j.command)
	}
	cmd := exec.Command(j.command.binary(t), j.command.args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(j.command.typed), &j.stdout, &j.stderr
	cmd.Dir = t.TempDir() // so that no test passes thanks to state that was left on disk
	// A killed job can't remove its temporary files, so the test does.
	cmd.Env = append(os.Environ(), "TMPDIR="+t.TempDir(), "TAILRACE_CRASH_AT="+j.command.crashAt)
	cmd.Env = append(cmd.Env, j.command.env...)

	var err error
	if j.process, err = testenv.StartProcess(cmd); err != nil {
		t.Fatal(err)
	}
	j.peakRSS = j.process.WatchPeakRSS()
	t.Cleanup(func() {
		j.Kill()
		if t.Failed() {
			t.Logf("log of %v, run with %q:\n%s", j, j.command.args, j.stderr.tail())
		}
	})
	return j
}

func (j *Job) String() string { return fmt.Sprintf("%s (pid %d)", j.command.label, j.process.PID()) }

// Stdout returns what the job has written there so far.
func (j *Job) Stdout() string { return j.stdout.String() }

// Stderr returns what the job has logged so far.
func (j *Job) Stderr() string { return j.stderr.String() }

// Running reports whether the process has yet to end.
func (j *Job) Running() bool { return j.process.Running() }

// Signal sends a signal and doesn't wait.
func (j *Job) Signal(signal os.Signal) { j.process.Signal(signal) }

// Kill is kill -9, and waits until the process is gone.
func (j *Job) Kill() { j.process.Kill() }

// Stop sends SIGTERM to a job that must still be running, and expects exit code 0.
func (j *Job) Stop() {
	j.t.Helper()
	if !j.Running() {
		j.t.Fatalf("%v ended (%v) before it was told to stop", j, j.process.Wait())
	}
	j.Signal(syscall.SIGTERM)
	j.WaitExit(0)
}

// Wait waits for the job to end, and returns its exit code: -1 if a signal ended it.
func (j *Job) Wait() int {
	j.t.Helper()
	limit := patience(j.t)
	select {
	case <-j.process.Exited():
	case <-time.After(limit):
		j.Signal(syscall.SIGQUIT) // puts its goroutines in the log
		select {
		case <-j.process.Exited():
		case <-time.After(5 * time.Second):
		}
		j.t.Fatalf("%v was still running after %v", j, limit)
	}
	return j.process.Wait().ExitCode()
}

// WaitExit waits for the job to end, and expects the given exit code.
func (j *Job) WaitExit(code int) {
	j.t.Helper()
	if j.Wait() != code {
		j.t.Fatalf("%v ended with %v, want exit status %d", j, j.process.Wait(), code)
	}
}

// Crashed waits for the job to end, and reports whether its crash point killed it.
func (j *Job) Crashed() bool {
	j.t.Helper()
	point, _, _ := strings.Cut(j.command.crashAt, ":")
	return j.Wait() == -1 && point != "" && strings.Contains(j.Stderr(), "crash point "+point)
}

// WaitCrash waits for the job to end, and expects that its crash point killed it.
func (j *Job) WaitCrash() {
	j.t.Helper()
	if !j.Crashed() {
		j.t.Fatalf("%v ended with %v, not at the crash point %q", j, j.process.Wait(), j.command.crashAt)
	}
}

// PeakRSS waits for the job to end, and returns the most memory it held, in bytes.
func (j *Job) PeakRSS() int64 {
	j.t.Helper()
	j.Wait()
	return j.peakRSS()
}
