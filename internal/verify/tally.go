package verify

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"sync"

	"github.com/tailrace-cdc/tailrace/internal/spill"
)

const (
	tallyBytes = 32 << 20
	// entryBytes is what an entry takes beside its identity.
	entryBytes = 64
	buckets    = 64
)

// A tally adds the source's rows and subtracts the copy's, so that equal ones
// cancel in whatever order they come. What doesn't fit in memory is divided
// among files by its identity, and each of those is then tallied by itself.
type tally struct {
	dir   string
	limit int

	mu      sync.Mutex
	entries map[string]balance
	bytes   int
	seed    maphash.Seed
	files   []*spill.File
	writers []*bufio.Writer
}

type balance struct {
	rows    int64
	digests uint64
}

func newTally(dir string) *tally {
	return &tally{dir: dir, limit: tallyBytes, entries: map[string]balance{}, seed: maphash.MakeSeed()}
}

// add counts a row with the sign +1 or -1. Any goroutine may call it.
func (t *tally) add(identity []byte, digest uint64, sign int64) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.merge(identity, balance{sign, digest * uint64(sign)})
}

func (t *tally) merge(identity []byte, b balance) error {
	old, known := t.entries[string(identity)]
	if b = (balance{old.rows + b.rows, old.digests + b.digests}); b == (balance{}) {
		delete(t.entries, string(identity))
		t.bytes -= len(identity) + entryBytes
		return nil
	}
	if t.entries[string(identity)] = b; !known {
		t.bytes += len(identity) + entryBytes
	}
	if t.bytes <= t.limit || len(t.entries) == 1 {
		return nil
	}
	return t.spill()
}

func (t *tally) spill() (err error) {
	for len(t.files) < buckets && err == nil {
		var file *spill.File
		if file, err = spill.Create(t.dir); err == nil {
			t.files, t.writers = append(t.files, file), append(t.writers, bufio.NewWriter(io.NewOffsetWriter(file, 0)))
		}
	}
	var record []byte
	for identity, b := range t.entries {
		if err != nil {
			break
		}
		le := binary.LittleEndian
		record = le.AppendUint64(le.AppendUint64(le.AppendUint32(record[:0], uint32(len(identity))), uint64(b.rows)), b.digests)
		_, err = t.writers[maphash.String(t.seed, identity)%buckets].Write(append(record, identity...))
	}
	clear(t.entries)
	t.bytes = 0
	return diskError(err)
}

func diskError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("keep hashes on disk: %w; make room, or set source.spill.dir to a writable directory", err)
}

// each passes every identity that didn't cancel out, with how many more rows the source has of it.
func (t *tally) each(use func(identity string, surplus int64) error) error {
	if t.files == nil {
		for identity, b := range t.entries {
			if err := use(identity, b.rows); err != nil {
				return err
			}
		}
		return nil
	}
	err := t.spill()
	t.entries = nil
	for i := 0; i < len(t.files) && err == nil; i++ {
		part := newTally(t.dir)
		part.limit = t.limit
		if err = diskError(t.writers[i].Flush()); err == nil {
			err = part.load(t.files[i])
		}
		if err == nil {
			err = part.each(use)
		}
		part.close()
	}
	return err
}

func (t *tally) load(file *spill.File) error {
	in := bufio.NewReader(io.NewSectionReader(file, 0, 1<<62))
	var head [4 + 8 + 8]byte
	for {
		if _, err := io.ReadFull(in, head[:]); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return diskError(err)
		}
		le := binary.LittleEndian
		identity := make([]byte, le.Uint32(head[:]))
		if _, err := io.ReadFull(in, identity); err != nil {
			return diskError(err)
		}
		if err := t.merge(identity, balance{int64(le.Uint64(head[4:])), le.Uint64(head[12:])}); err != nil {
			return err
		}
	}
}

func (t *tally) close() {
	for _, file := range t.files {
		file.Close()
	}
}
