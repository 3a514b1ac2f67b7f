package backfill

import (
	"context"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sched"
)

// A Rate is the job's read_limit for each reader, per second. 0 is no limit.
type Rate struct{ Rows, Bytes int }

// A Pacer holds one reader to a rate.
type Pacer struct {
	Rate    Rate
	Runtime sched.Runtime
	due     time.Time
}

// slack is how far a reader may be ahead or behind before that counts.
const slack = 10 * time.Millisecond

// Take waits until the reader has earned what it has read, or ctx ends.
func (p *Pacer) Take(ctx context.Context, rows, bytes int) {
	cost := func(amount, perSecond int) time.Duration {
		if perSecond == 0 {
			return 0
		}
		return time.Duration(float64(amount) / float64(perSecond) * float64(time.Second))
	}
	price := max(cost(rows, p.Rate.Rows), cost(bytes, p.Rate.Bytes))
	if price == 0 {
		return
	}
	now := p.Runtime.Now()
	if earliest := now.Add(-slack); p.due.Before(earliest) { // idleness earns nothing
		p.due = earliest
	}
	p.due = p.due.Add(price)
	if wait := p.due.Sub(now); wait > slack {
		p.Runtime.Wait(ctx, wait)
	}
}

// pace takes as long as read_limit asks for rows that were just read.
func (c *Config) pace(ctx context.Context, rows *change.Batch) {
	(&Pacer{Rate: c.Rate, Runtime: c.Runtime}).Take(ctx, rows.Len(), rows.Bytes())
}
