-- Times, under a database whose defaults would print them otherwise. In place.
-- == before
SELECT format('ALTER DATABASE %I SET %s', current_database(), s) FROM unnest(ARRAY['DateStyle = ''SQL, DMY''', 'TimeZone = ''Asia/Kathmandu''',
  'IntervalStyle = sql_standard', 'bytea_output = escape', 'extra_float_digits = -3', 'search_path = public', 'default_transaction_isolation = serializable']) s \gexec
CREATE TABLE times (id int PRIMARY KEY, d date, ts timestamp, ts0 timestamp(0), tz timestamptz, tz3 timestamptz(3), t time, t2 time(2), f float8, b bytea);
INSERT INTO times VALUES
  (1, '2024-02-29', '2024-02-29 01:02:03.456789', '1970-01-01', '1970-01-01 00:00+00', '2024-06-01 12:00:00.5-07', '24:00:00', '01:02:03.45', 0.1234567890123456, '\x01ff'),
  (2, '1900-01-01', '1900-01-01', '2299-12-31 23:59:59', '1901-01-01 00:00+05:45', '2100-01-01 00:00+00', '00:00:00.000001', '00:00', 1e300, ''),
  (3, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
-- == during
INSERT INTO times SELECT id + 10, d, ts, ts0, tz, tz3, t, t2, f, b FROM times;
UPDATE times SET tz = '2038-01-19 03:14:08+00' WHERE id = 3;
