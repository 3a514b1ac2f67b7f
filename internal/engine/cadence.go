package engine

import (
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/job"
)

const (
	// leastGap lies between two batches that go early, so that a steady load doesn't keep the sink committing.
	leastGap = 10 * time.Millisecond
	// behindBy is the age of the stream's changes from which throughput matters more than lag.
	behindBy = 3 * time.Second
	// A sink may get the parts of budgetBurst at once. It then waits for them to be paid off, but at most for budgetPatience.
	budgetBurst, budgetPatience = 5 * time.Second, 20 * time.Second
)

// A cadence says when a batch that is not full may go to the sink.
type cadence struct {
	// early means that it goes as soon as the sink is free. A flush interval above the default asks for large batches instead.
	early bool
	// perPart is what each table of a batch takes of the budget. It is 0 for a sink that makes no parts.
	perPart time.Duration

	sentAt, paidOffAt time.Time
}

func newCadence(options *job.Sink, sink *change.Sink) cadence {
	c := cadence{early: options.FlushInterval <= job.DefaultFlushInterval}
	if sink.MakesParts {
		c.perPart = time.Second / time.Duration(options.PartsPerSecond)
	}
	return c
}

// affordableAt is when the budget allows the next batch.
func (c *cadence) affordableAt() time.Time { return c.paidOffAt.Add(-budgetBurst) }

// earliest is when the next may go early.
func (c *cadence) earliest() time.Time { return later(c.affordableAt(), c.sentAt.Add(leastGap)) }

// patience shortens a wait of the loop's to when the next may go early.
func (c *cadence) patience(now time.Time, most time.Duration) time.Duration {
	if left := c.earliest().Sub(now); left > -time.Millisecond {
		return min(most, max(left, time.Millisecond))
	}
	return most
}

func (c *cadence) spend(now time.Time, parts int) {
	owed := max(0, c.paidOffAt.Sub(now)) + time.Duration(parts)*c.perPart
	c.sentAt, c.paidOffAt = now, now.Add(min(owed, budgetBurst+budgetPatience))
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
