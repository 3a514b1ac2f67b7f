-- More than one history fits the rows between these statements.
-- == before
CREATE TABLE t (id int PRIMARY KEY, a int, b int);
INSERT INTO t VALUES (1, 10, 100);
-- == during
BEGIN;
ALTER TABLE t DROP b; ALTER TABLE t ADD b int DEFAULT 5; INSERT INTO t VALUES (2, 20, 200);
ALTER TABLE t RENAME a TO c; ALTER TABLE t RENAME b TO a; ALTER TABLE t RENAME c TO b; INSERT INTO t VALUES (3, 30, 300);
ALTER TABLE t ADD d int; UPDATE t SET d = 1 WHERE id = 1; ALTER TABLE t DROP d; ALTER TABLE t ADD d int; UPDATE t SET d = 2 WHERE id = 2;
COMMIT;
