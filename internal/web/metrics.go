package web

import (
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/tailrace-cdc/tailrace/internal/catalog"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/status"
)

// Dashboards and alerts depend on these names and labels: add to them, and change none.
var (
	healthy        = newMetric("healthy", "1 if the job runs and has no problems.")
	phase          = newMetric("phase", "1 for what the process is doing, and 0 for the other phases.", "phase")
	lag            = newMetric("lag_seconds", "At least the age of the oldest change that the copy lacks. Absent until known.")
	checkpointAge  = newMetric("checkpoint_age_seconds", "Time since this process last committed. Absent until it has.")
	rows           = newMetric("rows_total", "Rows written to the sink. A replay counts again.", "table", "operation")
	rowBytes       = newMetric("row_bytes_total", "Size in memory of the rows written to the sink.")
	commits        = newMetric("commits_total", "Checkpoints committed to the sink.")
	retries        = newMetric("retries_total", "Times that the job was interrupted and went back to its checkpoint.")
	sinkTime       = newMetric("sink_seconds_total", "Time spent on writes and commits that succeeded.")
	tables         = newMetric("tables", "Number of tables in each state.", "state")
	tableState     = newMetric("table_state", "1 for the state that a table is in.", "table", "state")
	tableWarning   = newMetric("table_warning", "1 for a table whose copy may be wrong.", "table")
	pendingRepairs = newMetric("table_pending_repairs", "Values of parents whose cascades have yet to reach a table's copy.", "table")
	copiedRows     = newMetric("backfill_copied_rows", "Rows copied so far by a backfill under way.", "table")
	estimatedRows  = newMetric("backfill_estimated_rows", "The source's estimate of the rows for a backfill under way.", "table")
	slotHeld       = newMetric("slot_held_bytes", "WAL that the source keeps for the job's replication slot.", "slot")
	slotSafe       = newMetric("slot_safe_bytes", "WAL that the source may yet write before it gives the slot up. Absent without a limit.", "slot")
	logAge         = newMetric("needed_log_age_seconds", "Age of the oldest binlog that a restart needs.")
	logLeft        = newMetric("needed_log_purge_seconds", "The least time until the source may purge that binlog. Absent if it keeps it for good.")
	waiting        = newMetric("waiting_seconds", "How long the job's oldest wait has lasted. 0 while it has none.")
	adjusted       = newMetric("adjusted_values_total", "Values that were changed to fit. A sink's go by the copy's names.", "table", "column")
)

var (
	phases     = []status.Phase{status.Starting, status.Standby, status.Running, status.Retrying, status.Stuck}
	endPhases  = []status.Phase{status.Finished, status.Failed}
	states     = []catalog.State{catalog.Pending, catalog.Backfilling, catalog.Live, catalog.Parked, catalog.Absent}
	operations = [...]string{change.Read: "read", change.Insert: "insert", change.Update: "update", change.Delete: "delete"}
)

type metric struct {
	// description is for a job with one source: and one sink:, and ofPipeline for any other.
	description, ofPipeline *prometheus.Desc
	kind                    prometheus.ValueType
	labels                  int
}

// newMetric adds the label job_name, since Prometheus keeps "job" for itself.
func newMetric(name, help string, labels ...string) *metric {
	kind := prometheus.GaugeValue
	if strings.HasSuffix(name, "_total") {
		kind = prometheus.CounterValue
	}
	labels = append([]string{"job_name"}, labels...)
	return &metric{prometheus.NewDesc("tailrace_"+name, help, labels, nil),
		prometheus.NewDesc("tailrace_"+name, help, append(labels, "source", "sink"), nil), kind, len(labels)}
}

func metricsHandler(gauges status.Gauges) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{gauges}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8})
}

// A scrape adds up series that are spelt alike, as are those of the tables `a.b`.c
// and a.`b.c`. One duplicate would fail the whole answer.
type scrape map[series]float64

type series struct {
	metric *metric
	labels [2]string
}

func (s scrape) add(m *metric, value float64, labels ...string) {
	key := series{metric: m}
	for i, label := range labels {
		key.labels[i] = validLabel(label)
	}
	s[key] += value
}

func validLabel(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

type collector struct{ gauges status.Gauges }

// Describe is silent, since series come and go.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	for _, gauge := range c.gauges {
		status, counts := gauge()
		s := scrape{}
		s.addJob(status)
		s.addTables(status.Tables)
		s.addCounts(counts)
		for key, value := range s {
			description, labels := key.metric.description, []string{validLabel(status.Job), key.labels[0], key.labels[1]}[:key.metric.labels]
			if p := status.Pipeline; p.IsNamed() {
				description, labels = key.metric.ofPipeline, append(labels, p.Source, p.Sink)
			}
			out <- prometheus.MustNewConstMetric(description, key.metric.kind, value, labels...)
		}
	}
}

func (s scrape) addJob(status status.Status) {
	s.add(healthy, oneIf(status.Healthy))
	for _, p := range phases {
		s.add(phase, oneIf(p == status.Phase), string(p))
	}
	for _, p := range endPhases {
		if status.Pipeline.IsNamed() {
			s.add(phase, oneIf(p == status.Phase), string(p))
		}
	}
	for _, slot := range status.Slots {
		if s.add(slotHeld, float64(slot.HeldBytes), slot.Slot); slot.SafeBytes != nil {
			s.add(slotSafe, float64(*slot.SafeBytes), slot.Slot)
		}
	}
	if s.add(waiting, 0); len(status.Waits) > 0 {
		s.add(waiting, time.Since(status.Waits[0].Since).Seconds())
	}
	if log := status.NeededLog; log != nil && log.AgeSeconds != nil {
		if s.add(logAge, *log.AgeSeconds); log.PurgeSeconds != nil {
			s.add(logLeft, *log.PurgeSeconds)
		}
	}
	if status.LagSeconds != nil {
		s.add(lag, *status.LagSeconds)
	}
	if status.CheckpointAgeSeconds != nil {
		s.add(checkpointAge, *status.CheckpointAgeSeconds)
	}
}

func (s scrape) addTables(all []status.TableStatus) {
	counts := countStates(all)
	for _, state := range states {
		s.add(tables, float64(counts[state]), string(state))
	}
	for _, t := range all {
		s.add(tableState, 1, t.Name, string(t.State))
		if t.Warning != "" {
			s.add(tableWarning, 1, t.Name)
		}
		s.add(pendingRepairs, float64(t.PendingRepairs), t.Name)
		if t.State == catalog.Backfilling {
			s.add(copiedRows, float64(t.RowsCopied), t.Name)
			s.add(estimatedRows, float64(t.RowsEstimated), t.Name)
		}
	}
}

func (s scrape) addCounts(counts status.Counts) {
	for table, byOperation := range counts.Rows {
		for op, n := range byOperation {
			s.add(rows, float64(n), table.String(), operations[op])
		}
	}
	for name, n := range counts.Adjusted {
		s.add(adjusted, float64(n), name.Table.String(), name.Column)
	}
	s.add(rowBytes, float64(counts.Bytes))
	s.add(commits, float64(counts.Commits))
	s.add(retries, float64(counts.Retries))
	s.add(sinkTime, counts.SinkTime.Seconds())
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
