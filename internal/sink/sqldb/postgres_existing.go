package sqldb

import (
	"cmp"
	"context"
	"regexp"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

func (d *postgresDialect) fit(ctx context.Context, name change.TableName, plain *change.Layout, zone change.Zone) (change.FitResult, error) {
	name = d.Fold(name)
	table, err := d.query(ctx, "SELECT obj_description(c.oid, 'pg_class'), (SELECT min(conname::text) FROM pg_constraint WHERE confrelid = c.oid) FROM "+
		postgresTables+isPostgresTable+" AND c.relkind IN ('r', 'p') AND c.relpersistence = 'p'", name.Database, name.Table)
	if len(table) == 0 {
		return sink.Mismatch("it is not an ordinary, logged table"), err
	} else if table[0][1] != "" {
		return sink.Mismatch("the foreign key %s refers to it, and would take each update for a delete; drop that constraint", table[0][1]), nil
	}
	rows, err := d.query(ctx, "SELECT a.attname, format_type(a.atttypid, a.atttypmod), a.attnotnull::text, a.attgenerated::text, l.collisdeterministic::text, "+
		"(a.attnotnull AND NOT a.atthasdef AND a.attidentity = '')::text FROM "+postgresTables+" JOIN pg_attribute a ON a.attrelid = c.oid "+
		"LEFT JOIN pg_collation l ON l.oid = a.attcollation"+isPostgresTable+" AND a.attnum > 0 AND NOT a.attisdropped", name.Database, name.Table)
	if err != nil {
		return change.FitResult{}, err
	}
	fieldNames := map[string]string{}
	for _, f := range plain.Fields {
		fieldNames[postgresColumnName(f.Name)] = f.Name
	}
	columns := make([]sink.Column, len(rows))
	for i, row := range rows {
		columns[i] = sink.Column{Name: cmp.Or(fieldNames[row[0]], row[0]), Type: row[1], Nullable: row[2] == "false", Computed: row[3] != "", Required: row[5] == "true"}
	}
	fit := sink.Match(plain, columns, zone, func(f *change.Field, at int) string {
		if plain.InKey(f.ID) && rows[at][4] == "false" {
			return "has a collation under which two of the source's keys may be equal"
		}
		return holdInPostgres(plain, f)
	})
	if fit.Layout == nil {
		return fit, nil
	}
	unique, err := d.query(ctx, "SELECT i.indexrelid::text, a.attname FROM "+postgresTables+" JOIN pg_index i ON i.indrelid = c.oid "+
		"JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = ANY (i.indkey)"+isPostgresTable+
		" AND i.indisunique AND i.indimmediate AND i.indisvalid AND i.indpred IS NULL AND i.indexprs IS NULL", name.Database, name.Table)
	fit.Layout.Custom.Unindexed, fit.Layout.Custom.Comment = !hasUniqueKey(fit.Layout, unique), sink.WithoutStamp(table[0][0])
	return fit, err
}

var (
	typeArguments = regexp.MustCompile(`\((\d+)(?:,(\d+))?\)`)
	postgresTypes = map[string]change.Type{
		"smallint": {Kind: change.Int, Size: 2}, "integer": {Kind: change.Int, Size: 4}, "bigint": {Kind: change.Int, Size: 8},
		"boolean": {Kind: change.Int, Size: 1}, "numeric": {Kind: change.Decimal, Size: maxDecimalDigits, Scale: 30},
		"real": {Kind: change.Float}, "double precision": {Kind: change.Double},
		"text": sink.AnyText, "character varying": sink.AnyText, "character": {Kind: change.Text, Fixed: true},
		"json": {Kind: change.JSON}, "jsonb": {Kind: change.JSON}, "bytea": {Kind: change.Binary}, "date": {Kind: change.Date},
		"timestamp without time zone": {Kind: change.DateTime, Scale: 6}, "timestamp with time zone": {Kind: change.Timestamp, Scale: 6},
		"time without time zone": {Kind: change.Time, Scale: 6}, "interval": {Kind: change.Time, Scale: 6},
	}
)

// maxDecimalDigits is what a Decimal's 32 bytes hold.
const maxDecimalDigits = 76

// holdInPostgres gives a field the type of its column.
func holdInPostgres(plain *change.Layout, f *change.Field) (problem string) {
	declared, own := f.UserType.Type, *f
	if own.UserType = nil; declared == postgresType(plain, &own) {
		f.UserType.Mirrors = true
		return ""
	}
	to, known := postgresTypes[typeArguments.ReplaceAllString(declared, "")]
	if !known || strings.HasPrefix(declared, "json") && plain.InKey(f.ID) {
		return sink.CannotHold(f)
	}
	if arguments := typeArguments.FindStringSubmatch(declared); arguments != nil {
		first, _ := strconv.Atoi(arguments[1]) // they are digits, or absent
		second, _ := strconv.Atoi(arguments[2])
		switch to.Kind {
		case change.Decimal:
			to.Size, to.Scale = int64(min(first, maxDecimalDigits)), min(second, maxDecimalDigits)
		case change.Text:
			to.Size = int64(first)
		default:
			to.Scale = first
		}
	}
	f.Type, f.Boolean = to, declared == "boolean"
	return ""
}

func (d *postgresDialect) SetAside(ctx context.Context, c *change.Copy, to change.TableName) error {
	return d.setAside(ctx, d.quoteTable(c.Name), d.quoteTable(to), "")
}

func (d *postgresDialect) Run(ctx context.Context, _ *change.Copy, statement string) error {
	return d.exec(ctx, statement)
}
