-- The orders of orders.sql, in PostgreSQL's types. fill and churn do the same as there.
CREATE TYPE status AS ENUM ('new', 'paid', 'shipped', 'returned');
CREATE TABLE orders (
  id          bigint PRIMARY KEY,
  customer_id int NOT NULL,
  status      status NOT NULL,
  quantity    smallint NOT NULL,
  total       numeric(12,2) NOT NULL,
  weight      double precision,
  reference   char(32) NOT NULL,
  email       varchar(120) NOT NULL,
  note        varchar(255),
  ship_on     date,
  created_at  timestamp(6) NOT NULL,
  updated_at  timestamptz(0) NOT NULL
);

CREATE PROCEDURE fill(n int) LANGUAGE plpgsql AS $$
BEGIN
  FOR done IN 0 .. n - 1 BY 1000 LOOP
    INSERT INTO orders
    SELECT i, abs(hashint4(i) % 500000), (enum_range(NULL::status))[1 + i % 4], 1 + i % 9, abs(hashint4(-i) % 1000000) / 100.0,
           CASE WHEN i % 7 != 0 THEN i % 5000 / 16.0 END, md5(i::text), 'user' || abs(hashint4(i) % 500000) || '@example.com',
           CASE WHEN i % 3 != 0 THEN 'Leave at the café next door, code ' || left(encode(sha224(int4send(i)), 'hex'), 40) END,
           CASE WHEN i % 4 != 0 THEN date '2026-01-01' + i % 365 END,
           timestamp '2025-01-01' + i * interval '1.000003 seconds', to_timestamp(1750000000 + i)
    FROM generate_series(done + 1, done + 1000) i;
    COMMIT;
  END LOOP;
END $$;

CREATE PROCEDURE churn(n int) LANGUAGE plpgsql AS $$
BEGIN
  FOR done IN 0 .. n - 1 BY 1000 LOOP
    UPDATE orders SET quantity = quantity + 1, total = total + 1.25 WHERE id > done AND id <= done + 1000;
    COMMIT;
    DELETE FROM orders WHERE id > done AND id <= done + 100;
    COMMIT;
  END LOOP;
END $$;
