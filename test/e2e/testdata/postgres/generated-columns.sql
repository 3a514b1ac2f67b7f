-- PostgreSQL 18 sends a stored generated column, and earlier versions leave it out. In place.
-- == before
CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, twice int GENERATED ALWAYS AS (2 * n) STORED, n int);
CREATE TABLE whole (n int, twice int GENERATED ALWAYS AS (2 * n) STORED);
ALTER TABLE whole REPLICA IDENTITY FULL;
INSERT INTO t (n) VALUES (1), (2); INSERT INTO whole VALUES (1), (2);
-- == during
UPDATE t SET n = n + 5; UPDATE whole SET n = n + 5; INSERT INTO t (n) VALUES (3); DELETE FROM whole WHERE n = 6;
