package sqldb

import (
	"context"
	"errors"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// Fit implements change.Adopter.
func (s *Sink) Fit(ctx context.Context, name change.TableName, plain *change.Layout, options change.FitOptions) (fit change.FitResult, err error) {
	err = s.sparingTransaction(ctx, func() error {
		fit, err = s.fit(ctx, name, plain, options.Zone)
		return err
	})
	return fit, err
}

// CancelsRows implements change.Adopter.
func (s *Sink) CancelsRows(*change.Layout) bool { return false }

// DeleteStale implements sink.UserTables. Fit never allows that step.
func (s *Sink) DeleteStale(context.Context, *change.Step) error {
	return errors.New("a SQL table holds no versions by which its stale rows could be told; run tailrace resync for it")
}

// hasUniqueKey reports whether one of a table's unique indexes, given as rows of
// index and column, is made of nothing but columns of the key.
func hasUniqueKey(layout *change.Layout, parts [][]string) bool {
	return slices.ContainsFunc(parts, func(index []string) bool {
		return !slices.ContainsFunc(parts, func(part []string) bool {
			at := layout.Find(part[1])
			return part[0] == index[0] && (at < 0 || !layout.InKey(layout.Fields[at].ID))
		})
	})
}

// setAside takes quoted names, and what else the new table must have.
func (s *session) setAside(ctx context.Context, from, to, additions string) error {
	if err := s.exec(ctx, "DROP TABLE IF EXISTS "+to); err != nil {
		return err
	}
	return s.exec(ctx, "CREATE TABLE "+to+additions+" AS SELECT * FROM "+from)
}

// writtenNames lists the columns that an insert names.
func writtenNames(layout *change.Layout, quote func(string) string) string {
	return list(sink.Written(layout), ", ", func(at int) string { return quote(layout.Fields[at].Name) })
}
