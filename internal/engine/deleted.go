package engine

import (
	"context"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/pipeline"
)

// keepDeleted carries out a KeepDeleted step. It adds only rows whose keys the new copy lacks, so repeating it does no harm.
// A row that the old copy still has as live was deleted unseen, and gets the present time.
func keepDeleted(ctx context.Context, p *pipeline.Pipeline, step *change.Step) error {
	second, err := p.OpenSink(ctx)
	if err != nil {
		return err
	}
	defer second.Close()
	old, next := step.Other.Layout, step.Copy.Layout
	key, mark, now := next.KeyPositions(), next.Position(next.DeletedAt), p.Runtime.Now()
	return change.ScanBatches(ctx, second.Reader, step.Other, change.Lookup{WithDeleted: true}, step.Floor, func(b *change.Batch) error {
		b = b.Widened(old, next, func(f *change.Field) int {
			at, _ := next.Counterpart(f, old)
			return at
		})
		lookup, present := change.Lookup{Match: change.Match{Positions: key}, Fields: key, WithDeleted: true}, change.Match{Positions: key}
		for row := range b.Len() {
			lookup.Values = append(lookup.Values, next.Texts(b, row, key))
		}
		if err := p.Sink.Reader.Scan(ctx, &step.Copy, lookup, func(row [][]byte) error {
			found := make(change.RowKey, len(row))
			for i, text := range row {
				found[i] = append([]byte{}, text...)
			}
			present.Values = append(present.Values, found)
			return nil
		}); err != nil {
			return err
		}
		has, keys := map[string]bool{}, present.Rows(next)
		for row := range keys.Len() {
			has[string(keys.AppendKey(nil, row, key))] = true
		}
		gone := next.NewBatch()
		gone.AppendKept(b, func(row int) bool { return !has[string(b.AppendKey(nil, row, key))] })
		if next.MarkDeleted(gone, now, gone.Columns[mark].IsNull); gone.Len() == 0 {
			return nil
		}
		return p.Sink.Write(ctx, []change.Write{{Copy: &step.Copy, Batch: gone}})
	})
}
