package change

import (
	"encoding/binary"
	"slices"
)

// A Vector holds one column's values end to end, as its Kind describes.
// A NULL takes its place as zero bytes, or as an empty value.
type Vector struct {
	// Width is the size of each value, or 0 where Ends says where each stops.
	Width int
	Data  []byte
	Ends  []int
	// Nulls has a byte per row, 1 for NULL. It stays empty unless Nullable.
	Nullable bool
	Nulls    []byte
}

// NewVector returns an empty vector for values of type t.
func NewVector(t *Type, nullable bool) Vector {
	return Vector{Width: t.Width(), Nullable: nullable}
}

// EndValue closes the value that the caller has just appended to Data.
func (v *Vector) EndValue() {
	if v.Width == 0 {
		v.Ends = append(v.Ends, len(v.Data))
	}
	if v.Nullable {
		v.Nulls = append(v.Nulls, 0)
	}
}

// Append adds a value that is already in the vector's representation.
func (v *Vector) Append(value []byte) {
	v.Data = append(v.Data, value...)
	v.EndValue()
}

// AppendUint adds the low Width bytes of n.
func (v *Vector) AppendUint(n uint64) {
	v.Data = binary.LittleEndian.AppendUint64(v.Data, n)[:len(v.Data)+v.Width]
	if v.Nullable {
		v.Nulls = append(v.Nulls, 0)
	}
}

// AppendNull adds a NULL. The vector must be Nullable.
func (v *Vector) AppendNull() {
	if v.Width == 0 {
		v.Ends = append(v.Ends, len(v.Data))
	} else {
		v.Data = append(v.Data, make([]byte, v.Width)...)
	}
	v.Nulls = append(v.Nulls, 1)
}

// AppendParsed adds the value of type t that a text spells, or NULL for nil. After a failure the vector must be truncated.
func (v *Vector) AppendParsed(t *Type, text []byte) (fits bool) {
	switch {
	case text == nil && v.Nullable:
		v.AppendNull()
		return true
	case text == nil:
		return false
	case v.Width == 0:
		v.Append(text)
		return true
	}
	v.Data, fits = t.Parse(v.Data, text)
	v.EndValue()
	return fits
}

// Text returns a row's value of type t as AppendText prints it, or nil for NULL.
func (v *Vector) Text(t *Type, row int) []byte {
	if v.IsNull(row) {
		return nil
	}
	return t.AppendText([]byte{}, v.Value(row))
}

// IsNull reports whether a row holds NULL.
func (v *Vector) IsNull(row int) bool { return v.Nullable && v.Nulls[row] != 0 }

// Value returns a row's bytes, which stay the vector's.
func (v *Vector) Value(row int) []byte { return v.Data[v.start(row):v.start(row+1)] }

func (v *Vector) start(row int) int {
	switch {
	case v.Width > 0:
		return row * v.Width
	case row == 0:
		return 0
	default:
		return v.Ends[row-1]
	}
}

// AppendRows adds rows from..to-1 of another vector of the same type.
func (v *Vector) AppendRows(other *Vector, from, to int) {
	start := other.start(from)
	if v.Width == 0 {
		shift := len(v.Data) - start
		v.Ends = slices.Grow(v.Ends, to-from)
		for _, end := range other.Ends[from:to] {
			v.Ends = append(v.Ends, end+shift)
		}
	}
	v.Data = append(v.Data, other.Data[start:other.start(to)]...)
	if v.Nullable {
		v.Nulls = append(v.Nulls, other.Nulls[from:to]...)
	}
}

// Truncate keeps the first rows values, dropping a half-written one too.
func (v *Vector) Truncate(rows int) {
	v.Data = v.Data[:v.start(rows)]
	if v.Width == 0 {
		v.Ends = v.Ends[:rows]
	}
	if v.Nullable {
		v.Nulls = v.Nulls[:rows]
	}
}

// Uint reads a fixed-width value of up to 8 bytes.
func Uint(value []byte) uint64 {
	switch len(value) {
	case 8:
		return binary.LittleEndian.Uint64(value)
	case 4:
		return uint64(binary.LittleEndian.Uint32(value))
	}
	var n uint64
	for i, b := range value {
		n |= uint64(b) << (8 * i)
	}
	return n
}

// Signed reads a two's complement value of up to 8 bytes.
func Signed(value []byte) int64 {
	unused := 64 - 8*len(value)
	return int64(Uint(value)) << unused >> unused
}
