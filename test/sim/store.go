package sim

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A store is what every model sink has: checkpoints and requests, by job.
type store struct {
	mutex sync.Mutex
	jobs  map[string]*jobState
	// observer is nil in a test of the contract.
	observer *checker
}

type jobState struct {
	epoch    int
	entries  change.Entries
	requests []change.Request
}

func (s *store) job(name string) *jobState {
	if s.jobs == nil {
		s.jobs = map[string]*jobState{}
	}
	if s.jobs[name] == nil {
		s.jobs[name] = &jobState{entries: change.Entries{}}
	}
	return s.jobs[name]
}

// A session is one connection to a model sink. It implements change.StateStore.
type session struct {
	store *store
	link  link
	job   *jobState
	epoch int
}

func (s *store) connect(p *process, job string) session {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return session{store: s, link: link{process: p, server: &s.mutex}, job: s.job(job)}
}

// asWriter is link.change for an effect that a deposed writer is refused.
func (s *session) asWriter(ctx context.Context, effect func() error) error {
	return s.link.change(ctx, func() error {
		if s.epoch != s.job.epoch {
			return change.ErrDeposed
		}
		return effect()
	})
}

// commit stores entries together with whatever publish makes lasting.
func (s *session) commit(ctx context.Context, changed change.Entries, publish func()) error {
	return s.asWriter(ctx, func() error {
		publish()
		maps.Copy(s.job.entries, changed)
		maps.DeleteFunc(s.job.entries, func(_ string, entry []byte) bool { return entry == nil })
		if s.store.observer != nil {
			s.store.observer.committed(s.job.entries, changed)
		}
		return nil
	})
}

func (s *session) Load(ctx context.Context) (entries change.Entries, err error) {
	err = s.link.call(ctx, func() error {
		entries = maps.Clone(s.job.entries)
		return nil
	})
	return entries, err
}

func (s *session) Claim(ctx context.Context) (entries change.Entries, err error) {
	err = s.link.change(ctx, func() error {
		s.job.epoch++
		s.epoch, entries = s.job.epoch, maps.Clone(s.job.entries)
		if s.store.observer != nil {
			s.store.observer.claimed()
		}
		return nil
	})
	return entries, err
}

func (s *session) OtherJobs(context.Context, change.TableName, string) ([]change.OtherJob, error) {
	return nil, nil
}

func (s *session) Ask(ctx context.Context, r change.Request) error {
	return s.link.call(ctx, func() error {
		s.job.requests = append(s.job.requests, r)
		return nil
	})
}

func (s *session) Requests(ctx context.Context) (requests []change.Request, err error) {
	err = s.link.call(ctx, func() error {
		requests = slices.Clone(s.job.requests)
		return nil
	})
	return requests, err
}

func (s *session) Erase(ctx context.Context) error {
	return s.asWriter(ctx, func() error {
		s.job.entries, s.job.requests = change.Entries{}, nil
		return nil
	})
}

func (s *session) Dismiss(ctx context.Context, served []change.Request) error {
	return s.link.change(ctx, func() error {
		if s.store.observer != nil {
			s.store.observer.served(served)
		}
		s.job.requests = slices.DeleteFunc(s.job.requests, func(r change.Request) bool {
			return slices.ContainsFunc(served, func(other change.Request) bool { return other.ID == r.ID })
		})
		return nil
	})
}
