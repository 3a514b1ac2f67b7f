-- The stream shows nothing of what these do to the rows.
-- == before
CREATE TYPE mood AS ENUM ('sad', 'ok');
CREATE TABLE used (id int PRIMARY KEY, b int); CREATE TABLE drawn (id int PRIMARY KEY); CREATE TABLE retyped (id int PRIMARY KEY, n int);
CREATE TABLE packed (id int PRIMARY KEY); CREATE TABLE moods (id int PRIMARY KEY, m mood); CREATE TABLE rekeyed (id int PRIMARY KEY, k int NOT NULL);
INSERT INTO used VALUES (1, 1), (2, 2); INSERT INTO drawn VALUES (1), (2); INSERT INTO retyped VALUES (1, 1); INSERT INTO packed VALUES (1);
INSERT INTO moods VALUES (1, 'sad'); INSERT INTO rekeyed VALUES (1, 5), (2, 6);
CREATE TABLE shed (a int, b int); ALTER TABLE shed REPLICA IDENTITY FULL; INSERT INTO shed VALUES (1, 1), (2, 2);
-- == during
ALTER TABLE used ALTER b TYPE int USING b * 10;
INSERT INTO used VALUES (3, 3);
ALTER TABLE drawn ADD r float8 DEFAULT random(), ADD s serial;
ALTER TABLE retyped ALTER n TYPE text, ALTER id TYPE bigint;
INSERT INTO retyped VALUES (2, 'two');
ALTER TABLE packed ADD seven int DEFAULT 7;
VACUUM FULL packed;
ALTER TYPE mood RENAME VALUE 'sad' TO 'blue';
ALTER TABLE rekeyed DROP CONSTRAINT rekeyed_pkey, ADD PRIMARY KEY (k);
UPDATE rekeyed SET id = 0;
ALTER TABLE shed ALTER b TYPE int USING b * 10;
UPDATE shed SET a = 3 WHERE a = 1;
ALTER TABLE shed DROP b;
