-- What a real database adds to the shop. It is dumped, and the dump is read.
CREATE TABLE `Leads` (
  `Id` bigint unsigned AUTO_INCREMENT PRIMARY KEY,
  customer_id integer,
  `it's; ``odd``` varchar(9) CHARACTER SET latin1 DEFAULT 'a;b' NOT NULL COMMENT 'it''s a \\ guess',
  feeling enum('good', 'bad; very'),
  seen timestamp DEFAULT current_timestamp ON UPDATE current_timestamp,
  twice integer AS (customer_id * 2) VIRTUAL,
  extra json,
  `key` varchar(40),
  UNIQUE KEY pair (customer_id, `key`),
  KEY (seen),
  FULLTEXT (`key`),
  FOREIGN KEY (customer_id) REFERENCES customers (customer_id) ON DELETE CASCADE
) COMMENT 'Who might buy; a guess';
CREATE TABLE events (id integer, day date, PRIMARY KEY (id, day)) PARTITION BY HASH (id) PARTITIONS 2;
CREATE VIEW a_first AS SELECT name, count(*) FROM customer_totals GROUP BY name;
CREATE TRIGGER touched BEFORE UPDATE ON events FOR EACH ROW BEGIN SET NEW.id = 1; SET NEW.id = 2; END;
CREATE PROCEDURE tidy() BEGIN DROP TABLE events; CREATE TABLE never (a int); GRANT ALL ON salaries TO viewer; END;
GRANT SELECT (`Id`, `it's; ``odd```) ON `Leads` TO support;
GRANT EXECUTE ON PROCEDURE tidy TO clerk;
GRANT ALL ON events TO clerk WITH GRANT OPTION;
CREATE ROLE auditor;
GRANT SELECT ON verdicts.* TO auditor;
GRANT auditor TO hr;
SET DEFAULT ROLE auditor FOR hr
