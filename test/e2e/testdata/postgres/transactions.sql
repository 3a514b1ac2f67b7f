-- Savepoints, prepared and large transactions, cascades, inheritance and truncations. In place.
-- == before
CREATE TABLE parent (id int PRIMARY KEY, v int);
CREATE TABLE child (id int PRIMARY KEY, parent int REFERENCES parent ON DELETE CASCADE ON UPDATE CASCADE);
CREATE TABLE heir (PRIMARY KEY (id)) INHERITS (parent);
CREATE TABLE big (id int PRIMARY KEY, note text);
INSERT INTO parent SELECT i, i FROM generate_series(1, 9) i;
INSERT INTO child SELECT i, 1 + i % 9 FROM generate_series(1, 30) i;
INSERT INTO heir VALUES (1, 100);
-- == during
BEGIN; UPDATE parent SET v = 0; SAVEPOINT s; DELETE FROM child; ROLLBACK TO s; DELETE FROM ONLY parent WHERE id = 2; COMMIT;
BEGIN; DELETE FROM parent; ROLLBACK;
SELECT current_database() AS gid \gset
BEGIN; UPDATE parent SET id = 33 WHERE id = 3; PREPARE TRANSACTION :'gid';
INSERT INTO heir VALUES (2, 200);
COMMIT PREPARED :'gid';
INSERT INTO big SELECT i, md5(i::text) FROM generate_series(1, 30000) i;
BEGIN; DELETE FROM big WHERE id < 5; TRUNCATE big; INSERT INTO big VALUES (7, 'after'); UPDATE heir SET v = 1; COMMIT;
TRUNCATE ONLY parent CASCADE;
INSERT INTO parent VALUES (5, 5);
