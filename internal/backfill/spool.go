package backfill

import (
	"bufio"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sched"
	"github.com/tailrace-cdc/tailrace/internal/spill"
)

// A spool keeps batches in an unlinked file, which goes with the process.
type spool struct {
	runtime sched.Runtime
	dir     string
	file    spill.Storage
	encoder *gob.Encoder
}

// move stores a batch's rows and empties it.
func (s *spool) move(b *change.Batch) (err error) {
	if s.file == nil {
		if s.file, err = s.runtime.CreateSpill(s.dir); err == nil {
			s.encoder = gob.NewEncoder(io.NewOffsetWriter(s.file, 0))
		}
	}
	if err == nil {
		err = s.encoder.Encode(b)
	}
	if err != nil {
		return fmt.Errorf("keep a table's changes on disk while it is read: %w; make room, or set source.spill.dir to a writable directory", err)
	}
	b.Truncate(0)
	return nil
}

// each reads the batches back in order.
func (s *spool) each(use func(*change.Batch) error) error {
	for next := s.reader(); ; {
		b, err := next()
		if b == nil {
			return err
		}
		if err := use(b); err != nil {
			return err
		}
	}
}

// reader returns what gives the batches one by one, and then nil.
func (s *spool) reader() (next func() (*change.Batch, error)) {
	if s.file == nil {
		return func() (*change.Batch, error) { return nil, nil }
	}
	decoder := gob.NewDecoder(bufio.NewReader(io.NewSectionReader(s.file, 0, math.MaxInt64)))
	return func() (*change.Batch, error) {
		var b change.Batch
		if err := decoder.Decode(&b); errors.Is(err, io.EOF) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		return &b, nil
	}
}

func (s *spool) close() {
	if s.file != nil {
		s.file.Close()
	}
}
