-- No row follows any of these statements. In place.
-- == before
CREATE TABLE added (id int PRIMARY KEY); CREATE TABLE renamed (id int PRIMARY KEY, a int); CREATE TABLE dropped (id int PRIMARY KEY);
CREATE TABLE readded (id int PRIMARY KEY, c int); CREATE TABLE packed (id int PRIMARY KEY);
INSERT INTO added VALUES (1); INSERT INTO renamed VALUES (1, 1); INSERT INTO dropped VALUES (1);
INSERT INTO readded VALUES (1, 1); INSERT INTO packed VALUES (1);
-- == during
ALTER TABLE added ADD at timestamptz DEFAULT now(), ADD yes boolean NOT NULL DEFAULT true, ADD b bytea DEFAULT '\x00ff';
ALTER TABLE renamed RENAME a TO b;
DROP TABLE dropped;
ALTER TABLE readded DROP c, ADD c int;
VACUUM FULL packed;
CLUSTER packed USING packed_pkey;
