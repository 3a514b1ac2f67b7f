package change

import (
	"encoding/binary"
	"slices"
	"unsafe"
)

// AppendPacked appends the batch's memory as it is, for this process alone to read back with Unpack.
func (b *Batch) AppendPacked(dst []byte) []byte {
	dst = appendRun(appendRun(dst, b.Ops), b.Versions)
	for i := range b.Columns {
		v := &b.Columns[i]
		dst = appendRun(appendRun(appendRun(dst, v.Data), v.Ends), v.Nulls)
	}
	return dst
}

// Unpack adds the rows of a batch of the same table. If it must grow, it makes room for so many times as much.
func (b *Batch) Unpack(packed []byte, times int) {
	packed = takeRun(takeRun(packed, &b.Ops, times), &b.Versions, times)
	for i := range b.Columns {
		v := &b.Columns[i]
		shift, first := len(v.Data), len(v.Ends)
		packed = takeRun(takeRun(takeRun(packed, &v.Data, times), &v.Ends, times), &v.Nulls, times)
		for row := first; row < len(v.Ends); row++ {
			v.Ends[row] += shift
		}
	}
}

type plain interface{ ~uint8 | ~uint64 | ~int }

func bytesOf[T plain](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(T(0))))
}

func appendRun[T plain](dst []byte, values []T) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(values))), bytesOf(values)...)
}

func takeRun[T plain](packed []byte, into *[]T, times int) (rest []byte) {
	length, size := binary.Uvarint(packed)
	start, count := len(*into), int(length)
	if start+count > cap(*into) {
		*into = slices.Grow(*into, max(count, count*times-start))
	}
	*into = (*into)[:start+count]
	return packed[size+copy(bytesOf((*into)[start:]), packed[size:]):]
}
