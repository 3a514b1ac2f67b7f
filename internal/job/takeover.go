package job

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/job/tree"
)

const keyDebeziumOffset = "source.startup.debezium-offset"

// A debeziumOffset is the last that a connector has stored.
type debeziumOffset struct {
	File       string
	Pos        uint64
	Event, Row int

	Commit    uint64 `json:"lsn_commit"`
	Processed uint64 `json:"lsn_proc"`
	Count     uint64 `json:"lsn_events_processed"`
	TxID      uint32 `json:"txId"`

	Snapshot  any
	Completed bool `json:"snapshot_completed"`
}

// setDebeziumOffset takes the offset itself, or all that Kafka Connect answers for a connector's offsets.
func (d *draft) setDebeziumOffset(a tree.Argument) error {
	text, err := a.Trimmed()
	var given struct {
		debeziumOffset
		Offsets []struct{ Offset debeziumOffset }
	}
	if err != nil || json.Unmarshal([]byte(text), &given) != nil || len(given.Offsets) > 1 {
		return errors.New("this is not one offset; give the JSON of Kafka Connect's GET /connectors/NAME/offsets, in quotes")
	}
	o, start := given.debeziumOffset, &d.job.Source.Start
	if len(given.Offsets) == 1 {
		o = given.Offsets[0].Offset
	}
	switch {
	case o.Snapshot != nil && o.Snapshot != false && !o.Completed:
		return errors.New("Debezium has not finished its snapshot; let it finish, or leave the offset out and copy afresh") //nolint:staticcheck // it is a name
	case d.given[keyStartupMode] != nil && !d.given[keyStartupMode].Literal:
		return fmt.Errorf("it says where to start, and so does %s; remove one", keyStartupMode)
	case d.readsPostgres() && cmp.Or(o.Commit, o.Processed) == 0 || !d.readsPostgres() && o.File == "":
		return errors.New("the offset has no place in this source's log; give that of a connector which has read it")
	case d.readsPostgres():
		*start = Start{Mode: StartEarliest, Done: change.Done{Commit: o.Commit, Transaction: o.TxID, Change: o.Processed, Count: o.Count}}
	default:
		*start = Start{Mode: StartSpecific, File: o.File, Offset: o.Pos, SkipEvents: o.Event, SkipRows: o.Row}
	}
	return nil
}
