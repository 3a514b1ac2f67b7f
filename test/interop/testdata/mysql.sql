-- == before
SET sql_mode = '', time_zone = '+00:00';
CREATE TABLE numbers (id INT PRIMARY KEY, i1 TINYINT, u1 TINYINT UNSIGNED, flag TINYINT(1), i2 SMALLINT, u2 SMALLINT UNSIGNED,
  i3 MEDIUMINT, u3 MEDIUMINT UNSIGNED, i4 INT, u4 INT UNSIGNED, i8 BIGINT, u8 BIGINT UNSIGNED, f FLOAT, d DOUBLE,
  small DECIMAL(5,2), whole DECIMAL(18,0), wide DECIMAL(38,10), widest DECIMAL(65,30), b1 BIT(1), b9 BIT(9), b64 BIT(64), y YEAR);
INSERT INTO numbers VALUES
  (1, -128, 255, 1, -32768, 65535, -8388608, 16777215, -2147483648, 4294967295, -9223372036854775808, 9223372036854775807, 1.5, 0.1,
    -1.28, 999999999999999999, -9999999999999999999999999999.9999999999, 12345678901234567890123456789012345.123456789012345678901234567890, 1, 257, ~0, 2155),
  (2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1901),
  (3, 1, 1, 7, 1, 1, 1, 1, 1, 1, 1, 1, -0.3, 1e-300, 1.28, -1, 0.0000000001, -0.000000000000000000000000000001, 1, 1, 258, 2000);
INSERT INTO numbers (id) VALUES (4);
CREATE TABLE times (id INT PRIMARY KEY, d DATE, t0 TIME, t6 TIME(6), dt0 DATETIME, dt3 DATETIME(3), dt4 DATETIME(4), dt6 DATETIME(6),
  ts0 TIMESTAMP NULL, ts3 TIMESTAMP(3) NULL, ts6 TIMESTAMP(6) NULL);
INSERT INTO times VALUES
  (1, '2024-02-29', '23:59:58', '838:59:58.999999', '2024-02-29 01:02:03', '2024-02-29 01:02:03.450', '2024-02-29 01:02:03.4567',
    '9999-12-31 23:59:59.999999', '2038-01-19 03:14:07', '2024-02-29 01:02:03.450', '1970-01-01 00:00:01.000001'),
  (2, '1969-12-31', '00:00:00', '00:00:00.000001', '1969-12-31 23:59:59', '1969-12-31 23:59:59.999', '1900-01-01', '1969-12-31 23:59:59.000001',
    '2024-01-01', '2024-01-01', '2024-01-01'),
  (3, 0, 0, 0, 0, 0, 0, 0, NULL, NULL, NULL);
INSERT INTO times (id) VALUES (4);
CREATE TABLE strings (id INT PRIMARY KEY, c CHAR(5), v VARCHAR(40), l VARCHAR(9) CHARACTER SET latin1, t TEXT, b BINARY(4), vb VARBINARY(9), bl BLOB,
  e ENUM('a','b c','é'), s SET('x','y','z'), j JSON);
INSERT INTO strings VALUES
  (1, 'ab', 'quote " back \\ tab \t nul \0 😀', 'née €', REPEAT('long ', 100), x'01020304', x'00ff', x'deadbeef00', 'é', 'x,z', '{"a": [1, 2.5, "x"], "b": null}'),
  (2, '', '', '', '', x'01', '', '', 'a', '', '"text"');
INSERT INTO strings (id) VALUES (3);
CREATE TABLE shapes (id INT PRIMARY KEY, g GEOMETRY, p POINT, l LINESTRING, a POLYGON, c GEOMETRYCOLLECTION);
INSERT INTO shapes VALUES
  (1, ST_GeomFromText('POINT(1 2)', 3857), ST_GeomFromText('POINT(1.5 -2)', 3857), ST_GeomFromText('LINESTRING(0 0, 1 1)'),
    ST_GeomFromText('POLYGON((0 0, 1 0, 1 1, 0 0))'), ST_GeomFromText('GEOMETRYCOLLECTION(POINT(1 1))')),
  (2, NULL, POINT(0, 0), NULL, NULL, NULL);
CREATE TABLE required (day DATE NOT NULL, code VARCHAR(9) NOT NULL, amount DECIMAL(9,2) NOT NULL, at DATETIME NOT NULL, PRIMARY KEY (code, day));
INSERT INTO required VALUES ('2024-01-01', 'a', 1, '2024-01-01'), ('2024-01-02', 'b', 2, 0);
CREATE TABLE named (name VARCHAR(20) PRIMARY KEY);
INSERT INTO named VALUES ('plain'), ('née'), ('😀 \0 \Z / " \n'), ('日本');
CREATE TABLE keyless (a INT, b VARCHAR(9));
INSERT INTO keyless VALUES (1, 'x'), (1, 'x'), (2, NULL);
CREATE TABLE `odd name$` (id INT NOT NULL, `a b` INT, UNIQUE KEY (id));
INSERT INTO `odd name$` VALUES (1, 1);
CREATE TABLE lossy (id INT PRIMARY KEY, u8 BIGINT UNSIGNED, f FLOAT, early DATE, partial DATE, t TIME(1), y YEAR, ts TIMESTAMP NULL, fallback INT DEFAULT 7);
INSERT INTO lossy VALUES (1, 18446744073709551615, 1.2345678, '0050-01-01', '2024-00-00', '-00:00:01.5', 0, 0, NULL);

-- == during
SET sql_mode = '', time_zone = '+00:00';
UPDATE numbers SET id = id + 10;
UPDATE numbers SET i4 = 5;
UPDATE times SET id = id + 10;
UPDATE strings SET id = id + 10;
UPDATE shapes SET id = id + 10;
UPDATE lossy SET id = id + 10;
BEGIN;
INSERT INTO required VALUES ('2024-01-03', 'c', 3, '2024-01-03'), ('2024-01-04', 'd', 4, '2024-01-04');
UPDATE required SET amount = amount + 1;
DELETE FROM required WHERE code = 'a';
COMMIT;
UPDATE keyless SET b = 'y' LIMIT 1;
DELETE FROM keyless WHERE a = 2;
UPDATE `odd name$` SET `a b` = 2;
ALTER TABLE required ADD note VARCHAR(9);
UPDATE required SET note = 'new';
TRUNCATE TABLE keyless;
INSERT INTO keyless VALUES (9, 'last');
