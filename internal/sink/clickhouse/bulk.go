package clickhouse

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/ClickHouse/ch-go"
	"github.com/ClickHouse/ch-go/proto"
	"golang.org/x/sync/errgroup"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

const (
	// bulkBytes is the least that starts a bulk, and maxBulks how many may be open.
	bulkBytes = 2 << 20
	maxBulks  = 2
	// A bulk ends at this size or age. The server then writes its part while the next bulk takes rows.
	maxBulkBytes = 128 << 20
	maxBulkAge   = time.Second
	// bulkIdle ends a bulk well before bulkSettings have the server give up on it.
	bulkIdle = time.Second
	// bulkIDs is more than the bulks that can be under way, so that the server has let go of an id when it comes round again.
	bulkIDs = 8
	// blockIDs follow those, for the inserts of one block. They take turns for the same reason.
	blockIDs = 3 * maxConnections
)

// A bulk is an INSERT that stays open from one Write to the next, at most until the
// Commit. The server joins its blocks into one part. That spares it merging many
// small ones, which costs several times as much as writing them.
//
// An INSERT keeps the table's definition that it began with, so a deposed writer's must not outlast
// a step. Each holds one of the job's query ids, and then checks that it is still the writer's.
// A new writer waits until those ids are free.
type bulk struct {
	id     string
	copy   *change.Copy
	began  time.Time
	bytes  int
	cancel context.CancelFunc
	// Each of writes is answered on sent, once the sink is done with its batch. Closing writes ends the INSERT.
	writes chan change.Write
	sent   chan struct{}
	// err is set when done is closed.
	done chan struct{}
	err  error
}

// bulkFor returns the bulk that a write must or should go into, or nil.
func (s *Sink) bulkFor(w change.Write) *bulk {
	if b := s.bulks[w.Copy.ID]; b != nil {
		return b
	}
	// The other kinds of table are read as they are written.
	if !s.hasQueryIDs() || len(s.bulks) == maxBulks || w.Batch.Bytes() < bulkBytes || w.Copy.Layout.Keyless() || shapeOf(w.Copy.Layout).engine != replacing {
		return nil
	}
	ctx, cancel := context.WithCancel(context.Background())
	s.bulksBegun++
	b := &bulk{id: s.queryID(s.bulksBegun % bulkIDs), copy: w.Copy, began: time.Now(), cancel: cancel, writes: make(chan change.Write), sent: make(chan struct{}, 1), done: make(chan struct{})}
	s.bulks[w.Copy.ID] = b
	go func() {
		defer close(b.done)
		for first := range b.writes {
			if b.err = s.pool.with(ctx, func(c *connection) error { return s.insertOn(ctx, c, b, first) }); b.err != nil {
				return
			}
		}
	}()
	return b
}

// insertOn inserts one write, and those that follow it in time.
func (s *Sink) insertOn(ctx context.Context, c *connection, b *bulk, first change.Write) error {
	input, err := s.encode(ctx, c, first)
	if err != nil {
		return err
	}
	query := insertQuery(quoteTable(b.copy.Name), input)
	stillWriter := sync.OnceValue(func() error { return s.stillWriter(ctx) })
	query.QueryID, query.Settings, query.OnInput = b.id, bulkSettings, func(ctx context.Context) error {
		if err := stillWriter(); err != nil {
			return err
		}
		b.sent <- struct{}{}
		select {
		case w, more := <-b.writes:
			if more {
				next, err := s.encode(ctx, c, w)
				copy(input, next)
				return err
			}
		case <-time.After(bulkIdle):
		case <-ctx.Done():
			return ctx.Err()
		}
		input[0] = proto.InputColumn{Data: &encoded{}}
		return io.EOF
	}
	return c.do(ctx, query)
}

// unmerged leaves the versions of a row within a block to FINAL and to merges, like those in two. It halves the cost of an insert.
var unmerged = []ch.Setting{{Key: "optimize_on_insert", Value: "0"}}

// impatient has the server drop the INSERT of a writer that is frozen.
var impatient = []ch.Setting{{Key: "receive_timeout", Value: "5"}}

var bulkSettings = slices.Concat(impatient, unmerged)

// hasQueryIDs is false where the next writer may reach another server, which wouldn't know them.
func (s *Sink) hasQueryIDs() bool { return !s.config.HTTP && s.cluster == "" && !s.server.shared }

func (s *Sink) queryID(number int) string {
	return fmt.Sprintf("tailrace-%.12x-%d", sha256.Sum256([]byte(s.config.Database+"\x00"+s.config.Job)), number)
}

// awaitEarlierInserts returns once none of an earlier writer's is under way.
func (s *Sink) awaitEarlierInserts(ctx context.Context) error {
	if s.cluster != "" { // no writer of a cluster uses them
		return nil
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxConnections)
	for number := range bulkIDs + blockIDs {
		group.Go(func() error {
			for {
				err := s.pool.with(ctx, func(c *connection) error {
					return c.do(ctx, ch.Query{Body: "SELECT '' WHERE 0", QueryID: s.queryID(number), Result: proto.Results{{Data: new(proto.ColStr)}}})
				})
				if !ch.IsErr(err, proto.ErrQueryWithSameIDIsAlreadyRunning) {
					return err
				}
				time.Sleep(50 * time.Millisecond)
			}
		})
	}
	return group.Wait()
}

// write returns once the batch is no longer needed.
func (b *bulk) write(ctx context.Context, w change.Write) error {
	defer context.AfterFunc(ctx, b.cancel)()
	b.bytes += w.Batch.Bytes()
	select {
	case b.writes <- w:
	case <-b.done:
		return b.err
	}
	select {
	case <-b.sent:
		return nil
	case <-b.done:
		return b.err
	}
}

// endBulks ends those that are due. Before it does, it waits for those that it ended last, which bounds the server's memory.
func (s *Sink) endBulks(ctx context.Context, due func(*bulk) bool) (err error) {
	var ending []*bulk
	for id, b := range s.bulks {
		if due(b) {
			ending = append(ending, b)
			close(b.writes)
			delete(s.bulks, id)
		}
	}
	if ending != nil {
		err = s.awaitEnded(ctx)
		s.ended = ending
	}
	return err
}

func (b *bulk) isDue() bool { return b.bytes >= maxBulkBytes || time.Since(b.began) >= maxBulkAge }

func (s *Sink) awaitEnded(ctx context.Context) (err error) {
	for _, b := range s.ended {
		stop := context.AfterFunc(ctx, b.cancel)
		<-b.done
		stop()
		b.cancel()
		err = cmp.Or(err, sink.CopyError(b.copy, b.err))
	}
	s.ended = nil
	return err
}

// finishBulks returns once the server has stored all that was written.
func (s *Sink) finishBulks(ctx context.Context) error {
	return cmp.Or(s.endBulks(ctx, func(*bulk) bool { return true }), s.writeStash(ctx), s.awaitEnded(ctx))
}
