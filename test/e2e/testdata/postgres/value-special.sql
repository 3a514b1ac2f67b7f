-- NaN, infinities and years BC, in the snapshot of one table and in the stream of another.
-- == before
CREATE TABLE early (id int PRIMARY KEY, d date, ts timestamp, tz timestamptz, n numeric(8,2), r real, f float8, plain date);
CREATE TABLE late (LIKE early INCLUDING ALL);
CREATE TABLE days (day date PRIMARY KEY, n int);
INSERT INTO early VALUES (1, 'infinity', '-infinity', 'infinity', 'NaN', 'NaN', 'Infinity', '2020-01-01'),
  (2, '0044-03-15 BC', '294276-12-31 23:59:59', '0001-01-01 00:00+00 BC', 1.5, '-Infinity', 'NaN', NULL),
  (3, '2020-01-01', '2020-01-01 01:02:03.5', '2020-01-01 00:00+00', NULL, 0.1, 0.1, NULL);
INSERT INTO late SELECT * FROM early WHERE id = 3;
INSERT INTO days VALUES ('2020-01-01', 1);
-- == during
INSERT INTO late SELECT * FROM early WHERE id < 3;
INSERT INTO days VALUES ('infinity', 2), ('-infinity', 3);
UPDATE early SET plain = '2021-01-01';
UPDATE days SET n = n + 1;
