package clickhouse

import (
	"context"
	"slices"

	"github.com/ClickHouse/ch-go"
	"github.com/ClickHouse/ch-go/proto"
	"golang.org/x/sync/errgroup"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// Write implements change.RowWriter. Each batch becomes one block, and different copies are written side by side.
func (s *Sink) Write(ctx context.Context, writes []change.Write) error {
	writes, err := s.stashSmall(ctx, writes)
	if err != nil {
		return err
	}
	byCopy := map[change.CopyID][]change.Write{}
	for _, w := range writes {
		byCopy[w.Copy.ID] = append(byCopy[w.Copy.ID], w)
	}
	group, writing := errgroup.WithContext(ctx)
	group.SetLimit(maxConnections)
	for _, ordered := range byCopy {
		write := s.write
		if b := s.bulkFor(ordered[0]); b != nil {
			write = b.write
		}
		group.Go(func() error {
			for _, w := range ordered {
				if err := write(writing, w); err != nil {
					return sink.CopyError(w.Copy, err)
				}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return s.endBulks(ctx, (*bulk).isDue)
}

func (s *Sink) write(ctx context.Context, w change.Write) error {
	return s.insertBlock(ctx, w, w.Batch.Bytes() >= bulkBytes)
}

func (s *Sink) insertBlock(ctx context.Context, w change.Write, isBulk bool) error {
	return s.pool.with(ctx, func(c *connection) error {
		input, err := s.encode(ctx, c, w)
		if input == nil {
			return err
		}
		query := insertQuery(quoteTable(w.Copy.Name), input)
		if isBulk && shapeOf(w.Copy.Layout).engine == replacing {
			query.Settings = unmerged
		}
		if s.hasQueryIDs() { // like a bulk, it must not outlast the next writer's first step
			number := <-s.freeIDs
			defer func() { s.freeIDs <- number }()
			query.QueryID, query.Settings = s.queryID(number), slices.Concat(query.Settings, impatient)
		}
		return c.do(ctx, query)
	})
}

// encode returns a write's block, which is good until the connection's next. It is nil if there is nothing to insert.
func (s *Sink) encode(ctx context.Context, c *connection, w change.Write) (proto.Input, error) {
	shape := shapeOf(w.Copy.Layout)
	if shape.engine == collapsing || shape.engine == versioned {
		var err error
		if w.Batch, err = cancelRows(ctx, c, shape, w); err != nil || w.Batch.Len() == 0 {
			return nil, err
		}
	}
	c.encoder.reset(w.Batch)
	input := make(proto.Input, 0, len(shape.Fields)+4)
	for _, i := range sink.Written(shape.Layout) {
		data, adjusted, err := c.encoder.column(shape, &shape.Fields[i], &w.Batch.Columns[i], w.Batch.Len())
		if err != nil {
			return nil, err
		}
		if input = append(input, proto.InputColumn{Name: shape.Fields[i].Name, Data: data}); adjusted > 0 {
			s.config.Adjust(w.Copy.Name, shape.Fields[i].Name, dateRule, adjusted)
		}
	}
	mark := func(name, kind string, present, gone byte) {
		marks := c.encoder.put(func(dst []byte) []byte {
			for _, op := range w.Batch.Ops {
				if dst = append(dst, present); op == change.Delete {
					dst[len(dst)-1] = gone
				}
			}
			return dst
		})
		input = append(input, proto.InputColumn{Name: name, Data: &encoded{kind: kind, rows: len(marks), parts: [][]byte{marks}}})
	}
	if shape.version != "" {
		input = append(input, proto.InputColumn{Name: shape.version, Data: proto.ColUInt64(w.Batch.Versions)})
	}
	if shape.deleted != "" {
		mark(shape.deleted, "UInt8", 0, 1)
	} else if shape.sign != "" {
		mark(shape.sign, "Int8", 1, 0xff)
	}
	if shape.Keyless() && shape.engine == replacing {
		hashes := hashRows(shape.Layout, w.Batch)
		ids, err := s.identifyRows(ctx, c, w, hashes)
		if err != nil {
			return nil, err
		}
		input = append(input, proto.InputColumn{Name: shape.rowHash, Data: hashes}, proto.InputColumn{Name: shape.rowID, Data: ids})
	}
	return input, nil
}

func (c *connection) insert(ctx context.Context, table string, input proto.Input) error {
	return c.do(ctx, insertQuery(table, input))
}

func insertQuery(table string, input proto.Input) ch.Query {
	names := make([]string, len(input))
	for i, column := range input {
		names[i] = column.Name
	}
	return ch.Query{Body: "INSERT INTO " + table + " (" + quoteNames(names) + ") VALUES", Input: input}
}
