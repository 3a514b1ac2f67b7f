package mysql

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source/mysql/binlog"
)

// A SnapshotOnly is a Source that never looks at the binlog, and so needs only
// SELECT. To it the log is one position, which every read is at.
type SnapshotOnly struct{ *Source }

var nowhere = &binlog.Position{File: "snapshot"}

// Check implements change.Source. All that Source checks concerns the binlog.
func (SnapshotOnly) Check(context.Context, []change.TableName) ([]change.Finding, error) {
	return nil, nil
}

// Audit implements change.Source.
func (SnapshotOnly) Audit(context.Context) ([]change.Risk, error) { return nil, nil }

// Head implements change.Source.
func (SnapshotOnly) Head(context.Context) (change.Position, error) { return nowhere, nil }

// Fence implements change.Source.
func (SnapshotOnly) Fence(context.Context, change.Position) error { return nil }

// Passed implements change.Source. Such a job never catches up with anything.
func (SnapshotOnly) Passed(json.RawMessage, change.Position) bool { return false }

// OpenSnapshot implements change.Source. One query is a snapshot by itself.
func (s SnapshotOnly) OpenSnapshot(ctx context.Context, t *change.Table, _ bool) (change.Snapshot, error) {
	snap, err := s.newSnapshot(ctx, t)
	if err != nil {
		return nil, err
	}
	snap.low, snap.high = nowhere, nowhere
	return snap, nil
}

// Follow implements change.Source.
func (s SnapshotOnly) Follow(_ context.Context, _ string, saved json.RawMessage) (change.Stream, error) {
	from := bookmark{Server: s.server.id, SnapshotOnly: true}
	if saved != nil {
		from = bookmark{}
		if err := json.Unmarshal(saved, &from); err != nil {
			return nil, err
		}
	}
	switch {
	case !from.SnapshotOnly:
		return nil, errors.New("the checkpoint is of a job that follows the binlog, which startup.mode = snapshot never does; " +
			"remove that key, or give this job another --name and another database in sink.url")
	case from.Server != s.server.id:
		return nil, s.otherSource(&from, "a snapshot can't be finished from another")
	default:
		return stillStream{from}, nil
	}
}

// A stillStream has no events.
type stillStream struct{ from bookmark }

var errNoEvent = errors.New("a snapshot-only job has no events")

func (stillStream) Next() (*change.Event, error)         { return nil, nil }
func (stillStream) Ready() <-chan struct{}               { return nil }
func (stillStream) Continuity() change.Continuity        { return change.SameServer }
func (stillStream) Position() change.Position            { return nowhere }
func (stillStream) Place() (string, uint64)              { return "", 0 }
func (stillStream) Reached(change.Position) bool         { return true }
func (s stillStream) Bookmark() (json.RawMessage, error) { return json.Marshal(s.from) }
func (stillStream) Close()                               {}

func (stillStream) Decode(context.Context, *change.Table, uint64, *change.Batch) error {
	return errNoEvent
}

func (stillStream) Interpret(context.Context, change.Catalog) (change.Effects, error) {
	return change.Effects{}, errNoEvent
}
