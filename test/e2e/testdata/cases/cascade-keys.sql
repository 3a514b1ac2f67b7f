-- A child may spell its parent's key otherwise, have only a part of it, or bear it in its own key.
-- == before
CREATE TABLE countries (code VARCHAR(8) PRIMARY KEY) CHARSET utf8mb4 COLLATE utf8mb4_general_ci;
CREATE TABLE cities (country VARCHAR(8), n INT, name VARCHAR(9), PRIMARY KEY (country, n),
  FOREIGN KEY (country) REFERENCES countries (code) ON DELETE CASCADE ON UPDATE CASCADE) CHARSET utf8mb4 COLLATE utf8mb4_general_ci;
CREATE TABLE streets (id INT PRIMARY KEY, country VARCHAR(8), city INT,
  FOREIGN KEY (country, city) REFERENCES cities (country, n) ON DELETE SET NULL ON UPDATE CASCADE) CHARSET utf8mb4 COLLATE utf8mb4_general_ci;
INSERT INTO countries VALUES ('se'),('no'),('dk'),('fi');
INSERT INTO cities VALUES ('se',1,'a'),('SE',2,'b'),('sé ',3,'c'),('no',1,'d'),('NÖ',2,'e'),('dk',1,'f'),('fi',1,'g');
INSERT INTO streets VALUES (1,'Se',1),(2,'se',3),(3,'No',2),(4,'DK',1),(5,'dk',NULL),(6,'fi',1);
CREATE TABLE shifts (day DATE, at DATETIME(3), price DECIMAL(6,2), tag VARBINARY(4), kind ENUM('a','b'), big BIGINT UNSIGNED, PRIMARY KEY (day, at, price, tag, kind, big));
CREATE TABLE duties (id INT PRIMARY KEY, day DATE, at DATETIME(3), price DECIMAL(6,2), tag VARBINARY(4), kind ENUM('a','b'), big BIGINT UNSIGNED,
  FOREIGN KEY (day, at, price, tag, kind, big) REFERENCES shifts (day, at, price, tag, kind, big) ON DELETE CASCADE ON UPDATE CASCADE);
INSERT INTO shifts VALUES ('2020-01-02','2020-01-02 03:04:05.678',-1.5,x'005c27','b',18446744073709551615),('1999-12-31','1999-12-31',0,'','a',0),('2001-01-01','2001-01-01',1,'x','a',1);
INSERT INTO duties SELECT YEAR(day), shifts.* FROM shifts;
CREATE TABLE users (id INT PRIMARY KEY, login VARCHAR(9) CHARSET latin1, UNIQUE (login));
CREATE TABLE posts (id INT PRIMARY KEY, author VARCHAR(20) CHARSET latin1, editor INT,
  FOREIGN KEY (author) REFERENCES users (login) ON DELETE CASCADE ON UPDATE SET NULL, FOREIGN KEY (editor) REFERENCES users (id) ON DELETE SET NULL);
INSERT INTO users VALUES (1,'zoë'),(2,'al'),(3,NULL);
INSERT INTO posts VALUES (1,'ZOË',2),(2,'al',1),(3,NULL,3),(4,'Al',NULL);
-- == during
DELETE FROM countries WHERE code = 'se';
UPDATE countries SET code = 'nn' WHERE code = 'no';
UPDATE countries SET code = 'no' WHERE code = 'dk';
UPDATE countries SET code = 'FI' WHERE code = 'fi';
DELETE FROM shifts WHERE kind = 'b';
UPDATE shifts SET price = 2, tag = x'00' WHERE big = 0;
DELETE FROM users WHERE id IN (1, 3);
UPDATE users SET login = 'alf' WHERE id = 2;
