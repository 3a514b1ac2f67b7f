package change

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
)

// NewBatch returns an empty batch of a copy's rows.
func (l *Layout) NewBatch() *Batch {
	b := &Batch{Columns: make([]Vector, len(l.Fields))}
	for i := range b.Columns {
		b.Columns[i] = NewVector(&l.Fields[i].Type, l.Fields[i].Nullable)
	}
	return b
}

// Texts returns a row's values in some of the layout's fields.
func (l *Layout) Texts(b *Batch, row int, positions []int) RowKey {
	texts := make(RowKey, len(positions))
	for i, at := range positions {
		texts[i] = b.Columns[at].Text(&l.Fields[at].Type, row)
	}
	return texts
}

// ScanBatches passes the whole rows that a lookup finds, as a snapshot's of one version. A batch is good only during the call.
func ScanBatches(ctx context.Context, reader CopyReader, c *Copy, l Lookup, version uint64, each func(*Batch) error) error {
	const batchBytes = 4 << 20
	b := c.Layout.NewBatch()
	err := reader.Scan(ctx, c, l, func(row [][]byte) (err error) {
		for at, text := range row {
			if f := &c.Layout.Fields[at]; !b.Columns[at].AppendParsed(&f.Type, text) {
				return fmt.Errorf("its column %s holds a value that the job didn't write; correct or delete that row", f.Name)
			}
		}
		if b.EndRow(Read, version); b.Bytes() >= batchBytes {
			err = each(b)
			b.Truncate(0)
		}
		return err
	})
	if err != nil || b.Len() == 0 {
		return err
	}
	return each(b)
}

// Widened returns a batch of one layout as a batch of another, with which it may share memory. origin tells
// where a field's values stand, in a type that widens to the field's, or gives -1 for its Initial, or else NULL.
func (b *Batch) Widened(from, to *Layout, origin func(*Field) int) *Batch {
	out := &Batch{Ops: b.Ops, Versions: b.Versions, Columns: make([]Vector, len(to.Fields))}
	for i := range to.Fields {
		f := &to.Fields[i]
		if at := origin(f); at >= 0 {
			out.Columns[i] = b.Columns[at].widened(&from.Fields[at].Type, f, b.Len())
		} else {
			out.Columns[i] = f.Constant(f.Initial, b.Len())
		}
	}
	return out
}

// Constant returns so many rows of one value that the field can hold. nil is NULL.
func (f *Field) Constant(l *Literal, rows int) Vector {
	v := NewVector(&f.Type, f.Nullable)
	if l == nil || l.Null {
		for range rows {
			v.AppendNull()
		}
		return v
	}
	value, _ := f.Type.Parse(nil, l.Text)
	v.Data = make([]byte, 0, rows*len(value))
	for range rows {
		v.Append(value)
	}
	return v
}

func (v Vector) widened(from *Type, to *Field, rows int) Vector {
	if to.Nullable && !v.Nullable {
		v.Nullable, v.Nulls = true, make([]byte, rows)
	}
	if v.Width == to.Type.Width() && (v.Width == 0 || from.Kind == to.Type.Kind && (from.Kind != Decimal || from.Scale == to.Type.Scale)) {
		return v
	}
	out, text := NewVector(&to.Type, v.Nullable), []byte{}
	for row := range rows {
		switch {
		case v.IsNull(row):
			out.AppendNull()
		case from.Kind == Float:
			out.Append(binary.LittleEndian.AppendUint64(text[:0], math.Float64bits(from.Float(v.Value(row)))))
		default:
			text = from.AppendText(text[:0], v.Value(row))
			out.AppendParsed(&to.Type, text)
		}
	}
	return out
}
