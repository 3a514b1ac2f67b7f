// Package files holds the transports that carry a changelog as lines: a directory of
// rolling files, and a pipe. Both keep their checkpoint in a journal.
//
// Invariant: a directory's files get only lines that the journal has committed.
// They are staged until then, so no reader ever sees a line that is taken back.
package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/crash"
	"github.com/tailrace-cdc/tailrace/internal/sink/changelog"
)

// A Directory is a changelog.Transport of files whose names sort in the order of their lines.
type Directory struct {
	lines
	inbox
	path      string
	rollBytes int64
	journal   journal
	staging   staging
}

// A tail is where the last commit with lines put them.
type tail struct {
	File uint64 `json:"file"`
	// Staged names the file that holds the bytes From up to To, until they are in their place.
	Staged string `json:"staged"`
	From   int64  `json:"from"`
	To     int64  `json:"to"`
}

const extension = ".jsonl"

// OpenDirectory writes nothing. A file grows to rollBytes, or to the size of one commit if that is more.
func OpenDirectory(path, job string, rollBytes int) (*Directory, error) {
	path, err := filepath.Abs(path)
	d := &Directory{path: path, rollBytes: int64(rollBytes)}
	d.staging.dir = d.own("")
	d.add, d.inbox, d.journal = d.staging.addLine, inbox(d.own("requests")), journal{path: d.own("checkpoint"), job: job}
	return d, err
}

func (d *Directory) own(name string) string {
	return filepath.Join(d.path, change.BookkeepingPrefix, name)
}

func (d *Directory) file(number uint64) string {
	return filepath.Join(d.path, fmt.Sprintf("%012d%s", number, extension))
}

// Identity implements changelog.Transport.
func (d *Directory) Identity() string { return "file:" + d.path }

// Guarantees implements changelog.Transport.
func (d *Directory) Guarantees() changelog.Guarantees { return changelog.Guarantees{Atomic: true} }

// Check implements changelog.Transport.
func (d *Directory) Check(context.Context, []string) ([]change.Finding, error) {
	return checkWritable(d.journal.path), nil
}

// Load implements changelog.Transport. It refuses lines that the checkpoint doesn't account for.
func (d *Directory) Load(context.Context) (change.Entries, error) {
	// Listed first, as a running writer commits a file before it shows.
	files, err := os.ReadDir(d.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, cannotKeep(err)
	}
	state, err := d.journal.read()
	for _, file := range files {
		if name := file.Name(); err == nil && strings.HasSuffix(name, extension) && (state.Tail.File == 0 || name > filepath.Base(d.file(state.Tail.File))) {
			return nil, fmt.Errorf("%s holds %s, which this job's checkpoint doesn't know; move that away, or choose another directory", d.path, name)
		}
	}
	return state.Entries, err
}

// Claim implements changelog.Transport.
func (d *Directory) Claim(ctx context.Context) (change.Entries, error) {
	err := d.journal.locked(ctx, func() error {
		if err := d.journal.claim(); err != nil {
			return err
		}
		if err := d.publish(d.journal.state.Tail); err != nil {
			return err
		}
		leftovers, err := os.ReadDir(d.own(""))
		for _, file := range leftovers {
			if strings.HasPrefix(file.Name(), stagedPrefix) {
				err = errors.Join(err, os.Remove(d.own(file.Name())))
			}
		}
		return cannotKeep(err)
	})
	return maps.Clone(d.journal.state.Entries), err
}

// Jobs implements change.Vault. A job's sources and shards have directories within its own.
func (d *Directory) Jobs(_ context.Context, entry string) (jobs []change.OtherJob, _ error) {
	for _, depth := range []string{".", "*", "*/*"} {
		journals, _ := fs.Glob(os.DirFS(d.path), path.Join(depth, change.BookkeepingPrefix, "checkpoint")) // the pattern is sound
		for _, found := range journals {
			jobs = append(jobs, jobIn(filepath.Join(d.path, found), entry, filepath.Join(d.path, path.Dir(path.Dir(found))))...)
		}
	}
	return jobs, nil
}

// Relabel implements changelog.Relabeler.
func (d *Directory) Relabel(ctx context.Context, job string, changed change.Entries) error {
	return d.journal.relabel(ctx, job, changed)
}

// Flush implements changelog.Transport. No line shows before its commit, so none need be written yet.
func (d *Directory) Flush(context.Context) error { return nil }

// Commit implements changelog.Transport.
func (d *Directory) Commit(ctx context.Context, changed change.Entries) error {
	return d.journal.locked(ctx, func() error {
		if err := d.journal.checkWriter(); err != nil {
			return err
		}
		if d.staging.size == 0 {
			return d.journal.append(changed, d.journal.state.Tail)
		}
		staged, size, err := d.staging.seal()
		if err != nil {
			return err
		}
		next := d.nextTail(staged, size)
		if err := d.journal.append(changed, next); err != nil {
			return err
		}
		crash.At(crash.LinesCommitted)
		return d.publish(next)
	})
}

// nextTail adds a few lines to the last file, unless a reader has taken that away. Many become a file of their own, which spares copying them.
func (d *Directory) nextTail(staged string, size int64) tail {
	last := d.journal.state.Tail
	info, err := os.Stat(d.file(last.File))
	if err == nil && info.Size() == last.To && last.To+size <= d.rollBytes && size <= d.rollBytes/4 {
		return tail{File: last.File, Staged: staged, From: last.To, To: last.To + size}
	}
	return tail{File: last.File + 1, Staged: staged, To: size}
}

// publish puts committed lines in their place, unless that has been done.
func (d *Directory) publish(t tail) error {
	staged, target := d.own(t.Staged), d.file(t.File)
	if _, err := os.Stat(staged); t.Staged == "" || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if t.From == 0 {
		return cannotKeep(errors.Join(os.Rename(staged, target), syncPath(d.path)))
	}
	if info, err := os.Stat(target); errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() < t.From {
		return fmt.Errorf("%s was removed or cut while lines were being added to it; put it back, or move %s, which holds those lines, into its place", target, staged)
	}
	if err := copyInto(target, t.From, staged); err != nil {
		return cannotKeep(err)
	}
	return cannotKeep(errors.Join(os.Remove(staged), syncPath(d.own(""))))
}

func copyInto(target string, offset int64, source string) error {
	in, err := os.Open(source)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.OpenFile(target, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	if _, err = out.Seek(offset, io.SeekStart); err == nil {
		_, err = io.Copy(out, in)
	}
	return errors.Join(err, out.Sync(), out.Close())
}

// Close implements changelog.Transport.
func (d *Directory) Close() {
	d.journal.close()
	d.staging.discard()
}
