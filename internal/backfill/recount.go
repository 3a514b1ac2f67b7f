package backfill

import (
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/crash"
)

// A recount makes the snapshot of a busy table without a key exact as of its high watermark.
//
// A row's whole value, byte for byte, stands for its key, with a count. Only the values that change between
// the snapshot's watermarks are uncertain. Each is counted in a later snapshot between whose watermarks it
// doesn't change, and its changes since the first are taken off that count.
type recount struct {
	// columns lists all of the table's, and rows has one for each value.
	columns []int
	rows    *change.Batch
	// index gives each value's place in rows and values. It never changes once the first later snapshot is opened.
	index  map[string]int
	values []uncertainValue
	// left counts the values that have no count yet, and changes what is noted of them.
	left, changes int
	scratch       []byte
}

type uncertainValue struct {
	counted bool
	count   int64
	// changes holds those after the first snapshot's high watermark, until the value is counted.
	changes []countChange
}

type countChange struct {
	version uint64
	by      int64
}

// A versionRange holds the versions above after, up to and including through.
type versionRange struct{ after, through uint64 }

func (r versionRange) holds(version uint64) bool { return version > r.after && version <= r.through }

// maxCountChanges bounds the memory of a recount, beside Limits.WindowBytes for its values.
const maxCountChanges = 200_000

func newRecount(schema *change.Schema) *recount {
	r := &recount{rows: change.NewBatch(schema), index: map[string]int{}}
	for i := range schema.Columns {
		r.columns = append(r.columns, i)
	}
	return r
}

// add takes the values that a batch changes within the first snapshot's window, up to a limit of memory.
func (r *recount) add(b *change.Batch, window versionRange, limit int) (fits bool) {
	for row, version := range b.Versions {
		if !window.holds(version) {
			continue
		}
		r.scratch = b.AppendKey(r.scratch[:0], row, r.columns)
		if _, known := r.index[string(r.scratch)]; !known {
			r.index[string(r.scratch)], r.values, r.left = len(r.values), append(r.values, uncertainValue{}), r.left+1
			r.rows.AppendRows(b, row, row+1)
		}
		if r.rows.Bytes() > limit {
			return false
		}
	}
	return true
}

// note takes a batch's changes, from one row on, that come after a version.
func (r *recount) note(b *change.Batch, from int, after uint64) {
	for row := from; row < b.Len() && !r.overflowed(); row++ {
		r.scratch = b.AppendKey(r.scratch[:0], row, r.columns)
		at, uncertain := r.index[string(r.scratch)]
		if !uncertain || r.values[at].counted || b.Versions[row] <= after {
			continue
		}
		c := countChange{b.Versions[row], +1}
		if op := b.Ops[row]; op == change.Delete || op == change.Before {
			c.by = -1
		}
		r.values[at].changes, r.changes = append(r.values[at].changes, c), r.changes+1
	}
}

func (r *recount) overflowed() bool { return r.changes > maxCountChanges }

// countable returns the values that are left and stood still through a window. It returns nil
// unless they are half of those left, since each count takes a scan of the table.
func (r *recount) countable(window versionRange) (still []int) {
	changesWithin := func(c countChange) bool { return window.holds(c.version) && !crash.Disabled(crash.RecountWindow) }
	for at := range r.values {
		if v := &r.values[at]; !v.counted && !slices.ContainsFunc(v.changes, changesWithin) {
			still = append(still, at)
		}
	}
	if 2*len(still) < r.left {
		return nil
	}
	return still
}

// tally adds a batch of a later snapshot to counts. It may run beside note.
func (r *recount) tally(b *change.Batch, counts []int64) {
	var value []byte
	for row := range b.Len() {
		value = b.AppendKey(value[:0], row, r.columns)
		if at, uncertain := r.index[string(value)]; uncertain {
			counts[at]++
		}
	}
}

// settle takes the counts of some values in a snapshot that holds the changes up to a version. It
// returns false if the log doesn't explain them, as after a change that it doesn't show.
func (r *recount) settle(values []int, counts []int64, seen uint64) (explained bool) {
	for _, at := range values {
		v := &r.values[at]
		v.counted, v.count = true, counts[at]
		for _, c := range v.changes {
			if c.version <= seen && !crash.Disabled(crash.RecountChanges) {
				v.count -= c.by
			}
		}
		r.left, r.changes, v.changes = r.left-1, r.changes-len(v.changes), nil
		if v.count < 0 {
			return false
		}
	}
	return true
}

// A recountedSnapshot gives the first snapshot's rows but for the uncertain values, and then those as often as they were counted.
type recountedSnapshot struct {
	change.Snapshot
	recount *recount
	read    *change.Batch
	ended   bool
	// next is the value that is being given.
	next int
}

func (s *recountedSnapshot) Read(into *change.Batch, bytes int) (more bool, err error) {
	r := s.recount
	rows := &change.Batch{Ops: into.Ops, Versions: into.Versions, Columns: into.Columns[:len(r.columns)]} // stamps come later
	defer func() { into.Ops, into.Versions = rows.Ops, rows.Versions }()
	if !s.ended {
		s.read.Truncate(0)
		if more, err = s.Snapshot.Read(s.read, bytes); err != nil {
			return false, err
		}
		s.ended = !more
		rows.AppendKept(s.read, func(row int) bool {
			r.scratch = s.read.AppendKey(r.scratch[:0], row, r.columns)
			_, uncertain := r.index[string(r.scratch)]
			return !uncertain
		})
		return true, nil
	}
	for s.next < len(r.values) && (rows.Len() == 0 || rows.Bytes() < bytes) {
		if v := &r.values[s.next]; v.count == 0 {
			s.next++
		} else {
			v.count--
			rows.AppendRows(r.rows, s.next, s.next+1)
			rows.Ops[rows.Len()-1] = change.Read
		}
	}
	return s.next < len(r.values), nil
}
