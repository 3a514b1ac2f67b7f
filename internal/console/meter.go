package console

import (
	"context"
	"log/slog"
	"math"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/catalog"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/status"
)

const (
	// rateWindow spans several commits, since counts move only with those.
	rateWindow = 10 * time.Second
	logEvery   = 10 * time.Second
)

// A speedometer gives the recent rate of a count.
type speedometer struct{ samples []sample }

type sample struct {
	at    time.Time
	count int64
}

func (s *speedometer) perSecond(now time.Time, count int64) float64 {
	if n := len(s.samples); n > 0 && count < s.samples[n-1].count { // a backfill began again
		s.samples = nil
	}
	s.samples = append(s.samples, sample{now, count})
	for len(s.samples) > 2 && now.Sub(s.samples[1].at) >= rateWindow {
		s.samples = s.samples[1:]
	}
	first := s.samples[0]
	if !now.After(first.at) {
		return 0
	}
	return float64(count-first.count) / now.Sub(first.at).Seconds()
}

// A progress is how far the backfill of one table, or of all, has come.
type progress struct {
	name         string
	copied, left int64 // left is an estimate, and 0 if that has been passed
	rate         float64
}

// timeLeft is unknown while nothing moves, and once the estimate has proved too low.
func (p progress) timeLeft() (left time.Duration, known bool) {
	if p.rate <= 0 || p.left == 0 {
		return 0, false
	}
	const longest = 1000 * time.Hour // well within a Duration
	return time.Duration(math.Ceil(min(float64(p.left)/p.rate, longest.Seconds()))) * time.Second, true
}

// fraction stays below 1, since only a live table is known to be whole.
func (p progress) fraction() float64 {
	return min(0.99, float64(p.copied)/float64(max(1, p.copied+p.left)))
}

// A reading is a status with rates.
type reading struct {
	status.Status
	// backfills holds the tables that are pending or backfilling, those under way first.
	backfills []progress
	total     progress
	live      int
	// changeRate is of the rows that come from the stream.
	changeRate float64
}

// A meter turns successive statuses into readings.
type meter struct {
	tables         map[string]*speedometer
	reads, changes speedometer
}

func (m *meter) read(now time.Time, status status.Status, counts status.Counts) reading {
	r, reads := reading{Status: status}, counts.AllRows[change.Read]
	r.total.rate = m.reads.perSecond(now, int64(reads))
	r.changeRate = m.changes.perSecond(now, int64(counts.TotalRows()-reads))

	var waiting []progress
	tables := map[string]*speedometer{}
	for _, t := range status.Tables {
		if t.State == catalog.Live {
			r.live++
		}
		if t.State != catalog.Pending && t.State != catalog.Backfilling {
			continue
		}
		t.Name = t.About(t.Name)
		p := progress{name: t.Name, copied: t.RowsCopied, left: max(0, t.RowsEstimated-t.RowsCopied)}
		r.total.copied += p.copied
		r.total.left += p.left
		if p.copied == 0 {
			waiting = append(waiting, p)
			continue
		}
		if tables[t.Name] = m.tables[t.Name]; tables[t.Name] == nil {
			tables[t.Name] = &speedometer{}
		}
		p.rate = tables[t.Name].perSecond(now, p.copied)
		r.backfills = append(r.backfills, p)
	}
	m.tables, r.backfills = tables, slices.Concat(r.backfills, waiting)
	return r
}

// watch calls use with a reading at each interval, until ctx ends.
func watch(ctx context.Context, gauge status.Gauge, interval time.Duration, use func(reading)) {
	var m meter
	read := func() reading {
		status, counts := gauge()
		return m.read(time.Now(), status, counts)
	}
	read() // a rate needs two
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			use(read())
		}
	}
}

// LogProgress logs a line now and then while a backfill runs, until ctx ends.
func LogProgress(ctx context.Context, gauge status.Gauge, log *slog.Logger) {
	watch(ctx, gauge, logEvery, func(r reading) {
		if len(r.backfills) == 0 {
			return
		}
		attributes := []any{"tables_live", r.live, "tables_left", len(r.backfills),
			"rows_copied", r.total.copied, "rows_left", r.total.left, "rows_per_second", int64(r.total.rate)}
		if left, known := r.total.timeLeft(); known {
			attributes = append(attributes, "time_left", left)
		}
		log.Info("backfill progress", attributes...)
	})
}
