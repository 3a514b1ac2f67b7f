package sqldb

import (
	"context"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

const (
	postgresTables  = "pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"
	isPostgresTable = " WHERE n.nspname = ? AND c.relname = ?"
)

func (d *postgresDialect) Stamp(ctx context.Context, name change.TableName) (sink.Stamp, bool, error) {
	name = d.Fold(name)
	rows, err := d.query(ctx, "SELECT obj_description(c.oid, 'pg_class') FROM "+postgresTables+isPostgresTable, name.Database, name.Table)
	if len(rows) == 0 {
		return sink.Stamp{}, false, err
	}
	return sink.ParseStamp(rows[0][0]), true, err
}

func (d *postgresDialect) Stamps(ctx context.Context, _ []string) (map[change.TableName]change.CopyID, error) {
	rows, err := d.query(ctx, "SELECT n.nspname, c.relname, d.description FROM "+postgresTables+" JOIN pg_description d ON d.objoid = c.oid "+
		"WHERE d.classoid = 'pg_class'::regclass AND d.objsubid = 0 AND d.description LIKE 'tailrace %'")
	stamps := map[change.TableName]change.CopyID{}
	for _, row := range rows {
		stamps[change.TableName{Database: row[0], Table: row[1]}] = sink.ParseStamp(row[2]).CopyID
	}
	return stamps, err
}

func postgresDefinition(layout *change.Layout, f *change.Field) string {
	return postgresColumn(f.Name) + " " + postgresType(layout, f) + map[bool]string{false: " NOT NULL"}[f.Nullable]
}

func (d *postgresDialect) Create(ctx context.Context, step *change.Step) error {
	layout := step.Copy.Layout
	definition := list(layout.Fields, ", ", func(f change.Field) string { return postgresDefinition(layout, &f) })
	keyName := change.BookkeepingPrefix + "_key_" + step.Copy.ID.String() // an index takes a name among the tables, so it gets one that no table will want
	var additions []string
	if d.indexesKey(layout) {
		definition += ", CONSTRAINT " + doubleQuote(postgresName(keyName)) + " PRIMARY KEY (" + list(postgresNames(layout, layout.KeyPositions()), ", ", doubleQuote) + ")"
	} else {
		additions = d.searchIndexes(&step.Copy, layout.KeyPositions(), keyName)
	}
	for i := range layout.Fields {
		additions = append(additions, d.annotations(&step.Copy, &change.Field{}, &layout.Fields[i])...)
	}
	if err := d.create(ctx, step, definition); err != nil || len(additions) == 0 {
		return err
	}
	return d.run(ctx, additions...)
}

// annotations returns the statements that take a column from one default and comment to another.
func (d *postgresDialect) annotations(c *change.Copy, old, f *change.Field) (statements []string) {
	table, column := d.quoteTable(c.Name), postgresColumn(f.Name)
	if old.Default != f.Default {
		statements = append(statements, "ALTER TABLE "+table+" ALTER COLUMN "+column+" "+postgresDefault(c.Layout, f))
	}
	if old.Comment != f.Comment {
		statements = append(statements, "COMMENT ON COLUMN "+table+"."+column+" IS "+postgresLiteral(&sink.AnyText, []byte(f.Comment)))
	}
	return statements
}

// postgresDefault leaves out one that the column couldn't hold as it is.
func postgresDefault(layout *change.Layout, f *change.Field) string {
	if f.Default.Now {
		return "SET DEFAULT CURRENT_TIMESTAMP"
	}
	if value, fits := f.Type.Parse(nil, []byte(f.Default.Text)); f.Default.Constant && fits {
		if _, rule := postgresFit(&f.Type, value); rule == "" && vetValue(layout, f, value, rule) == nil {
			return "SET DEFAULT " + postgresLiteral(&f.Type, value)
		}
	}
	return "DROP DEFAULT"
}

// Clone doesn't pass on a primary key that long values would overflow, as the first release made it.
func (d *postgresDialect) Clone(ctx context.Context, step *change.Step) error {
	if layout := step.Copy.Layout; !layout.Keyless() && !d.indexesKey(layout) {
		return d.Create(ctx, step)
	}
	if err := d.dropLookupIndexes(ctx, step.Other.Name); err != nil {
		return err
	}
	return d.create(ctx, step, "LIKE "+d.quoteTable(step.Other.Name)+" INCLUDING ALL")
}

func (d *postgresDialect) create(ctx context.Context, step *change.Step, definition string) error {
	if err := d.createSchema(ctx, step.Copy.Name.Database); err != nil {
		return err
	}
	if err := d.exec(ctx, "CREATE TABLE "+d.quoteTable(step.Copy.Name)+" ("+definition+")"); err != nil {
		return err
	}
	return d.Restamp(ctx, step)
}

func (d *postgresDialect) Restamp(ctx context.Context, step *change.Step) error {
	for _, f := range step.Copy.Layout.Fields {
		if postgresColumnName(f.Name) != f.Name {
			d.config.Adjust(step.Copy.Name, f.Name, postgresNameRule, 1)
		}
	}
	return d.exec(ctx, "COMMENT ON TABLE "+d.quoteTable(step.Copy.Name)+" IS "+singleQuote(sink.StampOf(step, 1).String()))
}

// Alter adds columns at the end and moves none. PostgreSQL could place one only
// by writing the table anew, which would lose its grants and break its views.
func (d *postgresDialect) Alter(ctx context.Context, step *change.Step, done int) error {
	if done > 0 {
		return nil
	}
	before, after := step.Other.Layout, step.Copy.Layout
	var clauses, redefinitions, retyped, annotations []string
	for _, f := range before.Fields {
		if after.Field(f.ID) == nil {
			clauses = append(clauses, "DROP COLUMN "+postgresColumn(f.Name))
		}
	}
	for _, r := range slices.Concat(sink.Renames(before, after)...) {
		clauses = append(clauses, "RENAME COLUMN "+postgresColumn(r.From)+" TO "+postgresColumn(r.To))
	}
	for i := range after.Fields {
		f := &after.Fields[i]
		if old := before.Field(f.ID); old != nil {
			redefinitions = append(redefinitions, postgresRedefinitions(after, old, f)...)
			if postgresType(after, old) != postgresType(after, f) {
				retyped = append(retyped, postgresColumnName(f.Name))
			}
			if !step.Copy.Adopted() {
				annotations = append(annotations, d.annotations(&step.Copy, old, f)...)
			}
			continue
		}
		annotations = append(annotations, d.annotations(&step.Copy, &change.Field{}, f)...)
		initial, err := d.initial(&step.Copy, f)
		if err != nil {
			return err
		}
		clauses = append(clauses, "ADD COLUMN "+postgresDefinition(after, f)+" DEFAULT "+initial, "ALTER COLUMN "+postgresColumn(f.Name)+" DROP DEFAULT")
	}
	if slices.ContainsFunc(after.Fields, func(f change.Field) bool { return before.Field(f.ID) != nil && !before.Field(f.ID).Type.Equal(&f.Type) }) {
		if err := d.dropLookupIndexes(ctx, step.Copy.Name); err != nil {
			return err
		}
	}
	table := d.quoteTable(step.Copy.Name)
	for _, clause := range clauses {
		if err := d.exec(ctx, "ALTER TABLE "+table+" "+clause); err != nil {
			return err
		}
	}
	if len(redefinitions) > 0 { // together, so that the table is rewritten once at most
		if err := d.retype(ctx, table, retyped, "ALTER TABLE "+table+" "+strings.Join(redefinitions, ", ")); err != nil {
			return err
		}
	}
	if len(annotations) > 0 {
		if err := d.run(ctx, annotations...); err != nil {
			return err
		}
	}
	return d.Restamp(ctx, step)
}

func postgresRedefinitions(layout *change.Layout, old, f *change.Field) (clauses []string) {
	column := "ALTER COLUMN " + postgresColumn(f.Name)
	if kind := postgresType(layout, f); kind != postgresType(layout, old) {
		clauses = append(clauses, column+" TYPE "+kind)
	}
	if f.Nullable != old.Nullable {
		clauses = append(clauses, column+map[bool]string{true: " DROP", false: " SET"}[f.Nullable]+" NOT NULL")
	}
	return clauses
}

// initial spells what existing rows get in an added field.
func (d *postgresDialect) initial(c *change.Copy, f *change.Field) (string, error) {
	if f.Initial.Null {
		return "NULL", nil
	}
	value, _ := f.Type.Parse(nil, f.Initial.Text) // it was printed from this type
	_, rule := postgresFit(&f.Type, value)
	if rule != "" {
		d.config.Adjust(c.Name, f.Name, rule, 1)
	}
	return postgresLiteral(&f.Type, value), vetValue(c.Layout, f, value, rule)
}

func (d *postgresDialect) Truncate(ctx context.Context, step *change.Step) error {
	return d.exec(ctx, "TRUNCATE TABLE "+d.quoteTable(step.Copy.Name))
}

func (d *postgresDialect) CarryOver(ctx context.Context, step *change.Step) error {
	matches, assignments := carryClauses(step, postgresColumn, "")
	return d.exec(ctx, "UPDATE "+d.quoteTable(step.Copy.Name)+" AS fresh SET "+assignments+" FROM "+d.quoteTable(step.Other.Name)+" AS old WHERE "+matches)
}

func (d *postgresDialect) Move(ctx context.Context, step *change.Step, swap bool) error {
	if swap {
		return d.swap(ctx, step)
	}
	if err := d.createSchema(ctx, step.Copy.Name.Database); err != nil {
		return err
	}
	return d.run(ctx, d.moving(step.Other.Name, step.Copy.Name)...)
}

// moving changes schemas under a spare name, since either of the table's own may be taken in the other schema.
func (d *postgresDialect) moving(from, to change.TableName) (statements []string) {
	if from.Database != to.Database {
		spare := change.TableName{Database: from.Database, Table: spareTable}
		statements = append(d.moving(from, spare), "ALTER TABLE "+d.quoteTable(spare)+" SET SCHEMA "+doubleQuote(postgresName(to.Database)))
		from = change.TableName{Database: to.Database, Table: spareTable}
	}
	return append(statements, "ALTER TABLE "+d.quoteTable(from)+" RENAME TO "+doubleQuote(postgresName(to.Table)))
}

func (d *postgresDialect) Drop(ctx context.Context, name change.TableName) error {
	return d.exec(ctx, "DROP TABLE "+d.quoteTable(name))
}
