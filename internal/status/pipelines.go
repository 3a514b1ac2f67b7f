package status

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A PipelineStatus is how one of a job's named pipelines stands. Its members mean what a Status's do.
type PipelineStatus struct {
	change.Pipeline
	Phase      Phase    `json:"state"`
	Healthy    bool     `json:"healthy"`
	Position   string   `json:"position"`
	LagSeconds *float64 `json:"lag_seconds"`
}

var bestToWorst = []Phase{Finished, Running, Standby, Starting, Stopped, Retrying, Stuck, Failed, Unknown}

// Absorb makes a status the worse of itself and that of one of its parts, which it words with about.
func (s *Status) Absorb(part *Status, about func(problem string) string) {
	for _, problem := range part.Problems {
		s.Problems = append(s.Problems, about(problem))
	}
	for _, w := range part.Waits {
		w.For += strings.TrimSuffix(" ("+about(""), ": ") + ")"
		s.Waits = append(s.Waits, w)
	}
	if part.NeededLog != nil && (s.NeededLog == nil || exceeds(part.NeededLog.AgeSeconds, s.NeededLog.AgeSeconds)) {
		s.NeededLog = part.NeededLog
	}
	s.Tables, s.Slots = append(s.Tables, part.Tables...), append(s.Slots, part.Slots...)
	s.Phase = bestToWorst[max(slices.Index(bestToWorst, s.Phase), slices.Index(bestToWorst, part.Phase))]
	if exceeds(part.LagSeconds, s.LagSeconds) {
		s.LagSeconds, s.Position = part.LagSeconds, part.Position
	}
	if exceeds(part.CheckpointAgeSeconds, s.CheckpointAgeSeconds) {
		s.CheckpointAgeSeconds = part.CheckpointAgeSeconds
	}
	slices.SortStableFunc(s.Tables, func(a, b TableStatus) int { return cmp.Compare(a.Name, b.Name) })
	s.Healthy = len(s.Problems) == 0
}

func exceeds(value, worst *float64) bool { return value != nil && (worst == nil || *value > *worst) }

// Combine tells how a job stands, which is as its worst pipeline does.
func Combine(pipelines []Status) Status {
	if !pipelines[0].Pipeline.IsNamed() {
		return pipelines[0]
	}
	all := Status{Job: pipelines[0].Job, Phase: Finished, Problems: []string{}, Tables: []TableStatus{}}
	for _, s := range pipelines {
		for i := range s.Tables {
			s.Tables[i].Pipeline = s.Pipeline
		}
		all.Absorb(&s, s.Pipeline.About)
		all.Pipelines = append(all.Pipelines, PipelineStatus{s.Pipeline, s.Phase, s.Healthy, s.Position, s.LagSeconds})
	}
	return all
}

// Gauges holds one for each of a process's pipelines.
type Gauges []Gauge

// Read is the Gauge of them all. Of the counts it has only AllRows.
func (gs Gauges) Read() (Status, Counts) {
	var statuses []Status
	var sum Counts
	for _, gauge := range gs {
		s, counts := gauge()
		statuses = append(statuses, s)
		for op, rows := range counts.AllRows {
			sum.AllRows[op] += rows
		}
	}
	return Combine(statuses), sum
}
