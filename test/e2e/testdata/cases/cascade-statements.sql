-- REPLACE and an upsert can cascade too, nothing does while foreign_key_checks is off, and a key may come or go at any time.
-- == before
CREATE TABLE shops (id INT PRIMARY KEY, code INT, n INT, UNIQUE (code));
CREATE TABLE tills (id INT PRIMARY KEY, shop INT, FOREIGN KEY (shop) REFERENCES shops (id) ON DELETE CASCADE ON UPDATE CASCADE);
CREATE TABLE signs (id INT PRIMARY KEY, shop INT);
INSERT INTO shops VALUES (1,1,0),(2,2,0),(3,3,0),(4,4,0),(5,5,0),(6,6,0),(7,7,0),(8,8,0);
INSERT INTO tills SELECT id, id FROM shops;
INSERT INTO signs VALUES (6,6),(7,7),(8,8);
-- == during
REPLACE INTO shops VALUES (1,1,1);
REPLACE INTO shops VALUES (20,2,1);
INSERT INTO shops VALUES (0,3,0) ON DUPLICATE KEY UPDATE id = 30;
SET foreign_key_checks = 0;
DELETE FROM shops WHERE id = 4;
ALTER TABLE signs ADD CONSTRAINT sign_shop FOREIGN KEY (shop) REFERENCES shops (id) ON DELETE SET NULL;
SET foreign_key_checks = 1;
BEGIN; DELETE FROM shops WHERE id = 5; ROLLBACK;
DELETE FROM shops WHERE id = 6;
RENAME TABLE shops TO stores;
ALTER TABLE tills CHANGE shop store INT;
DELETE stores FROM stores JOIN signs ON signs.shop = stores.id WHERE signs.id = 7;
ALTER TABLE signs DROP FOREIGN KEY sign_shop;
CREATE TABLE sales (id INT PRIMARY KEY, till INT, FOREIGN KEY (till) REFERENCES tills (id) ON DELETE CASCADE);
INSERT INTO sales VALUES (1,8),(2,5);
DELETE FROM stores WHERE id = 8;
