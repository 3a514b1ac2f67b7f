-- Composite, collated and missing keys, an identity that is not the primary key, and odd names. In place.
-- == before
CREATE TABLE lines (o int, code text, qty int, PRIMARY KEY (code, o));
INSERT INTO lines SELECT i % 70, (ARRAY['a', 'A', 'a ', 'é', '', 'it''s'])[1 + i % 6] || i / 420, i FROM generate_series(0, 4999) i ON CONFLICT DO NOTHING;
CREATE TABLE by_index (id int PRIMARY KEY, code varchar(9) NOT NULL UNIQUE, v int);
ALTER TABLE by_index REPLICA IDENTITY USING INDEX by_index_code_key;
INSERT INTO by_index VALUES (1, 'a', 1), (2, 'b', 2);
CREATE TABLE bag (a int, b text);
ALTER TABLE bag REPLICA IDENTITY FULL;
INSERT INTO bag VALUES (1, 'x'), (1, 'x'), (NULL, NULL), (2, 'y');
CREATE TABLE swapped (id int PRIMARY KEY DEFERRABLE, v int);
ALTER TABLE swapped REPLICA IDENTITY FULL;
INSERT INTO swapped VALUES (1, 1), (2, 2), (3, 3);
CREATE TABLE "Odd ""name""" ("select" int PRIMARY KEY, "a.b" text, "ü'" text);
INSERT INTO "Odd ""name""" VALUES (1, 'a', 'b');
-- == during
UPDATE lines SET o = o + 100 WHERE qty % 7 = 0;
DELETE FROM lines WHERE qty % 11 = 0;
UPDATE by_index SET id = id + 10;
UPDATE by_index SET code = 'c' WHERE code = 'a';
DELETE FROM bag WHERE ctid = (SELECT min(ctid) FROM bag WHERE a = 1);
UPDATE bag SET b = 'z' WHERE a IS NULL;
UPDATE swapped SET id = id + 1;
UPDATE "Odd ""name""" SET "ü'" = NULL;
