package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/holders"
)

// A slot implements change.Slot.
type slot struct{ source *Source }

// A slotState is a row of pg_replication_slots.
type slotState struct {
	exists, active bool
	// fault, unless empty, says why it is of no use to any job of this database.
	fault string
	// lost means that the server has given it up.
	lost      bool
	confirmed lsn
	retention change.Retention
}

func (s *Source) readSlot(ctx context.Context) (state slotState, err error) {
	rows, err := s.pool.query(ctx, `SELECT active, plugin = 'pgoutput' AND database = current_database() AND NOT two_phase,
		wal_status = 'lost' OR COALESCE(to_jsonb(s) ->> 'invalidation_reason', NULLIF(to_jsonb(s) ->> 'conflicting', 'false')) IS NOT NULL, confirmed_flush_lsn,
		greatest(0, CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_lsn() END - restart_lsn), greatest(0, safe_wal_size), safe_wal_size IS NULL
		FROM pg_replication_slots s WHERE slot_name = $1`, s.config.Slot)
	if len(rows) == 0 {
		return state, err
	}
	row := rows[0]
	state = slotState{exists: true, active: row[0] == "t", lost: row[2] == "t", confirmed: printedLSN(row[3]),
		retention: change.Retention{Slot: s.config.Slot, HeldBytes: int64(number(row[4]))}}
	if row[6] != "t" {
		state.retention.SafeBytes = new(int64(number(row[5])))
	}
	if row[1] != "t" {
		state.fault = fmt.Sprintf("the slot %s is of another database or plugin, or decodes prepared transactions; give this job another in source.slot.name", s.config.Slot)
	}
	return state, nil
}

// Retention implements change.Slot.
func (s slot) Retention(ctx context.Context) (*change.Retention, error) {
	state, err := s.source.readSlot(ctx)
	if !state.exists || state.fault != "" {
		return nil, err
	}
	return &state.retention, nil
}

// Remove implements change.Slot. It leaves what another job has made under the same names.
func (s slot) Remove(ctx context.Context, job string, forReal bool) (removed []string, err error) {
	source, config := s.source, &s.source.config
	p, err := source.publication(ctx)
	if err != nil || p.maker != "" && p.maker != leaseKey(job) {
		return nil, err
	}
	state, err := source.readSlot(ctx)
	if err == nil && state.exists && state.fault == "" {
		if removed = append(removed, "the replication slot "+config.Slot); forReal {
			err = source.dropSlot(ctx)
		}
	}
	if err == nil && p.maker != "" {
		if removed = append(removed, "the publication "+config.Publication); forReal {
			_, err = source.pool.query(ctx, "DROP PUBLICATION IF EXISTS "+quote(config.Publication))
		}
	}
	return removed, err
}

func (s *Source) publication(ctx context.Context) (p publication, err error) {
	err = s.pool.briefly(ctx, func(ctx context.Context, c conn) error {
		p, err = s.readPublication(ctx, c, nil, nil)
		return err
	})
	return p, err
}

func (s *Source) dropSlot(ctx context.Context) error {
	return s.whileInUse(ctx, func() error {
		_, err := s.pool.query(ctx, "SELECT pg_drop_replication_slot($1)", s.config.Slot)
		return err
	})
}

// whileInUse tries again for a while, since the server lets go of a slot a moment after its reader has ended.
func (s *Source) whileInUse(ctx context.Context, try func() error) (err error) {
	const tries = 60
	for i := range tries {
		if err = try(); !hasCode(err, inUse) || pause(ctx, i) != nil {
			return err
		}
	}
	return fmt.Errorf("%w; if another job reads that slot, give this one a --name or a source.slot.name of its own", err)
}

// createSlot returns where the new slot begins. The server first waits for the transactions that are writing.
func (s *Source) createSlot(ctx context.Context, c conn, name string, temporary bool) (lsn, error) {
	command := "CREATE_REPLICATION_SLOT " + quote(name) + " LOGICAL pgoutput NOEXPORT_SNAPSHOT"
	if temporary {
		command = "CREATE_REPLICATION_SLOT " + quote(name) + " TEMPORARY LOGICAL pgoutput NOEXPORT_SNAPSHOT"
	} else if _, err := c.run(ctx, "SET lock_timeout = 0"); err != nil {
		return 0, err
	} else if s.server.version >= 170000 && !s.server.isStandby {
		command = "CREATE_REPLICATION_SLOT " + quote(name) + " LOGICAL pgoutput (SNAPSHOT 'nothing', FAILOVER)"
	}

	defer s.config.Wait.Await(change.Wait{For: "the transactions that are open at the source, as a new slot must"}, func(ctx context.Context, w *change.Wait) {
		w.Holder = s.holder(ctx, holders.PostgresOldestWriter)
	})()
	switch rows, err := c.run(ctx, command); {
	case hasCode(err, noneLeft):
		return 0, errNoSlotLeft
	case hasCode(err, lockTimeout):
		return 0, errors.New("a transaction at the source is too long open for a temporary slot to begin")
	case err != nil:
		return 0, fmt.Errorf("create the replication slot %s: %w", name, err)
	default:
		return printedLSN(rows[0][1]), nil
	}
}

var errNoSlotLeft = errors.New("the source has no replication slot left; drop one that is not used, or raise max_replication_slots and restart it")
