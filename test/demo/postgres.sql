CREATE TABLE customers (
  id     int PRIMARY KEY,
  name   varchar(60) NOT NULL,
  city   text,
  joined date NOT NULL
);
INSERT INTO customers
SELECT i, (ARRAY['Zoë', 'Mateo', 'Aiko', 'Kwame', 'Søren'])[1 + i % 5] || ' ' || i,
       (ARRAY['Kraków', 'São Paulo', '東京', 'Accra', NULL])[1 + i % 5], DATE '2020-01-01' + i
FROM generate_series(1, 2000) i;

-- A product's manual is stored out of line, so the WAL lacks it when the stock changes.
CREATE TABLE products (
  id      int PRIMARY KEY,
  price   numeric(8,2) NOT NULL,
  stock   int NOT NULL,
  details jsonb,
  manual  text
);
INSERT INTO products
SELECT i, 0.99 + i * 1.25, 1000, jsonb_build_object('colour', (ARRAY['red', 'teal', 'sand'])[1 + i % 3], 'grams', i * 7),
       (SELECT string_agg(md5(i || '.' || page), ' ') FROM generate_series(1, 100) page)
FROM generate_series(1, 200) i;

CREATE TYPE status AS ENUM ('new', 'paid', 'shipped');
CREATE TABLE orders (
  id       bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  customer int NOT NULL,
  product  int NOT NULL,
  status   status NOT NULL DEFAULT 'new',
  placed   timestamptz(3) NOT NULL DEFAULT now()
);
INSERT INTO orders (customer, product, placed)
SELECT 1 + i * 7 % 2000, 1 + i * 13 % 200, now() - (50000 - i) * interval '1 minute'
FROM generate_series(1, 50000) i;
