package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

const exampleShop = `CREATE DATABASE shop; USE shop;
	CREATE TABLE customers (id INT PRIMARY KEY, email VARCHAR(40), phone VARCHAR(20), password_hash TEXT);
	CREATE TABLE orders (id INT PRIMARY KEY, email VARCHAR(40), price DECIMAL(8,2), quantity INT, placed_at DATETIME);
	INSERT INTO customers VALUES (1, 'ann@example.com', '555-0100', 'x');
	INSERT INTO orders VALUES (1, 'ann@example.com', 0.35, 11, '2026-03-04'), (2, NULL, 5, 1, '2026-04-05');
	CREATE DATABASE tenant_1; CREATE TABLE tenant_1.orders AS SELECT 1 AS id; CREATE DATABASE tenant_2; CREATE TABLE tenant_2.orders AS SELECT 1 AS id`

// The examples name their databases, so they get servers of their own.
func TestTheExamplesDoWhatTheySay(t *testing.T) {
	t.Parallel()
	source, clickhouse := testenv.StartMySQL(t, testenv.MySQLOptions{GTID: true}), testenv.StartClickHouse(t)
	source.Script(t, "", exampleShop)
	password, _ := parseURL(t, source.CDCURL("")).User.Password()
	archive := t.TempDir()
	run := func(example, subcommand string) {
		t.Helper()
		path, _ := filepath.Abs("../../examples/" + example + ".yaml") // a wrong one fails below
		StartJob(t, Args(subcommand, path), StopAtLatest(), Env("MYSQL_PASSWORD="+password, "MASK_KEY=k", "ARCHIVE="+archive,
			"MYSQL_HOST="+source.Addr, "EU_HOST="+source.Addr, "US_HOST="+source.Addr, "CLICKHOUSE_HOST="+clickhouse.Addr)).WaitExit(0)
	}
	run("soft-delete", "run")
	source.Script(t, "shop", "DELETE FROM orders WHERE id = 2")
	for example, c := range map[string]struct{ query, want string }{
		"tenants":     {"SELECT groupArray(_source) FROM (SELECT * FROM saas.orders FINAL ORDER BY 1)", "['eu.tenant_1.orders','eu.tenant_2.orders','us.tenant_1.orders','us.tenant_2.orders']"},
		"two-sinks":   {"SELECT phone FROM warehouse.customers FINAL", "555-0100"},
		"masks":       {"SELECT c.* FROM masked.orders o FINAL JOIN masked.customers c FINAL USING email", "1\t" + hashed("k", "ann@example.com") + "\t****0100"},
		"computed":    {"SELECT amount, size, month FROM computed.orders FINAL", "3.85\tbulk\t2026-03"},
		"soft-delete": {"SELECT price FROM history.orders FINAL WHERE deleted_at IS NOT NULL", "5"},
	} {
		run(example, "run")
		if got, err := clickhouse.Do(t.Context(), c.query); err != nil || !strings.HasPrefix(got, c.want) {
			t.Errorf("%s gives %q (%v), want %q", example, got, err, c.want)
		}
		if example != "two-sinks" {
			run(example, "verify")
		}
	}
	if events, err := os.ReadFile(archive + "/000000000001.jsonl"); err != nil || !strings.Contains(string(events), "password_hash") || strings.Contains(string(events), "555-0100") {
		t.Errorf("the archive has %s, %v", events, err)
	}
}
