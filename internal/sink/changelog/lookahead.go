package changelog

import (
	"runtime"
	"slices"
	"sync"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink/events"
)

const (
	// pieceBytes is about how much of a batch a goroutine encodes at a time.
	pieceBytes = 128 << 10
	maxPieces  = 4
)

// A lookahead is an Encoder that encodes the next pieces of one batch on other goroutines. It must be asked for rows in their order.
type lookahead struct {
	events.Encoder
	// pieces take turns, and each has so many rows.
	pieces []*piece
	rows   int
	// current is the number of the piece that is being read.
	current int
}

// A piece holds the records of some rows, from an encoder of its own.
type piece struct {
	// encoder is a twin of the sink's own, which is of.
	encoder events.Encoder
	of      *encoder
	busy    sync.WaitGroup
	bytes   []byte
	records []events.Record
	// ends gives the number of records after each row. If it is short, err is that of the next row.
	ends []int
	err  error
}

// lookAhead has a cursor's rows encoded ahead, if they are many and no record depends on an earlier one or on a registry.
func (s *Sink) lookAhead(c *cursor) (err error) {
	_, schema := c.encoder.Schemas()
	count := min(runtime.GOMAXPROCS(0), maxPieces)
	if count < 2 || s.current != nil || schema != nil || c.Batch.Bytes() < 4*pieceBytes || c.Batch.Bytes()/c.Batch.Len() > pieceBytes {
		return nil
	}
	for len(s.pieces) < count {
		s.pieces = append(s.pieces, &piece{})
	}
	for _, p := range s.pieces {
		if p.of != c.encoder {
			if p.encoder, err = s.format.Table(c.Copy); err != nil {
				return err
			}
			p.of = c.encoder
		}
	}
	ahead := &lookahead{Encoder: c.encoder, pieces: s.pieces, rows: max(1, c.Batch.Len()*pieceBytes/c.Batch.Bytes())}
	for number := range ahead.pieces {
		ahead.start(c.Batch, number)
	}
	c.rows = ahead
	return nil
}

func (l *lookahead) start(b *change.Batch, number int) {
	p := l.pieces[number%len(l.pieces)]
	p.bytes, p.records, p.ends, p.err = p.bytes[:0], p.records[:0], p.ends[:0], nil
	p.busy.Go(func() {
		keep := p.keep
		for row := number * l.rows; row < min((number+1)*l.rows, b.Len()); row++ {
			if b.Ops[row] != change.Before {
				if p.err = p.encoder.Encode(b, row, keep); p.err != nil {
					return
				}
			}
			p.ends = append(p.ends, len(p.records))
		}
	})
}

// keep copies a record. When the bytes grow, earlier records keep their old array.
func (p *piece) keep(r *events.Record) error {
	clone := func(text []byte) []byte {
		if text == nil {
			return nil
		}
		p.bytes = append(slices.Grow(p.bytes, 1), text...) // so that an empty text is not nil
		return p.bytes[len(p.bytes)-len(text) : len(p.bytes) : len(p.bytes)]
	}
	kept := events.Record{Key: clone(r.Key), Value: clone(r.Value), Route: clone(r.Route), Headers: slices.Clone(r.Headers)}
	for i, header := range kept.Headers {
		kept.Headers[i].Value = clone(header.Value)
	}
	p.records = append(p.records, kept)
	return nil
}

// Encode implements events.Encoder.
func (l *lookahead) Encode(b *change.Batch, row int, emit func(*events.Record) error) error {
	for ; l.current < row/l.rows; l.current++ {
		l.pieces[l.current%len(l.pieces)].busy.Wait()
		l.start(b, l.current+len(l.pieces))
	}
	p, at, from := l.pieces[l.current%len(l.pieces)], row%l.rows, 0
	if p.busy.Wait(); at >= len(p.ends) {
		return p.err
	} else if at > 0 {
		from = p.ends[at-1]
	}
	for i := from; i < p.ends[at]; i++ {
		if err := emit(&p.records[i]); err != nil {
			return err
		}
	}
	return nil
}

// Report implements events.Encoder. Once it has returned, no goroutine reads the batch.
func (l *lookahead) Report(adjust change.AdjustFunc) {
	for _, p := range l.pieces {
		p.busy.Wait()
		p.encoder.Report(adjust)
	}
}
