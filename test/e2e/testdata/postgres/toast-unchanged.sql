-- Updates that leave large values alone, without REPLICA IDENTITY FULL. In place.
-- == before
CREATE FUNCTION noise(seed int) RETURNS text LANGUAGE sql AS $$ SELECT string_agg(md5(seed || ' ' || i), '') FROM generate_series(1, 300) i $$;
CREATE TABLE pages (id int PRIMARY KEY, hits int NOT NULL, body text NOT NULL, raw bytea, doc jsonb);
INSERT INTO pages SELECT i, 0, noise(i), noise(-i)::bytea, to_jsonb(noise(2 * i)) FROM generate_series(1, 40) i;
CREATE TABLE whole (LIKE pages INCLUDING ALL);
ALTER TABLE whole REPLICA IDENTITY FULL;
INSERT INTO whole SELECT * FROM pages;
-- == during
UPDATE pages SET hits = 1;
UPDATE pages SET hits = 2 WHERE id <= 20;
UPDATE pages SET body = noise(100 + id) WHERE id <= 5;
UPDATE pages SET id = id + 100 WHERE id IN (3, 10, 30);
UPDATE pages SET hits = 3 WHERE id = 110;
UPDATE pages SET raw = NULL WHERE id = 7;
DELETE FROM pages WHERE id IN (8, 21);
BEGIN; INSERT INTO pages VALUES (8, 0, noise(88)); UPDATE pages SET hits = 9 WHERE id = 8; UPDATE pages SET id = 208 WHERE id = 8; COMMIT;
UPDATE whole SET hits = 1, id = id + 100 * (id % 2);
