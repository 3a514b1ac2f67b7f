package sqldb

import (
	"errors"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

const maxSQLiteColumns, maxSQLiteConditions = 2000, 990

func (d *sqliteDialect) ColumnName(name string) string { return name }

func (d *sqliteDialect) Refusal(layout *change.Layout) error {
	switch {
	case !layout.Keyless():
		return tooManyColumns(layout, maxSQLiteColumns, "SQLite")
	case sqliteRowID(layout) == "":
		return errNoRowID
	default:
		return tooManyColumns(layout, maxSQLiteConditions, "SQLite without a key")
	}
}

var errNoRowID = errors.New("its columns take all three names of SQLite's row id, so one of two equal rows can't be deleted; " +
	"give the table a key, or give one of rowid, _rowid_ and oid another name with a field_rename transform")

// sqliteRowID returns a name of the row id that no column has, or "".
func sqliteRowID(layout *change.Layout) string {
	for _, name := range []string{"rowid", "_rowid_", "oid"} {
		if layout.Find(name) < 0 {
			return name
		}
	}
	return ""
}

func (d *sqliteDialect) indexesKey(layout *change.Layout) bool { return !layout.Keyless() }
