package sqldb

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// When two tables swap, the one that takes a name also gets the indexes that the user
// gave the one before it. A unique index goes only to a new copy of the same table.

func (d *mysqlDialect) indexesOf(ctx context.Context, name change.TableName) ([][]string, error) {
	return d.query(ctx, "SELECT INDEX_NAME, NON_UNIQUE, INDEX_TYPE, COLUMN_NAME, SUB_PART, COLLATION FROM information_schema.STATISTICS"+
		isTable+" AND INDEX_NAME != 'PRIMARY' ORDER BY INDEX_NAME, SEQ_IN_INDEX", name.Database, name.Table)
}

func (d *mysqlDialect) carryIndexes(ctx context.Context, step *change.Step) error {
	parts, err := d.indexesOf(ctx, step.Copy.Name)
	if err != nil || len(parts) == 0 {
		return err
	}
	present, err := d.indexesOf(ctx, step.Other.Name)
	for len(parts) > 0 && err == nil {
		name, unique, kind := parts[0][0], parts[0][1] == "0", parts[0][2]
		var columns []string
		for ; len(parts) > 0 && parts[0][0] == name; parts = parts[1:] {
			column := sink.Backquote(parts[0][3])
			if prefix := parts[0][4]; prefix != "" && kind != "SPATIAL" {
				column += "(" + prefix + ")"
			}
			columns = append(columns, column+map[string]string{"D": " DESC"}[parts[0][5]])
		}
		if slices.ContainsFunc(present, func(part []string) bool { return part[0] == name }) || unique && !sink.PlacesShadow(step) {
			continue
		}
		if unique {
			kind = "UNIQUE"
		} else if kind != "FULLTEXT" && kind != "SPATIAL" {
			kind = ""
		}
		err = sink.LoseIndex(d.log, step, name, d.exec(ctx, fmt.Sprintf("ALTER TABLE %s ADD %s INDEX %s (%s)",
			d.quoteTable(step.Other.Name), kind, sink.Backquote(name), strings.Join(columns, ", "))))
	}
	return err
}

// swapWithIndexes moves the indexes, since their names are the database's and not the table's.
func (d *sqliteDialect) swapWithIndexes(ctx context.Context, step *change.Step, swap func() error) error {
	indexes, err := d.query(ctx, `SELECT l.name, s.sql, l."unique", (SELECT IFNULL(MAX(c.name), '') FROM pragma_index_info(l.name) c `+
		`WHERE c.name COLLATE NOCASE NOT IN (SELECT name FROM pragma_table_xinfo(?2))) `+
		`FROM pragma_index_list(?1) l JOIN sqlite_schema s ON s.name = l.name WHERE s.sql IS NOT NULL`, step.Copy.Name.Table, step.Other.Name.Table)
	if err == nil {
		err = swap()
	}
	for _, index := range indexes {
		name, statement, missing := index[0], index[1], index[3]
		switch {
		case err != nil || index[2] == "1" && !sink.PlacesShadow(step):
		case missing != "": // SQLite would take the quoted name for a text
			err = sink.LoseIndex(d.log, step, name, fmt.Errorf("the new copy has no column %s", missing))
		default:
			if err = d.run(ctx, "SAVEPOINT carry", "DROP INDEX "+doubleQuote(name), statement, "RELEASE carry"); err != nil && !change.IsTransient(err) {
				_ = sink.LoseIndex(d.log, step, name, err)
				err = d.run(ctx, "ROLLBACK TO carry", "RELEASE carry")
			}
		}
	}
	return err
}

// indexesOf returns each index's name, its name with its schema, "UNIQUE" or "", and its definition from USING on.
func (d *postgresDialect) indexesOf(ctx context.Context, table string) ([][]string, error) {
	return d.query(ctx, "SELECT x.relname, x.oid::regclass::text, CASE WHEN i.indisunique THEN 'UNIQUE' END, "+
		"split_part(pg_get_indexdef(x.oid), format(' ON %I.%I ', n.nspname, c.relname), 2) FROM "+postgresTables+
		" JOIN pg_index i ON i.indrelid = c.oid JOIN pg_class x ON x.oid = i.indexrelid WHERE c.oid = ?::regclass AND NOT i.indisprimary ORDER BY 1", table)
}

// carryIndexes follows the swap. A new copy's indexes take over their names too.
func (d *postgresDialect) carryIndexes(ctx context.Context, step *change.Step) error {
	table, isCopy := d.quoteTable(step.Copy.Name), sink.PlacesShadow(step)
	wanted, err := d.indexesOf(ctx, d.quoteTable(step.Other.Name))
	if err != nil || len(wanted) == 0 {
		return err
	}
	cloned, err := d.indexesOf(ctx, table)
	for i, index := range wanted {
		name, unique, definition := doubleQuote(index[0]), index[2], index[3]
		at := slices.IndexFunc(cloned, func(other []string) bool { return slices.Equal(other[2:], index[2:]) })
		statements := []string{fmt.Sprintf(`ALTER INDEX %s RENAME TO %s`, index[1],
			doubleQuote(postgresName(fmt.Sprintf("%s_index_%s_%d_%d", change.BookkeepingPrefix, step.Copy.ID, step.ID, i))))}
		switch {
		case err != nil || !isCopy && (at >= 0 || unique != ""):
			continue
		case !isCopy:
			statements = []string{"CREATE INDEX ON " + table + " " + definition}
		case at >= 0:
			statements, cloned = append(statements, "ALTER INDEX "+cloned[at][1]+" RENAME TO "+name), slices.Delete(cloned, at, at+1)
		default:
			statements = append(statements, fmt.Sprintf("CREATE %s INDEX %s ON %s %s", unique, name, table, definition))
		}
		err = sink.LoseIndex(d.log, step, index[0], d.withSavepoint(ctx, func() error { return d.run(ctx, statements...) }))
	}
	return err
}
