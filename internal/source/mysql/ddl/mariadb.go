package ddl

import (
	"errors"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// ownTypes holds the longest text of each of MariaDB's types that is copied as the server prints it.
var ownTypes = map[string]int64{"UUID": 36, "INET4": 15, "INET6": 45}

func ownType(name string) change.Type {
	return change.Type{Kind: change.Text, Size: ownTypes[name], Shape: strings.ToLower(name), Charset: "ascii", Collation: "ascii_bin", CharBytes: 1}
}

// RowEnd is the Generated of the column that says until when a row of a system-versioned table was current.
const RowEnd = "row end"

// A period is a named pair of columns.
type period struct{ name, start, end string }

// period reads what follows PERIOD.
func (p *parser) period() {
	p.accept("IF", "NOT", "EXISTS")
	p.expect("FOR")
	if name, columns := p.name(), p.nameList(); len(columns) == 2 {
		p.periods = append(p.periods, period{name, columns[0], columns[1]})
	}
}

// expandPeriods gives the keys WITHOUT OVERLAPS the columns that the server indexes for their period.
func (p *parser) expandPeriods(indexes []indexDefinition) {
	for i := range indexes {
		parts := indexes[i].parts
		last := len(parts) - 1
		if last < 0 || !parts[last].period {
			continue
		}
		at := slices.IndexFunc(p.periods, func(known period) bool { return change.SameColumnName(known.name, parts[last].column) })
		if at < 0 {
			p.fail(errors.New("the columns of a key's period are not known"))
			return
		}
		indexes[i].parts = append(parts[:last], partDefinition{column: p.periods[at].end}, partDefinition{column: p.periods[at].start})
	}
}

// finishIndexes does to the indexes what MariaDB does unasked. One that is unique and too long to sort holds a
// hash. And the end of a row's life, which it adds to each unique one, is the same in all rows that are current.
func (s Session) finishIndexes(schema *change.Schema) {
	const longestKey = 3072
	for i := range schema.Indexes {
		index, bytes := &schema.Indexes[i], int64(0)
		for _, part := range index.Parts {
			if at := schema.Position(part.ColumnID); at >= 0 {
				bytes += indexedBytes(&schema.Columns[at].Type, part.Prefix)
			}
		}
		index.Hashed = s.MariaDB && index.Unique && !index.Primary && (index.Hashed || bytes > longestKey)
		if last := len(index.Parts) - 1; last > 0 && index.Unique {
			if at := schema.Position(index.Parts[last].ColumnID); at >= 0 && schema.Columns[at].Generated == RowEnd {
				index.Parts = index.Parts[:last]
			}
		}
	}
}

func indexedBytes(t *change.Type, prefix int) int64 {
	switch {
	case !takesPrefix(*t):
		return int64(t.Width())
	case prefix > 0:
		return int64(prefix * max(t.CharBytes, 1))
	case t.Large:
		return longSize
	default:
		return t.Size * int64(max(t.CharBytes, 1))
	}
}
