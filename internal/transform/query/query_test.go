package query

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

var sample = &change.Schema{Columns: []change.Column{
	{Name: "id", Type: change.Type{Kind: change.Int, Size: 8, Unsigned: true}},
	{Name: "price", Type: change.Type{Kind: change.Decimal, Size: 30, Scale: 2}, Nullable: true},
	{Name: "name", Type: change.Type{Kind: change.Text}, Nullable: true},
	{Name: "day", Type: change.Type{Kind: change.Date}},
	{Name: "seen", Type: change.Type{Kind: change.Timestamp}},
	{Name: "f", Type: change.Type{Kind: change.Float}},
}}

func sampleRows() *change.Batch {
	b := change.NewBatch(sample)
	for _, row := range []string{
		"1|9.90|it's 50%|2020-01-31|2020-01-01 00:00:00|0.1",
		"2|NULL|Élan|2020-02-01|2020-01-01 08:00:00|2",
		"18446744073709551615|-0.01|NULL|0000-00-00|2020-01-01 09:00:00|-3",
	} {
		for i, text := range strings.Split(row, "|") {
			if value, _ := sample.Columns[i].Type.Parse(nil, []byte(text)); text == "NULL" {
				b.Columns[i].AppendNull()
			} else {
				b.Columns[i].Append(value)
			}
		}
		b.EndRow(change.Insert, 0)
	}
	return b
}

// passing returns the numbers of the rows that pass.
func passing(text string) (string, error) {
	q, err := Parse(text)
	if err != nil || q.Where == nil {
		return "", err
	}
	condition, err := q.Where.CompileCondition(resolveSample, sampleZone)
	if err != nil {
		return "", err
	}
	passed, err := condition.Test(sampleRows())
	numbers := ""
	for row, passes := range passed {
		if passes {
			numbers += fmt.Sprint(row + 1)
		}
	}
	return numbers, err
}

var sampleZone = time.FixedZone("", 8*3600)

func resolveSample(name string) (int, *change.Type, error) {
	if at := sample.Find(name); at >= 0 {
		return at, &sample.Columns[at].Type, nil
	}
	return 0, nil, errors.New("no column " + name)
}

var conditions = map[string]string{
	"id > 1": "23", "id >= 18446744073709551615": "3", "id > -1": "123", "1.5 < id": "23", "id <> 2": "13", "id = '2'": "2",
	"price = 9.9": "1", "price < 0": "3", "NOT price < 0": "1", "price < id": "3", "price = NULL": "", "NOT (price = NULL)": "",
	"price IS NULL": "2", "name IS NOT NULL": "12", "id IN (1, 2)": "12", "id NOT IN (1, NULL)": "", "name NOT IN ('Élan')": "1",
	"name = 'it''s 50%'": "1", "name = 'élan'": "", "name LIKE '_lan'": "2", `name LIKE '%\%'`: "1", "name NOT LIKE 'it%'": "2",
	"day >= '2020-02-01'": "2", "day < TIMESTAMP '2020-01-31 00:00:01'": "13", "seen = '2020-01-01 16:00:00'": "2", "f = 0.1": "1",
	"id = 1 OR id = 2 AND price IS NOT NULL": "1", "(id = 1 OR id = 2) AND t.price IS NULL": "2", "price > 0 OR `id` = 2": "12", "1 = 1": "123",
	"id BETWEEN 2 AND 3": "2", "price * 2 > 19": "1", "LENGTH(name) = 4": "2", "CASE WHEN id = 1 THEN FALSE ELSE TRUE END": "23",
}

func TestConditions(t *testing.T) {
	for condition, want := range conditions {
		if got, err := passing("select * from dual t where " + condition); got != want || err != nil {
			t.Errorf("%s passes rows %q (%v), want %q", condition, got, err, want)
		}
	}
}

func TestSelectList(t *testing.T) {
	q, err := Parse("SELECT a, t.b AS `c d`, e f, t.*, * FROM db.t;")
	if got := fmt.Sprint(q.Items); err != nil || got != "[{a  <nil>} {b c d <nil>} {e f <nil>} {  <nil>} {  <nil>}]" {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestOtherSQLIsRefusedByName(t *testing.T) {
	for text, want := range map[string]string{
		"select sum(id) s from t":             "function SUM",
		"select id + 1 from t":                "AS",
		"select rand() r from t":              "function RAND gives another value",
		"select uuid() u from t":              "function UUID gives another value",
		"select id from t where seen < now()": "function NOW gives another value",
		"select distinct id from t":           "DISTINCT",

		"select id from t group by id":            "GROUP BY",
		"select id from t left join u on 1":       "JOIN",
		"select id from t, u":                     "JOIN",
		"select id from (select 1)":               "subquery",
		"select id from t where id in (select 1)": "subquery",

		"select id from t where day < current_date":              "CURRENT_DATE",
		"select id from t where name = 5":                        "can't be compared",
		"select id from t where day = 'soon'":                    "can't be compared",
		"select id from t where name = id":                       "can't be compared",
		"select id from t where id like '1%'":                    "needs text",
		"select id from t where name = 'x":                       "not closed",
		"delete from t":                                          "where SELECT should",
		"select id from t where " + strings.Repeat("(", 1000):    "nested",
		"select id from t where " + strings.Repeat("x", 100_000): "longer",
	} {
		if _, err := passing(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s gave %v, want %q", text, err, want)
		}
	}
}

func FuzzQuery(f *testing.F) {
	for condition := range conditions {
		f.Add("select id a, * from t where " + condition)
	}
	f.Fuzz(func(t *testing.T, text string) {
		first, err := passing(text)
		if again, _ := passing(text); err == nil && first != again {
			t.Errorf("%q passes %s, and then %s", text, first, again)
		}
	})
}
