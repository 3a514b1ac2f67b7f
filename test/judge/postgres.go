package judge

import (
	"context"
	"database/sql"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	_ "github.com/jackc/pgx/v5/stdlib" // registers the driver
)

// Postgres is a copy in a schema of the database "postgres", read as the user "postgres".
//
// Its columns may stand in any order. NUL in text is U+FFFD, and a date outside
// the calendar is the nearest in it.
type Postgres struct {
	Addr, Schema string
}

func (p Postgres) open(context.Context) (reader, error) {
	db, err := sql.Open("pgx", "postgres://postgres@"+p.Addr+"/postgres?sslmode=disable&timezone=UTC")
	return postgresReader{db, p.Schema}, err
}

type postgresReader struct {
	db     *sql.DB
	schema string
}

func (r postgresReader) close() { _ = r.db.Close() }

func (r postgresReader) tables(ctx context.Context) ([]string, error) {
	return queryNames(ctx, r.db, "SELECT tablename FROM pg_tables WHERE schemaname = $1", r.schema)
}

func (r postgresReader) columns(ctx context.Context, source table) (stored []storedColumn, _ Differences, err error) {
	err = eachRow(ctx, r.db, "SELECT attname::text, format_type(atttypid, atttypmod) FROM pg_attribute "+
		"WHERE attrelid = $1::text::regclass AND attnum > 0 AND NOT attisdropped", []any{r.quote(source.name)}, func(values []any) error {
		stored = append(stored, storedColumn{fmt.Sprint(values[0]), fmt.Sprint(values[1])})
		return nil
	})
	names := source.columnNames()
	place := func(c storedColumn) int { return slices.Index(names, original(c.name, names)) }
	slices.SortFunc(stored, func(a, b storedColumn) int { return place(a) - place(b) })
	return stored, nil, err
}

// postgresIntegers gives the type of a signed column, and of an unsigned one.
var postgresIntegers = map[string][2]string{
	"tinyint": {"smallint", "smallint"}, "smallint": {"smallint", "integer"}, "mediumint": {"integer", "integer"},
	"int": {"integer", "bigint"}, "bigint": {"bigint", "numeric(20,0)"}, "year": {"smallint"}, "bit": {"bigint"},
}

func (r postgresReader) types(c column) []string {
	switch {
	case c.native != "":
		return []string{c.native}
	case c.columnType == "bit(64)":
		return []string{"numeric(20,0)"}
	case c.kind == kindInteger && c.unsigned():
		return []string{postgresIntegers[c.dataType][1]}
	case c.kind == kindInteger:
		return []string{postgresIntegers[c.dataType][0]}
	case c.dataType == "json":
		return []string{"json"}
	}
	return map[kind][]string{
		kindText: {"text"}, kindBytes: {"bytea"}, kindVector: {"bytea"}, kindFloat: {"real"}, kindDouble: {"double precision"},
		kindDecimal:   {fmt.Sprintf("numeric(%d,%d)", c.precision, c.scale)},
		kindDate:      {"date", "text"},
		kindDatetime:  {fmt.Sprintf("timestamp(%d) without time zone", c.scale), "text"},
		kindTimestamp: {fmt.Sprintf("timestamp(%d) with time zone", c.scale), "text"},
		kindTime:      {"interval"},
	}[c.kind]
}

func (r postgresReader) rule(p pair) func(cell) cell {
	var fit func(string) string
	switch {
	case p.kind == kindText && p.dataType == "json" && p.native == "": // MySQL puts no line ends between a document's parts
		fit = strings.NewReplacer("\n", `\u000a`, "\x1f", `\u001f`).Replace
	case p.kind == kindText:
		fit = func(text string) string { return strings.ReplaceAll(text, "\x00", "\uFFFD") }
	case p.stored == "text":
		return nil
	case p.kind == kindDate || p.kind == kindDatetime:
		fit = nearestDatetime
	case p.kind == kindTimestamp:
		fit = nearestTimestamp
	default:
		return nil
	}
	return func(c cell) cell {
		if c == null {
			return c
		}
		return value(fit(c.text))
	}
}

func quotePostgres(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func (r postgresReader) quote(table string) string {
	return quotePostgres(r.schema) + "." + quotePostgres(table)
}

func (r postgresReader) scan(ctx context.Context, table string, pairs []pair, emit func([]cell)) error {
	expressions := make([]string, len(pairs))
	for i, p := range pairs {
		expressions[i] = postgresExpression(quotePostgres(p.name), p.stored)
		if p.native != "" {
			expressions[i] = printedByPostgres(p.name)
		}
	}
	row := make([]cell, len(pairs))
	return eachRow(ctx, r.db, "SELECT "+strings.Join(expressions, ", ")+" FROM "+r.quote(table), nil, func(values []any) error {
		for i, v := range values {
			row[i] = postgresCell(pairs[i], v)
		}
		emit(row)
		return nil
	})
}

// postgresExpression selects floats as bits and times as microseconds, which no printing has touched.
func postgresExpression(name, declared string) string {
	switch {
	case declared == "bytea":
		return name
	case declared == "real" || declared == "double precision":
		return "float8send(" + name + ")"
	case declared == "interval" || strings.HasPrefix(declared, "timestamp"):
		return "(extract(epoch FROM " + name + ") * 1000000)::bigint"
	}
	return name + "::text"
}

func postgresCell(p pair, v any) cell {
	switch v := v.(type) {
	case nil:
		return null
	case string:
		return value(v)
	case []byte:
		if p.stored == "bytea" {
			return value(string(v))
		}
		return floatValue(math.Float64frombits(binary.BigEndian.Uint64(v)))
	case int64:
		unit := int64(math.Pow10(6 - p.scale))
		switch {
		case v%unit != 0:
			return cell{stateMistyped, strconv.FormatInt(v, 10) + " microseconds"}
		case p.stored == "interval":
			return value(timeText(v, p.scale))
		}
		return value(datetimeText(v/unit, p.scale))
	}
	return cell{stateMistyped, fmt.Sprintf("the %T %v", v, v)}
}

// timeText prints microseconds as MySQL prints a TIME(scale).
func timeText(micros int64, scale int) string {
	sign := ""
	if micros < 0 {
		sign, micros = "-", -micros
	}
	text := fmt.Sprintf("%s%02d:%02d:%02d.%06d", sign, micros/3600e6, micros/60e6%60, micros/1e6%60, micros%1e6)
	return strings.TrimSuffix(text[:len(text)-6+scale], ".")
}
