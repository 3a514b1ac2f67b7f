-- Text and bytes, with all that needs quoting. In place.
-- == before
CREATE TABLE texts (id uuid PRIMARY KEY, t text, v varchar(9), c char(5), n name, b bytea, j json, jb jsonb, x xml, one "char");
INSERT INTO texts VALUES
  ('00000000-0000-0000-0000-000000000001', E'tab\t line\n back\\ quote'' "née" 😀', 'trail  ', 'ab', 'Name', '\x00ff5c27', '{"b":  1, "a": 1.10, "a": 2}', '{"b": 1e3, "a": [null]}', '<a b="1"/>', 'q'),
  ('ffffffff-ffff-ffff-ffff-ffffffffffff', '', '', '', '', '', 'null', '"text"', '', ''),
  ('a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
  ('b0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '\N', 'NULL', '\.', 'a', '\x5c78', '[]', '{}', 'text', 'a');
-- == during
INSERT INTO texts SELECT md5(id::text)::uuid, t, v, c, n, b, j, jb, x, one FROM texts;
UPDATE texts SET v = 'new' WHERE t = '';
DELETE FROM texts WHERE id = 'b0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11';
