package web

import (
	"context"
	"sync"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/status"
)

// Five minutes.
const (
	sampleEvery = 2 * time.Second
	maxPoints   = 151
)

// A history holds the points of the page's charts, so that they are full when it opens.
type history struct {
	mu     sync.Mutex
	points []point
}

type point struct {
	// Seconds counts from the start of the history, on a clock that never jumps.
	Seconds       float64  `json:"seconds"`
	LagSeconds    *float64 `json:"lag_seconds"`
	RowsPerSecond float64  `json:"rows_per_second"`
}

func (h *history) record(ctx context.Context, gauge status.Gauge) {
	start := time.Now()
	last, lastRows := start, uint64(0)
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(sampleEvery):
		}
		status, counts := gauge()
		now, rows := time.Now(), counts.TotalRows()
		h.add(point{now.Sub(start).Seconds(), status.LagSeconds, float64(rows-lastRows) / now.Sub(last).Seconds()})
		last, lastRows = now, rows
	}
}

func (h *history) add(p point) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.points = append(h.points[max(0, len(h.points)+1-maxPoints):], p)
}

func (h *history) all() []point {
	h.mu.Lock()
	defer h.mu.Unlock()
	return append([]point{}, h.points...)
}
