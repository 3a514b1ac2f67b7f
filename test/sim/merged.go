package sim

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A model table holds only numbers, so the column that names a row's member holds its place in tableNames, above firstMember.
const firstMember = -1 << 50

func memberNumber(label string) int64 {
	return firstMember + int64(slices.IndexFunc(tableNames, func(name change.TableName) bool { return name.String() == label }))
}

func memberLabel(value int64) (label string, is bool) {
	if value < firstMember || value >= firstMember+int64(len(tableNames)) {
		return "", false
	}
	return tableNames[value-firstMember].String(), true
}

// DeleteMember implements change.Merger.
func (s *tableSession) DeleteMember(ctx context.Context, c *change.Copy, member string, below uint64) error {
	if !s.warehouse.versioned {
		below = math.MaxUint64
	}
	rows, err := s.current(ctx, c)
	if t := s.warehouse.tables[c.Name]; err == nil && s.warehouse.versioned && c.Layout.Keyless() {
		rows, err = t.rows(true, below-1)
	} else if err == nil && s.warehouse.versioned {
		newer := *t
		newer.records = slices.DeleteFunc(slices.Clone(t.records), func(r record) bool { return r.version < below })
		kept, _ := newer.rows(true, math.MaxUint64) // it has a key, and so no error
		rows = slices.DeleteFunc(rows, func(r row) bool {
			return slices.ContainsFunc(kept, func(other row) bool { return slices.Equal(other, r) })
		})
	}
	b := block{table: c.Name, columns: columnsOf(c.Layout)}
	for _, r := range rows {
		if r[0] == memberNumber(member) {
			b.records = append(b.records, record{op: change.Delete, version: below, values: r, sweeps: true})
		}
	}
	if err != nil || b.records == nil {
		return err
	}
	return s.insert(ctx, b)
}

// Discard implements change.Merger.
func (s *tableSession) Discard(context.Context) error {
	clear(s.uncommitted)
	return nil
}

// readCopy reads a member's rows in its own columns, and checks that it has NULL in the others.
func (c *checker) readCopy(copied *change.Copy, upTo uint64) (columns []string, rows []row, err error) {
	all, stored, err := c.sink.read(copied.Name.Whole(), upTo)
	if copied.Name.Member == "" {
		return all, stored, err
	}
	columns = columnsOf(copied.Layout)
	for _, r := range slices.DeleteFunc(stored, func(r row) bool { return r[0] != memberNumber(copied.Name.Member) }) {
		own := make(row, len(columns))
		for i, name := range all[1:] {
			if at := slices.Index(columns, name); at >= 0 {
				own[at] = r[i+1]
			} else if r[i+1] != null {
				err = fmt.Errorf("%v has a value in %s, which its member lacks", r, name)
			}
		}
		rows = append(rows, own)
	}
	slices.SortFunc(rows, slices.Compare)
	return columns, rows, err
}

// strayMember fails if a merged table has rows of a member that has left.
func (c *checker) strayMember(name change.TableName, known map[change.TableName]bool) {
	_, rows, _ := c.sink.read(name, math.MaxUint64) // compareAll has reported any error
	for _, r := range rows {
		if name.Member, _ = memberLabel(r[0]); !known[name] {
			c.fail("%v is left behind in the merged table", r)
		}
	}
}
