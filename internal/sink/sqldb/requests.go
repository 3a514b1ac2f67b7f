package sqldb

import (
	"context"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// Ask implements change.StateStore.
func (s *Sink) Ask(ctx context.Context, r change.Request) error {
	body, err := sink.EncodeRequest(r)
	if err != nil {
		return err
	}
	return s.session.exec(ctx, "INSERT INTO "+s.quoteTable(s.own(sink.RequestTable))+" (job, id, request) VALUES (?, ?, ?)",
		s.job, r.ID, string(body))
}

// Requests implements change.StateStore.
func (s *Sink) Requests(ctx context.Context) ([]change.Request, error) {
	rows, err := s.readOwn(ctx, sink.RequestTable, "request")
	if err != nil {
		return nil, err
	}
	return sink.ParseRequests(rows)
}

// Dismiss implements change.StateStore.
func (s *Sink) Dismiss(ctx context.Context, requests []change.Request) error {
	for _, r := range requests {
		if err := s.session.exec(ctx, "DELETE FROM "+s.quoteTable(s.own(sink.RequestTable))+" WHERE job = ? AND id = ?", s.job, r.ID); err != nil {
			return err
		}
	}
	return nil
}

// Erase implements change.StateStore.
func (s *Sink) Erase(ctx context.Context) error {
	err := s.ensureOpen(ctx)
	for _, table := range []string{sink.RequestTable, sink.CheckpointTable} {
		if err == nil {
			err = s.session.exec(ctx, "DELETE FROM "+s.quoteTable(s.own(table))+" WHERE job = ?", s.job)
		}
	}
	if err != nil {
		return err
	}
	return s.end(ctx, "COMMIT")
}
