package query

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// computed returns an expression's type and its value for the first of the sample's rows.
func computed(expression string) (string, error) {
	q, err := Parse("SELECT " + expression + " AS x FROM t")
	if err != nil || len(q.Items) != 1 || q.Items[0].Value == nil {
		return "", err
	}
	return firstValue(q.Items[0].Value)
}

func firstValue(e *Expr) (string, error) {
	p, err := e.Compile(resolveSample, sampleZone)
	if err != nil {
		return "", err
	}
	rows := sampleRows()
	v, err := p.Compute(rows, func(row int) bool { return row > 0 })
	switch {
	case err != nil:
		return "", err
	case len(v.Nulls) != rows.Len():
		panic(fmt.Sprintf("%d values for %d rows", len(v.Nulls), rows.Len()))
	case v.IsNull(0):
		return "NULL", nil
	case p.Type.Kind == change.Text:
		return string(v.Value(0)), nil
	}
	return p.Type.Spelling() + " " + string(p.Type.AppendText(nil, v.Value(0))), nil
}

// The first row has id 1, price 9.90, name "it's 50%", day 2020-01-31, seen 08:00 on 1 January 2020 in the job's zone, and f 0.1.
var meanings = map[string]string{
	"7 / 2": "bigint 3", "-7 / 2": "bigint -3", "-7 % 2": "bigint -1", "7 / 2.0": "double 3.5", "2147483647 + 1": "bigint 2147483648",
	"price * 3": "decimal(31,2) 29.70", "price / 7": "decimal(31,2) 1.42", "-price / 7": "decimal(31,2) -1.42", "price + 0.005": "decimal(32,3) 9.905",
	"0.1 + 0.2": "decimal(3,1) 0.3", "99999999999999999999 * 99999999999999999999": "decimal(40,0) 9999999999999999999800000000000000000001",
	"1 + 2 * 3 - -1": "bigint 8", "price + NULL": "NULL", "ABS(-price)": "decimal(30,2) 9.90", "SIGN(-f)": "int -1", "MOD(price, 4)": "decimal(3,2) 1.90",
	"ROUND(price)": "decimal(29,0) 10", "ROUND(-2.5)": "decimal(2,0) -3", "ROUND(1250, -2)": "bigint 1300", "ROUND(1.005e0, 2)": "double 1.01",
	"CEIL(-price)": "decimal(29,0) -9", "FLOOR(-price)": "decimal(29,0) -10", "TRUNC(price, 1)": "decimal(30,1) 9.9", "TRIM_SCALE(price)": "9.9",
	"POWER(2, 10)": "double 1024", "LOG(2, 8)": "double 3", "LOG10(1000)": "double 3", "SQRT(16)": "double 4",

	"CASE WHEN id > 1 THEN 'a' WHEN id = 1 THEN 'b' END": "b", "CASE id WHEN 2 THEN 'a' END": "NULL", "CASE WHEN id = 1 THEN 1 ELSE 2.50 END": "decimal(3,2) 1.00",
	"CASE WHEN id = 1 THEN 0 ELSE 1 / 0 END": "bigint 0", "COALESCE(NULL, name)": "it's 50%", "NULLIF(id, 1)": "NULL", "MULTI_IF(id = 2, 'a', 'z')": "z",

	"CAST(price AS INT)": "int 9", "CAST('12' AS BIGINT)": "bigint 12", "CAST(price AS VARCHAR)": "9.90", "CAST(1.001 AS DECIMAL(5,2))": "decimal(5,2) 1.01",
	"CAST(1e7 AS STRING)": "1.0E7", "CAST(f AS STRING)": "0.1", "CAST(20200229 AS DATE)": "date 2020-02-29", "CAST(seen AS STRING)": "2020-01-01T08:00",
	"CAST('true' AS BOOLEAN)": "tinyint 1", "TRY_CAST(name AS INT)": "NULL", "CAST(id = 1 AS STRING)": "true", "CAST(seen AS DATE)": "date 2020-01-01",

	"CONCAT(name, NULL, id)": "it's 50%1", "'a' || 'b'": "ab", "CONCAT_WS('-', 'a', NULL, 'b')": "a-b", "UPPER('straße')": "STRASSE", "LOWER('ÉA')": "éa",
	"LENGTH('é😀')": "bigint 2", "OCTET_LENGTH('é')": "bigint 2", "LEFT('éab', 2)": "éa", "RIGHT('abé', 5)": "abé", "SUBSTRING('hello', 2, 3)": "ell",
	"SUBSTRING('hello', -2)": "lo", "SUBSTRING('hello', 9)": "NULL", "LPAD('7', 3, '0')": "007", "RPAD('abcd', 2)": "ab", "TRIM('xxaxx', 'x')": "a",
	"REPLACE('aXbX', 'X')": "ab", "REPEAT('ab', 2)": "abab", "INSERT('hello', 2, 3, '-')": "h-o", "TRANSLATE('hello', 'el', 'ip')": "hippo",
	"LOCATE('l', 'hello')": "int 3", "LOCATE('l', 'hello', -1)": "int 4", "INSTR('hello', 'z')": "int 0", "ASCII('A')": "int 65", "CHR(233)": "é",
	"SOUNDEX('Ashcraft')": "A261", "RAWTOHEX('A')": "0041", "HEXTORAW('0041')": "A", "MURMUR64('hello')": "bigint -3758069500696749310",
	"REGEXP_LIKE('Hello', '^h', 'i')": "tinyint 1", `REGEXP_REPLACE('a1b22', '(\d+)', '<$1>')`: "a<1>b<22>", `REGEXP_SUBSTR('a1b22', '\d+', 1, 2)`: "22",

	"DATEADD(day, 1, 'MONTH')": "date 2020-02-29", "DATEADD(day, -1, 'HOUR')": "datetime 2020-01-30 23:00:00", "DATEDIFF(day, '2020-03-01')": "bigint 30",
	"DATEDIFF(day, '2021-02-28', 'MONTH')": "bigint 12", "DATEDIFF(seen, day, 'HOUR')": "bigint 712", "DATE_TRUNC(day, 'MONTH')": "date 2020-01-01",
	"HOUR(seen)": "int 8", "EXTRACT(YEAR FROM day)": "int 2020", "DAY_OF_WEEK(day)": "int 5", "WEEK(day)": "int 5", "QUARTER(day)": "int 1",
	"MONTHNAME(day)": "January", "DAYNAME(day)": "Friday", "FORMATDATETIME(seen, 'yy/M/d hh:mm a ''o''')": "20/1/1 08:00 AM o",
	"TO_DATE('31.01.2020', 'dd.MM.yyyy')": "date 2020-01-31", "IS_DATE('30.02.2020', 'dd.MM.yyyy')": "tinyint 0",
	"FROM_UNIXTIME(0, 'yyyy-MM-dd HH:mm')": "1970-01-01 08:00", "seen AT TIME ZONE 'America/New_York'": "datetime 2019-12-31 19:00:00",
}

func TestExpressionsHaveSeaTunnelsMeanings(t *testing.T) {
	for expression, want := range meanings {
		if got, err := computed(expression); got != want || err != nil {
			t.Errorf("%s is %q (%v), want %q", expression, got, err, want)
		}
	}
}

func TestAValueThatCantBeComputedIsAnErrorOfItsRow(t *testing.T) {
	for expression, want := range map[string]string{
		"9223372036854775807 + 1": "overflows BIGINT", "-(-9223372036854775807 - 1)": "overflows BIGINT", "price / 0": "by zero", "f % 0": "by zero",
		"CAST(price * 20 AS TINYINT)": "overflows TINYINT", "CAST(price AS DECIMAL(2,2))": "overflows DECIMAL(2,2)", "CAST(name AS INT)": "can't be read",
		"CAST('1.5' AS INT)": "can't be read", "CAST(name AS DATE)": "can't be read", "CAST('2020-02-30' AS DATE)": "can't be read", "CAST(name AS VARCHAR(3))": "longer than 3",
		"CAST(2 AS BOOLEAN)": "BOOLEAN", "1e308 * 10": "infinite", "LN(0)": "infinite", "SQRT(-1)": "not a number", "DATEADD(day, 8000, 'YEAR')": "outside the years",
		"TO_DATE(name, 'yyyyMMdd')": "no date", "REPEAT(name, 999999999999)": "64 MiB", "TRY_CAST(1 / 0 AS INT)": "by zero", "YEAR('0000-00-00')": "not in the calendar",
	} {
		_, err := computed(expression)
		if _, isOfRow := errors.AsType[*RowError](err); !isOfRow || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "it's") {
			t.Errorf("%s gave %v, want an error of the row with %q", expression, err, want)
		}
	}
}

func TestWhatFitsNoRowIsRefusedAtOnce(t *testing.T) {
	for expression, want := range map[string]string{
		"name + 1": "needs a number", "LEFT(name)": "can't take 1", "YEAR(id)": "needs a date", "ROUND(price, id)": "only as a whole number",
		"CAST(day AS INT)": "can't turn", "CAST(id AS MONEY)": "MONEY", "DATEADD(day, 1, 'AEON')": "AEON", "REGEXP_LIKE(name, '(?=a)')": "RE2",
		"REGEXP_LIKE(name, name)": "single quotes", "FORMATDATETIME(day, 'YYYY')": "YYYY", "CASE WHEN id = 1 THEN day ELSE 1 END": "for others",
		"seen AT TIME ZONE 'Mars'": "not a time zone", "nope + 1": "no column nope",
	} {
		_, err := computed(expression)
		if _, isOfRow := errors.AsType[*RowError](err); err == nil || isOfRow || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want a refusal with %q", expression, err, want)
		}
	}
}

func FuzzExpression(f *testing.F) {
	for expression := range meanings {
		f.Add(expression)
	}
	f.Fuzz(func(t *testing.T, expression string) {
		first, err := computed(expression)
		if again, _ := computed(expression); err == nil && first != again {
			t.Errorf("%q is %s, and then %s", expression, first, again)
		}
	})
}

func FuzzTimeFormat(f *testing.F) {
	f.Add("yyyy-MM-dd'T'HH:mm:ss.SSS", "2020-01-31T01:02:03.004")
	f.Add("EEE d MMM yy h a", "Fri 31 Jan 20 1 PM")
	f.Fuzz(func(t *testing.T, pattern, text string) {
		parse := func(text string) *Expr {
			return &Expr{function: functions["TO_DATE"], args: []*Expr{textLiteral(text), textLiteral(pattern)}}
		}
		if _, err := firstValue(parse(text)); err != nil {
			return
		}
		if _, err := firstValue(&Expr{function: functions["FORMATDATETIME"], args: []*Expr{parse(text), textLiteral(pattern)}}); err != nil {
			t.Errorf("%q reads %q, and can't write it: %v", pattern, text, err)
		}
	})
}

func BenchmarkCompute(b *testing.B) {
	rows := change.NewBatch(sample)
	for range 1000 {
		rows.AppendRows(sampleRows(), 0, 1)
	}
	for _, expression := range []string{"price * id", "CASE WHEN price > 5 THEN UPPER(name) ELSE 'small' END", "DATEADD(day, 14, 'DAY')"} {
		b.Run(expression, func(b *testing.B) {
			q, _ := Parse("SELECT " + expression + " x FROM t")
			p, _ := q.Items[0].Value.Compile(resolveSample, sampleZone)
			for b.Loop() {
				if _, err := p.Compute(rows, func(int) bool { return false }); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
