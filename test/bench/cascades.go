package main

import (
	"fmt"
	"strings"
)

const cartsScript = `CREATE TABLE carts (id INT PRIMARY KEY, token CHAR(40) NOT NULL, made DATETIME NOT NULL);
	CREATE TABLE items (id INT PRIMARY KEY, cart INT NOT NULL, sku CHAR(32) NOT NULL, quantity INT NOT NULL, KEY (cart) %s);`

// cascades has one change in a hundred delete a cart, and with it two items. Its peer is the same binlog from tables without the foreign key.
func cascades(changes int) workload {
	return workload{name: "cascades", create: script(fmt.Sprintf(cartsScript, ", FOREIGN KEY (cart) REFERENCES carts (id) ON DELETE CASCADE")), load: fillCarts(changes),
		contests: func(a *arena) []contest {
			a.twin = &arena{ctx: a.ctx, options: a.options, workload: workload{create: script(fmt.Sprintf(cartsScript, "")), load: fillCarts(changes)}}
			plain := func(c contender) contender {
				c.name = "tailrace, with no foreign key"
				return c
			}
			return []contest{{"catch-up/clickhouse", []contender{a.intoClickHouse(true), plain(a.twin.intoClickHouse(true))}},
				{"catch-up/mysql", []contender{a.intoMySQL("mysql", true), plain(a.twin.intoMySQL("mysql", true))}}}
		}}
}

// fillCarts goes by a thousand changes: 330 carts, 660 items, and 10 deletes of carts of any age, each in a transaction of its own.
func fillCarts(changes int) func(*arena) error {
	return func(a *arena) error {
		var text strings.Builder
		for first := 0; first < changes/1000*330; first += 330 {
			fmt.Fprintf(&text, "INSERT INTO carts %s SELECT i, SHA1(i), '2025-01-01' + INTERVAL i SECOND FROM s;"+
				"INSERT INTO items %s SELECT i, i DIV 2, MD5(i), i %% 9 FROM s;\n", numbers(first, 330), numbers(2*first, 660))
			for i := range 10 {
				fmt.Fprintf(&text, "DELETE FROM carts WHERE id >= CRC32(%d) %% %d ORDER BY id LIMIT 1;", first+i, first+300)
			}
		}
		return script(text.String())(a)
	}
}
