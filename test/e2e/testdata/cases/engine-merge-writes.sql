-- Rows that are written through a MERGE table are logged under its name, and land in a member. Its key is unique only within each member.
-- == before
CREATE TABLE hits_jan (id INT NOT NULL PRIMARY KEY, page VARCHAR(20)) ENGINE=MyISAM;
CREATE TABLE hits_feb LIKE hits_jan;
CREATE TABLE hits (id INT NOT NULL PRIMARY KEY, page VARCHAR(20)) ENGINE=MERGE UNION=(hits_jan, hits_feb) INSERT_METHOD=LAST;
CREATE TABLE recent (id INT NOT NULL, page VARCHAR(20)) ENGINE=MERGE UNION=(hits_feb);
INSERT INTO hits_jan VALUES (1,'home'),(2,'help');
INSERT INTO hits_feb VALUES (1,'again');
-- == during
INSERT INTO hits VALUES (3,'cart');
UPDATE hits SET page = 'faq' WHERE id = 2;
