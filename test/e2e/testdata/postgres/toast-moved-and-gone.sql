-- A row with a large value changes its key and is deleted, and another takes its first key.
-- == before
CREATE TABLE pages (id int PRIMARY KEY, hits int, body text);
ALTER TABLE pages ALTER body SET STORAGE EXTERNAL;
INSERT INTO pages SELECT i, 0, repeat(md5(i::text), 200) FROM generate_series(1, 4) i;
-- == during
BEGIN;
UPDATE pages SET id = 11 WHERE id = 1;
UPDATE pages SET id = 1 WHERE id = 2;
UPDATE pages SET hits = 1;
DELETE FROM pages WHERE id = 11;
UPDATE pages SET id = 2 WHERE id = 1;
COMMIT;
