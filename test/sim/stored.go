package sim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// A record is one written row. It is never changed.
type record struct {
	op      change.Op
	version uint64
	values  row
	// lenient lets a delete find no row.
	lenient bool
	// sweeps marks the deletes of a member's rows, which share a version and are never replayed.
	sweeps bool
	// ahead marks a row that was committed before its checkpoint.
	ahead bool
}

func recordsOf(w change.Write) []record {
	records := make([]record, w.Batch.Len())
	for i := range records {
		records[i] = record{w.Batch.Ops[i], w.Batch.Versions[i], rowAt(w.Batch, len(w.Copy.Layout.Fields), i), w.Lenient, false, false}
	}
	return records
}

func rowAt(b *change.Batch, width, at int) row {
	values := make(row, width)
	for i := range values {
		if values[i] = null; b.Columns[i].Width == 0 {
			values[i] = memberNumber(string(b.Columns[i].Value(at)))
		} else if !b.Columns[i].IsNull(at) {
			values[i] = change.Signed(b.Columns[i].Value(at))
		}
	}
	return values
}

// A storedTable is a table in a model sink. It keeps every record, so that it can be read as of any version.
type storedTable struct {
	stamp   sink.Stamp
	layout  *change.Layout
	records []record
	// floor is the lowest version that it takes.
	floor uint64
}

// rows replays the records up to a version: in their order, or as versions rank them. A delete that finds no equal row is an error.
func (t *storedTable) rows(byVersion bool, upTo uint64) (rows []row, err error) {
	records := slices.DeleteFunc(slices.Clone(t.records), func(r record) bool { return (byVersion || r.ahead) && r.version > upTo })
	if byVersion {
		slices.SortStableFunc(records, func(a, b record) int { return cmp.Compare(a.version, b.version) })
	}
	if !t.layout.Keyless() {
		positions, latest := t.layout.KeyPositions(), map[[2]int64]row{}
		for _, r := range records {
			key := [2]int64{r.values[positions[0]], r.values[positions[len(positions)-1]]}
			if latest[key] = r.values; r.op == change.Delete {
				delete(latest, key)
			}
		}
		return slices.SortedFunc(maps.Values(latest), slices.Compare), nil
	}
	for i, r := range records {
		switch {
		case byVersion && i > 0 && r.op != change.Read && !r.sweeps && r.version == records[i-1].version && r.op == records[i-1].op: // a replay
		case r.op != change.Delete:
			rows = append(rows, r.values)
		default:
			at := slices.IndexFunc(rows, func(other row) bool { return slices.Equal(other, r.values) })
			if at >= 0 {
				rows = slices.Delete(rows, at, at+1)
			} else if !r.lenient {
				return nil, sink.MissingRow()
			}
		}
	}
	slices.SortFunc(rows, slices.Compare)
	return rows, nil
}

func (t *storedTable) highestVersion(ofAll bool) (highest uint64) {
	for _, r := range t.records {
		if ofAll || r.ahead {
			highest = max(highest, r.version)
		}
	}
	return highest
}

// reshape gives the table another layout. Fields correspond by ID, and a new one gets its initial value.
func (t *storedTable) reshape(layout *change.Layout) {
	records := slices.Clone(t.records)
	for i, r := range records {
		records[i].values = reshaped(r.values, t.layout, layout)
	}
	t.layout, t.records = layout, records
}

func reshaped(values row, from, to *change.Layout) row {
	next := make(row, len(to.Fields))
	for i, f := range to.Fields {
		if at := from.Position(f.ID); at >= 0 {
			next[i] = values[at]
		} else if next[i] = null; f.Initial != nil && !f.Initial.Null {
			next[i], _ = strconv.ParseInt(string(f.Initial.Text), 10, 64) // the model has only numbers
		}
	}
	return next
}

func columnsOf(layout *change.Layout) []string {
	names := make([]string, len(layout.Fields))
	for i, f := range layout.Fields {
		names[i] = f.Name
	}
	return names
}

// insert adds records by the names of their columns, as a server does, whichever table has the name by now.
func (t *storedTable) insert(columns []string, records []record) error {
	for _, name := range columns {
		if t.layout.Find(name) < 0 {
			return fmt.Errorf("it has no column %s", name)
		}
	}
	if slices.ContainsFunc(records, func(r record) bool { return r.version < t.floor }) {
		return fmt.Errorf("a version is below the floor %d", t.floor)
	}
	t.records = slices.Clip(t.records)
	for _, r := range records {
		values := slices.Repeat(row{null}, len(t.layout.Fields))
		for i, name := range columns {
			values[t.layout.Find(name)] = r.values[i]
		}
		t.records = append(t.records, record{r.op, r.version, values, r.lenient, r.sweeps, r.ahead})
	}
	return nil
}
