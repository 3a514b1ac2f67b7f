-- Arrays, ranges, enums, domains, composites and the rarer built-in types, also without a key. Spelt as text. In place.
-- == before
CREATE TYPE mood AS ENUM ('sad', 'o,k');
CREATE TYPE pair AS (a int, b text);
CREATE DOMAIN price AS numeric(8,2) CHECK (VALUE >= 0);
CREATE DOMAIN dear AS price;
CREATE TYPE span AS RANGE (subtype = float8);
CREATE TABLE compound (id int PRIMARY KEY, ints int[], words text[], m mood, ms mood[], p pair, pr dear, r int4range, mr int4multirange, tr tstzrange, s span,
  i interval, tt timetz, mo money, ip inet, net cidr, mac macaddr, bits bit(3), vb varbit, pt point, bx box, ln lseg, pg polygon, ci circle,
  tv tsvector, tq tsquery, l pg_lsn, jp jsonpath, rc regclass, ti tid, xi xid8);
INSERT INTO compound VALUES
  (1, '[0:1][2:3]={{1,NULL},{3,4}}', '{"a b","",NULL,"NULL","q\"\\"}', 'o,k', '{sad}', '(1,"x y")', 3.5, '[1,3]', '{[1,2],[5,7)}', '[2020-01-01 00:00+02,infinity)', '(1.5,2]',
   '1 year -2 mons 3 days -04:05:06.7', '01:02:03+05:45', -1234.56, '10.0.0.1', '10.0.0.0/8', '08:00:2b:01:02:03', '010', '0011', '(1.5,-2)', '((0,0),(1,1))', '[(0,0),(1,1)]',
   '((0,0),(1,1),(1,0))', '<(0,0),2>', 'a:1 fat:2', 'a & !b', '16/B374D848', '$.a[*] ? (@ > 1)', 'pg_class', '(1,2)', '18446744073709551615'),
  (2, '{}', '{}', 'sad', '{}', '(,)', 0, 'empty', '{}', 'empty', 'empty', '0', '24:00:00-15:59', 0, '::1', '::/0', NULL, '000', '', '(NaN,0)', NULL, NULL, NULL, NULL, '', NULL, '0/0', NULL, NULL, NULL, NULL);
INSERT INTO compound (id) VALUES (3);
CREATE TABLE loose AS SELECT * FROM compound UNION ALL SELECT * FROM compound;
ALTER TABLE loose REPLICA IDENTITY FULL;
-- == during
UPDATE compound SET id = id + 10;
ALTER TYPE mood ADD VALUE 'glad' BEFORE 'sad';
UPDATE compound SET m = 'glad' WHERE id = 13;
DELETE FROM loose WHERE ctid IN (SELECT min(ctid) FROM loose GROUP BY id);
UPDATE loose SET id = -id;
