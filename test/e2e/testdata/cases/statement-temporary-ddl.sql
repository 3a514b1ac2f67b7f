-- A statement-format session alters, indexes, copies and renames a TEMPORARY table that has a real table's name.
-- == before
CREATE TABLE loans (id INT PRIMARY KEY, days INT);
INSERT INTO loans VALUES (1,7),(2,14);
-- == during
SET SESSION binlog_format = STATEMENT;
CREATE TEMPORARY TABLE loans (id INT PRIMARY KEY, days INT, other INT);
CREATE TABLE made LIKE loans;
ALTER TABLE loans RENAME COLUMN days TO weeks;
ALTER TABLE loans RENAME TO scratch;
DROP TABLE scratch;
SET SESSION binlog_format = ROW;
INSERT INTO made VALUES (1,2,3);
INSERT INTO loans VALUES (3,21);
