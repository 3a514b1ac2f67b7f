package engine

import (
	"context"
	"errors"

	"github.com/tailrace-cdc/tailrace/internal/backfill"
	"github.com/tailrace-cdc/tailrace/internal/change"
)

// descriptions is the backfill.Task that reads the definitions of pending tables.
type descriptions struct {
	source change.SourceTables
	tables []*description
	// survey reads their foreign keys.
	survey *survey
}

type description struct {
	feed *backfill.Feed
	// name is the table's when the task began.
	name     change.TableName
	schema   *change.Schema
	estimate int64
	err      error
}

func (ds *descriptions) add(f *backfill.Feed) {
	ds.tables = append(ds.tables, &description{feed: f, name: f.Table.Name})
}

func (ds *descriptions) Fetch(ctx context.Context) (waits bool, _ error) {
	for i, d := range ds.tables {
		if d.schema, d.err = ds.source.Describe(ctx, d.name); d.err == nil {
			d.estimate, d.err = ds.source.Estimate(ctx, d.name)
		}
		if errors.Is(d.err, change.ErrLocked) {
			ds.tables, ds.survey.tables = ds.tables[:i+1], ds.survey.tables[:min(i, len(ds.survey.tables))]
			break
		} else if change.IsTransient(d.err) {
			return true, d.err
		}
	}
	return ds.survey.Fetch(ctx)
}

func (ds *descriptions) Fetched()   {}
func (ds *descriptions) Void() bool { return false }
