package engine

import (
	"context"
	"fmt"

	"github.com/tailrace-cdc/tailrace/internal/backfill"
	"github.com/tailrace-cdc/tailrace/internal/change"
)

// recover finishes what the last writer left undone, and brings the registry in line with today's job and server.
func (a *attempt) recover(lost string) error {
	if err := a.registry.RefreshSteps(); err != nil {
		return err
	}
	if err := a.applySteps(); err != nil {
		return err
	}
	var stamps map[change.TableName]string
	if err := a.withSink(func(ctx context.Context) (err error) {
		stamps, err = a.sink.Stamps(ctx, databasesOf(a.registry.All()))
		return err
	}); err != nil {
		return err
	}
	a.registry.Resume(stamps)
	a.replaceUnfit()
	if err := a.actOnBlame(); err != nil {
		return err
	}
	if lost != "" || a.stream.Continuity() == change.OtherServer {
		if err := a.changeServers(lost); err != nil {
			return err
		}
	}
	// Only now may the new stream's position be stored.
	a.heldPosition = nil
	return a.barrier()
}

func (a *attempt) actOnBlame() error {
	blamed := a.past.blamed
	if blamed == nil {
		return nil
	}
	a.past.blamed = nil
	for _, t := range a.registry.All() {
		if t.Followed() && t.Destination().ID == blamed.CopyID {
			return a.tableFailed(t, blamed.Err)
		}
	}
	return nil
}

// sequenceJump leaves room above rows that a dead writer may yet land.
const sequenceJump = 1 << 40

// changeServers lifts the sequence above all that the sink holds, and has those
// tables copied again whose rows the new server may not have.
func (a *attempt) changeServers(lost string) error {
	a.log.Warn("the source's binlog is not the one that the checkpoint follows", "server", a.source.Server())
	committed := a.sequence
	for _, t := range a.registry.All() {
		var highest uint64
		if t.Followed() {
			if err := a.withSink(func(ctx context.Context) (err error) {
				highest, err = a.sink.HighestVersion(ctx, t.Destination())
				return err
			}); err != nil {
				return fmt.Errorf("read the versions in the copy of %s: %w", t.Name, err)
			}
		}
		switch a.sequence = max(a.sequence, highest); {
		case lost != "" && t.State != backfill.Absent:
			a.registry.Distrust(t, lost)
		case highest > committed:
			a.registry.Readmit(t, "the source has failed over, and the new server may lack the latest changes in its copy")
		}
	}
	a.sequence += sequenceJump
	a.registry.Sequence = a.sequence
	return nil
}
