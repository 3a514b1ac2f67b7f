package engine

import (
	"context"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/pipeline"
)

// lookups holds the connections through which workers read copies, while the committer's goes on writing.
type lookups struct {
	pipeline *pipeline.Pipeline
	all      [2]lookup
	usedAt   time.Time
}

// A lookup is one of them. It belongs to a worker while it is borrowed.
type lookup struct {
	open     func(context.Context) (*change.Sink, error)
	sink     *change.Sink
	borrowed bool
}

// borrow returns nil if all are in use.
func (ls *lookups) borrow() *lookup {
	for i := range ls.all {
		if l := &ls.all[i]; !l.borrowed {
			l.borrowed, l.open = true, ls.pipeline.OpenSink
			return l
		}
	}
	return nil
}

func (l *lookup) reader(ctx context.Context) (_ change.CopyReader, err error) {
	if l.sink == nil {
		if l.sink, err = l.open(ctx); err != nil {
			return nil, err
		}
	}
	return l.sink.Reader, nil
}

func (ls *lookups) release(l *lookup, broken bool) {
	if l.borrowed, ls.usedAt = false, ls.pipeline.Runtime.Now(); broken {
		l.close()
	}
}

// closeIdle keeps no connection for so long that a proxy or firewall may have forgotten it. None may be borrowed.
func (ls *lookups) closeIdle() {
	const maxIdle = 20 * time.Second
	if !ls.usedAt.IsZero() && ls.pipeline.Runtime.Now().Sub(ls.usedAt) > maxIdle {
		ls.close()
	}
}

func (ls *lookups) close() {
	for i := range ls.all {
		ls.all[i].close()
	}
	ls.usedAt = time.Time{}
}

func (l *lookup) close() {
	if l.sink != nil {
		l.sink.Close()
		l.sink = nil
	}
}
