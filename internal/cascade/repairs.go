package cascade

import (
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/catalog"
	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A Group says how the rows of a pending repair are found.
type Group struct {
	// Columns holds the IDs of a foreign key's, or of some of them. Changed holds those that may have new values.
	Columns, Changed []int
	// All makes it a sweep, which has no values and compares every row.
	All bool
	// Depth counts the repairs that led to it, and Carries the last of those that passed their own values on.
	Depth, Carries int
}

func (g *Group) equal(o *Group) bool {
	return g.All == o.All && g.Depth == o.Depth && g.Carries == o.Carries && slices.Equal(g.Columns, o.Columns) && slices.Equal(g.Changed, o.Changed)
}

// A Repair is pending for the rows of a table that have, or had, one of some values.
type Repair struct {
	ID    uint64
	Table *catalog.Table
	Group
	// Since is when the job read the change that led to it.
	Since time.Time
	// Packed holds Count values. Each part is its length plus one, or 0 for NULL, and then its text.
	Packed []byte
	Count  int

	// sealed means that it takes no more values, as it is stored or under way.
	sealed, begun bool
}

var errPacked = errors.New("its values are cut short")

// Values unpacks them.
func (r *Repair) Values() (values []change.RowKey, err error) {
	for rest := r.Packed; len(rest) > 0 && len(r.Columns) > 0; {
		value := make(change.RowKey, len(r.Columns))
		for i := range value {
			size, read := binary.Uvarint(rest)
			if read <= 0 || size > uint64(len(rest)-read)+1 {
				return nil, errPacked
			}
			if rest = rest[read:]; size > 0 {
				value[i], rest = rest[:size-1], rest[size-1:]
			}
		}
		values = append(values, value)
	}
	return values, nil
}

const (
	// repairBytes bounds one entry of the checkpoint, and roundBytes the values that are looked up together.
	repairBytes, roundBytes = 128 << 10, 1 << 20
	// overhead is about what a repair takes besides its values.
	overhead = 256
)

// Repairs holds the pending ones, in the order in which they arose.
type Repairs struct {
	list    []*Repair
	byTable map[*catalog.Table][]*Repair
	// unsaved holds, by ID, those that the next checkpoint must store, and nil for those that it must remove.
	unsaved          map[uint64]*Repair
	lastID, revision uint64
	bytes            int
}

// NewRepairs takes those of a checkpoint, in the order of their IDs.
func NewRepairs(stored []*Repair) *Repairs {
	rs := &Repairs{byTable: map[*catalog.Table][]*Repair{}, unsaved: map[uint64]*Repair{}}
	for _, r := range stored {
		r.sealed, rs.lastID = true, r.ID
		rs.insert(r)
	}
	return rs
}

func (rs *Repairs) insert(r *Repair) {
	rs.list, rs.byTable[r.Table], rs.bytes = append(rs.list, r), append(rs.byTable[r.Table], r), rs.bytes+overhead+len(r.Packed)
}

// All returns them. The slice is good until the next change.
func (rs *Repairs) All() []*Repair { return rs.list }

// Of returns a table's. The slice is good until the next change.
func (rs *Repairs) Of(t *catalog.Table) []*Repair { return rs.byTable[t] }

// Tables returns those that have any, in the order of their IDs.
func (rs *Repairs) Tables() []*catalog.Table {
	return slices.SortedFunc(maps.Keys(rs.byTable), func(a, b *catalog.Table) int { return int(a.ID) - int(b.ID) })
}

// Bytes is about the memory that they take.
func (rs *Repairs) Bytes() int { return rs.bytes }

// Revision rises whenever one comes, goes or widens.
func (rs *Repairs) Revision() uint64 { return rs.revision }

// Add has the rows with some values repaired. A sweep that has yet to begin serves for that too.
func (rs *Repairs) Add(t *catalog.Table, group Group, since time.Time, values []change.RowKey) {
	if group.All || rs.waitingSweep(t) != nil {
		rs.sweep(t, group, since)
		return
	}
	var r *Repair
	for _, open := range slices.Backward(rs.byTable[t]) {
		if !open.sealed && len(open.Packed) < repairBytes && open.equal(&group) {
			r = open
			break
		}
	}
	if r == nil {
		r = rs.create(t, group, since)
	} else if since.Before(r.Since) {
		r.Since = since
	}
	rs.bytes -= len(r.Packed)
	for _, value := range values {
		for _, part := range value {
			if part == nil {
				r.Packed = append(r.Packed, 0)
			} else {
				r.Packed = append(binary.AppendUvarint(r.Packed, uint64(len(part))+1), part...)
			}
		}
	}
	r.Count, rs.bytes = r.Count+len(values), rs.bytes+len(r.Packed)
}

func (rs *Repairs) waitingSweep(t *catalog.Table) *Repair {
	if at := slices.IndexFunc(rs.byTable[t], func(r *Repair) bool { return r.All && !r.begun }); at >= 0 {
		return rs.byTable[t][at]
	}
	return nil
}

func (rs *Repairs) sweep(t *catalog.Table, group Group, since time.Time) {
	r := rs.waitingSweep(t)
	if r == nil {
		r = rs.create(t, Group{All: true, Depth: group.Depth, Carries: group.Carries}, since)
		r.Count = 1
	}
	changed := slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.Changed, group.Changed))))
	if wider := (Group{Changed: changed, All: true, Depth: r.Depth, Carries: min(r.Carries, group.Carries)}); !wider.equal(&r.Group) {
		r.Group, rs.unsaved[r.ID], rs.revision = wider, r, rs.revision+1
	}
	if since.Before(r.Since) {
		r.Since, rs.unsaved[r.ID] = since, r
	}
}

// Collapse puts one sweep in the place of a table's repairs that have yet to begin.
func (rs *Repairs) Collapse(t *catalog.Table) {
	waits := func(r *Repair) bool { return !r.All && !r.begun }
	for _, r := range rs.byTable[t] {
		if waits(r) {
			rs.sweep(t, r.Group, r.Since)
		}
	}
	rs.Remove(t, waits)
}

func (rs *Repairs) create(t *catalog.Table, group Group, since time.Time) *Repair {
	rs.lastID++
	rs.revision++
	r := &Repair{ID: rs.lastID, Table: t, Group: group, Since: since}
	rs.insert(r)
	rs.unsaved[r.ID] = r
	return r
}

// Begin returns a repair with those that can be looked up together with it. They stay pending until they are removed.
func (rs *Repairs) Begin(first *Repair) (round []*Repair) {
	bytes := 0
	for _, r := range rs.byTable[first.Table] {
		if r == first || r.equal(&first.Group) && bytes < roundBytes {
			r.sealed, r.begun, round, bytes = true, true, append(round, r), bytes+len(r.Packed)
		}
	}
	return round
}

// Remove takes out those of a table's repairs for which done is true.
func (rs *Repairs) Remove(t *catalog.Table, done func(*Repair) bool) {
	isDone := func(r *Repair) bool { return r.Table == t && done(r) }
	rs.revision++
	for _, r := range rs.byTable[t] {
		if isDone(r) {
			rs.unsaved[r.ID], rs.bytes = nil, rs.bytes-overhead-len(r.Packed)
		}
	}
	rs.list = slices.DeleteFunc(slices.Clone(rs.list), isDone)
	if rs.byTable[t] = slices.DeleteFunc(slices.Clone(rs.byTable[t]), isDone); len(rs.byTable[t]) == 0 {
		delete(rs.byTable, t)
	}
}

// Unsaved reports whether anything awaits the next checkpoint.
func (rs *Repairs) Unsaved() bool { return len(rs.unsaved) > 0 }

// TakeUnsaved returns, by ID, the repairs that the next checkpoint must store, and nil for those that it must remove.
func (rs *Repairs) TakeUnsaved() (unsaved map[uint64]*Repair) {
	if len(rs.unsaved) == 0 {
		return nil
	}
	unsaved, rs.unsaved = rs.unsaved, map[uint64]*Repair{}
	for _, r := range unsaved {
		if r != nil {
			r.sealed = true
		}
	}
	return unsaved
}
