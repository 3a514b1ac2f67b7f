package pipeline

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/checkpoint"
)

// A Held is a stopped pipeline whose lease this process has, so that no other starts it meanwhile.
type Held struct {
	*Pipeline
	// Context ends with the lease.
	Context context.Context
}

// ErrRunning says that a process has a pipeline that must be stopped.
var ErrRunning = errors.New("stop it and its standbys first")

// Hold connects both ends and takes the lease, for which it waits for a while. The caller must Close the result, even after an error.
func Hold(ctx context.Context, config Config, patience time.Duration) (h *Held, err error) {
	h = &Held{Pipeline: New(config), Context: ctx}
	if err := h.ConnectSink(ctx); err != nil {
		return h, err
	}
	if err := h.ConnectSource(ctx); err != nil {
		return h, err
	}
	began := config.Runtime.Now()
	h.Context, err = h.Source.Lease.Acquire(ctx, h.LeaseName(), func() error {
		if config.Runtime.Now().Sub(began) < patience {
			return nil
		}
		return fmt.Errorf("a process runs the job %q; %w", h.Job.CheckpointName(), ErrRunning)
	})
	return h, err
}

// Entries returns the checkpoint with all that the sink keeps in it.
func (h *Held) Entries() (change.Entries, error) { return h.Sink.Vault.Load(h.Context) }

// Replace makes some entries the whole checkpoint, in one commit.
func (h *Held) Replace(entries change.Entries) error {
	stored, err := h.Sink.Vault.Claim(h.Context)
	if err != nil {
		return err
	}
	changed := change.Entries{}
	for name := range stored {
		changed[name] = nil
	}
	if maps.Copy(changed, entries); len(changed) == 0 {
		return nil
	}
	return h.Sink.Vault.Commit(h.Context, changed)
}

// Amend changes the checkpoint's head, if there is one.
func (h *Held) Amend(edit func(*checkpoint.Head)) error {
	entries, err := h.Entries()
	if err != nil || len(entries) == 0 {
		return err
	}
	if entries, err = h.Sink.Vault.Claim(h.Context); err != nil {
		return err
	}
	head, err := checkpoint.Amend(entries[checkpoint.HeadEntry], edit)
	if err != nil {
		return err
	}
	return h.Sink.Vault.Commit(h.Context, change.Entries{checkpoint.HeadEntry: head})
}

// Forward stores those of some requests that the job doesn't have yet.
func (h *Held) Forward(requests []change.Request) error {
	stored, err := h.Sink.Requests(h.Context)
	for _, r := range requests {
		if err == nil && !slices.ContainsFunc(stored, func(other change.Request) bool { return other.ID == r.ID }) {
			stored, err = append(stored, r), h.Sink.Ask(h.Context, r)
		}
	}
	return err
}

// Erase removes the checkpoint and the requests, if there is one.
func (h *Held) Erase() error {
	entries, err := h.Entries()
	if err != nil || len(entries) == 0 {
		return err
	}
	if _, err := h.Sink.Claim(h.Context); err != nil {
		return err
	}
	return h.Sink.Erase(h.Context)
}
