-- A two-phase ALTER that fails is logged at its start and at its rollback, and changes nothing.
-- == before
CREATE TABLE seats (id INT PRIMARY KEY, a INT, b INT);
INSERT INTO seats VALUES (1,1,2),(2,1,4);
-- == during
SET SESSION binlog_alter_two_phase = ON;
DELIMITER //
BEGIN NOT ATOMIC DECLARE CONTINUE HANDLER FOR SQLEXCEPTION DO 0; ALTER TABLE seats RENAME COLUMN b TO c, ADD UNIQUE (a); END//
DELIMITER ;
INSERT INTO seats VALUES (3,5,6);
