package sim

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// A Warehouse is a model of a sink that holds tables. Either its rows commit with their checkpoint, as in a SQL
// database, or it is versioned, as ClickHouse is: rows land at once, a block at a time, and even after their writer has died.
type Warehouse struct {
	store
	versioned bool
	tables    map[change.TableName]*storedTable
	// late holds the inserts that were under way when their writers died or lost their connections.
	late []block
}

type block struct {
	table   change.TableName
	columns []string
	records []record
}

// NewWarehouse returns one that has no tables.
func NewWarehouse(versioned bool) *Warehouse {
	return &Warehouse{versioned: versioned, tables: map[change.TableName]*storedTable{}}
}

// Open connects directly, for a test of the contract.
func (w *Warehouse) Open(job string) *change.Sink { return w.open(nil, job) }

// Rows returns a table's current rows.
func (w *Warehouse) Rows(name change.TableName) ([][]int64, error) {
	_, rows, err := w.read(name, math.MaxUint64)
	return export(rows), err
}

func export(rows []row) (exported [][]int64) {
	for _, r := range rows {
		exported = append(exported, r)
	}
	return exported
}

func (w *Warehouse) state() *store { return &w.store }

func (w *Warehouse) names() []change.TableName {
	return slices.SortedFunc(maps.Keys(w.tables), change.TableName.Compare)
}

func (w *Warehouse) read(name change.TableName, upTo uint64) ([]string, []row, error) {
	t := w.tables[name]
	if t == nil {
		return nil, nil, fmt.Errorf("the sink has no table %s", name)
	}
	rows, err := t.rows(w.versioned, upTo)
	return columnsOf(t.layout), rows, err
}

// landLate lets up to so many late inserts arrive. Nobody hears of one that is refused.
func (w *Warehouse) landLate(count int) (landed int) {
	for ; count > 0 && len(w.late) > 0; count-- {
		if b := w.late[0]; w.tables[b.table] != nil && w.tables[b.table].insert(b.columns, b.records) == nil {
			landed++
		}
		w.late = w.late[1:]
	}
	return landed
}

// A tableSession implements each part of a change.Sink.
type tableSession struct {
	session
	sink.PlainRules
	warehouse *Warehouse
	// uncommitted holds a transaction's own versions of tables.
	uncommitted map[change.TableName]*storedTable
}

func (w *Warehouse) open(p *process, job string) *change.Sink {
	s := &tableSession{session: w.connect(p, job), warehouse: w, uncommitted: map[change.TableName]*storedTable{}}
	parts := &change.Sink{Identity: "warehouse", RowWriter: s, SinkTables: s, StateStore: s, Rules: s, Close: func() {}}
	if parts.Reader, parts.Merger = s, s; w.versioned {
		parts.LateWrites, parts.MakesParts, parts.BulkBytes = true, true, 256
	}
	return parts
}

func (s *tableSession) Target(source change.TableName) change.TableName { return source }
func (s *tableSession) Fold(name change.TableName) change.TableName     { return name }
func (s *tableSession) LossyKey(*change.Layout, *change.Batch) int      { return -1 }

// CanAlter keeps the columns by which a versioned table without a key finds its rows.
func (s *tableSession) CanAlter(before, after *change.Layout) bool {
	return !s.warehouse.versioned || !before.Keyless() || !slices.ContainsFunc(before.Fields, func(f change.Field) bool { return after.Field(f.ID) == nil })
}

func (s *tableSession) Write(ctx context.Context, writes []change.Write) error {
	isOpen := len(s.uncommitted) > 0
	for _, w := range writes {
		records := recordsOf(w)
		if s.store.observer != nil {
			s.store.observer.written(records)
		}
		if p := s.link.process; p != nil && p.diesRepairing && len(s.store.observer.saved.Repairs) > 0 {
			p.fuse, p.diesRepairing = 1+int(p.Random()%2), false
		}
		sharesCopy := slices.ContainsFunc(writes, func(other change.Write) bool { return other.Copy.Name == w.Copy.Name && other.Batch != w.Batch })
		if w.Ahead && !s.warehouse.versioned && !isOpen && !sharesCopy {
			if err := s.writeAhead(ctx, w, records); err != nil {
				return sink.CopyError(w.Copy, err)
			}
			continue
		}
		size := len(records)
		if p := s.link.process; p != nil && s.warehouse.versioned {
			size = 1 + int(p.Random()%uint64(2*size))
		}
		for part := range slices.Chunk(records, size) {
			if err := s.insert(ctx, block{w.Copy.Name, columnsOf(w.Copy.Layout), part}); err != nil {
				return sink.CopyError(w.Copy, err)
			}
		}
	}
	return nil
}

// writeAhead commits the odd keys and the even ones apart, as two sessions would.
func (s *tableSession) writeAhead(ctx context.Context, w change.Write, records []record) error {
	var shares [2][]record
	key := w.Copy.Layout.KeyPositions()
	for _, r := range records {
		share := &shares[r.values[key[len(key)-1]]&1]
		r.ahead = true
		*share = append(*share, r)
	}
	for _, share := range shares {
		if err := s.asWriter(ctx, func() error {
			return insertChecked(s.warehouse.tables[w.Copy.Name], block{w.Copy.Name, columnsOf(w.Copy.Layout), share}, false)
		}); err != nil {
			return err
		}
	}
	return nil
}

func (s *tableSession) insert(ctx context.Context, b block) error {
	w := s.warehouse
	if !w.versioned {
		return s.asWriter(ctx, func() error {
			if stored := w.tables[b.table]; s.uncommitted[b.table] == nil && stored != nil {
				s.uncommitted[b.table] = new(*stored)
			}
			return insertChecked(s.uncommitted[b.table], b, false)
		})
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	arrived := false
	defer func() {
		if !arrived {
			w.late = append(w.late, b)
		}
	}()
	return s.link.change(ctx, func() error {
		arrived = true
		return insertChecked(w.tables[b.table], b, true)
	})
}

// insertChecked adds nothing if a delete would find no row.
func insertChecked(t *storedTable, b block, byVersion bool) error {
	if t == nil {
		return fmt.Errorf("the sink has no table %s", b.table)
	}
	next := *t
	err := next.insert(b.columns, b.records)
	if err == nil && next.layout.Keyless() {
		_, err = next.rows(byVersion, b.records[len(b.records)-1].version)
	}
	if err == nil {
		*t = next
	}
	return err
}

func (s *tableSession) Commit(ctx context.Context, changed change.Entries) error {
	return s.commit(ctx, changed, func() {
		maps.Copy(s.warehouse.tables, s.uncommitted)
		clear(s.uncommitted)
	})
}

func (s *tableSession) HighestVersion(ctx context.Context, c *change.Copy) (highest uint64, err error) {
	err = s.link.call(ctx, func() error {
		if t := s.warehouse.tables[c.Name]; t != nil {
			if highest = t.highestVersion(s.warehouse.versioned); s.store.observer != nil {
				s.store.observer.measured(c.ID, highest)
			}
		}
		return nil
	})
	return highest, err
}

func (s *tableSession) Check(context.Context, []*change.Copy) ([]change.Finding, error) {
	return nil, nil
}

func (s *tableSession) Stamps(ctx context.Context, _ []string) (map[change.TableName]change.CopyID, error) {
	stamps := map[change.TableName]change.CopyID{}
	return stamps, s.link.call(ctx, func() error {
		for name, t := range s.warehouse.tables {
			stamps[name] = t.stamp.CopyID
		}
		return nil
	})
}

func (s *tableSession) Inspect(ctx context.Context, name change.TableName, layout *change.Layout) (existing change.ExistingTable, err error) {
	err = s.link.call(ctx, func() error {
		if t := s.warehouse.tables[name]; t != nil {
			existing = change.ExistingTable{Exists: true, HasRows: len(t.records) > 0, Stamp: t.stamp.CopyID}
			if layout != nil && !slices.Equal(columnsOf(layout), columnsOf(t.layout)) {
				existing.Mismatch = "it has other columns"
			}
		}
		return nil
	})
	return existing, err
}

// Apply runs the sinks' own logic of steps over the model's statements.
func (s *tableSession) Apply(ctx context.Context, step *change.Step) error {
	if len(s.uncommitted) > 0 { // DDL commits a transaction, as in MySQL
		if err := s.Commit(ctx, nil); err != nil {
			return err
		}
	}
	return sink.Apply(ctx, tableStatements{s}, nil, step)
}

// tableStatements implements sink.Tables.
type tableStatements struct{ *tableSession }

func (s tableStatements) Stamp(ctx context.Context, name change.TableName) (stamp sink.Stamp, exists bool, err error) {
	err = s.link.call(ctx, func() error {
		if t := s.warehouse.tables[name]; t != nil {
			stamp, exists = t.stamp, true
		}
		return nil
	})
	return stamp, exists, err
}

// restamp runs a statement of a step on its table, which it also stamps and gives the step's floor.
func (s tableStatements) restamp(ctx context.Context, step *change.Step, done int, edit func(*storedTable)) error {
	return s.asWriter(ctx, func() error {
		t := s.warehouse.tables[step.Copy.Name]
		if t == nil {
			t = &storedTable{layout: step.Copy.Layout}
			s.warehouse.tables[step.Copy.Name] = t
		}
		edit(t)
		if t.stamp = sink.StampOf(step, done); s.warehouse.versioned {
			t.floor = step.Floor
		}
		return nil
	})
}

func (s tableStatements) Create(ctx context.Context, step *change.Step) error {
	return s.restamp(ctx, step, 1, func(*storedTable) {})
}

func (s tableStatements) Clone(ctx context.Context, step *change.Step) error {
	return s.restamp(ctx, step, 1, func(t *storedTable) {
		model := s.warehouse.tables[step.Other.Name].layout
		if t.layout = step.Copy.Layout; !slices.Equal(columnsOf(model), columnsOf(t.layout)) {
			t.layout = model
		}
	})
}

func (s tableStatements) Restamp(ctx context.Context, step *change.Step) error {
	return s.restamp(ctx, step, 1, func(*storedTable) {})
}

// Alter takes two statements, neither of which may run twice: one drops columns by name, and one does the rest.
func (s tableStatements) Alter(ctx context.Context, step *change.Step, done int) (err error) {
	before, after := step.Other.Layout, step.Copy.Layout
	if done < 1 {
		err = s.restamp(ctx, step, 1, func(t *storedTable) {
			if !s.warehouse.versioned && t.layout.Keyless() { // a delete that found no row must not find one once a column is gone
				rows, _ := t.rows(false, math.MaxUint64) // each insert has checked that
				t.records = nil
				for _, r := range rows {
					t.records = append(t.records, record{op: change.Read, values: r})
				}
			}
			kept := t.layout.Clone()
			kept.Fields = slices.DeleteFunc(kept.Fields, func(f change.Field) bool {
				at := before.Find(f.Name)
				return at >= 0 && after.Field(before.Fields[at].ID) == nil
			})
			t.reshape(kept)
		})
	}
	if done < 2 && err == nil {
		err = s.restamp(ctx, step, 2, func(t *storedTable) { t.reshape(after) })
	}
	return err
}

func (s tableStatements) Truncate(ctx context.Context, step *change.Step) error {
	return s.restamp(ctx, step, 1, func(t *storedTable) { t.records = nil })
}

func (s tableStatements) CarryOver(ctx context.Context, step *change.Step) error {
	return s.asWriter(ctx, func() error {
		fresh, old := s.warehouse.tables[step.Copy.Name], s.warehouse.tables[step.Other.Name]
		rows, err := fresh.rows(s.warehouse.versioned, math.MaxUint64)
		oldRows, _ := old.rows(s.warehouse.versioned, math.MaxUint64) // both have a key, and so no error
		keyWidth := len(fresh.layout.Key)
		for _, r := range rows {
			if at := slices.IndexFunc(oldRows, func(other row) bool { return slices.Equal(other[:keyWidth], r[:keyWidth]) }); at >= 0 {
				values := slices.Clone(r)
				for _, f := range step.Copy.Layout.CarriedFrom(old.layout) {
					values[fresh.layout.Position(f.ID)] = oldRows[at][old.layout.Position(f.ID)]
				}
				fresh.records = append(fresh.records, record{op: change.Update, version: step.Floor, values: values})
			}
		}
		return err
	})
}

func (s tableStatements) Move(ctx context.Context, step *change.Step, _ bool) error {
	return s.asWriter(ctx, func() error {
		tables, from, to := s.warehouse.tables, step.Other.Name, step.Copy.Name
		if tables[from], tables[to] = tables[to], tables[from]; tables[from] == nil {
			delete(tables, from)
		}
		return nil
	})
}

func (s tableStatements) Drop(ctx context.Context, name change.TableName) error {
	return s.asWriter(ctx, func() error {
		delete(s.warehouse.tables, name)
		return nil
	})
}
