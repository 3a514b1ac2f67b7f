package main

import (
	"fmt"
	"strings"
)

// given returns a contender whose commands have further arguments.
func (a *arena) given(name string, c contender, arguments ...string) contender {
	return a.around(name, c, func() { a.arguments = arguments }, func() { a.arguments = nil })
}

// around names a contender, and has something done before and after each of its turns.
func (a *arena) around(name string, c contender, before, after func()) contender {
	prepare, run := c.prepare, c.run
	with := func(work func()) {
		before()
		work()
		after()
	}
	c.name, c.run = name, func(number int) (s sample, err error) {
		with(func() { s, err = run(number) })
		return s, err
	}
	if prepare != nil {
		c.prepare = func(number int) (err error) {
			with(func() { err = prepare(number) })
			return err
		}
	}
	return c
}

// computing adds a decimal, a text and a date to the orders. Its check has ClickHouse compute them too.
func (a *arena) computing() contender {
	const query = "SELECT *, total * quantity AS amount, CASE WHEN total > 5000 THEN UPPER(email) ELSE 'small' END AS label, DATEADD(ship_on, 14, 'DAY') AS due FROM t"
	return a.given("tailrace, with three computed columns", a.ours("computing", true, a.clickHouseURL, func(database string) error {
		wrong, err := a.clickhouse.Do(a.ctx, "SELECT count() FROM "+database+".orders FINAL WHERE NOT ifNull(amount = total * quantity AND "+
			"label = if(total > 5000, upper(email), 'small') AND (due = ship_on + 14 OR due IS NULL AND ship_on IS NULL), 0)")
		if err != nil || wrong != "0" {
			return fmt.Errorf("%s rows are computed wrongly: %w", wrong, err)
		}
		return a.checkClickHouse(database)
	}), "--set", fmt.Sprintf("transform=[{sql: {query: %q}}]", query))
}

const tenantCount, tablesOfTenant = 100, 10

func forEachMember(statement func(tenant, table int) string) string {
	var text strings.Builder
	for member := range tenantCount * tablesOfTenant {
		text.WriteString(statement(member/tablesOfTenant, member%tablesOfTenant) + "\n")
	}
	return text.String()
}

// tenants merges 1,000 members into 10 tables. Its peer's source has those 10 tables, and the same transactions of 50 rows.
func tenants(rows int) workload {
	const columns = "id INT, n INT NOT NULL, note VARCHAR(80), at DATETIME NOT NULL"
	fill := func(insert func(tenant, table int) (into, first string)) func(*arena) error {
		return func(a *arena) (err error) {
			for first := 0; err == nil && first < rows/tenantCount/tablesOfTenant; first += 50 {
				err = script(forEachMember(func(tenant, table int) string {
					into, lead := insert(tenant, table)
					return fmt.Sprintf("INSERT INTO %s %s SELECT %s i, CRC32(i) DIV 2, SHA1(i), '2025-01-01' + INTERVAL i SECOND FROM s;", into, numbers(first, 50), lead)
				}))(a)
			}
			return err
		}
	}
	member := func(tenant, table int) string { return fmt.Sprintf("tenant_%d.t%d", tenant, table) }
	plain := workload{create: script(forEachMember(func(_, table int) string {
		return fmt.Sprintf("CREATE TABLE IF NOT EXISTS t%d (_source VARCHAR(200) COLLATE utf8mb4_bin, %s, PRIMARY KEY (_source, id));", table, columns)
	})), load: fill(func(tenant, table int) (string, string) {
		return fmt.Sprint("t", table), "'" + member(tenant, table) + "',"
	})}

	return workload{name: "tenants", create: script(forEachMember(func(tenant, table int) string {
		return fmt.Sprintf("CREATE DATABASE IF NOT EXISTS tenant_%d; CREATE TABLE %s (%s, PRIMARY KEY (id));", tenant, member(tenant, table), columns)
	})), load: fill(func(tenant, table int) (string, string) { return member(tenant, table), "" }),
		contests: func(a *arena) (contests []contest) {
			a.twin = &arena{ctx: a.ctx, options: a.options, workload: plain}
			for _, work := range []string{"catch-up", "snapshot"} {
				follows := work == "catch-up"
				contests = append(contests, contest{work + "/clickhouse", []contender{a.merging(follows), a.twin.given("tailrace, from 10 tables", a.twin.intoClickHouse(follows))}})
			}
			return contests
		}}
}

func (a *arena) merging(follows bool) contender {
	return a.given("tailrace", a.ours("merging", follows, a.clickHouseURL, func(database string) error {
		a.tables = a.twin.tables
		return a.checkClickHouse(database)
	}), "--tables", "tenant_*.*", "--set", `transform=[{table_merge: {table_match_regex: 'tenant_\d+\.(.+)', database: saas, table: $1}}]`)
}
