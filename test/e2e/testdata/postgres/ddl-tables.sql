-- Tables are created with rows, renamed, swapped and made anew.
-- == before
CREATE TABLE a (id int PRIMARY KEY, v text); CREATE TABLE b (id int PRIMARY KEY, w int); CREATE TABLE again (id int PRIMARY KEY); CREATE TABLE old (id int PRIMARY KEY);
INSERT INTO a VALUES (1, 'a'); INSERT INTO b VALUES (2, 2); INSERT INTO again VALUES (1); INSERT INTO old VALUES (1);
-- == during
INSERT INTO a VALUES (3, 'before');
BEGIN; ALTER TABLE a RENAME TO spare; ALTER TABLE b RENAME TO a; ALTER TABLE spare RENAME TO b; COMMIT;
INSERT INTO a VALUES (4, 4); INSERT INTO b VALUES (5, 'after');
BEGIN; CREATE TABLE fresh (id int PRIMARY KEY); INSERT INTO fresh SELECT generate_series(1, 100); COMMIT;
BEGIN; DROP TABLE again; CREATE TABLE again (id int PRIMARY KEY); INSERT INTO again VALUES (2); COMMIT;
ALTER TABLE old RENAME TO new;
INSERT INTO new VALUES (2);
DELETE FROM fresh WHERE id > 90;
