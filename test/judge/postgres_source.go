package judge

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// PostgresSource is the schema public of a database, read as the user "postgres". A partitioned table is one table.
//
// A copy in PostgreSQL has the source's types, or text for those that are not built in. In any other, a column is of the
// nearest MySQL type, or the server's text if that type has no room for one of its values.
type PostgresSource struct {
	Addr, Database string
}

func (p PostgresSource) openSource(copied reader) (sourceReader, error) {
	db, err := sql.Open("pgx", "postgres://postgres@"+p.Addr+"/"+p.Database+"?sslmode=disable&timezone=UTC&datestyle=ISO&intervalstyle=postgres&bytea_output=hex&extra_float_digits=1")
	return postgresSourceReader{postgresReader{db, "public"}, copied}, err
}

type postgresSourceReader struct {
	postgresReader
	copied reader
}

func (r postgresSourceReader) tables(ctx context.Context) ([]string, error) {
	return queryNames(ctx, r.db, "SELECT relname::text FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'p') AND NOT relispartition")
}

// from leaves out the rows of tables that inherit.
func (r postgresSourceReader) from(table string) string {
	return fmt.Sprintf(" FROM %s WHERE (tableoid = '%s'::regclass OR pg_partition_root(tableoid) IS NOT NULL)", r.quote(table), strings.ReplaceAll(r.quote(table), "'", "''"))
}

func (r postgresSourceReader) describe(ctx context.Context, name string) (table, error) {
	t := table{name: name}
	err := eachRow(ctx, r.db, `SELECT attname::text, NOT attnotnull,
		EXISTS (SELECT FROM pg_index WHERE indrelid = attrelid AND indisprimary AND indimmediate AND attnum = ANY (indkey)),
		(WITH RECURSIVE below(id, modifier) AS (SELECT atttypid, atttypmod UNION SELECT typbasetype, typtypmod FROM below JOIN pg_type ON oid = id AND typtype = 'd')
			SELECT CASE WHEN id < 16384 AND typname !~ '^_?reg' THEN format_type(id, modifier) WHEN id >= 16384 AND typcategory = 'A' THEN 'text[]' ELSE 'text' END
			FROM below JOIN pg_type ON oid = id AND typtype != 'd')
		FROM pg_attribute WHERE attrelid = $1::text::regclass AND attnum > 0 AND NOT attisdropped
			AND (attgenerated = '' OR attgenerated = 's' AND current_setting('server_version_num')::int >= 180000) ORDER BY attnum`, []any{r.quote(name)},
		func(values []any) error {
			c := standIn(values[3].(string))
			c.name, c.nullable, c.inKey = values[0].(string), values[1].(bool), values[2].(bool)
			t.columns = append(t.columns, c)
			return nil
		})
	for i := 0; i < len(t.columns) && err == nil; i++ {
		var unfit bool
		if condition := r.unfitIf(t.columns[i]); condition != "" {
			err = r.db.QueryRowContext(ctx, "SELECT EXISTS (SELECT"+r.from(name)+" AND ("+strings.ReplaceAll(condition, "?", quotePostgres(t.columns[i].name))+"))").Scan(&unfit)
		}
		if c := &t.columns[i]; unfit {
			c.kind, c.dataType, c.columnType = kindText, "text", map[bool]string{true: "longtext", false: "varchar(80)"}[c.kind == kindDecimal]
		}
	}
	return t, err
}

// unfitIf is the condition under which a value makes its column text.
func (r postgresSourceReader) unfitIf(c column) string {
	_, isPostgres := r.copied.(postgresReader)
	_, isMySQL := r.copied.(*mysqlReader)
	_, isSQLite := r.copied.(sqliteReader)
	switch {
	case isPostgres:
		return "TRUE"
	case c.kind == kindDate || c.kind == kindDatetime:
		return "? < '0001-01-01' OR ? >= '10000-01-01'"
	case c.kind == kindDecimal, (c.kind == kindFloat || c.kind == kindDouble) && (isMySQL || isSQLite):
		return "?::text IN ('NaN', 'Infinity', '-Infinity')"
	}
	return ""
}

var nativeType = regexp.MustCompile(`^([a-z ]+)(?:\((\d+)(?:,(\d+))?\))?( with(?:out)? time zone)?$`)

func standIn(native string) column {
	c := column{native: native, plain: true, dataType: "text", columnType: "longtext"}
	m := nativeType.FindStringSubmatch(native)
	if m == nil {
		return c
	}
	size, _ := strconv.Atoi(m[2]) // they are digits, or absent
	scale, _ := strconv.Atoi(m[3])
	is := func(k kind, dataType, columnType string) { c.kind, c.dataType, c.columnType = k, dataType, columnType }
	seconds := func(k kind, name string) {
		if c.scale = size; m[2] == "" {
			c.scale = 6
		}
		is(k, name, strings.TrimSuffix(fmt.Sprintf("%s(%d)", name, c.scale), "(0)"))
	}
	switch name := m[1] + m[4]; name {
	case "boolean":
		is(kindInteger, name, "tinyint")
	case "smallint", "bigint":
		is(kindInteger, name, name)
	case "integer", "oid":
		is(kindInteger, "int", "int"+map[string]string{"oid": " unsigned"}[name])
	case "real":
		is(kindFloat, "float", "float")
	case "double precision":
		is(kindDouble, "double", "double")
	case "numeric":
		if c.dataType, c.precision, c.scale = name, size, scale; size > 0 && size <= 65 && scale <= min(size, 30) {
			is(kindDecimal, "decimal", fmt.Sprintf("decimal(%d,%d)", size, scale))
		}
	case "date":
		is(kindDate, name, name)
	case "timestamp without time zone", "timestamp with time zone":
		seconds(kindDatetime, "datetime")
	case "time without time zone":
		seconds(kindTime, "time")
	case "bytea":
		is(kindBytes, "longblob", "longblob")
	case "uuid":
		c.columnType = "varchar(36)"
	case "character", "character varying":
		if size > 0 && size <= 4000 {
			c.columnType = fmt.Sprintf("varchar(%d)", size)
		}
	}
	return c
}

// printedByPostgres selects a column as its type's output function prints it.
func printedByPostgres(name string) string {
	return fmt.Sprintf("CASE WHEN num_nulls(%s) = 0 THEN format('%%s', %[1]s) END", quotePostgres(name))
}

func (r postgresSourceReader) scan(ctx context.Context, table string, pairs []pair, emit func([]cell)) error {
	expressions, asIfCopied := make([]string, len(pairs)), make([]pair, len(pairs))
	for i, p := range pairs {
		name := quotePostgres(p.name)
		asIfCopied[i] = pair{column: p.column, stored: p.native}
		switch p.kind {
		case kindText:
			expressions[i] = printedByPostgres(p.name)
		case kindTime:
			expressions[i], asIfCopied[i].stored = postgresExpression(name, "interval"), "interval"
		case kindInteger:
			expressions[i] = name + map[bool]string{true: "::int"}[p.dataType == "boolean"] + "::text"
		default:
			expressions[i] = postgresExpression(name, p.native)
		}
	}
	row := make([]cell, len(pairs))
	return eachRow(ctx, r.db, "SELECT "+strings.Join(expressions, ", ")+r.from(table), nil, func(values []any) error {
		for i, v := range values {
			row[i] = postgresCell(asIfCopied[i], v)
		}
		emit(row)
		return nil
	})
}
