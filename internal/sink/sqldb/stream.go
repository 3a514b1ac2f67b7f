package sqldb

import (
	"io"
	"sync"
)

// A rowStream spells rows as a driver reads them, for COPY and LOAD DATA.
type rowStream struct {
	rows  []int
	spell func(dst []byte, row int) ([]byte, error)
	// rest is what has been spelt and not yet read, and trailer follows the last row.
	rest, line []byte
	trailer    string
	// refusal is the value that ended the stream early, if any.
	refusal error
	// reading is held by Read, which a driver may call from a goroutine that outlasts a broken connection.
	reading sync.Mutex
}

// end makes sure that the batch is read no more.
func (s *rowStream) end() {
	s.reading.Lock()
	defer s.reading.Unlock()
	s.rows, s.rest, s.trailer = nil, nil, ""
}

func (s *rowStream) Read(p []byte) (n int, err error) {
	s.reading.Lock()
	defer s.reading.Unlock()
	for n < len(p) {
		switch {
		case len(s.rest) > 0:
		case len(s.rows) > 0:
			if s.line, s.refusal = s.spell(s.line[:0], s.rows[0]); s.refusal != nil {
				return n, io.ErrUnexpectedEOF
			}
			s.rest, s.rows = s.line, s.rows[1:]
		case s.trailer != "":
			s.rest, s.trailer = []byte(s.trailer), ""
		default:
			return n, io.EOF
		}
		copied := copy(p[n:], s.rest)
		n, s.rest = n+copied, s.rest[copied:]
	}
	return n, nil
}
