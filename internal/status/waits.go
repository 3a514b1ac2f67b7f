package status

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

const (
	// A wait is made known once it has lasted for noticeAfter, and looked into again at that interval.
	noticeAfter = 4 * time.Second
	// remindEvery is how often the log repeats a wait about which nothing is new.
	remindEvery = time.Minute
)

// waits holds those of a Monitor that have lasted.
type waits struct {
	mutex   sync.Mutex
	enabled bool
	noticed map[*change.Wait]bool
	// last is the one that ended last. If it soon begins again, as after a retry, and the sink has taken no rows, it is the same wait.
	last        change.Wait
	lastEndedAt time.Time
}

// NameWaits has Await take effect. It goes by the wall clock, so a simulation leaves it off.
func (m *Monitor) NameWaits() { m.waits.enabled, m.waits.noticed = true, map[*change.Wait]bool{} }

// Await is a change.WaitFunc.
func (m *Monitor) Await(w change.Wait, inquire func(context.Context, *change.Wait)) (end func()) {
	if !m.waits.enabled {
		return func() {}
	}
	if w.Since.IsZero() {
		w.Since = time.Now()
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	timer := time.AfterFunc(noticeAfter-time.Since(w.Since), func() {
		defer close(done)
		m.follow(ctx, w, inquire)
	})
	return func() {
		if cancel(); !timer.Stop() {
			<-done
		}
	}
}

// follow shows and logs a wait until ctx ends.
func (m *Monitor) follow(ctx context.Context, w change.Wait, inquire func(context.Context, *change.Wait)) {
	ws, shown := &m.waits, new(change.Wait)
	ws.mutex.Lock()
	if ws.last.For == w.For && w.Since.Sub(ws.lastEndedAt) < remindEvery/2 && (w.Table == "" || w.Table == ws.last.Table) {
		w.Since = ws.last.Since
	}
	ws.mutex.Unlock()
	var logged change.Wait
	var loggedAt time.Time
	for ctx.Err() == nil {
		if inquire != nil {
			patience, cancel := context.WithTimeout(ctx, noticeAfter)
			inquire(patience, &w)
			cancel()
		}
		ws.mutex.Lock()
		*shown, ws.noticed[shown] = w, true
		isFirst := !ws.hasOther(shown)
		ws.mutex.Unlock()
		if isFirst && ctx.Err() == nil && (w.Table != logged.Table || w.Holder != logged.Holder || time.Since(loggedAt) >= remindEvery) {
			logged, loggedAt = w, time.Now()
			m.log.Info("the job is waiting", attributesOf(w)...)
		}
		select {
		case <-ctx.Done():
		case <-time.After(noticeAfter):
		}
	}
	ws.mutex.Lock()
	defer ws.mutex.Unlock()
	if delete(ws.noticed, shown); !loggedAt.IsZero() {
		ws.last, ws.lastEndedAt, w.Holder = w, time.Now(), ""
		m.log.Info("the wait has ended", attributesOf(w)...)
	}
}

// hasOther reports whether an earlier wait is for the same thing, as when several readers meet one obstacle.
func (ws *waits) hasOther(w *change.Wait) bool {
	for other := range ws.noticed {
		if other.For == w.For && other.Table == w.Table && other.Since.Before(w.Since) {
			return true
		}
	}
	return false
}

func (ws *waits) forgetLast() {
	ws.mutex.Lock()
	defer ws.mutex.Unlock()
	ws.last = change.Wait{}
}

func attributesOf(w change.Wait) []any {
	attributes := []any{"for", w.For, "since", w.Since.UTC().Format(time.RFC3339)}
	if w.Table != "" {
		attributes = append(attributes, "table", w.Table)
	}
	if w.Holder != "" {
		attributes = append(attributes, "holder", w.Holder)
	}
	return attributes
}

// Waits returns those that have lasted, the oldest first.
func (m *Monitor) Waits() (all []change.Wait) {
	m.waits.mutex.Lock()
	defer m.waits.mutex.Unlock()
	for w := range m.waits.noticed {
		if !m.waits.hasOther(w) {
			all = append(all, *w)
		}
	}
	slices.SortFunc(all, func(a, b change.Wait) int { return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Table, b.Table)) })
	return all
}
