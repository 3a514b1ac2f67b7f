package sqldb

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/crash"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

const isTable = " WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ?"

func (d *mysqlDialect) Stamp(ctx context.Context, name change.TableName) (sink.Stamp, bool, error) {
	rows, err := d.query(ctx, "SELECT TABLE_COMMENT FROM information_schema.TABLES"+isTable, name.Database, name.Table)
	if len(rows) == 0 {
		return sink.Stamp{}, false, err
	}
	return sink.ParseStamp(rows[0][0]), true, err
}

func (d *mysqlDialect) Stamps(ctx context.Context, databases []string) (map[change.TableName]change.CopyID, error) {
	stamps := map[change.TableName]change.CopyID{}
	for _, database := range databases {
		rows, err := d.query(ctx, "SELECT TABLE_SCHEMA, TABLE_NAME, TABLE_COMMENT FROM information_schema.TABLES "+
			"WHERE TABLE_TYPE = 'BASE TABLE' AND TABLE_SCHEMA = ? AND TABLE_COMMENT LIKE 'tailrace %'", d.Fold(change.TableName{Database: database}).Database)
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			stamps[d.Fold(change.TableName{Database: row[0], Table: row[1]})] = sink.ParseStamp(row[2]).CopyID
		}
	}
	return stamps, nil
}

func comment(step *change.Step) string {
	return "COMMENT = " + string(sink.AppendMySQLString(nil, []byte(sink.StampOf(step, 1).String())))
}

func (d *mysqlDialect) Create(ctx context.Context, step *change.Step) error {
	if err := d.createDatabase(ctx, step.Copy.Name.Database); err != nil {
		return err
	}
	layout := step.Copy.Layout
	if d.rowBytes(layout) <= d.maxRow {
		if err := d.create(ctx, step, layout); !hasNumber(err, rowTooLarge, columnTooLong) {
			return err
		}
	}
	return d.create(ctx, step, outOfLine(layout))
}

const rowTooLarge, columnTooLong = 1118, 1074

func hasNumber(err error, numbers ...uint16) bool {
	var server *mysql.MySQLError
	return errors.As(err, &server) && slices.Contains(numbers, server.Number)
}

// hiddenKey is for a server that takes no table without a primary key.
const hiddenKey = change.BookkeepingPrefix + "_row BIGINT UNSIGNED NOT NULL AUTO_INCREMENT /*!80023 INVISIBLE */ /*M!100303 INVISIBLE */ PRIMARY KEY"

func (d *mysqlDialect) create(ctx context.Context, step *change.Step, layout *change.Layout) error {
	definition := list(layout.Fields, ", ", func(f change.Field) string { return d.annotated(layout, &f, mysqlDefault(&f)) })
	if d.indexesKey(layout) {
		definition += ", PRIMARY KEY (" + list(layout.Key, ", ", func(part change.KeyPart) string {
			name := sink.Backquote(layout.Field(part.FieldID).Name)
			if part.Prefix > 0 {
				return fmt.Sprintf("%s(%d)", name, part.Prefix)
			}
			return name
		}) + ")"
	} else if !layout.Keyless() {
		definition += ", KEY " + change.BookkeepingPrefix + "_key (" + d.searchIndex(layout, layout.KeyPositions()) + ")"
	}
	if d.requiresKeys && !d.indexesKey(layout) {
		definition += ", " + hiddenKey
	}
	return d.exec(ctx, "CREATE TABLE "+d.quoteTable(step.Copy.Name)+" ("+definition+") ENGINE = InnoDB "+comment(step))
}

func (d *mysqlDialect) Clone(ctx context.Context, step *change.Step) error {
	const needsKey, mariaDBNeedsKey = 3750, 1173
	if d.rowBytes(step.Copy.Layout) > d.maxRow { // the old copy may keep its strings in line
		return d.Create(ctx, step)
	}
	err := d.exec(ctx, "CREATE TABLE "+d.quoteTable(step.Copy.Name)+" LIKE "+d.quoteTable(step.Other.Name))
	if hasNumber(err, needsKey, mariaDBNeedsKey) { // the server didn't ask for one when the old copy was made
		return d.Create(ctx, step)
	} else if err != nil {
		return err
	}
	crash.At(crash.StepHalfApplied)
	return d.Restamp(ctx, step)
}

func (d *mysqlDialect) Restamp(ctx context.Context, step *change.Step) error {
	return d.exec(ctx, "ALTER TABLE "+d.quoteTable(step.Copy.Name)+" "+comment(step))
}

// Alter is one statement, whose clauses may use each other's names.
func (d *mysqlDialect) Alter(ctx context.Context, step *change.Step, done int) error {
	if done > 0 {
		return nil
	}
	before, after := step.Other.Layout, step.Copy.Layout
	if step.Copy.Adopted() {
		return d.alter(ctx, step, before, after)
	}
	if d.rowBytes(after) <= d.maxRow {
		if err := d.alter(ctx, step, before, after); !hasNumber(err, rowTooLarge, columnTooLong) {
			return err
		}
	}
	// A column that is out of line already is then defined again as it is, which costs nothing.
	return d.alter(ctx, step, before, outOfLine(after))
}

func (d *mysqlDialect) alter(ctx context.Context, step *change.Step, before, after *change.Layout) error {
	var clauses []string
	for _, f := range before.Fields {
		if after.Field(f.ID) == nil {
			clauses = append(clauses, "DROP COLUMN "+sink.Backquote(f.Name))
		}
	}
	reordered, place := sink.Reordered(before, after), " FIRST"
	for i := range after.Fields {
		f := &after.Fields[i]
		definition := d.annotated(after, f, mysqlDefault(f))
		switch old := before.Field(f.ID); {
		case old == nil:
			clauses = append(clauses, "ADD COLUMN "+d.annotated(after, f, mysqlInitial(f))+place)
		case f.UserType != nil && old.Nullable == f.Nullable, step.Copy.Adopted() && d.sameButForName(before, after, f):
			// A column of the user's table keeps its place, default and comment.
			if old.Name != f.Name {
				clauses = append(clauses, "RENAME COLUMN "+sink.Backquote(old.Name)+" TO "+sink.Backquote(f.Name))
			}
		case reordered && !step.Copy.Adopted():
			clauses = append(clauses, "CHANGE COLUMN "+sink.Backquote(old.Name)+" "+definition+place)
		case d.annotated(before, old, mysqlDefault(old)) != definition:
			clauses = append(clauses, "CHANGE COLUMN "+sink.Backquote(old.Name)+" "+definition)
		}
		place = " AFTER " + sink.Backquote(f.Name)
	}
	return d.exec(ctx, "ALTER TABLE "+d.quoteTable(step.Copy.Name)+" "+strings.Join(append(clauses, comment(step)), ", "))
}

func (d *mysqlDialect) sameButForName(before, after *change.Layout, f *change.Field) bool {
	renamed := *before.Field(f.ID)
	renamed.Name = f.Name
	return d.columnDefinition(before, &renamed) == d.columnDefinition(after, f)
}

// annotated is a column's definition with a default and its comment, which the server keeps in utf8mb3.
func (d *mysqlDialect) annotated(layout *change.Layout, f *change.Field, defaultClause string) string {
	definition := d.columnDefinition(layout, f) + defaultClause
	if f.Comment == "" {
		return definition
	}
	comment := strings.Map(func(r rune) rune { return map[bool]rune{true: '?', false: r}[r > 0xffff] }, f.Comment)
	return definition + " COMMENT " + string(sink.AppendMySQLString(nil, []byte(comment)))
}

// takesOnlyExpressions reports whether a type's default must be one, whose text the server stores and parses again.
func takesOnlyExpressions(t *change.Type) bool {
	return t.Large || t.Kind == change.JSON || t.Kind == change.Geometry || t.Kind == change.Embedding
}

func mysqlDefault(f *change.Field) string {
	switch value, fits := f.Type.Parse(nil, []byte(f.Default.Text)); {
	case f.Default.Now:
		return fmt.Sprintf(" DEFAULT CURRENT_TIMESTAMP(%d)", f.Type.Scale)
	case !f.Default.Constant || !fits || takesOnlyExpressions(&f.Type):
		return ""
	default:
		return " DEFAULT " + string(appendLiteral(nil, &f.Type, value))
	}
}

// mysqlInitial gives existing rows an added field's Initial. They get a zero or the first label unasked.
func mysqlInitial(f *change.Field) string {
	t := &f.Type
	value, _ := t.Parse(nil, f.Initial.Text) // it was printed from this type
	isImplicit := len(value) == 0 || (t.Width() > 0 || t.Kind == change.Binary && t.Fixed) && len(bytes.Trim(value, "\x00")) == 0
	if t.Kind == change.Enum {
		isImplicit = string(value) == t.Labels[0]
	}
	switch {
	case f.Initial.Null || isImplicit && !f.Nullable && mysqlDefault(f) == "":
		return ""
	case takesOnlyExpressions(t):
		if t.IsText() {
			return fmt.Sprintf(" DEFAULT (CONVERT(x'%x' USING utf8mb4))", value)
		}
		return fmt.Sprintf(" DEFAULT (x'%x')", value)
	default:
		return " DEFAULT " + string(appendLiteral(nil, t, value))
	}
}

func (d *mysqlDialect) Truncate(ctx context.Context, step *change.Step) error {
	return d.exec(ctx, "TRUNCATE TABLE "+d.quoteTable(step.Copy.Name))
}

func (d *mysqlDialect) CarryOver(ctx context.Context, step *change.Step) error {
	matches, assignments := carryClauses(step, sink.Backquote, "fresh.")
	return d.exec(ctx, "UPDATE "+d.quoteTable(step.Copy.Name)+" fresh JOIN "+d.quoteTable(step.Other.Name)+" old ON "+matches+" SET "+assignments)
}

// carryClauses returns the join and the assignments of a CarryOver step, between tables called fresh and old.
func carryClauses(step *change.Step, quote func(string) string, assigned string) (matches, assignments string) {
	next, old := step.Copy.Layout, step.Other.Layout
	pair := func(prefix string, id int) string {
		return prefix + quote(next.Field(id).Name) + " = old." + quote(old.Field(id).Name)
	}
	return list(old.Key, " AND ", func(part change.KeyPart) string { return pair("fresh.", part.FieldID) }),
		list(next.CarriedFrom(old), ", ", func(f change.Field) string { return pair(assigned, f.ID) })
}

func (d *mysqlDialect) Move(ctx context.Context, step *change.Step, swap bool) error {
	from, to := step.Other.Name, step.Copy.Name
	if err := d.createDatabase(ctx, to.Database); err != nil {
		return err
	}
	a, b := d.quoteTable(from), d.quoteTable(to)
	if !swap {
		return d.exec(ctx, "RENAME TABLE "+a+" TO "+b)
	}
	if err := d.carryIndexes(ctx, step); err != nil {
		return err
	}
	spare := d.quoteTable(change.TableName{Database: to.Database, Table: spareTable})
	return d.exec(ctx, "RENAME TABLE "+b+" TO "+spare+", "+a+" TO "+b+", "+spare+" TO "+a)
}

// spareTable is a name that is used only within one statement or transaction.
const spareTable = change.BookkeepingPrefix + "_spare"

func (d *mysqlDialect) Drop(ctx context.Context, name change.TableName) error {
	return d.exec(ctx, "DROP TABLE "+d.quoteTable(name))
}
