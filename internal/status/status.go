// Package status tells how a job stands, from within its process or from its checkpoint.
//
// Invariant: healthy means right. Whatever the job knows against a copy is among the problems.
package status

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/catalog"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/checkpoint"
)

// A Phase is what a job is doing.
type Phase string

// A process reports one of the first six. From outside, a job is Running or one of the last three.
const (
	Starting Phase = "starting"
	Standby  Phase = "standby"
	Running  Phase = "running"
	Retrying Phase = "retrying"
	Finished Phase = "finished" // one of several pipelines has done all that its modes ask
	Failed   Phase = "failed"   // one of several has stopped for good
	Stuck    Phase = "stuck"    // a process has the job and doesn't commit
	Stopped  Phase = "stopped"  // no process has it
	Unknown  Phase = "unknown"  // it doesn't commit, and the source can't be asked
)

// A Status is how a job stands. Its JSON is what tailrace status --json prints.
type Status struct {
	Job   string `json:"job"`
	Phase Phase  `json:"state"`
	// Healthy means that there are no Problems.
	Healthy  bool     `json:"healthy"`
	Problems []string `json:"problems"`
	// Position is the checkpoint's place in the source's log.
	Position string `json:"position"`
	// LagSeconds is at least the age of the oldest change that the copy lacks. It is nil until that is known.
	LagSeconds *float64 `json:"lag_seconds"`
	// CheckpointAgeSeconds is nil if there is no checkpoint.
	CheckpointAgeSeconds *float64      `json:"checkpoint_age_seconds"`
	Tables               []TableStatus `json:"tables"`
	// Waits are what has held the job up for some seconds.
	Waits []change.Wait `json:"waits,omitempty"`
	// NeededLog is the oldest that any shard or pipeline needs for a restart. Only MySQL, which purges its log by age, has it.
	NeededLog *change.NeededLog `json:"needed_log,omitempty"`
	// Slots holds the job's replication slot, or those of its shards. Only PostgreSQL has them.
	Slots []change.Retention `json:"slots,omitempty"`
	// Shards is left out for a job that is one process.
	Shards []ShardStatus `json:"shards,omitempty"`
	// Pipelines is left out for a job with one source: and one sink:. Pipeline is set in the status of one of them.
	Pipelines []PipelineStatus `json:"pipelines,omitempty"`
	Pipeline  change.Pipeline  `json:"-"`
}

// A ShardStatus is how one shard stands. Its members mean what a Status's do.
type ShardStatus struct {
	Shard      string   `json:"shard"`
	Phase      Phase    `json:"state"`
	Healthy    bool     `json:"healthy"`
	Position   string   `json:"position"`
	LagSeconds *float64 `json:"lag_seconds"`
}

// A TableStatus is how one table stands.
type TableStatus struct {
	Name  string        `json:"name"`
	State catalog.State `json:"state"`
	// Reason says why it is not live.
	Reason string `json:"reason,omitempty"`
	Shard  string `json:"shard,omitempty"`
	change.Pipeline
	// Copy is its name in the sink.
	Copy string `json:"copy,omitempty"`
	// RowsCopied and RowsEstimated are the progress of a backfill.
	RowsCopied    int64 `json:"rows_copied"`
	RowsEstimated int64 `json:"rows_estimated"`
	// RowsPerSecond and SecondsLeft are left out until a backfill has got further. The second rests on the estimate.
	RowsPerSecond int64 `json:"rows_per_second,omitempty"`
	SecondsLeft   int64 `json:"seconds_left,omitempty"`
	// Warning says why a live copy may be wrong.
	Warning string `json:"warning,omitempty"`
	// Waiting says what holds its backfill up.
	Waiting string `json:"waiting,omitempty"`
	// PendingRepairs counts the parents' values whose cascades have yet to reach the copy. A comparison of the whole table counts as one.
	PendingRepairs int `json:"pending_repairs,omitempty"`
}

// Limits of health.
const (
	// DefaultMaxLag is the lag above which a job is not healthy, unless the caller says otherwise.
	DefaultMaxLag = time.Minute
	// A backfill finishes a chunk every few minutes at the least.
	maxBackfillPause = 10 * time.Minute
)

// A tableView is a table's status, apart from what a heartbeat adds.
type tableView struct {
	id uint64
	TableStatus
}

// viewOf returns false for a name that is merely awaited.
func viewOf(t *catalog.Table) (tableView, bool) {
	view := tableView{t.ID, TableStatus{Name: t.Name.String(), State: t.State, Reason: t.Reason,
		RowsCopied: t.Progress.Rows, RowsEstimated: t.Progress.Estimate, Warning: t.Warning}}
	if t.Outdated != "" {
		view.Warning = t.Outdated + "; it is copied again for as long as that goes on"
	}
	if t.Copy != nil {
		view.Copy = t.Copy.Name.String()
	}
	return view, t.State != catalog.Absent || t.Copy != nil
}

// OfCheckpoint fills in a status from a checkpoint. problem is what the phase itself amounts to, if anything.
func OfCheckpoint(s Status, problem string, saved *checkpoint.Checkpoint, maxLag time.Duration) Status {
	var tables []tableView
	for _, t := range saved.Tables {
		if view, shown := viewOf(t); shown {
			tables = append(tables, view)
		}
	}
	return assess(s, problem, &saved.Heartbeat, tables, maxLag)
}

// assess fills in a status. problem is what the phase itself amounts to, if anything.
func assess(s Status, problem string, v *checkpoint.Heartbeat, tables []tableView, maxLag time.Duration) Status {
	now := time.Now()
	s.Position, s.Problems, s.Tables = v.Position, []string{}, []TableStatus{}
	add := func(format string, arguments ...any) {
		s.Problems = append(s.Problems, fmt.Sprintf(format, arguments...))
	}
	if problem != "" {
		add("%s", problem)
	}
	if !v.SavedAt.IsZero() {
		s.CheckpointAgeSeconds = new(max(0, now.Sub(v.SavedAt).Seconds()))
	}
	if s.LagSeconds == nil && !v.CurrentAsOf.IsZero() {
		s.LagSeconds = new(max(0, now.Sub(v.CurrentAsOf).Seconds()))
	}
	for _, t := range tables {
		if backlog, pending := v.Backlogs[t.id]; pending && t.State == catalog.Live && s.LagSeconds != nil {
			s.LagSeconds = new(max(*s.LagSeconds, now.Sub(backlog.Since).Seconds()))
		}
	}
	if s.LagSeconds != nil && *s.LagSeconds > (maxLag+v.CommitEvery).Seconds() {
		add("the copy is %s behind the source", (time.Duration(*s.LagSeconds) * time.Second).String())
	}
	s.Problems, s.NeededLog = append(s.Problems, v.Risks...), aged(s.NeededLog, now)
	unsettled := false
	for _, t := range tables {
		if t.Waiting, t.PendingRepairs = v.Waits[t.id], v.Backlogs[t.id].Count; t.Warning != "" {
			add("table %s may be wrong: %s", t.Name, t.Warning)
		}
		if rate := v.Rates[t.id]; rate > 0 && t.State == catalog.Backfilling && (s.Phase == Running || s.Phase == Stuck) {
			t.RowsPerSecond, t.SecondsLeft = rate, (max(0, t.RowsEstimated-t.RowsCopied)+rate-1)/rate
		}
		if t.State == catalog.Parked {
			add("table %s is parked: %s", t.Name, t.Reason)
		}
		unsettled = unsettled || t.State.Unsettled()
		s.Tables = append(s.Tables, t.TableStatus)
	}
	if pause := now.Sub(v.BackfilledAt); unsettled && s.Phase == Running && pause > maxBackfillPause {
		add("no backfill has got further for %s", pause.Round(time.Second))
	}
	slices.SortFunc(s.Tables, func(a, b TableStatus) int { return strings.Compare(a.Name, b.Name) })
	s.Healthy = len(s.Problems) == 0
	return s
}

// aged returns a needed log with its age and the time that it has left. It takes nil.
func aged(needed *change.NeededLog, now time.Time) *change.NeededLog {
	if needed == nil || needed.WrittenAt.IsZero() {
		return needed
	}
	log, age := *needed, max(0, now.Sub(needed.WrittenAt))
	if log.AgeSeconds = new(age.Seconds()); log.Kept > 0 {
		log.PurgeSeconds = new(max(0, log.Kept-age).Seconds())
	}
	return &log
}

// StuckProblem is that of a job which runs and doesn't commit.
func StuckProblem(v *checkpoint.Heartbeat, waits []change.Wait) string {
	cause := "see the job's log"
	if len(waits) > 0 {
		cause = "the job is waiting for " + waits[len(waits)-1].String()
	}
	return fmt.Sprintf("nothing has been committed for %s; %s", time.Since(v.SavedAt).Round(time.Second), cause)
}
