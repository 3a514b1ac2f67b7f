package judge

import (
	"fmt"
	"slices"
	"strings"
)

// A kind is a family of MySQL types whose values share a canonical text.
type kind int

const (
	kindText      kind = iota // UTF-8, as SELECT returns it; JSON, ENUM and SET too
	kindBytes                 // as SELECT returns them; geometry too
	kindVector                // little-endian float32s
	kindInteger               // decimal digits; YEAR and BIT too
	kindDecimal               // as SELECT prints it, without ZEROFILL's padding
	kindFloat                 // widened exactly, then as kindDouble
	kindDouble                // the shortest digits that give back the same bits
	kindDate                  // as SELECT prints it
	kindDatetime              // as SELECT prints it
	kindTimestamp             // as SELECT prints it in UTC
	kindTime                  // as SELECT prints it
)

func kindOf(dataType string) (kind, error) {
	switch dataType {
	case "char", "varchar", "tinytext", "text", "mediumtext", "longtext", "json", "enum", "set", "uuid", "inet4", "inet6":
		return kindText, nil
	case "binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob", "geometry", "point", "linestring",
		"polygon", "multipoint", "multilinestring", "multipolygon", "geomcollection", "geometrycollection":
		return kindBytes, nil
	case "vector":
		return kindVector, nil
	case "tinyint", "smallint", "mediumint", "int", "bigint", "year", "bit":
		return kindInteger, nil
	case "decimal":
		return kindDecimal, nil
	case "float":
		return kindFloat, nil
	case "double":
		return kindDouble, nil
	case "date":
		return kindDate, nil
	case "datetime":
		return kindDatetime, nil
	case "timestamp":
		return kindTimestamp, nil
	case "time":
		return kindTime, nil
	}
	return 0, fmt.Errorf("the judge doesn't know the type %s", dataType)
}

// A column is a MySQL column as information_schema shows it, or the one that stands for a PostgreSQL column.
type column struct {
	name       string
	kind       kind
	dataType   string // "int"
	columnType string // "int(6) unsigned zerofill"
	precision  int    // of a decimal
	scale      int    // digits after the point, of a decimal or a time
	native     string // in PostgreSQL
	nullable   bool
	inKey      bool
	plain      bool // neither generated nor invisible
	crowded    bool // the table's strings can take more than half of an InnoDB page
}

func (c column) unsigned() bool { return strings.Contains(c.columnType, " unsigned") }

type table struct {
	name    string
	columns []column
}

func (t table) hasColumn(name string) bool {
	return slices.ContainsFunc(t.columns, func(c column) bool { return c.name == name })
}

func (t table) hasKey() bool {
	return slices.ContainsFunc(t.columns, func(c column) bool { return c.inKey })
}

// pairColumns matches the compared columns by name, and checks order and types.
func (c comparison) pairColumns(source table, stored []storedColumn) ([]pair, Differences) {
	only := c.options.Columns[source.name]
	compared := func(name string) bool { return len(only) == 0 || slices.Contains(only, name) }
	var found Differences
	report := func(column, format string, args ...any) {
		found = append(found, Difference{Table: source.name, Column: column, Problem: fmt.Sprintf(format, args...)})
	}

	for _, name := range only {
		if !source.hasColumn(name) {
			report(name, "not at the source")
		}
	}
	declared, names := map[string]storedColumn{}, source.columnNames()
	var copyOrder []string
	for _, s := range stored {
		if name := original(s.name, names); source.hasColumn(name) && compared(name) {
			declared[name] = s
			copyOrder = append(copyOrder, name)
		} else if len(only) == 0 {
			report(s.name, "only in the copy")
		}
	}

	var pairs []pair
	for _, col := range source.columns {
		if !compared(col.name) {
			continue
		}
		got, ok := declared[col.name]
		if !ok {
			report(col.name, "missing from the copy")
			continue
		}
		if allowed := c.copy.types(col); !c.options.AnyTypes && len(allowed) > 0 && !slices.Contains(allowed, got.declared) {
			report(col.name, "a copy of %s should be %s, but is %s", col.columnType, strings.Join(allowed, " or "), got.declared)
		}
		pairs = append(pairs, pair{col, got.declared, got.name})
	}

	for i, p := range pairs {
		if copyOrder[i] != p.name {
			report(p.name, "out of place in the copy, which has %s", strings.Join(copyOrder, ", "))
			break
		}
	}
	return pairs, found
}
