package verify

import (
	"crypto/rand"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/catalog"
	"github.com/tailrace-cdc/tailrace/internal/change"
)

// verifyAndRepair never writes a row itself: that could overtake the job's own
// changes. It asks the job, for single rows or else for a new copy.
func (v *verifier) verifyAndRepair(name change.TableName) (*Table, error) {
	found, err := v.verify(name)
	if err != nil || found == nil || !v.Repair {
		return found, err
	}
	if t := v.saved.Lookup(name); t == nil || found.State != Different && t.State != catalog.Parked {
		return found, nil
	}
	request := found.repair
	if request.ID, request.Tables = rand.Text(), []change.TableName{name}; found.total() > int64(len(request.Keys)) || v.Sink.Changelog {
		request.Keys = nil
	}
	if err := v.Sink.Ask(v.ctx, request); err != nil {
		return nil, err
	}
	served, err := v.await("take up the repair", func() (bool, error) {
		requests, err := v.Sink.Requests(v.ctx)
		return !slices.ContainsFunc(requests, func(r change.Request) bool { return r.ID == request.ID }), err
	})
	if !served {
		found.Reason = "the job mends it at its next start"
		return found, err
	}
	if _, err := v.catchUp(); err != nil {
		return nil, err
	}
	after, err := v.verify(name)
	if err != nil || after == nil || after.State != Equal {
		return after, err
	}
	found.State, found.Reason, found.Rows = Repaired, "", after.Rows
	return found, nil
}
