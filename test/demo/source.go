package main

import (
	"database/sql"
	_ "embed" // for the scripts below
	"errors"
	"fmt"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
	"github.com/tailrace-cdc/tailrace/test/judge"
)

var (
	//go:embed mysql.sql
	mysqlShop string
	//go:embed postgres.sql
	postgresShop string
)

// A source is a throw-away server with the shop's tables.
type source struct {
	url      string
	location judge.Source
	db       *sql.DB
	// createRegulars makes a table that has rows at once.
	createRegulars string
	close          func()
}

// openSource needs no client program, so a server on PATH is enough for the demo.
func openSource(kind string) (s source, err error) {
	const regulars = "SELECT id, name FROM customers WHERE id % 10 = 0"
	switch kind {
	case "mysql":
		say("Starting a throw-away MySQL. The first run may have to download it.")
		server, failed := testenv.LaunchMySQL(testenv.MySQLOptions{GTID: true, AnyVersion: true})
		if failed != nil {
			return s, failed
		}
		s = source{url: server.CDCURL(shopDatabase), location: judge.MySQL{Addr: server.Addr, User: "root", Database: shopDatabase}, close: server.Close,
			createRegulars: "CREATE TABLE regulars (PRIMARY KEY (id)) " + regulars}
		if err = runOn(func() (*sql.DB, error) { return server.Open("") }, mysqlShop); err == nil {
			s.db, err = server.Open(shopDatabase)
		}
	case "postgres":
		say("Starting a throw-away PostgreSQL. The first run may have to download it.")
		server, failed := testenv.LaunchPostgresWith(testenv.PostgresOptions{Logical: true})
		if failed != nil {
			return s, failed
		}
		s = source{url: server.URL(shopDatabase, shopDatabase), location: judge.PostgresSource{Addr: server.Addr, Database: shopDatabase}, close: server.Close,
			createRegulars: "CREATE TABLE regulars AS " + regulars + "; ALTER TABLE regulars ADD PRIMARY KEY (id)"}
		asOwner := func() (*sql.DB, error) { return server.OpenAs(shopDatabase, shopDatabase) }
		if err = errors.Join(runOn(server.Open, "CREATE ROLE shop LOGIN REPLICATION", "CREATE DATABASE shop OWNER shop"), runOn(asOwner, postgresShop)); err == nil {
			s.db, err = asOwner()
		}
	default:
		return s, fmt.Errorf("the source must be mysql or postgres, not %q", kind)
	}
	if err != nil {
		s.close()
		return s, fmt.Errorf("load the shop: %w", err)
	}
	return s, nil
}

func runOn(open func() (*sql.DB, error), scripts ...string) error {
	db, err := open()
	if err != nil {
		return err
	}
	defer db.Close()
	for i := 0; i < len(scripts) && err == nil; i++ {
		_, err = db.Exec(scripts[i])
	}
	return err
}
