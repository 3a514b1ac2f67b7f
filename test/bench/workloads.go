package main

import (
	_ "embed" // for the script below
	"fmt"
	"net"
	"os/exec"
	"slices"
	"strings"
)

//go:embed testdata/orders.sql
var ordersScript string

// A workload is empty tables, and then changes to them.
type workload struct {
	name string
	// create and load run on the source.
	create, load func(*arena) error
	contests     func(*arena) []contest
	fromPostgres bool
	trials       []trial
}

func script(text string) func(*arena) error {
	return func(a *arena) error { return a.source.RunScript(database, text) }
}

func catchUpOnly(a *arena) []contest {
	return []contest{{"catch-up/clickhouse", []contender{a.intoClickHouse(true), a.goMySQL()}}}
}

func workloads(rows int) []workload {
	return []workload{{
		name: "orders", create: script(ordersScript), load: script(fmt.Sprintf("CALL fill(%d); CALL churn(%d)", rows, rows/2)),
		trials: []trial{{"lag", (*arena).measureLags}},
		contests: func(a *arena) []contest {
			return append(slices.Concat(catchUpOnly(a), a.distant()),
				contest{"computed/clickhouse", []contender{a.computing(), a.given("tailrace, with none", a.ours("plain", true, a.clickHouseURL, a.checkClickHouse))}},
				contest{"snapshot/clickhouse", []contender{a.intoClickHouse(false), a.clickHouseItself()}},
				contest{"catch-up/files", []contender{a.intoFiles(true), a.debezium("debezium", true)}},
				contest{"snapshot/files", []contender{a.intoFiles(false), a.debezium("debezium", false)}},
				contest{"catch-up/kafka", []contender{a.intoKafka("json", true), a.debeziumIntoKafka(true)}},
				contest{"snapshot/kafka", []contender{a.intoKafka("json", false), a.debeziumIntoKafka(false)}},
				contest{"avro/kafka", []contender{a.intoKafka("avro", true), a.intoKafka("bare", true)}},
				contest{"catch-up/mysql", append(a.waysIntoMySQL(true), a.replica())},
				contest{"snapshot/mysql", append(a.waysIntoMySQL(false), a.mysqldump())},
				contest{"catch-up/postgres", []contender{a.intoPostgres("one", true),
					a.given("tailrace, 4 sessions", a.intoPostgres("several", true), "--set", "sink.parallelism=4")}},
				contest{"snapshot/postgres", []contender{a.intoPostgres("one", false), a.copyFromFile()}})
		},
	}, {
		name: "trickle", create: script("CREATE TABLE beats (id BIGINT PRIMARY KEY, note VARCHAR(200))"), load: script("INSERT INTO beats VALUES (0, '')"),
		contests: func(*arena) []contest { return nil }, trials: []trial{{"lag", (*arena).measureTrickles}},
	}, {
		name: "sysbench", create: sysbench("prepare", "--table-size=0"), contests: catchUpOnly,
		load: sysbench("run", fmt.Sprint("--table-size=", rows/20), fmt.Sprint("--events=", rows/10)),
	}, {
		name: "200-tables", create: script(forEachOf200("CREATE TABLE t%d " + columnsOf200)), load: manyTables(rows, false),
		trials: []trial{{"parts", (*arena).measureParts}},
		contests: func(a *arena) []contest {
			a.twin = &arena{ctx: a.ctx, options: a.options, workload: workload{create: script("CREATE TABLE t " + columnsOf200), load: manyTables(rows, true)}}
			return []contest{{"catch-up/clickhouse", []contender{a.intoClickHouse(true), a.twin.given("tailrace, in one table", a.twin.intoClickHouse(true))}}}
		},
	}, {
		name: "documents", create: script("CREATE TABLE documents (id INT PRIMARY KEY, body JSON NOT NULL)"), load: documents(rows / 5),
		contests: func(a *arena) []contest {
			return append(catchUpOnly(a), contest{"snapshot/clickhouse", []contender{a.intoClickHouse(false), a.clickHouseItself()}})
		},
	}, cascades(rows), tenants(rows), postgresOrders(rows)}
}

func sysbench(command string, options ...string) func(*arena) error {
	return func(a *arena) error {
		host, port, _ := net.SplitHostPort(a.source.Addr)
		cmd := exec.CommandContext(a.ctx, "sysbench", append(options, "--mysql-host="+host, "--mysql-port="+port, "--mysql-user=root", "--mysql-db="+database,
			"--tables=4", "--threads=4", "--time=0", "--rand-type=uniform", "--rand-seed=1", "oltp_write_only", command)...)
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("sysbench, which must be on PATH: %w\n%s", err, output)
		}
		return nil
	}
}

func forEachOf200(format string) string {
	var text strings.Builder
	for table := range 200 {
		fmt.Fprintf(&text, format+"\n", table)
	}
	return text.String()
}

// numbers is a table s of the numbers i from first on.
func numbers(first, count int) string {
	return fmt.Sprintf("WITH RECURSIVE s(i) AS (SELECT %d UNION ALL SELECT i + 1 FROM s WHERE i < %d)", first, first+count-1)
}

const columnsOf200 = "(id INT PRIMARY KEY, n INT NOT NULL, note VARCHAR(80), at DATETIME NOT NULL);"

// manyTables goes round the tables, with 50 rows a transaction. Or it makes the same transactions in one table.
func manyTables(rows int, inOne bool) func(*arena) error {
	return func(a *arena) error {
		var text strings.Builder
		for first := 0; first < rows; first += 50 {
			fmt.Fprintf(&text, "INSERT INTO t%s %s SELECT i, CRC32(i) DIV 2, SHA1(i), '2025-01-01' + INTERVAL i SECOND FROM s;\n",
				map[bool]string{false: fmt.Sprint(first / 50 % 200)}[inOne], numbers(first, 50))
		}
		return script(text.String())(a)
	}
}

// documents inserts documents of about 700 bytes, and updates half of them.
func documents(rows int) func(*arena) error {
	return func(a *arena) error {
		var text strings.Builder
		for first := 0; first < rows; first += 200 {
			item := "JSON_OBJECT('sku', MD5(i * %d), 'quantity', i %% 7, 'price', i %% 1000 / 8e0, 'gift', i %% 2 = 0)"
			fmt.Fprintf(&text, `INSERT INTO documents %s SELECT i, JSON_OBJECT('id', i, 'customer', JSON_OBJECT('name', CONCAT('Renée ', SHA1(i)),
				'email', CONCAT('user', i, '@example.com'), 'tags', JSON_ARRAY('new', 'web', NULL)), 'note', REPEAT('leave at the door ', 4),
				'items', JSON_ARRAY(`+strings.Repeat(item+", ", 3)+item+`)) FROM s;
				UPDATE documents SET body = JSON_SET(body, '$.paid', TRUE) WHERE id BETWEEN %d AND %d;`, numbers(first, 200), 2, 3, 4, 5, first, first+99)
		}
		return script(text.String())(a)
	}
}
