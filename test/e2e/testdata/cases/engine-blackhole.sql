-- A BLACKHOLE table logs the rows that it is given, and keeps none.
-- == before
CREATE TABLE outbox (id INT PRIMARY KEY, body VARCHAR(20)) ENGINE=BLACKHOLE;
CREATE TABLE converted LIKE outbox;
CREATE TABLE sent (id INT PRIMARY KEY);
-- == during
INSERT INTO converted VALUES (1,'gone');
ALTER TABLE converted ENGINE=InnoDB;
INSERT INTO converted VALUES (2,'kept');
INSERT INTO sent VALUES (1);
