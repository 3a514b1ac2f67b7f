package engine

import (
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/job"
)

// A stopRule is how far the stream is from the job's stop.mode.
type stopRule struct {
	stop   *job.Stop
	stream change.Stream
	// goal is where the log ended when the process started, and at is the position of stop.mode = specific.
	goal, at change.Position
	passed   bool
}

// passes reports whether a boundary is the first at the job's own position or time.
func (s *stopRule) passes(e *change.Event, currentAsOf time.Time) bool {
	switch {
	case s.passed:
		return false
	case s.stop.Mode == job.StopSpecific:
		s.passed = s.stream.Reached(s.at)
	case s.stop.Mode == job.StopTimestamp:
		s.passed = e.Overdue || e.Idle && currentAsOf.After(s.stop.Time) && s.reachedGoal()
	}
	return s.passed
}

func (s *stopRule) hasPassed() bool   { return s.passed }
func (s *stopRule) reachedGoal() bool { return s.stream.Reached(s.goal) }

// reached reports whether the stream has got as far as stop.mode asks.
func (s *stopRule) reached() bool {
	return s.passed || s.stop.Mode == job.StopLatest && s.reachedGoal()
}
