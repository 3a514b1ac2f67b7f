package status

import (
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/catalog"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/checkpoint"
)

// A Monitor holds what can be seen of the job that this process runs. Any goroutine may use it.
type Monitor struct {
	job      string
	pipeline change.Pipeline
	log      *slog.Logger

	mu        sync.Mutex
	phase     Phase
	cause     string
	heartbeat checkpoint.Heartbeat
	tables    map[uint64]tableView
	counts    Counts
	slots     []change.Retention
	needed    *change.NeededLog
	position  change.Bookmark
	waits     waits
	// altering and wroteAt tell work that takes long from a job that is stuck.
	altering bool
	wroteAt  time.Time
}

// Counts only ever rise, for the life of a process.
type Counts struct {
	// Rows counts the rows handed to the sink, by source table and change.Op. A replay counts again.
	Rows map[change.TableName][4]uint64
	// AllRows is the sum of Rows, with the tables that are gone.
	AllRows [4]uint64
	// Adjusted counts the values that were changed to fit.
	Adjusted map[ColumnName]uint64
	// Bytes is the size of those rows in memory.
	Bytes, Commits, Retries uint64
	// SinkTime is the time spent waiting for writes and commits.
	SinkTime time.Duration
}

// TotalRows is the number of rows handed to the sink, whatever their table and operation.
func (c Counts) TotalRows() (sum uint64) {
	for _, rows := range c.AllRows {
		sum += rows
	}
	return sum
}

// A ColumnName names a column of a table or of its copy.
type ColumnName struct {
	Table  change.TableName
	Column string
}

// NewMonitor returns the monitor of a job that is starting.
func NewMonitor(job string, pipeline change.Pipeline, log *slog.Logger) *Monitor {
	return &Monitor{job: job, pipeline: pipeline, log: log, phase: Starting, tables: map[uint64]tableView{},
		counts: Counts{Rows: map[change.TableName][4]uint64{}, Adjusted: map[ColumnName]uint64{}}}
}

// Status tells how the job stands now. A job that runs and doesn't commit is Stuck.
func (m *Monitor) Status(maxLag time.Duration) Status {
	m.mu.Lock()
	defer m.mu.Unlock()
	s, problem := Status{Job: m.job, Pipeline: m.pipeline, Phase: m.phase, Slots: m.slots, NeededLog: m.needed, Waits: m.Waits()}, ""
	switch {
	case m.phase == Starting:
		problem = "the job is starting"
	case m.phase == Standby:
		problem = "another process runs the job"
	case m.phase == Retrying:
		problem = "the job is trying again after: " + m.cause
	case m.phase == Failed:
		problem = "it has stopped after: " + m.cause
	case m.phase == Finished:
		s.LagSeconds = new(0.0)
	case !m.heartbeat.Overdue(time.Now()):
	case m.altering || time.Since(m.wroteAt) < checkpoint.MaxAge:
		problem = "a large transaction or a change to a copy's definition holds up the checkpoint"
	default:
		s.Phase, problem = Stuck, StuckProblem(&m.heartbeat, s.Waits)
	}
	return assess(s, problem, &m.heartbeat, slices.Collect(maps.Values(m.tables)), maxLag)
}

// A Gauge tells how a running job stands. A Monitor is behind each, with a limit of lag.
type Gauge func() (Status, Counts)

// Gauge returns a gauge whose explanations, which may quote a server, have been through redact.
func (m *Monitor) Gauge(maxLag time.Duration, redact func(string) string) Gauge {
	return func() (Status, Counts) {
		s := m.Status(maxLag)
		for i := range s.Problems {
			s.Problems[i] = redact(s.Problems[i])
		}
		for i := range s.Tables {
			if t := &s.Tables[i]; t.Reason != "" || t.Warning != "" {
				t.Reason, t.Warning = redact(t.Reason), redact(t.Warning)
			}
		}
		return s, m.Counts()
	}
}

// Counts returns the counters.
func (m *Monitor) Counts() Counts {
	m.mu.Lock()
	defer m.mu.Unlock()
	counts := m.counts
	counts.Rows, counts.Adjusted = maps.Clone(counts.Rows), maps.Clone(counts.Adjusted)
	return counts
}

// Adjusted is a change.AdjustFunc. It counts, and logs once per column.
func (m *Monitor) Adjusted(table change.TableName, column, rule string, count int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	name := ColumnName{table, column}
	if m.counts.Adjusted[name] == 0 {
		m.log.Warn("values are changed to fit", "table", table.String(), "column", column, "rule", rule)
	}
	m.counts.Adjusted[name] += uint64(count)
}

// SetPhase takes the cause of Retrying and of Failed.
func (m *Monitor) SetPhase(phase Phase, cause string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.phase, m.cause = phase, cause; phase == Retrying {
		m.counts.Retries++
	}
	if phase == Standby { // what this process knew is another's to tell now
		m.heartbeat, m.position, m.needed = checkpoint.Heartbeat{}, nil, nil
		clear(m.tables)
	}
}

// SetAltering brackets a step that takes as long as its table is large.
func (m *Monitor) SetAltering(altering bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.altering, m.wroteAt = altering, time.Now()
}

// ShowLog takes what the source holds for the job, and what the job needs of it.
func (m *Monitor) ShowLog(slots []change.Retention, needed *change.NeededLog) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.slots, m.needed = slots, needed
}

// Head returns the position and the heartbeat of the last commit.
func (m *Monitor) Head() *checkpoint.Head {
	m.mu.Lock()
	defer m.mu.Unlock()
	return &checkpoint.Head{Position: m.position, Heartbeat: m.heartbeat}
}

// ShowTables takes in tables that have changed, or with all set replaces those that it had.
func (m *Monitor) ShowTables(entries *catalog.Tables, tables []*catalog.Table, all bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if all {
		clear(m.tables)
	}
	for _, t := range tables {
		if view, shown := viewOf(t); shown && entries.Holds(t) {
			m.tables[t.ID] = view
		} else {
			delete(m.tables, t.ID)
			delete(m.counts.Rows, t.Name) // tables may come and go without end
		}
	}
}

// Delivered counts writes that the sink has taken, each with its source table. The head is nil unless they were committed.
func (m *Monitor) Delivered(writes []change.Write, tables []change.TableName, head *checkpoint.Head, took time.Duration) {
	if len(writes) > 0 {
		m.waits.forgetLast()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for i, w := range writes {
		m.wroteAt = time.Now()
		rows := m.counts.Rows[tables[i]]
		for _, op := range w.Batch.Ops {
			if op != change.Before {
				rows[op]++
				m.counts.AllRows[op]++
			}
		}
		m.counts.Rows[tables[i]] = rows
		m.counts.Bytes += uint64(w.Batch.Bytes())
	}
	m.counts.SinkTime += took
	if head != nil {
		m.counts.Commits++
		m.heartbeat, m.position = head.Heartbeat, head.Position
	}
}

// Advance shows that the copy is current although there was nothing to commit.
func (m *Monitor) Advance(currentAsOf time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.heartbeat.CurrentAsOf = currentAsOf
}
