package change

import (
	"cmp"
	"encoding/binary"
)

// An Op says what happened to a row. An update that changes the key, and any
// update of a keyless table, is a Delete followed by an Insert.
type Op uint8

// The row operations. Every one carries a whole row.
const (
	Read   Op = iota // found by a snapshot
	Insert           // new at the source
	Update           // the row after a change that kept its key
	Delete           // the row as it was
	Before           // the row before the Update that follows, if Table.Befores asks for it; of the sinks only a changelog sees it
)

// A Batch holds changes to one table in source order, column by column.
type Batch struct {
	Ops []Op
	// Versions order the changes to a row; a replayed change keeps its version.
	Versions []uint64
	Columns  []Vector
}

// NewBatch returns an empty batch for the rows of a source table.
func NewBatch(schema *Schema) *Batch {
	b := &Batch{Columns: make([]Vector, len(schema.Columns))}
	for i := range schema.Columns {
		b.Columns[i] = NewVector(&schema.Columns[i].Type, schema.Columns[i].Nullable)
	}
	return b
}

// Len is the number of rows.
func (b *Batch) Len() int { return len(b.Ops) }

// EndRow closes the row whose values the caller has just appended.
func (b *Batch) EndRow(op Op, version uint64) {
	b.Ops = append(b.Ops, op)
	b.Versions = append(b.Versions, version)
}

// Bytes is the memory that the rows take.
func (b *Batch) Bytes() int {
	total := 9 * b.Len()
	for i := range b.Columns {
		v := &b.Columns[i]
		total += len(v.Data) + 8*len(v.Ends) + len(v.Nulls)
	}
	return total
}

// RowOverhead is the memory that a row takes even if all of its values are NULL or empty.
func (b *Batch) RowOverhead() int {
	total := 9
	for i := range b.Columns {
		total += cmp.Or(b.Columns[i].Width, 8) + 1
	}
	return total
}

// Truncate keeps the first rows rows, dropping a half-written one too.
func (b *Batch) Truncate(rows int) {
	b.Ops, b.Versions = b.Ops[:rows], b.Versions[:rows]
	for i := range b.Columns {
		b.Columns[i].Truncate(rows)
	}
}

// AppendRows adds rows from..to-1 of another batch of the same table.
func (b *Batch) AppendRows(other *Batch, from, to int) {
	b.Ops = append(b.Ops, other.Ops[from:to]...)
	b.Versions = append(b.Versions, other.Versions[from:to]...)
	for i := range b.Columns {
		b.Columns[i].AppendRows(&other.Columns[i], from, to)
	}
}

// AppendKept adds the rows of another batch for which keep is true.
func (b *Batch) AppendKept(other *Batch, keep func(row int) bool) {
	from := 0
	for row := range other.Len() {
		if !keep(row) {
			b.AppendRows(other, from, row)
			from = row + 1
		}
	}
	b.AppendRows(other, from, other.Len())
}

// SetVersions gives all rows one version.
func (b *Batch) SetVersions(version uint64) {
	for i := range b.Versions {
		b.Versions[i] = version
	}
}

// AppendKey appends bytes that are equal for two rows exactly when the given
// columns are.
func (b *Batch) AppendKey(dst []byte, row int, columns []int) []byte {
	for _, column := range columns {
		v := &b.Columns[column]
		if v.Nullable {
			dst = append(dst, v.Nulls[row])
		}
		value := v.Value(row)
		if v.Width == 0 {
			dst = binary.AppendUvarint(dst, uint64(len(value)))
		}
		dst = append(dst, value...)
	}
	return dst
}
