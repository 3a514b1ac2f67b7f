package files

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"syscall"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink/changelog"
)

// A Pipe is a changelog.Transport that prints each line before the checkpoint that
// covers it, so a crash may repeat lines but skips none. It may be used again
// after Close, as its checkpoint may be in memory.
type Pipe struct {
	lines
	inbox
	out      io.Writer
	identity string
	// pending is whole lines, yet to be printed.
	pending []byte
	// journal has no path if the checkpoint lasts only as long as the Pipe.
	journal journal
}

// NewPipe returns a pipe that keeps its checkpoint in the file state, unless that is "".
func NewPipe(out io.Writer, job, state string) *Pipe {
	// Runs without a file share nothing, so none need wait for another.
	p := &Pipe{out: out, identity: "pipe:" + rand.Text(), journal: journal{path: state, job: job}}
	p.add, p.journal.state.Entries = p.gather, change.Entries{}
	if path, err := filepath.Abs(state); state != "" && err == nil {
		p.identity, p.inbox = "pipe:"+path, inbox(state+".requests")
	}
	return p
}

func (p *Pipe) gather(line []byte) error {
	const bytesPerWrite = 512 << 10
	if p.pending = append(append(p.pending, line...), '\n'); len(p.pending) < bytesPerWrite {
		return nil
	}
	return p.Flush(context.Background())
}

// Flush implements changelog.Transport.
func (p *Pipe) Flush(context.Context) error {
	text := p.pending
	if p.pending = text[:0]; len(text) == 0 {
		return nil
	}
	switch _, err := p.out.Write(text); {
	case errors.Is(err, syscall.EPIPE):
		return change.ErrNoReader
	case err != nil:
		return fmt.Errorf("print to standard output: %w; send it somewhere that takes the lines", err)
	}
	return nil
}

// Identity implements changelog.Transport.
func (p *Pipe) Identity() string { return p.identity }

// Guarantees implements changelog.Transport.
func (p *Pipe) Guarantees() changelog.Guarantees { return changelog.Guarantees{} }

// Check implements changelog.Transport.
func (p *Pipe) Check(context.Context, []string) ([]change.Finding, error) {
	return checkWritable(p.journal.path), nil
}

// Load implements changelog.Transport.
func (p *Pipe) Load(context.Context) (change.Entries, error) {
	if p.journal.path == "" {
		return maps.Clone(p.journal.state.Entries), nil
	}
	state, err := p.journal.read()
	return state.Entries, err
}

// Claim implements changelog.Transport.
func (p *Pipe) Claim(ctx context.Context) (_ change.Entries, err error) {
	if p.pending = nil; p.journal.path != "" {
		err = p.journal.locked(ctx, p.journal.claim)
	}
	return maps.Clone(p.journal.state.Entries), err
}

// Commit implements changelog.Transport.
func (p *Pipe) Commit(ctx context.Context, changed change.Entries) error {
	if err := p.Flush(ctx); err != nil {
		return err
	}
	if p.journal.path == "" {
		p.journal.state.add(commit{Entries: changed})
		return nil
	}
	if err := p.syncOutput(); err != nil {
		return fmt.Errorf("sync standard output: %w", err)
	}
	return p.journal.locked(ctx, func() error {
		if err := p.journal.checkWriter(); err != nil {
			return err
		}
		return p.journal.append(changed, tail{})
	})
}

// Jobs implements change.Vault.
func (p *Pipe) Jobs(_ context.Context, entry string) ([]change.OtherJob, error) {
	return jobIn(p.journal.path, entry, ""), nil
}

// Relabel implements changelog.Relabeler.
func (p *Pipe) Relabel(ctx context.Context, job string, changed change.Entries) error {
	return p.journal.relabel(ctx, job, changed)
}

// syncOutput keeps a checkpoint from outlasting lines that were sent to a file.
func (p *Pipe) syncOutput() error {
	if file, isFile := p.out.(*os.File); isFile {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			return file.Sync()
		}
	}
	return nil
}

// Close implements changelog.Transport.
func (p *Pipe) Close() { p.journal.close() }
