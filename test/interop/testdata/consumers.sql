CREATE TABLE orders (id INT PRIMARY KEY, customer INT NOT NULL, email VARCHAR(40), phone VARCHAR(20), note VARCHAR(20), token VARCHAR(80), card VARCHAR(20),
  day DATE, at DATETIME(3), exact DATETIME(6), clock TIME(3), scan BLOB);
INSERT INTO orders VALUES (1, 7, 'née😀@a', '555', 'a long note', 't', 'c', '2024-02-29', '1969-12-31 23:59:59.5', '2024-01-01 01:02:03.456', '01:02:03.45', '?>~?>~a'),
  (2, 8, NULL, NULL, NULL, NULL, NULL, NULL, '2024-01-01', NULL, '10:00', NULL);
CREATE TABLE part_1 (id INT PRIMARY KEY, b VARCHAR(9));
CREATE TABLE part_2 (id INT PRIMARY KEY, b VARCHAR(9));
CREATE TABLE scratch (id INT PRIMARY KEY);
INSERT INTO part_2 VALUES (1, 'first');
INSERT INTO scratch VALUES (1);

-- == during
BEGIN;
INSERT INTO orders (id, customer) VALUES (3, 9);
INSERT INTO part_1 VALUES (1, 'x');
UPDATE orders SET customer = 6 WHERE id = 1;
UPDATE orders SET id = 12 WHERE id = 2;
COMMIT;
DELETE FROM orders WHERE id = 1;
TRUNCATE part_1;
INSERT INTO part_2 VALUES (9, 'last');
