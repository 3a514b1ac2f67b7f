-- MariaDB 11.8 leaves generated columns, even stored ones, out of the updates and deletes that it logs.
-- == before
CREATE TABLE boxes (id INT PRIMARY KEY, area INT AS (w*h) VIRTUAL, w INT, twice INT AS (2*w) PERSISTENT, h INT);
CREATE TABLE crates (w INT, twice INT AS (2*w) VIRTUAL);
INSERT INTO boxes (id, w, h) VALUES (1,1,1),(2,2,NULL),(3,3,3),(4,4,4);
INSERT INTO crates (w) VALUES (1),(1),(2);
-- == during
BEGIN;
INSERT INTO boxes (id, w, h) VALUES (5,5,5);
UPDATE boxes SET h = 9 WHERE id IN (1, 2, 5);
COMMIT;
DELETE FROM boxes WHERE id = 3;
UPDATE boxes SET id = 3, w = 7 WHERE id = 4;
UPDATE boxes SET id = 6 WHERE id = 1;
UPDATE crates SET w = 3 WHERE w = 1 LIMIT 1;
DELETE FROM crates WHERE w = 2;
