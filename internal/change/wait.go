package change

import (
	"context"
	"time"
)

// A Wait is something that holds a job up. Its JSON is part of what tailrace status --json prints.
type Wait struct {
	// For says what the job waits for, as in "a lock at the source".
	For   string    `json:"for"`
	Table string    `json:"table,omitempty"`
	Since time.Time `json:"since"`
	// Holder is the session that is in the way, where the server tells. It never has a statement's text, which may hold values.
	Holder string `json:"holder,omitempty"`
}

// String follows the words "waiting for".
func (w Wait) String() string {
	text := w.For
	if w.Table != "" {
		text += ", on " + w.Table
	}
	if text += ", since " + w.Since.UTC().Format(time.RFC3339); w.Holder != "" {
		text += "; held by " + w.Holder
	}
	return text
}

// A WaitFunc makes a wait known, once it has lasted for a few seconds, until end is called.
// It then calls inquire, unless that is nil, every few seconds to fill in what a server can tell.
type WaitFunc func(w Wait, inquire func(context.Context, *Wait)) (end func())

// Await calls f, unless that is nil.
func (f WaitFunc) Await(w Wait, inquire func(context.Context, *Wait)) (end func()) {
	if f == nil {
		return func() {}
	}
	return f(w, inquire)
}

// A Watch is a second way into a sink, for while the first is held up. Any goroutine may use it.
type Watch interface {
	// Explain fills in the table that the sink is working on, and who is in the way, as far as it can tell.
	Explain(ctx context.Context, w *Wait)
	// Post leaves a note for other processes, or takes it back if it is nil. Posted returns the last, or nil.
	Post(ctx context.Context, note []byte) error
	Posted(ctx context.Context) ([]byte, error)
}

// A NeededLog is the oldest part of a source's log that a restart reads. Its JSON is part of what tailrace status --json prints.
type NeededLog struct {
	Position string `json:"position"`
	// HeldBy, unless empty, is what keeps it behind the checkpoint.
	HeldBy string `json:"held_by,omitempty"`
	// WrittenAt is zero if it is not known, and Kept is how long the source keeps its log, or 0 if that doesn't go by age.
	WrittenAt time.Time     `json:"-"`
	Kept      time.Duration `json:"-"`
	// AgeSeconds and PurgeSeconds follow from those. The second is the least time left until the source may purge it.
	AgeSeconds   *float64 `json:"age_seconds,omitempty"`
	PurgeSeconds *float64 `json:"purge_seconds,omitempty"`
}
