package faults

import (
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// postgresLoad has the tables of loadSchema. The bodies in counters and resynced are stored out of line, and updates leave them out.
var postgresLoad = dialect{
	schema: `
	CREATE TABLE counters (id int PRIMARY KEY, n bigint NOT NULL, body text);
	CREATE TABLE ledger (serial bigint PRIMARY KEY, counter int, n bigint) PARTITION BY HASH (serial);
	CREATE TABLE ledger0 PARTITION OF ledger FOR VALUES WITH (MODULUS 2, REMAINDER 0);
	CREATE TABLE ledger1 PARTITION OF ledger FOR VALUES WITH (MODULUS 2, REMAINDER 1);
	CREATE TABLE journal (serial bigint, note varchar(20));
	CREATE TABLE tickets (serial bigint PRIMARY KEY, state int);
	CREATE TABLE accounts (id int PRIMARY KEY, val int);
	CREATE TABLE twins (id int, val int);
	CREATE TABLE resynced (id int PRIMARY KEY, val int, body text);
	CREATE TABLE owners (id int PRIMARY KEY, val int);
	CREATE TABLE pets (val int REFERENCES owners ON DELETE CASCADE ON UPDATE CASCADE, id int, PRIMARY KEY (val, id));
	CREATE TABLE walks (owner int, pet int, FOREIGN KEY (owner, pet) REFERENCES pets ON DELETE SET NULL ON UPDATE CASCADE);
	CREATE TABLE v0 (id int PRIMARY KEY, val int);
	CREATE TABLE v1 (id int, val int);
	SELECT format('ALTER TABLE %s REPLICA IDENTITY FULL', unnest('{journal,twins,walks,v1}'::text[])) \gexec
	SELECT format('ALTER TABLE %s ALTER body SET STORAGE EXTERNAL', unnest('{counters,resynced}'::text[])) \gexec
	INSERT INTO resynced SELECT i, i, repeat(md5(i::text), 70) FROM generate_series(0, 598, 2) i;
	INSERT INTO counters SELECT id/2, 0, body FROM resynced WHERE id < 32;`,
	writes: []string{
		"INSERT INTO $table (id, val) VALUES ($id, $val), ($other, NULL) ON CONFLICT DO NOTHING",
		"UPDATE $table SET val = $val WHERE ctid IN (SELECT ctid FROM $table WHERE id BETWEEN $id AND $id+2 LIMIT 3)",
		"UPDATE $table SET id = $other WHERE ctid = (SELECT ctid FROM $table WHERE id = $id LIMIT 1)",
		"SET LOCAL synchronous_commit = off; DELETE FROM $table WHERE ctid IN (SELECT ctid FROM $table WHERE id = $id LIMIT 3)"},
	alters: []string{
		"CREATE TABLE $table (id int PRIMARY KEY, val int)",
		"CREATE TABLE $table (id int, val int); ALTER TABLE $table REPLICA IDENTITY FULL",
		"CREATE TABLE $table AS SELECT id, val FROM accounts; ALTER TABLE $table ADD PRIMARY KEY (id)",
		"DROP TABLE $table",
		"TRUNCATE $table",
		"DELETE FROM $table WHERE id < 9; TRUNCATE $table; INSERT INTO $table (id) VALUES (1)",
		"VACUUM FULL $table",
		"ALTER TABLE $table RENAME TO $other",
		"ALTER TABLE $table RENAME TO parked; ALTER TABLE $other RENAME TO $table; ALTER TABLE parked RENAME TO $other",
		"ALTER TABLE $table ADD $column int DEFAULT 7",
		"ALTER TABLE $table ADD $column varchar(12) NOT NULL DEFAULT '12'; UPDATE $table SET val = 5 WHERE id < 9",
		"ALTER TABLE $table ADD $column int DEFAULT random() * 100",
		"ALTER TABLE $table DROP $column",
		"ALTER TABLE $table DROP $column, ADD $column int DEFAULT 9",
		"ALTER TABLE $table RENAME $column TO $new",
		"ALTER TABLE $table ALTER val TYPE bigint",
		"ALTER TABLE $table ALTER val TYPE int USING (val + 1) % 100"},
	wrap: func(statement string) string {
		return "DO $$ BEGIN " + statement + "; EXCEPTION WHEN unique_violation OR foreign_key_violation OR undefined_table THEN END $$"
	},
	isExpected: func(err error) bool {
		refusal, refused := errors.AsType[*pgconn.PgError](err)
		return !refused || strings.HasPrefix(refusal.Code, "57") || slices.Contains([]string{"40P01", "42P01", "42P07", "42701", "42703"}, refusal.Code)
	},
}
