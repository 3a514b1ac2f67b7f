package sqldb

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

const maxPostgresColumns, maxPostgresRow, maxPostgresKey = 1600, 8160, 2600

func (d *postgresDialect) ColumnName(name string) string { return name } // postgresColumn respells it

func (d *postgresDialect) Refusal(layout *change.Layout) error {
	// A value of up to longestInline bytes stays in its row, and a longer one leaves a pointer.
	const header, longestInline = 23, 24
	align := func(bytes, to int) int { return (bytes + to - 1) / to * to }
	bytes := align(header+(len(layout.Fields)+7)/8, 8)
	for i := range layout.Fields {
		f := &layout.Fields[i]
		kind, _, _ := strings.Cut(postgresType(layout, f), "(")
		switch size := postgresSizes[kind]; {
		case size > 0:
			bytes = align(bytes, min(size, 8)) + size
		case kind == "numeric" && f.Type.Kind == change.Decimal:
			bytes += min(3+2*((int(f.Type.Size)-f.Type.Scale+3)/4+(f.Type.Scale+3)/4), longestInline)
		default:
			bytes += int(min(postgresBytes(&f.Type)+1, longestInline))
		}
	}
	return cmp.Or(tooManyColumns(layout, maxPostgresColumns, "PostgreSQL"), tooWide(bytes, maxPostgresRow, "PostgreSQL"))
}

var postgresSizes = map[string]int{"boolean": 1, "smallint": 2, "integer": 4, "bigint": 8, "real": 4, "double precision": 8, "date": 4, "timestamp": 8, "interval": 16}

// postgresBytes is the most that a value takes, in UTF-8.
func postgresBytes(t *change.Type) int64 {
	switch {
	case t.Kind == change.Enum || t.Kind == change.Set:
		if t.Kind == change.Enum && len(t.Labels) > 0 {
			return int64(len(slices.MaxFunc(t.Labels, func(a, b string) int { return len(a) - len(b) })))
		}
		return int64(len(strings.Join(t.Labels, ",")))
	case t.Width() > 0:
		return int64(max(t.Width(), 12))
	case t.Charset == "ascii":
		return maxBytes(t, 1)
	default:
		return maxBytes(t, max(t.CharBytes, 3))
	}
}

// postgresIndexes returns the fields that a B-tree can take together, and the longest of the others, or -1.
func postgresIndexes(layout *change.Layout, positions []int) (short []int, long int) {
	size := func(at int) int64 { return postgresBytes(&layout.Fields[at].Type) + 8 }
	long, total := -1, int64(0)
	for _, at := range positions {
		if f := &layout.Fields[at]; f.Type.Native != "" && layout.InKey(f.ID) && layout.DeclaredKey == nil { // the source's own B-tree has taken it
			short = append(short, at)
		} else if !f.Type.Large && total+size(at) <= maxPostgresKey {
			short, total = append(short, at), total+size(at)
		} else if long < 0 || size(at) > size(long) {
			long = at
		}
	}
	return short, long
}

func (d *postgresDialect) indexesKey(layout *change.Layout) bool {
	short, long := postgresIndexes(layout, layout.KeyPositions())
	return len(short) > 0 && long < 0
}
