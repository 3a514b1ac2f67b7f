package clickhouse

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
	"github.com/tailrace-cdc/tailrace/internal/spill"
)

const (
	// A stash is written out before its Commit once it takes maxStashBytes of disk.
	maxStashBytes = 1 << 30
	// stashBlockBytes is about the most of a table's rows that is read back for one insert.
	stashBlockBytes = 4 << 20
)

// A stash gathers rows by table, on disk, until their Commit. A job that is behind sends full batches, and
// if those are spread over many tables, each would make a small part in every one.
type stash struct {
	// reading is held while the file is read.
	reading sync.Mutex
	file    *spill.File
	size    int64
	tables  map[change.CopyID]*stashed
	packed  []byte
	// unusable means that the disk has refused, so that rows go straight to the server.
	unusable bool
}

type stashed struct {
	copy   *change.Copy
	pieces []extent
}

type extent struct {
	offset int64
	size   int
}

// stashSmall takes the small writes of a large batch, and returns the others. A table's later writes follow its first, to keep their order.
func (s *Sink) stashSmall(ctx context.Context, writes []change.Write) (rest []change.Write, _ error) {
	st, total := &s.stash, 0
	for _, w := range writes {
		total += w.Batch.Bytes()
	}
	isSpread, direct := total >= bulkBytes && len(writes) > maxBulks, map[change.CopyID]bool{}
	for _, w := range writes {
		id, layout := w.Copy.ID, w.Copy.Layout
		// The other kinds of table are read as they are written.
		isWanted := isSpread && w.Batch.Bytes() < bulkBytes && s.bulks[id] == nil && !direct[id] && !layout.Keyless() && shapeOf(layout).engine == replacing
		if held := st.tables[id]; held != nil && (held.copy.Layout != layout || w.Batch.Bytes() >= bulkBytes) {
			if err := s.writeStashed(ctx, held); err != nil {
				return nil, err
			}
			delete(st.tables, id)
		}
		if st.unusable || !isWanted && st.tables[id] == nil {
			rest, direct[id] = append(rest, w), true
		} else if err := st.add(w, s.config.SpillDir); err != nil {
			if st.unusable, rest = true, append(rest, w); s.config.Log != nil {
				s.config.Log.Warn("rows can't be gathered on disk, so ClickHouse gets smaller parts", "error", err, "cure", "make room, or set source.spill.dir to a writable directory")
			}
		}
	}
	if st.unusable || st.size >= maxStashBytes {
		return rest, s.writeStash(ctx)
	}
	return rest, nil
}

func (st *stash) add(w change.Write, dir string) (err error) {
	if st.file == nil {
		if st.file, err = spill.Create(dir); err != nil {
			return err
		}
		st.tables = map[change.CopyID]*stashed{}
	}
	st.packed = w.Batch.AppendPacked(st.packed[:0])
	if _, err := st.file.WriteAt(st.packed, st.size); err != nil {
		return err
	}
	if st.tables[w.Copy.ID] == nil {
		st.tables[w.Copy.ID] = &stashed{copy: w.Copy}
	}
	held := st.tables[w.Copy.ID]
	held.pieces, st.size = append(held.pieces, extent{st.size, len(st.packed)}), st.size+int64(len(st.packed))
	return nil
}

func (st *stash) clear() {
	if st.file != nil {
		st.file.Close()
	}
	st.file, st.size, st.tables = nil, 0, nil
}

func (s *Sink) writeStash(ctx context.Context) error {
	defer s.stash.clear()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxConnections)
	for _, held := range s.stash.tables {
		group.Go(func() error { return s.writeStashed(ctx, held) })
	}
	return group.Wait()
}

func (s *Sink) writeStashed(ctx context.Context, held *stashed) error {
	w := change.Write{Copy: held.copy, Batch: held.copy.Layout.NewBatch()}
	var packed []byte
	for i, piece := range held.pieces {
		packed = slices.Grow(packed[:0], piece.size)[:piece.size]
		s.stash.reading.Lock()
		_, err := s.stash.file.ReadAt(packed, piece.offset)
		s.stash.reading.Unlock()
		if err != nil {
			return change.Transient(fmt.Errorf("read rows back from the disk: %w", err))
		}
		if w.Batch.Unpack(packed, min(len(held.pieces), stashBlockBytes/piece.size+1)); i+1 < len(held.pieces) && w.Batch.Bytes() < stashBlockBytes {
			continue
		}
		if err := s.insertBlock(ctx, w, true); err != nil {
			return sink.CopyError(w.Copy, err)
		}
		w.Batch.Truncate(0)
	}
	return nil
}
