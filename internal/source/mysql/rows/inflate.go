package rows

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/flate"
)

// An Inflater reads what MariaDB has compressed, in a column or in an event. The zero Inflater is ready.
type Inflater struct {
	input  bytes.Reader
	stream io.ReadCloser
}

// maxInflated is the server's highest max_allowed_packet, and a header's worth more.
const maxInflated = 1<<30 + 1<<20

var errNotCompressed = errors.New("compressed data has a header that is not known")

// Append appends the original. The first byte says how long its length is, and whether zlib's own header is left out.
func (z *Inflater) Append(dst, packed []byte) ([]byte, error) {
	const method, zlib, bare, lengthBits, zlibHeader = 0xf0, 0x80, 0x08, 0x07, 2
	if len(packed) == 0 || packed[0]&method != zlib {
		return dst, errNotCompressed
	}
	end := 1 + int(packed[0]&lengthBits)
	start := end
	if packed[0]&bare == 0 {
		start += zlibHeader
	}
	if start > len(packed) || bigEndian(packed[1:end]) > maxInflated {
		return dst, errNotCompressed
	}
	if z.input.Reset(packed[start:]); z.stream == nil {
		z.stream = flate.NewReader(&z.input)
	} else if err := z.stream.(flate.Resetter).Reset(&z.input, nil); err != nil {
		return dst, err
	}
	defer z.input.Reset(nil)
	size, out := int64(bigEndian(packed[1:end])), bytes.NewBuffer(dst)
	if read, err := out.ReadFrom(io.LimitReader(z.stream, size+1)); err != nil || read != size {
		// The cause is not wrapped, as data that ends early must not pass for a cut connection.
		return dst, fmt.Errorf("compressed data is damaged: it gives %d of its %d bytes", read, size)
	}
	return out.Bytes(), nil
}
