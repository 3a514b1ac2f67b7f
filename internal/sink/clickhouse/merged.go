package clickhouse

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// DeleteMember implements change.Merger. Its tombstones have the version below, and so lose to every later row.
func (s *Sink) DeleteMember(ctx context.Context, c *change.Copy, member string, below uint64) error {
	if err := s.finishBulks(ctx); err != nil {
		return err
	}
	shape := shapeOf(c.Layout)
	names := shape.written()
	if shape.Keyless() {
		names = append(names, shape.rowHash, shape.rowID)
	}
	return s.exec(ctx, fmt.Sprintf("INSERT INTO %s (%s, %s) SELECT %[2]s, %[4]d, 1 FROM %[5]s AND %[6]s = %[7]s AND %[8]s < %[4]d",
		quoteTable(c.Name), quoteNames(names), quoteNames([]string{shape.version, shape.deleted}), below, shape.live(c.Name),
		quoteName(shape.Fields[0].Name), quoteText(member), quoteName(shape.version)))
}

// Discard implements change.Merger. What has landed stays, until a later try outranks it.
func (s *Sink) Discard(ctx context.Context) error {
	s.stash.clear()
	_ = s.finishBulks(ctx) // their errors are those of the rows that are given up
	return nil
}

const viewComment = "the tables that tailrace merges"

// show makes a Merge table, which unlike a view passes FINAL on to its parts.
func (s *Sink) show(ctx context.Context, v *change.View) error {
	found, err := s.query(ctx, 1, "SELECT comment FROM system.tables WHERE "+isTable("name", v.Name))
	switch {
	case err != nil:
		return err
	case len(found) > 0 && found[0][0] != viewComment:
		return sink.NotTheView(v.Name)
	case len(v.Parts) == 0:
		return s.exec(ctx, s.cluster.dropTable(v.Name))
	}
	var columns, names []string
	for _, c := range shapeOf(v.Layout).columns() {
		columns = append(columns, quoteName(c.name)+" "+c.kind)
	}
	for _, part := range v.Parts {
		names = append(names, regexp.QuoteMeta(part.Name.Table))
	}
	return s.exec(ctx, fmt.Sprintf("CREATE OR REPLACE TABLE %s%s (%s) ENGINE = Merge(%s, %s) COMMENT %s", quoteTable(v.Name), s.cluster.on(),
		strings.Join(columns, ", "), quoteText(v.Name.Database), quoteText("^("+strings.Join(names, "|")+")$"), quoteText(viewComment)))
}
