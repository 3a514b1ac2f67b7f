package postgres

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sched"
)

// A watcher looks at the catalog whenever it is asked to, and otherwise about once a second. That is how DDL is found.
type watcher struct {
	source *Source
	// asked wakes it, and it sends news and ready after each look.
	asked, news, ready sched.Signal
	// awaited is a delivered transaction that the next look must see.
	awaited atomic.Uint64

	mutex  sync.Mutex
	latest *look
	err    error
}

// A look is the catalog at one moment. It is of today, so it holds for the stream only once that has reached after.
type look struct {
	*catalog
	fingerprint string
	seen        visibility
	after       lsn
	// began is where the WAL ended before it.
	began lsn
	// number is as in position.
	number uint64
}

func (w *watcher) current() (*look, error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return w.latest, w.err
}

func (w *watcher) run(ctx context.Context, received func() lsn) {
	const idleFactor, whileAwaited = 20, 100 * time.Millisecond
	for due := time.Now().Add(time.Second); ; {
		wait := time.Until(due)
		if w.source.flushHead(ctx, received()) {
			wait = min(wait, whileAwaited)
		}
		select {
		case <-ctx.Done():
			return
		case <-w.asked:
		case <-time.After(wait):
			if time.Now().Before(due) {
				continue
			}
		}
		if last, _ := w.current(); !last.seen.sees(xid(w.awaited.Load())) {
			_ = w.source.Fence(ctx, position{lsn: received()}) // the look meets the same error, or is asked for again
		}
		began := time.Now()
		if w.look(ctx) != nil {
			return
		}
		due = time.Now().Add(min(max(time.Second, idleFactor*time.Since(began)), 10*time.Second))
	}
}

func (w *watcher) look(ctx context.Context) error {
	s, next := w.source, &look{}
	if last, _ := w.current(); last != nil {
		*next = *last
	}
	s.heads.mutex.Lock()
	next.number = s.heads.looks
	s.heads.mutex.Unlock()
	changed := false
	err := s.inSnapshot(ctx, func(ctx context.Context, c conn, seen visibility, began lsn) error {
		next.began = began
		rows, err := c.query(ctx, s.fingerprintQuery())
		if next.seen = seen; err == nil && rows[0][0] != next.fingerprint {
			next.catalog, err = s.readCatalog(ctx, c, change.TableName{})
			next.fingerprint, changed = rows[0][0], true
		}
		return err
	})
	if err == nil && changed {
		next.after, err = s.head(ctx)
	}
	if err == nil { // as when a migration drops a primary key
		err = s.withdraw(ctx, next.catalog, (*table).failsIfPublished)
	}
	w.mutex.Lock()
	if w.err = err; err == nil {
		w.latest = next
	}
	w.mutex.Unlock()
	w.news.Notify()
	w.ready.Notify()
	return err
}

// sees reports whether the latest look sees a transaction, and so all DDL before it. If not, it asks for one that does.
func (w *watcher) sees(id xid) bool {
	l, err := w.current()
	if err == nil && !l.seen.sees(id) {
		w.awaited.Store(uint64(id))
		w.asked.Notify()
		return false
	}
	return true
}

// seeing waits for a look that sees a transaction. With fresh, it is also one that begins after this call.
func (w *watcher) seeing(ctx context.Context, id xid, fresh bool) (*look, error) {
	var number uint64
	if h := &w.source.heads; fresh {
		h.mutex.Lock()
		h.looks++
		number = h.looks
		h.mutex.Unlock()
	}
	for {
		sees := w.sees(id)
		if l, err := w.current(); err != nil || sees && l.number >= number {
			return l, err
		}
		w.asked.Notify()
		select {
		case <-w.news:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}
