package engine

import (
	"context"
	"maps"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/backfill"
	"github.com/tailrace-cdc/tailrace/internal/catalog"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/pipeline"
)

// A reporter tells people how the backfills get on: how fast each goes, and what it waits for.
type reporter struct {
	pipeline *pipeline.Pipeline
	tables   *catalog.Tables
	feeds    *backfill.Feeds
	readers  *backfill.Readers

	lookedAt time.Time
	// ends holds the waits that the monitor has been told of.
	ends map[change.Wait]func()
	// samples holds two earlier counts of each backfill's rows, by its table's ID. A rate is since the first.
	samples map[uint64][2]sample
}

type sample struct {
	rows int64
	at   time.Time
}

// look brings the waits up to date, about once a second.
func (r *reporter) look() {
	now := r.pipeline.Runtime.Now()
	if now.Sub(r.lookedAt) < time.Second {
		return
	}
	earlier := r.ends
	r.lookedAt, r.ends = now, map[change.Wait]func(){}
	await := func(w change.Wait, inquire func(context.Context, *change.Wait)) {
		if r.ends[w] = earlier[w]; r.ends[w] == nil {
			r.ends[w] = r.pipeline.Monitor.Await(w, inquire)
		}
		delete(earlier, w)
	}
	for _, w := range r.feeds.Waits() {
		var inquire func(context.Context, *change.Wait)
		if holder, name := r.pipeline.Source.Holder, w.Table.Name; w.IsLock && holder != nil {
			inquire = func(ctx context.Context, w *change.Wait) { w.Holder = holder(ctx, name) }
		}
		await(change.Wait{For: w.For, Table: w.Table.Name.String(), Since: w.Since}, inquire)
	}
	if len(r.tables.Unsettled()) > 0 && !r.readers.StreamIsNear() {
		await(change.Wait{For: "the stream to catch up with the " + r.pipeline.Source.LogName + ", before tables are read"}, nil)
	}
	for _, end := range earlier {
		end()
	}
}

func (r *reporter) close() {
	for _, end := range r.ends {
		end()
	}
}

// waits says, by a table's ID, what holds its backfill up.
func (r *reporter) waits() map[uint64]string {
	texts := map[uint64]string{}
	for _, w := range r.feeds.Waits() {
		texts[w.Table.ID] = "it waits for " + w.For + ", since " + w.Since.UTC().Format(time.RFC3339)
	}
	return texts
}

// rates gives the rows a second of each backfill that has got further, over the last minute or two.
func (r *reporter) rates() map[uint64]int64 {
	now, rates := r.pipeline.Runtime.Now(), map[uint64]int64{}
	earlier := maps.Clone(r.samples)
	clear(r.samples)
	for _, t := range r.tables.Unsettled() {
		if t.State != catalog.Backfilling || t.Progress.Rows == 0 {
			continue
		}
		latest := sample{t.Progress.Rows, now}
		pair, known := earlier[t.ID]
		if !known || pair[1].rows > latest.rows {
			pair = [2]sample{latest, latest}
		} else if now.Sub(pair[1].at) >= time.Minute {
			pair = [2]sample{pair[1], latest}
		}
		if r.samples[t.ID] = pair; latest.rows > pair[0].rows && now.After(pair[0].at) {
			rates[t.ID] = max(1, int64(float64(latest.rows-pair[0].rows)/now.Sub(pair[0].at).Seconds()))
		}
	}
	return rates
}
