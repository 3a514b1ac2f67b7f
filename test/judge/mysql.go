package judge

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-sql-driver/mysql"
)

// MySQL is a database on a MySQL server: the source, or a copy.
//
// A copy has the source's types without ZEROFILL or FLOAT's (M,D), and no
// generated or invisible columns. JSON is LONGTEXT with the text of SELECT.
type MySQL struct {
	Addr, User, Password, Database string
}

func (m MySQL) open(context.Context) (reader, error) { return m.connect() }

func (m MySQL) openSource(reader) (sourceReader, error) { return m.connect() }

func (m MySQL) connect() (*mysqlReader, error) {
	config := mysql.NewConfig()
	config.Net, config.Addr, config.User, config.Passwd = "tcp", m.Addr, m.User, m.Password
	config.Params = map[string]string{"time_zone": "'+00:00'", "sql_mode": "''"}
	config.Logger = &mysql.NopLogger{}
	if err := config.Apply(mysql.Charset("utf8mb4", "")); err != nil {
		return nil, err
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return &mysqlReader{db: sql.OpenDB(connector), database: m.Database}, nil
}

type mysqlReader struct {
	db       *sql.DB
	database string
}

func (r *mysqlReader) close() { _ = r.db.Close() }

func (r *mysqlReader) tables(ctx context.Context) ([]string, error) {
	return queryNames(ctx, r.db, `SELECT table_name FROM information_schema.tables
		WHERE table_schema = ? AND table_type IN ('BASE TABLE', 'SYSTEM VERSIONED')`, r.database)
}

// describe includes invisible columns, but not the hidden ones of functional indexes.
func (r *mysqlReader) describe(ctx context.Context, name string) (table, error) {
	rows, err := r.db.QueryContext(ctx, `
		SELECT column_name, data_type, column_type, COALESCE(numeric_precision, 0),
			COALESCE(numeric_scale, datetime_precision, 0), is_nullable = 'YES',
			-- A MERGE table's key is unique only within each of its members.
			column_key = 'PRI' AND NOT EXISTS (SELECT 1 FROM information_schema.tables WHERE table_schema = ? AND table_name = ? AND engine = 'MRG_MYISAM'),
			COALESCE(generation_expression, '') = '' AND extra NOT LIKE '%INVISIBLE%',
			COALESCE(IF(data_type LIKE '%char' OR data_type LIKE '%binary', character_octet_length, 40), 0)
		FROM information_schema.columns WHERE table_schema = ? AND table_name = ?
		ORDER BY ordinal_position`, r.database, name, r.database, name)
	if err != nil {
		return table{}, err
	}
	defer rows.Close()
	t, rowBytes := table{name: name}, 0
	for rows.Next() {
		var c column
		var bytes int
		err := rows.Scan(&c.name, &c.dataType, &c.columnType, &c.precision, &c.scale, &c.nullable, &c.inKey, &c.plain, &bytes)
		if err != nil {
			return table{}, err
		}
		if c.kind, err = kindOf(c.dataType); err != nil {
			return table{}, err
		}
		c.columnType, _, _ = strings.Cut(c.columnType, " /*") // how MariaDB stores it
		t.columns, rowBytes = append(t.columns, c), rowBytes+bytes
	}
	for i := range t.columns {
		t.columns[i].crowded = rowBytes > 8000
	}
	return t, rows.Err()
}

func (r *mysqlReader) columns(ctx context.Context, source table) ([]storedColumn, Differences, error) {
	copied, err := r.describe(ctx, source.name)
	if err != nil {
		return nil, nil, err
	}
	copied.columns = slices.DeleteFunc(copied.columns, func(c column) bool { return c.name == "_tailrace_row" && c.inKey && !c.plain }) // the sink's own is invisible
	stored := make([]storedColumn, len(copied.columns))
	for i, c := range copied.columns {
		stored[i] = storedColumn{c.name, c.columnType}
		if c.kind == kindInteger && !strings.HasSuffix(c.columnType, "zerofill") {
			stored[i].declared = plainType(c) // a display width changes no value
		}
		if !c.plain {
			stored[i].declared += ", generated or invisible"
		}
	}
	return stored, nil, nil
}

func (r *mysqlReader) types(c column) []string {
	own := map[string]string{"json": "longtext", "uuid": "varchar(36)", "inet4": "varchar(15)", "inet6": "varchar(45)"}
	types := []string{cmp.Or(own[c.dataType], plainType(c))}
	if c.kind == kindTimestamp && !c.plain { // the end of a versioned row's life
		return append(types, strings.Replace(c.columnType, "timestamp", "datetime", 1))
	} else if c.crowded && c.kind == kindText {
		return append(types, "text")
	} else if c.crowded && c.kind == kindBytes {
		return append(types, "blob")
	}
	return types
}

// plainType is c's type without what only affects how numbers are displayed or
// rounded on the way in.
func plainType(c column) string {
	hasWidth := c.dataType == "year" || c.kind == kindFloat || c.kind == kindDouble || strings.HasSuffix(c.dataType, "int")
	switch {
	case !hasWidth || c.dataType == "boolean":
		return strings.TrimSuffix(c.columnType, " zerofill")
	case c.unsigned():
		return c.dataType + " unsigned"
	}
	return c.dataType
}

func (r *mysqlReader) rule(pair) func(cell) cell { return nil }

func (r *mysqlReader) scan(ctx context.Context, table string, pairs []pair, emit func([]cell)) error {
	expressions := make([]string, len(pairs))
	for i, p := range pairs {
		expressions[i] = mysqlExpression(p.column)
	}
	query := fmt.Sprintf("SELECT %s FROM %s.%s", strings.Join(expressions, ", "), quoteMySQL(r.database), quoteMySQL(table))
	row := make([]cell, len(pairs))
	return eachRow(ctx, r.db, query, nil, func(values []any) (err error) {
		for i, v := range values {
			if row[i], err = mysqlCell(pairs[i].kind, v); err != nil {
				return fmt.Errorf("column %s: %w", pairs[i].name, err)
			}
		}
		emit(row)
		return nil
	})
}

func mysqlExpression(c column) string {
	name := quoteMySQL(c.name)
	switch {
	case c.dataType == "bit" || c.dataType == "year":
		return "CAST(" + name + " AS UNSIGNED)"
	case c.kind == kindDate || c.kind == kindDatetime || c.kind == kindTimestamp || c.kind == kindTime:
		return "CAST(" + name + " AS CHAR)" // the server's text, not the driver's
	}
	return name
}

func mysqlCell(k kind, v any) (cell, error) {
	switch v := v.(type) {
	case nil:
		return null, nil
	case int64:
		return value(strconv.FormatInt(v, 10)), nil
	case uint64:
		return value(strconv.FormatUint(v, 10)), nil
	case float32:
		return floatValue(float64(v)), nil
	case float64:
		return floatValue(v), nil
	case []byte:
		for k == kindDecimal && len(v) > 1 && v[0] == '0' && v[1] != '.' {
			v = v[1:] // ZEROFILL
		}
		return value(string(v)), nil
	}
	return null, fmt.Errorf("the driver returned a %T", v)
}

func quoteMySQL(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }
