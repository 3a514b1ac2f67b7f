package engine

import (
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/job"
)

// ending is how far a job is from its stop.mode.
type ending struct {
	// stopAt is the position of stop.mode = specific, and passed whether the stream has got to that or to the timestamp.
	stopAt change.Position
	passed bool
}

// passesStop reports whether a boundary is the first at the job's own stop.
func (a *attempt) passesStop(e *change.Event) bool {
	stop := &a.job.Source.Stop
	switch {
	case a.passed:
		return false
	case stop.Mode == job.StopSpecific:
		if a.stopAt == nil {
			a.stopAt = a.source.At(stop.File, stop.Offset)
		}
		a.passed = a.stream.Reached(a.stopAt)
	case stop.Mode == job.StopTimestamp:
		a.passed = e.Overdue || e.Idle && a.currentAsOf.After(stop.Time) && a.stream.Reached(a.past.goal)
	}
	return a.passed
}

// holdsStream reports whether the stream must stay where it is. Only a backfill
// takes it past the stop, as a chunk is of today.
func (a *attempt) holdsStream() bool {
	return a.passed && a.discovered && len(a.registry.Unsettled()) == 0
}

// reachedStop reports whether the stream has got as far as stop.mode asks.
func (a *attempt) reachedStop() bool {
	return a.passed || a.job.Source.Stop.Mode == job.StopLatest && a.stream.Reached(a.past.goal)
}

// atEnd reports whether the job has done all that its modes ask.
func (a *attempt) atEnd() bool {
	if source := &a.job.Source; source.Stop.Mode != job.StopLatest && source.Start.Mode != job.StartSnapshot {
		return a.holdsStream()
	}
	return a.stream.Reached(a.past.goal) && !a.discovering() && len(a.requests) == 0 && len(a.registry.Unsettled()) == 0
}
