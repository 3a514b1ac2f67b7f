package sim

import (
	"context"
	"fmt"
	"iter"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"time"
)

// A scheduler runs one fiber at a time, in an order that its seed decides, under a clock that moves only when none can run.
type scheduler struct {
	source *rand.PCG
	random *rand.Rand
	now    time.Time
	fibers []*fiber
	// running is the fiber in hand, and ready is scratch space.
	running *fiber
	ready   []*fiber
	// panicked holds the first panic of any fiber.
	panicked error
}

// A fiber is what would be a goroutine. It runs until it waits.
type fiber struct {
	process *process
	resume  func() (struct{}, bool)
	unwind  func()
	yield   func(struct{}) bool

	// It waits for any of these, unless it is awake.
	ctx      context.Context
	deadline time.Time
	signals  []<-chan struct{}
	awake    bool
}

// killed is the panic that unwinds a fiber of a dead process.
type killed struct{}

func newScheduler(seed uint64) *scheduler {
	source := rand.NewPCG(seed, 0)
	return &scheduler{source: source, random: rand.New(source), now: time.Unix(1_800_000_000, 0)}
}

func (s *scheduler) spawn(p *process, work func()) {
	f := &fiber{process: p, awake: true}
	f.resume, f.unwind = iter.Pull(func(yield func(struct{}) bool) {
		defer func() {
			if cause := recover(); cause != nil && cause != (killed{}) && s.panicked == nil {
				s.panicked = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
			}
		}()
		f.yield = yield
		work()
	})
	s.fibers = append(s.fibers, f)
}

// longest keeps a deadline within what a time can hold.
const longest = 1000 * time.Hour

// wait suspends the running fiber.
func (s *scheduler) wait(ctx context.Context, limit time.Duration, signals []<-chan struct{}) {
	f := s.running
	f.ctx, f.deadline, f.signals, f.awake = ctx, s.now.Add(min(limit, longest)), signals, false
	if f.process.dead || !f.yield(struct{}{}) {
		panic(killed{})
	}
}

func (f *fiber) canRun(now time.Time) bool {
	f.awake = f.awake || !now.Before(f.deadline) || f.ctx.Err() != nil
	for i := 0; i < len(f.signals) && !f.awake; i++ {
		select {
		case <-f.signals[i]:
			f.awake = true
		default:
		}
	}
	return f.awake
}

// step runs one fiber until it waits again. If none can run, it moves the clock to the first deadline, or by a second at most.
func (s *scheduler) step() {
	next := s.now.Add(time.Second)
	s.ready = s.ready[:0]
	for _, f := range s.fibers {
		switch {
		case f.process.frozen:
		case f.canRun(s.now):
			s.ready = append(s.ready, f)
		case f.deadline.Before(next):
			next = f.deadline
		}
	}
	if len(s.ready) == 0 {
		s.now = next
		return
	}
	f := s.ready[s.random.IntN(len(s.ready))]
	s.running = f
	if _, alive := f.resume(); !alive {
		s.fibers = slices.DeleteFunc(s.fibers, func(other *fiber) bool { return other == f })
	}
}

// kill unwinds a process's fibers, the newest first, so that none waits for a mutex that a later one holds.
func (s *scheduler) kill(p *process) {
	p.dead = true
	for _, f := range slices.Backward(slices.Clone(s.fibers)) {
		if f.process == p {
			s.running = f
			f.unwind()
		}
	}
	s.fibers = slices.DeleteFunc(s.fibers, func(f *fiber) bool { return f.process == p })
}
