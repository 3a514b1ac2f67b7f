-- A table may be its own parent, have no key, or share its key with its parent.
-- == before
CREATE TABLE folders (id INT PRIMARY KEY, parent INT, FOREIGN KEY (parent) REFERENCES folders (id) ON DELETE CASCADE);
INSERT INTO folders VALUES (1,NULL),(2,1),(3,2),(4,3),(5,4),(6,5),(7,6),(8,NULL),(9,8),(10,NULL),(11,10);
CREATE TABLE staff (id INT PRIMARY KEY, boss INT, FOREIGN KEY (boss) REFERENCES staff (id) ON DELETE SET NULL);
INSERT INTO staff VALUES (1,NULL),(2,1),(3,1),(4,2);
CREATE TABLE labels (folder INT, owner INT, word VARCHAR(9), weight FLOAT,
  FOREIGN KEY (folder) REFERENCES folders (id) ON DELETE CASCADE, FOREIGN KEY (owner) REFERENCES staff (id) ON DELETE SET NULL ON UPDATE CASCADE);
INSERT INTO labels VALUES (7,1,'a',0.1),(7,1,'a',0.1),(8,1,'b',NULL),(8,1,'b',NULL),(8,NULL,'b',NULL),(9,4,'c',1),(11,3,'d',2);
CREATE TABLE accounts (id INT PRIMARY KEY);
CREATE TABLE profiles (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES accounts (id) ON DELETE CASCADE ON UPDATE CASCADE);
CREATE TABLE avatars (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES profiles (id) ON DELETE CASCADE ON UPDATE CASCADE);
INSERT INTO accounts VALUES (1),(2),(3);
INSERT INTO profiles SELECT id FROM accounts;
INSERT INTO avatars VALUES (1),(3);
-- == during
DELETE FROM folders WHERE id = 1;
INSERT INTO folders VALUES (4,8);
DELETE FROM staff WHERE id = 1;
DELETE FROM labels WHERE word = 'b' LIMIT 2;
UPDATE staff SET id = 40 WHERE id = 4;
UPDATE labels SET word = 'e' WHERE owner = 40;
UPDATE accounts SET id = 9 WHERE id = 1;
UPDATE accounts SET id = 1 WHERE id = 2;
UPDATE accounts SET id = 2 WHERE id = 9;
UPDATE accounts SET id = 7 WHERE id = 3;
DELETE FROM accounts WHERE id = 7;
