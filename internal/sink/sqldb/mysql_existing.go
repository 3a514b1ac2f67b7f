package sqldb

import (
	"context"
	"regexp"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

func (d *mysqlDialect) fit(ctx context.Context, name change.TableName, plain *change.Layout, zone change.Zone) (change.FitResult, error) {
	table, err := d.query(ctx, "SELECT ENGINE, TABLE_COMMENT FROM information_schema.TABLES"+isTable, name.Database, name.Table)
	if err != nil || len(table) == 0 || table[0][0] != "InnoDB" {
		return sink.Mismatch("it is not an InnoDB table, so it can't commit with the checkpoint; convert it"), err
	}
	rows, err := d.query(ctx, "SELECT COLUMN_NAME, COLUMN_TYPE, IS_NULLABLE = 'YES', IFNULL(GENERATION_EXPRESSION, '') != '', COLLATION_NAME, "+
		"COLUMN_DEFAULT IS NULL AND EXTRA NOT LIKE '%auto_increment%' FROM information_schema.COLUMNS"+isTable, name.Database, name.Table)
	if err != nil {
		return change.FitResult{}, err
	}
	columns := make([]sink.Column, len(rows))
	for i, row := range rows {
		columns[i] = sink.Column{Name: row[0], Type: row[1], Nullable: row[2] == "1", Computed: row[3] == "1", Required: row[2]+row[3]+row[5] == "001"}
	}
	fit := sink.Match(plain, columns, zone, func(f *change.Field, at int) string {
		from, collation := f.Type, rows[at][4]
		if problem := d.hold(f); problem != "" || collation == "" {
			return problem
		}
		f.UserType.Type += " COLLATE " + collation
		exact := collation == d.collationOf(&from, true) || strings.HasSuffix(collation, "_0900_bin") || strings.HasSuffix(collation, "_nopad_bin")
		exact = exact && (pads(from.Collation) || !pads(collation))
		if plain.InKey(f.ID) && from.Width() == 0 && !exact && collation != from.Collation {
			return "has the collation " + collation + ", under which two of the source's keys may be equal"
		}
		return ""
	})
	if fit.Layout == nil {
		return fit, nil
	}
	unique, err := d.query(ctx, "SELECT INDEX_NAME, COLUMN_NAME FROM information_schema.STATISTICS"+isTable+" AND NON_UNIQUE = 0", name.Database, name.Table)
	fit.Layout.Custom.Unindexed, fit.Layout.Custom.Comment = !hasUniqueKey(fit.Layout, unique), sink.WithoutStamp(table[0][1])
	return fit, err
}

var (
	displayWidth = regexp.MustCompile(`^(\w*int|year)\(\d+\)| zerofill$`)
	typeParts    = regexp.MustCompile(`^(\w+)(?:\((\d+)(?:,(\d+))?\))?`)
	quotedLabel  = regexp.MustCompile(`'((?:[^']|'')*)'`)
	mysqlKinds   = map[string]change.Kind{"decimal": change.Decimal, "float": change.Float, "double": change.Double, "bit": change.Bit,
		"year": change.Year, "date": change.Date, "datetime": change.DateTime, "timestamp": change.Timestamp, "time": change.Time,
		"char": change.Text, "varchar": change.Text, "binary": change.Binary, "varbinary": change.Binary, "json": change.JSON,
		"enum": change.Enum, "set": change.Set}
)

// hold gives a field the type of its column.
func (d *mysqlDialect) hold(f *change.Field) (problem string) {
	declared := strings.Replace(displayWidth.ReplaceAllString(f.UserType.Type, "$1"), "geomcollection", "geometrycollection", 1)
	from, to := &f.Type, parseMySQLType(declared)
	isFloat := to.Kind == change.Float || to.Kind == change.Double
	switch {
	case declared == d.typeOf(from), isFloat && to.Equal(from), to.Kind == change.JSON && from.Kind == change.JSON:
		f.UserType.Mirrors = true
	case from.Kind == change.Geometry && declared == "geometry":
	case isFloat && to.Size > 0:
		return "would round values"
	case to.Kind == change.Set:
		if to.Charset = from.Charset; from.Kind != change.Set || !from.WidensTo(&to) {
			return "lacks members of the source's, or has them in another order"
		}
		f.Type = to
	case to.Kind == 0:
		return sink.CannotHold(f)
	default:
		f.Type = to
	}
	return ""
}

// parseMySQLType reads a COLUMN_TYPE without its display width. The Kind is 0 for a type that nothing converts to.
func parseMySQLType(declared string) change.Type {
	parts := typeParts.FindStringSubmatch(declared)
	if parts == nil {
		return change.Type{}
	}
	name := parts[1]
	t := change.Type{Kind: mysqlKinds[name], Unsigned: strings.HasSuffix(declared, " unsigned"), Fixed: name == "char" || name == "binary"}
	t.Size, _ = strconv.ParseInt(parts[2], 10, 64) // either may be absent
	t.Scale, _ = strconv.Atoi(parts[3])
	for size, integer := range sink.MySQLIntegers {
		if name == integer {
			t.Kind, t.Size = change.Int, size
		}
	}
	for size, prefix := range sink.MySQLLarge {
		if kind := map[string]change.Kind{prefix + "text": change.Text, prefix + "blob": change.Binary}[name]; kind != 0 {
			t.Kind, t.Size, t.Large = kind, size, true
		}
	}
	if t.Kind == change.DateTime || t.Kind == change.Timestamp || t.Kind == change.Time {
		t.Size, t.Scale = 0, int(t.Size)
	}
	for _, label := range quotedLabel.FindAllStringSubmatch(declared, -1) {
		t.Labels, t.Charset = append(t.Labels, strings.NewReplacer("''", "'", `\\`, `\`).Replace(label[1])), "utf8mb4"
	}
	return t
}

func (d *mysqlDialect) SetAside(ctx context.Context, c *change.Copy, to change.TableName) error {
	return d.setAside(ctx, d.quoteTable(c.Name), d.quoteTable(to), map[bool]string{true: " (" + hiddenKey + ")"}[d.requiresKeys])
}

// Run resolves bare names in the copy's database. No statement of ours depends on the current one.
func (d *mysqlDialect) Run(ctx context.Context, c *change.Copy, statement string) error {
	if err := d.exec(ctx, "USE "+sink.Backquote(c.Name.Database)); err != nil {
		return err
	}
	return d.exec(ctx, statement)
}
