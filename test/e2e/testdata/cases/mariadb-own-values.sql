-- MariaDB stores some UUIDs in another order than it prints them, shortens addresses, and packs times and long values in ways of its own.
-- == before
CREATE TABLE hosts (id UUID PRIMARY KEY, v6 INET6, v4 INET4);
INSERT INTO hosts VALUES ('00000000-0000-0000-0000-000000000000','::','0.0.0.0'),('ffffffff-ffff-ffff-ffff-ffffffffffff','::ffff:1.2.3.4','255.255.255.255'),
  ('018c0e6a-1111-7abc-8def-0123456789ab','::1.2.3.4','10.0.0.0'),('12345678-9abc-1def-8123-456789abcd00','1:0:2:0:0:3:0:0',NULL),
  ('12345678-9abc-4def-c123-456789abcdef','1:0:2:3:4:5:6:7',NULL),('12345678-9abc-4def-0123-456789abcdef','::1',NULL);
CREATE TABLE leases (host UUID, addr INET6 NOT NULL, UNIQUE (addr), FOREIGN KEY (host) REFERENCES hosts (id) ON DELETE CASCADE);
INSERT INTO leases SELECT id, v6 FROM hosts;
SET GLOBAL mysql56_temporal_format = OFF;
CREATE TABLE clocks (id INT PRIMARY KEY, a DATETIME, b DATETIME(6), c TIME, d TIME(1), e TIME(6), f TIMESTAMP NULL, g TIMESTAMP(2) NULL, h TIMESTAMP(5) NULL);
SET GLOBAL mysql56_temporal_format = ON;
CREATE TABLE packed (id INT PRIMARY KEY, a VARCHAR(300) COMPRESSED CHARSET latin1, b BLOB COMPRESSED, c LONGTEXT COMPRESSED, d VARBINARY(255) COMPRESSED);
-- == during
CREATE TABLE mirrors LIKE hosts;
INSERT INTO mirrors SELECT * FROM hosts;
DELETE FROM hosts WHERE v4 IS NULL;
ALTER TABLE mirrors ADD spare UUID NOT NULL DEFAULT '123456789ABC1DEF8123456789ABCDEF', ADD net INET6 DEFAULT '0:0::1';
SET sql_mode = '';
INSERT INTO clocks VALUES (1,'9999-12-31 23:59:59','1000-01-01 00:00:00.000001','-838:59:59','-00:00:00.1','838:59:58.999999','2038-01-19','1970-01-02 00:00:00.01','2020-02-29 01:02:03.45678'),
  (2,0,0,0,0,'-12:34:56.000001',0,0,0);
INSERT INTO packed VALUES (1,REPEAT('é',300),REPEAT(x'00ff',9000),REPEAT('😀',70000),REPEAT('x',255)),(2,'','','',''),(3,'a',NULL,'short','b');
SET column_compression_zlib_wrap = ON;
UPDATE packed SET c = REPEAT('w',500) WHERE id = 3;
