-- Rows move between partitions, one of which orders its columns otherwise, and a new one is filled. In place.
-- == before
CREATE TABLE events (day int, id int, note text, PRIMARY KEY (day, id)) PARTITION BY RANGE (day);
CREATE TABLE events_1 PARTITION OF events FOR VALUES FROM (0) TO (10);
CREATE TABLE events_2 (note text, junk int, id int NOT NULL, day int NOT NULL);
ALTER TABLE events_2 DROP junk;
ALTER TABLE events ATTACH PARTITION events_2 FOR VALUES FROM (10) TO (20);
CREATE TABLE events_3 PARTITION OF events FOR VALUES FROM (20) TO (30) PARTITION BY HASH (id);
CREATE TABLE events_3a PARTITION OF events_3 FOR VALUES WITH (MODULUS 1, REMAINDER 0);
INSERT INTO events SELECT i % 30, i, 'n' || i FROM generate_series(1, 5000) i;
CREATE TABLE emptied (id int PRIMARY KEY) PARTITION BY LIST (id);
CREATE TABLE emptied_all PARTITION OF emptied DEFAULT;
INSERT INTO emptied VALUES (1);
-- == during
UPDATE events SET day = (day + 10) % 30 WHERE id % 9 = 0;
CREATE TABLE events_4 PARTITION OF events FOR VALUES FROM (30) TO (40);
INSERT INTO events VALUES (35, 1, 'new');
ALTER TABLE events ADD seven int DEFAULT 7;
DELETE FROM events WHERE id % 50 = 0;
TRUNCATE emptied;
INSERT INTO emptied VALUES (2);
