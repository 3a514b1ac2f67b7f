CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE TYPE pair AS (a int, b text);
CREATE DOMAIN price AS numeric(8,2);
CREATE EXTENSION hstore;
CREATE EXTENSION citext;
CREATE EXTENSION ltree;
CREATE TABLE numbers (id int PRIMARY KEY, s smallint, b bigint, o oid, yes boolean, r real, d double precision, n numeric(12,2), whole numeric(5),
  wide numeric(70,35), free numeric, mo money, pr price);
INSERT INTO numbers VALUES (1, -32768, -9223372036854775808, 4294967295, true, 0.1, 1e300, -9999999999.99, 128, 1e-35, 12345678901234567890123.4500, -1234.56, 3.5),
  (2, 0, 0, 0, false, 0, -0.5, 0, 0, -128, -0.128, 0, 0);
INSERT INTO numbers (id) VALUES (3);
CREATE TABLE strings (id int PRIMARY KEY, t text, v varchar(9), c char(5), b bytea, j json, jb jsonb, x xml, u uuid, m mood, ip inet, net cidr, mac macaddr,
  one bit(1), bits bit(12), vb varbit(20), unbounded varbit, pt point, r int4range, nr numrange, dr daterange, tr tsrange, tzr tstzrange, tv tsvector);
INSERT INTO strings VALUES (1, E'tab\t "née" 😀', 'v ', 'ab', '\x00ff', '{"b":  1}', '{"b": 1, "a": [null]}', '<a/>', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', 'glad', '10.0.0.1',
  '10.0.0.0/8', '08:00:2b:01:02:03', '1', '000100000011', '1000000011', '11', '(1.5,-2)', '[1,3]', '(1.5,2]', '[2020-01-01,2020-02-01)', '[2020-01-01,)', '[2020-01-01 00:00+00,)', 'a:1 fat:2');
INSERT INTO strings (id, t, b, one, bits) VALUES (2, '', '', '0', '000000000000');
CREATE TABLE times (id int PRIMARY KEY, d date, ts timestamp, ts0 timestamp(0), ts3 timestamp(3), tz timestamptz, tz3 timestamptz(3), tz0 timestamptz(0), t time, t0 time(0), t2 time(2), tt timetz, i interval);
INSERT INTO times VALUES (1, '2024-02-29', '2024-02-29 01:02:03.456789', '1969-12-31 23:59:59', '2024-01-01 00:00:00.5', '1970-01-01 00:00+00', '2024-06-01 12:00:00.5-07', '2024-01-01 00:00+00',
  '23:59:59.000001', '01:02:03', '01:02:03.45', '01:02:03.5+05:45', '1 year 2 mons 3 days 04:05:06.7');
INSERT INTO times (id, tt, i) VALUES (2, '00:00+00', '-00:00:01');
CREATE TABLE arrays (id int PRIMARY KEY, i int[], s smallint[], b bigint[], yes boolean[], d double precision[], t text[], v varchar(9)[], n numeric(6,2)[], free numeric[],
  u uuid[], day date[], ts timestamp[], tz timestamptz[], at time[], j jsonb[], m mood[], ip inet[], bin bytea[]);
INSERT INTO arrays VALUES (1, '{1,NULL}', '{2}', '{3}', '{t,f}', '{0.5}', '{"a b","",NULL,"NULL"}', '{v}', '{1.5}', '{1.50}', '{a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11}', '{2024-02-29}',
  '{"2024-02-29 01:02:03.5"}', '{"2024-02-29 01:02:03.5+00"}', '{01:02:03}', '{"{}"}', '{sad}', '{10.0.0.1}', '{"\\x01"}');
INSERT INTO arrays (id, i, t) VALUES (2, '{}', '{}');
CREATE TABLE extras (id int PRIMARY KEY, h hstore, ci citext, path ltree, p pair);
INSERT INTO extras VALUES (1, 'a=>1', 'Text', 'a.b', '(1,x)');
CREATE TABLE keyed (a int, b text, n int NOT NULL DEFAULT 7, note text NOT NULL, body text, PRIMARY KEY (a, b));
ALTER TABLE keyed ALTER body SET STORAGE EXTERNAL;
INSERT INTO keyed VALUES (1, 'x', 1, 'one', repeat('x', 2500)), (2, 'y', 2, 'two', NULL);
CREATE TABLE drawn (id uuid PRIMARY KEY DEFAULT gen_random_uuid(), n bigint GENERATED ALWAYS AS IDENTITY);
INSERT INTO drawn DEFAULT VALUES;
CREATE TABLE keyless (a int, b text);
INSERT INTO keyless VALUES (1, 'x');
CREATE SCHEMA other;
CREATE TABLE other.whole (id serial PRIMARY KEY, b text);
INSERT INTO other.whole (b) VALUES ('first');
ALTER TABLE keyless REPLICA IDENTITY FULL;
ALTER TABLE other.whole REPLICA IDENTITY FULL;
-- == during
INSERT INTO numbers SELECT id + 10, s, b, o, yes, r, d, n, whole, wide, free, mo, pr FROM numbers;
INSERT INTO strings SELECT id + 10, t, v, c, b, j, jb, x, u, m, ip, net, mac, one, bits, vb, unbounded, pt, r, nr, dr, tr, tzr, tv FROM strings;
UPDATE times SET d = d;
UPDATE arrays SET i = i;
UPDATE extras SET ci = ci;
UPDATE keyed SET n = n + 1;
UPDATE keyed SET a = 3 WHERE a = 2;
DELETE FROM keyed WHERE a = 3;
UPDATE keyless SET b = 'y';
DELETE FROM keyless;
UPDATE other.whole SET b = 'second';
DELETE FROM other.whole;
TRUNCATE extras;
INSERT INTO other.whole (b) VALUES ('last');
