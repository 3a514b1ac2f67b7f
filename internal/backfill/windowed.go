package backfill

import (
	"context"
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/crash"
)

// A windowState is how far a windowedRead is.
type windowState uint8

const (
	fetching          windowState = iota // a worker passes the fence and reads, while the window notes changes
	awaitingWatermark                    // the rows are in, and the window goes on noting until the stream has caught up
	closed                               // the window notes nothing more
)

// A windowedRead is the protocol that chunks and re-reads of keys share:
//
//  1. Open a window at the stream's position, and note each key that the stream changes from then on.
//  2. Fence: wait until all before that position is visible. A server may log a transaction before it is.
//  3. Read the rows, and then the log's end.
//  4. When the stream is there, emit the rows without the noted keys, whose latest state the stream has delivered.
type windowedRead struct {
	of     *Feed
	state  windowState
	low    change.Position
	window *Window
	rows   *change.Batch
}

// openWindow begins a read. Its window keeps the changed rows if the feed withholds them.
func openWindow(f *Feed) windowedRead {
	window := NewWindow(f.Source.Key, f.Plan.Omits, f.config.Limits.WindowBytes)
	if f.orderer != nil {
		window = NewFoldingWindow(f.Source.Key, f.Plan.NewBatch(), f.config.Limits.WindowBytes)
	}
	f.windows = append(f.windows, window)
	return windowedRead{of: f, low: f.config.Stream.Position(), window: window, rows: f.emptyBatch()}
}

func (w *windowedRead) feed() *Feed { return w.of }

// Void implements Task.
func (w *windowedRead) Void() bool { return w.of.Retired() }

func (w *windowedRead) fetch(ctx context.Context, read func(context.Context) error) (waits bool, err error) {
	if err = w.of.config.fence(ctx, w.low); err == nil {
		err = read(ctx)
	}
	return true, err
}

// Fetched implements Task.
func (w *windowedRead) Fetched() {
	w.leave(fetching)
	w.of.Lock = LockWait{}
}

// closeWindow reports whether the window has noted every change, so that the rows may be emitted.
func (w *windowedRead) closeWindow() (complete bool) {
	w.leave(awaitingWatermark)
	return !w.window.Overflowed() || crash.Disabled(crash.WindowOverflow)
}

// leave moves on to the next state. Any other order would emit rows that may be stale.
func (w *windowedRead) leave(state windowState) {
	if w.state != state {
		panic(fmt.Sprintf("a read of %s is in state %d, and not %d", w.of.Table.Name, w.state, state))
	}
	w.state++
}

func (w *windowedRead) release() {
	w.state, w.of.windows = closed, slices.DeleteFunc(w.of.windows, func(open *Window) bool { return open == w.window })
}
