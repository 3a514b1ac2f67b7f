package checkpoint

import (
	"github.com/tailrace-cdc/tailrace/internal/catalog"
	"github.com/tailrace-cdc/tailrace/internal/change"
)

type storedName struct {
	Database string `json:"database,omitempty"`
	Table    string `json:"table"`
	Member   string `json:"member,omitempty"`
}

func encodeName(n change.TableName) storedName { return storedName{n.Database, n.Table, n.Member} }
func (s storedName) decode() change.TableName {
	return change.TableName{Database: s.Database, Table: s.Table, Member: s.Member}
}

// A table is stored with its target.
type storedTable struct {
	ID         uint64        `json:"id"`
	Name       storedName    `json:"name"`
	State      storedState   `json:"state"`
	Reason     string        `json:"reason,omitempty"`
	Warning    string        `json:"warning,omitempty"`
	Outdated   string        `json:"outdated,omitempty"`
	Listed     bool          `json:"listed,omitempty"`
	ListedLate bool          `json:"latecomer,omitempty"`
	Tentative  bool          `json:"tentative,omitempty"`
	Schema     *storedSchema `json:"schema,omitempty"`
	Layout     *storedLayout `json:"layout,omitempty"`
	Stale      bool          `json:"stale,omitempty"`

	Copy                   *storedCopy `json:"copy,omitempty"`
	Shadow                 *storedCopy `json:"shadow,omitempty"`
	HasRowsMissingAtSource bool        `json:"precious,omitempty"`
	HasHistory             bool        `json:"trail,omitempty"`
	StaleBelow             uint64      `json:"sweep_below,omitempty"`
	ConfiguredName         storedName  `json:"target,omitzero"`
}

func encodeTable(t *catalog.Table) storedTable {
	return storedTable{ID: t.ID, Name: encodeName(t.Name), State: storedState{t.State}, Reason: t.Reason, Warning: t.Warning, Outdated: t.Outdated,
		Listed: t.Listed, ListedLate: t.ListedLate, Tentative: t.Tentative, Schema: optional(t.Schema, encodeSchema), Layout: optional(t.Layout, encodeLayout), Stale: t.Stale,
		Copy: optional(t.Copy, encodeCopy), Shadow: optional(t.Shadow, encodeCopy), HasRowsMissingAtSource: t.HasRowsMissingAtSource,
		HasHistory: t.HasHistory, StaleBelow: t.StaleBelow, ConfiguredName: encodeName(t.ConfiguredName)}
}

func (s *storedTable) decode(progress *storedProgress) *catalog.Table {
	t := &catalog.Table{ID: s.ID, Name: s.Name.decode(), State: s.State.value, Reason: s.Reason, Warning: s.Warning, Outdated: s.Outdated,
		Listed: s.Listed, ListedLate: s.ListedLate, Schema: optional(s.Schema, storedSchema.decode), Layout: optional(s.Layout, storedLayout.decode),
		Stale: s.Stale, Tentative: s.Tentative, Progress: progress.decode()}
	t.Target = catalog.Target{Copy: optional(s.Copy, storedCopy.decode), Shadow: optional(s.Shadow, storedCopy.decode),
		HasRowsMissingAtSource: s.HasRowsMissingAtSource, HasHistory: s.HasHistory, StaleBelow: s.StaleBelow, ConfiguredName: s.ConfiguredName.decode()}
	return t
}

type storedCopy struct {
	// ID is empty for a table without a stamp.
	ID     string        `json:"id,omitempty"`
	Name   storedName    `json:"name"`
	Layout *storedLayout `json:"layout,omitempty"`
}

func encodeCopy(c change.Copy) storedCopy {
	return storedCopy{c.ID.String(), encodeName(c.Name), optional(c.Layout, encodeLayout)}
}

func (s storedCopy) decode() change.Copy {
	return change.Copy{ID: change.ParseCopyID(s.ID), Unstamped: s.ID == "", Name: s.Name.decode(), Layout: optional(s.Layout, storedLayout.decode)}
}

type storedProgress struct {
	Left        []storedRange `json:"left,omitempty"`
	Rows        int64         `json:"rows"`
	Estimate    int64         `json:"estimate"`
	Whole       bool          `json:"whole,omitempty"`
	ByCopiedKey bool          `json:"by_copied_key,omitempty"`
}

type storedRange struct {
	After   [][]byte `json:"after,omitempty"`
	Through [][]byte `json:"through,omitempty"`
}

func encodeProgress(p *catalog.Progress) storedProgress {
	left := each(p.Left, func(s *catalog.Span) storedRange { return storedRange{s.After, s.Through} })
	return storedProgress{left, p.Rows, p.Estimate, p.Whole, p.ByCopiedKey}
}

func (s *storedProgress) decode() catalog.Progress {
	left := each(s.Left, func(r storedRange) *catalog.Span {
		return &catalog.Span{Range: change.Range{After: r.After, Through: r.Through}}
	})
	return catalog.Progress{Left: left, Rows: s.Rows, Estimate: s.Estimate, Whole: s.Whole, ByCopiedKey: s.ByCopiedKey}
}
