-- Partitions are attached, detached, truncated and dropped, none of which logs a row.
-- == before
SELECT format($$CREATE TABLE %1$s (id int PRIMARY KEY, v int) PARTITION BY RANGE (id); CREATE TABLE %1$s_1 PARTITION OF %1$s FOR VALUES FROM (0) TO (10);
  CREATE TABLE %1$s_2 PARTITION OF %1$s FOR VALUES FROM (10) TO (20); INSERT INTO %1$s VALUES (1, 1), (11, 11)$$, t)
FROM unnest(ARRAY['attached', 'detached', 'truncated', 'dropped']) t \gexec
CREATE TABLE loner (id int PRIMARY KEY, v int);
INSERT INTO loner VALUES (21, 21);
CREATE TABLE bag (k int, v int) PARTITION BY LIST (k);
CREATE TABLE bag_1 PARTITION OF bag FOR VALUES IN (1);
ALTER TABLE bag_1 REPLICA IDENTITY FULL;
INSERT INTO bag VALUES (1, 1), (1, 1);
-- == during
ALTER TABLE attached ATTACH PARTITION loner FOR VALUES FROM (20) TO (30);
INSERT INTO attached VALUES (22, 22);
ALTER TABLE detached DETACH PARTITION detached_2;
INSERT INTO detached_2 VALUES (12, 12);
TRUNCATE truncated_1;
DROP TABLE dropped_1;
BEGIN; CREATE TABLE bag_2 PARTITION OF bag FOR VALUES IN (2); ALTER TABLE bag_2 REPLICA IDENTITY FULL; INSERT INTO bag VALUES (2, 2); COMMIT;
UPDATE bag SET v = v + 1;
