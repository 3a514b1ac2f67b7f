package clickhouse

import (
	"context"
	"fmt"

	"github.com/ClickHouse/ch-go"
	"github.com/ClickHouse/ch-go/proto"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// cancelRows writes a row of sign -1 for each that a collapsing table holds under
// the batch's keys, and returns what is left to insert. The table's own rows are
// cancelled, and not the source's before images, because during a backfill the
// table may lack a row that the stream changes, and get one twice.
func cancelRows(ctx context.Context, c *connection, s shape, w change.Write) (*change.Batch, error) {
	keys, condition, err := c.encoder.values(s, w.Batch, s.KeyPositions())
	if err != nil {
		return nil, err
	}
	names := s.written()
	if s.version != "" {
		names = append(names, s.version)
	}
	if err := c.do(ctx, ch.Query{ExternalTable: valuesTable, ExternalData: keys, Body: fmt.Sprintf("INSERT INTO %s (%s, %s) SELECT %[2]s, -1 FROM %[4]s AND %[5]s",
		quoteTable(w.Copy.Name), quoteNames(names), quoteName(s.sign), s.live(w.Copy.Name), condition)}); err != nil {
		return nil, err
	}
	last, key := map[string]int{}, s.KeyPositions()
	for row := range w.Batch.Len() {
		last[string(w.Batch.AppendKey(nil, row, key))] = row
	}
	survivors := &change.Batch{}
	for _, v := range w.Batch.Columns {
		survivors.Columns = append(survivors.Columns, change.Vector{Width: v.Width, Nullable: v.Nullable})
	}
	survivors.AppendKept(w.Batch, func(row int) bool {
		return w.Batch.Ops[row] != change.Delete && last[string(w.Batch.AppendKey(nil, row, key))] == row
	})
	return survivors, nil
}

// valuesTable names a query's external data. A column of the same name would hide it.
const valuesTable = change.BookkeepingPrefix + "_values"

// values returns some fields of a batch as external data, and the condition that a row is among those.
func (e *encoder) values(s shape, b *change.Batch, positions []int) (data []proto.InputColumn, condition string, err error) {
	e.reset(b)
	var names []string
	for i, at := range positions {
		column, _, err := e.column(s, &s.Fields[at], &b.Columns[at], b.Len())
		if err != nil {
			return nil, "", err
		}
		data, names = append(data, proto.InputColumn{Name: fmt.Sprint("part", i), Data: column}), append(names, s.Fields[at].Name)
	}
	return data, "(" + quoteNames(names) + ") IN " + valuesTable, nil
}
