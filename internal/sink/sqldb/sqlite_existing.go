package sqldb

import (
	"context"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

func (d *sqliteDialect) fit(ctx context.Context, name change.TableName, plain *change.Layout, zone change.Zone) (change.FitResult, error) {
	definition, err := d.query(ctx, "SELECT upper(sql) FROM sqlite_schema WHERE type = 'table' AND name = ? COLLATE NOCASE", name.Table)
	if err != nil || len(definition) == 0 {
		return sink.Mismatch("it is a view; name a table"), err
	}
	if text := strings.Join(strings.Fields(definition[0][0]), " "); strings.Contains(text, "ON CONFLICT REPLACE") || strings.Contains(text, "ON CONFLICT IGNORE") {
		return sink.Mismatch("its ON CONFLICT clause would lose rows without a word; remove that"), nil
	}
	rows, err := d.query(ctx, `SELECT name, type, NOT "notnull", hidden > 1, "notnull" AND dflt_value IS NULL AND NOT pk AND NOT hidden FROM pragma_table_xinfo(?)`, name.Table)
	if err != nil {
		return change.FitResult{}, err
	}
	unique, err := d.query(ctx, `SELECT l.name, c.name, c.coll FROM pragma_index_list(?1) l, pragma_index_xinfo(l.name) c WHERE l."unique" AND NOT l.partial AND c.key `+
		`UNION ALL SELECT '', name, 'BINARY' FROM pragma_table_info(?1) WHERE pk`, name.Table)
	columns := make([]sink.Column, len(rows))
	for i, row := range rows {
		columns[i] = sink.Column{Name: row[0], Type: row[1], Nullable: row[2] == "1", Computed: row[3] == "1", Required: row[4] == "1"}
	}
	fit := sink.Match(plain, columns, zone, func(f *change.Field, _ int) string {
		loose := slices.ContainsFunc(unique, func(part []string) bool { return part[1] == f.Name && !strings.EqualFold(part[2], "BINARY") })
		if loose && plain.InKey(f.ID) && f.Type.IsText() && !strings.HasSuffix(f.Type.Collation, "_ci") {
			return "has a collation under which two of the source's keys may be equal"
		}
		return holdInSQLite(f)
	})
	if fit.Layout != nil {
		fit.Layout.Custom.Unindexed = !hasUniqueKey(fit.Layout, unique)
	}
	return fit, err
}

// holdInSQLite gives a field a type whose values its column's affinity leaves alone.
func holdInSQLite(f *change.Field) (problem string) {
	declares := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(strings.ToUpper(f.UserType.Type), word) })
	}
	is := func(kinds ...change.Kind) bool { return slices.Contains(kinds, f.Type.Kind) }
	integer, double := change.Type{Kind: change.Int, Size: 8}, change.Type{Kind: change.Double}
	switch {
	case sqliteType(f) == "BLOB":
		f.UserType.Mirrors = true
	case declares("INT"):
		f.Type = integer
	case declares("CHAR", "CLOB", "TEXT"):
		f.Type = sink.AnyText
	case declares("BLOB") || f.UserType.Type == "":
		f.UserType.Mirrors = true
	case declares("REAL", "FLOA", "DOUB"): //nolint:misspell // the letters that SQLite looks for
		f.UserType.Mirrors = is(change.Float, change.Double)
		if !f.UserType.Mirrors {
			f.Type = double
		}
	case is(change.Int, change.Bit, change.Year):
		f.Type = integer
	case is(change.Decimal, change.Float, change.Double):
		f.Type = double
	case is(change.Date, change.DateTime, change.Timestamp, change.Time): // their text never looks like a number
		f.Type = sink.AnyText
	default:
		return "would turn some text into numbers"
	}
	return ""
}

func (d *sqliteDialect) SetAside(ctx context.Context, c *change.Copy, to change.TableName) error {
	return d.setAside(ctx, d.quoteTable(c.Name), d.quoteTable(to), "")
}

func (d *sqliteDialect) Run(ctx context.Context, _ *change.Copy, statement string) error {
	return d.exec(ctx, statement)
}

// extend finishes an Alter step on the user's table, which a rebuild would rob of its constraints. New columns go to its end.
func (d *sqliteDialect) extend(ctx context.Context, step *change.Step) (err error) {
	table := d.quoteTable(step.Copy.Name)
	for _, f := range step.Copy.Layout.Fields {
		name := doubleQuote(f.Name)
		switch old := step.Other.Layout.Field(f.ID); {
		case old == nil:
			if err = d.exec(ctx, "ALTER TABLE "+table+" ADD COLUMN "+name+" "+sqliteType(&f)); err == nil && !f.Initial.Null {
				err = d.exec(ctx, "UPDATE "+table+" SET "+name+" = ?", sqliteInitial(&f))
			}
		case old.Type.TextSuffix(&f.Type) != "":
			err = d.exec(ctx, "UPDATE "+table+" SET "+name+" = "+name+" || ?", old.Type.TextSuffix(&f.Type))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
