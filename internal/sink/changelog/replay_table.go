package changelog

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink/events"
)

// A replayed table holds its rows in the columns of its latest definition.
type replayed struct {
	*replay
	copy  *change.Copy
	shelf int
	// label is what a member's rows have in the column that names it.
	label        string
	columns, key []string
	// definitions are those that schema changes have told of, the latest last.
	definitions []definition
	// faults holds each lane's first since its last truncation, and isWhole tells of those that have had one.
	faults  map[int]string
	isWhole map[int]bool
}

// A definition says, for each column, which one it was, or else what the rows so far have in it.
type definition struct {
	id       uint64
	previous map[string]string
	initial  image
}

func (r *replay) newTable(c *change.Copy) *replayed {
	r.shelves++
	t := &replayed{replay: r, copy: c, shelf: r.shelves, label: strings.TrimPrefix(r.sink.config.Source+"."+c.Name.Member, "."), faults: map[int]string{}, isWhole: map[int]bool{}}
	// Until an event says otherwise, its columns are today's, and a row that lacks one has the value with which that was added.
	today := definition{previous: map[string]string{}, initial: image{}}
	for _, f := range c.Layout.Fields {
		name := r.options.FieldName(f.Name)
		if t.columns, today.previous[name] = append(t.columns, name), name; f.Initial != nil && !f.Initial.Null {
			value, _ := f.Type.Parse([]byte{}, f.Initial.Text) // the job has sent it
			today.initial[name] = slices.Clone(r.Stored(&f)(value))
		}
	}
	for _, at := range c.Layout.KeyPositions() {
		t.key = append(t.key, t.columns[at])
	}
	t.definitions = []definition{today}
	return t
}

func (t *replayed) latest() uint64 { return t.definitions[len(t.definitions)-1].id }

func (t *replayed) owns(c *rowChange) bool {
	if !c.table.IsZero() && c.table != t.copy.Name.Whole() {
		return false
	}
	column := t.options.FieldName(t.copy.Layout.MemberColumn)
	return column == "" || slices.Contains([]string{c.member, textOf(c.before[column]), textOf(c.after[column])}, t.label)
}

func (t *replayed) fault(e *Event, what string) {
	where := fmt.Sprintf("at offset %d of partition %d", e.Offset, e.Lane)
	if !t.options.Keyed {
		where = fmt.Sprintf("at byte %d of file %d", e.Offset&(1<<OffsetBits-1), e.Offset>>OffsetBits)
	}
	if t.faults[e.Lane] == "" {
		t.faults[e.Lane] = "the record " + where + " " + what
	}
}

// carry takes a row from one definition to the next.
func (d *definition) carry(row image) image {
	next := image{}
	for name, previous := range d.previous {
		value, has := row[previous]
		if next[name] = value; !has {
			next[name] = d.initial[name]
		}
	}
	return next
}

// rowOf returns a row's identity and its values, given the id of the schema change that it came after. In files that is the latest.
func (t *replayed) rowOf(values map[string]any, schema uint64) (identity, packed []byte) {
	row := image{}
	for name, value := range values {
		row[name] = events.Plain(value)
	}
	for i := range t.definitions {
		if d := &t.definitions[i]; len(t.definitions) == 1 || t.options.Keyed && d.id > schema && schema > 0 {
			row = d.carry(row)
		}
	}
	return t.packed(row)
}

func (t *replayed) packed(row image) (identity, packed []byte) {
	for _, name := range t.columns {
		packed = pack(packed, row[name])
	}
	if t.key == nil {
		return packed, packed
	}
	for _, name := range t.key {
		identity = pack(identity, row[name])
	}
	return identity, packed
}

func (t *replayed) unpacked(h held) image {
	row := image{}
	for i, value := range unpack(h.packed) {
		row[t.columns[i]] = value
	}
	return row
}

func (t *replayed) inLayout(h held) (values [][]byte) {
	row := t.unpacked(h)
	for _, f := range t.copy.Layout.Fields {
		values = append(values, row[t.options.FieldName(f.Name)])
	}
	return values
}

// redefine follows a schema change, and moves the rows to a new shelf.
func (t *replayed) redefine(ctx context.Context, id uint64, event map[string]any) error {
	changes, _ := event["tableChanges"].([]any)
	if len(changes) == 0 {
		return nil
	}
	first, _ := changes[0].(map[string]any)
	table, _ := first["table"].(map[string]any)
	columns, _ := table["columns"].([]any)
	key, _ := table["primaryKeyColumnNames"].([]any)
	if columns == nil {
		return nil
	}
	was, d := *t, definition{id: id, previous: map[string]string{}, initial: image{}}
	t.shelves++
	t.shelf, t.columns, t.key = t.shelves, nil, nil
	for _, item := range columns {
		column, _ := item.(map[string]any)
		name := t.options.FieldName(textOf(column["name"]))
		t.columns, d.previous[name] = append(t.columns, name), name
		if initial, isGiven := column["initialValue"]; t.options.IsAvro() && initial != nil {
			d.previous[name], d.initial[name] = "", events.Plain(events.ParseJSON(events.Plain(initial)))
		} else if isGiven && !t.options.IsAvro() {
			d.previous[name], d.initial[name] = "", events.Plain(initial)
		} else if previous := textOf(column["previousName"]); previous != "" {
			d.previous[name] = t.options.FieldName(previous)
		}
	}
	for _, name := range key {
		t.key = append(t.key, t.options.FieldName(textOf(name)))
	}
	t.definitions = append(t.definitions, d)
	if err := t.store.each(ctx, was.shelf, nil, func(p place, h held) (err error) {
		p.shelf = t.shelf
		p.identity, h.packed = t.packed(d.carry(was.unpacked(h)))
		if there := (held{}); t.key == nil { // rows that differed in a dropped column are now equal
			there, err = t.store.at(p)
			h.times += there.times
		}
		return cmp.Or(err, t.store.set(p, h))
	}); err != nil {
		return err
	}
	return t.store.clear(ctx, was.shelf, -1)
}

// apply notes a fault, if the job has promised a valid changelog, and goes on as one that upserts.
func (t *replayed) apply(ctx context.Context, e *Event, c *rowChange, lane *Lane) error {
	if c.op == "t" || c.op == "x" {
		t.isWhole[e.Lane] = true
		delete(t.faults, e.Lane)
		return t.store.clear(ctx, t.shelf, e.Lane)
	}
	config := &t.sink.config
	isStrict := config.ExactlyOnce && !config.Append && !lane.Compacted && t.options.Truncates()
	fault := func(is bool, what string) {
		if is && isStrict {
			t.fault(e, what)
		}
	}
	// Without REPLICA IDENTITY FULL an update has no before, and a delete only its key.
	isWhole := c.before != nil && (c.op != "d" || t.options.Database == "")
	if c.op == "u" && c.before == nil {
		c.before = c.after
	}
	for i, values := range []map[string]any{c.before, c.after} {
		if values == nil {
			continue
		}
		identity, packed := t.rowOf(values, e.Schema)
		p := place{t.shelf, identity, e.Lane}
		h, err := t.store.at(p)
		if err != nil {
			return err
		}
		if i == 0 {
			fault(h.times == 0, "changes a row that was never introduced")
			fault(isWhole && !bytes.Equal(h.packed, packed), "has a before that is not the row's last after")
			h.times--
		} else if h.times, h.packed = h.times+1, packed; t.key != nil {
			fault(h.times > 1, "introduces a row that is there already")
			h.times = 1
		}
		if err := t.store.set(p, h); err != nil {
			return err
		}
	}
	return nil
}
