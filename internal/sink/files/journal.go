package files

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A journal is a checkpoint in a file. Each line is a checksum and a commit, which holds only
// what it changed. A last line without its newline never counted, and is ignored.
type journal struct {
	path, job string
	state     commit
	// file is open once the journal is claimed. Whoever claims it next replaces the file.
	file *os.File
	// size is the file's, and compacted what it was when it last held one line.
	size, compacted int
}

// journalFormat rises when an older version could no longer read a journal.
const journalFormat = 1

// A commit is one line of a journal.
type commit struct {
	Format  int            `json:"format"`
	Job     string         `json:"job"`
	Entries change.Entries `json:"entries"`
	Tail    tail           `json:"tail,omitzero"`
}

func (c *commit) add(later commit) {
	for name, value := range later.Entries {
		if c.Entries[name] = bytes.Clone(value); value == nil {
			delete(c.Entries, name)
		}
	}
	c.Tail = later.Tail
}

func (c *commit) line() ([]byte, error) {
	text, err := json.Marshal(c)
	return fmt.Appendf(nil, "%08x %s\n", crc32.ChecksumIEEE(text), text), err
}

func (j *journal) newCommit(entries change.Entries, t tail) commit {
	return commit{Format: journalFormat, Job: j.job, Entries: entries, Tail: t}
}

// read returns the sum of the commits.
func (j *journal) read() (commit, error) {
	text, err := os.ReadFile(j.path)
	if errors.Is(err, fs.ErrNotExist) {
		return j.newCommit(change.Entries{}, tail{}), nil
	} else if err != nil {
		return commit{}, cannotKeep(err)
	}
	return j.parse(text)
}

func (j *journal) parse(text []byte) (commit, error) {
	state, first := j.newCommit(change.Entries{}, tail{}), true
	for ; first || bytes.IndexByte(text, '\n') >= 0; first = false {
		line, rest, whole := bytes.Cut(text, []byte("\n"))
		sum, body, _ := bytes.Cut(line, []byte(" "))
		var c commit
		switch {
		case !whole || string(sum) != fmt.Sprintf("%08x", crc32.ChecksumIEEE(body)) || json.Unmarshal(body, &c) != nil && c.Format <= journalFormat:
			return state, fmt.Errorf("%s is corrupt or no checkpoint, and is left as it is; restore it, or start anew in another place", j.path)
		case c.Format > journalFormat:
			return state, fmt.Errorf("%s was written by a newer version of tailrace, and is left as it is; upgrade this one", j.path)
		case j.job == anyJob:
			state.Job = c.Job
		case c.Job != j.job:
			return state, fmt.Errorf("%s is the checkpoint of the job %q; give this job that name, or another place", j.path, c.Job)
		}
		state.add(c)
		text = rest
	}
	return state, nil
}

// anyJob stands for the name of a job whose journal is only listed.
const anyJob = ""

// jobIn returns the job that has a journal, if there is one, with one of its entries.
func jobIn(path, entry, place string) []change.OtherJob {
	state, err := (&journal{path: path, job: anyJob}).read()
	if err != nil {
		return []change.OtherJob{{Name: state.Job, Entry: []byte(err.Error()), Place: place}}
	}
	return []change.OtherJob{{Name: state.Job, Entry: state.Entries[entry], Place: place}}
}

// relabel commits some entries under another job's name. It replaces the file, so both happen or neither.
func (j *journal) relabel(ctx context.Context, job string, changed change.Entries) error {
	return j.locked(ctx, func() (err error) {
		if j.state, err = j.read(); err != nil {
			return err
		}
		j.state.add(commit{Entries: changed, Tail: j.state.Tail})
		j.job, j.state.Job = job, job
		return j.compact()
	})
}

// locked runs an action while no other process can, so that none is deposed half-way through it.
func (j *journal) locked(ctx context.Context, action func() error) error {
	if err := makeDir(filepath.Dir(j.path)); err != nil {
		return cannotKeep(err)
	}
	lock, err := os.OpenFile(j.path+".lock", os.O_CREATE|os.O_RDWR, 0o666)
	if err != nil {
		return cannotKeep(err)
	}
	defer lock.Close()
	for {
		switch err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); {
		case err == nil:
			return action()
		case !errors.Is(err, syscall.EWOULDBLOCK):
			return cannotKeep(fmt.Errorf("lock %s: %w", lock.Name(), err))
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("wait for the process that has locked %s: %w", lock.Name(), ctx.Err())
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// claim deposes any other writer. The journal must be locked, as for all that follows.
func (j *journal) claim() (err error) {
	if j.state, err = j.read(); err != nil {
		return err
	}
	return j.compact()
}

func (j *journal) compact() error {
	line, err := j.state.line()
	if err == nil {
		err = replaceFile(j.path, line)
	}
	if j.close(); err == nil {
		j.file, err = os.OpenFile(j.path, os.O_WRONLY|os.O_APPEND, 0)
	}
	j.size, j.compacted = len(line), len(line)
	return cannotKeep(err)
}

// checkWriter returns change.ErrDeposed once another writer has claimed the journal.
func (j *journal) checkWriter() error {
	current, missing := os.Stat(j.path)
	own, err := j.file.Stat()
	if err = errors.Join(missing, err); err == nil && !os.SameFile(own, current) {
		return change.ErrDeposed
	}
	return cannotKeep(err)
}

func (j *journal) append(entries change.Entries, t tail) error {
	const slack = 1 << 20
	c := j.newCommit(entries, t)
	if j.state.add(c); j.size > 2*j.compacted+slack {
		return j.compact()
	}
	line, err := c.line()
	if err == nil {
		_, err = j.file.Write(line)
	}
	if j.size += len(line); err == nil {
		err = j.file.Sync()
	}
	return cannotKeep(err)
}

func (j *journal) close() {
	if j.file != nil {
		_ = j.file.Close() // all that counts was synced
	}
}
