package rows

import (
	"bytes"
	"errors"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source/mysql/wire"
)

// An Event is a binlog rows event, from its column count on.
type Event struct {
	// Op is Insert, Update or Delete.
	Op change.Op
	// Partial marks an update whose JSON values may be differences.
	Partial bool
	// Skip is how many of its first rows to leave out.
	Skip int
	Body []byte
}

// An ImageDecoder decodes the rows events of one table under one table map.
type ImageDecoder struct {
	columns
	storage []storage
	// before and after hold an image's values, nil for NULL.
	before, after [][]byte
	jsonColumns   int
	// rowEnd is where a system-versioned table's images say whether they are current, or -1.
	rowEnd int
	// absent lists the columns that the event in hand leaves out, and nulls is scratch space.
	absent   []int
	nulls    []byte
	inflater Inflater
	inflated []byte
}

var errEventShort = errors.New("a rows event is cut short")

// NewImageDecoder returns a decoder for a table map that has no Mismatch with t.
func NewImageDecoder(m *TableMap, t *change.Table, charsets Charsets, adjust change.AdjustFunc) (*ImageDecoder, error) {
	cs, err := newColumns(t, charsets, adjust)
	if err != nil {
		return nil, err
	}
	d := &ImageDecoder{columns: cs, storage: slices.Clone(m.columns),
		before: make([][]byte, len(m.columns)), after: make([][]byte, len(m.columns))}
	d.rowEnd, _ = rowEnd(t.Schema)
	for i := range d.storage {
		s, scale := &d.storage[i], 6 // that of a row's start and end
		if i < len(cs.all) {
			if scale = cs.all[i].Type.Scale; cs.all[i].Type.Kind == change.JSON {
				d.jsonColumns++
			}
		}
		if s.old {
			s.size = oldSizes[s.code][scale]
		}
	}
	return d, nil
}

// PrintJSONAs57 is for the events of MySQL 5.7.
func (d *ImageDecoder) PrintJSONAs57() {
	for i := range d.all {
		d.all[i].jsonStyle = as57
	}
}

// Decode appends an event's rows to a batch. Each row image takes the next
// version after sequence, whether or not it is needed. After an error the
// batch must be truncated.
func (d *ImageDecoder) Decode(e *Event, sequence uint64, into *change.Batch) error {
	if w := d.table.Watched; w != nil && len(w) == 0 && e.Op == change.Update && d.rowEnd < 0 {
		return nil
	}
	in := wire.Cursor{Rest: e.Body}
	if in.Packed() != uint64(len(d.storage)) {
		return errors.New("a rows event disagrees with its table map about the number of columns")
	}
	if err := d.readPresence(&in, e.Op); err != nil {
		return err
	}
	// The slices must not keep a large event alive.
	defer clear(d.before)
	defer clear(d.after)
	rows := into.Len()
	for row := 0; len(in.Rest) > 0; row++ {
		if !d.split(&in, d.before) {
			return errEventShort
		}
		var err error
		if sequence++; e.Op == change.Update {
			sequence++
			err = d.appendUpdate(&in, e.Partial, sequence, into)
		} else if d.isCurrent(d.before) {
			err = d.appendRow(d.before, nil, e.Op, sequence, into)
		}
		if err != nil {
			return err
		}
		if row < e.Skip {
			into.Truncate(rows)
		}
	}
	if d.table.Watched == nil {
		d.Report()
	}
	return nil
}

var errIncomplete = &change.RecopyError{Reason: "a session logged incomplete rows (binlog_row_image MINIMAL or NOBLOB)"}

// readPresence reads which columns the images have. Those of MariaDB 11.8's updates and deletes lack all that are generated.
func (d *ImageDecoder) readPresence(in *wire.Cursor, op change.Op) (err error) {
	size := (len(d.storage) + 7) / 8
	present := in.Take(size)
	after := present
	if op == change.Update {
		after = in.Take(size)
	}
	if d.absent = d.absent[:0]; in.Short {
		return errEventShort
	}
	for i := range d.storage {
		switch {
		case bitIsSet(present, i) && bitIsSet(after, i):
			continue
		case bitIsSet(present, i) || bitIsSet(after, i) || i == d.rowEnd || i < len(d.all) && (d.all[i].Generated == "" || !d.all[i].Nullable):
			return errIncomplete
		case i < len(d.all) && d.needs(i, op):
			err = change.ErrLacksGenerated
		}
		d.absent = append(d.absent, i)
	}
	return err
}

func (d *ImageDecoder) needs(column int, op change.Op) bool {
	t := d.table
	if t.Watched != nil {
		return slices.Contains(t.Watched, column)
	}
	return slices.Contains(t.Key, column) || !slices.Contains(t.Unused, column) && (op != change.Delete || t.Befores || len(t.Key) == 0)
}

func (d *ImageDecoder) appendUpdate(in *wire.Cursor, partial bool, version uint64, into *change.Batch) error {
	var diffs []byte
	const partialJSONOption = 1
	if partial && in.Packed()&partialJSONOption != 0 {
		diffs = in.Take((d.jsonColumns + 7) / 8)
	}
	if !d.split(in, d.after) {
		return errEventShort
	}
	switch was, is := d.isCurrent(d.before), d.isCurrent(d.after); {
	case was && !is:
		return d.appendRow(d.before, nil, change.Delete, version, into)
	case !was && is:
		return d.appendRow(d.after, diffs, change.Insert, version, into)
	case !was, d.table.Watched != nil && !d.table.Befores && !slices.ContainsFunc(d.table.Watched, d.differs):
		return nil
	}
	befores := d.table.Befores || d.table.Watched != nil
	keepsKey := len(d.table.Key) > 0 || befores
	for _, i := range d.table.Key {
		keepsKey = keepsKey && bytes.Equal(d.before[i], d.after[i])
	}
	first, second := change.Delete, change.Insert
	if keepsKey {
		first, second = change.Before, change.Update
	}
	if !keepsKey || befores {
		if err := d.appendRow(d.before, nil, first, version-1, into); err != nil {
			return err
		}
	}
	return d.appendRow(d.after, diffs, second, version, into)
}

func (d *ImageDecoder) differs(column int) bool {
	before, after := d.before[column], d.after[column]
	return !bytes.Equal(before, after) || (before == nil) != (after == nil)
}

// split cuts one row image into its values, and reports whether it was whole.
func (d *ImageDecoder) split(in *wire.Cursor, values [][]byte) bool {
	nulls := in.Take((len(d.storage) - len(d.absent) + 7) / 8)
	if in.Short {
		return false
	} else if len(d.absent) > 0 {
		nulls = d.withAbsent(nulls)
	}
	rest, at := in.Rest, 0 // in registers, which the cursor's fields are not
	for i := range d.storage {
		if bitIsSet(nulls, i) {
			values[i] = nil
			continue
		}
		size := d.storage[i].size
		if d.storage[i].prefixed && size <= len(rest)-at {
			at, size = at+size, int(change.Uint(rest[at:at+size]))
		}
		if size > len(rest)-at {
			return false
		}
		values[i], at = rest[at:at+size:at+size], at+size
	}
	in.Rest = rest[at:]
	return true
}

// withAbsent widens the NULL bits of the columns that are present to all.
func (d *ImageDecoder) withAbsent(nulls []byte) []byte {
	d.nulls = append(d.nulls[:0], make([]byte, (len(d.storage)+7)/8)...)
	passed := 0
	for i := range d.storage {
		isAbsent := passed < len(d.absent) && d.absent[passed] == i
		if isAbsent || bitIsSet(nulls, i-passed) {
			d.nulls[i/8] |= 1 << (i % 8)
		}
		if isAbsent {
			passed++
		}
	}
	return d.nulls
}

// appendRow decodes an image. diffs marks, among the JSON columns, those whose
// value is a difference from d.before.
func (d *ImageDecoder) appendRow(values [][]byte, diffs []byte, op change.Op, version uint64, into *change.Batch) error {
	if d.table.Watched != nil {
		return d.appendWatched(values, op, version, into)
	}
	jsonColumn := -1
	for i := range d.all {
		c, v := &d.all[i], &into.Columns[i]
		isJSON := c.Type.Kind == change.JSON
		if isJSON {
			jsonColumn++
		}
		var err error
		switch {
		case values[i] == nil:
			err = c.appendNull(v)
		case isJSON && diffs != nil && bitIsSet(diffs, jsonColumn):
			v.Data, err = appendPatchedJSON(v.Data, d.before[i], values[i])
			v.EndValue()
		case d.storage[i].compressed || d.storage[i].old:
			err = d.appendUnusual(i, v, values[i])
		default:
			err = c.appendStored(v, values[i])
		}
		if err != nil {
			return c.failed(err)
		}
	}
	into.EndRow(op, version)
	return nil
}

// appendWatched decodes the columns that foreign keys refer to. Those are indexed, and so neither JSON nor compressed.
func (d *ImageDecoder) appendWatched(values [][]byte, op change.Op, version uint64, into *change.Batch) (err error) {
	for at, i := range d.table.Watched {
		switch c, v := &d.all[i], &into.Columns[at]; {
		case values[i] == nil:
			err = c.appendNull(v)
		case d.storage[i].old:
			err = d.appendUnusual(i, v, values[i])
		default:
			err = c.appendStored(v, values[i])
		}
		if err != nil {
			return d.all[i].failed(err)
		}
	}
	into.EndRow(op, version)
	return nil
}

// appendUnusual appends a time in an old format, or a compressed column's value, which starts with 0 if it was left as it is.
func (d *ImageDecoder) appendUnusual(column int, v *change.Vector, value []byte) (err error) {
	const keptBytes = 1 << 20
	c := &d.all[column]
	switch {
	case d.storage[column].old:
		v.AppendUint(oldTime(&c.Type, value))
		return nil
	case len(value) == 0 || value[0] == 0:
		return c.appendStored(v, value[min(1, len(value)):])
	}
	if value, err = d.inflater.Append(d.inflated[:0], value); err != nil {
		return err
	} else if cap(value) <= keptBytes {
		d.inflated = value
	}
	return c.appendStored(v, value)
}
