CREATE DATABASE shop;
USE shop;
SET /*!80000 cte_max_recursion_depth = 100000, */ /*M! max_recursive_iterations = 100000, */ autocommit = 1;

CREATE TABLE customers (
  id     INT UNSIGNED PRIMARY KEY,
  name   VARCHAR(60) NOT NULL,
  city   VARCHAR(30),
  joined DATE NOT NULL
);
INSERT INTO customers
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2000)
SELECT i, CONCAT(ELT(1 + i % 5, 'Zoë', 'Mateo', 'Aiko', 'Kwame', 'Søren'), ' ', i),
       ELT(1 + i % 5, 'Kraków', 'São Paulo', '東京', 'Accra', NULL), DATE'2020-01-01' + INTERVAL i DAY
FROM n;

CREATE TABLE products (
  id      INT PRIMARY KEY,
  price   DECIMAL(8,2) NOT NULL,
  stock   INT NOT NULL,
  details JSON
);
INSERT INTO products
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 200)
SELECT i, 0.99 + i * 1.25, 1000, JSON_OBJECT('colour', ELT(1 + i % 3, 'red', 'teal', 'sand'), 'grams', i * 7)
FROM n;

CREATE TABLE orders (
  id       BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY,
  customer INT UNSIGNED NOT NULL,
  product  INT NOT NULL,
  status   ENUM('new', 'paid', 'shipped') NOT NULL DEFAULT 'new',
  placed   TIMESTAMP(3) NOT NULL DEFAULT NOW(3)
);
INSERT INTO orders (customer, product, placed)
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 50000)
SELECT 1 + i * 7 % 2000, 1 + i * 13 % 200, NOW(3) - INTERVAL 50000 - i MINUTE
FROM n;
