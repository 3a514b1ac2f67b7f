package postgres

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// Without REPLICA IDENTITY FULL, an update lacks the values that are stored out of line and that it leaves alone.
// They come from an earlier change to the row, or else from the row as it is now.
//
// Invariant: each row that is delivered is one that the table has held. If the row has changed again since, what it held
// can't be told. The update is then left to that later change, which the stream has yet to deliver.

// largeValues holds those of the rows that have been seen lately. When young is full, it replaces old.
type largeValues struct {
	young, old map[oid]map[string]*largeRow
	bytes      int
}

// A largeRow has a relation's values, nil for those that are short. They are the row's in every transaction that commits from since on.
type largeRow struct {
	values [][]byte
	since  lsn
}

const (
	// A value shorter than shortValue is seldom stored out of line, and a row shorter than shortRow has none that is.
	shortValue, shortRow = 128, 1500
	largeBytes           = 8 << 20
)

func (l *largeValues) clear()           { *l = largeValues{} }
func (l *largeValues) forget(table oid) { delete(l.young, table); delete(l.old, table) }

// take returns what is known of a row, and forgets it.
func (l *largeValues) take(table oid, key string) *largeRow {
	row := cmp.Or(l.young[table][key], l.old[table][key])
	delete(l.young[table], key)
	delete(l.old[table], key)
	return row
}

func (l *largeValues) put(table oid, key string, values [][]byte, since lsn) {
	const overhead = 24
	row, size := &largeRow{values: make([][]byte, len(values)), since: since}, len(key)+overhead*(len(values)+4)
	for i, value := range values {
		if len(value) >= shortValue {
			row.values[i], size = bytes.Clone(value), size+len(value)
		}
	}
	if l.bytes += size; l.bytes > largeBytes || l.young == nil {
		l.young, l.old, l.bytes = map[oid]map[string]*largeRow{}, l.young, size
	}
	if l.young[table] == nil {
		l.young[table] = map[string]*largeRow{}
	}
	l.young[table][key] = row
}

func keyOf(t *tuple, positions []int) string {
	var key []byte
	for _, at := range positions {
		key = append(binary.AppendUvarint(key, uint64(len(t.values[at]))), t.values[at]...)
	}
	return string(key)
}

// oldKey is that of the row which a change leaves.
func (c *rowChange) oldKey(positions []int) string {
	if c.hasOld {
		return keyOf(&c.old, positions)
	}
	return keyOf(&c.new, positions)
}

// note follows a change that lacks no value.
func (l *largeValues) note(t *sentTable, m *message, c *rowChange) {
	if len(l.young[t.oid])+len(l.old[t.oid]) > 0 {
		l.take(t.oid, c.oldKey(t.plan.identity))
	}
	if m.kind != deleteMessage && len(m.body) >= shortRow {
		l.put(t.oid, keyOf(&c.new, t.plan.identity), c.new.values, 0)
	}
}

// fill gives an update the values that it lacks, and reports whether those are known. It is given the event's rows from that one on.
func (st *stream) fill(ctx context.Context, c *rowChange, rest []message, today **rereading) (known bool, err error) {
	t, p := st.table, st.table.plan
	wanted := slices.DeleteFunc(slices.Clone(c.new.unchanged), func(at int) bool {
		column := slices.Index(p.sentAt, at)
		return column < 0 || slices.Contains(p.table.Unused, column) && !slices.Contains(p.identity, at)
	})
	if slices.ContainsFunc(wanted, func(at int) bool { return slices.Contains(p.identity, at) }) || t.full {
		return false, &change.RecopyError{Reason: "the source has left a large value of its key out of an update"}
	}
	key, row, since := keyOf(&c.new, p.identity), st.large.take(t.oid, c.oldKey(p.identity)), lsn(0)
	holds := func(row *largeRow) bool {
		return row != nil && !slices.ContainsFunc(wanted, func(at int) bool { return row.values[at] == nil })
	}
	if known = len(wanted) == 0 || holds(row) && row.since <= st.transaction.LSN; !known {
		if *today == nil || !(*today).asked[key] {
			if *today, err = st.reread(ctx, rest); err != nil {
				return false, err
			}
		}
		now := (*today).rows[key]
		known = now != nil && !slices.ContainsFunc((*today).compared, func(at int) bool {
			return !slices.Contains(c.new.unchanged, at) && !sameValue(now[at], c.new.values[at])
		}) && !slices.ContainsFunc(wanted, func(at int) bool { return now[at] == nil && slices.Contains((*today).compared, at) })
		if !known && c.hasOld && c.oldKey(p.identity) != key && p.table.Befores {
			return st.arriveAsToday(c, now, (*today).compared)
		}
		// An earlier reading is kept, or a row that never stands still would never be known.
		if known || !holds(row) || c.hasOld {
			row = &largeRow{values: now, since: (*today).before}
		}
		since = row.since
	}
	if row != nil && row.values != nil {
		for _, at := range wanted {
			c.new.values[at] = row.values[at]
		}
		st.large.put(t.oid, key, c.new.values, since)
	}
	if !known && p.table.Befores { // a copy that keeps no history is none the worse
		column := p.table.Schema.Columns[slices.Index(p.sentAt, wanted[0])].Name
		st.source.config.Adjust(p.table.Name, column, "an update that lacks this value is merged into the row's next change; REPLICA IDENTITY FULL keeps each", 1)
	}
	return known, nil
}

// arriveAsToday gives a row that has moved to another key its values of today, as a changelog must show it there before its later changes.
func (st *stream) arriveAsToday(c *rowChange, now [][]byte, compared []int) (known bool, err error) {
	if now == nil {
		return false, &change.RecopyError{Reason: "a row with large values has changed its key and is gone again, so the WAL doesn't tell what it held; " +
			"to avoid new copies, " + st.table.plan.table.Schema.BeforeCure}
	}
	for _, at := range compared {
		c.new.values[at] = now[at]
	}
	c.new.unchanged = slices.DeleteFunc(c.new.unchanged, func(at int) bool { return slices.Contains(compared, at) })
	return true, nil
}

// A rereading holds some rows as they are now, by their keys, with their values where the relation has them.
type rereading struct {
	asked map[string]bool
	rows  map[string][][]byte
	// compared lists the values that still mean what they did, and before is past every commit that it sees.
	compared []int
	before   lsn
}

// reread reads the rows of the first few updates that lack values.
func (st *stream) reread(ctx context.Context, updates []message) (*rereading, error) {
	t, r := st.table, &rereading{asked: map[string]bool{}}
	var keys [][][]byte
	var c rowChange
	for i := 0; i < len(updates) && len(keys) < st.rereadRows; i++ {
		if updates[i].kind == updateMessage && c.parse(&updates[i], len(t.columns)) == nil && len(c.new.unchanged) > 0 {
			var key [][]byte
			for _, at := range t.plan.identity {
				key = append(key, c.new.values[at])
			}
			keys, r.asked[keyOf(&c.new, t.plan.identity)] = append(keys, key), true
		}
	}
	err := st.source.Fence(ctx, st.Position())
	for try := 0; err == nil; try++ {
		var l *look
		if l, err = st.watcher.seeing(ctx, 0, try > 0); err != nil {
			break
		}
		// Each try that fails so has met DDL, which the next look has.
		const tries = 5
		if err = st.readNow(ctx, l.catalog, keys, r); try < tries && (errors.Is(err, errRedefined) || errors.Is(err, change.ErrNoTable) || hasCode(err, "42703")) {
			err = nil
		} else if err == nil {
			r.before, err = st.source.head(ctx)
			return r, err
		}
	}
	return nil, err
}

func (st *stream) readNow(ctx context.Context, cat *catalog, keys [][][]byte, r *rereading) error {
	p, today := st.table.plan, cat.tables[st.table.plan.state.OID]
	if r.rows, r.compared = map[string][][]byte{}, nil; today == nil || today.root != today {
		return nil
	}
	now := cat.define(today, false)
	q := &statement{table: &change.Table{Name: today.name, Schema: &change.Schema{}}, state: state{OID: today.oid, Leaves: now.state.Leaves}}
	for i, c := range p.state.Columns {
		at := now.state.position(c.Number)
		switch {
		case at >= 0 && printsAlike(c.Base, now.state.Columns[at].Base):
			q.table.Schema.Columns, q.state.Columns = append(q.table.Schema.Columns, now.schema.Columns[at]), append(q.state.Columns, now.state.Columns[at])
			r.compared = append(r.compared, p.sentAt[i])
		case at >= 0 || slices.Contains(p.identity, p.sentAt[i]):
			return &change.RecopyError{Reason: "its column " + p.table.Schema.Columns[i].Name + " has changed since an update that lacks some values"}
		}
	}
	var positions []int
	for _, at := range p.identity {
		positions = append(positions, slices.Index(r.compared, at))
	}
	marks := make([]string, len(keys))
	for i, key := range keys {
		marks[i] = q.bind(key)
	}
	q.conditions = []string{"(" + q.names(positions) + ") IN (" + strings.Join(marks, ", ") + ")"}
	return st.source.pool.with(ctx, func(c conn) error {
		rows, err := q.openAs(ctx, c, "", nil)
		if err != nil {
			return err
		}
		size := 1
		for rows.NextRow() {
			row := tuple{values: make([][]byte, len(st.table.columns))}
			for i, value := range rows.Values() {
				row.values[r.compared[i]], size = bytes.Clone(value), size+len(value)
			}
			r.rows[keyOf(&row, p.identity)] = row.values
		}
		const bytesPerRead = 2 << 20
		st.rereadRows = max(1, min(2*st.rereadRows, valuesPerLookup, len(keys)*bytesPerRead/size))
		_, err = rows.Close()
		return classify(err)
	})
}
