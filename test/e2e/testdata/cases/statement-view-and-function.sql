-- Statements that change tables only through a view and a stored function, and so name none of them.
-- == before
CREATE TABLE loans (id INT PRIMARY KEY, days INT);
CREATE TABLE counters (id INT PRIMARY KEY, n INT);
CREATE VIEW short_loans AS SELECT * FROM loans WHERE days < 10;
DELIMITER //
CREATE FUNCTION bump() RETURNS INT DETERMINISTIC BEGIN UPDATE counters SET n = n + 1; RETURN 1; END//
DELIMITER ;
INSERT INTO loans VALUES (1,7),(2,14);
INSERT INTO counters VALUES (1,0);
-- == during
SET SESSION binlog_format = STATEMENT;
UPDATE short_loans SET days = days + 1;
DO bump();
