package checkpoint

import (
	"encoding/json"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/catalog"
	"github.com/tailrace-cdc/tailrace/internal/change"
)

type storedHead struct {
	Position   json.RawMessage     `json:"position"`
	Sequence   uint64              `json:"sequence"`
	Instance   string              `json:"instance"`
	LastID     uint64              `json:"last_id"`
	Steps      []storedStep        `json:"steps,omitempty"`
	Ancestries []storedAncestry    `json:"descents,omitempty"`
	Aliases    map[string][]string `json:"aliases,omitempty"`
	// TableCount counts the table entries, so that a missing one is noticed.
	TableCount int          `json:"tables"`
	Discovered bool         `json:"discovered"`
	Shards     int          `json:"shards,omitempty"`
	Definition string       `json:"definition,omitempty"`
	FirstName  string       `json:"first_name,omitempty"`
	Job        string       `json:"job,omitempty"`
	FirstJob   string       `json:"first_job,omitempty"`
	FormerJob  string       `json:"former_job,omitempty"`
	RenamedTo  string       `json:"renamed_to,omitempty"`
	HandingTo  *int         `json:"handing_to,omitempty"`
	Inherited  []string     `json:"inherited,omitempty"`
	Unrepaired []storedName `json:"unrepaired,omitempty"`
	// CascadeCount counts the entries of related tables and repairs. It stands for Head.Surveyed.
	CascadeCount *int `json:"cascades,omitempty"`
	// Warnings is only read. It is where the first release kept each table's, by its ID.
	Warnings map[uint64]string `json:"warnings,omitempty"`
	storedHeartbeat
}

// Format 1 has these beside the head's other fields.
type storedHeartbeat struct {
	Position     string                   `json:"place"`
	SavedAt      time.Time                `json:"saved_at"`
	CurrentAsOf  time.Time                `json:"current_as_of,omitzero"`
	BackfilledAt time.Time                `json:"backfilled_at,omitzero"`
	CommitEvery  time.Duration            `json:"commit_every"`
	Risks        []string                 `json:"doubts,omitempty"`
	Waits        map[uint64]string        `json:"waits,omitempty"`
	Backlogs     map[uint64]storedBacklog `json:"backlogs,omitempty"`
	Stalls       []storedWait             `json:"stalls,omitempty"`
	Rates        map[uint64]int64         `json:"rates,omitempty"`
	Stopped      bool                     `json:"stopped,omitempty"`
}

type storedWait struct {
	For    string    `json:"for"`
	Table  string    `json:"table,omitempty"`
	Since  time.Time `json:"since"`
	Holder string    `json:"holder,omitempty"`
}

func encodeWait(w change.Wait) storedWait { return storedWait{w.For, w.Table, w.Since.UTC(), w.Holder} }
func (s storedWait) decode() change.Wait  { return change.Wait(s) }

type storedBacklog struct {
	Count int       `json:"count"`
	Since time.Time `json:"since"`
}

func encodeBacklog(b Backlog) storedBacklog { return storedBacklog{b.Count, b.Since.UTC()} }
func (s storedBacklog) decode() Backlog     { return Backlog(s) }

func encodeHead(h *Head, tableCount int) storedHead {
	l, beat := &h.Ledger, &h.Heartbeat
	return storedHead{Position: json.RawMessage(h.Position), Sequence: h.Sequence, Instance: l.Instance.String(), LastID: l.LastID,
		Steps: each(l.Steps, encodeStep), Ancestries: each(l.Ancestries, encodeAncestry), Aliases: l.Aliases,
		TableCount: tableCount, Discovered: h.Discovered, Shards: h.Shards, Definition: h.Definition, FirstName: h.FirstName,
		Job: h.Job, FirstJob: h.FirstJob, FormerJob: h.FormerJob, RenamedTo: h.RenamedTo, HandingTo: h.HandingTo,
		Inherited: each(l.Inherited, change.Instance.String), Unrepaired: each(h.Unrepaired, encodeName),
		storedHeartbeat: storedHeartbeat{Position: beat.Position, SavedAt: beat.SavedAt.UTC(), CurrentAsOf: beat.CurrentAsOf.UTC(),
			BackfilledAt: beat.BackfilledAt.UTC(), CommitEvery: beat.CommitEvery, Risks: beat.Risks, Waits: beat.Waits,
			Backlogs: eachValue(beat.Backlogs, encodeBacklog), Stalls: each(beat.Stalls, encodeWait), Rates: beat.Rates, Stopped: beat.Stopped}}
}

func (s *storedHead) decode() Head {
	beat := &s.storedHeartbeat
	return Head{Position: change.Bookmark(s.Position), Sequence: s.Sequence, Discovered: s.Discovered, Surveyed: s.CascadeCount != nil,
		Shards: s.Shards, Definition: s.Definition, FirstName: s.FirstName,
		Job: s.Job, FirstJob: s.FirstJob, FormerJob: s.FormerJob, RenamedTo: s.RenamedTo, HandingTo: s.HandingTo, Unrepaired: each(s.Unrepaired, storedName.decode),
		Ledger: catalog.Ledger{Instance: change.ParseInstance(s.Instance), Inherited: each(s.Inherited, change.ParseInstance), LastID: s.LastID,
			Steps: each(s.Steps, storedStep.decode), Ancestries: each(s.Ancestries, storedAncestry.decode), Aliases: s.Aliases},
		Heartbeat: Heartbeat{Position: beat.Position, SavedAt: beat.SavedAt, CurrentAsOf: beat.CurrentAsOf,
			BackfilledAt: beat.BackfilledAt, CommitEvery: beat.CommitEvery, Risks: beat.Risks, Waits: beat.Waits,
			Backlogs: eachValue(beat.Backlogs, storedBacklog.decode), Stalls: each(beat.Stalls, storedWait.decode), Rates: beat.Rates, Stopped: beat.Stopped}}
}

type storedAncestry struct {
	Table   storedName   `json:"table"`
	Origins []storedName `json:"origins"`
}

func encodeAncestry(a catalog.Ancestry) storedAncestry {
	return storedAncestry{encodeName(a.Table), each(a.Origins, encodeName)}
}

func (s storedAncestry) decode() catalog.Ancestry {
	return catalog.Ancestry{Table: s.Table.decode(), Origins: each(s.Origins, storedName.decode)}
}

type storedStep struct {
	ID       uint64        `json:"id"`
	Action   storedAction  `json:"action"`
	Copy     storedCopy    `json:"copy"`
	Other    *storedCopy   `json:"other,omitempty"`
	Floor    uint64        `json:"floor"`
	Below    uint64        `json:"below,omitempty"`
	SQL      string        `json:"sql,omitempty"`
	Discards bool          `json:"discards,omitempty"`
	Origin   *storedOrigin `json:"origin,omitempty"`
	TableID  uint64        `json:"table_id"`
}

func encodeStep(s catalog.Step) storedStep {
	return storedStep{ID: s.ID, Action: storedAction{s.Action}, Copy: encodeCopy(s.Copy), Other: optional(s.Other, encodeCopy),
		Floor: s.Floor, Below: s.Below, SQL: s.SQL, Discards: s.Discards, Origin: optional(s.Origin, encodeOrigin), TableID: s.TableID}
}

func (s storedStep) decode() catalog.Step {
	return catalog.Step{TableID: s.TableID, Step: change.Step{ID: s.ID, Action: s.Action.value, Copy: s.Copy.decode(), Other: optional(s.Other, storedCopy.decode),
		Floor: s.Floor, Below: s.Below, SQL: s.SQL, Discards: s.Discards, Origin: optional(s.Origin, storedOrigin.decode)}}
}

type storedOrigin struct {
	Segment     string    `json:"file"`
	Offset      uint64    `json:"offset"`
	Transaction string    `json:"transaction,omitempty"`
	Time        time.Time `json:"time"`
	Server      uint32    `json:"server,omitempty"`
	Session     uint32    `json:"session,omitempty"`
}

func encodeOrigin(o change.Origin) storedOrigin {
	return storedOrigin{o.Segment, o.Offset, o.Transaction, o.Time, o.Server, o.Session}
}

func (s storedOrigin) decode() change.Origin {
	return change.Origin{Segment: s.Segment, Offset: s.Offset, Transaction: s.Transaction, Time: s.Time, Server: s.Server, Session: s.Session}
}
