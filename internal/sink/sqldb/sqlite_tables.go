package sqldb

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

func (d *sqliteDialect) exists(ctx context.Context, table string) (bool, error) {
	if d.conn == nil {
		return false, nil
	}
	rows, err := d.query(ctx, "SELECT 1 FROM pragma_table_info(?) LIMIT 1", table)
	if err != nil {
		return false, d.cannotOpen(err)
	}
	return len(rows) > 0, nil
}

func (d *sqliteDialect) Stamp(ctx context.Context, name change.TableName) (sink.Stamp, bool, error) {
	if exists, err := d.exists(ctx, name.Table); !exists {
		return sink.Stamp{}, false, err
	}
	if stamped, err := d.exists(ctx, stampTable); !stamped {
		return sink.Stamp{}, true, err
	}
	rows, err := d.query(ctx, "SELECT IFNULL(MAX(stamp), '') FROM "+stampTable+" WHERE name = ?", name.Table)
	if err != nil {
		return sink.Stamp{}, false, err
	}
	return sink.ParseStamp(rows[0][0]), true, nil
}

func (d *sqliteDialect) Stamps(ctx context.Context, _ []string) (map[change.TableName]change.CopyID, error) {
	stamps := map[change.TableName]change.CopyID{}
	if stamped, err := d.exists(ctx, stampTable); !stamped {
		return stamps, err
	}
	rows, err := d.query(ctx, "SELECT s.name, s.stamp FROM sqlite_schema t JOIN "+stampTable+" s ON s.name = t.name WHERE t.type = 'table'")
	for _, row := range rows {
		stamps[d.Fold(change.TableName{Table: row[0]})] = sink.ParseStamp(row[1]).CopyID
	}
	return stamps, err
}

// run executes statements in turn, within the step's transaction.
func (d *sqliteDialect) run(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if err := d.exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

func sqliteColumn(f change.Field) string {
	return doubleQuote(f.Name) + " " + sqliteType(&f) + map[bool]string{false: " NOT NULL"}[f.Nullable]
}

func sqliteCreate(table string, layout *change.Layout) string {
	definition := list(layout.Fields, ", ", sqliteColumn)
	if !layout.Keyless() {
		definition += ", PRIMARY KEY (" + list(layout.KeyPositions(), ", ", func(at int) string { return doubleQuote(layout.Fields[at].Name) }) + ")"
	}
	return "CREATE TABLE " + doubleQuote(table) + " (" + definition + ")"
}

func (d *sqliteDialect) Create(ctx context.Context, step *change.Step) error {
	if err := d.exec(ctx, sqliteCreate(step.Copy.Name.Table, step.Copy.Layout)); err != nil {
		return err
	}
	return d.Restamp(ctx, step)
}

// Clone leaves the user's indexes to Move.
func (d *sqliteDialect) Clone(ctx context.Context, step *change.Step) error {
	return d.Create(ctx, step)
}

func (d *sqliteDialect) Restamp(ctx context.Context, step *change.Step) error {
	return d.exec(ctx, "REPLACE INTO "+stampTable+" VALUES (?, ?)", step.Copy.Name.Table, sink.StampOf(step, 1).String())
}

func (d *sqliteDialect) Alter(ctx context.Context, step *change.Step, done int) error {
	if done > 0 {
		return nil
	}
	before, after := step.Other.Layout, step.Copy.Layout
	alter := "ALTER TABLE " + d.quoteTable(step.Copy.Name)
	var statements []string
	for _, f := range before.Fields {
		if after.Field(f.ID) == nil {
			statements = append(statements, alter+" DROP COLUMN "+doubleQuote(f.Name))
		}
	}
	if len(statements) > 0 {
		if err := d.dropLookupIndexes(ctx, step.Copy.Name); err != nil {
			return err
		}
	}
	for _, r := range slices.Concat(sink.Renames(before, after)...) {
		statements = append(statements, alter+" RENAME COLUMN "+doubleQuote(r.From)+" TO "+doubleQuote(r.To))
	}
	additions, inPlace := sqliteAdditions(before, after)
	if step.Copy.Adopted() {
		additions = nil
	}
	for _, addition := range additions {
		statements = append(statements, alter+" ADD COLUMN "+addition)
	}
	err := d.run(ctx, statements...)
	if err == nil && step.Copy.Adopted() {
		err = d.extend(ctx, step)
	} else if err == nil && !inPlace {
		err = d.rebuild(ctx, step)
	}
	if err != nil {
		return err
	}
	return d.Restamp(ctx, step)
}

// sqliteAdditions returns the columns to add, if that is all that is left to
// do. SQLite adds only at the end, and can't redefine or move a column.
func sqliteAdditions(before, after *change.Layout) (additions []string, inPlace bool) {
	for _, f := range after.Fields {
		old := before.Field(f.ID)
		if old == nil {
			value, spelt := sqliteDefault(&f)
			if additions = append(additions, sqliteColumn(f)+" DEFAULT "+value); !spelt {
				return nil, false
			}
		} else if len(additions) > 0 || old.Nullable != f.Nullable || sqliteType(old) != sqliteType(&f) || old.Type.TextSuffix(&f.Type) != "" {
			return nil, false
		}
	}
	if sink.Reordered(before, after) {
		return nil, false
	}
	return additions, true
}

func sqliteInitial(f *change.Field) any {
	if f.Initial.Null {
		return nil
	}
	value, _ := f.Type.Parse(nil, f.Initial.Text) // it was printed from this type
	return sqliteValue(&f.Type, value)
}

// sqliteDefault spells an added field's Initial, unless SQLite might read it back otherwise.
func sqliteDefault(f *change.Field) (literal string, spelt bool) {
	switch value := sqliteInitial(f).(type) {
	case nil:
		return "NULL", true
	case []byte:
		return fmt.Sprintf("x'%x'", value), true
	case string:
		return "'" + strings.ReplaceAll(value, "'", "''") + "'", bytes.IndexByte(f.Initial.Text, 0) < 0
	case float64:
		return fmt.Sprintf("%.4f", value), value*16 == float64(int32(value*16))
	default:
		return fmt.Sprint(value), true
	}
}

// rebuild copies a table within SQLite, once its columns have their new names, and keeps the user's indexes and triggers.
func (d *sqliteDialect) rebuild(ctx context.Context, step *change.Step) error {
	before, after, table := step.Other.Layout, step.Copy.Layout, d.quoteTable(step.Copy.Name)
	attached, err := d.query(ctx, "SELECT sql FROM sqlite_schema WHERE tbl_name = ? COLLATE NOCASE AND type != 'table' AND sql IS NOT NULL", step.Copy.Name.Table)
	if err != nil {
		return err
	}
	var arguments []any
	values := list(after.Fields, ", ", func(f change.Field) string {
		switch old := before.Field(f.ID); {
		case old == nil:
			arguments = append(arguments, sqliteInitial(&f))
			return "?"
		case old.Type.TextSuffix(&f.Type) != "":
			return doubleQuote(f.Name) + " || '" + old.Type.TextSuffix(&f.Type) + "'"
		default:
			return doubleQuote(f.Name)
		}
	})
	if err := d.exec(ctx, sqliteCreate(spareTable, after)); err != nil {
		return err
	}
	if err := d.exec(ctx, "INSERT INTO "+spareTable+" SELECT "+values+" FROM "+table, arguments...); err != nil {
		return err
	}
	return d.run(ctx, append([]string{"DROP TABLE " + table, "ALTER TABLE " + spareTable + " RENAME TO " + table}, slices.Concat(attached...)...)...)
}

func (d *sqliteDialect) Truncate(ctx context.Context, step *change.Step) error {
	return d.exec(ctx, "DELETE FROM "+d.quoteTable(step.Copy.Name))
}

func (d *sqliteDialect) CarryOver(ctx context.Context, step *change.Step) error {
	matches, assignments := carryClauses(step, doubleQuote, "")
	return d.exec(ctx, "UPDATE "+d.quoteTable(step.Copy.Name)+" AS fresh SET "+assignments+" FROM "+d.quoteTable(step.Other.Name)+" AS old WHERE "+matches)
}

func (d *sqliteDialect) Move(ctx context.Context, step *change.Step, swap bool) error {
	from, to := step.Other.Name.Table, step.Copy.Name.Table
	if !swap {
		return d.rename(ctx, sink.Rename{From: from, To: to})
	}
	return d.swapWithIndexes(ctx, step, func() error {
		return d.rename(ctx, sink.Rename{From: to, To: spareTable}, sink.Rename{From: from, To: to}, sink.Rename{From: spareTable, To: from})
	})
}

func (d *sqliteDialect) rename(ctx context.Context, moves ...sink.Rename) error {
	for _, m := range moves {
		if err := d.exec(ctx, "ALTER TABLE "+doubleQuote(m.From)+" RENAME TO "+doubleQuote(m.To)); err != nil {
			return err
		}
		if err := d.exec(ctx, "UPDATE OR REPLACE "+stampTable+" SET name = ? WHERE name = ?", m.To, m.From); err != nil {
			return err
		}
	}
	return nil
}

func (d *sqliteDialect) Drop(ctx context.Context, name change.TableName) error {
	if err := d.exec(ctx, "DROP TABLE "+d.quoteTable(name)); err != nil {
		return err
	}
	return d.exec(ctx, "DELETE FROM "+stampTable+" WHERE name = ?", name.Table)
}
