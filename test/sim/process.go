package sim

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sched"
	"github.com/tailrace-cdc/tailrace/internal/spill"
)

// A process is one run of the binary. It implements sched.Runtime.
type process struct {
	scheduler *scheduler
	number    int
	// stop is a signal that asks it to end.
	stop    context.CancelFunc
	stopped bool
	// head is the source's last transaction when it started.
	head         *transaction
	dead, frozen bool
	exited       bool
	err          error
	// slowness scales the time that its calls take.
	slowness int
	// fuse, unless 0, counts the changes to the sink after which it dies. It has then blown.
	fuse  int
	blown bool
	// diesRepairing lights a short fuse at its next write while a repair is pending.
	diesRepairing bool
	// breakIn, unless 0, counts the requests and replies until one is lost with its connection.
	breakIn int
}

func (p *process) Now() time.Time { return p.scheduler.now }
func (p *process) Random() uint64 { return p.scheduler.random.Uint64() }
func (p *process) Go(work func()) { p.scheduler.spawn(p, work) }

func (p *process) Wait(ctx context.Context, limit time.Duration, signals ...<-chan struct{}) {
	p.scheduler.wait(ctx, limit, signals)
}

func (p *process) WithTimeout(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	deadline := p.Now().Add(limit)
	p.Go(func() {
		p.Wait(ctx, deadline.Sub(p.Now()))
		cancel(context.DeadlineExceeded)
	})
	return ctx, func() { cancel(nil) }
}

func (p *process) AfterFunc(ctx context.Context, f func()) (stop func() bool) {
	settled, stopped := false, sched.NewSignal()
	p.Go(func() {
		for ctx.Err() == nil && !settled {
			p.Wait(ctx, sched.Forever, stopped)
		}
		if !settled {
			settled = true
			f()
		}
	})
	return func() bool {
		inTime := !settled
		settled = true
		stopped.Notify()
		return inTime
	}
}

func (p *process) CreateSpill(string) (spill.Storage, error) { return &memoryFile{}, nil }

type memoryFile struct{ data []byte }

func (f *memoryFile) WriteAt(p []byte, offset int64) (int, error) {
	f.data = append(f.data[:offset], p...) // a spool only appends
	return len(p), nil
}

func (f *memoryFile) ReadAt(p []byte, offset int64) (int, error) {
	if n := copy(p, f.data[offset:]); n < len(p) {
		return n, io.EOF
	}
	return len(p), nil
}

func (f *memoryFile) Close() {}

// travel takes the time of a request or a reply: mostly little, and now and then enough for much else to happen.
func (p *process) travel(ctx context.Context) {
	random := p.scheduler.random
	delay := time.Duration(random.IntN(500)) * time.Microsecond
	if random.IntN(12) == 0 {
		delay *= 100
	}
	p.Wait(ctx, delay*time.Duration(p.slowness))
}

// A link is a connection to a model server. Without a process it is direct: calls take no time and never fail.
type link struct {
	process *process
	// server keeps apart the goroutines that use direct links.
	server *sync.Mutex
	broken bool
}

var errBroken = change.Transient(errors.New("the connection is broken"))

// call has the server run effect. Either the request or the reply may be lost.
func (l *link) call(ctx context.Context, effect func() error) error {
	if l.process == nil {
		l.server.Lock()
		defer l.server.Unlock()
		return effect()
	}
	if err := l.carry(ctx); err != nil {
		return err
	}
	err := effect()
	return errors.Join(l.carry(ctx), err)
}

func (l *link) carry(ctx context.Context) error {
	p := l.process
	p.travel(ctx)
	if p.breakIn > 0 {
		p.breakIn--
		l.broken = l.broken || p.breakIn == 0
	}
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case l.broken:
		return errBroken
	default:
		return nil
	}
}

// change is call for an effect on the sink, just before or after which a fuse may blow.
func (l *link) change(ctx context.Context, effect func() error) error {
	l.burn()
	return l.call(ctx, func() error {
		defer l.burn()
		return effect()
	})
}

func (l *link) burn() {
	if p := l.process; p != nil && p.fuse > 0 {
		p.fuse--
		p.blown = p.fuse == 0
	}
}
