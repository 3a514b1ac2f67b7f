package verify

import (
	"context"
	"sync/atomic"

	"github.com/tailrace-cdc/tailrace/internal/backfill"
	"github.com/tailrace-cdc/tailrace/internal/change"
)

const chunkBytes = 4 << 20

// sourceRows passes a batch's rows as the job would have stored them.
func (c *comparison) sourceRows(b *change.Batch, each func(*row) error) error {
	c.plan.StampSnapshot(b, &change.Origin{})
	projected, err := c.plan.Apply(c.table.Layout, b)
	if err != nil {
		return err
	}
	r := c.form.newRow()
	for i := range projected.Len() {
		r.setFromSource(projected, i)
		if err := each(r); err != nil {
			return err
		}
	}
	return nil
}

// scanSource reads the whole table and counts its rows. It may call use from several goroutines.
func (c *comparison) scanSource(ctx context.Context, use func(*change.Batch) error) (int64, error) {
	var rows atomic.Int64
	counted := func(b *change.Batch) error {
		rows.Add(int64(b.Len()))
		return use(b)
	}
	var err error
	if c.table.Layout.Keyless() || !c.read.SortsByIndex() {
		err = c.scanWhole(ctx, counted)
	} else {
		limit := change.ChunkLimit{Rows: c.Job.Source.ChunkRows, Bytes: chunkBytes}
		err = backfill.Scan(ctx, c.Source.Reader, c.read, limit, c.Job.Source.Parallelism, c.plan.NewBatch, counted)
	}
	return rows.Load(), err
}

func (c *comparison) scanWhole(ctx context.Context, use func(*change.Batch) error) error {
	snapshot, err := c.Source.Reader.OpenSnapshot(ctx, c.read, false)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	b := c.plan.NewBatch()
	for more := true; more && err == nil; {
		b.Truncate(0)
		if more, err = snapshot.Read(b, chunkBytes); err == nil {
			err = use(b)
		}
	}
	return err
}
