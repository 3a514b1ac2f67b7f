package merge

import (
	"context"
	"errors"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/crash"
)

// transfer writes the rows of one copy to another, reading through a connection of its own. It commits nothing.
func (s *sink) transfer(ctx context.Context, from, to *change.Copy, version uint64, convert func(*change.Batch) *change.Batch) error {
	second, err := s.opener.Open(ctx)
	if err != nil {
		return err
	}
	defer second.Close()
	return change.ScanBatches(ctx, second.Reader, from, change.Lookup{}, version, func(b *change.Batch) error {
		return s.Sink.Write(ctx, []change.Write{{Copy: to, Batch: convert(b)}})
	})
}

// copyOut fills a table of its own with a member's rows. Each try starts it afresh, above the versions of the last.
func (s *sink) copyOut(ctx context.Context, t *table, step *change.Step, member, to *change.Copy, convert func(*change.Batch) *change.Batch) error {
	version, err := s.nextTry(ctx, t, step)
	for _, action := range []change.Action{change.Drop, change.Create} {
		if err == nil {
			err = s.Sink.Apply(ctx, &change.Step{ID: step.ID, Action: action, Copy: *to, Floor: version})
		}
	}
	if err != nil {
		return err
	}
	return s.discard(ctx, s.transfer(ctx, member, to, version, convert))
}

// setAside copies all of the merged table's fields, since the member's own may no longer be known.
func (s *sink) setAside(ctx context.Context, t *table, step *change.Step) error {
	aside := t.Copy.At(step.Other.Name.Whole())
	aside.ID.Serial = step.ID
	if err := s.copyOut(ctx, t, step, step.Copy.WithLayout(aside.Layout), aside, func(b *change.Batch) *change.Batch { return b }); err != nil {
		return err
	}
	return s.commit(ctx, nil)
}

// nextTry returns a version for a step's rows that outranks those of its earlier tries, whose writers may have died in the middle.
func (s *sink) nextTry(ctx context.Context, t *table, step *change.Step) (version uint64, err error) {
	if t.Step != step.ID {
		t.Step, t.Tries, t.Staged = step.ID, 0, false
	}
	if t.Tries = min(t.Tries+1, change.MemberVersions-1); s.LateWrites {
		err = s.save(ctx, t)
	}
	return step.Floor + t.Tries, err
}

// replace makes a step's copy the member of its name, with the rows of another table.
func (s *sink) replace(ctx context.Context, t *table, step *change.Step, from *change.Copy) error {
	if existing, err := s.Sink.Inspect(ctx, from.Name, nil); err != nil {
		return err
	} else if existing.Stamp != from.ID {
		return &change.LostCopyError{Name: from.Name}
	}
	if err := s.widen(ctx, t, step); err != nil {
		return err
	}
	return s.rewrite(ctx, t, step, from, func() { s.enrol(t, step) })
}

// rewrite gives a member the rows of another table, or for nil none, and commits that with what done notes. A reader sees
// one transaction, or where there are versions, the new rows arrive before the stale ones go.
func (s *sink) rewrite(ctx context.Context, t *table, step *change.Step, from *change.Copy, done func()) error {
	version, err := s.nextTry(ctx, t, step)
	if err == nil {
		err = s.raiseFloor(ctx, t, version)
	}
	halves := []func() error{
		func() error { return s.Merger.DeleteMember(ctx, &t.Copy, s.label(step.Copy.Name.Member), version) },
		func() error {
			if from == nil {
				return nil
			}
			return s.transfer(ctx, from, new(t.Copy), version, func(b *change.Batch) *change.Batch { return widened(b, from.Layout, t.Copy.Layout) })
		}}
	if s.LateWrites {
		slices.Reverse(halves)
	}
	for _, half := range halves {
		if err == nil {
			err = half()
			crash.At(crash.StepHalfApplied)
		}
	}
	if clear(s.highest); err != nil {
		return s.discard(ctx, err)
	}
	done()
	return s.save(ctx, t)
}

// discard follows a step's writes. If they have failed, it keeps them out of the next commit.
func (s *sink) discard(ctx context.Context, err error) error {
	if err == nil || change.IsTransient(err) {
		return err
	}
	return errors.Join(err, s.Merger.Discard(ctx))
}
