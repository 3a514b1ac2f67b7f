package verify

import (
	"crypto/rand"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A watch reads the log to learn which suspect rows change while they are compared. Equal values
// before and after prove nothing, as a row may change and change back while the copy is read.
type watch struct {
	*comparison
	stream change.Stream
	// logged is the table as the log's rows are decoded.
	logged *change.Table
	// touched has a key for each suspect.
	touched map[string]bool
}

// startWatch returns once reads at the source see all that the watch won't. It returns nil if there
// is no log to read. The copy then differs if it does so twice for a row that seems to stand still.
func (c *comparison) startWatch(suspects []string) (*watch, error) {
	stream, _, err := c.Log.Follow(c.ctx, "verify\x00"+rand.Text(), nil)
	if change.IsTransient(err) {
		return nil, err
	} else if err != nil {
		c.Logger.Warn("the "+c.Source.LogName+" can't be read, so a row that changes back and forth may be reported as different", "error", err)
		return nil, nil
	}
	logged := *c.read
	logged.Befores = true
	w := &watch{comparison: c, stream: stream, logged: &logged, touched: map[string]bool{}}
	for _, identity := range suspects {
		w.touched[identity] = false
	}
	if err := c.Log.Fence(c.ctx, stream.Position()); err != nil {
		stream.Close()
		return nil, err
	}
	return w, nil
}

// watching runs one round of a comparison, and returns a test of whether a suspect may have changed during it, if that is wanted.
func (c *comparison) watching(wanted bool, suspects []string, round func() error) (changed func(identity string) bool, err error) {
	var w *watch
	if wanted {
		w, err = c.startWatch(suspects)
	}
	if err != nil {
		return nil, err
	} else if w == nil {
		return func(string) bool { return false }, round()
	}
	defer w.stream.Close()
	if err := round(); err != nil {
		return nil, err
	}
	return func(identity string) bool { return w.touched[identity] }, w.readToEnd()
}

func (w *watch) readToEnd() error {
	head, err := w.Log.Head(w.ctx)
	for b := w.plan.NewBatch(); err == nil && !w.stream.Reached(head); {
		var e *change.Event
		switch e, err = w.stream.Next(); {
		case e != nil && e.Kind == change.Rows && e.Table == w.table.Name:
			err = w.note(b)
		case e == nil && err == nil:
			select {
			case <-w.stream.Ready():
			case <-w.ctx.Done():
				err = w.ctx.Err()
			}
		}
	}
	return err
}

// note marks the suspects among the current event's rows. If those no longer fit the table, the caller compares it anew.
func (w *watch) note(b *change.Batch) error {
	b.Truncate(0)
	if err := w.stream.Decode(w.ctx, w.logged, 0, b); err != nil {
		return err
	}
	for i := range b.Ops {
		b.Ops[i] = change.Read // so that both images of an update pass the transforms
	}
	return w.sourceRows(b, func(r *row) error {
		if _, isSuspect := w.touched[string(r.identity)]; isSuspect {
			w.touched[string(r.identity)] = true
		}
		return nil
	})
}
