-- Columns come, go, widen and are renamed, between rows and within their transaction. In place.
-- == before
CREATE TABLE t (id int PRIMARY KEY, a varchar(5), gone int, n numeric(5,2) NOT NULL);
INSERT INTO t SELECT i, 'a' || i, i, i FROM generate_series(1, 5) i;
-- == during
ALTER TABLE t ADD seven int NOT NULL DEFAULT 7, ADD said text DEFAULT 'it''s "a, b"\', ADD empty date;
ALTER TABLE t ALTER seven SET DEFAULT 8;
INSERT INTO t (id, a, n) VALUES (6, 'six', 6);
BEGIN; UPDATE t SET a = 'one' WHERE id = 1; ALTER TABLE t DROP gone; UPDATE t SET a = 'two' WHERE id = 2; COMMIT;
ALTER TABLE t RENAME a TO b;
UPDATE t SET b = 'three' WHERE id = 3;
ALTER TABLE t ALTER b TYPE varchar(20), ALTER n DROP NOT NULL;
INSERT INTO t (id, b) VALUES (7, 'longer than five');
