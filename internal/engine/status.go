package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/backfill"
	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A Phase is what a job is doing.
type Phase string

// A process reports one of the first four. From outside, a job is Running or one of the last three.
const (
	Starting Phase = "starting"
	Standby  Phase = "standby"
	Running  Phase = "running"
	Retrying Phase = "retrying"
	Stuck    Phase = "stuck"   // a process has the job and doesn't commit
	Stopped  Phase = "stopped" // no process has it
	Unknown  Phase = "unknown" // it doesn't commit, and the source can't be asked
)

// A Status is how a job stands. Its JSON is what tailrace status --json prints.
type Status struct {
	Job   string `json:"job"`
	Phase Phase  `json:"state"`
	// Healthy means that there are no Problems.
	Healthy  bool     `json:"healthy"`
	Problems []string `json:"problems"`
	// Position is the checkpoint's place in the binlog.
	Position string `json:"position"`
	// LagSeconds is at least the age of the oldest change that the copy lacks. It is nil until that is known.
	LagSeconds *float64 `json:"lag_seconds"`
	// CheckpointAgeSeconds is nil if there is no checkpoint.
	CheckpointAgeSeconds *float64      `json:"checkpoint_age_seconds"`
	Tables               []TableStatus `json:"tables"`
	// Shards is left out for a job that is one process.
	Shards []ShardStatus `json:"shards,omitempty"`
}

// A TableStatus is how one table stands.
type TableStatus struct {
	Name  string         `json:"name"`
	State backfill.State `json:"state"`
	// Reason says why it is not live.
	Reason string `json:"reason,omitempty"`
	Shard  string `json:"shard,omitempty"`
	// Copy is its name in the sink.
	Copy string `json:"copy,omitempty"`
	// RowsCopied and RowsEstimated are the progress of a backfill.
	RowsCopied    int64 `json:"rows_copied"`
	RowsEstimated int64 `json:"rows_estimated"`
	// Warning says why a live copy may be wrong.
	Warning string `json:"warning,omitempty"`
	// Waiting says what holds its backfill up.
	Waiting string `json:"waiting,omitempty"`
}

// Limits of health.
const (
	// DefaultMaxLag is the lag above which a job is not healthy, unless the caller says otherwise.
	DefaultMaxLag = time.Minute
	// A running job commits every few seconds, and a backfill finishes a chunk every few minutes at the least.
	maxCheckpointAge = 30 * time.Second
	maxBackfillPause = 10 * time.Minute
)

// vitals are the part of a checkpoint's head that is for people.
type vitals struct {
	Place       string    `json:"place"`
	SavedAt     time.Time `json:"saved_at"`
	CurrentAsOf time.Time `json:"current_as_of,omitzero"`
	// BackfilledAt is when a backfill last got further.
	BackfilledAt time.Time `json:"backfilled_at,omitzero"`
	// CommitEvery is the longest that the writer means to go without a commit.
	CommitEvery time.Duration `json:"commit_every"`
	// Doubts are the source's reasons for which copies may be wrong.
	Doubts []string `json:"doubts,omitempty"`
	// Waits holds each table's TableStatus.Waiting, by its ID.
	Waits map[uint64]string `json:"waits,omitempty"`
	// Stopped marks a process's last checkpoint.
	Stopped bool `json:"stopped,omitempty"`
}

func (v *vitals) overdue(now time.Time) bool {
	return now.Sub(v.SavedAt) > max(maxCheckpointAge, 3*v.CommitEvery)
}

// A tableView is a table's status, apart from what vitals add.
type tableView struct {
	id uint64
	TableStatus
}

// viewOf returns false for a name that is merely awaited.
func viewOf(t *backfill.Table) (tableView, bool) {
	view := tableView{t.ID, TableStatus{Name: t.Name.String(), State: t.State, Reason: t.Reason,
		RowsCopied: t.Progress.Rows, RowsEstimated: t.Progress.Estimate, Warning: t.Warning}}
	if t.Outdated != "" {
		view.Warning = t.Outdated + "; it is copied again for as long as that goes on"
	}
	if t.Copy != nil {
		view.Copy = t.Copy.Name.String()
	}
	return view, t.State != backfill.Absent || t.Copy != nil
}

// assess fills in a status. problem is what the phase itself amounts to, if anything.
func assess(s Status, problem string, v *vitals, tables []tableView, maxLag time.Duration) Status {
	now := time.Now()
	s.Position, s.Problems, s.Tables = v.Place, []string{}, []TableStatus{}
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
	if s.LagSeconds != nil && *s.LagSeconds > (maxLag+v.CommitEvery).Seconds() {
		add("the copy is %s behind the source", (time.Duration(*s.LagSeconds) * time.Second).String())
	}
	s.Problems = append(s.Problems, v.Doubts...)
	unsettled := false
	for _, t := range tables {
		if t.Waiting = v.Waits[t.id]; t.Warning != "" {
			add("table %s may be wrong: %s", t.Name, t.Warning)
		}
		if t.State == backfill.Parked {
			add("table %s is parked: %s", t.Name, t.Reason)
		}
		unsettled = unsettled || t.State == backfill.Pending || t.State == backfill.Backfilling
		s.Tables = append(s.Tables, t.TableStatus)
	}
	if pause := now.Sub(v.BackfilledAt); unsettled && s.Phase == Running && pause > maxBackfillPause {
		add("no backfill has got further for %s", pause.Round(time.Second))
	}
	slices.SortFunc(s.Tables, func(a, b TableStatus) int { return strings.Compare(a.Name, b.Name) })
	s.Healthy = len(s.Problems) == 0
	return s
}

func stuckProblem(v *vitals) string {
	return fmt.Sprintf("nothing has been committed for %s; see the job's log", time.Since(v.SavedAt).Round(time.Second))
}

// inspect tells how one shard stands, from its checkpoint and its lock.
func inspect(ctx context.Context, config Config, maxLag time.Duration) (Status, error) {
	sink, err := config.OpenSink(ctx)
	if err != nil {
		return Status{}, &RefusedError{err}
	}
	defer sink.Close()
	saved, err := LoadCheckpoint(ctx, sink)
	if err != nil {
		return Status{}, &RefusedError{err}
	}
	s, problem := Status{Job: config.Job.Name, Phase: Running}, ""
	running, current, err := askSource(ctx, config, sink, saved)
	switch overdue := saved.overdue(time.Now()); {
	case err != nil:
		s.Phase, problem = Unknown, "can't ask the source whether the job runs: "+config.Job.Redact(err.Error())
	case !running:
		s.Phase, problem = Stopped, "no process runs the job"
	case overdue:
		s.Phase, problem = Stuck, stuckProblem(&saved.vitals)
	}
	if saved.Shards != config.Job.Shard.Count {
		problem = fmt.Sprintf("it has run as one of %s, so some tables are in no shard; see the manual on changing their number", counted(saved.Shards))
	}
	if table := saved.strayTable(config.Job); table != "" {
		problem = copiesOthers(config.Job, table).Error()
	}
	if current {
		s.LagSeconds = new(0.0)
	}
	var tables []tableView
	for _, t := range saved.Tables {
		if view, shown := viewOf(t); shown {
			tables = append(tables, view)
		}
	}
	return assess(s, problem, &saved.vitals, tables, maxLag), nil
}

// askSource tells whether a process has the job, and whether the checkpoint is at the log's end.
func askSource(ctx context.Context, config Config, sink change.Sink, saved *Checkpoint) (running, current bool, err error) {
	source, err := config.OpenSource(ctx)
	if err != nil {
		return false, false, err
	}
	defer source.Close()
	head, err := source.Head(ctx)
	if err != nil {
		return false, false, err
	}
	running, err = source.Locked(ctx, LockName(config.Job, sink))
	return running, source.Passed(saved.Position, head), err
}
