-- Numbers at their limits. In place.
-- == before
CREATE TABLE numbers (id int PRIMARY KEY, s smallint, b bigint, o oid, yes boolean, r real, d double precision, n numeric(12,2), wide numeric(60,30), free numeric);
INSERT INTO numbers VALUES
  (1, -32768, -9223372036854775808, 0, false, 1.17549435e-38, 4.9e-324, -9999999999.99, 1e-30, 1e-200),
  (2, 32767, 9223372036854775807, 4294967295, true, 3.4028235e38, 1.7976931348623157e308, 0.01, 999999999999999999999999999999.5, 12345678901234567890123456789012345678901234567890123456789012345678901234567890.10),
  (3, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
  (4, 0, 0, 1, true, 0.1, 0.1, 0, 0, -128);
-- == during
INSERT INTO numbers SELECT id + 10, s, b, o, yes, r, d, n, wide, free FROM numbers;
UPDATE numbers SET yes = NOT yes, free = -free WHERE id % 2 = 0;
DELETE FROM numbers WHERE id = 11;
